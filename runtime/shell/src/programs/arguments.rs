//! Reads a program's arguments as its rule in the command grammar describes them.

use std::rc::Rc;

use lane_guard_table::{Arity, Command, CommandOption, Condition, Conditions, Operands, ReadOnly, Role, Table};

use crate::Result;
use crate::symbolic_text::{HOLE, has_hole, starts_with_anything};

struct Given<'a> {
    /// Which of the rules has the option, and where.
    rule: usize,
    option: usize,
    value: Option<&'a str>,
}

pub struct Invocation<'a> {
    /// The program's rule, then each subcommand's.
    pub rules: Vec<Rc<Command>>,
    options: Vec<Given<'a>>,
    pub operands: Vec<&'a str>,
    /// The first argument that the rules do not account for.
    pub unrecognised: Option<&'a str>,
    /// Which `read-only` rule of the last command holds.
    pub read_only: Option<usize>,
    pub only_asks_for_help: bool,
}

/// Whether an argument could be this option, however it is spelled.
fn could_be(argument: &str, option: &str) -> bool {
    let name = argument.split(['=', HOLE]).next().unwrap_or_default();
    let (given, wanted) = (name.trim_start_matches('-'), option.trim_start_matches('-'));
    if !name.starts_with('-') || !option.starts_with('-') {
        return argument == option
            || option.ends_with('=') && argument.starts_with(option)
            || starts_with_anything(argument);
    }
    match wanted.chars().count() {
        _ if has_hole(argument) && !argument.starts_with(&format!("{name}=")) => true,
        1 => given == wanted || !name.starts_with("--") && given.contains(wanted),
        _ => given.starts_with(wanted) || wanted.starts_with(given) && (given.len() > 1 || name.len() > 2),
    }
}

fn holds_for(rule: &ReadOnly, arguments: &[String]) -> bool {
    !rule.except.iter().any(|option| arguments.iter().any(|argument| could_be(argument, option)))
}

impl<'a> Invocation<'a> {
    pub fn parse(table: &Table, program: Rc<Command>, mut arguments: &'a [String]) -> Result<Self> {
        let (options, operands) = Default::default();
        let mut parsed = Invocation {
            rules: vec![program],
            options,
            operands,
            unrecognised: None,
            read_only: None,
            only_asks_for_help: false,
        };
        loop {
            let rule = Rc::clone(parsed.rule());
            parsed.read_only = rule.read_only.iter().position(|read_only| holds_for(read_only, arguments));
            parsed.only_asks_for_help = matches!(arguments, [only] if only == "--help" || only == "--version");
            if parsed.read_only.is_some() || parsed.only_asks_for_help {
                parsed.operands.extend(arguments.iter().map(String::as_str));
                return Ok(parsed);
            }
            let subcommand = parsed.parse_level(table, &rule, &mut arguments)?;
            parsed.apply_modes();
            match subcommand {
                Some(subcommand) => parsed.rules.push(subcommand),
                None => return Ok(parsed),
            }
        }
    }

    pub fn rule(&self) -> &Rc<Command> {
        self.rules.last().expect("there is always the program's rule")
    }

    /// Reads arguments until they end or pick a subcommand.
    fn parse_level(&mut self, table: &Table, rule: &Command, rest: &mut &'a [String]) -> Result<Option<Rc<Command>>> {
        if rule.syntax.dashless
            && let Some(letters) = rest.first().filter(|first| !first.starts_with('-'))
        {
            rest.split_off_first();
            self.parse_dashless(rule, letters, rest);
        }
        let mut takes_options = true;
        while let Some(argument) = rest.split_off_first() {
            if takes_options && argument == "--" {
                takes_options = false;
                continue;
            }
            if takes_options && self.parse_option(rule, argument, rest) {
                continue;
            }
            if takes_options && starts_with_anything(argument) && !is_always_read_only(rule) {
                self.unrecognised.get_or_insert(argument);
            }
            if rule.has_subcommands
                && self.operands.is_empty()
                && !argument.contains(' ')
                && let Some(subcommand) = table.command(&[&rule.name, argument.as_str()].join(" "))?
            {
                return Ok(Some(subcommand));
            }
            self.operands.push(argument);
            takes_options &= !rule.syntax.ordered;
        }
        Ok(None)
    }

    /// False if the argument is an operand.
    fn parse_option(&mut self, rule: &Command, argument: &'a str, rest: &mut &'a [String]) -> bool {
        let takes_plus = || rule.options.iter().any(|option| option.names.iter().any(|name| name.starts_with('+')));
        let is_dashed = argument.len() > 1 && (argument.starts_with('-') || argument.starts_with('+') && takes_plus());
        let up_to_equals = argument.find('=').map(|at| argument.split_at(at + 1));
        let whole = match up_to_equals.and_then(|(name, value)| Some((named(rule, name)?, Some(value)))) {
            None => named(rule, argument).map(|option| (option, None)),
            with_value => with_value,
        };
        if whole.is_none() && !is_dashed {
            return false;
        }
        let is_number = || rule.syntax.numeric && argument[1..].bytes().all(|byte| byte.is_ascii_digit());
        let is_known = match whole.or_else(|| long_option(rule, argument)) {
            Some((option, value)) => self.take(rule, option, value, rest),
            None if is_number() => true,
            None => !rule.syntax.words && !argument.starts_with("--") && self.parse_bundle(rule, argument, rest),
        };
        if !is_known && !rule.syntax.loose {
            self.unrecognised.get_or_insert(argument);
        }
        is_known || !rule.syntax.loose
    }

    /// Counts all of a bundle, or none of it.
    fn parse_bundle(&mut self, rule: &Command, argument: &'a str, rest: &mut &'a [String]) -> bool {
        let before = self.options.len();
        for (at, letter) in argument.char_indices().skip(1) {
            let Some(option) = short_option(rule, &argument[..1], letter) else {
                if rule.syntax.numeric && letter.is_ascii_digit() {
                    continue;
                }
                self.options.truncate(before);
                return false;
            };
            if rule.options[option].arity != Arity::Flag {
                return self.take(
                    rule,
                    option,
                    Some(&argument[at + letter.len_utf8()..]).filter(|value| !value.is_empty()),
                    rest,
                );
            }
            self.take(rule, option, None, rest);
        }
        true
    }

    /// Each letter takes its value from the words that follow.
    fn parse_dashless(&mut self, rule: &Command, letters: &'a str, rest: &mut &'a [String]) {
        for letter in letters.chars() {
            if !short_option(rule, "-", letter).is_some_and(|option| self.take(rule, option, None, rest)) {
                self.unrecognised.get_or_insert(letters);
            }
        }
    }

    /// False if the option lacks a value that it needs, or has one that it does not take.
    fn take(&mut self, rule: &Command, option: usize, attached: Option<&'a str>, rest: &mut &'a [String]) -> bool {
        let (arity, level) = (rule.options[option].arity, self.rules.len() - 1);
        if arity == Arity::List && attached.is_none() {
            let count = rest.iter().take_while(|word| !word.starts_with('-') && *word != "@").count();
            self.options.extend(rest[..count].iter().map(|value| Given { rule: level, option, value: Some(value) }));
            *rest = &rest[count + usize::from(rest.get(count).is_some_and(|word| word == "@"))..];
            return count > 0;
        }
        let mut next = || rest.split_off_first().map(String::as_str);
        let value = match arity {
            Arity::Flag | Arity::Attached | Arity::List => attached,
            Arity::Value => attached.or_else(next),
            Arity::Pair => attached.or_else(&mut next).and_then(|_| next()),
        };
        self.options.push(Given { rule: level, option, value });
        arity == Arity::Attached || value.is_some() == (arity != Arity::Flag)
    }

    /// Each option that was given, with its value.
    pub fn options(&self) -> impl Iterator<Item = (&CommandOption, Option<&'a str>)> {
        self.options.iter().map(|given| (&self.rules[given.rule].options[given.option], given.value))
    }

    /// Whether a use is of the option with this name. A subcommand's hides its parent's, as `git commit -C` does.
    fn is(&self, given: &Given, name: &str) -> bool {
        is_named(&self.rules[given.rule].options[given.option], name)
            && self.rules[given.rule + 1..].iter().all(|subcommand| named(subcommand, name).is_none())
    }

    fn meets(&self, given: &Given, condition: &Condition) -> bool {
        match condition {
            Condition::Option(name) => self.is(given, name),
            Condition::Value(name, value) => given.value == Some(value) && self.is(given, name),
            Condition::Operands => false,
        }
    }

    /// Forgets the options that a later one undoes.
    fn apply_modes(&mut self) {
        for modes in &Rc::clone(self.rule()).modes {
            let mode_of = |given: &Given| modes.iter().any(|mode| self.meets(given, mode));
            let mut is_mode: Vec<bool> = self.options.iter().map(mode_of).collect();
            let Some(last) = is_mode.iter().rposition(|is_mode| *is_mode) else { continue };
            is_mode[last] = false;
            let mut is_undone = is_mode.into_iter();
            self.options.retain(|_| is_undone.next() == Some(false));
        }
    }

    /// The values of each use of the option with this name.
    pub fn values_of(&self, name: &str) -> impl Iterator<Item = Option<&'a str>> {
        self.options.iter().filter(move |given| self.is(given, name)).map(|given| given.value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.values_of(name).next().is_some()
    }

    pub fn holds(&self, conditions: &Conditions) -> bool {
        let is_met = |condition: &Condition| match condition {
            Condition::Operands => !self.operands.is_empty(),
            _ => self.options.iter().any(|given| self.meets(given, condition)),
        };
        conditions.when.iter().all(|group| group.iter().any(is_met)) && !conditions.unless.iter().any(is_met)
    }

    /// The first shape of operands that fits.
    pub fn shape(&self) -> Option<&Operands> {
        let count = self.operands.len();
        let fits = |shape: &Operands| {
            if shape.repeated.is_some() { count + 1 >= shape.roles.len() } else { count == shape.roles.len() }
        };
        self.rule().operands.iter().find(|shape| fits(shape) && self.holds(&shape.conditions))
    }

    /// Each operand with its role in that shape.
    pub fn operands_in(&self, shape: &Operands) -> impl Iterator<Item = (Role, &'a str)> {
        let repeats = (self.operands.len() + 1).saturating_sub(shape.roles.len());
        let roles = (0..).zip(&shape.roles).flat_map(move |(at, role)| {
            std::iter::repeat_n(*role, if Some(at) == shape.repeated { repeats } else { 1 })
        });
        roles.zip(self.operands.iter().copied())
    }
}

#[inline(always)]
fn is_named(option: &CommandOption, name: &str) -> bool {
    // This is the hook's hottest loop, and the last byte settles most comparisons without a call to memcmp.
    for known in &option.names {
        if known.len() == name.len() && known.as_bytes().last() == name.as_bytes().last() && known == name {
            return true;
        }
    }
    false
}

fn named(rule: &Command, name: &str) -> Option<usize> {
    rule.options.iter().position(|option| is_named(option, name))
}

fn short_option(rule: &Command, sign: &str, letter: char) -> Option<usize> {
    named(rule, &[sign, letter.encode_utf8(&mut [0; 4])].concat()).filter(|_| letter != '-')
}

/// `--name=value`, or a start of a long name that no other option shares.
fn long_option<'a>(rule: &Command, argument: &'a str) -> Option<(usize, Option<&'a str>)> {
    let (given, value) = argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)));
    let is_long = given.starts_with("--") && given.len() > 2;
    let exact = value.filter(|_| is_long || rule.syntax.words).and_then(|_| named(rule, given));
    let abbreviated = || {
        let begins = |option: &CommandOption| option.names.iter().any(|name| name.starts_with(given));
        let first = rule.options.iter().position(begins)?;
        (rule.options.iter().rposition(begins) == Some(first)).then_some(first)
    };
    exact.or_else(|| (is_long && !rule.syntax.words).then(abbreviated)?).map(|option| (option, value))
}

/// Whether no argument at all can make the command write or run anything.
fn is_always_read_only(rule: &Command) -> bool {
    let operands = rule.operands.iter().flat_map(|shape| shape.roles.iter().copied());
    let mut roles = operands
        .chain(rule.options.iter().map(|option| option.role))
        .chain(rule.effects.iter().map(|effect| effect.role));
    !rule.has_subcommands && roles.all(Role::is_read_only)
}
