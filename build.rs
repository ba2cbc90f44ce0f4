//! Links the hook statically where the machine can. Loading shared libraries would be most of its run time, and
//! `cargo install` offers no other way to ask for this, since it ignores a package's `.cargo/config.toml`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// What the standard library asks the linker for, and the archives that stand in for each.
const STAND_INS: [(&str, &[&str]); 7] = [
    ("c", &["libc.a", "libgcc_eh.a", "libgcc.a"]),
    ("gcc_s", &["libgcc_eh.a"]),
    ("dl", &["libdl.a"]),
    ("m", &["libm.a"]),
    ("pthread", &["libpthread.a"]),
    ("rt", &["librt.a"]),
    ("util", &["libutil.a"]),
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_native_gnu = variable("HOST") == variable("TARGET") && variable("TARGET").ends_with("linux-gnu");
    if !is_native_gnu || variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return;
    }
    match static_arguments(Path::new(&variable("OUT_DIR"))) {
        Some(arguments) => {
            arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bin=lane-guard-hook={argument}"))
        }
        None => println!("cargo::warning=there is no static C library here, so lane-guard-hook will start more slowly"),
    }
}

fn archive(name: &str) -> Option<String> {
    let found = Command::new("cc").arg(format!("-print-file-name={name}")).output().ok()?;
    let path = PathBuf::from(String::from_utf8(found.stdout).ok()?.trim_end());
    path.is_file().then(|| format!("\"{}\"", path.display()))
}

/// Linker arguments that have been seen to give a working static program.
fn static_arguments(scratch: &Path) -> Option<[String; 3]> {
    // rustc always asks for shared libraries, so linker scripts by their names lead to the archives instead.
    for (library, archives) in STAND_INS {
        let paths: Option<Vec<String>> = archives.iter().map(|name| archive(name)).collect();
        fs::write(scratch.join(format!("lib{library}.so")), format!("GROUP({})\n", paths?.join(" "))).ok()?;
    }
    let arguments = [format!("-L{}", scratch.display()), "-static".into(), "-no-pie".into()];

    let (source, probe) = (scratch.join("probe.rs"), scratch.join("probe"));
    fs::write(&source, "fn main() { assert!(std::panic::catch_unwind(|| panic!()).is_err()) }").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(&probe).args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    (succeeds(&mut rustc) && succeeds(&mut Command::new(&probe))).then_some(arguments)
}
