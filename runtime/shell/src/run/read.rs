//! `read` and `mapfile`, which carry a line of input into variables.

use crate::Result;
use crate::analyser::Analyser;
use crate::state::{State, Status};
use crate::symbolic_text::{ANYTHING, has_anything, has_hole};
use std::rc::Rc;

impl Analyser<'_> {
    /// The status says whether there was a line, if that is known.
    pub fn read(&mut self, builtin: &str, arguments: &[String], state: &mut State) -> Result<Status> {
        let (mut names, mut into_array, mut is_plain) = (Vec::new(), builtin != "read", true);
        let mut rest = arguments.iter();
        while let Some(argument) = rest.next() {
            let Some(letters) = argument.strip_prefix('-') else {
                names.push(argument.as_str());
                continue;
            };
            let with_value = if builtin == "read" { "dinNptu" } else { "dnOsuCc" };
            let value = letters.ends_with(|letter| with_value.contains(letter)).then(|| rest.next()).flatten();
            if letters.contains('C') {
                self.unknown(state, format!("the callback of `{builtin}`"), arguments);
            }
            into_array |= letters.contains('a');
            // We print names one to a line whatever ends them, so an empty delimiter reads lines too.
            is_plain &= !letters.contains(['n', 'N', 'u', 'O'])
                && (!letters.contains('d') || value.is_some_and(String::is_empty));
        }
        if names.is_empty() {
            names.push(if builtin == "read" { "REPLY" } else { "MAPFILE" });
        }
        let input = state.input.clone();
        let length = if builtin == "read" {
            input.rest().find('\n').map_or(input.rest().len(), |end| end + 1)
        } else {
            input.rest().len()
        };
        let text = &input.rest()[..length];
        self.spend_on(text)?;
        if !is_plain || has_anything(text) {
            names.iter().try_for_each(|name| self.set_named(state, name, vec![ANYTHING.into()]))?;
            return Ok(Status::Either);
        }
        state.input.offset += length;
        let separators =
            if builtin == "read" { self.scalar(state, "IFS").replace(['\0', '\u{1}'], "") + "\n" } else { "\n".into() };
        let parts = |character: char| separators.contains(character);
        let line = text.trim_matches(|character: char| character.is_whitespace() && parts(character));
        if into_array {
            self.set_named(state, names[0], line.split(parts).filter(|item| !item.is_empty()).map(Rc::from).collect())?;
        } else {
            let mut rest = line;
            for (index, name) in names.iter().enumerate() {
                let (field, after) = rest.split_once(parts).filter(|_| index + 1 < names.len()).unwrap_or((rest, ""));
                self.set_named(
                    state,
                    name,
                    vec![if field.is_empty() && has_hole(line) { ANYTHING } else { field }.into()],
                )?;
                rest = after.trim_start_matches(|character: char| character.is_whitespace() && parts(character));
            }
        }
        Ok(if text.is_empty() { Status::Failure } else { Status::Success })
    }
}
