//! Strings and binary in Arrow's layouts, ordered as unsigned bytes.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, Buffer, ScalarBuffer};

use crate::flat::{Flat, Shape};

/// The first eight bytes as a big-endian number, padded with zeros.
///
/// A smaller key means a smaller string. Equal keys decide nothing.
#[inline(always)]
pub fn prefix_key(bytes: &[u8]) -> u64 {
    if let Some(head) = bytes.first_chunk() {
        return u64::from_be_bytes(*head);
    }
    // Two overlapping reads, because copying a variable length would call `memcpy`.
    let padding = 64 - 8 * bytes.len() as u32;
    if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return u64::from(u32::from_be_bytes(*head)) << 32
            | u64::from(u32::from_be_bytes(*tail)) << padding;
    }
    let placed = bytes.iter().zip([56, 48, 40]);
    placed.fold(0, |key, (&byte, shift)| key | u64::from(byte) << shift)
}

/// How many leading bytes two strings share.
#[inline(always)]
pub fn common_prefix_len(left: &[u8], right: &[u8]) -> usize {
    let len = left.len().min(right.len());
    let (left, right) = (&left[..len], &right[..len]);
    let words = left.as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0);
    for (index, (a, b)) in words.enumerate() {
        let difference = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
        if difference != 0 {
            return index * 8 + difference.trailing_zeros() as usize / 8;
        }
    }
    let tail = len.saturating_sub(8);
    let difference = prefix_key(&left[tail..]) ^ prefix_key(&right[tail..]);
    len.min(tail + difference.leading_zeros() as usize / 8)
}

/// `prefix_key(&data[start..end])`, with no branch on the length unless `data` ends nearby.
#[inline(always)]
fn key_within(data: &[u8], start: usize, end: usize) -> u64 {
    /// The mask that keeps this many leading bytes.
    const KEPT: [u64; 9] =
        [0, !0 << 56, !0 << 48, !0 << 40, !0 << 32, !0 << 24, !0 << 16, !0 << 8, !0];
    match data.get(start..).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_be_bytes(*word) & KEPT[end.saturating_sub(start).min(8)],
        None => prefix_key(data.get(start..end).unwrap_or_default()),
    }
}

/// Compares short strings a word at a time, which spares the call to `memcmp`.
#[inline(always)]
fn compare_bytes<F: Flat>(left: &F, row: usize, right: &F, other_row: usize) -> Ordering {
    const MAX_INLINE_WORDS: usize = 6;
    let (a, b) = (left.bytes(row), right.bytes(other_row));
    if a.len().min(b.len()) < 8 {
        return left.digit(row, 0).cmp(&right.digit(other_row, 0)).then(a.len().cmp(&b.len()));
    }
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0).take(MAX_INLINE_WORDS) {
        if a != b {
            return u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b));
        }
    }
    a.cmp(b)
}

/// Values that lie one after another, between offsets.
#[derive(Clone, Debug)]
pub(crate) struct Offsets<O: ArrowNativeType> {
    pub offsets: ScalarBuffer<O>,
    pub data: Buffer,
}

impl<O: ArrowNativeType> Offsets<O> {
    #[inline(always)]
    fn ends(&self, row: usize) -> (usize, usize) {
        let ends = &self.offsets[row..row + 2];
        (ends[0].as_usize(), ends[1].as_usize())
    }
}

impl<O: ArrowNativeType> Flat for Offsets<O> {
    const SHAPE: Shape = Shape::Bytes;

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        compare_bytes(self, row, other, other_row)
    }

    #[inline(always)]
    fn digit(&self, row: usize, at: usize) -> u64 {
        let (start, end) = self.ends(row);
        key_within(&self.data, start + at, end)
    }

    #[inline(always)]
    fn digits(&self, rows: Range<usize>, at: usize, mask: u64, out: &mut [u64]) {
        let data = self.data.as_slice();
        for (digit, ends) in out.iter_mut().zip(self.offsets[rows.start..=rows.end].windows(2)) {
            *digit = key_within(data, ends[0].as_usize() + at, ends[1].as_usize()) ^ mask;
        }
    }

    #[inline(always)]
    fn bytes(&self, row: usize) -> &[u8] {
        let (start, end) = self.ends(row);
        &self.data[start..end]
    }
}

/// Arrow's 16-byte views: a length, then the value itself or its prefix, buffer and offset.
#[derive(Clone, Debug)]
pub(crate) struct Views {
    pub views: Buffer,
    pub buffers: Arc<[Buffer]>,
}

const MAX_INLINE_BYTES: usize = 12;

impl Views {
    #[inline(always)]
    fn view(&self, row: usize) -> &[u8; 16] {
        &self.views.as_chunks().0[row]
    }

    /// The memory that holds the value, and where the value starts and ends in it.
    #[inline(always)]
    fn locate(&self, row: usize) -> (&[u8], usize, usize) {
        let view = self.view(row);
        let field = |index: usize| u32::from_le_bytes(view.as_chunks().0[index]) as usize;
        let len = field(0);
        // Without this branch, a mix of short and long labels gained a tenth and the rest lost more.
        if len <= MAX_INLINE_BYTES {
            (&self.views, row * 16 + 4, row * 16 + 4 + len)
        } else {
            (&self.buffers[field(2)], field(3), field(3) + len)
        }
    }
}

impl Flat for Views {
    const SHAPE: Shape = Shape::Bytes;

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        // The format pads a short value with zeros, so these four bytes are always a prefix key.
        let prefix = |view: &[u8; 16]| u32::from_be_bytes(view.as_chunks().0[1]);
        let (a, b) = (prefix(self.view(row)), prefix(other.view(other_row)));
        if a != b {
            return a.cmp(&b);
        }
        self.bytes(row).cmp(other.bytes(other_row))
    }

    #[inline(always)]
    fn digit(&self, row: usize, at: usize) -> u64 {
        let (data, start, end) = self.locate(row);
        key_within(data, start + at, end)
    }

    #[inline(always)]
    fn bytes(&self, row: usize) -> &[u8] {
        let (data, start, end) = self.locate(row);
        &data[start..end]
    }
}

/// Values of one length.
#[derive(Clone, Debug)]
pub(crate) struct Strided {
    pub data: Buffer,
    pub width: usize,
}

impl Flat for Strided {
    const SHAPE: Shape = Shape::Bytes;

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        compare_bytes(self, row, other, other_row)
    }

    #[inline(always)]
    fn digit(&self, row: usize, at: usize) -> u64 {
        key_within(&self.data, row * self.width + at, (row + 1) * self.width)
    }

    #[inline(always)]
    fn bytes(&self, row: usize) -> &[u8] {
        &self.data[row * self.width..][..self.width]
    }
}

/// Values of sixteen bytes, such as UUIDs, which compare as one big-endian integer.
#[derive(Clone, Debug)]
pub(crate) struct Sixteen(pub Buffer);

impl Sixteen {
    #[inline(always)]
    fn value(&self, row: usize) -> &[u8; 16] {
        &self.0.as_chunks().0[row]
    }
}

impl Flat for Sixteen {
    const SHAPE: Shape = Shape::Digits(2);

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        u128::from_be_bytes(*self.value(row)).cmp(&u128::from_be_bytes(*other.value(other_row)))
    }

    #[inline(always)]
    fn digit(&self, row: usize, at: usize) -> u64 {
        u64::from_be_bytes(self.value(row).as_chunks().0[at & 1])
    }
}
