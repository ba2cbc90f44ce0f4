//! The file tools, with paths resolved as OpenClaw resolves them.

use std::collections::HashSet;
use std::path::Path;

use lane_guard_guard::{Action, Decision, Edit, Refusal, Target, patch};

use super::{Changes, Message, Step};
use crate::Outcome;
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::{expand_home, percent_decode, resolve_as_text};

pub fn write(context: &mut CallContext, message: &Message, parameters: &Parameters, name: &str) -> Outcome<Step> {
    let given = parameters.text(name)?;
    if given.is_empty() {
        return Err(Refusal::malformed(format_args!("its `{name}` is empty")));
    }
    let path = locate(context.cwd, &given);
    let (mut paths, mut changes) = (vec![path.clone()], Changes::default());
    // Claude CLI's tools read `file_path`, which the gateway copies to `path` for us.
    let has_original = parameters.optional::<String>("file_path")?.is_some();
    if !message.binds.is_empty() {
        // The path may be a container's, so it cannot be replaced by ours.
        paths.push(on_host(&message.binds, &path));
        paths.extend(has_original.then(|| parameters.text("file_path")).transpose()?);
    } else if path != given || has_original {
        changes = changes.with(name, &path);
        if has_original {
            changes = changes.with("file_path", &path);
        }
    }
    let tool = context.tool;
    let edit = || match tool {
        "write" => parameters.whole("content"),
        "edit" => parameters.only_replacement("edits", "oldText", "newText"),
        _ => Edit::Unknown,
    };
    Ok(Step::Decided(context.edit_files(paths, &edit), changes))
}

pub fn patch(context: &mut CallContext, message: &Message, parameters: &Parameters) -> Outcome<Decision> {
    // Codex's own patch tool sends `command`.
    let input = parameters.text("input").or_else(|missing| parameters.text("command").map_err(|_| missing))?;
    let mut targets = patch::targets(&input).map_err(Refusal::malformed)?;
    for target in &mut targets {
        target.path = on_host(&message.binds, &resolve_as_text(context.cwd, &expand_home(&target.path))).into();
    }
    // The gateway does not say which of its paths are only removed, so those that we have found go by our reading.
    let found: HashSet<&str> = targets.iter().map(|target| &*target.path).collect();
    let others: Vec<_> = message.derived_paths.iter().filter(|path| !found.contains(path.as_str())).collect();
    targets.extend(others.into_iter().map(Target::contents));
    Ok(context.decide(Action::Write(&targets)))
}

/// The file that `write` or `edit` means, spelled so that OpenClaw will not change it again.
fn locate(cwd: &str, given: &str) -> String {
    let path = repair(given);
    let first_name = path.split('/').next().unwrap_or_default();
    let is_real_name = || !matches!(first_name, "@" | "@~") && Path::new(cwd).join(first_name).exists();
    let path = path.strip_prefix('@').filter(|_| !is_real_name()).unwrap_or(&path);
    let mut path = resolve_as_text(cwd, &from_file_url(path).unwrap_or_else(|| expand_home(path)));
    loop {
        match resolve_as_text(cwd, &repair(&path)) {
            again if again == path || !path.starts_with('/') => return path,
            again => path = again,
        }
    }
}

/// Undoes two slips that models make at the end of a path.
fn repair(mut path: &str) -> String {
    while let Some(shorter) = without_stray_tag(path) {
        path = shorter;
    }
    let fixed = path.rsplit_once('.').and_then(|(stem, extension)| {
        let extension = extension.to_ascii_lowercase();
        let (family, slip) = extension.split_at_checked(3)?;
        let is_slip = matches!(family, "doc" | "ppt" | "xls") && matches!(slip, "odex" | "codex" | "xodex" | "xcodex");
        is_slip.then(|| format!("{stem}.{family}x"))
    });
    fixed.unwrap_or_else(|| path.to_owned())
}

pub fn without_stray_tag(text: &str) -> Option<&str> {
    text.strip_suffix(">>")?.trim_end_matches('>').strip_suffix("</arg_value")
}

fn from_file_url(text: &str) -> Option<String> {
    let rest = text.strip_prefix("file://")?.replace('\\', "/");
    let (host, path) = rest.split_at(rest.find('/')?);
    let path = path.split(['?', '#']).next()?;
    (host.is_empty() || host.eq_ignore_ascii_case("localhost")).then(|| percent_decode(path))?
}

/// The text with each path in a container's mounts changed to the path on this machine.
pub fn on_host(binds: &[String], text: &str) -> String {
    let mounts: Vec<(&str, &str)> = binds
        .iter()
        .filter_map(|bind| {
            let mut parts = bind.split(':');
            Some((parts.next()?, parts.next()?.trim_end_matches('/')))
        })
        .collect();
    if mounts.is_empty() {
        return text.to_owned();
    }
    let ends_word = |character: char| character.is_whitespace() || "'\"=<>|&;()`".contains(character);
    let change = |word: &str| {
        let holds_word = |(_, inside): &&(&str, &str)| {
            let rest = word.strip_prefix(inside).filter(|_| word.starts_with('/'));
            rest.is_some_and(|rest| rest.chars().next().is_none_or(|next| next == '/' || ends_word(next)))
        };
        let deepest = mounts.iter().filter(holds_word).max_by_key(|(_, inside)| inside.len());
        deepest.map_or_else(|| word.to_owned(), |(outside, inside)| format!("{outside}{}", &word[inside.len()..]))
    };
    text.split_inclusive(ends_word).map(change).collect()
}
