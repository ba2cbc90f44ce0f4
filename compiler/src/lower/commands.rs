//! Command rules, and how the owner's join the standard ones.

use std::collections::BTreeMap;

use lane_guard_grammar::tree::{self, Alternatives, Clause, Tree};
use lane_guard_grammar::{Span, Text, nearest};
use lane_guard_table::{
    Arity, Command, CommandOption, Condition, Conditions, Effect, Operands, ReadOnly, Role, Syntax,
};

use super::{Lowering, standard};
use crate::{Code, Finding};

const MOST_NAMES: usize = 4096;
const MOST_NAME_WORDS: usize = 16;
const REPEATS: &str = "...";

/// By name, before anything is inherited.
pub type Commands = BTreeMap<String, Command>;

/// One name of one `read-only` line.
pub struct OwnerReadOnly {
    pub name: String,
    pub rule: ReadOnly,
    pub overrides: bool,
    pub span: Span,
}

/// One name of one `command` block.
pub struct OwnerBlock {
    pub command: Command,
    pub overrides: bool,
    pub span: Span,
    pub operand_spans: Vec<Span>,
    /// The options that its conditions name.
    mentions: Vec<(String, Span)>,
}

/// `git`, `git stash`, `git stash list`.
pub fn lineage(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.match_indices(' ').map(|(at, _)| &name[..at]).chain([name])
}

/// The option whose value an effect's path stands for: `-o` in `"{-o}"`.
pub fn option_in(path: &str) -> Option<&str> {
    path.strip_prefix('{')?.strip_suffix('}')
}

impl Lowering<'_> {
    pub(super) fn add_commands(&mut self, tree: &Tree) {
        if self.uses_standard {
            self.policy.tools = standard().tools.clone();
        }
        self.read_rules(tree);
        let mut commands = if self.uses_standard { standard().commands.clone() } else { Commands::new() };
        for block in self.blocks.iter().filter(|block| block.overrides) {
            commands.remove(&block.command.name);
        }
        self.spell_out_exceptions(&commands);
        let mut owners = Commands::new();
        self.merge_rules_into(&mut owners);
        for (name, mut command) in owners {
            if let Some(standard) = commands.remove(&name) {
                extend(&mut command, standard);
            }
            commands.insert(name, command);
        }
        self.check_mentions(&commands);
        self.policy.commands = inherit(commands);
    }

    /// An exception holds for each spelling of its option: `except -o` also means `--output`.
    fn spell_out_exceptions(&mut self, commands: &Commands) {
        for OwnerReadOnly { name, rule, .. } in &mut self.read_only {
            let options = commands.get(name).into_iter().flat_map(|command| &command.options);
            let excepted = options.filter(|option| option.names.iter().any(|name| rule.except.contains(name)));
            let spellings: Vec<String> = excepted.flat_map(|option| option.names.clone()).collect();
            rule.except.extend(spellings);
            rule.except.sort();
            rule.except.dedup();
        }
    }

    pub(super) fn read_rules(&mut self, tree: &Tree) {
        self.add_tools(&tree.tools);
        for written in &tree.read_only {
            let except: Vec<String> = written.except.iter().map(|option| option.to_string()).collect();
            for (name, span) in self.names(&written.name) {
                let rule = ReadOnly { except: except.clone(), line: self.source.source_line(span) };
                self.read_only.push(OwnerReadOnly { name, rule, overrides: written.overrides, span });
            }
        }
        for written in &tree.commands {
            let mut mentions = Vec::new();
            let body = self.body(written, &mut mentions);
            for (name, span) in self.names(&written.name) {
                self.blocks.push(OwnerBlock {
                    command: Command { name, line: self.source.source_line(span), ..body.clone() },
                    overrides: written.overrides,
                    span,
                    operand_spans: written.operands.iter().map(|line| line.span).collect(),
                    mentions: mentions.clone(),
                });
            }
        }
    }

    pub(super) fn merge_rules_into(&self, commands: &mut Commands) {
        let short_forms = self.read_only.iter().map(|OwnerReadOnly { name, rule, .. }| Command {
            name: name.clone(),
            read_only: vec![rule.clone()],
            line: rule.line.clone(),
            ..Command::default()
        });
        for command in self.blocks.iter().map(|block| block.command.clone()).chain(short_forms) {
            match commands.get_mut(&command.name) {
                Some(earlier) => extend(earlier, command),
                None => drop(commands.insert(command.name.clone(), command)),
            }
        }
    }

    pub(super) fn check_mentions(&mut self, commands: &Commands) {
        for OwnerBlock { command, mentions, .. } in &self.blocks {
            let options = || lineage(&command.name).filter_map(|name| commands.get(name)).flat_map(|c| &c.options);
            let spellings = || options().flat_map(|option| &option.names).map(String::as_str);
            for (option, span) in mentions.iter().filter(|(option, _)| !spellings().any(|known| known == option)) {
                let help = match nearest(option, spellings()).filter(|_| option.len() > 2) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "declare it on a `flag`, `attached` or `value` line".into(),
                };
                let message = format!("`{}` has no option `{option}`", command.name);
                self.findings.push(Finding::new(Code::BadRule, *span, message).help(help));
            }
        }
    }

    /// Every name that the words spell, each with the span of its last word.
    fn names(&mut self, words: &[Alternatives]) -> Vec<(String, Span)> {
        let count = words.iter().fold(1usize, |count, choices| count.saturating_mul(choices.len()));
        if count > MOST_NAMES || words.len() > MOST_NAME_WORDS {
            let message = format!("a rule can name at most {MOST_NAMES} commands of {MOST_NAME_WORDS} words");
            return self.drop_with(Finding::new(Code::BadRule, words[0][0].span, message)).unwrap_or_default();
        }
        let programs = words[0].iter().filter_map(|program| Some((self.program_name(program)?, program.span)));
        let mut names: Vec<(String, Span)> = programs.collect();
        for choices in &words[1..] {
            let choices: Vec<&Text> = choices.iter().filter(|word| self.is_subcommand(word)).collect();
            let longer = |(name, _): &(String, Span)| {
                choices.iter().map(|word| (format!("{name} {}", &***word), word.span)).collect::<Vec<_>>()
            };
            names = names.iter().flat_map(longer).collect();
        }
        names
    }

    fn is_subcommand(&mut self, word: &Text) -> bool {
        let help = match &**word {
            "override" | "except" => "it goes in a block after the name: read-only find { override }",
            option if option.starts_with('-') => "to allow only some options, write a `command` block",
            _ => return self.program_name(word).is_some(),
        };
        let message = format!("`{}` is not a subcommand", &**word);
        self.drop_with(Finding::new(Code::BadRule, word.span, message).help(help)).unwrap_or(false)
    }

    fn body(&mut self, written: &tree::Command, mentions: &mut Vec<(String, Span)>) -> Command {
        let mut command = Command::default();
        for word in &written.syntax {
            let Syntax { ordered, words, dashless, numeric, loose } = &mut command.syntax;
            let choices = [("ordered", 0), ("words", 1), ("dashless", 2), ("numeric", 3), ("loose", 4)];
            *[ordered, words, dashless, numeric, loose][self.choice(word, &choices, Code::BadRule)] = true;
        }
        for line in &written.options {
            let arities =
                [("flag", Arity::Flag), ("attached", Arity::Attached), ("value", Arity::Value), ("pair", Arity::Pair)];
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
            mentions.extend(line.path.as_ref().and_then(|path| Some((option_in(path)?.into(), path.span))));
            let path = line.path.as_deref().unwrap_or(".").into();
            command.effects.push(Effect { role, path, conditions: conditions(line, mentions) });
        }
        command.harmless = written.harmless.iter().map(|line| conditions(line, mentions)).collect();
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

fn conditions(line: &Clause, mentions: &mut Vec<(String, Span)>) -> Conditions {
    let mut condition = |text: &Text| {
        let condition = match text.split_once('=').filter(|(_, value)| !value.is_empty()) {
            None if &**text == "operands" => return Condition::Operands,
            None => Condition::Option(text.to_string()),
            Some((option, value)) if option.starts_with('-') => Condition::Value(option.into(), value.into()),
            // The name of an option such as dd's `conv=` includes the sign.
            Some((option, value)) => Condition::Value(format!("{option}="), value.into()),
        };
        if let Condition::Option(option) | Condition::Value(option, _) = &condition {
            mentions.push((option.clone(), text.span));
        }
        condition
    };
    let when = line.when.iter().map(|group| group.iter().map(&mut condition).collect()).collect();
    Conditions { when, unless: line.unless.iter().map(condition).collect() }
}

/// Puts the lines of `later` after those of `command`.
fn extend(command: &mut Command, later: Command) {
    let Syntax { ordered, words, dashless, numeric, loose } = later.syntax;
    command.syntax.ordered |= ordered;
    command.syntax.words |= words;
    command.syntax.dashless |= dashless;
    command.syntax.numeric |= numeric;
    command.syntax.loose |= loose;
    command.read_only.extend(later.read_only);
    command.options.extend(later.options);
    command.operands.extend(later.operands);
    command.effects.extend(later.effects);
    command.harmless.extend(later.harmless);
}

/// Gives each subcommand its parents, and their `effect` and `harmless` lines.
fn inherit(commands: Commands) -> Vec<Command> {
    let mut complete = Commands::new();
    // Parents sort first.
    for (name, mut command) in commands {
        let (mut effects, mut harmless) = (Vec::new(), Vec::new());
        for parent in lineage(&name).filter(|parent| *parent != name) {
            let implied = || Command {
                name: parent.into(),
                effects: effects.clone(),
                harmless: harmless.clone(),
                line: command.line.clone(),
                ..Command::default()
            };
            let parent = complete.entry(parent.into()).or_insert_with(implied);
            parent.has_subcommands = true;
            (effects, harmless) = (parent.effects.clone(), parent.harmless.clone());
        }
        command.effects.append(&mut effects);
        command.harmless.append(&mut harmless);
        complete.insert(name, command);
    }
    complete.into_values().collect()
}
