//! The small languages that programs take as arguments, read only for the files and commands that they name.

pub mod awk;
mod effects;
mod find;
mod find_expression;
pub mod sed;
mod sql;

#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    /// Files that the script writes.
    pub files: Vec<String>,
    /// Files that it only adds to.
    pub appended: Vec<String>,
    /// Files that a sed script reads.
    pub read: Vec<String>,
    /// Shell commands that it runs.
    pub commands: Vec<String>,
    /// It computes a command or a file's name, or is beyond us.
    pub is_unknown: bool,
}

/// Skips past the next `end` that no backslash escapes. In a regular expression, brackets hide it too.
fn past(text: &str, end: char, is_regex: bool) -> Option<&str> {
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            found if found == end => return Some(characters.as_str()),
            '\\' => drop(characters.next()),
            '[' if is_regex => characters = past_class(characters.as_str())?.chars(),
            _ => {}
        }
    }
}

fn past_class(text: &str) -> Option<&str> {
    let text = text.strip_prefix('^').unwrap_or(text);
    let mut rest = text.strip_prefix(']').unwrap_or(text);
    loop {
        rest = &rest[rest.find(['[', ']'])?..];
        match rest.strip_prefix("[:") {
            Some(named) => rest = named.split_once(":]")?.1,
            None if rest.starts_with(']') => return Some(&rest[1..]),
            None => rest = &rest[1..],
        }
    }
}
