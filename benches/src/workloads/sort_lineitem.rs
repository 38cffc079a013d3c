//! Sort to indices, on the keys of a generated TPC-H file.

use parqtune_dataset::ParquetFile;

use super::MILLION;
use super::sort::{MIN_ROWS_PER_RUN, Tables, with_kernels, with_row_format};
use crate::fixtures::files::Table;
use crate::harness::Workload;
use crate::reference_reader::read_columns;

fn create_workload(name: &str, columns: &'static [&str]) -> Workload<Tables> {
    let about = format!("Sort to indices: TPC-H lineitem by {}.", columns.join(", "));
    let workload = Workload::new(format!("sort/tpch/{name}"), about, |rows, context| {
        let file = ParquetFile::open(
            Table::Lineitem.file(rows.max(MIN_ROWS_PER_RUN), &context.settings)?,
        )?;
        let table = read_columns(
            &file,
            &columns
                .iter()
                .map(|name| file.schema().index_of(name))
                .collect::<Result<Vec<_>, _>>()?,
            usize::MAX,
        )?;
        Ok(Tables::ascending(
            (0..table.num_rows() / rows).map(|at| table.slice(at * rows, rows)).collect(),
        ))
    });
    with_row_format(with_kernels(workload)).sizes(&[8192], &[MILLION]).counted(&[8192])
}

pub(super) fn workloads() -> Vec<Workload> {
    let workloads = [
        create_workload("shipdate-partkey", &["l_shipdate", "l_partkey"]).quick(8192),
        create_workload("flags-price", &["l_returnflag", "l_linestatus", "l_extendedprice"]),
        create_workload("shipmode", &["l_shipmode"]),
        create_workload("comment", &["l_comment"]),
    ];
    workloads.map(Workload::done).into()
}
