//! The files that a command has open for writing. The supervisor sees no `write`, so it learns their state when they
//! are closed. What changes after that is someone else's work.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use lane_guard_disk::ResolvedPath;

use super::state::Inode;
use crate::judging::Grant;

#[derive(Default)]
pub struct Writers {
    /// An inotify instance. Without one, files count as open until the fence ends.
    closings: Option<Arc<OwnedFd>>,
    open: Vec<Open>,
}

pub struct Open {
    pub inode: Inode,
    /// The names that it has had since, each with the grant that it is recorded under.
    pub names: Vec<(Grant, ResolvedPath)>,
    pub since_ns: u64,
    watch: Option<i32>,
    /// How often it is open. The kernel does not say who closes a file, so everyone's openings count.
    count: usize,
    has_lost_writer: bool,
}

impl Writers {
    /// It can be read whenever a file has been closed.
    pub fn closings(&self) -> Option<Arc<OwnedFd>> {
        self.closings.clone()
    }

    pub fn add(&mut self, inode: Inode, path: &Path, since_ns: u64) {
        if self.open.iter().all(|open| open.inode != inode) {
            let watch = self.watch(path);
            self.open.push(Open { inode, names: Vec::new(), since_ns, watch, count: 1, has_lost_writer: false });
        }
    }

    /// Whether the name is new. `None` if the file is not open.
    pub fn add_name(&mut self, inode: Inode, grant: &Grant, path: &ResolvedPath) -> Option<bool> {
        let open = self.open.iter_mut().find(|open| open.inode == inode)?;
        let is_new = !open.names.iter().any(|known| (&known.0, &known.1) == (grant, path));
        if is_new {
            open.names.push((grant.clone(), path.clone()));
        }
        Some(is_new)
    }

    /// For a file whose count cannot be trusted.
    pub fn keep_to_the_end(&mut self, file: Open) {
        self.open.push(Open { watch: None, count: 1, ..file });
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn take_all(&mut self) -> Vec<Open> {
        std::mem::take(&mut self.open)
    }
}

#[cfg(target_os = "linux")]
impl Writers {
    fn watch(&mut self, path: &Path) -> Option<i32> {
        use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
        if self.closings.is_none() {
            self.closings = init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Arc::new);
        }
        add_watch(
            self.closings.as_ref()?,
            path,
            WatchFlags::OPEN | WatchFlags::CLOSE_WRITE | WatchFlags::CLOSE_NOWRITE | WatchFlags::DONT_FOLLOW,
        )
        .ok()
    }

    /// Those that have been closed for the last time since this was last asked.
    pub fn take_closed(&mut self) -> Vec<Open> {
        use lane_guard_fence::best_effort;
        use rustix::fs::inotify::{ReadFlags, Reader, WatchFlags, add_watch, remove_watch};
        let mut buffer = [std::mem::MaybeUninit::uninit(); 1024];
        let Some(closings) = &self.closings else { return Vec::new() };
        let mut events = Reader::new(closings, &mut buffer);
        while let Ok(event) = events.next() {
            let Some(open) = self.open.iter_mut().rfind(|open| open.watch == Some(event.wd())) else { continue };
            if event.events().contains(ReadFlags::OPEN) {
                open.count += 1;
                // The kernel reports two like events in a row as one. The directory's events come between them.
                if let Some(directory) = open.names.last().and_then(|name| name.1.parent()) {
                    best_effort(add_watch(
                        closings,
                        directory,
                        WatchFlags::CLOSE_WRITE | WatchFlags::CLOSE_NOWRITE | WatchFlags::ONLYDIR,
                    ));
                }
            } else if event.events().intersects(ReadFlags::CLOSE_WRITE | ReadFlags::CLOSE_NOWRITE) {
                open.has_lost_writer |= event.events().contains(ReadFlags::CLOSE_WRITE);
                // A reader may have come before the watch.
                open.count = open.count.saturating_sub(1).max(usize::from(!open.has_lost_writer));
            }
        }
        let closed = Vec::from_iter(self.open.extract_if(.., |open| open.count == 0));
        closed.iter().filter_map(|open| open.watch).for_each(|watch| best_effort(remove_watch(closings, watch)));
        closed
    }
}

#[cfg(not(target_os = "linux"))]
impl Writers {
    fn watch(&mut self, _: &Path) -> Option<i32> {
        None
    }

    pub fn take_closed(&mut self) -> Vec<Open> {
        Vec::new()
    }
}
