//! Which lines may run outside the fence.
