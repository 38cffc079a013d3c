//! Files that differ from each other, read as one table.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{
    ArrayRef, Int64Array, ListArray, NullArray, RecordBatch, TimestampMicrosecondArray,
    record_batch,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use parqtune_scan::{Options, Scan};

use crate::support::Folder;

fn batch(column: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter([("x", column)]).unwrap()
}

fn table(first: &RecordBatch, second: &RecordBatch) -> Folder {
    let folder = Folder::new();
    folder.parquet("t/year=2023/a.parquet", first, None);
    folder.parquet("t/year=2024/b.parquet", second, None);
    folder
}

/// The rows as CSV, without the header. Pruning must not change them.
#[track_caller]
fn rows(folder: &Folder, select: &str, condition: &str) -> String {
    let [pruned, tested] = ["", "--no-prune"].map(|flag| {
        let scan = format!("scan t --select {select} --where \"{condition}\" --format csv {flag}");
        folder.run(&scan).expect(0, "").out.lines().skip(1).collect::<Vec<_>>().join(" ")
    });
    assert_eq!(pruned, tested);
    pruned
}

#[test]
fn a_file_without_the_column_has_its_folders_value_and_a_pruned_file_still_gives_its_columns() {
    let stored = record_batch!(("x", Int64, [1]), ("year", Int32, [2023]), ("old", Int64, [7]));
    let folder = table(&stored.unwrap(), &record_batch!(("x", Int64, [2])).unwrap());
    assert_eq!(rows(&folder, "x,year", "year = 2024"), "2,2024");
    assert_eq!(rows(&folder, "x,year", "year >= 2023"), "1,2023 2,2024");
    assert_eq!(rows(&folder, "x,old", "year = 2024"), "2,");
    assert_eq!(rows(&folder, "x", "year = 2024 and old is null"), "2");
}

#[test]
fn a_literal_means_the_same_in_every_file() {
    // 02:00 on 31 January 2024 in UTC, which is the 30th in New York.
    let time =
        |zone| TimestampMicrosecondArray::from(vec![1_706_666_400_000_000]).with_timezone(zone);
    let zones = table(&batch(Arc::new(time("UTC"))), &batch(Arc::new(time("America/New_York"))));
    assert_eq!(rows(&zones, "year", "x >= '2024-01-31'"), "2023 2024");
    assert_eq!(rows(&zones, "year", "cast(x as date) = '2024-01-30'"), "");
    let narrow = record_batch!(("x", Float32, [0.1])).unwrap();
    let floats = table(&narrow, &record_batch!(("x", Float64, [0.1])).unwrap());
    assert_eq!(rows(&floats, "x", "x > 0.1"), "0.10000000149011612");
    assert_eq!(rows(&floats, "x", "x = 0.1"), "0.1");
}

#[test]
fn a_column_of_nothing_but_nulls_takes_any_condition() {
    let nulls = ["x", "y"].map(|name| (name, Arc::new(NullArray::new(1)) as ArrayRef, true));
    let texts = record_batch!(("x", Utf8, ["2024-01-01"]), ("y", Utf8, ["3"])).unwrap();
    let folder = table(&RecordBatch::try_from_iter_with_nullable(nulls).unwrap(), &texts);
    for condition in ["x like '2%1'", "x not like 'a%'", "x < y", "not x = 'a'"] {
        assert_eq!(rows(&folder, "year", condition), "2024", "{condition}");
    }
}

#[test]
fn nested_values_may_be_null_if_any_file_says_so() {
    let list = |data_type, is_nullable, items: ArrayRef| {
        let item = Arc::new(Field::new("item", data_type, is_nullable));
        batch(Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([1]), items, None)))
    };
    let optional =
        batch(Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([Some([None])])));
    let required = list(DataType::Int64, false, Arc::new(Int64Array::from(vec![1])));
    let untyped = list(DataType::Null, true, Arc::new(NullArray::new(1)));
    assert_eq!(rows(&table(&required, &optional), "x", "true"), "[1] [null]");
    assert_eq!(rows(&table(&untyped, &required), "x", "true"), "[null] [1]");
}

#[test]
fn a_file_that_is_replaced_during_a_scan_is_refused() {
    let one = |value| record_batch!(("x", Int64, [value])).unwrap();
    let folder = table(&one(1), &one(2));
    let replaced = folder.path("t/year=2024/b.parquet");
    std::fs::File::open(&replaced).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let scan = Scan::plan(&[folder.path("t")], Options::default()).unwrap();
    folder.parquet("t/year=2024/b.parquet", &one(3), None);
    let error = scan.batches().find_map(Result::err).unwrap().to_string();
    assert!(error.ends_with("b.parquet: it changed while it was being read"), "{error}");
}

#[test]
fn verify_goes_on_after_a_file_that_is_cut_short() {
    let folder = table(
        &record_batch!(("x", Int64, [1])).unwrap(),
        &record_batch!(("x", Int64, [2])).unwrap(),
    );
    folder.text("t/year=2023/a.parquet", "PAR1 and no more");
    let report = folder.run("verify t").expect(1, "").out;
    assert!(
        report.contains("a.parquet: not a Parquet file") && report.contains("Files checked: 2")
    );
}
