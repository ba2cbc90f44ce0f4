//! Single names, and the segments that match them.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use lane_guard_table::{Segment, Token, glob_matches, wildcard_matches};

/// Every byte that a name can hold, the most readable first. Some come twice.
pub fn bytes_by_preference() -> impl Iterator<Item = u8> {
    let readable = [b'x'..=b'z', b'a'..=b'w', b'0'..=b'9', b'A'..=b'Z', b'_'..=b'_', b'!'..=b'~', 1..=u8::MAX];
    readable.into_iter().flatten().filter(|byte| *byte != b'/')
}

/// How far some bytes are from being a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Validity {
    Empty,
    Dot,
    DotDot,
    Valid,
}

impl Validity {
    pub fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (Validity::Empty, b'.') => Validity::Dot,
            (Validity::Dot, b'.') => Validity::DotDot,
            _ => Validity::Valid,
        }
    }
}

pub fn matches(segment: &Segment, name: &[u8]) -> bool {
    match segment {
        Segment::Literal(own) => own == name,
        Segment::Glob(tokens) => glob_matches(tokens, name),
        Segment::AnyDepth => true,
    }
}

fn accepts(token: &Token, byte: u8) -> bool {
    *token == Token::Star || token.accepts(byte)
}

/// A name that the segment matches. `skip` says how many of the most readable bytes to pass over at each wildcard.
pub fn sample_name(segment: &Segment, skip: usize) -> Cow<'_, [u8]> {
    let fill = |token: &Token| {
        if let Token::Byte(byte) = token {
            return *byte;
        }
        // No dot, so that the result is a name. A class has two bytes at least.
        let choices = bytes_by_preference().filter(|byte| *byte != b'.' && accepts(token, *byte));
        choices.take(skip + 1).last().unwrap_or(b'.')
    };
    match segment {
        Segment::Literal(name) => name.into(),
        Segment::Glob(tokens) => tokens.iter().map(fill).collect(),
        Segment::AnyDepth => vec![fill(&Token::Star)].into(),
    }
}

/// A name that both segments match, if there is one.
pub fn common_name(left: &Segment, right: &Segment) -> Option<Vec<u8>> {
    let sample_of = |one, other| Some(sample_name(one, 0)).filter(|name| matches(other, name)).map(Cow::into_owned);
    match (left, right) {
        (Segment::Glob(one), Segment::Glob(other)) => {
            sample_of(left, right).or_else(|| sample_of(right, left)).or_else(|| common_to_globs(one, other))
        }
        (Segment::Literal(_), _) | (_, Segment::AnyDepth) => sample_of(left, right),
        _ => sample_of(right, left),
    }
}

pub fn share_a_name(left: &Segment, right: &Segment) -> bool {
    match (left, right) {
        (Segment::Literal(name), other) | (other, Segment::Literal(name)) => matches(other, name),
        (Segment::Glob(one), Segment::Glob(other)) => left == right || globs_meet(one, other),
        _ => true,
    }
}

pub fn common_byte(one: &Token, other: &Token) -> Option<u8> {
    match (one, other) {
        (Token::Byte(byte), token) | (token, Token::Byte(byte)) => accepts(token, *byte).then_some(*byte),
        _ => {
            let mut choices = bytes_by_preference().filter(|byte| *byte != b'.').chain([b'.']);
            choices.find(|byte| accepts(one, *byte) && accepts(other, *byte))
        }
    }
}

/// What comes before the first `*`, from there to the last, and after that.
fn around_stars(tokens: &[Token]) -> Option<[&[Token]; 3]> {
    let is_star = |token: &Token| *token == Token::Star;
    let (first, last) = (tokens.iter().position(is_star)?, tokens.iter().rposition(is_star)?);
    Some([&tokens[..first], &tokens[first..=last], &tokens[last + 1..]])
}

fn globs_meet(left: &[Token], right: &[Token]) -> bool {
    let agree = |one: &Token, other: &Token| common_byte(one, other).is_some();
    match (around_stars(left), around_stars(right)) {
        // Only their starts and their ends count: each star takes in the other's middle.
        (Some(one), Some(other)) => {
            let ends = one[2].iter().rev().zip(other[2].iter().rev());
            one[0].iter().zip(other[0]).chain(ends).all(|(one, other)| agree(one, other))
        }
        (left_parts, _) => {
            // A glob without a star can be matched as a name is. A short one might leave only `.` or `..`.
            let (glob, fixed) = if left_parts.is_some() { (left, right) } else { (right, left) };
            wildcard_matches(glob, fixed, |token| *token == Token::Star, agree)
                && (fixed.len() > 2 || shortest_common(left, right).is_some())
        }
    }
}

fn common_to_globs(left: &[Token], right: &[Token]) -> Option<Vec<u8>> {
    let (Some(one), Some(other)) = (around_stars(left), around_stars(right)) else {
        return globs_meet(left, right).then(|| shortest_common(left, right))?;
    };
    let byte = |one: Option<&Token>, other: Option<&Token>| {
        common_byte(one.unwrap_or(&Token::Star), other.unwrap_or(&Token::Star))
    };
    let start = (0..one[0].len().max(other[0].len())).map(|at| byte(one[0].get(at), other[0].get(at)));
    let middle = one[1][1..].iter().chain(other[1]).map(|token| byte(Some(token), None));
    let end = (0..one[2].len().max(other[2].len())).rev();
    let end = end.map(|back| byte(one[2].iter().nth_back(back), other[2].iter().nth_back(back)));
    start.chain(middle).chain(end).collect()
}

/// Searches the product of the two globs' automata, whose states are positions in them.
fn shortest_common(left: &[Token], right: &[Token]) -> Option<Vec<u8>> {
    let mut seen = HashSet::new();
    let mut queue = VecDeque::from([((0, 0, Validity::Empty), Vec::new())]);
    while let Some((state @ (i, j, validity), name)) = queue.pop_front() {
        if !seen.insert(state) {
            continue;
        }
        let (one, other) = (left.get(i), right.get(j));
        let (one_repeats, other_repeats) = (one == Some(&Token::Star), other == Some(&Token::Star));
        if one_repeats {
            queue.push_front(((i + 1, j, validity), name.clone()));
        }
        if other_repeats {
            queue.push_front(((i, j + 1, validity), name.clone()));
        }
        let byte = match (one, other) {
            (None, None) if validity == Validity::Valid => return Some(name),
            (None, _) | (_, None) => None,
            (Some(one), Some(other)) => common_byte(one, other),
        };
        if let Some(byte) = byte {
            let next = (i + usize::from(!one_repeats), j + usize::from(!other_repeats), validity.after(byte));
            queue.push_back((next, [&name[..], &[byte]].concat()));
        }
    }
    None
}
