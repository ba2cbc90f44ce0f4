//! The standard command grammar: its shape, its verdicts, and its claims against the real programs.

mod claims;
mod verdicts;

use std::collections::BTreeSet;
use std::fs;

use lane_guard_table::{Command, Table};

use crate::support::World;

fn commands(world: &World) -> Vec<Command> {
    Table::from_bytes(fs::read(world.table()).unwrap()).unwrap().thaw().unwrap().commands
}

#[test]
fn knows_more_than_150_programs() {
    let programs = commands(&World::standard()).into_iter().filter(|command| !command.name.contains(' ')).count();
    assert!(programs > 150, "{programs}");
}

/// Only the first would count.
#[test]
fn no_spelling_belongs_to_two_options_of_a_command() {
    let mut repeated = Vec::new();
    for command in commands(&World::standard()) {
        let mut seen = BTreeSet::new();
        let names = command.options.iter().flat_map(|option| &option.names);
        repeated.extend(names.filter(|name| !seen.insert(*name)).map(|name| format!("{} {name}", command.name)));
    }
    assert!(repeated.is_empty(), "{repeated:?}");
}

#[test]
fn each_file_passes_check_by_itself() {
    let world = World::empty();
    for (name, text) in lane_guard_grammar::STANDARD_GRAMMAR {
        world.write(name, &format!("settings {{ std off }}\n{text}"));
        world.run(&["check", &format!("{{W}}/{name}"), "--deny-warnings"]).exits(0);
    }
}
