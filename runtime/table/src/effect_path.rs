//! The path of an `effect` line, which may be put together from a program's arguments.

use crate::Role;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathPiece<'a> {
    Text(&'a str),
    /// `{-o}`: each value of the option.
    Option(&'a str),
    /// `{replaces}`: each operand in the role. `{replaces%.gz}`: each that has this ending, without it.
    Operand(Role, &'a str),
}

pub fn path_pieces(mut path: &str) -> Vec<PathPiece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, (name, after))) =
        path.split_once('{').and_then(|(text, rest)| Some((text, rest.split_once('}')?)))
    {
        let (role, ending) = name.split_once('%').unwrap_or((name, ""));
        let is_whole = before.is_empty() && after.is_empty() && pieces.is_empty();
        pieces.extend((!before.is_empty()).then_some(PathPiece::Text(before)));
        pieces.push(match Role::from_word(role) {
            Some(role) => PathPiece::Operand(role, ending),
            None if is_whole || name.starts_with('-') => PathPiece::Option(name),
            None => PathPiece::Text(&path[before.len()..path.len() - after.len()]),
        });
        path = after;
    }
    pieces.extend((!path.is_empty()).then_some(PathPiece::Text(path)));
    pieces
}

/// The options whose values the path holds.
pub fn options_in(path: &str) -> impl Iterator<Item = &str> {
    path_pieces(path)
        .into_iter()
        .filter_map(|piece| if let PathPiece::Option(name) = piece { Some(name) } else { None })
}
