//! Sorting for the hook, where the standard sorts would add about 7 KB of code for each type.

use std::collections::BinaryHeap;

/// Heapsort: a little slower, and not stable.
pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    BinaryHeap::from_iter(items).into_sorted_vec()
}
