//! Compound commands and function definitions.

use super::cursor::{Parser, Step, Stop};
use super::{Arm, Command, Form, Part, Script, Word};
use super::{bare, is_name_byte};
use std::rc::Rc;

impl Parser<'_> {
    fn sees_compound(&mut self) -> bool {
        self.skip_blanks();
        self.sees("(")
            || matches!(self.keyword(), Some("{" | "[[" | "case" | "for" | "if" | "select" | "until" | "while"))
    }

    pub fn compound(&mut self) -> Step<Command> {
        let form = self.nested(Self::compound_form)?;
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        // After a redirect's word, a reserved word is no longer reserved.
        if !redirects.is_empty() && self.sees_word() {
            return Err(Stop::Syntax);
        }
        Ok(Command { form, redirects })
    }

    fn compound_form(&mut self) -> Step<Form> {
        if let Some(expression) = self.double_parentheses()? {
            return Ok(Form::Test(vec![vec![Part::Arithmetic(expression)]]));
        }
        if self.eat("(") {
            let body = self.body()?;
            return self.expect(")").map(|()| Form::Subshell(body));
        }
        let keyword = self.keyword().ok_or(Stop::Syntax)?;
        self.expect(keyword)?;
        match keyword {
            "{" => self.body_until("}").map(Form::Group),
            "[[" => self.condition().map(Form::Test),
            "if" => self.if_form(),
            "while" | "until" => Ok(Form::While {
                condition: self.body_until("do")?,
                is_until: keyword == "until",
                body: self.body_until("done")?,
            }),
            "for" | "select" => self.for_form(keyword == "for"),
            "case" => self.case_form(),
            _ => Err(Stop::Syntax),
        }
    }

    fn body(&mut self) -> Step<Script> {
        let mut script = Script::new();
        self.statements(&mut script)?;
        if script.is_empty() { Err(Stop::Syntax) } else { Ok(script) }
    }

    fn body_until(&mut self, closer: &str) -> Step<Script> {
        let body = self.body()?;
        self.expect_word(closer).map(|()| body)
    }

    fn if_form(&mut self) -> Step<Form> {
        let mut branches = vec![(self.body_until("then")?, self.body()?)];
        while self.eat_word("elif") {
            branches.push((self.body_until("then")?, self.body()?));
        }
        let otherwise = if self.eat_word("else") { self.body()? } else { Script::new() };
        self.expect_word("fi").map(|()| Form::If { branches, otherwise })
    }

    fn for_form(&mut self, may_count: bool) -> Step<Form> {
        self.skip_blanks();
        if may_count && let Some(header) = self.double_parentheses()? {
            let separators =
                header.iter().map(|part| if let Part::Bare(text) = part { text.matches(';').count() } else { 0 });
            if separators.sum::<usize>() != 2 {
                return Err(Stop::Syntax);
            }
            self.skip_blanks();
            self.eat(";");
            return Ok(Form::CountedFor { header, body: self.loop_body()? });
        }
        let name = bare(&self.word()?).unwrap_or_default().to_owned();
        self.skip_blanks();
        let mut words = None;
        if !self.eat(";") {
            if self.keyword() == Some("{") {
                return Err(Stop::Syntax);
            }
            self.skip_lines()?;
            if self.eat_word("in") {
                let words = words.insert(Vec::new());
                while let Some(word) = self.optional_word()? {
                    words.push(word);
                }
                if !self.sees("\n") {
                    self.expect(";")?;
                }
            }
        }
        Ok(Form::For { name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Step<Script> {
        self.skip_lines()?;
        if self.eat_word("{") {
            return self.body_until("}");
        }
        self.expect_word("do")?;
        self.body_until("done")
    }

    fn case_form(&mut self) -> Step<Form> {
        let subject = self.word()?;
        self.skip_lines()?;
        self.expect_word("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_word("esac") {
                return Ok(Form::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = vec![self.word()?];
            while {
                self.skip_blanks();
                self.eat("|")
            } {
                patterns.push(self.word()?);
            }
            self.expect(")")?;
            let mut body = Script::new();
            self.statements(&mut body)?;
            let goes_on = self.eat(";;&") || self.eat(";&");
            arms.push(Arm { patterns, body, goes_on });
            if !goes_on && !self.eat(";;") {
                return self.expect_word("esac").map(|()| Form::Case { subject, arms });
            }
        }
    }

    pub fn function_with_keyword(&mut self) -> Step<Command> {
        self.expect("function")?;
        let name = self.word()?;
        let after_name = self.at;
        if !self.eat_empty_parentheses() {
            self.at = after_name;
        }
        self.function_body(&name)
    }

    pub fn eat_empty_parentheses(&mut self) -> bool {
        ["(", ")"].into_iter().all(|parenthesis| {
            self.skip_blanks();
            self.eat(parenthesis)
        })
    }

    pub fn function_body(&mut self, name: &Word) -> Step<Command> {
        self.skip_lines()?;
        let form = Form::Function { name: bare(name).unwrap_or_default().to_owned(), body: Rc::new(self.compound()?) };
        Ok(Command { form, redirects: Vec::new() })
    }

    pub fn coprocess(&mut self) -> Step<Command> {
        self.expect("coproc")?;
        if !self.sees_compound() {
            let start = self.at;
            let is_named =
                self.keyword().is_none() && !self.take_while(is_name_byte).is_empty() && self.sees_compound();
            if !is_named {
                self.at = start;
            }
        }
        let body = match self.keyword() {
            Some("function" | "coproc") => return Err(Stop::Syntax),
            _ => self.command()?,
        };
        Ok(Command { form: Form::Coprocess(Box::new(body)), redirects: Vec::new() })
    }
}
