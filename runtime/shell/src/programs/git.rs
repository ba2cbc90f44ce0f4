//! Finds the repository that a git command writes.

use std::path::Path;

use lane_guard_disk::{Entry, LastLink, ResolvedPath};
use lane_guard_table::{Role, WriteKind};

use super::transfer::remote;
use super::uses::Run;
use crate::Result;
use crate::analyser::Analyser;
use crate::overlay::NewEntry;
use crate::quote::lossy;
use crate::state::State;
use crate::symbolic_text::{file_name, has_hole};

const MAX_CONFIGURATION_LENGTH: u64 = 64 << 10;

pub struct Repository {
    pub git_directory: String,
    /// `None` if it is bare.
    pub work_tree: Option<String>,
}

/// Whether `git -c` with this setting can neither run a program nor change where git writes.
pub fn is_inert_setting(setting: &str) -> bool {
    let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
    let key = key.to_ascii_lowercase();
    let is_inert_section =
        |(section, _)| matches!(section, "advice" | "color" | "column" | "grep" | "safe" | "status" | "user");
    !has_hole(&key)
        && (key.split_once('.').is_none_or(is_inert_section)
            || matches!(key.as_str(), "core.quotepath" | "core.abbrev" | "log.date" | "log.decorate" | "diff.noprefix")
            || key == "core.pager" && matches!(value, "" | "cat"))
}

pub fn exported_settings(state: &State) -> Vec<String> {
    let is_setting = |name: &str| ["GIT_", "npm_config_", "NPM_CONFIG_"].iter().any(|start| name.starts_with(start));
    let exported = state.shell.variables.iter().filter(|(name, variable)| variable.is_exported && is_setting(name));
    exported.filter_map(|(name, variable)| Some(format!("{name}={}", variable.values.first()?))).collect()
}

impl Analyser<'_> {
    /// The repository that holds a path, looking upward as git does.
    pub fn repository(&self, state: &State, path: &str) -> Option<Repository> {
        let start = self.locate(state, path, LastLink::Follow)?.path;
        let exists = |path: &Path| self.entry(state, path) != Entry::Missing;
        std::iter::successors(Some(start), ResolvedPath::directory).find_map(|directory| {
            let (text, marker) = (lossy(directory.as_bytes()), directory.join(".git"));
            if exists(&marker) {
                // In a linked work tree or a submodule, `.git` is a file that says where the rest is.
                let pointer = self.lookups.read(&marker, MAX_CONFIGURATION_LENGTH);
                let target =
                    pointer.as_deref().and_then(|pointer| pointer.strip_prefix("gitdir:")).map_or(".git", str::trim);
                let git_directory =
                    if target.starts_with('/') { target.to_owned() } else { format!("{text}/{target}") };
                return Some(Repository { git_directory, work_tree: Some(text) });
            }
            (exists(&directory.join("HEAD")) && exists(&directory.join("objects")))
                .then_some(Repository { git_directory: text, work_tree: None })
        })
    }

    pub fn write_repository(&mut self, run: &Run, role: Role, value: &str, state: &mut State) -> Result<()> {
        let given = |role: Role, variable: &str| {
            let set =
                state.shell.variables.get(variable).filter(|set| set.is_exported).and_then(|set| set.values.first());
            run.values(role).last().map(str::to_owned).or(set.map(ToString::to_string))
        };
        let found = self.repository(state, if role == Role::Pushes { "." } else { value });
        let (git_directory, work_tree) = match (given(Role::GitDir, "GIT_DIR"), found) {
            (Some(git_directory), _) => (git_directory, Some(".".to_owned())),
            (None, Some(found)) => (found.git_directory, found.work_tree),
            (None, _) => (".".to_owned(), None),
        };
        let places = match role {
            Role::Clones => vec![
                file_name(file_name(value.trim_end_matches("/.git")).rsplit(':').next().unwrap_or(value))
                    .trim_end_matches(".git")
                    .to_owned(),
            ],
            Role::Pushes => self.local_remote(state, value, &git_directory).into_iter().collect(),
            _ => vec![git_directory],
        };
        // These inherit the effect of `git stash`.
        let keeps_work_tree =
            matches!(run.writer.name.strip_prefix("git stash "), Some("drop" | "clear" | "create" | "store"));
        let named = given(Role::WorkTree, "GIT_WORK_TREE");
        let (is_found, work_tree) = (named.is_none(), named.or(work_tree));
        for place in places {
            self.write(state, &place, WriteKind::Inside, &run.writer)?;
            if role == Role::Clones {
                self.note_new_repository(&place, state)?;
            }
        }
        if let Some(work_tree) = work_tree.filter(|_| role == Role::ChecksOut && !keeps_work_tree) {
            let first = self.found.writes.len();
            self.write(state, &work_tree, WriteKind::Inside, &run.writer)?;
            self.found.work_trees.extend((first..self.found.writes.len()).filter(|_| is_found));
        }
        Ok(())
    }

    /// Later git commands in this directory will not look further up.
    pub fn note_new_repository(&mut self, path: &str, state: &mut State) -> Result<()> {
        let marker =
            self.locate(state, &format!("{path}/.git"), LastLink::Follow).filter(|found| found.entry == Entry::Missing);
        marker.map_or(Ok(()), |marker| self.remember(state, &marker, NewEntry::Directory))
    }

    /// The directory on this machine that a remote's name or address stands for.
    fn local_remote(&self, state: &State, name: &str, git_directory: &str) -> Option<String> {
        let file = self.locate(state, &format!("{git_directory}/config"), LastLink::Follow);
        let configuration =
            file.and_then(|file| self.lookups.read(&file.path, MAX_CONFIGURATION_LENGTH)).unwrap_or_default();
        let section = configuration.split('[').find_map(|section| section.strip_prefix(&format!("remote \"{name}\"]")));
        let setting =
            |key: &str| section?.lines().find_map(|line| line.trim().strip_prefix(key)?.trim_start().strip_prefix('='));
        let address = setting("pushurl").or_else(|| setting("url")).map_or(name, str::trim);
        let path = address.strip_prefix("file://").or(remote(address).is_none().then_some(address))?;
        let git_directory = format!("{path}/.git");
        match self.is_directory(state, &git_directory) {
            true => Some(git_directory),
            false => (path.contains('/') || has_hole(path) || self.is_directory(state, path)).then(|| path.to_owned()),
        }
    }
}
