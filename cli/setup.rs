//! `install`, `uninstall` and `doctor`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use lane_guard_deploy::doctor;
use lane_guard_deploy::install::{self, Installed, Report, Request};
use lane_guard_hosts::Host;
use lane_guard_hosts::installer::{FileChange, Finding, Findings, Status};
use serde_json::json;

use crate::common::{Format, FormatArgument, Outcome, TableArgument};
use crate::{output, policy, terminal};

#[derive(Subcommand)]
pub enum Command {
    /// Compile the policy and install the hook in an agent host
    #[command(after_help = "Examples:\n  lane-guard install claude\n  sudo lane-guard install openclaw --system")]
    Install(Arguments),
    /// Remove the hook from an agent host; the policy and the grants stay
    #[command(after_help = "Example:\n  lane-guard uninstall claude")]
    Uninstall(Arguments),
    /// Test that the guard works, and say how to fix each problem
    #[command(after_help = "Example:\n  cd ~/project && lane-guard doctor")]
    Doctor {
        #[command(flatten)]
        table: TableArgument,
        #[command(flatten)]
        format: FormatArgument,
    },
    /// Give this release's programs to the installed hosts; the Debian package runs this
    #[command(hide = true)]
    Refresh(TableArgument),
}

#[derive(Args)]
pub struct Arguments {
    /// The program that runs the agent
    #[arg(value_parser = host_parser())]
    host: Host,
    /// For the whole machine, owned by root
    #[arg(long)]
    system: bool,
    /// The folder for the programs, and the host's plugin [default: ~/.local/lib/lane-guard/HOST, or below /usr/local]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// With --system: the user that OpenClaw's gateway runs as [default: the one who ran sudo]
    #[arg(long, value_name = "NAME", requires = "system")]
    user: Option<String>,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    table: TableArgument,
    #[command(flatten)]
    format: FormatArgument,
}

fn host_parser() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::all().map(Host::name)).try_map(|name| Host::named(&name).ok_or("not a known host"))
}

impl Arguments {
    fn into_request(self) -> (Request, Format) {
        let Arguments { host, system, dir, user, dry_run, table, format } = self;
        (Request { host, system, dir, user, dry_run, table: table.given }, format.format)
    }
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Install(arguments) => {
            let (request, format) = arguments.into_request();
            match install::install(&request)? {
                Installed::Done(report) => print(&request, report, ", then run `lane-guard doctor`", format),
                Installed::NoPolicy(path) => {
                    let problem =
                        format!("there is no policy at {}; `lane-guard init PATH` writes one", path.display());
                    output::refuse(&problem, format)
                }
                Installed::BadPolicy(mut report) => {
                    warn(&mut report);
                    Ok(Outcome::Refused)
                }
            }
        }
        Command::Uninstall(arguments) => {
            let (request, format) = arguments.into_request();
            print(&request, install::uninstall(&request)?, ": a running session may still look for the hook", format)
        }
        Command::Doctor { table, format } => {
            let checks = doctor::run(table.given.as_deref())?;
            match format.format {
                Format::Json => output::print_json(&json!({"ok": !checks.has_fault(), "checks": checks}))?,
                Format::Human => output::print(&for_human(&checks))?,
            }
            Ok(outcome(&checks))
        }
        Command::Refresh(table) => {
            install::upgrade::refresh(&table.path())?.iter().for_each(|line| output::note(line));
            Ok(Outcome::Success)
        }
    }
}

fn warn(report: &mut Report) {
    if let Some(source) = &report.source {
        policy::report::Report { source, findings: std::mem::take(&mut report.policy_findings) }.warn();
    }
    output::warn(&report.warnings);
}

/// `after_restart` ends the sentence that tells the owner to restart the host.
fn print(request: &Request, mut report: Report, after_restart: &str, format: Format) -> anyhow::Result<Outcome> {
    warn(&mut report);
    let (&Request { host, dry_run, .. }, Report { changes, checks, .. }) = (request, report);
    if format == Format::Json {
        output::print_json(&json!({"host": host, "dry_run": dry_run, "changes": changes, "checks": checks}))?;
        return Ok(outcome(&checks));
    }
    let mut text = String::new();
    for FileChange { action, path, details, .. } in &changes {
        let action = if dry_run { format!("would {}", action.verb()) } else { format!("{}d", action.verb()) };
        text += &format!("{action} {}\n", terminal::line(&path.to_string_lossy()));
        text.extend(details.iter().map(|detail| format!("    {}\n", terminal::line(detail))));
    }
    text += &for_human(&checks);
    if changes.is_empty() {
        text += "nothing to change\n";
    } else if !dry_run {
        text += &format!("Restart {}{after_restart}.\n", host.installer().title());
    }
    output::print(&text)?;
    Ok(outcome(&checks))
}

fn outcome(checks: &Findings) -> Outcome {
    if checks.has_fault() { Outcome::Refused } else { Outcome::Success }
}

fn for_human(checks: &Findings) -> String {
    let mut text = String::new();
    for Finding { status, subject, message, fix } in &checks.0 {
        let status = match status {
            Status::Ok => "ok",
            Status::Note => "note",
            Status::Fault => "FAULT",
        };
        text += &format!("{status:<5} {subject}: {}\n", terminal::line(message));
        text.extend(fix.iter().map(|fix| format!("      fix: {}\n", terminal::line(fix))));
    }
    text
}
