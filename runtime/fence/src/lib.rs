//! Makes closed lanes read-only for a process, through the kernel.
