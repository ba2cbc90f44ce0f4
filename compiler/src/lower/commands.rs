//! Command rules, and how the owner's join the standard ones.

use std::collections::{BTreeMap, HashMap, HashSet};

use lane_guard_grammar::tree::{Alternatives, Tree};
use lane_guard_grammar::{Span, Text};
use lane_guard_table::{Command, ReadOnly, Syntax};

use super::{Lowering, standard};
use crate::{Code, Finding};

const MAX_NAMES: usize = 4096;
const MAX_NAME_WORDS: usize = 16;
/// Roughly the bytes that a rule takes for each name, and for each of its options and lines.
const NAME_COST: usize = 1000;
const PART_COST: usize = 200;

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
            for (name, span) in self.names(&written.name, except.len()) {
                let rule = ReadOnly { except: except.clone(), line: self.source.source_line(span) };
                self.read_only.push(OwnerReadOnly { name, rule, overrides: written.overrides, span });
            }
        }
        for written in &tree.commands {
            let mut mentions = Vec::new();
            let body = self.body(written, &mut mentions);
            for (name, span) in self.names(&written.name, body.options.len() + body.operands.len() + body.effects.len())
            {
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
        let mut declared: HashMap<&str, HashSet<&str>> = HashMap::new();
        for OwnerBlock { command, mentions, .. } in self.blocks.iter().filter(|block| !block.mentions.is_empty()) {
            let options = lineage(&command.name).filter_map(|name| commands.get(name)).flat_map(|it| &it.options);
            let spellings = || options.flat_map(|option| &option.names).map(String::as_str).collect();
            let spellings = declared.entry(&command.name).or_insert_with(spellings);
            for (option, span) in mentions.iter().filter(|(option, _)| !spellings.contains(&**option)) {
                let help = match self.suggestion(option, spellings.iter().copied()).filter(|_| option.len() > 2) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "declare it on a `flag`, `attached` or `value` line".into(),
                };
                let message = format!("`{}` has no option `{option}`", command.name);
                self.findings.push(Finding::new(Code::BadRule, *span, message).help(help));
            }
        }
    }

    /// Every name that the words spell, each with the span of its last word. Each gets a copy of a rule
    /// with so many `parts`.
    fn names(&mut self, words: &[Alternatives], parts: usize) -> Vec<(String, Span)> {
        let count = words.iter().fold(1usize, |count, choices| count.saturating_mul(choices.len()));
        if count > MAX_NAMES || words.len() > MAX_NAME_WORDS {
            let message = format!("a rule can name at most {MAX_NAMES} commands of {MAX_NAME_WORDS} words");
            return self.drop_with(Finding::new(Code::BadRule, words[0][0].span, message)).unwrap_or_default();
        }
        if let Err(fault) = self.spend(count * (NAME_COST + PART_COST * parts)) {
            return self.drop_with(fault.at(words[0][0].span)).unwrap_or_default();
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
    command.modes.extend(later.modes);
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
