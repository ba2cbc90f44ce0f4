//! `read-only` and `unfenced` lines that the standard grammar speaks against.

use lane_guard_disk::locations::{ALIASES, CLI_NAME, HOOK_NAME, SHELL_NAME};
use lane_guard_table::{Arity, Command, CommandOption, Condition, Conditions, Operands, Role, options_in};

use crate::lower::{Lowering, OwnerReadOnly, lineage, standard};
use crate::{Code, Finding};

/// The parts of find's expression that write or run, which the analyser knows and the grammar does not.
const FIND_ACTIONS: [&str; 9] = [
    "-delete",
    "-exec rm {} +",
    "-execdir rm {} +",
    "-ok rm {} ';'",
    "-okdir rm {} ';'",
    "-fprint file",
    "-fprint0 file",
    "-fprintf file %p",
    "-fls file",
];

/// What the analyser knows to write or run, with no rule in the grammar, and arguments that show it.
const BUILT_IN: [(&str, &str); 14] = [
    (".", "script"),
    ("builtin", "eval rm file"),
    ("command", "rm file"),
    ("coproc", "rm file"),
    ("eval", "rm file"),
    ("exec", "rm file"),
    ("source", "script"),
    ("trap", "'rm file' EXIT"),
    (CLI_NAME, "arm prod 15m"),
    (ALIASES[0], "15 prod"),
    (ALIASES[1], "prod session"),
    (HOOK_NAME, "fence -- rm file"),
    (ALIASES[2], "prod /srv/prod false"),
    (SHELL_NAME, "'rm file'"),
];

pub fn check(lowering: &Lowering) -> Vec<Finding> {
    if !lowering.uses_standard {
        return Vec::new();
    }
    let read_only = lowering.read_only.iter().filter(|owner| !owner.overrides).filter_map(unsafe_read_only);
    let unfenced = lowering.policy.unfenced.iter().zip(&lowering.spans.unfenced).filter_map(|(unfenced, span)| {
        let command = standard().commands.get(&unfenced.program)?;
        let found = counterexamples(command, &command.name, &[])
            .into_iter()
            .find(|found| found.role.runs_anything() && found.is_plain)?;
        let message = format!("`{}` runs whatever it is given, so unfencing it can unfence anything", command.name);
        let finding = Finding::new(Code::UnsafeUnfenced, *span, message).witness(found.words.join(" "));
        Some(finding.help("unfence the program that needs it, by its path"))
    });
    read_only.chain(unfenced).collect()
}

fn unsafe_read_only(owner: &OwnerReadOnly) -> Option<Finding> {
    let (commands, name, except) = (&standard().commands, &owner.name, &owner.rule.except);
    if let Some((_, arguments)) = BUILT_IN.iter().find(|(built_in, _)| built_in == name) {
        let message = format!("`{name}` is not read-only: it can {}", capability(Role::Unknown));
        let finding = Finding::new(Code::UnsafeReadOnly, owner.span, message).witness(format!("{name} {arguments}"));
        return Some(finding.help("remove this rule: the hook judges this command itself, whatever the policy says"));
    }
    let admitted: Vec<&Command> = commands.get(name).into_iter().chain(subcommands(name)).collect();
    let mut all: Vec<Counterexample> =
        admitted.iter().flat_map(|command| counterexamples(command, &command.name, except)).collect();
    if admitted.is_empty() {
        // To the nearest known command, the rest of the name is just operands. What it cannot tell is the owner's to say.
        let parent = lineage(name).rev().find_map(|parent| commands.get(parent))?;
        all = counterexamples(parent, name, except);
        all.retain(|found| {
            found.role != Role::Unknown && (found.is_plain || subcommands(&parent.name).next().is_none())
        });
        all.iter_mut().filter(|found| found.is_plain).for_each(|found| found.words.truncate(1));
    }

    let mut options: Vec<&str> = all.iter().filter_map(|found| found.option).collect();
    let is_fixable = options.len() == all.len();
    options.sort_unstable();
    options.dedup();
    let help = match is_fixable {
        true => format!("add `{{ except {} }}`, or `{{ override }}` if you accept that", options.join(" ")),
        false if admitted.len() > 1 => {
            "name only subcommands that read, or add `{ override }` if you accept that".into()
        }
        false => "remove this rule, or add `{ override }` if you accept that".into(),
    };
    let found = all.iter().min_by_key(|found| (found.role == Role::Unknown, !found.is_plain))?;
    let message = format!("`{name}` is not read-only: it can {}", capability(found.role));
    Some(Finding::new(Code::UnsafeReadOnly, owner.span, message).witness(found.words.join(" ")).help(help))
}

/// At any depth.
fn subcommands(name: &str) -> impl Iterator<Item = &'static Command> {
    // `!` follows the space that parts the words of a name.
    standard().commands.range(format!("{name} ")..format!("{name}!")).map(|(_, command)| command)
}

fn capability(role: Role) -> &'static str {
    match role {
        _ if role.runs_anything() => "run other programs",
        Role::Find | Role::Sed | Role::Awk | Role::Sql | Role::Unknown | Role::Privileged => {
            "write, or run other programs"
        }
        _ => "write",
    }
}

/// A command line that writes or runs something.
struct Counterexample<'a> {
    role: Role,
    words: Vec<String>,
    /// An option without which it would not.
    option: Option<&'a str>,
    /// It takes no option.
    is_plain: bool,
}

/// One for each line of the rule that can write or run with none of the options in `except`.
fn counterexamples<'a>(command: &'a Command, name: &str, except: &[String]) -> Vec<Counterexample<'a>> {
    // A daemon doing the work is no write by itself, nor is a backup of what is written.
    let is_unsafe = |role: &Role| !role.is_read_only() && !matches!(role, Role::Outside | Role::Daemon | Role::BacksUp);
    let start = || Invocation { command, except, present: Vec::new(), words: vec![name.into()], option: None };
    let by_option = command.options.iter().filter(|option| is_unsafe(&option.role)).filter_map(|option| {
        let mut line = start();
        line.add(option, None)?;
        line.finish(option.role, None)
    });
    let by_operand = command.operands.iter().flat_map(|operands| {
        let role = operands.roles.iter().copied().find(is_unsafe);
        let actions = if role == Some(Role::Find) { &FIND_ACTIONS[..] } else { &[""] };
        actions.iter().filter_map(move |action| {
            let mut found = start().satisfying(&operands.conditions)?.finish(role?, Some(operands))?;
            if let Some(option) = action.split(' ').next().filter(|option| !option.is_empty()) {
                found.words.push((*action).into());
                found.option = Some(option);
                return (!except.iter().any(|excepted| excepted == option)).then_some(found);
            }
            Some(found)
        })
    });
    let parents = lineage(&command.name).rev().skip(1).filter_map(|parent| standard().commands.get(parent));
    let inherited = parents.flat_map(|parent| &parent.effects).filter(|effect| effect.role != Role::Unknown);
    let by_effect =
        command.effects.iter().chain(inherited).filter(|effect| is_unsafe(&effect.role)).filter_map(|effect| {
            let mut conditions = effect.conditions.clone();
            conditions.when.extend(options_in(&effect.path).map(|option| vec![Condition::Option(option.into())]));
            start().satisfying(&conditions)?.finish(effect.role, None)
        });
    by_operand.chain(by_effect).chain(by_option).collect()
}

/// A command line under construction.
struct Invocation<'a, 'e> {
    command: &'a Command,
    except: &'e [String],
    present: Vec<Condition>,
    words: Vec<String>,
    option: Option<&'a str>,
}

impl<'a> Invocation<'a, '_> {
    fn add(&mut self, option: &'a CommandOption, value: Option<&str>) -> Option<()> {
        let name = option.names.iter().find(|name| !self.except.contains(name))?;
        let value = value.unwrap_or(example(option.role));
        self.words.push(match option.arity {
            _ if name.ends_with('=') => format!("{name}{value}"),
            Arity::Flag => name.clone(),
            Arity::Attached if name.len() > 2 => format!("{name}={value}"),
            Arity::Attached => format!("{name}{value}"),
            Arity::Value | Arity::List => format!("{name} {value}"),
            Arity::Pair => format!("{name} x {value}"),
        });
        for spelling in &option.names {
            self.present
                .extend([Condition::Option(spelling.clone()), Condition::Value(spelling.clone(), value.into())]);
        }
        self.option.get_or_insert(name);
        Some(())
    }

    fn satisfying(mut self, conditions: &Conditions) -> Option<Self> {
        let command = self.command;
        let option = |name: &String| command.options.iter().find(|option| option.names.contains(name));
        for group in &conditions.when {
            group.iter().find_map(|member| match member {
                Condition::Operands => {
                    self.present.push(Condition::Operands);
                    Some(())
                }
                Condition::Option(name) => self.add(option(name)?, None),
                Condition::Value(name, value) => self.add(option(name)?, Some(value)),
            })?;
        }
        self.holds(conditions).then_some(self)
    }

    fn holds(&self, conditions: &Conditions) -> bool {
        let has_any = |group: &Vec<Condition>| group.iter().any(|member| self.present.contains(member));
        conditions.when.iter().all(has_any) && !has_any(&conditions.unless)
    }

    /// Adds operands: those of the given line, or of the first that fits.
    fn finish(mut self, role: Role, operands: Option<&Operands>) -> Option<Counterexample<'a>> {
        let needs_operands = self.present.contains(&Condition::Operands);
        let fits = |line: &&Operands| self.holds(&line.conditions) && !(needs_operands && line.roles.is_empty());
        let line = operands.or_else(|| self.command.operands.iter().find(fits));
        let roles = line.map_or(&[][..], |line| &line.roles);
        // Beside an option that does the harm, idle words would only get in the way.
        let idle = line.and_then(|line| line.repeated).filter(|_| self.option.is_some() && !needs_operands);
        let shown = (0..).zip(roles).filter(|(at, role)| idle != Some(*at) || **role != Role::Text);
        self.words.extend(shown.map(|(_, role)| example(*role).to_owned()));
        let is_harmless = self.command.harmless.iter().any(|conditions| self.holds(conditions));
        (!is_harmless).then_some(Counterexample {
            role,
            words: self.words,
            is_plain: self.option.is_none(),
            option: self.option,
        })
    }
}

/// An argument that shows what a role can do.
fn example(role: Role) -> &'static str {
    match role {
        Role::Text | Role::Unknown | Role::Placeholder => "x",
        Role::Find | Role::Lists | Role::Enters | Role::Base | Role::Fills | Role::Into | Role::WorkTree => ".",
        Role::Destination | Role::Onto => "target",
        Role::Command | Role::CommandPerInput | Role::ShellWords => "rm file",
        Role::Shell => "'rm file'",
        Role::Sed => "'w file'",
        Role::Awk => "'BEGIN { print > \"file\" }'",
        Role::Sql => "'DROP TABLE t'",
        Role::Volume => "./file:/data",
        _ => "file",
    }
}
