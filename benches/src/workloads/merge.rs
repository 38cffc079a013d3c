//! K-way merge of sorted streams, with the values emitted.

use std::cmp::Ordering;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_select::interleave::interleave_record_batch;
use fastrand::Rng;
use parqtune_compare::KeyOrder;
use parqtune_measure::{Inputs, Role};
use parqtune_sort::{Merge, Threads};

use super::MILLION;
use crate::before::tagged::TaggedRows;
use crate::fixtures::keys::{i64s, strings};
use crate::harness::{Batches, Fixture, Outcome, Workload, hash_batches};

/// The rows of each batch that a merge is fed, and emits.
pub const BATCH_ROWS: usize = 8192;

/// Sorted inputs.
pub struct Runs {
    /// Each input, whole.
    pub inputs: Vec<RecordBatch>,
    /// The keys.
    pub by: Vec<(usize, KeyOrder)>,
}

/// How the sorted rows are dealt out to the inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deal {
    RoundRobin,
    Random,
    /// In stretches of up to 4,000 rows.
    Clustered,
}

#[derive(Clone, Copy)]
enum Columns {
    Int,
    IntAndPayload,
    StringAndPayload,
}

impl Runs {
    fn generate(rows: usize, input_count: usize, deal: Deal, columns: Columns) -> Result<Self> {
        let mut rng = Rng::with_seed(input_count as u64);
        let mut inputs = vec![Vec::new(); input_count];
        let (mut key, mut input, mut left) = (0, 0, 0);
        for _ in 0..rows {
            if left == 0 {
                input = if deal == Deal::RoundRobin {
                    (input + 1) % input_count
                } else {
                    rng.usize(..input_count)
                };
                left = if deal == Deal::Clustered { rng.usize(1..4000) } else { 1 };
            }
            left -= 1;
            // Keys are distinct, because peers break ties in their own ways.
            key += rng.i64(1..2000);
            inputs[input].push(key);
        }
        let batch = |keys: &Vec<i64>| {
            let (ints, payload) =
                (|| i64s(keys.len(), |row| keys[row]), || i64s(keys.len(), |row| !keys[row]));
            RecordBatch::try_from_iter(match columns {
                Columns::Int => vec![("key", ints())],
                Columns::IntAndPayload => vec![("key", ints()), ("payload", payload())],
                Columns::StringAndPayload => {
                    vec![
                        ("key", strings(keys.len(), |row| format!("order-{:012}", keys[row]))),
                        ("payload", payload()),
                    ]
                }
            })
        };
        Ok(Self {
            inputs: inputs.iter().map(batch).collect::<Result<_, _>>()?,
            by: vec![(0, KeyOrder::ASCENDING)],
        })
    }

    /// parquet-go's benchmark: 100 buffers of i64 rows.
    pub(super) fn buffers(rows: usize, deal: Deal) -> Result<Self> {
        Self::generate(rows, 100, deal, Columns::Int)
    }

    /// Each input as a stream of batches.
    pub fn streams(
        &'static self,
    ) -> impl Iterator<Item = impl Iterator<Item = RecordBatch> + Send> {
        self.inputs.iter().map(|input| {
            (0..input.num_rows())
                .step_by(BATCH_ROWS)
                .map(|at| input.slice(at, BATCH_ROWS.min(input.num_rows() - at)))
        })
    }

    fn merged(&'static self, threads: Threads) -> Result<impl Outcome<Self>> {
        let merge = Merge::new(
            self.inputs[0].schema(),
            &self.by,
            self.streams().map(|batches| batches.map(Ok)),
        )?;
        Ok(Batches(merge.with_threads(threads)))
    }
}

impl Fixture for Runs {
    fn rows(&self) -> usize {
        self.inputs.iter().map(RecordBatch::num_rows).sum()
    }

    fn inputs(&self) -> Result<Inputs> {
        Ok([("runs".to_owned(), hash_batches(&self.inputs))].into())
    }
}

/// A textbook merge on a binary heap of (input, row).
#[inline(always)]
pub(super) fn heap_merge(
    runs: &Runs,
    compare: impl Fn((usize, usize), (usize, usize)) -> Ordering,
) -> Vec<Result<RecordBatch>> {
    let inputs: Vec<_> = runs.inputs.iter().collect();
    let row_counts: Vec<_> = inputs.iter().map(|input| input.num_rows()).collect();
    let sift_down = |heap: &mut [(usize, usize)], mut place: usize| {
        while 2 * place + 1 < heap.len() {
            let (left, right) = (2 * place + 1, (2 * place + 2).min(heap.len() - 1));
            let child = left + usize::from(compare(heap[right], heap[left]).is_lt());
            if compare(heap[place], heap[child]).is_le() {
                break;
            }
            heap.swap(place, child);
            place = child;
        }
    };
    let mut heap: Vec<_> =
        (0..inputs.len()).filter(|&input| row_counts[input] > 0).map(|input| (input, 0)).collect();
    (0..heap.len() / 2).rev().for_each(|place| sift_down(&mut heap, place));
    let (mut merged, mut positions) = (Vec::new(), Vec::with_capacity(BATCH_ROWS));
    while let Some(&(input, row)) = heap.first() {
        positions.push((input, row));
        heap[0].1 += 1;
        if row + 1 == row_counts[input] {
            heap.swap_remove(0);
        }
        sift_down(&mut heap, 0);
        if positions.len() == BATCH_ROWS || heap.is_empty() {
            merged.push(interleave_record_batch(&inputs, &positions).map_err(Into::into));
            positions.clear();
        }
    }
    merged
}

pub(super) fn with_before(workload: Workload<Runs>) -> Workload<Runs> {
    workload.prepared("before", Role::Before, |runs| {
        let rows = TaggedRows::new(&runs.inputs, &runs.by)?;
        Ok(move || Batches(heap_merge(runs, |a, b| rows.compare(a, b)).into_iter()))
    })
}

pub(super) fn with_after(workload: Workload<Runs>) -> Workload<Runs> {
    workload.variant("after", Role::After, |runs| runs.merged(Threads::One))
}

pub(super) fn workloads() -> Vec<Workload> {
    let mut all = Vec::new();
    for (name, deal) in [("round-robin", Deal::RoundRobin), ("random", Deal::Random)] {
        let about = format!("Merge 100 buffers of i64 rows, {name}.");
        let workload = Workload::new(format!("merge/100-buffers/{name}"), about, move |rows, _| {
            Runs::buffers(rows, deal)
        });
        let quick = (deal == Deal::Random).then_some(MILLION);
        all.push(
            with_after(with_before(workload))
                .sizes(&[MILLION], &[])
                .counted(&[50_000])
                .quick(quick)
                .done(),
        );
    }
    for (key, columns) in [("i64", Columns::IntAndPayload), ("string", Columns::StringAndPayload)] {
        for (spread, deal) in [("interleaved", Deal::Random), ("clustered", Deal::Clustered)] {
            for count in [2, 3, 16, 128] {
                let about =
                    format!("Merge {count} {spread} inputs by one {key} key, with an i64 payload.");
                let build = move |rows, _| Runs::generate(rows, count, deal, columns);
                let workload = with_after(Workload::new(
                    format!("merge/{key}/{spread}/{count}-inputs"),
                    about,
                    build,
                ));
                let sizes: [&[usize]; 2] =
                    if count == 16 { [&[MILLION], &[]] } else { [&[], &[MILLION]] };
                all.push(
                    workload
                        .sizes(sizes[0], sizes[1])
                        .counted(if count == 3 { &[50_000] } else { &[] })
                        .done(),
                );
            }
        }
    }
    all
}

pub(super) fn on_threads() -> Workload {
    let build = |rows, _| Runs::generate(rows, 16, Deal::Random, Columns::IntAndPayload);
    Workload::new(
        "merge/threads",
        "Merge 16 interleaved inputs on all threads, beside our own one.",
        build,
    )
    .sizes(&[8 * MILLION], &[])
    .variant("after", Role::After, |runs| runs.merged(Threads::Pool))
    .variant("one-thread", Role::Context, |runs| runs.merged(Threads::One))
    .done()
}
