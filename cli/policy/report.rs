//! Findings in the forms that people and CI systems read.

use std::io::{self, IsTerminal, Write};

use clap::ValueEnum;
use lane_guard_compiler::{Code, Finding, Findings, Label, Severity, Source};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::render::render;
use super::{sarif, say};
use crate::common::{Format, Outcome};
use crate::{output, terminal};

/// Thousands of lines can take part in one finding. Drawing them takes quadratic time, and GitHub shows 100 locations
/// of a result and rejects a SARIF file with over 1,000.
const MAX_SHOWN_RELATED: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    #[default]
    Human,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

/// The findings of one policy.
pub struct Report<'a> {
    pub source: &'a Source,
    pub findings: Findings,
}

#[derive(Serialize)]
pub struct JsonFinding<'a> {
    code: Code,
    severity: Severity,
    message: &'a str,
    line: u32,
    column: usize,
    witness: Option<&'a str>,
    help: Option<&'a str>,
    file: &'a str,
    related: Vec<Value>,
}

impl ReportFormat {
    pub fn print(self, reports: &[Report]) -> io::Result<()> {
        match self {
            Self::Human => {
                output::print(&reports.iter().map(|r| r.human(io::stdout().is_terminal())).collect::<String>())
            }
            Self::Json => {
                #[derive(Serialize)]
                struct Document<'a> {
                    findings: Vec<JsonFinding<'a>>,
                }
                output::print_json(&Document { findings: reports.iter().flat_map(Report::json).collect() })
            }
            Self::Sarif => output::print_json(&sarif::log(reports)),
            Self::Github => output::print(&reports.iter().flat_map(Report::annotations).collect::<String>()),
        }
    }
}

impl Report<'_> {
    pub fn has_errors(&self) -> bool {
        self.findings.all.iter().any(Finding::is_error)
    }

    /// For a command whose result is something else: the findings, if there are any, on standard error.
    pub fn warn(&self) {
        if !self.findings.all.is_empty() {
            // Nobody is left to tell if standard error is closed.
            let _ = io::stderr().write_all(self.human(io::stderr().is_terminal()).as_bytes());
        }
    }

    /// Says why these findings stop a change.
    pub fn refuse(&self, message: &str, format: Format) -> anyhow::Result<Outcome> {
        if format == Format::Human {
            self.warn();
            return output::refuse(message, format);
        }
        output::print_json(&json!({"ok": false, "message": message, "findings": self.json().collect::<Vec<_>>()}))?;
        Ok(Outcome::Refused)
    }

    /// Says that a change is made. For a program, `details` gains the message and the findings.
    pub fn confirm(&self, message: &str, mut details: Value, format: Format) -> anyhow::Result<Outcome> {
        if format == Format::Human {
            self.warn();
            say(message)?;
        } else {
            (details["ok"], details["message"]) = (true.into(), message.into());
            details["findings"] = json!(self.json().collect::<Vec<_>>());
            output::print_json(&details)?;
        }
        Ok(Outcome::Success)
    }

    fn human(&self, is_terminal: bool) -> String {
        let errors = self.findings.all.iter().filter(|finding| finding.is_error()).count();
        let counts = [(errors, "error"), (self.findings.all.len() - errors, "warning")];
        let counts: Vec<String> =
            counts.into_iter().filter(|(count, _)| *count > 0).map(|(n, what)| counted(n, what)).collect();
        let summary = if counts.is_empty() { "no findings".into() } else { counts.join(", ") };
        format!(
            "{}{}: {summary}\n",
            render(self.source, &self.findings, is_terminal),
            terminal::line(&self.source.name)
        )
    }

    pub fn json(&self) -> impl Iterator<Item = JsonFinding<'_>> {
        let related = |label: &Label| {
            let (line, column) = self.start(label);
            json!({"message": label.text, "line": line, "column": column, "file": self.file(label).name})
        };
        self.findings.all.iter().map(move |finding| {
            let (line, column) = self.start(&finding.label);
            JsonFinding {
                code: finding.code,
                severity: finding.code.severity(),
                message: &finding.message,
                line,
                column,
                witness: finding.witness.as_deref(),
                help: finding.help.as_deref(),
                file: &self.file(&finding.label).name,
                related: finding.related.iter().map(related).collect(),
            }
        })
    }

    pub fn file(&self, label: &Label) -> &Source {
        self.source.or_included(&self.findings.included, label.site)
    }

    pub fn start(&self, label: &Label) -> (u32, usize) {
        self.file(label).line_and_column(self.file(label).span(label.site).start)
    }

    pub fn end(&self, label: &Label) -> (u32, usize) {
        self.file(label).line_and_column(self.file(label).span(label.site).end)
    }

    fn annotations(&self) -> impl Iterator<Item = String> {
        let data = |text: &str| terminal::block(text).replace('%', "%25").replace('\n', "%0A");
        self.findings.all.iter().map(move |finding| {
            let file =
                data(self.file(&finding.label).name.trim_start_matches("./")).replace(':', "%3A").replace(',', "%2C");
            let ((line, column), (_, end)) = (self.start(&finding.label), self.end(&finding.label));
            let mut text = full_message(finding);
            for label in shown_related(finding) {
                let is_elsewhere = label.site.file != finding.label.site.file;
                let file = if is_elsewhere { format!("{}, ", self.file(label).name) } else { String::new() };
                text += &format!("\n{file}line {}: {}", self.start(label).0, label.text);
            }
            let (severity, code) = (finding.code.severity().word(), finding.code.word());
            format!("::{severity} file={file},line={line},col={column},endColumn={end},title={code}::{}\n", data(&text))
        })
    }
}

/// "1 lane", "2 lanes".
pub fn counted(count: usize, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}

/// The related lines that every format but JSON stops at.
pub fn shown_related(finding: &Finding) -> impl Iterator<Item = &Label> {
    finding.related.iter().take(MAX_SHOWN_RELATED)
}

/// A note on the rest, if there are any.
pub fn unshown_related(finding: &Finding) -> Option<String> {
    let more = finding.related.len().saturating_sub(MAX_SHOWN_RELATED);
    (more > 0).then(|| format!("not shown: {}; run with `--format json` for all", counted(more, "more place")))
}

/// The message, the witness, the help and what is not shown, a line each.
pub fn full_message(finding: &Finding) -> String {
    let witness = finding.witness.as_ref().map(|witness| format!("witness: {witness}"));
    let help = finding.help.as_ref().map(|help| format!("help: {help}"));
    let lines = [Some(finding.message.clone()), witness, help, unshown_related(finding)];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

pub fn uri(path: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), RESERVED))
}
