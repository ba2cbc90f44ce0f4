//! Folds other files' lanes, exclusions and `expect` lines into a policy.

mod files;
mod lines;

use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lane_guard_grammar::parse;
use lane_guard_table::{IncludedFile, Lane, LaneKind, PathRule, Pattern, SourceLine};

pub use self::lines::{only_includes, with_include};
use crate::checks::Draft;
use crate::checks::expect::Expectations;
use crate::lower::{Lowering, WrittenInclude};
use crate::{Code, Context, Finding, Site, Source, literal_path, literal_rule, name_fault};

/// A file of this name is known by its directory's.
pub const PROJECT_FILE_NAME: &str = "lanes.lg";
const MAX_FILES: usize = 10_000;

/// A file that is to be included.
struct Wanted<'i> {
    /// Where its relative paths start from.
    path: PathBuf,
    /// Where its text is.
    read_from: PathBuf,
    by: &'i WrittenInclude,
}

/// The number of the first lane with each name, and of the first included file with each prefix.
struct Names {
    lanes: HashMap<String, usize>,
    prefixes: HashMap<String, usize>,
}

/// What the names of a file's lanes start with, unless `as` says. A name has no room for some characters.
fn default_prefix(file: &Path) -> String {
    let name =
        if file.ends_with(PROJECT_FILE_NAME) { file.parent().and_then(Path::file_name) } else { file.file_stem() };
    let name = name.unwrap_or_default().to_string_lossy();
    let name = name.replace(|character: char| !character.is_alphanumeric() && !"-_.".contains(character), "-");
    let name = name.trim_start_matches(|character: char| !character.is_alphanumeric());
    if name_fault(name).is_none() { name.into() } else { "included".into() }
}

impl Draft {
    pub fn include(&mut self, includes: Vec<WrittenInclude>, policy: &Source, context: &Context) {
        let is_portable = matches!(context, Context::Portable);
        let (includes, deferred): (Vec<_>, Vec<_>) =
            includes.into_iter().partition(|include| include.is_relative || !is_portable);
        self.checked.policy.deferred.extend(deferred.into_iter().map(|written| written.include));
        if includes.is_empty() {
            return;
        }
        self.checked.spans.pad(&self.checked.policy);
        let lanes = self.checked.policy.lanes.iter().enumerate();
        let files = self.checked.policy.included.iter().enumerate().rev();
        let mut names = Names {
            lanes: lanes.map(|(number, lane)| (lane.name.clone(), number)).collect(),
            prefixes: files.map(|(number, file)| (file.prefix.clone(), number)).collect(),
        };
        for wanted in self.find(&includes, policy) {
            match read(&wanted.read_from) {
                Ok(mut source) => {
                    if wanted.path != wanted.read_from {
                        source.move_to(&wanted.path);
                    }
                    // Findings name it as the user would, from where they named the policy.
                    let beside = policy.path.parent().and_then(|directory| wanted.path.strip_prefix(directory).ok());
                    if let Some(beside) = beside.filter(|_| wanted.by.is_relative) {
                        source.name = Path::new(&policy.name).with_file_name(beside).display().to_string();
                    }
                    self.fold(source, &wanted, context, &mut names);
                }
                Err(cause) => self.refuse(wanted.by, format!("cannot include {}: {cause}", wanted.read_from.display())),
            }
        }
    }

    fn refuse(&mut self, include: &WrittenInclude, message: String) {
        self.is_whole = false;
        let help = "without it its lanes would be open: repair the file, or change this line";
        self.checked.findings.push(Finding::new(Code::BadInclude, include.site, message).help(help));
    }

    /// Each file once, and never the policy itself. Of several lines that find a file, one with `as` counts.
    fn find<'i>(&mut self, includes: &'i [WrittenInclude], policy: &Source) -> Vec<Wanted<'i>> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut wanted: BTreeMap<PathBuf, Wanted> = BTreeMap::new();
        for by in includes {
            for pattern in &by.include.files.patterns {
                let literal = literal_path(&pattern.0).map(|path| PathBuf::from(std::ffi::OsStr::from_bytes(&path)));
                let found = match found_by(pattern, by, policy) {
                    Ok(found) => found,
                    Err(cause) => {
                        self.refuse(by, format!("cannot look for the files to include: {cause}"));
                        continue;
                    }
                };
                match literal.filter(|_| found.is_empty()) {
                    Some(path) => self.refuse(by, format!("cannot include {}: there is no such file", path.display())),
                    None if found.is_empty() => self.checked.findings.push(
                        Finding::new(Code::EmptyInclude, by.site, "this matches no file")
                            .help("a file that matches it later counts from the next `lane-guard compile`"),
                    ),
                    None => {}
                }
                for file in found {
                    let replaces = |known: &Wanted| known.by.include.prefix.is_none() && by.include.prefix.is_some();
                    let key = real(&file.path);
                    if let Some(known) = wanted.get(&key)
                        && let (Some(first), Some(second)) = (&known.by.include.prefix, &by.include.prefix)
                        && first != second
                    {
                        let message = format!("{} is included as `{first}` and as `{second}`", file.path.display());
                        let finding = Finding::new(Code::DuplicateName, by.site, message);
                        let finding = finding.related(known.by.site, "first included here");
                        self.checked.findings.push(finding.help("a file has one prefix: change or remove one line"));
                    }
                    if wanted.get(&key).is_none_or(replaces) {
                        wanted.insert(key, file);
                    }
                }
            }
        }
        wanted.remove(&real(&policy.path));
        if let Some(excess) = wanted.values().nth(MAX_FILES) {
            self.refuse(excess.by, format!("a policy can include at most {MAX_FILES} files"));
            return Vec::new();
        }
        wanted.into_values().collect()
    }

    fn fold(&mut self, mut source: Source, wanted: &Wanted, context: &Context, names: &mut Names) {
        let Names { lanes: names, prefixes } = names;
        let checked = &mut self.checked;
        let file = checked.included.len() as u32 + 1;
        source.file = file;
        let prefix = wanted.by.include.prefix.clone().unwrap_or_else(|| default_prefix(&wanted.path));
        let (tree, errors) = parse(source.text());
        let errors = errors.into_iter().map(Finding::from).collect();
        let mut lowering = Lowering::of_included(&source, context, &tree, errors, &checked.policy.settings);
        self.expectations.append(Expectations::lower(&tree.expectations, &mut lowering));
        self.is_whole &= lowering.is_whole;
        self.is_too_large |= lowering.is_past_its_limit();
        let Lowering { policy: mut folded, mut spans, findings, .. } = lowering;
        checked.findings.extend(findings.into_iter().map(|finding| finding.in_file(file)));

        let is_here = matches!(context, Context::Local { .. });
        // Only files that `as` has put together may share a prefix.
        let same_prefix = prefixes.get(&prefix).copied();
        prefixes.entry(prefix.clone()).or_insert(checked.policy.included.len());
        let same_name = names.get(&prefix).copied();
        let is_taken = match same_prefix {
            Some(_) => wanted.by.include.prefix.is_none(),
            None => same_name.is_some(),
        };
        if is_taken {
            let holder = same_prefix.map_or(format!("a lane is named `{prefix}` already"), |other| {
                format!("{} has it already", checked.policy.included[other].path)
            });
            let message = format!("{} would get the prefix `{prefix}`, but {holder}", source.name);
            let mut finding = Finding::new(Code::DuplicateName, wanted.by.site, message);
            if let Some(lane) = same_name.filter(|_| same_prefix.is_none()) {
                finding = finding.related(&checked.policy.lanes[lane].line, "named here");
            }
            let line = format!(
                "include {} as NAME",
                lane_guard_grammar::quote(&crate::escape(&source.path.to_string_lossy()))
            );
            checked.findings.push(finding.help(format!("give it another, on a line of its own: {line}")));
        }
        // The file of a signed table is on no machine that the table guards.
        if is_here && !is_taken {
            let line = SourceLine { file: 0, ..wanted.by.include.files.line.clone() };
            let rule = PathRule { line: line.clone(), ..literal_rule(&source.path) };
            let number = *names.entry(prefix.clone()).or_insert(checked.policy.lanes.len());
            if number == checked.policy.lanes.len() {
                let (name, description) = (prefix.clone(), "an included policy".into());
                let (arm_max_seconds, kind) = (checked.policy.settings.arm_max_seconds, LaneKind::IncludedFile);
                checked.policy.lanes.push(Lane {
                    name,
                    description,
                    protected: true,
                    arm_max_seconds,
                    line,
                    kind,
                    ..Lane::default()
                });
                checked.spans.pad(&checked.policy);
            }
            checked.policy.lanes[number].paths.push(rule);
        }
        for mut lane in folded.lanes {
            lane.name = format!("{prefix}/{}", lane.name);
            let first = *names.entry(lane.name.clone()).or_insert(checked.policy.lanes.len());
            if let Some(first) = checked.policy.lanes.get(first).filter(|first| first.line.file != file && !is_taken) {
                let finding =
                    Finding::new(Code::DuplicateName, &lane.line, format!("two lanes are named `{}`", lane.name));
                let finding = finding.label("named again here").related(Site::from(&first.line), "first named here");
                checked.findings.push(finding.help("rename one, or give the two files a prefix each"));
            }
            checked.policy.lanes.push(lane);
        }
        checked.policy.exclusions.append(&mut folded.exclusions);
        checked.spans.lane_paths.append(&mut spans.lane_paths);
        checked.spans.excepts.append(&mut spans.excepts);
        checked.spans.exclusions.append(&mut spans.exclusions);

        // The same text must give the same signed table wherever it is kept.
        let path = if is_here { &source.path } else { Path::new(source.path.file_name().unwrap_or_default()) };
        checked.policy.included.push(IncludedFile {
            path: path.to_string_lossy().into(),
            digest: source.digest(),
            prefix,
        });
        drop(tree);
        checked.included.push(source);
    }
}

/// A policy that is only taken to be where it is brings the files that are beside it, if there are any.
fn found_by<'i>(pattern: &Pattern, by: &'i WrittenInclude, policy: &Source) -> Result<Vec<Wanted<'i>>, String> {
    let directories = policy.path.parent().zip(policy.former_path.as_deref().and_then(Path::parent));
    if let Some((now, former)) = directories.filter(|_| by.is_relative) {
        let [from, to] = [now, former].map(|directory| Pattern::literal(directory.as_os_str().as_bytes()).0);
        let moved = pattern.0.strip_prefix(&from[..]).map(|rest| Pattern([&to, rest].concat()));
        let found = moved.map_or(Ok(Vec::new()), |moved| files::matching(&moved))?;
        if !found.is_empty() {
            let path = |read_from: &Path| now.join(read_from.strip_prefix(former).unwrap_or(read_from));
            return Ok(found.into_iter().map(|read_from| Wanted { path: path(&read_from), read_from, by }).collect());
        }
    }
    Ok(files::matching(pattern)?.into_iter().map(|path| Wanted { read_from: path.clone(), path, by }).collect())
}

/// An agent may have put anything there, and reading a pipe would never end.
fn read(path: &Path) -> std::io::Result<Source> {
    match path.metadata()? {
        found if found.is_file() => Source::read(path),
        found if found.is_dir() => {
            Err(std::io::Error::other(format!("it is a directory; name a file, such as its {PROJECT_FILE_NAME}")))
        }
        _ => Err(std::io::Error::other("it is not a regular file")),
    }
}
