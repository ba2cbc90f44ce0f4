//! The fence's supervisor runs inside a host's own sandbox, and must write the record and the log from there.
//!
//! So the sandbox is told to leave that part of the state writable. The fence keeps it closed to the command.

use std::path::Path;

use lane_guard_state::{user_directory_path, users_directory_path};
use lane_guard_table::Settings;

use super::{Direction, Installation};

/// How a sandbox's list of writable directories must change.
pub(crate) struct WritableDirectory {
    pub wanted: Option<String>,
    earlier: Option<String>,
}

impl Installation {
    /// Without a fence nothing is opened, since nothing would close it again.
    pub fn follow_policy(&mut self, settings: &Settings) {
        let part = if self.system { users_directory_path } else { user_directory_path };
        let directory = part(Path::new(&settings.state_dir)).to_string_lossy().into_owned();
        self.opened_earlier = std::mem::replace(&mut self.opened, settings.fence.is_on().then_some(directory));
    }

    pub(crate) fn writable_directory(&self, direction: Direction) -> WritableDirectory {
        match direction {
            Direction::Install => {
                WritableDirectory { wanted: self.opened.clone(), earlier: self.opened_earlier.clone() }
            }
            Direction::Uninstall => WritableDirectory { wanted: None, earlier: self.opened.clone() },
        }
    }
}

impl WritableDirectory {
    pub fn is_ours(&self, item: Option<&str>) -> bool {
        item.is_some() && (item == self.wanted.as_deref() || item == self.earlier.as_deref())
    }
}
