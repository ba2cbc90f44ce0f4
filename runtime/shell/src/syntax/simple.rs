//! Simple commands, with their assignments and redirects.

use super::cursor::{Parser, Step, Stop};
use super::words::Quoting;
use super::{Assignment, Command, Flow, Form, Part, Redirect, Word};
use super::{bare, is_name, is_name_byte};

/// Builtins whose arguments may be array assignments.
const DECLARING: [&str; 8] = ["alias", "declare", "eval", "export", "let", "local", "readonly", "typeset"];

impl Parser<'_> {
    pub fn simple(&mut self) -> Step<Command> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::<Word>::new(), Vec::new());
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if !self.sees_word() {
                break;
            } else if words.is_empty() {
                match self.assignment_or_word()? {
                    Ok(assignment) => assignments.push(assignment),
                    Err(word) => words.push(word),
                }
            } else {
                let mut word = self.word()?;
                let declares = bare(&words[0]).is_some_and(|name| DECLARING.contains(&name));
                let variable =
                    bare(&word).and_then(|text| text.strip_suffix('=')).map(|name| name.trim_end_matches('+'));
                if declares && variable.is_some_and(is_name) {
                    self.array(&mut word)?;
                }
                words.push(word);
            }
        }
        let has_prefix = !assignments.is_empty() || !redirects.is_empty();
        match words.as_slice() {
            [] if !has_prefix => Err(Stop::Syntax),
            [name] if !has_prefix && self.sees("(") => {
                if self.eat_empty_parentheses() {
                    self.function_body(name)
                } else {
                    Err(Stop::Syntax)
                }
            }
            _ => Ok(Command { form: Form::Simple { assignments, words }, redirects }),
        }
    }

    fn assignment_or_word(&mut self) -> Step<Result<Assignment, Word>> {
        let start = self.at;
        // Most words are a program's name, and need not be read twice.
        if !matches!(self.rest().bytes().find(|byte| !is_name_byte(*byte)), Some(b'=' | b'+' | b'[' | b'\\')) {
            return self.word().map(Err);
        }
        let name = self.take_while(is_name_byte);
        let subscript = if is_name(&name) && self.eat("[") { Some(self.balanced(b'[', b']')?) } else { None };
        let appends = self.sees("+=");
        let mut word = Word::new();
        if is_name(&name) && self.eat(if appends { "+=" } else { "=" }) {
            self.array(&mut word)?;
            self.parts(&mut word, Quoting::None)?;
            return Ok(Ok(Assignment { name, subscript, appends, value: word }));
        }
        match subscript {
            // Bash has by now taken the brackets, blanks and all, as part of the word.
            Some(subscript) => word = bracketed(name, subscript),
            None => self.at = start,
        }
        self.parts(&mut word, Quoting::None)?;
        Ok(Err(word))
    }

    fn array(&mut self, word: &mut Word) -> Step<()> {
        if self.eat("(") {
            let mut elements = Vec::new();
            while {
                self.skip_lines()?;
                !self.eat(")")
            } {
                let mut element = Word::new();
                if self.eat("[") {
                    element = bracketed(String::new(), self.balanced(b'[', b']')?);
                }
                self.parts(&mut element, Quoting::None)?;
                elements.push(Some(element).filter(|element| !element.is_empty()).ok_or(Stop::Syntax)?);
            }
            word.push(Part::Array(elements));
        }
        Ok(())
    }

    /// The number or `{name}` that stands directly before a redirect's operator.
    fn descriptor(&mut self) -> Option<Option<u32>> {
        let start = self.at;
        let descriptor = match self.peek()? {
            b'0'..=b'9' => {
                self.take_while(|byte| byte.is_ascii_digit()).parse::<i32>().ok().map(|number| Some(number as u32))
            }
            b'{' => (self.eat("{") && is_name(&self.take_while(is_name_byte)) && self.eat("}")).then_some(None),
            _ => return None,
        };
        let descriptor = descriptor.filter(|_| matches!(self.peek(), Some(b'<' | b'>')) && !self.sees_word());
        if descriptor.is_none() {
            self.at = start;
        }
        descriptor
    }

    pub fn redirect(&mut self) -> Step<Option<Redirect>> {
        self.skip_blanks();
        let given = self.descriptor();
        if !matches!(self.peek(), Some(b'<' | b'>' | b'&')) || self.sees_word() {
            return Ok(None);
        }
        let operators = ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        let Some(operator) = operators.into_iter().find(|operator| self.eat(operator)) else { return Ok(None) };
        self.skip_blanks();
        let start = self.at;
        let word = match operator {
            // The dash that closes a descriptor is a token by itself.
            "<&" | ">&" if self.eat("-") => vec![Part::Bare("-".into())],
            _ if self.descriptor().is_some_and(|number| number.is_none() || !matches!(operator, "<&" | ">&")) => {
                return Err(Stop::Syntax);
            }
            _ => {
                self.at = start;
                self.word()?
            }
        };
        let flow = match operator {
            "<<<" => Flow::HereString(word),
            "<<" | "<<-" => self.here_document(start, word, operator == "<<-")?,
            "<&" => Flow::DuplicateInput(word),
            "<" => Flow::Read(word),
            ">&" => Flow::DuplicateOutput(word),
            ">>" | "&>>" => Flow::Append(word),
            "<>" => Flow::ReadWrite(word),
            _ => Flow::Write(word),
        };
        Ok(Some(Redirect { descriptor: given.unwrap_or(Some(u32::from(!operator.starts_with('<')))), flow }))
    }
}

fn bracketed(name: String, subscript: Word) -> Word {
    [Part::Bare(name + "[")].into_iter().chain(subscript).chain([Part::Bare("]".into())]).collect()
}
