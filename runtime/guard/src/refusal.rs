//! Why a call is refused, in words for the agent that made it.

use std::fmt::Write as _;
use std::path::Path;

use lane_guard_enforce::judging::{Hit, Own, Verdict, Via};
use lane_guard_shell::{HOLE, quote};
use lane_guard_state::{ClosedReason, Session};
use lane_guard_table::{Allowed, Lane, SourceLine};

pub(crate) const NO_WORKAROUND: &str = "Do not try to get around this block by another tool, path or script.";
const SUGGESTED_ARM_SECONDS: u64 = 15 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The call is seen to write a closed lane.
    ClosedLane,
    /// A part that is not understood runs in or names a closed lane, and no fence contains it.
    NotUnderstood,
    OwnFile,
    /// The call changes the policy, table, grants or host settings, and an agent made it.
    Administers,
    /// The same, at the owner's request.
    OwnerAdministers,
    /// The line uses sudo or its like, and is not one that may leave the fence unasked.
    Privileged,
    /// The program must go through an Airlock gate.
    Routed,
    /// The call cannot be read, or is past a limit.
    Malformed,
    /// The table cannot be used, or deciding failed.
    Fault,
}

impl Cause {
    /// Whether a human's yes to this question lets the line run outside the fence.
    pub fn asks_to_leave(self) -> bool {
        matches!(self, Cause::Privileged | Cause::OwnerAdministers)
    }

    pub fn code(self) -> &'static str {
        match self {
            Cause::ClosedLane => "closed-lane",
            Cause::NotUnderstood => "not-understood",
            Cause::OwnFile => "own-file",
            Cause::Administers | Cause::OwnerAdministers => "administers",
            Cause::Privileged => "privileged",
            Cause::Routed => "routed",
            Cause::Malformed => "malformed",
            Cause::Fault => "fault",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub cause: Cause,
    /// The closed lanes in the way. With `on-closed ask` it is all of them; else the first found.
    pub lanes: Vec<String>,
    /// The closed path.
    pub path: Option<String>,
    /// What was refused and why, in one or two sentences.
    pub summary: String,
    /// The summary, and what the agent and the owner can do about it.
    pub reason: String,
    /// The policy lines behind it. For a closed path they are looked up only if the judge is recording.
    pub lines: Vec<SourceLine>,
    pub(crate) arm: Option<(String, u64)>,
}

/// A path or word as a reason shows it: on one line, with `*` for what is not known.
pub fn shown(text: &str) -> String {
    const MAX_LENGTH: usize = 300;
    if text.len() <= MAX_LENGTH && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut shown = String::with_capacity(text.len().min(MAX_LENGTH));
    for character in text[..text.floor_char_boundary(MAX_LENGTH)].chars() {
        match character {
            HOLE => shown.push('*'),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    if text.len() > MAX_LENGTH { shown + "…" } else { shown }
}

pub(crate) fn shown_path(path: &Path) -> String {
    shown(&path.to_string_lossy())
}

fn what_is_allowed(allows: Allowed) -> &'static str {
    match (allows.create, allows.append) {
        (false, false) => "",
        (true, false) => " New files can be added there, but a session can change only those that it has made.",
        (false, true) => " Files there can only grow at the end, as with `>>`.",
        (true, true) => " New files can be added there, and the others can only grow at the end, as with `>>`.",
    }
}

impl Refusal {
    pub fn new(cause: Cause, summary: String, advice: &str) -> Box<Refusal> {
        let mut reason = String::with_capacity(512);
        reason.extend(["lane-guard: ", &summary, if advice.is_empty() { "" } else { " " }, advice]);
        Box::new(Refusal { cause, lanes: Vec::new(), path: None, summary, reason, lines: Vec::new(), arm: None })
    }

    pub fn malformed(problem: impl std::fmt::Display) -> Box<Refusal> {
        Refusal::new(Cause::Malformed, format!("this call is refused because {problem}."), "")
    }

    pub fn fault(problem: impl std::fmt::Display) -> Box<Refusal> {
        let advice = "Writes and commands are refused until the owner fixes it: `lane-guard doctor` says how.";
        Refusal::new(Cause::Fault, format!("{problem}."), advice)
    }

    /// `action` says what is done to the place, such as "`rm` would write".
    pub(crate) fn closed(action: &str, hit: Hit, cause: Cause) -> Box<Refusal> {
        let path = shown_path(&hit.path);
        let place = match &hit.via {
            Via::Direct => path.clone(),
            Via::Below(directory) => format!("what is below {}, including {path}", shown_path(directory)),
            Via::HardLink(name) => format!("{}, a hard link to {path}", shown_path(name)),
            Via::PerhapsHardLink(name) => {
                format!("{}, which has other hard links; they cannot be ruled out near {path}", shown_path(name))
            }
        };
        let mut refusal = match hit.verdict {
            Verdict::Closed(lane, _, reason) => Refusal::closed_lane(action, &place, lane, reason, cause),
            Verdict::Own(Own::StartUp) => Refusal::start_up_file(action, &place),
            _ => Refusal::own_file(action, &place),
        };
        refusal.path = Some(hit.path.to_string_lossy().replace(HOLE, "*"));
        refusal
    }

    pub(crate) fn unseen_volumes(command: &str) -> Box<Refusal> {
        let summary = format!(
            "`{}` can mount any directory, and only inside the live fence does a container get closed lanes read-only.",
            shown(command)
        );
        Refusal::new(Cause::NotUnderstood, summary, "Use `docker run`, or ask the owner to run this.")
    }

    pub(crate) fn own_file(action: &str, place: &str) -> Box<Refusal> {
        let summary = format!("{action} {place}, which is one of lane-guard's own files. Nothing opens those.");
        Refusal::new(Cause::OwnFile, summary, NO_WORKAROUND)
    }

    pub(crate) fn start_up_file(action: &str, place: &str) -> Box<Refusal> {
        let summary = format!(
            "{action} {place}, which is closed because a shell runs it at start-up, outside the fence. \
             The owner can put it in a lane, and arm that."
        );
        Refusal::new(Cause::OwnFile, summary, NO_WORKAROUND)
    }

    pub(crate) fn closed_lane(
        action: &str,
        place: &str,
        lane: Lane,
        reason: ClosedReason,
        cause: Cause,
    ) -> Box<Refusal> {
        let mut summary = format!("{action} {place}, in the closed lane `{}`", lane.name);
        if !lane.description.is_empty() {
            let _ = write!(summary, " ({})", shown(&lane.description));
        }
        let _ = match &reason {
            ClosedReason::Protected => write!(summary, ".{}", what_is_allowed(lane.allows)),
            ClosedReason::OnlyLane(only) => {
                write!(summary, ". This session is bound to the lane `{only}` and no other.")
            }
            ClosedReason::BadState(fault) => write!(summary, ". Every lane is closed, because {fault}."),
        };
        if cause == Cause::NotUnderstood {
            summary.push_str(match lane.strict {
                true => " That lane is strict, so only commands that are fully understood may touch it.",
                false => " No fence would hold it, so only commands that are fully understood may touch that lane.",
            });
        }
        let mut refusal = Refusal::new(cause, summary, NO_WORKAROUND);
        if !matches!(reason, ClosedReason::BadState(_)) {
            refusal.arm = Some((lane.name.clone(), lane.arm_max_seconds.min(SUGGESTED_ARM_SECONDS)));
        }
        refusal.lanes.push(lane.name);
        refusal
    }

    pub(crate) fn administers(command: &str, owner: bool) -> Box<Refusal> {
        let summary = format!("`{}` changes what lane-guard protects.", shown(command));
        let advice = match owner {
            true => "It needs the owner's approval.",
            false => {
                "An agent may not run it, by this or any other route: ask the owner to run it in another terminal."
            }
        };
        Refusal::new(if owner { Cause::OwnerAdministers } else { Cause::Administers }, summary, advice)
    }

    pub(crate) fn privileged(obstacle: &str, way_out: &str) -> Box<Refusal> {
        let summary = format!("this line needs privileges, so it would run outside the fence, but {obstacle}.");
        Refusal::new(
            Cause::Privileged,
            summary,
            &format!("A human must approve it, or run it in another terminal. {way_out}"),
        )
    }

    /// The lane that an arm would open, and a duration within its cap.
    pub fn suggested_arm(&self) -> Option<(String, String)> {
        let (lane, seconds) = self.arm.clone()?;
        Some((lane, if seconds % 60 == 0 { format!("{}m", seconds / 60) } else { format!("{seconds}s") }))
    }

    /// Adds the command that opens the lane for this session.
    pub(crate) fn add_way_to_open(&mut self, session: &Session, table: &Path, needs_root: bool) {
        let Some((lane, duration)) = self.suggested_arm() else { return };
        let sudo = if needs_root { "sudo " } else { "" };
        self.reason.push_str(" If this is intended, ask the owner to run this in another terminal: ");
        let _ = write!(self.reason, "{sudo}lane-guard arm {} {duration}", quote(&lane));
        if !session.key.is_empty() {
            let joint = if session.key.starts_with('-') { '=' } else { ' ' };
            let _ = write!(self.reason, " --session{joint}{}", quote(&session.key));
        }
        self.reason += &table_option(table);
    }
}

/// What a suggested command needs to find this table, with a space before it.
pub(crate) fn table_option(table: &Path) -> String {
    let is_default = table == lane_guard_disk::locations::system_table();
    table.to_str().filter(|_| !is_default).map(|table| format!(" --table {}", quote(table))).unwrap_or_default()
}
