//! The values that a start-up file gives a variable. Such a file is zsh and loads others, so it is skimmed for
//! assignments and not followed as a command line is.

use std::collections::{BTreeMap, BTreeSet};

/// No path is longer.
const MAX_LENGTH: usize = 4096;
const MAX_DEPTH: usize = 8;

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Each value that the script may give the variable, as far as it can be told.
pub fn values_given(wanted: &str, script: &str, environment: Lookup) -> BTreeSet<String> {
    let mut values = BTreeSet::new();
    if !script.contains(wanted) {
        return values;
    }
    // Conditions are not followed, so a variable may have kept its value, or have been given one.
    for is_kept in [true, false] {
        let mut given: BTreeMap<&str, String> = BTreeMap::new();
        for (name, text, is_in_braces) in script.lines().flat_map(assignments) {
            let lookup = |name: &str| match given.get(name).cloned() {
                value if is_kept => environment(name).or(value),
                value => value.or_else(|| environment(name).filter(|_| name == "HOME")),
            };
            let ends = if is_in_braces { "}" } else { " \t;&|)" };
            if let Some((Some(value), _)) = word(text, ends, &lookup, 0) {
                values.extend((name == wanted).then(|| value.clone()));
                given.insert(name, value);
            }
        }
    }
    values
}

/// The text with `~` and its variables expanded, as bash does for `BASH_ENV`. Quotes are part of it.
pub fn expand(text: &str, environment: Lookup) -> Option<String> {
    word(&text.replace('\'', "\\'").replace('"', "\\\""), "", environment, 0)?.0
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Each `NAME=` and `${NAME:=` of a line: the name, what follows, and whether it is the second form.
fn assignments(line: &str) -> impl Iterator<Item = (&str, &str, bool)> {
    let line = if line.len() > MAX_LENGTH || line.trim_start().starts_with('#') { "" } else { line };
    line.match_indices('=').map(|(at, _)| {
        let through_name = line[..at].trim_end_matches(':');
        let before = through_name.trim_end_matches(is_in_name);
        (&through_name[before.len()..], &line[at + 1..], before.ends_with("${"))
    })
}

/// Reads up to one of `ends`. Gives the value, unless a variable in it has none, and the rest of the text.
fn word<'a>(mut text: &'a str, ends: &str, lookup: Lookup, depth: usize) -> Option<(Option<String>, &'a str)> {
    let (mut value, mut is_quoted) = (Some(String::new()), false);
    if let Some(rest) = text.strip_prefix('~') {
        (value, text) = (lookup("HOME"), rest);
    }
    while let Some(next) = text.chars().next().filter(|next| is_quoted || !ends.contains(*next)) {
        let rest = &text[next.len_utf8()..];
        let part;
        (part, text) = match next {
            '"' => {
                is_quoted = !is_quoted;
                (Some(String::new()), rest)
            }
            '\'' if !is_quoted => rest.split_once('\'').map(|(inside, rest)| (Some(inside.into()), rest))?,
            '\\' => rest.chars().next().map(|escaped| (Some(escaped.into()), &rest[escaped.len_utf8()..]))?,
            '$' if depth < MAX_DEPTH => parameter(rest, lookup, depth)?,
            '$' | '`' => return None,
            _ => (Some(next.into()), rest),
        };
        value = value.zip(part).map(|(value, part)| value + &part).filter(|value| value.len() <= MAX_LENGTH);
    }
    Some((value, text))
}

/// The same for what follows a `$`.
fn parameter<'a>(text: &'a str, lookup: Lookup, depth: usize) -> Option<(Option<String>, &'a str)> {
    let inside = text.strip_prefix('{');
    let from_name = inside.unwrap_or(text);
    let rest = from_name.trim_start_matches(is_in_name);
    let value = lookup(Some(&from_name[..from_name.len() - rest.len()]).filter(|name| !name.is_empty())?);
    if inside.is_none() {
        return Some((value, rest));
    }
    let (default, rest) = match rest.trim_start_matches(':').strip_prefix(['-', '=']) {
        Some(default) => word(default, "}", lookup, depth + 1)?,
        None => (None, rest),
    };
    Some((value.filter(|value| !value.is_empty()).or(default), rest.strip_prefix('}')?))
}
