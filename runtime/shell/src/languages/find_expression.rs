//! The expression of `find`, and which of its actions a file reaches.

use crate::expand::Pattern;
use crate::symbolic_text::has_hole;

const MAX_NESTING: usize = 32;
const MAX_PATTERN_LENGTH: usize = 256;

const OPTIONS: [&str; 9] =
    ["-daystart", "-depth", "-d", "-ignore_readdir_race", "-mount", "-noleaf", "-nowarn", "-true", "-xdev"];
const TESTS: [&str; 7] = ["-empty", "-executable", "-false", "-nogroup", "-nouser", "-readable", "-writable"];
const TESTS_WITH_VALUE: [&str; 25] = [
    "-amin",
    "-anewer",
    "-atime",
    "-cmin",
    "-cnewer",
    "-ctime",
    "-fstype",
    "-gid",
    "-group",
    "-ilname",
    "-inum",
    "-iregex",
    "-links",
    "-lname",
    "-mmin",
    "-mtime",
    "-perm",
    "-regex",
    "-regextype",
    "-samefile",
    "-size",
    "-uid",
    "-used",
    "-user",
    "-xtype",
];

pub enum Action<'a> {
    Delete,
    /// Prints the path.
    Print,
    /// Prints something else.
    Describe,
    WriteFile(&'a str),
    Execute {
        words: &'a [String],
        in_its_directory: bool,
    },
}

pub enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
    Name {
        pattern: Pattern,
        folds_case: bool,
        is_whole_path: bool,
    },
    Type(String),
    /// A test that we do not work out.
    Other,
    Prune,
    Action(usize),
}

pub struct Expression<'a> {
    pub root: Node,
    pub actions: Vec<Action<'a>>,
    /// The least and greatest depth that it applies at.
    pub depths: (usize, usize),
    /// Its number of words, as a measure of the work of evaluating it.
    pub size: usize,
    /// Nothing stands between a file and the actions.
    pub is_unfiltered: bool,
}

/// A file as `find` meets it.
pub struct Candidate<'a> {
    pub path: &'a str,
    pub kind: char,
}

/// What evaluating the expression for one file led to.
#[derive(Default)]
pub struct Evaluation {
    /// Each action, and whether it is sure to be reached.
    pub actions: Vec<(usize, bool)>,
    pub is_pruned: bool,
}

impl Node {
    /// `None` if the answer depends on a test that we do not work out.
    pub fn evaluate(&self, file: &Candidate, mut is_sure: bool, reached: &mut Evaluation) -> Option<bool> {
        match self {
            Node::All(nodes) | Node::Any(nodes) => {
                let decisive = matches!(self, Node::Any(_));
                let mut answer = Some(!decisive);
                for node in nodes {
                    match node.evaluate(file, is_sure, reached) {
                        Some(value) if value == decisive => return Some(decisive),
                        Some(_) => {}
                        None => (answer, is_sure) = (None, false),
                    }
                }
                answer
            }
            Node::Not(node) => node.evaluate(file, is_sure, reached).map(|value| !value),
            Node::Name { pattern, folds_case, is_whole_path } => {
                let subject = if *is_whole_path { file.path } else { crate::symbolic_text::file_name(file.path) };
                Some(if *folds_case { pattern.matches(&subject.to_lowercase()) } else { pattern.matches(subject) })
            }
            Node::Type(kinds) => Some(kinds.contains(file.kind)),
            Node::Other => None,
            Node::Prune => {
                reached.is_pruned |= is_sure;
                Some(true)
            }
            Node::Action(action) => {
                reached.actions.push((*action, is_sure));
                Some(true)
            }
        }
    }
}

struct Parser<'a> {
    rest: &'a [String],
    expression: Expression<'a>,
}

/// `None` for anything that we cannot read in full.
pub fn parse(words: &[String]) -> Option<Expression<'_>> {
    let expression = Expression {
        root: Node::Other,
        actions: Vec::new(),
        depths: (0, usize::MAX),
        size: words.len(),
        is_unfiltered: true,
    };
    let mut parser = Parser { rest: words, expression };
    let mut root = parser.alternatives(0)?;
    if parser.expression.actions.is_empty() {
        root = Node::All(vec![root, parser.action(Action::Print)]);
    }
    parser.rest.is_empty().then_some(Expression { root, ..parser.expression })
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    fn eat(&mut self, wanted: &[&str]) -> bool {
        self.rest.first().is_some_and(|word| wanted.contains(&word.as_str())) && self.next().is_some()
    }

    fn alternatives(&mut self, depth: usize) -> Option<Node> {
        let mut alternatives = Vec::new();
        loop {
            let mut terms = Vec::new();
            while self.rest.first().is_some_and(|word| !matches!(word.as_str(), ")" | "-o" | "-or")) {
                self.eat(&["-a", "-and"]);
                terms.push(self.term(depth)?);
            }
            alternatives.push(Node::All(terms));
            if !self.eat(&["-o", "-or"]) {
                return Some(Node::Any(alternatives));
            }
            self.expression.is_unfiltered = false;
        }
    }

    fn action(&mut self, action: Action<'a>) -> Node {
        self.expression.actions.push(action);
        Node::Action(self.expression.actions.len() - 1)
    }

    fn term(&mut self, depth: usize) -> Option<Node> {
        let word = self.next().filter(|_| depth < MAX_NESTING)?;
        let action = match word {
            "-delete" => Action::Delete,
            "-print" | "-print0" => Action::Print,
            "-ls" => Action::Describe,
            "-printf" => self.next().map(|_| Action::Describe)?,
            "-fprint" | "-fprint0" | "-fls" => Action::WriteFile(self.next()?),
            "-fprintf" => Action::WriteFile(self.next().filter(|_| self.next().is_some())?),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let ends =
                    |&at: &usize| self.rest[at] == ";" || self.rest[at] == "+" && at > 0 && self.rest[at - 1] == "{}";
                let words = self.rest.split_off(..(0..self.rest.len()).find(ends)?)?;
                self.next();
                // Whether the command succeeds decides what follows it.
                let node = self.action(Action::Execute { words, in_its_directory: word.ends_with("dir") });
                return Some(Node::All(vec![node, Node::Other]));
            }
            _ if OPTIONS.contains(&word) => return Some(Node::All(Vec::new())),
            _ => {
                self.expression.is_unfiltered = false;
                return self.test(word, depth);
            }
        };
        Some(self.action(action))
    }

    fn test(&mut self, word: &str, depth: usize) -> Option<Node> {
        Some(match word {
            "!" | "-not" => Node::Not(Box::new(self.term(depth + 1)?)),
            "(" => self.alternatives(depth + 1).filter(|_| self.eat(&[")"]))?,
            "-prune" => Node::Prune,
            "-type" => {
                self.next().map(|kinds| if has_hole(kinds) { Node::Other } else { Node::Type(kinds.to_owned()) })?
            }
            "-mindepth" | "-maxdepth" => {
                let (value, depths) = (self.next()?.parse(), &mut self.expression.depths);
                *if word == "-mindepth" { &mut depths.0 } else { &mut depths.1 } = value.ok()?;
                Node::All(Vec::new())
            }
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                let (text, folds_case) = (self.next()?, word.starts_with("-i"));
                if has_hole(text) || text.contains('\\') || text.len() > MAX_PATTERN_LENGTH {
                    return Some(Node::Other);
                }
                let pattern = Pattern::new(&if folds_case { text.to_lowercase() } else { text.to_owned() }, |_| true);
                Node::Name { pattern, folds_case, is_whole_path: !matches!(word, "-name" | "-iname") }
            }
            _ if TESTS.contains(&word) || word == "-quit" => Node::Other,
            _ if TESTS_WITH_VALUE.contains(&word) || word.starts_with("-newer") => self.next().map(|_| Node::Other)?,
            _ => return None,
        })
    }
}
