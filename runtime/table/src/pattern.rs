//! A glob without alternatives, split into path segments, and the matcher for one segment.

use serde::{Deserialize, Serialize};

/// What `~` stands for in a signed table, until `deploy` puts the machine's home directory in its place.
pub const UNFITTED_HOME: &str = "/~";

/// An absolute path pattern. No segments is `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pattern(pub Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Segment {
    Literal(Vec<u8>),
    Glob(Vec<Token>),
    /// `**`: any number of segments, or none. Never last.
    AnyDepth,
}

/// Globs match bytes, as globset's do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Token {
    Byte(u8),
    /// One byte from these inclusive ranges.
    Class(Vec<(u8, u8)>),
    Star,
}

impl Pattern {
    /// The pattern that matches exactly this absolute, normalised path.
    pub fn literal(path: &[u8]) -> Self {
        Self(segments(path).map(|name| Segment::Literal(name.to_vec())).collect())
    }

    /// Whether it starts at the home directory of the machine on which a signed table will be deployed.
    pub fn starts_at_home(&self) -> bool {
        matches!(self.0.first(), Some(Segment::Literal(name)) if *name == UNFITTED_HOME.as_bytes()[1..])
    }

    /// How many segments follow the last `**`.
    pub fn tail_length(&self) -> Option<usize> {
        self.0.iter().rev().position(|segment| *segment == Segment::AnyDepth)
    }

    pub fn has_any_depth(&self) -> bool {
        self.0.contains(&Segment::AnyDepth)
    }
}

/// The names in a path, first to last.
pub fn segments(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
}

impl Token {
    pub fn accepts(&self, byte: u8) -> bool {
        match self {
            Token::Byte(own) => *own == byte,
            Token::Class(ranges) => ranges.iter().any(|&(low, high)| (low..=high).contains(&byte)),
            Token::Star => false,
        }
    }
}

pub fn glob_matches(tokens: &[Token], name: &[u8]) -> bool {
    wildcard_matches(tokens, name, |token| *token == Token::Star, |token, byte| token.accepts(*byte))
}

/// Whether the tokens match the whole text, in time proportional to the product of their lengths at worst.
/// A star matches any run, and any other token one unit that it `accepts`.
pub fn wildcard_matches<T, U>(
    tokens: &[T],
    text: &[U],
    is_star: impl Fn(&T) -> bool,
    accepts: impl Fn(&T, &U) -> bool,
) -> bool {
    let (mut token, mut unit) = (0, 0);
    let mut last_star = None;
    while unit < text.len() {
        match (tokens.get(token), last_star) {
            (Some(next), _) if is_star(next) => {
                token += 1;
                last_star = Some((token, unit));
            }
            (Some(next), _) if accepts(next, &text[unit]) => (token, unit) = (token + 1, unit + 1),
            (_, Some((after_star, eaten))) => {
                (token, unit) = (after_star, eaten + 1);
                last_star = Some((token, unit));
            }
            (_, None) => return false,
        }
    }
    tokens[token..].iter().all(is_star)
}
