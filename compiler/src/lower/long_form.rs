//! The lines of a `command` block.

use lane_guard_grammar::tree::{self, Alternatives, Clause};
use lane_guard_grammar::{Span, Text};
use lane_guard_table::{
    Arity, Command, CommandOption, Condition, Conditions, Effect, Operands, Role, Syntax, options_in,
};

use super::Lowering;
use crate::{Code, Finding};

const REPEATS: &str = "...";

impl Lowering<'_> {
    /// The rule without a name. `mentions` gets the options that it refers to, which another block may declare.
    pub(super) fn body(&mut self, written: &tree::Command, mentions: &mut Vec<(String, Span)>) -> Command {
        let mut command = Command::default();
        for word in &written.syntax {
            let Syntax { ordered, words, dashless, numeric, loose } = &mut command.syntax;
            let choices = [("ordered", 0), ("words", 1), ("dashless", 2), ("numeric", 3), ("loose", 4)];
            *[ordered, words, dashless, numeric, loose][self.choice(word, &choices, Code::BadRule)] = true;
        }
        for line in &written.options {
            let arities = [
                ("flag", Arity::Flag),
                ("attached", Arity::Attached),
                ("value", Arity::Value),
                ("pair", Arity::Pair),
                ("list", Arity::List),
            ];
            let arity = self.choice(&line.arity, &arities, Code::BadRule);
            if let Some(role) = line.role.as_ref().filter(|_| arity == Arity::Flag) {
                let help = "use `value`, or an `effect ROLE when OPTION` line";
                self.findings
                    .push(Finding::new(Code::BadRule, role.span, "a flag has no value to take a role").help(help));
            }
            let role = line.role.as_ref().and_then(|role| self.role(role, role, |_| true)).unwrap_or(Role::Text);
            let names = |spellings: &Alternatives| spellings.iter().map(|name| name.to_string()).collect();
            command.options.extend(line.options.iter().map(|option| CommandOption {
                names: names(option),
                arity,
                role,
            }));
        }
        command.operands = written.operands.iter().map(|line| self.operands(line, mentions)).collect();
        for line in &written.effects {
            let role = self.role(&line.roles[0], &line.roles[0], |_| true).unwrap_or(Role::Unknown);
            mentions
                .extend(line.path.iter().flat_map(|path| options_in(path).map(|option| (option.into(), path.span))));
            let path = line.path.as_deref().unwrap_or(".").into();
            command.effects.push(Effect { role, path, conditions: conditions(line, mentions) });
        }
        command.harmless = written.harmless.iter().map(|line| conditions(line, mentions)).collect();
        for line in &written.modes {
            if let Some(word) = line.iter().find(|word| &***word == "operands") {
                let finding = Finding::new(Code::BadRule, word.span, "only options can be modes");
                self.findings.push(finding.help("name an option, such as `-d` or `--format=json`"));
            }
            command.modes.push(line.iter().map(|text| condition(text, mentions)).collect());
        }
        command
    }

    fn operands(&mut self, line: &Clause, mentions: &mut Vec<(String, Span)>) -> Operands {
        let mut operands = Operands { conditions: conditions(line, mentions), ..Operands::default() };
        for (index, text) in (0..).zip(&line.roles) {
            let single = text.strip_suffix(REPEATS);
            if single.is_some() && operands.repeated.replace(index).is_some() {
                let finding = Finding::new(Code::BadRule, text.span, "only one role of a line can repeat");
                self.findings.push(finding.help("write one `operands` line for each shape"));
            }
            operands.roles.push(self.role(text, single.unwrap_or(text), |_| true).unwrap_or(Role::Unknown));
        }
        operands
    }
}

fn condition(text: &Text, mentions: &mut Vec<(String, Span)>) -> Condition {
    let condition = match text.split_once('=').filter(|(_, value)| !value.is_empty()) {
        None if &**text == "operands" => return Condition::Operands,
        None => Condition::Option(text.to_string()),
        Some((option, value)) if option.starts_with(['-', '+']) => Condition::Value(option.into(), value.into()),
        // The name of an option such as dd's `conv=` includes the sign.
        Some((option, value)) => Condition::Value(format!("{option}="), value.into()),
    };
    if let Condition::Option(option) | Condition::Value(option, _) = &condition {
        mentions.push((option.clone(), text.span));
    }
    condition
}

fn conditions(line: &Clause, mentions: &mut Vec<(String, Span)>) -> Conditions {
    let mut group = |texts: &[Text]| texts.iter().map(|text| condition(text, mentions)).collect();
    Conditions { when: line.when.iter().map(|texts| group(texts)).collect(), unless: group(&line.unless) }
}
