//! HTTP/1 messages, passed on as they came.
//!
//! Docker answers `attach` and `exec` by taking over the connection, with or without an upgrade, and its clients rely on
//! half-closed connections. No HTTP server keeps all that, so `httparse` reads the heads and chunks, and bytes are copied.

use std::io::{self, BufRead, Read, Write};

use httparse::{EMPTY_HEADER, Header, Status};

use crate::invalid;

/// As in Go's server.
const MAX_HEAD_BYTES: u64 = 1 << 20;
const MAX_HEADERS: usize = 256;
const MAX_CHUNK_LINE: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Length(u64),
    Chunked,
    /// Of a response only. The daemon reads no further request on this connection.
    UntilClosed,
}

pub struct Request {
    pub head: Vec<u8>,
    pub method: String,
    pub target: String,
    pub framing: Framing,
    pub expects_continue: bool,
    /// The client waits for the connection to end after the response.
    pub is_last: bool,
}

pub struct Response {
    pub head: Vec<u8>,
    pub status: u16,
    pub framing: Framing,
    pub is_last: bool,
}

impl Request {
    pub fn read(input: &mut impl BufRead) -> io::Result<Request> {
        let head = read_head(input)?;
        let mut headers = [EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        let is_whole = parsed.parse(&head).map_err(|cause| invalid(format!("a request is not HTTP/1: {cause}")))?;
        let (Status::Complete(_), Some(method), Some(target)) = (is_whole, parsed.method, parsed.path) else {
            return Err(invalid("a request is not HTTP/1"));
        };
        let framing = framing(parsed.headers)?.unwrap_or(Framing::Length(0));
        // Go ignores that header there, and would take the body for the next request.
        if framing == Framing::Chunked && parsed.version == Some(0) {
            return Err(invalid("an HTTP/1.0 request is in chunks"));
        }
        let (method, target) = (method.into(), target.into());
        let expects_continue = has(parsed.headers, "expect", "100-continue");
        let is_last = is_last(parsed.version, parsed.headers);
        Ok(Request { method, target, framing, expects_continue, is_last, head })
    }

    /// The whole request, with this for its body.
    pub fn with_body(&self, body: &[u8]) -> Vec<u8> {
        let is_replaced = |line: &[u8]| {
            let name = line.split(|byte| *byte == b':').next().unwrap_or_default();
            ["content-length", "transfer-encoding", "expect", "trailer"]
                .iter()
                .any(|old| name.eq_ignore_ascii_case(old.as_bytes()))
        };
        let lines =
            self.head.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_blank(line) && !is_replaced(line));
        let mut whole = lines.collect::<Vec<_>>().concat();
        whole.extend(format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes());
        whole.extend(body);
        whole
    }
}

impl Response {
    pub fn read(input: &mut impl BufRead, method: &str) -> io::Result<Response> {
        let head = read_head(input)?;
        let mut headers = [EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(&head).map_err(|cause| invalid(format!("a response is not HTTP/1: {cause}")))?;
        let status = parsed.code.unwrap_or_default();
        let framing = match status {
            101 => Framing::UntilClosed,
            100..200 | 204 | 304 => Framing::Length(0),
            _ if method == "HEAD" => Framing::Length(0),
            _ => framing(parsed.headers)?.unwrap_or(Framing::UntilClosed),
        };
        let is_last = framing == Framing::UntilClosed || is_last(parsed.version, parsed.headers);
        Ok(Response { status, framing, is_last, head })
    }

    /// Another response follows for the same request.
    pub fn is_interim(&self) -> bool {
        self.status < 200 && self.status != 101
    }
}

impl Framing {
    /// Copies a body as it is.
    pub fn pass(self, input: &mut impl BufRead, output: &mut impl Write) -> io::Result<()> {
        self.copy(input, output, true)
    }

    /// What a body holds, unless that is more than `limit` bytes.
    pub fn contents(self, input: &mut impl BufRead, limit: u64) -> io::Result<Vec<u8>> {
        let (mut limited, mut contents) = (input.take(limit), Vec::new());
        match self.copy(&mut limited, &mut contents, false) {
            Err(_) if limited.limit() == 0 => Err(invalid(format!("a message is over {} MiB long", limit >> 20))),
            copied => copied.map(|()| contents),
        }
    }

    fn copy(self, input: &mut impl BufRead, output: &mut impl Write, keeps_chunks: bool) -> io::Result<()> {
        let length = match self {
            Framing::Length(length) => length,
            Framing::UntilClosed => u64::MAX,
            Framing::Chunked => return copy_chunks(input, output, keeps_chunks),
        };
        let mut rest = input.take(length);
        loop {
            // Each piece goes out at once, since it may be a line of a log or a keystroke.
            let piece = rest.fill_buf()?;
            let copied = output.write_all(piece).map(|()| piece.len())?;
            match copied {
                0 if self == Framing::UntilClosed || rest.limit() == 0 => return Ok(()),
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                _ => rest.consume(copied),
            }
        }
    }
}

/// The lines around each chunk are written afresh, so that the daemon cannot read them differently.
fn copy_chunks(input: &mut impl BufRead, output: &mut impl Write, keeps_chunks: bool) -> io::Result<()> {
    loop {
        let Ok(Status::Complete((_, size))) = httparse::parse_chunk_size(&read_line(input, MAX_CHUNK_LINE)?) else {
            return Err(invalid("a chunk has no size"));
        };
        if size == 0 {
            // Docker's API has no trailers.
            while !is_blank(&read_line(input, MAX_CHUNK_LINE)?) {}
            return output.write_all(if keeps_chunks { b"0\r\n\r\n" } else { b"" });
        }
        if keeps_chunks {
            output.write_all(format!("{size:x}\r\n").as_bytes())?;
        }
        Framing::Length(size).pass(input, output)?;
        if !is_blank(&read_line(input, MAX_CHUNK_LINE)?) {
            return Err(invalid("a chunk is longer than it says"));
        }
        output.write_all(if keeps_chunks { b"\r\n" } else { b"" })?;
    }
}

fn read_head(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    loop {
        let line = read_line(input, MAX_HEAD_BYTES - head.len() as u64)?;
        match (is_blank(&line), head.is_empty()) {
            (true, true) => {}
            (true, false) => return Ok([head, line].concat()),
            (false, _) => head.extend(line),
        }
    }
}

fn read_line(input: &mut impl BufRead, limit: u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    match input.take(limit).read_until(b'\n', &mut line)? as u64 {
        _ if line.ends_with(b"\n") => Ok(line),
        length if length == limit => Err(invalid("the head of a message or of a chunk is too long")),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

fn is_blank(line: &[u8]) -> bool {
    matches!(line, b"\r\n" | b"\n")
}

fn values<'a>(headers: &'a [Header], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value.trim_ascii())
}

fn has(headers: &[Header], name: &str, token: &str) -> bool {
    let mut tokens = values(headers, name).flat_map(|value| value.split(|byte| *byte == b','));
    tokens.any(|given| given.trim_ascii().eq_ignore_ascii_case(token.as_bytes()))
}

fn is_last(minor_version: Option<u8>, headers: &[Header]) -> bool {
    has(headers, "connection", "close") || minor_version == Some(0) && !has(headers, "connection", "keep-alive")
}

/// Whatever two readers could take in different ways is an error.
fn framing(headers: &[Header]) -> io::Result<Option<Framing>> {
    let all = |name| values(headers, name).collect::<Vec<_>>();
    let length = |text: &[u8]| str::from_utf8(text).ok().filter(|text| !text.starts_with('+'))?.parse().ok();
    match (&all("transfer-encoding")[..], &all("content-length")[..]) {
        ([], []) => Ok(None),
        ([coding], []) if coding.eq_ignore_ascii_case(b"chunked") => Ok(Some(Framing::Chunked)),
        ([], [text]) if let Some(length) = length(text) => Ok(Some(Framing::Length(length))),
        _ => Err(invalid("the length of a message is unclear")),
    }
}
