//! How a table gains statements without a new format version.
//!
//! No stored type gains a field. New data goes into a new [`Kind`](crate::layout::Kind) of record, whose absence means
//! the default, or into a new variant at the end of an enum. If a reader must understand it to enforce the policy, it
//! also gets a name here. A table lists the names that it needs, and a release refuses one that it does not know.

use crate::{FenceSetting, Policy, Result, TableError};

struct Feature {
    name: &'static str,
    is_used_by: fn(&Policy) -> bool,
}

const FEATURES: &[Feature] = &[
    Feature { name: "fence fixed", is_used_by: |policy| policy.settings.fence == FenceSetting::Fixed },
    Feature { name: "modes", is_used_by: |policy| policy.commands.iter().any(|command| !command.modes.is_empty()) },
];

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
