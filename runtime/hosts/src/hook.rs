//! The command line of `lane-guard-hook`, parsed by hand because it is read before every tool call.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use lane_guard_disk::locations;
use lane_guard_guard::Guard;

use crate::{Host, fail_closed, fenced, host_command, lines, native, wrapper};

fn help() -> String {
    let hosts = Host::all().map(Host::name).collect::<Vec<_>>().join("|");
    format!(
        r#"Judges an agent's tool calls before they run. `lane-guard install HOST` sets it up.

Usage: lane-guard-hook [--table FILE] [--host {hosts}]
       lane-guard-hook fence [--table FILE] [--session KEY] -- PROGRAM [ARGUMENT]...

Without --host it reads one JSON call a line, and answers each with one line.

Example:
  echo '{{"tool":"write","params":{{"path":"/srv/prod/a"}}}}' | lane-guard-hook
"#
    )
}

#[derive(Default)]
struct Options {
    table: Option<PathBuf>,
    host: Option<Host>,
    /// The value of each option that the host's adapter lists.
    for_host: Vec<Option<PathBuf>>,
}

/// The status to exit with. Standard output has been flushed.
pub fn main() -> u8 {
    let mut arguments = std::env::args_os().peekable();
    if arguments.next().is_some_and(|name| wrapper::is_called_as(&name)) {
        return start_command(|| wrapper::main(arguments.collect()));
    }
    let done = match arguments.peek().and_then(|first| first.to_str()) {
        Some("fence") => return start_command(|| fenced::main(arguments.skip(1))),
        Some("-h" | "--help") => print(&help()),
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
    let (mut options, mut others) = (Options::default(), Vec::new());
    while let Some(argument) = arguments.next() {
        let (name, attached) = crate::options::split(&argument);
        let mut value =
            || attached.map(OsString::from).or_else(|| arguments.next()).ok_or(format!("{name:?} needs a value"));
        match name.as_bytes() {
            b"--table" => options.table = Some(value()?.into()),
            b"--host" => {
                let host = value()?;
                options.host =
                    Some(host.to_str().and_then(Host::named).ok_or(format!("{host:?} is not a known host"))?);
            }
            _ => others.push((name.to_owned(), value())),
        }
    }
    let known = options.host.map_or(&[][..], |host| host.adapter().options);
    options.for_host.resize(known.len(), None);
    for (name, value) in others {
        let place = known.iter().position(|known| name == *known).ok_or(format!("{name:?} is not an option"))?;
        options.for_host[place] = Some(value?.into());
    }
    Ok(options)
}

fn serve(options: Options) -> io::Result<u8> {
    let table = options.table.unwrap_or_else(locations::default_table_without_environment);
    let mut guard = Guard::new(&table, host_command);
    match options.host {
        Some(host) => host.adapter().serve(&mut guard, &options.for_host),
        None => lines::serve_standard_streams(|line, reply| native::answer(&mut guard, line, reply)),
    }
}

/// For the ways into the fence, which answer only by their exit status.
fn start_command(start: impl FnOnce() -> u8) -> u8 {
    fail_closed::exit_on_panic(String::new(), fenced::CANNOT_RUN);
    start()
}
