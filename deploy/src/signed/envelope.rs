//! A signed table: a header line with the format version, the table, and an Ed25519 signature over both.
//!
//! The hook cannot read one, so a table that has not been fitted to its machine is never enforced.

use std::io::Read;

use anyhow::{bail, ensure};
use ed25519_dalek::{SIGNATURE_LENGTH, Signature, Signer, SigningKey, VerifyingKey};
use lane_guard_table::{SIGNED_MAGIC as NAME, Table, TableError};

const VERSION: &str = "1\n";
const HEADER_LENGTH: usize = NAME.len() + VERSION.len();
const MAX_LENGTH: u64 = 512 << 20;

pub struct Envelope(Vec<u8>);

impl Envelope {
    pub fn seal(table: &[u8], key: &SigningKey) -> Envelope {
        let mut bytes = [NAME.as_bytes(), VERSION.as_bytes(), table].concat();
        bytes.extend(key.sign(&bytes).to_bytes());
        Envelope(bytes)
    }

    /// The outer error is one of reading; the inner says why this is no signed table.
    pub fn read(file: impl Read) -> std::io::Result<anyhow::Result<Envelope>> {
        let (mut bytes, mut file) = (Vec::new(), file.take(MAX_LENGTH + 1));
        file.by_ref().take(HEADER_LENGTH as u64).read_to_end(&mut bytes)?;
        if bytes.starts_with(NAME.as_bytes()) {
            file.read_to_end(&mut bytes)?;
        }
        Ok(Envelope::parse(bytes))
    }

    fn parse(bytes: Vec<u8>) -> anyhow::Result<Envelope> {
        let Some(rest) = bytes.strip_prefix(NAME.as_bytes()) else {
            bail!("it is not a signed table: make one with `lane-guard compile --sign KEY --serial N`");
        };
        ensure!(!rest.starts_with(b"1\r"), "its line endings were converted: copy it as a binary file");
        ensure!(!VERSION.as_bytes().starts_with(rest), "it is cut short");
        ensure!(rest.starts_with(VERSION.as_bytes()), "it has a format version that this release cannot read");
        ensure!(bytes.len() >= HEADER_LENGTH + SIGNATURE_LENGTH, "it is cut short");
        ensure!(bytes.len() as u64 <= MAX_LENGTH, "it is larger than {} MiB", MAX_LENGTH >> 20);
        Ok(Envelope(bytes))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    fn parts(&self) -> (&[u8], &[u8]) {
        self.0.split_at(self.0.len() - SIGNATURE_LENGTH)
    }

    pub fn is_signed_by(&self, keys: &[VerifyingKey]) -> bool {
        let (signed, signature) = self.parts();
        let verifies = |signature| keys.iter().any(|key| key.verify_strict(signed, &signature).is_ok());
        Signature::from_slice(signature).is_ok_and(verifies)
    }

    /// The table, whoever signed it.
    pub fn table(&self) -> lane_guard_table::Result<Table> {
        Table::from_bytes(self.parts().0[HEADER_LENGTH..].to_vec())
            .map_err(|fault| if matches!(fault, TableError::NotATable) { TableError::Damaged } else { fault })
    }
}
