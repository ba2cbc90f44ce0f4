//! What a human's yes to a question about closed lanes does.

use lane_guard_state::{Event, EventKind, Session};

use crate::grants::{GrantError, Grantor};
use crate::judging::Loaded;

/// How long an approval arms a lane for, unless the lane's cap is shorter.
pub const MINUTES: u64 = 5;

/// Each of these lanes, and for how many seconds an approval arms it.
pub fn arms(loaded: &Loaded, lanes: &[String]) -> Result<Vec<(String, u64)>, GrantError> {
    let grantor = Grantor::new(&loaded.table, loaded.owners);
    lanes.iter().map(|name| Ok((name.clone(), grantor.lane(name)?.arm_max_seconds.min(MINUTES * 60)))).collect()
}

/// Makes one of those arms, and gives the event to log.
pub fn arm(loaded: &Loaded, session: &Session, lane: String, seconds: u64) -> Result<Event, GrantError> {
    Grantor::new(&loaded.table, loaded.owners).arm(&lane, seconds, Some(&session.key))?;
    let event = Event::now(EventKind::Arm, format!("approved for {seconds}s"));
    Ok(Event { lane: Some(lane), session: Some(session.key.clone()), ..event })
}
