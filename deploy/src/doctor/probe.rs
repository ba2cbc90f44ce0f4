//! Tries an installed hook and its way into the fence, as the host would.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use lane_guard_disk::{Entry, RealDisk, Resolved};
use lane_guard_enforce::judging::{AffectedPaths, Loaded, existing_roots};
use lane_guard_hosts::installer::trial::{self, SESSION};
use lane_guard_hosts::installer::{Findings, Installation};
use lane_guard_state::Session;
use rustix::fs::{Access, access};
use serde_json::{Value, json};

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
            // The probes make a file, which a closed lane may allow.
            let file = Resolved { path: directory.child(SESSION.as_ref()), entry: Entry::Missing, links: Vec::new() };
            let mut closed = None;
            let asked = AffectedPaths { judge: &judge, disk: &RealDisk }.hits_of_new_name(&file, &mut |_| {
                closed = Some(directory.to_path_buf());
                false
            });
            found = asked.map(|()| closed);
        }
        matches!(found, Ok(None))
    })?;
    Ok(found?)
}

pub struct Probe<'a> {
    /// `None` for the hook's own protocol.
    pub installation: Option<&'a Installation>,
    pub hook: PathBuf,
    pub table: &'a Path,
    pub fix: String,
}

impl Probe<'_> {
    pub fn check(&self, closed: &Path, has_fence: bool, findings: &mut Findings) {
        let subject = self.installation.map_or("hook", |installation| installation.host.name());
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
        // The hook cannot tell where `tee` is sent, so only the fence can stop it.
        let ran = self.run_fenced(r#"echo started; tee "$(printenv DOCTORS_FILE)" < /dev/null"#, &file);
        match (std::fs::remove_file(&file), ran) {
            (Ok(()), _) => {
                findings.fault(subject, format!("a fenced command wrote in {}", closed.display()), &self.fix)
            }
            (_, Ok(ran)) if ran.stdout.ends_with(b"started\n") => match is_writable(closed) {
                true => findings.ok(subject, format!("the fence stopped a write in {}", closed.display())),
                false => findings.ok(subject, "the fence starts; this user can write no closed lane even without it"),
            },
            (_, ran) => {
                let why = ran.map_or_else(
                    |cause| cause.to_string(),
                    |ran| String::from_utf8_lossy(&ran.stderr).trim().to_owned(),
                );
                let fix = format!("remove that cause, or run: {}", self.fix);
                findings.fault(subject, format!("no command can start inside the fence: {why}"), fix);
            }
        }
    }

    fn refuses(&self, file: &Path) -> io::Result<bool> {
        let answer = match self.installation {
            Some(installation) => {
                let installer = installation.host.installer();
                installer.ask_hook(installation, &installer.write_call(file))?
            }
            None => {
                let mut hook = Command::new(&self.hook);
                hook.arg("--table").arg(self.table);
                let call = json!({"tool": "write", "params": {"path": file}, "session": SESSION});
                trial::send(hook, trial::Channel::Pipe, &call)?
            }
        };
        let json: Value = serde_json::from_slice(&answer.stdout).unwrap_or_default();
        let words = [&json["decision"], &json["hookSpecificOutput"]["permissionDecision"]];
        Ok(answer.status.code() == Some(2) || words.iter().any(|word| *word == "deny" || *word == "ask"))
    }

    fn run_fenced(&self, script: &str, file: &Path) -> anyhow::Result<Output> {
        let mut command = match self.installation {
            Some(installation) => installation.host.installer().command(installation, script)?,
            None => {
                let mut hook = Command::new(&self.hook);
                hook.args(["fence", "--session", SESSION, "--table"]).arg(self.table).args(["-c", script]);
                hook
            }
        };
        Ok(command.env("DOCTORS_FILE", file).output()?)
    }
}
