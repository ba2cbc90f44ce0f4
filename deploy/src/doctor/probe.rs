//! Tries an installed hook and its way into the fence, as the host would.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use lane_guard_disk::locations::SHELL_NAME;
use lane_guard_enforce::judging::{Loaded, existing_roots};
use lane_guard_hosts::Host;
use lane_guard_hosts::installer::Findings;
use lane_guard_shell::quote;
use lane_guard_state::Session;
use rustix::fs::{Access, access};
use serde_json::{Value, json};

/// The session that the log shows these calls under.
const SESSION: &str = "doctor";

fn is_writable(directory: &Path) -> bool {
    directory.is_dir() && access(directory, Access::WRITE_OK).is_ok()
}

/// A directory of a lane that is closed now, and that only the guard keeps this user from writing.
pub fn closed_directory(loaded: &Loaded) -> anyhow::Result<Option<PathBuf>> {
    let session = Session::new(SESSION);
    let access = || loaded.access(&session);
    let judge = loaded.judge(&access);
    let mut found = Ok(None);
    existing_roots(&loaded.table, &mut |lane, directory, _| {
        if lane.is_some() && is_writable(directory) {
            let verdict = judge.verdict(&directory.child(SESSION.as_ref()));
            found = verdict.map(|verdict| verdict.is_closed().then(|| directory.to_path_buf()));
        }
        matches!(found, Ok(None))
    })?;
    Ok(found?)
}

pub struct Probe<'a> {
    /// `None` for the hook's own protocol.
    pub host: Option<Host>,
    pub hook: PathBuf,
    pub table: &'a Path,
    pub fix: String,
}

impl Probe<'_> {
    pub fn check(&self, closed: &Path, has_fence: bool, findings: &mut Findings) {
        let subject = self.host.map_or("hook", Host::name);
        let file = closed.join(format!(".lane-guard-doctor-{}", std::process::id()));
        let open = Path::new("/dev/null");
        match self.refuses(&file).and_then(|closed| Ok((closed, self.refuses(open)?))) {
            Ok((true, false)) => findings.ok(subject, format!("the hook refused a write in {}", closed.display())),
            Ok((true, true)) => findings.fault(subject, "the hook refuses writes outside the lanes too", &self.fix),
            Ok((false, _)) => {
                findings.fault(subject, format!("the hook allowed a write in {}", closed.display()), &self.fix)
            }
            Err(cause) => findings.fault(subject, format!("{} does not run: {cause}", self.hook.display()), &self.fix),
        }
        if !has_fence {
            return;
        }
        let ran = self.run_fenced(&format!("echo started; : > {}", quote(&file.to_string_lossy())));
        match (std::fs::remove_file(&file), ran) {
            (Ok(()), _) => {
                findings.fault(subject, format!("a fenced command wrote in {}", closed.display()), &self.fix)
            }
            (_, Ok(ran)) if ran.stdout.starts_with(b"started") => match is_writable(closed) {
                true => findings.ok(subject, format!("the fence stopped a write in {}", closed.display())),
                false => findings.ok(subject, "the fence starts; this user can write no closed lane even without it"),
            },
            (_, ran) => {
                let why = ran.map_or_else(
                    |cause| cause.to_string(),
                    |ran| String::from_utf8_lossy(&ran.stderr).trim().to_owned(),
                );
                findings.fault(subject, format!("no command can start inside the fence: {why}"), &self.fix);
            }
        }
    }

    fn refuses(&self, file: &Path) -> io::Result<bool> {
        let call = match self.host {
            None => json!({"tool": "write", "params": {"path": file}, "session": SESSION}),
            Some(host) => host.installer().write_call(SESSION, file),
        };
        let mut hook = Command::new(&self.hook);
        hook.args(self.host.iter().flat_map(|host| ["--host", host.name()])).arg("--table").arg(self.table);
        let mut child = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        // Whether a hook that reads nothing refuses shows in its answer.
        let _ = child.stdin.take().map(|mut input| writeln!(input, "{call}"));
        let answer: Value = serde_json::from_slice(&child.wait_with_output()?.stdout).unwrap_or_default();
        Ok([&answer["decision"], &answer["hookSpecificOutput"]["permissionDecision"]]
            .iter()
            .any(|word| *word == "deny" || *word == "ask"))
    }

    fn run_fenced(&self, script: &str) -> io::Result<Output> {
        let shell = self.hook.with_file_name(SHELL_NAME);
        if let Some(mut shell) = self.host.and_then(|host| host.installer().through_shell(&shell, SESSION, script)) {
            return shell.output();
        }
        let mut hook = Command::new(&self.hook);
        hook.args(["fence", "--session", SESSION, "--table"]).arg(self.table).args(["-c", script]).output()
    }
}
