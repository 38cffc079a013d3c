//! The work of `scan`'s output formats, for the gate to count.

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;
use parqtune_export::{Format, scrubbed};
use parqtune_measure::Role;
use parqtune_scan::{Options, Scan};

use crate::fixtures::OneFile;
use crate::harness::Workload;

fn declare(
    name: &str,
    format: Format,
    rows: usize,
    prepare: fn(&RecordBatch) -> Result<RecordBatch, ArrowError>,
) -> Workload {
    let export = move |file: &OneFile| {
        let scan = Scan::plan(&[&file.path], Options { threads: 1, ..Options::default() })?;
        let (batches, mut out) =
            (scan.batches().map(|batch| anyhow::Ok(prepare(&batch?)?)), Vec::new());
        format.write(scan.schema(), batches, 1, &mut out)?;
        anyhow::Ok(out)
    };
    Workload::new(
        format!("export/{name}"),
        format!("Scan lineitem into {name}."),
        OneFile::lineitem,
    )
    .counted(&[rows])
    .variant("after", Role::After, export)
    .done()
}

pub(super) fn workloads() -> Vec<Workload> {
    let as_it_is = |batch: &RecordBatch| Ok(batch.clone());
    vec![
        declare("csv", Format::Csv, 10_000, as_it_is),
        declare("jsonl", Format::Jsonl, 10_000, as_it_is),
        declare("table", Format::Table, 1800, as_it_is),
        declare("arrow", Format::Arrow, 10_000, as_it_is),
        declare("scrubbed-arrow", Format::Arrow, 10_000, scrubbed),
    ]
}
