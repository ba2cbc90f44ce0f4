//! Asks a running OpenClaw gateway whether our plugin is loaded. It reports itself ready either way.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use super::install::read;
use crate::installer::{Findings, Installation};

const DEFAULT_PORT: u16 = 18789;
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ANSWER_LENGTH: u64 = 64 << 10;
const BY_HAND: &str = "look for lane-guard under plugins.loaded in `openclaw health --json`";

pub fn check(installation: &Installation, findings: &mut Findings) {
    let (port, has_tls) = address(installation);
    if has_tls {
        return findings.note("openclaw", "the gateway speaks TLS, so it was not asked about the plugin", BY_HAND);
    }
    let gateway = format!("the gateway on port {port}");
    match ask(port) {
        Ok(answer) if answer.contains("lane-guard: guarding") => {
            findings.ok("openclaw", format!("{gateway} has the plugin loaded, and its hook answers"));
        }
        Ok(answer) if answer.contains("lane-guard: faulty") => {
            let problem = format!("{gateway} has the plugin loaded, but its hook cannot run or cannot use the table");
            findings.fault("openclaw", problem, "run `lane-guard doctor` as the gateway's user");
        }
        Ok(_) => {
            let fix =
                "restart the gateway; if that does not help, its log and `openclaw plugins inspect lane-guard` say why";
            findings.fault("openclaw", format!("{gateway} runs unguarded: the plugin is not loaded"), fix);
        }
        Err(cause) => {
            let fix = format!("start it and run `lane-guard doctor` again, or {BY_HAND}");
            findings.note("openclaw", format!("{gateway} could not be asked about the plugin: {cause}"), fix);
        }
    }
}

/// The gateway's port, and whether it speaks TLS.
fn address(installation: &Installation) -> (u16, bool) {
    let setting = |name: &[&str]| read(&installation.settings).ok()?.get(name);
    let configured = || setting(&["gateway", "port"])?.as_u64()?.try_into().ok();
    let port = std::env::var("OPENCLAW_GATEWAY_PORT").ok().and_then(|port| port.parse().ok()).or_else(configured);
    (port.unwrap_or(DEFAULT_PORT), setting(&["gateway", "tls", "enabled"]) == Some(true.into()))
}

fn ask(port: u16) -> io::Result<String> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("GET /lane-guard/probe HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n").as_bytes())?;
    let mut answer = Vec::new();
    stream.take(MAX_ANSWER_LENGTH).read_to_end(&mut answer)?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}
