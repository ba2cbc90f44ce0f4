//! Redirects: the files that they write, and the text that they feed in or catch.

use std::rc::Rc;

use lane_guard_disk::{Entry, Resolved};
use lane_guard_table::WriteKind;

use crate::Result;
use crate::analyser::Analyser;
use crate::overlay::NewEntry;
use crate::state::{Control, Input, State, States, Status};
use crate::symbolic_text::ANYTHING;
use crate::syntax::{Flow, Part, Redirect};
use crate::writes::{Writer, descriptor};

/// Where a redirect leads, as far as that matters later.
enum Opened {
    /// Text to read.
    Text(Rc<str>),
    /// A file to write, with the text that it starts with.
    File(Resolved, Rc<str>),
    /// Standard output, as it was before.
    Output,
    Other,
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
        if redirects.is_empty() {
            return follow(self, state);
        }
        let (mut input, mut sink, mut may_fail) = (None, None, false);
        for redirect in redirects {
            match (self.open(redirect, &mut state, &mut may_fail)?, redirect.descriptor) {
                (Opened::Text(text), Some(0)) => input = Some(text),
                (_, Some(0)) => input = Some(ANYTHING.into()),
                (Opened::Output, _) => {}
                (opened, Some(1)) => sink = Some(opened),
                _ => {}
            }
        }
        let before = may_fail.then(|| state.shell.clone());
        let outer_input = input.map(|text| std::mem::replace(&mut state.input, Input::new(text)));
        let outer_output = sink
            .as_ref()
            .map(|sink| std::mem::replace(&mut state.output, matches!(sink, Opened::File(..)).then(String::new)));
        let mut states = follow(self, state)?;
        for state in &mut states {
            if let Some(input) = &outer_input {
                state.input = input.clone();
            }
            let printed = outer_output.as_ref().and_then(|output| std::mem::replace(&mut state.output, output.clone()));
            if let (Some(Opened::File(file, start)), Some(printed)) = (&sink, printed) {
                let text = if start.is_empty() { printed } else { [start, printed.as_str()].concat() };
                self.spend_on(&text)?;
                self.remember(state, file, NewEntry::File(text.into()))?;
            }
        }
        // If a file cannot be opened, the command does not run: no `cd`, no assignment, no `exit`.
        if let Some((shell, ran)) = before.zip(states.first())
            && !states.iter().any(|state| state.shell == shell && state.control == Control::Running)
        {
            states.push(State {
                shell,
                control: Control::Running,
                status: Status::Failure,
                is_doubtful: true,
                ..ran.clone()
            });
        }
        Ok(states)
    }

    fn open(&mut self, redirect: &Redirect, state: &mut State, may_fail: &mut bool) -> Result<Opened> {
        let text = match &redirect.flow {
            flow @ (Flow::Write(word) | Flow::Append(word) | Flow::ReadWrite(word) | Flow::DuplicateOutput(word)) => {
                let mut opened = Opened::Other;
                for path in self.expand_words(state, std::slice::from_ref(word))? {
                    *may_fail |= !matches!(path.as_str(), "/dev/null" | "1" | "2" | "-");
                    opened = self.open_for_writing(flow, &path, state)?;
                }
                return Ok(opened);
            }
            Flow::Read(word) if let [Part::Process(script)] = word.as_slice() => self.capture(state, script)?.into(),
            Flow::Read(word) | Flow::DuplicateInput(word) => {
                let path = self.expand_text(state, word)?;
                *may_fail |= path != "/dev/null";
                let text = if path == "/dev/null" { Some("".into()) } else { self.written_text(state, &path) };
                self.read_files.push((redirect.descriptor, Rc::clone(&state.shell.directory), path));
                return Ok(text.map_or(Opened::Other, Opened::Text));
            }
            Flow::HereString(word) => (self.expand_text(state, word)? + "\n").into(),
            Flow::HereDocument(body) => match body.get().map_or(&[][..], Vec::as_slice) {
                [Part::Quoted(text)] => self.spend_on(text).map(|()| text.as_str().into())?,
                word => self.expand_text(state, word)?.into(),
            },
        };
        Ok(Opened::Text(text))
    }

    fn open_for_writing(&mut self, flow: &Flow, path: &str, state: &mut State) -> Result<Opened> {
        if matches!(flow, Flow::DuplicateOutput(_)) && is_descriptor(path) {
            return Ok(if path == "1" { Opened::Output } else { Opened::Other });
        }
        let writer = Writer { appends: matches!(flow, Flow::Append(_)), ..Writer::new(">") };
        let Some(file) = self.write(state, path, WriteKind::Contents, &writer)? else {
            return Ok(if descriptor(path) == Some(1) { Opened::Output } else { Opened::Other });
        };
        self.writers += 1;
        if writer.appends && self.context.table.allows().append {
            self.read_files.push((None, Rc::clone(&state.shell.directory), path.into()));
        }
        let keeps_text = matches!(flow, Flow::Append(_) | Flow::ReadWrite(_)) && file.entry != Entry::Missing;
        let start =
            if keeps_text { self.written_text(state, path).unwrap_or_else(|| ANYTHING.into()) } else { "".into() };
        // Until the command ends, and for good if this is not its standard output.
        self.remember(state, &file, NewEntry::File(ANYTHING.into()))?;
        Ok(Opened::File(file, start))
    }
}
