//! Rewrites a file, and checks the result with `verify`, the `parquet` crate's reader and the peers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use parqtune_dataset::ParquetFile;
use parqtune_digest::{Options as DigestOptions, RowOrder, digest};
use parqtune_measure::protocol::{Conformance, Settings};
use parqtune_prune::ColumnName;
use parqtune_rewrite::{Layout, Options, Order, Rewrite};
use parqtune_sort::KeyOrder;
use serde_json::json;

use crate::driver::{drive, read_result};
use crate::reference_reader::decode_columns;

/// An output, and whether it has its input's order.
pub type Rewritten = (PathBuf, RowOrder);

fn decoded(path: &Path) -> Result<Vec<RecordBatch>> {
    let file = ParquetFile::open(path)?;
    decode_columns(&file, 0..file.schema().fields().len())?.collect()
}

fn ensure_same(tables: [Vec<RecordBatch>; 2], order: RowOrder) -> Result<()> {
    if let [Some(before), Some(after)] =
        [0, 1].map(|side| tables[side].first().map(|batch| batch.schema_ref().fields()))
    {
        ensure!(before == after, "the columns were {before:?}, and are {after:?}");
    }
    let [before, after] =
        tables.map(|batches| digest(batches, &DigestOptions { order, ..DigestOptions::default() }));
    before?.difference(&after?).map_or(Ok(()), |difference| Err(anyhow::Error::msg(difference)))
}

/// Copies the file at `path` into `directory`, and sorts it by each of its first and last possible keys.
pub fn check_file(path: &Path, directory: &Path) -> Result<Vec<Rewritten>> {
    let leaves = ParquetFile::open(path)?.footer().leaves();
    let mut keys =
        leaves.iter().map(|(leaf, _)| &leaf.descriptor).filter(|leaf| leaf.max_rep_level() == 0);
    let sorted = |(leaf, order): (Option<&parquet::schema::types::ColumnDescPtr>, _)| {
        Some(Order::Sorted(vec![(ColumnName(leaf?.path().parts().to_vec()), order)]))
    };
    let orders = [
        (keys.next(), KeyOrder::DESCENDING),
        (keys.next_back(), KeyOrder::ASCENDING.nulls_first()),
    ]
    .map(sorted);
    // A rewrite refuses to lose the value in the name of a partition directory.
    let directories = path.parent().into_iter().flatten();
    let partition: PathBuf =
        directories.filter(|name| name.as_encoded_bytes().contains(&b'=')).collect();
    let output_directory = directory.join(partition);
    std::fs::create_dir_all(&output_directory)?;
    let check = |(number, order): (usize, &Order)| {
        let (out, layout) = (
            output_directory.join(format!("{number}.parquet")),
            Layout { order: order.clone(), ..Layout::default() },
        );
        Rewrite::plan(&[path], &out, Options { layout, verify: true, ..Options::default() })?
            .run()?;
        let row_order =
            if *order == Order::Unchanged { RowOrder::Counts } else { RowOrder::Ignored };
        ensure_same([decoded(path)?, decoded(&out)?], row_order).context("in the parquet crate")?;
        anyhow::Ok((out, row_order))
    };
    let orders: Vec<_> =
        [Order::Unchanged].into_iter().chain(orders.into_iter().flatten()).collect();
    orders
        .iter()
        .enumerate()
        .map(|(number, order)| check((number, order)).with_context(|| order.to_string()))
        .collect()
}

/// Checks that each peer reads from every output what it reads from its input, where it reads that.
pub fn check_in_peers(
    all: &[(PathBuf, Vec<Rewritten>)],
    directory: &Path,
    settings: &Settings,
    found: &mut Conformance,
) -> Result<()> {
    let paths: Vec<_> = all
        .iter()
        .flat_map(|(input, outputs)| {
            [input].into_iter().chain(outputs.iter().map(|(path, _)| path))
        })
        .collect();
    let list = directory.join("paths.json");
    std::fs::write(&list, serde_json::to_vec(&paths)?)?;
    for engine in ["pyarrow", "duckdb", "polars"] {
        let out = directory.join(engine);
        drive(json!({ "action": "read", "engine": engine, "path": list, "out": out }), settings)?;
        let mut tables = (0..).map(|number: usize| read_result(&out.join(number.to_string())));
        let mut unread = 0;
        for (input, outputs) in all {
            // A peer that believes a wrong row count is no judge.
            let row_count = ParquetFile::open(input)?.footer().row_count();
            let is_whole = |batches: &Vec<RecordBatch>| {
                batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>() == row_count
            };
            let before = tables.next().and_then(Result::ok).filter(is_whole);
            unread += usize::from(before.is_none());
            for ((_, order), after) in outputs.iter().zip(&mut tables) {
                let Some(before) = &before else { continue };
                found.peer_reads += 1;
                if let Err(error) = after
                    .context("it cannot read the output")
                    .and_then(|after| ensure_same([before.clone(), after], *order))
                {
                    found.failures.push(format!(
                        "{}: rewritten, in {engine}: {error:#}",
                        input.file_name().unwrap_or_default().display()
                    ));
                }
            }
        }
        ensure!(unread == 0 || unread < all.len(), "{engine} read none of the files");
        found.notes.extend((unread > 0).then(|| {
            format!(
                "{engine} cannot read {unread} of the inputs, and does not judge their rewrites."
            )
        }));
    }
    Ok(())
}
