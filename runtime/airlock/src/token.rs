//! The bearer token that a gate, or the proxy in front of it, demands.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use lane_guard_table::Gate;

use crate::{Blocked, Reason, digest};

const MAX_LENGTH: usize = 16 * 1024;

/// Has neither `Debug` nor `Display`, so that it cannot slip into a message.
pub struct Token(String);

impl Token {
    /// The variable wins if it is set and the gate names a file as well.
    pub fn of(gate: &Gate) -> Result<Option<Token>, Blocked> {
        let variable = gate.token_env.as_ref().map(|name| (name, std::env::var(name).unwrap_or_default()));
        match (variable, &gate.token_file) {
            (Some((name, text)), file) if !text.is_empty() || file.is_none() => {
                Token::parse(&format!("the variable {name}"), Ok(text)).map(Some)
            }
            (_, file) => file.as_deref().map(Token::read).transpose(),
        }
    }

    pub fn read(file: &str) -> Result<Token, Blocked> {
        Token::parse(&format!("the token-file {file}"), read_private(file))
    }

    fn parse(source: &str, text: io::Result<String>) -> Result<Token, Blocked> {
        let unusable = |cause: &str| Reason::Settings.because(format!("cannot take the token from {source}: {cause}"));
        let text = text.map_err(|error| unusable(&error.to_string()))?;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(unusable("it is empty or not set")),
            _ if text.len() > MAX_LENGTH => Err(unusable("it is longer than 16 KiB")),
            token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Token(token.to_owned())),
            _ => Err(unusable("a token is one word of printable ASCII")),
        }
    }

    pub fn header(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Whether an `Authorization` header carries it. Digests are compared, so the time taken tells nothing of the token.
    pub fn is_in(&self, header: &str) -> bool {
        let (scheme, token) = header.split_once(' ').unwrap_or_default();
        scheme.eq_ignore_ascii_case("bearer") && digest(token.trim()) == digest(&self.0)
    }

    /// Proxies quote request headers in their error pages.
    pub fn redact(&self, text: &str) -> String {
        text.replace(&self.0, "[token]")
    }
}

fn read_private(path: &str) -> io::Result<String> {
    // Opening a pipe would block.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let file = File::open(path)?;
    if file.metadata()?.mode() & 0o077 != 0 {
        return Err(io::Error::other("other users have access to it (fix: chmod 600 on it)"));
    }
    io::read_to_string(file.take(MAX_LENGTH as u64 + 1))
}
