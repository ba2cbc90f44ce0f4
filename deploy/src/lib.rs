//! Puts things on a machine: policies and tables, signed tables, and the guard in a host. It prints nothing.
#![forbid(unsafe_code)]

pub mod doctor;
mod file_kind;
pub mod install;
mod live_table;
mod manifest;
mod old_bindings;
mod policy_file;
mod publish;
pub mod signed;
mod table_file;

pub use file_kind::FileKind;
pub use live_table::{Comparison, staleness, unused_by_hosts};
pub use old_bindings::{Carried, carry_bindings};
pub use policy_file::{read_policy, write_policy};
pub use publish::{LockedTable, PolicyEdit, Prepared};
pub use table_file::{find_pinned_key, open_table, pinned_key_path};
