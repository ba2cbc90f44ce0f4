//! A sign by which a server outside can tell the processes of any fence: their hard limit on file locks, which Linux
//! has not enforced since 2.4, is lower than its own. The live fence counts its scopes down from there.

/// Marks this process and all that it starts.
pub fn mark_as_fenced() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Locks).maximum.unwrap_or(u64::MAX).min(i64::MAX as u64).saturating_sub(1);
        // Lowering a limit fails only in a sandbox that refuses the call.
        crate::best_effort(setrlimit(Resource::Locks, Rlimit { current: Some(limit), maximum: Some(limit) }));
    }
}
