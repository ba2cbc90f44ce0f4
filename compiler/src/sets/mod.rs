//! Exact reasoning about sets of paths.
//!
//! A pattern's *roots* are the paths that it matches, and it *covers* its roots and all below them. A path here
//! is always normal: no name in it is empty, `.` or `..`, or holds a NUL.

mod automaton;
mod edges;
mod join;
mod names;
mod search;
mod trie;

use std::cell::Cell;

pub use automaton::is_tame;
pub use join::{Meeting, join};
pub use search::{Search, covers, sample};
pub use trie::{Entry, Node, Trie};

/// The work ran past its limit, and its answer is unknown.
#[derive(Debug)]
pub struct TooComplex;

/// The work that is left, in steps of roughly one automaton transition.
pub struct Effort(Cell<u64>);

impl Effort {
    /// Far more than any policy of this size needs unless its globs interact in pairs or blow up together.
    pub fn for_patterns(count: usize) -> Self {
        Self(Cell::new(60_000_000 + 4_000 * count as u64))
    }

    pub fn spend(&self, steps: usize) -> Result<(), TooComplex> {
        self.0.set(self.0.get().checked_sub(steps as u64).ok_or(TooComplex)?);
        Ok(())
    }
}
