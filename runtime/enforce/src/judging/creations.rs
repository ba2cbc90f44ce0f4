//! Which session made which file in a lane with `allow create`.
//!
//! The fence records a file by its inode and birth time, which follow it through a rename and pass to no other file.
//! What a host writes by itself does not exist yet when the hook allows it, so the hook leaves a claim on the name.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use lane_guard_disk::{Disk, DiskError, FileId, RealDisk, if_present};
use lane_guard_fence::best_effort;
use lane_guard_state::{Session, existing_user_directory, user_directory};
use serde::{Deserialize, Serialize};

use super::error::Result;
use crate::credentials::digest;

/// Another format needs another name.
const DIRECTORY: &str = "created.1";
/// Its time is that of the last sweep.
const SWEEP_MARK: &str = "swept";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LIFE: Duration = DAY.saturating_mul(30);
/// The kernel stamps files by a clock that lags by up to one tick, and some volumes count in two seconds.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// The records of a command without a session, or whose host's sandbox keeps the state from being written.
static UNSAVED: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::new(BTreeMap::new());

#[derive(Serialize, Deserialize)]
struct Record {
    /// The session and its ancestors.
    lineage: Vec<String>,
    lanes: Vec<String>,
    /// For a claim.
    expected: Option<Expected>,
}

/// How to know the file that a host is about to write from one that somebody else puts there.
#[derive(Serialize, Deserialize)]
pub struct Expected {
    from: Duration,
    until: Duration,
    contents: Option<String>,
}

impl Expected {
    pub fn within(patience: Duration) -> Self {
        let now = since_epoch(SystemTime::now());
        Expected { from: now.saturating_sub(CLOCK_SLACK), until: now + patience, contents: None }
    }

    pub fn holding(text: &str) -> Self {
        Expected { contents: Some(fingerprint(text)), ..Expected::within(LIFE) }
    }

    fn is_met_by(&self, path: &Path, file: &Metadata) -> Result<bool> {
        let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        Ok(!has_other_names(file)
            && (self.from..self.until).contains(&file.created().map_or(changed, since_epoch))
            && match &self.contents {
                Some(wanted) => RealDisk.read(path, MAX_TEXT_LENGTH)?.is_some_and(|text| fingerprint(&text) == *wanted),
                None => true,
            })
    }
}

/// No file tool is given more.
pub const MAX_TEXT_LENGTH: u64 = 64 << 20;

/// Hosts differ in what they do to line endings, and some run a formatter, which changes punctuation and case too.
fn fingerprint(text: &str) -> String {
    let kept = text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    digest(&[&Vec::from_iter(kept.map(|byte| byte.to_ascii_lowercase()))])
}

/// One of them could be an older file of the lane, which would become the session's too.
fn has_other_names(file: &Metadata) -> bool {
    !file.is_dir() && file.nlink() > 1
}

fn since_epoch(moment: SystemTime) -> Duration {
    moment.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// Inode numbers are used again, so without a birth time a file is known only under one name.
fn name_of_file(path: &Path, file: &Metadata) -> String {
    let birth = file.created().map_or_else(|_| name_of_claim(path), |born| since_epoch(born).as_nanos().to_string());
    format!("{}-{}-{birth}", file.dev(), file.ino())
}

fn name_of_claim(path: &Path) -> String {
    digest(&[path.as_os_str().as_encoded_bytes()])
}

/// One session's view.
pub struct Creations<'a> {
    pub state: &'a Path,
    pub session: &'a Session,
}

impl Creations<'_> {
    /// Whether the session made what is at `path` in this lane. `held` is the file that is really being written.
    /// With `may_save`, a claim that has come true is turned into a record of the file.
    pub(super) fn has(&self, path: &Path, held: Option<FileId>, lane: &str, may_save: bool) -> Result<bool> {
        let Some(file) = if_present(path, path.symlink_metadata())? else { return Ok(false) };
        if held.is_some_and(|held| held.inode != 0 && held != FileId { device: file.dev(), inode: file.ino() }) {
            return Ok(false);
        }
        let name = name_of_file(path, &file);
        let record = match self.read(&name)? {
            Some(record) => record,
            None => {
                let Some(mut claim) = self.read(&name_of_claim(path))? else { return Ok(false) };
                if !claim.expected.take().map_or(Ok(false), |expected| expected.is_met_by(path, &file))? {
                    return Ok(false);
                }
                if may_save {
                    self.keep(name, &claim);
                    self.withdraw_claim(path);
                }
                claim
            }
        };
        // A subagent and the session that started it work on the same files.
        let is_related = match record.lineage.first() {
            Some(maker) => self.session.lineage().any(|key| key == maker) || record.lineage.contains(&self.session.key),
            None => self.session.key.is_empty(),
        };
        Ok(is_related && record.lanes.iter().any(|name| name == lane))
    }

    /// The session has just put something at `path`. `are_names_judged` if it may write the file by all its names.
    pub fn record(&self, path: &Path, lanes: Vec<String>, are_names_judged: bool) {
        if let Ok(file) = path.symlink_metadata()
            && (are_names_judged || !has_other_names(&file))
        {
            self.keep(name_of_file(path, &file), &self.record_of(lanes, None));
        }
        self.withdraw_claim(path);
    }

    /// The session is about to. Without the claim it could still create the file, but not change it afterwards.
    pub fn claim(&self, path: &Path, lanes: Vec<String>, expected: Expected) {
        if let Ok(bytes) = postcard::to_stdvec(&self.record_of(lanes, Some(expected))) {
            best_effort(self.save(&name_of_claim(path), &bytes));
        }
    }

    /// The claims on these paths are for a fenced command, in case its fence cannot save records.
    pub fn note_spare_claims<'p>(&self, paths: impl Iterator<Item = &'p Path>) {
        let list: Vec<u8> = paths.flat_map(|path| path.as_os_str().as_bytes().iter().chain(b"\0")).copied().collect();
        if !list.is_empty() {
            best_effort(self.save(&self.name_of_spares(), &list));
        }
    }

    /// For a fence that is starting. Otherwise, if its command made no such file, somebody else's would meet the claim.
    /// This fails just where the claims are needed.
    pub fn withdraw_spare_claims(&self) {
        let Ok(Some(list)) = self.directory().map(|it| it.map(|it| it.join(self.name_of_spares()))) else { return };
        let Some(paths) = fs::read(&list).ok().filter(|_| fs::remove_file(&list).is_ok()) else { return };
        let paths = paths.split(|byte| *byte == 0).map(|path| Path::new(OsStr::from_bytes(path)));
        paths.filter(|path| path.symlink_metadata().is_err()).for_each(|path| self.withdraw_claim(path));
    }

    fn name_of_spares(&self) -> String {
        format!("spare-{}", digest(&[self.session.key.as_bytes()]))
    }

    pub fn withdraw_claim(&self, path: &Path) {
        if let Ok(Some(directory)) = self.directory() {
            best_effort(fs::remove_file(directory.join(name_of_claim(path))));
        }
    }

    fn record_of(&self, lanes: Vec<String>, expected: Option<Expected>) -> Record {
        let lineage = self.session.lineage().filter(|_| !self.session.key.is_empty()).map(String::from).collect();
        Record { lineage, lanes, expected }
    }

    fn keep(&self, name: String, record: &Record) {
        if let Ok(bytes) = postcard::to_stdvec(record)
            && self.save(&name, &bytes).is_err()
        {
            UNSAVED.lock().unwrap_or_else(PoisonError::into_inner).insert(name, bytes);
        }
    }

    fn save(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        if self.session.key.is_empty() {
            return Err(io::Error::other("there is no session to save it for"));
        }
        let directory = user_directory(self.state)?.join(DIRECTORY);
        let swept = directory.join(SWEEP_MARK).metadata();
        if swept.as_ref().map_or(true, |mark| is_older(mark, DAY)) {
            DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
            fs::write(directory.join(SWEEP_MARK), "1")?;
            for entry in fs::read_dir(&directory)? {
                let entry = entry?;
                if entry.metadata().is_ok_and(|record| is_older(&record, LIFE)) {
                    best_effort(fs::remove_file(entry.path()));
                }
            }
        }
        // No need to be atomic or durable: half a record is no record, and that only closes.
        fs::write(directory.join(name), bytes)
    }

    fn directory(&self) -> Result<Option<PathBuf>> {
        let directory = existing_user_directory(self.state).map_err(|cause| DiskError::new(self.state, cause))?;
        Ok(directory.map(|directory| directory.join(DIRECTORY)))
    }

    fn read(&self, name: &str) -> Result<Option<Record>> {
        let mut bytes = UNSAVED.lock().unwrap_or_else(PoisonError::into_inner).get(name).cloned();
        if bytes.is_none()
            && let Some(path) = self.directory()?.map(|directory| directory.join(name))
        {
            bytes = if_present(&path, fs::read(&path))?;
        }
        Ok(bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok()))
    }
}

fn is_older(file: &Metadata, age: Duration) -> bool {
    file.modified().is_ok_and(|written| written.elapsed().is_ok_and(|elapsed| elapsed > age))
}
