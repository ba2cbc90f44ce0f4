//! The rules for giving and ending grants.
