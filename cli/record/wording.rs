//! How paths, counts and losses are put in `changes` and `undo`.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lane_guard_enforce::record::{Kind, Loss};
use lane_guard_undo::{Contents, Gap, Version};

use crate::terminal;

pub fn paths(count: usize) -> String {
    format!("{count} path{}", if count == 1 { "" } else { "s" })
}

/// A directory ends in a slash.
pub fn name_of(path: &Path, version: &Version) -> String {
    let slash = if type_of(version) == Some("directory") { "/" } else { "" };
    terminal::line(&format!("{}{slash}", path.display())).into_owned()
}

pub fn type_of(version: &Version) -> Option<&'static str> {
    version.state.as_ref().map(|state| match state.kind {
        Kind::File { .. } => "file",
        Kind::Directory => "directory",
        Kind::Symlink { .. } => "symlink",
        Kind::Special { .. } => "special",
    })
}

/// The deepest directory that all the paths are in.
pub fn common_directory<'a>(mut paths: impl Iterator<Item = &'a Path>) -> PathBuf {
    let first = paths.next().and_then(Path::parent).unwrap_or(Path::new("/"));
    let common = paths.fold(first, |common, path| {
        common.ancestors().find(|directory| path.starts_with(directory) && path != *directory).unwrap_or(common)
    });
    common.into()
}

/// Why earlier contents cannot be had.
pub fn loss(contents: &Contents) -> Option<String> {
    Some(match contents {
        Contents::None | Contents::Kept(_) | Contents::Live(_) => return None,
        Contents::Lost(Loss::TooLarge) => "it was too large to keep (record-max)".into(),
        Contents::Lost(Loss::RecordFull) => "the record was too full to keep it (record-max)".into(),
        Contents::Lost(Loss::Failed(number)) => {
            format!("it could not be kept: {}", io::Error::from_raw_os_error(*number))
        }
        Contents::Dropped => "its copy has made room for later ones (record-max)".into(),
        Contents::Gone => "someone else has since replaced or removed the file".into(),
    })
}

/// A line for each reason why a lane's record may lack changes.
pub fn gaps<'a>(lane: &str, gaps: impl Iterator<Item = &'a Gap>) -> Vec<String> {
    const MAX_NAMES: usize = 5;
    let (mut lines, mut names) = (Vec::new(), Vec::new());
    for gap in BTreeSet::from_iter(gaps) {
        match gap {
            Gap::NoRoom => {
                lines.push(format!(
                    "some changes in {lane} could not be recorded, since the disk or the record was full"
                ));
            }
            Gap::UnfencedCommand => {
                lines.push(format!("a command outside the fence may have changed more in {lane} than is recorded"));
            }
            Gap::Container(container) => names.push(&*container.name),
        }
    }
    names.dedup();
    if !names.is_empty() {
        lines.push(format!("changes that containers made in {lane} are not recorded: {}", some_of(&names, MAX_NAMES)));
    }
    lines
}

/// The first few, and how many more there are.
pub fn some_of(names: &[impl Borrow<str>], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, more @ [_, ..])) => format!("{} and {} more", first.join(", "), more.len()),
        _ => names.join(", "),
    }
}

/// A count on standard error, if that is a terminal and the work takes a while.
pub struct Progress {
    doing: &'static str,
    done: usize,
    total: usize,
    next: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    const INTERVAL: Duration = Duration::from_millis(200);

    pub fn new(doing: &'static str, total: usize) -> Progress {
        let next = io::stderr().is_terminal().then(|| Instant::now() + Self::INTERVAL);
        Progress { doing, done: 0, total, next, is_shown: false }
    }

    pub fn advance(&mut self) {
        self.done += 1;
        if self.next.is_some_and(|next| Instant::now() >= next) {
            (self.next, self.is_shown) = (Some(Instant::now() + Self::INTERVAL), true);
            let _ = write!(io::stderr(), "\r{}: {} of {}", self.doing, self.done, self.total);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
