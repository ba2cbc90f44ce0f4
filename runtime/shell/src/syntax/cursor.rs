//! The parser's place in the text, its limits, and the smallest steps that it takes.

use super::heredoc::Pending;

const MAX_NESTING: usize = 64;
const MAX_PARTS: usize = 250_000;
/// `((` may open arithmetic or two subshells, which only reading on can tell. This bounds the rereading.
const MAX_REREAD: usize = 1 << 20;

pub enum Stop {
    Syntax,
    Limit(&'static str),
}

pub type Step<T> = Result<T, Stop>;

pub struct Parser<'a> {
    pub text: &'a str,
    pub at: usize,
    /// Where the current top-level statement begins.
    pub statement_start: usize,
    /// Here-documents whose text begins on the next line.
    pub pending: Vec<Pending>,
    pub is_in_substitution: bool,
    pub is_open_ended: bool,
    pub spent: Usage,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub depth: usize,
    parts: usize,
    reread: usize,
}

pub fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

const KEYWORDS: [&str; 22] = [
    "!", "{", "}", "[[", "]]", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if",
    "in", "select", "then", "time", "until", "while",
];

/// By byte. A backslash may continue the line before one.
const MAY_START_KEYWORD: [bool; 256] = {
    let (mut starts, mut index) = ([false; 256], 0);
    starts[b'\\' as usize] = true;
    while index < KEYWORDS.len() {
        starts[KEYWORDS[index].as_bytes()[0] as usize] = true;
        index += 1;
    }
    starts
};

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        let (pending, spent) = Default::default();
        Parser { text, at: 0, statement_start: 0, pending, is_in_substitution: false, is_open_ended: false, spent }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The next byte. A backslash before a line feed vanishes with it, even inside an operator.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        match self.text.as_bytes().get(self.at) {
            Some(b'\\') => self.peek_past_continuations(),
            other => other.copied(),
        }
    }

    #[cold]
    fn peek_past_continuations(&mut self) -> Option<u8> {
        while self.rest().starts_with("\\\n") {
            self.at += 2;
            self.is_open_ended |= self.at == self.text.len();
        }
        self.text.as_bytes().get(self.at).copied()
    }

    /// `token` is not empty. Most tries fail at its first byte, so that test is inline.
    #[inline(always)]
    pub fn eat(&mut self, token: &str) -> bool {
        let next = self.text.as_bytes().get(self.at);
        (next == token.as_bytes().first() || next == Some(&b'\\')) && self.eat_each_byte(token)
    }

    fn eat_each_byte(&mut self, token: &str) -> bool {
        let start = self.at;
        for byte in token.bytes() {
            if self.peek() != Some(byte) {
                self.at = start;
                return false;
            }
            self.at += 1;
        }
        true
    }

    pub fn sees(&mut self, token: &str) -> bool {
        let start = self.at;
        let seen = self.eat(token);
        self.at = start;
        seen
    }

    pub fn expect(&mut self, token: &str) -> Step<()> {
        if self.eat(token) { Ok(()) } else { Err(Stop::Syntax) }
    }

    /// `wanted` accepts ASCII only.
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> String {
        let mut taken = String::new();
        while let Some(byte) = self.peek().filter(|&byte| wanted(byte)) {
            taken.push(byte.into());
            self.at += 1;
        }
        taken
    }

    /// Skips blanks and a comment, but not the line's end.
    pub fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(b' ' | b'\t')) {
            self.at += 1;
        }
        if self.peek() == Some(b'#') {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    pub fn skip_lines(&mut self) -> Step<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_here_documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    pub fn sees_word(&mut self) -> bool {
        match self.peek() {
            Some(b'<' | b'>') => self.sees("<(") || self.sees(">("),
            next => next.is_some_and(|byte| !ends_word(byte)),
        }
    }

    /// The reserved word that stands here, if one does.
    pub fn keyword(&mut self) -> Option<&'static str> {
        if !MAY_START_KEYWORD[usize::from(*self.text.as_bytes().get(self.at)?)] {
            return None;
        }
        let start = self.at;
        let (mut letters, mut length) = ([0; "function".len()], 0);
        while let Some(byte) = self.peek().filter(|&byte| !ends_word(byte) && length < letters.len()) {
            letters[length] = byte;
            (length, self.at) = (length + 1, self.at + 1);
        }
        let goes_on = self.sees_word();
        self.at = start;
        let is_it = |keyword: &&[u8]| keyword.first() == letters.first() && *keyword == &letters[..length];
        if goes_on { None } else { KEYWORDS.iter().copied().find(|keyword| is_it(&keyword.as_bytes())) }
    }

    /// Takes this exact unquoted word.
    pub fn eat_word(&mut self, word: &str) -> bool {
        self.skip_blanks();
        let start = self.at;
        let found = self.eat(word) && !self.sees_word();
        if !found {
            self.at = start;
        }
        found
    }

    pub fn expect_word(&mut self, word: &str) -> Step<()> {
        if self.eat_word(word) { Ok(()) } else { Err(Stop::Syntax) }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        if self.spent.depth == MAX_NESTING {
            return Err(Stop::Limit("the command nests more than 64 deep"));
        }
        self.spent.depth += 1;
        let parsed = parse(self);
        self.spent.depth -= 1;
        parsed
    }

    /// Parses text that was cut out of ours, within the same limits. `None` if it has a syntax error.
    pub fn inner<T>(&mut self, text: &str, parse: impl FnOnce(&mut Parser) -> Step<T>) -> Step<Option<T>> {
        let mut inner = Parser { spent: self.spent, ..Parser::new(text) };
        let parsed = inner.nested(parse);
        self.spent = inner.spent;
        match parsed {
            Err(Stop::Syntax) => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn count_part(&mut self) -> Step<()> {
        self.spent.parts += 1;
        if self.spent.parts > MAX_PARTS { Err(Stop::Limit("the command has more than 250,000 parts")) } else { Ok(()) }
    }

    pub fn go_back(&mut self, to: usize) -> Step<()> {
        self.spent.reread += self.at - to;
        self.at = to;
        if self.spent.reread > MAX_REREAD {
            Err(Stop::Limit("the command's parentheses are too ambiguous"))
        } else {
            Ok(())
        }
    }
}
