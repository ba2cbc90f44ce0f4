//! The shell's patterns, which match characters where the policy's globs match bytes.

use lane_guard_table::wildcard_matches;

/// Bounds the search for the bracket that closes one.
const MAX_CLASS_LENGTH: usize = 128;

enum Item {
    Character(char),
    Any,
    Star,
    Class { is_negated: bool, ranges: Vec<(char, char)> },
}

impl Item {
    fn accepts(&self, character: char) -> bool {
        match self {
            Item::Character(own) => *own == character,
            Item::Any | Item::Star => true,
            Item::Class { is_negated, ranges } => {
                ranges.iter().any(|&(low, high)| (low..=high).contains(&character)) != *is_negated
            }
        }
    }
}

pub struct Pattern(Vec<Item>);

impl Pattern {
    /// `is_special` says whether the `*`, `?` or `[` at an offset is one, or was quoted.
    pub fn new(text: &str, is_special: impl Fn(usize) -> bool) -> Pattern {
        let (mut items, mut at) = (Vec::new(), 0);
        let last_bracket = text.rfind(']').unwrap_or(0);
        while let Some(character) = text[at..].chars().next() {
            let (item, length) = match character {
                '*' if is_special(at) => (Item::Star, 1),
                '?' if is_special(at) => (Item::Any, 1),
                '[' if is_special(at) && at < last_bracket => {
                    class(&text[at..text.floor_char_boundary(at + MAX_CLASS_LENGTH)])
                        .unwrap_or((Item::Character('['), 1))
                }
                _ => (Item::Character(character), character.len_utf8()),
            };
            items.push(item);
            at += length;
        }
        Pattern(items)
    }

    pub fn is_literal(&self) -> bool {
        self.0.iter().all(|item| matches!(item, Item::Character(_)))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.matches_characters(&text.chars().collect::<Vec<_>>())
    }

    pub fn matches_characters(&self, text: &[char]) -> bool {
        self.matches_by(text, &Item::accepts)
    }

    pub fn matches_in_any_case(&self, text: &str) -> bool {
        self.matches_by(&text.chars().collect::<Vec<_>>(), &|item, character| {
            character.to_lowercase().chain(character.to_uppercase()).any(|spelling| item.accepts(spelling))
        })
    }

    fn matches_by(&self, text: &[char], accepts: &dyn Fn(&Item, char) -> bool) -> bool {
        wildcard_matches(&self.0, text, |item| matches!(item, Item::Star), |item, character| accepts(item, *character))
    }
}

/// The class at the start of the text, and its length.
fn class(text: &str) -> Option<(Item, usize)> {
    let is_negated = text[1..].starts_with(['!', '^']);
    let mut rest = &text[1 + usize::from(is_negated)..];
    let mut ranges = Vec::new();
    while ranges.is_empty() || !rest.starts_with(']') {
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(split_name) {
            ranges.extend_from_slice(named_class(name));
            rest = after;
            continue;
        }
        let mut characters = rest.chars();
        let low = characters.next()?;
        rest = characters.as_str();
        let high =
            characters.next().filter(|&dash| dash == '-').and_then(|_| characters.next()).filter(|&high| high != ']');
        if high.is_some() {
            rest = characters.as_str();
        }
        ranges.push((low, high.unwrap_or(low)));
    }
    Some((Item::Class { is_negated, ranges }, text.len() - rest.len() + 1))
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    let (name, after) = text.split_at(text.bytes().take_while(u8::is_ascii_lowercase).count());
    Some((name, after.strip_prefix(":]")?))
}

fn named_class(name: &str) -> &'static [(char, char)] {
    match name {
        "digit" => &[('0', '9')],
        "xdigit" => &[('0', '9'), ('a', 'f'), ('A', 'F')],
        "lower" => &[('a', 'z'), ('\u{80}', char::MAX)],
        "upper" => &[('A', 'Z'), ('\u{80}', char::MAX)],
        "alpha" => &[('a', 'z'), ('A', 'Z'), ('\u{80}', char::MAX)],
        "alnum" => &[('0', '9'), ('a', 'z'), ('A', 'Z'), ('\u{80}', char::MAX)],
        "space" | "blank" => &[(' ', ' '), ('\t', '\r')],
        "punct" => &[('!', '/'), (':', '@'), ('[', '`'), ('{', '~')],
        _ => &[(' ', char::MAX)],
    }
}
