//! JSON as Go reads it into a structure: keys match without regard to case, and null is as good as absent.

use serde_json::{Map, Value};

use super::Denial;

/// Go folds by Unicode, in which two more letters have an ASCII form.
fn is_same_key(given: &str, key: &str) -> bool {
    let fold = |letter: char| match letter {
        'ſ' => 's',
        '\u{212a}' => 'k',
        _ => letter.to_ascii_lowercase(),
    };
    given.chars().map(fold).eq(key.chars().map(fold))
}

/// The key as the object spells it. Go would merge several spellings, in an order that is lost here.
fn spelling<'a>(object: &'a Map<String, Value>, key: &str) -> Result<Option<&'a String>, Denial> {
    let mut spellings = object.keys().filter(|given| is_same_key(given, key));
    match (spellings.next(), spellings.next()) {
        (Some(one), Some(other)) => Err(format!("it has both `{one}` and `{other}`").into()),
        (one, _) => Ok(one),
    }
}

/// A value of the wrong type counts as empty, since the daemon rejects the whole request for it.
pub trait Fields {
    /// Follows keys that are joined by dots.
    fn at(&self, path: &str) -> Result<&Value, Denial>;

    /// Adds the field, as null, if it is absent.
    fn at_mut(&mut self, key: &str) -> Result<&mut Value, Denial>;

    fn text(&self, path: &str) -> Result<&str, Denial> {
        Ok(self.at(path)?.as_str().unwrap_or_default())
    }

    fn flag(&self, path: &str) -> Result<bool, Denial> {
        Ok(self.at(path)? == true)
    }

    /// Docker takes a lone string for some lists.
    fn list(&self, path: &str) -> Result<&[Value], Denial> {
        Ok(match self.at(path)? {
            Value::Array(items) => items,
            lone @ Value::String(_) => std::slice::from_ref(lone),
            _ => &[],
        })
    }

    fn keys(&self, path: &str) -> Result<Vec<&String>, Denial> {
        Ok(self.at(path)?.as_object().into_iter().flat_map(Map::keys).collect())
    }
}

impl Fields for Value {
    fn at(&self, path: &str) -> Result<&Value, Denial> {
        path.split('.').try_fold(self, |value, key| {
            let Some(object) = value.as_object() else { return Ok(&Value::Null) };
            Ok(spelling(object, key)?.map_or(&Value::Null, |key| &object[key]))
        })
    }

    fn at_mut(&mut self, key: &str) -> Result<&mut Value, Denial> {
        if self.is_null() {
            *self = Map::new().into();
        }
        let object = self.as_object_mut().ok_or_else(|| format!("what should hold `{key}` is not an object"))?;
        let key = spelling(object, key)?.map_or(key, String::as_str).to_owned();
        Ok(object.entry(key).or_insert(Value::Null))
    }
}
