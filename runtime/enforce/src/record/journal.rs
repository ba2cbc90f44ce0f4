//! The entries of one grant's journal, which several processes append to.
//!
//! Each is in postcard's encoding behind its checksum, stuffed so that it has no zero byte, between two zero bytes.
//! One that a full disk or a crash has cut short therefore spoils no other.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::state::{Inode, State, nanoseconds};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Since 1970.
    pub time_ns: u64,
    path: Vec<u8>,
    pub event: Event,
}

/// Journals store a position in this list, so new events go at the end. A state of `None` means that nothing is there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// A session is about to change the path for the first time since anyone else did. `lineage` starts with its key.
    Before {
        lineage: Vec<String>,
        state: Option<State>,
    },
    /// It is about to change it once more.
    Again,
    /// What it has left there. Until this comes, whatever is there may be its work.
    After(Option<State>),
    /// It has left a file so that has other names too, under which that is now no surprise.
    Shared {
        inode: Inode,
        fingerprint: u64,
    },
    /// A host will change it at some time. If it is known, this is the file's sum of lines afterwards.
    Expected(Option<u64>),
    /// These contents are about to go. They belong to each earlier `Before` of the inode that has none yet.
    /// An empty file needs no copy, and has an empty name.
    Kept {
        inode: Inode,
        copy: Result<String, Loss>,
    },
    /// The path, or something below it, is about to change and could not be looked at.
    Missed {
        lineage: Vec<String>,
        loss: Loss,
    },
    /// `undo` is taking back the path's changes from this time on.
    Undoing {
        since_ns: u64,
    },
    Undone {
        since_ns: u64,
    },
    /// A command of this supervisor is changing the path, whatever other commands leave there meanwhile.
    Held {
        supervisor: u32,
    },
    Released {
        supervisor: u32,
    },
}

/// Why something cannot be restored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loss {
    TooLarge,
    RecordFull,
    /// With the number of the system's error.
    Failed(i32),
}

impl From<&std::io::Error> for Loss {
    fn from(error: &std::io::Error) -> Loss {
        let inner = error.get_ref().and_then(|inner| inner.downcast_ref::<lane_guard_disk::DiskError>());
        let number = error.raw_os_error().or(inner.map(|inner| inner.errno.raw_os_error()));
        Loss::Failed(number.unwrap_or(rustix::io::Errno::IO.raw_os_error()))
    }
}

pub fn now_ns() -> u64 {
    nanoseconds(SystemTime::now())
}

impl Entry {
    pub fn now(path: &Path, event: Event) -> Entry {
        Entry::at(now_ns(), path, event)
    }

    pub fn at(time_ns: u64, path: &Path, event: Event) -> Entry {
        Entry { time_ns, path: path.as_os_str().as_bytes().into(), event }
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    pub fn encode_onto(&self, journal: &mut Vec<u8>) {
        let mut body = postcard::to_stdvec(self).unwrap_or_default();
        body.extend(checksum(&body));
        journal.push(0);
        journal.extend(cobs::encode_vec(&body));
        journal.push(0);
    }
}

fn checksum(body: &[u8]) -> [u8; 4] {
    (xxh3_64(body) as u32).to_le_bytes()
}

/// `None` stands for one that is damaged.
pub fn entries_in(journal: &mut [u8]) -> impl Iterator<Item = Option<Entry>> {
    journal.split_mut(|byte| *byte == 0).filter(|frame| !frame.is_empty()).map(|frame| {
        let length = cobs::decode_in_place(frame).ok()?;
        let (body, sum) = frame[..length].split_last_chunk()?;
        postcard::from_bytes(body).ok().filter(|_| checksum(body) == *sum)
    })
}
