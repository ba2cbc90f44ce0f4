//! Checks, compares and lowers lane-guard policies.
