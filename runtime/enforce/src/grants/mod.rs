//! The rules for giving and ending grants.

use lane_guard_disk::Owners;
use lane_guard_state::{Arm, Binding, Ended, Ending, StateError, Store, Term};
use lane_guard_table::{Lane, Table, TableError};

const MAX_SESSION_KEY_LENGTH: usize = 1024;
const MAX_REASON_LENGTH: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error("the session key is empty")]
    EmptySession,
    #[error("a session key has at most {MAX_SESSION_KEY_LENGTH} bytes")]
    LongSession,
    #[error("a reason has at most {MAX_REASON_LENGTH} bytes")]
    LongReason,
    #[error("no session has that key: for all of an agent's sessions, write `{0}`")]
    MisspeltAgent(String),
    #[error("there is no lane `{0}`")]
    UnknownLane(String),
    #[error("the lane `{0}` is unprotected, so it is open already")]
    OpenAlready(String),
    #[error("{seconds}s is over the cap of {cap}s that {setting} sets")]
    OverCap { seconds: u64, cap: u64, setting: &'static str },
    #[error("cannot use the table: {0}")]
    Table(#[from] TableError),
    #[error(transparent)]
    State(#[from] StateError),
}

type Result<T> = std::result::Result<T, GrantError>;

pub struct Bound {
    pub term: Term,
    /// The binding that the session had before.
    pub replaced: Option<Binding>,
}

/// Opens lanes within what a table allows. `Ok` means that the grant is on disk.
pub struct Grantor<'a> {
    table: &'a Table,
    store: Store,
    reason: Option<String>,
}

impl<'a> Grantor<'a> {
    /// `owners` comes from opening the table.
    pub fn new(table: &'a Table, owners: Owners) -> Self {
        Grantor { table, store: Store::new(&table.settings().state_dir, owners), reason: None }
    }

    /// Its grants carry this, for `status`.
    pub fn because(self, reason: Option<&str>) -> Result<Self> {
        match reason.map(str::trim).filter(|reason| !reason.is_empty()) {
            Some(reason) if reason.len() > MAX_REASON_LENGTH => Err(GrantError::LongReason),
            reason => Ok(Grantor { reason: reason.map(Into::into), ..self }),
        }
    }

    pub fn lane(&self, name: &str) -> Result<Lane> {
        let index = self.table.lane_index(name)?.ok_or_else(|| GrantError::UnknownLane(name.into()))?;
        Ok(self.table.lane(index)?)
    }

    /// Without a session, for everyone.
    pub fn arm(&self, lane: &str, seconds: u64, session: Option<&str>) -> Result<Term> {
        session.map_or(Ok(()), check_holder)?;
        let lane = self.lane(lane)?;
        // For one session it has a use: it opens the lane to a session that is bound to another with --only.
        if !lane.protected && session.is_none() {
            return Err(GrantError::OpenAlready(lane.name));
        }
        check_cap(seconds, lane.arm_max_seconds, "arm-max")?;
        Ok(self.store.update(|grants, now| {
            let term = Term::starting(now, seconds);
            grants.arm(Arm { lane: lane.name, session: session.map(Into::into), term, reason: self.reason.clone() });
            term
        })?)
    }

    /// Without `seconds`, for the policy's `bind-ttl`.
    pub fn bind(&self, lane: &str, session: &str, seconds: Option<u64>, only: bool) -> Result<Bound> {
        check_holder(session)?;
        let (lane, cap) = (self.lane(lane)?.name, self.table.settings().bind_ttl_seconds);
        let seconds = seconds.unwrap_or(cap);
        check_cap(seconds, cap, "bind-ttl")?;
        Ok(self.store.update(|grants, now| {
            let term = Term::starting(now, seconds);
            Bound {
                term,
                replaced: grants
                    .bindings
                    .insert(session.into(), Binding { lane, only, term, reason: self.reason.clone() }),
            }
        })?)
    }
}

/// Closing asks nothing of a table: it may be damaged, and a grant can outlive its lane's place in the policy.
pub fn end(store: &Store, ending: Ending) -> Result<Ended> {
    match ending {
        Ending::Arms { session: None, .. } | Ending::All => {}
        Ending::Arms { session: Some(session), .. } | Ending::Binding { session } => check_session(session)?,
    }
    Ok(store.end(ending)?)
}

/// An unset shell variable must not turn a grant for one session into one for nobody, or for all.
fn check_session(key: &str) -> Result<()> {
    match key.len() {
        _ if key.trim().is_empty() => Err(GrantError::EmptySession),
        ..=MAX_SESSION_KEY_LENGTH => Ok(()),
        _ => Err(GrantError::LongSession),
    }
}

/// Nor may a grant that is meant for an agent's sessions match none. OpenClaw's ids are in lower case.
fn check_holder(key: &str) -> Result<()> {
    let Some(named) = key.strip_prefix("agent:") else { return check_session(key) };
    let (id, rest) = named.split_once(':').map_or((named, None), |(id, rest)| (id, Some(rest)));
    if matches!(rest, Some("" | "*")) || rest.is_none() && id.contains(char::is_uppercase) {
        return Err(GrantError::MisspeltAgent(format!("agent:{}", id.to_ascii_lowercase())));
    }
    check_session(key)
}

fn check_cap(seconds: u64, cap: u64, setting: &'static str) -> Result<()> {
    if seconds > cap { Err(GrantError::OverCap { seconds, cap, setting }) } else { Ok(()) }
}
