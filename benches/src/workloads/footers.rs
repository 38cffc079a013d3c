//! The work of `inspect`, `explain` and `verify A`, for the gate to count.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, StringArray};
use parqtune_dataset::{ParquetFile, describe};
use parqtune_measure::Role;
use parqtune_scan::{Options, Scan};
use parqtune_verify::{Threads, check_claims};

use crate::fixtures::OneFile;
use crate::fixtures::oddities::Oddity;
use crate::harness::Workload;

fn inspect(file: &OneFile) -> Result<String> {
    let file = ParquetFile::open(&file.path)?;
    Ok(format!(
        "{:?}",
        Vec::from_iter(describe([&**file.footer()]).iter().map(|column| column.overlap()))
    ))
}

fn explain(file: &OneFile) -> Result<String> {
    let predicate = Some("ts < '2026-01-01 01:00' and status = 500".parse()?);
    let scan = Scan::plan(&[&file.path], Options { predicate, threads: 1, ..Options::default() })?;
    Ok(format!("{:?}", scan.explain()?.funnel.rows))
}

fn verify(file: &OneFile) -> Result<String> {
    Ok(format!("{:?}", check_claims(&ParquetFile::open(&file.path)?, Threads::One)?))
}

pub(super) fn workloads() -> Vec<Workload> {
    let declare = |name: &str, run: fn(&OneFile) -> Result<String>| {
        let build = |rows, context| OneFile::of(Oddity::Groups, rows, context);
        Workload::new(
            format!("footers/{name}"),
            format!("The library's part of `{name}`, on row groups of 100 rows."),
            build,
        )
        .counted(&[10_000, 40_000])
        .variant("after", Role::After, move |file| {
            run(file).map(|text| Arc::new(StringArray::from(vec![text])) as ArrayRef)
        })
        .done()
    };
    vec![declare("inspect", inspect), declare("explain", explain), declare("verify", verify)]
}
