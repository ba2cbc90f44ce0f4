//! Lets the options that most commands share stand before the command's name too.

use std::ffi::OsString;

const SHARED: [&str; 2] = ["--table", "--format"];

/// The arguments with the command's name moved in front of those options.
pub fn after_command(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut command = 1;
    while let Some(word) = arguments.get(command) {
        let name = word.as_encoded_bytes().split(|byte| *byte == b'=').next().unwrap_or_default();
        if !SHARED.iter().any(|shared| shared.as_bytes() == name) {
            arguments[1..=command].rotate_right(1);
            break;
        }
        command += if name.len() == word.len() { 2 } else { 1 };
    }
    arguments
}
