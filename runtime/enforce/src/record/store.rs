//! One user's record on disk: a folder for each grant, kept within the policy's limits.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lane_guard_disk::{if_present, no_follow, sorted};
use lane_guard_state::user_directory;
use lane_guard_table::{RecordLimits, Settings};
use xxhash_rust::xxh3::xxh3_64;

use crate::judging::Grant;

/// Another format needs another name.
const DIRECTORY: &str = "record.1";
const REPLACED_PREFIX: &str = "undone-";
const JOURNAL: &str = "journal";
const LANE: &str = "lane";
const KEPT: &str = "kept";
const SIZE: &str = "size";
const GAPS: &str = "gaps";
const UNFENCED: &str = "unfenced";

#[derive(Clone)]
pub struct RecordStore {
    directory: PathBuf,
    pub limits: RecordLimits,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GrantFolder {
    pub given_ms: u64,
    path: PathBuf,
}

fn make_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

fn suffix_of(lane: &str) -> String {
    format!("-{:016x}", xxh3_64(lane.as_bytes()))
}

impl RecordStore {
    /// `user` is a user's directory in the state.
    pub fn new(user: &Path, limits: RecordLimits) -> RecordStore {
        RecordStore { directory: user.join(DIRECTORY), limits }
    }

    /// This user's.
    pub(crate) fn own(settings: &Settings) -> io::Result<RecordStore> {
        Ok(RecordStore::new(&user_directory(settings.state_dir.as_ref())?, settings.record))
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Journals tell what is lost too, so they have room even under a very small limit.
    pub fn room_for_journals(&self) -> u64 {
        (self.limits.max_bytes / 4).max(4 << 20)
    }

    /// Made if need be.
    pub(crate) fn folder(&self, grant: &Grant) -> io::Result<GrantFolder> {
        let name = format!("{}{}", grant.given_ms, suffix_of(&grant.lane));
        let folder = GrantFolder { given_ms: grant.given_ms, path: self.directory.join(name) };
        if folder.lane()?.is_none() {
            self.sweep()?;
            make_private(&folder.kept())?;
            let lane = folder.open(LANE, no_follow().write(true).create(true))?;
            lane.write_all_at(grant.lane.as_bytes(), 0).or_else(|error| folder.note_gap().and(Err(error)))?;
        }
        Ok(folder)
    }

    /// Where an `undo` that starts now puts what it replaces. That stays for the record's whole term.
    pub fn place_for_replaced(&self) -> PathBuf {
        self.directory.join(format!("{REPLACED_PREFIX}{}", lane_guard_state::wall_ms()))
    }

    /// Each name that is a prefix, a time, and perhaps more behind a dash.
    fn list(&self, prefix: &str) -> io::Result<Vec<GrantFolder>> {
        let mut found = Vec::new();
        for entry in if_present(&self.directory, fs::read_dir(&self.directory))?.into_iter().flatten() {
            let entry = entry?;
            let time = || entry.file_name().to_str()?.strip_prefix(prefix)?.split('-').next()?.parse().ok();
            found.extend(time().map(|given_ms| GrantFolder { given_ms, path: entry.path() }));
        }
        Ok(sorted(found))
    }

    /// The oldest grant's first.
    pub fn folders(&self) -> io::Result<Vec<GrantFolder>> {
        self.list("")
    }

    /// Removes what has outlived its term, and the oldest journals once there are too many.
    pub fn sweep(&self) -> io::Result<()> {
        let term = Duration::from_secs(self.limits.ttl_seconds);
        let is_old = |ms: u64| Duration::from_millis(lane_guard_state::wall_ms().saturating_sub(ms)) > term;
        for replaced in self.list(REPLACED_PREFIX)?.iter().filter(|replaced| is_old(replaced.given_ms)) {
            if_present(&replaced.path, fs::remove_dir_all(&replaced.path))?;
        }
        let mut journals = 0;
        for folder in self.folders()?.iter().rev() {
            let is_over = journals > self.room_for_journals();
            let has_lapsed = match if_present(&folder.path, folder.path.join(JOURNAL).symlink_metadata())? {
                Some(journal) => {
                    journals += journal.len();
                    journal.modified()?.elapsed().is_ok_and(|age| age > term)
                }
                None => is_old(folder.given_ms),
            };
            if is_over || has_lapsed {
                if_present(&folder.path, fs::remove_dir_all(&folder.path))?;
            }
        }
        Ok(())
    }

    /// What the folders other than this one take.
    pub(super) fn size_beside(&self, own: &GrantFolder) -> io::Result<u64> {
        let mut total = 0;
        for folder in self.folders()?.iter().filter(|folder| *folder != own) {
            let journal = if_present(&folder.path, folder.path.join(JOURNAL).symlink_metadata())?;
            total += journal.map_or(0, |journal| journal.len()) + folder.size()?;
        }
        Ok(total)
    }

    /// Drops the copies of the oldest other grant that has some. Its journal stays, to say what is gone.
    pub(super) fn make_room_for(&self, own: &GrantFolder) -> io::Result<bool> {
        for folder in self.folders()?.iter().filter(|folder| *folder != own) {
            if folder.size()? > 0 {
                folder.open(SIZE, no_follow().write(true))?.set_len(0)?;
                for copy in fs::read_dir(folder.kept())? {
                    let copy = copy?.path();
                    if_present(&copy, fs::remove_file(&copy))?;
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl GrantFolder {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn open(&self, name: &str, options: &OpenOptions) -> io::Result<File> {
        options.open(self.path.join(name))
    }

    /// `None` while the folder is being made or removed.
    pub fn lane(&self) -> io::Result<Option<String>> {
        let file = if_present(&self.path, self.open(LANE, no_follow().read(true)))?;
        Ok(file.map(|file| io::read_to_string(file.take(4096))).transpose()?.filter(|lane| !lane.is_empty()))
    }

    /// Known even if the disk had no room for the lane's name.
    pub fn is_of(&self, lane: &str) -> bool {
        self.path.as_os_str().as_encoded_bytes().ends_with(suffix_of(lane).as_bytes())
    }

    /// For reading and appending.
    pub fn journal(&self) -> io::Result<File> {
        self.open(JOURNAL, no_follow().read(true).append(true).create(true))
    }

    /// An empty file can be made on a disk that has no room for another entry.
    fn mark(&self, name: &str) -> io::Result<()> {
        self.open(name, no_follow().write(true).create(true)).map(drop)
    }

    fn has_mark(&self, name: &str) -> io::Result<bool> {
        Ok(if_present(&self.path, self.path.join(name).symlink_metadata())?.is_some())
    }

    pub(super) fn note_gap(&self) -> io::Result<()> {
        self.mark(GAPS)
    }

    /// Whether some change is missing from the journal.
    pub fn has_gaps(&self) -> io::Result<bool> {
        self.has_mark(GAPS)
    }

    pub(super) fn note_unfenced_writes(&self) -> io::Result<()> {
        self.mark(UNFENCED)
    }

    /// Whether a command outside the fence may have changed paths that its words did not name.
    pub fn has_unfenced_writes(&self) -> io::Result<bool> {
        self.has_mark(UNFENCED)
    }

    pub fn kept(&self) -> PathBuf {
        self.path.join(KEPT)
    }

    pub(super) fn counter(&self) -> io::Result<Counter> {
        self.open(SIZE, no_follow().read(true).write(true).create(true)).map(Counter)
    }

    fn size(&self) -> io::Result<u64> {
        if_present(&self.path, self.open(SIZE, no_follow().read(true)))?.map_or(Ok(0), |file| Counter(file).read())
    }
}

/// How many bytes a folder's copies take.
pub(super) struct Counter(File);

impl Counter {
    pub fn read(&self) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.read_at(&mut bytes, 0).map(|_| u64::from_le_bytes(bytes))
    }

    /// False if that would pass `most`.
    pub fn add(&self, bytes: u64, most: u64) -> io::Result<bool> {
        let total = self.read()?.saturating_add(bytes);
        if total <= most { self.0.write_all_at(&total.to_le_bytes(), 0).map(|()| true) } else { Ok(false) }
    }

    pub fn subtract(&self, bytes: u64) -> io::Result<()> {
        self.0.write_all_at(&self.read()?.saturating_sub(bytes).to_le_bytes(), 0)
    }
}
