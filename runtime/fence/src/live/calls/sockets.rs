//! Sockets' addresses, and `bind`, which makes a file if the address is a path.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};

use landlock::AccessFs;
use lane_guard_disk::Entry;
use rustix::fs::{FileType, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, bind, socket_with};
use rustix::process::fchdir;

use super::super::caller::Caller;
use super::super::file_status::status_of;
use super::super::listener::Reply;
use super::super::lookup::{Held, Lookup};
use super::Server;
use crate::kernel::Rules;

/// A socket's address as the caller wrote it.
pub enum Written {
    /// A path, or an abstract name with its leading NUL.
    Unix(Vec<u8>),
    Network(SocketAddr),
}

impl Written {
    fn parse(address: &[u8]) -> Option<Written> {
        let (family, rest) = address.split_first_chunk()?;
        let network = |host| Some(Written::Network(SocketAddr::new(host, u16::from_be_bytes(*rest.first_chunk()?))));
        match u16::from_ne_bytes(*family).into() {
            libc::AF_UNIX if address.len() <= size_of::<libc::sockaddr_un>() => {
                Some(Written::Unix(match rest.first()? {
                    0 => rest.to_vec(),
                    _ => rest.split(|&byte| byte == 0).next()?.to_vec(),
                }))
            }
            libc::AF_INET => network(IpAddr::from(*rest.get(2..)?.first_chunk::<4>()?)),
            libc::AF_INET6 => network(IpAddr::from(*rest.get(6..)?.first_chunk::<16>()?)),
            _ => None,
        }
    }
}

impl Server {
    pub(super) fn bind(&mut self, number: i32, address: u64, length: u32) -> Result<Reply> {
        // Landlock keeps the kernel from making a socket's file, whatever the address has become by then.
        let Ok(Some(Written::Unix(path))) = self.socket_address(address, length) else { return Ok(Reply::Continue) };
        self.caller.act_as_supervisor()?;
        self.judge.note_binding(self.origin);
        if path.starts_with(b"\0") {
            return Ok(Reply::Continue);
        }
        let socket = Held::new(self.caller.descriptor(number)?, None)?;
        if socket.kind() != FileType::Socket {
            return Ok(Reply::Continue);
        }
        match self.caller.copy_from_process(number) {
            Ok(theirs) => self.bind_to_path(&theirs, &path)?,
            // Docker refuses that call, so the caller gets a new socket in place of its own.
            Err(_) => {
                let (kind, flags) = (self.kind_of_socket(socket.status.id.inode)?, self.caller.flags_of(number)?);
                let waits = if flags.contains(OFlags::NONBLOCK) { SocketFlags::NONBLOCK } else { SocketFlags::empty() };
                let ours = socket_with(AddressFamily::UNIX, kind, waits | SocketFlags::CLOEXEC, None)?;
                self.bind_to_path(&ours, &path)?;
                self.shared.listener.give(self.id, ours.as_fd(), Some(number), flags.contains(OFlags::CLOEXEC))?;
            }
        }
        Ok(Reply::Value(0))
    }

    /// `None` if it is of another family, is empty, or is one that the kernel rejects.
    pub(super) fn socket_address(&mut self, address: u64, length: u32) -> Result<Option<Written>> {
        if length as usize > size_of::<libc::sockaddr_storage>() {
            return Ok(None);
        }
        self.caller.bytes(address, length as usize).map(|bytes| Written::parse(&bytes))
    }

    /// A socket keeps the path that it was bound with, and peers reply to that. So the kernel must walk the caller's
    /// path again, which is safe only while none of its links can change. Failing that, it gets the last name alone.
    fn bind_to_path(&mut self, socket: &OwnedFd, path: &[u8]) -> Result<()> {
        let working_directory = self.caller.descriptor(libc::AT_FDCWD)?;
        let find = |caller: &mut Caller| {
            let mut lookup = Lookup::new(caller)?;
            let place = lookup.place_from(Some(rustix::io::fcntl_dupfd_cloexec(&working_directory, 0)?), path)?;
            let directory = status_of(&place.directory, b"")?.id;
            Ok((place, lookup.is_steady_on(directory.device).then_some(directory)))
        };
        let (place, directory) = find(&mut self.caller)?;
        let claim = match directory.map(|_| self.claim_alone(&place)).transpose()?.flatten() {
            Some(alone) => alone,
            None => self.claim(&place)?,
        };
        let (start, path) = match claim.is_exclusive && find(&mut self.caller)?.1 == directory {
            true => (&working_directory, path),
            false => (&place.directory, &*place.last),
        };
        let taken = |error| if error == Errno::EXIST { Errno::ADDRINUSE } else { error };
        self.check_new_name(&place, &claim, &Entry::Special).map_err(taken)?;
        let address = SocketAddrUnix::new(path)?;
        self.caller.create_in_child(|| {
            if !path.starts_with(b"/") {
                fchdir(start)?;
            }
            // A directory on the way may be on another volume, where it can still be moved.
            let mut rules = Rules::handling(AccessFs::MakeSock.into()).ok_or(Errno::ACCESS)?;
            rules.allow(&place.directory, ".".as_ref()).and_then(|()| rules.enforce()).map_err(|_| Errno::ACCESS)?;
            bind(socket, &address)
        })?;
        self.note_created(&claim, &Entry::Special)
    }

    /// The type of a Unix socket that is not bound yet.
    fn kind_of_socket(&mut self, inode: u64) -> Result<SocketType> {
        let (sockets, inode) = (self.caller.read_in_proc(format_args!("net/unix"))?, inode.to_string());
        // The columns are: slot, references, protocol, flags, type, state, inode, and the path if there is one.
        let mut rows = sockets.lines().map(|line| line.split_ascii_whitespace().collect::<Vec<_>>());
        let row = rows.find(|row| row.len() == 7 && row[6] == inode).ok_or(Errno::INVAL)?;
        u32::from_str_radix(row[4], 16).map(SocketType::from_raw).map_err(|_| Errno::INVAL)
    }
}
