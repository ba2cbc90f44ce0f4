//! Finds the routed programs of a command line, and writes the line again with calls to the gate in their place.

use std::ffi::{OsStr, OsString};
use std::io;

use lane_guard_enforce::routes::{Routed, Routes, is_named};
use lane_guard_fence::live::{Execution, ProgramFile};
use lane_guard_shell::{Analysis, Program, has_hole, quote};
use lane_guard_table::{Gate, GateLanguage, Route};

use super::advice::{Remedy, RoutedCommand, Surrounding, client, refusal, words_for_gate};
use super::operands::is_assignment;
use crate::Refusal;
use crate::decide::{Case, Outcome};
use crate::exec::locate;
use crate::refusal::shown;

/// Each try at rewriting a line reads it again.
const MAX_TRIES: usize = 32;

/// `analyse` reads another line as this one was read.
pub fn check_routes(
    case: &Case,
    line: &str,
    analysis: &Analysis,
    analyse: &dyn Fn(&str) -> Option<Analysis>,
) -> Outcome<()> {
    let list = case.judge.table.routes()?;
    if list.is_empty() {
        return Ok(());
    }
    let search = (case.surroundings.environment)("PATH");
    let is_real = case.surroundings.table.is_some();
    let routes = is_real.then(|| Routes::new(list.to_vec(), search.as_deref().unwrap_or_default().as_ref()));
    let finder = RouteFinder { case, list, routes: routes.transpose()?, analyse };
    let found = finder.routed_in(analysis)?;
    let Some((_, first)) = found.first() else { return Ok(()) };
    let route = first.route.clone();
    Err(refusal(&route, finder.remedy(line, analysis, found, &client(case.surroundings.table, search))?))
}

struct RouteFinder<'a, 'j> {
    case: &'a Case<'a, 'j>,
    list: &'a [Route],
    /// `None` if the decision is not for this machine, so that only names count.
    routes: Option<Routes>,
    analyse: &'a dyn Fn(&str) -> Option<Analysis>,
}

/// Each with its index among the line's programs.
type Found = Vec<(usize, Routed)>;

impl RouteFinder<'_, '_> {
    fn routed_in(&self, analysis: &Analysis) -> Outcome<Found> {
        let mut found = Found::new();
        for (index, program) in analysis.programs.iter().enumerate().filter(|(_, program)| !program.in_script) {
            found.extend(self.recognise(program)?.map(|routed| (index, routed)));
        }
        Ok(found)
    }

    fn recognise(&self, program: &Program) -> Outcome<Option<Routed>> {
        // It counts even if it is not installed.
        if let Some(route) = self.list.iter().find(|route| is_named(program.file_name().as_ref(), &route.program)) {
            let arguments = program.words.iter().skip(1).map(OsString::from).collect();
            return Ok(Some(Routed {
                route: route.clone(),
                name: route.program.clone(),
                file: None,
                arguments,
                is_interpreter: false,
            }));
        }
        let Some(routes) = &self.routes else { return Ok(None) };
        let routed = routes.recognise(&mut TypedProgram { case: self.case, program });
        let routed = routed.map_err(|cause| Refusal::fault(shown(&cause.to_string())))?;
        // The owner trusts an unfenced program, whatever it is written in.
        let is_unfenced = self.case.judge.table.unfenced()?.iter().any(|rule| rule.program == program.file_name());
        Ok(routed.filter(|routed| !(routed.is_interpreter && is_unfenced)))
    }

    fn remedy(&self, line: &str, analysis: &Analysis, mut found: Found, client: &str) -> Outcome<Remedy> {
        let gates = self.case.judge.table.gates()?;
        let (mut line, mut rewritten, mut tries) = (line.to_owned(), None, MAX_TRIES);
        'programs: while let Some((index, routed)) = found.first() {
            let analysis = rewritten.as_ref().unwrap_or(analysis);
            let program = &analysis.programs[*index];
            if let Some(write) = analysis.writes.iter().find(|write| write.certain && *write.by == *program.file_name())
            {
                let path = shown(&write.target.path.to_string_lossy());
                return Ok(Remedy::None(format!("it would write {path}, and a job's files stay at the gate")));
            }
            let gate = gates.iter().find(|gate| gate.name == routed.route.gate);
            let part = RoutedCommand {
                route: &routed.route,
                language: gate.map_or(GateLanguage::Bash, |gate| gate.language),
                words: words_for_gate(routed),
                directory: program.directory.as_deref(),
                has_input: program.has_input,
            };
            let is_followed = index + 1 < analysis.programs.len() || !analysis.writes.is_empty();
            let prefix = |around: &Surrounding| part.prefix(client, self.case.surroundings.disk, around);
            let plain = match prefix(&Surrounding { is_captured: is_followed, ..Surrounding::default() }) {
                Ok(prefix) => prefix,
                Err(why) => return Ok(Remedy::None(why)),
            };
            // A script's interpreter goes before it, and the loader and busybox give way to the program.
            let (typed, known) = (program.words.len().max(1), part.words.len());
            let head = &part.words[..known.saturating_sub(typed - usize::from(!routed.is_interpreter)).max(1)];
            let head: String = head.iter().flat_map(|word| [" ".into(), quote(word)]).collect();
            let name = match typed > known {
                true => program.words[..=typed - known].join(" "),
                false => program.name.to_string(),
            };
            for (start, _) in line.match_indices(&name).filter(|_| line.len() <= Gate::MAX_CODE_LENGTH) {
                let (before, after) = (&line[..start], &line[start + name.len()..]);
                if tries == 0 || !is_word(before, after) {
                    continue;
                }
                tries -= 1;
                let prefix = prefix(&surrounding(before, after, is_followed)).unwrap_or_default();
                let script = if routed.is_interpreter { format!(" {name}") } else { String::new() };
                let candidate = [before, &prefix, &head, &script, after].concat();
                let Some(again) = (self.analyse)(&candidate) else { continue };
                let left = self.routed_in(&again)?;
                if left.len() < found.len() && calls_to_client(&again) > calls_to_client(analysis) {
                    (line, rewritten, found) = (candidate, Some(again), left);
                    continue 'programs;
                }
            }
            let is_known = !program.words.is_empty() && !part.words.iter().any(|word| has_hole(word));
            return Ok(part.call(&plain).filter(|_| is_known).map_or(Remedy::Prefix(plain), Remedy::PartialCall));
        }
        Ok(Remedy::Call(line))
    }
}

fn is_word(before: &str, after: &str) -> bool {
    let is_edge = |character: Option<char>| character.is_none_or(|it| it.is_whitespace() || ";&|()<>`'\"".contains(it));
    is_edge(before.chars().next_back()) && is_edge(after.chars().next())
}

/// Of the command between these.
fn surrounding<'a>(before: &'a str, after: &str, is_followed: bool) -> Surrounding<'a> {
    let unquoted = String::from_iter(after.split('\'').step_by(2));
    let is_redirected = unquoted.replace("||", "").replace("2>&1", "").contains(['|', '>']);
    // Any of them may be exported, and the client skips those that are not.
    let assignments = before.split([' ', '\t', '\n', ';', '&', '|', '(']).filter(|word| is_assignment(word));
    let names = assignments.filter_map(|word| word.split('=').next()).filter(|name| !matches!(*name, "PATH" | "HOME"));
    Surrounding {
        is_captured: is_followed || is_redirected || before.contains(['(', '`']),
        joins_streams: ["2>&1", "&>", "|&"].iter().any(|sign| unquoted.contains(sign)),
        variables: names.collect(),
    }
}

fn calls_to_client(analysis: &Analysis) -> usize {
    analysis.programs.iter().filter(|program| matches!(program.file_name(), "airlock" | "lane-guard")).count()
}

/// A program as the line would start it.
struct TypedProgram<'a, 'j> {
    case: &'a Case<'a, 'j>,
    program: &'a Program,
}

impl TypedProgram<'_, '_> {
    fn open(&self, name: &str) -> io::Result<Option<ProgramFile>> {
        let Some(real) = locate(self.case, name, self.program.directory.as_ref()) else { return Ok(None) };
        ProgramFile::open(name.as_ref(), real.to_path_buf(), &real)
    }
}

impl Execution for TypedProgram<'_, '_> {
    fn program(&mut self) -> io::Result<Option<ProgramFile>> {
        self.open(&self.program.name)
    }

    fn find(&mut self, path: &OsStr) -> io::Result<Option<ProgramFile>> {
        let path = path.to_string_lossy();
        self.open(&if path.contains('/') { path.into_owned() } else { format!("./{path}") })
    }

    fn arguments(&mut self) -> io::Result<Vec<OsString>> {
        let rest = self.program.words.iter().skip(1).map(OsString::from);
        Ok([OsString::from(&*self.program.name)].into_iter().chain(rest).collect())
    }

    fn environment(&mut self) -> io::Result<Vec<OsString>> {
        Ok(Vec::new())
    }
}
