//! Adds a lane to a policy's text, or changes whether one is protected.

use lane_guard_grammar::{nearest, parse};

use crate::edit::{glob_for_argument, is_same_glob, lane_statement, with_protection, with_statement};
use crate::{Context, Source, name_fault};

pub struct LaneEdit<'a> {
    pub name: &'a str,
    pub protected: bool,
    /// Given if the lane may be added.
    pub new: Option<NewLane<'a>>,
}

pub struct NewLane<'a> {
    /// As typed at a shell: a directory or file, or a glob.
    pub path: &'a str,
    pub description: &'a str,
}

pub struct Edited {
    pub text: String,
    /// The glob of the lane, if it was added.
    pub added: Option<String>,
}

impl LaneEdit<'_> {
    /// A text with syntax errors comes back as it is, for the check that follows to show them.
    pub fn apply(&self, source: &Source) -> Result<Edited, String> {
        let (&LaneEdit { name, protected, .. }, text) = (self, source.text());
        let (tree, errors) = parse(text);
        if !errors.is_empty() {
            return Ok(Edited { text: text.into(), added: None });
        }
        let Some(lane) = tree.lanes.iter().find(|lane| *lane.name == *name) else {
            let Some(new) = &self.new else {
                if name.contains('/') && !tree.includes.is_empty() {
                    return Err(format!(
                        "`{name}` would be in an included file: edit that, and run `lane-guard compile`"
                    ));
                }
                let near = nearest(name, tree.lanes.iter().map(|lane| &*lane.name));
                let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                return Err(format!("{} has no lane named `{name}`{hint}", source.name));
            };
            let glob = self.glob(new)?;
            let statement = lane_statement(name, &glob, protected, new.description);
            return Ok(Edited { text: with_statement(text, &statement), added: Some(glob) });
        };
        if let Some(glob) = self.new.as_ref().map(|new| self.glob(new)).transpose()?
            && !lane.paths.iter().any(|path| is_same_glob(source, &Context::here(), [path, &glob]))
        {
            let line = source.line_number(lane.name.span.start);
            return Err(format!("lane `{name}` exists with another path, on line {line} of {}", source.name));
        }
        Ok(Edited { text: with_protection(text, lane, protected), added: None })
    }

    fn glob(&self, new: &NewLane) -> Result<String, String> {
        match name_fault(self.name) {
            Some(rule) => Err(format!("`{}` cannot be the name of a lane: {rule}", self.name)),
            None => glob_for_argument(new.path),
        }
    }
}
