//! The live fence on a system whose calls it does not know.

use std::io;
use std::path::Path;
use std::process::Command;

use crate::Plan;
use crate::judge::{Authority, NotStarted};
use crate::launch::Observer;

fn unsupported() -> io::Error {
    io::Error::other("it needs Linux on x86-64 or AArch64")
}

pub fn supervise(_: &mut Command, _: &'static dyn Authority, _: Option<&Plan>) -> NotStarted {
    NotStarted::Unavailable(unsupported())
}

pub fn watch(_: &mut Command, _: &dyn Fn(bool) -> String) -> NotStarted {
    NotStarted::Unavailable(unsupported())
}

pub enum Rehearsal {}

impl Rehearsal {
    pub fn new() -> io::Result<Rehearsal> {
        Err(unsupported())
    }

    pub fn provide(&mut self, _: &Path, _: &[u8]) -> io::Result<()> {
        match *self {}
    }

    pub fn run(&mut self, _: Command, _: &mut dyn Observer) -> io::Result<Option<Vec<u8>>> {
        match *self {}
    }
}

pub fn trial() -> io::Result<()> {
    Err(unsupported())
}

pub fn needs_plan() -> io::Result<bool> {
    Ok(false)
}

pub fn ask_supervisor(_: &[u8]) -> io::Result<Option<Vec<u8>>> {
    Ok(None)
}
