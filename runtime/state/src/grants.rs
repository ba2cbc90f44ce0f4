//! Arms and bindings, as `grants.json` holds them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Now, Term};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grants {
    /// The boot in which these were given. They end with it, since only its clock can be relied on.
    pub boot: String,
    pub arms: Vec<Arm>,
    /// By session key.
    pub bindings: BTreeMap<String, Binding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    pub lane: String,
    /// The session whose tree it is for; `None` for everyone.
    pub session: Option<String>,
    pub term: Term,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub lane: String,
    /// This lane and no other.
    pub only: bool,
    pub term: Term,
}

impl Grants {
    pub fn are_from_this_boot(&self, now: Now) -> bool {
        self.boot == now.boot
    }

    /// Replaces any earlier arm of that lane for the same audience.
    pub fn arm(&mut self, arm: Arm) {
        self.arms.retain(|old| (&old.lane, &old.session) != (&arm.lane, &arm.session));
        self.arms.push(arm);
    }

    /// Drops what has run its own term. Caps are left to readers, because the policy can change.
    pub fn prune(&mut self, now: Now) {
        if !self.are_from_this_boot(now) {
            *self = Grants { boot: now.boot.to_owned(), ..Grants::default() };
        }
        self.arms.retain(|arm| arm.term.remaining(now, u64::MAX).is_some());
        self.bindings.retain(|_, binding| binding.term.remaining(now, u64::MAX).is_some());
    }
}
