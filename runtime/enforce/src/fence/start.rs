//! Chooses the fence for a command, and starts it there.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use lane_guard_disk::locations::INSTALLED_NAME;
use lane_guard_fence::{Plan, best_effort, exec, live, mark_as_fenced};
use lane_guard_state::Session;
use lane_guard_table::FenceSetting;

use super::authority::Supervision;
use super::layer::Layer;
use super::{Explain, fixed, requests, runs};
use crate::judging::creations::Creations;
use crate::judging::{CurrentTable, Loaded, start_up_names};

/// As shells report a command that they cannot run, and one that they cannot find.
pub const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// The fence for one command.
pub struct Fence {
    pub table: PathBuf,
    pub whose: GrantHolder,
    /// Closed too. The fixed fence closes those that exist, unless it is Landlock, which would freeze their project.
    pub close: Vec<PathBuf>,
    /// The shell's start-up files. They are closed in the same way, unless a lane guards them.
    pub start_up: Vec<PathBuf>,
    /// Use the fixed fence, whatever the policy says.
    pub is_fixed: bool,
    /// Routed programs that may run here all the same. Fences inside and around this one still stop them.
    pub unrouted: Vec<String>,
}

/// Whose grants open lanes to the command.
pub enum GrantHolder {
    Session(Session),
    /// It is given a session of its own, with these ancestors, so that the owner can open a lane to it while it runs.
    NewSession(Vec<String>),
    /// The caller cannot say, so every lane is closed to it, whatever has been granted.
    Unknown,
}

/// Why a command did not start.
pub struct NotStarted {
    pub status: u8,
    pub message: String,
}

impl NotStarted {
    fn unfenced(cause: impl std::fmt::Display) -> NotStarted {
        let message = format!("the command was not run, because the fence cannot start: {cause}");
        NotStarted { status: CANNOT_RUN, message }
    }

    fn unrunnable(command: &Command, cause: &io::Error) -> NotStarted {
        let status = if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
        NotStarted { status, message: format!("cannot run {}: {cause}", command.get_program().display()) }
    }

    /// Says so on standard error, and gives the status to exit with.
    pub fn report(self) -> u8 {
        best_effort(writeln!(io::stderr(), "lane-guard: {}", self.message.replace(char::is_control, "\u{fffd}")));
        self.status
    }
}

impl Fence {
    pub fn new(table: PathBuf, whose: GrantHolder, close: Vec<PathBuf>) -> Fence {
        Fence { table, whose, close, start_up: Vec::new(), is_fixed: false, unrouted: Vec::new() }
    }

    /// What the fixed fence would close right now. `None` under `fence off`.
    pub fn plan(&self) -> Result<Option<Plan>, String> {
        let mut table = CurrentTable::new(&self.table);
        let loaded = table.load().map_err(|fault| fault.to_string())?;
        loaded.table.settings().fence.is_on().then(|| fixed::plan(loaded, self.session().as_ref())).transpose()
    }

    /// Runs the command inside the fence, and ends as that does. Returns only if it did not start.
    pub fn run(&self, command: &mut Command, explain: Explain) -> NotStarted {
        let cause = self.start(command, explain);
        cause.map_or_else(NotStarted::unfenced, |cause| NotStarted::unrunnable(command, &cause))
    }

    /// `Ok` is why the program cannot be run, and `Err` why the fence cannot start.
    fn start(&self, command: &mut Command, explain: Explain) -> Result<io::Error, String> {
        let mut table = CurrentTable::new(&self.table);
        let path = table.path().to_owned();
        let loaded = table.load().map_err(|fault| fault.to_string())?;
        let setting = loaded.table.settings().fence;
        if setting == FenceSetting::Off {
            return Ok(exec(command));
        }
        let mut layer = Layer::new(path, self.session(), &self.close)?;
        let start_up = start_up_names(&self.start_up);
        layer.set_start_up_files(&start_up);
        layer.is_new_session = matches!(self.whose, GrantHolder::NewSession(_));
        let routes = loaded.table.routes().map_err(|fault| fault.to_string())?;
        if let Some(unknown) = self.unrouted.iter().find(|name| routes.iter().all(|route| route.program != **name)) {
            return Err(format!("`--unrouted {unknown}` names no route of the policy"));
        }
        layer.unrouted.clone_from(&self.unrouted);
        if requests::narrow(&layer)? {
            return match live::watch(command, &requests::report) {
                live::NotStarted::CannotRun(cause) => Ok(cause),
                live::NotStarted::Unavailable(cause) => Err(cause.to_string()),
            };
        }
        if let Some(session) = layer.session.as_ref().filter(|_| loaded.table.allows().create) {
            Creations { state: loaded.state_directory(), session }.withdraw_spare_claims();
        }
        // A host looks for the mark, so with none installed the command keeps its limits as they are.
        let has_host = !matches!(self.table.with_file_name(INSTALLED_NAME).try_exists(), Ok(false));
        if has_host {
            mark_as_fenced();
        }
        if setting == FenceSetting::On && !self.is_fixed {
            let run = layer.is_new_session.then(|| runs::begin(loaded, &mut layer, command));
            if let Some(cause) = start_live(loaded, layer, run.transpose()?.flatten(), command, explain)? {
                return Ok(cause);
            }
        }
        let nobody = Session::default();
        // So does `disarm --kill`, where no supervisor shows that a process is an agent's.
        if !has_host && loaded.judge(&|| loaded.access(&nobody)).has_any_grant() {
            mark_as_fenced();
        }
        fixed::enter(loaded, self.session().as_ref(), &self.close, &start_up)?;
        Ok(exec(command))
    }

    fn session(&self) -> Option<Session> {
        match &self.whose {
            GrantHolder::Session(session) => Some(session.clone()),
            GrantHolder::NewSession(ancestors) => Some(Session { key: String::new(), ancestors: ancestors.clone() }),
            GrantHolder::Unknown => None,
        }
    }
}

/// Runs a command under one fence's terms, and ends as that does. Gives why it did not start.
pub(super) fn run_under(layer: Layer, command: &mut Command) -> Result<io::Error, String> {
    if requests::narrow(&layer)? {
        return Ok(exec(command));
    }
    let mut table = CurrentTable::new(layer.table.as_ref());
    let loaded = table.load().map_err(|fault| fault.to_string())?;
    start_live(loaded, layer, None, command, |_| String::new())?.ok_or_else(|| "the live fence cannot start".into())
}

/// Gives why the program cannot be run, or `None` if the live fence does not work here.
fn start_live(
    loaded: &Loaded,
    layer: Layer,
    run: Option<runs::Entry>,
    command: &mut Command,
    explain: Explain,
) -> Result<Option<io::Error>, String> {
    let needs_plan = live::needs_plan().map_err(|cause| cause.to_string())?;
    let plan = needs_plan.then(|| fixed::plan_without_grants(loaded)).transpose()?;
    let supervision = Box::leak(Box::new(Supervision::new(layer, loaded, run, explain)));
    let not_started = live::supervise(command, supervision, plan.as_ref());
    live::Authority::finish(supervision);
    Ok(match not_started {
        live::NotStarted::CannotRun(cause) => Some(cause),
        live::NotStarted::Unavailable(_) => None,
    })
}
