//! Lists and pipelines.

use super::cursor::{Parser, Step, Stop};
use super::{Command, Connector, Pipeline, Script, Statement};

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

    pub fn command(&mut self) -> Step<Command> {
        self.skip_blanks();
        match self.keyword() {
            Some("function") => self.function_with_keyword(),
            Some("coproc") => self.nested(Self::coprocess),
            None | Some("time") if !self.sees("(") => self.simple(),
            _ => self.compound(),
        }
    }
}
