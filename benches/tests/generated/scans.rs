//! Pruned scans against decode-then-filter.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, BinaryArray, Int32Array, ListArray, RecordBatch};
use arrow_select::concat::concat_batches;
use fastrand::Rng;
use parqtune_benches::conformance::scans::check_file;
use parqtune_benches::fixtures::files;
use parqtune_measure::protocol::Conformance;
use parqtune_scan::{Options, Scan, Strings};
use parquet::file::properties::WriterProperties;

use crate::tables::{column, properties};

#[test]
fn pruned_scans_return_exactly_the_matching_rows_and_do_prune() {
    let (folder, mut found) = (tempfile::tempdir().unwrap(), Conformance::default());
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        // A few files have row groups of more than one window.
        let (rows, predicate_count) =
            if seed % 30 == 0 { (150_000, 4) } else { (rng.usize(1..1500), 16) };
        let columns: Vec<_> = (0..3).map(|at| (format!("c{at}"), column(rng, rows))).collect();
        let (table, path) = (
            RecordBatch::try_from_iter(columns).unwrap(),
            folder.path().join(format!("{seed}.parquet")),
        );
        files::write(&path, properties(rng, rows, &table), [Ok(table)].into_iter()).unwrap();
        check_file(&path, seed, predicate_count, &mut found)
            .unwrap_or_else(|error| panic!("seed {seed}: {error:#}"));
    }
    assert!(4 * found.pruned_scans > found.scans, "{found:?}");
}

#[test]
fn wide_rows_come_in_smaller_batches() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), || 0..6000);
    let lists = rows().map(|row| Some(vec![Some(row); row as usize % 3]));
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int32Array::from_iter_values(rows()))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("blob", Arc::new(BinaryArray::from_iter_values(rows().map(|row| [row as u8; 5000])))),
    ];
    let (table, path) = (RecordBatch::try_from_iter(columns).unwrap(), folder.path().join("wide"));
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_data_page_row_count_limit(1000);
    files::write(&path, properties.build(), [Ok(table.clone())].into_iter()).unwrap();
    let predicate = "id >= 1100 and id <> 4000".parse().ok();
    let options = Options { predicate, strings: Strings::Declared, ..Options::default() };
    let batches =
        Vec::from_iter(Scan::plan(&[path], options).unwrap().batches().map(Result::unwrap));
    assert_eq!(batches.len(), 3);
    let [ours, expected] = [batches, vec![table.slice(1100, 2900), table.slice(4001, 1999)]]
        .map(|parts| concat_batches(parts[0].schema_ref(), &parts).unwrap());
    assert!(ours.columns() == expected.columns());
}
