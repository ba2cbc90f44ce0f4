//! Tells what listens at an address.
//!
//! The path in a call says nothing, since a socket's file can be linked or moved. The kernel says which socket is behind
//! the file, and `/proc` which program holds that. A server notices a connection, so one is made only where the holder
//! is hidden and could be a daemon. Where systemd listens on another's behalf, the name that it bound tells for whom.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lane_guard_disk::{Disk, RealDisk, unless_barred};
use lane_guard_fence::live::{Address, Dial};
use lane_guard_fence::sockets::{BoundSocket, bound_sockets, peer_of};
use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, set_socket_timeout};

use super::super::authority::locked;
use super::processes::{Process, if_visible};
use super::published::{Standing, standing};

const MAX_REMEMBERED: usize = 64;
/// Looking through all processes takes milliseconds. No Docker daemon starts to listen as soon as this.
const PORTS_LIFE: Duration = Duration::from_millis(250);
const DOCKER_PORT: u16 = 2375;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
const PING_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tmux,
    Screen,
    /// systemd's own D-Bus socket.
    Manager,
    VarlinkManager,
    Bus,
    /// Or another engine with Docker's API.
    Docker,
    /// Behind TLS.
    SealedDocker,
}

#[derive(Clone)]
pub struct Daemon {
    pub kind: Kind,
    /// Its address, as it bound that.
    pub name: String,
    pub process: Option<Process>,
}

#[derive(Default)]
pub struct Recogniser {
    /// By a file's device, inode and time of change, or by an abstract socket's inode.
    known: Mutex<Vec<([u64; 4], Option<Daemon>)>>,
    docker_ports: Mutex<Option<(Instant, Vec<u16>)>>,
}

impl Recogniser {
    /// An error is the one that the caller's own connection would get, or else the reason why nothing can be told.
    pub fn recognise(&self, address: Address, dial: &mut Dial) -> io::Result<Option<Daemon>> {
        // A kernel without `sock_diag` lists nothing, which is how a socket of another network namespace looks too.
        let listed = || bound_sockets().unwrap_or_default().into_iter();
        match address {
            Address::Network(address) => self.on_network(address, dial),
            Address::Abstract(name) => {
                let socket = listed().filter(|socket| socket.name == name).max_by_key(|socket| socket.is_stream);
                match socket {
                    Some(socket) => self.remember([0, socket.inode.into(), 0, 0], || identify(Some(socket), dial)),
                    None => match identify(None, dial) {
                        // Each type of socket has abstract names of its own.
                        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Ok(None),
                        identified => identified,
                    },
                }
            }
            Address::File(file) => {
                let status = rustix::fs::fstat(file)?;
                let key = [status.st_dev, status.st_ino, status.st_ctime as u64, status.st_ctime_nsec];
                self.remember(key, || {
                    let mut alike: Vec<_> =
                        listed().filter(|socket| socket.file_inode == Some(status.st_ino as u32)).collect();
                    alike.retain(|socket| socket.file_device == status.st_dev || is_renumbered(file));
                    identify(alike.pop().filter(|_| alike.is_empty()), dial)
                })
            }
        }
    }

    fn remember(
        &self,
        key: [u64; 4],
        identify: impl FnOnce() -> io::Result<Option<Daemon>>,
    ) -> io::Result<Option<Daemon>> {
        if let Some((_, daemon)) = locked(&self.known).iter().find(|(known, _)| *known == key) {
            return Ok(daemon.clone());
        }
        let daemon = identify()?;
        let mut known = locked(&self.known);
        known.truncate(MAX_REMEMBERED - 1);
        known.insert(0, (key, daemon.clone()));
        Ok(daemon)
    }

    /// A daemon on another machine has none of our lanes.
    fn on_network(&self, address: SocketAddr, dial: &mut Dial) -> io::Result<Option<Daemon>> {
        let (host, port) = (address.ip().to_canonical(), address.port());
        if !host.is_loopback() && UdpSocket::bind((host, 0)).is_err_and(|e| e.kind() == io::ErrorKind::AddrNotAvailable)
        {
            return Ok(None);
        }
        let is_named = self.is_docker_port(port)?;
        let connection = match (is_named || port == DOCKER_PORT).then(dial) {
            None => return Ok(None),
            // The caller's socket may be for datagrams.
            Some(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused => return Ok(None),
            Some(connection) => connection?,
        };
        let kind = match answers_as_docker(connection)? {
            true => Kind::Docker,
            false if is_named => Kind::SealedDocker,
            false => return Ok(None),
        };
        Ok(Some(Daemon { kind, name: address.to_string(), process: None }))
    }

    fn is_docker_port(&self, port: u16) -> io::Result<bool> {
        let mut known = locked(&self.docker_ports);
        let ports = match known.take().filter(|(read, _)| read.elapsed() < PORTS_LIFE) {
            Some(ports) => ports,
            None => docker_ports().map(|ports| (Instant::now(), ports))?,
        };
        Ok(known.insert(ports).1.contains(&port))
    }
}

/// Whether `stat` gives the files there another device than their volume's.
fn is_renumbered(file: BorrowedFd) -> bool {
    const BTRFS: u32 = 0x9123_683e;
    const OVERLAY: u32 = 0x794c_7630;
    rustix::fs::fstatfs(file).is_ok_and(|volume| matches!(volume.f_type as u32, BTRFS | OVERLAY))
}

/// Whether a daemon listens at this path, and this user could give it orders.
pub fn is_daemon(path: &Path) -> io::Result<bool> {
    let file = rustix::fs::open(path, rustix::fs::OFlags::PATH | rustix::fs::OFlags::CLOEXEC, 0.into())?;
    let mut dial = || Ok(lane_guard_fence::sockets::dial(Address::File(file.as_fd()))?);
    match Recogniser::default().recognise(Address::File(file.as_fd()), &mut dial) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Ok(false),
        // A container's root could connect all the same.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(true),
        daemon => Ok(daemon?.is_some()),
    }
}

/// `socket` is `None` if the kernel does not list it.
fn identify(socket: Option<BoundSocket>, dial: &mut Dial) -> io::Result<Option<Daemon>> {
    let (mut holder, mut may_be_hidden) = (None, socket.is_none());
    let mut name = String::new();
    if let Some(socket) = &socket {
        if !socket.is_stream {
            return Ok(None);
        }
        name = String::from_utf8_lossy(&socket.name).into_owned();
        let (link, is_suspect) = (format!("socket:[{}]", socket.inode), kind_by_name(&name).is_some());
        for process in Process::all()? {
            let program = program_of(process)?;
            if program.is_none() && !is_suspect {
                continue;
            }
            match process.find_descriptor(&link)? {
                Some(Some(_)) if holder.is_none_or(|(_, known)| rank(program) > rank(known)) => {
                    holder = Some((process, program));
                }
                None if program.is_some_and(|kind| kind != Kind::Manager) => {
                    may_be_hidden |= process.field("status", "Uid:")? == Some(socket.user.to_string());
                }
                _ => {}
            }
        }
    }
    if holder.is_none() && may_be_hidden {
        let connection = match dial() {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::PROTOTYPE) => return Ok(None),
            connection => connection?,
        };
        let (process, bound) = peer_of(&connection)?;
        name = String::from_utf8_lossy(&bound).into_owned();
        if let Some(process) = process.map(Process) {
            holder = program_of(process)?.map(|program| (process, Some(program)));
        }
    }
    let kind = match (holder.map(|(_, program)| program), kind_by_name(&name)) {
        (Some(Some(kind)), _) if kind != Kind::Manager => Some(kind),
        // Docker Desktop, ssh and others forward that socket.
        (_, Some(Kind::Docker)) if holder.map_or(Ok(true), |(process, _)| is_outside(process))? => {
            answers_as_docker(dial()?)?.then_some(Kind::Docker)
        }
        (Some(None), _) => None,
        (_, by_name) => by_name,
    };
    Ok(kind.map(|kind| Daemon { kind, name: name.replace('\0', "@"), process: holder.map(|(process, _)| process) }))
}

/// Several processes can hold one socket. systemd keeps a copy of those that it hands to daemons.
fn rank(program: Option<Kind>) -> u8 {
    program.map_or(0, |kind| if kind == Kind::Manager { 1 } else { 2 })
}

/// What a fenced process forwards is judged when that connects.
fn is_outside(process: Process) -> io::Result<bool> {
    Ok(standing(process, &[])? == Standing::Outside)
}

/// By the title that it has given itself, or by its program's file.
fn program_of(process: Process) -> io::Result<Option<Kind>> {
    let title = process.read("comm")?;
    // tmux puts this behind whatever name it was started by.
    if title.ends_with(": server\n") || title.starts_with("tmux: server") {
        return Ok(Some(Kind::Tmux));
    }
    if let Some(kind) = kind_of_program(title.trim_end()) {
        return Ok(Some(kind));
    }
    let file = if_visible(fs::read_link(process.file("exe")))?.unwrap_or_default();
    Ok(file.file_name().and_then(|name| kind_of_program(name.to_str()?.trim_end_matches(" (deleted)"))))
}

fn kind_of_program(name: &str) -> Option<Kind> {
    let is_version = |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit());
    Some(match name.split_once('-').filter(|(_, rest)| is_version(rest)).map_or(name, |(name, _)| name) {
        "tmux" => Kind::Tmux,
        "screen" | "SCREEN" => Kind::Screen,
        "systemd" => Kind::Manager,
        "dbus-daemon" | "dbus-broker" => Kind::Bus,
        "dockerd" | "dockerd-current" | "podman" => Kind::Docker,
        _ => return None,
    })
}

/// What a socket that was bound to this name is for, unless its holder shows otherwise.
fn kind_by_name(name: &str) -> Option<Kind> {
    let mut names = name.rsplit('/');
    Some(match (names.next()?, names.next().unwrap_or_default()) {
        ("private", "systemd") => Kind::Manager,
        ("io.systemd.Manager", _) => Kind::VarlinkManager,
        ("bus" | "system_bus_socket", _) => Kind::Bus,
        (_, directory) if directory.strip_prefix("tmux-").is_some_and(|user| user.parse::<u32>().is_ok()) => Kind::Tmux,
        (_, directory) if directory.starts_with("S-") && name.contains("screen") => Kind::Screen,
        (file, _) if file.starts_with("docker") || file.starts_with("podman") => Kind::Docker,
        _ => return None,
    })
}

/// One that takes its time may be a daemon that systemd is starting.
fn answers_as_docker(connection: OwnedFd) -> io::Result<bool> {
    set_socket_timeout(&connection, Timeout::Recv, Some(PING_PATIENCE))?;
    let (mut connection, mut answer) = (File::from(connection), [0; 1024]);
    match connection.write_all(b"GET /_ping HTTP/1.0\r\n\r\n").and_then(|()| connection.read(&mut answer)) {
        Ok(length) => Ok(answer[..length].windows(13).any(|text| text.eq_ignore_ascii_case(b"\napi-version:"))),
        Err(error) => Ok(error.kind() == io::ErrorKind::WouldBlock),
    }
}

/// Those in the arguments and settings of each Docker daemon that is running.
fn docker_ports() -> io::Result<Vec<u16>> {
    let mut ports = Vec::new();
    for process in Process::all()? {
        if kind_of_program(process.read("comm")?.trim_end()) != Some(Kind::Docker) {
            continue;
        }
        let line = process.read("cmdline")?.replace('=', "\0");
        let words: Vec<&str> = line.split('\0').collect();
        let values =
            |names: &'static [&str]| words.windows(2).filter(|pair| names.contains(&pair[0])).map(|pair| pair[1]);
        let file = values(&["--config-file"]).next().unwrap_or("/etc/docker/daemon.json");
        let text = unless_barred(RealDisk.read(file.as_ref(), MAX_SETTINGS_BYTES)).map_err(io::Error::other)?.flatten();
        let settings: serde_json::Value = serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default();
        let listed = settings["hosts"].as_array().into_iter().flatten().filter_map(|host| host.as_str());
        let hosts =
            values(&["-H", "--host"]).chain(words.iter().filter_map(|word| word.strip_prefix("-H"))).chain(listed);
        ports.extend(hosts.filter_map(|host| host.rsplit(':').next()?.parse::<u16>().ok()));
    }
    Ok(ports)
}
