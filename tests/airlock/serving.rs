//! A real `airlock serve` on a free port of loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::gate::AIRLOCK;
use crate::support::{Ran, World};

/// Ends a test that cannot have a gate.
macro_rules! needs_sandbox {
    () => {
        if let Some(cause) = $crate::airlock::serving::why_no_sandbox() {
            return $crate::support::skip(cause);
        }
    };
}
pub(crate) use needs_sandbox;

macro_rules! needs_curl {
    () => {
        $crate::airlock::serving::needs_sandbox!();
        if std::process::Command::new("curl").arg("--version").output().is_err() {
            return $crate::support::skip("curl is not installed");
        }
    };
}
pub(crate) use needs_curl;

/// Asks bubblewrap itself, so that a fault of the gate cannot pass for a lack of it.
pub fn why_no_sandbox() -> Option<&'static str> {
    let trial = "--unshare-all --ro-bind / / --proc /proc --dev /dev --size 4096 --tmpfs /tmp true";
    let ran = Command::new("bwrap").args(trial.split(' ')).output();
    (!ran.is_ok_and(|ran| ran.status.success())).then_some("bubblewrap 0.8 is not installed, or cannot make a sandbox")
}

/// Its files are in the world's `gate`.
pub struct Serving {
    process: Child,
    pub url: String,
}

impl Serving {
    pub fn start(world: &World, options: &[&str]) -> Serving {
        Serving::of(&mut world.command(AIRLOCK, &Serving::arguments(options)))
    }

    pub fn arguments<'a>(options: &[&'a str]) -> Vec<&'a str> {
        let listen = if options.contains(&"--listen") { &[][..] } else { &["--listen", "127.0.0.1:0"] };
        [&["serve", "--format", "json", "--dir", "{W}/gate"], listen, options].concat()
    }

    pub fn of(command: &mut Command) -> Serving {
        let mut serving = Serving { process: command.stdout(Stdio::piped()).spawn().unwrap(), url: String::new() };
        let line =
            BufReader::new(serving.process.stdout.take().unwrap()).lines().next().expect("the gate did not start");
        serving.url = serde_json::from_str::<Value>(&line.unwrap()).unwrap()["url"].as_str().unwrap().to_owned();
        serving
    }

    /// What a gate that must not start says.
    #[track_caller]
    pub fn refusal(world: &World, options: &[&str]) -> String {
        let arguments = [&["60", AIRLOCK], &Serving::arguments(options)[..]].concat();
        Ran::of(&mut world.command("timeout", &arguments)).exits(2).stderr
    }
}

/// With `kill -9`.
impl Drop for Serving {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
