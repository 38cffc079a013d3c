//! The labels of a pandas range index.

use serde_json::{Value, json};

use super::fixtures::*;
use crate::support::Folder;

fn range(name: Value, start: i64, stop: i64, step: i64) -> Value {
    json!({ "kind": "range", "name": name, "start": start, "stop": stop, "step": step })
}

fn write_frame(directory: &Folder, name: &str, index: Value, sales: &[i64]) {
    let pandas = json!({ "index_columns": [index], "columns": [] }).to_string();
    let batch = make_batch([("sales", make_integers(sales.iter().copied()))]);
    let schema = batch.schema().as_ref().clone().with_metadata([("pandas", &pandas)]);
    let properties = with_key_values(&[("pandas", &pandas)]).build();
    directory.parquet(name, &batch.with_schema(schema.into()).unwrap(), Some(properties));
}

fn read_index(directory: &Folder, name: &str) -> Value {
    read_json_key(directory, name, "pandas")["index_columns"][0].clone()
}

#[test]
fn labels_become_a_column_when_rows_move() {
    let directory = Folder::new();
    write_frame(&directory, "a", range("year".into(), 2020, 2014, -2), &[30, 10, 20]);
    write_frame(&directory, "original", range("year".into(), 2020, 2014, -2), &[30, 10, 20]);
    let result = directory.run("rewrite a -o a --overwrite --sort sales").expect(0, "");
    assert!(result.out.contains("Verified"), "{result:?}");
    assert_eq!(scan_csv(&directory, "a"), "sales,year 10,2018 20,2016 30,2020");
    assert_eq!(read_index(&directory, "a"), "year");
    directory.run("verify original a").expect(0, "");
}

#[test]
fn labels_survive_a_split_and_a_spilled_sort() {
    let directory = Folder::new();
    let sales: Vec<_> = (0..50_000).rev().collect();
    write_frame(&directory, "a", range(Value::Null, 7, 50_007, 1), &sales);
    for (output, flags) in
        [("split", "--file-size 200kB"), ("spilled", "--sort sales --memory 2MiB")]
    {
        directory.run(&format!("rewrite a -o {output} {flags} --verify")).expect(0, "");
        let rows = scan_csv(&directory, &format!("{output} --where 'sales in (0, 20000)'"));
        assert!(rows.starts_with("sales,__index_level_0__ "), "{rows}");
        assert!(rows.contains(" 0,50006") && rows.contains(" 20000,30006"), "{rows}");
    }
}

#[test]
fn consecutive_ranges_stay_a_range_and_others_are_stored() {
    let directory = Folder::new();
    write_frame(&directory, "a", range("id".into(), 10, 12, 1), &[1, 2]);
    write_frame(&directory, "b", range("id".into(), 12, 13, 1), &[3]);
    directory.run("rewrite a b -o forward --verify").expect(0, "");
    assert_eq!(read_index(&directory, "forward"), range("id".into(), 10, 13, 1));
    directory.run("rewrite b a -o backward --verify").expect(0, "stored as a column");
    assert_eq!(scan_csv(&directory, "backward"), "sales,id 3,12 1,10 2,11");
}

#[test]
fn slices_of_a_frame_equal_the_whole_frame() {
    let directory = Folder::new();
    write_frame(&directory, "in/a", range(Value::Null, 0, 2, 1), &[3, 1]);
    write_frame(&directory, "in/b", range(Value::Null, 2, 3, 1), &[2]);
    directory.run("rewrite in -o whole --verify").expect(0, "");
    assert_eq!(read_index(&directory, "whole"), range(Value::Null, 0, 3, 1));
    directory.run("rewrite in -o sorted --sort sales --verify").expect(0, "");
    assert_eq!(scan_csv(&directory, "sorted"), "sales,__index_level_0__ 1,1 2,2 3,0");
}

#[test]
fn default_ranges_are_renumbered_without_a_column() {
    let directory = Folder::new();
    write_frame(&directory, "in/a", range(Value::Null, 0, 2, 1), &[3, 1]);
    write_frame(&directory, "in/b", range(Value::Null, 0, 1, 1), &[2]);
    directory.run("rewrite in -o out --sort sales").expect(0, "");
    assert_eq!(scan_csv(&directory, "out"), "sales 1 2 3");
    assert_eq!(read_index(&directory, "out"), range(Value::Null, 0, 3, 1));
    directory.run("verify in out").expect(0, "");
}

#[test]
fn an_index_named_like_a_column_gets_a_substitute_field_name() {
    let directory = Folder::new();
    write_frame(&directory, "a", range("sales".into(), 0, 2, 1), &[2, 1]);
    directory.run("rewrite a -o out --sort sales --verify").expect(0, "");
    assert_eq!(scan_csv(&directory, "out"), "sales,__index_level_0__ 1,1 2,0");
    assert_eq!(read_json_key(&directory, "out", "pandas")["columns"][0]["name"], "sales");
}

#[test]
fn rows_without_labels_do_not_merge_with_labeled_rows() {
    let directory = Folder::new();
    write_frame(&directory, "a", range("id".into(), 10, 12, 1), &[1, 2]);
    directory.parquet("b", &make_batch([("sales", make_integers([3]))]), None);
    directory.run("rewrite a b -o out").expect(2, "the pandas index differs between a and b");
}

#[test]
fn verify_compares_labels_as_rows() {
    let directory = Folder::new();
    write_frame(&directory, "a", range("id".into(), 10, 12, 1), &[1, 2]);
    write_frame(&directory, "b", range("id".into(), 10, 12, 1), &[2, 1]);
    assert!(directory.run("verify a b").expect(1, "").out.starts_with("rows: different"));
}
