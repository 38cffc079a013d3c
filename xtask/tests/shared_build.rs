//! Cargo builds a crate again if any crate below it has other features. Arrow and Parquet take
//! minutes, so the command and both builds of the benchmarks must resolve the same features for them.

use std::collections::BTreeSet;
use std::process::Command;

/// Returns `dependency` and every crate below it, with their features, in a build of `package_flags`.
fn resolve_features(package_flags: &[&str], dependency: &str) -> BTreeSet<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--locked", "--edges=normal,build", "--no-dedupe", "--prefix=depth"])
        .arg("--format= {p} {f}")
        .args(package_flags)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let mut nodes = tree.lines().map(|line| {
        let (depth, description) = line.split_once(' ').unwrap();
        (depth.parse::<usize>().unwrap(), description)
    });
    let prefix = format!("{dependency} v");
    let (root_depth, root) = nodes.find(|(_, node)| node.starts_with(&prefix)).unwrap();
    let descendants = nodes.take_while(|&(depth, _)| depth > root_depth).map(|(_, node)| node);
    descendants.chain([root]).map(str::to_owned).collect()
}

fn assert_same_features(benchmark_flags: &[&str], dependencies: &[&str]) {
    for dependency in dependencies {
        let in_command = resolve_features(&["--package=parqtune"], dependency);
        let in_benchmarks = resolve_features(benchmark_flags, dependency);
        let differences = Vec::from_iter(in_command.symmetric_difference(&in_benchmarks));
        assert!(differences.is_empty(), "below {dependency}: {differences:#?}");
    }
}

#[test]
fn default_benchmarks_share_arrow_with_the_command() {
    assert_same_features(&["--package=parqtune-benches", "--no-default-features"], &["arrow-cast"]);
}

#[test]
fn full_benchmarks_share_arrow_and_parquet_with_the_command() {
    let dependencies = ["arrow-csv", "arrow-json", "parquet"];
    assert_same_features(&["--package=parqtune-benches"], &dependencies);
}
