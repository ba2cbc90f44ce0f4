//! A token tells the wrapper whose grants a command has.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::expiring_files::{ExpiringFiles, digest, secret};
use crate::fence::enclosing_session;

pub const TOKEN_LIFE: Duration = Duration::from_secs(2 * 60 * 60);

/// What a token stands for.
#[derive(Serialize, Deserialize)]
pub struct Bearer {
    pub session: String,
    pub ancestors: Vec<String>,
    /// The running host's own files, which the fence closes too.
    pub host_files: Vec<PathBuf>,
}

fn files(state: &Path) -> ExpiringFiles<'_> {
    ExpiringFiles { state, name: "tokens", life: TOKEN_LIFE }
}

impl Bearer {
    /// Makes a token, of which only a hash is kept.
    pub fn issue(&self, state: &Path) -> io::Result<String> {
        let token = secret()?;
        files(state).put(&digest(&[token.as_bytes()]), self).map(|()| token)
    }

    /// The token for a host that runs inside the fence, where none can be stored. It is the bearer itself, which anyone
    /// could write, so it counts only there: a fence inside a fence can only close more. `None` outside.
    pub fn inline(&self) -> io::Result<Option<String>> {
        Ok(enclosing_session()?.map(|_| serde_json::to_string(self)).transpose()?)
    }

    pub fn of(state: &Path, token: &str) -> io::Result<Option<Bearer>> {
        if let Ok(inline) = serde_json::from_str(token) {
            return Ok(enclosing_session()?.and(Some(inline)));
        }
        let files = files(state);
        files.file(&digest(&[token.as_bytes()]))?.map_or(Ok(None), |file| files.read(&file))
    }

    pub fn remove_expired(state: &Path) -> io::Result<()> {
        files(state).remove_expired()
    }
}
