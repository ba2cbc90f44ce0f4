//! Runs a policy's `expect` lines.

use std::cell::LazyCell;

use lane_guard_enforce::judging::{Judge, OwnFiles, Verdict};
use lane_guard_grammar::Text;
use lane_guard_grammar::tree::Expectation;
use lane_guard_guard::{Action, Call, Decision, Exec, Surroundings, Target, decide};
use lane_guard_hosts::host_command;
use lane_guard_state::{Access, Session};
use lane_guard_table::{Lane, PathRule, Table, freeze};

use super::implied_disk::ImpliedDisk;
use crate::lower::Lowering;
use crate::path_index::{PathIndex, too_complex};
use crate::sets::{Budget, Entry, TooComplex, Trie};
use crate::witness::{self, Obstacle, Term};
use crate::{Code, Finding, Site, Spans};

/// The `expect` lines, with their paths made absolute.
#[derive(Default)]
pub struct Expectations {
    closed: Vec<(PathRule, Site)>,
    calls: Vec<ExpectedCall>,
}

struct ExpectedCall {
    verdict: String,
    is_command: bool,
    subject: String,
    directory: String,
    site: Site,
}

impl Expectations {
    pub fn lower(written: &[Expectation], lowering: &mut Lowering) -> Self {
        let (mut all, file) = (Self::default(), lowering.source.file);
        // A faulty `expect` line takes nothing from the policy that the others test.
        let is_whole = lowering.is_whole;
        for expectation in written {
            match expectation {
                Expectation::Closed(path) => {
                    let rules = lowering.path_rules(std::slice::from_ref(path)).0.into_iter();
                    all.closed.extend(rules.map(|rule| (rule, Site::in_file(file, path.span))));
                }
                Expectation::Decision { verdict, action, subject, directory } => {
                    let plain = |text: &Text| lowering.plain_path(text);
                    let directory = directory.as_ref().map(plain).unwrap_or_else(|| Some(lowering.directory()));
                    all.calls.extend(directory.map(|directory| ExpectedCall {
                        verdict: verdict.to_string(),
                        is_command: &**action == "exec",
                        subject: subject.to_string(),
                        directory,
                        site: Site::in_file(file, verdict.span.through(subject.span)),
                    }));
                }
            }
        }
        lowering.is_whole = is_whole;
        all
    }

    pub fn append(&mut self, mut other: Expectations) {
        self.closed.append(&mut other.closed);
        self.calls.append(&mut other.calls);
    }

    pub fn check(&self, path_index: &PathIndex, spans: &Spans, home: Option<&str>, budget: &Budget) -> Vec<Finding> {
        let mut findings = self.run_calls(path_index, home);
        let own = Trie::new(Entry::all(None, &path_index.policy.own));
        let is_unsealed = |entry: &Entry| path_index.is_ordinary(entry) && !seals(path_index, entry);
        let unsealed = LazyCell::new(|| Trie::new(Entry::of_lanes(path_index.policy).filter(is_unsealed)));
        for (rule, site) in &self.closed {
            match open_path(rule, path_index, &own, &unsealed, budget) {
                Ok(path) => findings.extend(path.map(|path| not_closed(path_index, spans, *site, &path))),
                Err(TooComplex) => {
                    findings.push(too_complex(*site));
                    break;
                }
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
                return vec![Finding::new(Code::ExpectFailed, first.site, format!("there is no table: {cause}"))];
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
            let judged: Vec<Verdict> = judge.take_record().into_iter().map(|(_, verdict)| verdict).collect();
            expected.failure(&decision, &judge, &judged)
        };
        self.calls.iter().filter_map(run).collect()
    }
}

fn seals(path_index: &PathIndex, entry: &Entry) -> bool {
    path_index.lane(entry).is_some_and(Lane::is_sealed)
}

/// A path that the rule covers, and at which something can be written without a grant.
fn open_path<'p>(
    rule: &PathRule,
    path_index: &PathIndex<'p>,
    own: &Trie<'p>,
    unsealed: &Trie<'p>,
    budget: &Budget,
) -> Result<Option<Vec<u8>>, TooComplex> {
    let obstacle = |path: &[u8]| match own.covering(path).next() {
        Some(own) => Some(Obstacle::claiming(path_index, own)),
        None => path_index
            .holders(path)
            .find(|holder| seals(path_index, holder))
            .map(|holder| Obstacle::holding(path_index, holder, unsealed)),
    };
    for pattern in &rule.patterns {
        if let Ok(path) = witness::find(&[Term::covering(pattern)], budget, &obstacle)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

impl ExpectedCall {
    fn failure(&self, decision: &Decision, judge: &Judge, judged: &[Verdict]) -> Option<Finding> {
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
            self.site,
            format!("expected `{}`, but this {what} is {outcome}", self.verdict),
        );
        let mut lines = match decision.refusal() {
            Some(refusal) => refusal.lines.clone(),
            None => judged.iter().filter_map(|verdict| judge.lines(verdict).ok()?.into_iter().next()).collect(),
        };
        lines.retain(|line| line.number != 0);
        lines.sort_by_key(|line| (line.file, line.number));
        lines.dedup_by_key(|line| (line.file, line.number));
        let finding =
            lines.iter().fold(finding, |finding, line| finding.related(Site::from(line), "this line decides"));
        let is_relative = !self.is_command && !self.subject.starts_with(['/', '~']);
        let witness = if is_relative { format!("{}/{}", self.directory, self.subject) } else { self.subject.clone() };
        Some(finding.witness(witness).help(help))
    }
}

fn not_closed(path_index: &PathIndex, spans: &Spans, site: Site, path: &[u8]) -> Finding {
    let finding = Finding::new(Code::ExpectFailed, site, "expected all of this to be closed, but some of it is open");
    let excluders = path_index.lanes.covering(path).filter_map(|entry| path_index.excluder(&entry, path));
    let mut openers: Vec<Entry> = path_index.holders(path).chain(excluders).collect();
    openers.sort_by_key(Entry::id);
    openers.dedup_by_key(|opener| opener.id());
    let finding = if openers.is_empty() { finding.help("the witness is in no lane") } else { finding };
    let blame = |finding: Finding, opener: &Entry| {
        let text = match path_index.lane(opener) {
            Some(lane) if lane.protected => format!("`{}` has `allow {}`", lane.name, lane.allows.words().join(", ")),
            Some(lane) => format!("`{}` is unprotected", lane.name),
            None if opener.except_of.is_some() => "this takes it out of its lane".into(),
            None => "this exclusion opens it".into(),
        };
        finding.related(spans.site(opener), text)
    };
    openers.iter().fold(finding, blame).witness(path)
}
