//! What the gateway may do through its sudoers rule. That rule names the copy of `lane-guard` in the plugin's folder,
//! and the limits are kept here, because sudoers can neither rule out an option nor know whether the fence is on.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, ensure};
use lane_guard_disk::locations::CLI_NAME;
use lane_guard_hosts::Setup;

use crate::open_table;

pub const GRANT_COMMANDS: [&str; 4] = ["arm", "disarm", "bind", "unbind"];

/// Refuses all but the grant commands, as they are plainly written, if sudo has started that copy.
pub fn check_command(arguments: &[OsString]) -> anyhow::Result<()> {
    let Some(command) = std::env::var_os("SUDO_COMMAND") else { return Ok(()) };
    let program = std::env::current_exe().context("cannot find the running program")?;
    // What a gateway that was started through sudo runs has the variable too.
    let is_started_by_sudo = command.as_encoded_bytes().starts_with(program.as_os_str().as_encoded_bytes());
    if !is_started_by_sudo || !program.with_file_name(Setup::FILE_NAME).exists() {
        return Ok(());
    }
    let is_alias = arguments.first().is_none_or(|name| !Path::new(name).ends_with(CLI_NAME));
    ensure!(
        !is_alias && changes_grants(arguments),
        "under sudo the gateway's copy of lane-guard only changes grants: use `sudo lane-guard` in a terminal"
    );
    Ok(())
}

fn changes_grants(arguments: &[OsString]) -> bool {
    arguments.get(1).is_some_and(|command| GRANT_COMMANDS.iter().any(|grant| command == grant))
}

/// The arguments to go on with: as given, unless this is that copy and they change grants.
pub fn restrict(mut arguments: Vec<OsString>) -> anyhow::Result<Vec<OsString>> {
    if !changes_grants(&arguments) {
        return Ok(arguments);
    }
    let program = std::env::current_exe().context("cannot find the running program")?;
    let setup = program.with_file_name(Setup::FILE_NAME).exists().then(|| Setup::beside(&program)).transpose()?;
    let Some(setup) = setup.filter(|setup| setup.system) else { return Ok(arguments) };
    let rest = arguments.split_off(2);
    let names_table = |word: &OsString| word.as_encoded_bytes().starts_with(b"--table");
    ensure!(!rest.iter().any(names_table), "the gateway's copy of lane-guard takes no --table");
    let (table, _) = open_table(&setup.table)?;
    ensure!(
        table.settings().fence.is_on() || std::env::var_os("SUDO_UID").is_none(),
        "with the fence off an agent could run this too, so it is refused: use `sudo lane-guard` in a terminal"
    );
    Ok([arguments, vec!["--table".into(), setup.table.into()], rest].concat())
}
