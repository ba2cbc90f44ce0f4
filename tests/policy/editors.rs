//! The language server, through Neovim, and the TextMate grammar.

use std::path::Path;

use serde_json::{Value, json};

use super::documents::keywords;
use crate::support::{LANE_GUARD, Ran, World, skip};

#[test]
fn neovim_gets_findings_hovers_completions_and_formatting() {
    let world = World::standard();
    if world.command("nvim", &["--version"]).output().is_err() {
        return skip("Neovim is not installed");
    }
    let gate = "gate sandbox { url \"https://a\"; verify off }";
    let lines = ["lane prod \"../prod\"", "lane b \"/😀\", \"../prod\"", "exclude \"../prod/tmp\"", gate];
    world.write("my é/policy.lg", &(lines.join("\n") + "\n"));
    let [configuration, script] =
        ["editors/neovim.lua", "tests/policy/neovim.lua"].map(|file| format!("{}/{file}", env!("CARGO_MANIFEST_DIR")));
    let arguments = ["--headless", "-n", "-i", "NONE", "-u", &configuration, "{W}/my é/policy.lg", "-S", &script];
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", Path::new(LANE_GUARD).parent().unwrap().display());
    let results = Ran::of(world.command("nvim", &arguments).env("PATH", path)).exits(0).json();
    let expected = json!({
        "opened": [["overlap", 1, 16, 25]],
        "mended": 0,
        "hovers": [
            world.expand("{W}/prod is closed: it belongs to lane `prod` (line 1), which can be armed for 1h."),
            world.expand("{W}/prod/docs is open: it belongs to the unprotected lane `docs` (line 2)."),
            world.expand("{W}/prod/tmp is open: line 3 excludes it from lane `prod` (line 1)."),
            "Paths that are closed unless the lane is armed or bound.\n\nlane prod \"/srv/prod\"",
        ],
        "settings": ["allow", "arm-max", "description", "except", "record", "strict", "unprotected"],
        "choices": ["fixed", "off", "on"],
        "gates": ["sandbox"],
        "paths": ["a", "docs", "tmp"],
        "formatted": [lines[0], "lane docs \"../prod/docs\" unprotected", lines[2], gate],
    });
    assert_eq!(results, expected);
}

#[test]
fn the_textmate_grammar_knows_every_keyword() {
    let grammar: Value = serde_json::from_str(include_str!("../../editors/lane-guard.tmLanguage.json")).unwrap();
    let patterns = format!("{}{}", grammar["patterns"], grammar["repository"]);
    let words: Vec<&str> = patterns.split(['|', '(', ')', ':']).collect();
    keywords().for_each(|word| assert!(words.contains(&word), "{word}"));
}
