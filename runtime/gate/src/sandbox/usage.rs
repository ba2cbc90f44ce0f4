//! What a running job uses, read from its own `/proc`. An ordinary user has no cgroup to count it in.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::process::Pid;

use super::view::WRITABLE;

/// What the kernel spends on a file in a tmpfs, even an empty one.
const BYTES_PER_FILE: u64 = 1024;
/// How far too high a figure below the limit may be.
const MAX_COUNTED_TWICE: u64 = 4 << 20;

#[derive(Default)]
pub struct Usage {
    pub memory: u64,
    pub threads: u64,
}

impl Usage {
    /// `first` is the sandbox's first process, by its id outside.
    pub fn measure(root: &Path, first: Pid, limit: u64) -> io::Result<Usage> {
        let (mut usage, mut processes, mut mappings) = (Usage::default(), Vec::new(), BTreeMap::new());
        for directory in WRITABLE {
            let disk = rustix::fs::statvfs(root.join(directory.trim_start_matches('/')))?;
            usage.memory += disk.f_files.saturating_sub(disk.f_ffree) * BYTES_PER_FILE;
        }
        for process in numbered_in(&root.join("proc"))? {
            // Once the first thread has ended, only the others show the memory.
            for thread in unless_ended(numbered_in(&process.join("task")))? {
                let status = unless_ended(fs::read(thread.join("status")))?;
                let Some(mut bytes) = sum(&status, &["RssAnon", "VmSwap"]).map(|pages| pages << 10) else { continue };
                match unless_ended(fs::read(thread.join("maps"))) {
                    Ok(maps) => add_shared_mappings(&String::from_utf8_lossy(&maps), &mut mappings),
                    // A process can keep this from being read.
                    Err(_) => bytes += sum(&status, &["RssShmem"]).unwrap_or(0) << 10,
                }
                usage.memory += bytes + (sum(&status, &["VmPTE"]).unwrap_or(0) << 10);
                usage.threads += sum(&status, &["Threads"]).unwrap_or(1);
                processes.push((process, thread, bytes));
                break;
            }
        }
        usage.memory = mappings.into_values().fold(usage.memory, u64::saturating_add);

        // So far a page counts in each process that has it. Dividing them up is slow.
        let sizes = || processes.iter().map(|(.., bytes)| bytes);
        if usage.memory > limit || sizes().sum::<u64>() - sizes().max().unwrap_or(&0) > MAX_COUNTED_TWICE {
            let borrowers = in_their_parents_memory(first)?;
            for (process, thread, bytes) in processes {
                let own = match unless_ended(fs::read(thread.join("smaps_rollup"))) {
                    _ if borrowers.iter().any(|id| process.ends_with(id)) => 0,
                    Ok(shares) => sum(&shares, &["Pss_Anon", "SwapPss"]).unwrap_or(0) << 10,
                    Err(_) => bytes,
                };
                usage.memory -= bytes.saturating_sub(own);
            }
        }
        Ok(usage)
    }
}

/// A shared anonymous mapping keeps its pages even while no process has them in place, so its whole size counts.
fn add_shared_mappings(maps: &str, sizes: &mut BTreeMap<String, u64>) {
    let read = |line: &str| {
        let [range, _, offset, _, inode] = line.split(' ').take(5).collect::<Vec<_>>()[..] else { return None };
        let ((start, end), number) = (range.split_once('-')?, |text| u64::from_str_radix(text, 16).ok());
        Some((inode.to_owned(), number(offset)? + number(end)? - number(start)?))
    };
    let is_shared = |line: &&str| line.ends_with(" /dev/zero (deleted)") || line.contains(" [anon_shmem:");
    for (inode, size) in maps.lines().filter(is_shared).filter_map(read) {
        let known = sizes.entry(inode).or_default();
        *known = size.max(*known);
    }
}

/// The ids in the sandbox of the children of `vfork` that have not yet started a program.
fn in_their_parents_memory(first: Pid) -> io::Result<Vec<String>> {
    let (mut borrowers, mut pending) = (Vec::new(), vec![first.as_raw_pid()]);
    while let Some(parent) = pending.pop() {
        for thread in unless_ended(numbered_in(format!("/proc/{parent}/task").as_ref()))? {
            let children = unless_ended(fs::read_to_string(thread.join("children")))?;
            for child in children.split_whitespace().filter_map(|id| id.parse().ok()) {
                if have_same_memory(parent, child) {
                    let status = unless_ended(fs::read(format!("/proc/{child}/status")))?;
                    let status = String::from_utf8_lossy(&status);
                    let ids = status.lines().find(|line| line.starts_with("NSpid:"));
                    borrowers.extend(ids.and_then(|ids| ids.split_whitespace().last()).map(String::from));
                }
                pending.push(child);
            }
        }
    }
    Ok(borrowers)
}

#[expect(unsafe_code, reason = "no library wraps kcmp")]
fn have_same_memory(one: i32, other: i32) -> bool {
    const KCMP_VM: i32 = 1;
    // SAFETY: it takes no pointer, and changes nothing.
    unsafe { libc::syscall(libc::SYS_kcmp, one, other, KCMP_VM, 0, 0) == 0 }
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
