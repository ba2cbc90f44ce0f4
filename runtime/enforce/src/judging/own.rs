//! The guard's own files that a table cannot list: the table itself, and the binaries that read it.

use lane_guard_disk::locations::{INSTALLED_NAME, OWN_DIRECTORY_NAME, PINNED_KEY_NAME, PROGRAMS};
use lane_guard_disk::{ResolvedPath, is_within};

/// Why a path is closed as the guard's own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Own {
    /// By the table's rule with this index.
    Listed(u32),
    Unlisted,
    /// A shell runs it outside the fence.
    StartUp,
}

#[derive(Clone, Debug, Default)]
pub struct OwnFiles {
    paths: Vec<ResolvedPath>,
    links: Vec<ResolvedPath>,
    /// Those of `paths` that are start-up files.
    start_up: Vec<ResolvedPath>,
}

impl OwnFiles {
    /// `binary` is the running program, which has the others beside it.
    pub fn new(table: &ResolvedPath, binary: Option<&ResolvedPath>) -> Self {
        let mut own = OwnFiles::default();
        // `compile` and `deploy` trust these two, so they are closed before they exist.
        own.add(table, &[INSTALLED_NAME, PINNED_KEY_NAME]);
        if let Some(binary) = binary {
            own.add(binary, &PROGRAMS);
        }
        own
    }

    fn add(&mut self, file: &ResolvedPath, siblings: &[&str]) {
        let Some(directory) = file.directory() else { return };
        if directory.ends_with(OWN_DIRECTORY_NAME) {
            return self.paths.push(directory);
        }
        self.paths.extend(siblings.iter().map(|name| directory.child(name.as_ref())).filter(|path| path != file));
        self.paths.push(file.clone());
    }

    /// Closes one more file or directory, such as the settings that a running host has loaded.
    pub fn close(&mut self, path: ResolvedPath) {
        if !self.covers(&path) {
            self.paths.push(path);
        }
    }

    pub fn close_start_up_file(&mut self, path: ResolvedPath) {
        if !self.covers(&path) {
            self.paths.push(self.start_up.push_mut(path).clone());
        }
    }

    /// Of one of [`Self::paths`] or [`Self::links`].
    pub(super) fn kind_of(&self, own: &ResolvedPath) -> Own {
        if self.start_up.contains(own) { Own::StartUp } else { Own::Unlisted }
    }

    /// Symlinks on the way to the table: whoever replaced one could put in a table of their own.
    pub fn add_links(&mut self, links: Vec<ResolvedPath>) {
        self.links = links;
    }

    pub fn links(&self) -> &[ResolvedPath] {
        &self.links
    }

    /// Some of them may not exist.
    pub fn paths(&self) -> &[ResolvedPath] {
        &self.paths
    }

    pub fn covers(&self, path: &ResolvedPath) -> bool {
        self.paths.iter().any(|own| is_within(path, own)) || self.links.contains(path)
    }
}
