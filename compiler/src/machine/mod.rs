//! Adds what only the machine that enforces a policy can know.

mod aliases;
mod any_depth_links;
mod links;
mod missing;
mod own;
mod signed;

use std::collections::HashSet;
use std::io;

use lane_guard_disk::locations;
use lane_guard_table::{PathRule, Policy};

pub use own::declared as declared_own_files;
pub use signed::fit_signed;

use crate::checks::{overlap, shadow};
use crate::path_index::{PathIndex, budget_for};
use crate::{Checked, Code, Finding, Site, Source, Spans};

impl Checked {
    /// [`localise`]s the policy, and brings the findings up to date with what is on the disk.
    pub fn localise(&mut self, source: &Source, installed: Vec<PathRule>) -> io::Result<()> {
        let found = localise(&mut self.policy, &self.spans, installed)?;
        let touches_no_lane = |finding: &Finding| finding.code == Code::UselessExclusion && finding.related.is_empty();
        let mut rules = self.policy.lanes.iter().flat_map(|lane| &lane.paths).chain(&self.policy.exclusions);
        if self.findings.iter().any(touches_no_lane) && rules.any(|rule| rule.alias_of.is_some()) {
            // Through a symlink, an exclusion may touch a lane after all.
            let touches = shadow::touching_a_lane(&PathIndex::of(&self.policy), &budget_for([&self.policy]));
            let touching =
                self.policy.exclusions.iter().zip(touches.unwrap_or_default()).filter(|(_, touches)| *touches);
            let globs: HashSet<&String> =
                touching.map(|(rule, _)| rule.alias_of.as_ref().unwrap_or(&rule.glob)).collect();
            let written = self.policy.exclusions.iter().zip(&self.spans.exclusions);
            let useful = written.filter(|(rule, _)| globs.contains(&rule.glob));
            let useful: HashSet<_> = useful.map(|(rule, span)| Site::in_file(rule.line.file, *span)).collect();
            self.findings.retain(|finding| !touches_no_lane(finding) || !useful.contains(&finding.label.site));
        }
        self.findings.extend(found);
        source.sort(&self.included, &mut self.findings);
        Ok(())
    }
}

/// Fits a checked policy to this machine: its state directory, the real paths behind symlinks, its unfenced programs
/// and the guard's own files, with those that `install` has added. Without the policy's text, give empty `spans`.
pub fn localise(policy: &mut Policy, spans: &Spans, installed: Vec<PathRule>) -> io::Result<Vec<Finding>> {
    if policy.settings.state_dir.is_empty() {
        let default = locations::default_state().and_then(|path| path.into_os_string().into_string().ok());
        policy.settings.state_dir = default.ok_or_else(|| io::Error::other("there is no home: set `state-dir`"))?;
    }
    own::find_unfenced(policy);
    policy.own = [own::declared(policy), installed].concat();
    policy.own.extend(aliases::of_own_files(&policy.own)?);

    let path_index = PathIndex::of(policy);
    let mut survey = links::survey(&path_index.lanes)?;
    let mut findings = any_depth_links::add(&path_index, &path_index.lanes, &mut survey, any_depth_links::MAX_NAMES)?;
    findings.extend(missing::missing_lanes(&path_index, &survey, spans));
    findings.extend(shadow::lanes_in_own_files(&path_index, spans));
    let aliases = aliases::of_policy(&path_index, &survey, spans, &mut findings)?;
    drop(path_index);
    if !aliases.is_empty() {
        let mut spans = spans.clone();
        for aliases::Alias { lane, except_of, original, rule, .. } in aliases {
            if let Some(lane) = except_of {
                policy.lanes[lane].excepts.push(rule);
                continue;
            }
            lane.map_or(&mut policy.exclusions, |lane| &mut policy.lanes[lane].paths).push(rule);
            spans.repeat(lane, original);
        }
        overlap::rank(policy, &spans, &budget_for([&*policy]), &mut findings);
    }

    if policy.gates.is_empty() && !policy.lanes.iter().any(|lane| lane.protected) {
        let finding = Finding::new(Code::NothingProtected, Site::START, "this policy protects nothing");
        findings.push(finding.help("add a lane: lane prod \"/srv/prod\""));
    }
    if policy.settings.fence.is_on() && !cfg!(target_os = "linux") {
        let finding = Finding::new(Code::NoFence, Site::START, "only Linux has the fence");
        findings.push(finding.help("to go on with the hook alone, add: settings { fence off }"));
    }
    Ok(findings)
}
