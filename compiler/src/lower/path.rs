//! Makes a written path absolute and normal.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_grammar::{Span, Text};
use lane_guard_table::{PathRule, Pattern, Segment, Token, segments};

use super::{Context, Lowering, glob};
use crate::finding::readable;
use crate::{Code, Finding, Source};

/// Linux's `PATH_MAX`.
const MAX_PATH_LENGTH: usize = 4095;
const MAX_SEGMENTS: usize = 256;
const GLOB_CHARACTERS: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

pub struct Fault {
    code: Code,
    pub message: String,
    help: String,
}

impl Fault {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { code: Code::BadPath, message: message.into(), help: help.into() }
    }

    pub fn too_complex(message: impl Into<String>, help: &str) -> Self {
        Self { code: Code::TooComplex, ..Self::new(message, help) }
    }

    pub fn at(self, span: Span) -> Finding {
        Finding::new(self.code, span, self.message).help(self.help)
    }
}

#[derive(Clone, Copy)]
pub struct Anchors<'a> {
    policy: &'a Path,
    context: &'a Context,
}

impl<'a> Lowering<'a> {
    pub(super) fn anchors(&self) -> Anchors<'a> {
        Anchors { policy: &self.source.path, context: self.context }
    }

    /// The path of one file or directory, in which no character is a wildcard.
    pub fn plain_path(&mut self, text: &Text) -> Option<String> {
        match split(text, self.anchors(), |_| false) {
            Ok((names, _)) => Some(format!("/{}", names.join("/"))),
            Err(fault) => self.drop_with(fault.at(text.span)),
        }
    }
}

/// A glob from outside any policy, or what is wrong with it.
pub fn absolute_glob(glob: &str) -> Result<PathRule, String> {
    if !glob.starts_with('/') {
        return Err("it does not start with `/`".into());
    }
    let anchors = Anchors { policy: Path::new("/"), context: &Context::Portable };
    lower(glob, anchors).map(|(rule, _)| rule).map_err(|fault| fault.message)
}

/// A glob as an exclusion in this policy would mean it.
pub fn lower_anywhere(text: &str, source: &Source, context: &Context) -> Result<PathRule, Fault> {
    lower(text, Anchors { policy: &source.path, context }).map(|(rule, _)| rule)
}

/// The rule, and whether it is written with `**`.
pub fn lower(text: &str, anchors: Anchors) -> Result<(PathRule, bool), Fault> {
    let (literal, globbed) = split(text, anchors, |name| name.contains(GLOB_CHARACTERS))?;
    let prefix = || literal.iter().map(|name| Segment::Literal(name.as_bytes().to_vec()));
    let mut glob = String::with_capacity(text.len());
    literal.iter().for_each(|name| push_escaped(name, &mut glob));
    let (patterns, has_any_depth) = if globbed.is_empty() {
        (vec![Pattern(prefix().collect())], false)
    } else {
        let rest = format!("/{}", globbed.join("/"));
        glob += &rest;
        let (tails, has_any_depth) = glob::expand(&rest)?;
        (tails.into_iter().map(|tail| Pattern(prefix().chain(tail.0).collect())).collect(), has_any_depth)
    };
    Ok((
        PathRule { glob: if glob.is_empty() { "/".into() } else { glob }, patterns, ..PathRule::default() },
        has_any_depth,
    ))
}

/// The names from the root up to the first glob, and the names from there on.
fn split<'a>(
    text: &'a str,
    anchors: Anchors<'a>,
    is_glob: impl Fn(&str) -> bool,
) -> Result<(Vec<&'a str>, Vec<&'a str>), Fault> {
    refuse_mistakes(text)?;
    let (base, rest) = anchor(text, anchors)?;
    if base.len() + rest.len() > MAX_PATH_LENGTH {
        return Err(Fault::new(format!("this path is longer than {MAX_PATH_LENGTH} bytes"), "no file can have it"));
    }
    let (mut literal, mut globbed) = (Vec::new(), Vec::new());
    // The base is a real directory, whatever characters it has.
    let names = base.split('/').map(|name| (name, false)).chain(rest.split('/').map(|name| (name, is_glob(name))));
    for (name, is_glob) in names {
        match name {
            "" | "." => {}
            ".." if globbed.is_empty() => drop(literal.pop()),
            _ if is_glob || !globbed.is_empty() => globbed.push(name),
            _ => literal.push(name),
        }
    }
    if literal.len() + globbed.len() > MAX_SEGMENTS {
        return Err(Fault::new(format!("this path has more than {MAX_SEGMENTS} segments"), "name a parent of it"));
    }
    Ok((literal, globbed))
}

/// The directory that a path starts from, and the rest of it.
fn anchor<'a>(text: &'a str, anchors: Anchors<'a>) -> Result<(&'a str, &'a str), Fault> {
    if text.starts_with('/') {
        return Ok(("", text));
    }
    let is_portable = matches!(anchors.context, Context::Portable);
    let (base, rest) = match text.strip_prefix('~') {
        None if is_portable => {
            let help = "it would name a place on the machine that signs the table, so write it from `/` or `~/`";
            return Err(Fault::new("a signed table takes no relative paths", help));
        }
        None => (anchors.policy.parent(), text),
        Some(rest) if is_portable && rest.split('/').any(|name| name == "..") => {
            let help = format!("`~` is not known until the table is deployed, so write `{text}` without it");
            return Err(Fault::new("in a signed table, `..` cannot follow `~`", help));
        }
        Some(rest) if rest.is_empty() || rest.starts_with('/') => (anchors.context.home().map(Path::new), rest),
        Some(_) => {
            let help = "write that home from `/`; for a name that starts with a tilde, write `./~`";
            return Err(Fault::new("`~` can only be followed by `/`", help));
        }
    };
    let unknown =
        || Fault::new("the directory that this path starts from is unknown, or not UTF-8", "write it from `/`");
    Ok((base.and_then(Path::to_str).ok_or_else(unknown)?, rest))
}

/// What would be taken as a path that nobody meant, and so protect nothing.
fn refuse_mistakes(text: &str) -> Result<(), Fault> {
    let is_variable = |name: &str| {
        name.strip_prefix('$')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase() || "{(".contains(c)))
    };
    let is_drive = matches!(text.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic());
    let fault = if text.is_empty() {
        Fault::new("this path is empty", "write \".\" for the policy's directory, or \"/\" for everything")
    } else if let Some(hidden) = text.chars().find(|character| is_invisible(*character)) {
        let message = format!("this path holds the invisible character U+{:04X}", u32::from(hidden));
        Fault::new(message, "type the path again; if a name really has it, write `*` in its place")
    } else if text.trim().len() != text.len() {
        Fault::new("this path starts or ends with a space", "remove the space; if a name really has it, write `[ ]`")
    } else if text.split('/').any(is_variable) {
        Fault::new("variables are not expanded in paths", "write `~/` for the home directory, or `\\$` for a real `$`")
    } else if is_drive {
        Fault::new("this is a Windows path", "write it as this system does, with `/` between the names")
    } else if text.starts_with(['“', '‘', '\'', '"']) {
        Fault::new("this path starts with a quotation mark", "one pair of straight double quotes is enough")
    } else {
        return Ok(());
    };
    Err(fault)
}

fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}')
}

/// The glob that matches only this absolute path.
pub fn escape(path: &str) -> String {
    let mut glob = String::with_capacity(path.len());
    path.split('/').filter(|name| !name.is_empty()).for_each(|name| push_escaped(name, &mut glob));
    match glob.strip_suffix(' ') {
        Some(trimmed) => format!("{trimmed}[ ]"),
        None if glob.is_empty() => "/".into(),
        None => glob,
    }
}

fn push_escaped(name: &str, glob: &mut String) {
    glob.push('/');
    for (at, character) in name.char_indices() {
        match GLOB_CHARACTERS.contains(&character) || (at, character) == (0, '$') {
            true => glob.extend(['[', character, ']']),
            false => glob.push(character),
        }
    }
}

/// The rule for one absolute, normal path.
pub fn literal_rule(path: &Path) -> PathRule {
    let pattern = Pattern::literal(path.as_os_str().as_bytes());
    PathRule { glob: written(&pattern.0), patterns: vec![pattern], ..PathRule::default() }
}

/// The one path that these segments match, if they have no wildcard.
pub fn literal_path(pattern: &[Segment]) -> Option<Vec<u8>> {
    let mut path = Vec::new();
    for segment in pattern {
        let Segment::Literal(name) = segment else { return None };
        path.push(b'/');
        path.extend(name);
    }
    Some(if segments(&path).next().is_none() { b"/".to_vec() } else { path })
}

/// A pattern as a glob, for people to read.
pub fn written(pattern: &[Segment]) -> String {
    let mut glob = String::new();
    for segment in pattern {
        match segment {
            Segment::Literal(name) => push_escaped(&readable(name), &mut glob),
            Segment::AnyDepth => glob.push_str("/**"),
            Segment::Glob(tokens) => {
                let bytes: Vec<u8> = tokens.iter().flat_map(written_token).collect();
                glob.extend(["/", &readable(&bytes)]);
            }
        }
    }
    if glob.is_empty() { "/".into() } else { glob }
}

fn written_token(token: &Token) -> Vec<u8> {
    let ranges = match token {
        Token::Star => return b"*".to_vec(),
        Token::Byte(byte) if GLOB_CHARACTERS.contains(&char::from(*byte)) => return vec![b'[', *byte, b']'],
        Token::Byte(byte) => return vec![*byte],
        Token::Class(ranges) => ranges,
    };
    let holds = |byte: u8| ranges.iter().any(|(low, high)| (*low..=*high).contains(&byte));
    let is_negated = holds(u8::MAX);
    let listed: Vec<u8> = (1..0x80).filter(|byte| *byte != b'/' && holds(*byte) != is_negated).collect();
    if listed.is_empty() {
        return b"?".to_vec();
    }
    let runs = listed.chunk_by(|left, right| left + 1 == *right).flat_map(|run| match run {
        [first, _, .., last] => vec![*first, b'-', *last],
        short => short.to_vec(),
    });
    let opening: &[u8] = if is_negated { b"[!" } else { b"[" };
    opening.iter().copied().chain(runs).chain([b']']).collect()
}
