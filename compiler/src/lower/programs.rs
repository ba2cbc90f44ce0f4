//! Routes, unfenced programs and MCP tools.

use std::collections::{HashMap, HashSet};

use lane_guard_grammar::tree::{self, Tree};
use lane_guard_grammar::{Text, did_you_mean};
use lane_guard_table::{Role, Route, Tool, ToolParameter, Unfenced};

use super::Lowering;
use crate::{Code, Finding};

/// Roughly the bytes that each name of a `tool` rule takes for one parameter.
const PARAMETER_COST: usize = 100;

impl Lowering<'_> {
    pub(super) fn add_routes(&mut self, tree: &Tree) {
        let gates: HashSet<&str> = tree.gates.iter().map(|gate| &*gate.name).collect();
        let is_all_read = !self.findings.iter().any(|finding| finding.code == Code::Syntax);
        for tree::Route { programs, gate } in &tree.routes {
            if is_all_read && !gates.contains(&**gate) {
                let help = match self.suggestion(gate, gates.iter().copied()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("declare it: gate {} {{ url \"https://…\"; key \"…\" }}", &**gate),
                };
                let message = format!("there is no gate named `{}`", &**gate);
                self.findings.push(Finding::new(Code::BadGate, gate.span, message).help(help));
            }
            for text in programs {
                if let Some(program) = self.program_name(text) {
                    let line = self.source.source_line(text.span);
                    self.policy.routes.push(Route { program, gate: gate.to_string(), line });
                    self.spans.routes.push(text.span);
                }
            }
        }
    }

    pub(super) fn add_unfenced(&mut self, programs: &[Text]) {
        for text in programs {
            let named = match text.contains('/') {
                true => self.plain_path(text).map(|path| (path.rsplit('/').take(1).collect(), Some(path))),
                false => self.program_name(text).map(|name| (name, None)),
            };
            if let Some((program, path)) = named {
                self.policy.unfenced.push(Unfenced { program, path, line: self.source.source_line(text.span) });
                self.spans.unfenced.push(text.span);
            }
        }
    }

    /// A program's file name, as commands are looked up by.
    pub(super) fn program_name(&mut self, text: &Text) -> Option<String> {
        let help = if text.contains('/') {
            "leave its directory out: the rule holds wherever the program is"
        } else if text.contains(['*', '?']) {
            "names are not globs, so list each program"
        } else if text.is_empty() || text.contains(char::is_whitespace) {
            "write one word, with any subcommand after it and outside the quotes"
        } else {
            return Some(text.to_string());
        };
        self.drop_with(
            Finding::new(Code::BadRule, text.span, format!("`{}` is not a program's name", &**text)).help(help),
        )
    }

    /// Adds to the tools with these names. The owner's parameters join the standard ones.
    pub(super) fn add_tools(&mut self, written: &[tree::Tool]) {
        let applies = |role: Role| role.touch().is_some() || matches!(role, Role::Reads | Role::Text);
        let mut places: HashMap<String, usize> =
            self.policy.tools.iter().map(|tool| tool.name.clone()).zip(0..).collect();
        for tree::Tool { names, lines } in written {
            let mut parameters = Vec::new();
            for tree::Property { key, values } in lines {
                let role = self.role(key, key, applies).filter(|role| role.touch().is_some());
                let parameter = |name: &Text| Some(ToolParameter { name: name.to_string(), role: role? });
                parameters.extend(values.iter().filter_map(parameter));
            }
            for name in names {
                if let Err(fault) = self.spend(parameters.iter().map(|it| PARAMETER_COST + it.name.len()).sum()) {
                    return self.drop_with(fault.at(name.span)).unwrap_or_default();
                }
                let place = *places.entry(name.to_string()).or_insert(self.policy.tools.len());
                match self.policy.tools.get_mut(place) {
                    Some(tool) => tool.parameters.extend(parameters.iter().cloned()),
                    None => {
                        let line = self.source.source_line(name.span);
                        self.policy.tools.push(Tool { name: name.to_string(), parameters: parameters.clone(), line });
                    }
                }
            }
        }
    }

    /// The role called `word`, which is written at `text`.
    pub(super) fn role(&mut self, text: &Text, word: &str, applies: impl Fn(Role) -> bool) -> Option<Role> {
        Role::from_word(word).filter(|role| applies(*role)).or_else(|| {
            let words: Vec<&str> = Role::ALL.iter().filter(|entry| applies(entry.0)).map(|entry| entry.1).collect();
            let message = format!("`{word}` is not a role that can stand here");
            self.drop_with(Finding::new(Code::BadRule, text.span, message).help(did_you_mean(word, &words)))
        })
    }
}
