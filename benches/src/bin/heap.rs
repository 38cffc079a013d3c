//! The workloads on dhat's allocator, which takes a global lock even when it is idle.

#[global_allocator]
static ALLOCATOR: dhat::Alloc = dhat::Alloc;

fn main() -> std::process::ExitCode {
    parqtune_benches::harness::serve(|_| {})
}
