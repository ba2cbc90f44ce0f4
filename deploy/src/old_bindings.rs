//! Carries the predecessor's live bindings into our grants.

use std::path::{Path, PathBuf};

use anyhow::Context;
use lane_guard_compiler::{LiveBinding, live_bindings};
use lane_guard_disk::{Owners, TrustError, locations, open_trusted, read_text};
use lane_guard_state::{Binding, Event, EventKind, Log, Store, Term};
use lane_guard_table::Policy;

const BINDINGS_NAME: &str = "bindings.json";

pub struct Carried {
    pub count: usize,
    pub from: PathBuf,
}

/// `None` if there are none for this policy's lanes. A session that is bound already keeps its binding.
pub fn carry_bindings(policy: &Policy) -> anyhow::Result<Option<Carried>> {
    let given = Some(PathBuf::from(&policy.settings.state_dir)).filter(|path| path.is_absolute());
    let old = given.as_deref().unwrap_or(Path::new(locations::SYSTEM_STATE)).join(BINDINGS_NAME);
    let file = match open_trusted(&old, Owners::RootOrMe) {
        Err(TrustError::Missing(_)) => return Ok(None),
        opened => opened?.file,
    };
    let corrupt = || format!("{} is corrupt", old.display());
    let mut bindings =
        live_bindings(&read_text(file).with_context(corrupt)?, lane_guard_state::wall_ms()).with_context(corrupt)?;
    bindings.retain(|binding| policy.lanes.iter().any(|lane| lane.name == binding.lane));
    if bindings.is_empty() {
        return Ok(None);
    }
    let state = given.or_else(locations::default_state).context("there is no state directory")?;
    let carried = Store::new(&state, Owners::RootOrMe).update(|grants, now| {
        bindings.retain(|binding| !grants.bindings.contains_key(&binding.session));
        for LiveBinding { session, lane, seconds_left } in &bindings {
            let term = Term::starting(now, policy.settings.bind_ttl_seconds.min(*seconds_left));
            grants.bindings.insert(session.clone(), Binding { lane: lane.clone(), only: false, term, reason: None });
        }
        bindings
    })?;
    let count = carried.len();
    let mut log = Log::new(state);
    for LiveBinding { session, lane, .. } in carried {
        // A log that cannot be written changes nothing.
        let _ =
            log.append(Event { lane: Some(lane), session: Some(session), ..Event::now(EventKind::Bind, "imported") });
    }
    Ok(Some(Carried { count, from: old }))
}
