//! Word expansion: braces, tildes, parameters, substitutions, splitting and globs, in bash's order.

mod braces;
mod glob;
mod parameter;
mod pattern;
mod variables;

pub use pattern::Pattern;

use std::borrow::Cow;

use lane_guard_disk::locations;

use crate::Result;
use crate::analyser::Analyser;
use crate::state::State;
use crate::symbolic_text::{ANYTHING, NAMES};
use crate::syntax::{Part, Script, Word, is_name};

/// A stretch of a word, once its braces are gone.
#[derive(Clone)]
pub enum Piece<'a> {
    Bare(Cow<'a, str>),
    Other(&'a Part),
}

impl<'a> From<&'a Part> for Piece<'a> {
    fn from(part: &'a Part) -> Self {
        if let Part::Bare(text) = part { Piece::Bare(text.into()) } else { Piece::Other(part) }
    }
}

#[derive(Default)]
pub struct Field {
    pub text: String,
    /// The offsets of the glob characters that were not quoted.
    pub globs: Vec<usize>,
    /// It is a field even if it is empty, as `""` is.
    is_quoted: bool,
}

/// The fields that a word expands to, as they are built.
#[derive(Default)]
struct Fields {
    done: Vec<Field>,
    current: Field,
    splits: bool,
}

impl Fields {
    fn push_quoted(&mut self, text: &str) {
        self.current.text.push_str(text);
        self.current.is_quoted = true;
    }

    fn push_bare(&mut self, text: &str) {
        let globs = text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'*' | b'?' | b'['));
        self.current.globs.extend(globs.map(|(at, _)| self.current.text.len() + at));
        self.current.text.push_str(text);
    }

    fn push_split(&mut self, text: &str, separators: &str) {
        let splits = self.splits;
        for (index, piece) in text.split(|character| splits && separators.contains(character)).enumerate() {
            if index > 0 {
                self.end_field();
            }
            self.push_bare(piece);
        }
    }

    fn end_field(&mut self) {
        if !self.splits {
            self.current.text.push(' ');
        } else if self.current.is_quoted || !self.current.text.is_empty() {
            self.done.push(std::mem::take(&mut self.current));
        }
    }
}

impl Analyser<'_> {
    /// A command's words, fully expanded.
    pub fn expand_words(&mut self, state: &mut State, words: &[Word]) -> Result<Vec<String>> {
        let mut expanded = Vec::with_capacity(words.len());
        for word in words {
            self.spend(1)?;
            match word.as_slice() {
                [Part::Bare(text)] if !text.bytes().any(|byte| matches!(byte, b'{' | b'~' | b'*' | b'?' | b'[')) => {
                    expanded.push(text.clone())
                }
                [Part::Quoted(text)] => expanded.push(text.clone()),
                _ => self.expand_word(state, word, &mut expanded)?,
            }
        }
        Ok(expanded)
    }

    fn expand_word(&mut self, state: &mut State, word: &Word, expanded: &mut Vec<String>) -> Result<()> {
        for pieces in braces::expand(word, self.is_within_budget())? {
            let mut fields = Fields { splits: true, ..Fields::default() };
            self.expand_pieces(state, pieces.into_iter(), &mut fields)?;
            fields.end_field();
            for field in fields.done {
                self.spend_on(&field.text)?;
                self.expand_glob(state, field, expanded)?;
            }
        }
        Ok(())
    }

    /// A word where nothing is split or globbed, as in an assignment.
    pub fn expand_field(&mut self, state: &mut State, word: &[Part]) -> Result<Field> {
        let mut fields = Fields::default();
        self.expand_pieces(state, word.iter().map(Piece::from), &mut fields)?;
        self.spend_on(&fields.current.text)?;
        Ok(fields.current)
    }

    pub fn expand_text(&mut self, state: &mut State, word: &[Part]) -> Result<String> {
        Ok(self.expand_field(state, word)?.text)
    }

    fn expand_pieces<'p>(
        &mut self,
        state: &mut State,
        pieces: impl Iterator<Item = Piece<'p>>,
        fields: &mut Fields,
    ) -> Result<()> {
        let mut pieces = pieces.enumerate().peekable();
        while let Some((index, piece)) = pieces.next() {
            match piece {
                Piece::Bare(text) if index == 0 => self.expand_tilde(state, &text, pieces.peek().is_none(), fields),
                Piece::Bare(text) => fields.push_bare(&text),
                Piece::Other(part) => self.expand_part(state, part, fields)?,
            }
        }
        Ok(())
    }

    /// A tilde counts at the start of a word, and after the `=` of one that looks like an assignment.
    fn expand_tilde(&self, state: &State, text: &str, is_whole_word: bool, fields: &mut Fields) {
        let start = text.split_once("=~").filter(|(name, _)| is_name(name)).map_or(0, |(name, _)| name.len() + 1);
        let (before, rest) = text.split_at(start);
        let end = rest.find('/').or(is_whole_word.then_some(rest.len()));
        let home = end.and_then(|end| match rest[..end].strip_prefix('~')? {
            "" => Some(self.scalar(state, "HOME")),
            "+" => Some(self.scalar(state, "PWD")),
            "-" => Some(self.scalar(state, "OLDPWD")),
            stacked if stacked.trim_start_matches(['+', '-']).parse::<u32>().is_ok() => Some(ANYTHING.into()),
            user => locations::home_of(user).map_or(Some(ANYTHING.into()), |home| Some(home?.to_string_lossy().into())),
        });
        match home.zip(end) {
            Some((home, end)) => {
                fields.push_bare(before);
                fields.push_quoted(&home);
                fields.push_bare(&rest[end..]);
            }
            None => fields.push_bare(text),
        }
    }

    fn expand_part(&mut self, state: &mut State, part: &Part, fields: &mut Fields) -> Result<()> {
        match part {
            Part::Bare(text) => fields.push_bare(text),
            Part::Quoted(text) => fields.push_quoted(text),
            Part::Parameter { parameter, is_quoted } => {
                self.nested(|analyser| analyser.expand_parameter(state, parameter, *is_quoted, fields))?;
            }
            Part::Substitution { script, is_quoted } => {
                let output = self.capture(state, script)?;
                self.push_value(state, output.trim_end_matches('\n'), *is_quoted, fields)?;
            }
            Part::Process(script) => {
                self.capture(state, script)?;
                fields.push_quoted("/dev/fd/63");
            }
            Part::Arithmetic(expression) => {
                self.evaluate(state, expression)?;
                fields.push_quoted(NAMES);
            }
            Part::Array(elements) => {
                self.expand_words(state, elements)?;
                fields.push_quoted(ANYTHING);
            }
            Part::Unparsed(code) => {
                self.unknown(state, "text that cannot be parsed".into(), [code]);
                fields.push_quoted(ANYTHING);
            }
        }
        Ok(())
    }

    fn push_value(&mut self, state: &State, value: &str, is_quoted: bool, fields: &mut Fields) -> Result<()> {
        self.spend_on(value)?;
        if is_quoted {
            fields.push_quoted(value);
        } else {
            let separators = self.scalar(state, "IFS");
            fields.push_split(value, &separators.replace(['\0', '\u{1}'], ""));
        }
        Ok(())
    }

    /// What a script prints when it runs in a subshell.
    pub fn capture(&mut self, state: &mut State, script: &Script) -> Result<String> {
        let outer = state.output.replace(String::new());
        self.in_subshell(state, |analyser, inner| analyser.run_script(script, vec![inner]))?;
        Ok(std::mem::replace(&mut state.output, outer).unwrap_or_default())
    }
}
