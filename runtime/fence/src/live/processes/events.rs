//! What the supervisor tells the front, over a pipe.

use std::io::{self, PipeReader, PipeWriter, Read, Write};

use crate::best_effort;

#[derive(Debug, PartialEq)]
pub enum Event {
    /// The command runs under this process id.
    Started(i32),
    Unavailable(String),
    /// `execve` failed with this error.
    CannotRun(i32),
    /// By this signal.
    Stopped(i32),
    Continued,
    /// The command is about to make a process group of its own, and waits for a byte on the lifeline.
    Leading,
    /// With the status from `wait` and the text for standard error. If `is_last`, the supervisor ends too.
    Ended {
        status: i32,
        report: String,
        is_last: bool,
    },
}

impl Event {
    /// A front that is gone needs no news.
    pub fn send(&self, mut pipe: &PipeWriter) {
        let (kind, number, text): (i32, _, _) = match self {
            Event::Started(command) => (0, *command, ""),
            Event::Unavailable(cause) => (1, 0, cause.as_str()),
            Event::CannotRun(error) => (2, *error, ""),
            Event::Stopped(signal) => (3, *signal, ""),
            Event::Continued => (4, 0, ""),
            Event::Leading => (7, 0, ""),
            Event::Ended { status, report, is_last } => (5 + i32::from(*is_last), *status, report.as_str()),
        };
        let head = [kind, number, text.len() as i32].map(i32::to_ne_bytes);
        best_effort(pipe.write_all(&[head.as_flattened(), text.as_bytes()].concat()));
    }

    pub fn receive(mut pipe: &PipeReader) -> io::Result<Event> {
        let mut head = [[0; 4]; 3];
        pipe.read_exact(head.as_flattened_mut())?;
        let [kind, number, length] = head.map(i32::from_ne_bytes);
        let text = io::read_to_string(pipe.take(length as u64))?;
        Ok(match kind {
            0 => Event::Started(number),
            1 => Event::Unavailable(text),
            2 => Event::CannotRun(number),
            3 => Event::Stopped(number),
            4 => Event::Continued,
            7 => Event::Leading,
            _ => Event::Ended { status: number, report: text, is_last: kind == 6 },
        })
    }
}
