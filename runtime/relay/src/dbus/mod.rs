//! D-Bus, to a bus or straight to systemd. Every message passes as it is, unless it would start a program.

mod activation;
pub mod message;
pub mod systemd;
mod wire;

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use lane_guard_enforce::fence::RelayConfig;
use lane_guard_fence::best_effort;
use rustix::io::ioctl_fionread;

use crate::{invalid, tell, tell_on_failure};
use activation::OwnServices;
use message::Message;

/// As in dbus-daemon.
const MAX_LINE_LENGTH: usize = 16 << 10;

pub fn relay(config: &RelayConfig, client: &UnixStream, daemon: &UnixStream) -> io::Result<()> {
    authenticate(client, daemon)?;
    let writer = Mutex::new(client);
    let answer = |message: Message| message.send(&writer.lock().unwrap_or_else(PoisonError::into_inner));
    let pass_answers = || -> io::Result<()> {
        loop {
            answer(Message::receive(daemon)?)?;
        }
    };
    let (services, mut own_unit) = (OwnServices::of(config.process), None);
    let mut pass_calls = || loop {
        let mut message = Message::receive(client)?;
        let header = message.header()?;
        let started = header.body.clone().string().filter(|_| header.member == "StartServiceByName");
        let own_service = started.filter(|name| services.include(name)).map(not_activated);
        if let Some(reason) = systemd::refusal(&header).or(own_service) {
            config.log_refusal();
            tell(&reason);
            if header.expects_reply {
                answer(Message::access_denied(header.serial, &reason))?;
            }
            continue;
        }
        own_unit = systemd::new_scope(&header).or(own_unit.take());
        let unit = own_unit.as_ref().filter(|_| header.path == systemd::OWN_UNIT);
        if services.include(header.destination) {
            tell_on_failure(&not_activated(header.destination));
            message.forbid_activation();
        }
        unit.map(|unit| message.redirect(unit)).transpose()?;
        message.send(daemon)?;
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            best_effort(pass_answers());
            best_effort(client.shutdown(Shutdown::Both));
        });
        let ending = pass_calls();
        best_effort(daemon.shutdown(Shutdown::Both));
        ending
    })
}

fn not_activated(name: &str) -> String {
    format!(
        "lane-guard: the bus may not start `{}` for this command, since the service's file is the user's own and it \
         would run outside the fence. Start the service yourself.",
        name[..name.floor_char_boundary(255)].escape_debug()
    )
}

/// Follows the exchange, so that both we and the daemon know at which byte messages begin.
fn authenticate(mut client: &UnixStream, mut daemon: &UnixStream) -> io::Result<()> {
    let mut lines = vec![0];
    client.read_exact(&mut lines)?;
    if lines != [0] {
        return Err(invalid("the client does not speak D-Bus"));
    }
    let (mut unanswered, mut is_accepted) = (0, false);
    loop {
        let line = read_line(client)?;
        let is_last = line.starts_with(b"BEGIN");
        lines.extend(&line);
        unanswered += usize::from(!is_last);
        // Lines that came together go on together: systemd overlooks a message that it reads along with `BEGIN`.
        if !is_last && lines.len() < MAX_LINE_LENGTH && ioctl_fionread(client)? > 0 {
            continue;
        }
        daemon.write_all(&std::mem::take(&mut lines))?;
        for _ in 0..std::mem::take(&mut unanswered) {
            let reply = read_line(daemon)?;
            is_accepted = reply.starts_with(b"OK ") || is_accepted && !reply.starts_with(b"REJECTED");
            lines.extend(reply);
        }
        client.write_all(&std::mem::take(&mut lines))?;
        match is_last {
            true if is_accepted && line == b"BEGIN\r\n" => return Ok(()),
            true => return Err(invalid("the client was not authenticated")),
            false => {}
        }
    }
}

/// Unbuffered, since the bytes behind it may carry descriptors.
fn read_line(mut socket: &UnixStream) -> io::Result<Vec<u8>> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while !line.ends_with(b"\r\n") {
        if line.len() == MAX_LINE_LENGTH {
            return Err(invalid("a line of D-Bus authentication is over 16 KiB long"));
        }
        socket.read_exact(&mut byte)?;
        line.extend(byte);
    }
    Ok(line)
}
