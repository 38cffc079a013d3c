//! The workloads on the allocator that `parqtune` ships with, for clocks and profiles.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    parqtune_benches::harness::serve(|_| {})
}
