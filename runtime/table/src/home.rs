//! `~` in a signed table, which means the home directory of each machine that it is deployed on.

use std::path::Path;

use crate::{PathRule, Pattern, Policy, UNFITTED_HOME};

impl Policy {
    pub(crate) fn mentions_home(&self) -> bool {
        self.clone().fit_home(UNFITTED_HOME, UNFITTED_HOME)
    }

    /// Puts a home directory, given as a path and as a glob, in the place of `~`. False if there was none.
    pub fn fit_home(&mut self, home: &str, home_glob: &str) -> bool {
        let mut has_fitted = false;
        let mut fit = |path: &mut String, home: &str| {
            if Path::new(path).starts_with(UNFITTED_HOME) {
                let rest = &path[UNFITTED_HOME.len()..];
                *path = [if rest.is_empty() { home } else { home.trim_end_matches('/') }, rest].concat();
                has_fitted = true;
            }
        };
        let lanes = self.lanes.iter_mut().flat_map(|lane| lane.paths.iter_mut().chain(&mut lane.excepts));
        let deferred = self.deferred.iter_mut().map(|include| &mut include.files);
        for PathRule { glob, patterns, .. } in lanes.chain(&mut self.exclusions).chain(&mut self.own).chain(deferred) {
            fit(glob, home_glob);
            for pattern in patterns.iter_mut().filter(|pattern| pattern.starts_at_home()) {
                pattern.0.splice(..1, Pattern::literal(home.as_bytes()).0);
            }
        }
        let gates = self.gates.iter_mut().flat_map(|gate| [&mut gate.token_file, &mut gate.ca_file]);
        let files = gates.chain(self.unfenced.iter_mut().map(|unfenced| &mut unfenced.path)).flatten();
        files.chain([&mut self.settings.state_dir]).for_each(|path| fit(path, home));
        has_fitted
    }
}
