//! Starts a command inside the fence: `lane-guard-hook fence`, `lane-guard run` and the hosts' shells.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use lane_guard_disk::{Entry, locations, resolve_on_disk};
use lane_guard_fence::{Boundary, Plan, exec, raise};
use lane_guard_guard::{Guard, Judge};
use lane_guard_state::{Access, Now, Session, Store};

const USAGE: &str = "usage: lane-guard-hook fence [--table FILE] [--session KEY] [--ancestor KEY]... \
                     [--close PATH]... (-- PROGRAM [ARGUMENT]... | -c SCRIPT [NAME [ARGUMENT]...])";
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
        let mut guard = Guard::new(&self.table);
        let loaded = guard.load().map_err(|refusal| refusal.summary)?;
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
        let plan = lane_guard_guard::plan(&Judge::new(&loaded.table, &loaded.own, &access));
        plan.map(Some).map_err(|cause| format!("the table {} cannot be used: {cause}", self.table.display()))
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

/// `bash -c SCRIPT`, with `$0` and the positional parameters after it.
pub fn bash(script_and_parameters: impl IntoIterator<Item = OsString>) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", "--"]).args(script_and_parameters);
    command
}

/// `lane-guard-hook fence`, given the arguments after that word.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let not_started = match parse(arguments.into_iter()) {
        Ok((fence, mut command)) => fence.run(&mut command),
        Err(problem) => NotStarted { status: 2, message: format!("{problem}; {USAGE}") },
    };
    not_started.report()
}

fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<(Fence, Command), String> {
    let (mut table, mut session, mut close) = (None, Session::default(), Vec::new());
    let command = loop {
        let argument = arguments.next().ok_or("no command is given")?;
        let (option, attached) = crate::options::split(&argument);
        let mut value = || {
            let value = attached.map(OsString::from).or_else(|| arguments.next());
            value.ok_or_else(|| format!("`{}` needs a value", argument.display()))
        };
        let key = |value: OsString| value.into_string().map_err(|_| "a session key is not UTF-8");
        match option.as_bytes() {
            b"--table" => table = Some(value()?.into()),
            b"--session" => session.key = key(value()?)?,
            b"--ancestor" => session.ancestors.push(key(value()?)?),
            b"--close" => close.push(value()?.into()),
            b"-c" => break bash(std::iter::once(value()?).chain(arguments)),
            b"--" if attached.is_none() => break program(arguments).ok_or("no command is given")?,
            [b'-', ..] => return Err(format!("`{}` is not an option", argument.display())),
            _ => break program(std::iter::once(argument).chain(arguments)).ok_or("no command is given")?,
        }
    };
    let table = table.unwrap_or_else(locations::default_table_without_environment);
    Ok((Fence { table, session: Some(session), close }, command))
}

/// The first word run with the others as its arguments.
pub fn program(words: impl IntoIterator<Item = OsString>) -> Option<Command> {
    let mut words = words.into_iter();
    let mut command = Command::new(words.next()?);
    command.args(words);
    Some(command)
}
