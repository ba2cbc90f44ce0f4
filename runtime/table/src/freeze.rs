//! Writes a policy as a table.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;
use zerocopy::{FromZeros, IntoBytes};

use crate::layout::{Header, Key, Kind, LaneTerms, MAGIC, Preamble, RecordHead, Slot};
use crate::{FORMAT_VERSION, Lane, Policy, Result, TableError, features, pages, trie};

/// The table for a policy: the same bytes for the same policy.
pub fn freeze(policy: &Policy) -> Result<Vec<u8>> {
    freeze_needing(policy, &features::needed_by(policy))
}

pub(crate) fn freeze_needing(policy: &Policy, features: &[&str]) -> Result<Vec<u8>> {
    let mut records = Records::default();
    records.add(Kind::Features.single(), &features);
    records.add(Kind::Settings.single(), &policy.settings);
    if features.contains(&features::RECORD_LIMITS) {
        records.add(Kind::RecordLimits.single(), &policy.settings.record);
    }
    records.add(Kind::Origin.single(), &policy.origin);
    records.add(Kind::Unfenced.single(), &policy.unfenced);
    records.add(Kind::Routes.single(), &policy.routes);
    let nodes = trie::build(policy, &mut records);
    add_rules(policy, &mut records);

    // At most half full, so that probes stay short and always reach an empty slot.
    let mut slots = vec![Slot::new_zeroed(); (records.index.len() * 2).next_power_of_two()];
    let records_start = size_of::<Header>() + nodes.as_bytes().len() + slots.as_bytes().len();
    let stream_length = u32::try_from(records_start + records.bytes.len()).map_err(|_| TableError::TooLarge)?;
    let mask = slots.len() - 1;
    for (hash, offset) in records.index {
        let mut at = hash as usize & mask;
        while slots[at].offset != 0 {
            at = (at + 1) & mask;
        }
        slots[at] = Slot { hash: hash.into(), offset: ((records_start + offset) as u32).into() };
    }

    let count = |length: usize| (length as u32).into();
    let mut header = Header {
        preamble: Preamble {
            magic: MAGIC,
            version: FORMAT_VERSION.into(),
            stream_length: stream_length.into(),
            identity: 0.into(),
        },
        nodes: count(nodes.len()),
        slots: count(slots.len()),
        lanes: count(policy.lanes.len()),
        strict_lanes: count(policy.lanes.iter().filter(|lane| lane.strict).count()),
        exclusions: count(policy.exclusions.len()),
        own: count(policy.own.len()),
    };
    let mut stream = [header.as_bytes(), nodes.as_bytes(), slots.as_bytes(), &records.bytes].concat();
    let identity = xxh3_64(&stream);
    header.preamble.identity.set(identity);
    stream[..size_of::<Header>()].copy_from_slice(header.as_bytes());
    Ok(pages::paginate(&stream, identity))
}

fn add_rules(policy: &Policy, records: &mut Records) {
    for (index, lane) in (0..).zip(&policy.lanes) {
        // Paths are records of their own, so that a lane with thousands is as quick to read as any.
        let head = Lane {
            name: lane.name.clone(),
            description: lane.description.clone(),
            paths: Vec::new(),
            line: lane.line.clone(),
            excepts: Vec::new(),
            ..*lane
        };
        let (file, excepts) = (lane.line.file, lane.excepts.len() as u32);
        let terms = LaneTerms { file, kind: lane.kind, allows: lane.allows, excepts };
        if terms != LaneTerms::default() {
            records.add(Kind::LaneTerms.numbered(index), &terms);
        }
        if lane.is_unrecorded {
            records.add(Kind::Unrecorded.numbered(index), &true);
        }
        records.add(Kind::Lane.numbered(index), &head);
        records.add(Kind::LaneByName.key(0, lane.name.as_bytes()), &index);
        records.add(Kind::LanePathCount.numbered(index), &(lane.paths.len() as u32));
        for (kind, rules) in [(Kind::LanePath, &lane.paths), (Kind::LaneExcept, &lane.excepts)] {
            for (number, rule) in (0u32..).zip(rules) {
                records.add(kind.key(index, &number.to_le_bytes()), rule);
            }
        }
    }
    for (index, rule) in (0..).zip(&policy.exclusions).filter(|(_, rule)| rule.line.file != 0) {
        records.add(Kind::ExclusionFile.numbered(index), &rule.line.file);
    }
    if !policy.included.is_empty() {
        records.add(Kind::Included.single(), &policy.included);
    }
    if !policy.deferred.is_empty() {
        records.add(Kind::Deferred.single(), &policy.deferred);
    }
    for (kind, rules) in [(Kind::Exclusion, &policy.exclusions), (Kind::Own, &policy.own)] {
        for (index, rule) in (0..).zip(rules) {
            records.add(kind.numbered(index), rule);
        }
    }
    for command in &policy.commands {
        records.add(Kind::Command.key(0, command.name.as_bytes()), command);
        if !command.modes.is_empty() {
            records.add(Kind::Modes.key(0, command.name.as_bytes()), &command.modes);
        }
    }
    let names: Vec<&str> = policy.commands.iter().map(|command| command.name.as_str()).collect();
    records.add(Kind::CommandNames.single(), &names);
    records.add(Kind::Tools.single(), &policy.tools);
    records.add(Kind::Gates.single(), &policy.gates);
}

#[derive(Default)]
pub struct Records {
    bytes: Vec<u8>,
    /// Each record's hash and its offset in `bytes`.
    index: Vec<(u32, usize)>,
}

impl Records {
    pub fn add(&mut self, key: Key, value: &impl Serialize) {
        let start = self.bytes.len();
        self.index.push((key.hash(), start));
        self.bytes.resize(start + size_of::<RecordHead>(), 0);
        self.bytes.extend_from_slice(key.name);
        let value_start = self.bytes.len();
        postcard::to_io(value, &mut self.bytes).expect("the model has only types that postcard encodes");
        let head = RecordHead {
            kind: key.kind as u8,
            number: key.number.into(),
            name_length: (key.name.len() as u32).into(),
            value_length: ((self.bytes.len() - value_start) as u32).into(),
        };
        self.bytes[start..][..size_of::<RecordHead>()].copy_from_slice(head.as_bytes());
    }
}
