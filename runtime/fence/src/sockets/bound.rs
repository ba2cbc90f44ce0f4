//! The Unix sockets that have an address, from `sock_diag(7)`. Only that tells which socket is behind a file.

use std::io;

use rustix::buffer::spare_capacity;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// `TCP_CLOSE` and `TCP_LISTEN`: bound, and perhaps about to listen.
const STATES: u32 = 1 << 7 | 1 << 10;
/// `UDIAG_SHOW_NAME`, `UDIAG_SHOW_VFS` and `UDIAG_SHOW_UID`, and the attributes that answer them.
const SHOWN: u32 = 0x1 | 0x2 | 0x40;
const NAME: u16 = 0;
const FILE: u16 = 1;
const USER: u16 = 7;
/// Of `struct nlmsghdr`, and of `struct unix_diag_msg` behind it.
const HEADER: usize = 16;

#[derive(Default)]
pub struct BoundSocket {
    /// As `/proc/PID/fd` shows it.
    pub inode: u32,
    pub is_stream: bool,
    /// What it was bound to, wherever its file is now. An abstract name has a leading NUL.
    pub name: Vec<u8>,
    /// The low half of its file's inode number.
    pub file_inode: Option<u32>,
    /// That file's device, which on btrfs and overlays is not the one that `stat` gives.
    pub file_device: u64,
    pub user: u32,
}

/// Those of this network namespace.
pub fn bound_sockets() -> io::Result<Vec<BoundSocket>> {
    let kernel = socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?;
    // `struct nlmsghdr`, and `struct unix_diag_req` behind it.
    let mut request = [0; 40];
    request[..4].copy_from_slice(&40u32.to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    request[16] = libc::AF_UNIX as u8;
    request[20..24].copy_from_slice(&STATES.to_ne_bytes());
    request[28..32].copy_from_slice(&SHOWN.to_ne_bytes());
    send(&kernel, &request, SendFlags::empty())?;

    let (mut sockets, mut buffer) = (Vec::new(), Vec::with_capacity(32 << 10));
    loop {
        buffer.clear();
        recv(&kernel, spare_capacity(&mut buffer), RecvFlags::empty())?;
        for message in records(&buffer, |message| word(message, 0)) {
            match half_word(message, 4) {
                Some(SOCK_DIAG_BY_FAMILY) => sockets.extend(parse(message).filter(|socket| !socket.name.is_empty())),
                // The end and a failure both carry an error number.
                _ => match word(message, HEADER).ok_or(io::ErrorKind::InvalidData)? as i32 {
                    0 => return Ok(sockets),
                    error => return Err(io::Error::from_raw_os_error(-error)),
                },
            }
        }
    }
}

fn parse(message: &[u8]) -> Option<BoundSocket> {
    let is_stream = i32::from(*message.get(HEADER + 1)?) == libc::SOCK_STREAM;
    let mut socket = BoundSocket { inode: word(message, HEADER + 4)?, is_stream, ..BoundSocket::default() };
    for attribute in records(message.get(2 * HEADER..)?, |attribute| half_word(attribute, 0).map(u32::from)) {
        match (half_word(attribute, 2)?, &attribute[4..]) {
            (NAME, name @ [0, ..] | [name @ .., 0] | name) => socket.name = name.to_vec(),
            (FILE, file) => {
                let device = word(file, 4)?;
                (socket.file_inode, socket.file_device) =
                    (word(file, 0), libc::makedev(device >> 20, device & 0xf_ffff));
            }
            (USER, user) => socket.user = word(user, 0)?,
            _ => {}
        }
    }
    Some(socket)
}

/// Each starts with its length, and is padded to four bytes.
fn records(mut rest: &[u8], length_of: fn(&[u8]) -> Option<u32>) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let record = rest.get(..length_of(rest).filter(|length| *length >= 4)? as usize)?;
        rest = rest.get(record.len().next_multiple_of(4)..).unwrap_or_default();
        Some(record)
    })
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

fn half_word(bytes: &[u8], offset: usize) -> Option<u16> {
    bytes.get(offset..)?.first_chunk().copied().map(u16::from_ne_bytes)
}
