//! The product under concurrency, crashes, full disks, clock changes, long runs and oversized input.

mod clocks;
mod concurrency;
mod disk_errors;
mod endurance;
mod interruptions;
mod limits;
mod remote_volumes;
