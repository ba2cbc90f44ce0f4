//! The start-up files of the shells that a host starts: for the hook, for each command, or for itself.
//!
//! They run outside the fence, so agents may not write them.
//!
//! Their output shares a stream with our answer. A host that finds more than JSON there drops the answer and runs the
//! command as it was, outside the fence. What went into a pipe cannot be read back, so the start-up is replayed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use lane_guard_disk::if_present;
use lane_guard_enforce::fence::enclosing_session;
use lane_guard_guard::{Cause, Guard, Refusal};

use crate::Outcome;
use crate::call_context::CallContext;
use crate::paths::{expand_home, text_of};
use crate::shell_variables;

/// The hook's option for the shell's directory in `/proc`.
pub const OPTION: &str = "--shell";
const MARK: &str = "lane-guard-answer";
/// Node writes this much in a child before that becomes the shell.
const WRITTEN_BY_NODE: u64 = 1;

/// What `bash -c` may read, by its input and its environment.
pub fn of_bash() -> Vec<PathBuf> {
    let named = env::var("BASH_ENV").ok().and_then(|file| shell_variables::expand(&file, &variable));
    let named = named.into_iter().filter(|file| !file.is_empty());
    named.chain([expand_home("~/.bashrc")]).map(PathBuf::from).collect()
}

/// What `sh`, `bash` and `zsh` read with `-lc`, when they start or exit, and what a host reads for its snapshot of
/// the shell. zsh prefers a compiled `.zwc` form.
pub fn of_login_shells() -> Vec<PathBuf> {
    let home = PathBuf::from(expand_home("~"));
    let mut files = of_bash();
    files.extend([".bash_login", ".bash_logout", ".bash_profile", ".profile"].map(|name| home.join(name)));
    // These can set ZDOTDIR for the files that zsh reads after them.
    let inherited = env::var_os("ZDOTDIR").map(PathBuf::from);
    let users = inherited.iter().chain([&home]).map(|directory| directory.join(".zshenv"));
    let first = ["/etc/zshenv", "/etc/zsh/zshenv"].map(PathBuf::from).into_iter().chain(users);
    let script = Vec::from_iter(first.filter_map(|file| text_of(&file).ok())).join("\n");
    let set = shell_variables::values_given("ZDOTDIR", &script, &variable).into_iter().map(PathBuf::from);
    let directories = BTreeSet::from_iter(set.chain(inherited).filter(|it| *it != Path::new("")).chain([home]));
    for directory in directories {
        for name in [".zlogin", ".zlogout", ".zprofile", ".zshenv", ".zshrc"] {
            files.extend([directory.join(name), directory.join([name, ".zwc"].concat())]);
        }
    }
    files
}

/// A file that we do not read may well give `XDG_CONFIG_HOME` its usual value.
fn variable(name: &str) -> Option<String> {
    let usual = || (name == "XDG_CONFIG_HOME").then(|| expand_home("~/.config"));
    (Guard::SURROUNDINGS.environment)(name).or_else(usual)
}

/// Those of these files that would run outside the fence, as absolute paths: none, if the whole host is inside it.
pub fn outside_fence(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let is_enclosed = matches!(enclosing_session(), Ok(Some(_)));
    files.into_iter().filter(|_| !is_enclosed).filter_map(|file| std::path::absolute(file).ok()).collect()
}

/// Closes these files to the call, and in the fence that is put around its command.
pub fn close(context: &mut CallContext, files: Vec<PathBuf>) {
    let files = files.iter().map(|file| Path::new(context.cwd).join(file)).collect();
    context.guard.set_start_up_files(outside_fence(files));
}

/// Refuses the call unless the host will read our answer and nothing else.
pub fn check_no_output(shell: &Path) -> Outcome<()> {
    let unknown = |cause| Refusal::fault(format_args!("the shell that started the hook cannot be examined: {cause}"));
    let Some(problem) = find_stray_output(shell).map_err(unknown)? else { return Ok(()) };
    let summary = format!("this command is refused because {problem}, so the host would run it outside the fence.");
    let advice = "Ask the owner to silence ~/.zshenv, ~/.bashrc and the file that BASH_ENV names for shells that are \
                  not interactive, or to send their output to standard error.";
    Err(Refusal::new(Cause::Fault, summary, advice))
}

fn find_stray_output(shell: &Path) -> io::Result<Option<&'static str>> {
    let (arguments, environment) = (fs::read(shell.join("cmdline"))?, fs::read(shell.join("environ"))?);
    let arguments: Vec<&OsStr> = strings(&arguments).map(OsStr::from_bytes).collect();
    let [_, options @ .., _script] = &arguments[..] else { return Err(io::Error::other("it has no script")) };
    let mut replay = Command::new(fs::read_link(shell.join("exe"))?);
    replay.args(options).arg(["echo ", MARK].concat()).env_clear();
    // Its first environment, and not ours: start-up files often set a variable so that they speak only once.
    for variable in strings(&environment) {
        if let Some(at) = variable.iter().position(|&byte| byte == b'=') {
            replay.env(OsStr::from_bytes(&variable[..at]), OsStr::from_bytes(&variable[at + 1..]));
        }
    }
    // Bash reads ~/.bashrc if its input is a socket.
    replay.stdin(Stdio::inherit()).stderr(Stdio::null());
    let before = bytes_written("/proc/self".as_ref())?;
    if replay.output()?.stdout.trim_ascii() != MARK.as_bytes() {
        return Ok(Some("the shell that starts the hook prints something of its own"));
    }
    let replayed = bytes_written("/proc/self".as_ref())?.saturating_sub(before + MARK.len() as u64 + 1);
    Ok((bytes_written(shell)? > replayed + WRITTEN_BY_NODE)
        .then_some("the shell that starts the hook may have printed something this once (try again)"))
}

fn strings(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.strip_suffix(b"\0").unwrap_or(list).split(|&byte| byte == 0)
}

/// To any file, by a process and the children that it has waited for. A kernel may be built not to count.
fn bytes_written(process: &Path) -> io::Result<u64> {
    let file = process.join("io");
    let counts = if_present(&file, fs::read_to_string(&file))?.unwrap_or_default();
    Ok(counts.lines().find_map(|line| line.strip_prefix("wchar: ")?.parse().ok()).unwrap_or(0))
}
