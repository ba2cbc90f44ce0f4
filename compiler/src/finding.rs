//! What the checker has to say about a policy.

use lane_guard_grammar::{Span, SyntaxError};
use lane_guard_table::SourceLine;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

macro_rules! codes {
    ($($code:ident $word:literal $severity:ident $summary:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum Code {
            $(#[doc = $summary] #[serde(rename = $word)] $code,)+
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$code),+];

            pub fn word(self) -> &'static str {
                match self { $(Code::$code => $word),+ }
            }

            pub fn severity(self) -> Severity {
                match self { $(Code::$code => Severity::$severity),+ }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Code::$code => $summary),+ }
            }
        }
    };
}

codes! {
    Syntax "syntax" Error "A line cannot be read.";
    BadValue "bad-value" Error "A name, duration or choice is not valid, or a setting is given twice.";
    BadPath "bad-path" Error "A path or glob is malformed, or does not mean what it seems to.";
    BadRule "bad-rule" Error "A command or tool rule is malformed.";
    BadGate "bad-gate" Error "A gate's origin or key is unusable, or a route leads to no gate.";
    DuplicateName "duplicate-name" Error "Two lanes or two gates have one name.";
    Overlap "overlap" Error "Two lanes can be rooted at one directory, and neither is narrower.";
    ShadowedLane "shadowed-lane" Error "A lane, or one of its paths, owns nothing.";
    HollowLane "hollow-lane" Warning "Everything inside a protected lane is excluded.";
    UselessExclusion "useless-exclusion" Warning "An exclusion or an except touches no lane, or others already cover it.";
    ShadowedRule "shadowed-rule" Warning "Other rules make a command rule or route redundant or unreachable.";
    UnsafeReadOnly "unsafe-read-only" Error "A read-only rule admits a command that is known to write or run.";
    UnsafeUnfenced "unsafe-unfenced" Warning "An unfenced program runs whatever it is given.";
    ExpectFailed "expect-failed" Error "An expect line does not hold.";
    TooComplex "too-complex" Error "The globs are too intricate to check exactly.";
    LaneInOwnFiles "lane-in-own-files" Warning "A lane lies within the guard's own files, which nothing opens.";
    MissingLane "missing-lane" Warning "A lane does not exist on this machine.";
    UnfollowedLink "unfollowed-link" Warning "A symlink is not followed, since that would open a lane.";
    NothingProtected "nothing-protected" Warning "The policy has no protected lane.";
    NoFence "no-fence" Error "The fence is on, but this system has none.";
    BadInclude "bad-include" Error "An included file cannot be read, or has more than lanes, exclusions and expect lines.";
    EmptyInclude "empty-include" Warning "The glob of an include line matches no file.";
}

impl Severity {
    pub fn word(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

/// A place in the policy, or in a file that it includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// As [`SourceLine::file`].
    pub file: u32,
    pub(crate) at: At,
}

/// A table that is deployed without its policy knows only lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum At {
    Span(Span),
    Line(u32),
}

impl Site {
    /// For what is about the policy as a whole.
    pub(crate) const START: Site = Site { file: 0, at: At::Line(1) };

    pub(crate) fn in_file(file: u32, span: Span) -> Self {
        Site { file, at: At::Span(span) }
    }
}

impl From<Span> for Site {
    fn from(span: Span) -> Self {
        Site::in_file(0, span)
    }
}

impl From<&SourceLine> for Site {
    fn from(line: &SourceLine) -> Self {
        Site { file: line.file, at: At::Line(line.number) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub site: Site,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: Code,
    pub message: String,
    pub label: Label,
    /// The other lines involved.
    pub related: Vec<Label>,
    /// A path or command that shows it.
    pub witness: Option<String>,
    pub help: Option<String>,
}

impl Finding {
    pub(crate) fn new(code: Code, site: impl Into<Site>, message: impl Into<String>) -> Self {
        let label = Label { site: site.into(), text: String::new() };
        Self { code, message: message.into(), label, related: Vec::new(), witness: None, help: None }
    }

    pub(crate) fn label(mut self, text: impl Into<String>) -> Self {
        self.label.text = text.into();
        self
    }

    pub(crate) fn related(mut self, site: impl Into<Site>, text: impl Into<String>) -> Self {
        self.related.push(Label { site: site.into(), text: text.into() });
        self
    }

    pub(crate) fn witness(self, witness: impl AsRef<[u8]>) -> Self {
        Self { witness: Some(readable(witness.as_ref())), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// For a finding that was made with spans alone.
    pub(crate) fn in_file(mut self, file: u32) -> Self {
        [&mut self.label].into_iter().chain(&mut self.related).for_each(|label| label.site.file = file);
        self
    }

    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }
}

impl From<SyntaxError> for Finding {
    fn from(error: SyntaxError) -> Self {
        Finding::new(Code::Syntax, error.span, error.message).help(error.help)
    }
}

/// A path as text, with bytes that are not UTF-8 written as `\xNN`.
pub(crate) fn readable(path: &[u8]) -> String {
    path.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
