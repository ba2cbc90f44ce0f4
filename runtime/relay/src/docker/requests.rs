//! Which requests could have the daemon write a lane, and what becomes of them.

use lane_guard_enforce::fence::RelayConfig;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::closed::ClosedPaths;
use super::container::{Container, stored_at};
use super::extra_mounts::MountPlanner;
use super::http::{Framing, Request};
use super::json::Fields;
use super::rewrite::apply;
use super::{Daemon, Denial};

const MAX_NEIGHBOURS: usize = 16;
const OWN_CHECKPOINTS: &str = "the daemon would write a directory of your choice, so leave out `--checkpoint-dir`";
const UNUSED_VOLUMES: &str = "/volumes?filters=%7B%22dangling%22%3A%7B%22true%22%3Atrue%7D%7D";

#[derive(PartialEq)]
pub enum RequestKind {
    None,
    Create,
    /// Until version 1.24 of the API, its body could bring new mounts.
    Start(String),
    /// Runs something in this container, or feeds it.
    Use(String),
    /// Gets its mounts afresh.
    Restart(String),
    /// Only reads its output.
    Watch(String),
    Exec(String),
    StartExec(String),
    /// With `CheckpointDir`, the daemon writes wherever it is told.
    Checkpoint,
    Service,
    EnablePlugin(String),
    RemoveVolume(String),
    PruneVolumes,
    Unknown(&'static str),
}

/// A request that may go on.
#[derive(Default)]
pub struct Passed {
    /// It is written afresh, so that the daemon reads just what was checked.
    pub body: Option<Vec<u8>>,
    /// The one whose output or errors the response may hold.
    pub container: Option<Container>,
}

impl RequestKind {
    pub fn of(request: &Request) -> RequestKind {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        // A request may name its host, as to a proxy.
        let path = match path.split_once(':').filter(|_| !path.starts_with('/')) {
            Some((_, rest)) => rest.strip_prefix("//").map_or(rest, |rest| rest.find('/').map_or("", |at| &rest[at..])),
            None => path,
        };
        let path = percent_decode_str(path).decode_utf8_lossy();
        let mut names: Vec<&str> = path.split('/').filter(|name| !name.is_empty()).collect();
        let is_version = |name: &str| {
            name.strip_prefix('v')
                .is_some_and(|rest| rest.starts_with(|first: char| first == '.' || first.is_ascii_digit()))
        };
        if names.first().is_some_and(|first| is_version(first)) {
            names.remove(0);
        }
        // The daemon also takes parameters from a form in the body.
        let has_input = request.framing != Framing::Length(0) || has_parameter(query, "stdin");
        let only_reads = matches!(&*request.method, "GET" | "HEAD");
        match &names[..] {
            // Older daemons feed a WebSocket's input to the container unasked.
            ["containers", name @ .., "attach", "ws"] => RequestKind::Use(name.join("/")),
            ["containers", name @ .., "logs"] => RequestKind::Watch(name.join("/")),
            ["volumes", name @ ..] if request.method == "DELETE" => RequestKind::RemoveVolume(name.join("/")),
            ["containers", .., "checkpoints", _] if request.method == "DELETE" && has_parameter(query, "dir") => {
                RequestKind::Unknown(OWN_CHECKPOINTS)
            }
            _ if only_reads || request.method == "DELETE" => RequestKind::None,
            ["containers", "create"] => RequestKind::Create,
            ["containers", name @ .., "start"] => RequestKind::Start(name.join("/")),
            ["containers", name @ .., "exec"] => RequestKind::Exec(name.join("/")),
            ["containers", name @ .., "restart"] => RequestKind::Restart(name.join("/")),
            ["containers", name @ .., "unpause" | "archive"] => RequestKind::Use(name.join("/")),
            ["containers", name @ .., "attach"] if has_input => RequestKind::Use(name.join("/")),
            ["containers", name @ .., "attach"] => RequestKind::Watch(name.join("/")),
            ["containers", .., "checkpoints"] => RequestKind::Checkpoint,
            ["exec", name @ .., "start"] => RequestKind::StartExec(name.join("/")),
            ["services", "create"] | ["services", .., "update"] => RequestKind::Service,
            ["plugins", name @ .., "enable"] => RequestKind::EnablePlugin(name.join("/")),
            ["volumes", "prune"] => RequestKind::PruneVolumes,
            ["libpod", ..] => RequestKind::Unknown("Podman's own API cannot be checked, so use a client of Docker's"),
            _ => RequestKind::None,
        }
    }

    pub fn is_in_body(&self) -> bool {
        matches!(
            self,
            RequestKind::Create
                | RequestKind::Start(_)
                | RequestKind::Exec(_)
                | RequestKind::Checkpoint
                | RequestKind::Service
        )
    }

    pub fn check(&self, config: &RelayConfig, daemon: &mut Daemon, body: Option<Vec<u8>>) -> Result<Passed, Denial> {
        let is_empty = body.as_deref().unwrap_or_default().trim_ascii().is_empty();
        let mut json = match &body {
            Some(body) if !is_empty => {
                serde_json::from_slice(body).map_err(|cause| format!("it is not JSON: {cause}"))?
            }
            _ => Value::Null,
        };
        let (mut planner, mut used) = (MountPlanner::new(config), None);
        match self {
            RequestKind::None => {}
            RequestKind::Unknown(reason) => return Err(reason.into()),
            RequestKind::Checkpoint if !json.text("CheckpointDir")?.is_empty() => return Err(OWN_CHECKPOINTS.into()),
            RequestKind::Checkpoint => {}
            RequestKind::Create => {
                let container = Container::to_create(&json, daemon)?;
                check_neighbours(&mut planner, daemon, &container)?;
                let extra_mounts = planner.extra_mounts(&container)?;
                apply(&mut json, &container, &extra_mounts)?;
            }
            RequestKind::Start(_) if json.as_object().is_some_and(|settings| !settings.is_empty()) => {
                return Err("it changes a container as it starts, so give those settings when you create one".into());
            }
            RequestKind::Start(name) | RequestKind::Use(name) => {
                used = check_existing(&mut planner, daemon, name, |_| {})?
            }
            RequestKind::Restart(name) => {
                used = check_existing(&mut planner, daemon, name, |container| container.live_targets.clear())?;
            }
            // Only an explanation is lost, so nothing stops this request.
            RequestKind::Watch(name) => used = daemon.container(name).unwrap_or_default(),
            RequestKind::Exec(name) => {
                let is_privileged = json.flag("Privileged")?;
                check_existing(&mut planner, daemon, name, |container| container.can_remount |= is_privileged)?;
            }
            RequestKind::StartExec(name) => {
                if let Some(exec) = daemon.inspect("exec", name, "/json")? {
                    let (name, is_privileged) = (exec.text("ContainerID")?, exec.flag("ProcessConfig.privileged")?);
                    used =
                        check_existing(&mut planner, daemon, name, |container| container.can_remount |= is_privileged)?;
                }
            }
            RequestKind::EnablePlugin(name) => {
                let container = Container::of_plugin(&daemon.inspect("plugins", name, "/json")?.unwrap_or_default())?;
                planner
                    .refuse_unguarded(&container, "a plugin is not given closed lanes read-only, so it could write")?;
            }
            RequestKind::RemoveVolume(name) => {
                check_removal(config, daemon.inspect("volumes", name, "")?.as_slice())?;
            }
            // Which of the unused ones go depends on filters, and on the daemon's version.
            RequestKind::PruneVolumes => {
                check_removal(config, daemon.get(UNUSED_VOLUMES)?.unwrap_or_default().list("Volumes")?)?
            }
            RequestKind::Service => {
                let container = Container::of_service(&json, daemon)?;
                planner
                    .refuse_unguarded(&container, "a service is not given closed lanes read-only, so it could write")?;
            }
        }
        Ok(Passed { body: if is_empty { body } else { Some(serde_json::to_vec(&json)?) }, container: used })
    }
}

/// A container's mounts are fixed, but where they lead, and what is closed there, may have changed since it was made.
/// `change` is what the request does to it.
fn check_existing(
    planner: &mut MountPlanner,
    daemon: &mut Daemon,
    name: &str,
    change: impl FnOnce(&mut Container),
) -> Result<Option<Container>, Denial> {
    let Some(mut container) = daemon.container(name)? else { return Ok(None) };
    change(&mut container);
    let name = container.name.escape_debug();
    let action =
        format!("only a new container gets closed lanes read-only, so create `{name}` again. As it is, it can write");
    planner.refuse_unguarded(&container, &action)?;
    check_neighbours(planner, daemon, &container)?;
    planner.record(&container).map(|()| Some(container))
}

/// A container can write whatever those can whose processes it sees.
fn check_neighbours(planner: &mut MountPlanner, daemon: &mut Daemon, container: &Container) -> Result<(), Denial> {
    let mut pid_mode = container.pid_mode.clone();
    for _ in 0..MAX_NEIGHBOURS {
        let Some(name) = pid_mode.strip_prefix("container:") else { return Ok(()) };
        let mut neighbour = daemon.container(name)?.unwrap_or_default();
        neighbour.can_remount |= container.can_remount;
        planner.refuse_unguarded(&neighbour, "through the processes of that other container, it could write")?;
        pid_mode = neighbour.pid_mode;
    }
    Err(format!("it shares its processes through more than {MAX_NEIGHBOURS} containers").into())
}

fn check_removal(config: &RelayConfig, volumes: &[Value]) -> Result<(), Denial> {
    let mut closed = ClosedPaths::new(config.judge());
    for volume in volumes {
        let Some(store) = stored_at(volume)? else { continue };
        if let Some(refused) = closed.stored_lane(&store)? {
            let action = format!("that could remove the volume `{}`, and so", volume.text("Name")?.escape_debug());
            return Err(Denial::Closed(action, refused.into()));
        }
    }
    Ok(())
}

/// With a value that is neither empty nor false.
fn has_parameter(query: &str, wanted: &str) -> bool {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().to_lowercase();
    let mut parameters = query.split(['&', ';']).filter_map(|parameter| parameter.split_once('='));
    parameters
        .any(|(name, value)| decoded(name) == wanted && !matches!(&*decoded(value), "" | "0" | "no" | "false" | "none"))
}
