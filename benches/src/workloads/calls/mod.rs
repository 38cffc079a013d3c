//! Each library's entry points in process, on small and large inputs, beside what a caller would
//! use otherwise. The table is TPC-H orders unless the layout is what counts.

mod files;
mod keys;
mod metadata;
mod text;
mod values;

use anyhow::Result;
use arrow_array::{ArrayRef, RecordBatch};
use parqtune_dataset::ParquetFile;
use parqtune_measure::Inputs;

use crate::fixtures::oddities::Oddity;
use crate::harness::{Context, Fixture, Printed, Workload, hash_batches};
use crate::reference_reader::read_columns;

/// A workload at a small and a large number of rows. The gate counts a size between them.
fn call<F: Fixture>(
    name: &str,
    about: &str,
    build: impl Fn(usize, &'static Context) -> Result<F> + 'static,
) -> Workload<F> {
    Workload::new(format!("calls/{name}"), about, build)
        .sizes(&[1500, 750_000], &[])
        .counted(&[15_000])
        .on_request()
        .may_start_threads()
}

fn orders_file(rows: usize, context: &Context) -> Result<ParquetFile> {
    Ok(ParquetFile::open(Oddity::Orders.path(rows, &context.settings)?)?)
}

/// Orders, decoded.
struct Orders(RecordBatch);

impl Orders {
    fn new(rows: usize, context: &Context) -> Result<Self> {
        let file = orders_file(rows, context)?;
        Ok(Self(read_columns(&file, &Vec::from_iter(0..file.schema().fields().len()), rows)?))
    }

    fn column(&self, name: &str) -> &ArrayRef {
        self.0.column_by_name(name).expect("orders has the column")
    }
}

impl Fixture for Orders {
    fn rows(&self) -> usize {
        self.0.num_rows()
    }

    fn inputs(&self) -> Result<Inputs> {
        Ok([("orders".to_owned(), hash_batches([&self.0]))].into())
    }
}

pub(super) fn workloads() -> Vec<Workload> {
    [keys::workloads, values::workloads, metadata::workloads, files::workloads, text::workloads]
        .into_iter()
        .flat_map(|suite| suite())
        .collect()
}
