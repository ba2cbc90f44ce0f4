//! A view of the disk in which a network or FUSE volume that stalls or fails holds up nothing else.

use std::cell::RefCell;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::io::Errno;

use crate::{DirectoryStamp, Disk, DiskError, Entry, Listed, Mounts, RealDisk};

const PATIENCE: Duration = Duration::from_millis(300);

/// The looks that were given up on, by device. That volume is not asked again until its look has come back.
static OVERDUE: Mutex<Vec<(u64, JoinHandle<()>)>> = Mutex::new(Vec::new());

/// The devices that [`probe`] has been tried on.
static PROBED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// Such a volume is barred, which means that anything may be there. All others are waited for, and can fail.
pub struct ImpatientDisk<'a> {
    mounts: &'a Mounts,
    /// The remote devices that are waited for all the same. `None` for all.
    awaited: Option<Vec<u64>>,
    missed: RefCell<Vec<u64>>,
    probes: bool,
}

impl<'a> ImpatientDisk<'a> {
    /// Waits for the volumes on the way to a path, or without one for all.
    pub fn awaiting(mounts: &'a Mounts, path: Option<&Path>) -> Self {
        let awaited = path.map(|path| mounts.remote_devices_above(path).collect());
        ImpatientDisk { mounts, awaited, missed: RefCell::default(), probes: false }
    }

    /// For a process whose end is waited for. A thread whose request a FUSE server has taken cannot be ended until the
    /// answer comes, so another process tries each such volume first.
    pub fn probing(self, probes: bool) -> Self {
        ImpatientDisk { probes, ..self }
    }

    pub fn await_device(&mut self, device: u64) {
        self.awaited.iter_mut().for_each(|awaited| awaited.push(device));
    }

    /// Whether a look at this path would be given up on.
    pub fn is_impatient_with(&self, path: &Path) -> bool {
        self.device_to_watch(path).is_some()
    }

    /// The devices on which a look has stalled or failed.
    pub fn missed(&self) -> Vec<u64> {
        self.missed.borrow().clone()
    }

    pub fn stamp(&self, directory: &Path) -> Result<Option<DirectoryStamp>, DiskError> {
        self.look(directory, DirectoryStamp::of)
    }

    fn device_to_watch(&self, path: &Path) -> Option<u64> {
        let awaited = self.awaited.as_ref()?;
        self.mounts.remote_devices_above(path).find(|device| !awaited.contains(device))
    }

    fn look<T: Send + 'static>(
        &self,
        path: &Path,
        look: impl Fn(&Path) -> Result<T, DiskError> + Copy + Send + 'static,
    ) -> Result<T, DiskError> {
        let Some(device) = self.device_to_watch(path) else { return look(path) };
        if self.probes && self.mounts.is_on_fuse(path) {
            probe(device, path);
        }
        let slot = Arc::new(Mutex::new(None));
        let (theirs, copy) = (Arc::clone(&slot), path.to_owned());
        let job = Box::new(move || {
            let outcome = look(&copy);
            *locked(&theirs) = Some(outcome);
        });
        if !run_in_time(device, job, &|| locked(&slot).is_some()) {
            // Want of a thread says nothing about the volume.
            return look(path);
        }
        let outcome = locked(&slot).take();
        outcome.filter(|outcome| outcome.as_ref().err().is_none_or(DiskError::is_barred)).unwrap_or_else(|| {
            if !self.missed.borrow().contains(&device) {
                self.missed.borrow_mut().push(device);
            }
            Err(DiskError::new(path, Errno::ACCESS))
        })
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Leaves the device overdue if it does not answer. Where these programs are missing, the look itself finds out.
fn probe(device: u64, path: &Path) {
    if locked(&PROBED).contains(&device) {
        return;
    }
    locked(&PROBED).push(device);
    let mut stat = Command::new("/usr/bin/timeout");
    stat.args(["-s", "KILL", "5", "/usr/bin/stat", "-f"]).arg(path).env_clear();
    stat.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let has_ended = Arc::new(AtomicBool::new(false));
    let theirs = Arc::clone(&has_ended);
    let job = Box::new(move || {
        drop(stat.status());
        theirs.store(true, SeqCst);
    });
    run_in_time(device, job, &|| has_ended.load(SeqCst));
}

/// No system call that looks at a file takes a time limit, so another thread makes it. False if there is none to be had.
fn run_in_time(device: u64, job: Box<dyn FnOnce() + Send>, is_done: &dyn Fn() -> bool) -> bool {
    let mut overdue = locked(&OVERDUE);
    overdue.retain(|(_, thread)| !thread.is_finished());
    if overdue.iter().any(|(other, _)| *other == device) {
        return true;
    }
    drop(overdue);
    let (waiter, deadline) = (thread::current(), Instant::now() + PATIENCE);
    let Ok(thread) = thread::Builder::new().spawn(move || {
        job();
        waiter.unpark();
    }) else {
        return false;
    };
    while !is_done() {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            locked(&OVERDUE).push((device, thread));
            break;
        };
        thread::park_timeout(left);
    }
    true
}

impl Disk for ImpatientDisk<'_> {
    fn entry(&self, path: &Path) -> Result<Entry, DiskError> {
        self.look(path, |path| RealDisk.entry(path))
    }

    fn list(&self, directory: &Path, limit: usize) -> Result<Option<Vec<Listed>>, DiskError> {
        self.look(directory, move |directory| RealDisk.list(directory, limit))
    }

    /// Whoever reads a file needs it, so this waits.
    fn read(&self, file: &Path, limit: u64) -> Result<Option<String>, DiskError> {
        RealDisk.read(file, limit)
    }

    fn is_complete(&self) -> bool {
        true
    }
}
