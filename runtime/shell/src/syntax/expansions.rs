//! What follows a `$`, and backticks.

use super::cursor::{Parser, Step, Stop};
use super::words::{Quoting, push_text};
use super::{Operation, Parameter, Part, Script, Word, is_name, is_name_byte};
use crate::unescape;

impl Parser<'_> {
    pub fn backticks(&mut self, word: &mut Word, quoting: Quoting) -> Step<()> {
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
    pub fn substitution(&mut self) -> Step<Script> {
        let outer = (std::mem::take(&mut self.pending), std::mem::replace(&mut self.is_in_substitution, true));
        let mut script = Script::new();
        let parsed = self.statements(&mut script);
        let is_closed = self.pending.is_empty();
        (self.pending, self.is_in_substitution) = outer;
        parsed?;
        if is_closed { self.expect(")").map(|()| script) } else { Err(Stop::Syntax) }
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

    pub fn dollar(&mut self, word: &mut Word, quoting: Quoting) -> Step<()> {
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
