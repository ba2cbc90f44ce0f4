//! Edits a host's JSON settings, keeping their comments, order and layout.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use lane_guard_disk::read_text;
use serde_json::Value;

use super::hook_groups::{self, GroupEdit};
use super::sandbox::WritableDirectory;
use super::{Direction, FileChange};

/// The values that were there before ours, by their dotted names. `null` stands for none.
pub type Replaced = BTreeMap<String, Value>;

/// What a file may hold beyond strict JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Comments,
    Json5,
}

pub struct JsonSettings {
    path: PathBuf,
    mark: &'static str,
    root: CstRootNode,
    edits: Vec<String>,
}

/// A file's byte-order mark and the text after it. A missing file is empty.
pub fn read_settings(path: &Path) -> anyhow::Result<(&'static str, String)> {
    let text = match std::fs::File::open(path).and_then(read_text) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    Ok(text.strip_prefix('\u{feff}').map_or(("", text.clone()), |rest| ("\u{feff}", rest.to_owned())))
}

impl JsonSettings {
    pub fn read(path: &Path, dialect: Dialect) -> anyhow::Result<Self> {
        let (mark, text) = read_settings(path)?;
        let loose = dialect == Dialect::Json5;
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_loose_object_property_names: loose,
            allow_single_quoted_strings: loose,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(&text, &options)
            .with_context(|| format!("{} is left as it is, because it cannot be parsed", path.display()))?;
        Ok(JsonSettings { path: path.to_owned(), mark, root, edits: Vec::new() })
    }

    pub fn get(&self, name: &[&str]) -> Option<Value> {
        self.node(name)?.to_serde_value()
    }

    pub fn list(&self, name: &[&str]) -> Vec<Value> {
        self.get(name).and_then(|value| value.as_array().cloned()).unwrap_or_default()
    }

    /// Going in, sets a value and remembers what it first replaced. Going out, puts that back if ours is still there.
    pub fn keep_value(
        &mut self,
        direction: Direction,
        name: &[&str],
        ours: Value,
        replaced: &mut Replaced,
    ) -> anyhow::Result<()> {
        let (key, found) = (name.join("."), self.get(name).unwrap_or_default());
        match direction {
            Direction::Install => {
                replaced.entry(key).or_insert_with(|| found.clone());
                if found != ours {
                    self.set(name, &ours)?;
                }
            }
            Direction::Uninstall if found == ours => match replaced.get(&key).filter(|before| !before.is_null()) {
                Some(before) if *before == ours => {}
                Some(before) => self.set(name, before)?,
                None => self.remove(name),
            },
            Direction::Uninstall => {}
        }
        Ok(())
    }

    /// Leaves `ours`, or nothing, as the only item of a list that `is_ours` accepts. Gives the place that it has or had.
    pub fn keep_item(
        &mut self,
        name: &[&str],
        ours: Option<Value>,
        is_ours: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<Option<usize>> {
        let items = self.list(name);
        let places: Vec<usize> = (0..items.len()).filter(|&place| is_ours(&items[place])).collect();
        let first = places.first().copied();
        if places.iter().map(|&place| &items[place]).eq(&ours) {
            return Ok(first);
        }
        let list = self.make_list(name)?;
        let elements = list.elements();
        places.iter().for_each(|&place| elements[place].clone().remove());
        let added = ours.map(|ours| {
            let place = first.unwrap_or(items.len());
            list.insert(place, input(&ours));
            place
        });
        self.note_list_edit(name, added.is_some());
        Ok(added.or(first))
    }

    /// Brings a sandbox's list of writable directories up to date.
    pub(crate) fn keep_writable(&mut self, name: &[&str], writable: &WritableDirectory) -> anyhow::Result<()> {
        self.keep_item(name, writable.wanted.clone().map(Value::from), |item| writable.is_ours(item.as_str())).map(drop)
    }

    /// Leaves the one handler of the group `ours`, or none, as our only handler for an event.
    pub fn keep_hook(&mut self, event: &str, ours: Option<&Value>) -> anyhow::Result<()> {
        let name = ["hooks", event];
        let edits = hook_groups::edits(&self.list(&name), ours);
        if edits.is_empty() {
            return Ok(());
        }
        let groups = self.make_list(&name)?;
        for edit in edits {
            let (group, handler, new) = match edit {
                GroupEdit::Append(new) => {
                    groups.append(input(new));
                    continue;
                }
                GroupEdit::Group { group, new } => (group, None, new),
                GroupEdit::Handler { group, handler, new } => (group, Some(handler), new),
            };
            let handlers = || child(&groups.elements()[group].as_object()?, "hooks")?.as_array();
            let list = if handler.is_some() { handlers() } else { Some(groups.clone()) };
            let (list, place) = (list.ok_or_else(|| self.wrong_type(&name, "a list"))?, handler.unwrap_or(group));
            list.elements()[place].clone().remove();
            if let Some(new) = new {
                list.insert(place, input(new));
            }
        }
        self.note_list_edit(&name, ours.is_some());
        Ok(())
    }

    fn note_list_edit(&mut self, name: &[&str], is_added: bool) {
        let change = if is_added { "add lane-guard to" } else { "take lane-guard out of" };
        self.edits.push(format!("{change} {}", name.join(".")));
        self.prune(name);
    }

    /// Whether nothing is left in it, not even a comment.
    pub fn is_empty(&self) -> bool {
        is_blank(&self.root.to_string())
    }

    pub fn remove(&mut self, name: &[&str]) {
        if let Some(property) = self.node(name).and_then(|value| value.parent()) {
            property.remove();
            self.edits.push(format!("remove {}", name.join(".")));
            self.prune(&name[..name.len() - 1]);
        }
    }

    pub fn into_change(self) -> Option<FileChange> {
        FileChange::settings(&self.path, format!("{}{}", self.mark, self.root), self.edits)
    }

    fn set(&mut self, name: &[&str], value: &Value) -> anyhow::Result<()> {
        let (object, last) = self.make_parent(name)?;
        match child(&object, last).and_then(|old| old.parent()?.as_object_prop()) {
            Some(property) => property.set_value(input(value)),
            None => drop(object.append(last, input(value))),
        }
        self.edits.push(format!("set {} to {value}", name.join(".")));
        Ok(())
    }

    /// Removes the lists and objects that are left with nothing in them, not even a comment.
    fn prune(&self, name: &[&str]) {
        for length in (1..=name.len()).rev() {
            let is_empty = |node: &CstNode| is_blank(&node.to_string());
            let Some(property) = self.node(&name[..length]).filter(is_empty).and_then(|node| node.parent()) else {
                break;
            };
            property.remove();
        }
    }

    fn node(&self, name: &[&str]) -> Option<CstNode> {
        name.iter().try_fold(self.root.value()?, |node, key| child(&node.as_object()?, key))
    }

    fn make_parent<'a>(&self, name: &[&'a str]) -> anyhow::Result<(CstObject, &'a str)> {
        let mut object =
            self.root.object_value_or_create().ok_or_else(|| self.wrong_type(&["the top level"], "an object"))?;
        for length in 1..name.len() {
            let found = child(&object, name[length - 1]);
            let inner = found.map_or_else(|| object.object_value_or_create(name[length - 1]), |node| node.as_object());
            object = inner.ok_or_else(|| self.wrong_type(&name[..length], "an object"))?;
        }
        Ok((object, name[name.len() - 1]))
    }

    fn make_list(&self, name: &[&str]) -> anyhow::Result<CstArray> {
        let (object, last) = self.make_parent(name)?;
        let list = child(&object, last).map_or_else(|| object.array_value_or_create(last), |node| node.as_array());
        list.ok_or_else(|| self.wrong_type(name, "a list"))
    }

    fn wrong_type(&self, name: &[&str], shape: &str) -> anyhow::Error {
        anyhow!("{} is left as it is, because {} is not {shape}", self.path.display(), name.join("."))
    }
}

fn is_blank(json: &str) -> bool {
    json.chars().all(|found| "[]{}".contains(found) || found.is_whitespace())
}

/// Of two properties with one name, hosts take the last.
fn child(object: &CstObject, key: &str) -> Option<CstNode> {
    object.properties().iter().rfind(|property| property.decoded_name().as_deref() == Some(key))?.value()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
