//! Reads one digit of one key for many rows, with the type resolved once for each batch.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::bytes::common_prefix_len;
use crate::column::{Indirect, KeyColumn, Layout, Values, Visit};
use crate::flat::Flat;
use crate::keys::Keys;
use crate::order::NullPlacement;

/// Some rows of a [`Keys`], in ascending order of their numbers.
#[derive(Clone, Debug)]
pub enum RowSet<'a> {
    /// Consecutive rows.
    Range(Range<usize>),
    /// The listed rows.
    List(&'a [u32]),
}

impl RowSet<'_> {
    /// The number of rows.
    #[inline]
    pub fn row_count(&self) -> usize {
        match self {
            Self::Range(rows) => rows.len(),
            Self::List(rows) => rows.len(),
        }
    }

    /// The rows at these positions of the set.
    #[inline]
    #[must_use]
    pub fn slice(&self, positions: Range<usize>) -> Self {
        match self {
            Self::Range(rows) => {
                Self::Range(rows.start + positions.start..rows.start + positions.end)
            }
            Self::List(rows) => Self::List(&rows[positions]),
        }
    }

    /// Consecutive parts of at most `part_rows` rows.
    pub fn parts(&self, part_rows: usize) -> impl Iterator<Item = Self> {
        let row_count = self.row_count();
        let starts = (0..row_count).step_by(part_rows);
        starts.map(move |start| self.slice(start..row_count.min(start + part_rows)))
    }

    /// Sets each of `out` to `value` of the row at its position.
    #[inline(always)]
    pub(crate) fn map_into(&self, out: &mut [u64], mut value: impl FnMut(usize) -> u64) {
        match self {
            Self::Range(rows) => {
                for (slot, row) in out.iter_mut().zip(rows.clone()) {
                    *slot = value(row);
                }
            }
            Self::List(rows) => {
                for (slot, &row) in out.iter_mut().zip(*rows) {
                    *slot = value(row as usize);
                }
            }
        }
    }

    #[inline(always)]
    pub(crate) fn row(&self, position: usize) -> usize {
        match self {
            Self::Range(rows) => rows.start + position,
            Self::List(rows) => rows[position] as usize,
        }
    }
}

/// Which piece of a key a digit holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    /// 0 or 1, by where the row's nullness puts it.
    Validity,
    /// The digit at this index, or for bytes at this offset.
    Value(usize),
    /// The length of a string, which orders strings that differ only in trailing zeros.
    Length,
}

/// One digit of one key. Unsigned order is the key's order, direction included.
#[derive(Clone, Copy, Debug)]
pub struct Digit {
    pub(crate) key: usize,
    pub(crate) piece: Piece,
    /// What null rows read as, since their slots may hold anything. `None` if no row is null.
    pub(crate) for_nulls: Option<u64>,
}

/// The rows of a set that lie in one batch.
struct Stretch<'a> {
    column: &'a KeyColumn,
    rows: RowSet<'a>,
    /// The number of the batch's first row.
    base: usize,
    positions: Range<usize>,
}

impl Keys {
    #[inline(always)]
    fn stretches<'a>(&'a self, key: usize, rows: &RowSet<'a>) -> impl Iterator<Item = Stretch<'a>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let rest = rows.slice(start..rows.row_count());
            if rest.row_count() == 0 {
                return None;
            }
            let batch = self.locate(rest.row(0)).0;
            let Range { start: base, end } = self.batch_rows(batch);
            let len = match &rest {
                _ if rest.row(rest.row_count() - 1) < end => rest.row_count(),
                RowSet::Range(rows) => end - rows.start,
                RowSet::List(rows) => rows.iter().take_while(|&&row| (row as usize) < end).count(),
            };
            start += len;
            let column = &self.batch(batch)[key];
            Some(Stretch { column, rows: rest.slice(0..len), base, positions: start - len..start })
        })
    }

    /// Fills `out` with `digit` of each of `rows`.
    pub fn load(&self, digit: &Digit, rows: &RowSet, out: &mut [u64]) {
        for Stretch { column, rows, base, positions } in self.stretches(digit.key, rows) {
            let out = &mut out[positions];
            if digit.piece == Piece::Validity {
                let null = u64::from(column.order.nulls == NullPlacement::Last);
                out.fill(1 - null);
                replace_nulls(self.level(), column, &rows, base, null, out);
                continue;
            }
            let (level, piece, mask) = (self.level(), digit.piece, column.order.direction_mask());
            column.values.visit(Load { level, rows: &rows, base, piece, mask, out });
            if let Some(for_nulls) = digit.for_nulls {
                replace_nulls(level, column, &rows, base, for_nulls, out);
            }
        }
    }

    pub(crate) fn first_valid(&self, key: usize, rows: &RowSet) -> Option<usize> {
        self.stretches(key, rows).find_map(|Stretch { column, rows, base, .. }| {
            (0..rows.row_count()).map(|at| rows.row(at)).find(|row| !column.is_null(row - base))
        })
    }

    /// Finds how far past `offset` all valid `rows` of a string key agree with the row `sample`.
    /// Returns `None` if they are all equal to it.
    pub(crate) fn skip_shared(
        &self,
        key: usize,
        rows: &RowSet,
        sample: usize,
        offset: usize,
    ) -> Option<usize> {
        let (batch, row) = self.locate(sample);
        let sample = bytes_of(&self.batch(batch)[key], row);
        let mut shared =
            Shared { offset, len: sample.len(), tail: suffix(sample, offset), all_equal: true };
        for Stretch { column, rows, base, .. } in self.stretches(key, rows) {
            column.values.visit((&mut shared, Narrowing { column, rows: &rows, base }));
            if shared.is_settled() {
                break;
            }
        }
        (!shared.all_equal).then_some(offset + shared.tail.len())
    }
}

fn replace_nulls(
    level: Level,
    column: &KeyColumn,
    rows: &RowSet,
    base: usize,
    replacement: u64,
    out: &mut [u64],
) {
    let Some(nulls) = &column.nulls else { return };
    let keep_if = |valid: u64, digit: &mut u64| {
        *digit = (*digit ^ replacement) & valid.wrapping_neg() ^ replacement;
    };
    match rows {
        RowSet::Range(rows) => dispatch!(level, _simd => {
            let valid = nulls.inner().slice(rows.start - base, rows.len());
            for (digits, bits) in out.chunks_mut(64).zip(valid.bit_chunks().iter_padded()) {
                for (lane, digit) in digits.iter_mut().enumerate() {
                    keep_if(bits >> lane & 1, digit);
                }
            }
        }),
        RowSet::List(rows) => {
            for (digit, &row) in out.iter_mut().zip(*rows) {
                keep_if(nulls.is_valid(row as usize - base).into(), digit);
            }
        }
    }
}

struct Load<'a> {
    level: Level,
    rows: &'a RowSet<'a>,
    base: usize,
    piece: Piece,
    mask: u64,
    out: &'a mut [u64],
}

impl Visit for Load<'_> {
    type Output = ();

    fn flat<F: Layout>(self, values: &F) {
        let Self { level, rows, base, piece, mask, out } = self;
        match (piece, rows) {
            (Piece::Value(at), RowSet::Range(rows)) => dispatch!(level, _simd => {
                values.digits(rows.start - base..rows.end - base, at, mask, out);
            }),
            (Piece::Value(at), _) => rows.map_into(out, |row| values.digit(row - base, at) ^ mask),
            _ => rows.map_into(out, |row| values.bytes(row - base).len() as u64 ^ mask),
        }
    }

    fn indirect(self, values: &Indirect) {
        let Indirect::Coded { codes, entries } = values else {
            unreachable!("nested values have no digits")
        };
        // With no entries every row is null. Otherwise clamping makes a null row's code harmless.
        let Some(last) = entries.row_count.checked_sub(1) else { return };
        let mut block = [0; 256];
        for (rows, out) in self.rows.parts(block.len()).zip(self.out.chunks_mut(block.len())) {
            for (position, code) in block[..out.len()].iter_mut().enumerate() {
                *code = codes[rows.row(position) - self.base].min(last as u32);
            }
            let rows = &RowSet::List(&block[..out.len()]);
            entries.values.visit(Load { rows, base: 0, out, ..self });
        }
    }
}

#[inline(always)]
fn suffix(bytes: &[u8], offset: usize) -> &[u8] {
    bytes.get(offset..).unwrap_or_default()
}

fn bytes_of(column: &KeyColumn, row: usize) -> &[u8] {
    match &column.values {
        Values::Bytes(values) => values.bytes(row),
        Values::LargeBytes(values) => values.bytes(row),
        Values::Views(values) => values.bytes(row),
        Values::Strided(values) => values.bytes(row),
        _ => column.coded().map_or(&[], |(codes, entries)| bytes_of(entries, codes[row] as usize)),
    }
}

/// What the strings seen so far have in common with a sample.
struct Shared<'a> {
    offset: usize,
    /// The sample's whole length.
    len: usize,
    /// The sample's bytes from `offset` that every string has too.
    tail: &'a [u8],
    all_equal: bool,
}

impl Shared<'_> {
    fn is_settled(&self) -> bool {
        !self.all_equal && self.tail.is_empty()
    }

    #[inline(always)]
    fn narrow<'v>(&mut self, scan: &Narrowing, bytes: impl Fn(usize) -> &'v [u8]) {
        // A shorter prefix is not worth a pass: the digit that holds it just has constant bits.
        const WORTHWHILE_BYTES: usize = 4;
        for position in 0..scan.rows.row_count() {
            let row = scan.rows.row(position) - scan.base;
            if scan.column.is_null(row) {
                continue;
            }
            let value = bytes(row);
            let len = common_prefix_len(self.tail, suffix(value, self.offset));
            self.all_equal &= len == self.tail.len() && value.len() == self.len;
            self.tail = &self.tail[..len];
            if !self.all_equal && len < WORTHWHILE_BYTES {
                self.tail = &[];
                return;
            }
        }
    }
}

struct Narrowing<'a> {
    column: &'a KeyColumn,
    rows: &'a RowSet<'a>,
    base: usize,
}

impl Visit for (&mut Shared<'_>, Narrowing<'_>) {
    type Output = ();

    fn flat<F: Layout>(self, values: &F) {
        self.0.narrow(&self.1, |row| values.bytes(row));
    }

    fn indirect(self, _: &Indirect) {
        self.0.narrow(&self.1, |row| bytes_of(self.1.column, row));
    }
}
