//! Any text is checked without a crash. A sound policy means the same after formatting, and after freezing.

use lane_guard_grammar::{STANDARD_GRAMMAR, format};
use lane_guard_table::{Policy, Table, freeze};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::site::{POLICY, checked};

/// The standard grammar takes a hundred times as long as the rest, so only one input in so many gets it.
const WITH_STD: u64 = 256;

pub fn run(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    // It would search this machine's disk.
    if text.contains("include") && text.contains(['*', '?', '[']) {
        return false;
    }
    let text = &[text, if xxh3_64(input).is_multiple_of(WITH_STD) { "" } else { "\nsettings { std off }\n" }].concat();
    let original = checked(text);
    let Ok(formatted) = format(text) else {
        assert!(original.has_errors(), "the formatter refuses what the checker accepts");
        return false;
    };
    assert_eq!(format(&formatted).ok().as_ref(), Some(&formatted), "formatting twice differs from once");
    let reformatted = checked(&formatted);
    assert_eq!(original.has_errors(), reformatted.has_errors(), "formatting changed the verdict");
    if original.has_errors() {
        return false;
    }
    assert_eq!(meaning(&original.policy), meaning(&reformatted.policy), "formatting changed the meaning");
    let thawed = Table::from_bytes(freeze(&original.policy).unwrap()).unwrap().thaw().unwrap();
    assert_eq!(thawed, original.policy, "the table does not hold the policy");
    true
}

/// The policy without what records its text.
fn meaning(policy: &Policy) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|name, _| name != "line" && name != "origin");
                members.values_mut().for_each(strip);
            }
            Value::Array(elements) => elements.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(policy).unwrap();
    strip(&mut value);
    value
}

pub fn seeds() -> Vec<Vec<u8>> {
    let own = [
        POLICY,
        "# note\r\nlane a \"~/a\", \"b/*/c\" # end\r\nlane b \"/w/*\"\r\n",
        "lane a \"/a\"\nexpect deny write \"/a/b\"\nexpect allow exec \"ls\" in \"/a\"\nexpect closed \"/a\"",
        "lane e \"/a/**/.env\" { except \"/a/**/m\"; allow create, append }\nexpect closed \"/a/**/x\"",
        "include \"~/b\", \"c.lg\" as d",
        "lane a \"/a/{x,y}*\"\nlane b \"/a/[!b-d]?\"\nexclude \"/a/**/é\\\\*\"",
    ];
    let blocks = STANDARD_GRAMMAR.iter().flat_map(|(_, text)| text.split("\n\n")).filter(|block| block.len() < 600);
    let settings = "settings {\n state-dir \"/s\"; arm-max 1h30m\n bind-ttl 2d\n fence off\n on-closed ask\n record-max 5MiB\n}\nlane a \"/a\"\nread-only git log";
    own.into_iter().chain(blocks).chain([settings]).map(Vec::from).collect()
}
