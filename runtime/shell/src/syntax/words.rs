//! Words, with their quotes and escapes.

use super::cursor::{Parser, Step, Stop, ends_word};
use super::{Part, Word};

/// What surrounds the text being read, which settles what is special in it and where it ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    None,
    /// The right side of `[[ a == … ]]`, where extended globs are always on.
    Pattern,
    /// The right side of `[[ a =~ … ]]`.
    Regex,
    Double,
    Document,
    /// Inside `${…}`, up to the brace or, in a replacement's pattern, the slash.
    Brace {
        is_quoted: bool,
        ends_at_slash: bool,
    },
    /// Arithmetic, a subscript or a group in a pattern, up to the first bracket of this pair.
    Between(u8, u8),
}

impl Quoting {
    pub fn is_quoted(self) -> bool {
        matches!(self, Quoting::Double | Quoting::Document | Quoting::Brace { is_quoted: true, .. })
    }

    fn ends_at(self, byte: u8) -> bool {
        match self {
            Quoting::None | Quoting::Pattern => ends_word(byte),
            Quoting::Regex => ends_word(byte) && byte != b'|',
            Quoting::Double => byte == b'"',
            Quoting::Document => false,
            Quoting::Brace { ends_at_slash, .. } => byte == b'}' || ends_at_slash && byte == b'/',
            Quoting::Between(open, close) => byte == open || byte == close,
        }
    }
}

pub fn push_text(word: &mut Word, text: &str, is_quoted: bool) {
    match (word.last_mut(), is_quoted) {
        (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => last.push_str(text),
        (_, true) => word.push(Part::Quoted(text.to_owned())),
        (_, false) => word.push(Part::Bare(text.to_owned())),
    }
}

impl<'a> Parser<'a> {
    pub fn word(&mut self) -> Step<Word> {
        self.optional_word()?.ok_or(Stop::Syntax)
    }

    pub fn optional_word(&mut self) -> Step<Option<Word>> {
        self.skip_blanks();
        let mut word = Word::with_capacity(1);
        self.parts(&mut word, Quoting::None)?;
        Ok((!word.is_empty()).then_some(word))
    }

    /// Reads up to, and not past, whatever ends this kind of text.
    pub fn parts(&mut self, word: &mut Word, quoting: Quoting) -> Step<()> {
        let is_text = matches!(quoting, Quoting::Double | Quoting::Document);
        let has_processes = !quoting.is_quoted() && !matches!(quoting, Quoting::Between(..));
        while let Some(byte) = self.peek() {
            match byte {
                b'\\' => self.escape(word, quoting),
                b'$' => self.nested(|parser| parser.dollar(word, quoting))?,
                b'`' => self.backticks(word, quoting)?,
                b'\'' if !is_text => self.single_quotes(word, quoting)?,
                b'"' if !is_text => self.double_quotes(word)?,
                b'<' | b'>' if has_processes && (self.eat("<(") || self.eat(">(")) => {
                    word.push(Part::Process(self.nested(Self::substitution)?));
                }
                b'(' if opens_group(word, quoting) => {
                    self.at += 1;
                    word.push(Part::Bare("(".into()));
                    word.extend(self.balanced(b'(', b')')?);
                }
                _ if quoting.ends_at(byte) => break,
                _ => {
                    let is_special = |byte| {
                        matches!(byte, b'\\' | b'$' | b'`')
                            || quoting.ends_at(byte)
                            || !is_text && matches!(byte, b'\'' | b'"' | b'<' | b'>')
                    };
                    let rest = self.rest();
                    let length = rest.as_bytes()[1..]
                        .iter()
                        .position(|&byte| !byte.is_ascii_alphanumeric() && is_special(byte))
                        .map_or(rest.len(), |length| length + 1);
                    push_text(word, &rest[..length], quoting.is_quoted());
                    self.at += length;
                }
            }
            if !is_text || !matches!(word.last(), Some(Part::Quoted(_))) {
                self.count_part()?;
            }
        }
        Ok(())
    }

    fn escape(&mut self, word: &mut Word, quoting: Quoting) {
        self.at += 1;
        let escaped = self.rest().chars().next();
        self.is_open_ended |= escaped.is_none();
        let is_escape = |character: &char| match quoting {
            Quoting::Double => "$`\\\"".contains(*character),
            Quoting::Document => "$`\\".contains(*character),
            _ => true,
        };
        let character = escaped.filter(is_escape).inspect(|character| self.at += character.len_utf8());
        push_text(word, character.unwrap_or('\\').encode_utf8(&mut [0; 4]), true);
    }

    fn single_quotes(&mut self, word: &mut Word, quoting: Quoting) -> Step<()> {
        let (text, _) = self.rest()[1..].split_once('\'').ok_or(Stop::Syntax)?;
        self.at += text.len() + 2;
        // In arithmetic and in "${x:-'…'}" the quotes group the text, but do not stop its expansion.
        if quoting.is_quoted() || matches!(quoting, Quoting::Between(..)) {
            word.extend(self.expandable_text(format!("'{text}'"))?);
        } else {
            push_text(word, text, true);
        }
        Ok(())
    }

    pub fn double_quotes(&mut self, word: &mut Word) -> Step<()> {
        self.at += 1;
        if self.sees("\"") {
            push_text(word, "", true);
        }
        self.parts(word, Quoting::Double)?;
        self.expect("\"")
    }

    /// The text up to the quote that no backslash escapes, which is skipped.
    pub fn until_unescaped(&mut self, quote: u8) -> Step<&'a str> {
        let rest = self.rest();
        let mut length = 0;
        while *rest.as_bytes().get(length).ok_or(Stop::Syntax)? != quote {
            length += if rest.as_bytes()[length] == b'\\' { 2 } else { 1 };
        }
        self.at += length + 1;
        Ok(&rest[..length])
    }

    /// The text after an opening bracket, up to and past its match.
    pub fn balanced(&mut self, open: u8, close: u8) -> Step<Word> {
        let (mut word, mut depth) = (Word::new(), 0usize);
        loop {
            self.parts(&mut word, Quoting::Between(open, close))?;
            let bracket = self.peek().ok_or(Stop::Syntax)?;
            self.at += 1;
            match (bracket == open, depth) {
                (false, 0) => return Ok(word),
                (false, _) => depth -= 1,
                (true, _) => depth += 1,
            }
            push_text(&mut word, char::from(bracket).encode_utf8(&mut [0; 4]), false);
        }
    }
}

fn opens_group(word: &Word, quoting: Quoting) -> bool {
    let after_operator = || matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(['?', '*', '+', '@', '!']));
    quoting == Quoting::Regex || quoting == Quoting::Pattern && after_operator()
}
