//! `lane-guard fmt`.

use std::path::PathBuf;

use clap::Args;
use lane_guard_compiler::{Finding, Findings};
use serde_json::json;

use super::report::Report;
use super::{STANDARD_INPUT, default_policy, read_policy_or_input, say, write_policy};
use crate::common::{Format, FormatArgument, Outcome};
use crate::output;

#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard fmt policy.lg\n  lane-guard fmt --check examples/*.lg")]
pub struct Arguments {
    /// The policies to rewrite; `-` formats standard input [default: policy.lg beside the default table]
    #[arg(value_name = "POLICY")]
    policies: Vec<PathBuf>,
    /// Write nothing, and fail if a policy would change
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    format: FormatArgument,
}

pub fn run(Arguments { mut policies, check, format: FormatArgument { format } }: Arguments) -> anyhow::Result<Outcome> {
    if policies.is_empty() {
        policies.push(default_policy());
    }
    let (mut outcome, mut files, mut findings) = (Outcome::Success, Vec::new(), Vec::new());
    let is_human = format == Format::Human;
    for path in &policies {
        let source = read_policy_or_input(path)?;
        let text = match lane_guard_grammar::format(source.text()) {
            Ok(text) => text,
            Err(errors) => {
                let report = Report {
                    source: &source,
                    findings: Findings { all: errors.into_iter().map(Finding::from).collect(), included: Vec::new() },
                };
                match format {
                    Format::Human => report.warn(),
                    Format::Json => findings.extend(report.json().map(|finding| json!(finding))),
                }
                outcome = Outcome::Refused;
                continue;
            }
        };
        let (differs, is_piped) = (text != source.text(), path == STANDARD_INPUT && !check);
        if is_piped && is_human {
            output::print(&text)?;
        } else if differs && check {
            outcome = Outcome::Refused;
            if is_human {
                let same = text.bytes().zip(source.text().bytes()).take_while(|(new, old)| new == old).count();
                say(&format!("{}:{}: not formatted", source.name, source.line_number(same)))?;
            }
        } else if differs && !is_piped {
            write_policy(path, &text)?;
        }
        files.push(json!({"file": source.name, "differs": differs, "text": is_piped.then_some(text)}));
    }
    if !is_human {
        output::print_json(&json!({"files": files, "findings": findings}))?;
    }
    Ok(outcome)
}
