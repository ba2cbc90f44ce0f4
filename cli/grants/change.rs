//! `arm`, `disarm`, `bind` and `unbind`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use lane_guard_compiler::{Context, Source, check};
use lane_guard_disk::{Owners, locations};
use lane_guard_enforce::grants::{self, GrantError, Grantor};
use lane_guard_grammar::{DurationError, format_duration, parse_duration};
use lane_guard_state::{Ended, Ending, Event, EventKind, Log, StateError, Store, Term};
use lane_guard_table::Table;
use serde_json::json;

use super::audience;
use super::lanes::{known_lane, unknown_lane};
use crate::common::{Format, Outcome, TableArgument};
use crate::record::{ClosingReport, blind_spot};
use crate::time::expiry;
use crate::{output, terminal};

pub enum Request {
    /// Without a session, for everyone.
    Arm {
        lane: String,
        duration: String,
        session: Option<String>,
        reason: Option<String>,
    },
    /// Without a session, every arm of the lane. Without a lane, every grant.
    Disarm {
        lane: Option<String>,
        session: Option<String>,
        kill: bool,
    },
    /// Without `ttl`, for the policy's `bind-ttl`.
    Bind {
        lane: String,
        session: String,
        ttl: Option<String>,
        only: bool,
        reason: Option<String>,
    },
    Unbind {
        session: String,
        kill: bool,
    },
}

struct Done {
    message: String,
    lane: Option<String>,
    /// Of a new grant.
    term: Option<Term>,
    changed: bool,
    /// With the lanes that were to be closed.
    ended: Option<(Ended, BTreeSet<String>)>,
}

enum Failure {
    Refused(String),
    Error(anyhow::Error),
}

/// Makes the change, logs it and says so. Success is reported only once the change is on disk.
pub fn apply(table: &TableArgument, request: Request, format: Format) -> anyhow::Result<Outcome> {
    let (kind, session) = match &request {
        Request::Arm { session, .. } => (EventKind::Arm, session.as_deref()),
        Request::Disarm { session, .. } => (EventKind::Disarm, session.as_deref()),
        Request::Bind { session, .. } => (EventKind::Bind, Some(session.as_str())),
        Request::Unbind { session, .. } => (EventKind::Unbind, Some(session.as_str())),
    };
    let (reason, kills) = match &request {
        Request::Arm { reason, .. } | Request::Bind { reason, .. } => (reason.clone(), false),
        Request::Disarm { kill, .. } | Request::Unbind { kill, .. } => (None, *kill),
    };
    let target = Target::find(table, matches!(kind, EventKind::Disarm | EventKind::Unbind))?;
    let done = match &request {
        Request::Arm { lane, duration, .. } => target.arm(lane, duration, session, reason.as_deref()),
        Request::Disarm { lane: Some(lane), .. } => target.disarm(lane, session),
        Request::Disarm { lane: None, .. } => target.disarm_all(),
        Request::Bind { lane, session, ttl, only, .. } => {
            target.bind(lane, session, ttl.as_deref(), *only, reason.as_deref())
        }
        Request::Unbind { session, .. } => target.unbind(session),
    };
    let done = match done {
        Ok(done) => done,
        Err(Failure::Error(error)) => return Err(error),
        Err(Failure::Refused(message)) => return output::refuse(&message, format),
    };
    let event =
        Event { lane: done.lane.clone(), session: session.map(Into::into), reason, ..Event::now(kind, &done.message) };
    if done.changed
        && let Err(error) = Log::new(&target.state).append(event)
    {
        output::note(&format!("the change is made, but could not be logged: {error}"));
    }
    if kills && target.table.is_none() {
        output::note("no process was ended, since only the table says which files are in a lane");
    }
    // The lanes are closed, whatever becomes of this.
    let closing = target.table.as_ref().zip(done.ended.as_ref()).and_then(|(open, (ended, lanes))| {
        let tell =
            |error: &anyhow::Error| output::note(&format!("cannot tell what changed, or who still writes: {error:#}"));
        ClosingReport::of(open, &table.path(), lanes, ended, kills).inspect_err(tell).ok()
    });
    let opened = done.lane.iter().filter(|_| done.term.is_some());
    let lanes = opened.chain(closing.iter().flat_map(|closing| closing.changes.keys()));
    if let Some(table) = &target.table {
        let recordable = lanes.filter_map(|lane| known_lane(table, lane).ok()?.ok()).filter(|lane| lane.protected);
        let notes: BTreeSet<_> = recordable.filter_map(|lane| blind_spot(table, Some(&lane))).collect();
        notes.iter().for_each(|note| output::note(note));
    }
    let expires_at = done.term.map(|term| expiry(term.granted_at_ms, Duration::from_secs(term.seconds)));
    match format {
        Format::Human => {
            let until = expires_at.map(|time| format!(", until {time}")).unwrap_or_default();
            let more = closing.iter().flat_map(|closing| closing.lines(&table.path()));
            let lines = [done.message + &until].into_iter().chain(more);
            output::print(&lines.map(|line| format!("{}\n", terminal::line(&line))).collect::<String>())?;
        }
        Format::Json => output::print_json(&json!({
            "ok": true,
            "message": done.message,
            "changed": done.changed,
            "lane": done.lane,
            "session": session,
            "seconds": done.term.map(|term| term.seconds),
            "expires_at": expires_at,
            "changes": closing.as_ref().map(|closing| &closing.changes),
            "writers": closing.as_ref().map(|closing| &closing.writers),
            "containers": closing.as_ref().map(|closing| &closing.containers),
        }))?,
    }
    Ok(Outcome::Success)
}

fn seconds_in(duration: &str) -> Result<u64, Failure> {
    parse_duration(duration).map_err(|fault| match fault {
        DurationError::Malformed(cause) => Failure::Error(anyhow::anyhow!("{cause}: write it as 90s, 15m or 2h")),
        DurationError::OutOfRange(cause) => Failure::Refused(cause),
    })
}

/// The grants that are changed.
struct Target {
    /// Only closing can do without it.
    table: Option<Table>,
    state: PathBuf,
    owners: Owners,
}

impl Target {
    /// A table that cannot be used closes every lane, but the next `compile` would bring its grants back.
    fn find(argument: &TableArgument, is_closing: bool) -> anyhow::Result<Target> {
        let fault = match argument.open() {
            Ok((table, owners)) => {
                return Ok(Target { state: table.settings().state_dir.clone().into(), table: Some(table), owners });
            }
            Err(fault) => fault,
        };
        let Some(state) = is_closing.then(|| state_without_table(argument)).flatten() else { return Err(fault) };
        output::note(&format!("{fault:#}; using the grants in {}", state.display()));
        Ok(Target { table: None, state, owners: Owners::RootOrMe })
    }

    fn with_grantor<T>(&self, grant: impl FnOnce(Grantor) -> Result<T, GrantError>) -> Result<T, Failure> {
        let table = self.table.as_ref().ok_or_else(|| Failure::Error(anyhow::anyhow!("cannot use the table")))?;
        grant(Grantor::new(table, self.owners)).map_err(|error| self.word(error))
    }

    fn word(&self, error: GrantError) -> Failure {
        Failure::Refused(match &error {
            GrantError::Table(_) | GrantError::State(_) => return Failure::Error(anyhow::anyhow!("{error}")),
            GrantError::UnknownLane(name) => unknown_lane(self.table.as_ref(), name),
            GrantError::OverCap { seconds, cap, setting } => {
                format!(
                    "{} is over the cap of {} that {setting} sets",
                    format_duration(*seconds),
                    format_duration(*cap)
                )
            }
            GrantError::EmptySession
            | GrantError::LongSession
            | GrantError::LongReason
            | GrantError::MisspeltAgent(_)
            | GrantError::OpenAlready(_) => error.to_string(),
        })
    }

    fn arm(&self, lane: &str, duration: &str, session: Option<&str>, reason: Option<&str>) -> Result<Done, Failure> {
        let seconds = seconds_in(duration)?;
        let term = self.with_grantor(|grantor| grantor.because(reason)?.arm(lane, seconds, session))?;
        let message = format!("armed {lane} for {}, for {}", audience(session), format_duration(seconds));
        Ok(Done { message, lane: Some(lane.into()), term: Some(term), changed: true, ended: None })
    }

    fn bind(
        &self,
        lane: &str,
        session: &str,
        ttl: Option<&str>,
        only: bool,
        reason: Option<&str>,
    ) -> Result<Done, Failure> {
        let seconds = ttl.map(seconds_in).transpose()?;
        let bound = self.with_grantor(|grantor| grantor.because(reason)?.bind(lane, session, seconds, only))?;
        let scope = if only { " and no other lane" } else { "" };
        let earlier = bound.replaced.filter(|earlier| earlier.lane != lane);
        let instead = earlier.map(|earlier| format!(", in place of {}", earlier.lane)).unwrap_or_default();
        let length = format_duration(bound.term.seconds);
        let message = format!("bound session {session} to {lane}{scope}{instead}, for {length}");
        Ok(Done { message, lane: Some(lane.into()), term: Some(bound.term), changed: true, ended: None })
    }

    fn end(&self, ending: Ending) -> Result<Ended, Failure> {
        let ended = grants::end(&Store::new(&self.state, self.owners), ending).map_err(|error| match error {
            GrantError::State(StateError::Corrupt { .. }) => {
                Failure::Error(anyhow::anyhow!("every lane is closed already, because {error}"))
            }
            error => self.word(error),
        })?;
        if let Some(cause) = &ended.others_lost {
            output::note(&format!("the grants could not be changed ({cause}), so all of them have ended"));
        }
        Ok(ended)
    }

    fn disarm(&self, lane: &str, session: Option<&str>) -> Result<Done, Failure> {
        let ended = self.end(Ending::Arms { lane, session })?;
        let Ended { arms, remaining, .. } = &ended;
        if arms.is_empty() {
            // The name may be mistyped, and the lane that was meant still open.
            self.with_grantor(|grantor| grantor.lane(lane))?;
        }
        let mut message = if arms.is_empty() { format!("{lane} was not armed") } else { format!("disarmed {lane}") };
        if session.is_some() {
            message += &format!(" for {}", audience(session));
        }
        let other_arms = remaining.arms.iter().filter(|arm| arm.lane == lane).count();
        let bindings = remaining.bindings.values().filter(|binding| binding.lane == lane).count();
        if other_arms + bindings > 0 {
            message += &format!("; other grants still open it (arms: {other_arms}, bindings: {bindings})");
        }
        let (changed, lanes) = (!arms.is_empty(), BTreeSet::from([lane.into()]));
        Ok(Done { message, lane: Some(lane.to_owned()), term: None, changed, ended: Some((ended, lanes)) })
    }

    fn disarm_all(&self) -> Result<Done, Failure> {
        let ended = self.end(Ending::All)?;
        let (arms, bindings) = (ended.arms.len(), ended.bindings.len());
        let message = match arms + bindings {
            0 => "there were no grants".into(),
            _ => format!("ended every grant (arms: {arms}, bindings: {bindings})"),
        };
        // A file stays open after the grant under which it was opened has lapsed.
        let lanes = self.table.iter().flat_map(|table| (0..table.lane_count()).flat_map(|index| table.lane(index)));
        let lanes = lanes.filter(|lane| lane.protected).map(|lane| lane.name).collect();
        Ok(Done { message, lane: None, term: None, changed: arms + bindings > 0, ended: Some((ended, lanes)) })
    }

    fn unbind(&self, session: &str) -> Result<Done, Failure> {
        let ended = self.end(Ending::Binding { session })?;
        let lane = ended.bindings.first().map(|(_, binding)| binding.lane.clone());
        let message = match &lane {
            Some(lane) => format!("unbound session {session} from {lane}"),
            None => format!("session {session} was not bound"),
        };
        Ok(Done {
            message,
            changed: lane.is_some(),
            ended: Some((ended, lane.iter().cloned().collect())),
            lane,
            term: None,
        })
    }
}

/// The state directory according to the policy beside the table, if it holds grants or a log.
fn state_without_table(table: &TableArgument) -> Option<PathBuf> {
    let named = match Source::read(&table.path().with_extension("lg")) {
        Ok(source) => check(&source, &Context::here()).policy.settings.state_dir,
        Err(_) if table.path() == locations::default_table() => String::new(),
        Err(_) => return None,
    };
    let state = if named.is_empty() { locations::default_state()? } else { named.into() };
    state.is_dir().then_some(state)
}
