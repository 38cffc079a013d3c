//! The only code that knows gungraun. It counts the commands that xtask lists, as JSON, in the
//! file that `PARQTUNE_COMMANDS` names.

#![expect(missing_docs, reason = "gungraun's macros make public items")]

use gungraun::{
    Bench, BinaryBenchmark, BinaryBenchmarkConfig, BinaryBenchmarkGroup, Callgrind, Command,
    EntryPoint, binary_benchmark_group, main,
};

fn add_commands(group: &mut BinaryBenchmarkGroup) {
    let list = std::env::var("PARQTUNE_COMMANDS").expect("run this through `cargo xtask bench`");
    let commands: Vec<(String, String, String)> =
        serde_json::from_slice(&std::fs::read(list).expect("the list is readable"))
            .expect("the list is JSON");
    let mut benchmark = BinaryBenchmark::new("count");
    for (id, program, request) in commands {
        benchmark.bench(Bench::new(id).command(Command::new(program).arg(request).build()));
    }
    group.binary_benchmark(benchmark);
}

fn config() -> BinaryBenchmarkConfig {
    let mut callgrind = Callgrind::with_args(["--cache-sim=no", "--collect-atstart=no"]);
    callgrind.entry_point(EntryPoint::Custom("*::counted_region".into()));
    BinaryBenchmarkConfig::default().tool(callgrind).clone()
}

binary_benchmark_group!(name = workloads; benchmarks = |group: &mut BinaryBenchmarkGroup| add_commands(group));
main!(config = config(); binary_benchmark_groups = workloads);
