//! Edits a host's TOML settings, keeping their comments, order and layout.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value, value};

use super::FileChange;
use super::json_settings::read_settings;
use super::sandbox::WritableDirectory;

pub struct TomlSettings {
    path: PathBuf,
    mark: &'static str,
    has_crlf: bool,
    document: DocumentMut,
    edits: Vec<String>,
}

impl TomlSettings {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let (mark, text) = read_settings(path)?;
        let unparseable = || format!("{} is left as it is, because it cannot be parsed", path.display());
        let document = text.parse().with_context(unparseable)?;
        Ok(TomlSettings { path: path.to_owned(), mark, has_crlf: text.contains("\r\n"), document, edits: Vec::new() })
    }

    pub fn get(&self, name: &[&str]) -> Option<&Item> {
        name.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    pub fn set(&mut self, name: &[&str], item: Item) -> anyhow::Result<()> {
        let path = self.path.display();
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for length in 1..name.len() {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            if !table.contains_key(name[length - 1]) {
                table.insert(name[length - 1], implicit.into());
            }
            table = table.get_mut(name[length - 1]).and_then(Item::as_table_like_mut).ok_or_else(|| {
                anyhow!("{path} is left as it is, because {} is not a table", name[..length].join("."))
            })?;
        }
        match (table.get_mut(name[name.len() - 1]), item) {
            (Some(Item::Value(old)), Item::Value(mut new)) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            (_, item) => drop(table.insert(name[name.len() - 1], item)),
        }
        self.edits.push(format!("set {}", name.join(".")));
        Ok(())
    }

    /// Brings a sandbox's list of writable directories up to date.
    pub(crate) fn keep_writable(&mut self, name: &[&str], writable: &WritableDirectory) -> anyhow::Result<()> {
        let mut list = self.get(name).map_or(Some(Array::new()), |item| item.as_array().cloned()).ok_or_else(|| {
            anyhow!("{} is left as it is, because {} is not a list", self.path.display(), name.join("."))
        })?;
        let ours = list.iter().map(Value::as_str).filter(|item| writable.is_ours(*item));
        if ours.flatten().eq(writable.wanted.as_deref()) {
            return Ok(());
        }
        list.retain(|item| !writable.is_ours(item.as_str()));
        list.extend(&writable.wanted);
        if list.is_empty() && !list.to_string().contains('#') {
            self.remove(name);
            return Ok(());
        }
        self.set(name, value(list))
    }

    /// Also removes the tables that this leaves empty, unless a comment stands above them.
    pub fn remove(&mut self, name: &[&str]) -> Option<Item> {
        let removed = self.take(name)?;
        self.edits.push(format!("remove {}", name.join(".")));
        for length in (1..name.len()).rev() {
            let has_comment = |table: &Table| {
                table.decor().prefix().and_then(|text| text.as_str()).is_some_and(|text| text.contains('#'))
            };
            let is_empty = |item: &Item| {
                item.as_table_like().is_some_and(TableLike::is_empty) && !item.as_table().is_some_and(has_comment)
            };
            if self.get(&name[..length]).is_some_and(is_empty) {
                self.take(&name[..length]);
            }
        }
        Some(removed)
    }

    fn take(&mut self, name: &[&str]) -> Option<Item> {
        let (last, parents) = name.split_last()?;
        let table: &mut dyn TableLike = self.document.as_table_mut();
        parents.iter().try_fold(table, |table, key| table.get_mut(key)?.as_table_like_mut())?.remove(last)
    }

    pub fn into_change(self) -> Option<FileChange> {
        let text = format!("{}{}", self.mark, self.document);
        let text = if self.has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
        FileChange::settings(&self.path, text, self.edits)
    }
}
