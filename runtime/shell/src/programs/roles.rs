//! Gives each of a program's arguments the effect of its role.

use std::rc::Rc;

use lane_guard_disk::Entry;
use lane_guard_table::{Command, Role, WriteKind};

use super::arguments::Invocation;
use super::uses::{Run, Use};
use crate::analyser::Analyser;
use crate::languages::{self, Deeds};
use crate::overlay::NewEntry;
use crate::state::{Input, State};
use crate::symbolic_text::ANYTHING;
use crate::writes::Writer;
use crate::{HeldBy, Result};

impl Analyser<'_> {
    pub fn apply_rule(&mut self, rule: Rc<Command>, words: &[String], state: &mut State) -> Result<()> {
        self.spend(words.len() * (1 + rule.options.len() / 64))?;
        let invocation = Invocation::parse(self.context.table, rule, &words[1..])?;
        let mut run = Run { words, writer: Writer::new(&invocation.rule().name), invocation, uses: Vec::new() };
        let problem = self.gather_uses(&mut run, state)?;
        self.note_rule(&run.invocation);
        self.found.privileged |= run.has(Role::Privileged) && !self.is_in_script;

        let (was_held_by, directory) = (self.held_by, Rc::clone(&state.shell.directory));
        self.held_by = self.held_by.min(run.held_by());
        for path in run.values(Role::Enters).filter(|path| !path.is_empty()) {
            state.shell.directory = self.physical_directory(state, path).0;
        }
        if let Some(what) = problem {
            self.unknown_run(&run, what, state);
        }
        let writes = self.found.writes.len();
        let followed = self.follow_uses(&run, state);
        self.writers += usize::from(self.found.writes[writes..].iter().any(|write| write.by == run.writer.name));
        (self.held_by, state.shell.directory) = (was_held_by, directory);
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
                    let touch = if self.is_directory(state, value) { WriteKind::Inside } else { WriteKind::Contents };
                    self.write(state, value, touch, &run.writer.unsure())?;
                }
                Role::RemovesUpward => {
                    self.write_in_role(run, Role::Removes, value, state)?;
                    self.remove_parents(run, value, state)?;
                }
                Role::Volume => self.mount_volume(value, run, state)?,
                Role::Commits | Role::ChecksOut | Role::Pushes | Role::Clones => {
                    self.write_repository(run, *role, value, state)?
                }
                Role::Sed => self.follow_deeds(run, languages::sed::deeds(value), state)?,
                Role::Awk => self.follow_deeds(run, languages::awk::deeds(value), state)?,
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

    fn write_in_role(&mut self, run: &Run, role: Role, path: &str, state: &mut State) -> Result<()> {
        let Some(touch) = role.touch() else { return Ok(()) };
        let writer = Writer { appends: role == Role::Appends, ..run.writer.clone() };
        let Some(target) = self.write(state, path, touch, &writer)? else { return Ok(()) };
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

    fn follow_deeds(&mut self, run: &Run, deeds: Deeds, state: &mut State) -> Result<()> {
        if deeds.is_unknown {
            self.unknown_run(run, format!("the script of `{}`", run.program()), state);
        }
        for command in &deeds.commands {
            let input = std::mem::replace(&mut state.input, Input::new(ANYTHING));
            self.run_shell(command, &[], state)?;
            state.input = input;
        }
        deeds.appended.iter().try_for_each(|file| self.write_in_role(run, Role::Appends, file, state))?;
        deeds.files.iter().try_for_each(|file| self.write_in_role(run, Role::Writes, file, state))
    }

    fn follow_sql(&mut self, run: &Run, state: &mut State) -> Result<()> {
        let input = state.input.clone();
        let mut scripts =
            run.values(Role::Sql).map(|script| if script == "-" { input.rest() } else { script }).peekable();
        if scripts.peek().is_none() {
            return Ok(());
        }
        let (deeds, change) = languages::sql::deeds(scripts);
        self.follow_deeds(run, deeds, state)?;
        for database in run.values(Role::Database).filter(|database| *database != ":memory:") {
            let (path, parameters) =
                database.strip_prefix("file:").map_or((database, ""), |uri| uri.split_once('?').unwrap_or((uri, "")));
            match change {
                _ if parameters.contains("mode=ro") || parameters.contains("mode=memory") => None,
                languages::sql::DatabaseWrite::Sure => self.write(state, path, WriteKind::Contents, &run.writer)?,
                languages::sql::DatabaseWrite::Perhaps => {
                    self.write(state, path, WriteKind::Contents, &run.writer.unsure())?
                }
                // Opening a database that is not there makes it.
                languages::sql::DatabaseWrite::None
                    if self.context.disk.is_complete() && !crate::symbolic_text::has_hole(path) =>
                {
                    self.write(state, path, WriteKind::NewName, &run.writer.unsure())?
                }
                languages::sql::DatabaseWrite::None => None,
            };
        }
        Ok(())
    }

    /// This counts only where no relay gives the container its closed lanes read-only.
    fn mount_volume(&mut self, volume: &str, run: &Run, state: &State) -> Result<()> {
        let held_by = if run.has(Role::Daemon) { self.held_by } else { HeldBy::Nothing };
        if volume == "*" {
            self.found.unseen_volumes.push((run.writer.name.to_string(), held_by));
        }
        let fields = volume.split(',');
        let (source, is_read_only) =
            match fields.clone().find_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src="))) {
                Some(source) => (
                    source,
                    fields
                        .into_iter()
                        .any(|field| matches!(field, "ro" | "readonly" | "ro=true" | "readonly=true" | "readonly=1")),
                ),
                None => match volume.split(':').collect::<Vec<_>>()[..] {
                    [source, _, options] => (source, options.split(',').any(|option| option == "ro")),
                    [source, _] => (source, false),
                    _ => (if crate::symbolic_text::has_anything(volume) { ANYTHING } else { "" }, false),
                },
            };
        if is_read_only || !source.contains(['/', '\0']) && !source.starts_with('.') {
            return Ok(());
        }
        let was_held_by = std::mem::replace(&mut self.held_by, held_by);
        let written = self.write(state, source, WriteKind::ContentsAndBelow, &run.writer.unsure());
        self.held_by = was_held_by;
        written.map(drop)
    }
}
