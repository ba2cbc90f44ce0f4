//! What earlier parts of a line will have done to the disk by the time a later part runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lane_guard_disk::{Entry, FileId, Lookups, is_within};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NewEntry {
    Removed,
    /// A new, empty directory.
    Directory,
    /// With its text, as far as that is known.
    File(Rc<str>),
    Symlink(PathBuf),
    /// A copy of this directory as the disk has it.
    Tree(PathBuf),
}

impl NewEntry {
    pub fn can_redirect(&self) -> bool {
        matches!(self, NewEntry::Symlink(_) | NewEntry::Tree(_))
    }
}

#[derive(Clone, Default)]
pub struct Overlay(Option<Rc<BTreeMap<PathBuf, NewEntry>>>);

impl Overlay {
    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(0, |changes| changes.len())
    }

    pub fn change(&self, path: &Path) -> Option<&NewEntry> {
        self.0.as_ref()?.get(path)
    }

    /// What the line has made at or below a path, relative to it.
    pub fn made_below(&self, path: &Path) -> Vec<PathBuf> {
        let made = self.0.iter().flat_map(|changes| changes.iter()).filter(|(_, change)| **change != NewEntry::Removed);
        made.filter_map(|(changed, _)| changed.strip_prefix(path).ok().map(Path::to_owned)).collect()
    }

    pub fn set(&mut self, path: &Path, change: NewEntry) {
        let changes = Rc::make_mut(self.0.get_or_insert_default());
        changes.retain(|known, _| !is_within(known, path));
        changes.insert(path.to_owned(), change);
    }

    /// What is at a path, if the line has changed that.
    pub fn entry(&self, disk: &Lookups, path: &Path) -> Option<Entry> {
        let changes = self.0.as_ref()?;
        let (changed, change) = changes.iter().rfind(|(changed, _)| is_within(path, changed))?;
        Some(match change {
            NewEntry::Tree(source) => disk.entry(&source.join(path.strip_prefix(changed).ok()?)),
            _ if changed != path => Entry::Missing,
            NewEntry::Removed => Entry::Missing,
            NewEntry::Directory => Entry::Directory,
            // Rewriting a file leaves its other hard links in place.
            NewEntry::File(_) => match disk.entry(path) {
                file @ Entry::File { .. } => file,
                _ => Entry::File { id: FileId::default(), links: 1 },
            },
            NewEntry::Symlink(target) => Entry::Symlink(target.clone()),
        })
    }

    /// Joins two branches. What either may have made is taken to be there, and a symlink beats anything else.
    pub fn merge(&mut self, other: Overlay) {
        if self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr) {
            return;
        }
        let theirs = other.0.unwrap_or_default();
        let ours = Rc::make_mut(self.0.get_or_insert_default());
        ours.retain(|path, change| *change != NewEntry::Removed || theirs.contains_key(path));
        for (path, change) in theirs.iter().filter(|(_, change)| **change != NewEntry::Removed) {
            let merged = match (ours.get(path), change) {
                (Some(NewEntry::File(left)), NewEntry::File(right)) if left != right => {
                    NewEntry::File(crate::symbolic_text::ANYTHING.into())
                }
                (Some(kept), _) if kept.can_redirect() => continue,
                _ => change.clone(),
            };
            ours.insert(path.clone(), merged);
        }
    }
}
