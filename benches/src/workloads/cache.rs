//! Cleanup of cached batches behind a consumer.

use std::hint::black_box;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array};
use parqtune_cache::BatchCache;
use parqtune_measure::{Inputs, Role};

use crate::before::cache::{Cleanup, MapCache};
use crate::fixtures::keys::i64s;
use crate::harness::{Checked, Fixture, Outcome, Workload, hash_batches};

/// The `parquet` crate's budget for one row group.
const BUDGET_BYTES: usize = 100 << 20;

/// The decoded batches of one column, with their sizes.
pub(super) struct Decoded {
    column: RecordBatch,
    batches: Vec<(ArrayRef, usize)>,
}

impl Decoded {
    pub fn new(column: ArrayRef, batch_rows: usize) -> Result<Self> {
        let starts = (0..column.len()).step_by(batch_rows);
        let sized = |batch: ArrayRef| Ok((batch.clone(), batch.to_data().get_slice_memory_size()?));
        let batches = starts
            .map(|at| sized(column.slice(at, batch_rows.min(column.len() - at))))
            .collect::<Result<_>>()?;
        Ok(Self { column: RecordBatch::try_from_iter([("column", column)])?, batches })
    }

    /// Batches of different lengths, so that a wrong one changes the result.
    fn generate(batch_count: usize) -> Result<Self> {
        let mut decoded = Self::new(i64s(64 * batch_count, |row| row as i64), 64)?;
        decoded
            .batches
            .iter_mut()
            .zip(0..)
            .for_each(|((batch, _), at)| *batch = batch.slice(0, 1 + at % 61));
        Ok(decoded)
    }

    /// Passes every batch through a cache, and returns a checksum of what came out.
    #[inline(always)]
    fn scan(
        &self,
        mut through_cache: impl FnMut(usize, ArrayRef, usize) -> Option<ArrayRef>,
    ) -> u64 {
        let lengths = self.batches.iter().enumerate().map(|(at, (batch, bytes))| {
            through_cache(at, batch.clone(), *bytes).map_or(0, |batch| batch.len() as u64)
        });
        lengths.fold(0, |sum, len| sum.wrapping_mul(31).wrapping_add(len))
    }

    fn scan_map(&self, cache: &MapCache<ArrayRef>, column: usize) -> u64 {
        let mut frontier = 0;
        self.scan(|at, batch, bytes| {
            cache.insert(column, at, batch, bytes);
            cache.consume(column, at, &mut frontier);
            cache.get(column, at)
        })
    }

    fn scan_ours(&self, cache: &BatchCache<ArrayRef>, column: usize) -> u64 {
        let mut consumer = cache.consumer(column);
        self.scan(|at, batch, bytes| {
            cache.insert(column, at, batch, bytes);
            consumer.consume(at);
            consumer.get(at)
        })
    }
}

impl Fixture for Decoded {
    fn rows(&self) -> usize {
        self.batches.len()
    }

    fn inputs(&self) -> Result<Inputs> {
        Ok([("batches".to_owned(), hash_batches([&self.column]))].into())
    }
}

/// What a scan received.
pub(super) struct Checksum(pub u64);

impl<F> Outcome<F> for Checksum {
    fn check(self, fixture: &F) -> Result<Checked> {
        (Arc::new(UInt64Array::from(vec![self.0])) as ArrayRef).check(fixture)
    }
}

/// Scans columns 0 and 1 at once.
fn on_two_threads(scan: impl Fn(usize) -> u64 + Sync) -> Checksum {
    std::thread::scope(|scope| {
        let other = scope.spawn(|| scan(1));
        Checksum(scan(0).wrapping_add(other.join().expect("a scan does not panic")))
    })
}

pub(super) fn with_scans(workload: Workload<Decoded>) -> Workload<Decoded> {
    let of_map = |cleanup| {
        move |decoded: &Decoded| {
            Checksum(decoded.scan_map(&MapCache::new(cleanup, BUDGET_BYTES), 0))
        }
    };
    workload
        .variant("before", Role::Before, of_map(Cleanup::FromZero))
        .variant("parquet-60.3-model", Role::Context, of_map(Cleanup::FromFrontier))
        .variant("after", Role::After, |decoded| {
            Checksum(decoded.scan_ours(&BatchCache::new(1, BUDGET_BYTES), 0))
        })
}

pub(super) fn workloads() -> Vec<Workload> {
    let new = |name: &str, about: &str| {
        Workload::new(format!("cache/{name}"), about, |count, _| Decoded::generate(count))
    };
    let cleanup = new(
        "cleanup",
        "Insert, consume and fetch this many batches, with no decoding. A usual row group has 15.",
    );

    let contended = |cleanup| {
        move |decoded: &Decoded| {
            let cache = MapCache::new(cleanup, BUDGET_BYTES);
            on_two_threads(|column| decoded.scan_map(&cache, column))
        }
    };
    let contention =
        new("two-threads", "The same on two threads that share the cache, a column each.")
            .variant("before", Role::Before, contended(Cleanup::FromZero))
            .up_to(1000)
            .variant("parquet-60.3-model", Role::Context, contended(Cleanup::FromFrontier))
            .variant("after", Role::After, |decoded| {
                let cache = BatchCache::new(2, BUDGET_BYTES);
                on_two_threads(|column| decoded.scan_ours(&cache, column))
            });

    let idle = new("idle", "This many consumes of batch 14, which do not move the frontier.")
        .prepared("before", Role::Before, |decoded| {
            let cache = MapCache::new(Cleanup::FromZero, BUDGET_BYTES);
            cache.insert(0, 14, 7, 8);
            Ok(move || {
                decoded.batches.iter().for_each(|_| cache.consume(0, black_box(14), &mut 0));
                Checksum(cache.get(0, 14).unwrap_or(0))
            })
        })
        .prepared("after", Role::After, |decoded| {
            let cache = BatchCache::new(1, BUDGET_BYTES);
            let mut consumer = cache.consumer(0);
            cache.insert(0, 14, 7, 8);
            Ok(move || {
                decoded.batches.iter().for_each(|_| consumer.consume(black_box(14)));
                Checksum(consumer.get(14).unwrap_or(0))
            })
        });
    vec![
        with_scans(cleanup)
            .sizes(&[15, 1000, 4000], &[16_000])
            .counted(&[100, 1000])
            .quick(1000)
            .done(),
        contention.may_start_threads().sizes(&[1000, 16_000], &[]).done(),
        idle.sizes(&[1000], &[]).counted(&[1000]).done(),
    ]
}
