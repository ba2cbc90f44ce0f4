//! Copies a call's arguments out of its process.
//!
//! If the caller is killed and its id given to another process within these microseconds, that one's bytes are read.
//! They are judged like any others and the answer goes nowhere, so this is not worth a system call to rule out.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::super::listener::{checked, errno_of};
use super::super::proc_ids::id_in_proc;
use super::Caller;

/// No page is smaller, so a read that stays within one of these either succeeds whole or not at all.
const PAGE: usize = 4096;
/// Most paths are shorter.
const FIRST_READ: usize = 256;
/// Linux's limits on one argument, and on all of them with the environment.
const MAX_ARGUMENT_LENGTH: usize = 128 << 10;
const MAX_TOTAL_LENGTH: usize = 6 << 20;

/// Fills the buffer. `EPERM` or `EACCES` means that this process may not look into that one.
#[expect(unsafe_code, reason = "rustix does not wrap this system call")]
pub fn read_memory(process: Pid, address: u64, buffer: &mut [u8]) -> Result<()> {
    // The top byte of a pointer may be a tag.
    let address = if cfg!(target_arch = "aarch64") { address & (u64::MAX >> 8) } else { address };
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to the buffer, and the other address is not in this process.
    match checked(unsafe { libc::process_vm_readv(process.as_raw_pid(), &ours, 1, &theirs, 1, 0) }) {
        Ok(length) if length as usize == buffer.len() => Ok(()),
        Ok(_) => Err(Errno::FAULT),
        // Some sandboxes refuse the call. It also goes by our real ids, where the file goes by those that we took on.
        Err(Errno::PERM | Errno::NOSYS) => {
            let memory = File::open(format!("/proc/{}/mem", id_in_proc(process)?)).map_err(|error| errno_of(&error))?;
            memory.read_exact_at(buffer, address).map_err(|_| Errno::FAULT)
        }
        Err(error) => Err(error),
    }
}

impl Caller {
    pub fn bytes(&mut self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.act_as_inspector()?;
        read_memory(self.thread, address, &mut bytes).map(|()| bytes)
    }

    #[expect(unsafe_code, reason = "rustix does not wrap this system call")]
    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let ours = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let theirs = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the kernel only reads the bytes, and the other address is not in this process.
        match checked(unsafe { libc::process_vm_writev(self.thread.as_raw_pid(), &ours, 1, &theirs, 1, 0) }) {
            Ok(length) if length as usize == bytes.len() => Ok(()),
            Err(Errno::PERM | Errno::NOSYS) => {
                let memory = File::from(self.open_in_proc(format_args!("mem"), OFlags::WRONLY)?);
                memory.write_all_at(bytes, address).map_err(|_| Errno::FAULT)
            }
            _ => Err(Errno::FAULT),
        }
    }

    /// A structure of `N` longs.
    pub fn longs<const N: usize>(&mut self, address: u64) -> Result<[i64; N]> {
        let bytes = self.bytes(address, N * size_of::<i64>())?;
        Ok(std::array::from_fn(|index| i64::from_ne_bytes(bytes.as_chunks().0[index])))
    }

    /// A string without its NUL, or `None` if that does not come within `limit` bytes.
    pub fn string(&mut self, address: u64, limit: usize) -> Result<Option<Vec<u8>>> {
        self.act_as_inspector()?;
        let mut text = Vec::new();
        while text.len() < limit {
            let (start, next) = (text.len(), address.wrapping_add(text.len() as u64));
            let wanted = if start == 0 { FIRST_READ } else { PAGE };
            text.resize(limit.min(start + wanted.min(PAGE - next as usize % PAGE)), 0);
            read_memory(self.thread, next, &mut text[start..])?;
            if let Some(end) = text[start..].iter().position(|&byte| byte == 0) {
                text.truncate(start + end);
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    pub fn path(&mut self, address: u64) -> Result<Vec<u8>> {
        self.string(address, libc::PATH_MAX as usize)?.ok_or(Errno::NAMETOOLONG)
    }

    /// What a list of pointers leads to.
    pub fn strings(&mut self, list: u64) -> Result<Vec<OsString>> {
        let (mut strings, mut length) = (Vec::new(), 0);
        for address in (list..).step_by(size_of::<u64>()).take_while(|_| list != 0) {
            let [pointer] = self.longs(address)?;
            if pointer == 0 {
                break;
            }
            let text = self.string(pointer as u64, MAX_ARGUMENT_LENGTH)?.ok_or(Errno::TOOBIG)?;
            length += text.len() + size_of::<u64>();
            if length > MAX_TOTAL_LENGTH {
                return Err(Errno::TOOBIG);
            }
            strings.push(OsString::from_vec(text));
        }
        Ok(strings)
    }

    /// Whether the supervisor may not look into this process at all.
    pub fn is_hidden(&mut self) -> bool {
        self.all.variations.ids_vary() && matches!(self.bytes(0, 1), Err(Errno::PERM | Errno::ACCESS))
    }
}
