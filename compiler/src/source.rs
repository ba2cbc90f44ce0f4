//! A policy's text, and positions in it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use lane_guard_disk::read_text;
use lane_guard_grammar::Span;
use lane_guard_table::{MAGIC, SECRET_KEY_MAGIC, SIGNED_MAGIC, SourceLine};
use sha2::{Digest, Sha256};

use crate::finding::At;
use crate::{Finding, Site};

/// Of a longer line the table keeps only the rule itself, or ten thousand rules on one line would each store it.
const MAX_KEPT_LINE_LENGTH: usize = 200;
const MAX_FINDINGS_OF_A_KIND: usize = 10_000;

pub struct Source {
    /// As the user gave it.
    pub name: String,
    /// Absolute, with the symlinks of its directory resolved. Relative paths start beside it.
    pub path: PathBuf,
    /// Where the text really is, if it is only taken to be at `path`.
    pub(crate) former_path: Option<PathBuf>,
    /// As [`SourceLine::file`].
    pub(crate) file: u32,
    text: String,
    line_starts: Vec<u32>,
    checkpoints: OnceLock<Vec<[usize; 2]>>,
}

impl Source {
    pub fn read(path: &Path) -> io::Result<Self> {
        Self::from_reader(path, std::fs::File::open(path)?)
    }

    pub fn from_reader(path: &Path, mut reader: impl Read) -> io::Result<Self> {
        let mut head = Vec::new();
        reader.by_ref().take(SIGNED_MAGIC.len() as u64).read_to_end(&mut head)?;
        let kind = match &head[..] {
            head if head.starts_with(&MAGIC) => "compiled",
            head if head == SIGNED_MAGIC.as_bytes() => "signed",
            head => {
                let text = read_text(head.chain(reader))?;
                // A syntax error would show the line, perhaps in a public CI log.
                let is_key = |line: &str| {
                    line.split(SECRET_KEY_MAGIC)
                        .nth(1)
                        .is_some_and(|rest| rest.trim_start().bytes().take_while(u8::is_ascii_hexdigit).count() >= 32)
                };
                return match text.contains(SECRET_KEY_MAGIC) && text.split(['\n', '\r']).any(is_key) {
                    true => Err(io::Error::other("it contains a secret signing key")),
                    false => Ok(Self::new(path, text)),
                };
            }
        };
        let fix = "give the policy that it was made from; `dump`, `map` and `diff` read tables";
        Err(io::Error::other(format!("it is a {kind} table (fix: {fix})")))
    }

    /// The text as if it were saved at `path`.
    pub fn new(path: &Path, text: String) -> Self {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let real = || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
        let bytes = text.as_bytes();
        let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        let first = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let starts = [first].into_iter().chain((0..bytes.len()).filter(ends_line).map(|at| at + 1));
        let line_starts = starts.map_while(|start| u32::try_from(start).ok()).collect();
        let (name, path) = (path.display().to_string(), real().unwrap_or(absolute));
        Self { name, path, former_path: None, file: 0, text, line_starts, checkpoints: OnceLock::new() }
    }

    /// Makes relative paths start beside another file. What a relative `include` finds beside this one comes along.
    pub fn move_to(&mut self, path: &Path) {
        self.former_path = Some(std::mem::replace(&mut self.path, path.into()));
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// What a table's origin records of this text.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(&self.text))
    }

    /// Lines count from 1.
    pub fn line_number(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|start| *start as usize <= offset).max(1) as u32
    }

    /// A line without its ending. Past the last line it is empty.
    pub fn line_span(&self, number: u32) -> Span {
        let start_of = |number: usize| self.line_starts.get(number - 1).map_or(self.text.len(), |at| *at as usize);
        let (start, next) = (start_of(number.max(1) as usize), start_of(number.max(1) as usize + 1));
        Span { start, end: start + self.text[start..next].trim_end_matches(['\r', '\n']).len() }
    }

    /// Both count from 1, and columns are characters.
    pub fn line_and_column(&self, offset: usize) -> (u32, usize) {
        let (line, [characters, _]) = self.position(offset);
        (line, characters + 1)
    }

    /// The number of the line that holds `offset`, and the characters and the UTF-16 units before it in that line.
    pub fn position(&self, offset: usize) -> (u32, [usize; 2]) {
        let number = self.line_number(offset);
        let [start, end] = [self.line_span(number).start.min(offset), offset].map(|at| self.length_before(at));
        (number, [end[0] - start[0], end[1] - start[1]])
    }

    /// In characters and in UTF-16 units. Checkpoints keep it quick for many findings on one long line.
    fn length_before(&self, offset: usize) -> [usize; 2] {
        const STEP: usize = 256;
        let add = |[characters, units]: [usize; 2], byte: &u8| match byte {
            0x80..0xc0 => [characters, units],
            _ => [characters + 1, units + 1 + usize::from(*byte >= 0xf0)],
        };
        let checkpoints = self.checkpoints.get_or_init(|| {
            let mut all = vec![[0, 0]];
            self.text.as_bytes().chunks(STEP).for_each(|chunk| all.push(chunk.iter().fold(all[all.len() - 1], add)));
            all
        });
        self.text.as_bytes()[offset / STEP * STEP..offset].iter().fold(checkpoints[offset / STEP], add)
    }

    /// For a site in this file.
    pub fn span(&self, site: Site) -> Span {
        match site.at {
            At::Span(span) => span,
            At::Line(number) => self.line_span(number),
        }
    }

    /// The file that a site is in: this policy, or one of those that it includes.
    pub fn or_included<'a>(&'a self, included: &'a [Source], site: Site) -> &'a Source {
        site.file.checked_sub(1).map_or(self, |number| &included[number as usize])
    }

    /// Puts findings in the order of their files and lines, once each, and no more than anyone could read.
    pub(crate) fn sort(&self, included: &[Source], findings: &mut Vec<Finding>) {
        let start = |site| self.or_included(included, site).span(site).start;
        findings.sort_by_key(|finding| (finding.label.site.file, start(finding.label.site), finding.code));
        findings.dedup();
        let mut counts = BTreeMap::new();
        findings.retain(|finding| {
            let count = counts.entry(finding.code).or_insert(0);
            *count += 1;
            *count <= MAX_FINDINGS_OF_A_KIND
        });
    }

    pub(crate) fn source_line(&self, span: Span) -> SourceLine {
        let number = self.line_number(span.start);
        let line = self.line_span(number);
        let kept = if line.range().len() <= MAX_KEPT_LINE_LENGTH { line } else { span };
        SourceLine { number, text: self.text[kept.range()].trim().into(), file: self.file }
    }
}
