//! The flags that decide how many rounds `bench` runs. No assertion depends on a measured time.

use super::TABLE;
use crate::support::{Ended, Folder};

fn compare_copies(flags: &str) -> Ended {
    let directory = Folder::new();
    directory.text("in.csv", TABLE);
    let commands = "--before 'cp in.csv {out}' --after 'cp in.csv {out}' --input in.csv";
    directory.run(&format!("bench {commands} {flags}"))
}

#[test]
fn max_time_ends_the_run_and_the_row_suggests_flags() {
    let record = compare_copies("--max-time 0.000001 --precision 5% --json").expect(0, "").json();
    assert_eq!(record["stopping_rule"]["precision"], 0.05);
    assert_eq!(record["workloads"][0]["variants"][0]["samples"].as_array().unwrap().len(), 1);
    assert_eq!(record["comparisons"][0]["verdict"], "inconclusive");
    assert_eq!(record["comparisons"][0]["suggested_flags"], "--max-time 1");
}

#[test]
fn repeats_fixes_the_round_count() {
    let record = compare_copies("--repeats 3 --json").expect(0, "").json();
    assert!(record["stopping_rule"].is_null());
    let variant = &record["workloads"][0]["variants"][0];
    assert_eq!(variant["samples"].as_array().unwrap().len(), 3);
    assert!(variant["wall_seconds_cv"].is_f64());
    assert!(compare_copies("--repeats 1").expect(0, "").out.contains("try --repeats 10"));
}

#[test]
fn invalid_stopping_flags_are_errors() {
    compare_copies("--repeats 3 --max-time 5").expect(2, "cannot be used with");
    for flags in ["--precision 0", "--precision NaN", "--max-time inf", "--max-time=-1"] {
        compare_copies(flags).expect(2, "expected a finite number above 0");
    }
}
