//! `explain`: the hook's decision on a call, and the policy lines behind it.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Context as _;
use clap::{Args, ValueEnum};
use lane_guard_deploy::staleness;
use lane_guard_disk::ResolvedPath;
use lane_guard_enforce::judging::{Allowance, Loaded, Verdict};
use lane_guard_guard::{Action, Call, Decision, Exec, Guard, Target};
use lane_guard_hosts::host_command;
use lane_guard_shell::{Context, HOLE, analyse};
use lane_guard_state::{ClosedReason, Opening, Session};
use lane_guard_table::{SourceLine, Table};
use serde::Serialize;

use super::{Common, SessionArguments, audience};
use crate::common::{Format, Outcome};
use crate::time::time_left;
use crate::{output, terminal};

const EXAMPLES: &str = "\
Exits with 0 if the call is allowed, and with 1 if it is denied or needs approval. Nothing is run or logged.

Examples:
  lane-guard explain write /srv/prod/app.py
  lane-guard explain exec 'rm -rf ../prod' --cwd /srv/work --session agent:main";

/// Show the decision on a command or a write, and the policy lines behind it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[group(id = "explain")]
pub struct Arguments {
    /// The kind of call
    tool: Tool,
    /// The command line, as one argument, or the path
    what: String,
    /// The directory that the call is made in [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    session: SessionArguments,
    /// Answer as if the owner had sent the request
    #[arg(long)]
    owner: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Tool {
    /// A shell command
    Exec,
    /// A file tool's write
    Write,
}

#[derive(Default, Serialize)]
struct Explanation<'a> {
    decision: &'a str,
    /// The command runs inside the fence.
    fenced: bool,
    cause: Option<&'a str>,
    lane: Option<&'a str>,
    reason: &'a str,
    /// Each path that the call was seen to write, up to the one that decided.
    paths: Vec<JudgedPath>,
    /// The parts of a command whose writes cannot be told.
    unknown: Vec<String>,
    policy: Option<String>,
    /// Why the table may not be what the policy now says.
    stale: Option<String>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct JudgedPath {
    path: String,
    open: bool,
    why: String,
}

#[derive(Serialize)]
struct Line {
    line: u32,
    text: String,
    /// For a line of an included file.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip)]
    file_number: u32,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let cwd =
        arguments.cwd.map_or_else(std::env::current_dir, std::path::absolute).context("cannot use the directory")?;
    let cwd = cwd.to_str().context("the directory's name is not UTF-8")?;
    let (what, session) = (arguments.what.as_str(), Session::from(arguments.session));
    let targets = [Target::contents(what)];
    let (tool, action) = match arguments.tool {
        Tool::Exec => ("exec", Action::Exec(Exec { command: what, ..Exec::default() })),
        Tool::Write => ("write", Action::Write(&targets)),
    };
    let mut guard = Guard::new(&arguments.common.table.path(), host_command);
    let (decision, judged) = guard.explain(&Call { tool, action, cwd, session: &session, owner: arguments.owner });

    let mut explanation = Explanation::of(&decision);
    // With a table that cannot be used, the denial says so and there is no more to tell.
    if let Ok(loaded) = guard.load() {
        if let Ok(origin) = loaded.table.origin() {
            (explanation.stale, explanation.policy) = (staleness(&loaded.table)?, Some(origin.path));
        }
        explanation.add_paths(loaded, &session, judged)?;
        if arguments.tool == Tool::Exec {
            explanation.add_analysis(&loaded.table, what, cwd, matches!(decision, Decision::Unfenced(_)))?;
        }
        let included = loaded.table.included()?;
        for line in explanation.lines.iter_mut().filter(|line| line.file_number != 0) {
            line.file = included.get(line.file_number as usize - 1).map(|file| file.path.clone());
        }
    }
    if decision.refusal().is_none() && explanation.paths.iter().any(|judged| !judged.open) {
        explanation.reason = match decision {
            Decision::Fenced => "it may reach a closed path, but it runs inside the fence, which stops that write.",
            _ => "a closed path was judged, but the call does not change it.",
        };
    }
    match arguments.common.format.format {
        Format::Human => output::print(&explanation.text())?,
        Format::Json => output::print_json(&explanation)?,
    }
    Ok(if decision.refusal().is_some() { Outcome::Refused } else { Outcome::Success })
}

impl<'a> Explanation<'a> {
    fn of(decision: &'a Decision) -> Self {
        let (word, reason) = match decision {
            Decision::Allow => ("allow", "nothing closed is seen to be written."),
            Decision::Fenced => ("allow", "nothing closed is seen to be written, and it runs inside the fence."),
            Decision::Unfenced(_) => {
                ("allow", "it is a plain line of unfenced programs and filters, so it runs outside the fence.")
            }
            Decision::Ask(refusal) => ("ask", refusal.reason.as_str()),
            Decision::Deny(refusal) => ("deny", refusal.reason.as_str()),
        };
        let refusal = decision.refusal();
        let mut explanation = Explanation {
            decision: word,
            fenced: *decision == Decision::Fenced,
            cause: refusal.map(|refusal| refusal.cause.code()),
            lane: refusal.and_then(|refusal| refusal.lanes.first()).map(String::as_str),
            reason,
            ..Explanation::default()
        };
        explanation.cite(refusal.iter().flat_map(|refusal| refusal.lines.clone()));
        explanation
    }

    fn cite(&mut self, lines: impl IntoIterator<Item = SourceLine>) {
        for SourceLine { number, text, file } in lines {
            if number != 0 && self.lines.iter().all(|cited| (cited.file_number, cited.line) != (file, number)) {
                self.lines.push(Line { line: number, text, file: None, file_number: file });
            }
        }
    }

    fn add_paths(
        &mut self,
        loaded: &Loaded,
        session: &Session,
        judged: Vec<(ResolvedPath, Verdict)>,
    ) -> anyhow::Result<()> {
        let access = || loaded.access(session);
        let judge = loaded.judge(&access);
        let mut seen = HashSet::new();
        for (path, verdict) in judged {
            let path = path.to_string_lossy().replace(HOLE, "*");
            let why = why(&verdict, &loaded.table)?;
            if seen.insert((path.clone(), why.clone())) {
                self.paths.push(JudgedPath { path, open: !verdict.is_closed(), why });
                self.cite(judge.lines(&verdict)?);
            }
        }
        Ok(())
    }

    fn add_analysis(&mut self, table: &Table, command: &str, cwd: &str, is_unfenced: bool) -> anyhow::Result<()> {
        let (disk, inherited) = (Guard::SURROUNDINGS.disk, Guard::SURROUNDINGS.environment);
        // A command that cannot be analysed was denied for that.
        let Ok(analysis) = analyse(
            command,
            Context { table, disk, cwd, inherited, variables: &[], reads_scripts: false, host_command },
        ) else {
            return Ok(());
        };
        self.unknown = analysis.unknowns.iter().map(|unknown| unknown.what.replace(HOLE, "*")).collect();
        self.unknown.dedup();
        self.cite(analysis.rules);
        if is_unfenced {
            let is_run = |name: &str| analysis.programs.iter().any(|program| program.file_name() == name);
            self.cite(table.unfenced()?.iter().filter(|rule| is_run(&rule.program)).map(|rule| rule.line.clone()));
        }
        Ok(())
    }

    fn text(&self) -> String {
        let policy = self.policy.as_deref().unwrap_or_default();
        let paths = self.paths.iter().map(|judged| {
            let verb = if judged.open || self.decision != "allow" { "writes" } else { "may reach" };
            format!("{verb} {}: {}", judged.path, judged.why)
        });
        let unknown = self.unknown.iter().map(|part| format!("not understood: {part}"));
        let lines = self.lines.iter().map(|line| {
            format!("{}:{}: {}", line.file.as_deref().unwrap_or(policy), line.line, line.text.replace('\t', " "))
        });
        let details: String = paths
            .chain(unknown)
            .chain(lines)
            .chain(self.stale.clone())
            .map(|line| format!("  {}\n", terminal::line(&line)))
            .collect();
        let reason = self.reason.strip_prefix("lane-guard: ").unwrap_or(self.reason);
        format!("{}: {}\n{details}", self.decision, terminal::line(reason))
    }
}

fn why(verdict: &Verdict, table: &Table) -> anyhow::Result<String> {
    Ok(match verdict {
        Verdict::Outside => "in no lane".to_owned(),
        Verdict::Own(_) => "one of lane-guard's own files, which nothing opens".to_owned(),
        Verdict::Excluded(lifter, hit) => {
            let how = if lifter.lane.is_some() { "excepted" } else { "excluded" };
            format!("{how} from the lane `{}`", table.lane(hit.lane)?.name)
        }
        Verdict::Fresh(hit) => {
            format!(
                "in a directory that this command makes, where the lane `{}` does not apply",
                table.lane(hit.lane)?.name
            )
        }
        Verdict::Allowed(lane, _, allowance) => {
            let how = match allowance {
                Allowance::NewName => "allows new names",
                Allowance::Created => "allows this session to change what it has created",
                Allowance::Appended => "allows appending",
                Allowance::Inside => "allows some writes to the names in it",
            };
            format!("in the closed lane `{}`, which {how}", lane.name)
        }
        Verdict::Open(lane, _, opening) => {
            let how = match opening {
                Opening::Unprotected => "unprotected".to_owned(),
                Opening::Armed { session, remaining } => {
                    format!("armed for {}, with {} left", audience(session.as_deref()), time_left(*remaining))
                }
                Opening::Bound { session, remaining } => {
                    format!("bound to session {session}, with {} left", time_left(*remaining))
                }
            };
            format!("in the lane `{}`, which is {how}", lane.name)
        }
        Verdict::Closed(lane, _, reason) => {
            let how = match reason {
                ClosedReason::Protected => "protected, and neither armed nor bound".to_owned(),
                ClosedReason::OnlyLane(only) => format!("closed to a session that is bound to `{only}` and no other"),
                ClosedReason::BadState(_) => "closed, because the grants cannot be used".to_owned(),
            };
            format!("in the lane `{}`, which is {how}", lane.name)
        }
    })
}
