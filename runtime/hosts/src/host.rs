//! What a host's folder provides, and the list of hosts.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::if_present;
use lane_guard_guard::Guard;
use lane_guard_shell::HostCommand;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::installer::Installer;
use crate::lines::{self, Answerer};
use crate::one_shot::{self, Protocol};
use crate::{ADAPTERS, INSTALLERS, Setup};

/// Makes two tables from each module's `ADAPTER` and `install::Install`. The hook refers only to the first, so the
/// linker leaves the installers out of it.
macro_rules! list {
    ($($host:ident),+) => {
        static ADAPTERS: &[&host::Adapter] = &[$(&$host::ADAPTER),+];
        static INSTALLERS: &[&dyn installer::Installer] = &[$(&$host::install::Install),+];
    };
}
pub(crate) use list;

/// The half of a host that the hook links.
pub struct Adapter {
    pub name: &'static str,
    /// Options of the hook that only this host is given. Each names a path.
    pub options: &'static [&'static str],
    pub calls: Calls,
    /// What `lane-guard-shell` does, if the host starts its commands through that.
    pub shell: Option<fn(&Setup, &[OsString]) -> u8>,
    /// Knows which uses of the host's own command line change its settings from outside the fence.
    pub administers: Option<HostCommand>,
    /// Files in any project that can switch the hook off, or run code outside the fence. A `*` is a glob.
    pub project_files: &'static [&'static str],
}

/// How a host's calls reach the hook.
pub enum Calls {
    /// Each starts a process. The first of [`Adapter::options`], if there is one, names the shell that started it.
    OneShot(&'static Protocol),
    /// Each is a line for one process, which is given the values of the options.
    Lines(for<'a> fn(&'a mut Guard, &'a [Option<PathBuf>]) -> Answerer<'a>),
}

impl Adapter {
    /// Answers the calls on standard input, and gives the status to exit with.
    pub fn serve(&self, guard: &mut Guard, options: &[Option<PathBuf>]) -> io::Result<u8> {
        match self.calls {
            Calls::OneShot(protocol) => one_shot::serve(protocol, guard, options.first().and_then(Option::as_deref)),
            Calls::Lines(start) => lines::serve_standard_streams(start(guard, options)),
        }
    }

    /// What [`Adapter::serve`] prints for this input, without options and without a time limit.
    pub fn answers(&self, guard: &mut Guard, input: &[u8]) -> io::Result<Vec<u8>> {
        let mut output = Vec::new();
        match self.calls {
            Calls::OneShot(protocol) => one_shot::answer(protocol, guard, input, &mut output),
            Calls::Lines(start) => lines::serve(input, &mut output, start(guard, &vec![None; self.options.len()]))?,
        }
        Ok(output)
    }

    /// The project files in a directory and above it, but for those that are known to be missing.
    pub fn project_files_around(&self, directory: &Path) -> Vec<PathBuf> {
        let candidates = directory.ancestors().flat_map(|above| self.project_files.iter().map(|file| above.join(file)));
        let is_missing = |file: &PathBuf| matches!(if_present(file, file.metadata()), Ok(None));
        candidates.filter(|file| !is_missing(file)).collect()
    }
}

/// The [`HostCommand`] of all hosts together: an agent in one can run the command line of another.
pub fn host_command(words: &[String]) -> Option<String> {
    ADAPTERS.iter().find_map(|adapter| adapter.administers?(words))
}

/// A place in the list of hosts. It is stored as the host's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host(usize);

impl Host {
    pub fn all() -> impl Iterator<Item = Host> {
        (0..ADAPTERS.len()).map(Host)
    }

    pub fn named(name: &str) -> Option<Host> {
        Host::all().find(|host| host.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.adapter().name
    }

    pub fn adapter(self) -> &'static Adapter {
        ADAPTERS[self.0]
    }

    pub fn installer(self) -> &'static dyn Installer {
        INSTALLERS[self.0]
    }
}

impl Serialize for Host {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Host {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Host, D::Error> {
        let name = String::deserialize(input)?;
        Host::named(&name).ok_or_else(|| D::Error::custom(format_args!("`{name}` is not a known host")))
    }
}
