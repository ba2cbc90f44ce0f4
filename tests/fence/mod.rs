//! The fence, on the real kernel: for root and an ordinary user, with the live fence and each fixed one.

mod agreement;
mod daemons;
mod differential;
mod holding;
mod kernel;
mod live_holding;
mod live_process;
mod live_telling;
mod preflight;
mod privileges;
mod process;
mod real_work;
mod record;
pub mod site;
mod starting;
