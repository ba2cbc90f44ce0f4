//! What the operator chooses.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub limits: Limits,
    /// Names of programs, or their absolute paths.
    pub denied: Vec<String>,
    /// What jobs may read besides the system's programs.
    pub exposed: Vec<PathBuf>,
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    pub memory: u64,
    /// Threads count too.
    pub processes: u32,
    /// For each directory that a job can write.
    pub disk: u64,
    /// How much of stdout is returned. For stderr it is half as much.
    pub output: u64,
    pub jobs: u32,
    pub jobs_per_minute: Option<u32>,
}

impl Limits {
    /// With more, an answer could pass the 8 MiB that clients accept.
    pub const MAX_OUTPUT: u64 = 256 << 10;
}

impl Default for Limits {
    fn default() -> Limits {
        let (time, memory, disk) = (Duration::from_secs(10), 256 << 20, 64 << 20);
        Limits { time, memory, processes: 64, disk, output: 4 << 10, jobs: 4, jobs_per_minute: None }
    }
}

impl Settings {
    /// One job's limits, under upstream's names where it has one.
    pub(crate) fn caps(&self) -> Value {
        let Limits { time, memory, processes, disk, output, .. } = self.limits;
        let (mem_mb, disk_mb) = (memory.div_ceil(1 << 20), disk.div_ceil(1 << 20));
        json!({"timeout_s": time.as_secs(), "mem_mb": mem_mb, "pids": processes, "disk_mb": disk_mb, "stdout_bytes": output})
    }

    /// What `policy_sha256` covers.
    pub(crate) fn policy(&self) -> Value {
        let exposed = Vec::from_iter(self.exposed.iter().map(|path| path.to_string_lossy()));
        json!({"caps": self.caps(), "denied_programs": self.denied, "exposed_paths": exposed})
    }
}
