//! One algorithm, with only its comparator changed.

use arrow_array::UInt32Array;
use arrow_ord::ord::make_comparator;
use arrow_ord::sort::LexicographicalComparator;
use parqtune_compare::{Keys, Loop, Rows};
use parqtune_measure::Role;

use super::MILLION;
use super::merge::{self, Deal, Runs, heap_merge};
use super::sort::{self, Tables, sort_by};
use crate::fixtures::keys::{self, Shape};
use crate::harness::{Batches, Workload};

struct SortLoop;

impl Loop for SortLoop {
    type Output = UInt32Array;

    fn run<R: Rows>(self, batches: &[R]) -> UInt32Array {
        let rows = &batches[0];
        sort_by(rows.row_count(), |a, b| rows.compare(a, rows, b))
    }
}

struct MergeLoop(&'static Runs);

impl Loop for MergeLoop {
    type Output = Vec<anyhow::Result<arrow_array::RecordBatch>>;

    fn run<R: Rows>(self, batches: &[R]) -> Self::Output {
        heap_merge(self.0, |(a, row), (b, other_row)| {
            batches[a].compare(row, &batches[b], other_row)
        })
    }
}

/// Which of our two comparators a sort uses. Packing the words is part of the timed work.
#[derive(Clone, Copy)]
pub(super) enum Comparator {
    Specialised,
    Abbreviated,
}

pub(super) fn with_comparators(
    workload: Workload<Tables>,
    comparator: Comparator,
) -> Workload<Tables> {
    let ours = move |keys: Keys| match comparator {
        Comparator::Specialised => keys.specialise(SortLoop),
        Comparator::Abbreviated => keys.abbreviate(SortLoop),
    };
    sort::with_before(workload)
        .variant("after", Role::After, move |tables| {
            tables.each(move |at| Ok(ours(tables.keys(at)?)))
        })
        .variant("arrow", Role::Peer, |tables| {
            tables.each(|at| match &tables.columns[at][..] {
                [key] => Ok(sort_by(
                    key.values.len(),
                    make_comparator(&key.values, &key.values, key.options.unwrap_or_default())?,
                )),
                keys => {
                    let comparator = LexicographicalComparator::try_new(keys)?;
                    Ok(sort_by(keys[0].values.len(), |a, b| comparator.compare(a, b)))
                }
            })
        })
}

fn sort(name: &str, comparator: Comparator, shape: Shape) -> Workload<Tables> {
    let about = format!(
        "The standard library's stable sort of the keys of sort/{name}, on each comparator."
    );
    let workload = Workload::new(format!("compare/{name}"), about, move |rows, _| {
        Tables::generate(shape, rows)
    });
    with_comparators(workload, comparator).sizes(&[10_000], &[MILLION]).counted(&[10_000])
}

fn merge(name: &str, deal: Deal) -> Workload {
    let about = format!(
        "A binary-heap merge of 100 buffers of i64 rows, {name}, values emitted, on each comparator."
    );
    let workload = Workload::new(format!("compare/merge-100/{name}"), about, move |rows, _| {
        Runs::buffers(rows, deal)
    });
    merge::with_before(workload)
        .variant("after", Role::After, |runs| {
            anyhow::Ok(Batches(
                Keys::from_batches(&runs.inputs, &runs.by)?.specialise(MergeLoop(runs)).into_iter(),
            ))
        })
        .sizes(&[MILLION], &[])
        .counted(&[20_000])
        .quick((deal == Deal::RoundRobin).then_some(MILLION))
        .done()
}

pub(super) fn workloads() -> Vec<Workload> {
    vec![
        sort("uuid/nearly-sorted", Comparator::Specialised, keys::nearly_sorted_uuids)
            .quick(10_000)
            .done(),
        sort("i64/random", Comparator::Specialised, keys::random_i64).done(),
        sort("time-ns", Comparator::Specialised, keys::times).done(),
        sort("strings/urls", Comparator::Abbreviated, keys::urls).done(),
        sort("strings/hex", Comparator::Abbreviated, keys::hex_strings).done(),
        sort("keys/three-integers", Comparator::Abbreviated, keys::three_integers).done(),
        merge("round-robin", Deal::RoundRobin),
        merge("random", Deal::Random),
    ]
}
