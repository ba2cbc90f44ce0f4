//! From a path in a command to a recorded write.

use std::path::Path;
use std::rc::Rc;

use lane_guard_disk::{Entry, LastLink, Resolved, ResolvedPath, resolve};
use lane_guard_table::WriteKind;

use crate::analyser::{Analyser, Search};
use crate::overlay::NewEntry;
use crate::state::State;
use crate::symbolic_text::{self, HOLE, has_anything, has_hole, starts_with_anything};
use crate::{ContainedBy, Result, ShellError, Write};

/// The overlay is copied at each branch, so it keeps only so much, and beyond that only what can redirect a path.
const MAX_PLAIN_CHANGES: usize = 128;
const MAX_CHANGES: usize = 2048;
const MAX_SCRIPT_FILE_LENGTH: u64 = 256 << 10;

#[derive(Clone)]
pub struct Writer {
    pub name: Rc<str>,
    pub is_certain: bool,
    pub is_us: bool,
    pub appends: bool,
}

impl Writer {
    pub fn new(name: &str) -> Writer {
        Writer { name: name.into(), is_certain: true, is_us: false, appends: false }
    }

    pub fn unsure(&self) -> Writer {
        Writer { is_certain: false, ..self.clone() }
    }
}

/// The descriptor that a path such as `/dev/stdout` stands for.
pub fn descriptor(path: &str) -> Option<u32> {
    let number = path.strip_prefix("/dev/fd/").or_else(|| path.strip_prefix("/proc/self/fd/"));
    let named = (0..).zip(["/dev/stdin", "/dev/stdout", "/dev/stderr"]).find(|(_, name)| *name == path);
    named.map(|(number, _)| number).or_else(|| number?.parse().ok())
}

pub fn last_link(kind: WriteKind) -> LastLink {
    match kind {
        WriteKind::Name | WriteKind::NewName | WriteKind::NameAndBelow => LastLink::Keep,
        WriteKind::Contents | WriteKind::ContentsAndBelow | WriteKind::Inside => LastLink::Follow,
    }
}

impl Analyser<'_> {
    /// Where a path leads from the current directory, with each hole taken for part of a name.
    pub fn locate(&self, state: &State, path: &str, last: LastLink) -> Option<Resolved> {
        let path = match path.strip_prefix("/proc/self/") {
            Some(rest) if rest.starts_with("root/") => &rest["root".len()..],
            Some(rest) if rest.starts_with("cwd/") => rest["cwd".len()..].trim_start_matches('/'),
            _ => path,
        };
        let directory = &state.shell.directory;
        if path.is_empty() || starts_with_anything(path) || !path.starts_with('/') && !directory.is_known {
            return None;
        }
        self.lookups.expect(path);
        let flattened = has_hole(path).then(|| symbolic_text::flatten(path));
        resolve(&directory.physical, Path::new(flattened.as_deref().unwrap_or(path)), last, |step| {
            Ok(self.entry(state, step))
        })
        .ok()
    }

    pub fn is_directory(&self, state: &State, path: &str) -> bool {
        self.locate(state, path, LastLink::Follow).is_some_and(|found| found.entry == Entry::Directory)
    }

    /// Records a write, and returns its target if the path is known in full.
    pub fn write(&mut self, state: &State, path: &str, kind: WriteKind, writer: &Writer) -> Result<Option<Resolved>> {
        self.write_from(state, path, kind, None, writer)
    }

    pub fn write_from(
        &mut self,
        state: &State,
        path: &str,
        kind: WriteKind,
        source: Option<ResolvedPath>,
        writer: &Writer,
    ) -> Result<Option<Resolved>> {
        if path.is_empty() || kind == WriteKind::Contents && matches!(path, "/dev/null" | "/dev/tty") {
            return Ok(None);
        }
        if let Some(number) = descriptor(path).filter(|_| kind == WriteKind::Contents) {
            return self.write_to_descriptor(state, number, writer).map(|()| None);
        }
        self.spend(4 + state.overlay.size() / 16)?;
        self.write_missing_parents(state, path, writer)?;
        self.is_disk_uncertain |= kind == WriteKind::Inside || !writer.is_certain;
        let barred = self.lookups.barred();
        let target = self.locate(state, path, last_link(kind));
        // Behind a directory that this user may not search, any name could be a symlink.
        let is_hidden = target.is_none() || self.lookups.barred() > barred;
        self.found.has_hidden_writes |= is_hidden;
        if is_hidden || has_anything(path) || path.starts_with("/proc/") && has_hole(path) {
            self.unknown(state, format!("the path that `{}` writes", writer.name), [path]);
        }
        let Some(target) = target else { return Ok(None) };
        let after_hole = path.split_once(HOLE).map(|(_, rest)| rest);
        let is_partly_unknown = after_hole.is_some() || target.path.as_bytes().contains(&0);
        if is_partly_unknown {
            self.write_somewhere_below(state, path, &target, writer);
        }
        // After a hole, `..` leads nobody knows where.
        let is_unlocated = after_hole.is_some_and(|rest| rest.split('/').any(|name| name == ".."));
        self.record(state, target.clone(), kind, source, &if is_unlocated { writer.unsure() } else { writer.clone() });
        Ok((!is_partly_unknown).then_some(target))
    }

    /// Such a path opens the descriptor's file anew, for writing even if it was open for reading.
    fn write_to_descriptor(&mut self, state: &State, number: u32, writer: &Writer) -> Result<()> {
        self.spend(self.read_files.len() / 8)?;
        for index in 0..self.read_files.len() {
            let (descriptor, directory, path) = &self.read_files[index];
            if descriptor.is_none_or(|descriptor| descriptor == number) {
                let mut then = state.clone();
                then.shell.directory = Rc::clone(directory);
                if let Some(file) = self.locate(&then, path, LastLink::Follow) {
                    self.spend(4)?;
                    self.record(state, file, WriteKind::Contents, None, &writer.unsure());
                }
            }
        }
        Ok(())
    }

    /// The missing directories that a path goes into and comes out of again by `..`.
    pub fn missing_before_dot_dot(&mut self, state: &State, path: &str) -> Result<Vec<Resolved>> {
        let turns = (0..path.len())
            .filter(|&at| path.as_bytes()[at..].starts_with(b"/.."))
            .map(|at| &path[..at])
            .filter(|before| symbolic_text::file_name(before) != "..");
        self.spend(turns.clone().count() * (1 + path.len() / 16))?;
        let directories = turns.filter_map(|before| self.locate(state, before, LastLink::Follow));
        Ok(directories.filter(|found| found.entry == Entry::Missing && self.context.disk.is_complete()).collect())
    }

    /// `mkdir -p new/../x` makes `new` too.
    fn write_missing_parents(&mut self, state: &State, path: &str, writer: &Writer) -> Result<()> {
        for directory in self.missing_before_dot_dot(state, path)? {
            self.record(state, directory, WriteKind::NewName, None, &writer.unsure());
        }
        Ok(())
    }

    /// A name that is all hole could be any name in its directory, and so lead to any lane below it.
    fn write_somewhere_below(&mut self, state: &State, path: &str, target: &Resolved, writer: &Writer) {
        self.is_disk_uncertain = true;
        if self.search == Search::Assumed {
            self.search = Search::Wanted;
        }
        let chain = std::iter::successors(Some(target.path.clone()), ResolvedPath::directory);
        let vague = chain
            .filter(|step| step.file_name().is_some_and(|name| name.as_encoded_bytes().iter().all(|&byte| byte == 0)))
            .last();
        let directory = vague.and_then(|vague| vague.directory());
        let before_hole = || self.locate(state, path.split_once(HOLE)?.0, LastLink::Follow).map(|found| found.path);
        if let Some(path) = directory.or_else(|| before_hole().filter(|_| path.contains(".."))) {
            let directory = Resolved { path, entry: Entry::Directory, links: Vec::new() };
            self.record(state, directory, WriteKind::Inside, None, &writer.unsure());
        }
    }

    pub fn record(
        &mut self,
        state: &State,
        target: Resolved,
        kind: WriteKind,
        source: Option<ResolvedPath>,
        writer: &Writer,
    ) {
        self.found.writes.push(Write {
            target,
            kind,
            appends: writer.appends,
            certain: writer.is_certain && !state.is_doubtful && !self.is_in_script && !self.is_only_possible,
            // A change of mode that will probably not be reached is not worth refusing the line for.
            contained_by: if state.is_doubtful && self.contained_by == ContainedBy::Mounts {
                ContainedBy::AnyFence
            } else {
                self.contained_by
            },
            source,
            link: None,
            by: Rc::clone(&writer.name),
            by_us: writer.is_us,
        });
    }

    /// Lets the rest of the line see a change.
    pub fn remember(&mut self, state: &mut State, target: &Resolved, change: NewEntry) -> Result<()> {
        let size = state.overlay.size();
        self.spend(size / 16)?;
        if let NewEntry::Symlink(text) = &change
            && let Some(write) = self.found.writes.last_mut().filter(|write| write.target.path == target.path)
        {
            write.link = Some(text.clone());
        }
        let matters = change.can_redirect() || matches!(target.entry, Entry::Symlink(_));
        if matters && size >= MAX_CHANGES {
            return Err(ShellError::Limit("the command makes or moves more than 2,000 symlinks and directories"));
        }
        if target.entry == Entry::Special {
            return Ok(());
        }
        if matters || size < MAX_PLAIN_CHANGES || state.overlay.change(&target.path).is_some() {
            state.overlay.set(&target.path, change);
        } else {
            self.is_disk_uncertain = true;
        }
        Ok(())
    }

    /// The text of a file that this line has written.
    pub fn written_text(&self, state: &State, path: &str) -> Option<Rc<str>> {
        match state
            .overlay
            .change(&self.locate(state, path, LastLink::Follow).filter(|_| state.overlay.size() > 0)?.path)?
        {
            NewEntry::File(text) => Some(Rc::clone(text)),
            _ => None,
        }
    }

    /// The text of a script on disk, where it is worth reading.
    pub fn script_text(&self, state: &State, path: &str) -> Option<String> {
        let wanted = self.context.reads_scripts || self.contained_by == ContainedBy::Nothing;
        let file = wanted.then(|| self.locate(state, path, LastLink::Follow)).flatten()?;
        self.lookups.read(&file.path, MAX_SCRIPT_FILE_LENGTH).filter(|text| !has_hole(text))
    }
}
