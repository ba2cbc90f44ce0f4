//! Starts a command inside the fence: `lane-guard-hook fence`, `lane-guard run` and the hosts' shells.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use lane_guard_disk::locations;
pub use lane_guard_enforce::fence::{CANNOT_RUN, Fence, GrantHolder, NotStarted};
use lane_guard_guard::explain_fence;
use lane_guard_state::Session;

const USAGE: &str = "usage: lane-guard-hook fence [--table FILE] [--session KEY] [--ancestor KEY]... \
                     [--new-session] [--close PATH]... [--fixed] [--unrouted PROGRAM]... \
                     (-- PROGRAM [ARGUMENT]... | -c SCRIPT [NAME [ARGUMENT]...])";

/// As `-c`, but in the same shell as the one that has started us.
pub(crate) const IN_THIS_SHELL: &str = "--in-this-shell";
/// For [`Fence::start_up`]. It takes a directory and then names between commas, or a file and then an empty word.
pub(crate) const START_UP: &str = "--start-up";

/// `SHELL -c SCRIPT`, with `$0` and the positional parameters after it.
fn in_shell(shell: OsString, script_and_parameters: impl IntoIterator<Item = OsString>) -> Command {
    let mut command = Command::new(shell);
    command.args(["-c", "--"]).args(script_and_parameters);
    command
}

/// `lane-guard-hook fence`, given the arguments after that word.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match parse(arguments.into_iter()) {
        Ok((fence, mut command)) => run(&fence, &mut command),
        Err(problem) => NotStarted { status: 2, message: format!("{problem}; {USAGE}") }.report(),
    }
}

/// The same, in the hook beside this program. A supervisor that is forked from that takes a quarter of the memory.
pub fn main_in_hook(arguments: Vec<OsString>) -> u8 {
    if let Ok(this) = std::env::current_exe() {
        // It returns only if there is no hook to run.
        drop(lane_guard_fence::exec(
            Command::new(this.with_file_name(locations::HOOK_NAME)).arg("fence").args(&arguments),
        ));
    }
    main(arguments)
}

/// Ends as the command does. If that does not start, says why and gives the status to exit with.
pub fn run(fence: &Fence, command: &mut Command) -> u8 {
    fence.run(command, explain_fence).report()
}

fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<(Fence, Command), String> {
    let (mut table, mut session, mut close, mut is_fixed) = (None, Session::default(), Vec::new(), false);
    let (mut is_new_session, mut unrouted, mut start_up) = (false, Vec::new(), Vec::new());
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
            b"--unrouted" => unrouted.push(value()?.to_string_lossy().into_owned()),
            b"--fixed" if attached.is_none() => is_fixed = true,
            b"--new-session" if attached.is_none() => is_new_session = true,
            b"-c" => break in_shell("bash".into(), std::iter::once(value()?).chain(arguments)),
            _ if option == START_UP && attached.is_none() => {
                let (directory, names) = (PathBuf::from(value()?), value()?);
                let file = |name: &str| if name.is_empty() { directory.clone() } else { directory.join(name) };
                start_up.extend(names.to_string_lossy().split(',').map(file));
            }
            _ if option == IN_THIS_SHELL => {
                let shell = crate::parent::program().map_err(|cause| format!("the shell cannot be told: {cause}"))?;
                break in_shell(shell, std::iter::once(value()?).chain(arguments));
            }
            b"--" if attached.is_none() => break program(arguments).ok_or("no command is given")?,
            [b'-', ..] => return Err(format!("`{}` is not an option", argument.display())),
            _ => break program(std::iter::once(argument).chain(arguments)).ok_or("no command is given")?,
        }
    };
    let table = table.unwrap_or_else(locations::default_table_without_environment);
    let whose = if is_new_session { GrantHolder::NewSession(session.ancestors) } else { GrantHolder::Session(session) };
    Ok((Fence { table, whose, close, start_up, is_fixed, unrouted }, command))
}

/// The first word run with the others as its arguments.
fn program(words: impl IntoIterator<Item = OsString>) -> Option<Command> {
    let mut words = words.into_iter();
    let mut command = Command::new(words.next()?);
    command.args(words);
    Some(command)
}
