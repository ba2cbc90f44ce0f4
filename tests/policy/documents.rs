//! The policies in the manual and in `examples/`, and what the manual must cover.

use std::fs;
use std::path::{Path, PathBuf};

use lane_guard_compiler::Code;
use lane_guard_grammar::Block;

use super::{codes, findings};
use crate::support::World;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

/// Every word that starts a line in any block.
pub fn keywords() -> impl Iterator<Item = &'static str> {
    let blocks = Block::Top.keywords().iter().filter_map(|statement| Block::opened_by(statement.word));
    blocks.chain([Block::Top]).flat_map(Block::keywords).map(|keyword| keyword.word)
}

/// A block opened with "```lg CODE" shows that finding, and any other has none.
#[test]
fn every_policy_in_the_manual_gives_the_findings_that_it_says() {
    let (world, mut count) = (World::empty(), 0);
    for page in files(&Path::new(ROOT).join("docs"), "md").into_iter().chain([Path::new(ROOT).join("README.md")]) {
        for block in fs::read_to_string(&page).unwrap_or_default().split("```lg").skip(1) {
            let (shown, policy) = block[..block.find("```").unwrap()].split_once('\n').unwrap();
            let found = findings(&world, policy);
            assert_eq!(
                codes(&found),
                shown.split_whitespace().collect::<Vec<_>>(),
                "{}:\n{policy}{found:#?}",
                page.display()
            );
            count += 1;
        }
    }
    assert!(count > 15, "{count}");
}

#[test]
fn the_examples_are_sound_and_formatted() {
    let (world, examples) = (World::empty(), files(&Path::new(ROOT).join("examples"), "lg"));
    assert!(examples.len() >= 3);
    for example in examples {
        world.write("work/policy.lg", &fs::read_to_string(&example).unwrap());
        world.run(&["check", "policy.lg", "--deny-warnings"]).exits(0);
        world.run(&["fmt", "--check", example.to_str().unwrap()]).exits(0);
    }
}

#[test]
fn the_manual_explains_every_code_and_keyword() {
    let (checks, language) = (include_str!("../../docs/checks.md"), include_str!("../../docs/language.md"));
    for code in Code::ALL {
        assert!(checks.contains(&format!("| `{}` | {} |", code.word(), code.severity().word())), "{code:?}");
    }
    keywords().for_each(|word| assert!(language.contains(&format!("`{word}")), "{word}"));
}
