//! What the kernel tells of other processes' sockets, and connections of our own to them.

mod bound;

use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

pub use bound::{BoundSocket, bound_sockets};
use rustix::io::{Errno, Result};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{
    AddressFamily, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType, connect, getpeername, socket_with,
};

use crate::judge::Address;

/// How long a connection of ours waits for room in a server's queue. Its caller cannot be interrupted meanwhile.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// Connects to the address with this process's own ids.
pub fn dial(address: Address) -> Result<OwnedFd> {
    let target: SocketAddrAny = match address {
        Address::File(file) => SocketAddrUnix::new(format!("/proc/thread-self/fd/{}", file.as_raw_fd()))?.into(),
        Address::Abstract(name) => SocketAddrUnix::new_abstract_name(&name[1..])?.into(),
        Address::Network(address) => address.into(),
    };
    let socket = stream(family_of(address))?;
    set_socket_timeout(&socket, Timeout::Send, Some(PATIENCE))?;
    connect(&socket, &target)?;
    set_socket_timeout(&socket, Timeout::Send, None).map(|()| socket)
}

/// The process that listens at the other end, if it is in our process namespace, and the name that it bound.
#[expect(unsafe_code, reason = "rustix assumes that the process has an id here")]
pub fn peer_of(connection: &OwnedFd) -> Result<(Option<u32>, Vec<u8>)> {
    let (mut peer, mut size) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the kernel fills in `peer`, whose size it is given.
    if unsafe {
        libc::getsockopt(connection.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    } != 0
    {
        return Err(Errno::NOTCONN);
    }
    let address = SocketAddrUnix::try_from(getpeername(connection)?.ok_or(Errno::NOTCONN)?)?;
    let name = address.path_bytes().map(<[u8]>::to_vec).or_else(|| Some([b"\0", address.abstract_name()?].concat()));
    Ok((Some(peer.pid as u32).filter(|id| *id != 0), name.unwrap_or_default()))
}

pub(crate) fn stream(family: AddressFamily) -> Result<OwnedFd> {
    socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)
}

pub(crate) fn family_of(address: Address) -> AddressFamily {
    match address {
        Address::Network(SocketAddr::V4(_)) => AddressFamily::INET,
        Address::Network(SocketAddr::V6(_)) => AddressFamily::INET6,
        Address::File(_) | Address::Abstract(_) => AddressFamily::UNIX,
    }
}
