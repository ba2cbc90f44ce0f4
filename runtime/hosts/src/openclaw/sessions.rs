//! Whose grants a session has, its token, and which other sessions it may set to work.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use lane_guard_enforce::credentials::{Bearer, TOKEN_LIFE};
use lane_guard_guard::{Cause, Decision, Guard, Refusal};
use lane_guard_state::Session;
use serde::{Deserialize, Serialize};

use super::tools::word;
use super::{Changes, Message, Step};
use crate::Outcome;
use crate::call_context::CallContext;
use crate::json::Parameters;

/// A session and those that it descends from, nearest first.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lineage {
    keys: Vec<String>,
    /// The keys from here on are the maker of a scheduled job, and its ancestors.
    scheduled_from: Option<usize>,
}

impl Lineage {
    pub fn session(&self, guard: &mut Guard) -> Session {
        let (own, maker) = self.keys.split_at(self.scheduled_from.unwrap_or(usize::MAX).min(self.keys.len()));
        session_of(if !maker.is_empty() && binds_its_jobs(guard, &session_of(maker)) { &self.keys } else { own })
    }
}

fn session_of(keys: &[String]) -> Session {
    keys.split_first()
        .map_or_else(Session::default, |(key, ancestors)| Session { key: key.clone(), ancestors: ancestors.to_vec() })
}

/// A job is no way out of `--only`. Other grants are for the session, and not for what it leaves behind.
pub fn binds_its_jobs(guard: &mut Guard, maker: &Session) -> bool {
    guard.load().is_ok_and(|loaded| loaded.access(maker).binding().is_some_and(|(_, binding, _)| binding.only))
}

/// The tokens in use. They are replaced long before they expire, and all at once, which keeps the map small.
#[derive(Default)]
pub struct Tokens {
    by_lineage: BTreeMap<Vec<String>, String>,
    since: Option<Instant>,
}

impl Tokens {
    pub fn of(&mut self, state: &Path, session: &Session, host_files: &[PathBuf]) -> io::Result<String> {
        let bearer = Bearer {
            session: session.key.clone(),
            ancestors: session.ancestors.clone(),
            host_files: host_files.to_vec(),
        };
        if let Some(token) = bearer.inline()? {
            return Ok(token);
        }
        if self.since.is_none_or(|since| since.elapsed() > TOKEN_LIFE / 4) {
            Bearer::remove_expired(state)?;
            *self = Tokens { by_lineage: BTreeMap::new(), since: Some(Instant::now()) };
        }
        let lineage: Vec<String> = session.lineage().map(str::to_owned).collect();
        if let Some(token) = self.by_lineage.get(&lineage)
            && Bearer::of(state, token)?.is_some()
        {
            return Ok(token.clone());
        }
        let token = bearer.issue(state)?;
        self.by_lineage.insert(lineage, token.clone());
        Ok(token)
    }
}

/// A session as a call names it. With nothing set, it is the main session of the caller's agent.
#[derive(Default, Serialize)]
pub struct Reference {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    /// The session that this job runs in.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub job: String,
}

pub fn send(context: &mut CallContext, message: &Message, parameters: &Parameters) -> Outcome<Step> {
    let Some([target]) = message.targets.as_deref() else {
        let (key, agent) = (word(parameters, "sessionKey", "session_key")?, word(parameters, "agentId", "agent_id")?);
        let label = word(parameters, "label", "label")?;
        return Ok(Step::LookUp(vec![Reference { key, label, agent, ..Reference::default() }]));
    };
    let key = check_no_wider_grants(context, target)?;
    Ok(Step::Decided(Decision::Allow, Changes::default().with("sessionKey", &key)))
}

/// Refuses to set to work a session that may write what the caller may not. Gives that session's key.
pub fn check_no_wider_grants(context: &mut CallContext, target: &Lineage) -> Outcome<String> {
    let target = target.session(context.guard);
    if target.key.is_empty() {
        return Err(Refusal::malformed("it does not name one known session: give a whole key from sessions_list"));
    }
    let loaded = context.guard.load()?;
    let (ours, theirs) = (loaded.access(context.session), loaded.access(&target));
    for index in 0..loaded.table.lane_count() {
        let lane = loaded.table.lane(index)?;
        if theirs.opens(&lane).is_ok() && ours.opens(&lane).is_err() {
            let summary = format!("that session may write the lane `{}`, which is closed to this one.", lane.name);
            let advice =
                "One session's grant is not another's way in. Ask the owner to open the lane for this session.";
            let mut refusal = Refusal::new(Cause::ClosedLane, summary, advice);
            refusal.lanes.push(lane.name);
            return Err(refusal);
        }
    }
    Ok(target.key.clone())
}

/// The same for a session that the caller is about to start, which has the grants of the agent that it names.
pub fn check_new_session(context: &mut CallContext, agent: &str, is_job: bool) -> Outcome<()> {
    if agent.is_empty() {
        return Ok(());
    }
    // As OpenClaw tidies an id.
    let agent = agent.to_lowercase();
    let pieces = agent.split(|character: char| !character.is_ascii_alphanumeric() && !"_-".contains(character));
    let id = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("-");
    let mut keys = vec![["agent:", id.trim_matches('-'), ":new"].concat()];
    keys.extend(context.session.lineage().map(str::to_owned));
    check_no_wider_grants(context, &Lineage { keys, scheduled_from: is_job.then_some(1) }).map(drop)
}
