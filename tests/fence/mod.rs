//! The fence, on the real kernel: for root and an ordinary user, with each backend.

mod agreement;
mod holding;
mod privileges;
mod process;
mod real_work;
mod site;
mod starting;
