//! The policy that `init` writes.

use std::collections::HashMap;

use lane_guard_grammar::quote;

use crate::name_fault;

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

# Names at any depth, and a directory that can only be added to.
# lane env \"~/src/**/.env\" { except \"~/src/**/node_modules\" }
# lane migrations \"/srv/prod/db/migrations\" { allow create }

# Each project's own lanes, which can only close more.
# include \"~/src/*/lanes.lg\"

# An exclusion stays open inside any lane.
# exclude \"/srv/prod/tmp\", \"/srv/prod/**/*.log\"

# Tests, which `lane-guard check` runs.
# expect deny exec \"rm -rf /srv\"
# expect closed \"/srv/prod/src\"
";

/// A protected lane that is yet to be written.
#[derive(Clone, Default)]
pub struct Proposal {
    pub name: String,
    pub description: &'static str,
    pub paths: Vec<String>,
    pub excepts: Vec<String>,
}

/// The names that lanes have been given, each with the last number that was put after it.
#[derive(Default)]
pub(crate) struct Names(HashMap<String, usize>);

impl Proposal {
    pub fn for_glob(glob: &str) -> Proposal {
        Proposal { name: name_for(glob), paths: vec![glob.into()], ..Proposal::default() }
    }

    /// With a number after its name, if that is taken.
    pub(crate) fn statement(&self, names: &mut Names) -> String {
        const MAX_LINE_LENGTH: usize = 80;
        let mut name = self.name.clone();
        while names.0.contains_key(&name) {
            name = format!(
                "{}-{}",
                self.name,
                names.0.entry(self.name.clone()).and_modify(|last| *last += 1).or_default()
            );
        }
        names.0.insert(name.clone(), 1);
        let list = |globs: &[String]| {
            let quoted: Vec<String> = globs.iter().map(|glob| quote(glob)).collect();
            quoted.join(if quoted.concat().len() > MAX_LINE_LENGTH { ",\n" } else { ", " })
        };
        let description = (!self.description.is_empty()).then(|| format!("description {}\n", quote(self.description)));
        let excepts = (!self.excepts.is_empty()).then(|| format!("except {}\n", list(&self.excepts)));
        match description.into_iter().chain(excepts).collect::<String>() {
            lines if lines.is_empty() => format!("lane {name} {}\n", list(&self.paths)),
            lines => format!("\nlane {name} {} {{\n{lines}}}\n\n", list(&self.paths)),
        }
    }
}

/// A commented policy with these lanes.
pub fn starter(lanes: &[Proposal]) -> String {
    let mut text = String::from(OPENING);
    text += if cfg!(target_os = "linux") { "}\n\n" } else { "  fence off  # only Linux has the fence\n}\n\n" };
    let mut names = Names::default();
    text.extend(lanes.iter().map(|lane| lane.statement(&mut names)));
    if lanes.is_empty() {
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
