//! Copying, moving and linking, where the destination depends on the sources and on the disk.

use lane_guard_disk::{Entry, LastLink, Resolved};
use lane_guard_table::{Role, WriteKind};

use super::uses::Run;
use crate::analyser::Analyser;
use crate::overlay::NewEntry;
use crate::quote::lossy;
use crate::state::State;
use crate::symbolic_text::{ANYTHING, NAMES, file_name, has_hole};
use crate::{ContainedBy, Result};

fn is_source(role: Role) -> bool {
    matches!(role, Role::Copies | Role::Moves | Role::HardLinks | Role::Symlinks | Role::Syncs | Role::Mirrors)
}

/// The host and path of `HOST:PATH`.
pub fn remote(place: &str) -> Option<(&str, &str)> {
    let (host, path) = place.split_once(':').filter(|(host, _)| !host.contains('/'))?;
    Some((host.rsplit('@').next().unwrap_or(host), path))
}

impl Run<'_> {
    fn skips_existing(&self) -> bool {
        self.program() == "cp" && self.invocation.has("-n") && !self.invocation.has("-i")
            || self.invocation.has("--ignore-existing")
    }

    fn skips_some(&self) -> bool {
        const FILTERS: [&str; 7] = ["--exclude", "--exclude-from", "--files-from", "--existing", "-f", "-F", "-C"];
        self.skips_existing() || self.program() == "rsync" && FILTERS.iter().any(|option| self.invocation.has(option))
    }
}

impl Analyser<'_> {
    pub fn transfer(&mut self, run: &Run, state: &mut State) -> Result<()> {
        let sources: Vec<_> = run.uses.iter().filter(|used| is_source(used.role)).collect();
        let Some(first) = sources.first() else { return Ok(()) };
        let destination =
            run.uses.iter().rfind(|used| matches!(used.role, Role::Destination | Role::Into | Role::Onto));
        let (kind, place) = destination.map_or((Role::Into, "."), |used| (used.role, &used.value));
        let syncs = matches!(first.role, Role::Syncs | Role::Mirrors);
        if let Some((host, path)) = remote(place).filter(|_| syncs) {
            if matches!(host, "localhost" | "127.0.0.1") {
                let path = if path.starts_with('/') {
                    path.to_owned()
                } else {
                    format!("{}/{}", self.scalar(state, "HOME"), path.trim_start_matches("~/"))
                };
                self.while_contained_by(ContainedBy::Nothing, |it| {
                    it.write(state, &path, WriteKind::Inside, &run.writer)
                })?;
            }
            return Ok(());
        }
        let is_real_directory =
            || self.locate(state, place, LastLink::Keep).is_some_and(|found| found.entry == Entry::Directory);
        let is_into = match kind {
            Role::Destination => {
                sources.len() > 1
                    || place.ends_with('/')
                    || matches!(file_name(place), "." | "..")
                    || self.is_directory(state, place)
            }
            // `ln -n` keeps off a symlink to a directory, but still goes into a directory.
            Role::Onto => first.role == Role::Symlinks && is_real_directory(),
            _ => true,
        };
        for source in sources {
            let path = remote(&source.value).filter(|_| syncs).map_or(&*source.value, |(_, path)| path);
            let name = if has_hole(file_name(path)) { NAMES } else { file_name(path) };
            let is_contents = matches!(name, "" | "." | "..") || syncs && path.ends_with('/');
            let goes_below = (is_into || syncs && self.is_directory(state, path)) && !is_contents;
            let target = if goes_below { format!("{place}/{name}") } else { place.to_owned() };
            self.transfer_one(run, source.role, &source.value, &target, state)?;
        }
        Ok(())
    }

    fn transfer_one(&mut self, run: &Run, role: Role, source: &str, target: &str, state: &mut State) -> Result<()> {
        if role == Role::Symlinks {
            let link = self.write(state, target, WriteKind::Name, &run.writer)?;
            self.is_disk_uncertain |= has_hole(source);
            // `ln -r` takes the target from here, and not from where the link is.
            let from_here = self
                .locate(state, source, LastLink::Keep)
                .filter(|_| run.program() == "ln" && run.invocation.has("-r"));
            let pointer = from_here
                .map_or_else(|| crate::symbolic_text::flatten(source).into(), |found| found.path.to_path_buf());
            return link.map_or(Ok(()), |link| self.remember(state, &link, NewEntry::Symlink(pointer)));
        }
        let last = if role == Role::Moves { LastLink::Keep } else { LastLink::Follow };
        let is_local = !(matches!(role, Role::Syncs | Role::Mirrors) && remote(source).is_some());
        let found = self.locate(state, source, last).filter(|_| is_local && !has_hole(source));
        let entry = found.as_ref().map_or(Entry::Missing, |found| found.entry.clone());
        let recurses = role != Role::Copies
            || ["-r", "-a"].iter().any(|option| run.invocation.has(option))
            || !matches!(run.program(), "cp" | "install");
        let is_tree = recurses && matches!(entry, Entry::Directory | Entry::Missing);
        let keeps_links =
            role == Role::Copies && ["-a", "-d", "-P", "-r"].iter().any(|option| run.invocation.has(option));
        let link = keeps_links
            .then(|| self.locate(state, source, LastLink::Keep))
            .flatten()
            .filter(|itself| matches!(itself.entry, Entry::Symlink(_)));
        let change = self.change_from(state, link.as_ref().or(found.as_ref()));
        let made = found.as_ref().map(|found| state.overlay.made_below(&found.path)).unwrap_or_default();
        if matches!(role, Role::Moves | Role::HardLinks) {
            let kind = if role == Role::Moves { WriteKind::NameAndBelow } else { WriteKind::ContentsAndBelow };
            if let Some(moved) = self.write(state, source, kind, &run.writer)?.filter(|_| role == Role::Moves) {
                self.remember(state, &moved, NewEntry::Removed)?;
            }
        }

        let kind = match (role, is_tree) {
            (Role::Moves | Role::HardLinks, false) => WriteKind::Name,
            (Role::Moves, true) => WriteKind::NameAndBelow,
            (Role::Syncs | Role::Mirrors, false) if !run.invocation.has("--inplace") && run.program() == "rsync" => {
                WriteKind::Name
            }
            (_, false) if run.program() == "install" || run.invocation.has("--remove-destination") => WriteKind::Name,
            (_, false) => WriteKind::Contents,
            (_, true) => WriteKind::ContentsAndBelow,
        };
        // Below the target, only what the source has is written. Mirroring also removes the rest.
        let nowhere = state.shell.directory.physical.child(ANYTHING.as_ref());
        let contents = found.map_or_else(|| nowhere.clone(), |found| found.path);
        // Of a tree that is copied in part, only the top is sure to be written.
        let is_partial = if is_tree { run.skips_some() } else { run.skips_existing() && self.exists(state, target) };
        if is_partial && is_tree {
            self.write_from(state, target, kind, Some(nowhere), &run.writer)?;
        }
        let writer = &if is_partial { run.writer.unsure() } else { run.writer.clone() };
        let is_unlisted = entry == Entry::Missing || !made.is_empty();
        for path in made.iter().filter(|path| is_tree && !path.as_os_str().is_empty()) {
            self.write(
                state,
                &format!("{target}/{}", lossy(path.as_os_str().as_encoded_bytes())),
                WriteKind::Name,
                writer,
            )?;
        }
        let limit = (is_tree && role != Role::Mirrors).then_some(contents);
        // The fixed fence would not keep the rest from making a path that is closed and absent.
        let contained_by = if is_partial && is_tree { ContainedBy::LiveFence } else { ContainedBy::AnyFence };
        let written = self.while_contained_by(contained_by, |it| it.write_from(state, target, kind, limit, writer));
        let Some(written) = written? else { return Ok(()) };
        if is_tree && (written.entry == Entry::Directory || is_unlisted) {
            // A copy into a directory writes through the symlinks that are there.
            self.is_disk_uncertain = true;
            if is_unlisted {
                self.record(state, written.clone(), WriteKind::Inside, None, &run.writer.unsure());
            }
        }
        match change.filter(|_| written.entry != Entry::Directory && (is_tree || !is_partial)) {
            Some(change) => self.remember(state, &written, change),
            None => Ok(()),
        }
    }

    fn exists(&self, state: &State, path: &str) -> bool {
        self.locate(state, path, LastLink::Follow).is_some_and(|found| found.entry != Entry::Missing)
    }

    /// What the target of a copy or move of this source becomes.
    fn change_from(&self, state: &State, source: Option<&Resolved>) -> Option<NewEntry> {
        let source = source?;
        state.overlay.change(&source.path).filter(|change| **change != NewEntry::Removed).cloned().or_else(|| {
            match &source.entry {
                Entry::Directory => Some(NewEntry::Tree(source.path.to_path_buf())),
                Entry::Symlink(target) => Some(NewEntry::Symlink(target.clone())),
                Entry::File { .. } | Entry::Special => Some(NewEntry::File(ANYTHING.into())),
                Entry::Missing => None,
            }
        })
    }
}
