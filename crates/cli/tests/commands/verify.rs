use std::fs;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, Int64Array, ListArray, RecordBatch, record_batch};
use parquet::file::metadata::{KeyValue, SortingColumn};
use parquet::file::properties::WriterProperties;

use crate::support::Folder;

fn verify(first: &RecordBatch, second: &RecordBatch, flags: &str) -> (i32, String) {
    let folder = Folder::new();
    folder.parquet("a.parquet", first, None);
    let other_layout = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_max_row_group_row_count(Some(2));
    folder.parquet("b.parquet", second, Some(other_layout.build()));
    let ended = folder.run(&format!("verify a.parquet b.parquet {flags}"));
    (ended.code, ended.out)
}

#[test]
fn rows_are_compared_whole_and_bit_for_bit() {
    let table = |ids: [i32; 3], prices: [Option<f64>; 3]| {
        record_batch!(
            ("id", Int32, [ids[0], ids[1], ids[2]]),
            ("price", Float64, [prices[0], prices[1], prices[2]])
        )
        .unwrap()
    };
    let original = table([1, 2, 2], [Some(0.0), None, None]);
    let shuffled = table([2, 1, 2], [None, Some(0.0), None]);
    assert_eq!(
        verify(&original, &shuffled, ""),
        (0, "rows: same\nschema: same\nmetadata: same\n".into())
    );
    assert_eq!(verify(&original, &original, "--ordered").0, 0);
    for (other, flags, expected) in [
        (shuffled, "--ordered", "unmatched: row 0 of b.parquet: id=2, price=NULL"),
        (table([1, 2, 2], [Some(-0.0), None, None]), "", "these columns differ: price"),
        (table([1, 2, 2], [None, Some(0.0), None]), "", "the same values, but in other rows"),
        (original.slice(0, 2), "", "unmatched: row 2 of a.parquet: id=2"),
    ] {
        let (code, out) = verify(&original, &other, flags);
        assert!(code == 1 && out.contains(expected) && out.contains("schema: same"), "{out}");
    }
}

#[test]
fn lists_are_compared_with_their_levels() {
    let lists = |rows: Vec<Option<Vec<Option<i32>>>>| {
        RecordBatch::try_from_iter_with_nullable([(
            "l",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(rows)) as ArrayRef,
            true,
        )])
        .unwrap()
    };
    let (pair, single) = (Some(vec![Some(1), Some(2)]), Some(vec![Some(3)]));
    let original = lists(vec![pair.clone(), single.clone(), None]);
    assert_eq!(verify(&original, &lists(vec![None, single.clone(), pair.clone()]), "").0, 0);
    assert_eq!(
        verify(&original, &lists(vec![pair.clone(), single.clone(), Some(Vec::new())]), "").0,
        1
    );
    assert_eq!(verify(&original, &lists(vec![pair, single, Some(vec![None])]), "").0, 1);
    assert_eq!(
        verify(
            &original,
            &lists(vec![Some(vec![Some(1)]), Some(vec![Some(2), Some(3)]), None]),
            ""
        )
        .0,
        1
    );
}

#[test]
fn schema_and_metadata_get_verdicts_of_their_own() {
    let folder = Folder::new();
    let batch = |is_nullable| {
        RecordBatch::try_from_iter_with_nullable([(
            "n",
            Arc::new(Int64Array::from(vec![1])) as ArrayRef,
            is_nullable,
        )])
        .unwrap()
    };
    folder.parquet("a.parquet", &batch(false), None);
    let labelled = WriterProperties::builder()
        .set_key_value_metadata(Some(vec![KeyValue::new("geo".into(), "{}".to_owned())]));
    folder.parquet("b.parquet", &batch(true), Some(labelled.build()));
    let out = folder.run("verify a.parquet b.parquet").expect(1, "").out;
    assert!(
        out.starts_with(
            "rows: same\nschema: different\n  column n is `REQUIRED INT64 n` in the first"
        ),
        "{out}"
    );
    assert!(out.contains("only the second has the key \"geo\""), "{out}");
}

#[test]
fn each_false_claim_is_found() {
    const MARK: i64 = 0x0123_4567_89ab;
    let folder = Folder::new();
    let batch =
        record_batch!(("a", Int64, [Some(9), Some(9), None]), ("k", Int64, [1, MARK, 2 * MARK]))
            .unwrap();
    let write = |name: &str, keys: &[(i32, bool)]| {
        let keys = keys.iter().map(|&(column_idx, descending)| SortingColumn {
            column_idx,
            descending,
            nulls_first: false,
        });
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_bloom_filter_enabled(true);
        folder.parquet(
            name,
            &batch,
            Some(properties.set_sorting_columns(Some(keys.collect())).build()),
        );
    };
    write("true.parquet", &[(0, true), (1, false)]);
    assert_eq!(
        folder.run("verify true.parquet").expect(0, "").out,
        "Files checked: 1. False claims: 0.\n"
    );
    write("unsorted.parquet", &[(0, true), (1, true)]);
    assert!(
        folder
            .run("verify unsorted.parquet")
            .expect(1, "")
            .out
            .contains("sorted by k, and its row 1 is out of order")
    );

    // The middle value occurs only in the page, so changing it leaves every claim as it was.
    let mut bytes = fs::read(folder.path("true.parquet")).unwrap();
    let at = bytes.windows(8).position(|window| window == MARK.to_le_bytes()).unwrap();
    bytes[at + 7] = 0x7f;
    folder.text("changed.parquet", bytes);
    let out = folder.run("verify changed.parquet").expect(1, "").out;
    for expected in [
        "above the maximum in its statistics",
        "above the maximum in its page statistics",
        "bloom filter lacks",
    ] {
        assert!(out.contains(expected), "{out}");
    }
}

#[test]
fn a_closed_pipe_does_not_hide_a_difference() {
    let folder = Folder::new();
    folder.parquet("a", &record_batch!(("x", Int64, [1])).unwrap(), None);
    folder.parquet("b", &record_batch!(("x", Int64, [2])).unwrap(), None);
    let mut verify = std::process::Command::new(env!("CARGO_BIN_EXE_parqtune"));
    verify.arg("verify").args(["a", "b"].map(|name| folder.path(name)));
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(verify.stdout(closed).status().unwrap().code(), Some(1));
}
