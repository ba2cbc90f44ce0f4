//! `connect`, by which a command can hand work to a process outside the fence.
//!
//! A server is shown the ids of the process that connects. So the caller makes each connection that is let through,
//! and unlike a write, one whose address changes after it was judged is not stopped.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{FileType, OFlags, fcntl_setfl};
use rustix::io::{Errno, Result};
use rustix::net::sockopt::{Timeout, set_socket_timeout, socket_peercred, socket_type};
use rustix::net::{
    AddressFamily, SocketAddrUnix, SocketFlags, SocketType, accept_with, bind, connect, getpeername, getsockname,
    listen,
};

use super::super::listener::{Reply, errno_of};
use super::super::lookup::Lookup;
use super::Server;
use super::launch::spawn_helper;
use super::sockets::Written;
use crate::judge::{Address, Route};
use crate::sockets::{PATIENCE, dial, family_of, stream};

impl Server {
    pub(super) fn connect(&mut self, number: i32, address: u64, length: u32) -> Result<Reply> {
        let Some(written) = self.socket_address(address, length)? else { return Ok(Reply::Continue) };
        let file;
        let address = match &written {
            Written::Network(address) => Address::Network(*address),
            Written::Unix(name) if name.starts_with(b"\0") => Address::Abstract(name),
            Written::Unix(path) => {
                let mut lookup = Lookup::new(&mut self.caller)?;
                let place = lookup.place(libc::AT_FDCWD, path)?;
                file = lookup.find(place, true)?.existing()?;
                if file.kind() != FileType::Socket {
                    return Ok(Reply::Continue);
                }
                Address::File(file.handle.as_fd())
            }
        };
        self.caller.act_as_supervisor()?;
        let caller = &mut self.caller;
        let mut dial = || Ok(caller.with_its_effective_ids(|| dial(address))?);
        match self.judge.route(self.origin, address, &mut dial).map_err(|error| errno_of(&error))? {
            Route::Direct => Ok(Reply::Continue),
            Route::HangUp => Ok(self.intercept(number, address)?.map_or(Reply::Continue, |_| Reply::Value(0))),
            Route::Relay { mut program, on_failure } => {
                let Some(ours) = self.intercept(number, address)? else { return Ok(Reply::Continue) };
                self.caller.act_as_supervisor()?;
                spawn_helper(program.stdin(ours), None).map_err(on_failure).map_err(|()| Errno::ACCESS)?;
                Ok(Reply::Value(0))
            }
        }
    }

    /// Connects the caller's socket to one of ours, and gives that. `None` unless it is a stream.
    fn intercept(&mut self, number: i32, address: Address) -> Result<Option<OwnedFd>> {
        let (theirs, is_copy) = match self.caller.copy_from_process(number) {
            Err(Errno::BADF) => return Err(Errno::BADF),
            Ok(theirs) => (theirs, true),
            // Inside Docker that is refused, so the caller gets a new socket in place of its own.
            Err(_) => (stream(family_of(address))?, false),
        };
        if socket_type(&theirs)? != SocketType::STREAM {
            return Ok(None);
        }
        let listener = listen_privately(address)?;
        match connect(&theirs, &getsockname(&listener)?) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(error) => return Err(error),
        }
        let ours = accept_with(&listener, SocketFlags::CLOEXEC)?;
        // Any user could have connected first.
        let is_theirs = match address {
            Address::Network(_) => getpeername(&ours)? == Some(getsockname(&theirs)?),
            _ => socket_peercred(&ours)?.pid == rustix::process::getpid(),
        };
        if !is_theirs {
            return Err(Errno::CONNRESET);
        }
        if !is_copy {
            let flags = self.caller.flags_of(number)?;
            fcntl_setfl(&theirs, flags & OFlags::NONBLOCK)?;
            self.shared.listener.give(self.id, theirs.as_fd(), Some(number), flags.contains(OFlags::CLOEXEC))?;
        }
        // A connection that was accepted inherits its listener's timeout.
        set_socket_timeout(&ours, Timeout::Recv, None).map(|()| Some(ours))
    }
}

/// At an address of the same family that the kernel picks.
fn listen_privately(like: Address) -> Result<OwnedFd> {
    let listener = match like {
        Address::Network(address) => {
            let host: IpAddr = match address.ip() {
                IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                IpAddr::V6(host) if host.to_ipv4_mapped().is_some() => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
                IpAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            };
            TcpListener::bind(SocketAddr::new(host, 0)).map_err(|error| errno_of(&error))?.into()
        }
        _ => {
            let listener = stream(AddressFamily::UNIX)?;
            bind(&listener, &SocketAddrUnix::new_unnamed())?;
            listen(&listener, 1).map(|()| listener)?
        }
    };
    set_socket_timeout(&listener, Timeout::Recv, Some(PATIENCE)).map(|()| listener)
}
