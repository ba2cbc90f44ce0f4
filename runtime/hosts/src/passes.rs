//! What the hook leaves for a shell wrapper that never sees its answer: tokens and tickets.
//!
//! Both lie in the user's corner of the state directory, which the fence closes, under a hash of what they are for.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lane_guard_guard::{Decision, Guard, Refusal};
use lane_guard_state::{Now, Session, Term, user_directory};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Outcome;
use crate::approval::{self, opens_lanes};
use crate::call_context::CallContext;

const FORMAT_VERSION: u32 = 1;
/// Between the hook and the wrapper, the host may be waiting for a human.
const TICKET_LIFE: Duration = Duration::from_secs(10 * 60);
pub const TOKEN_LIFE: Duration = Duration::from_secs(2 * 60 * 60);

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    boot: String,
    term: Term,
    pass: T,
}

/// One pass's place on disk.
struct Slot {
    file: PathBuf,
    life: Duration,
}

impl Slot {
    fn new(state: &Path, kind: &str, life: Duration, key: &[&[u8]]) -> io::Result<Slot> {
        let digest = key.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
        Ok(Slot { file: user_directory(state)?.join(kind).join(hex::encode(digest.finalize())), life })
    }

    fn put(&self, pass: impl Serialize) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.directory())?;
        let now = Now::read()?;
        let term = Term::starting(now, self.life.as_secs());
        let stored = Stored { version: FORMAT_VERSION, boot: now.boot.to_owned(), term, pass };
        // No need to be atomic or durable: half a pass is no pass.
        fs::write(&self.file, serde_json::to_vec(&stored)?)
    }

    fn get<T: DeserializeOwned>(&self) -> Option<T> {
        let stored: Stored<T> = serde_json::from_slice(&fs::read(&self.file).ok()?).ok()?;
        let now = Now::read().ok()?;
        let is_live = stored.boot == now.boot && stored.term.remaining(now, self.life.as_secs()).is_some();
        (stored.version == FORMAT_VERSION && is_live).then_some(stored.pass)
    }

    fn directory(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    fn prune_others(&self) {
        for entry in fs::read_dir(self.directory()).into_iter().flatten().flatten() {
            let written = entry.metadata().and_then(|metadata| metadata.modified());
            if written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age > self.life)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

pub fn secret() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(hex::encode(bytes))
}

/// What a token stands for.
#[derive(Serialize, Deserialize)]
pub struct Bearer {
    pub session: String,
    pub ancestors: Vec<String>,
    /// The running host's own files, which the fence closes too.
    pub host_files: Vec<PathBuf>,
}

impl Bearer {
    fn slot(state: &Path, token: &str) -> io::Result<Slot> {
        Slot::new(state, "tokens", TOKEN_LIFE, &[token.as_bytes()])
    }

    /// Makes a token, of which only a hash is kept.
    pub fn issue(&self, state: &Path, prune: bool) -> io::Result<String> {
        let token = secret()?;
        let slot = Bearer::slot(state, &token)?;
        if prune {
            slot.prune_others();
        }
        slot.put(self).map(|()| token)
    }

    pub fn of(state: &Path, token: &str) -> Option<Bearer> {
        Bearer::slot(state, token).ok()?.get()
    }
}

/// The one run that a ticket is good for.
pub struct Run<'a> {
    pub session: &'a Session,
    pub command: &'a str,
    pub directory: &'a Path,
    /// A secret that only this call carries, where the host can pass one.
    pub call: &'a str,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ticket {
    /// Run outside the fence, with the `PATH` by which the programs were found.
    Leave { path: Option<String> },
    /// Arm these lanes, each for so many seconds, and run inside it.
    Arm(Vec<(String, u64)>),
}

impl Run<'_> {
    fn slot(&self, state: &Path) -> io::Result<Slot> {
        let directory = self.directory.canonicalize()?;
        let key = [&self.session.key, self.command, self.call].map(str::as_bytes);
        Slot::new(state, "tickets", TICKET_LIFE, &[key[0], key[1], key[2], directory.as_os_str().as_bytes()])
    }

    /// Leaves the ticket that a decision earns. A question's is left at once, since hosts do not report the answer.
    /// Another call has another secret, or else must be decided first, which replaces or withdraws the ticket.
    pub fn settle(&self, context: &mut CallContext, decision: &Decision) -> Outcome<()> {
        let ticket = match decision {
            Decision::Deny(_) | Decision::Allow => return Ok(()),
            Decision::Fenced => None,
            Decision::Ask(question) if opens_lanes(question) => {
                Some(Ticket::Arm(approval::arms(context.guard.load()?, question)?))
            }
            Decision::Ask(_) | Decision::Unfenced => {
                Some(Ticket::Leave { path: (Guard::SURROUNDINGS.environment)("PATH") })
            }
        };
        let slot = self.slot(context.guard.load()?.state_directory());
        let Some(ticket) = ticket else {
            let _ = slot.and_then(|slot| fs::remove_file(slot.file));
            return Ok(());
        };
        let left = slot.and_then(|slot| {
            slot.prune_others();
            slot.put(ticket)
        });
        left.map_err(|cause| {
            Refusal::malformed(format_args!("no ticket through the fence can be left for it: {cause}"))
        })
    }

    /// Takes the ticket. Only whoever removes it may use it, which nothing inside the fence can.
    pub fn redeem(&self, state: &Path) -> Option<Ticket> {
        let slot = self.slot(state).ok()?;
        slot.get().filter(|_| fs::remove_file(&slot.file).is_ok())
    }
}
