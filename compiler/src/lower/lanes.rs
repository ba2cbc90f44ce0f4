//! Lanes and exclusions.

use lane_guard_grammar::{Span, Text, tree};
use lane_guard_table::{Lane, PathRule};

use super::Lowering;
use super::glob::Depth;
use crate::{Code, Finding};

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
        match super::path::lower(text, self.anchors(), depth) {
            Ok(rule) => Some(PathRule { line: self.source.source_line(text.span), ..rule }),
            Err(fault) => self.drop_with(Finding::new(fault.code, text.span, fault.message).help(fault.help)),
        }
    }
}
