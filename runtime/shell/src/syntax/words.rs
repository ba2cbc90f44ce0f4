//! Words: quotes, escapes and the expansions inside them.

use super::cursor::{Parser, Step, Stop, ends_word};
use super::{Operation, Parameter, Part, Script, Word, is_name, is_name_byte};
use crate::unescape;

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
    fn is_quoted(self) -> bool {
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

fn push_text(word: &mut Word, text: &str, is_quoted: bool) {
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
                            || !is_text && b"'\"<>".contains(&byte)
                    };
                    let rest = self.rest();
                    let length = rest.bytes().skip(1).position(is_special).map_or(rest.len(), |length| length + 1);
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

    fn double_quotes(&mut self, word: &mut Word) -> Step<()> {
        self.at += 1;
        if self.sees("\"") {
            push_text(word, "", true);
        }
        self.parts(word, Quoting::Double)?;
        self.expect("\"")
    }

    /// The text up to the quote that no backslash escapes, which is skipped.
    fn until_unescaped(&mut self, quote: u8) -> Step<&'a str> {
        let rest = self.rest();
        let mut length = 0;
        while *rest.as_bytes().get(length).ok_or(Stop::Syntax)? != quote {
            length += if rest.as_bytes()[length] == b'\\' { 2 } else { 1 };
        }
        self.at += length + 1;
        Ok(&rest[..length])
    }

    fn backticks(&mut self, word: &mut Word, quoting: Quoting) -> Step<()> {
        self.at += 1;
        let mut code = String::new();
        let mut characters = self.until_unescaped(b'`')?.chars().peekable();
        while let Some(character) = characters.next() {
            let is_escaped = |next: &char| {
                character == '\\' && ("$`\\\n".contains(*next) || *next == '"' && quoting == Quoting::Double)
            };
            match characters.next_if(is_escaped) {
                Some('\n') => {}
                escaped => code.push(escaped.unwrap_or(character)),
            }
        }
        let parse = |inner: &mut Parser| {
            let mut script = Script::new();
            inner.whole(&mut script).map(|()| script)
        };
        let script = self.inner(&code, parse)?;
        word.push(
            script.map_or(Part::Unparsed(code), |script| Part::Substitution { script, is_quoted: quoting.is_quoted() }),
        );
        Ok(())
    }

    /// The commands after `$(`, up to and past the `)`.
    fn substitution(&mut self) -> Step<Script> {
        let outer = (std::mem::take(&mut self.pending), std::mem::replace(&mut self.is_in_substitution, true));
        let mut script = Script::new();
        let parsed = self.statements(&mut script);
        let is_closed = self.pending.is_empty();
        (self.pending, self.is_in_substitution) = outer;
        parsed?;
        if is_closed { self.expect(")").map(|()| script) } else { Err(Stop::Syntax) }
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

    /// Arithmetic in `((…))`. `None`, with nothing read, if the parentheses close apart and so are subshells.
    pub fn double_parentheses(&mut self) -> Step<Option<Word>> {
        let start = self.at;
        if !self.eat("((") {
            return Ok(None);
        }
        let expression = self.balanced(b'(', b')')?;
        if self.rest().starts_with("\\\n") {
            return Err(Stop::Syntax);
        }
        if self.eat(")") { Ok(Some(expression)) } else { self.go_back(start).map(|()| None) }
    }

    fn dollar(&mut self, word: &mut Word, quoting: Quoting) -> Step<()> {
        self.at += 1;
        let is_quoted = quoting.is_quoted();
        let takes_quotes = !matches!(quoting, Quoting::Double | Quoting::Document);
        let parameter = |parameter| Part::Parameter { parameter: Box::new(parameter), is_quoted };
        let part = match self.peek() {
            Some(b'(') => match self.double_parentheses()? {
                Some(expression) => Part::Arithmetic(expression),
                None => Part::Substitution { script: self.expect("(").and_then(|()| self.substitution())?, is_quoted },
            },
            Some(b'[') => Part::Arithmetic(self.expect("[").and_then(|()| self.balanced(b'[', b']'))?),
            Some(b'{') => parameter(self.braced_parameter(is_quoted)?),
            Some(b'"') if takes_quotes => return self.double_quotes(word),
            Some(b'\'') if takes_quotes => {
                self.at += 1;
                let text = unescape(self.until_unescaped(b'\'')?);
                if (is_quoted || matches!(quoting, Quoting::Between(..))) && text.contains(['$', '`']) {
                    Part::Unparsed(text)
                } else {
                    Part::Quoted(text)
                }
            }
            _ => match self.parameter_name(false) {
                name if name.is_empty() => {
                    push_text(word, "$", is_quoted);
                    return Ok(());
                }
                name => parameter(Parameter { name, subscript: None, operation: Operation::None, is_braced: false }),
            },
        };
        word.push(part);
        Ok(())
    }

    fn parameter_name(&mut self, is_braced: bool) -> String {
        match self.peek() {
            Some(b'0'..=b'9') if is_braced => self.take_while(|byte| byte.is_ascii_digit()),
            // In braces, a `$` may begin an expansion instead.
            Some(b'$') if is_braced && !self.sees("$}") => String::new(),
            Some(single @ (b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!')) => {
                self.at += 1;
                char::from(single).into()
            }
            _ => self.take_while(is_name_byte),
        }
    }

    fn braced_parameter(&mut self, is_quoted: bool) -> Step<Parameter> {
        self.expect("{")?;
        let is_length = !self.sees("#}") && self.eat("#");
        let name = self.parameter_name(true);
        let rest = |parser: &mut Self, is_quoted, ends_at_slash| {
            let mut word = Word::new();
            parser.parts(&mut word, Quoting::Brace { is_quoted, ends_at_slash }).map(|()| word)
        };
        let subscript = if is_name(&name) && self.eat("[") { Some(self.balanced(b'[', b']')?) } else { None };
        // Bash would have ended the expansion at that brace.
        if subscript.iter().flatten().any(|part| matches!(part, Part::Bare(text) if text.contains('}'))) {
            return Err(Stop::Syntax);
        }
        let signs = [":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%", "//", "/"];
        // A pattern is not quoted by the quotes around the braces.
        let operation = match signs.into_iter().find(|sign| !is_length && self.eat(sign)) {
            None if self.sees("}") => {
                if is_length {
                    Operation::Length
                } else {
                    Operation::None
                }
            }
            None => {
                // Offsets are arithmetic, which expands what is in single quotes.
                let as_quoted = is_quoted || self.sees(":");
                Operation::Other(rest(self, as_quoted, false)?)
            }
            Some(sign @ ("##" | "#" | "%%" | "%")) => Operation::Trim {
                from_end: sign.starts_with('%'),
                is_longest: sign.len() == 2,
                pattern: rest(self, false, false)?,
            },
            Some(sign @ ("//" | "/")) => {
                let pattern = rest(self, false, true)?;
                self.eat("/");
                Operation::Replace { all: sign == "//", pattern, replacement: rest(self, false, false)? }
            }
            Some(sign) => Operation::Fallback {
                sign: sign.as_bytes()[sign.len() - 1],
                or_empty: sign.len() == 2,
                word: rest(self, is_quoted, false)?,
            },
        };
        self.expect("}").map(|()| Parameter { name, subscript, operation, is_braced: true })
    }
}

fn opens_group(word: &Word, quoting: Quoting) -> bool {
    let after_operator = || matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(['?', '*', '+', '@', '!']));
    quoting == Quoting::Regex || quoting == Quoting::Pattern && after_operator()
}
