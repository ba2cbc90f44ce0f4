//! What the judges of one supervisor share: the fences inside it, new directories, and what has been refused.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use lane_guard_disk::FileId;
use lane_guard_fence::live::{Answer, Authority, Judge, Scope};
use lane_guard_state::EventKind;
use serde::Serialize;

use super::fresh::FreshDirectories;
use super::known_links::KnownLinks;
use super::layer::Layer;
use super::live_judge::LiveJudge;
use super::recording::Recording;
use super::refusals::Refusals;
use super::requests::Request;
use super::routing::Routing;
use super::{Explain, runs};
use crate::judging::Loaded;

const MAX_DEPTH: usize = 16;

/// One command's fence.
#[derive(Clone)]
pub struct Fenced {
    pub layer: Arc<Layer>,
    pub started: SystemTime,
    /// The fence around it; none for the outermost.
    around: Option<Scope>,
}

pub struct Supervision {
    /// By scope.
    fences: Mutex<Vec<Fenced>>,
    /// The outermost table's. An inner table may be the agent's own, so nothing is ever written where that one says.
    pub state: PathBuf,
    pub fresh: Mutex<FreshDirectories>,
    pub links: Mutex<KnownLinks>,
    pub refusals: Mutex<Refusals>,
    pub recording: Recording,
    pub routing: Routing,
    #[cfg(target_os = "linux")]
    pub daemons: super::daemons::Daemons,
    /// Counts the changes that can alter where a path leads, after which each judge must look again.
    pub rearrangements: AtomicU64,
    run: Mutex<Option<runs::Entry>>,
    pub explain: Explain,
    /// Where the outermost command's report goes.
    pub standard_error: Option<FileId>,
    /// The table had a lane with `allow append` when the command started.
    allows_appending: bool,
}

/// A thread that panics ends the supervisor, so no lock is ever found half used.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Supervision {
    pub fn new(layer: Layer, loaded: &Loaded, run: Option<runs::Entry>, explain: Explain) -> Supervision {
        let (state, layer) = (loaded.state_directory(), Arc::new(layer));
        Supervision {
            routing: Routing::new(&layer, loaded),
            fences: Mutex::new(vec![Fenced { layer, started: SystemTime::now(), around: None }]),
            state: state.to_owned(),
            fresh: Mutex::default(),
            links: Mutex::default(),
            refusals: Mutex::new(Refusals::new(state)),
            recording: Recording::default(),
            #[cfg(target_os = "linux")]
            daemons: Default::default(),
            rearrangements: AtomicU64::new(0),
            run: Mutex::new(run),
            explain,
            allows_appending: loaded.table.allows().append,
            standard_error: super::preflight::standard_error(),
        }
    }

    /// The fences around a scope's processes, outermost first. None if there is no such scope.
    pub fn fences_of(&self, scope: Scope) -> Vec<Fenced> {
        let fences = locked(&self.fences);
        let outwards = std::iter::successors(fences.get(scope as usize), |inner| fences.get(inner.around? as usize));
        let mut chain: Vec<Fenced> = outwards.cloned().collect();
        chain.reverse();
        chain
    }

    pub fn answer(&self, scope: Scope, request: &[u8]) -> Answer {
        fn reply(value: Result<impl Serialize, String>) -> Answer {
            Answer { reply: serde_json::to_vec(&value).unwrap_or_default(), scope: None }
        }
        let outermost = || locked(&self.fences)[0].layer.session.clone().unwrap_or_default();
        match serde_json::from_slice(request) {
            Ok(Request::Narrow(mut layer)) => {
                if let Some(around) = self.fences_of(scope).pop().filter(|_| layer.is_new_session) {
                    // A new key would be of no use, since nothing opens here that is closed to the fence around.
                    (layer.session, layer.is_new_session) = (around.layer.session.clone(), around.layer.is_new_session);
                }
                // So that one grant, to the outermost session, opens both.
                let inner = layer.session.as_mut().filter(|session| !session.key.is_empty());
                inner.into_iter().for_each(|inner| *inner = inner.inheriting(&outermost()));
                let inner = self.narrow(scope, layer);
                Answer { scope: inner.clone().ok(), ..reply(inner.map(drop)) }
            }
            Ok(Request::Report { has_failed }) if scope != 0 => reply(Ok(self.explain(scope, has_failed))),
            Ok(Request::Session) => reply(Ok((outermost().key, outermost().ancestors))),
            Ok(Request::Log(event)) if matches!(event.kind, EventKind::Deny | EventKind::Ask) => {
                locked(&self.refusals).log_for_hook(event);
                reply(Ok(()))
            }
            _ => reply(Err::<(), _>("its supervisor does not know this request".into())),
        }
    }

    fn narrow(&self, around: Scope, layer: Layer) -> Result<Scope, String> {
        if !(1..MAX_DEPTH).contains(&self.fences_of(around).len()) {
            return Err(format!("fences nest at most {MAX_DEPTH} deep"));
        }
        let mut fences = locked(&self.fences);
        // A host starts command after command on the same terms, and judges keep what they know of those.
        let known = fences.iter().rev().find(|known| *known.layer == layer);
        let layer = known.map_or_else(|| Arc::new(layer), |known| Arc::clone(&known.layer));
        fences.push(Fenced { layer, started: SystemTime::now(), around: Some(around) });
        Scope::try_from(fences.len() - 1).map_err(|cause| cause.to_string())
    }

    fn explain(&self, scope: Scope, has_failed: bool) -> String {
        let mut report = locked(&self.refusals).take_report(scope, has_failed);
        report.notes.extend(self.recording.flush());
        (self.explain)(&report)
    }
}

impl Authority for Supervision {
    fn judge(&'static self) -> Box<dyn Judge> {
        Box::new(LiveJudge::new(self))
    }

    fn may_allow_appending(&self) -> bool {
        self.allows_appending
    }

    fn report(&self, has_failed: bool) -> String {
        self.explain(0, has_failed)
    }

    fn finish(&self) {
        locked(&self.refusals).flush();
        self.recording.finish();
        *locked(&self.run) = None;
    }
}
