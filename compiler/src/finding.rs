//! What the checker has to say about a policy.

use lane_guard_grammar::{Span, SyntaxError};
use lane_guard_table::SourceLine;

use crate::{Code, Severity};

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
