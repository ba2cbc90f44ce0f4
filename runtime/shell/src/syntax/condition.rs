//! The inside of `[[ … ]]`, where `<`, `>`, `&&` and parentheses mean something else.

use super::cursor::{Parser, Step, Stop};
use super::words::Quoting;
use super::{Part, Word, bare};

const UNARY: &str = "abcdefghknoprstuvwxzGLNORS";
const PATTERN: [&str; 3] = ["=", "==", "!="];
const NUMERIC: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];

impl Parser<'_> {
    /// The operands, up to and past the `]]`.
    pub fn condition(&mut self) -> Step<Vec<Word>> {
        let mut words = Vec::new();
        self.terms(&mut words)?;
        self.expect_word("]]").map(|()| words)
    }

    fn terms(&mut self, words: &mut Vec<Word>) -> Step<()> {
        loop {
            while {
                self.skip_lines()?;
                self.eat_word("!")
            } {}
            if self.eat("(") {
                self.nested(|parser| parser.terms(words))?;
                self.expect(")")?;
                self.skip_lines()?;
            } else {
                self.comparison(words)?;
            }
            if !(self.eat("&&") || self.eat("||")) {
                return Ok(());
            }
        }
    }

    fn operand(&mut self, quoting: Quoting) -> Step<Word> {
        self.skip_blanks();
        let mut word = Word::new();
        if self.keyword() != Some("]]") {
            self.parts(&mut word, quoting)?;
        }
        if word.is_empty() { Err(Stop::Syntax) } else { Ok(word) }
    }

    fn comparison(&mut self, words: &mut Vec<Word>) -> Step<()> {
        let left = self.operand(Quoting::None)?;
        self.skip_blanks();
        if bare(&left)
            .and_then(|text| text.strip_prefix('-'))
            .is_some_and(|test| test.len() == 1 && UNARY.contains(test))
        {
            words.push(self.operand(Quoting::None)?);
            return self.skip_lines();
        }
        if self.keyword() == Some("]]") || self.sees("&&") || self.sees("||") || self.sees(")") {
            words.push(left);
            return Ok(());
        }
        let orders = !self.sees_word() && (self.eat("<") || self.eat(">"));
        let operator = if orders { vec![Part::Bare("<".into())] } else { self.word()? };
        let pair = match bare(&operator).ok_or(Stop::Syntax)? {
            "=~" => [left, self.operand(Quoting::Regex)?],
            "<" | "-nt" | "-ot" | "-ef" => [left, self.operand(Quoting::None)?],
            operator if PATTERN.contains(&operator) => [left, self.operand(Quoting::Pattern)?],
            operator if NUMERIC.contains(&operator) => {
                [left, self.operand(Quoting::None)?].map(|side| vec![Part::Arithmetic(side)])
            }
            _ => return Err(Stop::Syntax),
        };
        words.extend(pair);
        self.skip_lines()
    }
}
