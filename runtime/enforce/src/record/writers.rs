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

#[derive(Clone)]
pub struct Open {
    pub inode: Inode,
    /// The names that it has had since, each with the grant that it is recorded under.
    pub names: Vec<(Grant, ResolvedPath)>,
    watch: Option<i32>,
    count: usize,
}

impl Writers {
    /// It can be read whenever a file has been closed.
    pub fn closings(&self) -> Option<Arc<OwnedFd>> {
        self.closings.clone()
    }

    pub fn add(&mut self, inode: Inode, path: &Path) {
        match self.open.iter_mut().find(|open| open.inode == inode) {
            Some(open) => open.count += 1,
            None => {
                let watch = self.watch(path);
                self.open.push(Open { inode, names: Vec::new(), watch, count: 1 });
            }
        }
    }

    /// False if the file is not open.
    pub fn add_name(&mut self, inode: Inode, grant: &Grant, path: &ResolvedPath) -> bool {
        let Some(open) = self.open.iter_mut().find(|open| open.inode == inode) else { return false };
        if !open.names.iter().any(|known| (&known.0, &known.1) == (grant, path)) {
            open.names.push((grant.clone(), path.clone()));
        }
        true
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
        add_watch(self.closings.as_ref()?, path, WatchFlags::CLOSE_WRITE | WatchFlags::DONT_FOLLOW).ok()
    }

    /// Those that have been closed since this was last asked. The kernel reports two closings at once as one, so a file
    /// is given for each closing, even if it seems to have another writer still.
    pub fn take_closed(&mut self) -> Vec<Open> {
        use rustix::fs::inotify::{ReadFlags, Reader, remove_watch};
        let (mut buffer, mut closed) = ([std::mem::MaybeUninit::uninit(); 1024], Vec::new());
        let Some(closings) = &self.closings else { return closed };
        let mut events = Reader::new(closings, &mut buffer);
        while let Ok(event) = events.next() {
            let at = self.open.iter().rposition(|open| open.watch == Some(event.wd()));
            let Some(at) = at.filter(|_| event.events().contains(ReadFlags::CLOSE_WRITE)) else { continue };
            self.open[at].count -= 1;
            closed.push(match self.open[at].count {
                0 => {
                    lane_guard_fence::best_effort(remove_watch(closings, event.wd()));
                    self.open.swap_remove(at)
                }
                _ => self.open[at].clone(),
            });
        }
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
