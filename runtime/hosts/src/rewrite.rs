//! The way into the fence for hosts that let the hook change a command.

use std::borrow::Cow;
use std::path::PathBuf;

use lane_guard_guard::{Action, Decision, Exec, Guard, Refusal};
use lane_guard_shell::quote;
use lane_guard_state::Session;

use crate::Outcome;
use crate::call_context::CallContext;
use crate::host::Adapter;
use crate::json::Json;
use crate::one_shot::Reply;

/// The words that run a program inside the fence, or else not at all.
pub fn fence_words<'a>(guard: &'a Guard, session: &'a Session, close: &'a [PathBuf]) -> Outcome<Vec<&'a str>> {
    let paths = guard.binary().and_then(|binary| binary.to_str()).zip(guard.table_path().to_str());
    let (binary, table) = paths.ok_or_else(|| Refusal::fault("the hook's own path or the table's is not UTF-8"))?;
    let mut words = vec![binary, "fence", "--table", table];
    let ancestors = session.ancestors.iter().map(|key| ["--ancestor", key]);
    let closed = close.iter().filter_map(|path| Some(["--close", path.to_str()?]));
    for [option, value] in std::iter::once(["--session", &session.key]).chain(ancestors).chain(closed) {
        if value.contains('\0') {
            return Err(Refusal::malformed("a session key holds a NUL byte"));
        }
        if !value.is_empty() {
            words.extend([option, value]);
        }
    }
    words.push("--");
    Ok(words)
}

/// A shell line that does so for a command.
pub fn fenced_command(
    guard: &Guard,
    session: &Session,
    close: &[PathBuf],
    command: &str,
    quote_command: fn(&str) -> Cow<str>,
) -> Outcome<String> {
    let mut line = String::with_capacity(command.len() + 256);
    line.push_str("exec");
    for word in fence_words(guard, session, close)? {
        line.extend([" ", &quote(word)]);
    }
    line.extend([" bash -c ", if command.starts_with(['-', '+']) { "-- " } else { "" }]);
    line.push_str(&quote_command(command));
    Ok(line)
}

/// Decides on a command, and has `answer` put the line to run in the host's JSON. That line is followed
/// by the original, which the shell never reaches, so that the owner's rules in the host still see it.
pub fn with_tail(
    context: &mut CallContext,
    host: &Adapter,
    exec: Exec,
    answer: impl FnOnce(&str) -> Outcome<Json>,
) -> Outcome<Reply> {
    match context.decide(Action::Exec(exec)) {
        Decision::Fenced => {
            let project_files = host.project_files_around(context.cwd.as_ref());
            let fenced = fenced_command(context.guard, context.session, &project_files, exec.command, quote)?;
            answer(&format!("{fenced} || exit 126\n{}", exec.command)).map(Reply::Output)
        }
        Decision::Unfenced(line) => answer(&format!("{line}\nexit\n{}", exec.command)).map(Reply::Output),
        other => Ok(Reply::without_asking(other)),
    }
}
