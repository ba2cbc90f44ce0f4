//! A glob without alternatives, split into path segments, and the matcher for one segment.

use serde::{Deserialize, Serialize};

/// An absolute path pattern. No segments is `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pattern(pub Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Segment {
    Literal(Vec<u8>),
    Glob(Vec<Token>),
    /// `**`: any number of segments, or none. Never last, and never in a lane.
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

    pub fn has_any_depth(&self) -> bool {
        self.0.contains(&Segment::AnyDepth)
    }
}

/// The names in a path, first to last.
pub fn segments(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
}

impl Token {
    fn accepts(&self, byte: u8) -> bool {
        match self {
            Token::Byte(own) => *own == byte,
            Token::Class(ranges) => ranges.iter().any(|&(low, high)| (low..=high).contains(&byte)),
            Token::Star => false,
        }
    }
}

/// Whether the tokens match the whole name, in time proportional to the product of their lengths at worst.
pub fn glob_matches(tokens: &[Token], name: &[u8]) -> bool {
    let (mut token, mut byte) = (0, 0);
    let mut last_star = None;
    while byte < name.len() {
        match (tokens.get(token), last_star) {
            (Some(Token::Star), _) => {
                token += 1;
                last_star = Some((token, byte));
            }
            (Some(next), _) if next.accepts(name[byte]) => (token, byte) = (token + 1, byte + 1),
            (_, Some((after_star, eaten))) => {
                (token, byte) = (after_star, eaten + 1);
                last_star = Some((token, byte));
            }
            (_, None) => return false,
        }
    }
    tokens[token..].iter().all(|rest| *rest == Token::Star)
}
