//! Follows an `execve` to each program that it would run.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::DiskError;
use lane_guard_fence::live::{Execution, ProgramFile};
use lane_guard_table::Route;

use super::installed::{self, Installed};
use super::names::{is_interpreter, is_loader, is_named, is_shell, is_toolbox};

/// Linux reads this much of a `#!` line, and follows five of them. The loader and an interpreter can come on top.
const MAX_LINE_LENGTH: usize = 256;
const MAX_STEPS: usize = 8;
const LOADER_OPTIONS_WITH_VALUE: &str =
    "--library-path --inhibit-rpath --audit --preload --argv0 --glibc-hwcaps-prepend --glibc-hwcaps-mask";

/// A policy's routes, and the files behind them.
pub struct Routes {
    routes: Vec<Route>,
    installed: Vec<Installed>,
}

pub struct Routed {
    pub route: Route,
    /// What the gate is to run: the route's program, or an alternative such as `mawk` that was asked for by name.
    pub name: String,
    /// The file that would run, if it is known.
    pub file: Option<PathBuf>,
    /// What it would be given, after its own name.
    pub arguments: Vec<OsString>,
    /// It is named by the `#!` line of the file that was asked for.
    pub is_interpreter: bool,
}

/// The arguments of the program at hand. Most programs are let through without reading them.
struct Words<'a> {
    execution: &'a mut dyn Execution,
    read: Option<Vec<OsString>>,
    /// What `#!` lines have put in place of the first.
    front: Vec<OsString>,
}

impl Words<'_> {
    fn all(&mut self) -> io::Result<&mut Vec<OsString>> {
        let words = self.read.take().map_or_else(|| self.execution.arguments(), Ok)?;
        let words = self.read.insert(words);
        if !self.front.is_empty() || words.is_empty() {
            self.front.resize(self.front.len().max(1), OsString::new());
            words.splice(..words.len().min(1), self.front.drain(..));
        }
        Ok(words)
    }

    /// Makes the word at this index the program's name, and gives its file.
    fn run(&mut self, index: usize) -> io::Result<Option<ProgramFile>> {
        let words = self.all()?;
        words.drain(..index);
        let path = words[0].clone();
        self.execution.find(&path)
    }
}

fn last_name(path: &OsStr) -> &OsStr {
    Path::new(path).file_name().unwrap_or_default()
}

impl Routes {
    /// `search` is a value of `PATH`.
    pub fn new(routes: Vec<Route>, search: &OsStr) -> Result<Routes, DiskError> {
        let installed = if routes.is_empty() { Vec::new() } else { installed::find(&routes, search)? };
        Ok(Routes { routes, installed })
    }

    pub fn list(&self) -> &[Route] {
        &self.routes
    }

    pub fn recognise(&self, execution: &mut dyn Execution) -> io::Result<Option<Routed>> {
        let Some(mut file) = execution.program()?.filter(|file| file.is_executable) else { return Ok(None) };
        let mut words = Words { execution, read: None, front: Vec::new() };
        let mut is_interpreter = false;
        for _ in 0..MAX_STEPS {
            if let Some(route) = self.route_of(&file, &mut words)? {
                let arguments = words.all()?.split_off(1);
                let is_installed = self.installed.iter().any(|installed| installed.is_called(&file.name));
                let name = file.name.to_str().filter(|_| is_installed).unwrap_or(&route.program).to_owned();
                return Ok(Some(Routed {
                    route: route.clone(),
                    name,
                    file: Some(file.path),
                    arguments,
                    is_interpreter,
                }));
            }
            if let Some((interpreter, argument)) = first_line(&file)? {
                is_interpreter = true;
                let is_env = last_name(&interpreter) == "env";
                if let Some((route, options)) = argument.as_deref().filter(|_| is_env).and_then(|it| self.after_env(it))
                {
                    let arguments = options.into_iter().chain([file.path.into()]).chain(words.all()?.split_off(1));
                    return Ok(Some(Routed {
                        name: route.program.clone(),
                        route,
                        file: None,
                        arguments: arguments.collect(),
                        is_interpreter,
                    }));
                }
                let Some(next) = words.execution.find(&interpreter)? else { break };
                let line = [interpreter].into_iter().chain(argument).chain([file.path.into()]);
                words.front.splice(..words.front.len().min(1), line);
                file = next;
                // The script that it would run has been looked at.
                if self::is_interpreter(&file.name) && self.route_of(&file, &mut words)?.is_none() {
                    break;
                }
            } else if has_name(&file, is_loader) {
                let Some(index) = loaded_program(&mut words)? else { break };
                let Some(next) = words.run(index)? else { break };
                file = next;
            } else {
                return if has_name(&file, self::is_interpreter) {
                    self.script_of(&file, &mut words)
                } else {
                    Ok(None)
                };
            }
        }
        Ok(None)
    }

    fn named(&self, name: &OsStr) -> Option<&Route> {
        self.routes.iter().find(|route| is_named(name, &route.program))
    }

    fn route_of(&self, file: &ProgramFile, words: &mut Words) -> io::Result<Option<&Route>> {
        if let Some(route) = self.named(&file.name).or_else(|| self.named(last_name(file.path.as_ref()))) {
            return Ok(Some(route));
        }
        let mut is_shared = has_name(file, is_toolbox);
        for installed in &self.installed {
            let route = &self.routes[installed.route];
            if installed.is(file)? {
                if !installed.is_shared(&route.program)? {
                    return Ok(Some(route));
                }
                is_shared = true;
            }
        }
        if !is_shared {
            return Ok(None);
        }
        let words = words.all()?;
        // busybox takes any name that begins with its own.
        let takes_name = |name: &OsStr| is_toolbox(name) || name.as_bytes().starts_with(b"busybox");
        let index = words.iter().take_while(|word| takes_name(last_name(word))).count();
        let Some(chosen) = words.get(index).map(|word| word.as_bytes()) else { return Ok(None) };
        let chosen = chosen.strip_prefix(b"--coreutils-prog=").or(chosen.strip_prefix(b"-")).unwrap_or(chosen);
        let route = self.named(last_name(OsStr::from_bytes(chosen)));
        words.drain(..route.map_or(0, |_| index));
        Ok(route)
    }

    /// The route of the program in `#!/usr/bin/env -S NAME=value PROGRAM OPTIONS`, and those options.
    fn after_env(&self, argument: &OsStr) -> Option<(Route, Vec<OsString>)> {
        let words = argument.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let mut words = words.skip_while(|word| word.starts_with(b"-") || word.contains(&b'=')).map(OsStr::from_bytes);
        let route = self.named(last_name(words.next()?))?;
        Some((route.clone(), words.map(OsString::from).collect()))
    }

    /// A routed program that is itself a script, as in `sh /usr/bin/deploy`.
    fn script_of(&self, interpreter: &ProgramFile, words: &mut Words) -> io::Result<Option<Routed>> {
        let all = words.all()?;
        let Some(index) = (1..all.len()).find(|&index| !all[index].as_bytes().starts_with(b"-")) else {
            return Ok(None);
        };
        let only_parses = is_shell(&interpreter.name) && all[1..index].iter().any(|option| option == "-n");
        let Some(file) = words.run(index)?.filter(|_| !only_parses) else { return Ok(None) };
        for installed in &self.installed {
            let route = &self.routes[installed.route];
            if installed.is(&file)? && (is_named(&file.name, &route.program) || !installed.is_shared(&route.program)?) {
                let arguments = words.all()?.split_off(1);
                return Ok(Some(Routed {
                    name: route.program.clone(),
                    route: route.clone(),
                    file: Some(file.path),
                    arguments,
                    is_interpreter: false,
                }));
            }
        }
        Ok(None)
    }
}

fn has_name(file: &ProgramFile, test: fn(&OsStr) -> bool) -> bool {
    test(&file.name) || test(last_name(file.path.as_ref()))
}

/// The interpreter of a script, and its one argument.
fn first_line(file: &ProgramFile) -> io::Result<Option<(OsString, Option<OsString>)>> {
    let mut start = [0; MAX_LINE_LENGTH];
    let length = file.contents.as_ref().map_or(Ok(0), |contents| contents.read_at(&mut start, 0))?;
    let Some(line) = start[..length].strip_prefix(b"#!") else { return Ok(None) };
    let line = line.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default().trim_ascii();
    let (interpreter, argument) =
        line.split_at(line.iter().position(|byte| b" \t".contains(byte)).unwrap_or(line.len()));
    let argument = Some(argument.trim_ascii()).filter(|argument| !argument.is_empty());
    Ok(Some((OsStr::from_bytes(interpreter).into(), argument.map(|argument| OsStr::from_bytes(argument).into()))))
}

/// Where among the loader's arguments the program is. `None` if it only lists that program's libraries, as for `ldd`.
fn loaded_program(words: &mut Words) -> io::Result<Option<usize>> {
    let (all, mut index) = (words.all()?, 1);
    loop {
        index += match all.get(index).map(|word| word.to_str().unwrap_or_default()) {
            None | Some("--list" | "--verify") => return Ok(None),
            Some(option) if LOADER_OPTIONS_WITH_VALUE.split(' ').any(|known| known == option) => 2,
            Some(option) if option.starts_with("--") => 1,
            Some(_) => break,
        };
    }
    let lists = |variable: &OsString| variable.as_bytes().starts_with(b"LD_TRACE_LOADED_OBJECTS=");
    Ok((!words.execution.environment()?.iter().any(lists)).then_some(index))
}
