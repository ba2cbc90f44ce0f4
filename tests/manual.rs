//! Completions, man pages and `--help`.

use std::fs;

use crate::support::{Ran, World};

#[test]
fn bash_completes_both_programs() {
    let world = World::empty();
    for (program, start, expected) in [("lane-guard", "unb", "unbind\n"), ("airlock", "hea", "health\n")] {
        world.write("completions", &world.run(&["completions", "bash", program]).exits(0).stdout);
        let script = r#"source {W}/completions; COMP_WORDS=("$0" "$1"); COMP_CWORD=1
            [[ $(complete -p "$0") =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" "$0" "$1" "$0"; echo "${COMPREPLY[@]}""#;
        assert_eq!(Ran::of(&mut world.command("bash", &["-c", script, program, start])).stdout, expected);
    }
    for shell in ["zsh", "fish"] {
        assert!(world.run(&["completions", shell]).exits(0).stdout.contains("unbind"));
    }
}

#[test]
fn every_command_has_a_man_page_and_an_example() {
    let world = World::empty();
    world.run(&["man", "{W}/man/man1"]).exits(0);
    for page in ["lane-guard", "lane-guard-arm", "airlock", "airlock-run"] {
        assert!(world.read(&format!("man/man1/{page}.1")).contains(".SH SYNOPSIS"));
    }
    let pages = fs::read_dir(world.path("man/man1")).unwrap().map(|page| page.unwrap().path());
    let bare: Vec<_> = pages.filter(|page| !fs::read_to_string(page).unwrap().contains("Example")).collect();
    assert!(bare.is_empty(), "these have no example in their --help: {bare:#?}");
}

#[test]
fn shared_options_may_stand_before_the_command() {
    let world = World::standard();
    let armed = world.run(&["--table", "{W}/etc/policy.lgt", "--format=json", "arm", "prod", "5m"]).exits(0);
    assert_eq!(armed.json()["lane"], "prod");
    world.run(&["--format", "json", "check", "{W}/etc/policy.lg"]).exits(0).json();
    world.run(&["--table", "{W}/etc/policy.lgt", "lane", "protect", "docs"]).exits(0);
    world.run(&["--table", "status"]).exits(2);
}
