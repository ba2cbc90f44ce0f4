//! The git command that is rehearsed. It writes the same files as the real one, but runs none of the user's hooks or
//! commands, and asks for no key or message.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use lane_guard_fence::live::{Launch, Rehearsal};

use super::{Git, as_path};
use crate::checker::ChangeChecker;
use crate::contents_of;

const SETTINGS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    // These only take time here.
    "core.fsmonitor=false",
    "core.preloadIndex=false",
    "core.compression=0",
    "checkout.workers=1",
    "gc.auto=0",
    "maintenance.auto=false",
];
/// How the options begin that need a key.
const SIGNING: [&[u8]; 3] = [b"-S", b"--gpg", b"--verify-s"];
const VARIABLES: [&str; 4] = ["GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1", SEQUENCE_EDITOR];
/// A script that edits the list of a rebase decides what is picked. An editor for people fails at once.
const SEQUENCE_EDITOR: &str = r#"GIT_SEQUENCE_EDITOR=edit() {
    editor=${GIVEN_GIT_SEQUENCE_EDITOR:-$(git config sequence.editor)}
    editor=${editor:-${GIVEN_GIT_EDITOR:-$(unset GIT_EDITOR; EDITOR=${EDITOR:-true} git var GIT_EDITOR)}}
    sh -c "$editor \"\$@\"" sh "$1"
    sed -Ei '/^[[:space:]]*(exec|x)[[:space:]]/d' "$1"
}; edit"#;
/// What a rebase or cherry-pick that has stopped keeps for later, and the first words of the lines to leave out.
const PLANS: [(&str, &[&[u8]]); 3] = [
    ("rebase-merge/git-rebase-todo", &[b"exec ", b"exec\t", b"x ", b"x\t"]),
    ("rebase-merge/gpg_sign_opt", &[b""]),
    ("sequencer/opts", &[b"gpg-sign"]),
];
/// Where a rehearsal finds what the real run reads from `/dev/fd`.
const INPUTS: &str = "/lane-guard-input-";

impl Git<'_> {
    /// The command and its arguments.
    pub(super) fn stand_in(&self, rehearsal: &mut Rehearsal, checker: &mut ChangeChecker) -> io::Result<Vec<OsString>> {
        let commits = matches!(self.command, "am" | "cherry-pick" | "merge" | "pull" | "rebase" | "revert");
        let goes_on = |word: &OsString| word.as_bytes().starts_with(b"--con") || word.as_bytes().starts_with(b"--sk");
        if commits && self.arguments.iter().any(goes_on) {
            self.trim_plans(rehearsal, checker)?;
        }
        let mut words = vec![OsString::from(self.command)];
        words.extend((self.command == "clone").then(|| "--depth=1".into()));
        let mut arguments = self.arguments.iter().map(|argument| argument.as_bytes());
        while let Some(argument) = arguments.next() {
            words.push(OsString::from_vec(match argument {
                _ if commits && SIGNING.iter().any(|start| argument.starts_with(start)) => continue,
                _ if let Some(option) = exec_option_in(argument).filter(|_| self.command == "rebase") => {
                    if option == argument && !option.ends_with(b"=") {
                        arguments.next();
                    }
                    [option, if option.starts_with(b"--") && !option.ends_with(b"=") { b"=true" } else { b"true" }]
                        .concat()
                }
                _ if let Some((option, descriptor)) = descriptor_in(argument) => {
                    let path = format!("{INPUTS}{descriptor}");
                    rehearsal.provide(path.as_ref(), &checker.input_from(descriptor)?)?;
                    [option, path.as_bytes()].concat()
                }
                _ => argument.to_vec(),
            }));
        }
        Ok(words)
    }

    fn trim_plans(&self, rehearsal: &mut Rehearsal, checker: &mut ChangeChecker) -> io::Result<()> {
        let Some(directory) = self.rev_parse(&["--absolute-git-dir"], checker)? else { return Ok(()) };
        for (name, unwanted) in PLANS {
            let path = as_path(&directory).join(name);
            let Some(plan) = contents_of(&path)? else { continue };
            let is_kept = |line: &&[u8]| !unwanted.iter().any(|start| line.trim_ascii_start().starts_with(start));
            let kept: Vec<&[u8]> = plan.split_inclusive(|&byte| byte == b'\n').filter(is_kept).collect();
            rehearsal.provide(&path, &kept.concat())?;
        }
        Ok(())
    }

    /// The same git, in the same repository, with these words.
    pub(super) fn launch(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Launch {
        let real = &self.task.launch;
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]).map(OsString::from);
        let words = words.into_iter().map(|word| word.as_ref().to_owned());
        let arguments = ["git".into()].into_iter().chain(self.options.iter().cloned()).chain(settings).chain(words);

        let inherited = real.environment.iter().filter_map(|entry| match entry.as_bytes() {
            entry if entry.starts_with(b"GIT_TRACE") => None,
            entry if entry.starts_with(b"GIT_EDITOR=") || entry.starts_with(b"GIT_SEQUENCE_EDITOR=") => {
                Some(OsString::from_vec([b"GIVEN_", entry].concat()))
            }
            _ => Some(entry.clone()),
        });
        // Submodules are not downloaded twice. The checkout in each is held in its turn.
        let updates = self.command == "submodule" && self.arguments.iter().any(|word| word == "update");
        let local = updates.then_some("GIT_ALLOW_PROTOCOL=file");
        let environment = inherited.chain(VARIABLES.into_iter().chain(local).map(OsString::from)).collect();
        Launch { arguments: arguments.collect(), environment, ..real.clone() }
    }
}

/// What comes before the command in `--exec=make`, `--ex make`, `-xmake` or `-ix make`.
fn exec_option_in(argument: &[u8]) -> Option<&[u8]> {
    let end = match argument {
        [b'-', b'-', ..] => {
            let name = argument.split(|&byte| byte == b'=').next()?;
            (name.len() >= "--ex".len() && b"--exec".starts_with(name)).then_some(name.len() + 1)?
        }
        [b'-', letters @ ..] => {
            letters.iter().position(|letter| !b"fikmnqv".contains(letter)).filter(|&at| letters[at] == b'x')? + 2
        }
        _ => return None,
    };
    Some(&argument[..end.min(argument.len())])
}

/// For `/dev/fd/63` or `--pathspec-from-file=/dev/stdin`: what comes before the path, and the descriptor.
fn descriptor_in(argument: &[u8]) -> Option<(&[u8], i32)> {
    let start = argument.iter().position(|&byte| byte == b'=').filter(|_| argument.starts_with(b"--"));
    let (option, path) = argument.split_at(start.map_or(0, |equals| equals + 1));
    let number = match str::from_utf8(path).ok()? {
        "/dev/stdin" => "0",
        path => path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"))?,
    };
    Some((option, number.parse::<u16>().ok()?.into()))
}
