//! The hook. It links nothing from the `lane-guard` library, so that it starts as fast as a program can.
//!
//! With glibc it also goes without Rust's start-up code, which reads `/proc/self/maps` to guard the stack and
//! costs a tenth of the hook's time and memory. There, and only there, `std::env::args` works without it.
#![cfg_attr(target_env = "gnu", no_main)]

#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the C library calls `main` by name")]
// SAFETY: under `no_main` nothing else has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    lane_guard_hosts::hook::main().into()
}

#[cfg(not(target_env = "gnu"))]
fn main() -> std::process::ExitCode {
    lane_guard_hosts::hook::main().into()
}
