//! Where an installation goes, and what it closes.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use lane_guard_compiler::escape;
use lane_guard_disk::{Owners, TrustError, locations, open_trusted};
use lane_guard_hosts::Setup;
use lane_guard_hosts::installer::{Installation, OwnPaths};
use rustix::process::geteuid;

use super::{Request, programs, system};
use crate::FileKind;
use crate::table_file::real_path;

/// Where everything goes, and the home of the user that it is for.
pub fn describe(request: &Request) -> anyhow::Result<(Installation, PathBuf)> {
    let &Request { host, system, .. } = request;
    ensure!(!system || request.dry_run || geteuid().is_root(), "--system needs root: run this with sudo");
    let home = match request.user.as_deref().filter(|user| !user.starts_with('#')) {
        Some(user) => locations::home_of(user)?.with_context(|| format!("there is no user `{user}`"))?,
        None if system => locations::home().context("there is no home directory")?,
        None => std::env::home_dir().filter(|home| home.is_absolute()).context("HOME is not an absolute path")?,
    };
    let library = if system { system::LIBRARY.into() } else { home.join(".local/lib/lane-guard") };
    let installation = Installation {
        host,
        system,
        table: locate_table(request.table.as_deref(), system)?,
        folder: path_for_settings(&request.dir.clone().unwrap_or_else(|| library.join(host.name())))?,
        settings: std::path::absolute(host.installer().settings_file(system, &home))?,
        own: Vec::new(),
        replaced: Default::default(),
        opened: None,
        opened_earlier: None,
    };
    Ok((installation, home))
}

/// Refuses places that the hook would not trust, or that would hand root's files to another user.
pub fn check_places(installation: &Installation) -> anyhow::Result<()> {
    let owners = if installation.system { Owners::Root } else { Owners::RootOrMe };
    for file in [&installation.table, &installation.program(Setup::FILE_NAME)] {
        match open_trusted(file, owners) {
            Ok(_) | Err(TrustError::Missing(_)) => {}
            Err(fault) => bail!("cannot install at {}: {fault}", file.display()),
        }
    }
    FileKind::Table.check_output(&installation.table)?;
    if installation.system { system::check_folder(&installation.folder) } else { Ok(()) }
}

/// The table's path as every host will be given it.
pub fn locate_table(given: Option<&Path>, system: bool) -> anyhow::Result<PathBuf> {
    let default = if system { locations::system_table } else { locations::default_table };
    let path = path_for_settings(&given.map_or_else(default, Path::to_owned))?;
    let advice = "--table names the compiled policy, such as";
    ensure!(path.extension().is_none_or(|found| found != "lg"), "{advice} {}", path.with_extension("lgt").display());
    Ok(path)
}

/// The real path, if it is fit for a settings file.
fn path_for_settings(path: &Path) -> anyhow::Result<PathBuf> {
    let real = real_path(path)?;
    let is_text = real.to_str().is_some_and(|text| !text.contains(char::is_control));
    ensure!(is_text, "the path {} cannot be written in a host's settings", path.display());
    Ok(real)
}

/// What no agent may write once the guard is in this host.
pub fn own_globs(installation: &Installation, home: &Path) -> anyhow::Result<Vec<String>> {
    let OwnPaths { mut files, patterns } = installation.host.installer().own_paths(installation, home);
    files.extend([installation.folder.clone(), installation.settings.clone()]);
    let literal = |path: &Path| escape(&path.to_string_lossy());
    let mut globs = Vec::from_iter(installation.host.adapter().project_files.iter().map(|file| format!("/**/{file}")));
    globs.extend(patterns.iter().map(|(path, rest)| literal(path) + rest));
    for file in &files {
        globs.extend([literal(file), literal(&real_path(file)?)]);
    }
    globs.sort();
    globs.dedup();
    Ok([globs, programs::original_globs(installation)?].concat())
}
