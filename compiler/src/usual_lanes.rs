//! The lanes that most people want, as far as this machine has what they guard.

use std::io;
use std::path::Path;

use lane_guard_disk::{Disk, Entry, RealDisk, unless_barred};

use crate::{Proposal, escape};

pub const USUAL_NAMES: [&str; 5] = ["keys", "shell", "env", "hooks", "ci"];

/// Each with what its programs must go on writing there.
const KEYS: [(&str, &[&str]); 6] = [
    (".ssh", &["known_hosts*"]),
    (".gnupg", &["{S.*,random_seed}", "**/{.#*,*.lock}"]),
    (".aws", &["{cli,sso}"]),
    (".kube", &["{cache,http-cache}"]),
    (".netrc", &[]),
    (".git-credentials", &[]),
];
/// One that is missing would be read as soon as it was made. They become one glob, which `compile` takes to exist.
const START_UP_FILES: [&str; 15] = [
    "profile",
    "bashrc",
    "bash_profile",
    "bash_login",
    "bash_logout",
    "bash_aliases",
    "zshenv",
    "zprofile",
    "zshrc",
    "zlogin",
    "zlogout",
    "gitconfig",
    "config/git/config",
    "config/fish/config.fish",
    "config/fish/conf.d",
];
const PROJECT_DIRECTORIES: [&str; 10] =
    ["src", "code", "dev", "git", "projects", "Projects", "repos", "work", "workspace", "Developer"];

/// Those that are found, in the order of [`USUAL_NAMES`].
pub fn usual_lanes(home: &Path, working_directory: &Path) -> io::Result<Vec<Proposal>> {
    let exists = |path: &Path| {
        Ok::<_, io::Error>(unless_barred(RealDisk.entry(path))?.is_some_and(|entry| entry != Entry::Missing))
    };
    let mut keys = proposal("keys", "Keys and cloud credentials");
    for (name, caches) in KEYS {
        if exists(&home.join(name))? {
            keys.paths.push(format!("~/{name}"));
            keys.excepts.extend(caches.iter().map(|cache| format!("~/{name}/{cache}")));
        }
    }
    let mut shell = proposal("shell", "What is written here runs in my next shell");
    for name in START_UP_FILES {
        if exists(&home.join(format!(".{name}")))? {
            shell.paths = vec![format!("~/.{{{}}}", START_UP_FILES.join(","))];
        }
    }

    let mut projects = Vec::new();
    for name in PROJECT_DIRECTORIES {
        // A volume that ignores letter case has both spellings.
        let real = exists(&home.join(name))?.then(|| home.join(name).canonicalize()).and_then(Result::ok);
        if let Some(real) = real.filter(|real| projects.iter().all(|(known, _)| known != real)) {
            projects.push((real, format!("~/{name}")));
        }
    }
    for directory in working_directory.ancestors().take_while(|directory| !home.starts_with(directory)) {
        if exists(&directory.join(".git"))? && !projects.iter().any(|(known, _)| directory.starts_with(known)) {
            projects.extend(directory.to_str().map(|path| (directory.to_owned(), escape(path))));
            break;
        }
    }
    let below = |tails: &[&str]| {
        projects.iter().flat_map(|(_, top)| tails.iter().map(move |tail| format!("{top}/**/{tail}"))).collect()
    };
    let at_any_depth =
        |lane, paths: &[&str], excepts: &[&str]| Proposal { paths: below(paths), excepts: below(excepts), ..lane };
    let lanes = [
        keys,
        shell,
        at_any_depth(
            proposal("env", "Secrets in .env files"),
            &["{.env,.env.*}"],
            &[".env.{example,sample,template}", "node_modules"],
        ),
        // The directory and its samples stay open, so that `git init` works anywhere.
        at_any_depth(
            proposal("hooks", "Git runs these outside the fence"),
            &[".git/hooks/*"],
            &[".git/hooks/*.sample"],
        ),
        at_any_depth(
            proposal("ci", "CI runs these with the repository's secrets"),
            &["{.github/workflows,.gitlab-ci.yml,.circleci}"],
            &["node_modules"],
        ),
    ];
    Ok(lanes.into_iter().filter(|lane| !lane.paths.is_empty()).collect())
}

fn proposal(name: &str, description: &'static str) -> Proposal {
    Proposal { name: name.into(), description, ..Proposal::default() }
}
