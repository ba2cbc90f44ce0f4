//! Reads and rewrites a call without building a tree of it: a file's contents are skipped, not copied.

use std::fmt;

use lane_guard_guard::{Edit, Refusal};
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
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

    /// The edit of a tool that gives a file these contents.
    pub fn whole(&self, name: &str) -> Edit {
        self.text(name).map_or(Edit::Unknown, Edit::Whole)
    }

    /// The edit of a tool that puts one text in the place of another.
    pub fn replacement(&self, old: &str, new: &str) -> Edit {
        self.text(old).and_then(|old| Ok(Edit::Replace { old, new: self.text(new)? })).unwrap_or_default()
    }

    /// The same for a tool with a list of those, if it has just one.
    pub fn only_replacement(&self, list: &str, old: &str, new: &str) -> Edit {
        match self.optional::<[Parameters; 1]>(list) {
            Ok(Some([only])) => only.replacement(old, new),
            _ => Edit::Unknown,
        }
    }

    /// All of them, with `command` replaced.
    pub fn with_command(&self, command: &str) -> Object {
        self.replacing("command", command)
    }

    pub fn replacing(&self, replaced: &str, text: &str) -> Object {
        let others = self.0.iter().filter(|(name, _)| name != replaced);
        Object(others.map(|(name, value)| (name.clone(), (*value).to_owned())).collect()).with(replaced, text)
    }
}

pub type Json = Box<RawValue>;

pub fn of(value: &(impl Serialize + ?Sized)) -> Json {
    serde_json::value::to_raw_value(value).expect("answers hold only strings, lists and objects")
}

/// A JSON object that keeps the order and the spelling of its members.
#[derive(Default)]
pub struct Object(Vec<(String, Json)>);

impl Object {
    pub fn with(mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Object {
        self.0.push((name.to_owned(), of(value)));
        self
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// A denial as most protocols spell it.
pub fn plain_denial(reason: &str) -> Json {
    of(&Object::default().with("decision", "deny").with("reason", reason))
}
