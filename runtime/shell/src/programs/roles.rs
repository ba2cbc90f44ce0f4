//! Gives each of a program's arguments the effect of its role.

use std::rc::Rc;

use lane_guard_disk::Entry;
use lane_guard_table::{Command, Role, WriteKind};

use super::arguments::Invocation;
use super::uses::{Run, Use};
use crate::Result;
use crate::analyser::Analyser;
use crate::languages;
use crate::overlay::NewEntry;
use crate::state::State;
use crate::symbolic_text::ANYTHING;
use crate::writes::Writer;

impl Analyser<'_> {
    pub fn apply_rule(&mut self, rule: Rc<Command>, words: &[String], state: &mut State) -> Result<()> {
        self.spend(words.len() * (1 + rule.options.len() / 64))?;
        let invocation = Invocation::parse(self.context.table, rule, &words[1..])?;
        let mut run = Run { words, writer: Writer::new(&invocation.rule().name), invocation, uses: Vec::new() };
        let problem = self.gather_uses(&mut run, state)?;
        self.note_rule(&run.invocation);
        self.found.privileged |= run.has(Role::Privileged) && !self.is_in_script;

        let (was_contained_by, directory) = (self.contained_by, Rc::clone(&state.shell.directory));
        self.contained_by = self.contained_by.min(run.contained_by());
        for path in run.values(Role::Enters).filter(|path| !path.is_empty()) {
            state.shell.directory = self.physical_directory(state, path).0;
        }
        if let Some(what) = problem {
            self.unknown_run(&run, what, state);
        }
        let writes = self.found.writes.len();
        let followed = self.follow_uses(&run, state);
        self.writers += usize::from(self.found.writes[writes..].iter().any(|write| write.by == run.writer.name));
        (self.contained_by, state.shell.directory) = (was_contained_by, directory);
        followed
    }

    fn note_rule(&mut self, invocation: &Invocation) {
        let rule = invocation.rule();
        let line = invocation.read_only.map_or(&rule.line, |index| &rule.read_only[index].line);
        if line.number != 0 && !self.found.rules.contains(line) {
            self.found.rules.push(line.clone());
        }
    }

    pub fn unknown_run(&mut self, run: &Run, what: String, state: &State) {
        self.unknown_program(state, &run.words[0], what, run.words[1..].iter().map(String::as_str));
    }

    fn follow_uses(&mut self, run: &Run, state: &mut State) -> Result<()> {
        let printed = state.output.is_some().then(|| self.output_of(run, state)).transpose()?.flatten();
        let first_write = self.found.writes.len();
        for Use { role, value, .. } in &run.uses {
            match role {
                Role::Writes | Role::Appends if value == "-" => {}
                Role::MayWrite => {
                    let kind = if self.is_directory(state, value) { WriteKind::Inside } else { WriteKind::Contents };
                    self.write(state, value, kind, &run.writer.unsure())?;
                }
                Role::RemovesUpward => {
                    self.write_in_role(run, Role::Removes, value, state)?;
                    self.remove_parents(run, value, state)?;
                }
                Role::Volume => self.mount_volume(value, run, state)?,
                Role::Commits | Role::ChecksOut | Role::Pushes | Role::Clones => {
                    self.write_repository(run, *role, value, state)?
                }
                Role::Sed => self.follow_effects(run, languages::sed::effects(value), state)?,
                Role::Awk => self.follow_effects(run, languages::awk::effects(value), state)?,
                Role::Program => self.look_into_program(run, value, state),
                _ => self.write_in_role(run, *role, value, state)?,
            }
        }
        self.follow_sql(run, state)?;
        self.transfer(run, state)?;
        self.back_up(run, first_write, state)?;
        if !self.run_inner(run, state)? {
            state.print(printed.as_deref().unwrap_or(ANYTHING));
        }
        Ok(())
    }

    pub fn write_in_role(&mut self, run: &Run, role: Role, path: &str, state: &mut State) -> Result<()> {
        let Some(kind) = role.touch() else { return Ok(()) };
        let writer = Writer { appends: role == Role::Appends, ..run.writer.clone() };
        let Some(target) = self.write(state, path, kind, &writer)? else { return Ok(()) };
        let is_new = target.entry == Entry::Missing;
        let change = match role {
            _ if !run.writer.is_certain => return Ok(()),
            Role::MakesDirectory if is_new => {
                let parents = std::iter::successors(target.path.directory(), |path| path.directory());
                let missing: Vec<_> =
                    parents.take_while(|parent| self.entry(state, parent) == Entry::Missing).collect();
                for path in missing.into_iter().rev() {
                    self.remember(state, &lane_guard_disk::Resolved { path, ..target.clone() }, NewEntry::Directory)?;
                }
                NewEntry::Directory
            }
            Role::Fills if matches!(&*run.writer.name, "git init" | "git clone") => {
                return self.note_new_repository(path, state);
            }
            Role::Removes if !is_new && target.entry != Entry::Directory => NewEntry::Removed,
            Role::RemovesTree if !is_new => NewEntry::Removed,
            Role::Writes | Role::Appends | Role::Replaces
                if target.entry != Entry::Directory && (is_new || !run.keeps_contents()) =>
            {
                NewEntry::File(ANYTHING.into())
            }
            _ => return Ok(()),
        };
        self.remember(state, &target, change)
    }
}
