//! A directory of small files that each count for a limited time.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lane_guard_disk::if_present;
use lane_guard_state::{Now, Term, existing_user_directory, user_directory};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    boot: String,
    term: Term,
    pass: T,
}

/// 128 random bits, in hex.
pub fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(format!("there are no random numbers: {cause}")))?;
    Ok(hex::encode(bytes))
}

/// In hex. No part may hold a NUL byte but the last.
pub fn digest(parts: &[&[u8]]) -> String {
    hex::encode(parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize())
}

pub struct ExpiringFiles<'a> {
    pub state: &'a Path,
    pub name: &'static str,
    pub life: Duration,
}

impl ExpiringFiles<'_> {
    /// Makes nothing, so that it works where the state is read-only.
    fn directory(&self) -> io::Result<Option<PathBuf>> {
        Ok(existing_user_directory(self.state)?.map(|directory| directory.join(self.name)))
    }

    pub fn file(&self, name: &str) -> io::Result<Option<PathBuf>> {
        Ok(self.directory()?.map(|directory| directory.join(name)))
    }

    pub fn files(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
        let Some(directory) = self.directory()? else { return Ok(Vec::new()) };
        let mut files = Vec::new();
        for entry in if_present(&directory, fs::read_dir(&directory))?.into_iter().flatten() {
            let entry = entry?;
            files.extend(entry.file_name().to_str().is_some_and(&is_wanted).then(|| entry.path()));
        }
        Ok(files)
    }

    pub fn put(&self, name: &str, pass: impl Serialize) -> io::Result<()> {
        let directory = user_directory(self.state)?.join(self.name);
        DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        let now = Now::read()?;
        let term = Term::starting(now, self.life.as_secs());
        let stored = Stored { version: FORMAT_VERSION, boot: now.boot.to_owned(), term, pass };
        // No need to be atomic or durable: half a pass is no pass.
        fs::write(directory.join(name), serde_json::to_vec(&stored)?)
    }

    /// `None` for one that is missing, cut short or out of date.
    pub fn read<T: DeserializeOwned>(&self, file: &Path) -> io::Result<Option<T>> {
        let Some(bytes) = if_present(file, fs::read(file))? else { return Ok(None) };
        let Ok(stored) = serde_json::from_slice::<Stored<T>>(&bytes) else { return Ok(None) };
        let now = Now::read()?;
        let is_live = now.is_in_boot(&stored.boot) && stored.term.remaining(now, self.life.as_secs()).is_some();
        Ok((stored.version == FORMAT_VERSION && is_live).then_some(stored.pass))
    }

    pub fn remove_expired(&self) -> io::Result<()> {
        for file in self.files(|_| true)? {
            let written = if_present(&file, file.metadata().and_then(|metadata| metadata.modified()))?;
            if written.is_some_and(|written| written.elapsed().is_ok_and(|age| age > self.life)) {
                remove(&file)?;
            }
        }
        Ok(())
    }
}

/// False if another process was first.
pub fn remove(file: &Path) -> io::Result<bool> {
    match fs::remove_file(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true),
    }
}
