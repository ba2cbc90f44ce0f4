//! Everything that can be said of a policy without looking at the disk, but for the files that it includes.

pub mod expect;
mod implied_disk;
pub mod overlap;
pub mod rules;
pub mod shadow;
mod unsafe_rules;

use lane_guard_grammar::parse;
use lane_guard_table::Policy;

use self::expect::Expectations;
use crate::lower::Lowering;
use crate::machine::declared_own_files;
use crate::path_index::{PathIndex, budget_for};
use crate::{Code, Context, Finding, Source, Spans};

pub struct Checked {
    /// In the order of their lines.
    pub findings: Vec<Finding>,
    /// As much as could be read. It must not be enforced if there are errors.
    pub policy: Policy,
    pub spans: Spans,
    /// The files that the policy includes, in which findings may be too.
    pub included: Vec<Source>,
}

#[derive(Default)]
pub struct Findings {
    pub all: Vec<Finding>,
    pub included: Vec<Source>,
}

impl Checked {
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    /// The findings, and the included files that some of them are in.
    pub fn take_findings(&mut self) -> Findings {
        Findings { all: std::mem::take(&mut self.findings), included: std::mem::take(&mut self.included) }
    }

    /// Whether the policy means one thing, however unwise.
    pub fn has_meaning(&self) -> bool {
        let leaves_meaning = |code| matches!(code, Code::ShadowedLane | Code::UnsafeReadOnly | Code::ExpectFailed);
        self.findings.iter().all(|finding| !finding.is_error() || leaves_meaning(finding.code))
    }
}

pub fn check(source: &Source, context: &Context) -> Checked {
    let (tree, errors) = parse(source.text());
    let mut lowering = Lowering::of(source, context, &tree, errors.into_iter().map(Finding::from).collect());
    let expectations = Expectations::lower(&tree.expectations, &mut lowering);
    drop(tree);
    let about_commands = [rules::shadowed(&lowering), unsafe_rules::check(&lowering)].concat();
    let is_too_large = lowering.is_past_its_limit();
    let Lowering { mut policy, spans, mut findings, includes, is_whole, .. } = lowering;
    findings.extend(about_commands);
    policy.own = declared_own_files(&policy);

    let checked = Checked { findings, policy, spans, included: Vec::new() };
    let mut draft = Draft { checked, expectations, is_whole, is_too_large };
    draft.include(includes, source, context);
    draft.check_paths(source, context)
}

/// A policy whose paths have yet to be checked.
pub struct Draft {
    pub checked: Checked,
    pub expectations: Expectations,
    /// As [`Lowering::is_whole`].
    pub is_whole: bool,
    pub is_too_large: bool,
}

impl Draft {
    pub fn check_paths(mut self, source: &Source, context: &Context) -> Checked {
        let Checked { policy, spans, findings, included, .. } = &mut self.checked;
        let budget = &budget_for([&*policy]);
        if !self.is_too_large
            && let Some(narrower) = overlap::rank(policy, spans, budget, findings)
        {
            let path_index = &PathIndex::of(policy);
            shadow::Shadows { path_index, spans, budget, findings }.check(&narrower, self.is_whole);
            findings.extend(shadow::lanes_in_own_files(path_index, spans));
            if self.is_whole {
                findings.extend(self.expectations.check(path_index, spans, context.home(), budget));
            }
        }
        source.sort(included, findings);
        self.checked
    }
}
