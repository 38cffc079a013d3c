//! Rewrites against decoding everything, and then a plain stable sort.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, UInt32Array};
use arrow_ord::ord::make_comparator;
use arrow_schema::SortOptions;
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use fastrand::Rng;
use parqtune_benches::conformance::scans::{add_columns, in_sql_order};
use parqtune_benches::fixtures::files;
use parqtune_benches::reference_reader::decode_columns;
use parqtune_dataset::ParquetFile;
use parqtune_digest::digest;
use parqtune_rewrite::{Keep, Layout, Method, Options, Order, Rewrite};
use parqtune_sort::{FloatOrder, KeyOrder};

use crate::tables::{column, properties};

fn read(path: &Path) -> RecordBatch {
    let file = ParquetFile::open(path).unwrap();
    let batches: Vec<_> = decode_columns(&file, 0..file.schema().fields().len())
        .unwrap()
        .map(Result::unwrap)
        .collect();
    concat_batches(batches[0].schema_ref(), &batches).unwrap()
}

/// A table in up to five files with their own layouts.
fn inputs(rng: &mut Rng, rows: usize, folder: &Path) -> (RecordBatch, Vec<PathBuf>) {
    let table =
        RecordBatch::try_from_iter((0..4).map(|at| (format!("c{at}"), column(rng, rows)))).unwrap();
    let starts = (0..rows).step_by(rows.div_ceil(rng.usize(1..6)));
    let ends = starts.clone().skip(1).chain([rows]);
    let write = |(start, end): (usize, usize)| {
        let (path, part) = (folder.join(format!("in-{start}")), table.slice(start, end - start));
        files::write(&path, properties(rng, end - start, &part), [Ok(part)].into_iter()).unwrap();
        path
    };
    let paths = starts.zip(ends).map(write).collect();
    (table, paths)
}

/// Some keys, and the rows that a stable sort by them leaves.
fn sorted(rng: &mut Rng, table: &RecordBatch, dedup: Option<Keep>) -> (Order, RecordBatch) {
    let (mut columns, mut keys, mut comparators) = (Vec::new(), Vec::new(), Vec::new());
    for (field, array) in table.schema_ref().fields().iter().zip(table.columns()) {
        add_columns(vec![field.name().clone()], array, &mut columns).unwrap();
    }
    columns.retain(|(_, array)| !array.data_type().is_nested());
    rng.shuffle(&mut columns);
    for (name, array) in columns.into_iter().take(rng.usize(1..4)) {
        let (options, array) =
            (SortOptions::new(rng.bool(), rng.bool()), in_sql_order(&array).unwrap());
        keys.push((name, KeyOrder { floats: FloatOrder::Sql, ..options.into() }));
        comparators.push(make_comparator(&array, &array, options).unwrap());
    }
    let compare = |a: &u32, b: &u32| {
        comparators
            .iter()
            .fold(Ordering::Equal, |order, next| order.then_with(|| next(*a as usize, *b as usize)))
    };
    let mut rows: Vec<_> = (0..table.num_rows() as u32).collect();
    rows.sort_by(compare);
    if let Some(keep) = dedup {
        let kept =
            |equal: &[u32]| if keep == Keep::First { equal[0] } else { equal[equal.len() - 1] };
        rows = rows.chunk_by(|a, b| compare(a, b).is_eq()).map(kept).collect();
    }
    (Order::Sorted(keys), take_record_batch(table, &UInt32Array::from(rows)).unwrap())
}

#[test]
fn every_method_gives_the_stable_order_true_claims_and_the_same_bytes() {
    let mut methods = HashSet::new();
    for seed in 0..90 {
        let (rng, folder) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        // A few have several batches of keys, and strings that stop being numbered.
        let rows = if seed % 30 == 0 { 40_000 } else { rng.usize(1..2500) };
        let (table, paths) = inputs(rng, rows, folder.path());
        let dedup = [None, None, None, Some(Keep::First), Some(Keep::Last)][rng.usize(..5)];
        let (order, expected) = if dedup.is_none() && seed % 6 == 5 {
            (Order::Unchanged, table)
        } else {
            sorted(rng, &table, dedup)
        };
        let codecs = ["none", "snappy", "zstd:1", "lz4", "gzip:1", "brotli:1"];
        let layout = Layout {
            order,
            row_group_rows: NonZero::new(rows / rng.usize(8..20) + 1),
            page_rows: NonZero::new(rows / rng.usize(1..80) + 1),
            compression: codecs[rng.usize(..6)].parse().ok(),
            bloom: Vec::new(),
        };
        let mut rewrite = |paths: &[PathBuf], name: &str, memory_bytes, threads| {
            let (out, layout) = (folder.path().join(name), layout.clone());
            let options = Options {
                layout,
                dedup,
                memory_bytes: Some(memory_bytes),
                threads,
                verify: threads == 3,
                ..Options::default()
            };
            let planned = Rewrite::plan(paths, &out, options)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            let job = &planned.describe().jobs[0];
            methods.insert((job.method as u8, job.runs > 4));
            planned.run().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            out
        };
        let whole = rewrite(&paths, "whole", 1 << 30, 3);
        let [ours, oracle] =
            [read(&whole), expected].map(|table| digest([table], &Default::default()).unwrap());
        assert_eq!(ours.difference(&oracle), None, "seed {seed}");

        let row_bytes = Rewrite::plan(
            &paths,
            folder.path().join("unused"),
            Options {
                layout: Layout { order: Order::Unchanged, ..layout.clone() },
                ..Options::default()
            },
        )
        .map(|planned| (planned.describe().jobs[0].memory_bytes - (40 << 20)) / rows as u64)
        .unwrap();
        let spill_bytes = row_bytes * (rows as u64 + 8) * [7, 24][seed as usize % 2] / 5;
        let spilled = rewrite(&paths, "spilled", spill_bytes, 1);
        let sorted_alone: Vec<_> = paths
            .iter()
            .enumerate()
            .map(|(at, path)| rewrite(std::slice::from_ref(path), &at.to_string(), 1 << 30, 1))
            .collect();
        let merged = rewrite(&sorted_alone, "merged", 1 << 30, 2);
        let merged_digest = digest([read(&merged)], &Default::default()).unwrap();
        assert_eq!(merged_digest.difference(&oracle), None, "seed {seed}");
        // Encodings follow the inputs', so only the same inputs must give the same bytes.
        let merged_again = rewrite(&sorted_alone, "merged-again", 1 << 30, 3);
        for [expected, actual] in [[whole, spilled], [merged, merged_again]] {
            let is_identical = std::fs::read(expected).unwrap() == std::fs::read(&actual).unwrap();
            assert!(is_identical, "seed {seed}: {}", actual.display());
        }
    }
    let all = [
        (Method::Copy, false),
        (Method::Sort, false),
        (Method::Merge, false),
        (Method::SortInRuns, false),
        (Method::SortInRuns, true),
    ];
    assert_eq!(methods, all.map(|(method, has_many_runs)| (method as u8, has_many_runs)).into());
}
