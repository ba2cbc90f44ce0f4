//! Everything that can be said of a policy without looking at the disk.

mod expect;
mod implied;
pub mod overlap;
pub mod rules;
pub mod shadow;
mod unsafe_rules;

use lane_guard_grammar::parse;
use lane_guard_table::Policy;

use crate::lower::Lowering;
use crate::machine::declared_own_files;
use crate::path_index::{PathIndex, effort_for};
use crate::{Code, Context, Finding, Source, Spans};

pub struct Checked {
    /// In the order of their lines.
    pub findings: Vec<Finding>,
    /// As much as could be read. It must not be enforced if there are errors.
    pub policy: Policy,
    pub spans: Spans,
    pub uses_standard: bool,
}

impl Checked {
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    /// Whether the policy means one thing, however unwise.
    pub fn has_meaning(&self) -> bool {
        let is_unwise = |code| matches!(code, Code::ShadowedLane | Code::UnsafeReadOnly | Code::ExpectFailed);
        self.findings.iter().all(|finding| !finding.is_error() || is_unwise(finding.code))
    }
}

pub fn check(source: &Source, context: &Context) -> Checked {
    let (tree, errors) = parse(source.text());
    let mut lowering = Lowering::of(source, context, &tree, errors.into_iter().map(Finding::from).collect());
    let expectations = expect::Expectations::lower(&tree.expectations, &mut lowering);
    drop(tree);
    let about_commands = [rules::shadowed(&lowering), unsafe_rules::check(&lowering)].concat();
    let is_too_large = lowering.is_past_its_limit();
    let Lowering { mut policy, spans, mut findings, is_whole, uses_standard, .. } = lowering;
    findings.extend(about_commands);
    policy.own = declared_own_files(&policy);

    let effort = effort_for([&policy]);
    if !is_too_large && let Some(narrower) = overlap::rank(&mut policy, &spans, &effort, &mut findings) {
        let path_index = PathIndex::of(&policy);
        shadow::Shadows { path_index: &path_index, spans: &spans, effort: &effort, findings: &mut findings }
            .check(&narrower, is_whole);
        findings.extend(shadow::lanes_in_own_files(&path_index, &spans));
        if is_whole {
            findings.extend(expectations.check(&path_index, &spans, context.home(), &effort));
        }
    }
    source.sort(&mut findings);
    Checked { findings, policy, spans, uses_standard }
}
