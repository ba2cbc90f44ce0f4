//! Tells this user's other supervisors that a path may lead somewhere new, by the time on the user's state directory.
//!
//! Each takes symlinks to stay as they are for a moment. Without this, one command could make a link on the way to a
//! lane, and another create what it now closes.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use lane_guard_fence::best_effort;
use lane_guard_state::user_directory;

pub struct Neighbours {
    /// `None` in a sandbox that keeps it from being made.
    directory: Option<File>,
    last_seen: Option<SystemTime>,
}

impl Neighbours {
    pub fn new(state: &Path) -> Neighbours {
        Neighbours { directory: user_directory(state).and_then(File::open).ok(), last_seen: None }
    }

    pub fn tell(&self) {
        self.directory.iter().for_each(|directory| best_effort(directory.set_modified(SystemTime::now())));
    }

    pub fn have_changed(&mut self) -> bool {
        let Some(directory) = &self.directory else { return false };
        let now = directory.metadata().and_then(|status| status.modified()).ok();
        std::mem::replace(&mut self.last_seen, now) != now || now.is_none()
    }
}
