//! Daemons that take orders from outside the fence: what becomes of a connection to one.

mod docker;
mod kinds;
mod published;
mod recognise;

use std::io::{self, Write};
use std::process::Command;
use std::sync::Mutex;

use lane_guard_disk::locations::CLI_NAME;
use lane_guard_fence::best_effort;
use lane_guard_fence::live::{Address, Dial, Origin, Route};
use rustix::io::Errno;

use super::authority::{Supervision, locked};
use super::layer::Layer;
use super::refusals::event_for_daemon;
use super::relay_judge::{Protocol, RelayConfig};
use kinds::Kind;
use published::{Published, ServerFence};
pub use recognise::is_daemon;
use recognise::{Daemon, Recogniser};

#[derive(Default)]
pub struct Daemons {
    recogniser: Recogniser,
    published: Mutex<Published>,
}

impl Supervision {
    pub fn route(&self, origin: Origin, address: Address, dial: &mut Dial) -> io::Result<Route> {
        let Some(Daemon { kind, name, process }) = self.daemons.recogniser.recognise(address, dial)? else {
            return Ok(Route::Direct);
        };
        let layers = self.layers_of(origin);
        if layers.is_empty() {
            return Err(Errno::ACCESS.into());
        }
        let whose = match process.map_or(Ok(ServerFence::Outside), |process| published::fence_of(process, &layers))? {
            ServerFence::Alike => return Ok(Route::Direct),
            ServerFence::Outside => "runs outside the fence",
            ServerFence::Other => "runs in the fence of another session or policy",
        };
        let mut notes = locked(&self.refusals).notes(origin.scope)?;
        let refuse = |what: &str, advice: &str| {
            locked(&self.refusals).fold(event_for_daemon(&layers, &name));
            let name = name.escape_debug();
            writeln!(&notes, "lane-guard: the fence refused to connect to {what} at {name}, which {whose}. {advice}")
        };
        let protocol = match kind {
            Kind::Docker => Protocol::Docker,
            Kind::Bus | Kind::Manager => Protocol::DBus,
            // On `ECONNREFUSED`, tmux would take the server for dead and replace its socket.
            Kind::Tmux => return refuse("the tmux server", TMUX).and(Err(Errno::ACCESS.into())),
            // On any error, `screen -wipe` would remove the socket. So its client is hung up on.
            Kind::Screen => return refuse("the screen session", SCREEN).map(|()| Route::HangUp),
            Kind::VarlinkManager => return refuse("systemd", VARLINK).and(Err(Errno::ACCESS.into())),
            Kind::SealedDocker => return refuse("Docker", SEALED).and(Err(Errno::ACCESS.into())),
        };
        let process = process.map(|process| process.0);
        let config = RelayConfig { protocol, socket: name, process, layers, state: self.state.clone().into() };
        // The programs beside this one are among our own files, which no command can change.
        let program = std::env::current_exe()?.with_file_name(CLI_NAME);
        let mut relay = Command::new(&program);
        relay.arg("relay").env_clear().env(RelayConfig::VARIABLE, serde_json::to_string(&config)?);
        relay.stdout(dial()?).stderr(notes.try_clone()?);
        let on_failure = move |cause| {
            let (program, socket) = (program.display(), config.socket.escape_debug());
            best_effort(writeln!(
                notes,
                "lane-guard: {socket} is reached only through {program}, which cannot be run: {cause}"
            ));
        };
        Ok(Route::Relay { program: relay.into(), on_failure: Box::new(on_failure) })
    }

    pub fn note_binding(&self, origin: Origin) {
        // Without this a server is taken to be outside the fence, which opens nothing.
        best_effort(locked(&self.daemons.published).add(origin, || self.layers_of(origin)));
    }

    fn layers_of(&self, origin: Origin) -> Vec<Layer> {
        self.fences_of(origin.scope).iter().map(|fenced| Layer::clone(&fenced.layer)).collect()
    }
}

const TMUX: &str = "Use a server of your own, which stays inside this fence: `tmux -L NAME …`.";
const SCREEN: &str = "Use a session of your own, which stays inside this fence: `screen -dmS NAME …`.";
const VARLINK: &str = "Use `systemctl` to ask about units.";
const SEALED: &str = "Its requests are encrypted and cannot be checked, so use its Unix socket.";
