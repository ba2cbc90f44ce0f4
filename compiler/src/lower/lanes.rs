//! Lanes and exclusions.

use lane_guard_grammar::{Span, Text, tree};
use lane_guard_table::{Lane, LaneKind, PathRule, Segment};

use super::Lowering;
use super::path::{self, Fault};
use crate::sets::has_small_automaton;
use crate::{Code, Finding};

/// Roughly the bytes that a segment takes with its place in the checks, and each token of a glob.
const SEGMENT_COST: usize = 250;
const TOKEN_COST: usize = 64;

impl Lowering<'_> {
    pub(super) fn add_lanes(&mut self, lanes: &[tree::Lane]) {
        self.check_names("lane", lanes.iter().map(|lane| &lane.name));
        for written in lanes {
            let (paths, spans, any_depth) = self.path_rules(&written.paths);
            let mut lane = Lane {
                name: written.name.to_string(),
                protected: true,
                arm_max_seconds: self.policy.settings.arm_max_seconds,
                paths,
                line: self.source.source_line(written.name.span),
                kind: if any_depth.is_some() { LaneKind::AnyDepth } else { LaneKind::Ordinary },
                ..Lane::default()
            };
            let mut except_spans = Vec::new();
            self.refuse_repeats(&written.properties, Code::BadValue);
            for tree::Property { key, values } in &written.properties {
                match &**key {
                    "description" => lane.description = values[0].to_string(),
                    "arm-max" => self.set_duration(&mut lane.arm_max_seconds, &values[0], Code::BadValue),
                    "record" => lane.is_unrecorded = !self.switch(&values[0], Code::BadValue),
                    "strict" => lane.strict = true,
                    "except" => {
                        let (mut rules, mut spans, _) = self.path_rules(values);
                        lane.excepts.append(&mut rules);
                        except_spans.append(&mut spans);
                    }
                    "allow" => values.iter().for_each(|value| {
                        let is_create = self.choice(value, &[("create", true), ("append", false)], Code::BadValue);
                        *if is_create { &mut lane.allows.create } else { &mut lane.allows.append } = true;
                    }),
                    _ => match any_depth {
                        Some(path) => self.findings.push(self.unprotected_at_any_depth(key, path)),
                        None => lane.protected = false,
                    },
                }
            }
            if let Some(allow) = written.properties.iter().find(|line| &*line.key == "allow" && !lane.protected) {
                let finding = Finding::new(Code::BadValue, allow.key.span, "an unprotected lane allows every write");
                self.findings.push(finding.help("remove `unprotected` to allow only this, or remove `allow`"));
            }
            self.policy.lanes.push(lane);
            self.spans.lane_paths.push(spans);
            self.spans.excepts.push(except_spans);
        }
    }

    fn unprotected_at_any_depth(&self, flag: &Text, path: Span) -> Finding {
        let help = match self.source.text()[path.range()].trim_end_matches(['"', '/']).ends_with("/**") {
            true => "a path already covers all that is below it, so leave the last `/**` out",
            false => "such a lane only adds protection: to open these paths, use `exclude`, or `except` in their lane",
        };
        Finding::new(Code::BadValue, flag.span, "a lane with `**` cannot be unprotected")
            .related(path, "this has `**`")
            .help(help)
    }

    pub(super) fn add_exclusions(&mut self, exclusions: &[Text]) {
        (self.policy.exclusions, self.spans.exclusions, _) = self.path_rules(exclusions);
    }

    /// Also gives where the first `**` is.
    pub fn path_rules(&mut self, texts: &[Text]) -> (Vec<PathRule>, Vec<Span>, Option<Span>) {
        let (mut rules, mut spans, mut any_depth) =
            (Vec::with_capacity(texts.len()), Vec::with_capacity(texts.len()), None);
        for text in texts {
            let lowered = self.spend(1).and_then(|()| path::lower(text, self.anchors()));
            match lowered.and_then(|lowered| self.check_cost(&lowered.0).map(|()| lowered)) {
                Ok((rule, has_any_depth)) => {
                    rules.push(PathRule { line: self.source.source_line(text.span), ..rule });
                    spans.push(text.span);
                    any_depth = any_depth.or(has_any_depth.then_some(text.span));
                }
                Err(fault) => drop(self.drop_with::<()>(fault.at(text.span))),
            }
        }
        (rules, spans, any_depth)
    }

    /// Refuses a glob that would take too much memory or time, by itself or with those before it.
    fn check_cost(&self, rule: &PathRule) -> Result<(), Fault> {
        let size = |segment: &Segment| match segment {
            Segment::Literal(name) => SEGMENT_COST + name.len(),
            Segment::Glob(tokens) => SEGMENT_COST + TOKEN_COST * tokens.len(),
            Segment::AnyDepth => SEGMENT_COST,
        };
        self.spend(rule.patterns.iter().flat_map(|pattern| &pattern.0).map(size).sum())?;
        if rule.patterns.iter().all(|pattern| has_small_automaton(pattern, &self.budget)) {
            return Ok(());
        }
        self.spend(1)?;
        let help =
            "each `?` or `[…]` after a `*` can double the work: use fewer, or ones that exclude what precedes them";
        Err(Fault::too_complex("this glob is too complex to check exactly", help))
    }
}
