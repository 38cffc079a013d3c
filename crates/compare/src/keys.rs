//! The key columns of one or more batches, with rows numbered through all of them.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use fearless_simd::Level;

use crate::column::{Indirect, KeyColumn, Values, compare_all};
use crate::digits::RowSet;
use crate::flat::{Fixed, Shape};
use crate::order::KeyOrder;

/// The most rows that one set of keys can hold. Row numbers are `u32`, as in Arrow's kernels.
pub const MAX_ROWS: usize = u32::MAX as usize;

/// Why columns cannot serve as keys.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum KeyError {
    #[error("at least one key column is needed")]
    NoKeys,
    #[error("key {key} has {found} rows, but the first key has {expected}")]
    UnequalLengths { key: usize, expected: usize, found: usize },
    #[error("there is no column {column}: the batch has {column_count} columns")]
    NoSuchColumn { column: usize, column_count: usize },
    #[error("column {column} is {found} in batch {batch}, but {expected} in the first batch")]
    UnequalTypes { column: usize, batch: usize, expected: DataType, found: DataType },
    #[error("{row_count} rows are more than the limit of {MAX_ROWS}; sort in parts and merge")]
    TooManyRows { row_count: usize },
}

pub(crate) fn check_row_count(row_count: usize) -> Result<usize, KeyError> {
    if row_count > MAX_ROWS {
        return Err(KeyError::TooManyRows { row_count });
    }
    Ok(row_count)
}

/// The key columns of one or more batches. Rows are numbered from 0 through all batches.
#[derive(Clone, Debug)]
pub struct Keys {
    /// Batch after batch, `key_count` columns each.
    columns: Vec<KeyColumn>,
    key_count: usize,
    /// The first row of each batch after the first, so that one batch needs no allocation.
    later_starts: Vec<usize>,
    row_count: usize,
    /// A bit for each of the first 64 keys, set if any batch has a null in it.
    nullable_keys: u64,
    /// How many leading bytes of the first key are known to be the same in all rows.
    pub(crate) shared_bytes: usize,
    level: Level,
}

impl Keys {
    /// Keys over arrays of one length, the most significant first.
    ///
    /// # Errors
    ///
    /// If there is no array, their lengths differ, or they have more than [`MAX_ROWS`] rows.
    pub fn new<'a>(
        keys: impl IntoIterator<Item = (&'a dyn Array, KeyOrder)>,
    ) -> Result<Self, KeyError> {
        let keys = keys.into_iter();
        let mut columns: Vec<KeyColumn> = Vec::with_capacity(keys.size_hint().0);
        for (key, (array, order)) in keys.enumerate() {
            let (expected, found) = (columns.first().map(|first| first.row_count), array.len());
            if let Some(expected) = expected.filter(|&expected| expected != found) {
                return Err(KeyError::UnequalLengths { key, expected, found });
            }
            columns.push(KeyColumn::new(array, order)?);
        }
        let key_count = columns.len();
        Self::assemble(columns, key_count)
    }

    /// Keys over the columns `by` of many batches, which are not concatenated.
    ///
    /// # Errors
    ///
    /// If `by` is empty or names a missing column, a key's type differs between batches, or there
    /// are more than [`MAX_ROWS`] rows in all.
    pub fn from_batches(
        batches: &[RecordBatch],
        by: &[(usize, KeyOrder)],
    ) -> Result<Self, KeyError> {
        let mut columns = Vec::with_capacity(batches.len() * by.len());
        for (batch, arrays) in batches.iter().map(RecordBatch::columns).enumerate() {
            for &(column, order) in by {
                let Some(array) = arrays.get(column) else {
                    return Err(KeyError::NoSuchColumn { column, column_count: arrays.len() });
                };
                let (expected, found) = (batches[0].column(column).data_type(), array.data_type());
                if !expected.equals_datatype(found) {
                    let (expected, found) = (expected.clone(), found.clone());
                    return Err(KeyError::UnequalTypes { column, batch, expected, found });
                }
                columns.push(KeyColumn::new(array, order)?);
            }
        }
        Self::assemble(columns, by.len())
    }

    #[inline]
    fn assemble(columns: Vec<KeyColumn>, key_count: usize) -> Result<Self, KeyError> {
        if key_count == 0 {
            return Err(KeyError::NoKeys);
        }
        let mut row_count = columns.first().map_or(0, |column| column.row_count);
        let mut later_starts = Vec::new();
        let mut first_key = key_count;
        while let Some(column) = columns.get(first_key) {
            later_starts.push(row_count);
            row_count = check_row_count(row_count + column.row_count)?;
            first_key += key_count;
        }
        let nullable = columns.iter().enumerate().filter(|(_, column)| column.nulls.is_some());
        let bit = |index: usize| 1u64.unbounded_shl((index % key_count) as u32);
        let nullable_keys = nullable.fold(0, |bits, (index, _)| bits | bit(index));
        Ok(Self {
            columns,
            key_count,
            later_starts,
            row_count,
            nullable_keys,
            shared_bytes: 0,
            level: Level::new(),
        })
    }

    /// Uses only the instructions that every machine of this architecture has.
    #[must_use]
    pub fn portable(self) -> Self {
        Self { level: Level::baseline(), ..self }
    }

    /// Promises that no row lies outside the range of `extremes`, a list of ascending row numbers.
    /// A prefix that those share is then never read. A false promise gives a wrong order.
    #[must_use]
    pub fn within(self, extremes: &[u32]) -> Self {
        let is_text =
            !extremes.is_empty() && self.shape(0) == Shape::Bytes && !self.may_have_nulls(0);
        let shared =
            is_text.then(|| self.skip_shared(0, &RowSet::List(extremes), extremes[0] as usize, 0));
        Self { shared_bytes: shared.flatten().unwrap_or(0), ..self }
    }

    /// The vector instructions that loops over these keys use.
    pub fn level(&self) -> Level {
        self.level
    }

    /// The number of rows in all batches.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The batch that holds `row`, and the row's number within it.
    #[inline]
    pub fn locate(&self, row: usize) -> (usize, usize) {
        if self.later_starts.is_empty() {
            return (0, row);
        }
        let batch = self.later_starts.partition_point(|&start| start <= row);
        (batch, row - self.batch_start(batch))
    }

    /// Whether a row is null in one key.
    pub fn is_null(&self, key: usize, row: usize) -> bool {
        let (batch, row) = self.locate(row);
        self.batch(batch)[key].is_null(row)
    }

    /// Compares two rows, looking at the types each time. For many comparisons in a loop, use
    /// [`specialise`](Self::specialise).
    #[inline]
    pub fn compare(&self, row: usize, other_row: usize) -> Ordering {
        self.compare_from(0, row, self, other_row)
    }

    /// Compares a row with one of `other`.
    ///
    /// # Panics
    ///
    /// May panic if `other` has keys of other types.
    #[inline]
    pub fn compare_with(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.compare_from(0, row, other, other_row)
    }

    #[inline]
    pub(crate) fn compare_from(
        &self,
        key: usize,
        row: usize,
        other: &Self,
        other_row: usize,
    ) -> Ordering {
        let ((batch, row), (other_batch, other_row)) = (self.locate(row), other.locate(other_row));
        compare_all(&self.batch(batch)[key..], row, &other.batch(other_batch)[key..], other_row)
    }

    /// The same keys with each small dictionary replaced by its entries' ranks, or `None` if there
    /// is none. `rank` numbers the rows of the keys that it is given, equal rows alike.
    pub fn with_ranks(&self, mut rank: impl FnMut(&Self) -> Vec<u32>) -> Option<Self> {
        let mut ranked: Option<Self> = None;
        for key in 0..self.key_count {
            let Some(entries) = self.entries_worth_ranking(key) else { continue };
            let ranks = ScalarBuffer::from(rank(&entries));
            let ranked = ranked.get_or_insert_with(|| Self { shared_bytes: 0, ..self.clone() });
            let columns = ranked.columns.iter_mut().skip(key).step_by(self.key_count);
            for (batch, column) in columns.enumerate() {
                let rows = entries.batch_rows(batch);
                // Ranks already hold the direction.
                let order = KeyOrder { nulls: column.order.nulls, ..KeyOrder::ASCENDING };
                let values = ranks.slice(rows.start, rows.len());
                let values = Values::U32(Fixed { values, floats: order.floats });
                let entries = KeyColumn { values, nulls: None, order, row_count: rows.len() };
                let codes = column.coded().expect("the key is coded").0.clone();
                column.values = Values::Indirect(Arc::new(Indirect::Coded { codes, entries }));
                column.order = order;
            }
        }
        ranked
    }

    fn entries_worth_ranking(&self, key: usize) -> Option<Self> {
        self.columns.get(key)?.coded()?;
        let entries = self.batches().map(|batch| Some(batch[key].coded()?.1.clone()));
        let entries = Self::assemble(entries.collect::<Option<_>>()?, 1).ok()?;
        // Ranking sorts the entries, which pays only if rows share them.
        (entries.row_count <= self.row_count / 2).then_some(Self { level: self.level, ..entries })
    }

    /// The number of keys.
    pub fn key_count(&self) -> usize {
        self.key_count
    }

    pub(crate) fn shape(&self, key: usize) -> Shape {
        self.columns[key].shape()
    }

    /// False only if no row of `key` is null.
    pub(crate) fn may_have_nulls(&self, key: usize) -> bool {
        key >= 64 || self.nullable_keys >> key & 1 == 1
    }

    #[inline]
    pub(crate) fn batch(&self, batch: usize) -> &[KeyColumn] {
        &self.columns[batch * self.key_count..][..self.key_count]
    }

    pub(crate) fn batches(&self) -> impl Iterator<Item = &[KeyColumn]> + Clone {
        self.columns.chunks(self.key_count)
    }

    #[inline]
    fn batch_start(&self, batch: usize) -> usize {
        batch.checked_sub(1).map_or(0, |later| self.later_starts[later])
    }

    #[inline]
    pub(crate) fn batch_rows(&self, batch: usize) -> Range<usize> {
        self.batch_start(batch)..self.later_starts.get(batch).copied().unwrap_or(self.row_count)
    }
}
