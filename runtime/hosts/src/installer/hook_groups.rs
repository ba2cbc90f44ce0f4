//! Our handler in a host's list of matcher groups, `[{"matcher": …, "hooks": [HANDLER, …]}, …]`.
//! The owner may add handlers to any group, ours too, and those stay where they are.

use std::path::Path;

use lane_guard_disk::locations::HOOK_NAME;
use serde_json::Value;

/// A group's place in the list, and a handler's in the group.
pub type Place = (usize, usize);

/// Where `new` is `None`, a removal.
#[derive(Debug, PartialEq)]
pub enum GroupEdit<'a> {
    Group { group: usize, new: Option<&'a Value> },
    Handler { group: usize, handler: usize, new: Option<&'a Value> },
    Append(&'a Value),
}

fn is_ours(handler: &Value) -> bool {
    let command = handler["command"].as_str().unwrap_or_default();
    let is_the_hook = |word: &str| Path::new(word.trim_matches(['\'', '"'])).ends_with(HOOK_NAME);
    is_the_hook(command) || command.split(' ').any(is_the_hook) && command.contains(" --host")
}

fn handlers(group: &Value) -> &[Value] {
    group["hooks"].as_array().map_or(&[], Vec::as_slice)
}

/// The places of our handlers, and of the owner's.
pub fn places(groups: &[Value]) -> (Vec<Place>, Vec<Place>) {
    let all = groups.iter().enumerate().flat_map(|(at, group)| (0..handlers(group).len()).map(move |own| (at, own)));
    all.partition(|&(group, handler)| is_ours(&handlers(&groups[group])[handler]))
}

/// What leaves the one handler of the group `ours`, or none, as our only one. No edit moves the place of a later one.
pub fn edits<'a>(groups: &[Value], ours: Option<&'a Value>) -> Vec<GroupEdit<'a>> {
    let (found, owners) = places(groups);
    let is_shared = |group: usize| owners.iter().any(|place| place.0 == group);
    // The matcher of a shared group is the owner's too, so it cannot be put right.
    let can_stay =
        |place: &&Place| ours.is_some_and(|ours| !is_shared(place.0) || groups[place.0]["matcher"] == ours["matcher"]);
    let kept = found.iter().find(can_stay).copied();
    let mut edits = Vec::new();
    for &(group, handler) in found.iter().rev() {
        if is_shared(group) {
            let new = ours.filter(|_| kept == Some((group, handler))).map(|ours| &handlers(ours)[0]);
            let is_right = new == Some(&handlers(&groups[group])[handler]);
            edits.extend((!is_right).then_some(GroupEdit::Handler { group, handler, new }));
        } else if handler == 0 {
            let new = ours.filter(|_| kept == Some((group, 0)));
            edits.extend((new != Some(&groups[group])).then_some(GroupEdit::Group { group, new }));
        }
    }
    edits.extend(ours.filter(|_| kept.is_none()).map(GroupEdit::Append));
    edits
}
