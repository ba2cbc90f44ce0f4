//! Which grants `disarm` and `unbind` end.

use crate::{Arm, Binding, Grants};

#[derive(Clone, Copy, Debug)]
pub enum Ending<'a> {
    /// Without a session, every arm of the lane.
    Arms {
        lane: &'a str,
        session: Option<&'a str>,
    },
    Binding {
        session: &'a str,
    },
    All,
}

#[derive(Debug, Default)]
pub struct Ended {
    pub arms: Vec<Arm>,
    pub bindings: Vec<(String, Binding)>,
    pub remaining: Grants,
    /// The file could be neither replaced nor changed, for this reason, so all the other grants went too.
    pub others_lost: Option<String>,
}

impl Ending<'_> {
    pub(crate) fn ends_arm(self, arm_lane: &str, holder: Option<&str>) -> bool {
        match self {
            Ending::Arms { lane, session } => lane == arm_lane && (session.is_none() || session == holder),
            Ending::Binding { .. } => false,
            Ending::All => true,
        }
    }

    pub(crate) fn ends_binding(self, holder: &str) -> bool {
        matches!(self, Ending::All) || matches!(self, Ending::Binding { session } if session == holder)
    }

    pub(crate) fn apply(self, mut grants: Grants) -> Ended {
        let arms = grants.arms.extract_if(.., |arm| self.ends_arm(&arm.lane, arm.session.as_deref())).collect();
        let bindings = grants.bindings.extract_if(.., |holder, _| self.ends_binding(holder)).collect();
        Ended { arms, bindings, remaining: grants, others_lost: None }
    }
}
