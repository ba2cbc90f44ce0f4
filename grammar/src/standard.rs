//! The standard command grammar, which is written in the policy language.

macro_rules! files {
    ($($name:literal)+) => { &[$((concat!($name, ".lg"), include_str!(concat!("../std/", $name, ".lg")))),+] };
}

/// Each file's name and text.
pub const STANDARD_GRAMMAR: &[(&str, &str)] = files!(
    "coreutils" "text" "files" "archives" "git" "network" "languages" "packages" "containers" "system" "editors" "tools"
);
