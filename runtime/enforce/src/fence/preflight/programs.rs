//! Which programs are held. Any other starts at once, so this tells only what is quick to tell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_fence::live::Launch;

/// git runs aliases, and the halves of `pull`, as commands of their own, so those are held in their turn.
const GIT_COMMANDS: &str = "am apply bisect branch checkout checkout-index cherry-pick clean clone filter-branch \
                            merge merge-recursive mv pull read-tree rebase reset restore revert rm sparse-checkout \
                            stash submodule subtree switch worktree";

/// With the commands that change the manifest, the lock file or both.
const PACKAGE_MANAGERS: [(&str, &str); 11] = [
    (
        "npm",
        "install i in ins inst insta instal add isnt isnta isntal isntall install-test it uninstall uninstal uninsta \
         uninst unins unin uni un unlink remove rem rm r update upd udpate up u upgrade dedupe ddp version verison \
         audit link ln",
    ),
    ("pnpm", "add install i remove rm uninstall un update up upgrade dedupe"),
    ("yarn", "add remove upgrade up dedupe"),
    ("bun", "add a install i remove rm update"),
    ("cargo", "add remove rm"),
    ("uv", "add remove"),
    ("poetry", "add remove update"),
    ("pdm", "add remove update"),
    ("go", "get tidy"),
    ("composer", "require remove update"),
    ("bundle", "add remove update"),
];

/// What `$npm_execpath` names, and wrappers give to `node`.
const NPM_SCRIPT: &str = "npm-cli.js";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CheckedProgram {
    /// With git's own options up to `start` among the arguments, and the command's from `rest`.
    Git { command: &'static str, start: usize, rest: usize },
    /// The `command` is the first argument that could be one; the helper makes sure. Its own begin at `rest`.
    Packages { manager: &'static str, command: &'static str, rest: usize },
}

pub fn needs_preflight(name: &OsStr) -> bool {
    is_git(name) || name == "node" || manager_called(name).is_some()
}

fn manager_called(name: &OsStr) -> Option<&'static (&'static str, &'static str)> {
    let name = if name == NPM_SCRIPT { "npm".as_ref() } else { name };
    PACKAGE_MANAGERS.iter().find(|(manager, _)| name == *manager)
}

fn is_git(name: &OsStr) -> bool {
    name == "git" || name.as_bytes().starts_with(b"git-")
}

fn among(list: &'static str, word: &[u8]) -> Option<&'static str> {
    let listed = list.as_bytes().split(|&byte| byte == b' ').find(|listed| *listed == word)?;
    str::from_utf8(listed).ok()
}

/// Where the command is among git's arguments, of which the first is its name.
pub fn git_command_index(words: &[&[u8]]) -> Option<usize> {
    let mut index = 1;
    loop {
        index += match *words.get(index)? {
            b"-C" | b"-c" | b"--git-dir" | b"--work-tree" | b"--namespace" | b"--config-env" | b"--super-prefix" => 2,
            b"--attr-source" | b"--shallow-file" => 2,
            b"-h" | b"--help" | b"-v" | b"--version" => return None,
            [b'-', ..] => 1,
            _ => return Some(index),
        };
    }
}

impl CheckedProgram {
    pub fn of(launch: &Launch) -> Option<CheckedProgram> {
        let words: Vec<&[u8]> = launch.arguments.iter().map(|word| word.as_bytes()).collect();
        let names = [&launch.name, Path::new(&launch.file).file_name()?];
        let (names, rest) = match names.contains(&"node".as_ref()) {
            true => ([Path::new(launch.arguments.get(1)?).file_name().filter(|name| *name == NPM_SCRIPT)?; 2], 2),
            false => (names, 1),
        };
        if let Some((manager, commands)) = names.into_iter().find_map(manager_called) {
            let command = words.iter().skip(rest).find_map(|word| among(commands, word))?;
            return Some(CheckedProgram::Packages { manager, command, rest });
        }
        // git goes by the name that it is told.
        let (command, start, rest) = match Path::new(launch.arguments.first()?).file_name()?.as_bytes() {
            [b'g', b'i', b't', b'-', command @ ..] => (command, 1, 1),
            _ => git_command_index(&words).map(|index| (words[index], index, index + 1))?,
        };
        let command = among(GIT_COMMANDS, command)?;
        may_change_work_tree(command, &words[rest..]).then_some(CheckedProgram::Git { command, start, rest })
    }

    pub fn title(self) -> String {
        match self {
            CheckedProgram::Git { command, .. } => format!("git {command}"),
            CheckedProgram::Packages { manager, command, .. } => format!("{manager} {command}"),
        }
    }
}

/// Long options can be cut short.
fn may_change_work_tree(command: &str, words: &[&[u8]]) -> bool {
    let words: Vec<&[u8]> = words.iter().copied().filter(|word| !matches!(*word, b"-q" | b"--quiet")).collect();
    let begins_with = |list| words.first().is_some_and(|word| among(list, word).is_some());
    let has_word = |list| words.iter().any(|word| among(list, word).is_some());
    let has_option =
        |list: &str| list.split(' ').any(|start| words.iter().any(|word| word.starts_with(start.as_bytes())));
    match (command, &words[..]) {
        (_, [b"-h" | b"--help"]) | ("checkout", [b"-b", _]) | ("switch", [b"-c", _]) => false,
        ("reset", _) => has_option("--h --me --k"),
        // It moves HEAD, and then writes the settings.
        ("branch", _) => has_option("-m -M --mo"),
        ("clone", _) => !has_option("-n --no-ch --bar --mi"),
        // A branch can be called `merge`, and a rehearsal must not push.
        ("subtree", _) => has_word("add merge pull") && !has_word("push"),
        ("stash", _) => !begins_with("list show drop clear create store"),
        ("sparse-checkout", _) => !begins_with("list check-rules"),
        // The others run the user's commands, whose own calls of git are held.
        ("bisect", _) => !begins_with("run log terms view visualize help"),
        ("submodule", _) => begins_with("update deinit add"),
        ("worktree", _) => begins_with("add remove move"),
        _ => true,
    }
}
