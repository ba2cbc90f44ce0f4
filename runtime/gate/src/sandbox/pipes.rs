//! What comes out of a sandbox. Every pipe is drained, so that no job waits on a full one.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, fchmod};
use rustix::io::retry_on_intr;

/// The sandbox's first process has [`Pipes::report`] open under this number.
pub const REPORT_DESCRIPTOR: i32 = 4;
/// What the protocol keeps of a stream.
const MAX_KEPT: usize = 1 << 20;

pub struct Pipes {
    pub stdout: Pipe,
    pub stderr: Pipe,
    pub report: Pipe,
    /// bubblewrap's own word on the sandbox.
    pub info: Pipe,
}

pub struct Pipe {
    reader: Option<PipeReader>,
    pub captured: Captured,
}

#[derive(Default)]
pub struct Captured {
    pub bytes: Vec<u8>,
    pub is_cut: bool,
}

impl Captured {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim().to_owned()
    }
}

impl Pipe {
    fn open() -> io::Result<(Pipe, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        // `/dev/stderr` opens the pipe again, perhaps as another user than the gate's.
        fchmod(&writer, Mode::from_raw_mode(0o622))?;
        Ok((Pipe { reader: Some(reader), captured: Captured::default() }, writer))
    }

    pub fn is_closed(&self) -> bool {
        self.reader.is_none()
    }

    fn read(&mut self) -> io::Result<()> {
        let (mut buffer, kept) = ([0; 64 << 10], &mut self.captured);
        let length = self.reader.as_mut().map_or(Ok(0), |reader| reader.read(&mut buffer))?;
        let room = MAX_KEPT - kept.bytes.len();
        kept.bytes.extend(&buffer[..length.min(room)]);
        kept.is_cut |= length > room;
        self.reader.take_if(|_| length == 0);
        Ok(())
    }
}

impl Pipes {
    /// With the ends to write to, in the order of the fields.
    pub fn open() -> io::Result<(Pipes, [PipeWriter; 4])> {
        let (stdout, stderr, report, info) = (Pipe::open()?, Pipe::open()?, Pipe::open()?, Pipe::open()?);
        let pipes = Pipes { stdout: stdout.0, stderr: stderr.0, report: report.0, info: info.0 };
        Ok((pipes, [stdout.1, stderr.1, report.1, info.1]))
    }

    /// bubblewrap itself keeps both streams open until the sandbox has ended.
    pub fn are_closed(&self) -> bool {
        [&self.stdout, &self.stderr, &self.report].into_iter().all(Pipe::is_closed)
    }

    /// Takes what comes within this time, and returns as soon as anything has.
    pub fn read_within(&mut self, time: Duration) -> io::Result<()> {
        let mut open = vec![&mut self.stdout, &mut self.stderr, &mut self.report, &mut self.info];
        open.retain(|pipe| !pipe.is_closed());
        let readers = open.iter().filter_map(|pipe| pipe.reader.as_ref());
        let mut sources = Vec::from_iter(readers.map(|reader| PollFd::new(reader, PollFlags::IN)));
        retry_on_intr(|| poll(&mut sources, Timespec::try_from(time).ok().as_ref()))?;
        let have_news = Vec::from_iter(sources.iter().map(|source| !source.revents().is_empty()));
        open.into_iter().zip(have_news).filter(|(_, has_news)| *has_news).try_for_each(|(pipe, _)| pipe.read())
    }
}
