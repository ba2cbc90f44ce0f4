//! A package manager's line is taken to change at most a manifest and a lock file, and nothing in a dry run.
//!
//! An input is the line, and after it the project's `.npmrc`.

use std::path::Path;

use lane_guard_enforce::fence::preflight::CheckedProgram;
use lane_guard_fence::live::{Change, Launch};
use lane_guard_preflight::packages::changes;

use crate::scratch::{leads_outside, put, root};
use crate::seeds_of;

const MANIFESTS: [&str; 6] = ["package.json", "Cargo.toml", "pyproject.toml", "go.mod", "composer.json", "Gemfile"];

thread_local! {
    static PROJECT: () = for name in MANIFESTS {
        put(Path::new("project").join(name), "\"workspaces\" [workspace [tool.uv.workspace");
        put(Path::new("project/member").join(name), "");
    };
}

pub fn run(input: &[u8]) -> bool {
    let Some(text) = str::from_utf8(input).ok().filter(|text| !leads_outside(text)) else { return false };
    let (line, settings) = text.split_once('\n').unwrap_or((text, ""));
    PROJECT.with(|()| put("project/.npmrc", settings));
    let arguments: Vec<_> = line.split(' ').map(Into::into).collect();
    let (name, directory) = (Clone::clone(&arguments[0]), root().join("project").into());
    let mut launch = Launch { file: Clone::clone(&name), name, arguments, environment: Vec::new(), directory };
    let Some(CheckedProgram::Packages { manager, command, rest }) = CheckedProgram::of(&launch) else { return false };
    let Ok(found) = changes(&launch, manager, command, rest) else { return false };
    let is_manifest = |change: &&Change| {
        let (Change::Create(path, _) | Change::Write { path, .. }) = change else { panic!("{change:?}") };
        let name = Path::new(path).file_name().unwrap().to_str().unwrap();
        assert!(MANIFESTS.contains(&name) || name.contains("lock") || name == "go.sum", "{change:?}");
        MANIFESTS.contains(&name)
    };
    let manifests = found.iter().filter(is_manifest).count();
    assert!(manifests <= 1 && found.len() - manifests <= 1, "{found:?}");
    launch.arguments.insert(rest, "--dry-run=true".into());
    assert_eq!(changes(&launch, manager, command, rest).unwrap(), []);
    !found.is_empty()
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "npm install -D a@1 --workspace member --loglevel warn",
        "npm --prefix=member audit fix --force\nsave=true\npackage_lock = false",
        "node a/npm-cli.js link a --save true",
        "pnpm -F member update --latest --no-lockfile",
        "yarn workspace member add a",
        "bun add --cwd member a",
        "cargo +nightly add --manifest-path member/Cargo.toml --path a",
        "uv --directory member add -r a --frozen",
        "go -C member mod tidy",
        "composer -d member require a/b --no-update",
        "bundle update",
        "git -C a -c b=c stash pop",
    ])
}
