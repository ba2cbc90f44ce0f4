//! Keeps ssh working in a user namespace.
//!
//! ssh refuses `~/.ssh/config` and any included file unless it belongs to root or to the user, and in the namespace
//! root's files appear to be nobody's. So each such file is covered by a read-only copy that the user owns.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, openat};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

use super::{Context, Result, mounts};

const SYSTEM_DIRECTORY: &str = "/etc/ssh";
/// ssh's own limit on nested `Include` lines.
const MAX_DEPTH: usize = 16;

#[derive(Default)]
pub struct SshSettings {
    seen: Vec<PathBuf>,
    /// The real path and the contents of each file that ssh accepts only because root owns it.
    root_owned: Vec<(PathBuf, Vec<u8>)>,
}

impl SshSettings {
    pub fn read() -> Self {
        let mut settings = Self::default();
        let system = Path::new(SYSTEM_DIRECTORY);
        // ssh does not ask who owns this one.
        if let Ok(text) = fs::read(system.join("ssh_config")) {
            settings.follow_includes(&text, system, 0);
        }
        if let Some(home) = std::env::var_os("HOME") {
            let own = Path::new(&home).join(".ssh");
            settings.add(&own.join("config"), &own, 0);
        }
        settings
    }

    fn add(&mut self, file: &Path, base: &Path, depth: usize) {
        let Some(metadata) = fs::metadata(file).ok().filter(|metadata| metadata.is_file()) else { return };
        let Ok(real) = fs::canonicalize(file) else { return };
        if depth > MAX_DEPTH || self.seen.contains(&real) {
            return;
        }
        self.seen.push(real.clone());
        let Ok(text) = fs::read(&real) else { return };
        self.follow_includes(&text, base, depth + 1);
        if metadata.uid() == 0 && metadata.mode() & 0o022 == 0 {
            self.root_owned.push((real, text));
        }
    }

    fn follow_includes(&mut self, text: &[u8], base: &Path, depth: usize) {
        for pattern in String::from_utf8_lossy(text).lines().flat_map(included) {
            let pattern = match (pattern.strip_prefix("~/"), base.parent()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => base.join(pattern),
            };
            let is_glob = pattern.file_name().is_some_and(|name| name.to_string_lossy().contains(['*', '?', '[']));
            match pattern.parent().filter(|_| is_glob) {
                // A copy of a file that the glob would not have matched does no harm.
                Some(directory) => fs::read_dir(directory)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .for_each(|entry| self.add(&entry.path(), base, depth)),
                None => self.add(&pattern, base, depth),
            }
        }
    }

    pub fn mount_own_copies(self) -> Result<()> {
        let Some(place) = self.root_owned.first().and_then(|(file, _)| file.parent()) else { return Ok(()) };
        self.cover_with_copies(place).context("copy the ssh settings in", place)
    }

    fn cover_with_copies(&self, place: &Path) -> io::Result<()> {
        let context = fsopen(c"tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context)?;
        let store = [fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?];
        // Before Linux 6.15, only what is in the namespace can be copied.
        mounts::hide(place, &store)?;
        for (number, (file, text)) in self.root_owned.iter().enumerate() {
            let name = number.to_string();
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC;
            File::from(openat(&store[0], &name, flags, Mode::from_raw_mode(0o644))?).write_all(text)?;
            let copy = mounts::copy(&store[0], name.as_ref())?;
            mounts::make_read_only(&copy)?;
            mounts::cover(file, &[], &copy)?;
        }
        Ok(())
    }
}

/// The patterns on a line, if it is an `Include`.
fn included(line: &str) -> impl Iterator<Item = &str> {
    let (keyword, rest) = line.trim_start().split_once([' ', '\t', '=']).unwrap_or_default();
    let rest = if keyword.eq_ignore_ascii_case("include") { rest.trim_start_matches([' ', '\t', '=']) } else { "" };
    let words = rest.split('"').enumerate().flat_map(|(index, part)| {
        let is_quoted = index % 2 == 1;
        part.split(move |character: char| character.is_whitespace() && !is_quoted)
    });
    words.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_include_lines_as_ssh_does() {
        for (line, patterns) in [
            ("Include /etc/ssh/ssh_config.d/*.conf", &["/etc/ssh/ssh_config.d/*.conf"][..]),
            ("\tinclude = a \"b c\"\td # e", &["a", "b c", "d"]),
            ("# Include a", &[]),
            ("IncludeAll a", &[]),
        ] {
            assert_eq!(included(line).collect::<Vec<_>>(), patterns, "{line}");
        }
    }
}
