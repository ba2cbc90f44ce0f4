//! Lanes and exclusions.

use lane_guard_grammar::{Span, Text, tree};
use lane_guard_table::{Lane, PathRule, Segment};

use super::Lowering;
use super::glob::Depth;
use super::path::{self, Fault};
use crate::Code;
use crate::sets::is_tame;

/// Roughly the bytes that a segment takes with its place in the checks, and each token of a glob.
const SEGMENT_COST: usize = 250;
const TOKEN_COST: usize = 64;

impl Lowering<'_> {
    pub(super) fn add_lanes(&mut self, lanes: &[tree::Lane]) {
        self.check_names("lane", lanes.iter().map(|lane| &lane.name));
        for written in lanes {
            let (paths, spans) = self.path_rules(&written.paths, Depth::Fixed);
            let mut lane = Lane {
                name: written.name.to_string(),
                protected: true,
                arm_max_seconds: self.policy.settings.arm_max_seconds,
                paths,
                line: self.source.source_line(written.name.span),
                ..Lane::default()
            };
            self.refuse_repeats(&written.properties, Code::BadValue);
            for tree::Property { key, values } in &written.properties {
                match &**key {
                    "description" => lane.description = values[0].to_string(),
                    "arm-max" => self.set_duration(&mut lane.arm_max_seconds, &values[0], Code::BadValue),
                    "strict" => lane.strict = true,
                    _ => lane.protected = false,
                }
            }
            self.policy.lanes.push(lane);
            self.spans.lane_paths.push(spans);
        }
    }

    pub(super) fn add_exclusions(&mut self, exclusions: &[Text]) {
        (self.policy.exclusions, self.spans.exclusions) = self.path_rules(exclusions, Depth::Any);
    }

    /// The path of an `expect closed` line.
    pub fn lane_like_rule(&mut self, text: &Text) -> Option<PathRule> {
        self.path_rule(text, Depth::Fixed)
    }

    fn path_rules(&mut self, texts: &[Text], depth: Depth) -> (Vec<PathRule>, Vec<Span>) {
        let mut lowered = (Vec::with_capacity(texts.len()), Vec::with_capacity(texts.len()));
        lowered.extend(texts.iter().filter_map(|text| Some((self.path_rule(text, depth)?, text.span))));
        lowered
    }

    fn path_rule(&mut self, text: &Text, depth: Depth) -> Option<PathRule> {
        let lowered = self.afford(1).and_then(|()| path::lower(text, self.anchors(), depth));
        match lowered.and_then(|rule| self.weigh(&rule).map(|()| rule)) {
            Ok(rule) => Some(PathRule { line: self.source.source_line(text.span), ..rule }),
            Err(fault) => self.drop_with(fault.at(text.span)),
        }
    }

    /// Refuses a glob that would take too much memory or time, by itself or with those before it.
    fn weigh(&self, rule: &PathRule) -> Result<(), Fault> {
        let size = |segment: &Segment| match segment {
            Segment::Literal(name) => SEGMENT_COST + name.len(),
            Segment::Glob(tokens) => SEGMENT_COST + TOKEN_COST * tokens.len(),
            Segment::AnyDepth => SEGMENT_COST,
        };
        self.afford(rule.patterns.iter().flat_map(|pattern| &pattern.0).map(size).sum())?;
        if rule.patterns.iter().all(|pattern| is_tame(pattern, &self.effort)) {
            return Ok(());
        }
        self.afford(1)?;
        let help =
            "each `?` or `[…]` after a `*` can double the work: use fewer, or ones that exclude what precedes them";
        Err(Fault::too_complex("this glob is too intricate to check exactly", help))
    }
}
