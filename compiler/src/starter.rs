//! The policy that `init` writes.

use std::collections::HashSet;

use crate::{lane_statement, name_fault};

const OPENING: &str = "\
# Agents can read everything, but cannot write in a lane until you open it:
#   lane-guard arm LANE 15m
# After an edit, run: lane-guard compile

settings {
  arm-max  60m  # the longest that a lane can be armed
  bind-ttl 24h  # the longest that a session stays bound to a lane
";

const CLOSING: &str = "
# A path covers all that is below it, and the deepest lane owns it.
# lane docs \"/srv/prod/docs\" unprotected

# An exclusion stays open inside any lane.
# exclude \"/srv/prod/tmp\", \"/srv/prod/**/*.log\"

# Tests, which `lane-guard check` runs.
# expect deny exec \"rm -rf /srv\"
# expect closed \"/srv/prod/src\"
";

/// A commented policy with a protected lane for each glob.
pub fn starter(globs: &[String]) -> String {
    let mut text = String::from(OPENING);
    text += if cfg!(target_os = "linux") { "}\n\n" } else { "  fence off  # only Linux has the fence\n}\n\n" };
    let (mut seen, mut names) = (HashSet::new(), HashSet::new());
    for glob in globs.iter().filter(|glob| seen.insert(*glob)) {
        let stem = name_for(glob);
        let mut candidates = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
        let name = candidates.find(|name| names.insert(name.clone())).unwrap_or_default();
        text += &(lane_statement(&name, glob, true, "") + "\n");
    }
    if globs.is_empty() {
        text += "# lane prod \"/srv/prod\"\n";
    }
    text += CLOSING;
    lane_guard_grammar::format(&text).unwrap_or(text)
}

/// The last name in the glob that can name a lane.
fn name_for(glob: &str) -> String {
    let name = |segment: &str| {
        let words: Vec<&str> =
            segment.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        words.join("-").to_lowercase().chars().take(32).collect::<String>()
    };
    let fallback = if glob.starts_with('~') { "home" } else { "everything" };
    glob.rsplit('/').map(name).find(|name| name_fault(name).is_none()).unwrap_or(fallback.into())
}
