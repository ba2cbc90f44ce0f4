//! Everything that can be said of a policy without looking at the disk.

use lane_guard_grammar::parse;
use lane_guard_table::Policy;

use crate::lower::Lowering;
use crate::{Context, Finding, Source, Spans};

pub struct Checked {
    /// In the order of their lines.
    pub findings: Vec<Finding>,
    /// As much as could be read. It must not be frozen if there are errors.
    pub policy: Policy,
    pub spans: Spans,
}

impl Checked {
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }
}

pub fn check(source: &Source, context: &Context) -> Checked {
    let (tree, errors) = parse(source.text());
    let lowering = Lowering::of(source, context, &tree, errors.into_iter().map(Finding::from).collect());
    let Lowering { mut policy, spans, mut findings, .. } = lowering;
    for rule in policy.lanes.iter_mut().flat_map(|lane| &mut lane.paths) {
        rule.rank = u32::from(crate::literal_path(&rule.patterns[0].0).is_some());
    }
    findings.sort_by_key(|finding| source.span(finding.label.site).start);
    Checked { findings, policy, spans }
}
