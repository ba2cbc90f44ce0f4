//! One D-Bus message, with the descriptors that travel with it.

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

use super::wire::Reader;
use crate::invalid;

/// The specification's limit, and the kernel's.
const MAX_LENGTH: usize = 128 << 20;
const MAX_DESCRIPTORS: usize = 253;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));
/// Up to and including the length of the header's fields.
const FIXED_BYTES: usize = 16;
const METHOD_CALL: u8 = 1;
const ERROR: u8 = 3;
const NO_REPLY_EXPECTED: u8 = 1;
const NO_AUTO_START: u8 = 2;
const PATH: u8 = 1;
const MEMBER: u8 = 3;
const ERROR_NAME: u8 = 4;
const REPLY_SERIAL: u8 = 5;
const DESTINATION: u8 = 6;
const SENDER: u8 = 7;
const SIGNATURE: u8 = 8;

#[derive(Default)]
pub struct Message {
    bytes: Vec<u8>,
    descriptors: Vec<OwnedFd>,
}

pub struct Header<'a> {
    pub is_call: bool,
    pub expects_reply: bool,
    pub serial: u32,
    /// These four are empty if they are absent.
    pub destination: &'a str,
    pub path: &'a str,
    pub member: &'a str,
    pub signature: &'a str,
    pub body: Reader<'a>,
}

impl Message {
    pub fn receive(socket: &UnixStream) -> io::Result<Message> {
        let mut message = Message::default();
        message.fill(socket, FIXED_BYTES)?;
        let number = |position| Reader::at(&message.bytes, position).number().map(|number| number as usize);
        let length = number(4).zip(number(12)).map(|(body, fields)| FIXED_BYTES + fields.next_multiple_of(8) + body);
        // Version 2 is laid out differently.
        let length = length.filter(|length| *length <= MAX_LENGTH && message.bytes[3] == 1);
        message.fill(socket, length.ok_or_else(malformed)?).map(|()| message)
    }

    /// Reads no further, or the next message's descriptors would be taken too.
    fn fill(&mut self, socket: &UnixStream, length: usize) -> io::Result<()> {
        let mut filled = self.bytes.len();
        self.bytes.resize(length, 0);
        while filled < length {
            let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let mut rest = [IoSliceMut::new(&mut self.bytes[filled..])];
            match retry_on_intr(|| recvmsg(socket, &mut rest, &mut control, RecvFlags::CMSG_CLOEXEC))?.bytes {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                received => filled += received,
            }
            for received in control.drain() {
                if let RecvAncillaryMessage::ScmRights(descriptors) = received {
                    self.descriptors.extend(descriptors);
                }
            }
        }
        Ok(())
    }

    pub fn send(&self, mut socket: &UnixStream) -> io::Result<()> {
        let descriptors: Vec<_> = self.descriptors.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(&descriptors)) {
            return Err(malformed());
        }
        let sent = retry_on_intr(|| sendmsg(socket, &[IoSlice::new(&self.bytes)], &mut control, SendFlags::NOSIGNAL))?;
        socket.write_all(&self.bytes[sent..])
    }

    pub fn header(&self) -> io::Result<Header<'_>> {
        let mut reader = Reader::at(&self.bytes, 8);
        let serial = reader.number().ok_or_else(malformed)?;
        let [mut destination, mut path, mut member, mut signature] = [None; 4];
        let read = reader.each_structure(|field| {
            let (slot, kind) = match field.byte()? {
                DESTINATION => (&mut destination, "s"),
                PATH => (&mut path, "o"),
                MEMBER => (&mut member, "s"),
                SIGNATURE => (&mut signature, "g"),
                _ => return field.skip_variant(),
            };
            let is_sound = field.signature()? == kind && slot.is_none();
            *slot = Some(if kind == "g" { field.signature()? } else { field.string()? });
            is_sound.then_some(())
        });
        read.ok_or_else(malformed)?;
        reader.align(8);
        Ok(Header {
            is_call: self.bytes[1] == METHOD_CALL,
            expects_reply: self.bytes[2] & NO_REPLY_EXPECTED == 0,
            serial,
            destination: destination.unwrap_or_default(),
            path: path.unwrap_or_default(),
            member: member.unwrap_or_default(),
            signature: signature.unwrap_or_default(),
            body: reader,
        })
    }

    /// It then reaches only a service that is running.
    pub fn forbid_activation(&mut self) {
        self.bytes[2] |= NO_AUTO_START;
    }

    /// The same call, to another object.
    pub fn redirect(&mut self, path: &str) -> io::Result<()> {
        let (mut reader, mut fields) = (Reader::at(&self.bytes, 12), Vec::new());
        let read = reader.each_structure(|field| {
            let (start, code) = (field.position, field.byte()?);
            field
                .skip_variant()
                .map(|()| fields.extend((code != PATH).then(|| self.bytes[start..field.position].to_vec())))
        });
        read.ok_or_else(malformed)?;
        reader.align(8);
        fields.push(field(PATH, b'o', &string(self.bytes[0], path)));
        self.bytes = assemble(&self.bytes[..12], &fields, &self.bytes[reader.position..]);
        Ok(())
    }

    /// The answer that a bus gives to a call that its policy forbids.
    pub fn access_denied(serial: u32, reason: &str) -> Message {
        let fields = [
            field(ERROR_NAME, b's', &string(b'l', "org.freedesktop.DBus.Error.AccessDenied")),
            field(REPLY_SERIAL, b'u', &serial.to_le_bytes()),
            field(SENDER, b's', &string(b'l', "org.freedesktop.DBus")),
            field(SIGNATURE, b'g', b"\x01s\0"),
        ];
        let body = string(b'l', reason);
        let start = [[b'l', ERROR, NO_REPLY_EXPECTED, 1], number(b'l', body.len()), u32::MAX.to_le_bytes()];
        Message { bytes: assemble(start.as_flattened(), &fields, &body), descriptors: Vec::new() }
    }
}

/// `start` is the header up to the length of its fields.
fn assemble(start: &[u8], fields: &[Vec<u8>], body: &[u8]) -> Vec<u8> {
    let pad = |bytes: &mut Vec<u8>| bytes.resize(bytes.len().next_multiple_of(8), 0);
    let mut joined = Vec::new();
    for field in fields {
        pad(&mut joined);
        joined.extend(field);
    }
    let length = number(start[0], joined.len());
    pad(&mut joined);
    [start, &length, &joined, body].concat()
}

fn field(code: u8, kind: u8, value: &[u8]) -> Vec<u8> {
    [&[code, 1, kind, 0], value].concat()
}

fn string(byte_order: u8, text: &str) -> Vec<u8> {
    [&number(byte_order, text.len()), text.as_bytes(), b"\0"].concat()
}

fn number(byte_order: u8, value: usize) -> [u8; 4] {
    if byte_order == b'l' { (value as u32).to_le_bytes() } else { (value as u32).to_be_bytes() }
}

fn malformed() -> io::Error {
    invalid("a D-Bus message is malformed, or over 128 MiB long")
}
