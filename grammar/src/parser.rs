//! Builds the syntax tree from pest's pairs.

use pest::Parser;
use pest::iterators::Pair;

use crate::text::unquote;
use crate::tree::{self, Alternatives, Clause, Expectation, Property, Tree};
use crate::{Block, Span, SyntaxError, Text, past_limit};

#[derive(pest_derive::Parser)]
#[grammar = "policy.pest"]
pub(crate) struct PolicyParser;

/// A file with more errors than this is not a policy, and the rest of it is not read.
const MAX_ERRORS: usize = 100;

/// All that could be read, and an error for each line that could not.
pub fn parse(source: &str) -> (Tree<'_>, Vec<SyntaxError>) {
    if let Some(error) = past_limit(source) {
        return (Tree::default(), vec![error]);
    }
    let mut builder = Builder { source, offset: 0, tree: Tree::default(), errors: Vec::new() };
    builder.skip(Rule::blank);
    while builder.offset < source.len() && builder.errors.len() < MAX_ERRORS {
        match PolicyParser::parse(Rule::item, &source[builder.offset..]) {
            Ok(mut pairs) => {
                let item = pairs.next().expect("a parse that succeeds has its rule's pair");
                let length = item.as_span().end();
                item.into_inner().for_each(|statement| builder.add(statement));
                builder.offset += length;
            }
            Err(failure) => {
                builder.errors.push(SyntaxError::explain(source, builder.offset, Block::Top, &failure));
                builder.skip(Rule::broken);
            }
        }
    }
    builder.errors.truncate(MAX_ERRORS);
    (builder.tree, builder.errors)
}

struct Builder<'a> {
    source: &'a str,
    /// Where the current item starts. Its pairs count from here.
    offset: usize,
    tree: Tree<'a>,
    errors: Vec<SyntaxError>,
}

type Node<'a> = Pair<'a, Rule>;

impl<'a> Builder<'a> {
    fn skip(&mut self, rule: Rule) {
        let skipped = PolicyParser::parse(rule, &self.source[self.offset..]).expect("the rule matches any text");
        self.offset += skipped.as_str().len();
    }

    fn add(&mut self, statement: Node<'a>) {
        match statement.as_rule() {
            Rule::settings => {
                let parts = self.parts(statement, Block::Settings);
                let settings = self.properties(parts);
                self.tree.settings.extend(settings);
            }
            Rule::lane => {
                let mut parts = self.parts(statement, Block::Lane).into_iter().peekable();
                let name = self.next_text(&mut parts);
                let paths = self.texts(std::iter::from_fn(|| parts.next_if(|part| part.as_rule() == Rule::path)));
                let properties = self.properties(parts);
                self.tree.lanes.push(tree::Lane { name, paths, properties });
            }
            Rule::exclude => self.tree.exclusions.append(&mut self.texts(statement.into_inner())),
            Rule::include => {
                let mut parts = statement.into_inner();
                let paths = self.texts(parts.by_ref().take_while(|part| part.as_rule() != Rule::named));
                let prefix = parts.next().map(|name| self.text(&name));
                self.tree.includes.push(tree::Include { paths, prefix });
            }
            Rule::unfenced => self.tree.unfenced.append(&mut self.texts(statement.into_inner())),
            Rule::read_only => self.add_read_only(statement),
            Rule::command => self.add_command(statement),
            Rule::tool => {
                let mut parts = self.parts(statement, Block::Tool).into_iter();
                let names = self.texts(parts.next().into_iter().flat_map(Pair::into_inner));
                let lines = parts
                    .map(Pair::into_inner)
                    .map(|mut line| Property { key: self.next_text(&mut line), values: self.texts(line) });
                let lines = lines.collect();
                self.tree.tools.push(tree::Tool { names, lines });
            }
            Rule::gate => {
                let mut parts = self.parts(statement, Block::Gate).into_iter();
                let name = self.next_text(&mut parts);
                let properties = self.properties(parts);
                self.tree.gates.push(tree::Gate { name, properties });
            }
            Rule::route => {
                let mut parts = statement.into_inner();
                let programs = self.texts(parts.by_ref().take_while(|part| part.as_rule() != Rule::via));
                let gate = self.next_text(&mut parts);
                self.tree.routes.push(tree::Route { programs, gate });
            }
            Rule::expect => {
                let mut words = statement.into_inner();
                let (verdict, second) = (self.next_text(&mut words), self.next_text(&mut words));
                let expectation = match words.next() {
                    None => Expectation::Closed(second),
                    Some(subject) => {
                        let directory = words.last().map(|path| self.text(&path));
                        Expectation::Decision { verdict, action: second, subject: self.text(&subject), directory }
                    }
                };
                self.tree.expectations.push(expectation);
            }
            _ => {}
        }
    }

    fn add_read_only(&mut self, statement: Node<'a>) {
        let mut rule = tree::ReadOnly::default();
        for part in self.parts(statement, Block::ReadOnly) {
            match part.as_rule() {
                Rule::names => rule.name.push(self.texts(part.into_inner())),
                Rule::except => rule.except.extend(self.texts(part.into_inner())),
                _ => rule.overrides = true,
            }
        }
        self.tree.read_only.push(rule);
    }

    fn add_command(&mut self, statement: Node<'a>) {
        let mut command = tree::Command::default();
        for part in self.parts(statement, Block::Command) {
            match part.as_rule() {
                Rule::names => command.name.push(self.texts(part.into_inner())),
                Rule::syntax => command.syntax.extend(self.texts(part.into_inner())),
                Rule::options => {
                    let mut words = part.into_inner().peekable();
                    let arity = self.next_text(&mut words);
                    let options =
                        self.groups(std::iter::from_fn(|| words.next_if(|word| word.as_rule() != Rule::role)));
                    let role = words.next().map(|role| self.text(&role));
                    command.options.push(tree::Options { arity, options, role });
                }
                Rule::modes => command.modes.push(self.texts(part.into_inner())),
                Rule::operands => command.operands.push(self.clause(part)),
                Rule::effect => command.effects.push(self.clause(part)),
                Rule::harmless => command.harmless.push(self.clause(part)),
                _ => command.overrides = true,
            }
        }
        self.tree.commands.push(command);
    }

    fn clause(&self, line: Node<'a>) -> Clause<'a> {
        let mut clause = Clause { span: self.span(&line), ..Clause::default() };
        for part in line.into_inner() {
            match part.as_rule() {
                Rule::role => clause.roles.push(self.text(&part)),
                Rule::path => clause.path = Some(self.text(&part)),
                Rule::when => clause.when.extend(self.groups(part.into_inner())),
                _ => clause.unless.extend(self.groups(part.into_inner()).into_iter().flatten()),
            }
        }
        clause
    }

    /// A statement's parts without its punctuation. Lines of its block that could not be read are reported.
    fn parts(&mut self, statement: Node<'a>, block: Block) -> Vec<Node<'a>> {
        let mut parts = Vec::new();
        for part in statement.into_inner() {
            match part.as_rule() {
                Rule::open | Rule::close | Rule::end => {}
                Rule::stray if self.errors.len() >= MAX_ERRORS => {}
                Rule::stray => self.errors.push(SyntaxError::in_block(self.source, self.span(&part), block)),
                _ => parts.push(part),
            }
        }
        parts
    }

    fn properties(&self, lines: impl IntoIterator<Item = Node<'a>>) -> Vec<Property<'a>> {
        let property = |line: Node<'a>| {
            let written = line.as_str();
            let key = &written[..written.find(|c: char| c != '-' && !c.is_ascii_lowercase()).unwrap_or(written.len())];
            let start = self.span(&line).start;
            let key = Text { value: key.into(), span: Span { start, end: start + key.len() } };
            Property { key, values: self.texts(line.into_inner()) }
        };
        lines.into_iter().map(property).collect()
    }

    fn groups(&self, groups: impl Iterator<Item = Node<'a>>) -> Vec<Alternatives<'a>> {
        groups.map(|group| self.texts(group.into_inner())).collect()
    }

    fn texts(&self, words: impl Iterator<Item = Node<'a>>) -> Vec<Text<'a>> {
        words.map(|word| self.text(&word)).collect()
    }

    fn next_text(&self, words: &mut impl Iterator<Item = Node<'a>>) -> Text<'a> {
        self.text(&words.next().expect("the grammar requires this word"))
    }

    fn text(&self, word: &Node<'a>) -> Text<'a> {
        Text { value: unquote(word.as_str()), span: self.span(word) }
    }

    fn span(&self, node: &Node<'a>) -> Span {
        Span::from(node.as_span()).after(self.offset)
    }
}
