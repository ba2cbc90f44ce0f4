//! What a program of ours that runs inside the live fence asks of its supervisor.
//!
//! Any fenced process can ask the same, so no request opens anything or writes anywhere but to the log of refusals.

use std::io;

use lane_guard_fence::live::ask_supervisor;
use lane_guard_state::{Event, Session};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::layer::Layer;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Put me, and all that I start, under these terms as well.
    Narrow(Layer),
    /// What has been refused inside the fence that I asked for?
    Report {
        has_failed: bool,
    },
    /// Which session does the outermost fence serve?
    Session,
    Log(Event),
}

/// `None` outside the live fence.
fn ask<T: DeserializeOwned>(request: &Request) -> io::Result<Option<T>> {
    // Most processes are not inside, and an empty request finds that out at no cost.
    if ask_supervisor(b"")?.is_none() {
        return Ok(None);
    }
    let Some(reply) = ask_supervisor(&serde_json::to_vec(request)?)? else { return Ok(None) };
    serde_json::from_slice::<Result<T, String>>(&reply)?.map(Some).map_err(io::Error::other)
}

/// False if there is no live fence around this process.
pub fn narrow(layer: &Layer) -> Result<bool, String> {
    let narrowed = ask::<()>(&Request::Narrow(layer.clone()));
    narrowed.map(|answer| answer.is_some()).map_err(|cause| format!("the fence around it cannot be narrowed: {cause}"))
}

pub fn report(has_failed: bool) -> String {
    match ask(&Request::Report { has_failed }) {
        Ok(report) => report.unwrap_or_default(),
        Err(cause) => format!("lane-guard: the fence cannot say what it refused: {cause}\n"),
    }
}

/// The session of the live fence around this process. A lane is open here only if it is open to that one.
pub fn enclosing_session() -> io::Result<Option<Session>> {
    Ok(ask(&Request::Session)?.map(|(key, ancestors)| Session { key, ancestors }))
}

/// For a hook inside the fence, to which the log is closed.
pub fn log_through_supervisor(refusal: Event) -> io::Result<()> {
    ask::<()>(&Request::Log(refusal)).map(drop)
}
