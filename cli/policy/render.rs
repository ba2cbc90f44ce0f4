//! Draws findings over the lines that they are about.

use std::fmt::{self, Display};

use lane_guard_compiler::{Finding, Findings, Label, Source};
use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, Severity,
    SourceCode, SourceSpan, SpanContents,
};

use super::report::{shown_related, unshown_related};
use crate::terminal;

/// A longer line is named, not drawn.
const MAX_DRAWN_LINE_LENGTH: usize = 400;

pub fn render(source: &Source, findings: &Findings, is_terminal: bool) -> String {
    if findings.all.is_empty() {
        return String::new();
    }
    let has_colour = crate::terminal::has_colour(is_terminal);
    let theme = if has_colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let handler = GraphicalReportHandler::new_themed(theme).with_context_lines(0).with_wrap_lines(false);
    let mut text = String::new();
    for of_one_file in findings.all.chunk_by(|one, next| one.label.site.file == next.label.site.file) {
        let lines = &Lines::of(source.or_included(&findings.included, of_one_file[0].label.site));
        for finding in of_one_file {
            let drawing = Drawing { finding, lines, policy: source, included: &findings.included };
            handler.render_report(&mut text, &drawing).expect("every label is in the source");
            text.push('\n');
        }
    }
    text
}

/// Finds a span's line in the index. miette's own search starts from the top of the file for each label.
struct Lines<'a> {
    source: &'a Source,
    /// The text at the same offsets, with nothing in it that acts on a terminal.
    inert: String,
}

impl<'a> Lines<'a> {
    fn of(source: &'a Source) -> Self {
        let mut inert = String::with_capacity(source.text().len());
        for character in source.text().chars() {
            match terminal::is_active(character) && character != '\t' {
                true => inert.extend(std::iter::repeat_n('?', character.len_utf8())),
                false => inert.push(character),
            }
        }
        Self { source, inert }
    }

    fn line_of(&self, label: &Label) -> u32 {
        self.source.line_number(self.source.span(label.site).start)
    }

    fn can_draw(&self, label: &Label) -> bool {
        let line = self.source.line_span(self.line_of(label));
        (1..=MAX_DRAWN_LINE_LENGTH).contains(&line.range().len()) && self.source.span(label.site).end <= line.end
    }
}

impl SourceCode for Lines<'_> {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (number, column) = self.source.line_and_column(span.offset());
        let line = self.source.line_span(number).range();
        let name = terminal::line(&self.source.name).into_owned();
        let data = self.inert[line.clone()].as_bytes();
        Ok(Box::new(MietteSpanContents::new_named(name, data, line.into(), number as usize - 1, column - 1, 0)))
    }
}

#[derive(Clone, Copy)]
struct Drawing<'a> {
    finding: &'a Finding,
    /// Of the file that the finding is in.
    lines: &'a Lines<'a>,
    policy: &'a Source,
    included: &'a [Source],
}

impl Drawing<'_> {
    fn all_labels(&self) -> impl Iterator<Item = &Label> {
        [&self.finding.label].into_iter().chain(shown_related(self.finding))
    }

    fn can_draw(&self, label: &Label) -> bool {
        label.site.file == self.finding.label.site.file && self.lines.can_draw(label)
    }
}

impl Display for Drawing<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&terminal::line(&self.finding.message))?;
        for label in self.all_labels().filter(|label| !self.can_draw(label)) {
            let source = self.policy.or_included(self.included, label.site);
            let (line, column) = source.line_and_column(source.span(label.site).start);
            let place = format!("{}:{line}:{column} {}", source.name, label.text);
            write!(formatter, "\n{}", terminal::line(place.trim_end()))?;
        }
        unshown_related(self.finding).iter().try_for_each(|note| write!(formatter, "\n{note}"))?;
        self.finding.witness.iter().try_for_each(|witness| write!(formatter, "\nwitness: {}", terminal::line(witness)))
    }
}

impl fmt::Debug for Drawing<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.finding.fmt(formatter)
    }
}

impl std::error::Error for Drawing<'_> {}

impl Diagnostic for Drawing<'_> {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(format!("{}[{}]", self.finding.code.severity().word(), self.finding.code.word())))
    }

    fn severity(&self) -> Option<Severity> {
        Some(if self.finding.is_error() { Severity::Error } else { Severity::Warning })
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(terminal::line(self.finding.help.as_ref()?)))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.lines)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.all_labels().filter(|label| self.can_draw(label)).map(|label| {
            let text = (!label.text.is_empty()).then(|| terminal::line(&label.text).into_owned());
            LabeledSpan::new_with_span(text, self.lines.source.span(label.site).range())
        })))
    }
}
