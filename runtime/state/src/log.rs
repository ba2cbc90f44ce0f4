//! The record of denials, grants and policy changes: JSON lines, in two files of bounded size for each user.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::{clock, user_directory, users};

const FORMAT_VERSION: u32 = 1;
const CURRENT: &str = "log.jsonl";
const PREVIOUS: &str = "log.1.jsonl";
const MAX_FIELD_LENGTH: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    Deny,
    Ask,
    Arm,
    Disarm,
    Bind,
    Unbind,
    Policy,
    Install,
    Airlock,
}

/// Holds no command text, file contents or token, since any of them may be secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub version: u32,
    /// Milliseconds since 1970.
    pub time_ms: u64,
    #[serde(rename = "event")]
    pub kind: EventKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lane: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// A few words on what happened.
    pub detail: String,
}

impl Event {
    pub fn now(kind: EventKind, detail: impl Into<String>) -> Event {
        let (lane, session, tool, path) = Default::default();
        Event {
            version: FORMAT_VERSION,
            time_ms: clock::wall_ms(),
            kind,
            lane,
            session,
            tool,
            path,
            detail: detail.into(),
        }
    }
}

enum Location {
    State(PathBuf),
    Directory(PathBuf),
}

pub struct Log {
    location: Location,
    open: Option<File>,
}

impl Log {
    /// A file is set aside at this size, and the one set aside before it is dropped.
    pub const FILE_LIMIT: u64 = 2 << 20;

    /// This user's log in a state directory. Nothing is opened until the first event.
    pub fn new(state: impl Into<PathBuf>) -> Log {
        Log { location: Location::State(state.into()), open: None }
    }

    /// A log in a directory of its own, which must exist.
    pub fn in_directory(directory: impl Into<PathBuf>) -> Log {
        Log { location: Location::Directory(directory.into()), open: None }
    }

    pub fn append(&mut self, mut event: Event) -> io::Result<()> {
        let optional = [&mut event.lane, &mut event.session, &mut event.tool, &mut event.path];
        for field in optional.into_iter().flatten().chain([&mut event.detail]) {
            field.truncate(field.floor_char_boundary(MAX_FIELD_LENGTH));
        }
        let mut line = Vec::with_capacity(256);
        serde_json::to_writer(&mut line, &event)?;
        line.push(b'\n');
        // One appending write, so that lines from several processes do not mix.
        self.current()?.write_all(&line)
    }

    fn current(&mut self) -> io::Result<&File> {
        // Whoever sets a file aside does so because it is full.
        let has_room = |file: &File| file.metadata().is_ok_and(|now| now.nlink() > 0 && now.len() < Self::FILE_LIMIT);
        let file = self.open.take().filter(has_room).map_or_else(|| self.reopen(), Ok)?;
        Ok(self.open.insert(file))
    }

    fn reopen(&self) -> io::Result<File> {
        let directory = match &self.location {
            Location::State(state) => user_directory(state)?,
            Location::Directory(directory) => directory.clone(),
        };
        let path = directory.join(CURRENT);
        let open = || File::options().create(true).append(true).mode(0o600).custom_flags(cautious()).open(&path);
        let file = open()?;
        let metadata = file.metadata()?;
        // Only one process may set a full file aside, or the second would overwrite it with an empty one.
        if metadata.len() >= Self::FILE_LIMIT && file.try_lock().is_ok() {
            if fs::symlink_metadata(&path)?.ino() == metadata.ino() {
                fs::rename(&path, directory.join(PREVIOUS))?;
            }
            return open();
        }
        Ok(file)
    }

    /// The directories of every user's log. Only root can read the others'.
    pub fn directories(state: &Path) -> Vec<PathBuf> {
        fs::read_dir(state.join(users::DIRECTORY)).into_iter().flatten().flatten().map(|user| user.path()).collect()
    }

    /// One directory's events, oldest first, and how many lines could not be read as events.
    pub fn read(directory: &Path) -> io::Result<(Vec<Event>, usize)> {
        let (mut events, mut damaged) = (Vec::new(), 0);
        for name in [PREVIOUS, CURRENT] {
            let file = match File::options().read(true).custom_flags(cautious()).open(directory.join(name)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            let mut bytes = Vec::new();
            file.take(Self::FILE_LIMIT * 16).read_to_end(&mut bytes)?;
            for line in bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
                match serde_json::from_slice(line) {
                    Ok(event) => events.push(event),
                    Err(_) => damaged += 1,
                }
            }
        }
        Ok((events, damaged))
    }
}

/// A symlink or a pipe in a log's place must neither redirect nor stall us.
fn cautious() -> i32 {
    (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32
}
