//! Reads a call without building a tree of it: a file's contents are skipped, not copied.

use std::fmt;

use lane_guard_guard::Refusal;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Outcome;

/// Reads a JSON object. Serde would also fill a struct from an array.
pub fn object<'a, T: Deserialize<'a>>(json: &'a [u8], subject: &str) -> Outcome<T> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Refusal::malformed(format_args!("{subject} is not a JSON object")));
    }
    serde_json::from_slice(json).map_err(|cause| Refusal::malformed(format_args!("{subject} cannot be read: {cause}")))
}

/// A tool's parameters, each read only when it is asked for.
#[derive(Default)]
pub struct Parameters<'a>(Vec<(String, &'a RawValue)>);

/// Input that is free text, a list or null has no parameters: a guarded tool is then refused, and any other passes.
impl<'de: 'a, 'a> Deserialize<'de> for Parameters<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Parameters::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Parameters<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}

impl<'a> Parameters<'a> {
    /// Each name, with its value as JSON.
    pub fn all(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.get()))
    }

    pub fn optional<T: Deserialize<'a>>(&self, name: &str) -> Outcome<Option<T>> {
        let mut values = self.all().filter(|(found, _)| *found == name);
        let Some((_, value)) = values.next() else { return Ok(None) };
        // Hosts differ in which of the two they would take.
        if values.next().is_some() {
            return Err(Refusal::malformed(format_args!("it has `{name}` twice")));
        }
        // Serde's own message would quote the value, which may be long or secret.
        serde_json::from_str(value).map_err(|_| Refusal::malformed(format_args!("its `{name}` cannot be read")))
    }

    pub fn text(&self, name: &str) -> Outcome<String> {
        self.optional(name)?.ok_or_else(|| Refusal::malformed(format_args!("it has no `{name}`")))
    }

    pub fn text_or_empty(&self, name: &str) -> Outcome<String> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    /// All of them as a JSON object, with `command` replaced.
    pub fn with_command(&self, command: &str) -> String {
        let command = text(command);
        object_of(self.all().filter(|(name, _)| *name != "command").chain([("command", command.as_str())]))
    }
}

/// The JSON for a string.
pub fn text(text: &str) -> String {
    serde_json::to_string(text).expect("strings always serialise")
}

/// The JSON for an object, given each name and the JSON for its value.
pub fn object_of<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    format!("{{{}}}", fields.map(|(name, value)| format!("{}:{value}", text(name))).collect::<Vec<_>>().join(","))
}
