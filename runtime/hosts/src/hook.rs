//! The command line of `lane-guard-hook`, parsed by hand because it is read before every tool call.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use lane_guard_disk::locations;
use lane_guard_guard::Guard;

use crate::lines::{self, TooLong};
use crate::openclaw::Gateway;
use crate::{Host, claude, codex, fail_closed, fenced, gemini, json, native, one_shot, wrapper};

const HELP: &str = r#"Judges an agent's tool calls before they run. `lane-guard install HOST` sets it up.

Usage: lane-guard-hook [--table FILE] [--host claude|codex|gemini|openclaw]
       lane-guard-hook fence [--table FILE] [--session KEY] -- PROGRAM [ARGUMENT]...

Without --host it reads one JSON call a line, and answers each with one line.

Example:
  echo '{"tool":"write","params":{"path":"/srv/prod/a"}}' | lane-guard-hook
"#;

#[derive(Default)]
struct Options {
    table: Option<PathBuf>,
    host: Option<Host>,
    /// OpenClaw's state directory and configuration file, as its plugin finds them.
    gateway_state: Option<PathBuf>,
    gateway_config: Option<PathBuf>,
}

/// The status to exit with. Standard output has been flushed.
pub fn main() -> u8 {
    let mut arguments = std::env::args_os().peekable();
    if arguments.next().is_some_and(|name| wrapper::is_named_by(&name)) {
        return start_command(|| wrapper::main(arguments.collect()));
    }
    let done = match arguments.peek().and_then(|first| first.to_str()) {
        Some("fence") => return start_command(|| fenced::main(arguments.skip(1))),
        Some("-h" | "--help") => print(HELP),
        Some("-V" | "--version") => print(concat!("lane-guard-hook ", env!("CARGO_PKG_VERSION"), "\n")),
        _ => parse(arguments).map_err(|problem| io::Error::other(problem + "; see --help")).and_then(serve),
    };
    done.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "lane-guard-hook: {error}");
        2
    })
}

fn print(text: &str) -> io::Result<u8> {
    io::stdout().write_all(text.as_bytes()).map(|()| 0)
}

fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Options, String> {
    let mut options = Options::default();
    while let Some(argument) = arguments.next() {
        let (name, attached) = crate::options::split(&argument);
        let mut value =
            || attached.map(OsString::from).or_else(|| arguments.next()).ok_or(format!("{name:?} needs a value"));
        match name.as_bytes() {
            b"--table" => options.table = Some(value()?.into()),
            b"--gateway-state" => options.gateway_state = Some(value()?.into()),
            b"--gateway-config" => options.gateway_config = Some(value()?.into()),
            b"--host" => {
                let host = value()?;
                options.host =
                    Some(host.to_str().and_then(Host::named).ok_or(format!("{host:?} is not a known host"))?);
            }
            _ => return Err(format!("{argument:?} is not an option")),
        }
    }
    Ok(options)
}

fn serve(options: Options) -> io::Result<u8> {
    let mut guard = Guard::new(&options.table.unwrap_or_else(locations::default_table_without_environment));
    match options.host {
        None => serve_lines(|line, reply| native::answer(&mut guard, line, reply)),
        Some(Host::Openclaw) => {
            let mut gateway = Gateway::new(guard, options.gateway_state.as_deref(), options.gateway_config.as_deref());
            serve_lines(|line, reply| gateway.answer(line, reply))
        }
        Some(Host::Claude) => Ok(one_shot::serve(&claude::PROTOCOL, &mut guard)),
        Some(Host::Codex) => Ok(one_shot::serve(&codex::PROTOCOL, &mut guard)),
        Some(Host::Gemini) => Ok(one_shot::serve(&gemini::PROTOCOL, &mut guard)),
    }
}

fn serve_lines(mut answer: impl FnMut(Result<&[u8], TooLong>, &mut Vec<u8>)) -> io::Result<u8> {
    fail_closed::prepare(format!("{{\"decision\":\"deny\",\"reason\":{}}}\n", json::text(fail_closed::REASON)), 2);
    lines::serve(io::stdin().lock(), io::stdout().lock(), |line, reply| fail_closed::in_time(|| answer(line, reply)))?;
    Ok(0)
}

/// For the ways into the fence, which answer only by their exit status.
fn start_command(start: impl FnOnce() -> u8) -> u8 {
    fail_closed::exit_on_panic(String::new(), fenced::CANNOT_RUN);
    start()
}
