//! `cd`, `pushd` and `popd`, which can fail and leave the rest of the line where it was.

use std::rc::Rc;

use lane_guard_disk::{Entry, LastLink};

use crate::Result;
use crate::analyser::Analyser;
use crate::quote::lossy;
use crate::state::{Directory, State, States, Status};
use crate::symbolic_text::{ANYTHING, NAMES, has_anything, has_hole, join_as_text};

impl Analyser<'_> {
    /// The directory that `chdir` would reach, and whether it is there.
    pub fn physical_directory(&self, state: &State, path: &str) -> (Rc<Directory>, bool) {
        match self.locate(state, path, LastLink::Follow).filter(|_| !has_anything(path)) {
            Some(found) => {
                let logical = lossy(found.path.as_bytes());
                let logical = if has_hole(&logical) { logical.replace(ANYTHING, NAMES) } else { logical };
                (Rc::new(Directory { logical, physical: found.path, is_known: true }), found.entry == Entry::Directory)
            }
            None => {
                let known_part =
                    path.split(ANYTHING).next().and_then(|start| self.locate(state, start, LastLink::Follow));
                let physical = known_part.map_or_else(|| state.shell.directory.physical.clone(), |found| found.path);
                (Rc::new(Directory { logical: ANYTHING.into(), physical, is_known: false }), false)
            }
        }
    }

    fn logical_directory(&self, state: &State, path: &str) -> (Rc<Directory>, bool) {
        let here = &state.shell.directory;
        if has_hole(path) || !path.starts_with('/') && has_hole(&here.logical) {
            return self.physical_directory(state, path);
        }
        let logical = join_as_text(&here.logical, path);
        match self.physical_directory(state, &logical) {
            (found, true) => (Rc::new(Directory { logical, physical: found.physical.clone(), is_known: true }), true),
            _ => self.physical_directory(state, path),
        }
    }

    /// The path under the first entry of `CDPATH` that has it.
    fn search_cdpath(&self, state: &State, path: &str) -> Option<String> {
        let searches = !path.starts_with('/') && !matches!(path.split('/').next(), Some("." | ".."));
        let entries = searches.then(|| self.lookup(state, "CDPATH"))??.into_iter().next()?;
        let mut candidates =
            entries.split(':').map(|entry| format!("{}/{path}", if entry.is_empty() { "." } else { entry }));
        candidates.find(|candidate| has_hole(candidate) || self.is_directory(state, candidate))
    }

    pub fn change_directory(&mut self, builtin: &str, arguments: &[String], mut state: State) -> Result<States> {
        let is_option = |argument: &&String| argument.len() > 1 && argument.starts_with(['-', '+']);
        let (options, operands) = arguments.split_at(arguments.iter().take_while(is_option).count());
        let is_plain = options.iter().all(|option| matches!(option.as_str(), "-L" | "-P" | "--")) && operands.len() < 2;
        let here = Rc::clone(&state.shell.directory);
        let mut stack = state.shell.directory_stack.clone();
        let (directory, exists) = match (builtin, operands.first().map(String::as_str)) {
            _ if !is_plain => (here.lost(), false),
            ("popd", _) | ("pushd", None) => match stack.pop() {
                Some(top) => (top, true),
                None => return Ok(vec![state.with_status(Status::Failure)]),
            },
            (_, None) => self.logical_directory(&state, &self.scalar(&state, "HOME")),
            (_, Some("-")) => self.logical_directory(&state, &self.scalar(&state, "OLDPWD")),
            (_, Some(path)) => {
                let found = self.search_cdpath(&state, path);
                match options.iter().any(|option| option == "-P") {
                    true => self.physical_directory(&state, found.as_deref().unwrap_or(path)),
                    false => self.logical_directory(&state, found.as_deref().unwrap_or(path)),
                }
            }
        };
        self.spend(4 + directory.logical.len() / 16)?;
        if builtin == "pushd" {
            self.spend(stack.len())?;
            stack.push(Rc::clone(&here));
        }
        if builtin != "cd" || operands == ["-"] {
            state.print(ANYTHING);
        }
        let is_made = state.overlay.entry(&self.lookups, &directory.physical).is_some();
        // Looking at `.` in it takes the right to enter it.
        let is_barred = exists
            && !is_made
            && self.lookups.defer(self.context.disk.entry(&directory.physical.join("."))) != Some(Entry::Directory)
            && self.context.disk.is_complete();
        let exists = exists
            && !is_barred
            && self.missing_before_dot_dot(&state, operands.first().map_or("", String::as_str))?.is_empty();
        let may_exist = self.is_disk_uncertain || has_hole(&directory.logical);
        let failed = (!exists).then(|| State {
            is_doubtful: state.is_doubtful || may_exist,
            status: Status::Failure,
            ..state.clone()
        });
        self.set(&mut state, "OLDPWD", vec![here.logical.as_str().into()])?;
        if state.shell.variables.contains_key("PWD") {
            state.shell.restore("PWD", None);
        }
        (state.shell.directory, state.shell.directory_stack) = (directory, stack);
        Ok([state.with_status(Status::Success)].into_iter().chain(failed).collect())
    }
}
