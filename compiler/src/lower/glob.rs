//! Reads a glob's meaning out of the regex that globset makes of it, so that the two cannot differ. That is slow, so
//! a glob with only `*` and `?` is read directly.

use globset::GlobBuilder;
use lane_guard_table::{Pattern, Segment, Token};
use regex_syntax::ast::{self, Ast, ClassSet, ClassSetItem};
use regex_syntax::hir::{ClassBytes, ClassBytesRange};

use super::path::Fault;
use crate::sets::NOT_SLASH;

const MAX_ALTERNATIVES: usize = 1024;
/// Alternatives times their length.
const MAX_EXPANSION_SIZE: usize = 1 << 17;
/// How globset writes `/**/`, and `**/` at the start of an alternative.
const ANY_DEPTH_BETWEEN: &str = "(?:/|/.*/)";
const ANY_DEPTH_FIRST: &str = "(?:/?|.*/)";

#[derive(Clone, PartialEq)]
enum Atom {
    Slash,
    Token(Token),
    /// Whole segments, or none.
    AnyDepth,
    /// At least one whole segment.
    Below,
}

/// One pattern for each alternative of an absolute glob, and whether it has a `**`, of which a last one leaves no trace.
pub fn expand(glob: &str) -> Result<(Vec<Pattern>, bool), Fault> {
    if glob.contains(['[', ']', '{', '}', '\\']) || glob.contains("**") { by_regex(glob) } else { directly(glob) }
}

fn directly(glob: &str) -> Result<(Vec<Pattern>, bool), Fault> {
    let atom = |byte| match byte {
        b'/' => Atom::Slash,
        b'*' => Atom::Token(Token::Star),
        b'?' => Atom::Token(Token::Class(NOT_SLASH.to_vec())),
        _ => Atom::Token(Token::Byte(byte)),
    };
    Ok((vec![pattern(&Vec::from_iter(glob.bytes().map(atom)))?], false))
}

fn by_regex(glob: &str) -> Result<(Vec<Pattern>, bool), Fault> {
    let regex = regex_of(glob, false)?;
    if glob.contains('{') && regex != regex_of(glob, true)? {
        let help = "globs ignore it, so `a{,b}` would not match `a`; write the paths out, separated by commas";
        return Err(Fault::new("this glob has an empty alternative", help));
    }
    let tree = ast::parse::Parser::new().parse(&regex).map_err(|error| malformed(error.kind()))?;
    let mut alternatives = vec![Vec::new()];
    append(&tree, &regex, &mut alternatives)?;
    let has_any_depth = alternatives.iter().flatten().any(|atom| matches!(atom, Atom::AnyDepth | Atom::Below));
    let mut patterns = alternatives.iter().map(|atoms| pattern(atoms)).collect::<Result<Vec<_>, _>>()?;
    patterns.sort();
    patterns.dedup();
    Ok((patterns, has_any_depth))
}

fn regex_of(glob: &str, empty_alternatives: bool) -> Result<String, Fault> {
    let mut builder = GlobBuilder::new(glob);
    builder.literal_separator(true).backslash_escape(true).empty_alternates(empty_alternatives);
    Ok(builder.build().map_err(|error| malformed(error.kind()))?.regex().into())
}

fn malformed(cause: impl std::fmt::Display) -> Fault {
    Fault::new(format!("this glob is malformed: {cause}"), "for a real `*`, `?`, `[` or `{`, put it in brackets: `[*]`")
}

/// Continues each alternative with what `tree` matches.
fn append(tree: &Ast, regex: &str, alternatives: &mut Vec<Vec<Atom>>) -> Result<(), Fault> {
    let atoms: &[Atom] = match tree {
        Ast::Concat(parts) => return parts.asts.iter().try_for_each(|part| append(part, regex, alternatives)),
        Ast::Group(group) => match &regex[group.span.start.offset..group.span.end.offset] {
            ANY_DEPTH_BETWEEN => &[Atom::Slash, Atom::AnyDepth, Atom::Slash],
            ANY_DEPTH_FIRST => &[Atom::AnyDepth, Atom::Slash],
            _ => return append(&group.ast, regex, alternatives),
        },
        Ast::Alternation(choices) => {
            let before = std::mem::take(alternatives);
            for choice in &choices.asts {
                let mut continued = before.clone();
                append(choice, regex, &mut continued)?;
                alternatives.append(&mut continued);
                if alternatives.len() > MAX_ALTERNATIVES {
                    return Err(too_many());
                }
            }
            &[]
        }
        Ast::Literal(literal) if literal.c == '/' => &[Atom::Slash],
        Ast::Literal(literal) => &[Atom::Token(Token::Byte(literal.c as u8))],
        Ast::Repetition(repeated) if matches!(*repeated.ast, Ast::Dot(_)) => &[Atom::Below],
        Ast::Repetition(_) => &[Atom::Token(Token::Star)],
        Ast::ClassBracketed(class) => &[Atom::Token(class_token(class)?)],
        // The flags and the anchors.
        _ => &[],
    };
    alternatives.iter_mut().for_each(|alternative| alternative.extend_from_slice(atoms));
    match alternatives.iter().map(Vec::len).sum::<usize>() {
        0..=MAX_EXPANSION_SIZE => Ok(()),
        _ => Err(too_many()),
    }
}

fn too_many() -> Fault {
    let message = format!("this glob expands to more than {MAX_ALTERNATIVES} paths or {MAX_EXPANSION_SIZE} bytes");
    Fault::too_complex(message, "use `*` or `[a-z]` in place of some of the braces")
}

fn class_token(class: &ast::ClassBracketed) -> Result<Token, Fault> {
    let items = match &class.kind {
        ClassSet::Item(ClassSetItem::Union(union)) => &union.items[..],
        ClassSet::Item(item) => std::slice::from_ref(item),
        ClassSet::BinaryOp(_) => &[],
    };
    let range = |item: &ClassSetItem| match item {
        ClassSetItem::Literal(literal) => ClassBytesRange::new(literal.c as u8, literal.c as u8),
        ClassSetItem::Range(range) => ClassBytesRange::new(range.start.c as u8, range.end.c as u8),
        // `\s` and `\S`, which globset writes together.
        _ => ClassBytesRange::new(0, 0x7f),
    };
    let mut bytes = ClassBytes::new(items.iter().map(range));
    if !bytes.is_ascii() {
        let help = "brackets match one byte, and such a character has several; write `{é,è}` instead";
        return Err(Fault::new("brackets cannot hold a character outside ASCII", help));
    }
    if bytes.ranges() == [ClassBytesRange::new(0, 0x7f)] {
        return Err(Fault::new("these brackets match nothing", "a `/` cannot stand in brackets"));
    }
    if class.negated {
        bytes.negate();
    }
    Ok(match bytes.ranges() {
        [only] if only.start() == only.end() => Token::Byte(only.start()),
        ranges => Token::Class(ranges.iter().map(|range| (range.start(), range.end())).collect()),
    })
}

fn pattern(atoms: &[Atom]) -> Result<Pattern, Fault> {
    let atoms = atoms.strip_suffix(&[Atom::Slash]).unwrap_or(atoms);
    let mut segments = Vec::new();
    for name in atoms.split(|atom| *atom == Atom::Slash).skip(1) {
        match name {
            [Atom::AnyDepth] => segments.push(Segment::AnyDepth),
            [Atom::Below] => segments.extend([Segment::Glob(vec![Token::Star]), Segment::AnyDepth]),
            _ => segments.push(segment(name)?),
        }
    }
    segments.dedup_by(|next, previous| *next == Segment::AnyDepth && *previous == Segment::AnyDepth);
    // A pattern covers what is below it anyway.
    segments.pop_if(|last| *last == Segment::AnyDepth);
    Ok(Pattern(segments))
}

fn segment(atoms: &[Atom]) -> Result<Segment, Fault> {
    let token = |atom: &Atom| match atom {
        Atom::Token(token) => Ok(token.clone()),
        _ => Err(Fault::new("`**` must be a whole segment", "put a `/` on each side of it")),
    };
    let mut tokens = atoms.iter().map(token).collect::<Result<Vec<_>, _>>()?;
    tokens.dedup_by(|next, previous| *next == Token::Star && *previous == Token::Star);
    let byte = |token: &Token| if let Token::Byte(byte) = token { Some(*byte) } else { None };
    match tokens.iter().map(byte).collect::<Option<Vec<u8>>>() {
        None => Ok(Segment::Glob(tokens)),
        Some(name) if matches!(&name[..], b"" | b"." | b"..") => Err(Fault::new(
            "a glob cannot lead to `..`, `.` or an empty name",
            "write the paths out, separated by commas",
        )),
        Some(name) => Ok(Segment::Literal(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_gives_what_the_regex_does() {
        let characters: Vec<char> = (' '..='~').chain("é日".chars()).chain("*?/.".repeat(15).chars()).collect();
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..5000 {
            let rest: String = (0..random.usize(1..8)).map(|_| random.choice(&characters).unwrap()).collect();
            let glob = format!("/{rest}");
            let [quick, slow] = [expand, by_regex].map(|read| read(&glob).map_err(|fault| fault.message));
            assert_eq!(quick, slow, "{glob}");
        }
    }
}
