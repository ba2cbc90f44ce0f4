//! Pairs each value that a program is given with its role.

use super::arguments::Invocation;
use super::git;
use crate::analyser::Analyser;
use crate::state::State;
use crate::symbolic_text::{HOLE, file_name};
use crate::writes::Writer;
use crate::{ContainedBy, Result};
use lane_guard_table::{Effect, PathPiece, Role, path_pieces};
use std::borrow::Cow;

/// A value that a program treats in some way, from an option, an operand or an effect.
pub struct Use<'a> {
    pub role: Role,
    pub value: Cow<'a, str>,
    pub is_operand: bool,
}

/// One run of a program that the grammar knows.
pub struct Run<'a> {
    /// The program as written, and its arguments.
    pub words: &'a [String],
    pub invocation: Invocation<'a>,
    pub uses: Vec<Use<'a>>,
    pub writer: Writer,
}

impl Run<'_> {
    pub fn values(&self, role: Role) -> impl Iterator<Item = &str> + Clone {
        self.uses.iter().filter(move |used| used.role == role).map(|used| &*used.value)
    }

    pub fn has(&self, role: Role) -> bool {
        self.values(role).next().is_some()
    }

    /// Whether what it writes is a file's mode, owner, times or attributes.
    pub fn keeps_contents(&self) -> bool {
        matches!(self.program(), "chmod" | "chown" | "chgrp" | "touch" | "chattr" | "setfacl" | "setfattr")
    }

    pub fn contained_by(&self) -> ContainedBy {
        match (self.has(Role::Outside), self.keeps_contents()) {
            (true, _) => ContainedBy::Nothing,
            // It shares Docker's rules, but gives its orders to containerd, which is not relayed.
            _ if self.has(Role::Daemon) && self.program() == "nerdctl" => ContainedBy::Nothing,
            _ if self.has(Role::Daemon) => ContainedBy::LiveFence,
            (_, true) => ContainedBy::Mounts,
            _ => ContainedBy::AnyFence,
        }
    }

    pub fn program(&self) -> &str {
        &self.invocation.rules[0].name
    }
}

impl Analyser<'_> {
    /// Fills in the uses, and says what is not understood, if anything.
    pub fn gather_uses(&mut self, run: &mut Run, state: &State) -> Result<Option<String>> {
        let Run { invocation, uses, writer, .. } = run;
        let options = invocation.options().filter_map(|(option, value)| match option.role {
            Role::Placeholder => Some((option.role, value.unwrap_or("{}"))),
            Role::Text | Role::Reads => None,
            Role::Unknown
                if invocation.rules[0].name == "git"
                    && value.is_some_and(git::is_inert_setting)
                    && option.names[0] == "-c" =>
            {
                None
            }
            role => Some((role, value?)),
        });
        uses.extend(options.map(|(role, value)| Use { role, value: value.into(), is_operand: false }));

        let mut harmless = invocation.rule().harmless.iter();
        let is_settled = invocation.read_only.is_some() || invocation.only_asks_for_help;
        let is_harmless = is_settled || harmless.any(|conditions| invocation.holds(conditions));
        writer.is_certain = !is_harmless;
        let survives = |role: Role| {
            !is_harmless
                || role.is_read_only()
                || !is_settled && matches!(role, Role::Privileged | Role::Outside | Role::Daemon)
        };
        let shape = invocation.shape().filter(|_| !is_settled);
        if let Some(shape) = shape {
            let operands = invocation.operands_in(shape).filter(|(role, _)| survives(*role));
            uses.extend(operands.map(|(role, value)| Use { role, value: value.into(), is_operand: true }));
            if shape.roles.contains(&Role::Lists) && !uses.iter().any(|used| used.role == Role::Lists) {
                uses.push(Use { role: Role::Lists, value: ".".into(), is_operand: false });
            }
        }
        for effect in &invocation.rule().effects {
            if survives(effect.role) && invocation.holds(&effect.conditions) {
                self.add_effect(effect, invocation, uses, state)?;
            }
        }
        if invocation.rules[0].name == "zip" {
            // It adds the extension to an archive's name that has none.
            let is_bare = |name: &str| name != "-" && !file_name(name).contains(['.', HOLE]);
            let archives = uses.iter_mut().filter(|used| used.role == Role::Writes && is_bare(&used.value));
            archives.for_each(|archive| archive.value += ".zip");
        }
        if invocation.rules[0].name == "dd" {
            let has = |list, word| invocation.values_of(list).flatten().any(|all| all.split(',').any(|it| it == word));
            // Without `notrunc` it empties the file first.
            if has("oflag=", "append") && has("conv=", "notrunc") {
                uses.iter_mut().filter(|used| used.role == Role::Writes).for_each(|file| file.role = Role::Appends);
            }
        }

        let name = &invocation.rule().name;
        Ok(match invocation.unrecognised {
            Some(argument) if argument.starts_with(['-', '+']) => {
                Some(format!("`{name} {}`", argument.split('=').next().unwrap_or(argument)))
            }
            Some(_) => Some(format!("an argument of `{name}`")),
            None if shape.is_none() && !is_harmless || uses.iter().any(|used| used.role == Role::Unknown) => {
                Some(format!("`{name}`"))
            }
            None => None,
        })
    }

    /// Each path that the pieces make with these arguments.
    fn join_pieces(&mut self, pieces: &[PathPiece], invocation: &Invocation, uses: &[Use]) -> Result<Vec<String>> {
        let mut paths = vec![String::new()];
        for piece in pieces {
            let mut values: Vec<&str> = match *piece {
                PathPiece::Text(text) => vec![text],
                PathPiece::Option(name) => invocation.values_of(name).flatten().collect(),
                PathPiece::Operand(role, ending) => {
                    let operands = uses.iter().filter(|used| used.is_operand && used.role == role);
                    operands.filter_map(|used| used.value.strip_suffix(ending)).collect()
                }
            };
            // A stream has no file beside it, and is in no directory.
            values.retain(|value| *value != "-" || pieces.len() == 1);
            let length = paths.iter().map(String::len).chain(values.iter().map(|value| value.len())).max();
            self.spend((paths.len() * values.len()).saturating_mul(1 + length.unwrap_or(0) / 128))?;
            paths = paths.iter().flat_map(|path| values.iter().map(move |value| [path, *value].concat())).collect();
        }
        Ok(paths)
    }

    fn add_effect(
        &mut self,
        effect: &Effect,
        invocation: &Invocation,
        uses: &mut Vec<Use>,
        state: &State,
    ) -> Result<()> {
        let (role, path) = (effect.role, effect.path.as_str());
        let pieces = path_pieces(path);
        if role == Role::BacksUp || pieces.iter().any(|piece| !matches!(piece, PathPiece::Text(_))) {
            let paths = self.join_pieces(&pieces, invocation, uses)?;
            uses.extend(paths.into_iter().map(|value| Use { role, value: value.into(), is_operand: false }));
            return Ok(());
        }
        let mut values: Vec<String> = Vec::new();
        match path.strip_prefix('~') {
            Some(rest) => values.push([&self.scalar(state, "HOME"), rest].concat()),
            None if path == "-" && uses.iter().any(|used| used.is_operand && used.role == role) => {}
            None if path == "-" || path.starts_with('/') => values.push(path.to_owned()),
            None => {
                // Each base is taken from the one before it, as tar takes them.
                let mut base = String::new();
                for next in uses.iter().filter(|used| used.role == Role::Base) {
                    base = if next.value.starts_with('/') {
                        format!("{}/", next.value)
                    } else {
                        format!("{base}{}/", next.value)
                    };
                    values.push([&base, path].concat());
                }
                if values.is_empty() {
                    values.push(path.to_owned());
                }
            }
        }
        uses.extend(values.into_iter().map(|value| Use { role, value: value.into(), is_operand: false }));
        Ok(())
    }
}
