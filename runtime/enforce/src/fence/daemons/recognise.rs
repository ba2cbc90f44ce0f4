//! Tells what listens at an address.
//!
//! The path in a call says nothing, since a socket's file can be linked or moved. The kernel says which socket is behind
//! the file, and `/proc` which program holds that. A server notices a connection, so one is made only where the holder
//! is hidden and could be a daemon. Where systemd listens on another's behalf, the name that it bound tells for whom.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Mutex;

use lane_guard_fence::live::{Address, Dial};
use lane_guard_fence::sockets::{self, BoundSocket, bound_sockets, peer_of};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::super::authority::locked;
use super::docker::{DockerPorts, answers_as_docker};
use super::kinds::{Kind, is_reserved, kind_by_name, program_of};
use super::published::{ServerFence, fence_of};
use crate::fence::processes::Process;

const MAX_REMEMBERED: usize = 64;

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
    docker_ports: DockerPorts,
}

impl Recogniser {
    /// An error is the one that the caller's own connection would get, or else the reason why nothing can be told.
    pub fn recognise(&self, address: Address, dial: &mut Dial) -> io::Result<Option<Daemon>> {
        // A kernel without `sock_diag` lists nothing, which is how a socket of another network namespace looks too.
        let listed = || bound_sockets().unwrap_or_default().into_iter();
        match address {
            Address::Network(address) => {
                let kind = self.docker_ports.kind_at(address, dial)?;
                Ok(kind.map(|kind| Daemon { kind, name: address.to_string(), process: None }))
            }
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
}

/// Whether `stat` gives the files there another device than their volume's.
fn is_renumbered(file: BorrowedFd) -> bool {
    const BTRFS: u32 = 0x9123_683e;
    const OVERLAY: u32 = 0x794c_7630;
    rustix::fs::fstatfs(file).is_ok_and(|volume| matches!(volume.f_type as u32, BTRFS | OVERLAY))
}

/// Whether a daemon listens at this path.
pub fn is_daemon(path: &Path) -> io::Result<bool> {
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let mut dial = || Ok(sockets::dial(Address::File(file.as_fd()))?);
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
        // A proxy, such as `xdg-dbus-proxy` or `socat`, passes orders on.
        (Some(None), by_name) => by_name.filter(|_| is_reserved(&name)),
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
    Ok(fence_of(process, &[])? == ServerFence::Outside)
}
