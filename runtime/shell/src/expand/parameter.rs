//! `$name` and `${…}`.

use std::rc::Rc;

use super::{Fields, Pattern, Piece};
use crate::Result;
use crate::analyser::Analyser;
use crate::state::State;
use crate::symbolic_text::{self, ANYTHING, NAMES, has_hole};
use crate::syntax::{Operation, Parameter, Part, Word, bare, is_name};

/// Trimming and replacing take time that grows with the cube of this.
const MAX_EDITED_LENGTH: usize = 256;

impl Analyser<'_> {
    pub(super) fn expand_parameter(
        &mut self,
        state: &mut State,
        parameter: &Parameter,
        is_quoted: bool,
        fields: &mut Fields,
    ) -> Result<()> {
        let spread = parameter
            .subscript
            .as_deref()
            .map_or(Some(parameter.name.as_str()), bare)
            .filter(|all| matches!(*all, "@" | "*"));
        // In zsh an array's name stands for all of it.
        let is_array = self.context.reads_scripts
            && parameter.subscript.is_none()
            && state.shell.variables.get(&parameter.name).is_some_and(|variable| variable.values.len() > 1);
        let spread = if spread.is_none() && is_array && self.takes_zsh_reading() { Some("@") } else { spread };
        let known = self.elements(state, parameter, spread.is_some())?;
        let mut values = known.clone().unwrap_or_else(|| vec![ANYTHING.into()]);
        match &parameter.operation {
            Operation::None => {}
            Operation::Length => values = vec![NAMES.into()],
            Operation::Fallback { sign, or_empty, word } => {
                let is_set =
                    known.as_ref().is_some_and(|values| values.iter().any(|value| !or_empty || !value.is_empty()));
                match (sign, is_set) {
                    (b'-', false) | (b'+', true) => return self.expand_operand(state, word, is_quoted, fields),
                    (b'=', false) if is_name(&parameter.name) => {
                        values = vec![self.expand_text(state, word)?.into()];
                        self.set(state, &parameter.name, values.clone())?;
                    }
                    // We may be wrong about which way it goes, so the word is followed all the same.
                    _ => {
                        self.expand_text(state, word)?;
                        values.retain(|_| *sign != b'+');
                    }
                }
            }
            Operation::Trim { from_end, is_longest, pattern } => {
                let pattern = self.pattern(state, pattern)?;
                self.edit_each(&mut values, pattern, |value, pattern| trim(value, pattern, *from_end, *is_longest))?;
            }
            Operation::Replace { all, pattern, replacement } => {
                let is_anchored = matches!(pattern.first(), Some(Part::Bare(text)) if text.starts_with(['#', '%']));
                let (pattern, replacement) = (self.pattern(state, pattern)?, self.expand_text(state, replacement)?);
                let pattern = pattern
                    .filter(|_| !is_anchored && !replacement.contains('&') && replacement.len() <= MAX_EDITED_LENGTH);
                self.edit_each(&mut values, pattern, |value, pattern| replace(value, pattern, &replacement, *all))?;
            }
            Operation::Other(word) => {
                let rest = self.expand_text(state, word)?;
                if rest.ends_with("@P") || parameter.name.is_empty() {
                    self.unknown(
                        state,
                        "a parameter expansion that can run commands".into(),
                        values.iter().chain([&rest.into()]),
                    );
                }
                values = vec![ANYTHING.into()];
            }
        }
        if spread != Some("@") && is_quoted {
            return self.push_value(state, &values.join(" "), true, fields);
        }
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                fields.end_field();
            }
            // zsh does not split a value.
            if !is_quoted && fields.splits && value.contains([' ', '\t', '\n']) && self.takes_zsh_reading() {
                fields.push_quoted(value);
            } else {
                self.push_value(state, value, is_quoted, fields)?;
            }
        }
        Ok(())
    }

    /// The elements that a parameter's name and subscript pick.
    fn elements(&mut self, state: &mut State, parameter: &Parameter, wants_all: bool) -> Result<Option<Vec<Rc<str>>>> {
        let index = match &parameter.subscript {
            Some(subscript) if !wants_all => {
                let text = self.expand_text(state, subscript)?;
                self.evaluate_text(state, &text)?;
                text.parse::<usize>().ok()
            }
            _ => Some(0),
        };
        let values = self.lookup(state, &parameter.name);
        self.spend(values.as_ref().map_or(0, Vec::len))?;
        Ok(values.map(|values| match index {
            _ if wants_all => values,
            Some(index) if index == 0 || !values.iter().any(|value| has_hole(value)) => {
                values.into_iter().skip(index).take(1).collect()
            }
            _ => vec![symbolic_text::any_of(values.iter().map(|value| &**value)).into()],
        }))
    }

    /// The word of `${name:-word}`, whose unquoted text is split as a value's would be.
    fn expand_operand(&mut self, state: &mut State, word: &Word, is_quoted: bool, fields: &mut Fields) -> Result<()> {
        if is_quoted {
            fields.push_quoted("");
        }
        for (index, part) in word.iter().enumerate() {
            match part {
                Part::Bare(text) if index > 0 || !text.starts_with('~') => {
                    self.push_value(state, text, false, fields)?
                }
                _ => self.expand_pieces(state, [Piece::from(part)].into_iter(), fields)?,
            }
        }
        Ok(())
    }

    fn pattern(&mut self, state: &mut State, word: &Word) -> Result<Option<Pattern>> {
        let field = self.expand_field(state, word)?;
        let is_usable = !has_hole(&field.text) && field.text.len() <= MAX_EDITED_LENGTH;
        Ok(is_usable.then(|| Pattern::new(&field.text, |at| field.globs.contains(&at))))
    }

    fn edit_each(
        &mut self,
        values: &mut [Rc<str>],
        pattern: Option<Pattern>,
        edit: impl Fn(&[char], &Pattern) -> String,
    ) -> Result<()> {
        for value in values {
            let usable = pattern.as_ref().filter(|_| value.len() <= MAX_EDITED_LENGTH && self.is_within_budget());
            self.spend(usable.map_or(1, |_| 1 + value.len() * value.len() / 256))?;
            let edited = usable.map_or(ANYTHING.into(), |pattern| edit(&value.chars().collect::<Vec<_>>(), pattern));
            // An edit that reaches into a hole, or takes it away, leaves no less unknown.
            let lost_a_hole =
                edited.matches(NAMES).count() < value.matches(NAMES).count() || has_hole(value) && !has_hole(&edited);
            *value = if lost_a_hole && usable.is_some() { Rc::clone(value) } else { edited.into() };
        }
        Ok(())
    }
}

fn trim(value: &[char], pattern: &Pattern, from_end: bool, is_longest: bool) -> String {
    let split = |length: usize| match from_end {
        true => (&value[value.len() - length..], &value[..value.len() - length]),
        false => value.split_at(length),
    };
    let mut cuts = (0..=value.len()).map(split).filter(|(cut, _)| pattern.matches_characters(cut));
    let cut = if is_longest { cuts.next_back() } else { cuts.next() };
    cut.map_or(value, |(_, kept)| kept).iter().collect()
}

fn replace(mut value: &[char], pattern: &Pattern, replacement: &str, all: bool) -> String {
    let (mut replaced, mut is_done) = (String::new(), false);
    while let [first, rest @ ..] = value {
        match (1..=value.len()).rfind(|&length| !is_done && pattern.matches_characters(&value[..length])) {
            Some(length) => {
                replaced.push_str(replacement);
                (value, is_done) = (&value[length..], !all);
            }
            None => {
                replaced.push(*first);
                value = rest;
            }
        }
    }
    replaced
}
