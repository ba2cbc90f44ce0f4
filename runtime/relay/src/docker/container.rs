//! What a container has of this machine's files, read from the several ways in which Docker's API says so.

use std::path::{Component, Path, PathBuf};

use lane_guard_disk::{if_present, unescape_mount_path, unless_barred};
use serde_json::Value;

use super::json::Fields;
use super::{Daemon, Denial};

/// With one of these, a read-only mount holds nothing.
const UNDOING_CAPABILITIES: [&str; 5] = ["ALL", "SYS_ADMIN", "DAC_READ_SEARCH", "SYS_MODULE", "SYS_RAWIO"];

#[derive(Default)]
pub struct Container {
    /// Both are empty unless it exists.
    pub name: String,
    pub id: String,
    pub mounts: Vec<Mount>,
    pub can_remount: bool,
    /// `host`, or `container:NAME`. Each of those processes leads to all the files that it has, through `/proc`.
    pub pid_mode: String,
    /// If it is running: where it has mounts now. One is lost when its file is replaced from outside.
    pub live_targets: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Mount {
    pub target: PathBuf,
    pub is_writable: bool,
    /// The place on this machine that it shows, if any.
    pub source: Option<PathBuf>,
    /// The volume's directory among the daemon's own data, if that is where the source is.
    pub store: Option<PathBuf>,
    /// Where an overlay keeps its changes.
    pub upper_directories: Vec<PathBuf>,
    /// The daemon makes a missing source.
    pub makes_source: bool,
    pub volume: Option<String>,
    pub given: Given,
}

/// Where a request to create a container has a mount.
#[derive(Clone, Copy, Default)]
pub enum Given {
    Bind(usize),
    Mount(usize),
    #[default]
    Elsewhere,
}

impl Container {
    pub fn to_create(request: &Value, daemon: &mut Daemon) -> Result<Container, Denial> {
        let host = if is_flat(request)? { request } else { request.at("HostConfig")? };
        let mut container = Container::with_settings(host)?;
        for (index, bind) in host.list("Binds")?.iter().enumerate() {
            let (source, target, mode) = split_bind(bind);
            let mut mount = Mount::new(target, !mode.contains(&"ro"), Given::Bind(index));
            if source.starts_with('/') {
                (mount.source, mount.makes_source) = (Some(cleaned(source)), true);
            } else if !source.is_empty() {
                mount.show_volume(source, &Value::Null, daemon)?;
            }
            container.mounts.push(mount);
        }
        container.add_mounts(host.list("Mounts")?, daemon)?;
        // Of those with the same target, its own count before the inherited, and of these the last.
        for other in host.list("VolumesFrom")?.iter().rev().filter_map(Value::as_str) {
            let (name, mode) = other.split_once(':').unwrap_or((other, ""));
            let details = daemon.inspect("containers", name, "/json")?.unwrap_or_default();
            for mut mount in mounts_of(&details, daemon)? {
                mount.is_writable &= !mode.split(',').any(|option| option == "ro");
                container.add_unless_taken(mount);
            }
        }
        for target in request.keys("Volumes")? {
            container.add_unless_taken(Mount::new(target, true, Given::Elsewhere));
        }
        Ok(container)
    }

    pub fn existing(details: &Value, daemon: &mut Daemon) -> Result<Container, Denial> {
        let mut container = Container::with_settings(details.at("HostConfig")?)?;
        container.name = details.text("Name")?.trim_start_matches('/').into();
        container.id = details.text("Id")?.into();
        container.mounts.extend(mounts_of(details, daemon)?);
        let file = PathBuf::from(format!("/proc/{}/mountinfo", details.at("State.Pid")?.as_u64().unwrap_or(0)));
        let table = unless_barred(if_present(&file, std::fs::read(&file)))?.flatten().unwrap_or_default();
        let points = table.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
        container.live_targets = points.map(|point| unescape_mount_path(point).into()).collect();
        Ok(container)
    }

    pub fn of_service(request: &Value, daemon: &mut Daemon) -> Result<Container, Denial> {
        let specification = request.at("TaskTemplate.ContainerSpec")?;
        let can_remount = can_undo_mounts(specification.list("CapabilityAdd")?);
        let mut container = Container { can_remount, ..Container::default() };
        container.add_mounts(specification.list("Mounts")?, daemon).map(|()| container)
    }

    pub fn of_plugin(details: &Value) -> Result<Container, Denial> {
        let read = |given: &Value| {
            let is_writable = !given.list("Options")?.contains(&"ro".into());
            let source = Some(PathBuf::from(given.text("Source")?)).filter(|source| source.is_absolute());
            Ok(Mount { source, ..Mount::new(given.text("Destination")?, is_writable, Given::Elsewhere) })
        };
        let mounts = details.list("Settings.Mounts")?.iter().chain(details.list("Config.Mounts")?);
        Ok(Container {
            mounts: mounts.map(read).collect::<Result<_, Denial>>()?,
            can_remount: can_undo_mounts(details.list("Config.Linux.Capabilities")?),
            pid_mode: if details.flag("Config.PidHost")? { "host" } else { "" }.into(),
            ..Container::default()
        })
    }

    fn with_settings(host: &Value) -> Result<Container, Denial> {
        Ok(Container {
            mounts: host.keys("Tmpfs")?.into_iter().map(|target| Mount::new(target, true, Given::Elsewhere)).collect(),
            can_remount: host.flag("Privileged")?
                || can_undo_mounts(host.list("CapAdd")?)
                || can_undo_mounts(host.list("Capabilities")?),
            pid_mode: host.text("PidMode")?.into(),
            ..Container::default()
        })
    }

    fn add_mounts(&mut self, mounts: &[Value], daemon: &mut Daemon) -> Result<(), Denial> {
        for (index, given) in mounts.iter().enumerate() {
            let mut mount = Mount::new(given.text("Target")?, !given.flag("ReadOnly")?, Given::Mount(index));
            let source = given.text("Source")?;
            match &*given.text("Type")?.to_lowercase() {
                "volume" => mount.show_volume(source, given.at("VolumeOptions")?, daemon)?,
                "tmpfs" | "image" => {}
                // A service's mount is a bind unless it says otherwise.
                _ => {
                    mount.source = Some(cleaned(source)).filter(|source| source.is_absolute());
                    mount.makes_source = given.flag("BindOptions.CreateMountpoint")?;
                }
            }
            self.mounts.push(mount);
        }
        Ok(())
    }

    fn add_unless_taken(&mut self, mount: Mount) {
        if self.mounts.iter().all(|known| known.target != mount.target) {
            self.mounts.push(mount);
        }
    }
}

impl Mount {
    fn new(target: &str, is_writable: bool, given: Given) -> Mount {
        Mount { target: cleaned(&format!("/{target}")), is_writable, given, ..Mount::default() }
    }

    /// `given` says which part of it is mounted, and how it is made if it does not exist.
    fn show_volume(&mut self, name: &str, given: &Value, daemon: &mut Daemon) -> Result<(), Denial> {
        let existing = if name.is_empty() { None } else { daemon.inspect("volumes", name, "")? };
        let options =
            existing.as_ref().map_or_else(|| given.at("DriverConfig.Options"), |volume| volume.at("Options"))?;
        let absolute = |path: &str| match Path::new(path).is_absolute() {
            true => Ok(PathBuf::from(path)),
            false => Err(format!("the volume `{name}` shows `{path}`, which is not an absolute path")),
        };
        for option in options.text("o")?.split(',') {
            match option.split_once('=') {
                None if matches!(option, "bind" | "rbind") => self.source = Some(absolute(options.text("device")?)?),
                Some(("upperdir" | "workdir", path)) => self.upper_directories.push(absolute(path)?),
                _ => {}
            }
        }
        if let (None, Some(volume)) = (&self.source, &existing) {
            self.store = stored_at(volume)?;
            self.source = self.store.clone();
        }
        let part = given.text("Subpath")?;
        self.source = self.source.take().map(|source| if part.is_empty() { source } else { source.join(part) });
        self.volume = Some(name.into());
        Ok(())
    }
}

/// Where the daemon keeps a volume's files, unless they are on a device of their own.
pub fn stored_at(volume: &Value) -> Result<Option<PathBuf>, Denial> {
    let is_stored = volume.text("Options.device")?.is_empty();
    Ok(Some(PathBuf::from(volume.text("Mountpoint")?)).filter(|path| is_stored && path.is_absolute()))
}

fn mounts_of(details: &Value, daemon: &mut Daemon) -> Result<Vec<Mount>, Denial> {
    let read = |given: &Value| {
        let mut mount = Mount::new(given.text("Destination")?, given.flag("RW")?, Given::Elsewhere);
        match given.text("Type")? {
            "volume" => {
                let is_this = |asked: &&Value| asked.text("Target").is_ok_and(|target| cleaned(target) == mount.target);
                let asked = details.list("HostConfig.Mounts")?.iter().find(is_this).unwrap_or(&Value::Null);
                mount.show_volume(given.text("Name")?, asked.at("VolumeOptions")?, daemon)?;
            }
            "bind" => (mount.source, mount.makes_source) = (Some(given.text("Source")?.into()), true),
            _ => {}
        }
        Ok(mount)
    };
    details.list("Mounts")?.iter().map(read).collect()
}

/// Older daemons take the settings from the top of a request that has no `HostConfig`.
pub fn is_flat(request: &Value) -> Result<bool, Denial> {
    Ok(request.at("HostConfig")?.is_null())
}

/// `SOURCE:TARGET[:OPTION,…]`, or a lone target for a volume without a name.
pub fn split_bind(bind: &Value) -> (&str, &str, Vec<&str>) {
    match bind.as_str().unwrap_or_default().splitn(3, ':').collect::<Vec<_>>()[..] {
        [source, target, mode] => (source, target, mode.split(',').filter(|option| !option.is_empty()).collect()),
        [source, target] => (source, target, Vec::new()),
        _ => ("", bind.as_str().unwrap_or_default(), Vec::new()),
    }
}

/// As the daemon cleans a path, before it looks at the disk.
fn cleaned(path: &str) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::ParentDir => drop(cleaned.pop()),
            other => cleaned.push(other),
        }
    }
    cleaned
}

fn can_undo_mounts(capabilities: &[Value]) -> bool {
    let mut names = capabilities.iter().filter_map(Value::as_str).map(str::to_uppercase);
    names.any(|name| UNDOING_CAPABILITIES.contains(&name.trim_start_matches("CAP_")))
}
