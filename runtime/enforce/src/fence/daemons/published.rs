//! Whose fence a server runs in. It outlives the command that started it, and the next has another supervisor.
//!
//! A supervisor stays the ancestor of all that it fences. Once one of those binds a socket, it writes that process's
//! terms into a file in its own memory, which other supervisors can read and no fenced process can reach.

use std::fs::{self, File};
use std::io::{self, Write};

use lane_guard_fence::live::{Origin, Scope};
use rustix::fs::{MemfdFlags, memfd_create};

use super::super::layer::Layer;
use crate::fence::processes::{Process, if_visible};

/// With the version of what it holds: for each scope, a line of JSON with its mark and its layers.
const FILE_NAME: &str = "lane-guard-terms.1";

#[derive(Default)]
pub struct Published {
    file: Option<File>,
    scopes: Vec<Scope>,
}

#[derive(PartialEq)]
pub enum ServerFence {
    /// Nothing is open to it that is closed to the caller.
    Alike,
    Other,
    Outside,
}

impl Published {
    pub fn add(&mut self, origin: Origin, layers: impl FnOnce() -> Vec<Layer>) -> io::Result<()> {
        if !self.scopes.contains(&origin.scope) {
            let Some(mark) = Process(origin.thread).mark()? else { return Ok(()) };
            let file = match self.file.take() {
                Some(file) => file,
                None => memfd_create(FILE_NAME, MemfdFlags::CLOEXEC)?.into(),
            };
            self.file.insert(file).write_all((serde_json::to_string(&(mark, layers()))? + "\n").as_bytes())?;
            self.scopes.push(origin.scope);
        }
        Ok(())
    }
}

/// A fenced process can make such a file too, but its own supervisor is further up and has the last word.
pub fn fence_of(server: Process, ours: &[Layer]) -> io::Result<ServerFence> {
    let (mark, link) = (server.mark()?, format!("/memfd:{FILE_NAME} (deleted)"));
    let (mut fence_of, mut process) = (ServerFence::Outside, server);
    while let Some(parent) = process.parent()? {
        process = parent;
        let Some(file) = parent.find_descriptor(&link)?.flatten() else { continue };
        let text = if_visible(fs::read(file))?.unwrap_or_default();
        // The last line may be half written.
        let lines = text.split(|byte| *byte == b'\n').map(serde_json::from_slice::<(String, Vec<Layer>)>);
        let theirs = lines.flatten().find(|(known, _)| Some(known) == mark.as_ref()).unwrap_or_default().1;
        let is_alike = ours.iter().all(|ours| theirs.iter().any(|theirs| theirs.closes_as_much_as(ours)));
        fence_of = if is_alike { ServerFence::Alike } else { ServerFence::Other };
    }
    Ok(fence_of)
}
