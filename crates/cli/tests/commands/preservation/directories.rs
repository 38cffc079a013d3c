//! Values that are held in directory names.

use super::fixtures::*;
use crate::support::Folder;

fn write_value(directory: &Folder, name: &str, value: i64) {
    directory.parquet(name, &make_batch([("v", make_integers([value]))]), None);
}

#[test]
fn subdirectories_without_keys_are_kept_or_stop_the_run() {
    let directory = Folder::new();
    write_value(&directory, "in/2023/a.parquet", 1);
    write_value(&directory, "in/2024/a.parquet", 2);
    directory.run("rewrite in -o out/ --verify").expect(0, "");
    assert_eq!(scan_csv(&directory, "out/2023"), "v 1");
    assert_eq!(scan_csv(&directory, "out/2024"), "v 2");
    directory.run("verify in out").expect(0, "");

    for input in ["in", "'in/*/*.parquet'"] {
        directory
            .run(&format!("rewrite {input} -o one.parquet"))
            .expect(2, "subdirectory \"2023\"");
    }
    directory.run("rewrite in/2023 in/2024 -o one.parquet").expect(0, "");
    assert!(directory.run("verify in one.parquet").expect(1, "").out.starts_with("rows: same"));

    write_value(&directory, "swapped/2023/a.parquet", 2);
    write_value(&directory, "swapped/2024/a.parquet", 1);
    assert!(directory.run("verify in swapped").expect(1, "").out.starts_with("rows: different"));
}

#[test]
fn a_partition_in_the_listed_path_is_kept_or_stops_the_run() {
    let directory = Folder::new();
    write_value(&directory, "in/day=1/a.parquet", 7);
    for input in ["in/day=1", "in/day=1/a.parquet"] {
        directory.run(&format!("rewrite {input} -o one.parquet")).expect(2, "partition \"day=1\"");
    }
    directory.run("rewrite in/day=1 -o out/ --verify").expect(0, "");
    assert_eq!(scan_csv(&directory, "out"), "v,day 7,1");
    directory.run("verify in/day=1 out").expect(0, "");

    directory.path("copy/day=1/a.parquet");
    directory.run("rewrite in/day=1 -o copy/day=1/a.parquet").expect(0, "");
    assert_eq!(scan_csv(&directory, "copy"), "v,day 7,1");
    directory.run("rewrite in/day=1/a.parquet -o in/day=1/a.parquet --overwrite").expect(0, "");
}

#[test]
fn dedup_says_that_it_works_within_a_partition() {
    let directory = Folder::new();
    write_value(&directory, "in/day=1/a.parquet", 7);
    write_value(&directory, "in/day=2/a.parquet", 7);
    directory.run("rewrite in -o out --sort v --dedup last").expect(0, "within a partition");
}
