//! Converts the configuration and the bindings of the OpenClaw plugin that lane-guard succeeds.

use lane_guard_grammar::{format_duration, nearest, quote};
use serde_json::{Map, Value};

use super::{HEADING, Imported};
use crate::{escape, lane_statement, name_fault};

const KEYS: [&str; 4] = ["lanes", "excludePaths", "stateDir", "armMaxMinutes"];
const LANE_KEYS: [&str; 4] = ["name", "path", "protected", "description"];

/// The plugin took a faulty value as absent, and so left lanes open.
pub fn import(config: Map<String, Value>) -> Result<Imported, Vec<String>> {
    let mut reader = Reader::default();
    reader.note_unknown_keys(&config, &KEYS, "");
    if config.get("lanes").is_none_or(Value::is_null) {
        reader.faults.push("it has no `lanes`, so it protects nothing".into());
    }
    let settings = reader.settings(&config);
    let lanes: String =
        items(&config, "lanes", &mut reader).filter_map(|(place, lane)| reader.lane(&place, lane)).collect();
    let exclusions = items(&config, "excludePaths", &mut reader).filter_map(|(place, path)| reader.glob(&place, path));
    let exclusions: String = exclusions.map(|glob| format!("exclude {}\n", quote(&glob))).collect();
    if !reader.faults.is_empty() {
        return Err(reader.faults);
    }
    let policy = [HEADING, &settings, &lanes, &exclusions].join("\n");
    Ok(Imported {
        policy: lane_guard_grammar::format(&policy).unwrap_or(policy),
        notes: reader.notes,
        may_have_bindings: true,
    })
}

/// The items of an optional array, each with its place in the file.
fn items<'a>(
    config: &'a Map<String, Value>,
    key: &'a str,
    reader: &mut Reader,
) -> impl Iterator<Item = (String, &'a Value)> + use<'a> {
    let value = config.get(key).unwrap_or(&Value::Null);
    if !value.is_array() && !value.is_null() {
        reader.faults.push(format!("`{key}` must be an array"));
    }
    value.as_array().into_iter().flatten().enumerate().map(move |(at, item)| (format!("{key}[{at}]"), item))
}

#[derive(Default)]
struct Reader {
    faults: Vec<String>,
    notes: Vec<String>,
}

impl Reader {
    fn fault<T>(&mut self, message: String) -> Option<T> {
        self.faults.push(message);
        None
    }

    fn note_unknown_keys(&mut self, object: &Map<String, Value>, known: &[&'static str], place: &str) {
        for key in object.keys().filter(|key| !known.contains(&key.as_str())) {
            let near = nearest(key, known.iter().copied()).map(|near| format!("; did you mean `{near}`?"));
            self.notes.push(format!("`{place}{key}` is ignored, as it was before{}", near.unwrap_or_default()));
        }
    }

    fn settings(&mut self, config: &Map<String, Value>) -> String {
        let given = |key| config.get(key).filter(|value| !value.is_null());
        let state = given("stateDir").and_then(|value| self.path("stateDir", value));
        let arm_max = given("armMaxMinutes").and_then(|value| match value.as_f64().map(|minutes| minutes * 60.0) {
            Some(seconds) if seconds >= 1.0 => Some(format_duration(seconds as u64)),
            _ => self.fault(format!("`armMaxMinutes` must be a number above 0, not {value}")),
        });
        let lines = [
            state.map(|path| format!("state-dir {}\n", quote(path))),
            arm_max.map(|duration| format!("arm-max {duration}\n")),
            (!cfg!(target_os = "linux")).then(|| "fence off\n".into()),
        ];
        let lines: String = lines.into_iter().flatten().collect();
        if lines.is_empty() { lines } else { format!("settings {{\n{lines}}}\n") }
    }

    fn lane(&mut self, place: &str, value: &Value) -> Option<String> {
        let lane = value
            .as_object()
            .or_else(|| self.fault(format!("`{place}` must be an object with a `name` and a `path`")))?;
        self.note_unknown_keys(lane, &LANE_KEYS, &format!("{place}."));
        let glob = self.glob(&format!("{place}.path"), &value["path"]);
        let name = value["name"].as_str().or_else(|| self.fault(format!("`{place}` needs a `name`")))?;
        if let Some(rule) = name_fault(name) {
            return self.fault(format!("`{place}.name` cannot be {}: {rule}", value["name"]));
        }
        let protected = &value["protected"];
        if !protected.is_boolean() && !protected.is_null() {
            self.notes.push(format!(
                "`{place}.protected` is {protected}, not false, so `{name}` is protected, as it was before"
            ));
        }
        let description = value["description"].as_str().unwrap_or_default().replace(char::is_control, " ");
        Some(lane_statement(name, &glob?, *protected != false, &description) + "\n")
    }

    fn path<'a>(&mut self, place: &str, value: &'a Value) -> Option<&'a str> {
        let path = value.as_str().filter(|path| path.starts_with('/') && !path.contains(char::is_control));
        let path = path.filter(|path| path.trim_end() == *path);
        path.or_else(|| self.fault(format!("`{place}` must be an absolute path with no space after it, not {value}")))
    }

    /// The plugin had no globs.
    fn glob(&mut self, place: &str, value: &Value) -> Option<String> {
        let path = self.path(place, value)?;
        if path.contains(['*', '?']) {
            self.notes.push(format!("`{place}` is taken literally, as it was before; for a glob, remove the brackets"));
        }
        Some(escape(path))
    }
}

/// A row of the plugin's `bindings.json` that has not expired.
#[derive(Debug, PartialEq, Eq)]
pub struct LiveBinding {
    pub session: String,
    pub lane: String,
    /// `u64::MAX` for a row that the plugin would never have ended.
    pub seconds_left: u64,
}

pub fn live_bindings(json: &str, now_ms: u64) -> serde_json::Result<Vec<LiveBinding>> {
    let rows: Map<String, Value> = serde_json::from_str(json.trim_start_matches('\u{feff}'))?;
    let live = |(session, row): (String, Value)| {
        let seconds_left = row["expiresAt"].as_f64().map_or(u64::MAX, |end| ((end - now_ms as f64) / 1000.0) as u64);
        let binding = LiveBinding { session, lane: row["lane"].as_str()?.into(), seconds_left };
        (seconds_left > 0 && !binding.session.is_empty()).then_some(binding)
    };
    Ok(rows.into_iter().filter_map(live).collect())
}
