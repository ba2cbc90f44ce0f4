//! `lane-guard fmt`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use lane_guard_compiler::{Finding, Source, read_text};

use super::report::Report;
use super::{default_policy, read_policy, say, write_policy};
use crate::common::Outcome;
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
}

pub fn run(Arguments { mut policies, check }: Arguments) -> anyhow::Result<Outcome> {
    if policies.is_empty() {
        policies.push(default_policy());
    }
    let mut outcome = Outcome::Success;
    for path in &policies {
        let is_piped = path == Path::new("-");
        let source = match is_piped {
            true => Source::new(path, read_text(std::io::stdin()).context("cannot read standard input")?),
            false => read_policy(path)?,
        };
        match lane_guard_grammar::format(source.text()) {
            Err(errors) => {
                Report { source: &source, findings: errors.into_iter().map(Finding::from).collect() }.warn();
                outcome = Outcome::Refused;
            }
            Ok(text) if is_piped && !check => output::print(&text)?,
            Ok(text) if text == source.text() => {}
            Ok(text) if check => {
                let same = text.bytes().zip(source.text().bytes()).take_while(|(new, old)| new == old).count();
                say(&format!("{}:{}: not formatted", source.name, source.line_number(same)))?;
                outcome = Outcome::Refused;
            }
            Ok(text) => write_policy(path, &text)?,
        }
    }
    Ok(outcome)
}
