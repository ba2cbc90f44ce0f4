//! Changes to what is known of programs and tools, and to where programs run.

use std::collections::{BTreeSet, HashMap};

use lane_guard_table::{Command, Policy, ReadOnly};

use super::settings::renamed_gates;
use super::{Difference, Direction, Subject, paired};
use crate::lower::lineage;
use crate::subsumption::ReadOnlyRules;

pub fn changes(old: &Policy, new: &Policy, has_same_standard: bool) -> Vec<Difference> {
    let mut changes = Vec::new();
    changes.extend(read_only(new, old, Direction::Opened, has_same_standard));
    changes.extend(read_only(old, new, Direction::Closed, has_same_standard));
    changes.extend(long_forms(old, new, has_same_standard));
    changes.extend(unfenced(old, new).chain(routes(old, new)));
    changes.extend(tools(old, new, has_same_standard));
    changes
}

/// The `read-only` rules of `policy` that admit something that those of `other` do not.
fn read_only(policy: &Policy, other: &Policy, direction: Direction, with_standard: bool) -> Vec<Difference> {
    let others: HashMap<&str, &[ReadOnly]> =
        other.commands.iter().map(|command| (&*command.name, &command.read_only[..])).collect();
    let mut indexed: HashMap<&str, ReadOnlyRules<()>> = HashMap::new();
    for (name, rules) in &others {
        rules.iter().for_each(|rule| indexed.entry(name).or_default().add_rule(rule, ()));
    }
    let change = |name: &str, rule: &ReadOnly| {
        let is_admitted = lineage(name).any(|name| indexed.get(name).is_some_and(|it| it.wider_rule(rule).is_some()));
        let other_rules = || lineage(name).filter_map(|name| others.get(name)).copied().flatten();
        if is_admitted || rule.line.number == 0 && !with_standard {
            return None;
        }
        let voiding = other_rules().filter_map(|wide| wide.except.iter().find(|option| !rule.except.contains(option)));
        let words: Vec<&str> = [name].into_iter().chain(voiding.map(String::as_str).collect::<BTreeSet<_>>()).collect();
        let (tense, old_line, new_line) = match direction {
            Direction::Opened => ("now", None, Some(&rule.line)),
            _ => ("no longer", Some(&rule.line), None),
        };
        let change =
            Difference::new(direction, Subject::Command, format!("`{}` is {tense} read-only", words.join(" ")));
        Some(Difference { witness: Some(words.join(" ")), ..change.lines(old_line, new_line) })
    };
    let rules =
        policy.commands.iter().flat_map(|command| command.read_only.iter().map(move |rule| (&command.name, rule)));
    rules.filter_map(|(name, rule)| change(name, rule)).collect()
}

/// Any new or altered `command` rule can let through what was refused, so each counts as opening.
fn long_forms<'a>(old: &'a Policy, new: &'a Policy, with_standard: bool) -> impl Iterator<Item = Difference> {
    paired(&old.commands, &new.commands, |command| &command.name).filter_map(move |(name, commands)| {
        let lines = commands.map(|command| command.map(|command| &command.line).filter(|line| line.number != 0));
        // A subcommand that changes only by what it inherits is reported with its parent.
        let is_standard = lines == [None, None];
        let [was, is] = commands.map(|command| command.filter(|_| !is_standard).and_then(meaning));
        let is_back_to_nothing = is.is_none() && with_standard;
        let (direction, verb) = match &was {
            _ if was == is => return None,
            None => (Direction::Opened, "is new"),
            Some(_) if is_back_to_nothing => (Direction::Changed, "is gone, so the command is unknown"),
            Some(_) => (Direction::Opened, "has changed"),
        };
        Some(
            Difference::new(direction, Subject::Command, format!("the rule for `{name}` {verb}"))
                .lines(lines[0], lines[1]),
        )
    })
}

/// What a long form says, whatever the order of the lines whose order does not matter.
fn meaning(command: &Command) -> Option<impl PartialEq + use<>> {
    let mut options = HashMap::new();
    for option in &command.options {
        let spellings: BTreeSet<String> = option.names.iter().cloned().collect();
        for name in &option.names {
            options.entry(name.clone()).or_insert_with(|| (spellings.clone(), option.arity, option.role));
        }
    }
    let effects = command.effects.iter().map(|effect| format!("{effect:?}"));
    let harmless = command.harmless.iter().map(|line| format!("{line:?}"));
    let modes = command.modes.iter().map(|line| format!("{line:?}"));
    let unordered: BTreeSet<String> = effects.chain(harmless).chain(modes).collect();
    let is_empty = options.is_empty() && command.operands.is_empty() && unordered.is_empty();
    (!is_empty).then(|| (command.syntax, options, command.operands.clone(), unordered))
}

fn unfenced<'a>(old: &'a Policy, new: &'a Policy) -> impl Iterator<Item = Difference> {
    let pairs = paired(&old.unfenced, &new.unfenced, |unfenced| unfenced.path.as_ref().unwrap_or(&unfenced.program));
    pairs.filter(|(_, [was, is])| was.is_some() != is.is_some()).map(|(program, pair)| {
        let [was, is] = pair.map(|unfenced| unfenced.map(|unfenced| &unfenced.line));
        let message = format!("`{program}` is {} unfenced", if is.is_some() { "now" } else { "no longer" });
        let change = Difference::new(Direction::opened_if(is.is_some()), Subject::Unfenced, message);
        Difference { witness: Some(program.clone()), ..change.lines(was, is) }
    })
}

fn routes<'a>(old: &'a Policy, new: &'a Policy) -> impl Iterator<Item = Difference> {
    let renamed = renamed_gates(old, new);
    paired(&old.routes, &new.routes, |route| &route.program).filter_map(move |(program, pair)| {
        let (direction, message) = match pair {
            [Some(was), Some(is)] if *renamed.get(&was.gate).unwrap_or(&&was.gate) == &is.gate => return None,
            [Some(was), Some(is)] => {
                (Direction::Changed, format!("ran via `{}`, and now runs via `{}`", was.gate, is.gate))
            }
            [Some(was), None] => (Direction::Opened, format!("ran via `{}`, and now runs here", was.gate)),
            [None, is] => (Direction::Closed, format!("now only runs via `{}`", is?.gate)),
        };
        let [was, is] = pair.map(|route| route.map(|route| &route.line));
        let change = Difference::new(direction, Subject::Route, format!("`{program}` {message}"));
        Some(Difference { witness: Some(program.clone()), ..change.lines(was, is) })
    })
}

fn tools(old: &Policy, new: &Policy, with_standard: bool) -> Vec<Difference> {
    let [old, new] = [old, new].map(|policy| {
        let tools = policy.tools.iter().filter(|tool| with_standard || tool.line.number != 0);
        tools.flat_map(|tool| tool.parameters.iter().map(move |parameter| (tool, parameter))).collect::<Vec<_>>()
    });
    let pairs = paired(&old, &new, |(tool, parameter)| (&tool.name, &parameter.name, parameter.role.word()));
    let changes =
        pairs.filter(|(_, [was, is])| was.is_some() != is.is_some()).map(|((tool, parameter, role), pair)| {
            let [was, is] = pair.map(|item| item.map(|(tool, _)| &tool.line));
            let tense = if is.is_some() { "now" } else { "no longer" };
            let message = format!("`{parameter}` of the tool `{tool}` is {tense} judged as `{role}`");
            Difference::new(Direction::opened_if(is.is_none()), Subject::Tool, message).lines(was, is)
        });
    changes.collect()
}
