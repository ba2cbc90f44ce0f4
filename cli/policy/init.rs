//! `lane-guard init`.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::Args;
use clap::builder::PossibleValuesParser;
use lane_guard_compiler::{
    Context, Proposal, Source, USUAL_NAMES, check, glob_for_argument, is_same_glob, starter, usual_lanes,
};
use lane_guard_deploy::FileKind;
use lane_guard_disk::locations;
use lane_guard_hosts::Host;
use serde_json::json;

use super::report::{Report, counted};
use super::{default_policy, say, write_policy};
use crate::common::{Format, FormatArgument, Outcome};
use crate::output::{note, refuse};
use crate::terminal;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  lane-guard init ~/prod ~/.ssh\n  lane-guard init --usual\n  sudo lane-guard init --system /srv/prod\n  lane-guard init infra -o policy.lg"
)]
pub struct Arguments {
    /// The directories to protect
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Add common lanes for keys, shell files and projects, without asking: all that apply, or those named [default in a terminal: ask]
    #[arg(long, value_name = "LANES", num_args = 0.., require_equals = true, value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(USUAL_NAMES.into_iter().chain(["none"])))]
    usual: Option<Vec<String>>,
    /// The policy to write [default: policy.lg beside the default table]
    #[arg(short, long, value_name = "POLICY", group = "destination")]
    output: Option<PathBuf>,
    /// Write the policy beside this table
    #[arg(long, value_name = "FILE", group = "destination")]
    table: Option<PathBuf>,
    /// Write /etc/lane-guard/policy.lg
    #[arg(long, group = "destination")]
    system: bool,
    /// Replace a policy that is already there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    format: FormatArgument,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let format = arguments.format.format;
    let is_installable = arguments.output.is_none() && arguments.table.is_none();
    let table = arguments.table.or(arguments.system.then(locations::system_table));
    let path = arguments.output.or(table.map(|table| table.with_extension("lg"))).unwrap_or_else(default_policy);
    FileKind::Policy.check_output(&path)?;
    if !arguments.force && path.symlink_metadata().is_ok() {
        let fix = "add to it with `lane-guard lane add NAME PATH`, or replace it with --force";
        return refuse(&format!("{} exists: {fix}", path.display()), format);
    }
    // Two names of one directory would be two lanes that overlap.
    let mut directories = HashSet::new();
    let is_new = |path: &&String| Path::new(path).canonicalize().map_or(true, |real| directories.insert(real));
    let globs = match arguments
        .paths
        .iter()
        .filter(is_new)
        .map(|path| glob_for_argument(path))
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(globs) => globs,
        Err(fault) => return refuse(&fault, format),
    };
    let mut seen = HashSet::new();
    let mut lanes: Vec<Proposal> =
        globs.iter().filter(|glob| seen.insert(*glob)).map(|glob| Proposal::for_glob(glob)).collect();
    let is_asked = format == Format::Human && io::stdin().is_terminal() && io::stderr().is_terminal();
    if arguments.usual.is_some() || is_asked {
        let found = usual_besides(&globs, &path)?;
        lanes.extend(arguments.usual.map_or_else(|| ask_about(&found), |names| Ok(named(&found, &names)))?);
    }
    let source = Source::new(&path, starter(&lanes));
    let mut checked = check(&source, &Context::here());
    let report = Report { source: &source, findings: checked.take_findings() };
    if report.has_errors() {
        return report.refuse("nothing was written", format);
    }
    write_policy(&path, source.text())?;
    let message = format!("wrote {} with {}", path.display(), counted(checked.policy.lanes.len(), "lane"));
    report.confirm(&message, json!({"policy": path.to_string_lossy()}), format)?;
    if is_installable && format == Format::Human {
        let scope = if arguments.system { " --system" } else { "" };
        let hosts = Host::all().map(Host::name).collect::<Vec<_>>().join(", ");
        say(&format!("next: lane-guard install HOST{scope}, where HOST is one of {hosts}"))?;
        let policy = lane_guard_shell::quote(&path.to_string_lossy()).into_owned();
        say(&format!("for any other agent: lane-guard compile {policy}, then lane-guard run -- AGENT"))?;
    }
    Ok(Outcome::Success)
}

/// The usual lanes, without the paths that have a lane already.
fn usual_besides(globs: &[String], policy: &Path) -> anyhow::Result<Vec<Proposal>> {
    let Some(home) = locations::home() else { return Ok(Vec::new()) };
    let directory = std::env::current_dir().context("cannot use the working directory")?;
    let mut lanes = usual_lanes(&home, &directory).context("cannot look for the usual lanes")?;
    let source = Source::new(policy, String::new());
    for lane in &mut lanes {
        let is_given =
            |path: &mut String| globs.iter().any(|glob| is_same_glob(&source, &Context::here(), [glob, path]));
        for given in lane.paths.extract_if(.., is_given) {
            lane.excepts.retain(|except| !except.starts_with(&format!("{given}/")));
        }
    }
    lanes.retain(|lane| !lane.paths.is_empty());
    Ok(lanes)
}

/// No names stand for all.
fn named(found: &[Proposal], names: &[String]) -> Vec<Proposal> {
    for name in names.iter().filter(|name| *name != "none" && found.iter().all(|lane| lane.name != **name)) {
        note(&format!("nothing was found for the lane `{name}`"));
    }
    found.iter().filter(|lane| names.is_empty() || names.contains(&lane.name)).cloned().collect()
}

fn ask_about(found: &[Proposal]) -> io::Result<Vec<Proposal>> {
    let mut taken = Vec::new();
    for lane in found {
        let paths = terminal::line(&lane.paths.join(", ")).into_owned();
        writeln!(io::stderr(), "{}: {}\n  {paths}", lane.name, lane.description)?;
        loop {
            write!(io::stderr(), "  Protect this? [Y/n] ")?;
            let mut answer = String::new();
            if io::stdin().read_line(&mut answer)? == 0 {
                return writeln!(io::stderr()).map(|()| taken);
            }
            match answer.trim().to_lowercase().as_str() {
                "" | "y" | "yes" => break taken.push(lane.clone()),
                "n" | "no" => break,
                _ => {}
            }
        }
    }
    Ok(taken)
}
