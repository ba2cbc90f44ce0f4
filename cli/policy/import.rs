//! `lane-guard import`.

use std::fs::File;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::Args;
use lane_guard_compiler::{Context, ImportPaths, Source, check, import};
use lane_guard_deploy::{Carried, FileKind, carry_bindings};
use lane_guard_disk::{locations, read_text};
use serde_json::json;

use super::report::{Report, counted};
use super::write_policy;
use crate::common::{Format, FormatArgument, Outcome};
use crate::output::{self, note, refuse};

#[derive(Args)]
#[command(
    after_help = "The plugin's live bindings are imported too, unless the policy is only shown on a terminal.\n\nExamples:\n  lane-guard import .claude/settings.json -o lanes.lg && lane-guard include .\n  sudo lane-guard import /usr/local/lib/lane-guard/config.json -o /etc/lane-guard/policy.lg"
)]
pub struct Arguments {
    /// Claude Code's settings.json, or the plugin's config.json
    #[arg(value_name = "FILE")]
    config: PathBuf,
    /// The policy to write [default: standard output]
    #[arg(short, long, value_name = "POLICY")]
    output: Option<PathBuf>,
    /// Replace a policy that is already there
    #[arg(long, requires = "output")]
    force: bool,
    /// Do not import the plugin's live bindings
    #[arg(long)]
    no_bindings: bool,
    #[command(flatten)]
    format: FormatArgument,
}

pub fn run(Arguments { config, output, force, no_bindings, format }: Arguments) -> anyhow::Result<Outcome> {
    let format = format.format;
    let json = File::open(&config).and_then(read_text).with_context(|| format!("cannot read {}", config.display()))?;
    let about_config = |text: &String| note(&format!("{}: {text}", config.display()));
    let real = |path: &Path| Source::new(path, String::new()).path;
    let (file, home) = (real(&config), locations::home().map(|home| home.canonicalize().unwrap_or(home)));
    let (directory, destination) = (std::env::current_dir().unwrap_or_default(), output.as_deref().map(real));
    let paths = ImportPaths {
        file: &file,
        working_directory: &directory,
        home: home.as_deref(),
        output: destination.as_deref(),
    };
    let imported = match import(&json, &paths) {
        Ok(imported) => imported,
        Err(faults) if format == Format::Json => return refuse(&faults.join("; "), format),
        Err(faults) => {
            faults.iter().for_each(about_config);
            return Ok(Outcome::Refused);
        }
    };
    imported.notes.iter().for_each(about_config);
    let source = Source::new(output.as_deref().unwrap_or(Path::new(locations::POLICY_NAME)), imported.policy);
    let mut checked = check(&source, &Context::here());
    let report = Report { source: &source, findings: checked.take_findings() };
    if report.has_errors() {
        return report.refuse(&format!("fix these lanes in {}, and import it again", config.display()), format);
    }
    let lanes = counted(checked.policy.lanes.len(), "lane");
    match &output {
        Some(path) if !force && path.symlink_metadata().is_ok() => {
            return refuse(&format!("{} exists: replace it with --force", path.display()), format);
        }
        Some(path) => {
            FileKind::Policy.check_output(path)?;
            write_policy(path, source.text())?;
            report.confirm(
                &format!("wrote {} with {lanes}", path.display()),
                json!({"policy": path.to_string_lossy(), "notes": imported.notes}),
                format,
            )?;
        }
        None if format == Format::Json => {
            report.confirm(
                &format!("converted {lanes}"),
                json!({"text": source.text(), "notes": imported.notes}),
                format,
            )?;
        }
        None => {
            report.warn();
            output::print(source.text())?;
        }
    }
    if imported.may_have_bindings && !no_bindings && (output.is_some() || !std::io::stdout().is_terminal()) {
        match carry_bindings(&checked.policy) {
            Ok(None) => {}
            Ok(Some(Carried { count, from })) => {
                note(&format!("carried over {} from {}", counted(count, "live binding"), from.display()));
            }
            // The policy is good without them, and a missing binding only keeps a lane closed.
            Err(cause) => note(&format!("no binding is carried over: {cause:#}")),
        }
    }
    Ok(Outcome::Success)
}
