//! `arm`, `disarm`, `bind` and `unbind`.

use std::time::Duration;

use lane_guard_grammar::{DurationError, did_you_mean, format_duration, nearest, parse_duration};
use lane_guard_state::{Arm, Binding, Event, EventKind, Log, StateError, Store, Term};
use lane_guard_table::{Lane, Table, TableError};
use serde_json::json;

use super::wording::{audience, expiry};
use crate::common::{Format, Outcome, TableArgument};
use crate::{output, terminal};

const MAX_SESSION_KEY_LENGTH: usize = 1024;

pub enum Change {
    /// Without a session, for everyone.
    Arm {
        lane: String,
        duration: String,
        session: Option<String>,
    },
    /// Without a session, every arm of the lane.
    Disarm {
        lane: String,
        session: Option<String>,
    },
    /// Without `ttl`, for the policy's `bind-ttl`.
    Bind {
        lane: String,
        session: String,
        ttl: Option<String>,
        only: bool,
    },
    Unbind {
        session: String,
    },
}

struct Done {
    message: String,
    lane: Option<String>,
    /// Of a new grant.
    term: Option<Term>,
    changed: bool,
}

enum Failure {
    Refused(String),
    Error(anyhow::Error),
}

impl From<TableError> for Failure {
    fn from(error: TableError) -> Self {
        Failure::Error(anyhow::Error::new(error).context("cannot use the table"))
    }
}

impl From<StateError> for Failure {
    fn from(error: StateError) -> Self {
        Failure::Error(error.into())
    }
}

/// Makes the change, logs it and prints one line. Success is reported only once the change is on disk.
pub fn apply(table: &TableArgument, change: Change, format: Format) -> anyhow::Result<Outcome> {
    let (table, owners) = table.open()?;
    let state = &table.settings().state_dir;
    let grantor = Grantor { table: &table, store: Store::new(state, owners) };
    let (kind, session) = match &change {
        Change::Arm { session, .. } => (EventKind::Arm, session.as_deref()),
        Change::Disarm { session, .. } => (EventKind::Disarm, session.as_deref()),
        Change::Bind { session, .. } => (EventKind::Bind, Some(session.as_str())),
        Change::Unbind { session } => (EventKind::Unbind, Some(session.as_str())),
    };
    let done = match session.map_or(Ok(()), check_session).and_then(|()| grantor.make(&change)) {
        Ok(done) => done,
        Err(Failure::Error(error)) => return Err(error),
        Err(Failure::Refused(message)) => return output::refuse(&message, format),
    };
    let event = Event { lane: done.lane.clone(), session: session.map(Into::into), ..Event::now(kind, &done.message) };
    if done.changed
        && let Err(error) = Log::new(state).append(event)
    {
        output::note(&format!("the change is made, but could not be logged: {error}"));
    }
    let expires_at = done.term.map(|term| expiry(term.granted_at_ms, Duration::from_secs(term.seconds)));
    match format {
        Format::Human => {
            let until = expires_at.map(|time| format!(", until {time}")).unwrap_or_default();
            output::print(&format!("{}{until}\n", terminal::line(&done.message)))?;
        }
        Format::Json => output::print_json(&json!({
            "ok": true,
            "message": done.message,
            "changed": done.changed,
            "lane": done.lane,
            "session": session,
            "seconds": done.term.map(|term| term.seconds),
            "expires_at": expires_at,
        }))?,
    }
    Ok(Outcome::Success)
}

/// An unset shell variable must not turn a grant for one session into one for nobody, or for all.
fn check_session(key: &str) -> Result<(), Failure> {
    match key.len() {
        _ if key.trim().is_empty() => Err(Failure::Refused("the session key is empty".into())),
        ..=MAX_SESSION_KEY_LENGTH => Ok(()),
        _ => Err(Failure::Refused(format!("a session key has at most {MAX_SESSION_KEY_LENGTH} bytes"))),
    }
}

/// The seconds in a duration that is no longer than the cap which `setting` sets.
fn capped(duration: &str, cap: u64, setting: &str) -> Result<u64, Failure> {
    let seconds = parse_duration(duration).map_err(|fault| match fault {
        DurationError::Malformed(cause) => Failure::Error(anyhow::anyhow!("{cause}: write it as 90s, 15m or 2h")),
        DurationError::OutOfRange(cause) => Failure::Refused(cause),
    })?;
    if seconds > cap {
        return Err(Failure::Refused(format!(
            "{duration} is over the cap of {} that {setting} sets",
            format_duration(cap)
        )));
    }
    Ok(seconds)
}

struct Grantor<'a> {
    table: &'a Table,
    store: Store,
}

impl Grantor<'_> {
    fn make(&self, change: &Change) -> Result<Done, Failure> {
        match change {
            Change::Arm { lane, duration, session } => self.arm(self.lane(lane)?, duration, session.as_deref()),
            Change::Disarm { lane, session } => self.disarm(lane, session.as_deref()),
            Change::Bind { lane, session, ttl, only } => self.bind(self.lane(lane)?, session, ttl.as_deref(), *only),
            Change::Unbind { session } => self.unbind(session),
        }
    }

    fn lane(&self, name: &str) -> Result<Lane, Failure> {
        const MAX_LISTED: usize = 12;
        if let Some(index) = self.table.lane_index(name)? {
            return Ok(self.table.lane(index)?);
        }
        let lanes = (0..self.table.lane_count()).map(|index| self.table.lane(index)).collect::<Result<Vec<_>, _>>()?;
        let names: Vec<&str> = lanes.iter().map(|lane| lane.name.as_str()).collect();
        let help = match (nearest(name, names.iter().copied()), names.len()) {
            (Some(near), _) => did_you_mean(name, &[near]),
            (None, 1..=MAX_LISTED) => did_you_mean(name, &names),
            (None, _) => "`lane-guard status` lists the lanes".to_owned(),
        };
        Err(Failure::Refused(format!("there is no lane `{name}`: {help}")))
    }

    fn arm(&self, lane: Lane, duration: &str, session: Option<&str>) -> Result<Done, Failure> {
        // For one session it has a use: it opens the lane to a session that is bound to another with --only.
        if !lane.protected && session.is_none() {
            return Err(Failure::Refused(format!("the lane `{}` is unprotected, so it is open already", lane.name)));
        }
        let seconds = capped(duration, lane.arm_max_seconds, "arm-max")?;
        let term = self.store.update(|grants, now| {
            let term = Term::starting(now, seconds);
            grants.arm(Arm { lane: lane.name.clone(), session: session.map(Into::into), term });
            term
        })?;
        let message = format!("armed {} for {}, for {}", lane.name, audience(session), format_duration(seconds));
        Ok(Done { message, lane: Some(lane.name), term: Some(term), changed: true })
    }

    fn disarm(&self, lane: &str, session: Option<&str>) -> Result<Done, Failure> {
        let (ended, other_arms, bindings) = self.store.update(|grants, _| {
            let is_ended = |arm: &mut Arm| arm.lane == lane && (session.is_none() || arm.session.as_deref() == session);
            let ended = grants.arms.extract_if(.., is_ended).count();
            let other_arms = grants.arms.iter().filter(|arm| arm.lane == lane).count();
            (ended, other_arms, grants.bindings.values().filter(|binding| binding.lane == lane).count())
        })?;
        // An arm can outlive its lane's place in the policy, so the name is looked up only if nothing had it.
        if ended == 0 {
            self.lane(lane)?;
        }
        let mut message = if ended == 0 { format!("{lane} was not armed") } else { format!("disarmed {lane}") };
        if session.is_some() {
            message += &format!(" for {}", audience(session));
        }
        if other_arms + bindings > 0 {
            message += &format!("; other grants still open it (arms: {other_arms}, bindings: {bindings})");
        }
        Ok(Done { message, lane: Some(lane.to_owned()), term: None, changed: ended > 0 })
    }

    fn bind(&self, lane: Lane, session: &str, ttl: Option<&str>, only: bool) -> Result<Done, Failure> {
        let cap = self.table.settings().bind_ttl_seconds;
        let seconds = ttl.map_or(Ok(cap), |ttl| capped(ttl, cap, "bind-ttl"))?;
        let (term, earlier) = self.store.update(|grants, now| {
            let term = Term::starting(now, seconds);
            (term, grants.bindings.insert(session.to_owned(), Binding { lane: lane.name.clone(), only, term }))
        })?;
        let scope = if only { " and no other lane" } else { "" };
        let earlier = earlier.filter(|earlier| earlier.lane != lane.name);
        let instead = earlier.map(|earlier| format!(", in place of {}", earlier.lane)).unwrap_or_default();
        let message =
            format!("bound session {session} to {}{scope}{instead}, for {}", lane.name, format_duration(seconds));
        Ok(Done { message, lane: Some(lane.name), term: Some(term), changed: true })
    }

    fn unbind(&self, session: &str) -> Result<Done, Failure> {
        let lane = self.store.update(|grants, _| grants.bindings.remove(session))?.map(|binding| binding.lane);
        let message = match &lane {
            Some(lane) => format!("unbound session {session} from {lane}"),
            None => format!("session {session} was not bound"),
        };
        Ok(Done { message, changed: lane.is_some(), lane, term: None })
    }
}
