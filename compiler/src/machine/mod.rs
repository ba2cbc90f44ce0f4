//! Adds what only the machine that enforces a policy can know.

mod own;

use std::io;
use std::path::Path;

use lane_guard_disk::locations;
use lane_guard_table::Policy;

use crate::{Finding, Spans};

/// Fits a checked policy to this machine, for the table at `table`: its state directory, the real paths behind
/// symlinks, its unfenced programs and the guard's own files. Without the policy's text, give empty `spans`.
pub fn localise(policy: &mut Policy, _spans: &Spans, table: &Path) -> io::Result<Vec<Finding>> {
    if policy.settings.state_dir.is_empty() {
        let default = locations::default_state().and_then(|path| path.into_os_string().into_string().ok());
        policy.settings.state_dir = default.ok_or_else(|| io::Error::other("there is no home: set `state-dir`"))?;
    }
    own::find_unfenced(policy);
    policy.own = own::declared(policy);
    policy.own.extend(own::installed(table)?);
    Ok(Vec::new())
}
