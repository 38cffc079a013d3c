//! How a leaf's stored value becomes one 64-bit word, and a word becomes the stored value again.

use std::ops::Range;

use parqtune_dataset::{Leaf, Stored, plain_width};
use parquet::basic::Type as Physical;

/// A span's low bits hold its length, which the limit on a page's size bounds.
const LENGTH_BITS: u32 = 30;

/// The most bytes that spans can reach.
pub(crate) const MAX_HEAP_BYTES: usize = 1 << (64 - LENGTH_BITS);

/// The word for these bytes of a heap.
#[inline(always)]
pub(crate) fn span(bytes: Range<usize>) -> u64 {
    (bytes.start as u64) << LENGTH_BITS | bytes.len() as u64
}

/// The bytes of a heap that a span stands for.
#[inline(always)]
pub(crate) fn spanned(span: u64) -> Range<usize> {
    let start = (span >> LENGTH_BITS) as usize;
    start..start + (span & ((1 << LENGTH_BITS) - 1)) as usize
}

/// How many values to [`touch`] at a time.
pub(crate) const TOUCHED_VALUES: usize = 64;

/// Reads both ends of each span, so that their cache misses overlap and the next reader has none.
#[inline]
pub(crate) fn touch(heap: &[u8], spans: &[u64]) {
    let byte = |at: usize| heap.get(at).copied().unwrap_or(0);
    let ends =
        spans.iter().map(|&span| spanned(span)).map(|value| byte(value.start) ^ byte(value.end));
    std::hint::black_box(ends.fold(0, |all, byte| all ^ byte));
}

/// How the words of a leaf stand for its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// The word is the value.
    Inline(Inline),
    /// The word is a [`span`] of the column's heap. Only byte arrays are stored with their length.
    Spanned { has_length: bool },
}

/// A value of up to eight bytes, as the unsigned number that they spell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Inline {
    pub width: usize,
    is_big_endian: bool,
    pub number: Number,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Signed,
    Unsigned,
    Float,
}

impl Form {
    pub fn of(leaf: &Leaf) -> Self {
        let Some(width @ 1..=8) = plain_width(&leaf.descriptor) else {
            return Self::Spanned {
                has_length: leaf.descriptor.physical_type() == Physical::BYTE_ARRAY,
            };
        };
        let number = match leaf.stored {
            Stored::Float => Number::Float,
            Stored::Signed | Stored::Days | Stored::Decimal => Number::Signed,
            _ => Number::Unsigned,
        };
        let is_bytes = leaf.descriptor.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY;
        Self::Inline(Inline { width, is_big_endian: is_bytes && number != Number::Float, number })
    }
}

impl Inline {
    fn unused_bits(self) -> u32 {
        64 - 8 * self.width as u32
    }

    pub fn sign_bit(self) -> u64 {
        1 << (8 * self.width - 1)
    }

    /// Between a word and the little-endian reading of its stored bytes, in either direction.
    #[inline(always)]
    fn swapped(self, word: u64) -> u64 {
        if self.is_big_endian { word.swap_bytes() >> self.unused_bits() } else { word }
    }

    /// Fills `out` with the words of the first values of `plain`.
    pub fn read(self, plain: &[u8], out: &mut [u64]) {
        fn fixed<const WIDTH: usize>(plain: &[u8], out: &mut [u64]) {
            for (slot, value) in out.iter_mut().zip(plain.as_chunks::<WIDTH>().0) {
                let mut bytes = [0; 8];
                bytes[..WIDTH].copy_from_slice(value);
                *slot = u64::from_le_bytes(bytes);
            }
        }
        let by_width = [
            fixed::<1>, fixed::<2>, fixed::<3>, fixed::<4>, fixed::<5>, fixed::<6>, fixed::<7>,
            fixed::<8>,
        ];
        by_width[self.width - 1](plain, out);
        if self.is_big_endian {
            out.iter_mut().for_each(|word| *word = self.swapped(*word));
        }
    }

    /// Appends the stored bytes of `words`.
    pub fn write(self, words: &[u64], out: &mut Vec<u8>) {
        fn fixed<const WIDTH: usize>(form: Inline, words: &[u64], out: &mut [u8]) {
            for (slot, &word) in out.as_chunks_mut::<WIDTH>().0.iter_mut().zip(words) {
                slot.copy_from_slice(&form.swapped(word).to_le_bytes()[..WIDTH]);
            }
        }
        let start = out.len();
        out.resize(start + words.len() * self.width, 0);
        let by_width = [
            fixed::<1>, fixed::<2>, fixed::<3>, fixed::<4>, fixed::<5>, fixed::<6>, fixed::<7>,
            fixed::<8>,
        ];
        by_width[self.width - 1](self, words, &mut out[start..]);
    }

    /// The bits of a float's infinity. A larger magnitude is a NaN.
    pub fn infinity(self) -> u64 {
        match self.width {
            2 => 0x7c00,
            4 => f32::INFINITY.to_bits().into(),
            _ => f64::INFINITY.to_bits(),
        }
    }

    /// The value of an integer, as 64 bits of two's complement.
    #[inline(always)]
    pub fn extended(self, word: u64) -> u64 {
        match self.number {
            Number::Signed => {
                ((word << self.unused_bits()).cast_signed() >> self.unused_bits()).cast_unsigned()
            }
            _ => word,
        }
    }

    /// The same number in a `wider` form that holds it.
    pub fn widened(self, word: u64, wider: Self) -> u64 {
        let float = match (self.number, wider.number) {
            (Number::Float, _) => f32::from_bits(word as u32).into(),
            (_, Number::Float) => self.extended(word).cast_signed() as f64,
            _ => return self.extended(word) & (u64::MAX >> wider.unused_bits()),
        };
        if wider.width == 4 { (float as f32).to_bits().into() } else { f64::to_bits(float) }
    }
}
