//! Converts a page's PLAIN values to the other encodings that do not use a dictionary.

use parqtune_dataset::plain_width;
use parquet::basic::{Encoding, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use crate::delta::encode_deltas;
use crate::encode_runs;

/// An encoding of a data page's values that does not use a dictionary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueEncoding {
    /// For every type.
    Plain,
    /// For INT32 and INT64.
    DeltaBinaryPacked,
    /// For BYTE_ARRAY.
    DeltaLengthByteArray,
    /// For BYTE_ARRAY and FIXED_LEN_BYTE_ARRAY.
    DeltaByteArray,
    /// For FLOAT, DOUBLE, INT32, INT64 and FIXED_LEN_BYTE_ARRAY.
    ByteStreamSplit,
    /// For BOOLEAN.
    Rle,
}

impl ValueEncoding {
    /// Returns the encoding that page headers and footers declare.
    pub fn encoding(self) -> Encoding {
        match self {
            Self::Plain => Encoding::PLAIN,
            Self::DeltaBinaryPacked => Encoding::DELTA_BINARY_PACKED,
            Self::DeltaLengthByteArray => Encoding::DELTA_LENGTH_BYTE_ARRAY,
            Self::DeltaByteArray => Encoding::DELTA_BYTE_ARRAY,
            Self::ByteStreamSplit => Encoding::BYTE_STREAM_SPLIT,
            Self::Rle => Encoding::RLE,
        }
    }

    /// Returns the variant for `encoding`, if there is one and it is defined for `physical_type`.
    pub fn from_encoding(encoding: Encoding, physical_type: Physical) -> Option<Self> {
        use Physical::*;
        match (encoding, physical_type) {
            (Encoding::PLAIN, _) => Some(Self::Plain),
            (Encoding::DELTA_BINARY_PACKED, INT32 | INT64) => Some(Self::DeltaBinaryPacked),
            (Encoding::DELTA_LENGTH_BYTE_ARRAY, BYTE_ARRAY) => Some(Self::DeltaLengthByteArray),
            (Encoding::DELTA_BYTE_ARRAY, BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY) => {
                Some(Self::DeltaByteArray)
            }
            (
                Encoding::BYTE_STREAM_SPLIT,
                FLOAT | DOUBLE | INT32 | INT64 | FIXED_LEN_BYTE_ARRAY,
            ) => Some(Self::ByteStreamSplit),
            (Encoding::RLE, BOOLEAN) => Some(Self::Rle),
            _ => None,
        }
    }

    /// Appends the `value_count` values of `plain` to `out` in this encoding. `plain` is
    /// PLAIN-encoded, so booleans are bit-packed.
    ///
    /// # Panics
    ///
    /// If the encoding is not defined for the type of `column`, or `plain` has fewer values.
    pub fn encode_values(
        self,
        plain: &[u8],
        value_count: usize,
        column: &ColumnDescriptor,
        out: &mut Vec<u8>,
    ) {
        let physical_type = column.physical_type();
        assert!(
            Self::from_encoding(self.encoding(), physical_type).is_some(),
            "{self:?} is not defined for {physical_type}"
        );
        let width = plain_width(column);
        match self {
            Self::Plain => out.extend_from_slice(plain),
            Self::DeltaBinaryPacked if physical_type == Physical::INT32 => {
                let values = plain.as_chunks().0[..value_count].iter();
                encode_deltas::<32>(values.map(|&bytes| i32::from_le_bytes(bytes).into()), out);
            }
            Self::DeltaBinaryPacked => {
                let values = plain.as_chunks().0[..value_count].iter();
                encode_deltas::<64>(values.map(|&bytes| i64::from_le_bytes(bytes)), out);
            }
            Self::DeltaLengthByteArray => {
                encode_byte_arrays(&split_values(plain, value_count, width), out);
            }
            Self::DeltaByteArray => encode_prefixes(split_values(plain, value_count, width), out),
            Self::ByteStreamSplit => {
                let width = width.expect("the type has a fixed width");
                let plain = &plain[..value_count * width];
                for stream in 0..width {
                    out.extend(plain.chunks_exact(width).map(|value| value[stream]));
                }
            }
            Self::Rle => encode_booleans(plain, value_count, out),
        }
    }
}

/// Splits PLAIN byte arrays, which have a length prefix unless `width` is given.
fn split_values(mut plain: &[u8], value_count: usize, width: Option<usize>) -> Vec<&[u8]> {
    let mut values = Vec::with_capacity(value_count);
    for _ in 0..value_count {
        let value_len = width.unwrap_or_else(|| {
            let (prefix, rest) = plain.split_first_chunk().expect("`plain` has all values");
            plain = rest;
            u32::from_le_bytes(*prefix) as usize
        });
        values.push(plain.split_off(..value_len).expect("`plain` has all values"));
    }
    values
}

/// DELTA_LENGTH_BYTE_ARRAY: all lengths, then all bytes.
fn encode_byte_arrays(values: &[&[u8]], out: &mut Vec<u8>) {
    encode_deltas::<32>(values.iter().map(|value| value.len() as i64), out);
    for value in values {
        out.extend_from_slice(value);
    }
}

/// DELTA_BYTE_ARRAY: the length of the prefix that each value shares with the previous one, then
/// the suffixes.
fn encode_prefixes(mut values: Vec<&[u8]>, out: &mut Vec<u8>) {
    let mut prefix_lengths = Vec::with_capacity(values.len());
    let mut previous: &[u8] = &[];
    for value in &mut values {
        let prefix_len = previous.iter().zip(*value).take_while(|(a, b)| a == b).count();
        prefix_lengths.push(prefix_len as i64);
        previous = value;
        *value = &value[prefix_len..];
    }
    encode_deltas::<32>(prefix_lengths.into_iter(), out);
    encode_byte_arrays(&values, out);
}

/// RLE: a length, then runs of one bit.
fn encode_booleans(bits: &[u8], value_count: usize, out: &mut Vec<u8>) {
    let values: Vec<u32> =
        (0..value_count).map(|index| u32::from(bits[index / 8] >> (index % 8) & 1)).collect();
    let start = out.len();
    out.extend([0; 4]);
    encode_runs(&values, 1, out);
    let runs_len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&runs_len.to_le_bytes());
}
