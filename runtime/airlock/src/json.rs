//! JSON that has one meaning for every reader, so that what was signed is what we act on.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::blocked::excerpt;
use crate::wire::MAX_INTEGER;
use crate::{Blocked, Reason};

pub type Object = serde_json::Map<String, Value>;

/// One object, with no duplicate name, negative zero, integer beyond ±2^53, lone surrogate or trailing text.
pub fn parse_object(bytes: &[u8]) -> Result<Object, Blocked> {
    let refuse =
        |cause: &dyn fmt::Display| Reason::Json.because(format!("what was received is not strict JSON: {cause}"));
    match serde_json::from_slice(bytes).map_err(|error| refuse(&error))? {
        Strict(Value::Object(_)) if has_inexact_integer(bytes) => Err(refuse(&"an integer is beyond ±2^53")),
        Strict(Value::Object(object)) => Ok(object),
        Strict(_) => Err(refuse(&"it is not an object")),
    }
}

/// Looks at the text, which must be valid JSON: serde hands over a very long integer as if it were a float.
fn has_inexact_integer(mut rest: &[u8]) -> bool {
    let mut is_in_string = false;
    while let Some(&byte) = rest.first() {
        let mut length = 1;
        match byte {
            b'\\' => length = 2,
            b'"' => is_in_string = !is_in_string,
            b'0'..=b'9' if !is_in_string => {
                length = rest.iter().take_while(|byte| byte.is_ascii_digit() || b".eE+-".contains(byte)).count();
                let token = &rest[..length];
                let is_exact = || String::from_utf8_lossy(token).parse().is_ok_and(|n: u64| n <= MAX_INTEGER);
                if token.iter().all(u8::is_ascii_digit) && !is_exact() {
                    return true;
                }
            }
            _ => {}
        }
        rest = &rest[length..];
    }
    false
}

struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Strict)
    }
}

struct StrictVisitor;

impl<'de> Visitor<'de> for StrictVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        if value == 0.0 && value.is_sign_negative() { Err(E::custom("negative zero")) } else { Ok(value.into()) }
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| elements.next_element().transpose()).map(|item| item.map(|Strict(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Object::new();
        while let Some((name, Strict(value))) = members.next_entry::<String, _>()? {
            if object.contains_key(&name) {
                return Err(A::Error::custom(format!("the name `{}` appears twice", excerpt(&name))));
            }
            object.insert(name, value);
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(value: &str) -> bool {
        parse_object(format!(r#"{{"a":{value}}}"#).as_bytes()).is_ok()
    }

    #[test]
    fn accepts_every_spelling_that_has_one_meaning() {
        let numbers =
            "0 0.0 5e-1 -1 9007199254740992 -9007199254740992 1e30 100000000000000000000.0 0.90071992547409930";
        let others = [r#""\\""#, r#""\"99999999999999999999""#, r#""\ud83d\ude00""#, r#"[{"a":1},{"a":1}]"#];
        numbers.split(' ').chain(others).for_each(|value| assert!(accepts(value), "{value}"));
    }

    #[test]
    fn refuses_what_readers_disagree_on() {
        let numbers =
            "-0 -0.0 -0e3 -1e-999 1e999 NaN Infinity 9007199254740993 -9007199254740993 100000000000000000000";
        let others = [r#""\ud800""#, r#""\udc00x""#, r#"{"b":1,"\u0062":1}"#, r#"["\\",99999999999999999]"#, "1} {"];
        numbers.split(' ').chain(others).for_each(|value| assert!(!accepts(value), "{value}"));
        for text in [&b"[]"[..], b"", b"null", b"{\"a\":\"\xff\"}", b"\xef\xbb\xbf{}", &b"{\"a\":".repeat(100_000)] {
            assert_eq!(parse_object(text).unwrap_err().reason, Reason::Json);
        }
    }
}
