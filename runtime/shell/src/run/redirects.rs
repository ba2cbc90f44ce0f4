//! Redirects: the files that they write, and the text that they feed in or catch.

use std::rc::Rc;

use lane_guard_disk::{Entry, Resolved};
use lane_guard_table::Touch;

use crate::Result;
use crate::analyser::Analyser;
use crate::holes::ANYTHING;
use crate::overlay::Change;
use crate::state::{Input, State, States};
use crate::syntax::{Flow, Part, Redirect, Word};
use crate::writes::Writer;

/// Where standard output goes instead.
enum Sink {
    /// A file, with the text that it starts with.
    File(Resolved, Rc<str>),
    Elsewhere,
}

fn is_descriptor(word: &str) -> bool {
    word.strip_suffix('-').unwrap_or(word).bytes().all(|byte| byte.is_ascii_digit())
}

impl Analyser<'_> {
    pub fn with_redirects(
        &mut self,
        redirects: &[Redirect],
        mut state: State,
        follow: impl FnOnce(&mut Self, State) -> Result<States>,
    ) -> Result<States> {
        let (mut input, mut sink) = (None, None);
        for redirect in redirects {
            let (fed, caught) = self.open(&redirect.flow, &mut state)?;
            match redirect.descriptor {
                Some(0) => input = Some(fed.unwrap_or_else(|| ANYTHING.into())),
                Some(1) => sink = Some(caught),
                _ => {}
            }
        }
        let outer_input = input.map(|text| std::mem::replace(&mut state.input, Input::new(text)));
        let outer_output = sink
            .as_ref()
            .map(|sink| std::mem::replace(&mut state.output, matches!(sink, Sink::File(..)).then(String::new)));
        let mut states = follow(self, state)?;
        for state in &mut states {
            if let Some(input) = &outer_input {
                state.input = input.clone();
            }
            let printed = outer_output.as_ref().and_then(|output| std::mem::replace(&mut state.output, output.clone()));
            if let (Some(Sink::File(file, start)), Some(printed)) = (&sink, printed) {
                let text = if start.is_empty() { printed } else { [start, printed.as_str()].concat() };
                self.spend_on(&text)?;
                self.remember(state, file, Change::File(text.into()))?;
            }
        }
        Ok(states)
    }

    /// The text that a redirect reads, and where it writes.
    fn open(&mut self, flow: &Flow, state: &mut State) -> Result<(Option<Rc<str>>, Sink)> {
        let fed = match flow {
            Flow::Write(word) | Flow::Append(word) | Flow::DuplicateOutput(word) => {
                return Ok((None, self.open_for_writing(flow, word, state)?));
            }
            Flow::Read(word) if let [Part::Process(script)] = word.as_slice() => {
                Some(self.capture(state, script)?.into())
            }
            Flow::Read(word) | Flow::DuplicateInput(word) => {
                let path = self.expand_text(state, word)?;
                self.written_text(state, &path)
            }
            Flow::HereString(word) => Some((self.expand_text(state, word)? + "\n").into()),
            Flow::HereDocument(body) => match body.get().map_or(&[][..], Vec::as_slice) {
                [Part::Quoted(text)] => self.spend_on(text).map(|()| Some(text.as_str().into()))?,
                word => Some(self.expand_text(state, word)?.into()),
            },
        };
        Ok((fed, Sink::Elsewhere))
    }

    fn open_for_writing(&mut self, flow: &Flow, word: &Word, state: &mut State) -> Result<Sink> {
        let mut sink = Sink::Elsewhere;
        for path in self.expand_words(state, std::slice::from_ref(word))? {
            if matches!(flow, Flow::DuplicateOutput(_)) && is_descriptor(&path) {
                continue;
            }
            if let Some(file) = self.write(state, &path, Touch::Contents, &Writer::new(">"))? {
                self.writers += 1;
                let keeps_text = matches!(flow, Flow::Append(_)) && file.entry != Entry::Missing;
                let start = if keeps_text {
                    self.written_text(state, &path).unwrap_or_else(|| ANYTHING.into())
                } else {
                    "".into()
                };
                // Until the command ends, and for good if this is not its standard output.
                self.remember(state, &file, Change::File(ANYTHING.into()))?;
                sink = Sink::File(file, start);
            }
        }
        Ok(sink)
    }
}
