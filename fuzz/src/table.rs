//! A table with any contents and correct checksums is read without a crash or a hang.

use lane_guard_guard::{Action, Exec, Target};
use lane_guard_table::Table;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::site::{decision, frozen};

// The page format, written out again on purpose: the table crate offers no way to seal arbitrary bytes.
const PAGE: usize = 2048;
const CHECKSUM: usize = 8;
const STREAM_LENGTH: std::ops::Range<usize> = 12..16;
const IDENTITY: std::ops::Range<usize> = 16..24;

/// The file for a stream, with the length and the checksums that a reader expects.
fn seal(stream: &[u8]) -> Option<Vec<u8>> {
    let identity = u64::from_le_bytes(stream.get(IDENTITY)?.try_into().unwrap());
    let mut stream = stream.to_vec();
    let length = stream.len() as u32;
    stream[STREAM_LENGTH].copy_from_slice(&length.to_le_bytes());
    let page =
        |(payload, index)| [payload, &xxh3_64_with_seed(payload, identity.wrapping_add(index)).to_le_bytes()].concat();
    Some(stream.chunks(PAGE - CHECKSUM).zip(0..).flat_map(page).collect())
}

pub fn run(stream: &[u8]) -> bool {
    let Some(Ok(table)) = seal(stream).map(Table::from_bytes) else { return false };
    table.verify().expect("the checksums are right");
    for path in ["/w/prod/a", "/w/prod/docs/a", "/w/prod/x/y.log", "/w/work/secrets/key", "/etc/db-1/a", "hard"] {
        let _ = decision(&table, Action::Write(&[Target::contents(path)]));
    }
    for command in ["deployer -o out a /w", "mytool show -out x; cobol", "systemctl start x > /w/prod/a.log"] {
        let _ = decision(&table, Action::Exec(Exec { command, ..Exec::default() }));
    }
    if let Ok(roots) = table.roots() {
        roots.take_while(Result::is_ok).for_each(drop);
    }
    table.thaw().is_ok()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let stream = |file: Vec<u8>| file.chunks(PAGE).flat_map(|page| &page[..page.len() - CHECKSUM]).copied().collect();
    ["std off", "std off; fence off", "std off; on-closed ask"].map(frozen).map(stream).into()
}
