//! `status`: what is open, to whom, and for how long.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::io::ErrorKind;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use clap::Args;
use lane_guard_enforce::fence::{FixedBecause, InForce, Run, running};
use lane_guard_grammar::format_duration;
use lane_guard_state::{Access, Grants, Log, Now, Seen, SeenSessions, Session, Store};
use serde::Serialize;

use super::{Common, SessionArguments, audience};
use crate::columns::aligned;
use crate::common::{Format, Outcome};
use crate::output;
use crate::record::{RunningContainer, left_behind};
use crate::time::{expiry, utc, whole_seconds};

/// Show what is open, to whom, and for how long
#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard status\n  lane-guard status --session agent:main --format json")]
#[group(id = "status")]
pub struct Arguments {
    #[command(flatten)]
    session: SessionArguments,
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
struct Status<'a> {
    table: String,
    serial: Option<u64>,
    fence: bool,
    /// `live`, `fixed` or `off`.
    fence_in_force: &'static str,
    /// Why the live fence cannot start, if the fixed one stands in for it.
    fence_fallback: Option<String>,
    /// What is wrong with the state, which closes every lane.
    fault: Option<String>,
    /// Why the table may not be what the policy now says.
    stale: Option<String>,
    session: Option<&'a str>,
    lanes: Vec<LaneStatus<'a>>,
    arms: Vec<Grant<'a>>,
    bindings: Vec<Grant<'a>>,
    runs: Vec<Running>,
    containers: Vec<RunningContainer>,
    /// The latest first.
    seen: Vec<SeenLately>,
}

#[derive(Serialize)]
struct SeenLately {
    session: String,
    directory: String,
    seen_at: String,
}

/// A `lane-guard run` that was given a session of its own.
#[derive(Serialize)]
struct Running {
    session: String,
    program: String,
    process: u32,
    started_at: String,
}

#[derive(Serialize)]
struct LaneStatus<'a> {
    name: &'a str,
    protected: bool,
    /// What it allows while it is closed.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    allows: &'static [&'static str],
    /// To the session asked about, or else to everyone.
    open: bool,
}

#[derive(Serialize)]
struct Grant<'a> {
    lane: &'a str,
    session: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    only: Option<bool>,
    remaining_seconds: u64,
    expires_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

impl<'a> Grant<'a> {
    fn new(lane: &'a str, session: Option<&'a str>, only: Option<bool>, remaining: Duration, now: Now) -> Self {
        Grant {
            lane,
            session,
            only,
            remaining_seconds: whole_seconds(remaining),
            expires_at: expiry(now.wall_ms, remaining),
            reason: None,
        }
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let (table, owners) = arguments.common.table.open()?;
    let (settings, session) = (table.settings(), Session::from(arguments.session));
    let lanes = (0..table.lane_count()).map(|index| table.lane(index)).collect::<Result<Vec<_>, _>>()?;
    let stored = Store::new(&settings.state_dir, owners).read().map(Rc::new).map_err(|fault| fault.to_string());
    let (access, none) = (Access::now(stored, &session, settings), Grants::default());
    let (grants, now) = (access.grants().unwrap_or(&none), access.moment());

    let (fence_in_force, fence_fallback) = match InForce::under(settings.fence) {
        InForce::Off => ("off", None),
        InForce::Live => ("live", None),
        InForce::Fixed(FixedBecause::Setting) => ("fixed", None),
        InForce::Fixed(FixedBecause::Fallback(cause)) => ("fixed", Some(cause)),
    };

    let caps: HashMap<&str, u64> = lanes.iter().map(|lane| (lane.name.as_str(), lane.arm_max_seconds)).collect();
    let arms = grants.arms.iter().filter_map(|arm| Some((&arm.lane, arm.term, *caps.get(arm.lane.as_str())?)));
    let bindings = grants.bindings.values().map(|binding| (&binding.lane, binding.term, settings.bind_ttl_seconds));
    let going_on = arms.chain(bindings).filter(|(_, term, cap)| term.remaining(now, *cap).is_some());

    let status = Status {
        containers: left_behind(&table, &going_on.map(|(lane, term, _)| (lane, term.granted_at_ms)).collect()),
        table: arguments.common.table.path().to_string_lossy().into_owned(),
        serial: table.origin()?.serial,
        fence: settings.fence.is_on(),
        fence_in_force,
        fence_fallback,
        runs: runs(settings.state_dir.as_ref()),
        seen: seen(settings.state_dir.as_ref()),
        fault: access.grants().err().map(Into::into),
        stale: lane_guard_deploy::staleness(&table)?,
        session: session.lineage().next(),
        lanes: lanes
            .iter()
            .map(|lane| LaneStatus {
                name: &lane.name,
                protected: lane.protected,
                allows: lane.allows.words(),
                open: access.opens(lane).is_ok(),
            })
            .collect(),
        arms: live_arms(grants, &access, &caps, &session, now),
        bindings: live_bindings(grants, &access, &session, settings.bind_ttl_seconds, now),
    };
    match arguments.common.format.format {
        Format::Human => output::print(&status.text())?,
        Format::Json => output::print_json(&status)?,
    }
    Ok(if status.fault.is_some() { Outcome::Refused } else { Outcome::Success })
}

/// What is open must be shown even if these cannot be listed.
fn runs(state: &Path) -> Vec<Running> {
    let runs = running(state).inspect_err(|fault| output::note(&format!("cannot list what is running: {fault}")));
    let shown = |run: Run| Running {
        started_at: utc(run.started_ms),
        session: run.session,
        program: run.program,
        process: run.process,
    };
    runs.unwrap_or_default().into_iter().map(shown).collect()
}

/// Those of other users only for root.
fn seen(state: &Path) -> Vec<SeenLately> {
    let mut seen = Vec::new();
    for outcome in Log::directories(state)
        .map(|users| users.into_iter().map(|user| SeenSessions::read(&user)))
        .into_iter()
        .flatten()
    {
        match outcome {
            Ok(mut sessions) => seen.append(&mut sessions),
            Err(fault) if fault.kind() == ErrorKind::PermissionDenied => {}
            Err(fault) => output::note(&format!("cannot list the sessions seen lately: {fault}")),
        }
    }
    seen.sort_by_key(|seen| Reverse(seen.time));
    let shown = |Seen { session, directory, time }| SeenLately {
        session,
        directory,
        seen_at: utc(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64),
    };
    seen.into_iter().map(shown).collect()
}

/// With a session, only those that serve it.
fn live_arms<'a>(
    grants: &'a Grants,
    access: &Access,
    caps: &HashMap<&str, u64>,
    session: &Session,
    now: Now,
) -> Vec<Grant<'a>> {
    let concerns = |holder: &String| session.key.is_empty() || session.holders().any(|key| key == holder);
    let is_confined = access.binding().is_some_and(|(_, binding, _)| binding.only);
    let arms = grants.arms.iter().filter(|arm| arm.session.as_ref().map_or(!is_confined, concerns));
    let live = arms.filter_map(|arm| Some((arm, arm.term.remaining(now, *caps.get(arm.lane.as_str())?)?)));
    live.map(|(arm, remaining)| Grant {
        reason: arm.reason.as_deref(),
        ..Grant::new(&arm.lane, arm.session.as_deref(), None, remaining, now)
    })
    .collect()
}

/// With a session, only the one that applies to it.
fn live_bindings<'a>(grants: &'a Grants, access: &Access, session: &Session, cap: u64, now: Now) -> Vec<Grant<'a>> {
    let applying = access.binding().map(|(holder, ..)| holder);
    let bindings = grants.bindings.iter().filter(|(holder, _)| session.key.is_empty() || applying == Some(holder));
    let live = bindings.filter_map(|(holder, binding)| {
        let grant = Grant::new(&binding.lane, Some(holder), Some(binding.only), binding.term.remaining(now, cap)?, now);
        Some(Grant { reason: binding.reason.as_deref(), ..grant })
    });
    live.collect()
}

impl Status<'_> {
    fn text(&self) -> String {
        let serial = self.serial.map(|serial| format!(", signed with serial {serial}")).unwrap_or_default();
        let fence = match (self.fence_in_force, &self.fence_fallback) {
            ("live", _) => "on (live)".into(),
            (_, Some(cause)) => format!("on (fixed, because the live fence cannot start: {cause})"),
            (kind, None) => kind.into(),
        };
        let mut heading = vec![[format!("table {}{serial}; fence {fence}", self.table)]];
        heading.extend(self.session.map(|session| [format!("as session {session} sees it")]));
        heading.extend(self.fault.as_ref().map(|fault| [format!("every lane is closed, because {fault}")]));
        heading.extend(self.stale.clone().map(|stale| [stale]));
        heading.extend(self.containers.iter().map(|container| [container.line()]));
        heading.extend(self.runs.iter().map(|Running { session, program, process, started_at }| {
            [format!("session {session} has run {program} since {started_at}, as process {process}")]
        }));

        let has_reasons = self.arms.iter().chain(&self.bindings).any(|grant| grant.reason.is_some());
        let mut rows = vec![["LANE", "STATE", "TO", "LEFT", if has_reasons { "REASON" } else { "" }].map(String::from)];
        let mut granted = BTreeSet::new();
        for grant in self.arms.iter().chain(&self.bindings) {
            let state = grant.only.map_or("armed", |only| if only { "bound, only" } else { "bound" });
            rows.push([
                grant.lane.into(),
                state.into(),
                audience(grant.session),
                format_duration(grant.remaining_seconds),
                grant.reason.unwrap_or_default().into(),
            ]);
            granted.insert(grant.lane);
        }
        let row =
            |lane: &LaneStatus, state: &str, to| [lane.name.into(), state.into(), to, String::new(), String::new()];
        let unprotected = self.lanes.iter().filter(|lane| lane.open && !lane.protected);
        rows.extend(unprotected.map(|lane| row(lane, "unprotected", audience(self.session))));
        let closed = self.lanes.iter().filter(|lane| !lane.open && !granted.contains(lane.name));
        rows.extend(closed.map(|lane| match lane.allows {
            [] => row(lane, "closed", String::new()),
            words => row(lane, &format!("closed, allows {}", words.join(" and ")), String::new()),
        }));
        format!("{}\n{}{}", aligned(&heading), aligned(&rows), self.sessions())
    }

    fn sessions(&self) -> String {
        const MAX_LISTED: usize = 10;
        if self.seen.is_empty() {
            return String::new();
        }
        let mut rows = vec![["SESSION", "SEEN", "IN"].map(String::from)];
        let listed = self.seen.iter().take(MAX_LISTED);
        rows.extend(listed.map(|seen| [&seen.session, &seen.seen_at, &seen.directory].map(String::clone)));
        let more = self.seen.len().checked_sub(MAX_LISTED).filter(|more| *more > 0);
        let more = more.map(|more| format!("and {more} more, which --format json lists\n"));
        format!("\n{}{}", aligned(&rows), more.unwrap_or_default())
    }
}
