//! How a table gains statements without a new format version.
//!
//! No stored type gains a field. New data goes into a new [`Kind`](crate::layout::Kind) of record, whose absence means
//! the default, or into a new variant at the end of an enum. If a reader must understand it to enforce the policy, it
//! also gets a name here. A table lists the names that it needs, and a release refuses one that it does not know.

use crate::{Arity, CommandOption, Effect, FenceSetting, PathPiece, Policy, Result, Role, TableError, path_pieces};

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
];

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

pub fn check_known(needed: Vec<String>) -> Result<()> {
    let unknown = needed.into_iter().find(|name| FEATURES.iter().all(|feature| feature.name != name));
    unknown.map_or(Ok(()), |name| Err(TableError::Feature(name)))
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
