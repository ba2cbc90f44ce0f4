//! The guard on this machine: the current table and grants, the clock, the disk and the log.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use lane_guard_disk::{RealDisk, ResolvedPath, locations, resolve_on_disk};
use lane_guard_enforce::fence::{InForce, enclosing_session, log_through_supervisor};
use lane_guard_enforce::judging::creations::Creations;
use lane_guard_enforce::judging::{CurrentTable, Loaded, Verdict, start_up_names};
use lane_guard_enforce::record::Recorder;
use lane_guard_shell::HostCommand;
use lane_guard_state::{Event, EventKind, Log, SeenSessions, Session};
use lane_guard_table::FenceSetting;

use crate::decide::{Consequences, decide_and_claim};
use crate::{Call, Cause, Decision, Refusal, Surroundings, recording};

pub struct Guard {
    table: CurrentTable,
    host_command: HostCommand,
    start_up_files: Vec<PathBuf>,
    /// The log, and the state directory that it is in.
    log: Option<(String, Log)>,
    recorder: Recorder,
    seen: SeenSessions,
}

impl Guard {
    pub const SURROUNDINGS: Surroundings<'static> = Surroundings {
        disk: &RealDisk,
        environment: &variable,
        fence_blocks_attributes: &fence_blocks_attributes,
        fence_is_live: &|setting| *in_force(setting) == InForce::Live,
        table: None,
        host_command: |_| None,
    };

    /// Reads nothing until it is asked.
    pub fn new(table_path: &Path, host_command: HostCommand) -> Guard {
        Guard {
            table: CurrentTable::new(table_path),
            host_command,
            start_up_files: Vec::new(),
            log: None,
            recorder: Recorder::default(),
            seen: SeenSessions::default(),
        }
    }

    /// Treats these host files as the guard's own from now on, in place of any given before.
    pub fn set_host_files(&mut self, paths: &[PathBuf]) -> Result<(), Box<Refusal>> {
        let mut real = Vec::new();
        let unknown = |cause| Refusal::fault(format_args!("the host's own files cannot be found: {cause}"));
        for path in paths {
            let found = resolve_on_disk(path).map_err(unknown)?;
            // The file's own name may be a symlink, which must stay too.
            let links = found.links.into_iter().map(|(link, _)| link);
            real.extend(links.filter(|link| link.file_name() == path.file_name()).chain([found.path]));
        }
        self.table.set_host_files(real);
        Ok(())
    }

    /// The same for the shell's start-up files, unless a lane guards them. The paths are absolute.
    pub fn set_start_up_files(&mut self, files: Vec<PathBuf>) {
        self.table.set_start_up_files(start_up_names(&files));
        self.start_up_files = files;
    }

    pub fn start_up_files(&self) -> &[PathBuf] {
        &self.start_up_files
    }

    /// Absolute.
    pub fn table_path(&self) -> &Path {
        self.table.path()
    }

    /// The running program.
    pub fn binary(&self) -> Option<&ResolvedPath> {
        self.table.binary()
    }

    /// The table as it is now, opened again if it has changed.
    pub fn load(&mut self) -> Result<&Loaded, Box<Refusal>> {
        self.table.load().map_err(Refusal::fault)
    }

    /// Decides, and logs a refusal. Any failure is a denial.
    pub fn decide(&mut self, call: &Call) -> Decision {
        if enclosing().is_none() {
            self.table.keep_survey();
        }
        let (decision, _) = self.evaluate(call, Purpose::Enforce);
        self.record(call.tool, call.session, &decision);
        decision
    }

    /// The same decision, with each path that was weighed. Nothing is logged.
    pub fn explain(&mut self, call: &Call) -> (Decision, Vec<(ResolvedPath, Verdict)>) {
        self.evaluate(call, Purpose::Explain)
    }

    /// Denies a call that an adapter cannot read or will not pass, and logs that.
    pub fn deny(&mut self, tool: &str, session: &Session, refusal: Box<Refusal>) -> Decision {
        let decision = Decision::Deny(self.load().err().unwrap_or(refusal));
        self.record(tool, session, &decision);
        decision
    }

    fn evaluate(&mut self, call: &Call, purpose: Purpose) -> (Decision, Vec<(ResolvedPath, Verdict)>) {
        let enclosing = enclosing();
        let (host_command, table) = (self.host_command, self.table_path().to_owned());
        let loaded = match self
            .table
            .load()
            .map_err(Refusal::fault)
            .and_then(|loaded| Ok(loaded.table.verify_if_small().map(|()| loaded)?))
        {
            Ok(loaded) => loaded,
            Err(refusal) => return (Decision::Deny(refusal), Vec::new()),
        };
        let inheriting = enclosing.as_ref().map(|outer| call.session.inheriting(outer));
        let read_access = || loaded.access(inheriting.as_ref().unwrap_or(call.session));
        let judge = loaded.judge(&read_access);
        let judge = if purpose == Purpose::Explain { judge.recording() } else { judge };
        let (mut decision, Consequences { claims, writes, unknown_below }) =
            decide_and_claim(&judge, call, Surroundings { host_command, table: Some(&table), ..Self::SURROUNDINGS });
        let creations = Creations { state: loaded.state_directory(), session: call.session };
        // Inside a fence the state is closed, and the fence records what is made.
        if purpose == Purpose::Enforce && enclosing.is_none() {
            if matches!(decision, Decision::Fenced) {
                creations.note_spare_claims(claims.iter().map(|(creation, _)| &*creation.path));
            }
            claims
                .into_iter()
                .for_each(|(creation, expected)| creations.claim(&creation.path, creation.lanes, expected));
            if !(writes.is_empty() && unknown_below.is_empty())
                && let Some(warning) = recording::record(&mut self.recorder, &judge, call, writes, &unknown_below)
            {
                let _ = std::io::stderr().write_all(warning.as_bytes());
            }
            let _ = self.seen.note(loaded.state_directory(), &call.session.key, call.cwd);
        }
        let record = judge.take_record();
        if let Decision::Deny(refusal) | Decision::Ask(refusal) = &mut decision {
            // Inside a fence, only a grant to its session opens anything.
            let session = enclosing.as_ref().filter(|outer| !outer.key.is_empty()).unwrap_or(call.session);
            refusal.add_way_to_open(session, &table, loaded.grants_need_sudo());
        }
        (decision, record)
    }

    /// Logs a refusal or a question.
    pub fn record(&mut self, tool: &str, session: &Session, decision: &Decision) {
        let (Some(refusal), Some(loaded)) = (decision.refusal(), self.table.last_loaded()) else { return };
        let kind = if matches!(decision, Decision::Ask(_)) { EventKind::Ask } else { EventKind::Deny };
        // Other summaries can quote pieces of the call, which may be secret.
        let detail = if refusal.cause == Cause::Fault { &refusal.summary } else { refusal.cause.code() };
        let event = Event {
            lane: refusal.lanes.first().cloned(),
            session: Some(session.key.clone()).filter(|key| !key.is_empty()),
            tool: Some(tool.to_owned()).filter(|tool| !tool.is_empty()),
            path: refusal.path.clone(),
            ..Event::now(kind, detail)
        };
        // A log that cannot be written changes no decision.
        if enclosing().is_some() {
            return drop(log_through_supervisor(event));
        }
        let state = &loaded.table.settings().state_dir;
        let log =
            self.log.take().filter(|(known, _)| known == state).unwrap_or_else(|| (state.clone(), Log::new(state)));
        let _ = self.log.insert(log).1.append(event);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Enforce,
    Explain,
}

/// The session of the live fence that this process runs in, as under `lane-guard run -- HOST`. If its supervisor
/// cannot be asked, every write fails anyway.
fn enclosing() -> &'static Option<Session> {
    static ANSWER: OnceLock<Option<Session>> = OnceLock::new();
    ANSWER.get_or_init(|| enclosing_session().unwrap_or_default())
}

fn in_force(setting: FenceSetting) -> &'static InForce {
    static ANSWERS: [OnceLock<InForce>; 3] = [const { OnceLock::new() }; 3];
    ANSWERS[setting as usize].get_or_init(|| InForce::under(setting))
}

fn fence_blocks_attributes(setting: FenceSetting) -> bool {
    static ANSWERS: [OnceLock<bool>; 3] = [const { OnceLock::new() }; 3];
    *ANSWERS[setting as usize].get_or_init(|| in_force(setting).protects_attributes())
}

fn variable(name: &str) -> Option<String> {
    let registered = || locations::registered_home().ok()??.into_os_string().into_string().ok();
    std::env::var(name).ok().or_else(|| (name == "HOME").then(registered)?)
}
