//! Exact reasoning about sets of paths.
//!
//! A pattern's *roots* are the paths that it matches, and it *covers* its roots and all below them. A path here
//! is always normal: no name in it is empty, `.` or `..`, or holds a NUL.

mod automaton;
mod edges;
mod join;
mod names;
mod nfa;
mod search;
mod token_trie;
mod trie;

use std::cell::Cell;

pub use automaton::has_small_automaton;
pub use edges::FEW;
pub use join::{Meeting, join, meet};
pub use names::{matches, share_a_name};
pub use nfa::NOT_SLASH;
pub use search::{Blocker, Search, covers, sample};
pub use trie::{Entry, RuleId, Scope, Trie};

/// The work ran past its limit, and its answer is unknown.
#[derive(Clone, Copy, Debug)]
pub struct TooComplex;

/// The work that is left, in steps of roughly one automaton transition.
pub struct Budget(Cell<u64>);

impl Budget {
    /// Far more than any policy of this size needs unless its globs interact in pairs or blow up together.
    pub fn for_patterns(count: usize) -> Self {
        Self(Cell::new(60_000_000 + 4_000 * count as u64))
    }

    /// For lowering a policy of this many bytes. A step is then about a byte of memory.
    pub fn for_text(length: usize) -> Self {
        Self(Cell::new((100_000_000 + 100 * length as u64).min(500_000_000)))
    }

    /// Once it has run out, it stays out.
    pub fn spend(&self, steps: usize) -> Result<(), TooComplex> {
        let left = self.0.get().checked_sub(steps as u64);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or(TooComplex)
    }
}
