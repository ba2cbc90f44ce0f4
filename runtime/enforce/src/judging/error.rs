//! Why a write could not be judged. Every caller refuses it.

use lane_guard_disk::DiskError;
use lane_guard_table::TableError;

#[derive(Debug, thiserror::Error)]
pub enum JudgeError {
    #[error("the table cannot be used: {0}")]
    Table(#[from] TableError),
    #[error(transparent)]
    Disk(#[from] DiskError),
}

pub type Result<T> = std::result::Result<T, JudgeError>;
