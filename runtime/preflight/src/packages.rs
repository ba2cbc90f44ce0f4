//! The manifest and the lock file that a package manager is about to change.
//!
//! They are read off the command line. A rehearsal would download everything, and run its scripts, twice.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Entry, if_present, resolve_on_disk};
use lane_guard_enforce::fence::preflight::JudgeClient;
use lane_guard_fence::live::{Change, Launch, NewName, Rehearsal};

use crate::checker::ChangeChecker;

/// Each list has spaces between its items.
struct Manager {
    name: &'static str,
    manifest: &'static str,
    /// It makes the first if it finds none.
    locks: &'static str,
    /// Options whose value is the directory to work in, or a manifest.
    places: &'static str,
    /// Options whose value names a member of the workspace.
    members: &'static str,
    /// The other options that take the next word.
    values: &'static str,
    /// Options with which it leaves the project's two files alone, or one of them.
    spare_both: &'static str,
    spare_manifest: &'static str,
    spare_lock: &'static str,
}

const NONE: Manager = Manager {
    name: "",
    manifest: "package.json",
    locks: "",
    places: "",
    members: "",
    values: "",
    spare_both: "",
    spare_manifest: "",
    spare_lock: "",
};
const PYTHON: Manager = Manager { manifest: "pyproject.toml", ..NONE };

const MANAGERS: [Manager; 11] = [
    Manager {
        name: "npm",
        locks: "package-lock.json npm-shrinkwrap.json",
        places: "-C --prefix",
        members: "-w --workspace",
        values: "--omit --include --registry --cache --loglevel --tag --userconfig --before --install-strategy --only \
                 --cpu --os --libc --otp --preid -m --message --audit-level --save-prefix --script-shell --proxy",
        spare_both: "-g --global --location=global --no-save --save=false",
        spare_lock: "--no-package-lock --package-lock=false",
        ..NONE
    },
    Manager {
        name: "pnpm",
        locks: "pnpm-lock.yaml",
        places: "-C --dir",
        members: "-F --filter",
        values: "--registry --reporter --loglevel --store-dir",
        spare_both: "-g --global",
        spare_manifest: "--no-save",
        spare_lock: "--no-lockfile --lockfile=false",
        ..NONE
    },
    Manager {
        name: "yarn",
        locks: "yarn.lock",
        places: "--cwd",
        values: "--registry --mode --cache-folder",
        spare_lock: "--no-lockfile --pure-lockfile",
        ..NONE
    },
    Manager {
        name: "bun",
        locks: "bun.lock bun.lockb",
        places: "--cwd",
        members: "--filter",
        values: "--registry --backend --cache-dir --omit",
        spare_both: "-g --global --no-save",
        ..NONE
    },
    Manager {
        name: "cargo",
        manifest: "Cargo.toml",
        locks: "Cargo.lock",
        places: "-C --manifest-path",
        members: "-p --package",
        values: "--color --config -Z",
        spare_both: "-n --locked --frozen",
        ..NONE
    },
    Manager {
        name: "uv",
        locks: "uv.lock",
        places: "--directory --project",
        members: "--package",
        values: "--color --cache-dir --config-file",
        spare_both: "--script --locked",
        spare_lock: "--frozen",
        ..PYTHON
    },
    Manager { name: "poetry", locks: "poetry.lock", places: "-C --directory -P --project", ..PYTHON },
    Manager { name: "pdm", locks: "pdm.lock", places: "-p --project", spare_both: "-g --global", ..PYTHON },
    Manager { name: "go", manifest: "go.mod", locks: "go.sum", places: "-C", spare_both: "-n -diff -modfile", ..NONE },
    Manager {
        name: "composer",
        manifest: "composer.json",
        locks: "composer.lock",
        places: "-d --working-dir",
        spare_lock: "--no-update",
        ..NONE
    },
    Manager { name: "bundle", manifest: "Gemfile", locks: "Gemfile.lock", ..NONE },
];

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// A command line, as far as it matters here.
#[derive(Default)]
struct Line {
    operands: Vec<String>,
    /// Each by its name, and one with a value also as `NAME=VALUE`.
    options: Vec<String>,
    place: PathBuf,
    member: Option<PathBuf>,
}

impl Line {
    fn read(launch: &Launch, manager: &Manager, rest: usize) -> Line {
        let mut line = Line { place: launch.directory.clone().into(), ..Line::default() };
        let mut words = launch.arguments.iter().skip(rest).map(|word| word.to_string_lossy()).peekable();
        while let Some(word) = words.next() {
            // `cargo +nightly` chooses a toolchain.
            if !word.starts_with(['-', '+']) {
                line.operands.push(word.into());
                continue;
            }
            let (name, attached) = word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let takes_value =
                [manager.places, manager.members, manager.values, "--location"].iter().any(|list| has(list, name));
            // Not every option is listed, but a number, a path or an address is no command.
            let is_value = |next: &Cow<str>| {
                takes_value
                    || manager.name == "npm" && has("true false", next)
                    || line.operands.is_empty()
                        && !next.starts_with('-')
                        && next.contains(|letter: char| !letter.is_alphabetic() && letter != '-')
            };
            let value = attached.map(Into::into).or_else(|| words.next_if(is_value));
            match value.as_deref() {
                Some(place) if has(manager.places, name) => line.place.push(place),
                Some(member) if has(manager.members, name) => line.member = Some(member.into()),
                _ => {}
            }
            line.options.extend(value.as_ref().map(|value| format!("{name}={value}")));
            line.options.extend((value.as_deref() != Some("false")).then(|| name.to_owned()));
        }
        line
    }

    fn has_any(&self, list: &str) -> bool {
        self.options.iter().any(|option| has(list, option))
    }

    /// Whether the manifest changes, and whether the lock file does.
    fn changes(&self, manager: &str, command: &str) -> (bool, bool) {
        let operands: Vec<&str> = self.operands.iter().map(String::as_str).collect();
        match (manager, &operands[..]) {
            ("go", ["mod", "tidy"]) => (true, true),
            ("yarn", ["workspace", _, given, ..]) if *given == command => (false, true),
            ("npm", ["audit", "fix"]) => (self.has_any("-f --force"), true),
            // It names a script or a package.
            (_, [first, ..]) if *first != command => (false, false),
            ("npm", ["audit", ..]) | ("go", ["tidy", ..]) => (false, false),
            ("npm", ["link" | "ln", packages @ ..]) => {
                let saves =
                    !packages.is_empty() && self.has_any("-S --save -D --save-dev -P --save-prod -O --save-optional");
                (saves, saves)
            }
            ("pnpm" | "bun", ["update" | "up" | "upgrade", ..]) | ("go", _) => (true, true),
            (_, ["update" | "upd" | "udpate" | "up" | "u" | "upgrade" | "dedupe" | "ddp", ..]) => {
                (self.has_any("-S --save --latest") || command == "up" && manager == "yarn", true)
            }
            // Without a package, `install` follows the two files as they are.
            _ => (operands.len() > 1 || self.has_any("--path --git -r --requirements"), operands.len() > 1),
        }
    }
}

pub fn check(launch: &Launch, manager: &str, command: &str, rest: usize, client: &mut JudgeClient) -> io::Result<()> {
    let changes = changes(launch, manager, command, rest)?;
    // `go mod tidy` mostly changes nothing. go runs no code of the packages, and keeps no tree of them in the project.
    if manager == "go" && changes.iter().any(|change| client.allows(change.clone()).is_ok_and(|allows| !allows)) {
        let mut checker = ChangeChecker::new(client, manager);
        let rehearsed = Rehearsal::new().and_then(|mut rehearsal| rehearsal.run(launch.command(), &mut checker));
        if matches!(rehearsed, Ok(Some(_))) {
            let closed = checker.closed;
            return client.require(closed);
        }
    }
    client.require(changes)
}

pub fn changes(launch: &Launch, manager: &str, command: &str, rest: usize) -> io::Result<Vec<Change>> {
    let Some(manager) = MANAGERS.iter().find(|known| known.name == manager) else { return Ok(Vec::new()) };
    let mut line = Line::read(launch, manager, rest);
    if line.place.ends_with(manager.manifest) {
        line.place.pop();
    }
    let place = resolve_on_disk(&line.place).map_err(io::Error::other)?.path;
    let Some(manifest) =
        nearest(&place, manager.manifest)?.or_else(|| (manager.name == "npm").then(|| place.join(manager.manifest)))
    else {
        return Ok(Vec::new());
    };
    let project = manifest.parent().unwrap_or(&place).to_owned();
    if manager.name == "npm" {
        for setting in npm_settings(launch, &project)?.into_iter().rev() {
            if !line.options.iter().any(|option| setting_of(option) == setting_of(&setting)) {
                line.options.push(setting);
            }
        }
    }
    let (changes_manifest, changes_lock) = line.changes(manager.name, command);
    if line.has_any("-h --help --dry-run") || line.has_any(manager.spare_both) {
        return Ok(Vec::new());
    }

    let mut files = Vec::new();
    if changes_manifest && !line.has_any(manager.spare_manifest) {
        // A member can be named by its directory, and mostly is named after it.
        files.extend(match &line.member {
            Some(member) => first_present([project.join(member).join(manager.manifest)])?,
            None => Some(manifest),
        });
    }
    if (changes_lock || changes_manifest) && !line.has_any(manager.spare_lock) {
        let lock = lock_file(manager, &project)?;
        files.extend(if has("version verison", command) { first_present(lock)? } else { lock });
    }
    files.iter().map(|file| change_to(file)).collect()
}

/// A workspace has one, at its top.
fn lock_file(manager: &Manager, project: &Path) -> io::Result<Option<PathBuf>> {
    for directory in project.ancestors() {
        if directory == project || is_workspace(manager, directory)? {
            let found = first_present(manager.locks.split(' ').rev().map(|name| directory.join(name)))?;
            if found.is_some() {
                return Ok(found);
            }
        }
    }
    Ok(manager.locks.split(' ').next().map(|name| project.join(name)))
}

fn is_workspace(manager: &Manager, directory: &Path) -> io::Result<bool> {
    let mark = match manager.name {
        "pnpm" => return Ok(first_present([directory.join("pnpm-workspace.yaml")])?.is_some()),
        "npm" | "yarn" | "bun" => "\"workspaces\"",
        "cargo" => "[workspace",
        "uv" => "[tool.uv.workspace",
        _ => return Ok(false),
    };
    Ok(text_of(&directory.join(manager.manifest))?.contains(mark))
}

/// `save`, for `--no-save` or `--save=true`.
fn setting_of(option: &str) -> &str {
    let name = option.split('=').next().unwrap_or(option);
    if name == "-S" { "save" } else { name.trim_start_matches("--").trim_start_matches("no-") }
}

/// As options, of which a later one overrides an earlier.
fn npm_settings(launch: &Launch, project: &Path) -> io::Result<Vec<String>> {
    let option = |name: &str, value: &str| match (name.trim().to_lowercase().replace('_', "-"), value.trim()) {
        (name, "true") => format!("--{name}"),
        (name, value) => format!("--{name}={value}"),
    };
    let mut options = Vec::new();
    let home = launch.variables().find(|(name, _)| *name == "HOME").map(|(_, home)| Path::new(home));
    for directory in home.into_iter().chain([project]) {
        let text = text_of(&directory.join(".npmrc"))?;
        options.extend(text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| option(name, value)));
    }
    let setting = |(name, value): (&OsStr, &OsStr)| {
        Some(option(name.to_str()?.to_lowercase().strip_prefix("npm_config_")?, value.to_str()?))
    };
    Ok(options.into_iter().chain(launch.variables().filter_map(setting)).collect())
}

fn nearest(start: &Path, name: &str) -> io::Result<Option<PathBuf>> {
    first_present(start.ancestors().map(|directory| directory.join(name)))
}

fn first_present(paths: impl IntoIterator<Item = PathBuf>) -> io::Result<Option<PathBuf>> {
    for path in paths {
        if if_present(&path, path.metadata()).map_err(io::Error::other)?.is_some() {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Empty if there is no such file.
fn text_of(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&crate::contents_of(path)?.unwrap_or_default()).into_owned())
}

fn change_to(file: &Path) -> io::Result<Change> {
    let found = resolve_on_disk(file).map_err(io::Error::other)?;
    let path = found.path.as_os_str().to_owned();
    Ok(if found.entry == Entry::Missing {
        Change::Create(path, NewName::File)
    } else {
        Change::Write { path, appends: false }
    })
}
