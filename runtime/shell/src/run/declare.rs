//! The builtins that set variables: `export` and its kin, `unset` and `set`.

use std::rc::Rc;

use crate::Result;
use crate::analyser::Analyser;
use crate::state::{State, States, Status};
use crate::symbolic_text::ANYTHING;
use crate::syntax::{Part, Word, is_name};

pub const BUILTINS: [&str; 5] = ["declare", "export", "local", "readonly", "typeset"];

/// An option or a name, with the values given to it.
pub struct Declaration(String, Option<Vec<Rc<str>>>);

impl From<&String> for Declaration {
    fn from(text: &String) -> Self {
        let (name, value) = text.split_once('=').map_or((text.as_str(), None), |(name, value)| (name, Some(value)));
        Declaration(name.to_owned(), value.map(|value| vec![value.into()]))
    }
}

impl Analyser<'_> {
    /// The value of `name=value` is neither split nor globbed here, as in an assignment.
    pub fn expand_declarations(&mut self, state: &mut State, words: &[Word]) -> Result<Vec<Declaration>> {
        let mut declarations = Vec::new();
        for word in words {
            match word.as_slice() {
                [Part::Bare(name), Part::Array(elements)] => {
                    declarations
                        .push(Declaration(name.trim_end_matches('=').to_owned(), Some(self.array(state, elements)?)));
                }
                [Part::Bare(start), ..] if start.contains('=') && !start.contains('{') => {
                    declarations.push((&self.expand_text(state, word)?).into());
                }
                _ => declarations
                    .extend(self.expand_words(state, std::slice::from_ref(word))?.iter().map(Declaration::from)),
            }
        }
        Ok(declarations)
    }

    pub fn declare(&mut self, builtin: &str, declarations: Vec<Declaration>, mut state: State) -> Result<States> {
        let mut flags = String::new();
        for Declaration(name, values) in declarations {
            let (name, values) = match name.strip_suffix('+') {
                Some(appended) => (appended, Some(vec![ANYTHING.into()])),
                None => (name.as_str(), values),
            };
            if name.starts_with(['-', '+']) {
                flags.push_str(name);
            } else if flags.contains(['f', 'F']) {
                Rc::make_mut(&mut state.shell.functions)
                    .entry(name.to_owned())
                    .and_modify(|function| function.is_exported = true);
            } else if !is_name(name) || flags.contains('n') && builtin != "export" {
                self.unknown(&state, format!("what `{builtin}` sets"), values.iter().flatten().chain([&name.into()]));
                self.forget_variables(&mut state);
            } else {
                self.declare_one(builtin, &flags, name, values, &mut state)?;
            }
        }
        state.print(ANYTHING.repeat(usize::from(flags.contains(['p', 'f', 'F']))).as_str());
        Ok(vec![state.with_status(Status::Either)])
    }

    fn declare_one(
        &mut self,
        builtin: &str,
        flags: &str,
        name: &str,
        values: Option<Vec<Rc<str>>>,
        state: &mut State,
    ) -> Result<()> {
        let is_local = !self.calls.is_empty() && !matches!(builtin, "export" | "readonly") && !flags.contains('g');
        if is_local {
            let old = state.shell.variables.get(name).cloned();
            state.shell.hidden.push((name.to_owned(), old));
        }
        let variable = self.variable(state, name)?;
        variable.is_exported |= builtin == "export" || flags.contains('x');
        variable.is_opaque |= flags.contains(['i', 'l', 'u', 'c', 'A']);
        let values = values.or_else(|| if is_local { Some(Vec::new()) } else { self.lookup(state, name) });
        values.map_or(Ok(()), |values| self.set(state, name, values))
    }

    /// After something that may have set any variable.
    pub fn forget_variables(&mut self, state: &mut State) {
        Rc::make_mut(&mut state.shell.variables)
            .values_mut()
            .for_each(|variable| variable.values = vec![ANYTHING.into()]);
    }

    /// Sets a variable that a builtin names in an argument.
    pub fn set_named(&mut self, state: &mut State, name: &str, values: Vec<Rc<str>>) -> Result<()> {
        if is_name(name) {
            return self.set(state, name, values);
        }
        self.unknown(state, "the name of a variable".into(), [name]);
        self.forget_variables(state);
        Ok(())
    }

    pub fn unset(&mut self, arguments: &[String], state: &mut State) -> Result<()> {
        let only_functions = arguments.iter().any(|argument| argument == "-f");
        for name in arguments.iter().filter(|argument| !argument.starts_with('-')) {
            if state.shell.functions.contains_key(name) {
                Rc::make_mut(&mut state.shell.functions).remove(name);
            }
            if !only_functions {
                self.set_named(state, name, if name == "IFS" { vec![" \t\n".into()] } else { Vec::new() })?;
            }
        }
        Ok(())
    }

    pub fn set_options(&mut self, arguments: &[String], state: &mut State) {
        let mut rest = arguments;
        while let [first, others @ ..] = rest {
            let Some(letters) = first.strip_prefix(['-', '+']).filter(|letters| !matches!(*letters, "" | "-")) else {
                let given = if matches!(first.as_str(), "--" | "-") { others } else { rest };
                let name = state.shell.positional.first().cloned();
                state.shell.positional =
                    name.into_iter().chain(given.iter().map(|text| text.as_str().into())).collect();
                return;
            };
            let long = others.first().filter(|_| letters.contains('o')).map_or("", String::as_str);
            let options = &mut state.shell.options;
            for (letter, name, option) in
                [('e', "errexit", &mut options.errexit), ('a', "allexport", &mut options.allexport)]
            {
                if letters.contains(letter) || long == name {
                    *option = first.starts_with('-');
                }
            }
            rest = &others[usize::from(!long.is_empty())..];
        }
    }
}
