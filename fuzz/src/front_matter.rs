//! No other lines in a skill's front matter, and no spelling of a key, hide a hook that would run outside the fence.

use lane_guard_hosts::Host;
use serde_json::json;

use crate::scratch::{answers, is_denial};

const SPELLINGS: [&str; 7] = [
    "args",
    "'args'",
    r#""\x61rgs""#,
    r#""a\u0072gs""#,
    r#""\U00000061rgs""#,
    "? \"ar\\\n     gs\"\n   ",
    "!!str &a args",
];

pub fn run(input: &[u8]) -> bool {
    let Ok(lines) = str::from_utf8(input) else { return false };
    if lines.lines().any(|line| line.trim_end() == "---") {
        return false;
    }
    let key = SPELLINGS[input.len() % SPELLINGS.len()];
    let hook = format!("hooks:\n Stop:\n - hooks:\n  - type: command\n    command: a\n    {key}: []");
    for head in [format!("{lines}\n{hook}"), format!("{hook}\n{lines}")] {
        for line_end in ["\n", "\r\n"] {
            let content = format!("---\n{head}\n---\nText.\n").replace('\n', line_end);
            let write = json!({ "file_path": "ROOT/work/.claude/skills/a/SKILL.md", "content": content });
            let call = json!({ "tool_name": "Write", "tool_input": write, "cwd": "ROOT/work" });
            let [fenced, _] = answers(Host::named("claude"), &call.to_string());
            assert!(is_denial(&fenced), "{content:?} got {fenced:?}");
        }
    }
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    let lines =
        ["name: a", "description: |\n  --- é\n  b", "a: \"\\0 \\x \\\n  \\U0010ffff\"", "# a \\", "a: [b, {c: 'd'}]"];
    lines
        .iter()
        .flat_map(|line| (0..SPELLINGS.len()).map(move |more| format!("{}{line}", "\n".repeat(more)).into()))
        .collect()
}
