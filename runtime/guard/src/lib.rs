//! Decides whether a tool call may go ahead.
