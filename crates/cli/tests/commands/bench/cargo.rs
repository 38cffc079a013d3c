//! `bench --cargo-bench`, on projects whose benchmark imitates criterion and reports fixed times.

use std::process::Command;

use crate::support::{Ended, Folder};

const MANIFEST: &str = r#"
[package]
name = "project"
version = "0.1.0"
edition = "2024"

[features]
needed = []

[[bench]]
name = "speed"
harness = false
required-features = ["needed"]
"#;

/// Isolates the commands from the user's Git configuration and cache, and from Cargo's job server.
const ENVIRONMENT: &str = "export XDG_CACHE_HOME=$PWD/cache GIT_CEILING_DIRECTORIES=$PWD \
    GIT_CONFIG_GLOBAL=$PWD/gitconfig GIT_CONFIG_NOSYSTEM=1 CARGO_PROFILE_BENCH_OPT_LEVEL=0 \
    CARGO_TERM_COLOR=never CARGO_TERM_QUIET=false && unset CARGO_MAKEFLAGS GIT_DIR GIT_INDEX_FILE";

/// A Git repository `repository`, with a package in `package_path`.
struct Project {
    directory: Folder,
    package_path: &'static str,
}

impl Project {
    fn new(package_path: &'static str) -> Self {
        let directory = Folder::new();
        directory.text(
            "gitconfig",
            "[user]\nname = t\nemail = t@example.invalid\n[protocol \"file\"]\nallow = always\n",
        );
        directory.text(&format!("{package_path}/Cargo.toml"), MANIFEST);
        directory.text(
            &format!("{package_path}/benches/speed.rs"),
            include_str!("fake_criterion.rs.txt"),
        );
        let project = Self { directory, package_path };
        project.run_shell("git init -q");
        project
    }

    /// Runs `script` in the repository, and returns its standard output.
    #[track_caller]
    fn run_shell(&self, script: &str) -> String {
        let output = Command::new("sh")
            .args(["-c", &format!("{ENVIRONMENT} && cd repository && {script}")])
            .current_dir(self.directory.path("."))
            .env("PARQTUNE", env!("CARGO_BIN_EXE_parqtune"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn write_library(&self, source: &str) {
        self.directory.text(&format!("{}/src/lib.rs", self.package_path), source);
    }

    /// Sets the benchmarks, with their nanoseconds. One that takes 0 panics.
    fn set_times(&self, times: &[(&str, u64)]) {
        self.write_library(&format!("pub const TIMES: &[(&str, u64)] = &{times:?};"));
    }

    fn commit_all(&self, message: &str) {
        self.run_shell(&format!("git add -A && git commit -q --allow-empty -m {message}"));
    }

    /// Returns the checksum and modification time of every file in the repository, `.git` included.
    fn list_files(&self) -> String {
        self.run_shell("find . -type f -exec cksum {} + | sort; ls -AlR --full-time")
    }

    fn run_bench_after(&self, setup: &str, arguments: &str) -> Ended {
        let setup = format!("{ENVIRONMENT} && cd repository && {setup}");
        self.directory.run_after(&setup, &format!("bench {arguments}"))
    }

    fn run_bench(&self, arguments: &str) -> Ended {
        self.run_bench_after("true", &format!("--cargo-bench speed {arguments}"))
    }
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

#[test]
fn slowdown_is_reported_without_touching_the_checkout() {
    let project = Project::new("repository");
    let markup = "<b>|[x](y) @user";
    project.directory.text("repository/.gitignore", "target\n");
    project.directory.text("repository/.gitattributes", "benches export-ignore\n");
    project.directory.text("repository/target/criterion/sort/base/sample.json", "baseline");
    project.set_times(&[("sort", 1000), ("sort/2", 1000), (markup, 1000), ("removed", 1)]);
    project.commit_all("base");
    project.set_times(&[("sort", 1050), ("sort/2", 1010), (markup, 500), ("added", 1)]);
    let files = project.list_files();

    let ended = project
        .run_bench("--base HEAD -o ../run.json")
        .expect(1, "sort: slower than the base (+5.0%)");
    for expected in [
        "3 benchmarks: 1 slower, 1 faster, 1 equivalent.",
        "| sort | 1.00 µs | 1.05 µs | +5.0% | +5.0% to +5.0% | 16 | **slower** |",
        "| sort/2 | 1.00 µs | 1.01 µs | +1.0% | +1.0% to +1.0% | 8 | equivalent |",
        r"| \<b\>\|\[x\](y) \@user | 1.00 µs | 500 ns | -50.0% |",
        "Outputs were not compared",
        "Only the base has removed.",
        "Only the working tree has added.",
        "with uncommitted changes",
    ] {
        assert_contains(&ended.out, expected);
    }
    let record = parqtune_measure::Run::load(&project.directory.path("run.json")).unwrap();
    assert_eq!(record.regressions.len(), 1);
    assert!(record.workloads[0].outputs_not_compared && !record.comparisons[0].outputs_equivalent);

    let ended = project.run_bench("--base HEAD sort/ --repeats 1").expect(0, "");
    assert_contains(&ended.out, "1 benchmark: 1 inconclusive.");
    assert_contains(&ended.out, "try `--repeats 10`");
    assert!(!ended.err.contains("Compiling"), "{}", ended.err);
    assert_eq!(project.list_files(), files);
}

#[test]
fn git_bisect_finds_the_slowdown_and_builds_the_base_once() {
    let project = Project::new("repository");
    for index in 0..8 {
        project.set_times(&[("sort", if index < 5 { 1000 + index } else { 1050 + index })]);
        project.commit_all(&format!("commit-{index}"));
    }
    let log = project.run_shell(
        "base=$(git rev-parse HEAD~7) && git bisect start HEAD $base && \
         git bisect run \"$PARQTUNE\" bench --cargo-bench speed --base $base 2>&1",
    );
    assert_eq!(project.run_shell("git log -1 --format=%s refs/bisect/bad"), "commit-5\n");
    let base_builds =
        log.lines().filter(|line| line.contains("Compiling") && line.contains("/base/"));
    assert_eq!(base_builds.count(), 1, "{log}");
}

#[test]
fn workspace_with_a_submodule_and_external_dependency_builds_from_a_subdirectory() {
    let project = Project::new("repository/crates/project");
    let directory = &project.directory;
    directory
        .text("repository/Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\nresolver = \"3\"\n");
    let dependency = "[dependencies]\nexternal = { path = \"../../../external\" }\n";
    directory.text("repository/crates/project/Cargo.toml", format!("{MANIFEST}{dependency}"));
    directory.text("external/Cargo.toml", "[package]\nname = \"external\"\nedition = \"2024\"\n");
    directory.text("external/src/lib.rs", "pub const FACTOR: u64 = 10;");
    directory.text("repository/.gitignore", "generated/\n");
    directory.text("repository/generated/offset", "100");
    directory.text("data/time", "90");
    project.write_library(
        r#"pub const TIMES: &[(&str, u64)] = &[(
            "sort",
            include!("../../../data/time") * external::FACTOR + include!("../../../generated/offset"),
        )];"#,
    );
    project.run_shell("(cd ../data && git init -q && git add -A && git commit -q -m data)");
    project.run_shell("git submodule -q add \"$PWD/../data\" data");
    project.commit_all("base");
    project.run_shell("cd data && echo 40 > time && git commit -q -a -m faster");
    let files = project.list_files();

    for subdirectory in ["crates/project/src", "crates"] {
        let arguments = "--cargo-bench speed --base HEAD --repeats 2";
        let ended = project.run_bench_after(&format!("cd {subdirectory}"), arguments).expect(0, "");
        assert_contains(&ended.out, "| sort | 1.00 µs | 500 ns |");
    }
    assert_eq!(project.list_files(), files);

    // A removed member must not stay in the copy, where the glob would match its directory.
    project.run_shell("cp -r crates/project crates/copy && sed -i 's/\"project\"/\"copy\"/' crates/copy/Cargo.toml");
    project.run_bench("--base HEAD").expect(2, "choose one with --package");
    project.run_bench("--base HEAD --repeats 1 --package project").expect(0, "");
    project.run_shell("rm -r crates/copy");
    project.run_bench("--base HEAD --repeats 1").expect(0, "");
}

#[test]
fn every_criterion_version_selects_the_right_benchmark() {
    let project = Project::new("repository");
    let long_name = "x".repeat(120);
    project.set_times(&[("a (1)/b", 100), ("a (1)", 200), (&long_name, 300), ("-a", 400)]);
    project.commit_all("base");
    for version in ["0.3.0", "0.3.6", "0.8.2"] {
        let setup = format!("export FAKE_VERSION={version}");
        let ended = project
            .run_bench_after(&setup, "--cargo-bench speed --base HEAD --repeats 2")
            .expect(0, "");
        for expected in ["| a (1)/b | 100 ns", "| a (1) | 200 ns", "x... | 300 ns", "| -a | 400 ns"]
        {
            assert_contains(&ended.out, expected);
        }
        assert_eq!(ended.out.contains("whole seconds"), version != "0.8.2");
    }
}

#[test]
fn errors_name_their_cause_and_exit_with_2() {
    let project = Project::new("repository");
    project.write_library("syntax error");
    project.commit_all("broken");
    project.set_times(&[("sort", 1000), ("merge", 1000)]);
    project.commit_all("base");

    project.run_bench("--base nowhere").expect(2, "unknown revision: --base nowhere");
    project.run_bench("--base HEAD~1").expect(2, "the build of --base HEAD~1 failed");
    project.run_bench("--base HEAD nothing").expect(2, "no benchmark that matches \"nothing\"");
    project.run_bench("").expect(2, "provided:\n  --base <REV>");
    project.run_bench("--base HEAD --before x").expect(2, "cannot be used with");
    project.run_bench_after("true", "--base HEAD").expect(2, "provided:\n  --cargo-bench <NAME>");
    project.run_bench_after("true", "--before x").expect(2, "provided:\n  --after <CMD>");
    project
        .run_bench_after("true", "--cargo-bench sped --base HEAD")
        .expect(2, "no benchmark target \"sped\"; it has speed");
    project
        .run_bench_after("cd ../cache", "--cargo-bench speed --base HEAD")
        .expect(2, "Git working tree");
    project
        .run_bench_after("cp benches/speed.rs benches/new.rs", "--cargo-bench new --base HEAD")
        .expect(2, "--base HEAD has no benchmark target \"new\"");

    project.set_times(&[("sort", 0), ("merge", 1000)]);
    let ended = project.run_bench("--base HEAD --repeats 2").expect(2, "planted panic");
    assert_contains(&ended.out, "2 benchmarks: 1 failed, 1 equivalent.");
    project.write_library("syntax error");
    project.run_bench("--base HEAD").expect(2, "the build of the working tree failed");
}
