//! `{a,b}` and `{1..9}`.

use std::borrow::Cow;

use super::Piece;
use crate::symbolic_text::{ANYTHING, NAMES};
use crate::syntax::{Part, Word, is_name, is_name_byte};
use crate::{Result, ShellError};

const MAX_WORDS: usize = 10_000;
const MAX_PIECES: usize = 1_000_000;
/// A longer range is some number or other.
const MAX_RANGE_LENGTH: u64 = 256;

/// The words that a word's braces make of it.
pub fn expand(word: &Word, is_within_budget: bool) -> Result<Vec<Vec<Piece<'_>>>> {
    if !word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
        return Ok(vec![word.iter().map(Piece::from).collect()]);
    }
    let (mut pending, mut done, mut handled) =
        (vec![word.iter().flat_map(split_at_braces).collect::<Vec<_>>()], Vec::new(), 0);
    while let Some(pieces) = pending.pop() {
        let Some((open, close, alternatives)) = first_group(&pieces, is_within_budget) else {
            done.push(join_bare(pieces));
            continue;
        };
        handled += pieces.len() * alternatives.len();
        if handled > MAX_PIECES || pending.len() + done.len() + alternatives.len() > MAX_WORDS {
            return Err(ShellError::Limit("braces in the command expand to more than 10,000 words"));
        }
        pending
            .extend(alternatives.iter().rev().map(|middle| [&pieces[..open], middle, &pieces[close + 1..]].concat()));
    }
    Ok(done)
}

fn split_at_braces(part: &Part) -> Vec<Piece<'_>> {
    let Part::Bare(text) = part else { return vec![Piece::Other(part)] };
    let runs = text.split_inclusive(['{', ',', '}']).flat_map(|run| {
        let (before, mark) = run.split_at(run.trim_end_matches(['{', ',', '}']).len());
        [before, mark]
    });
    runs.filter(|run| !run.is_empty()).map(|run| Piece::Bare(run.into())).collect()
}

/// Tildes are found in a word's first piece, which must therefore be whole again.
fn join_bare(pieces: Vec<Piece>) -> Vec<Piece> {
    let mut joined: Vec<Piece> = Vec::new();
    for piece in pieces {
        match (joined.last_mut(), piece) {
            (Some(Piece::Bare(last)), Piece::Bare(text)) => last.to_mut().push_str(&text),
            // Bash expands braces as text, so `$a{b,c}` names the variables `ab` and `ac`.
            (Some(last @ Piece::Other(Part::Parameter { .. })), Piece::Bare(text)) if lengthens(last, &text) => {
                *last = Piece::Bare(ANYTHING.into());
            }
            (_, piece) => joined.push(piece),
        }
    }
    joined
}

fn lengthens(piece: &Piece, text: &str) -> bool {
    matches!(piece, Piece::Other(Part::Parameter { parameter, is_quoted: false }) if !parameter.is_braced && is_name(&parameter.name))
        && text.bytes().next().is_some_and(is_name_byte)
}

/// The leftmost pair of braces that expands, and what it expands to.
fn first_group<'a>(pieces: &[Piece<'a>], is_within_budget: bool) -> Option<(usize, usize, Vec<Vec<Piece<'a>>>)> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut first: Option<Vec<usize>> = None;
    for (at, piece) in pieces.iter().enumerate() {
        let Piece::Bare(mark) = piece else { continue };
        match (&**mark, open.last_mut()) {
            ("{", _) => open.push(vec![at]),
            (",", Some(marks)) => marks.push(at),
            ("}", Some(_)) => {
                let mut marks = open.pop()?;
                marks.push(at);
                let expands = marks.len() > 2 || range(&pieces[marks[0] + 1..at], false).is_some();
                if expands && first.as_ref().is_none_or(|known| marks[0] < known[0]) {
                    first = Some(marks);
                }
            }
            _ => {}
        }
    }
    let marks = first?;
    let (open, close) = (marks[0], marks[marks.len() - 1]);
    let alternatives = match marks.len() {
        2 => range(&pieces[open + 1..close], is_within_budget)?
            .into_iter()
            .map(|item| vec![Piece::Bare(Cow::Owned(item))])
            .collect(),
        _ => marks.windows(2).map(|pair| pieces[pair[0] + 1..pair[1]].to_vec()).collect(),
    };
    Some((open, close, alternatives))
}

fn range(inside: &[Piece], spell_out: bool) -> Option<Vec<String>> {
    let [Piece::Bare(text)] = inside else { return None };
    let (from, to, step) = match text.split("..").collect::<Vec<_>>()[..] {
        [from, to] => (from, to, 1),
        [from, to, step] => (from, to, step.parse::<i64>().ok()?.unsigned_abs().max(1)),
        _ => return None,
    };
    let letter = |end: &str| {
        if let [letter] = end.as_bytes() { letter.is_ascii_alphabetic().then_some(i64::from(*letter)) } else { None }
    };
    let letters = letter(from).zip(letter(to));
    let (first, last) = letters.or_else(|| from.parse().ok().zip(to.parse().ok()))?;
    let count = first.abs_diff(last) / step;
    if !spell_out || count >= MAX_RANGE_LENGTH {
        return Some(vec![NAMES.into()]);
    }
    let is_padded = |end: &str| end.trim_start_matches('-').starts_with('0') && end.trim_start_matches('-').len() > 1;
    let width = if is_padded(from) || is_padded(to) { from.len().max(to.len()).min(64) } else { 0 };
    let values =
        (0..=count).map(|index| i128::from(first) + i128::from(index * step) * if last < first { -1 } else { 1 });
    Some(
        values
            .map(|value| if letters.is_some() { char::from(value as u8).into() } else { format!("{value:0width$}") })
            .collect(),
    )
}
