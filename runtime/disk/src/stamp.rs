//! Tells from one `stat` whether a file or a directory has changed.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::{DiskError, FileId, if_present};

/// Changes whenever a file is replaced, rewritten or given another owner or mode, or its directory is.
/// Keep the file open while its stamp is in use, so that its inode number is not given to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    file: Option<[u64; 6]>,
    directory: Option<[u64; 3]>,
}

fn state(file: &Metadata) -> [u64; 6] {
    [file.dev(), file.ino(), file.len(), file.nlink(), file.ctime() as u64, file.ctime_nsec() as u64]
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self, DiskError> {
        let look = |path| if_present(path, fs::metadata(path));
        let (file, directory) = (look(path)?, path.parent().map_or(Ok(None), look)?);
        Ok(Self {
            file: file.as_ref().map(state),
            directory: directory.map(|directory| [directory.ino(), directory.uid().into(), directory.mode().into()]),
        })
    }

    /// Whether the open file is surely as it was. Its path may lead elsewhere by now.
    pub fn matches(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|now| self.file == Some(state(&now)))
    }
}

/// Changes whenever a directory gains or loses a name, or is replaced, covered by a mount or given another mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirectoryStamp {
    pub id: FileId,
    owner: u32,
    /// Some file systems keep only one of the two times.
    times: [i64; 4],
    /// The last change is so old that the next one must get a later time.
    is_settled: bool,
}

impl DirectoryStamp {
    /// Take it before looking into the directory. `None` if there is none.
    pub fn of(path: &Path) -> Result<Option<Self>, DiskError> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(if_present(path, fs::symlink_metadata(path))?.filter(Metadata::is_dir).map(|found| {
            let changed = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
            // The kernel's clock for files moves in ticks of up to 10 ms, and some volumes count in two seconds.
            let tick = Duration::from_millis(if found.ctime_nsec() == 0 { 2100 } else { 25 });
            DirectoryStamp {
                id: FileId { device: found.dev(), inode: found.ino() },
                owner: found.uid(),
                times: [found.ctime(), found.ctime_nsec(), found.mtime(), found.mtime_nsec()],
                is_settled: now.saturating_sub(changed) > tick,
            }
        }))
    }

    pub fn is_mine(&self) -> bool {
        self.owner == rustix::process::geteuid().as_raw()
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    /// Whether what was seen under this stamp is still true under a later one.
    pub fn vouches_for(&self, later: &Self) -> bool {
        self.is_settled && self == later
    }
}
