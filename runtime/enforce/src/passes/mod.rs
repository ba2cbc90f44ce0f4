//! Tickets and tokens: what the hook leaves for a shell that never sees its answer.
