//! An output replaces only a file of its own kind, so that a slip in a path loses nothing.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use lane_guard_disk::locations::{INSTALLED_NAME, PINNED_KEY_NAME};
use lane_guard_disk::{if_present, read_text};
use lane_guard_table::{MAGIC, SIGNED_MAGIC};

use crate::signed::{KEPT_COPY_NAME, PUBLIC_KEY_WORD, SECRET_KEY_WORD};
use crate::table_file::{lock_file, quote_path, real_path};

/// Enough for the mark of any of our formats, behind the comments that a key file may have.
const HEAD_LENGTH: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Policy,
    Table,
    SignedTable,
    SecretKey,
    PublicKey,
    ManPage,
}

impl FileKind {
    fn noun(self) -> &'static str {
        match self {
            FileKind::Policy => "policy",
            FileKind::Table => "table",
            FileKind::SignedTable => "signed table",
            FileKind::SecretKey => "signing key",
            FileKind::PublicKey => "public key",
            FileKind::ManPage => "man page",
        }
    }

    /// Fails unless what `path` leads to is missing, empty, or of this kind. It writes nothing.
    pub fn check_output(self, path: &Path) -> anyhow::Result<()> {
        let (noun, shown) = (self.noun(), path.display());
        let unwritable = || format!("cannot write the {noun} {shown}");
        let real = real_path(path).with_context(unwritable)?;
        let is_reserved = [INSTALLED_NAME, PINNED_KEY_NAME, KEPT_COPY_NAME].iter().any(|name| real.ends_with(name));
        ensure!(!is_reserved, "the {noun} would overwrite {shown}, a name that lane-guard keeps for another file");
        let Some(metadata) = if_present(&real, real.metadata()).with_context(unwritable)? else { return Ok(()) };
        ensure!(metadata.is_file(), "{}: it is not a regular file", unwritable());
        if metadata.len() == 0 {
            return Ok(());
        }
        let advice = "choose another name";
        match FileKind::of(&real).with_context(unwritable)? {
            Some(kind) if kind == self => Ok(()),
            Some(kind) => bail!("the {noun} would overwrite the {} {shown}: {advice}", kind.noun()),
            None => {
                let removal = format!("rm {}", quote_path(&real));
                bail!(
                    "{shown} is not a {noun}, so it is left alone: {advice}, or if it is a damaged one, run: {removal}"
                )
            }
        }
    }

    /// `None` for a file of no kind that we write.
    fn of(real: &Path) -> anyhow::Result<Option<FileKind>> {
        let mut head = Vec::new();
        File::open(real)?.take(HEAD_LENGTH).read_to_end(&mut head)?;
        // A file that is cut short may end within its mark.
        let starts_as = |mark: &[u8]| head.starts_with(mark) || mark.starts_with(&head);
        let text = String::from_utf8_lossy(&head);
        let has_line =
            |start: &str| text.lines().any(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']).starts_with(start));
        let is_named = |extension: &str| real.extension().is_some_and(|found| found == extension);
        // The lock shows that tables have been published under this name, so whatever is there now is a damaged one.
        let is_place_of_table = is_named("lgt") && lock_file(real).exists();
        Ok(Some(match () {
            () if starts_as(&MAGIC) => FileKind::Table,
            () if starts_as(SIGNED_MAGIC.as_bytes()) && !is_place_of_table => FileKind::SignedTable,
            () if has_line(SECRET_KEY_WORD) => FileKind::SecretKey,
            () if has_line(PUBLIC_KEY_WORD) => FileKind::PublicKey,
            () if is_place_of_table => FileKind::Table,
            () if is_named("1") && is_our_page(&text, real) => FileKind::ManPage,
            () if is_named("lg") && !head.contains(&0) || parses_as_policy(real) => FileKind::Policy,
            () => return Ok(None),
        }))
    }
}

/// Other programs' pages do not start as the generator starts ours, with a title that is the file's name.
fn is_our_page(text: &str, real: &Path) -> bool {
    let stem = real.file_stem().unwrap_or_default().to_string_lossy();
    text.starts_with(".ie \\n(.g") && text.contains(&format!("\n.TH {stem} 1 "))
}

fn parses_as_policy(real: &Path) -> bool {
    File::open(real).and_then(read_text).is_ok_and(|text| {
        let is_statement = |line: &str| !line.trim().is_empty() && !line.trim().starts_with('#');
        text.lines().any(is_statement) && lane_guard_grammar::parse(&text).1.is_empty()
    })
}
