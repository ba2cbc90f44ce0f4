//! Finds or installs the programs that are measured.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
pub const FLOOR: &str = "/bin/true";

pub struct Tools {
    ours: PathBuf,
}

impl Tools {
    /// Without a directory, installs this checkout as a user would.
    pub fn new(directory: Option<PathBuf>) -> Tools {
        let install = || {
            let root = Path::new(CHECKOUT).join("target/installed");
            let mut cargo = Command::new(env!("CARGO"));
            cargo.args(["install", "--locked", "--path", CHECKOUT, "--root"]).arg(&root).arg("--target-dir").arg(&root);
            succeed(&mut cargo);
            root.join("bin")
        };
        Tools { ours: directory.unwrap_or_else(install).canonicalize().unwrap() }
    }

    pub fn lane_guard(&self) -> PathBuf {
        self.ours.join("lane-guard")
    }

    pub fn hook(&self) -> PathBuf {
        self.ours.join("lane-guard-hook")
    }

    pub fn airlock(&self) -> PathBuf {
        self.ours.join("airlock")
    }
}

pub fn rippy() -> PathBuf {
    built("rippy", "rippy-cli", "0.2.6")
}

pub fn sandlock() -> PathBuf {
    built("sandlock", "sandlock-cli", "0.9.0")
}

pub fn ralon() -> PathBuf {
    built("ralon", "ralon", "0.1.7")
}

/// Built once, outside the checkout.
fn built(name: &str, package: &str, version: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let root = cache.join("lane-guard-bench");
    let program = root.join("bin").join(name);
    let found = Command::new(&program).arg("--version").output();
    if !found.is_ok_and(|found| String::from_utf8_lossy(&found.stdout).contains(version)) {
        let install = [env!("CARGO"), "install", "--locked", package, "--version", version, "--root"];
        succeed(Command::new("nice").args(install).arg(&root).current_dir(env::temp_dir()));
    }
    program
}

/// A program from a Debian package, which root gets installed.
pub fn packaged(program: &str, package: &str) -> PathBuf {
    let find = || {
        let path = env::var_os("PATH").unwrap_or_default();
        let directories = env::split_paths(&path).chain(["/usr/sbin".into()]);
        directories.map(|directory| directory.join(program)).find(|path| path.is_file())
    };
    if find().is_none() && rustix::process::geteuid().is_root() {
        succeed(Command::new("apt-get").args(["update", "-qq"]));
        succeed(Command::new("apt-get").args(["install", "-qqy", "--no-install-recommends", package]));
    }
    find().unwrap_or_else(|| panic!("{program} is needed: sudo apt-get install {package}"))
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}
