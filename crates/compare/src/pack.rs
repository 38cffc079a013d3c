//! Packs as much of the keys as fits into one 64-bit word for each row.
//!
//! Each digit is shrunk to the bits in which the given rows differ: shared string prefixes are
//! skipped, the minimum is subtracted, constant bits are dropped, a few wide values are ranked, and a
//! null bit is spent only if there are nulls. A smaller word always means an earlier row. Rows with equal words are packed
//! again from the [`Cursor`] where the first packing stopped.

use std::cmp::Ordering;

use fearless_simd::{Level, dispatch};

use crate::digits::Piece;
pub use crate::digits::{Digit, RowSet};
pub use crate::field::{Field, Span, Tally};
use crate::flat::Shape;
use crate::keys::Keys;

/// Strings that need more digits than this are compared instead. A digit costs a pass over all
/// tied rows, also those that have ended, so without a limit a few long strings among many short
/// ones would take quadratic time.
const MAX_STRING_DIGITS: u32 = 48;

/// A place in the keys. The rows that it is used with are equal in everything before it.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    key: usize,
    piece: Piece,
    /// How many digits of this key have been read.
    digit_count: u32,
}

impl Cursor {
    /// The start of the first key.
    pub const START: Self = Self::at_key(0);

    const fn at_key(key: usize) -> Self {
        Self { key, piece: Piece::Validity, digit_count: 0 }
    }

    pub(crate) fn key(self) -> usize {
        self.key
    }

    /// Compares two rows that are equal before this place.
    #[inline]
    pub fn compare(self, keys: &Keys, row: u32, other_row: u32) -> Ordering {
        keys.compare_from(self.key, row as usize, keys, other_row as usize)
    }
}

/// Reads digits for [`plan`], and receives the fields that it chooses.
pub trait Packer {
    /// The tally of `digit` over the rows.
    fn measure(&mut self, digit: &Digit) -> Tally;

    /// Takes a field for the digit that was measured last.
    fn accept(&mut self, field: Field);
}

/// What a packing holds. Its fields fill each word from the top.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    /// The bits below the last field. If this is 64 and there is a `rest`, no digit can tell the
    /// rows apart, and they must be compared.
    pub free_bits: u32,
    /// Where to go on for rows with equal fields, or `None` if those rows are equal.
    pub rest: Option<Cursor>,
}

/// Chooses the fields for `rows` from `cursor` on, and leaves the low `reserved_bits` free.
pub fn plan(
    keys: &Keys,
    rows: &RowSet,
    mut cursor: Cursor,
    reserved_bits: u32,
    packer: &mut impl Packer,
) -> Packed {
    let mut planner = Planner { keys, rows, packer, free_bits: 64, reserved_bits };
    while cursor.key < keys.key_count() && rows.row_count() > 0 {
        if let Err(rest) = planner.pack_key(cursor) {
            return Packed { free_bits: planner.free_bits, rest: Some(rest) };
        }
        cursor = Cursor::at_key(cursor.key + 1);
    }
    Packed { free_bits: planner.free_bits, rest: None }
}

/// Plans and packs in one go, reading each digit once. `digits` is scratch space.
pub fn pack_into(
    keys: &Keys,
    rows: &RowSet,
    cursor: Cursor,
    reserved_bits: u32,
    words: &mut [u64],
    digits: &mut [u64],
) -> Packed {
    struct Direct<'a> {
        keys: &'a Keys,
        rows: &'a RowSet<'a>,
        words: &'a mut [u64],
        digits: &'a mut [u64],
    }
    impl Packer for Direct<'_> {
        fn measure(&mut self, digit: &Digit) -> Tally {
            self.keys.load(digit, self.rows, self.digits);
            let mut tally = Tally::default();
            tally.add(self.keys.level(), self.digits);
            tally
        }

        fn accept(&mut self, field: Field) {
            field.add(self.keys.level(), self.digits, self.words);
        }
    }
    plan(keys, rows, cursor, reserved_bits, &mut Direct { keys, rows, words, digits })
}

/// Sets each of `words` to the number of its row.
pub fn number_rows(level: Level, rows: &RowSet, words: &mut [u64]) {
    dispatch!(level, _simd => rows.map_into(words, |row| row as u64));
}

struct Planner<'a, P> {
    keys: &'a Keys,
    rows: &'a RowSet<'a>,
    packer: &'a mut P,
    free_bits: u32,
    reserved_bits: u32,
}

/// One key, as the planner walks through its digits.
struct Walk {
    cursor: Cursor,
    /// A row that is not null.
    sample: usize,
    has_nulls: bool,
}

impl<P: Packer> Planner<'_, P> {
    /// Packs the rest of a key, or returns the place where it had to stop.
    fn pack_key(&mut self, cursor: Cursor) -> Result<(), Cursor> {
        let mut walk = Walk { cursor, sample: self.rows.row(0), has_nulls: false };
        if self.keys.may_have_nulls(cursor.key) {
            let Some(sample) = self.keys.first_valid(cursor.key, self.rows) else { return Ok(()) };
            walk.sample = sample;
            if cursor.piece == Piece::Validity {
                let span = self.pack_digit(&mut walk, Piece::Validity)?;
                walk.has_nulls = span.min != span.max;
            }
        }
        let first = match cursor.piece {
            Piece::Validity if cursor.key == 0 => self.keys.shared_bytes,
            Piece::Validity => 0,
            Piece::Value(at) => at,
            Piece::Length => return self.pack_digit(&mut walk, Piece::Length).map(drop),
        };
        match self.keys.shape(cursor.key) {
            shape @ (Shape::Digits(count) | Shape::Clamped(count)) => {
                for at in first..count {
                    let span = self.pack_digit(&mut walk, Piece::Value(at))?;
                    let nothing_clamped = span.min > 0 && span.max < u64::MAX;
                    if at == 0 && nothing_clamped && matches!(shape, Shape::Clamped(_)) {
                        break;
                    }
                }
                Ok(())
            }
            Shape::Bytes => self.pack_bytes(&mut walk, first),
            Shape::Nested => Err(Cursor { piece: Piece::Value(0), ..cursor }),
        }
    }

    fn pack_bytes(&mut self, walk: &mut Walk, mut offset: usize) -> Result<(), Cursor> {
        let (key, level) = (walk.cursor.key, self.keys.level());
        let mask = self.keys.batch(0)[key].order.direction_mask();
        while walk.cursor.digit_count < MAX_STRING_DIGITS {
            // Digits are read before any prefix is looked for: their cache misses overlap, while
            // those of a comparison wait for each other.
            let span = self.pack_digit(walk, Piece::Value(offset))?;
            offset += 8;
            let all_end_in_zero = ((span.set_in_any ^ mask) | (span.set_in_all ^ mask)) as u8 == 0;
            if all_end_in_zero {
                let digit = self.digit(walk, Piece::Length);
                let tally = self.packer.measure(&digit);
                let lengths = tally.span(level);
                if (lengths.min ^ mask).max(lengths.max ^ mask) <= offset as u64 {
                    walk.cursor.piece = Piece::Length;
                    return self.place(digit, tally, lengths).map_or(Ok(()), |_| Err(walk.cursor));
                }
            } else if span.min == span.max {
                match self.keys.skip_shared(key, self.rows, walk.sample, offset) {
                    Some(differing) => offset = differing,
                    None => return Ok(()),
                }
            }
            walk.cursor.piece = Piece::Value(offset);
        }
        Err(walk.cursor)
    }

    fn pack_digit(&mut self, walk: &mut Walk, piece: Piece) -> Result<Span, Cursor> {
        walk.cursor.piece = piece;
        walk.cursor.digit_count += 1;
        let digit = self.digit(walk, piece);
        let tally = self.packer.measure(&digit);
        let span = tally.span(self.keys.level());
        // A digit that did not fit is read again: among the rows that tie, its span is narrower.
        match (self.place(digit, tally, span), piece) {
            (None, _) => Ok(span),
            (Some(equal_bits), Piece::Value(offset))
                if self.keys.shape(digit.key) == Shape::Bytes =>
            {
                Err(Cursor { piece: Piece::Value(offset + equal_bits as usize / 8), ..walk.cursor })
            }
            _ => Err(walk.cursor),
        }
    }

    /// Null rows read as the sample does, so they stay tied and do not widen the span.
    fn digit(&self, walk: &Walk, piece: Piece) -> Digit {
        let digit = Digit { key: walk.cursor.key, piece, for_nulls: None };
        let for_nulls = walk.has_nulls.then(|| {
            let mut value = [0];
            self.keys.load(&digit, &RowSet::Range(walk.sample..walk.sample + 1), &mut value);
            value[0]
        });
        Digit { for_nulls, ..digit }
    }

    /// Gives a digit the next bits of the word. Returns `None` if all of it fitted, and otherwise
    /// how many of its top bits are equal in rows that tie.
    fn place(&mut self, digit: Digit, tally: Tally, span: Span) -> Option<u32> {
        let placed =
            Field::place(digit, tally, span, self.free_bits, self.free_bits - self.reserved_bits);
        if let Some(field) = placed.field {
            self.free_bits = field.position;
            self.packer.accept(field);
        }
        placed.equal_bits
    }
}
