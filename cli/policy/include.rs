//! `lane-guard include`.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::Args;
use lane_guard_compiler::{PROJECT_FILE_NAME, escape, name_fault, with_include};
use lane_guard_deploy::{find_pinned_key, read_policy, signed};
use lane_guard_table::Policy;
use serde_json::{Value, json};

use super::edit::{Edited, Target};
use super::report::counted;
use crate::common::Outcome;
use crate::output::refuse;
use crate::signing;

#[derive(Args)]
#[command(
    after_help = "An included file can only close more, so this also works with a key pinned.\n\nExamples:\n  lane-guard include .\n  lane-guard include ~/policies/base.lg --as team"
)]
pub struct Arguments {
    /// The file, the directory that has it as lanes.lg, or a glob
    path: PathBuf,
    /// What the names of its lanes start with [default: the file's name, or for lanes.lg its directory's]
    #[arg(long = "as", value_name = "NAME")]
    prefix: Option<String>,
    #[command(flatten)]
    target: Target,
}

pub fn run(Arguments { path, prefix, target }: Arguments) -> anyhow::Result<Outcome> {
    let (table, format, prefix) = (target.table(), target.format.format, prefix.as_deref());
    let is_glob = path.symlink_metadata().is_err()
        && path.to_str().is_some_and(|typed| typed.starts_with(['/', '~']) && typed.contains(['*', '?', '[', '{']));
    let path = if is_glob { path } else { file_for(path)? };
    let Some(file) = path.to_str().filter(|file| !file.contains(char::is_control)) else {
        return refuse("a path in a policy must be UTF-8, with no control character", format);
    };
    let glob = &if is_glob { file.into() } else { escape(file) };
    if let Some((prefix, rule)) = prefix.and_then(|prefix| Some((prefix, name_fault(prefix)?))) {
        return refuse(&format!("`{prefix}` cannot be a prefix: {rule}"), format);
    }
    if find_pinned_key(&table)?.is_some() {
        return match signed::include_locally(&table, glob, prefix)? {
            Ok(deployed) => signing::confirm(&format!("included {file}, and deployed"), deployed, &table, format),
            Err(cause) => refuse(&format!("{file} is not included: {cause:#}"), format),
        };
    }
    target.edit(|old| {
        if old.path == path {
            return Err(format!("{file} is the policy itself"));
        }
        let path = path.clone();
        Ok(Edited {
            text: with_include(old, glob, prefix),
            closes: true,
            summary: Box::new(
                move |policy| if is_glob { summary_of_glob(&path, policy) } else { summary(&path, policy) },
            ),
        })
    })
}

fn file_for(path: PathBuf) -> anyhow::Result<PathBuf> {
    let path = if path.is_dir() { path.join(PROJECT_FILE_NAME) } else { path };
    let is_file = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_file();
    anyhow::ensure!(is_file, "cannot include {}: it is not a regular file", path.display());
    Ok(read_policy(&path)?.path)
}

fn summary_of_glob(glob: &Path, policy: &Policy) -> (String, Value) {
    let files: Vec<&str> = policy.included.iter().map(|included| &*included.path).collect();
    let message = format!("included {}; the policy now includes {}", glob.display(), counted(files.len(), "file"));
    (message, json!({"glob": glob.to_string_lossy(), "files": files}))
}

fn summary(file: &Path, policy: &Policy) -> (String, Value) {
    let is_it = |path: &str| Path::new(path).canonicalize().ok() == file.canonicalize().ok();
    let number = policy.included.iter().position(|included| is_it(&included.path)).map(|at| at as u32 + 1);
    let names: Vec<&str> =
        policy.lanes.iter().filter(|lane| Some(lane.line.file) == number).map(|lane| &*lane.name).collect();
    let listed = if (1..=10).contains(&names.len()) { format!(": {}", names.join(", ")) } else { String::new() };
    let message = format!("included {}, with {}{listed}", file.display(), counted(names.len(), "lane"));
    (message, json!({"file": file.to_string_lossy(), "lanes": names}))
}
