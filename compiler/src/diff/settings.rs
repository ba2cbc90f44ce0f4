//! Changes to settings, to lanes other than their paths, and to gates.

use std::collections::{HashMap, HashSet};

use lane_guard_grammar::{format_duration, format_size};
use lane_guard_table::{FenceSetting, Gate, Lane, OnClosed, Policy, Settings};

use super::{Difference, Direction, Subject, paired};

pub fn changes(old: &Policy, new: &Policy, successors: &[Option<usize>]) -> Vec<Difference> {
    let mut changes = settings(&old.settings, &new.settings);
    for (before, after) in
        old.lanes.iter().zip(successors).filter_map(|(lane, after)| Some((lane, &new.lanes[(*after)?])))
    {
        let follows_default = (before.arm_max_seconds, after.arm_max_seconds)
            == (old.settings.arm_max_seconds, new.settings.arm_max_seconds);
        changes.extend(
            lane(before, after, follows_default)
                .into_iter()
                .map(|change| change.lines(Some(&before.line), Some(&after.line))),
        );
    }
    let renamed = renamed_gates(old, new);
    for (name, gates) in paired(&old.gates, &new.gates, |gate| *renamed.get(&gate.name).unwrap_or(&&gate.name)) {
        let found = match gates {
            [Some(before), Some(after)] => gate(before, after),
            [_, Some(added)] => {
                vec![Difference::new(
                    Direction::Opened,
                    Subject::Gate,
                    format!("gate `{name}` at {} is new", added.url),
                )]
            }
            _ => vec![Difference::new(Direction::Closed, Subject::Gate, format!("gate `{name}` is gone"))],
        };
        let [before, after] = gates.map(|gate| gate.map(|gate| &gate.line));
        changes.extend(found.into_iter().map(|change| change.lines(before, after)));
    }
    changes
}

/// The new name of each gate that only the old policy has, if a gate that only the new one has is at its URL.
pub fn renamed_gates<'a>(old: &'a Policy, new: &'a Policy) -> HashMap<&'a String, &'a String> {
    let only_in = |policy: &'a Policy, other: &'a Policy| {
        let names: HashSet<&String> = other.gates.iter().map(|gate| &gate.name).collect();
        policy.gates.iter().filter(move |gate| !names.contains(&gate.name))
    };
    let by_url: HashMap<_, _> = only_in(new, old).rev().map(|gate| (&gate.url, &gate.name)).collect();
    only_in(old, new).filter_map(|gate| Some((&gate.name, *by_url.get(&gate.url)?))).collect()
}

/// The changed values of one thing.
struct Values {
    subject: Subject,
    /// Such as " of lane `prod`".
    owner: String,
    changes: Vec<Difference>,
}

impl Values {
    fn of(subject: Subject, owner: String) -> Self {
        Self { subject, owner, changes: Vec::new() }
    }

    fn text(&mut self, key: &str, old: &str, new: &str, direction: Direction) {
        if old != new {
            let [old, new] = [old, new].map(|value| if value.is_empty() { "not set" } else { value });
            self.changes.push(Difference::new(
                direction,
                self.subject,
                format!("{key}{} was {old}, is now {new}", self.owner),
            ));
        }
    }

    fn cap(&mut self, key: &str, old: u64, new: u64) {
        self.text(key, &format_duration(old), &format_duration(new), Direction::opened_if(new > old));
    }

    /// For a switch that is safer on.
    fn safeguard(&mut self, key: &str, old: bool, new: bool) {
        let [old_word, new_word] = [old, new].map(|is_on| if is_on { "on" } else { "off" });
        self.text(key, old_word, new_word, Direction::opened_if(old));
    }
}

fn settings(old: &Settings, new: &Settings) -> Vec<Difference> {
    let mut values = Values::of(Subject::Setting, String::new());
    values.text("state-dir", &old.state_dir, &new.state_dir, Direction::Changed);
    values.cap("arm-max", old.arm_max_seconds, new.arm_max_seconds);
    values.cap("bind-ttl", old.bind_ttl_seconds, new.bind_ttl_seconds);
    let [was, is] = [old, new].map(|it| (format_duration(it.record.ttl_seconds), format_size(it.record.max_bytes)));
    values.text("record-ttl", &was.0, &is.0, Direction::Changed);
    values.text("record-max", &was.1, &is.1, Direction::Changed);
    // The fixed fence holds only what is closed, and exists, when a command starts.
    let is_weaker = old.fence == FenceSetting::On || new.fence == FenceSetting::Off;
    values.text("fence", old.fence.word(), new.fence.word(), Direction::opened_if(is_weaker));
    let [was, is] = [old, new].map(|settings| if settings.on_closed == OnClosed::Ask { "ask" } else { "deny" });
    values.text("on-closed", was, is, Direction::opened_if(new.on_closed == OnClosed::Ask));
    values.changes
}

fn lane(old: &Lane, new: &Lane, follows_default: bool) -> Vec<Difference> {
    let mut values = Values::of(Subject::Lane, format!(" of lane `{}`", new.name));
    values.text("the name", &old.name, &new.name, Direction::Changed);
    if !follows_default {
        values.cap("arm-max", old.arm_max_seconds, new.arm_max_seconds);
    }
    values.safeguard("strict", old.strict, new.strict);
    values.safeguard("record", !old.is_unrecorded, !new.is_unrecorded);
    let allowances =
        [("create", old.allows.create, new.allows.create), ("append", old.allows.append, new.allows.append)];
    for (word, was, is) in allowances.into_iter().filter(|(_, was, is)| was != is && old.protected && new.protected) {
        let message = format!("lane `{}` {} `allow {word}`", new.name, if is { "now has" } else { "no longer has" });
        values.changes.push(Difference::new(Direction::opened_if(!was), Subject::Lane, message));
    }
    values.changes
}

fn gate(old: &Gate, new: &Gate) -> Vec<Difference> {
    let mut values = Values::of(Subject::Gate, format!(" of gate `{}`", new.name));
    values.text("the name", &old.name, &new.name, Direction::Changed);
    values.text("url", &old.url, &new.url, Direction::Opened);
    values.safeguard("verify", old.verify, new.verify);
    values.safeguard("tag", old.tag, new.tag);
    let [was, is] =
        [old, new].map(|gate| (format!("{:?}", gate.language).to_lowercase(), format_duration(gate.timeout_seconds)));
    values.text("language", &was.0, &is.0, Direction::Changed);
    values.text("timeout", &was.1, &is.1, Direction::Changed);
    for (key, old, new, direction) in [
        ("token-env", &old.token_env, &new.token_env, Direction::Changed),
        ("token-file", &old.token_file, &new.token_file, Direction::Changed),
        ("ca-file", &old.ca_file, &new.ca_file, Direction::Opened),
    ] {
        values.text(key, old.as_deref().unwrap_or_default(), new.as_deref().unwrap_or_default(), direction);
    }
    for (key, [was, is]) in paired(&old.keys, &new.keys, |key| key).filter(|(_, [was, is])| was != is) {
        let message =
            format!("gate `{}` {} trusts the key {key}", new.name, if is.is_some() { "now" } else { "no longer" });
        values.changes.push(Difference::new(Direction::opened_if(was.is_none()), Subject::Gate, message));
    }
    values.changes
}
