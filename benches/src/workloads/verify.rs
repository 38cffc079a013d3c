//! Whether two tables have the same rows, beside a sum of row hashes in DuckDB.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{ArrayRef, BooleanArray};
use parqtune_dataset::find;
use parqtune_measure::protocol::Settings;
use parqtune_measure::{Inputs, Role};
use parqtune_verify::{RowOrder, Threads, compare};
use serde_json::json;

use super::rewrite::{COUNTED_ROWS, LINEITEM_KEYS};
use crate::driver::{Elsewhere, drive_in_slices, engines, read_result};
use crate::fixtures::files::{Table, cached, snappy, write};
use crate::fixtures::{OneFile, shapes};
use crate::harness::{Checked, Context, Fixture, Outcome, Workload, hash_files};

/// Lineitem, and the same rows in another order.
struct Pair(OneFile, PathBuf);

impl Fixture for Pair {
    fn rows(&self) -> usize {
        2 * self.0.rows
    }

    fn inputs(&self) -> Result<Inputs> {
        hash_files(&[&self.0.path, &self.1])
    }
}

fn are_same(first: &Path, second: &Path, threads: usize) -> Result<bool> {
    let (first, second) = (find(&[first])?, find(&[second])?);
    let verdicts = Threads::with_count(threads, |threads| {
        compare(&first, &second, RowOrder::Ignored, threads)
    })?;
    Ok(verdicts.rows.is_empty())
}

/// Fails unless one changed value is found, so that "the same" is no answer that costs nothing.
fn check_difference(settings: &Settings) -> Result<()> {
    const ROWS: usize = 1800;
    let changed = cached("lineitem-changed.parquet", settings, |path| {
        let batch = Table::Lineitem.batches(ROWS).next().expect("it has rows")?;
        let mut columns = batch.columns().to_vec();
        let (rest, first) = (columns[0].slice(0, ROWS - 1), columns[0].slice(0, 1));
        columns[0] = arrow_select::concat::concat(&[&rest, &first])?;
        write(
            path,
            snappy(),
            [Ok(arrow_array::RecordBatch::try_new(batch.schema(), columns)?)].into_iter(),
        )
    })?;
    ensure!(
        !are_same(&Table::Lineitem.file(ROWS, settings)?, &changed, 1)?,
        "a changed value was missed"
    );
    Ok(())
}

pub(super) fn workload(settings: &Settings) -> Workload {
    let build = |rows, context: &'static Context| {
        check_difference(&context.settings)?;
        Ok(Pair(
            OneFile::lineitem(rows, context)?,
            shapes::pieces(rows, 1, LINEITEM_KEYS, &context.settings)?,
        ))
    };
    let ours = |Pair(file, sorted): &Pair| {
        let answer = are_same(&file.path, sorted, file.context.settings.threads)?;
        anyhow::Ok(Arc::new(BooleanArray::from(vec![answer])) as ArrayRef)
    };
    let in_duckdb = |pair @ Pair(file, sorted): &'static Pair| {
        Elsewhere(move || {
            let out = file.context.folder.join("result.arrows");
            let job = json!({ "action": "verify", "engine": "duckdb", "path": file.path, "other": sorted, "out": out });
            let usage = Some(drive_in_slices(job, file.context)?);
            Ok(Checked { usage, ..read_result(&out)?[1].column(0).clone().check(pair)? })
        })
    };
    let about = "Whether lineitem and a sorted copy of it have the same rows.";
    let workload = Workload::new("verify/lineitem", about, build)
        .sizes(&[Table::Lineitem.usual_rows()], &[])
        .counted(&[COUNTED_ROWS])
        .whole_file()
        .variant("after", Role::After, ours);
    if engines(settings).is_empty() {
        workload
    } else {
        workload.variant("duckdb", Role::Peer, in_duckdb)
    }
    .done()
}
