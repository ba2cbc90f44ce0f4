//! How `test` and `[` will probably come out. Both outcomes are followed all the same.

use lane_guard_disk::{Entry, LastLink};

use crate::analyser::Analyser;
use crate::state::{State, Status};
use crate::symbolic_text::has_hole;

impl Analyser<'_> {
    pub fn predict_test(&self, state: &State, arguments: &[String]) -> Status {
        let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let is_plain = words.len() <= 5 && !words.iter().any(|word| has_hole(word));
        let holds = is_plain.then(|| self.holds(state, words.strip_suffix(&["]"]).unwrap_or(&words)));
        holds.flatten().map_or(Status::Either, |succeeds| Status::Probably { succeeds })
    }

    fn holds(&self, state: &State, words: &[&str]) -> Option<bool> {
        let entry = |path| {
            self.locate(state, path, LastLink::Follow).filter(|_| !self.is_disk_uncertain).map(|found| found.entry)
        };
        Some(match *words {
            [left, "=" | "==", right] => left == right,
            [left, "!=", right] => left != right,
            ["!", ref rest @ ..] => !self.holds(state, rest)?,
            ["-z", text] => text.is_empty(),
            ["-n", text] => !text.is_empty(),
            ["-e", path] => entry(path)? != Entry::Missing,
            ["-d", path] => entry(path)? == Entry::Directory,
            ["-f", path] => matches!(entry(path)?, Entry::File { .. }),
            _ => return None,
        })
    }
}
