//! The hook. It links nothing from the `lane-guard` library, so that it starts as fast as a program can.

fn main() -> std::process::ExitCode {
    lane_guard_hosts::hook::main()
}
