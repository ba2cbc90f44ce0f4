//! Starts a command inside the fence.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use lane_guard_disk::{Entry, resolve_on_disk};
use lane_guard_fence::{Boundary, Plan, exec, raise};
use lane_guard_state::{Access, Now, Session, Store};

use crate::judging::{CurrentTable, plan};

/// As shells report a command that they cannot run, and one that they cannot find.
pub const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// The fence for one command.
pub struct Fence {
    pub table: PathBuf,
    /// `None` for a caller that cannot say whose it is: every lane is closed to it, whatever has been granted.
    pub session: Option<Session>,
    /// Closed too if they exist, but not under Landlock, where that would freeze the project that they are in.
    pub close: Vec<PathBuf>,
}

/// Why a command did not start.
pub struct NotStarted {
    pub status: u8,
    pub message: String,
}

impl NotStarted {
    /// Says so on standard error, and gives the status to exit with.
    pub fn report(self) -> u8 {
        let _ = writeln!(io::stderr(), "lane-guard: {}", self.message.replace(char::is_control, "\u{fffd}"));
        self.status
    }
}

impl Fence {
    /// What is closed right now. `None` under `fence off`.
    pub fn plan(&self) -> Result<Option<Plan>, String> {
        let mut guard = CurrentTable::new(&self.table);
        let loaded = guard.load().map_err(|fault| fault.to_string())?;
        let settings = loaded.table.settings();
        if !settings.fence.is_on() {
            return Ok(None);
        }
        if !loaded.state_directory().exists() {
            // Left open, it could be made by the command, with grants in it. If this fails, so would that.
            let _ = Store::create(loaded.state_directory());
        }
        let nobody = Session::default();
        let access = || match &self.session {
            Some(session) => loaded.access(session),
            None => Access::new(Err("the session is not known".into()), &nobody, settings, Now::default()),
        };
        let plan = plan(&loaded.judge(&access));
        plan.map(Some).map_err(|cause| cause.to_string())
    }

    /// Raises the fence and becomes the command. Returns only if the command did not start.
    pub fn run(&self, command: &mut Command) -> NotStarted {
        let raised = self.plan().and_then(|plan| {
            let Some(plan) = plan else { return Ok(()) };
            let if_mounted: Vec<Boundary> = self.close.iter().flat_map(|path| with_its_links(path)).collect();
            raise(&plan, &if_mounted).map(drop).map_err(|why| why.to_string())
        });
        if let Err(why) = raised {
            let message = format!("the command was not run, because the fence cannot be raised: {why}");
            return NotStarted { status: CANNOT_RUN, message };
        }
        let cause = exec(command);
        NotStarted {
            status: if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN },
            message: format!("cannot run {}: {cause}", command.get_program().display()),
        }
    }
}

/// The real path if it exists, and the symlinks that lead to it.
fn with_its_links(path: &Path) -> Vec<Boundary> {
    let Ok(absolute) = std::path::absolute(path) else { return Vec::new() };
    let found = resolve_on_disk(&absolute);
    let Some(found) = found.ok().filter(|found| found.entry != Entry::Missing) else { return Vec::new() };
    let closed = |path: &Path, is_directory| Boundary { path: path.to_owned(), is_closed: true, is_directory };
    let links = found.links.iter().map(|(link, _)| closed(link, false));
    links.chain([closed(&found.path, found.entry == Entry::Directory)]).collect()
}
