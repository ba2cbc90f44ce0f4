//! How a table gains statements without a new format version.
//!
//! No stored type gains a field. New data goes into a new [`Kind`](crate::layout::Kind) of record, whose absence means
//! the default, or into a new variant at the end of an enum. If a reader must understand it to enforce the policy, it
//! also gets a name here. A table lists the names that it needs, and a release refuses one that it does not know.

use crate::{
    Arity, CommandOption, Effect, FenceSetting, Lane, LaneKind, PathPiece, Policy, Result, Role, TableError,
    path_pieces,
};

pub const ANY_DEPTH: &str = "** lanes";
pub const EXCEPT: &str = "except";
pub const CREATE: &str = "allow create";
pub const APPEND: &str = "allow append";
pub const RECORD_LIMITS: &str = "record-ttl and record-max";
pub const RECORD_OFF: &str = "record off";

struct Feature {
    name: &'static str,
    is_used_by: fn(&Policy) -> bool,
}

const FEATURES: &[Feature] = &[
    Feature { name: "fence fixed", is_used_by: |policy| policy.settings.fence == FenceSetting::Fixed },
    Feature { name: "modes", is_used_by: |policy| policy.commands.iter().any(|command| !command.modes.is_empty()) },
    Feature { name: "list", is_used_by: |policy| options(policy).any(|option| option.arity == Arity::List) },
    Feature { name: "backs-up", is_used_by: |policy| has_role(policy, Role::BacksUp) },
    Feature { name: "removes-upward", is_used_by: |policy| has_role(policy, Role::RemovesUpward) },
    Feature { name: "daemon", is_used_by: |policy| has_role(policy, Role::Daemon) },
    Feature {
        name: "joined paths",
        is_used_by: |policy| {
            effects(policy)
                .any(|it| !matches!(path_pieces(&it.path)[..], [] | [PathPiece::Text(_) | PathPiece::Option(_)]))
        },
    },
    Feature { name: ANY_DEPTH, is_used_by: |policy| has_lane(policy, |lane| lane.kind == LaneKind::AnyDepth) },
    Feature { name: EXCEPT, is_used_by: |policy| has_lane(policy, |lane| !lane.excepts.is_empty()) },
    Feature { name: CREATE, is_used_by: |policy| has_lane(policy, |lane| lane.allows.create) },
    Feature { name: APPEND, is_used_by: |policy| has_lane(policy, |lane| lane.allows.append) },
    Feature { name: "appends", is_used_by: |policy| has_role(policy, Role::Appends) },
    Feature { name: "include", is_used_by: |policy| !policy.included.is_empty() || !policy.deferred.is_empty() },
    Feature { name: "~", is_used_by: |policy| policy.origin.serial.is_some() && policy.mentions_home() },
    Feature { name: RECORD_LIMITS, is_used_by: |policy| policy.settings.record != Default::default() },
    Feature { name: RECORD_OFF, is_used_by: |policy| has_lane(policy, |lane| lane.is_unrecorded) },
];

fn has_lane(policy: &Policy, is_wanted: fn(&Lane) -> bool) -> bool {
    policy.lanes.iter().any(is_wanted)
}

fn options(policy: &Policy) -> impl Iterator<Item = &CommandOption> {
    policy.commands.iter().flat_map(|command| &command.options)
}

fn effects(policy: &Policy) -> impl Iterator<Item = &Effect> {
    policy.commands.iter().flat_map(|command| &command.effects)
}

fn has_role(policy: &Policy, role: Role) -> bool {
    options(policy).any(|option| option.role == role)
        || effects(policy).any(|effect| effect.role == role)
        || policy.commands.iter().flat_map(|command| &command.operands).any(|shape| shape.roles.contains(&role))
}

pub fn needed_by(policy: &Policy) -> Vec<&'static str> {
    FEATURES.iter().filter(|feature| (feature.is_used_by)(policy)).map(|feature| feature.name).collect()
}

pub fn check_known(needed: &[String]) -> Result<()> {
    // A copy of the names alone, so that the hook does not link the code which tells what a policy needs.
    const NAMES: [&str; FEATURES.len()] = {
        let (mut names, mut at) = ([""; FEATURES.len()], 0);
        while at < names.len() {
            names[at] = FEATURES[at].name;
            at += 1;
        }
        names
    };
    let unknown = needed.iter().find(|name| !NAMES.contains(&name.as_str()));
    unknown.map_or(Ok(()), |name| Err(TableError::Feature(name.clone())))
}

#[cfg(test)]
mod tests {
    use crate::freeze::freeze_needing;
    use crate::{Policy, Table, TableError};

    #[test]
    fn a_table_that_needs_an_unknown_feature_is_refused() {
        let open = |needed: &[&str]| Table::from_bytes(freeze_needing(&Policy::default(), needed).unwrap()).map(drop);
        assert!(open(&["modes"]).is_ok());
        assert!(matches!(open(&["modes", "teleport"]), Err(TableError::Feature(name)) if name == "teleport"));
    }
}
