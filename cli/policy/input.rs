//! A file that is only looked at, and may be a policy, a table or a signed table.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context as _;
use lane_guard_compiler::Source;
use lane_guard_deploy::signed::Envelope;
use lane_guard_table::{MAGIC, Policy, SIGNED_MAGIC, Table};

use super::STANDARD_INPUT;

pub enum Input {
    Text(Source),
    /// It need not be trusted or verified.
    Table {
        policy: Box<Policy>,
        version: u32,
        is_signed: bool,
    },
}

impl Input {
    /// Goes by the first bytes, and reads them once, since the file may be a pipe. `is_table` if nothing else will do.
    pub fn read(path: &Path, is_table: bool) -> anyhow::Result<Input> {
        let is_table = is_table || path.extension().is_some_and(|end| end == "lgt" || end == "lgs");
        let unusable = |is_table| match is_table {
            true => format!("cannot use the table {}", path.display()),
            false if path == STANDARD_INPUT => "cannot read standard input".into(),
            false => format!("cannot read the policy {}", path.display()),
        };
        let mut head = Vec::new();
        let mut open = || -> io::Result<_> {
            let mut file: Box<dyn Read> =
                if path == STANDARD_INPUT { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            file.by_ref().take(SIGNED_MAGIC.len() as u64).read_to_end(&mut head).map(|_| file)
        };
        let file = open().with_context(|| unusable(is_table))?;
        let (is_signed, is_compiled) = (head == SIGNED_MAGIC.as_bytes(), head.starts_with(&MAGIC));
        let file = head.as_slice().chain(file);
        if !is_table && !is_signed && !is_compiled {
            return Source::from_reader(path, file).map(Input::Text).with_context(|| unusable(false));
        }
        let thaw = || -> anyhow::Result<Input> {
            let table = if is_signed {
                Envelope::read(file)??.table()?
            } else {
                let mut bytes = Vec::new();
                file.take(if is_compiled { 2 * u64::from(u32::MAX) } else { 0 }).read_to_end(&mut bytes)?;
                Table::from_bytes(bytes)?
            };
            Ok(Input::Table { policy: table.thaw()?.into(), version: table.version(), is_signed })
        };
        thaw().with_context(|| unusable(true))
    }
}
