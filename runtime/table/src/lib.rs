//! The frozen lane-guard table and the policy model that it stores.
//!
//! A table is a stream of bytes cut into checksummed pages ([`pages`]). The stream holds a hash index of
//! records and a trie of path segments ([`layout`]). A reader loads and verifies only the pages that a
//! lookup touches, so opening a table costs the same at any size.
#![forbid(unsafe_code)]
#![deny(unused_must_use, clippy::let_underscore_must_use, clippy::unused_result_ok, clippy::disallowed_methods)]

mod command;
mod effect_path;
mod features;
mod freeze;
mod home;
mod layout;
mod pages;
mod pattern;
mod place;
mod policy;
mod role;
mod sorting;
mod table;
mod trie;
mod walk;

pub use command::*;
pub use effect_path::{PathPiece, options_in, path_pieces};
pub use freeze::freeze;
pub use layout::{MAGIC, Root, SECRET_KEY_MAGIC, SIGNED_MAGIC};
pub use pattern::*;
pub use place::{ExclusionHit, Hold, LaneHit, Place};
pub use policy::*;
pub use role::*;
pub use sorting::sort_by_segments;
pub use table::Table;
pub use walk::RootBelow;

/// Version 2 is version 1 with a list of the [`features`] that a table needs.
pub const FORMAT_VERSION: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("it is not a lane-guard table (fix: if it is a policy, `lane-guard compile` makes its table)")]
    NotATable,
    #[error("it is a signed table, which `lane-guard deploy` must first fit to this machine")]
    Signed,
    #[error("it has format version {0}, and this release reads versions up to {FORMAT_VERSION}")]
    Version(u32),
    #[error(
        "it uses {0:?}, which this release cannot enforce: upgrade lane-guard, or compile the policy with this one"
    )]
    Feature(String),
    #[error("it is damaged")]
    Damaged,
    #[error("it would be larger than 4 GiB")]
    TooLarge,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, TableError>;
