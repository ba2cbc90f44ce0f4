//! Command rules, routes and unfenced programs that change nothing.

use std::collections::HashMap;

use lane_guard_grammar::Span;
use lane_guard_table::{Command, ReadOnly, SourceLine};

use crate::lower::{Lowering, OwnerBlock, lineage};
use crate::subsumption::{OperandLines, ReadOnlyRules};
use crate::{Code, Finding};

pub fn shadowed(lowering: &Lowering) -> Vec<Finding> {
    let mut checker = Checker { lowering, routes: HashMap::new(), findings: Vec::new() };
    checker.routes();
    checker.unfenced();
    let read_only = checker.read_only();
    checker.blocks(&read_only);
    checker.findings
}

/// The `read-only` rules that stay, by name. The standard ones have no span.
type Kept<'a> = HashMap<&'a str, ReadOnlyRules<'a, Option<Span>>>;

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
            standard.for_each(|rule| kept.entry(&command.name).or_default().add_rule(rule, None));
        }
        // A rule can only be made redundant by one with a shorter name or fewer exceptions, or by an earlier equal.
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
                None => kept.entry(&owner.name).or_default().add_rule(&owner.rule, Some(owner.span)),
            }
        }
        kept
    }

    fn blocks(&mut self, read_only: &Kept) {
        let mut earlier: HashMap<Command, Vec<&OwnerBlock>> = HashMap::new();
        let mut operand_lines: HashMap<&str, OperandLines<Span>> = HashMap::new();
        for block in &self.lowering.blocks {
            let name = &block.command.name;
            if self.is_routed(name, block.span) {
                continue;
            }
            let equal = earlier.entry(Command { line: SourceLine::default(), ..block.command.clone() }).or_default();
            if let Some(cause) = wider(read_only, name, &ReadOnly::default()) {
                let help = match cause {
                    Some(_) => "remove this block, or the `read-only` rule",
                    None => "the standard grammar says so: replace its rule with a line that says `override`",
                };
                let message = format!("this never applies: `{name}` is read-only, whatever its arguments");
                self.report(block.span, message, cause.map(|span| (span, "this rule says so")), help);
            } else if let Some(first) = equal.iter().find(|other| other.overrides >= block.overrides) {
                let message = format!("`{name}` already has this rule");
                self.report(block.span, message, Some((first.span, "first here")), "remove one of the two");
            } else {
                equal.push(block);
                self.operand_lines(block, operand_lines.entry(name).or_default());
            }
        }
    }

    /// `earlier` are the lines for its name so far.
    fn operand_lines(&mut self, block: &'a OwnerBlock, earlier: &mut OperandLines<'a, Span>) {
        for (line, span) in block.command.operands.iter().zip(&block.operand_spans) {
            if let Some(first) = earlier.wider_line(line) {
                let message = format!("this line never applies to `{}`", block.command.name);
                let help = "the first line that fits applies, so put the more particular one first";
                self.report(*span, message, Some((first, "this one fits first")), help);
            }
            earlier.add_line(line, *span);
        }
    }
}

/// Where a kept rule stands that admits all that `rule` does.
fn wider(kept: &Kept, name: &str, rule: &ReadOnly) -> Option<Option<Span>> {
    lineage(name).find_map(|name| kept.get(name)?.wider_rule(rule))
}
