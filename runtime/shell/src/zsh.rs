//! What a line may mean to zsh. No host says for sure which shell will run a command.
//!
//! Where no fence would contain it, a line that zsh may read otherwise is followed a second time, with zsh's forms
//! respelled as the nearest bash. That is rough and pays little heed to quotes, so all it finds is what may be written.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::Analysis;
use crate::syntax::{self, is_name_byte};

/// Words that mean something only where a command starts, and what bash has for them.
const COMMAND_WORDS: [(&str, &str); 8] = [
    ("chdir ", "cd "),
    ("cd -q ", "cd "),
    ("pushd -q ", "pushd "),
    ("noglob ", ""),
    ("nocorrect ", ""),
    ("- ", ""),
    ("=", ""),
    // Any option may be `globdots`.
    ("setopt ", "shopt -s dotglob "),
];
/// Words after which a command starts.
const BEFORE_COMMAND: [&str; 12] =
    ["!", "command", "do", "elif", "else", "env", "exec", "if", "sudo", "then", "time", "while"];
/// No flag, subscript, range or group in a word is looked for beyond this many bytes.
const MAX_FORM_LENGTH: usize = 256;

/// Adds what only the reading as zsh has found.
pub fn merge(bash: &mut Analysis, mut zsh: Analysis) {
    let known: BTreeSet<_> = bash.writes.iter().map(|write| (write.target.path.as_bytes(), write.kind as u8)).collect();
    zsh.writes.retain(|write| !known.contains(&(write.target.path.as_bytes(), write.kind as u8)));
    for mut write in zsh.writes {
        (write.certain, write.by) = (false, ["zsh: ", &write.by].concat().into());
        bash.writes.push(write);
    }
    zsh.unknowns.iter_mut().for_each(|unknown| unknown.what.insert_str(0, "in zsh, "));
    bash.unknowns.append(&mut zsh.unknowns);
}

/// The text with zsh's forms as bash would have them. Borrowed if it has none.
pub fn respell(text: &str) -> Cow<'_, str> {
    // Glob groups and short forms are looked for only where bash has no use for the text.
    let is_rejected = ["(", "{", "for"].iter().any(|sign| text.contains(sign))
        && syntax::parse(text).is_ok_and(|parsed| parsed.rejected.is_some());
    let (mut respelled, mut copied, mut at) = (String::new(), 0, 0);
    let (mut quote, mut short_loops) = (None, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        quote = match (quote, byte) {
            (None, b'\'' | b'"') => Some(byte),
            (Some(open), _) if byte == open || byte == b'\n' => None,
            _ => quote,
        };
        // Outside quotes these are rare, and inside they are in every other regular expression.
        let is_text = quote.is_some() && matches!(byte, b'^' | b'=' | b'-');
        let is_syntax = is_rejected && quote.is_none() && text.is_char_boundary(at);
        let form = is_syntax.then(|| short_form_at(text, at, &mut short_loops)).flatten();
        match form.or_else(|| {
            (text.is_char_boundary(at) && !is_text).then(|| form_at(text, at, is_rejected, quote == Some(b'"')))?
        }) {
            Some((length, bash)) => {
                respelled.extend([&text[copied..at], &bash]);
                at += length;
                copied = at;
            }
            None => at += 1,
        }
    }
    if copied == 0 { text.into() } else { (respelled + &text[copied..] + &"\ndone".repeat(short_loops)).into() }
}

fn starts_command(before: &str) -> bool {
    let earlier = before.trim_end_matches([' ', '\t']);
    let follows = |word: &&str| earlier.strip_suffix(word).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
    earlier.is_empty()
        || earlier.ends_with(['\n', ';', '&', '|', '(', '{', '\''])
        || earlier.len() < before.len() && BEFORE_COMMAND.iter().any(follows)
}

/// As [`form_at`], for the compound commands that bash rejects. `short_loops` counts those that still need a `done`.
fn short_form_at(text: &str, at: usize, short_loops: &mut usize) -> Option<(usize, String)> {
    let (before, rest) = (&text[..at], &text[at..text.floor_char_boundary(at + MAX_FORM_LENGTH)]);
    match rest.bytes().next()? {
        b';' | b'\n' if *short_loops > 0 => {
            Some((1, ["\ndone".repeat(std::mem::take(short_loops)), rest[..1].into()].concat()))
        }
        b'}' if before.ends_with([' ', '\t']) => {
            let end = if starts_command(before) { "}" } else { "; }" };
            Some(if rest.starts_with("} always ") { (8, [end, ";"].concat()) } else { (1, end.into()) })
        }
        b'=' if rest.starts_with("=(") && before.ends_with(' ') => Some((1, "<".into())),
        b'e' if rest.split([' ', ';', '\n']).next() == Some("end") && starts_command(before) => {
            Some((3, "done".into()))
        }
        b'f' if starts_command(before) => {
            let (keyword, head) = rest.split_once(' ').filter(|(keyword, _)| matches!(*keyword, "for" | "foreach"))?;
            let (name, list) = head.split_once(' ')?;
            let (words, body) = match list.strip_prefix('(') {
                Some(list) => list.split_once(')')?,
                None => list.strip_prefix("in ")?.split_once([';', '\n'])?,
            };
            let body = body.trim_start_matches([' ', '\t', ';', '\n']);
            let is_enclosed = matches!(body.split([' ', '\n']).next(), Some("do" | "{"));
            *short_loops += usize::from(!is_enclosed && keyword == "for");
            let bash = ["for ", name, " in ", words, if is_enclosed { "; " } else { "; do " }].concat();
            Some((rest.len() - body.len(), bash))
        }
        _ => None,
    }
}

/// The length of the form of zsh's that starts here, if one does, and its respelling.
fn form_at(text: &str, at: usize, has_groups: bool, is_quoted: bool) -> Option<(usize, String)> {
    let (before, rest) = (&text[..at], &text[at..text.floor_char_boundary(at + MAX_FORM_LENGTH)]);
    let among = |forms: &[(&str, &str)]| {
        forms.iter().find(|(zsh, _)| rest.starts_with(zsh)).map(|(zsh, bash)| (zsh.len(), (*bash).to_owned()))
    };
    let starts_word = before.is_empty() || before.ends_with([' ', '\t', '\n', ';', '&', '|', '(', '\'', '"']);
    match rest.bytes().next()? {
        b'>' => among(&[
            (">>&!", ">>"),
            (">>&|", ">>"),
            (">>&", ">>"),
            (">>|", ">>"),
            (">&!", ">"),
            (">&|", ">"),
            (">!", ">"),
        ]),
        b'&' => among(&[("&>|", "&>"), ("&!", "&"), ("&|", "&")]),
        b'$' => parameter(rest, is_quoted),
        b'<' => {
            let range = rest[1..].split_once('>')?.0;
            let is_range = range.contains('-') && range.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
            is_range.then(|| (range.len() + 2, "*".into()))
        }
        b'^' if before.ends_with([' ', '/']) => {
            let length = rest.find(|next: char| next.is_whitespace() || "/;&|<>()'\"".contains(next));
            Some((length.unwrap_or(rest.len()), "*".into()))
        }
        b'(' if has_groups && !before.ends_with(['$', '=', '<', '>', '(']) => {
            let group = rest[1..].split_once(')')?.0;
            let is_glob = !group.is_empty() && !group.contains([' ', '\n']) && (!starts_word || group.contains('|'));
            is_glob.then(|| (group.len() + 2, "*".into()))
        }
        b' ' | b'\t' => None,
        b'r' if starts_word && rest.starts_with("repeat ") && starts_command(before) => {
            let body = rest["repeat ".len()..].split_once(' ')?.1;
            let bash = if body.starts_with("do") { "for _ in 1 2; " } else { "" };
            Some((rest.len() - body.len(), bash.into()))
        }
        _ if starts_word => among(&COMMAND_WORDS).filter(|_| starts_command(before)),
        _ => None,
    }
}

/// `$name` or `${name}` with flags, a subscript or modifiers.
fn parameter(text: &str, is_quoted: bool) -> Option<(usize, String)> {
    let braced = text.strip_prefix("${");
    let start = braced.unwrap_or(&text[1..]);
    let after_flags = braced.and_then(|rest| Some(rest.strip_prefix('(')?.split_once(')')?.1));
    let named = after_flags.unwrap_or(start).trim_start_matches(['~', '=', '^']);
    let (name, mut rest) = named.split_at(named.bytes().take_while(|&byte| is_name_byte(byte)).count());
    let mut is_zsh = named.len() < start.len();
    let (mut index, mut edit) = (String::new(), String::new());
    // Where no edit of bash's gives the same value, it is one that cannot be known.
    let mut is_inexact =
        after_flags.is_some_and(|after| start[..start.len() - after.len()].contains(['C', 'L', 'U', 'j']));
    if let Some((subscript, after)) = rest.strip_prefix('[').and_then(|subscript| subscript.split_once(']')) {
        is_inexact |= subscript.starts_with('-') || subscript.contains(',');
        if let Ok(place @ 1..) = subscript.parse::<usize>() {
            index = format!("[{}]", place - 1);
        }
        (is_zsh, rest) = (true, after);
    }
    while let [b':', modifier @ (b'a' | b'A' | b'e' | b'h' | b'l' | b'P' | b'q' | b'Q' | b'r' | b't' | b'u'), ..] =
        rest.as_bytes()
    {
        match modifier {
            b'h' if !edit.starts_with('#') => edit += if edit.is_empty() { "%/*" } else { "/*" },
            b'r' if edit.is_empty() => edit += "%.*",
            b't' => edit = "##*/".into(),
            b'e' | b'l' | b'u' => is_inexact = true,
            _ => {}
        }
        (is_zsh, rest) = (true, &rest[2..]);
    }
    if let Some(substitution) = rest.strip_prefix(":s/").or_else(|| rest.strip_prefix(":gs/")) {
        let (old, after) = substitution.split_once('/')?;
        let (new, after) = after.split_at(after.find(['/', '}', ' ', '"', ';', '\n']).unwrap_or(after.len()));
        is_inexact |= !edit.is_empty();
        edit = [if rest.starts_with(":g") { "//" } else { "/" }, old, "/", new].concat();
        (is_zsh, rest) = (true, after.strip_prefix('/').unwrap_or(after));
    }
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    // Flags such as `=` and `(f)` split the value, as a substitution does in both shells.
    let splits = after_flags.is_some() || start.starts_with('=');
    let (open, close) = if splits { ("$(echo \"${", "}\")") } else { ("${", "}") };
    let value = [open, name, &index, &edit, close].concat();
    // The whole value stays among the alternatives, since it may be all that says where the path is.
    let quote = if is_quoted { "\"" } else { "" };
    let bash = if is_inexact { [quote, "{", &value, ",${", name, ",,}}", quote].concat() } else { value };
    (is_zsh && !name.is_empty()).then(|| (text.len() - rest.len(), bash))
}
