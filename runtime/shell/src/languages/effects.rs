//! Applies what a sed, awk or SQL script has been found to do.

use lane_guard_table::{Role, WriteKind};

use super::Effects;
use super::sql::{self, DatabaseWrite};
use crate::Result;
use crate::analyser::Analyser;
use crate::programs::Run;
use crate::state::{Input, State};
use crate::symbolic_text::{ANYTHING, has_hole};

impl Analyser<'_> {
    pub fn follow_effects(&mut self, run: &Run, effects: Effects, state: &mut State) -> Result<()> {
        if effects.is_unknown {
            self.unknown_run(run, format!("the script of `{}`", run.program()), state);
        }
        for command in &effects.commands {
            let input = std::mem::replace(&mut state.input, Input::new(ANYTHING));
            self.run_shell(command, &[], state)?;
            state.input = input;
        }
        effects.appended.iter().try_for_each(|file| self.write_in_role(run, Role::Appends, file, state))?;
        effects.files.iter().try_for_each(|file| self.write_in_role(run, Role::Writes, file, state))
    }

    pub fn follow_sql(&mut self, run: &Run, state: &mut State) -> Result<()> {
        let input = state.input.clone();
        let mut scripts =
            run.values(Role::Sql).map(|script| if script == "-" { input.rest() } else { script }).peekable();
        if scripts.peek().is_none() {
            return Ok(());
        }
        let (effects, change) = sql::effects(scripts);
        self.follow_effects(run, effects, state)?;
        for database in run.values(Role::Database).filter(|database| *database != ":memory:") {
            let (path, parameters) =
                database.strip_prefix("file:").map_or((database, ""), |uri| uri.split_once('?').unwrap_or((uri, "")));
            match change {
                _ if parameters.contains("mode=ro") || parameters.contains("mode=memory") => None,
                DatabaseWrite::Sure => self.write(state, path, WriteKind::Contents, &run.writer)?,
                DatabaseWrite::Perhaps => self.write(state, path, WriteKind::Contents, &run.writer.unsure())?,
                // Opening a database that is not there makes it.
                DatabaseWrite::None if self.context.disk.is_complete() && !has_hole(path) => {
                    self.write(state, path, WriteKind::NewName, &run.writer.unsure())?
                }
                DatabaseWrite::None => None,
            };
        }
        Ok(())
    }
}
