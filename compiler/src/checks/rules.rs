//! Command rules, routes and unfenced programs that change nothing.

use std::collections::HashMap;

use lane_guard_grammar::Span;
use lane_guard_table::{Command, Operands, ReadOnly, SourceLine};

use crate::lower::{Lowering, OwnerBlock, lineage};
use crate::{Code, Finding};

pub fn shadowed(lowering: &Lowering) -> Vec<Finding> {
    let mut checker = Checker { lowering, routes: HashMap::new(), findings: Vec::new() };
    checker.routes();
    checker.unfenced();
    let read_only = checker.read_only();
    checker.blocks(&read_only);
    checker.findings
}

/// Whether `wide` holds for every command line that `narrow` holds for, given that it is for the same name or a parent.
pub fn admits_all_of(wide: &ReadOnly, narrow: &ReadOnly) -> bool {
    wide.except.iter().all(|option| narrow.except.contains(option))
}

/// The `read-only` rules that stay, by name. The standard ones have no span.
type Kept<'a> = HashMap<&'a str, Vec<(&'a ReadOnly, Option<Span>)>>;

struct Checker<'a> {
    lowering: &'a Lowering<'a>,
    /// The first route of each program: its gate and its place.
    routes: HashMap<&'a str, (&'a str, Span)>,
    findings: Vec<Finding>,
}

impl<'a> Checker<'a> {
    fn report(&mut self, span: Span, message: String, cause: Option<(Span, &str)>, help: &str) {
        let finding = Finding::new(Code::ShadowedRule, span, message).help(help);
        self.findings.push(cause.into_iter().fold(finding, |finding, (span, label)| finding.related(span, label)));
    }

    fn routes(&mut self) {
        for (route, span) in self.lowering.policy.routes.iter().zip(&self.lowering.spans.routes) {
            let (gate, first) = *self.routes.entry(&route.program).or_insert((&route.gate, *span));
            if first != *span {
                let message = format!("`{}` is already routed via `{gate}`", route.program);
                self.report(*span, message, Some((first, "this route comes first")), "keep one route for each program");
            }
        }
    }

    /// Reports a rule for a program that never runs on this machine.
    fn is_routed(&mut self, name: &str, span: Span) -> bool {
        let program = lineage(name).next().unwrap_or(name);
        let Some(&(gate, route)) = self.routes.get(program) else { return false };
        let message = format!("this never applies: `{program}` only runs via `{gate}`");
        self.report(span, message, Some((route, "routed here")), "remove this rule, or the route");
        true
    }

    fn unfenced(&mut self) {
        let mut seen = HashMap::new();
        for (unfenced, span) in self.lowering.policy.unfenced.iter().zip(&self.lowering.spans.unfenced) {
            let first = *seen.entry((&unfenced.program, &unfenced.path)).or_insert(*span);
            if !self.is_routed(&unfenced.program, *span) && first != *span {
                let message = format!("`{}` is already unfenced", unfenced.program);
                self.report(*span, message, Some((first, "first here")), "remove one of the two");
            }
        }
    }

    fn read_only(&mut self) -> Kept<'a> {
        let mut kept = Kept::new();
        for command in &self.lowering.policy.commands {
            let standard = command.read_only.iter().filter(|rule| rule.line.number == 0);
            standard.for_each(|rule| kept.entry(&command.name).or_default().push((rule, None)));
        }
        // A rule can only be made redundant by one with a shorter name or fewer exceptions, or by an earlier twin.
        let mut widest_first: Vec<_> = self.lowering.read_only.iter().collect();
        widest_first.sort_by_key(|owner| (owner.name.len(), owner.rule.except.len()));
        for owner in widest_first {
            if self.is_routed(&owner.name, owner.span) {
                continue;
            }
            let message = format!("`{}` is already read-only", owner.name);
            match wider(&kept, &owner.name, &owner.rule) {
                Some(Some(span)) => {
                    self.report(owner.span, message, Some((span, "this rule says so")), "remove one of the two")
                }
                Some(None) => self.report(owner.span, message, None, "the standard grammar says so: remove this rule"),
                None => kept.entry(&owner.name).or_default().push((&owner.rule, Some(owner.span))),
            }
        }
        kept
    }

    fn blocks(&mut self, read_only: &Kept) {
        let mut earlier: HashMap<&str, Vec<&OwnerBlock>> = HashMap::new();
        for block in &self.lowering.blocks {
            let name = &block.command.name;
            if self.is_routed(name, block.span) {
                continue;
            }
            let before = earlier.entry(name).or_default();
            let body = |command: &Command| Command { line: SourceLine::default(), ..command.clone() };
            let is_twin = |other: &&&OwnerBlock| {
                other.overrides >= block.overrides && body(&other.command) == body(&block.command)
            };
            if let Some(cause) = wider(read_only, name, &ReadOnly::default()) {
                let help = match cause {
                    Some(_) => "remove this block, or the `read-only` rule",
                    None => "the standard grammar says so: replace its rule with a line that says `override`",
                };
                let message = format!("this never applies: `{name}` is read-only, whatever its arguments");
                self.report(block.span, message, cause.map(|span| (span, "this rule says so")), help);
            } else if let Some(twin) = before.iter().find(is_twin) {
                let message = format!("`{name}` already has this rule");
                self.report(block.span, message, Some((twin.span, "first here")), "remove one of the two");
            } else {
                before.push(block);
                self.operand_lines(block, before);
            }
        }
    }

    /// `blocks` are those for its name, up to and including `block`.
    fn operand_lines(&mut self, block: &OwnerBlock, blocks: &[&OwnerBlock]) {
        let all = || blocks.iter().flat_map(|block| block.command.operands.iter().zip(&block.operand_spans));
        for (line, span) in block.command.operands.iter().zip(&block.operand_spans) {
            if let Some((_, first)) =
                all().take_while(|(_, other)| *other != span).find(|(other, _)| fits_all_of(other, line))
            {
                let message = format!("this line never applies to `{}`", block.command.name);
                let help = "the first line that fits applies, so put the more particular one first";
                self.report(*span, message, Some((*first, "this one fits first")), help);
            }
        }
    }
}

/// Where a kept rule stands that admits all that `rule` does.
fn wider(kept: &Kept, name: &str, rule: &ReadOnly) -> Option<Option<Span>> {
    let mut candidates = lineage(name).filter_map(|name| kept.get(name)).flatten();
    candidates.find(|(wide, _)| admits_all_of(wide, rule)).map(|(_, span)| *span)
}

fn fits_all_of(wide: &Operands, narrow: &Operands) -> bool {
    let fewest = |line: &Operands| line.roles.len() - usize::from(line.repeated.is_some());
    let fits_count = match wide.repeated {
        Some(_) => fewest(wide) <= fewest(narrow),
        None => narrow.repeated.is_none() && fewest(wide) == fewest(narrow),
    };
    let (wide, narrow) = (&wide.conditions, &narrow.conditions);
    let is_implied = |group: &Vec<_>| narrow.when.iter().any(|own| own.iter().all(|member| group.contains(member)));
    fits_count && wide.when.iter().all(is_implied) && wide.unless.iter().all(|member| narrow.unless.contains(member))
}
