//! Which lanes are open to one session at one moment.

use std::rc::Rc;
use std::time::Duration;

use lane_guard_table::{Lane, Settings};

use crate::{Binding, Grants, Now, Term};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Session {
    /// Empty for a caller with no session, which only arms for everyone serve.
    pub key: String,
    /// Nearest first.
    pub ancestors: Vec<String>,
}

impl Session {
    pub fn new(key: impl Into<String>) -> Session {
        Session { key: key.into(), ancestors: Vec::new() }
    }

    /// This session, with the grants of another behind its own.
    pub fn inheriting(&self, other: &Session) -> Session {
        let ancestors = self.ancestors.iter().map(String::as_str).chain(other.lineage());
        Session { key: self.key.clone(), ancestors: ancestors.map(String::from).collect() }
    }

    pub fn lineage(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.key).chain(&self.ancestors).map(String::as_str).filter(|key| !key.is_empty())
    }

    /// The keys whose grants it has, nearest first: its lineage, then `agent:ID` for each `agent:ID:…` in that.
    pub fn holders(&self) -> impl Iterator<Item = &str> {
        fn agent(key: &str) -> Option<&str> {
            let (id, _) = key.strip_prefix("agent:")?.split_once(':')?;
            key.get(.."agent:".len() + id.len())
        }
        self.lineage().chain(self.lineage().filter_map(agent))
    }
}

/// Why a lane is open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opening {
    Unprotected,
    Armed { session: Option<String>, remaining: Duration },
    Bound { session: String, remaining: Duration },
}

/// Why a lane is closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClosedReason {
    Protected,
    /// The session is bound to this other lane with `--only`.
    OnlyLane(String),
    /// The state is corrupt or untrusted, for this reason.
    BadState(String),
}

pub struct Access<'a> {
    grants: Result<Rc<Grants>, String>,
    session: &'a Session,
    bind_ttl_seconds: u64,
    now: Now,
}

impl<'a> Access<'a> {
    /// `grants` is the state as read, or what is wrong with it.
    pub fn new(grants: Result<Rc<Grants>, String>, session: &'a Session, settings: &Settings, now: Now) -> Self {
        let grants = grants.and_then(|grants| match grants.are_from_this_boot(now) {
            Ok(true) => Ok(grants),
            Ok(false) => Ok(Rc::default()),
            Err(fault) => Err(fault.to_string()),
        });
        Access { grants, session, bind_ttl_seconds: settings.bind_ttl_seconds, now }
    }

    /// By this machine's clock. If that cannot be read, every lane is closed.
    pub fn now(grants: Result<Rc<Grants>, String>, session: &'a Session, settings: &Settings) -> Self {
        match Now::read() {
            Ok(now) => Access::new(grants, session, settings, now),
            Err(fault) => Access::new(Err(fault.to_string()), session, settings, Now::default()),
        }
    }

    /// The grants of this boot, or why every lane is closed.
    pub fn grants(&self) -> Result<&Grants, &str> {
        self.grants.as_deref().map_err(String::as_str)
    }

    pub fn session(&self) -> &Session {
        self.session
    }

    pub fn moment(&self) -> Now {
        self.now
    }

    /// With nothing armed or bound.
    pub fn without_grants(session: &'a Session) -> Self {
        Access { grants: Ok(Rc::default()), session, bind_ttl_seconds: 0, now: Now::default() }
    }

    /// The session's own live binding, else its nearest ancestor's: whose it is, and how long it has left.
    pub fn binding(&self) -> Option<(&str, &Binding, Duration)> {
        let bindings = &self.grants.as_ref().ok()?.bindings;
        self.session.holders().find_map(|key| {
            let binding = bindings.get(key)?;
            Some((key, binding, binding.term.remaining(self.now, self.bind_ttl_seconds)?))
        })
    }

    pub fn opens(&self, lane: &Lane) -> Result<Opening, ClosedReason> {
        self.opens_by(lane).map(|(opening, _)| opening)
    }

    /// With the term of the grant that opens it, if it takes one.
    pub fn opens_by(&self, lane: &Lane) -> Result<(Opening, Option<Term>), ClosedReason> {
        let grants = self.grants.as_ref().map_err(|fault| ClosedReason::BadState(fault.clone()))?;
        let only = match self.binding() {
            Some((session, binding, remaining)) if binding.lane == lane.name => {
                return Ok((Opening::Bound { session: session.to_owned(), remaining }, Some(binding.term)));
            }
            Some((_, binding, _)) => binding.only.then_some(&binding.lane),
            None => None,
        };
        if only.is_none() && !lane.protected {
            return Ok((Opening::Unprotected, None));
        }
        let arms = grants.arms.iter().filter(|arm| arm.lane == lane.name).filter(|arm| match &arm.session {
            Some(session) => self.session.holders().any(|key| key == session),
            None => only.is_none(),
        });
        let live = arms.filter_map(|arm| Some((arm, arm.term.remaining(self.now, lane.arm_max_seconds)?)));
        match live.max_by_key(|(_, remaining)| *remaining) {
            Some((arm, remaining)) => Ok((Opening::Armed { session: arm.session.clone(), remaining }, Some(arm.term))),
            None => Err(only.map_or(ClosedReason::Protected, |lane| ClosedReason::OnlyLane(lane.clone()))),
        }
    }
}
