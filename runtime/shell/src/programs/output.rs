//! What programs print, where that tends to become a path: `$(mktemp)`, `grep -l … | xargs`.

use lane_guard_disk::{Entry, LastLink};
use lane_guard_table::Role;

use super::uses::Run;
use crate::Result;
use crate::analyser::Analyser;
use crate::overlay::NewEntry;
use crate::quote::lossy;
use crate::state::State;
use crate::symbolic_text::{self, NAMES, file_name, has_hole};

fn lines(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| [item.as_ref(), "\n"].concat()).collect()
}

fn directory_name(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        // A hole can stand for several names, and the rest of them remain.
        _ if has_hole(file_name(path)) => path,
        Some(("", _)) => "/",
        Some((directory, _)) => directory,
        None if path.starts_with('/') => "/",
        None => ".",
    }
}

impl Analyser<'_> {
    /// `None` if it could be anything.
    pub fn output_of(&mut self, run: &Run, state: &mut State) -> Result<Option<String>> {
        let invocation = &run.invocation;
        let (operands, input) = (invocation.operands.as_slice(), state.input.clone());
        let is_plain = invocation.options().next().is_none() && invocation.unrecognised.is_none();
        let has_pattern = run.program().ends_with("grep") && !invocation.has("-e") && !invocation.has("-f");
        let reads_input = operands.len() <= usize::from(has_pattern) && !run.has(Role::Lists);
        let real = |path: &&str| {
            self.locate(state, path, LastLink::Follow)
                .filter(|_| !has_hole(path))
                .map(|found| lossy(found.path.as_bytes()))
        };
        let printed = match invocation.rule().name.as_str() {
            "cat" | "tee" if is_plain && (operands.is_empty() || run.program() == "tee") => {
                self.spend_on(input.rest())?;
                return Ok(Some(input.rest().to_owned()));
            }
            "cat" if is_plain => {
                operands.iter().map(|path| Some(self.written_text(state, path)?.to_string())).collect()
            }
            "sort" | "uniq" | "tac" | "shuf" if reads_input && !invocation.has("-c") => Some(input.rest().to_owned()),
            // Which lines get through is not known.
            "head" | "tail" | "grep" | "egrep" | "fgrep"
                if reads_input
                    && !["-r", "-R", "-c", "-o", "-n"]
                        .iter()
                        .any(|option| invocation.has(option) && run.program().ends_with("grep")) =>
            {
                Some(lines([symbolic_text::any_of(input.rest().lines())]))
            }
            "tr" if matches!(operands, ["\\n", "\\0" | " "] | ["\\0", "\\n"]) => Some(input.rest().to_owned()),
            "basename" if is_plain => match operands {
                [path, ..] if has_hole(file_name(path)) => Some(lines([NAMES])),
                [path] => Some(lines([file_name(path)])),
                [path, suffix] => Some(lines([file_name(path).strip_suffix(suffix).unwrap_or(file_name(path))])),
                _ => None,
            },
            "dirname" if is_plain => Some(lines(operands.iter().map(|path| directory_name(path)))),
            "realpath" if is_plain || invocation.has("-m") || invocation.has("-e") => {
                operands.iter().map(real).collect::<Option<Vec<_>>>().map(lines)
            }
            "readlink" if ["-f", "-e", "-m"].iter().any(|option| invocation.has(option)) => {
                operands.iter().map(real).collect::<Option<Vec<_>>>().map(lines)
            }
            "readlink" if is_plain => {
                let target = |path: &&str| match self.locate(state, path, LastLink::Keep)?.entry {
                    Entry::Symlink(target) => Some(lossy(target.as_os_str().as_encoded_bytes())),
                    _ => None,
                };
                operands.iter().map(target).collect::<Option<Vec<_>>>().map(lines)
            }
            "git rev-parse" if run.words.last().is_some_and(|last| last == "--show-toplevel") => {
                self.repository(state, ".").and_then(|repository| repository.work_tree).map(|top| lines([top]))
            }
            // Of a directory, ls prints the bare names.
            "ls" if !run.has(Role::Lists)
                && !["-l", "-g", "-o", "-n", "-R"].iter().any(|option| invocation.has(option)) =>
            {
                Some(lines(operands.iter().map(|path| if self.is_directory(state, path) { NAMES } else { path })))
            }
            "mktemp" => return self.temporary_path(run, state),
            "which" if is_plain => {
                self.print_location(state, &run.words[1..]);
                Some(String::new())
            }
            "date" | "seq" | "whoami" | "hostname" | "uname" | "nproc" | "id" | "uuidgen" => (!run.words[1..]
                .iter()
                .any(|word| word.contains("..") || word.contains("+/") || word.starts_with('/') || has_hole(word)))
            .then(|| lines([NAMES])),
            "wc" if operands.is_empty() => Some(lines([NAMES])),
            _ if run.has(Role::Lists) => Some(self.listing(run, state)),
            _ => None,
        };
        if let Some(printed) = &printed {
            self.spend_on(printed)?;
        }
        Ok(printed)
    }

    /// Some of the files that were named, and some of what is below the directories.
    fn listing(&self, run: &Run, state: &State) -> String {
        let is_file = |path: &&str| {
            self.locate(state, path, LastLink::Follow).is_some_and(|found| matches!(found.entry, Entry::File { .. }))
        };
        let (files, directories): (Vec<&str>, Vec<&str>) = run.values(Role::Lists).partition(is_file);
        let files = (!files.is_empty()).then(|| symbolic_text::any_of(files.into_iter()));
        lines(files.into_iter().chain(directories.into_iter().map(symbolic_text::below)))
    }

    /// The template serves as the name: like the real one, it is new and in the same directory.
    fn temporary_path(&mut self, run: &Run, state: &mut State) -> Result<Option<String>> {
        let invocation = &run.invocation;
        let given = invocation.values_of("-p").chain(invocation.values_of("--tmpdir")).flatten().last();
        let template = invocation.operands.first().copied();
        let is_temporary = template.is_none() || invocation.has("-t") || invocation.has("--tmpdir");
        let default =
            || self.lookup(state, "TMPDIR").and_then(|values| values.into_iter().next()).unwrap_or("/tmp".into());
        let directory = given
            .map(Into::into)
            .or_else(|| is_temporary.then(default))
            .map_or(String::new(), |directory| format!("{directory}/"));
        let suffix = invocation.values_of("--suffix").flatten().last().unwrap_or_default();
        let path = format!("{directory}{}{suffix}", template.unwrap_or("tmp.XXXXXXXXXX"));
        if let Some(made) = self.locate(state, &path, LastLink::Keep).filter(|_| !invocation.has("-u")) {
            self.remember(
                state,
                &made,
                if invocation.has("-d") { NewEntry::Directory } else { NewEntry::File("".into()) },
            )?;
        }
        Ok(invocation.unrecognised.is_none().then(|| lines([path])))
    }
}
