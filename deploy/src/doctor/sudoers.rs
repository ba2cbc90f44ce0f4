//! Tries the sudoers rule, which each make of sudo reads in its own way.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use lane_guard_disk::locations::CLI_NAME;
use lane_guard_hosts::installer::{Findings, Installation, system_program};
use rustix::process::geteuid;

/// Where the plugin starts it from.
const SUDO: &str = "/usr/bin/sudo";
/// No session has this key, so ending its binding changes nothing.
const NOBODY: &str = "lane-guard doctor";

/// `fix` installs again.
pub fn check(installation: &Installation, fix: &str, findings: &mut Findings) {
    let host = installation.host.name();
    // A gateway writes its own settings.
    let Ok(user) = installation.settings.metadata().map(|settings| settings.uid()) else { return };
    let mut sudo = match geteuid().as_raw() {
        _ if user == 0 => return,
        me if me == user => Command::new(SUDO),
        0 if let Some(setpriv) = system_program("setpriv") => {
            let mut as_user = Command::new(setpriv);
            as_user.args([&format!("--reuid={user}"), SUDO]);
            as_user
        }
        _ => {
            return findings.note(
                host,
                "the sudoers rule was not tried",
                "run `lane-guard doctor` as the gateway's user",
            );
        }
    };
    // With `-k`, a password that was typed a moment ago does not stand in for the rule.
    let ran = sudo.args(["-n", "-k"]).arg(installation.program(CLI_NAME)).args(["unbind", "--", NOBODY]).output();
    let why = match ran {
        Ok(ran) if ran.status.success() => return findings.ok(host, "sudo lets the gateway change grants for /lane"),
        Ok(ran) => String::from_utf8_lossy(&ran.stderr).trim().to_owned(),
        Err(cause) => format!("{SUDO} does not run: {cause}"),
    };
    let fix = format!("see that /etc/sudoers includes /etc/sudoers.d, and run: {fix} --user '#{user}'");
    findings.fault(host, format!("/lane cannot change grants through sudo: {why}"), fix);
}
