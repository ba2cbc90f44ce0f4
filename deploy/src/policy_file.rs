//! A policy on the disk.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use lane_guard_compiler::Source;
use lane_guard_disk::{create_directories, replace};

pub fn read_policy(path: &Path) -> anyhow::Result<Source> {
    Source::read(path).with_context(|| format!("cannot read the policy {}", path.display()))
}

/// Replaces a policy atomically. One that exists keeps its mode and owner.
pub fn write_policy(path: &Path, text: &str) -> anyhow::Result<()> {
    let mode = path.metadata().map_or(0o644, |old| old.permissions().mode() & 0o777);
    let directory = path.parent().unwrap_or(path);
    let written = create_directories(directory, 0o755).and_then(|()| replace(path, text.as_bytes(), mode));
    written.with_context(|| format!("cannot write the policy {}", path.display()))
}
