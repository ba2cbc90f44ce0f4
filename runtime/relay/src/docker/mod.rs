//! Docker's API. Requests pass one at a time, so that each is seen, until the daemon takes the connection over.

mod closed;
pub mod container;
mod explain;
pub mod extra_mounts;
pub mod http;
mod json;
mod open_part;
pub mod requests;
pub mod rewrite;
mod ways_out;

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread::ScopedJoinHandle;

use lane_guard_enforce::fence::{Refused, RelayConfig};
use lane_guard_fence::best_effort;
use lane_guard_guard::explain_refused;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Value, json};

use crate::{invalid, tell};
use container::Container;
use explain::Watched;
use http::{Framing, Request, Response};
use requests::{Passed, RequestKind};

const BUFFER_BYTES: usize = 128 << 10;
const MAX_JSON_BYTES: u64 = 16 << 20;

/// Why a request does not pass.
pub enum Denial {
    /// With the words that go before the path.
    Closed(String, Box<Refused>),
    Other(String),
}

impl<T: std::fmt::Display> From<T> for Denial {
    fn from(cause: T) -> Denial {
        Denial::Other(cause.to_string())
    }
}

impl Denial {
    /// Logs and tells it, and gives the daemon's kind of answer.
    fn report(self, config: &RelayConfig) -> String {
        let reason = match self {
            Denial::Closed(action, refused) => {
                config.log_refused_write(&refused);
                explain_refused(&action, &refused)
            }
            Denial::Other(cause) => {
                config.log_refusal();
                format!(
                    "lane-guard: the fence refused a request to Docker: {}.",
                    cause.replace(char::is_control, "\u{fffd}")
                )
            }
        };
        tell(&reason);
        let body = json!({ "message": reason }).to_string() + "\n";
        format!(
            "HTTP/1.1 403 Forbidden\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    }
}

/// The connection to the daemon, on which we ask our own questions between the client's requests.
pub struct Daemon<'a>(pub BufReader<&'a UnixStream>);

impl Daemon<'_> {
    /// `None` if there is no such object.
    fn inspect(&mut self, kind: &str, name: &str, suffix: &str) -> Result<Option<Value>, Denial> {
        const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'/');
        let escaped = percent_encoding::utf8_percent_encode(name.trim_start_matches('/'), ESCAPED);
        self.get(&format!("/{kind}/{escaped}{suffix}"))
    }

    fn get(&mut self, target: &str) -> Result<Option<Value>, Denial> {
        self.0.get_mut().write_all(format!("GET {target} HTTP/1.1\r\nHost: docker\r\n\r\n").as_bytes())?;
        let response = Response::read(&mut self.0, "GET")?;
        let body = response.framing.contents(&mut self.0, MAX_JSON_BYTES)?;
        match response.status {
            200 => Ok(Some(serde_json::from_slice(&body)?)),
            404 => Ok(None),
            status => Err(format!("the daemon answers {status} when asked for `{target}`").into()),
        }
    }

    fn container(&mut self, name: &str) -> Result<Option<Container>, Denial> {
        self.inspect("containers", name, "/json")?.map(|details| Container::existing(&details, self)).transpose()
    }

    /// True if the connection is now a stream of the daemon's own.
    fn pass_response(&mut self, method: &str, mut client: impl Write, on_takeover: impl Fn()) -> io::Result<bool> {
        loop {
            let response = Response::read(&mut self.0, method)?;
            if response.framing == Framing::UntilClosed {
                on_takeover();
            }
            client.write_all(&response.head)?;
            response.framing.pass(&mut self.0, &mut client)?;
            if !response.is_interim() {
                return Ok(response.is_last);
            }
        }
    }
}

pub fn relay(config: &RelayConfig, mut client: &UnixStream, socket: &UnixStream) -> io::Result<()> {
    let mut requests = BufReader::with_capacity(BUFFER_BYTES, client);
    let mut daemon = Daemon(BufReader::with_capacity(BUFFER_BYTES, socket));
    loop {
        let mut request = Request::read(&mut requests)?;
        let kind = RequestKind::of(&request);
        let mut output = Watched { client, config, container: None };
        if kind != RequestKind::None {
            let mut body = None;
            if kind.is_in_body() {
                if request.expects_continue {
                    client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
                }
                body = Some(request.framing.contents(&mut requests, MAX_JSON_BYTES)?);
                request.framing = Framing::Length(0);
            }
            match kind.check(config, &mut daemon, body) {
                Ok(Passed { body, container }) => {
                    request.head = body.map(|body| request.with_body(&body)).unwrap_or(request.head);
                    output.container = container;
                }
                Err(denial) => {
                    let answer = denial.report(config);
                    // Most clients read nothing until they have sent it all.
                    if !request.expects_continue {
                        request.framing.pass(&mut requests, &mut io::sink())?;
                    }
                    client.write_all(answer.as_bytes())?;
                    if request.is_last || request.expects_continue {
                        return Ok(());
                    }
                    continue;
                }
            }
        }
        if !exchange(&request, &mut requests, &mut daemon, output)? {
            return Ok(());
        }
    }
}

/// Passes a request and its response, which may begin before that has ended. False if the connection is over.
fn exchange(
    request: &Request,
    requests: &mut BufReader<&UnixStream>,
    daemon: &mut Daemon,
    output: impl Write + Send,
) -> io::Result<bool> {
    let (client, mut socket) = (*requests.get_ref(), *daemon.0.get_ref());
    let (takeover, is_taken_over) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        let response = scope.spawn(move || {
            let is_last = daemon.pass_response(&request.method, output, || best_effort(takeover.send(())));
            if !matches!(is_last, Ok(false)) {
                best_effort(client.shutdown(Shutdown::Write));
            }
            is_last
        });
        let mut pass_request = || {
            socket.write_all(&request.head)?;
            request.framing.pass(requests, &mut socket)?;
            // What comes next is either the next request, or input for a container.
            if requests.fill_buf()?.is_empty() {
                return Ok(false);
            }
            match is_taken_over.recv() {
                Ok(()) => Framing::UntilClosed.pass(requests, &mut socket).map(|()| false),
                Err(_) => Ok(true),
            }
        };
        let has_more: io::Result<bool> = pass_request();
        if !matches!(has_more, Ok(true)) {
            best_effort(socket.shutdown(Shutdown::Write));
            await_hangup(client, &response);
            best_effort(socket.shutdown(Shutdown::Both));
        }
        let is_last = response.join().map_err(|_| invalid("the relay failed"))?;
        Ok(has_more? && !is_last?)
    })
}

/// A client that has finished writing may still be reading, and a daemon with nothing to say would keep us for ever.
fn await_hangup<T>(client: &UnixStream, response: &ScopedJoinHandle<T>) {
    const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
    while !response.is_finished() && poll(&mut [PollFd::new(client, PollFlags::empty())], Some(&TICK)) == Ok(0) {}
}
