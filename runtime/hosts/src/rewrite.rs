//! The way into the fence for hosts that let the hook change a command.

use std::borrow::Cow;
use std::path::Path;

use lane_guard_guard::{Action, Decision, Exec, Guard, Refusal};
use lane_guard_shell::{quote, quote_compactly};
use lane_guard_state::Session;

use crate::call_context::CallContext;
use crate::host::Adapter;
use crate::json::Json;
use crate::one_shot::{Event, Reply};
use crate::{Outcome, fenced, start_up};

/// The words that start the fence, up to the command that it is to run.
pub fn fence_words<'a>(guard: &'a Guard, session: &'a Session) -> Outcome<Vec<Cow<'a, str>>> {
    let paths = guard.binary().and_then(|binary| binary.to_str()).zip(guard.table_path().to_str());
    let (binary, table) = paths.ok_or_else(|| Refusal::fault("the hook's own path or the table's is not UTF-8"))?;
    let mut words = vec![binary, "fence", "--table", table];
    let ancestors = session.ancestors.iter().map(|key| ["--ancestor", key]);
    for [option, value] in std::iter::once(["--session", &session.key]).chain(ancestors) {
        if value.contains('\0') {
            return Err(Refusal::malformed("a session key holds a NUL byte"));
        }
        if !value.is_empty() {
            words.extend([option, value]);
        }
    }
    let mut words = Vec::from_iter(words.into_iter().map(Cow::from));
    words.extend(start_up_options(guard));
    Ok(words)
}

/// The same, as the start of a shell line.
pub fn fence_line(guard: &Guard, session: &Session) -> Outcome<String> {
    Ok(fence_words(guard, session)?.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
}

/// A shell line that runs a command in bash inside the fence, or else not at all.
pub fn fenced_command(guard: &Guard, session: &Session, command: &str) -> Outcome<String> {
    let end_of_options = if command.starts_with(['-', '+']) { "-- " } else { "" };
    Ok(["exec ", &fence_line(guard, session)?, " -- bash -c ", end_of_options, &quote_compactly(command)].concat())
}

/// Decides on a command, and has `answer` put the line to run in the host's JSON. That line is followed
/// by the original, which the shell never reaches, so that the owner's rules in the host still see it.
/// `inside` completes a [`fence_line`] to one that runs the command and ends the shell.
pub fn rewrite_command(
    context: &mut CallContext,
    event: &Event,
    host: &Adapter,
    exec: Exec,
    inside: impl FnOnce(&str) -> String,
    answer: impl FnOnce(&str) -> Outcome<Json>,
) -> Outcome<Reply> {
    let line = match context.decide(Action::Exec(exec)) {
        Decision::Fenced => {
            let files = host.project_files_around(context.cwd.as_ref());
            let close = files.iter().filter_map(|file| Some([" --close ", &quote(file.to_str()?)].concat()));
            inside(&(fence_line(context.guard, context.session)? + &String::from_iter(close)))
        }
        Decision::Unfenced(line) => line + "\nexit",
        other => return Ok(Reply::without_asking(other)),
    };
    event.shell.map_or(Ok(()), start_up::check_no_output)?;
    answer(&[&line, "\n", exec.command].concat()).map(Reply::Output)
}

/// A human may have to read the line, so the files of one directory share an option.
fn start_up_options(guard: &Guard) -> impl Iterator<Item = Cow<'_, str>> {
    fn plain_name(file: &Path) -> Option<&str> {
        file.file_name()?.to_str().filter(|name| !name.contains(','))
    }
    let groups = guard.start_up_files().chunk_by(|one, other| {
        one.parent() == other.parent() && plain_name(one).is_some() && plain_name(other).is_some()
    });
    groups.flat_map(|group| {
        let names = Vec::from_iter(group.iter().filter_map(|file| plain_name(file)));
        let directory = group[0].parent().filter(|_| !names.is_empty()).unwrap_or(&group[0]);
        [fenced::START_UP.into(), directory.to_string_lossy(), names.join(",").into()]
    })
}
