//! Globs, matched against the disk.

use std::os::unix::ffi::OsStrExt;

use lane_guard_disk::{Entry, LastLink, ResolvedPath};
use lane_guard_table::Segment;

use super::{Field, Pattern};
use crate::Result;
use crate::analyser::Analyser;
use crate::quote::lossy;
use crate::state::State;
use crate::symbolic_text::{NAMES, has_hole, starts_with_anything};

const MAX_NAMES: usize = 20_000;

impl Analyser<'_> {
    pub fn expand_glob(&mut self, state: &State, field: Field, expanded: &mut Vec<String>) -> Result<()> {
        if field.globs.is_empty() || field.text == "[" || starts_with_anything(&field.text) {
            expanded.push(field.text);
            return Ok(());
        }
        self.spend(field.globs.len())?;
        let (mut paths, mut offset) = (vec![String::new()], 0);
        let mut is_at_depth = false;
        for (index, segment) in field.text.split('/').enumerate() {
            if index > 0 && !is_at_depth {
                paths.iter_mut().for_each(|path| path.push('/'));
            }
            let pattern = Pattern::new(segment, |at| field.globs.binary_search(&(offset + at)).is_ok());
            is_at_depth = matches!(segment, "**" | "***")
                && !pattern.is_literal()
                && offset + segment.len() < field.text.len()
                && self.takes_zsh_reading();
            if is_at_depth {
                self.add_directories_below(state, &mut paths, &pattern, segment == "***")?;
            } else if pattern.is_literal() || has_hole(segment) {
                paths.iter_mut().for_each(|path| path.push_str(segment));
            } else {
                let mut deeper = Vec::new();
                for directory in paths {
                    let names = self.matching_names(state, &directory, segment, &pattern)?;
                    deeper.extend(names.into_iter().map(|name| directory.clone() + &name));
                }
                paths = deeper;
            }
            offset += segment.len() + 1;
        }
        // What follows the last glob was not looked for, and bash keeps only the paths that exist.
        if field.globs.last().is_some_and(|&last| field.text[last..].contains('/')) && self.context.disk.is_complete() {
            let exists = |path: &String| {
                let barred = self.lookups.barred();
                match self.locate(state, path, LastLink::Keep) {
                    _ if self.lookups.barred() > barred => true,
                    Some(found) if path.ends_with('/') => found.entry == Entry::Directory,
                    found => found.is_some_and(|found| found.entry != Entry::Missing),
                }
            };
            paths.retain(|path| has_hole(path) || exists(path));
        }
        if paths.is_empty() {
            paths.push(field.text);
        }
        expanded.append(&mut paths);
        Ok(())
    }

    /// zsh's `**/`, and `***/`, which follows symlinks too. Each path is empty or ends in a slash.
    fn add_directories_below(
        &mut self,
        state: &State,
        paths: &mut Vec<String>,
        any_name: &Pattern,
        follows_links: bool,
    ) -> Result<()> {
        let (mut next, last) = (0, if follows_links { LastLink::Follow } else { LastLink::Keep });
        while let Some(directory) = paths.get(next).cloned() {
            next += 1;
            if has_hole(&directory) {
                continue;
            }
            for name in self.matching_names(state, &directory, "*", any_name)? {
                self.spend(1)?;
                let path = directory.clone() + &name;
                if has_hole(&name)
                    || self.locate(state, &path, last).is_some_and(|found| found.entry == Entry::Directory)
                {
                    paths.push(path + "/");
                }
            }
        }
        Ok(())
    }

    fn matching_names(
        &mut self,
        state: &State,
        directory: &str,
        segment: &str,
        pattern: &Pattern,
    ) -> Result<Vec<String>> {
        let options = state.shell.options;
        let is_listable = self.is_within_budget() && !has_hole(directory) && !(options.globstar && segment == "**");
        let found = self.locate(state, if directory.is_empty() { "." } else { directory }, LastLink::Follow);
        let names = found.filter(|_| is_listable).map(|found| self.names_in(&found.path)).transpose()?.flatten();
        let Some(mut names) = names else { return Ok(vec![NAMES.into()]) };
        self.spend(1 + names.len() * (1 + segment.len() / 64) / 4)?;
        names.retain(|name| {
            (options.dotglob || !name.starts_with('.') || segment.starts_with('.'))
                && (pattern.matches(name) || options.nocaseglob && pattern.matches_in_any_case(name))
        });
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// With no disk to look at, a directory holds what the policy says that it does.
    fn names_in(&self, directory: &ResolvedPath) -> Result<Option<Vec<String>>> {
        let (disk, table) = (self.context.disk, self.context.table);
        if disk.is_complete() {
            let listed = self.lookups.list(directory, MAX_NAMES);
            return Ok(listed.map(|names| names.iter().map(|listed| lossy(listed.name.as_bytes())).collect()));
        }
        let mut names = Vec::new();
        for root in table.roots_below(&table.place(directory.as_bytes())?) {
            if let Some(Segment::Literal(name)) = root?.rest.first() {
                names.push(lossy(name));
            }
        }
        Ok(Some(names))
    }
}
