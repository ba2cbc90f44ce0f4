//! What `find` deletes, runs and prints.

use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use lane_guard_disk::{Entry, LastLink};
use lane_guard_table::WriteKind;

use super::find_expression::{self, Action, Candidate, Evaluation, Expression};
use crate::Result;
use crate::analyser::{Analyser, Search};
use crate::quote::lossy;
use crate::state::State;
use crate::symbolic_text::{self, ANYTHING, has_hole, starts_with_anything};
use crate::writes::Writer;

const MAX_NAMES: usize = 50_000;
const MAX_MATCHES: usize = 2000;

/// The paths that reach one action.
#[derive(Clone, Default)]
struct Matches {
    sure: Vec<String>,
    /// These pass the tests that we work out, and may fail the others.
    possible: Vec<String>,
}

impl Analyser<'_> {
    pub fn run_find(&mut self, arguments: &[String], state: &mut State) -> Result<()> {
        let (options, rest) =
            arguments.split_at(arguments.iter().take_while(|word| matches!(word.as_str(), "-H" | "-L" | "-P")).count());
        let (starts, rest) = rest.split_at(
            rest.iter().take_while(|word| !word.starts_with('-') && !matches!(word.as_str(), "(" | "!")).count(),
        );
        let Some(expression) = find_expression::parse(rest) else {
            self.unknown(state, "this expression of `find`".into(), arguments);
            state.print(ANYTHING);
            return Ok(());
        };
        if starts.iter().any(|start| starts_with_anything(start)) {
            self.unknown(state, "an argument of `find`".into(), arguments);
        }
        if self.search == Search::NotMet {
            self.search = Search::Assumed;
        }
        let follows_links = options.last().is_some_and(|option| option != "-P");
        for start in starts.iter().map(String::as_str).chain(starts.is_empty().then_some(".")) {
            let (found, is_whole) = self.search_disk(state, start, &expression, follows_links)?;
            for (action, matches) in expression.actions.iter().zip(found) {
                self.act(action, &matches.sure, state)?;
                let was_possible = std::mem::replace(&mut self.is_only_possible, true);
                // A list has no way to say that a name is doubtful.
                if !matches!(action, Action::Print) {
                    self.act(action, &matches.possible, state)?;
                }
                self.is_only_possible = was_possible;
                let is_exact = is_whole && matches.possible.is_empty();
                if !is_exact || matches.sure.is_empty() {
                    let entry = self.locate(state, start, LastLink::Keep).map(|found| found.entry);
                    let stand_in = match entry {
                        Some(Entry::File { .. }) => start.to_owned(),
                        Some(Entry::Symlink(_)) if !follows_links => start.to_owned(),
                        _ if expression.depths.1 == 0 => start.to_owned(),
                        // Nothing matches, but as with a glob, searching a closed lane shows the intent to write it.
                        _ if is_exact => format!("{start}/*"),
                        _ => symbolic_text::below(start),
                    };
                    self.act(action, &[stand_in], state)?;
                }
                if expression.is_unfiltered && matches!(action, Action::Delete) {
                    self.write(state, start, WriteKind::NameAndBelow, &Writer::new("find"))?;
                }
            }
        }
        Ok(())
    }

    fn act(&mut self, action: &Action, paths: &[String], state: &mut State) -> Result<()> {
        let writer = Writer::new("find");
        match action {
            _ if paths.is_empty() => {}
            Action::Delete => {
                paths.iter().try_for_each(|path| self.write(state, path, WriteKind::Name, &writer).map(drop))?
            }
            Action::Print => paths.iter().for_each(|path| state.print(&format!("{path}\n"))),
            Action::Describe => state.print(ANYTHING),
            Action::WriteFile(file) => drop(self.write(state, file, WriteKind::Contents, &writer)?),
            Action::Execute { words, in_its_directory: false } => {
                self.run_for_each(words, "{}", &paths.iter().map(String::as_str).collect::<Vec<_>>(), state)?;
            }
            Action::Execute { words, in_its_directory: true } => {
                let outer = Rc::clone(&state.shell.directory);
                for path in paths {
                    let (directory, name) = path.rsplit_once('/').unwrap_or((".", path));
                    state.shell.directory = self.physical_directory(state, &format!("{directory}/")).0;
                    self.run_for_each(words, "{}", &[&format!("./{name}")], state)?;
                    state.shell.directory = Rc::clone(&outer);
                }
            }
        }
        Ok(())
    }

    /// The matches for each action, and whether they are all that there are.
    fn search_disk(
        &mut self,
        state: &State,
        start: &str,
        expression: &Expression,
        follows_links: bool,
    ) -> Result<(Vec<Matches>, bool)> {
        let mut found = vec![Matches::default(); expression.actions.len()];
        let last = if follows_links { LastLink::Follow } else { LastLink::Keep };
        let top =
            (self.search == Search::OnDisk && !has_hole(start)).then(|| self.locate(state, start, last)).flatten();
        let Some(top) = top.filter(|top| top.entry != Entry::Missing) else { return Ok((found, false)) };
        let kind = |is_directory, is_symlink| {
            if is_directory {
                'd'
            } else if is_symlink {
                'l'
            } else {
                'f'
            }
        };
        let mut pending = vec![(
            start.to_owned(),
            top.path.to_path_buf(),
            kind(top.entry == Entry::Directory, matches!(top.entry, Entry::Symlink(_))),
            0,
        )];
        let (mut matches, mut is_whole) = (0, !self.is_disk_uncertain && !follows_links);
        while let Some((path, real, entry, depth)) = pending.pop() {
            let mut reached = Evaluation::default();
            if depth >= expression.depths.0 {
                expression.root.evaluate(&Candidate { path: &path, kind: entry }, true, &mut reached);
            }
            for &(action, is_sure) in &reached.actions {
                if is_sure { &mut found[action].sure } else { &mut found[action].possible }.push(path.clone());
            }
            self.spend(1 + expression.size / 16)?;
            matches += reached.actions.len();
            if matches > MAX_MATCHES || !self.is_within_budget() {
                return Ok((found, false));
            }
            if entry == 'd' && !reached.is_pruned && depth < expression.depths.1 {
                let listed = self.lookups.list(&real, MAX_NAMES);
                is_whole &= listed.is_some();
                pending.extend(listed.into_iter().flatten().map(|child| {
                    let path = format!("{}/{}", path.trim_end_matches('/'), lossy(child.name.as_bytes()));
                    (path, real.join(&child.name), kind(child.is_directory, child.is_symlink), depth + 1)
                }));
            }
        }
        Ok((found, is_whole))
    }
}
