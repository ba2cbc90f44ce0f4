//! Puts each change of a rehearsal to the judge, and gives the rehearsal the input of the program that is held.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use lane_guard_enforce::fence::preflight::JudgeClient;
use lane_guard_fence::live::{Change, Execution, Observer};

pub struct ChangeChecker<'a> {
    pub client: &'a mut JudgeClient,
    /// The changes that would be refused.
    pub closed: Vec<Change>,
    /// How many files that exist would be removed or replaced, closed or not.
    pub removals: usize,
    /// The program's standard input has answers to its questions, of which there need be no end.
    pub asks: bool,
    /// The rehearsal is broken off once it has shown where a clone goes, unless something would be closed there.
    pub is_cloning: bool,
    pub has_seen_enough: bool,
    /// How the names of the program's own executables begin.
    program: &'a str,
    inputs: BTreeMap<i32, Vec<u8>>,
}

impl<'a> ChangeChecker<'a> {
    pub fn new(client: &'a mut JudgeClient, program: &'a str) -> Self {
        ChangeChecker {
            client,
            closed: Vec::new(),
            removals: 0,
            asks: false,
            is_cloning: false,
            has_seen_enough: false,
            program,
            inputs: BTreeMap::new(),
        }
    }

    pub fn input_from(&mut self, descriptor: i32) -> io::Result<Vec<u8>> {
        if !self.inputs.contains_key(&descriptor) {
            self.inputs.insert(descriptor, self.client.input(descriptor)?);
        }
        Ok(self.inputs[&descriptor].clone())
    }

    /// As opposed to a filter or an editor, which may shrug off a refusal, and whose input may never end.
    fn is_of_program(&self, thread: u32) -> io::Result<bool> {
        let file = std::fs::read_link(format!("/proc/{thread}/exe"))?;
        Ok(file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(self.program.as_bytes())))
    }
}

impl Observer for ChangeChecker<'_> {
    fn note(&mut self, thread: u32, change: Change) -> io::Result<()> {
        self.removals += usize::from(matches!(change, Change::Remove(_)));
        if !self.client.allows(change.clone())? && self.is_of_program(thread)? {
            self.closed.push(change);
        } else if let Change::Create(path, _) = &change
            && let Some(top) = Path::new(path).parent().filter(|_| self.is_cloning && Path::new(path).ends_with(".git"))
        {
            self.is_cloning = false;
            self.has_seen_enough = self.closed.is_empty() && !self.client.may_have_closed_below(top)?;
            if self.has_seen_enough {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
        Ok(())
    }

    fn input(&mut self, thread: u32) -> io::Result<Option<Vec<u8>>> {
        self.is_of_program(thread)?
            .then(|| if self.asks { self.client.answers() } else { self.input_from(0) })
            .transpose()
    }

    fn screens_programs(&self) -> bool {
        self.client.has_routes()
    }

    fn allows_program(&mut self, execution: &mut dyn Execution) -> io::Result<bool> {
        self.client.is_routed(execution).map(|is_routed| !is_routed)
    }

    fn lifeline(&self) -> BorrowedFd<'_> {
        self.client.lifeline()
    }
}
