//! The workloads with DataFusion as one more peer, in the same process as our side.

mod prune;
mod sort;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NAME: &str = "datafusion";

fn main() -> std::process::ExitCode {
    parqtune_benches::harness::serve(|workload| {
        prune::add_to(workload);
        sort::add_to(workload);
    })
}
