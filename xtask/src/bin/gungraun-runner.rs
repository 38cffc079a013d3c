//! gungraun's runner, built here so that nothing needs installing.

// Only `benches/instructions.rs` uses it: see Cargo.toml.
use gungraun as _;

fn main() -> anyhow::Result<()> {
    gungraun_runner::runner::run::run()
}
