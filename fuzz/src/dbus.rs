//! A D-Bus message is passed on byte for byte, a redirection changes only its path, and a refusal can be read.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use lane_guard_relay::dbus::message::{Header, Message};
use lane_guard_relay::dbus::systemd::{new_scope, refusal};

/// Less than a socket holds.
const MAX_LENGTH: usize = 16 << 10;

fn received(bytes: &[u8]) -> Option<Message> {
    let (mut client, relay) = UnixStream::pair().unwrap();
    client.write_all(bytes).unwrap();
    drop(client);
    Message::receive(&relay).ok()
}

fn sent(message: &Message) -> Vec<u8> {
    let ((relay, mut daemon), mut bytes) = (UnixStream::pair().unwrap(), Vec::new());
    message.send(&relay).unwrap();
    drop(relay);
    daemon.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Sets the length of the body to what is there, since hardly any mutation would get it right.
fn with_true_length(input: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, is_little) = (input.to_vec(), *input.first()? == b'l');
    let ordered = |number: u32| if is_little { number.to_le() } else { number.to_be() };
    let fields = ordered(u32::from_ne_bytes(*input.get(12..)?.first_chunk()?)) as usize;
    let body = input.len().checked_sub(16 + fields.next_multiple_of(8))?;
    bytes[4..8].copy_from_slice(&ordered(body as u32).to_ne_bytes());
    Some(bytes).filter(|bytes| bytes.len() <= MAX_LENGTH)
}

fn all_but_path(header: &Header) -> String {
    let Header { is_call, expects_reply, serial, destination, member, signature, .. } = header;
    format!("{:?}", (is_call, expects_reply, serial, destination, member, signature, new_scope(header)))
}

pub fn run(input: &[u8]) -> bool {
    let Some(bytes) = with_true_length(input) else { return false };
    let Some(mut message) = received(&bytes) else { return false };
    assert_eq!(sent(&message), bytes);
    let Ok(header) = message.header() else { return false };
    if let Some(reason) = refusal(&header) {
        let denial = received(&sent(&Message::access_denied(header.serial, &reason))).unwrap();
        assert_eq!(denial.header().unwrap().body.string(), Some(&*reason));
    }
    let (before, body) = (all_but_path(&header), &bytes[header.body.position..]);
    message.redirect("/org/freedesktop/systemd1/unit/a").unwrap();
    let redirected = sent(&message);
    let message = received(&redirected).unwrap();
    let header = message.header().unwrap();
    assert_eq!((header.path, all_but_path(&header)), ("/org/freedesktop/systemd1/unit/a", before));
    assert_eq!(&redirected[header.body.position..], body);
    if header.is_call && header.member == "Start" {
        assert!(refusal(&header).is_some());
    }
    true
}

struct Writer {
    bytes: Vec<u8>,
    is_little: bool,
}

impl Writer {
    fn align(&mut self, size: usize) -> &mut Self {
        self.bytes.resize(self.bytes.len().next_multiple_of(size), 0);
        self
    }

    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend(bytes);
        self
    }

    fn encoded(&self, number: usize) -> [u8; 4] {
        if self.is_little { (number as u32).to_le_bytes() } else { (number as u32).to_be_bytes() }
    }

    fn number(&mut self, number: usize) -> &mut Self {
        let encoded = self.encoded(number);
        self.align(4).raw(&encoded)
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.number(text.len()).raw(text.as_bytes()).raw(&[0])
    }

    fn signature(&mut self, text: &str) -> &mut Self {
        self.raw(&[text.len() as u8]).raw(text.as_bytes()).raw(&[0])
    }

    fn structures(&mut self, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let place = self.number(0).bytes.len() - 4;
        let start = self.align(8).bytes.len();
        let length = fill(self).bytes.len() - start;
        let length = self.encoded(length);
        self.bytes[place..place + 4].copy_from_slice(&length);
        self
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let call = |is_little, member, property| {
        let mut writer = Writer { bytes: vec![if is_little { b'l' } else { b'B' }, 1, 0, 1], is_little };
        writer.number(0).number(7).structures(|fields| {
            fields.raw(&[1]).signature("o").string("/org/freedesktop/systemd1");
            fields.align(8).raw(&[3]).signature("s").string(member);
            fields.align(8).raw(&[6]).signature("s").string("org.freedesktop.systemd1");
            fields.align(8).raw(&[9]).signature("(yv)").align(8).raw(&[1]).signature("u").number(0);
            fields.align(8).raw(&[8]).signature("g").signature("ssa(sv)a(sa(sv))")
        });
        writer.align(8).string("a-1.scope").string("fail");
        writer.structures(|properties| properties.string(property).signature("au").number(4).number(9));
        writer.structures(|others| others);
        writer.bytes
    };
    let calls = [("StartTransientUnit", "PIDs"), ("StartTransientUnit", "ExecStart"), ("Start", ""), ("GetUnit", "")];
    calls
        .iter()
        .flat_map(|(member, property)| [true, false].map(|is_little| call(is_little, *member, *property)))
        .collect()
}
