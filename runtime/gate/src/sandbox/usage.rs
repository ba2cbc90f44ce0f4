//! What a running job uses, read from its own `/proc`. An ordinary user has no cgroup to count it in.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::view::WRITABLE;

/// What the kernel spends on a file in a tmpfs, even an empty one.
const BYTES_PER_FILE: u64 = 1024;

#[derive(Default)]
pub struct Usage {
    pub memory: u64,
    pub threads: u64,
}

impl Usage {
    /// Pages that processes share count in each of them, unless that would pass `limit`: dividing them up is slow.
    pub fn measure(root: &Path, limit: u64) -> io::Result<Usage> {
        let (mut usage, mut processes) = (Usage::default(), Vec::new());
        for directory in WRITABLE {
            let disk = rustix::fs::statvfs(root.join(directory.trim_start_matches('/')))?;
            usage.memory += disk.f_files.saturating_sub(disk.f_ffree) * BYTES_PER_FILE;
        }
        for process in numbered_in(&root.join("proc"))? {
            // Once the first thread has ended, only the others show the memory.
            for thread in unless_ended(numbered_in(&process.join("task")))? {
                let status = unless_ended(fs::read(thread.join("status")))?;
                if let Some(pages) = sum(&status, &["RssAnon", "RssShmem", "VmSwap"]) {
                    usage.memory += (pages + sum(&status, &["VmPTE"]).unwrap_or(0)) << 10;
                    usage.threads += sum(&status, &["Threads"]).unwrap_or(1);
                    processes.push((thread, pages));
                    break;
                }
            }
        }
        if usage.memory > limit {
            for (thread, pages) in processes {
                // A process can keep this from being read, and then all its pages count.
                let Ok(shares) = unless_ended(fs::read(thread.join("smaps_rollup"))) else { continue };
                usage.memory -=
                    pages.saturating_sub(sum(&shares, &["Pss_Anon", "Pss_Shmem", "SwapPss"]).unwrap_or(0)) << 10;
            }
        }
        Ok(usage)
    }
}

fn numbered_in(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    let is_number = |entry: &&fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
    Ok(entries.iter().filter(is_number).map(fs::DirEntry::path).collect())
}

fn unless_ended<T: Default>(read: io::Result<T>) -> io::Result<T> {
    match read {
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::SRCH)) => Ok(T::default()),
        read => read,
    }
}

/// Of the fields with these names, in lines of `Name: 12 kB`. `None` if there is none.
fn sum(text: &[u8], names: &[&str]) -> Option<u64> {
    let text = String::from_utf8_lossy(text);
    let fields = text.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| names.contains(name));
    fields.filter_map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok()).reduce(u64::saturating_add)
}
