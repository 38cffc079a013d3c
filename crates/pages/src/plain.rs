//! Values in the PLAIN encoding, except that a boolean takes a byte.

use std::ops::Range;

use bytes::Bytes;
use parqtune_dataset::plain_width;
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;

use crate::{Result, damaged};

/// The values of a dictionary or of a data page, without nulls.
#[derive(Clone, Debug, Default)]
pub struct Plain {
    data: Bytes,
    count: usize,
    /// `None` for byte arrays.
    width: Option<usize>,
    /// For byte arrays, where each one's four-byte length starts, and where the last one ends.
    starts: Vec<u32>,
}

impl Plain {
    /// The first `count` values that `data` encodes.
    pub(crate) fn parse(data: Bytes, count: usize, column: &ColumnDescriptor) -> Result<Self> {
        if column.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY
            && let Some(width) = plain_width(column)
            && let Some(values) = remove_length_prefixes(&data, count, width)
        {
            return Self::new(values.into(), count, Some(width));
        }
        if column.physical_type() != Physical::BOOLEAN {
            return Self::new(data, count, plain_width(column));
        }
        let bits = data.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1));
        Self::new(bits.take(count).collect::<Vec<u8>>().into(), count, Some(1))
    }

    pub(crate) fn new(data: Bytes, count: usize, width: Option<usize>) -> Result<Self> {
        let too_short = || damaged("a page has fewer values than its header says");
        let least_len = count
            .checked_mul(width.unwrap_or(4))
            .filter(|&len| len <= data.len())
            .ok_or_else(too_short)?;
        if width.is_some() {
            return Ok(Self { data: data.slice(..least_len), count, width, starts: Vec::new() });
        }
        let (mut starts, mut end) = (vec![0; count + 1], 0);
        for start in &mut starts[1..] {
            let len = data.get(end..).and_then(<[u8]>::first_chunk).ok_or_else(too_short)?;
            end += 4 + u32::from_le_bytes(*len) as usize;
            *start = end as u32;
        }
        if end > data.len().min(u32::MAX as usize) {
            return Err(too_short());
        }
        Ok(Self { data: data.slice(..end), count, width, starts })
    }

    /// The number of values.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The bytes that each value takes, or `None` for byte arrays.
    pub fn width(&self) -> Option<usize> {
        self.width
    }

    /// All values, with each byte array's length in front of it.
    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// Where the value at `index` lies in [`data`](Self::data).
    #[inline(always)]
    pub fn range(&self, index: usize) -> Range<usize> {
        match self.width {
            Some(width) => index * width..(index + 1) * width,
            None => byte_array_range(&self.starts, index),
        }
    }

    /// [`range`](Self::range) for a loop over byte arrays, which counts from the one at `first`.
    /// It is `None` for values of a fixed width.
    #[inline(always)]
    pub fn byte_arrays(&self, first: usize) -> Option<impl Fn(usize) -> Range<usize> + Copy> {
        let starts = self.starts.get(first..).filter(|_| self.width.is_none())?;
        Some(move |index| byte_array_range(starts, index))
    }

    /// The value at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.data[self.range(index)]
    }
}

/// Returns the values without their prefixes if `data` is exactly `count` byte arrays of `width`
/// bytes. arrow-rs wrote fixed-length values in that form (apache/arrow-rs#11261).
fn remove_length_prefixes(data: &[u8], count: usize, width: usize) -> Option<Vec<u8>> {
    if data.len() != count.checked_mul(4 + width)? {
        return None;
    }
    let mut values = Vec::with_capacity(count * width);
    for prefixed in data.chunks_exact(4 + width) {
        values.extend_from_slice(prefixed.strip_prefix(&(width as u32).to_le_bytes())?);
    }
    Some(values)
}

#[inline(always)]
fn byte_array_range(starts: &[u32], index: usize) -> Range<usize> {
    starts[index] as usize + 4..starts[index + 1] as usize
}
