//! Grants, passes and the log of lane-guard.
