//! Stands between a fenced client and a daemon outside the fence, and checks what the client asks for.
//!
//! The supervisor starts one relay for each connection, with the client on standard input and the daemon on standard
//! output. What it writes to standard error is told when the client's command ends.
#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]
#![deny(unused_must_use, clippy::let_underscore_must_use, clippy::unused_result_ok, clippy::disallowed_methods)]

pub mod dbus;
pub mod docker;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::Context;
use lane_guard_enforce::fence::{ONLY_ON_FAILURE, Protocol, RelayConfig};
use lane_guard_fence::best_effort;

/// Returns when the connection has ended.
pub fn main() -> anyhow::Result<()> {
    let config = std::env::var(RelayConfig::VARIABLE).context("only the fence starts a relay")?;
    let config: RelayConfig =
        serde_json::from_str(&config).context("the relay is of another release than the fence")?;
    // Nothing that is asked of these differs for TCP.
    let client = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let daemon = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let relayed = match config.protocol {
        Protocol::Docker => docker::relay(&config, &client, &daemon),
        Protocol::DBus => dbus::relay(&config, &client, &daemon),
    };
    match relayed {
        Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
            Err(cause).with_context(|| format!("the fence ended a connection to {}", config.socket.escape_debug()))
        }
        // One side has gone, which the other sees for itself.
        _ => Ok(()),
    }
}

/// In one write, since other relays share the file.
fn tell(line: &str) {
    best_effort(io::stderr().write_all(format!("{line}\n").as_bytes()));
}

fn tell_on_failure(line: &str) {
    tell(&format!("{ONLY_ON_FAILURE}{line}"));
}

fn invalid(problem: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}
