//! One grant's folder while it is being written, and what its journal has said so far.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lane_guard_disk::lock_within;
use lane_guard_fence::best_effort;
use xxhash_rust::xxh3::xxh3_64;

use super::copying::{copy_file, data_in};
use super::journal::{Entry, Event, Loss, entries_in};
use super::state::{Inode, Kind, State};
use super::store::{Counter, GrantFolder, RecordStore};
use crate::judging::Grant;

const BLOCK: u64 = 4096;
/// Up to this size a file is counted with its holes, which saves opening it.
const MAX_DENSE: u64 = 1 << 20;
/// How long other grants' folders are taken to keep their size.
const SIZE_LIFE: Duration = Duration::from_secs(1);
/// Set aside for the journal, so that on a full disk it can still say what is lost.
const RESERVE: u64 = 64 << 10;
/// A fenced process can hold the journal's lock too, and must not stop anyone's work with it.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct JournalWriter {
    pub grant: Grant,
    supervisor: u32,
    store: RecordStore,
    folder: GrantFolder,
    journal: File,
    counter: Counter,
    size_beside: Option<(Instant, u64)>,
    /// How much of the journal has been read.
    read: u64,
    reserved: u64,
    has_waited_in_vain: bool,
    /// By the hash of a path: who changed it last, and what they left.
    latest: BTreeMap<u64, (u64, LastState)>,
    /// By the hash of a path and another supervisor: until when its commands were changing the path.
    held_by_others: BTreeMap<(u64, u32), u64>,
    /// The files whose contents must be kept before they go.
    owed: BTreeSet<Inode>,
    /// `After` entries that can wait, by the hash of their path. A file that is opened in a loop then needs only one.
    unwritten: BTreeMap<u64, Entry>,
}

#[derive(Clone, Copy, PartialEq)]
enum LastState {
    Unsettled,
    Fingerprint(u64),
    Lines(Option<u64>),
}

fn key_of(path: &Path) -> u64 {
    xxh3_64(path.as_os_str().as_encoded_bytes())
}

fn author_of(lineage: &[String]) -> u64 {
    xxh3_64(lineage.first().map_or("", String::as_str).as_bytes())
}

impl JournalWriter {
    pub fn open(store: RecordStore, grant: Grant) -> io::Result<JournalWriter> {
        let folder = store.folder(&grant)?;
        let (journal, counter) = (folder.journal()?, folder.counter()?);
        let (size_beside, read, reserved, has_waited_in_vain, latest, held_by_others, owed, unwritten) =
            Default::default();
        Ok(JournalWriter {
            grant,
            supervisor: std::process::id(),
            store,
            folder,
            journal,
            counter,
            size_beside,
            read,
            reserved,
            has_waited_in_vain,
            latest,
            held_by_others,
            owed,
            unwritten,
        })
    }

    /// No other process announces a change meanwhile, so none spoils a file that is being saved.
    pub fn with_lock(&mut self, announce: impl FnOnce(&mut JournalWriter) -> io::Result<()>) -> io::Result<()> {
        let patience = if self.has_waited_in_vain { Duration::ZERO } else { PATIENCE };
        self.has_waited_in_vain = lock_within(&self.journal, patience).is_err();
        let outcome = self.catch_up().and_then(|()| announce(self));
        best_effort(self.journal.unlock());
        outcome
    }

    /// Reads what other processes have added.
    fn catch_up(&mut self) -> io::Result<()> {
        let metadata = self.journal.metadata()?;
        if metadata.nlink() == 0 {
            *self = JournalWriter::open(self.store.clone(), self.grant.clone())?;
            return self.catch_up();
        }
        let mut chunk = Vec::new();
        while self.read < metadata.len() {
            // No entry is longer, unless a file has very large attributes.
            let length = (metadata.len() - self.read).min(chunk.len().max(128 << 10) as u64 * 2);
            chunk.resize(length as usize, 0);
            self.journal.read_exact_at(&mut chunk, self.read)?;
            let whole = chunk.iter().rposition(|byte| *byte == 0).unwrap_or(0);
            entries_in(&mut chunk[..whole]).flatten().for_each(|entry| self.learn(&entry));
            let is_last = self.read + length == metadata.len();
            self.read += (whole + usize::from(is_last && whole + 1 == chunk.len())) as u64;
            match whole {
                _ if is_last => break,
                0 => {}
                _ => chunk.clear(),
            }
        }
        Ok(())
    }

    fn learn(&mut self, entry: &Entry) {
        let key = key_of(entry.path());
        let left = match &entry.event {
            Event::Before { lineage, state } => {
                if let Some(file) = state.as_ref().filter(|state| state.is_file()) {
                    self.owed.insert(file.inode);
                }
                self.latest.insert(key, (author_of(lineage), LastState::Unsettled));
                return;
            }
            Event::Kept { inode, .. } => {
                self.owed.remove(inode);
                return;
            }
            Event::Undoing { .. } | Event::Undone { .. } => {
                self.latest.remove(&key);
                return;
            }
            Event::Held { supervisor } | Event::Released { supervisor } if *supervisor != self.supervisor => {
                let until_ns = if matches!(entry.event, Event::Held { .. }) { u64::MAX } else { entry.time_ns };
                self.held_by_others.insert((key, *supervisor), until_ns);
                return;
            }
            Event::Missed { .. } | Event::Shared { .. } | Event::Held { .. } | Event::Released { .. } => return,
            Event::Again => LastState::Unsettled,
            Event::After(state) => LastState::Fingerprint(State::fingerprint(state.as_ref())),
            Event::Expected(lines) => LastState::Lines(*lines),
        };
        self.latest.get_mut(&key).into_iter().for_each(|latest| latest.1 = left);
    }

    /// In one write, so that entries from several processes do not mix.
    pub fn append(&mut self, entries: &[Entry]) -> io::Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        if self.read > self.store.room_for_journals() {
            return Err(io::Error::other("the grant's journal has reached its share of record-max"));
        }
        let mut bytes = Vec::with_capacity(512);
        entries.iter().for_each(|entry| entry.encode_onto(&mut bytes));
        self.reserve(self.read + bytes.len() as u64);
        self.journal.write_all(&bytes)?;
        if self.journal.stream_position()? != self.read + bytes.len() as u64 {
            return self.catch_up();
        }
        self.read += bytes.len() as u64;
        entries.iter().for_each(|entry| self.learn(entry));
        Ok(())
    }

    fn reserve(&mut self, end: u64) {
        if end + RESERVE / 2 > self.reserved {
            self.reserved = end + RESERVE;
            #[cfg(target_os = "linux")]
            best_effort(rustix::fs::fallocate(&self.journal, rustix::fs::FallocateFlags::KEEP_SIZE, end, RESERVE));
        }
    }

    pub fn has(&self, path: &Path) -> bool {
        self.latest.contains_key(&key_of(path))
    }

    /// Adds to `entries` what must be in the journal before a session changes a path that was in this state at that time.
    pub fn announce(
        &mut self,
        path: &Path,
        state: &Option<State>,
        time_ns: u64,
        lineage: &[String],
        entries: &mut Vec<Entry>,
    ) {
        let key = key_of(path);
        let left = self.latest.get(&key).filter(|latest| latest.0 == author_of(lineage)).map(|latest| latest.1);
        let is_own_work = match left {
            None => false,
            Some(LastState::Unsettled) => return,
            Some(LastState::Fingerprint(fingerprint)) => fingerprint == State::fingerprint(state.as_ref()),
            Some(LastState::Lines(lines)) => {
                lines.is_some()
                    && state.as_ref().is_some_and(|state| state.sum_of_lines(path).is_ok_and(|sum| sum == lines))
            }
        };
        match (is_own_work, self.unwritten.remove(&key)) {
            // The journal still has it as unsettled.
            (true, Some(_)) => self.learn(&Entry::now(path, Event::Again)),
            (true, None) => entries.push(Entry::now(path, Event::Again)),
            (false, earlier) => {
                let before = Entry::at(time_ns, path, Event::Before { lineage: lineage.into(), state: state.clone() });
                self.learn(&before);
                entries.extend(earlier.into_iter().chain(self.unwritten.remove(&!key)).chain([before]));
            }
        }
    }

    /// It is in the journal by the next [`JournalWriter::flush`]. The time must be taken before the state is read, so that of two
    /// commands' entries the later one has seen the work of both.
    pub fn settle(&mut self, path: &Path, state: Option<State>, time_ns: u64) {
        if let Some(file) = state.as_ref().filter(|state| state.is_file() && state.links > 1) {
            let (inode, fingerprint) = (file.inode, State::fingerprint(Some(file)));
            // Each time counts, since a file can come back to a look that it has had.
            let shared = Entry::at(time_ns, path, Event::Shared { inode, fingerprint });
            self.unwritten.insert(shared.time_ns ^ fingerprint, shared);
        }
        let entry = Entry::at(time_ns, path, Event::After(state));
        self.learn(&entry);
        self.unwritten.insert(key_of(path), entry);
    }

    /// A file that is opened again before its release has been written stays held.
    pub fn hold(&mut self, path: &Path, since_ns: u64) -> io::Result<()> {
        match self.unwritten.remove(&!key_of(path)) {
            Some(_) => Ok(()),
            None => self.append(&[Entry::at(since_ns, path, Event::Held { supervisor: self.supervisor })]),
        }
    }

    pub fn release(&mut self, path: &Path) {
        self.unwritten.insert(!key_of(path), Entry::now(path, Event::Released { supervisor: self.supervisor }));
    }

    pub fn was_held_by_another(&mut self, path: &Path, since_ns: u64) -> bool {
        let key = key_of(path);
        self.catch_up().is_err()
            || self.held_by_others.range((key, 0)..=(key, u32::MAX)).any(|(_, until_ns)| *until_ns >= since_ns)
    }

    pub fn note_gap(&self) -> io::Result<()> {
        self.folder.note_gap()
    }

    pub fn has_unwritten(&self) -> bool {
        !self.unwritten.is_empty()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let entries = Vec::from_iter(std::mem::take(&mut self.unwritten).into_values());
        self.append(&entries)
    }

    /// Saves a file's contents if some earlier state needs them. With `may_link` the copy is a hard link if it can be,
    /// and its path is given.
    pub fn keep(&mut self, path: &Path, file: &State, may_link: bool, entries: &mut Vec<Entry>) -> Option<PathBuf> {
        let Kind::File { size } = file.kind else { return None };
        if !self.owed.contains(&file.inode) {
            return None;
        }
        let mut entry = Entry::now(path, Event::Again);
        let name = format!("{:x}-{:x}", entry.time_ns, file.inode.number);
        let data = || Some(data_in(&file.open(path).ok()?).ok()?.iter().map(|part| part.end - part.start).sum());
        let room = (size > MAX_DENSE).then(data).flatten().unwrap_or(size).next_multiple_of(BLOCK);
        let copy = self.folder.kept().join(&name);
        let mut is_linked = false;
        let saved = match size {
            0 => Ok(String::new()),
            _ => self.claim_room(room).and_then(|()| {
                is_linked = may_link && fs::hard_link(path, &copy).is_ok();
                let made =
                    if is_linked { Ok(()) } else { file.open_as_owner(path).and_then(|from| copy_to(from, &copy)) };
                made.map(|()| name).map_err(|error| {
                    best_effort(self.counter.subtract(room));
                    Loss::from(&error)
                })
            }),
        };
        entry.event = Event::Kept { inode: file.inode, copy: saved };
        entries.push(entry);
        is_linked.then_some(copy)
    }

    fn claim_room(&mut self, bytes: u64) -> Result<(), Loss> {
        let most = self.store.limits.max_bytes;
        if bytes > most.max(BLOCK) {
            return Err(Loss::TooLarge);
        }
        let mut claim = || loop {
            let beside = match self.size_beside.filter(|(measured, _)| measured.elapsed() < SIZE_LIFE) {
                Some((_, beside)) => beside,
                None => self.size_beside.insert((Instant::now(), self.store.size_beside(&self.folder)?)).1,
            };
            let own_share = most.saturating_sub(self.read);
            if self.counter.add(bytes, own_share.saturating_sub(beside))? {
                return Ok(true);
            }
            if self.counter.read()? + bytes > own_share || !self.store.make_room_for(&self.folder)? {
                return io::Result::Ok(false);
            }
            self.size_beside = None;
        };
        claim().map_err(|error| Loss::from(&error))?.then_some(()).ok_or(Loss::RecordFull)
    }
}

fn copy_to(from: File, to: &Path) -> io::Result<()> {
    let copy = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    copy_file(&from, &copy).inspect_err(|_| best_effort(fs::remove_file(to)))
}

/// Makes a file that was linked into the record the record's own: readable, and a copy if it has kept its other name.
pub fn unshare(link: &Path) -> io::Result<()> {
    let metadata = link.symlink_metadata()?;
    if metadata.nlink() == 1 {
        let is_barred = metadata.is_file() && metadata.mode() & 0o400 == 0;
        return if is_barred { fs::set_permissions(link, fs::Permissions::from_mode(0o400)) } else { Ok(()) };
    }
    let shared = File::open(link);
    fs::remove_file(link)?;
    copy_to(shared?, link)
}
