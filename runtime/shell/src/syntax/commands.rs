//! Lists, pipelines and commands.

use std::rc::Rc;

use super::cursor::{Parser, Step, Stop};
use super::words::Quoting;
use super::{Arm, Assignment, Command, Connector, Flow, Form, Part, Pipeline, Redirect, Script, Statement, Word};
use super::{bare, is_name, is_name_byte};

/// Builtins whose arguments may be array assignments.
const DECLARING: [&str; 8] = ["alias", "declare", "eval", "export", "let", "local", "readonly", "typeset"];

fn bracketed(name: String, subscript: Word) -> Word {
    [Part::Bare(name + "[")].into_iter().chain(subscript).chain([Part::Bare("]".into())]).collect()
}

impl Parser<'_> {
    pub fn whole(&mut self, script: &mut Script) -> Step<()> {
        self.statements(script)?;
        self.read_here_documents()?;
        if self.peek().is_some() { Err(Stop::Syntax) } else { Ok(()) }
    }

    pub fn statements(&mut self, script: &mut Script) -> Step<()> {
        loop {
            self.skip_lines()?;
            if self.spent.depth == 0 {
                self.statement_start = self.at;
            }
            let closes = matches!(self.keyword(), Some("}" | "do" | "done" | "elif" | "else" | "esac" | "fi" | "then"));
            if closes || matches!(self.peek(), None | Some(b')')) || self.sees_arm_end() {
                return Ok(());
            }
            let mut statement = self.statement()?;
            statement.in_background = self.eat("&");
            let is_ended = statement.in_background || self.sees("\n") || !self.sees_arm_end() && self.eat(";");
            script.push(statement);
            if !is_ended {
                return Ok(());
            }
        }
    }

    fn sees_arm_end(&mut self) -> bool {
        self.sees(";;") || self.sees(";&")
    }

    fn statement(&mut self) -> Step<Statement> {
        let mut statement = Statement { first: self.pipeline()?, rest: Vec::new(), in_background: false };
        loop {
            let connector = match () {
                () if self.eat("&&") => Connector::And,
                () if self.eat("||") => Connector::Or,
                () => return Ok(statement),
            };
            self.skip_lines()?;
            statement.rest.push((connector, self.pipeline()?));
        }
    }

    fn pipeline(&mut self) -> Step<Pipeline> {
        self.count_part()?;
        let mut pipeline = Pipeline { is_negated: false, commands: Vec::new() };
        loop {
            if self.eat_word("!") {
                pipeline.is_negated ^= true;
            } else if self.eat_word("time") {
                self.eat_word("-p");
                self.eat_word("--");
            } else {
                break;
            }
            self.skip_blanks();
            if matches!(self.peek(), None | Some(b'\n' | b';')) && !self.sees_arm_end() {
                return Ok(pipeline);
            }
        }
        loop {
            pipeline.commands.push(self.command()?);
            self.skip_blanks();
            if self.sees("||") || !self.eat("|") {
                return Ok(pipeline);
            }
            self.eat("&");
            self.skip_lines()?;
        }
    }

    fn command(&mut self) -> Step<Command> {
        self.skip_blanks();
        match self.keyword() {
            Some("function") => self.function_with_keyword(),
            Some("coproc") => self.nested(Self::coprocess),
            None | Some("time") if !self.sees("(") => self.simple(),
            _ => self.compound(),
        }
    }

    fn sees_compound(&mut self) -> bool {
        self.skip_blanks();
        self.sees("(")
            || matches!(self.keyword(), Some("{" | "[[" | "case" | "for" | "if" | "select" | "until" | "while"))
    }

    fn compound(&mut self) -> Step<Command> {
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

    fn function_with_keyword(&mut self) -> Step<Command> {
        self.expect("function")?;
        let name = self.word()?;
        let after_name = self.at;
        if !self.eat_empty_parentheses() {
            self.at = after_name;
        }
        self.function_body(&name)
    }

    fn eat_empty_parentheses(&mut self) -> bool {
        ["(", ")"].into_iter().all(|parenthesis| {
            self.skip_blanks();
            self.eat(parenthesis)
        })
    }

    fn function_body(&mut self, name: &Word) -> Step<Command> {
        self.skip_lines()?;
        let form = Form::Function { name: bare(name).unwrap_or_default().to_owned(), body: Rc::new(self.compound()?) };
        Ok(Command { form, redirects: Vec::new() })
    }

    fn coprocess(&mut self) -> Step<Command> {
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

    fn simple(&mut self) -> Step<Command> {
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

    fn redirect(&mut self) -> Step<Option<Redirect>> {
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
            "<>" | ">>" | "&>>" => Flow::Append(word),
            _ => Flow::Write(word),
        };
        Ok(Some(Redirect { descriptor: given.unwrap_or(Some(u32::from(!operator.starts_with('<')))), flow }))
    }
}
