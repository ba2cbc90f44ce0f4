//! Arms and bindings, as `grants.json` holds them.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use crate::clock::BOOT_ID;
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub lane: String,
    /// This lane and no other.
    pub only: bool,
    pub term: Term,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Grants {
    /// Not knowing is an error: to take them for lapsed would lift a binding that confines a session.
    pub fn are_from_this_boot(&self, now: Now) -> io::Result<bool> {
        if now.boot.is_empty() && !(self.arms.is_empty() && self.bindings.is_empty()) {
            return Err(io::Error::other(format!("the grants cannot be dated without {BOOT_ID}")));
        }
        Ok(now.is_in_boot(&self.boot))
    }

    /// Replaces any earlier arm of that lane for the same audience.
    pub fn arm(&mut self, arm: Arm) {
        self.arms.retain(|old| (&old.lane, &old.session) != (&arm.lane, &arm.session));
        self.arms.push(arm);
    }

    /// Drops the grants that `other` holds with a term of no length, and says whether there were any.
    pub(crate) fn drop_those_ended_in(&mut self, other: &Grants) -> bool {
        let has_ended = |ours: Term, theirs: Term| theirs == Term { seconds: 0, ..ours };
        let before = self.arms.len() + self.bindings.len();
        for ended in other.arms.iter().filter(|arm| arm.term.seconds == 0) {
            let is_same = |arm: &Arm| (&arm.lane, &arm.session) == (&ended.lane, &ended.session);
            self.arms.retain(|arm| !(is_same(arm) && has_ended(arm.term, ended.term)));
        }
        self.bindings.retain(|key, ours| !other.bindings.get(key).is_some_and(|it| has_ended(ours.term, it.term)));
        self.arms.len() + self.bindings.len() < before
    }

    /// Drops what has run its own term. Caps are left to readers, because the policy can change.
    pub fn prune(&mut self, now: Now) -> io::Result<()> {
        if !self.are_from_this_boot(now)? {
            *self = Grants { boot: now.boot.to_owned(), ..Grants::default() };
        }
        self.arms.retain(|arm| arm.term.remaining(now, u64::MAX).is_some());
        self.bindings.retain(|_, binding| binding.term.remaining(now, u64::MAX).is_some());
        Ok(())
    }
}
