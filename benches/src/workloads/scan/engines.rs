//! Scans in DuckDB, Polars and DataFusion.

use anyhow::Result;
use serde_json::json;

use super::{Case, Rows};
use crate::driver::{drive_in_slices, read_result};
use crate::harness::{Checked, Outcome};

pub(super) fn scan(engine: &str, case: &Case) -> Result<Checked> {
    let (query, out) = (case.query, case.context.folder.join("result.arrows"));
    let job = json!({
        "action": "scan", "engine": engine, "path": case.path, "out": out,
        "query": query.name, "select": query.select, "where": query.predicate,
    });
    let usage = drive_in_slices(job, case.context)?;
    Ok(Checked { usage: Some(usage), ..Rows(read_result(&out)?, None).check(case)? })
}
