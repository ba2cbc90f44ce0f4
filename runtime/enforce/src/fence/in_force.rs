//! Which fence a command would get, for this user on this machine.

use lane_guard_fence::{Backend, Plan, live, survey};
use lane_guard_table::FenceSetting;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InForce {
    Off,
    Live,
    Fixed(FixedBecause),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FixedBecause {
    Setting,
    /// The live fence cannot start, for this reason.
    Fallback(String),
}

impl InForce {
    /// Tries the live fence in a child process, which takes about half a millisecond.
    pub fn under(setting: FenceSetting) -> InForce {
        match setting {
            FenceSetting::Off => InForce::Off,
            _ if super::enclosing_session().is_ok_and(|session| session.is_some()) => InForce::Live,
            FenceSetting::Fixed => InForce::Fixed(FixedBecause::Setting),
            FenceSetting::On => live::trial()
                .map_or_else(|why| InForce::Fixed(FixedBecause::Fallback(why.to_string())), |()| InForce::Live),
        }
    }

    /// Whether it stops a change of mode, owner or time, which Landlock alone does not.
    pub fn protects_attributes(&self) -> bool {
        match self {
            InForce::Off => false,
            InForce::Live => true,
            InForce::Fixed(_) => survey(&Plan::default()).is_ok_and(|found| found.backend == Backend::Mounts),
        }
    }
}
