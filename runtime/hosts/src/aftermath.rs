//! Tells the agent why a command failed, since the kernel cannot.

use lane_guard_guard::{Action, Call, Cause, Decision, Refusal, Target};

use crate::Outcome;
use crate::call_context::CallContext;

/// What programs print when a mount stops them. Landlock's error is one that has other causes too.
const READ_ONLY: [&str; 4] = ["read-only file system", "erofs", "readonly database", "readonlyfilesystem"];
const DENIED: [&str; 2] = ["permission denied", "eacces"];
const MAX_TAIL_LENGTH: usize = 16 << 10;
const MAX_WORDS: usize = 64;
const MAX_LANES_LISTED: usize = 8;

/// What to tell the agent, if a command's output shows a write that the fence stopped.
pub fn explain(context: &mut CallContext, output: &str) -> Outcome<Option<Box<Refusal>>> {
    let says = |text: &str, signs: &[&str]| {
        let text = text.to_ascii_lowercase();
        signs.iter().any(|sign| text.contains(sign))
    };
    let output = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_TAIL_LENGTH))..];
    let complaints: Vec<&str> = output.lines().filter(|line| says(line, &READ_ONLY) || says(line, &DENIED)).collect();
    if complaints.is_empty() || !context.guard.load()?.table.settings().fence.is_on() {
        return Ok(None);
    }
    let words = complaints.iter().flat_map(|line| line.split(|character| "'\"‘’`:,()".contains(character)));
    let words = words.flat_map(|piece| [piece.trim()].into_iter().chain(piece.split(' ')));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    // Most like a path first: in a closed directory, any word names something closed.
    let rank = |word: &str| {
        let signs = [word.starts_with('/'), word.contains('/') && !word.contains(' '), word.contains('.'), true];
        signs.iter().position(|&sign| sign)
    };
    let ranked = (0..4).flat_map(|wanted| words.iter().filter(move |word| rank(word) == Some(wanted)));
    for &word in ranked.take(MAX_WORDS) {
        let CallContext { tool, cwd, session, owner, .. } = *context;
        let call = Call { tool, action: Action::Write(&[Target::contents(word)]), cwd, session, owner };
        if let (Decision::Deny(mut refusal) | Decision::Ask(mut refusal), _) = context.guard.explain(&call)
            && matches!(refusal.cause, Cause::ClosedLane | Cause::OwnFile)
        {
            refusal.reason = refusal.reason.replacen("this call would write", "the fence stops writes to", 1);
            return Ok(Some(refusal));
        }
    }
    if says(output, &READ_ONLY) { list_closed_lanes(context) } else { Ok(None) }
}

/// For output that does not say where.
fn list_closed_lanes(context: &mut CallContext) -> Outcome<Option<Box<Refusal>>> {
    let loaded = context.guard.load()?;
    let access = loaded.access(context.session);
    let mut closed = Vec::new();
    for index in 0..loaded.table.lane_count() {
        let lane = loaded.table.lane(index)?;
        if access.opens(&lane).is_ok() {
            continue;
        }
        if closed.len() == MAX_LANES_LISTED {
            closed.push("and others".to_owned());
            break;
        }
        closed.push(format!("`{}` ({})", lane.name, loaded.table.lane_path(index, 0)?.glob));
    }
    let summary = format!("the fence makes closed lanes read-only, and these are closed: {}.", closed.join(", "));
    let advice =
        "Do not try to get around this. If the write is intended, ask the owner to run `lane-guard arm LANE 15m`.";
    Ok((!closed.is_empty()).then(|| Refusal::new(Cause::ClosedLane, summary, advice)))
}
