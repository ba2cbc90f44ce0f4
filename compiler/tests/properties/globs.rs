//! A glob in a table means what it means to globset.

use std::path::Path;

use globset::GlobBuilder;
use lane_guard_compiler::{escape, written};
use lane_guard_enforce::judging::Verdict;
use lane_guard_grammar::quote;

use crate::model::Hook;
use crate::{checked, seeds};

const PIECES: [&str; 24] = [
    "a",
    "b",
    "é",
    "/",
    "/",
    "/a",
    "*",
    "?",
    "/**/",
    "/**",
    "**",
    "[a-b]",
    "[!b]",
    "[]a]",
    "[a-]",
    "[+-9]",
    "\\*",
    "[*]",
    "{a,b}",
    "{a/b,é}",
    "{**/a,b}",
    "{a/**,b}",
    "{a,{b,?}a}",
    "-",
];
const NAMES: [&str; 12] = ["a", "b", "aa", "ab", "ba", "é", "aé", "*", "-", "]", "1", "a-"];

#[test]
fn exclusions_cover_what_globset_matches_and_what_is_below() {
    let (mut compared, mut matched) = (0, 0);
    for mut random in seeds(400) {
        let glob: String = (0..random.usize(1..6)).map(|_| random.choice(PIECES).unwrap()).collect();
        let glob = format!("/{glob}");
        let (_, checked) = checked(&format!("settings {{ std off }}\nlane all \"/\"\nexclude {}\n", quote(&glob)));
        // Slashes that a policy drops are ones that globset would want to see in the path.
        if checked.policy.exclusions.first().is_none_or(|rule| rule.glob != glob) {
            continue;
        }
        let hook = Hook::new(&checked.policy);
        let matcher = GlobBuilder::new(&glob).literal_separator(true).build().unwrap().compile_matcher();
        for _ in 0..60 {
            let path: String = (0..random.usize(1..5)).map(|_| format!("/{}", random.choice(NAMES).unwrap())).collect();
            let mut parents = Path::new(&path).ancestors().filter(|parent| parent.parent().is_some());
            let is_covered = glob == "/" || parents.any(|parent| matcher.is_match(parent));
            assert_eq!(matches!(hook.verdict(&path), Verdict::Excluded(..)), is_covered, "{glob} on {path}");
            (compared, matched) = (compared + 1, matched + usize::from(is_covered));
        }
    }
    assert!(compared > 10_000 && matched > 1000, "{matched} of {compared} paths matched");
}

#[test]
fn any_path_can_be_written_in_a_policy() {
    for mut random in seeds(300) {
        let characters = ['a', '*', '?', '[', ']', '{', '}', ',', '\\', '"', '$', 'H', ' ', '#', '!', 'é', '~'];
        let mut name = || (0..random.usize(1..5)).map(|_| random.choice(characters).unwrap()).collect::<String>();
        let path = format!("/{}/{}", name(), name());
        let (_, checked) = checked(&format!("settings {{ std off }}\nlane a {}\n", quote(&escape(&path))));
        assert_eq!(checked.findings, [], "{path}");
        let patterns = &checked.policy.lanes[0].paths[0].patterns;
        assert_eq!(
            *patterns,
            [lane_guard_table::Pattern::literal(path.as_bytes())],
            "{path}: {}",
            written(&patterns[0].0)
        );
    }
}
