//! What the gateway may do through its sudoers rule. That rule names the copy of `lane-guard` in the plugin's folder,
//! and the limits are kept here, because sudoers can neither rule out an option nor know whether the fence is on.

use std::ffi::OsString;

use anyhow::{Context, ensure};
use lane_guard_hosts::Setup;

use crate::common::TableArgument;

pub const GRANT_COMMANDS: [&str; 4] = ["arm", "disarm", "bind", "unbind"];

/// The arguments to go on with: as given, unless this is that copy, under sudo.
pub fn restrict(mut arguments: Vec<OsString>) -> anyhow::Result<Vec<OsString>> {
    if std::env::var_os("SUDO_UID").is_none() || !rustix::process::geteuid().is_root() {
        return Ok(arguments);
    }
    let program = std::env::current_exe().context("cannot find the running program")?;
    if !program.with_file_name(Setup::FILE_NAME).exists() {
        return Ok(arguments);
    }
    let setup = Setup::beside(&program)?;
    if !setup.system || !arguments.get(1).is_some_and(|command| GRANT_COMMANDS.iter().any(|grant| command == grant)) {
        return Ok(arguments);
    }
    // A gateway that is root itself names its own table.
    let mut rest = arguments.split_off(2);
    if rest.starts_with(&["--table".into(), setup.table.clone().into()]) {
        rest.drain(..2);
    }
    let names_table = |word: &OsString| word.as_encoded_bytes().starts_with(b"--table");
    ensure!(!rest.iter().any(names_table), "under sudo, the gateway's copy of lane-guard takes no --table");
    let (table, _) = TableArgument { given: Some(setup.table.clone()) }.open()?;
    ensure!(
        table.settings().fence,
        "with the fence off an agent could run this too, so it is refused: use `sudo lane-guard` in a terminal"
    );
    Ok([arguments, vec!["--table".into(), setup.table.into()], rest].concat())
}
