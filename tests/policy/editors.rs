//! The language server, through Neovim, and the TextMate grammar.

use std::path::Path;

use serde_json::{Value, json};

use super::documents::keywords;
use crate::support::{LANE_GUARD, Ran, World, skip};

#[test]
fn neovim_gets_findings_hovers_completions_and_formatting() {
    let world = World::standard();
    let programs = Path::new(LANE_GUARD).parent().unwrap().display();
    let neovim = |arguments: &[&str]| {
        let mut command = world.command("nvim", &[&["--headless", "-n", "-i", "NONE"], arguments].concat());
        command.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        command
    };
    // The configuration needs 0.8, and the script that drives it 0.10.
    if !neovim(&["-c", "exe 'cquit' !has('nvim-0.10')"]).status().is_ok_and(|status| status.success()) {
        return skip("Neovim 0.10 or later is not installed");
    }
    let gate = "gate sandbox { url \"https://a\"; verify off }";
    let lines = ["lane prod \"../prod\"", "lane b \"/😀\", \"../prod\"", "exclude \"../prod/tmp\"", gate];
    world.write("my é/policy.lg", &(lines.join("\n") + "\n"));
    let [configuration, script] =
        ["editors/neovim.lua", "tests/policy/neovim.lua"].map(|file| format!("{}/{file}", env!("CARGO_MANIFEST_DIR")));
    let mut session = neovim(&["-u", &configuration, "-S", &script]);
    let results = Ran::of(session.env("POLICY", world.path("my é/policy.lg"))).exits(0).json();
    let expected = json!({
        "opened": [["overlap", 1, 16, 25]],
        "fixed": 0,
        "deprecated": [],
        "omnifunc": "v:lua.vim.lsp.omnifunc",
        "servers": 1,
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
