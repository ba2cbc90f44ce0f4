//! Plain lines: commands of literal words, joined by `|`, `&&` or `;`.
//!
//! This is no parser of bash. It accepts a few forms that every shell reads alike, and gives up on anything else.

use std::ops::Range;

/// Redirects that open no file but `/dev/null`. Not `&>`, which a POSIX shell takes for the end of the command.
const TO_DESCRIPTOR: [&str; 3] = ["2>&1", "1>&2", ">&2"];
const TO_NOTHING: [&str; 4] = ["2>", "1>", ">", "<"];
const BLANKS: [char; 2] = [' ', '\t'];
const JOINTS: [&str; 3] = ["&&", "|", ";"];

pub struct Word {
    /// Without its quotes.
    pub text: String,
    /// Where it stands in the line.
    pub span: Range<usize>,
}

/// The words of each command. No command is empty.
pub fn plain_commands(line: &str) -> Option<Vec<Vec<Word>>> {
    let line = line.trim_end_matches([' ', '\t', '\n']);
    let line = line.strip_suffix(';').unwrap_or(line);
    let mut rest = line.trim_start_matches([' ', '\t', '\n']);
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    loop {
        rest = rest.trim_start_matches(BLANKS);
        let after_joint = JOINTS.iter().find_map(|joint| rest.strip_prefix(joint));
        if after_joint.is_some() || rest.is_empty() {
            // An assignment, or what a shell may take for a job.
            words.first().filter(|name: &&Word| !name.text.contains(['=', '%']))?;
            commands.push(std::mem::take(&mut words));
            let Some(after) = after_joint else { return Some(commands) };
            rest = after;
        } else if let Some(after) = after_redirect(rest).filter(|_| !words.is_empty()) {
            rest = after;
        } else {
            let (start, text) = (line.len() - rest.len(), word(&mut rest)?);
            words.push(Word { text, span: start..line.len() - rest.len() });
        }
    }
}

fn ends_word(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(BLANKS) || JOINTS.iter().any(|joint| rest.starts_with(joint))
}

fn after_redirect(text: &str) -> Option<&str> {
    let to_nothing = |sign: &&str| text.strip_prefix(sign)?.trim_start_matches(BLANKS).strip_prefix("/dev/null");
    let after = TO_DESCRIPTOR.iter().find_map(|form| text.strip_prefix(form));
    after.or_else(|| TO_NOTHING.iter().find_map(to_nothing)).filter(|after| ends_word(after))
}

fn word(rest: &mut &str) -> Option<String> {
    // zsh expands `=name`.
    let mut characters = Some(*rest).filter(|text| !text.starts_with('='))?.chars();
    let mut word = String::new();
    let is_text = |character: &char| !character.is_control() || matches!(character, '\t' | '\n');
    while !ends_word(characters.as_str()) {
        match characters.next()? {
            quote @ ('\'' | '"') => loop {
                match characters.next().filter(is_text)? {
                    character if character == quote => break,
                    '$' | '`' | '!' if quote == '"' => return None,
                    '\\' if quote == '"' => match characters.next().filter(is_printable)? {
                        '!' => return None,
                        escaped @ ('$' | '`' | '"' | '\\') => word.push(escaped),
                        other => word.extend(['\\', other]),
                    },
                    character => word.push(character),
                }
            },
            '\\' => word.push(characters.next().filter(is_printable)?),
            character if character.is_alphanumeric() || "_-./:,=+@%".contains(character) => word.push(character),
            _ => return None,
        }
    }
    *rest = characters.as_str();
    Some(word)
}

fn is_printable(character: &char) -> bool {
    matches!(character, ' '..='~')
}
