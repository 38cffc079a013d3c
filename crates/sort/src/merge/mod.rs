//! A streaming k-way merge whose cost for each row does not depend on k.
//!
//! A heap orders the inputs by their next row. If one input leads for a long stretch, the stretch
//! is passed through as a slice. Otherwise blocks are claimed in heap order until they fill a
//! cache-sized window, all inputs are cut at the smallest unclaimed row, and the packed sort orders
//! what lies before the cut. The heap is touched once a block, not once a row.

mod input;
mod queue;
mod window;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use parqtune_compare::{KeyError, KeyOrder, Keys};

use self::input::{Head, Input, Layout};
use self::queue::Queue;
use crate::Threads;
use crate::presorted::partition_point;

/// A shorter stretch is copied into a window unless it ends its batch, which spares consumers tiny ones.
const MIN_PASSED_ROWS: usize = 256;

/// So many are cut ahead for each thread. Re-derive it with `merge/threads`. Merging a whole round of
/// windows between cuts, or leaving the calling thread out of the merging, measured far slower.
const WINDOWS_PER_THREAD: usize = 4;

/// The slices that hold some consecutive rows of the output, in input order.
type Window = Vec<RecordBatch>;

type Merged = Result<Vec<RecordBatch>, MergeError>;

/// Why a merge stopped. Inputs and rows count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum MergeError {
    #[error("input {input} is not sorted: its row {row} belongs before the row that it follows")]
    NotSorted { input: usize, row: u64 },
    #[error("input {input}: {source}")]
    Input { input: usize, source: ArrowError },
    #[error(transparent)]
    Keys(#[from] KeyError),
    #[error("cannot build a merged batch: {0}")]
    Output(#[from] ArrowError),
}

/// Merges sorted streams of batches into one sorted stream. Equal rows come in input order.
///
/// It holds one batch of each input and one window of 8,192 rows or more, or with threads four
/// windows for each. Every batch is checked for order before any of its rows is emitted. After an
/// error the stream ends.
///
/// ```
/// use arrow_array::record_batch;
/// use parqtune_sort::{KeyOrder, Merge};
///
/// let odd = record_batch!(("id", Int64, [1, 3]))?;
/// let even = record_batch!(("id", Int64, [2, 4]))?;
/// let schema = odd.schema();
///
/// let merge = Merge::new(schema, &[(0, KeyOrder::ASCENDING)], [[Ok(odd)], [Ok(even)]])?;
/// let merged = merge.collect::<Result<Vec<_>, _>>()?;
/// assert_eq!(merged, [record_batch!(("id", Int64, [1, 2, 3, 4]))?]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Merge<I> {
    layout: Arc<Layout>,
    inputs: Vec<Input<I>>,
    /// The inputs that have a head, as a binary min-heap.
    heap: Vec<usize>,
    /// A window comes back with its batches, since the thread that sliced it frees it fastest.
    queue: Queue<(Merged, Window)>,
    ready: std::vec::IntoIter<RecordBatch>,
    batch_rows: usize,
    threads: Threads,
}

impl<I: Iterator<Item = Result<RecordBatch, ArrowError>>> Merge<I> {
    /// Starts a merge of `inputs`, whose batches have `schema` and are sorted by its columns `by`.
    ///
    /// # Errors
    ///
    /// If `by` is empty or names a missing column, or the first batch of an input is at fault.
    pub fn new(
        schema: SchemaRef,
        by: &[(usize, KeyOrder)],
        inputs: impl IntoIterator<Item = impl IntoIterator<IntoIter = I>>,
    ) -> Result<Self, MergeError> {
        Keys::from_batches(&[RecordBatch::new_empty(schema.clone())], by)?;
        let layout = Arc::new(Layout { schema, by: by.to_vec() });
        let inputs = inputs.into_iter().enumerate();
        let mut inputs: Vec<_> =
            inputs.map(|(at, source)| Input::new(at, source.into_iter())).collect();
        inputs.iter_mut().try_for_each(|input| input.pull(&layout))?;
        let (heap, queue, ready) = Default::default();
        let mut merge =
            Self { layout, inputs, heap, queue, ready, batch_rows: 8192, threads: Threads::One };
        merge.rebuild_heap((0..merge.inputs.len()).collect());
        Ok(merge)
    }

    /// Sets the most rows in an emitted batch, 8,192 by default. Fewer also make it read less far ahead.
    #[must_use]
    pub fn with_batch_rows(self, batch_rows: usize) -> Self {
        Self { batch_rows: batch_rows.max(1), ..self }
    }

    /// Chooses where windows are merged. Inputs are always read on the calling thread, and the pool
    /// goes on merging while that thread uses a batch.
    #[must_use]
    pub fn with_threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }

    fn head(&self, place: usize) -> Head<'_> {
        self.inputs[self.heap[place]].head().expect("inputs in the heap have a head")
    }

    fn rebuild_heap(&mut self, mut inputs: Vec<usize>) {
        inputs.retain(|&input| self.inputs[input].head().is_some());
        self.heap = inputs;
        (0..self.heap.len() / 2).rev().for_each(|place| self.sift_down(place));
    }

    fn smaller_child(&self, place: usize) -> Option<usize> {
        let (left, right) = (2 * place + 1, 2 * place + 2);
        if right < self.heap.len() && self.head(right).is_before(self.head(left)) {
            return Some(right);
        }
        (left < self.heap.len()).then_some(left)
    }

    fn sift_down(&mut self, mut place: usize) {
        while let Some(child) = self.smaller_child(place) {
            if self.head(place).is_before(self.head(child)) {
                break;
            }
            self.heap.swap(place, child);
            place = child;
        }
    }

    /// Claims rows of the leading input, and lets the next leader rise.
    fn claim(&mut self, row_count: usize) -> Result<usize, MergeError> {
        let leader = &mut self.inputs[self.heap[0]];
        let claimed = leader.claim(row_count, &self.layout)?;
        if leader.head().is_none() {
            self.heap.swap_remove(0);
        }
        self.sift_down(0);
        Ok(claimed)
    }

    /// How many rows the leader can pass through, if that is worth a batch of its own.
    fn passable_rows(&self) -> Option<usize> {
        let leader = &self.inputs[self.heap[0]];
        let available = leader.rows_in_batch();
        let Some(rival) = self.smaller_child(0) else { return Some(available) };
        let leads = |ahead| leader.ahead(ahead).is_before(self.head(rival));
        let least = MIN_PASSED_ROWS.min(available);
        leads(least - 1).then(|| partition_point(least..available, leads))
    }

    fn next_window(&mut self) -> Result<Window, MergeError> {
        let mut slices = Vec::new();
        if let Some(row_count) = self.passable_rows() {
            let leader = self.heap[0];
            self.claim(row_count)?;
            self.inputs[leader].emit(row_count, &mut slices);
            return Ok(slices);
        }
        // Each input gives back less than a block, so at least half a window is emitted. That pays
        // for rebuilding the heap, however many inputs there are.
        let mut live = self.heap.clone();
        let window_rows = (384 * live.len()).clamp(8192, 49_152).max(32 * live.len());
        let window_rows = window_rows.min(self.batch_rows.max(2).saturating_mul(live.len()));
        let block_rows = (window_rows / (2 * live.len())).min(512);
        let mut claimed = 0;
        while claimed < window_rows && !self.heap.is_empty() {
            claimed += self.claim(block_rows)?;
        }
        live.sort_unstable();
        let bound = (!self.heap.is_empty()).then(|| self.head(0));
        let cuts: Vec<_> =
            live.iter().map(|&input| self.inputs[input].claimed_before(bound)).collect();
        for (&input, row_count) in live.iter().zip(cuts) {
            self.inputs[input].emit(row_count, &mut slices);
        }
        self.rebuild_heap(live);
        Ok(slices)
    }

    /// The batches of the next window, or `None` at the end.
    fn next_merged(&mut self) -> Option<Merged> {
        let (thread_count, batch_rows) = (self.threads.count(), self.batch_rows);
        if thread_count == 1 && self.queue.len() == 0 {
            let window = (!self.heap.is_empty()).then(|| self.next_window())?;
            return Some(
                window.and_then(|slices| window::merge(&slices, &self.layout, batch_rows)),
            );
        }
        while self.queue.len() < WINDOWS_PER_THREAD * thread_count && !self.heap.is_empty() {
            match self.next_window() {
                Ok(slices) => {
                    // A stretch that is passed through is not worth waking a thread.
                    let wanted_threads = if slices.len() == 1 { 1 } else { thread_count };
                    let layout = Arc::clone(&self.layout);
                    let job = move || (window::merge(&slices, &layout, batch_rows), slices);
                    self.queue.push(wanted_threads, job);
                }
                Err(error) => {
                    self.heap.clear();
                    self.queue.push(1, || (Err(error), Window::new()));
                }
            }
        }
        Some(self.queue.pop()?.0)
    }
}

impl<I: Iterator<Item = Result<RecordBatch, ArrowError>>> Iterator for Merge<I> {
    type Item = Result<RecordBatch, MergeError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.as_slice().is_empty() {
            match self.next_merged()? {
                Ok(batches) => self.ready = batches.into_iter(),
                Err(error) => {
                    (self.heap, self.queue) = Default::default();
                    return Some(Err(error));
                }
            }
        }
        self.ready.next().map(Ok)
    }
}
