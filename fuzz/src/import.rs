//! What `import` makes of any rules is a sound policy, and no later rule opens an absolute path that one has closed.
//!
//! An input is a whole file if it starts with `{`, and else Claude Code's rules, one a line.

use std::path::Path;

use lane_guard_compiler::{ImportPaths, import, live_bindings};
use serde_json::json;

use crate::seeds_of;
use crate::site::{checked, denies_write, table_of};

pub fn run(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let file = ["/w/work/.claude/settings.json", "/w/.claude/settings.json", "/w/a.json"][input.len() % 3];
    let (file, working_directory, home) = (Path::new(file), Path::new("/w/work"), Some(Path::new("/w")));
    let paths = ImportPaths { file, working_directory, home, output: Some(Path::new("/w/policy.lg")) };
    if text.starts_with('{') {
        drop(live_bindings(text, 1 << 40));
        let Ok(imported) = import(text, &paths) else { return false };
        assert!(lane_guard_grammar::parse(&imported.policy).1.is_empty(), "{}", imported.policy);
        return true;
    }
    let rules: Vec<&str> = ["Edit(//w/prod/**)"].into_iter().chain(text.lines()).collect();
    let Ok(imported) = import(&json!({ "permissions": { "deny": rules } }).to_string(), &paths) else {
        panic!("the first rule was lost");
    };
    let checked = checked(&format!("{}\nsettings {{ std off }}\n", imported.policy));
    assert!(!checked.has_errors(), "{}\n{:?}", imported.policy, checked.findings);
    assert!(denies_write(&table_of(&checked), "/w/prod/a"), "{}", imported.policy);
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "Edit(.env*)\nEdit(!.env.example)\nRead(a)\nBash(rm:*)",
        "Write(~/.ssh/**)\nEdit(/etc/a)\nMultiEdit(./src/**/*.lock)",
        "Edit(//w/*/a)\nEdit(//w/prod/[a-c]?)\nNotebookEdit(../b c/{d,e}\\*)",
        "Edit(docs/**)\nEdit(a**b/é)\nEdit(!docs)",
        r#"{"lanes":[{"name":"a","path":"/w/a*","protected":false,"description":"\"b\""}],"excludePaths":["/w/a/b"],"stateDir":"/s","armMaxMinutes":1.5}"#,
        r#"{"s":{"lane":"a","expiresAt":2e12},"permissions":{"deny":["Edit(a)",1]}}"#,
    ])
}
