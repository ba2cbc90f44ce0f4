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
}

#[derive(Debug, Default)]
pub struct Ended {
    pub arms: Vec<Arm>,
    pub binding: Option<Binding>,
    pub remaining: Grants,
    /// The file could be neither replaced nor changed, for this reason, so all the other grants went too.
    pub others_lost: Option<String>,
}

impl Ending<'_> {
    pub(crate) fn ends_arm(self, arm_lane: &str, holder: Option<&str>) -> bool {
        matches!(self, Ending::Arms { lane, session } if lane == arm_lane && (session.is_none() || session == holder))
    }

    pub(crate) fn bound_session(&self) -> Option<&str> {
        if let Ending::Binding { session } = self { Some(session) } else { None }
    }

    pub(crate) fn apply(self, mut grants: Grants) -> Ended {
        let arms = grants.arms.extract_if(.., |arm| self.ends_arm(&arm.lane, arm.session.as_deref())).collect();
        let binding = self.bound_session().and_then(|session| grants.bindings.remove(session));
        Ended { arms, binding, remaining: grants, others_lost: None }
    }
}
