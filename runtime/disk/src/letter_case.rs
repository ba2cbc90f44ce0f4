//! Directories in which `PROD` is another name for `prod`.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, str};

use unicode_normalization::char::{canonical_combining_class, decompose_canonical};

use crate::volume::Volume;
use crate::{Disk, DiskError, Entry, RealDisk, if_present, unless_barred};

/// The same for all names that such a directory may take for one. Those of macOS and ext4 also ignore how an accent
/// is encoded, and those of FAT ignore dots at the end.
pub fn fold_name(name: &[u8]) -> Cow<'_, [u8]> {
    fold_text(&name[..name.iter().rposition(|&byte| byte != b'.').map_or(name.len(), |last| last + 1)])
}

/// As [`fold_name`], for a part of a name.
pub fn fold_text(text: &[u8]) -> Cow<'_, [u8]> {
    if text.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return text.into();
    }
    match str::from_utf8(text) {
        Ok(text) if !text.is_ascii() => {
            // There and back, `ẞ` meets `ss` and `ς` meets `σ`.
            let letters = text.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
            // The crate's own `nfd` would link tables that the hook has no use for.
            let mut parts = Vec::new();
            let mut add = |part| {
                // Accents go in the order of their classes.
                let class = canonical_combining_class(part);
                let later =
                    parts.iter().rev().take_while(|&&other| class != 0 && canonical_combining_class(other) > class);
                parts.insert(parts.len() - later.count(), part);
            };
            letters.flat_map(char::to_lowercase).for_each(|letter| decompose_canonical(letter, &mut add));
            String::from_iter(parts).into_bytes().into()
        }
        _ => text.to_ascii_lowercase().into(),
    }
}

/// Whether the directory ignores letter case, or would once it is made. True where that cannot be told.
pub fn ignores_case(directory: &Path) -> Result<bool, DiskError> {
    Ok(unless_barred(probe(directory))?.unwrap_or(true))
}

fn probe(directory: &Path) -> Result<bool, DiskError> {
    let Some(volume) = Volume::of(directory)? else { return directory.parent().map_or(Ok(false), probe) };
    match volume {
        Volume::Native => has_casefold_flag(directory),
        Volume::Fat => Ok(true),
        Volume::Unix { .. } | Volume::Other => {
            let device = |path| {
                let found = if_present(path, fs::metadata(path))?;
                Ok::<_, DiskError>(found.map(|found| std::os::unix::fs::MetadataExt::dev(&found)))
            };
            match (try_another_case(directory)?, directory.parent()) {
                (Some(answer), _) => Ok(answer),
                (None, Some(parent)) if device(parent)? == device(directory)? => probe(parent),
                (None, _) => Ok(volume == Volume::Other),
            }
        }
    }
}

/// Looks one of the directory's names up in the other case. `None` if no name has a letter.
/// Inode numbers would not tell: FUSE gives each spelling its own.
fn try_another_case(directory: &Path) -> Result<Option<bool>, DiskError> {
    let names = RealDisk.list(directory, usize::MAX)?.unwrap_or_default();
    let exists = |name: &OsStr| RealDisk.entry(&directory.join(name)).map(|entry| entry != Entry::Missing);
    for listed in &names {
        let flip = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { *byte };
        let flipped: Vec<u8> = listed.name.as_bytes().iter().map(flip).collect();
        let flipped = OsStr::from_bytes(&flipped);
        if flipped == listed.name {
            continue;
        }
        if exists(flipped)? {
            return Ok(Some(names.iter().all(|other| other.name != flipped)));
        }
        // If it has gone meanwhile, its other spelling has too.
        if exists(&listed.name)? {
            return Ok(Some(false));
        }
    }
    Ok(None)
}

#[cfg(target_os = "linux")]
fn has_casefold_flag(directory: &Path) -> Result<bool, DiskError> {
    use rustix::fs::{Mode, OFlags, ioctl_getflags, open};
    use rustix::io::Errno;
    const FS_CASEFOLD_FL: u32 = 0x4000_0000;
    let opened = open(directory, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    match if_present(directory, opened)?.map(ioctl_getflags) {
        Some(Ok(flags)) => Ok(flags.bits() & FS_CASEFOLD_FL != 0),
        // The file system has no flags.
        None | Some(Err(Errno::NOTTY | Errno::OPNOTSUPP | Errno::INVAL | Errno::NOSYS)) => Ok(false),
        Some(Err(errno)) => Err(DiskError::new(directory, errno)),
    }
}

#[cfg(not(target_os = "linux"))]
fn has_casefold_flag(_: &Path) -> Result<bool, DiskError> {
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_a_volume_may_confuse_fold_alike() {
        let fold = |name: &str| fold_name(name.as_bytes()).into_owned();
        for (one, other) in [
            ("PROD", "prod"),
            ("prod.", "prod"),
            ("ÉTÉ", "e\u{301}té"),
            ("STRAẞE", "strasse"),
            ("ΟΔΟΣ", "οδος"),
            ("Ệ", "ê\u{323}"),
        ] {
            assert_eq!(fold(one), fold(other), "{one}");
        }
        for (one, other) in [("été", "ete"), ("prod.a", "proda"), ("...", "")] {
            assert_ne!(fold(one), fold(other), "{one}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn two_names_that_differ_in_case_are_not_taken_for_one() {
        let scratch = tempfile::tempdir().unwrap();
        assert_eq!(try_another_case(scratch.path()), Ok(None));
        for name in ["prod", "PROD"] {
            fs::write(scratch.path().join(name), "").unwrap();
            assert_eq!(try_another_case(scratch.path()), Ok(Some(false)));
        }
        assert_eq!(ignores_case(&scratch.path().join("not/yet")), Ok(false));
    }
}
