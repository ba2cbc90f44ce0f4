//! The standard command grammar: its shape, its verdicts, and its claims against the real programs.

mod claims;
mod verdicts;

use std::collections::BTreeSet;
use std::fs;

use lane_guard_guard::{Local, LocalCommand, pack};
use lane_guard_table::{Arity, Command, GateLanguage, Table};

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

/// `airlock run --with-files` has its own list of these programs' options. Here every word is the name of a file.
#[test]
fn a_job_for_a_gate_reads_options_as_the_grammar_does() {
    let (commands, mut take_files) = (commands(&World::standard()), Vec::new());
    let with_scripts = [
        ("awk", "-e --source -f --file -E --exec"),
        ("grep", "-e --regexp -f --file"),
        ("sed", "-e --expression -f --file"),
        ("jq", "-f --from-file"),
    ];
    for (program, scripts) in
        with_scripts.into_iter().chain(["sort", "cut", "head", "tail", "uniq", "cat"].map(|name| (name, "")))
    {
        for option in &commands.iter().find(|command| command.name == program).unwrap().options {
            for name in option.names.iter().filter(|name| !matches!(name.as_str(), "--args" | "--jsonargs")) {
                let values: &[&str] = match option.arity {
                    Arity::Value => &["value"],
                    Arity::Pair => &["key", "value"],
                    _ => &[],
                };
                let words = Vec::from_iter(
                    [&[program, name], values, &["first", "second"]].concat().into_iter().map(String::from),
                );
                let command = LocalCommand { words: &words, ..LocalCommand::default() };
                let job = pack(command, GateLanguage::Bash, &mut |name| {
                    Ok(if words[2..].iter().any(|word| word == name) {
                        Local::Text("text".into())
                    } else {
                        Local::Nothing
                    })
                });
                let files = job.unwrap().files;
                let is_sent = |name| files.iter().any(|file| file.local_name == name);
                let starts_with_script = !scripts.is_empty() && !scripts.split(' ').any(|script| script == name);
                assert_eq!(["key", "first", "second"].map(is_sent), [false, !starts_with_script, true], "{words:?}");
                take_files.extend(is_sent("value").then(|| format!("{program} {name}")));
            }
        }
    }
    take_files.sort();
    assert_eq!(
        take_files.join(", "),
        "awk --exec, awk --file, awk --include, awk -E, awk -f, awk -i, grep --exclude-from, grep --file, grep -f, \
         jq --argfile, jq --rawfile, jq --slurpfile, sed --file, sed -f, sort --files0-from, sort --random-source"
    );
}

#[test]
fn each_file_passes_check_by_itself() {
    let world = World::empty();
    for (name, text) in lane_guard_grammar::STANDARD_GRAMMAR {
        world.write(name, &format!("settings {{ std off }}\n{text}"));
        world.run(&["check", &format!("{{W}}/{name}"), "--deny-warnings"]).exits(0);
    }
}
