//! Lanes that are not on this machine's disk.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, RealDisk};
use lane_guard_grammar::nearest;
use lane_guard_table::{Pattern, Segment};

use super::links::Survey;
use crate::path_index::PathIndex;
use crate::sets::Entry;
use crate::{Code, Finding, Spans, literal_path, written};

/// Past this many, the policy is for another machine, and one more finding says so.
const MAX_REPORTED: usize = 20;
const MAX_LISTING_SIZE: usize = 100_000;

pub fn missing_lanes(path_index: &PathIndex, survey: &Survey, spans: &Spans) -> Vec<Finding> {
    let entries = || path_index.lanes.entries.iter().zip(&survey.may_exist);
    let present: HashSet<_> = entries().filter(|(_, may_exist)| **may_exist).map(|(entry, _)| entry.id()).collect();
    let is_missing = |entry: &Entry| entry.is_first() && !present.contains(&entry.id());
    let missing: Vec<Entry> = Entry::of_lanes(path_index.policy).filter(is_missing).collect();
    let mut listings = Listings::default();
    let mut findings: Vec<Finding> =
        missing.iter().take(MAX_REPORTED).map(|entry| finding(path_index, spans, entry, &mut listings)).collect();
    if let Some(next) = missing.get(MAX_REPORTED) {
        let message = format!("{} more lane paths do not exist on this machine", missing.len() - MAX_REPORTED);
        findings.push(Finding::new(Code::MissingLane, spans.site(next), message).label("this is the first of them"));
    }
    findings
}

fn finding(path_index: &PathIndex, spans: &Spans, entry: &Entry, listings: &mut Listings) -> Finding {
    let name = path_index.lane(entry).map_or("", |lane| &lane.name);
    let path = literal_path(&entry.pattern.0);
    let fault = if path.is_some() { "does not exist" } else { "matches nothing" };
    let finding = Finding::new(
        Code::MissingLane,
        spans.site(entry),
        format!("this path of lane `{name}` {fault} on this machine"),
    );
    let finding = finding.help(match listings.near_miss(entry.pattern) {
        Some(near) => format!("did you mean \"{}\"?", written(&near.0)),
        None => "it is guarded all the same, except by the fixed fence, which closes only what exists".into(),
    });
    path.into_iter().fold(finding, Finding::witness)
}

#[derive(Default)]
struct Listings(HashMap<PathBuf, Vec<String>>);

impl Listings {
    /// The pattern with each name that is not there replaced by one that nearly is it.
    fn near_miss(&mut self, pattern: &Pattern) -> Option<Pattern> {
        let (mut near, mut directory) = (pattern.clone(), PathBuf::from("/"));
        for segment in &mut near.0 {
            let Segment::Literal(name) = segment else { break };
            if !directory.join(OsStr::from_bytes(name)).exists() {
                let names = self.names(&directory).iter().map(String::as_str);
                *name = nearest(&String::from_utf8_lossy(name), names)?.into();
            }
            directory.push(OsStr::from_bytes(name));
        }
        (near != *pattern).then_some(near)
    }

    fn names(&mut self, directory: &Path) -> &[String] {
        let listing = || RealDisk.list(directory, MAX_LISTING_SIZE).into_iter().flatten().flatten();
        self.0
            .entry(directory.into())
            .or_insert_with(|| listing().filter_map(|listed| listed.name.into_string().ok()).collect())
    }
}
