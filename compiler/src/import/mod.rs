//! Converts other tools' rules into a policy.

mod claude;
mod predecessor;

use std::path::Path;

pub use predecessor::{LiveBinding, live_bindings};
use serde_json::Value;

const HEADING: &str = "# Converted by `lane-guard import`.\n";

pub struct Imported {
    pub policy: String,
    /// What was left out, or may not mean what its author thought.
    pub notes: Vec<String>,
    /// It is the predecessor's, whose state may hold some.
    pub may_have_bindings: bool,
}

/// What the paths in a converted file depend on. All are absolute.
pub struct ImportPaths<'a> {
    pub file: &'a Path,
    pub working_directory: &'a Path,
    pub home: Option<&'a Path>,
    /// Where the policy will be saved, if that is known.
    pub output: Option<&'a Path>,
}

/// The policy, or everything that must be fixed first.
pub fn import(json: &str, paths: &ImportPaths) -> Result<Imported, Vec<String>> {
    match serde_json::from_str(json.trim_start_matches('\u{feff}')) {
        Ok(Value::Object(config)) if !config.contains_key("lanes") && claude::is_settings(&config, paths.file) => {
            claude::import(&config, paths)
        }
        Ok(Value::Object(config)) => predecessor::import(config),
        Ok(_) => Err(vec!["it is not a JSON object".into()]),
        Err(cause) => Err(vec![format!("it is not JSON: {cause}")]),
    }
}
