//! Shortens the start of the two programs whose whole run is mostly loading. `cargo install` offers no other way to
//! pass linker arguments, since it ignores a package's `.cargo/config.toml`.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    if !variable("TARGET").ends_with("linux-gnu") || variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return Ok(());
    }
    // rustc asks for the shared libgcc_s. A linker script by that name leads to the archive, which leaves only libc.
    let scripts = variable("OUT_DIR") + "/scripts";
    fs::create_dir_all(&scripts)?;
    fs::write(Path::new(&scripts).join("libgcc_s.so"), "GROUP(-lgcc_eh -lgcc)\n")?;
    for program in ["lane-guard-hook", "airlock"] {
        println!("cargo::rustc-link-arg-bin={program}=-L{scripts}");
    }
    // The hook exits from its panic handler, so it never reads the tables for unwinding.
    if variable("PROFILE") == "release" {
        let script = Path::new(&scripts).join("no-unwinding.ld");
        fs::write(&script, "SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;\n")?;
        println!("cargo::rustc-link-arg-bin=lane-guard-hook=-T{}", script.display());
        println!("cargo::rustc-link-arg-bin=lane-guard-hook=-Wl,--no-eh-frame-hdr");
    }
    Ok(())
}
