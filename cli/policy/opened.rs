//! What a new table opens, as `compile`, `include` and `deploy` tell it.

use lane_guard_deploy::Comparison;

use super::diff::path_witness;
use crate::output::note;

const MAX_SHOWN: usize = 20;

/// On standard error, beside the findings.
pub fn tell(comparison: &Comparison) {
    for change in comparison.opened.iter().take(MAX_SHOWN) {
        let witness = path_witness(change).map(|path| format!(" {path}, which")).unwrap_or(":".into());
        note(&format!("this opens{witness} {}", change.message));
    }
    if let Some(more) = comparison.opened.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0) {
        note(&format!("this opens {more} more"));
    }
    comparison.doubt.iter().for_each(|doubt| note(doubt));
}
