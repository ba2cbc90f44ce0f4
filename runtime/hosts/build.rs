//! Lists the hosts: each folder of `src` that has an `install.rs`.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // A new host is declared there.
    println!("cargo::rerun-if-changed=src/lib.rs");
    let mut hosts = Vec::new();
    for entry in fs::read_dir("src")? {
        let entry = entry?;
        if entry.path().join("install.rs").is_file() {
            hosts.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    hosts.sort();
    let output = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(output.join("hosts.rs"), format!("host::list![{}];", hosts.join(", ")))
}
