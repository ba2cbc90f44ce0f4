//! The structures in a table's stream: header, trie nodes, index slots, then records.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Allowed, LaneKind, Pattern};

pub const MAGIC: [u8; 8] = *b"LANEGRD\0";
/// What a signed table starts with, before its version. The table comes after that line.
pub const SIGNED_MAGIC: &str = "lane-guard signed table v";
/// What the line of a signing key starts with.
pub const SECRET_KEY_MAGIC: &str = "lane-guard-secret-key-v1";

/// The start of the file, in every format version.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Preamble {
    pub magic: [u8; 8],
    pub version: U32,
    pub stream_length: U32,
    /// A hash of the stream. It seeds each page's checksum, so pages of two tables cannot be mixed.
    pub identity: U64,
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Header {
    pub preamble: Preamble,
    pub nodes: U32,
    /// A power of two.
    pub slots: U32,
    pub lanes: U32,
    pub strict_lanes: U32,
    pub exclusions: U32,
    pub own: U32,
}

/// A place in the trie. Node 0 is `/`. Indices named `*_1` count from 1, with 0 for none.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Node {
    pub lane_1: U32,
    pub lane_path: U32,
    pub rank: U32,
    pub exclusion_1: U32,
    pub own_1: U32,
    /// The node behind a `**` edge, or 0.
    pub any_depth: U32,
    /// How many segments of a pattern lead here.
    pub depth: U32,
    /// The [`Root`] records strictly below this node are numbered from start to end.
    pub roots_start: U32,
    pub roots_end: U32,
    pub flags: U32,
    /// Bit n is set if a glob edge is filed under a literal prefix of n bytes.
    pub prefix_lengths: U64,
    pub suffix_lengths: U64,
}

impl Node {
    pub const HAS_LITERAL_EDGES: u32 = 1;
    /// The edge that leads here is `**`.
    pub const REPEATS: u32 = 2;
    /// Some edge on the way here is `**`.
    pub const BEHIND_ANY_DEPTH: u32 = 4;
    /// What ends here is more than the fields above can say, and is listed in a record of [`Mark`]s.
    pub const HAS_MARKS: u32 = 8;
    /// A lane's path with `**` leads through here, and ends further down.
    pub const LEADS_TO_ANY_DEPTH_LANE: u32 = 16;
    /// The longest prefix or suffix that glob edges are filed under.
    pub const MAX_AFFIX_LENGTH: usize = 63;

    pub fn has(&self, flag: u32) -> bool {
        self.flags.get() & flag != 0
    }
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Slot {
    pub hash: U32,
    /// Where the record starts, or 0 in an empty slot.
    pub offset: U32,
}

/// Followed by the name and then the value, which is in postcard's encoding.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RecordHead {
    pub kind: u8,
    pub number: U32,
    pub name_length: U32,
    pub value_length: U32,
}

/// Tables store a position in this list, so new kinds go at the end.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Kind {
    Origin,
    Settings,
    Lane,
    LaneByName,
    LanePathCount,
    LanePath,
    Exclusion,
    Own,
    Root,
    LiteralEdge,
    PrefixEdges,
    SuffixEdges,
    Command,
    CommandNames,
    Unfenced,
    Routes,
    Tools,
    Gates,
    Features,
    Modes,
    Marks,
    LaneTerms,
    LaneExcept,
    ExclusionFile,
    Included,
    Deferred,
    RecordLimits,
    Unrecorded,
}

#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub kind: Kind,
    pub number: u32,
    pub name: &'a [u8],
}

impl Kind {
    pub fn key(self, number: u32, name: &[u8]) -> Key<'_> {
        Key { kind: self, number, name }
    }

    pub fn numbered(self, number: u32) -> Key<'static> {
        self.key(number, b"")
    }

    pub fn single(self) -> Key<'static> {
        self.numbered(0)
    }
}

impl Key<'_> {
    pub fn hash(&self) -> u32 {
        xxh3_64_with_seed(self.name, (self.kind as u64) << 32 | u64::from(self.number)) as u32
    }
}

/// Where a lane or one of the guard's own files begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Root {
    /// `None` for the guard's own files.
    pub lane: Option<u32>,
    pub pattern: Pattern,
}

/// What a lane has beside its [`crate::Lane`] record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LaneTerms {
    pub file: u32,
    pub kind: LaneKind,
    pub allows: Allowed,
    pub excepts: u32,
}

/// A rule that ends at a node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    /// `tail` counts the segments after the last `**`.
    Lane {
        lane: u32,
        path: u32,
        rank: u32,
        file: u32,
        kind: LaneKind,
        tail: Option<u32>,
    },
    Exclusion {
        index: u32,
        file: u32,
    },
    Except {
        lane: u32,
        index: u32,
    },
}
