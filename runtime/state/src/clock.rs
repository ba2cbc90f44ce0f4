//! Time as grants count it: by two clocks, so that setting one never lengthens a grant.

use std::io;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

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
}

/// A failure is not remembered, so a long-lived reader recovers from it.
fn boot() -> io::Result<&'static str> {
    static BOOT: OnceLock<String> = OnceLock::new();
    if let Some(boot) = BOOT.get() {
        return Ok(boot);
    }
    match std::fs::read_to_string(BOOT_ID) {
        Ok(id) => Ok(BOOT.get_or_init(|| id.trim_end().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(""),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot read {BOOT_ID}: {error}"))),
    }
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
