//! What a program's file name says about it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];
const INTERPRETERS: [&str; 6] = ["python", "perl", "ruby", "node", "php", "lua"];
/// Multi-call binaries that also take a program's name as their first argument.
const TOOLBOXES: [&str; 4] = ["busybox", "toybox", "coreutils", "uutils"];
/// Other files that do different work under different names.
const DISPATCHERS: [&str; 14] = [
    "rustup",
    "mise",
    "volta-shim",
    "aqua-proxy",
    "snap",
    "ccache",
    "sccache",
    "distcc",
    "git",
    "kmod",
    "pgrep",
    "systemctl",
    "udevadm",
    "xz",
];

/// The program's own name, perhaps with a version: `python3.11`, `python3.13t` and `gcc-12`, but not `python3-config`.
pub fn is_named(name: &OsStr, program: &str) -> bool {
    let Some(rest) = name.as_bytes().strip_prefix(program.as_bytes()) else { return false };
    let version = match rest {
        [] => return true,
        [b'.' | b'-', version @ ..] => version,
        // `base64` is no version of `base6`.
        _ if program.ends_with(|last: char| last.is_ascii_digit()) => return false,
        _ => rest,
    };
    // Python's builds for debugging and for free threading.
    let has_flags = program.starts_with("python") && rest.contains(&b'.');
    let flags = version.iter().rev().take_while(|byte| has_flags && b"dmtu".contains(byte)).count();
    let mut numbers = version[..version.len() - flags].split(|&byte| byte == b'.');
    numbers.all(|number| !number.is_empty() && number.iter().all(u8::is_ascii_digit))
}

pub fn is_shell(name: &OsStr) -> bool {
    SHELLS.iter().any(|shell| name == *shell)
}

pub fn is_interpreter(name: &OsStr) -> bool {
    is_shell(name) || INTERPRETERS.iter().any(|interpreter| is_named(name, interpreter))
}

pub fn is_toolbox(name: &OsStr) -> bool {
    TOOLBOXES.iter().any(|toolbox| name == *toolbox)
}

pub fn is_multi_call(name: &OsStr) -> bool {
    is_toolbox(name) || DISPATCHERS.iter().any(|dispatcher| name == *dispatcher)
}

/// `ld.so`, `ld-linux-x86-64.so.2`, `ld-musl-aarch64.so.1` and their like.
pub fn is_loader(name: &OsStr) -> bool {
    let name = name.as_bytes();
    (name.starts_with(b"ld-") || name.starts_with(b"ld.")) && name.windows(3).any(|part| part == b".so")
}

#[cfg(test)]
mod tests {
    use super::is_named;

    #[test]
    fn a_name_may_have_a_version_and_nothing_else() {
        for (program, same, other) in [
            (
                "python3",
                "python3 python3.11 python3.13t python3.6dm",
                "python python3-config python3.11-config python3.",
            ),
            ("python", "python2 python3.11", "pythond ipython python.py"),
            ("gcc", "gcc-12 gcc-4.9", "gcc-ar gcc-ar-12 gcc-"),
            ("awk", "awk", "awkward awk.sh awk.d"),
            ("sha1", "sha1", "sha1sum sha128"),
        ] {
            assert!(same.split(' ').all(|name| is_named(name.as_ref(), program)), "{same}");
            assert!(!other.split(' ').any(|name| is_named(name.as_ref(), program)), "{other}");
        }
    }
}
