//! Runs a policy's `expect` lines.

use std::ops::ControlFlow;

use lane_guard_enforce::judging::{Judge, OwnFiles, Verdict};
use lane_guard_grammar::tree::Expectation;
use lane_guard_grammar::{Span, Text};
use lane_guard_guard::{Action, Call, Decision, Exec, Surroundings, Target, decide};
use lane_guard_hosts::host_command;
use lane_guard_state::{Access, Session};
use lane_guard_table::{PathRule, Table, freeze};

use super::implied::ImpliedDisk;
use crate::lower::Lowering;
use crate::path_index::{PathIndex, too_complex};
use crate::sets::{Effort, Entry, Meeting, Search, TooComplex, Trie, join};
use crate::{Code, Finding, Site, Spans};

/// The `expect` lines, with their paths made absolute.
#[derive(Default)]
pub struct Expectations {
    closed: Vec<PathRule>,
    closed_spans: Vec<Span>,
    calls: Vec<ExpectedCall>,
}

struct ExpectedCall {
    verdict: String,
    is_command: bool,
    subject: String,
    directory: String,
    span: Span,
}

impl Expectations {
    pub fn lower(written: &[Expectation], lowering: &mut Lowering) -> Self {
        let mut all = Self::default();
        // A faulty `expect` line takes nothing from the policy that the others test.
        let is_whole = lowering.is_whole;
        for expectation in written {
            match expectation {
                Expectation::Closed(path) => {
                    if let Some(rule) = lowering.lane_like_rule(path) {
                        all.closed.push(rule);
                        all.closed_spans.push(path.span);
                    }
                }
                Expectation::Decision { verdict, action, subject, directory } => {
                    let plain = |text: &Text| lowering.plain_path(text);
                    let directory = directory.as_ref().map(plain).unwrap_or_else(|| Some(lowering.directory()));
                    all.calls.extend(directory.map(|directory| ExpectedCall {
                        verdict: verdict.to_string(),
                        is_command: &**action == "exec",
                        subject: subject.to_string(),
                        directory,
                        span: verdict.span.through(subject.span),
                    }));
                }
            }
        }
        lowering.is_whole = is_whole;
        all
    }

    pub fn check(&self, path_index: &PathIndex, spans: &Spans, home: Option<&str>, effort: &Effort) -> Vec<Finding> {
        let mut findings = self.run_calls(path_index, home);
        let Some(first) = self.closed_spans.first() else { return findings };
        match self.open_paths(path_index, effort) {
            Err(TooComplex) => findings.push(too_complex(Site::Span(*first))),
            Ok(paths) => {
                let failed = self.closed_spans.iter().zip(paths).filter_map(|(span, path)| Some((span, path?)));
                findings.extend(failed.map(|(span, path)| not_closed(path_index, spans, *span, &path)));
            }
        }
        findings
    }

    /// Asks the hook's own decision code, with no grants and no real disk.
    fn run_calls(&self, path_index: &PathIndex, home: Option<&str>) -> Vec<Finding> {
        let Some(first) = self.calls.first() else { return Vec::new() };
        let table = match freeze(path_index.policy).and_then(Table::from_bytes) {
            Ok(table) => table,
            Err(cause) => {
                return vec![Finding::new(Code::ExpectFailed, first.span, format!("there is no table: {cause}"))];
            }
        };
        let (session, own) = (Session::default(), OwnFiles::default());
        let access = || Access::without_grants(&session);
        let judge = Judge::new(&table, &own, &access).recording();
        let environment = |name: &str| home.filter(|_| name == "HOME").map(String::from);
        let own_files = Trie::new(Entry::all(None, &path_index.policy.own));
        let patterns = [&path_index.lanes, &path_index.exclusions, &own_files];
        let run = |expected: &ExpectedCall| {
            let targets = [Target::contents(&expected.subject)];
            let action = match expected.is_command {
                true => Action::Exec(Exec { command: &expected.subject, ..Exec::default() }),
                false => Action::Write(&targets),
            };
            let call = Call { tool: "expect", action, cwd: &expected.directory, session: &session, owner: false };
            let disk = ImpliedDisk { patterns, cwd: expected.directory.as_ref() };
            let decision =
                decide(&judge, &call, Surroundings { host_command, ..Surroundings::imagined(&disk, &environment) });
            let weighed: Vec<Verdict> = judge.take_record().into_iter().map(|(_, verdict)| verdict).collect();
            expected.failure(&decision, &judge, &weighed)
        };
        self.calls.iter().filter_map(run).collect()
    }

    /// For each `expect closed` line, a path that it covers and that is open.
    fn open_paths(&self, path_index: &PathIndex, effort: &Effort) -> Result<Vec<Option<Vec<u8>>>, TooComplex> {
        let expected = Trie::new(Entry::all(None, &self.closed));
        let own = Trie::new(Entry::all(None, &path_index.policy.own));
        let own_file = |path: &[u8]| own.covering(path).next();
        let mut open = vec![None; self.closed.len()];
        // If anything below a root is in no lane, so is the root.
        for entry in &expected.entries {
            if open[entry.index].is_none() {
                let holder = |path: &[u8]| own_file(path).or_else(|| path_index.lanes.covering(path).next());
                open[entry.index] = Search::roots_of(entry.pattern).find(effort, holder)?;
            }
        }
        let unprotected =
            Trie::new(path_index.lanes.entries.iter().filter(|entry| !path_index.protects(entry)).copied());
        for openers in [&unprotected, &path_index.exclusions] {
            join(&expected, openers, Meeting::Anywhere, effort, |entries, met| {
                effort.spend(entries.len())?;
                for entry in &expected.entries[entries] {
                    for opener in &openers.entries[met.clone()] {
                        if open[entry.index].is_some() {
                            break;
                        }
                        let rival = |path: &[u8]| opener.lane.and_then(|_| path_index.rival(opener, path));
                        let closer = |path: &[u8]| own_file(path).or_else(|| rival(path));
                        open[entry.index] = Search::common(entry.pattern, opener.pattern, effort, closer)?;
                    }
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(open)
    }
}

impl ExpectedCall {
    fn failure(&self, decision: &Decision, judge: &Judge, weighed: &[Verdict]) -> Option<Finding> {
        let (verdict, outcome, help) = match decision {
            Decision::Deny(refusal) => ("deny", "denied", &*refusal.summary),
            Decision::Ask(refusal) => ("ask", "put to the owner", &*refusal.summary),
            Decision::Fenced => {
                ("allow", "allowed", "it is not seen to write a closed lane, so it runs inside the fence")
            }
            Decision::Allow | Decision::Unfenced(_) => ("allow", "allowed", "it is not seen to write anything closed"),
        };
        if verdict == self.verdict {
            return None;
        }
        let what = if self.is_command { "command" } else { "write" };
        let finding = Finding::new(
            Code::ExpectFailed,
            self.span,
            format!("expected `{}`, but this {what} is {outcome}", self.verdict),
        );
        let mut lines = match decision.refusal() {
            Some(refusal) => refusal.lines.clone(),
            None => weighed.iter().filter_map(|verdict| judge.lines(verdict).ok()?.into_iter().next()).collect(),
        };
        lines.retain(|line| line.number != 0);
        lines.sort_by_key(|line| line.number);
        lines.dedup_by_key(|line| line.number);
        let finding =
            lines.iter().fold(finding, |finding, line| finding.related(Site::Line(line.number), "this line decides"));
        let is_relative = !self.is_command && !self.subject.starts_with(['/', '~']);
        let witness = if is_relative { format!("{}/{}", self.directory, self.subject) } else { self.subject.clone() };
        Some(finding.witness(witness).help(help))
    }
}

fn not_closed(path_index: &PathIndex, spans: &Spans, span: Span, path: &[u8]) -> Finding {
    let finding = Finding::new(Code::ExpectFailed, span, "expected all of this to be closed, but some of it is open");
    match path_index.decider(path) {
        None => finding.help("the witness is in no lane"),
        Some(opener) => finding.related(
            spans.site(&opener),
            path_index
                .lane(&opener)
                .map_or("this exclusion opens it".into(), |lane| format!("`{}` is unprotected", lane.name)),
        ),
    }
    .witness(path)
}
