//! The receipts, one a line, each naming the one before.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use ed25519_dalek::SigningKey;
use lane_guard_airlock::wire::Statement;
use lane_guard_airlock::{Keys, Receipt, ReceiptId, parse_object};

/// More than a receipt whose artifacts all have the longest names.
const MAX_LINE_LENGTH: u64 = 4 << 20;

pub struct Chain {
    file: File,
    key: SigningKey,
    lines: HashMap<ReceiptId, Range<u64>>,
    head: Option<ReceiptId>,
    /// Where the last whole receipt ends.
    end: u64,
}

impl Chain {
    pub fn open(path: &Path, key: SigningKey) -> anyhow::Result<Chain> {
        let open = || {
            let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
            path.parent().map(|directory| File::open(directory)?.sync_all()).transpose()?;
            let mut chain = Chain { file, key, lines: HashMap::new(), head: None, end: 0 };
            chain.follow_links().and_then(|()| chain.check_head()).map_err(|error| {
                anyhow!("{error:#} (fix: restore it from a backup, or move it away to start a new chain)")
            })?;
            anyhow::Ok(chain)
        };
        open().with_context(|| format!("cannot use the receipts in {}", path.display()))
    }

    fn follow_links(&mut self) -> anyhow::Result<()> {
        let (mut reader, mut line) = (BufReader::with_capacity(1 << 16, &self.file), Vec::new());
        for number in 1.. {
            line.clear();
            let length = reader.by_ref().take(MAX_LINE_LENGTH).read_until(b'\n', &mut line)? as u64;
            let is_unfinished = !line.ends_with(b"\n") && length < MAX_LINE_LENGTH;
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            match parse_object(text) {
                Err(_) if !is_unfinished && text.trim_ascii().is_empty() => {}
                // A crash cut it short, so its answer never went out.
                Err(_) if is_unfinished => return Ok(self.file.set_len(self.end)?),
                Err(_) => bail!("line {number} is not a receipt"),
                // Each hash covers the one before, so the last signature vouches for all.
                Ok(members) => {
                    let receipt =
                        Receipt::check(members, None).map_err(|it| anyhow!("line {number}: {}", it.message))?;
                    let previous = receipt.as_json()["prev_hash"].as_str().and_then(ReceiptId::parse);
                    ensure!(previous == self.head, "line {number} does not follow from the line before it");
                    let end = self.end + length;
                    self.lines.insert(self.head.insert(receipt.id().clone()).clone(), end - text.len() as u64..end);
                }
            }
            self.end += length;
            if is_unfinished {
                self.file.write_all_at(b"\n", self.end)?;
                self.end += 1;
                break;
            }
        }
        Ok(())
    }

    fn check_head(&self) -> anyhow::Result<()> {
        self.head.iter().try_for_each(|head| self.get(head).map(drop).context("its last receipt does not verify"))
    }

    /// Links and signs the statement. Its receipt is on the disk before anyone sees it.
    pub fn append(&mut self, mut statement: Statement) -> anyhow::Result<Receipt> {
        ensure!(
            self.file.metadata()?.nlink() > 0,
            "cannot store a receipt: their file is gone (fix: restart the gate)"
        );
        statement.prev_hash = self.head.clone();
        let receipt = Receipt::sign(&statement, &self.key)?;
        let line = format!("{}\n", receipt.as_json());
        // What a failed write left is cut off now, or else before the next one.
        let cut = || if self.file.metadata()?.len() > self.end { self.file.set_len(self.end) } else { Ok(()) };
        let stored = cut().and_then(|()| self.file.write_all_at(line.as_bytes(), self.end));
        stored.and_then(|()| self.file.sync_data()).inspect_err(|_| drop(cut())).context("cannot store a receipt")?;
        let start = self.end;
        self.end += line.len() as u64;
        self.lines.insert(self.head.insert(receipt.id().clone()).clone(), start..self.end);
        Ok(receipt)
    }

    pub fn get(&self, id: &ReceiptId) -> anyhow::Result<Option<Receipt>> {
        let Some(place) = self.lines.get(id) else { return Ok(None) };
        let mut line = vec![0; (place.end - place.start) as usize];
        self.file.read_exact_at(&mut line, place.start)?;
        let keys = Keys::from(self.key.verifying_key());
        let receipt = parse_object(&line).and_then(|members| Receipt::check(members, Some(&keys)));
        let receipt = receipt.map_err(|blocked| match blocked.reason {
            lane_guard_airlock::Reason::Signature => anyhow!("the gate's key did not sign it"),
            _ => anyhow!(blocked.message),
        })?;
        ensure!(receipt.id() == id, "another receipt is in its place");
        Ok(Some(receipt))
    }

    pub fn count(&self) -> usize {
        self.lines.len()
    }

    pub fn head(&self) -> Option<&ReceiptId> {
        self.head.as_ref()
    }
}
