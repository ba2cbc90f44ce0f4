//! Keeps routed programs from starting inside the live fence.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lane_guard_disk::Stamp;
use lane_guard_fence::live::{Execution, Origin, Scope, Waiting};
use lane_guard_state::{Event, EventKind};
use lane_guard_table::{GateLanguage, Route};

use super::authority::{Supervision, locked};
use super::layer::Layer;
use super::processes::Process;
use super::refusals::Report;
use crate::judging::{CurrentTable, Lease, Loaded};
use crate::routes::{Routed, Routes, is_shell};

/// How long installed programs are taken to stay as they are.
const LEASE: Duration = Duration::from_millis(1);

/// A routed program that was kept from starting.
pub struct Stopped {
    pub routed: Routed,
    pub language: GateLanguage,
    /// Of the fence that stopped it.
    pub table: PathBuf,
    pub directory: Option<PathBuf>,
    /// Its standard input is a pipe or a file.
    pub has_input: bool,
    /// It is what the outermost fence was asked to run.
    pub is_command: bool,
}

/// What one table says of routes.
struct Known {
    stamp: Stamp,
    languages: Vec<(String, GateLanguage)>,
    routes: Vec<Route>,
    /// For the fence's terms, which may leave some routes out.
    found: Option<Arc<Routes>>,
    lease: Lease,
}

impl Known {
    fn of(layer: &Layer, loaded: &Loaded) -> io::Result<Known> {
        let mut routes = loaded.table.routes().map_err(io::Error::other)?.to_vec();
        routes.retain(|route| !layer.unrouted.contains(&route.program));
        let gates = if routes.is_empty() { Vec::new() } else { loaded.table.gates().map_err(io::Error::other)? };
        let languages = gates.into_iter().map(|gate| (gate.name, gate.language)).collect();
        Ok(Known { stamp: loaded.stamp().clone(), languages, routes, found: None, lease: Lease::new(Some(LEASE)) })
    }

    fn load(layer: &Layer) -> io::Result<Known> {
        Known::of(layer, CurrentTable::new(layer.table.as_ref()).load().map_err(io::Error::other)?)
    }

    /// `None` if there are none.
    fn routes(&mut self, search: &OsStr) -> io::Result<Option<Arc<Routes>>> {
        if !self.routes.is_empty() && !self.lease.holds() {
            self.found = Some(self.lease.renew(|| Routes::new(self.routes.clone(), search))?.into());
        }
        Ok(self.found.clone())
    }
}

/// The routes of each of these fences that has any.
pub fn routes_of(layers: &[Layer], search: &OsStr) -> io::Result<Vec<Arc<Routes>>> {
    layers.iter().filter_map(|layer| Known::load(layer).and_then(|mut it| it.routes(search)).transpose()).collect()
}

#[derive(Default)]
pub struct Routing {
    known: Mutex<Vec<(Arc<Layer>, Known)>>,
    /// The scopes whose command has started.
    begun: Mutex<HashSet<Scope>>,
    /// The thread that is starting the agent, and the name of the agent's script.
    agent: Mutex<Option<(u32, OsString)>>,
    /// Shells and libraries try the next directory of `PATH` after a failure, and are told once.
    last_told: Mutex<Option<(u32, Vec<OsString>)>>,
}

impl Routing {
    /// Takes the outermost fence's routes from the table that is open, so that a command need not wait for them.
    pub fn new(layer: &Arc<Layer>, loaded: &Loaded) -> Routing {
        let known = Known::of(layer, loaded).into_iter().map(|known| (Arc::clone(layer), known));
        Routing { known: Mutex::new(known.collect()), ..Routing::default() }
    }

    fn with_known<T>(&self, layer: &Arc<Layer>, task: impl FnOnce(&mut Known) -> io::Result<T>) -> io::Result<T> {
        let mut all = locked(&self.known);
        let Some(index) = all.iter().position(|(known, _)| Arc::ptr_eq(known, layer)) else {
            return task(&mut all.push_mut((Arc::clone(layer), Known::load(layer)?)).1);
        };
        let known = &mut all[index].1;
        // While the table is missing or damaged, its last routes hold.
        if Stamp::of(layer.table.as_ref()).is_ok_and(|stamp| stamp != known.stamp)
            && let Ok(current) = Known::load(layer)
        {
            *known = current;
        }
        task(known)
    }

    /// The program that the fence was asked to run can be one that no route is meant for: the shell for a host's
    /// command, or an installed agent that is written in a routed language.
    fn is_exempt(
        &self,
        origin: Origin,
        is_command: bool,
        routed: &Routed,
        execution: &mut dyn Execution,
    ) -> io::Result<bool> {
        if !is_command {
            // `#!/usr/bin/env` starts the interpreter by a call of its own.
            let is_script = |name: &OsString| routed.arguments.iter().any(|word| Path::new(word).ends_with(name));
            let agent = locked(&self.agent).take_if(|(thread, name)| *thread == origin.thread && is_script(name));
            return Ok(agent.is_some());
        }
        let name = execution.arguments()?.into_iter().next().unwrap_or_default();
        if routed.is_interpreter && origin.scope == 0 && !name.as_bytes().contains(&b'/') {
            *locked(&self.agent) = routed.file.is_none().then_some((origin.thread, name));
            return Ok(true);
        }
        let is_given_line = routed.arguments.first().is_some_and(|option| option == "-c");
        Ok(is_given_line && is_shell(routed.route.program.as_ref()))
    }
}

impl Supervision {
    pub(super) fn screen(&self, origin: Origin, execution: &mut dyn Execution) -> io::Result<Option<Stopped>> {
        let (routing, mut is_command) = (&self.routing, None);
        for fence in self.fences_of(origin.scope) {
            let search = || std::env::var_os("PATH").unwrap_or_default();
            let Some(routes) = routing.with_known(&fence.layer, |known| known.routes(&search()))? else { continue };
            // A search along `PATH` tries files that are not there.
            let is_new = !locked(&routing.begun).contains(&origin.scope) && execution.program()?.is_some();
            let is_command = *is_command.get_or_insert(is_new && locked(&routing.begun).insert(origin.scope));
            let Some(routed) = routes.recognise(execution)? else { continue };
            if routing.is_exempt(origin, is_command, &routed, execution)? {
                return Ok(None);
            }
            let language = routing.with_known(&fence.layer, |known| {
                Ok(known.languages.iter().find(|(gate, _)| *gate == routed.route.gate).map(|(_, language)| *language))
            })?;
            let process = Process(origin.thread);
            let is_stream = |input: std::fs::Metadata| input.is_file() || input.file_type().is_fifo();
            return Ok(Some(Stopped {
                routed,
                language: language.unwrap_or(GateLanguage::Bash),
                table: fence.layer.table.clone().into(),
                directory: super::if_visible(process.file("cwd").read_link())?,
                has_input: process.file("fd/0").metadata().is_ok_and(is_stream),
                is_command: is_command && origin.scope == 0,
            }));
        }
        if is_command.is_none() {
            // A route that is added later must not take the next program for the command.
            locked(&routing.begun).insert(origin.scope);
        }
        Ok(None)
    }

    pub(super) fn tell_stopped(&self, origin: Origin, stopped: Stopped, process: &mut dyn Waiting) {
        let call = Some((origin.thread, stopped.routed.arguments.clone()));
        if std::mem::replace(&mut *locked(&self.routing.last_told), call.clone()) == call {
            return;
        }
        let session = self.fences_of(origin.scope).pop().and_then(|fence| fence.layer.session.clone());
        let file = stopped.routed.file.as_ref().map(|file| file.to_string_lossy().into_owned());
        let event = Event {
            session: session.map(|session| session.key).filter(|key| !key.is_empty()),
            tool: Some("fence".into()),
            path: file.or_else(|| Some(stopped.routed.route.program.clone())),
            ..Event::now(EventKind::Deny, "routed")
        };
        let mut report = Report { stopped: vec![stopped], ..Report::default() };
        let told = process.tell(&(self.explain)(&report));
        let mut refusals = locked(&self.refusals);
        refusals.fold(event);
        if !told.is_ok_and(|stream| Some(stream) == self.standard_error) {
            report.stopped.drain(..).for_each(|stopped| refusals.add_stopped(origin.scope, stopped));
        }
    }
}
