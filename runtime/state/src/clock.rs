//! Time as grants count it: by two clocks, so that setting one never lengthens a grant.

use std::io;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

#[cfg(target_os = "macos")]
pub(crate) const BOOT_ID: &str = "kern.bootsessionuuid";
#[cfg(not(target_os = "macos"))]
pub(crate) const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// Since 1970.
    pub wall_ms: u64,
    /// Since boot, time asleep included. Nobody can set it.
    pub uptime_ms: u64,
    /// Differs from one boot to the next. Empty on a system that does not say.
    pub boot: &'static str,
}

impl Now {
    pub fn read() -> io::Result<Now> {
        #[cfg(target_os = "linux")]
        let uptime = clock_gettime(ClockId::Boottime);
        #[cfg(not(target_os = "linux"))]
        let uptime = clock_gettime(ClockId::Monotonic);
        let uptime_ms = uptime.tv_sec as u64 * 1000 + uptime.tv_nsec as u64 / 1_000_000;
        Ok(Now { wall_ms: wall_ms(), uptime_ms, boot: boot()? })
    }

    /// Never, if this boot has no id: another boot that had none would pass for it.
    pub fn is_in_boot(&self, boot: &str) -> bool {
        !self.boot.is_empty() && self.boot == boot
    }
}

/// A failure is not remembered, so a long-lived reader recovers from it.
fn boot() -> io::Result<&'static str> {
    static BOOT: OnceLock<String> = OnceLock::new();
    if let Some(boot) = BOOT.get() {
        return Ok(boot);
    }
    match read_boot_id() {
        Ok(id) => Ok(BOOT.get_or_init(|| id.trim_end().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(""),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot read {BOOT_ID}: {error}"))),
    }
}

#[cfg(not(target_os = "macos"))]
fn read_boot_id() -> io::Result<String> {
    std::fs::read_to_string(BOOT_ID)
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "rustix does not wrap `sysctlbyname`")]
fn read_boot_id() -> io::Result<String> {
    let (name, mut id) = (std::ffi::CString::new(BOOT_ID)?, [0u8; 64]);
    let mut length = id.len();
    // SAFETY: the kernel fills at most `length` bytes, and is given nothing to set.
    if unsafe { libc::sysctlbyname(name.as_ptr(), id.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(String::from_utf8_lossy(&id[..length]).trim_end_matches('\0').to_owned())
}

/// Since 1970.
pub fn wall_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

/// When a grant began, and how long it was given for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    pub granted_at_ms: u64,
    pub granted_at_uptime_ms: u64,
    pub seconds: u64,
}

impl Term {
    pub fn starting(now: Now, seconds: u64) -> Term {
        Term { granted_at_ms: now.wall_ms, granted_at_uptime_ms: now.uptime_ms, seconds }
    }

    /// What is left under today's cap, by whichever clock has run further. `None` once it has lapsed.
    pub fn remaining(&self, now: Now, cap_seconds: u64) -> Option<Duration> {
        let by_uptime = now.uptime_ms.checked_sub(self.granted_at_uptime_ms)?;
        let elapsed = by_uptime.max(now.wall_ms.saturating_sub(self.granted_at_ms));
        let left = self.seconds.min(cap_seconds).saturating_mul(1000).checked_sub(elapsed)?;
        (left > 0).then(|| Duration::from_millis(left))
    }
}
