//! `setup.json`, which `install` puts beside the programs so that they take no location from the environment.

use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Owners, open_trusted};
use serde::{Deserialize, Serialize};

use crate::Host;

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub version: u32,
    pub host: Host,
    pub table: PathBuf,
    pub bash: PathBuf,
    /// Root owns this install, so a gateway changes grants through sudo.
    pub system: bool,
    /// The owner's own shell prefix, which ours replaced and now runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The directory that the programs were copied from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub originals: Option<PathBuf>,
}

impl Setup {
    pub const FILE_NAME: &str = "setup.json";
    pub const VERSION: u32 = 1;

    pub fn beside(program: &Path) -> io::Result<Setup> {
        let path = program.with_file_name(Setup::FILE_NAME);
        let file = open_trusted(&path, Owners::RootOrMe).map_err(io::Error::other)?.file;
        let setup = serde_json::from_str::<Setup>(&io::read_to_string(file)?).ok();
        let unreadable = || io::Error::other(format!("{} is damaged, or from a later release", path.display()));
        setup.filter(|setup| setup.version == Setup::VERSION).ok_or_else(unreadable)
    }
}
