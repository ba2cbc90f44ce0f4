//! Standard output and error, for readers that may leave early, as `head` does.

use std::io::{self, Write};

use serde::Serialize;

use crate::common::{Format, Outcome};
use crate::terminal;

/// Prints the text as it is. A closed pipe is no error; a full disk is.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints one line of JSON that cannot act on a terminal.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(&(terminal::json(&serde_json::to_string(value)?).into_owned() + "\n"))
}

/// Prints one line on standard error. If that is closed, nobody is left to tell.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "lane-guard: {}", terminal::line(line));
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
}

/// Says why a change was not made.
pub fn refuse(message: &str, format: Format) -> anyhow::Result<Outcome> {
    match format {
        Format::Human => note(message),
        Format::Json => print_json(&serde_json::json!({"ok": false, "message": message}))?,
    }
    Ok(Outcome::Refused)
}
