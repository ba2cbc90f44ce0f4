/// Checking a large policy is mostly small allocations, and takes nearly a third less time with this.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lane_guard::main()
}
