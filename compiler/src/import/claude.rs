//! The rules on writing in Claude Code's `permissions.deny`, whose paths are gitignore's patterns with four kinds of start.

use std::collections::HashSet;
use std::path::Path;

use lane_guard_grammar::quote;
use lane_guard_table::{Pattern, Segment};
use serde_json::{Map, Value};

use super::{HEADING, ImportPaths, Imported};
use crate::lower::lower_anywhere;
use crate::sets::{meet, share_a_name};
use crate::starter::{Names, Proposal};
use crate::{Context, Source, check, escape};

const WRITING_TOOLS: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];
const READING_TOOLS: [&str; 4] = ["Read", "Glob", "Grep", "LS"];
/// One slash before these is a common mistake for two.
const TOP_DIRECTORIES: [&str; 8] = ["etc", "home", "opt", "root", "srv", "usr", "var", "Users"];

pub fn is_settings(config: &Map<String, Value>, file: &Path) -> bool {
    config.contains_key("permissions") || file.parent().is_some_and(|directory| directory.ends_with(".claude"))
}

/// The globs that the starts of patterns stand for, each with no `/` at its end, and empty for the policy's directory.
struct Starts {
    /// For `/path`.
    settings: String,
    /// For `path` and `./path`.
    project: String,
    /// The settings are for every project, wherever Claude Code is started.
    is_for_all: bool,
}

impl Starts {
    fn of(ImportPaths { file, working_directory, home, output }: &ImportPaths) -> Starts {
        let directory = file.parent().unwrap_or(file);
        let project = directory.parent().filter(|_| directory.ends_with(".claude"));
        let is_for_all = project.is_some() && project == *home || file.ends_with("managed-settings.json");
        let glob = |path: &Path| match home.and_then(|home| path.strip_prefix(home).ok()) {
            _ if !is_for_all && output.and_then(Path::parent) == Some(path) => String::new(),
            Some(rest) => format!("~{}", escape(&rest.to_string_lossy()).trim_end_matches('/')),
            None => escape(&path.to_string_lossy()),
        };
        match project.filter(|_| !is_for_all) {
            Some(project) => Starts { settings: glob(project), project: glob(project), is_for_all },
            None if is_for_all => Starts { settings: glob(directory), project: "~".into(), is_for_all },
            None => Starts { settings: glob(directory), project: glob(working_directory), is_for_all },
        }
    }

    fn glob(&self, pattern: &str) -> String {
        let join = |start: &str, rest: &str| match (start.trim_end_matches('/'), names(rest)) {
            (_, rest) if start.is_empty() => {
                if rest.is_empty() {
                    ".".into()
                } else if rest.starts_with('~') {
                    format!("./{rest}")
                } else {
                    rest
                }
            }
            (start, rest) if rest.is_empty() && !start.is_empty() => start.into(),
            (start, rest) => format!("{start}/{rest}"),
        };
        match pattern.split_at_checked(2) {
            Some(("//", rest)) => join("/", rest),
            Some(("~/", rest)) => join("~", rest),
            _ if pattern.starts_with('/') => join(&self.settings, pattern),
            _ => {
                let rest = names(pattern);
                // One name matches at any depth, and so does a directory that is only followed by `/**`.
                let floats =
                    (self.is_for_all || !rest.contains('/')) && !rest.starts_with("**/") && !rest.starts_with("..");
                join(&self.project, &if floats && !rest.is_empty() { format!("**/{rest}") } else { rest })
            }
        }
    }
}

/// Without empty names, `.`, and a last `**`. Elsewhere than between slashes, gitignore takes two stars for one.
fn names(pattern: &str) -> String {
    let names = pattern.split('/').filter(|name| !matches!(*name, "" | "."));
    let mut names: Vec<String> =
        names.map(|name| if name == "**" { name.into() } else { name.replace("**", "*") }).collect();
    while names.pop_if(|last| last == "**").is_some() {}
    names.join("/")
}

pub fn import(settings: &Map<String, Value>, paths: &ImportPaths) -> Result<Imported, Vec<String>> {
    let rules = match settings.get("permissions").map_or(&Value::Null, |permissions| &permissions["deny"]) {
        Value::Array(rules) => &rules[..],
        Value::Null => &[],
        _ => return Err(vec!["`permissions.deny` must be an array".into()]),
    };
    let source = Source::new(paths.output.unwrap_or(paths.file), String::new());
    let context = Context::Local { home: paths.home.map(Path::to_owned) };
    let mut reader = Reader {
        starts: Starts::of(paths),
        source,
        context,
        lanes: Vec::new(),
        globs: HashSet::new(),
        notes: Vec::new(),
    };
    for rule in rules {
        if let Err(why) = rule.as_str().ok_or("it is not a rule".into()).and_then(|rule| reader.add(rule.trim())) {
            reader
                .notes
                .push(format!("left out {}: {why}", rule.as_str().map_or_else(|| rule.to_string(), String::from)));
        }
    }
    let Reader { starts, source, context, lanes, mut notes, .. } = reader;
    if lanes.is_empty() {
        notes.push("`permissions.deny` has no rule on writing a path, so there is nothing to convert".into());
        return Err(notes);
    }
    if starts.is_for_all && lanes.iter().any(|(_, relative)| !relative.is_empty()) {
        notes.push("relative rules are for every project, so they now count anywhere in the home directory".into());
    }
    let lanes: Vec<Proposal> = lanes.into_iter().map(|(lane, _)| lane).collect();
    let mut policy = text(&lanes);
    if check(&Source::new(&source.path, policy.clone()), &context).has_errors() {
        // Claude Code lets rules overlap, and so do the paths of one lane.
        let (mut any_depth, fixed): (Vec<Proposal>, Vec<Proposal>) =
            lanes.into_iter().partition(|lane| lane.paths[0].contains("**"));
        let paths = fixed.into_iter().flat_map(|lane| lane.paths).collect();
        any_depth.insert(0, Proposal { name: "denied".into(), paths, ..Proposal::default() });
        policy = text(&any_depth);
    }
    Ok(Imported { policy, notes, may_have_bindings: false })
}

fn text(lanes: &[Proposal]) -> String {
    let mut names = Names::default();
    let statements = lanes.iter().filter(|lane| !lane.paths.is_empty()).map(|lane| lane.statement(&mut names));
    let policy = format!("{HEADING}\n{}", statements.collect::<String>());
    lane_guard_grammar::format(&policy).unwrap_or(policy)
}

struct Reader {
    starts: Starts,
    source: Source,
    context: Context,
    /// Each with its patterns, if its rule is relative to the working directory: only then can a later `!` undo it.
    lanes: Vec<(Proposal, Vec<Pattern>)>,
    globs: HashSet<String>,
    notes: Vec<String>,
}

impl Reader {
    /// The error says why it is left out.
    fn add(&mut self, rule: &str) -> Result<(), String> {
        let (tool, pattern) = rule.strip_suffix(')').and_then(|rule| rule.split_once('(')).unwrap_or((rule, ""));
        let pattern = match pattern.trim() {
            _ if READING_TOOLS.contains(&tool) => return Err("lanes guard writes, never reads".into()),
            _ if tool == "Bash" => return Err("it is about a command, and lanes are about paths".into()),
            _ if !WRITING_TOOLS.contains(&tool) => return Err("it is not about writing files".into()),
            "" | "*" => return Err("it names no path".into()),
            pattern => pattern,
        };
        let negated = pattern.strip_prefix('!');
        let glob = self.starts.glob(negated.unwrap_or(pattern));
        let patterns = lower_anywhere(&glob, &self.source, &self.context).map(|rule| rule.patterns);
        let patterns = patterns.map_err(|fault| format!("as {}, {}", quote(&glob), fault.message))?;
        if negated.is_none() {
            if self.globs.insert(glob.clone()) {
                let first = pattern.strip_prefix('/').and_then(|rest| rest.split('/').next());
                if first.is_some_and(|name| TOP_DIRECTORIES.contains(&name)) {
                    let meant = format!("if you meant the absolute path, write {tool}(/{pattern})");
                    self.notes.push(format!("{rule} stands for {}, as it does in Claude Code: {meant}", quote(&glob)));
                }
                let relative = if pattern.starts_with(['/', '~']) { Vec::new() } else { patterns };
                self.lanes.push((Proposal::for_glob(&glob), relative));
            }
            return Ok(());
        }
        // It undoes a rule for the same names. What is inside a denied directory stays denied.
        let undoes = |other: &Pattern| {
            let is_alike = |ours: &Segment| other.0.last().is_some_and(|theirs| share_a_name(ours, theirs));
            patterns.iter().any(|ours| ours.0.last().is_some_and(is_alike) && meet(ours, other))
        };
        let mut outcome = Err("it undoes no rule before it".into());
        for (lane, _) in self.lanes.iter_mut().filter(|(_, relative)| relative.iter().any(undoes)) {
            if lane.paths[0] != glob && !lane.excepts.contains(&glob) {
                lane.excepts.push(glob.clone());
            }
            outcome = Ok(());
        }
        outcome
    }
}
