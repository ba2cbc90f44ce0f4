//! The disk as a rehearsed command sees it: the real one, under the changes that it has asked for.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lane_guard_disk::{Disk, DiskError, Entry, LastLink, RealDisk, ResolveError, ResolvedPath, resolve};
use rustix::fs::{Dir, FileType, Mode, OFlags, open};
use rustix::io::{Errno, Result};

use super::made::Made;
use crate::launch::NewName;

/// What has a name.
#[derive(Clone)]
pub enum Content {
    /// Whatever is at this path on the real disk, if anything. It is another path if the command has moved it.
    Real(PathBuf),
    Made(Rc<Made>),
    Gone,
}

#[derive(Default)]
struct Node {
    /// `None` on the way to a change.
    content: Option<Content>,
    children: BTreeMap<OsString, Node>,
}

/// Where a path leads.
pub struct OverlayEntry {
    pub path: ResolvedPath,
    pub entry: Entry,
    pub content: Content,
    /// The kernel would get to the same file, or find none.
    pub is_untouched: bool,
}

#[derive(Default)]
pub struct Overlay {
    root: Node,
    /// Nearly every path leads through the same few.
    real_directories: HashSet<OsString>,
}

impl Overlay {
    /// `None` for a path through `/proc/self`, which only the kernel can follow.
    pub fn find(&mut self, base: &ResolvedPath, path: &Path, last: LastLink) -> Result<Option<OverlayEntry>> {
        let mut is_untouched = true;
        let base = if path.is_absolute() { &ResolvedPath::root() } else { base };
        let look = |step: &Path| {
            let content = self.changed(step);
            is_untouched &= content.is_none();
            self.entry(step, content)
        };
        let found = match resolve(base, path, last, look) {
            Ok(found) => found,
            Err(ResolveError::ProcessRelative) => return Ok(None),
            Err(ResolveError::TooManyLinks) => return Err(Errno::LOOP),
            Err(ResolveError::TooLong) => return Err(Errno::NAMETOOLONG),
            Err(ResolveError::Disk(_)) => return Err(Errno::ACCESS),
        };
        let content = self.changed(&found.path);
        let is_untouched = is_untouched && content.is_none();
        let content = content.unwrap_or_else(|| Content::Real(found.path.to_path_buf()));
        Ok(Some(OverlayEntry { path: found.path, entry: found.entry, content, is_untouched }))
    }

    /// Fails as the kernel would, unless the path is in a directory.
    pub fn check_directory_of(&mut self, path: &Path) -> Result<()> {
        for (distance, above) in path.ancestors().skip(1).enumerate() {
            match self.entry(above, self.changed(above)).map_err(|_| Errno::ACCESS)? {
                Entry::Missing => {}
                Entry::Directory => return if distance == 0 { Ok(()) } else { Err(Errno::NOENT) },
                _ => return Err(Errno::NOTDIR),
            }
        }
        Ok(())
    }

    /// Without `.` and `..`.
    pub fn list(&self, directory: &Path) -> Result<BTreeMap<OsString, FileType>> {
        let mut names = BTreeMap::new();
        if let Content::Real(real) = self.changed(directory).unwrap_or_else(|| Content::Real(directory.to_owned())) {
            for entry in Dir::new(open(real, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)? {
                let entry = entry?;
                names.insert(OsStr::from_bytes(entry.file_name().to_bytes()).to_owned(), entry.file_type());
            }
            names.retain(|name, _| name != "." && name != "..");
        }
        for (name, child) in self.node(directory).into_iter().flat_map(|node| &node.children) {
            match &child.content {
                None => None,
                Some(Content::Gone) => names.remove(name),
                Some(Content::Made(made)) => names.insert(name.clone(), made.file_type()),
                Some(Content::Real(_)) => names.insert(name.clone(), FileType::Unknown),
            };
        }
        Ok(names)
    }

    pub fn has_changes_below(&self, directory: &Path) -> bool {
        self.node(directory).is_some()
    }

    /// Whatever was below the path goes.
    pub fn put(&mut self, path: &Path, content: Content) {
        *self.node_mut(path) = Node { content: Some(content), children: BTreeMap::new() };
    }

    pub fn rename(&mut self, from: &OverlayEntry, to: &Path) {
        let children = std::mem::take(&mut self.node_mut(&from.path).children);
        self.put(&from.path, Content::Gone);
        *self.node_mut(to) = Node { content: Some(from.content.clone()), children };
    }

    /// What the command has made at or below a path, each directory before what it holds.
    pub fn made_within(&self, top: &Path) -> Vec<(PathBuf, NewName)> {
        let (mut made, mut pending) = (Vec::new(), Vec::from_iter(self.node(top).map(|node| (top.to_owned(), node))));
        while let Some((path, node)) = pending.pop() {
            pending.extend(node.children.iter().map(|(name, child)| (path.join(name), child)));
            if let Some(Content::Made(file)) = &node.content {
                made.push((path, file.kind.clone()));
            }
        }
        made
    }

    /// `None` if neither this name nor one above it has been touched.
    fn changed(&self, path: &Path) -> Option<Content> {
        let (mut node, mut content) = (Some(&self.root), None);
        for name in path.iter().skip(1) {
            node = node.and_then(|node| node.children.get(name));
            content = match (node.and_then(|node| node.content.clone()), content) {
                (Some(own), _) => Some(own),
                (None, None) if node.is_none() => return None,
                (None, None) => None,
                (None, Some(Content::Real(moved))) => Some(Content::Real(moved.join(name))),
                (None, Some(_)) => Some(Content::Gone),
            };
        }
        content
    }

    fn entry(&mut self, path: &Path, content: Option<Content>) -> std::result::Result<Entry, DiskError> {
        let real = match &content {
            None => path,
            Some(Content::Real(moved)) => moved,
            Some(Content::Made(made)) => return Ok(made.kind.entry()),
            Some(Content::Gone) => return Ok(Entry::Missing),
        };
        if self.real_directories.contains(real.as_os_str()) {
            return Ok(Entry::Directory);
        }
        let entry = RealDisk.entry(real)?;
        self.real_directories.extend((entry == Entry::Directory).then(|| real.into()));
        Ok(entry)
    }

    fn node(&self, path: &Path) -> Option<&Node> {
        path.iter().skip(1).try_fold(&self.root, |node, name| node.children.get(name))
    }

    fn node_mut(&mut self, path: &Path) -> &mut Node {
        path.iter().skip(1).fold(&mut self.root, |node, name| node.children.entry(name.to_owned()).or_default())
    }
}
