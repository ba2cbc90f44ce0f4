//! Ends grants inside `grants.json` as it lies on disk, which takes no new block, inode or name.
//!
//! Only the digits of a term change: `600` becomes `0  `. Whatever mixture of old and new bytes a reader or a crash
//! sees, it is a shorter term or no JSON at all, and every other grant is as it was.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Ending;
use crate::store::Stored;

#[derive(Deserialize)]
struct RawGrants<'a> {
    #[serde(borrow)]
    arms: Vec<RawGrant<'a>>,
    bindings: BTreeMap<String, RawGrant<'a>>,
}

#[derive(Deserialize)]
struct RawGrant<'a> {
    lane: String,
    session: Option<String>,
    #[serde(borrow)]
    term: RawTerm<'a>,
}

#[derive(Deserialize)]
struct RawTerm<'a> {
    #[serde(borrow)]
    seconds: &'a RawValue,
}

/// `bytes` is what `file` holds.
pub fn end(file: &File, bytes: &[u8], ending: Ending) -> io::Result<()> {
    let grants = serde_json::from_slice::<Stored<RawGrants>>(bytes)?.grants;
    let arms = grants.arms.iter().filter(|arm| ending.ends_arm(&arm.lane, arm.session.as_deref()));
    let bindings = grants.bindings.iter().filter(|(holder, _)| ending.ends_binding(holder));
    for grant in arms.chain(bindings.map(|(_, binding)| binding)) {
        let digits = grant.term.seconds.get();
        let offset = digits.as_ptr().addr() - bytes.as_ptr().addr();
        file.write_all_at(format!("{:<1$}", 0, digits.len()).as_bytes(), offset as u64)?;
    }
    advance_change_time(file, bytes)?;
    file.sync_all()
}

/// A running hook notices a change by the file's times, and two writes within one tick of the clock get the same.
fn advance_change_time(file: &File, bytes: &[u8]) -> io::Result<()> {
    const PAUSE: Duration = Duration::from_millis(5);
    const COARSEST_TICK: Duration = Duration::from_secs(3);
    let changed_at = || file.metadata().map(|metadata| (metadata.ctime(), metadata.ctime_nsec()));
    let before = changed_at()?;
    for _ in 0..COARSEST_TICK.div_duration_f32(PAUSE) as u32 {
        file.write_all_at(&bytes[..1], 0)?;
        if changed_at()? != before {
            return Ok(());
        }
        std::thread::sleep(PAUSE);
    }
    Err(io::Error::other("its time of change does not advance"))
}
