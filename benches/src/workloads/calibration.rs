//! Pairs whose true ratio is known, for `cargo xtask self-test verdicts`.

use std::hint::black_box;

use parqtune_measure::Role;

use super::cache::Checksum;
use super::sort::Tables;
use crate::fixtures::keys;
use crate::harness::Workload;

/// Real work, so that the pair has a real workload's noise.
fn sort(tables: &Tables, times: usize) -> anyhow::Result<Checksum> {
    let mut first = 0;
    for _ in 0..times {
        first = black_box(parqtune_sort::lexsort_to_indices(&tables.columns[0], None)?).value(0);
    }
    Ok(Checksum(first.into()))
}

pub(super) fn workloads() -> Vec<Workload> {
    let pair = |(name, about, times): (&str, &str, usize)| {
        Workload::new(format!("calibration/{name}"), about, |rows, _| {
            Tables::generate(keys::random_i64, rows)
        })
        .sizes(&[8192], &[])
        .on_request()
        .variant("before", Role::Before, |tables| sort(tables, 20))
        .variant("after", Role::After, move |tables| sort(tables, times))
        .done()
    };
    [("unchanged", "20 sorts against 20.", 20), ("slower", "21 sorts against 20.", 21)]
        .map(pair)
        .into()
}
