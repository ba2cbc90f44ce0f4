//! bubblewrap's command line, and the descriptors that it names.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::Context;
use command_fds::{CommandFdExt, FdMapping};
use lane_guard_airlock::wire::Submission;
use lane_guard_table::GateLanguage;
use rustix::fs::{Access, MemfdFlags, access, memfd_create};

use super::pipes::{Pipes, REPORT_DESCRIPTOR};

pub const INSTALL: &str =
    "install bubblewrap 0.8 or later, as with `apt install bubblewrap` or `dnf install bubblewrap`";
/// Where the sandbox looks for programs, after the stand-ins for denied ones.
pub const PROGRAM_DIRECTORIES: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
pub const STAND_INS: &str = "/job/bin";
pub const NOBODY: u32 = 65534;
const INFO_DESCRIPTOR: i32 = REPORT_DESCRIPTOR + 1;
/// Each open socket can hold memory that is not counted.
const MAX_OPEN_FILES: u32 = 256;

pub struct Bubblewrap {
    command: Command,
    descriptors: Vec<FdMapping>,
}

impl Bubblewrap {
    pub fn new() -> anyhow::Result<Bubblewrap> {
        // The job can read bubblewrap's environment, so it has none, and no `PATH` to be found by.
        let directories = std::env::var_os("PATH").unwrap_or_else(|| PROGRAM_DIRECTORIES.join(":").into());
        let mut candidates = std::env::split_paths(&directories).map(|directory| directory.join("bwrap"));
        let program = candidates.find(|program| program.is_absolute() && access(program, Access::EXEC_OK).is_ok());
        let program: PathBuf = program
            .with_context(|| format!("the sandbox cannot start: `bwrap` is not on the PATH (fix: {INSTALL})"))?;
        let mut command = Command::new(program);
        command.env_clear().current_dir("/");
        if can_give_up_root()? {
            command.uid(NOBODY).gid(NOBODY);
        }
        Ok(Bubblewrap { command, descriptors: Vec::new() })
    }

    pub fn add<Word: AsRef<OsStr>>(&mut self, words: impl IntoIterator<Item = Word>) -> &mut Self {
        self.command.args(words);
        self
    }

    /// Adds an option, and the number of a descriptor from which it reads `contents`.
    pub fn add_data(&mut self, option: &str, contents: &[u8]) -> io::Result<&mut Self> {
        let file = File::from(memfd_create("airlock", MemfdFlags::CLOEXEC)?);
        file.write_all_at(contents, 0)?;
        let number = INFO_DESCRIPTOR + 1 + self.descriptors.len() as i32;
        self.descriptors.push(FdMapping { parent_fd: file.into(), child_fd: number });
        Ok(self.add([option, &number.to_string()]))
    }

    pub fn add_file(&mut self, path: impl AsRef<Path>, contents: &str) -> io::Result<&mut Self> {
        Ok(self.add_data("--file", contents.as_bytes())?.add([path.as_ref()]))
    }

    pub fn isolate(&mut self, filter: &[u8]) -> io::Result<()> {
        let (nobody, path) = (NOBODY.to_string(), format!("{STAND_INS}:{}", PROGRAM_DIRECTORIES.join(":")));
        self.add(["--unshare-all", "--unshare-user", "--uid", &nobody, "--gid", &nobody, "--cap-drop", "ALL"]);
        self.add(["--hostname", "airlock", "--new-session", "--die-with-parent", "--as-pid-1", "--chdir", "/work"]);
        for (name, value) in [("PATH", &*path), ("HOME", "/tmp"), ("LANG", "C.UTF-8"), ("PYTHONPATH", "/work")] {
            self.add(["--setenv", name, value]);
        }
        self.add_data("--seccomp", filter).map(drop)
    }

    /// Ends the command line.
    pub fn with_job(mut self, submission: &Submission, processes: u32) -> io::Result<Bubblewrap> {
        let (interpreter, script) = match submission.lang {
            GateLanguage::Bash => ("sh", "/job/job.sh"),
            GateLanguage::Python => ("python3", "/job/job.py"),
        };
        self.add_file(script, &submission.code)?;
        if let Some(input) = submission.input_text.as_ref().filter(|input| !input.is_empty()) {
            self.add_file("/work/input/input.txt", input)?;
        }
        self.add(["--remount-ro", "/", "--info-fd", &INFO_DESCRIPTOR.to_string()]);
        self.add(["--", "/bin/sh", "-c", &first_process(processes + 1), "airlock", interpreter, script]);
        Ok(self)
    }

    /// Also gives the sandbox's standard input, on which a line lets the job begin.
    pub fn spawn(self) -> io::Result<(Child, PipeWriter, Pipes)> {
        let Bubblewrap { mut command, mut descriptors } = self;
        let ((stdin, go), (pipes, [stdout, stderr, report, info])) = (io::pipe()?, Pipes::open()?);
        for (end, child_fd) in [(report, REPORT_DESCRIPTOR), (info, INFO_DESCRIPTOR)] {
            descriptors.push(FdMapping { parent_fd: OwnedFd::from(end), child_fd });
        }
        command.stdin(stdin).stdout(stdout).stderr(stderr).fd_mappings(descriptors).map_err(io::Error::other)?;
        Ok((command.spawn()?, go, pipes))
    }
}

/// bubblewrap hands every descriptor on to the job, and so would any that the gate's own parent left open.
#[expect(unsafe_code, reason = "no library wraps close_range")]
pub fn withhold_inherited_descriptors() -> io::Result<()> {
    // SAFETY: with this flag the call closes nothing, and it takes no pointer.
    let result = unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// It says that the sandbox stands, waits until the gate has looked, and runs the job. When it ends, the kernel ends
/// every other process. dash calls the limit on processes `-p`, and other shells `-u`.
fn first_process(processes: u32) -> String {
    format!(
        r#"command -v "$1" >/dev/null || {{ echo "$1 is not installed there (fix: install it)" >&2; exit 127; }}
exec 3>&2 2>/dev/null
ulimit -c 0; ulimit -n {MAX_OPEN_FILES}; ulimit -u {processes} || ulimit -p {processes}
echo 1000 >/proc/self/oom_score_adj
echo >&{REPORT_DESCRIPTOR}; read -r _ || exit
(exec "$@" </dev/null 2>&3 3>&- {REPORT_DESCRIPTOR}>&-)
exit $?"#
    )
}

/// A job that stayed root to the kernel would own the system's files. A user namespace may have no other user.
fn can_give_up_root() -> io::Result<bool> {
    let has_nobody = |line: &str| {
        let numbers = Vec::from_iter(line.split_whitespace().filter_map(|number| number.parse::<u64>().ok()));
        matches!(numbers[..], [first, _, count] if (first..first + count).contains(&NOBODY.into()))
    };
    Ok(rustix::process::geteuid().is_root() && fs::read_to_string("/proc/self/uid_map")?.lines().any(has_nobody))
}
