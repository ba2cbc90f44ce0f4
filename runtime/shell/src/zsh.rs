//! What a line may mean to zsh. No host says for sure which shell will run a command.
//!
//! Where no fence would hold it, a line that zsh may read otherwise is followed a second time, with zsh's forms
//! respelled as the nearest bash. That is rough and pays little heed to quotes, so all it finds is what may be written.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::Analysis;
use crate::syntax::{self, is_name_byte};

/// Words that mean something only where a command starts, and what bash has for them.
const COMMAND_WORDS: [(&str, &str); 6] = [
    ("chdir ", "cd "),
    ("noglob ", ""),
    ("nocorrect ", ""),
    ("- ", ""),
    ("=", ""),
    // Any option may be `globdots`.
    ("setopt ", "shopt -s dotglob "),
];
/// No flag, subscript, range or group in a word is looked for beyond this many bytes.
const MAX_FORM_LENGTH: usize = 256;

/// Adds what only the reading as zsh has found.
pub fn merge(bash: &mut Analysis, mut zsh: Analysis) {
    let known: BTreeSet<_> =
        bash.writes.iter().map(|write| (write.target.path.as_bytes(), write.touch as u8)).collect();
    zsh.writes.retain(|write| !known.contains(&(write.target.path.as_bytes(), write.touch as u8)));
    for mut write in zsh.writes {
        (write.certain, write.by) = (false, ["zsh: ", &write.by].concat().into());
        bash.writes.push(write);
    }
    zsh.unknowns.iter_mut().for_each(|unknown| unknown.what.insert_str(0, "in zsh, "));
    bash.unknowns.append(&mut zsh.unknowns);
}

/// The text with zsh's forms as bash would have them. Borrowed if it has none.
pub fn respell(text: &str) -> Cow<'_, str> {
    // Parentheses within a word are a glob's only where bash has no use for them.
    let has_groups = text.contains('(') && syntax::parse(text).is_ok_and(|parsed| parsed.rejected.is_some());
    let (mut respelled, mut copied, mut at) = (String::new(), 0, 0);
    let mut quote = None;
    while let Some(&byte) = text.as_bytes().get(at) {
        quote = match (quote, byte) {
            (None, b'\'' | b'"') => Some(byte),
            (Some(open), _) if byte == open || byte == b'\n' => None,
            _ => quote,
        };
        // Outside quotes these are rare, and inside they are in every other regular expression.
        let is_text = quote.is_some() && matches!(byte, b'^' | b'=' | b'-');
        match (text.is_char_boundary(at) && !is_text).then(|| form_at(text, at, has_groups)).flatten() {
            Some((length, bash)) => {
                respelled.extend([&text[copied..at], &bash]);
                at += length;
                copied = at;
            }
            None => at += 1,
        }
    }
    if copied == 0 { text.into() } else { (respelled + &text[copied..]).into() }
}

/// The length of the form of zsh's that starts here, if one does, and its respelling.
fn form_at(text: &str, at: usize, has_groups: bool) -> Option<(usize, String)> {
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
        b'$' => parameter(rest),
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
        _ if starts_word => {
            let earlier = before.trim_end_matches([' ', '\t']);
            let starts_command = earlier.is_empty() || earlier.ends_with(['\n', ';', '&', '|', '(', '{', '\'']);
            among(&COMMAND_WORDS).filter(|_| starts_command)
        }
        _ => None,
    }
}

/// `$name` or `${name}` with flags, a subscript or modifiers. Of these only `:h` leads to another directory, upwards.
fn parameter(text: &str) -> Option<(usize, String)> {
    let braced = text.strip_prefix("${");
    let start = braced.unwrap_or(&text[1..]);
    let after_flags = braced.and_then(|rest| Some(rest.strip_prefix('(')?.split_once(')')?.1));
    let named = after_flags.unwrap_or(start).trim_start_matches(['~', '=', '^']);
    let (name, mut rest) = named.split_at(named.bytes().take_while(|&byte| is_name_byte(byte)).count());
    let mut is_zsh = named.len() < start.len();
    if let Some((_, after)) = rest.strip_prefix('[').and_then(|subscript| subscript.split_once(']')) {
        (is_zsh, rest) = (true, after);
    }
    let mut edit = String::new();
    while let [b':', modifier @ (b'a' | b'A' | b'h' | b'l' | b'P' | b'q' | b'Q' | b'r' | b't' | b'u'), ..] =
        rest.as_bytes()
    {
        match modifier {
            b'h' if !edit.starts_with('#') => edit += if edit.is_empty() { "%/*" } else { "/*" },
            b'r' if edit.is_empty() => edit += "%.*",
            b't' => edit = "##*/".into(),
            _ => {}
        }
        (is_zsh, rest) = (true, &rest[2..]);
    }
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    // Flags such as `=` and `(f)` split the value, as a substitution does in both shells.
    let splits = after_flags.is_some() || start.starts_with('=');
    let (open, close) = if splits { ("$(echo \"${", "}\")") } else { ("${", "}") };
    (is_zsh && !name.is_empty()).then(|| (text.len() - rest.len(), [open, name, &edit, close].concat()))
}
