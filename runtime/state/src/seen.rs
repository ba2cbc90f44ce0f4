//! The sessions that have called the hook lately, so that the owner need not copy a key from a transcript.
//!
//! Each has a file, whose time is that of its last call, give or take a minute.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use lane_guard_disk::{if_present, no_follow};
use xxhash_rust::xxh3::xxh3_64;

use crate::{user_directory, user_directory_path};

/// Another format needs another name. A file holds the key, a NUL, and the directory.
const DIRECTORY: &str = "seen.1";
const PRECISION: Duration = Duration::from_secs(60);
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);
/// However many sessions there are, there are no more files than this. Two can therefore share one.
const SLOTS: u64 = 4096;
/// For one process in one minute.
const MAX_NOTES: usize = 256;
const MAX_FILE_SIZE: u64 = 8192;

pub struct Seen {
    pub session: String,
    /// Where it was working.
    pub directory: String,
    pub time: SystemTime,
}

/// Remembers whom this process has noted in this minute.
#[derive(Default)]
pub struct SeenSessions {
    noted: Vec<u64>,
    since: Option<Instant>,
}

impl SeenSessions {
    pub fn note(&mut self, state: &Path, session: &str, directory: &str) -> io::Result<()> {
        if self.since.is_none_or(|since| since.elapsed() > PRECISION) {
            (self.noted, self.since) = (Vec::new(), Some(Instant::now()));
        }
        let name = xxh3_64(session.as_bytes());
        let is_wanted = !session.is_empty() && self.noted.len() < MAX_NOTES;
        let Some(at) = self.noted.binary_search(&name).err().filter(|_| is_wanted) else { return Ok(()) };
        self.noted.insert(at, name);
        let path = user_directory_path(state).join(format!("{DIRECTORY}/{}", name % SLOTS));
        if age_of(&path)?.is_some_and(|age| age < PRECISION) {
            return Ok(());
        }
        lane_guard_disk::create_directories(&user_directory(state)?.join(DIRECTORY), 0o700)?;
        let mut file = no_follow().write(true).create(true).truncate(true).open(path)?;
        file.write_all([session, directory].join("\0").as_bytes())
    }

    /// Those of the last day in one user's directory.
    pub fn read(user: &Path) -> io::Result<Vec<Seen>> {
        let mut seen = Vec::new();
        for path in files_in(&user.join(DIRECTORY))? {
            let Some(file) = if_present(&path, no_follow().read(true).open(&path))? else {
                continue;
            };
            let (time, mut bytes) = (file.metadata()?.modified()?, Vec::new());
            file.take(MAX_FILE_SIZE).read_to_end(&mut bytes)?;
            if let Some((session, directory)) = String::from_utf8_lossy(&bytes).rsplit_once('\0')
                && time.elapsed().unwrap_or_default() < LIFE
            {
                seen.push(Seen { session: session.into(), directory: directory.into(), time });
            }
        }
        Ok(seen)
    }
}

fn age_of(path: &Path) -> io::Result<Option<Duration>> {
    let metadata = if_present(path, path.symlink_metadata())?;
    metadata.map(|metadata| Ok(metadata.modified()?.elapsed().unwrap_or(Duration::MAX))).transpose()
}

fn files_in(directory: &Path) -> io::Result<Vec<PathBuf>> {
    if_present(directory, fs::read_dir(directory))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}
