//! Mangled policies get findings and never a panic, and `fmt` keeps all but their layout.

use fastrand::Rng;
use lane_guard_compiler::{diff, with_protection};
use lane_guard_grammar::{STANDARD_GRAMMAR, TokenKind, format, parse, tokens};

use crate::{checked, seeds};

const POLICY: &str = r#"# one
settings { fence on; arm-max 10m
  bind-ttl 1h30m # two
}
lane a "/a", # three
  "/b/*" { description "é \" # \\"; strict }
lane b "/a/b" unprotected
lane c "/c"
{
  unprotected; arm-max 1m
}
lane d "/d" { unprotected }
exclude "/a/**/*.log"; exclude "/a/tmp"
read-only k get|
  describe { except -o, --out }
command t|u sub { flag -n|--dry-run; value -o as writes
  operands reads... writes unless -o; effect fills "." when -n }
tool save { writes path }
gate g { url "https://g" verify off }
route awk, perl via g
unfenced "/opt/x", y
expect deny exec "echo > x" in "/a"
expect closed "/b/c"
"#;

fn mangled(random: &mut Rng, insertions: &[&str], may_delete: bool) -> String {
    let mut text = POLICY.to_owned();
    for _ in 0..random.usize(1..5) {
        let mut places: Vec<usize> = tokens(&text).flat_map(|token| [token.span.start, token.span.end]).collect();
        places.push(text.floor_char_boundary(random.usize(..=text.len())));
        let at = random.choice(places).unwrap();
        let end = if may_delete { text.floor_char_boundary(at + random.usize(..12)) } else { at };
        text.replace_range(at..end, random.choice(insertions).unwrap());
    }
    // Copying the standard grammar would take most of the time.
    format!("settings {{ std off }}\n{text}")
}

#[test]
fn every_finding_of_a_mangled_policy_points_into_it() {
    let insertions =
        ["", "{", "}", "\"", "\\", "|", ",", ";", "#", "\n", "\r", "é", "\u{feff}", "\u{b}", "lane ", "when ", "**"];
    for mut random in seeds(1500) {
        let text = mangled(&mut random, &insertions, true);
        let (source, checked) = checked(&text);
        for label in checked.findings.iter().flat_map(|finding| finding.related.iter().chain([&finding.label])) {
            assert!(text.get(source.span(label.site).range()).is_some(), "{text}");
        }
    }
}

#[track_caller]
fn assert_formats(text: &str) {
    let formatted = format(text).unwrap();
    assert_eq!(format(&formatted).as_ref(), Ok(&formatted), "{text}");
    let words = |text| {
        let kept = tokens(text).filter(|token| token.kind != TokenKind::LineBreak && token.written != ";");
        kept.map(|token| token.written.trim_end()).collect::<Vec<_>>()
    };
    assert_eq!(words(&formatted), words(text), "{text}");
    let [old, new] = [text, &formatted].map(|text| checked(text).1);
    assert_eq!(diff(&old, &new).unwrap().changes, [], "{text}");
}

#[test]
fn formatting_is_idempotent_and_keeps_comments_and_meaning() {
    let insertions = [" ", "\t", "\n", "\n\n\n", "\r\n", ";", " ; ", " # note; { \n", "\u{a0}"];
    let texts = seeds(1000).map(|mut random| mangled(&mut random, &insertions, false));
    let valid: Vec<String> = texts.filter(|text| checked(text).1.has_meaning()).collect();
    assert!(valid.len() > 200, "only {} are valid", valid.len());
    valid.iter().for_each(|text| assert_formats(text));
    STANDARD_GRAMMAR.iter().for_each(|(_, text)| assert_formats(text));
}

#[test]
fn changing_a_lanes_protection_changes_nothing_else() {
    let texts = seeds(300).map(|mut random| mangled(&mut random, &[" ", "\n", "\r\n", ";", " # note\n"], false));
    for text in texts.filter(|text| checked(text).1.has_meaning()) {
        for (at, lane) in parse(&text).0.lanes.iter().enumerate() {
            let mut flags: Vec<bool> = checked(&text).1.policy.lanes.iter().map(|lane| lane.protected).collect();
            flags[at] ^= true;
            let edited = with_protection(&text, lane, flags[at]);
            let (_, after) = checked(&edited);
            assert!(after.has_meaning(), "{edited}");
            assert_eq!(after.policy.lanes.iter().map(|lane| lane.protected).collect::<Vec<_>>(), flags, "{edited}");
            assert_eq!(edited.matches('#').count(), text.matches('#').count(), "{edited}");
        }
    }
}
