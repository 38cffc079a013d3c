//! The workloads on the system allocator, for callgrind: mimalloc's work depends on the clock.

fn main() -> std::process::ExitCode {
    parqtune_benches::harness::serve(|_| {})
}
