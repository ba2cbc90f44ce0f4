//! Here-documents, whose text follows the line that opens them.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

use super::cursor::{Parser, Step, Stop};
use super::words::Quoting;
use super::{Flow, Part, Word};

pub struct Pending {
    delimiter: String,
    is_literal: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl<'a> Parser<'a> {
    /// `word` is the delimiter, which began at `start`.
    pub fn here_document(&mut self, start: usize, word: Word, strips_tabs: bool) -> Step<Flow> {
        let written = &self.text[start..self.at];
        let is_literal = word.iter().any(|part| matches!(part, Part::Quoted(_)));
        let pieces = word.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        // A delimiter is never expanded. Where that is too odd to be sure of, we are not sure where the text ends.
        let plain = || (!written.contains(['\\', '\'', '"', '(', '`'])).then(|| written.to_owned());
        let delimiter = pieces.collect::<Option<String>>().or_else(plain).ok_or(Stop::Syntax)?;
        let body = Rc::new(OnceCell::new());
        self.pending.push(Pending { delimiter, is_literal, strips_tabs, body: Rc::clone(&body) });
        Ok(Flow::HereDocument(body))
    }

    pub fn read_here_documents(&mut self) -> Step<()> {
        for document in std::mem::take(&mut self.pending) {
            let text = self.document_text(&document);
            let word = if document.is_literal { vec![Part::Quoted(text)] } else { self.expandable_text(text)? };
            document.body.get_or_init(|| word);
        }
        Ok(())
    }

    /// Text in which only `$`, backticks and backslashes are special.
    pub fn expandable_text(&mut self, text: String) -> Step<Word> {
        let parse = |inner: &mut Parser| {
            let mut word = Word::new();
            inner.parts(&mut word, Quoting::Document).map(|()| word)
        };
        Ok(self.inner(&text, parse)?.unwrap_or_else(|| vec![Part::Unparsed(text)]))
    }

    fn document_text(&mut self, document: &Pending) -> String {
        let mut text = String::new();
        while self.at < self.text.len() {
            let start = self.at;
            let whole = self.document_line(document.is_literal);
            let line = if document.strips_tabs { whole.trim_start_matches('\t') } else { &whole };
            match line.strip_prefix(document.delimiter.as_str()) {
                Some("") => return text,
                // Inside `$( )`, bash lets the parenthesis stand on the delimiter's line, with a warning.
                Some(after) if self.is_in_substitution && after.contains(')') && matches!(whole, Cow::Borrowed(_)) => {
                    (self.at, self.is_open_ended) = (start + whole.len() - after.len(), true);
                    return text;
                }
                _ if *whole == document.delimiter => return text,
                _ => text.extend([line, "\n"]),
            }
        }
        self.is_open_ended = true;
        text
    }

    fn document_line(&mut self, is_literal: bool) -> Cow<'a, str> {
        let mut joined = Cow::Borrowed("");
        loop {
            let rest = self.rest();
            let end = memchr::memchr(b'\n', rest.as_bytes());
            let line = &rest[..end.unwrap_or(rest.len())];
            self.at += end.map_or(rest.len(), |end| end + 1);
            if is_literal || end.is_none() || (line.len() - line.trim_end_matches('\\').len()).is_multiple_of(2) {
                return if matches!(joined, Cow::Borrowed(_)) { line.into() } else { joined + line };
            }
            joined.to_mut().push_str(&line[..line.len() - 1]);
        }
    }
}
