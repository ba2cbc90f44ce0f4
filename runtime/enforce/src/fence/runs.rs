//! The sessions that were made up for runs which had none, so that `status` can show them.
//!
//! Each has a file in its user's corner of the state directory, locked for as long as its supervisor lives.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use lane_guard_disk::{if_present, no_follow};
use lane_guard_fence::best_effort;
use lane_guard_state::{Log, user_directory, wall_ms};
use serde::{Deserialize, Serialize};

use super::layer::Layer;
use crate::judging::Loaded;

const FORMAT_VERSION: u32 = 1;
const PREFIX: &str = "run-";
const MAX_FILE_SIZE: u64 = 8192;

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    version: u32,
    pub session: String,
    /// Without its arguments, which may be secret.
    pub program: String,
    pub process: u32,
    /// Milliseconds since 1970.
    pub started_ms: u64,
}

pub struct Entry {
    path: PathBuf,
    _lock: File,
}

impl Drop for Entry {
    fn drop(&mut self) {
        best_effort(fs::remove_file(&self.path));
    }
}

/// Gives the layer a new session. There is no entry if the state cannot be written, as in a host's sandbox.
pub fn begin(loaded: &Loaded, layer: &mut Layer, command: &Command) -> Result<Option<Entry>, String> {
    let mut random = [0; 5];
    getrandom::fill(&mut random).map_err(|cause| format!("there are no random numbers: {cause}"))?;
    let session = PREFIX.to_owned() + &hex::encode(random);
    layer.session.get_or_insert_default().key.clone_from(&session);

    let program = command.get_program().to_string_lossy().into_owned();
    let run = Run { version: FORMAT_VERSION, session, program, process: std::process::id(), started_ms: wall_ms() };
    let enter = || {
        let path = user_directory(loaded.state_directory())?.join(&run.session);
        let file = File::create_new(&path)?;
        file.lock()?;
        let entry = Entry { path, _lock: file };
        io::Write::write_all(&mut &entry._lock, &serde_json::to_vec(&run)?).map(|()| entry)
    };
    Ok(enter().ok())
}

/// Those that this user may see, oldest first. The files of supervisors that were killed are cleared away.
pub fn running(state: &Path) -> io::Result<Vec<Run>> {
    let mut runs = Vec::new();
    for directory in Log::directories(state)? {
        let entries = match fs::read_dir(&directory) {
            Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotADirectory) => {
                continue;
            }
            entries => entries?,
        };
        let is_ours = directory == lane_guard_state::user_directory_path(state);
        for entry in entries {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) && entry.file_type()?.is_file() {
                runs.extend(read(&entry.path(), is_ours)?);
            }
        }
    }
    runs.sort_by_key(|run: &Run| run.started_ms);
    Ok(runs)
}

fn read(path: &Path, is_ours: bool) -> io::Result<Option<Run>> {
    let Some(file) = if_present(path, no_follow().read(true).open(path))? else { return Ok(None) };
    let mut bytes = Vec::new();
    (&file).take(MAX_FILE_SIZE).read_to_end(&mut bytes)?;
    // One that is still being written is not locked yet either.
    let Ok(run) = serde_json::from_slice::<Run>(&bytes) else { return Ok(None) };
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => Ok((run.version == FORMAT_VERSION).then_some(run)),
        Err(TryLockError::Error(error)) => Err(error),
        Ok(()) => {
            is_ours.then(|| fs::remove_file(path)).into_iter().for_each(best_effort);
            Ok(None)
        }
    }
}
