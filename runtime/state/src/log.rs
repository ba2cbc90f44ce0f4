//! The record of refusals, grants and policy changes: JSON lines, in files of bounded size for each user.
//!
//! An agent can cause any number of refusals, so the owner's changes have files of their own.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::{if_present, no_follow};
use serde::{Deserialize, Serialize};

use crate::{clock, user_directory, users};

const FORMAT_VERSION: u32 = 1;
/// The files of each kind, newest first.
const CALLS: [&str; 2] = ["log.jsonl", "log.1.jsonl"];
const CHANGES: [&str; 2] = ["changes.jsonl", "changes.1.jsonl"];
/// Files of calls that hold changes too, as the first release wrote them. No number of calls drops these.
const MIXED: [&str; 2] = ["log.2.jsonl", "log.3.jsonl"];
/// How every event starts. Inside a string its quotes would be escaped.
const EVENT_START: &[u8] = b"{\"version\":";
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
    Undo,
}

impl EventKind {
    fn is_change(self) -> bool {
        !matches!(self, EventKind::Deny | EventKind::Ask | EventKind::Airlock)
    }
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
    /// Why the owner gave a grant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How many like events this one stands for, if repeats were folded into it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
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
            reason: None,
            count: None,
        }
    }
}

enum Location {
    State(PathBuf),
    Directory(PathBuf),
}

pub struct Log {
    location: Location,
    /// The newest file of calls, and of changes.
    open: [Option<File>; 2],
}

impl Log {
    /// A file is set aside at this size, and the one set aside before it is dropped.
    pub const FILE_LIMIT: u64 = 2 << 20;

    /// This user's log in a state directory. Nothing is opened until the first event.
    pub fn new(state: impl Into<PathBuf>) -> Log {
        Log { location: Location::State(state.into()), open: [None, None] }
    }

    /// A log in a directory of its own, which must exist.
    pub fn in_directory(directory: impl Into<PathBuf>) -> Log {
        Log { location: Location::Directory(directory.into()), open: [None, None] }
    }

    pub fn append(&mut self, mut event: Event) -> io::Result<()> {
        let optional = [&mut event.lane, &mut event.session, &mut event.tool, &mut event.path, &mut event.reason];
        for field in optional.into_iter().flatten().chain([&mut event.detail]) {
            field.truncate(field.floor_char_boundary(MAX_FIELD_LENGTH));
        }
        let mut line = Vec::with_capacity(256);
        serde_json::to_writer(&mut line, &event)?;
        line.push(b'\n');
        // One appending write, so that lines from several processes do not mix.
        self.current(event.kind.is_change())?.write_all(&line)
    }

    fn current(&mut self, is_change: bool) -> io::Result<&File> {
        // Whoever sets a file aside does so because it is full.
        let has_room = |file: &File| file.metadata().map(|now| now.nlink() > 0 && now.len() < Self::FILE_LIMIT);
        let file = match self.open[usize::from(is_change)].take() {
            Some(file) if has_room(&file)? => file,
            _ => self.reopen(if is_change { CHANGES } else { CALLS })?,
        };
        Ok(self.open[usize::from(is_change)].insert(file))
    }

    fn reopen(&self, names: [&str; 2]) -> io::Result<File> {
        let directory = match &self.location {
            Location::State(state) => user_directory(state)?,
            Location::Directory(directory) => directory.clone(),
        };
        let [path, previous] = names.map(|name| directory.join(name));
        let open = || no_follow().create(true).append(true).open(&path);
        let file = open()?;
        let metadata = file.metadata()?;
        if metadata.len() < Self::FILE_LIMIT {
            return Ok(file);
        }
        // Only one process may set a full file aside, or the second would overwrite it with an empty one.
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(file),
            locked => locked?,
        }
        if if_present(&path, fs::symlink_metadata(&path))?.is_some_and(|named| named.ino() == metadata.ino()) {
            if names == CALLS && holds_changes(&previous)? {
                let [newer, older] = MIXED.map(|name| directory.join(name));
                if_present(&newer, fs::rename(&newer, older))?;
                fs::rename(&previous, newer)?;
            }
            fs::rename(&path, previous)?;
        }
        open()
    }

    /// The directories of every user's log. Only root can read the others'.
    pub fn directories(state: &Path) -> io::Result<Vec<PathBuf>> {
        let directory = state.join(users::DIRECTORY);
        let users = if_present(&directory, fs::read_dir(&directory))?;
        users.into_iter().flatten().map(|user| Ok(user?.path())).collect()
    }

    /// One directory's events, oldest first, and how many lines could not be read as events.
    pub fn read(directory: &Path) -> io::Result<(Vec<Event>, usize)> {
        LogReader::default().read(directory, false)
    }
}

/// Reads one directory's log, each time from where it stopped.
#[derive(Default)]
pub struct LogReader {
    /// They stay open, so that one is known again after it has been set aside.
    files: Vec<File>,
}

impl LogReader {
    /// As [`Log::read`]. With `will_return`, a last line that is still being written is left for the next time.
    pub fn read(&mut self, directory: &Path, will_return: bool) -> io::Result<(Vec<Event>, usize)> {
        for name in [CHANGES, CALLS, MIXED].as_flattened().iter().rev() {
            let Some(file) = open_to_read(&directory.join(name))?.map(io::Take::into_inner) else { continue };
            let inode = file.metadata()?.ino();
            if !self.files.iter().any(|known| known.metadata().is_ok_and(|known| known.ino() == inode)) {
                self.files.push(file);
            }
        }
        let (mut events, mut damaged) = (Vec::<Event>::new(), 0);
        for mut file in &self.files {
            let mut bytes = Vec::new();
            file.take(Log::FILE_LIMIT * 16).read_to_end(&mut bytes)?;
            let unfinished = bytes.iter().rev().take_while(|byte| will_return && **byte != b'\n').count();
            if unfinished > 0 {
                file.seek_relative(-(unfinished as i64))?;
            }
            for line in lines(&bytes[..bytes.len() - unfinished]) {
                match serde_json::from_slice(line) {
                    Ok(event) => events.push(event),
                    Err(_) => {
                        damaged += 1;
                        events.extend(after_torn_write(line));
                    }
                }
            }
        }
        self.files.retain(|file| file.metadata().is_ok_and(|metadata| metadata.nlink() > 0));
        events.sort_by_key(|event| event.time_ms);
        Ok((events, damaged))
    }
}

fn open_to_read(path: &Path) -> io::Result<Option<io::Take<File>>> {
    let file = if_present(path, no_follow().read(true).open(path))?;
    Ok(file.map(|file| file.take(Log::FILE_LIMIT * 16)))
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty())
}

/// A full disk can cut a line short, and the next event then follows on the same line.
fn after_torn_write(line: &[u8]) -> Option<Event> {
    let start = line.windows(EVENT_START.len()).rposition(|window| window == EVENT_START)?;
    serde_json::from_slice(&line[start..]).ok()
}

/// It reads a line at a time, since a hook or a supervisor that lives on would keep the memory.
fn holds_changes(path: &Path) -> io::Result<bool> {
    #[derive(Deserialize)]
    struct Head {
        event: EventKind,
    }
    for line in open_to_read(path)?.into_iter().flat_map(|file| io::BufReader::new(file).split(b'\n')) {
        let line = line?;
        // Nearly every line is one, and parsing them all would add a tenth to the cost of each.
        let is_denial = line.split(|&byte| byte == b',').nth(2) == Some(br#""event":"deny""#);
        if !is_denial && serde_json::from_slice(&line).is_ok_and(|head: Head| head.event.is_change()) {
            return Ok(true);
        }
    }
    Ok(false)
}
