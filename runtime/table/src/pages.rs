//! A byte stream stored as pages, each verified when it is first read.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use xxhash_rust::xxh3::xxh3_64_with_seed;
use zerocopy::FromBytes;

use crate::layout::{MAGIC, Preamble, SIGNED_MAGIC};
use crate::{FORMAT_VERSION, Result, TableError};

const PAGE: usize = 2048;
const CHECKSUM: usize = size_of::<u64>();
const PAYLOAD: usize = PAGE - CHECKSUM;
/// Page slots are allocated a chunk at a time, so that opening a large table touches little memory.
const PAGES_PER_CHUNK: usize = 64;

type Chunk = [OnceCell<Box<[u8]>>; PAGES_PER_CHUNK];

fn checksum(payload: &[u8], identity: u64, index: usize) -> [u8; CHECKSUM] {
    xxh3_64_with_seed(payload, identity.wrapping_add(index as u64)).to_le_bytes()
}

pub fn paginate(stream: &[u8], identity: u64) -> Vec<u8> {
    let mut file = Vec::with_capacity(file_length(stream.len()));
    for (index, payload) in stream.chunks(PAYLOAD).enumerate() {
        file.extend_from_slice(payload);
        file.extend_from_slice(&checksum(payload, identity, index));
    }
    file
}

fn file_length(stream_length: usize) -> usize {
    stream_length + stream_length.div_ceil(PAYLOAD) * CHECKSUM
}

pub enum Source {
    File(File),
    Memory(Vec<u8>),
}

impl Source {
    fn length(&self) -> Result<u64> {
        Ok(match self {
            Source::File(file) => file.metadata()?.len(),
            Source::Memory(bytes) => bytes.len() as u64,
        })
    }

    fn fill(&self, buffer: &mut [u8], offset: usize) -> Result<()> {
        match self {
            Source::File(file) => file.read_exact_at(buffer, offset as u64)?,
            Source::Memory(bytes) => {
                buffer.copy_from_slice(bytes.get(offset..offset + buffer.len()).ok_or(TableError::Damaged)?);
            }
        }
        Ok(())
    }
}

pub struct Pages {
    source: Source,
    stream_length: usize,
    identity: u64,
    chunks: Vec<OnceCell<Box<Chunk>>>,
}

impl Pages {
    pub fn open(source: Source) -> Result<Self> {
        let length = source.length()?;
        let mut start = [0; size_of::<Preamble>()];
        if length < start.len() as u64 {
            return Err(TableError::NotATable);
        }
        source.fill(&mut start, 0)?;
        let preamble: Preamble = zerocopy::transmute!(start);
        if preamble.magic != MAGIC {
            let is_signed = SIGNED_MAGIC.as_bytes().starts_with(&start);
            return Err(if is_signed { TableError::Signed } else { TableError::NotATable });
        }
        if !(1..=FORMAT_VERSION).contains(&preamble.version.get()) {
            return Err(TableError::Version(preamble.version.get()));
        }
        let stream_length = preamble.stream_length.get() as usize;
        if file_length(stream_length) as u64 != length {
            return Err(TableError::Damaged);
        }
        let chunks = vec![OnceCell::new(); stream_length.div_ceil(PAYLOAD * PAGES_PER_CHUNK)];
        Ok(Self { source, stream_length, identity: preamble.identity.get(), chunks })
    }

    fn page(&self, index: usize) -> Result<&[u8]> {
        let chunk =
            self.chunks[index / PAGES_PER_CHUNK].get_or_init(|| Box::new([const { OnceCell::new() }; PAGES_PER_CHUNK]));
        let slot = &chunk[index % PAGES_PER_CHUNK];
        if let Some(page) = slot.get() {
            return Ok(&page[..page.len() - CHECKSUM]);
        }
        let payload = PAYLOAD.min(self.stream_length - index * PAYLOAD);
        let mut page = vec![0; payload + CHECKSUM].into_boxed_slice();
        self.source.fill(&mut page, index * PAGE)?;
        self.check(&page, index)?;
        Ok(&slot.get_or_init(|| page)[..payload])
    }

    pub fn bytes(&self, offset: usize, length: usize) -> Result<Cow<'_, [u8]>> {
        if length == 0 {
            return Ok(Cow::Borrowed(&[]));
        }
        if offset.checked_add(length).is_none_or(|end| end > self.stream_length) {
            return Err(TableError::Damaged);
        }
        let first = &self.page(offset / PAYLOAD)?[offset % PAYLOAD..];
        if let Some(within) = first.get(..length) {
            return Ok(Cow::Borrowed(within));
        }
        let mut joined = Vec::with_capacity(length);
        joined.extend_from_slice(first);
        while joined.len() < length {
            let page = self.page((offset + joined.len()) / PAYLOAD)?;
            joined.extend_from_slice(&page[..page.len().min(length - joined.len())]);
        }
        Ok(Cow::Owned(joined))
    }

    pub fn value<T: FromBytes>(&self, offset: usize) -> Result<T> {
        T::read_from_bytes(&self.bytes(offset, size_of::<T>())?).map_err(|_| TableError::Damaged)
    }

    pub fn file_length(&self) -> usize {
        file_length(self.stream_length)
    }

    fn check(&self, page: &[u8], index: usize) -> Result<()> {
        let (payload, stored) = page.split_at(page.len() - CHECKSUM);
        if *stored == checksum(payload, self.identity, index) { Ok(()) } else { Err(TableError::Damaged) }
    }

    /// Keeps nothing, so that it touches little memory.
    pub fn verify(&self) -> Result<()> {
        const PAGES_AT_ONCE: usize = 8;
        let mut buffer = [0; PAGE * PAGES_AT_ONCE];
        for start in (0..self.file_length()).step_by(buffer.len()) {
            let pages = &mut buffer[..(self.file_length() - start).min(PAGE * PAGES_AT_ONCE)];
            self.source.fill(pages, start)?;
            (start / PAGE..).zip(pages.chunks(PAGE)).try_for_each(|(index, page)| self.check(page, index))?;
        }
        Ok(())
    }
}
