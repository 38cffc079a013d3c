//! Single passes over keys: where a run ends, which neighbours tie, and which rows come before a bound.

use std::cmp::Ordering;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u64x8};

use crate::column::{Indirect, Layout, Visit};
use crate::digits::{Digit, Piece, RowSet};
use crate::flat::Shape;
use crate::keys::Keys;
use crate::order::NullPlacement;
use crate::rows::{Loop, Rows};

/// Digits are read this many at a time, which stays in the L1 cache.
const BLOCK_ROWS: usize = 256;

/// Rows above a bound are passed over this many at a time.
const SKIPPED_ROWS: usize = 32;

/// How each row of a run relates to the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    /// Not smaller: the run is in order.
    Sorted,
    /// Smaller: reversing the run sorts it and moves no tie.
    Reversed,
    /// Equal.
    Level,
}

impl Trend {
    #[inline(always)]
    fn holds(self, earlier_to_later: Ordering) -> bool {
        match self {
            Self::Sorted => earlier_to_later.is_le(),
            Self::Reversed => earlier_to_later.is_gt(),
            Self::Level => earlier_to_later.is_eq(),
        }
    }
}

/// The first `index` for which `found(words[index], words[index + 1])`.
///
/// Whole blocks are tested without a branch, so that the compiler can use vector compares.
#[inline(always)]
pub fn first_pair(words: &[u64], found: impl Fn(u64, u64) -> bool) -> Option<usize> {
    const LANES: usize = 16;
    let mut start = 0;
    while let Some(block) = words[start..].first_chunk::<{ LANES + 1 }>() {
        if (0..LANES).fold(false, |any, lane| any | found(block[lane], block[lane + 1])) {
            break;
        }
        start += LANES;
    }
    words[start..].windows(2).position(|pair| found(pair[0], pair[1])).map(|at| start + at)
}

impl Keys {
    /// The end of the longest run that starts at row `start` and follows `trend`.
    pub fn run_end(&self, start: usize, trend: Trend) -> usize {
        // Unordered rows break a run at once, sooner than a specialised loop is set up.
        const PROBED_ROWS: usize = 3;
        let probed = self.row_count().min(start + PROBED_ROWS);
        if let Some(end) = (start + 1..probed).find(|&row| !trend.holds(self.compare(row - 1, row)))
        {
            return end;
        }
        if probed == self.row_count() {
            return probed;
        }
        if !self.is_one_digit() || self.row_count() - start < BLOCK_ROWS {
            return self.specialise(RunEnd { keys: self, start: probed, trend });
        }
        let digit = Digit { key: 0, piece: Piece::Value(0), for_nulls: None };
        let mut block = [0; BLOCK_ROWS + 1];
        for first in (probed - 1..self.row_count() - 1).step_by(BLOCK_ROWS) {
            let block = &mut block[..(BLOCK_ROWS + 1).min(self.row_count() - first)];
            self.load(&digit, &RowSet::Range(first..first + block.len()), block);
            let broken = dispatch!(self.level(), _simd => match trend {
                Trend::Sorted => first_pair(block, |a, b| a > b),
                Trend::Reversed => first_pair(block, |a, b| a <= b),
                Trend::Level => first_pair(block, |a, b| a != b),
            });
            if let Some(at) = broken {
                return first + at + 1;
            }
        }
        self.row_count()
    }

    /// Those of `rows` that a stable sort puts no later than the row `bound`, in ascending order.
    pub fn rows_through(&self, bound: usize, rows: Range<usize>) -> Vec<u32> {
        if !matches!(self.shape(0), Shape::Digits(_) | Shape::Clamped(_)) {
            return self.specialise(RowsThrough { keys: self, bound, rows });
        }
        let nulls_last = self.batch(0)[0].order.nulls == NullPlacement::Last;
        let for_nulls = Some(if nulls_last { u64::MAX } else { 0 });
        let digit = Digit { key: 0, piece: Piece::Value(0), for_nulls };
        let mut block = [0; SKIPPED_ROWS];
        self.load(&digit, &RowSet::Range(bound..bound + 1), &mut block);
        let (limit, is_exact) = (block[0], self.is_one_digit());
        let wins_tie = |row: usize| {
            let keys = if is_exact { Ordering::Equal } else { self.compare(row, bound) };
            keys.then(row.cmp(&bound)).is_le()
        };
        let (mut kept, mut start) = (Vec::new(), rows.start);
        while start < rows.end {
            let batch = self.locate(start).0;
            let (column, Range { start: base, end }) =
                (&self.batch(batch)[0], self.batch_rows(batch));
            let end = end.min(rows.end);
            if nulls_last || column.nulls.is_none() {
                let (level, mask) = (self.level(), column.order.direction_mask());
                start = base
                    + column.values.visit(SkipAbove {
                        level,
                        rows: start - base..end - base,
                        mask,
                        limit,
                    });
            }
            let stop = end.min(start + SKIPPED_ROWS);
            self.load(&digit, &RowSet::Range(start..stop), &mut block[..stop - start]);
            let passing = (start..stop)
                .zip(block)
                .filter(|&(row, digit)| digit < limit || (digit == limit && wins_tie(row)));
            kept.extend(passing.map(|(row, _)| row as u32));
            start = stop;
        }
        kept
    }

    /// For each of `rows`, whether its keys equal those of the row before it in that list.
    pub fn ties(&self, rows: &[u32]) -> Vec<bool> {
        let mut ties = vec![true; rows.len()];
        let Some((first, later)) = ties.split_first_mut() else { return ties };
        *first = false;
        // Digits are compared without a branch, so the cache misses of many rows overlap.
        let (all, mut digits, mut is_exact) =
            (RowSet::Range(0..self.row_count()), Vec::new(), true);
        for key in 0..self.key_count() {
            let (shape, has_nulls) = (self.shape(key), self.may_have_nulls(key));
            if !matches!(shape, Shape::Digits(_) | Shape::Clamped(_)) {
                is_exact = false;
                continue;
            }
            digits.resize(self.row_count(), 0);
            for piece in has_nulls.then_some(Piece::Validity).into_iter().chain([Piece::Value(0)]) {
                self.load(
                    &Digit { key, piece, for_nulls: has_nulls.then_some(1) },
                    &all,
                    &mut digits,
                );
                for (tie, &[earlier, row]) in later.iter_mut().zip(rows.array_windows()) {
                    *tie &= digits[earlier as usize] == digits[row as usize];
                }
            }
            let is_extreme = |&digit: &u64| digit == 0 || digit == u64::MAX;
            is_exact &= shape == Shape::Digits(1)
                || matches!(shape, Shape::Clamped(_)) && !digits.iter().any(is_extreme);
        }
        if !is_exact {
            self.specialise(ConfirmTies { keys: self, rows, ties: later });
        }
        ties
    }

    /// All rows with those whose first key is null moved to their end, and where the later part
    /// starts. `None` if there are no such rows.
    pub fn split_nulls(&self) -> Option<(Vec<u32>, usize)> {
        if !self.may_have_nulls(0) {
            return None;
        }
        let mut rows = Vec::with_capacity(self.row_count());
        let mut append = |valid: bool| {
            for (batch, columns) in self.batches().enumerate() {
                let Range { start, end } = self.batch_rows(batch);
                match columns[0]
                    .nulls
                    .as_ref()
                    .map(|nulls| if valid { nulls.inner().clone() } else { !nulls.inner() })
                {
                    Some(chosen) => {
                        rows.extend(chosen.set_indices_u32().map(|row| start as u32 + row))
                    }
                    None if valid => rows.extend(start as u32..end as u32),
                    None => {}
                }
            }
            rows.len()
        };
        let nulls_last = self.batch(0)[0].order.nulls == NullPlacement::Last;
        let boundary = append(nulls_last);
        append(!nulls_last);
        Some((rows, boundary))
    }

    /// Fills `out` with the first digit of the first key, which orders the rows wherever it differs.
    /// Returns `None` if there is none, and otherwise whether rows with equal digits are equal.
    /// The rows must be all null or all valid in that key.
    pub fn load_leading(&self, rows: &RowSet, out: &mut [u64]) -> Option<bool> {
        let (shape, is_only_key) = (self.shape(0), self.key_count() == 1);
        if self.is_null(0, rows.row(0)) {
            out.fill(0);
            return Some(is_only_key);
        }
        if shape == Shape::Nested {
            return None;
        }
        self.load(&Digit { key: 0, piece: Piece::Value(0), for_nulls: None }, rows, out);
        Some(is_only_key && shape == Shape::Digits(1))
    }

    fn is_one_digit(&self) -> bool {
        self.key_count() == 1 && !self.may_have_nulls(0) && self.shape(0) == Shape::Digits(1)
    }
}

/// Finds the first of `rows` from which a digit may be at or below `limit`. It reads and compares
/// in one loop, because a pause between blocks leaves memory bandwidth unused.
struct SkipAbove {
    level: Level,
    rows: Range<usize>,
    mask: u64,
    limit: u64,
}

impl Visit for SkipAbove {
    type Output = usize;

    fn flat<F: Layout>(self, values: &F) -> usize {
        let Self { level, rows, mask, limit } = self;
        dispatch!(level, simd => {
            let limit = u64x8::splat(simd, limit);
            let (mut start, mut digits) = (rows.start, [0; SKIPPED_ROWS]);
            while start + SKIPPED_ROWS <= rows.end {
                values.digits(start..start + SKIPPED_ROWS, 0, mask, &mut digits);
                // Left to the compiler, AVX-512 takes each mask apart a bit at a time.
                let mut all_above = limit.simd_eq(limit);
                for eight in digits.as_chunks::<8>().0 {
                    all_above &= limit.simd_lt(u64x8::from_slice(simd, eight));
                }
                if !all_above.all_true() {
                    break;
                }
                start += SKIPPED_ROWS;
            }
            start
        })
    }

    fn indirect(self, _: &Indirect) -> usize {
        self.rows.start
    }
}

struct RunEnd<'a> {
    keys: &'a Keys,
    /// The first row to compare with the one before it.
    start: usize,
    trend: Trend,
}

impl Loop for RunEnd<'_> {
    type Output = usize;

    fn run<R: Rows>(self, batches: &[R]) -> usize {
        let Self { keys, mut start, trend } = self;
        while start < keys.row_count() {
            if !trend.holds(keys.compare(start - 1, start)) {
                return start;
            }
            let (batch, first) = keys.locate(start);
            let rows = &batches[batch];
            let holds = |row: &usize| trend.holds(rows.compare(row - 1, rows, *row));
            if let Some(end) = (first + 1..rows.row_count()).find(|row| !holds(row)) {
                return start + end - first;
            }
            start += rows.row_count() - first;
        }
        start
    }
}

struct RowsThrough<'a> {
    keys: &'a Keys,
    bound: usize,
    rows: Range<usize>,
}

impl Loop for RowsThrough<'_> {
    type Output = Vec<u32>;

    fn run<R: Rows>(self, batches: &[R]) -> Vec<u32> {
        let Self { keys, bound, mut rows } = self;
        let (bound_batch, bound_row) = keys.locate(bound);
        let mut kept = Vec::new();
        while !rows.is_empty() {
            let batch = keys.locate(rows.start).0;
            let Range { start: base, end } = keys.batch_rows(batch);
            let passing = (rows.start..end.min(rows.end)).filter(|&row| {
                let keys = batches[batch].compare(row - base, &batches[bound_batch], bound_row);
                keys.then(row.cmp(&bound)).is_le()
            });
            kept.extend(passing.map(|row| row as u32));
            rows.start = end;
        }
        kept
    }
}

struct ConfirmTies<'a> {
    keys: &'a Keys,
    rows: &'a [u32],
    /// One for each pair of neighbours in `rows`.
    ties: &'a mut [bool],
}

impl Loop for ConfirmTies<'_> {
    type Output = ();

    fn run<R: Rows>(self, batches: &[R]) {
        for (tie, pair) in self.ties.iter_mut().zip(self.rows.array_windows()) {
            let [(batch, row), (other_batch, other)] =
                pair.map(|row| self.keys.locate(row as usize));
            *tie = *tie && batches[batch].compare(row, &batches[other_batch], other).is_eq();
        }
    }
}
