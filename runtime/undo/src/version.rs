//! What a path held at one moment, and whether two such are the same.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use lane_guard_disk::no_follow;
use lane_guard_enforce::record::{Kind, Loss, MAX_TEXT_LENGTH, State};

#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// It is empty, or no file.
    None,
    /// In the record.
    Kept(PathBuf),
    /// No agent has changed them since, and the file itself is here.
    Live(PathBuf),
    /// No agent has changed them since, but the file is not where the record left it.
    Gone,
    /// Its copy has made room for later ones.
    Dropped,
    Lost(Loss),
}

#[derive(Clone, Debug)]
pub struct Version {
    /// `None` if nothing was there.
    pub state: Option<State>,
    pub contents: Contents,
}

impl Version {
    pub fn file(&self) -> Option<&State> {
        self.state.as_ref().filter(|state| state.is_file())
    }

    pub fn is_restorable(&self) -> bool {
        matches!(self.contents, Contents::None | Contents::Kept(_) | Contents::Live(_))
    }

    /// `None` if there is nothing to read.
    pub fn open(&self) -> io::Result<Option<File>> {
        match (&self.contents, &self.state) {
            (Contents::Kept(copy), _) => no_follow().read(true).open(copy).map(Some),
            (Contents::Live(path), Some(file)) => file.open(path).map(Some),
            _ => Ok(None),
        }
    }

    /// All of the contents, unless they are lost or very long.
    pub fn read(&self) -> io::Result<Option<Vec<u8>>> {
        let is_long = matches!(self.state, Some(State { kind: Kind::File { size }, .. }) if size > MAX_TEXT_LENGTH);
        if is_long || !self.is_restorable() {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.open()?.map(|file| file.take(MAX_TEXT_LENGTH).read_to_end(&mut bytes)).transpose()?;
        Ok(Some(bytes))
    }

    /// A program can put a file's time back, so that alone does not say.
    pub fn is_same_as(&self, other: &Version) -> bool {
        State::fingerprint(self.state.as_ref()) == State::fingerprint(other.state.as_ref())
            && self.has_contents_of(other)
    }

    /// Contents that cannot be read are judged by the file's identity, size and time.
    pub fn has_contents_of(&self, other: &Version) -> bool {
        let (Some(ours), Some(theirs)) = (self.file(), other.file()) else { return self.file() == other.file() };
        if ours.kind != theirs.kind || ours.kind == (Kind::File { size: 0 }) {
            return ours.kind == theirs.kind;
        }
        if self.is_restorable() && self.contents == other.contents {
            return true;
        }
        let compare = || Some(are_equal(self.open().ok()??, other.open().ok()??).is_ok_and(|are_equal| are_equal));
        compare().unwrap_or((ours.inode, ours.modified) == (theirs.inode, theirs.modified))
    }
}

fn are_equal(left: File, right: File) -> io::Result<bool> {
    let [mut left, mut right] = [left, right].map(|file| BufReader::with_capacity(64 << 10, file));
    loop {
        let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        left.consume(length);
        right.consume(length);
    }
}
