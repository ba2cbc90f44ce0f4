fn main() -> std::process::ExitCode {
    lane_guard::airlock::main()
}
