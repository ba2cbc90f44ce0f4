//! The hook. It links nothing from the `lane-guard` library, so that it starts as fast as a program can.

use std::path::PathBuf;
use std::process::ExitCode;

use lane_guard_disk::locations;
use lane_guard_guard::Guard;
use lane_guard_hosts::{fenced, lines, native};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let table = match arguments.as_slice() {
        [] => locations::default_table_without_environment(),
        [option, table] if option == "--table" => PathBuf::from(table),
        [word, rest @ ..] if word == "fence" => return fenced::main(rest.to_vec()),
        _ => {
            eprintln!("usage: lane-guard-hook [--table FILE]");
            return ExitCode::from(2);
        }
    };
    let mut guard = Guard::new(&table);
    let answer = |line: Result<&[u8], _>, reply: &mut _| native::answer(&mut guard, line, reply);
    match lines::serve(std::io::stdin().lock(), std::io::stdout().lock(), answer) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("lane-guard-hook: {error}");
            ExitCode::from(2)
        }
    }
}
