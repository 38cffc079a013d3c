//! One input of a merge: its batches, checked as they are pulled, and how far they are used.

use std::collections::VecDeque;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use parqtune_compare::{KeyOrder, Keys};

use super::MergeError;
use crate::first_unsorted_row;
use crate::presorted::partition_point;

/// What all inputs must agree with.
pub(super) struct Layout {
    pub schema: SchemaRef,
    pub by: Vec<(usize, KeyOrder)>,
}

struct Loaded {
    batch: RecordBatch,
    keys: Keys,
}

/// A row that rows of other inputs are compared with. Ties go to the lower input.
#[derive(Clone, Copy)]
pub(super) struct Head<'a> {
    keys: &'a Keys,
    row: usize,
    input: usize,
}

impl Head<'_> {
    #[inline]
    pub fn is_before(self, other: Head) -> bool {
        let by_keys = self.keys.compare_with(self.row, other.keys, other.row);
        by_keys.then(self.input.cmp(&other.input)).is_lt()
    }
}

pub(super) struct Input<I> {
    /// `None` once it has ended.
    source: Option<I>,
    index: usize,
    pulled_rows: u64,
    /// Never holds an empty batch.
    loaded: VecDeque<Loaded>,
    /// The first row of the front batch that has not been emitted.
    position: usize,
    /// The batch in `loaded`, and the row in it, up to which the open window has claimed rows.
    reach: (usize, usize),
}

impl<I: Iterator<Item = Result<RecordBatch, ArrowError>>> Input<I> {
    pub fn new(index: usize, source: I) -> Self {
        let source = Some(source);
        Self { source, index, pulled_rows: 0, loaded: VecDeque::new(), position: 0, reach: (0, 0) }
    }

    /// The first row that is not claimed, or `None` if there is no more.
    #[inline]
    pub fn head(&self) -> Option<Head<'_>> {
        let (batch, row) = self.reach;
        Some(Head { keys: &self.loaded.get(batch)?.keys, row, input: self.index })
    }

    /// The unclaimed rows of the head's batch.
    pub fn rows_in_batch(&self) -> usize {
        self.loaded[self.reach.0].batch.num_rows() - self.reach.1
    }

    /// The row `ahead` rows after the head, in the same batch.
    pub fn ahead(&self, ahead: usize) -> Head<'_> {
        Head { keys: &self.loaded[self.reach.0].keys, row: self.reach.1 + ahead, input: self.index }
    }

    /// Claims up to `row_count` rows of the head's batch, and returns how many it claimed.
    pub fn claim(&mut self, row_count: usize, layout: &Layout) -> Result<usize, MergeError> {
        let available = self.rows_in_batch();
        if row_count < available {
            self.reach.1 += row_count;
            return Ok(row_count);
        }
        self.reach = (self.reach.0 + 1, 0);
        if self.reach.0 == self.loaded.len() {
            self.pull(layout)?;
        }
        Ok(available)
    }

    /// How many claimed rows come before `bound`.
    pub fn claimed_before(&self, bound: Option<Head>) -> usize {
        // This input's own head is the bound only if all its claimed rows come before it.
        let bound = bound.filter(|bound| bound.input != self.index);
        let mut count = 0;
        for (batch, Loaded { keys, .. }) in self.loaded.iter().enumerate().take(self.reach.0 + 1) {
            let start = if batch == 0 { self.position } else { 0 };
            let end = if batch == self.reach.0 { self.reach.1 } else { keys.row_count() };
            let cut = bound.map_or(end, |bound| {
                partition_point(start..end, |row| {
                    Head { keys, row, input: self.index }.is_before(bound)
                })
            });
            count += cut - start;
            if cut < end {
                break;
            }
        }
        count
    }

    /// Moves the next `row_count` rows to `slices`, and gives up the claim on any others.
    pub fn emit(&mut self, mut row_count: usize, slices: &mut Vec<RecordBatch>) {
        while row_count > 0 {
            let batch = &self.loaded[0].batch;
            let len = row_count.min(batch.num_rows() - self.position);
            slices.push(batch.slice(self.position, len));
            row_count -= len;
            self.position += len;
            if self.position == batch.num_rows() {
                self.loaded.pop_front();
                self.position = 0;
            }
        }
        self.reach = (0, self.position);
    }

    /// Loads the next batch that has rows, if there is one. The batch before it is still loaded.
    pub fn pull(&mut self, layout: &Layout) -> Result<(), MergeError> {
        let input = self.index;
        let has_rows =
            |batch: &Result<RecordBatch, _>| !batch.as_ref().is_ok_and(|b| b.num_rows() == 0);
        let Some(batch) = self.source.as_mut().and_then(|source| source.find(has_rows)) else {
            self.source = None;
            return Ok(());
        };
        let batch = batch
            .and_then(|batch| RecordBatch::try_new(layout.schema.clone(), batch.into_parts().1))
            .map_err(|source| MergeError::Input { input, source })?;
        let keys = Keys::from_batches(std::slice::from_ref(&batch), &layout.by)?;
        let follows = |Loaded { keys: last, .. }: &Loaded| {
            last.compare_with(last.row_count() - 1, &keys, 0).is_le()
        };
        let unsorted = if self.loaded.back().is_none_or(follows) {
            first_unsorted_row(&keys)
        } else {
            Some(0)
        };
        if let Some(row) = unsorted {
            return Err(MergeError::NotSorted { input, row: self.pulled_rows + row as u64 });
        }
        self.pulled_rows += batch.num_rows() as u64;
        self.loaded.push_back(Loaded { batch, keys });
        Ok(())
    }
}
