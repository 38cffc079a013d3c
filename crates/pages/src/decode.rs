//! Converts values in the delta, byte-stream-split, RLE and ALP encodings to PLAIN.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use parqtune_dataset::thrift::Reader;
use parqtune_dataset::{Problem, plain_width};
use parquet::basic::{Encoding, Repetition, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{AsBytes, DataType, DoubleType, FloatType};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{ColumnDescriptor, Type};

use crate::chunk::MAX_PAGE_BYTES;
use crate::delta::decode_deltas;
use crate::{Plain, Result, Runs, damaged};

/// The size of a PLAIN byte array's length prefix.
const LENGTH_BYTES: usize = 4;

/// Decodes the first `value_count` values of `data`.
pub(crate) fn decode_values(
    data: Bytes,
    encoding: Encoding,
    value_count: usize,
    column: &ColumnDescriptor,
) -> Result<Plain> {
    use Physical::*;
    let width = plain_width(column);
    check_decoded_size(value_count.saturating_mul(width.unwrap_or(LENGTH_BYTES)))?;
    let plain = match (encoding, column.physical_type()) {
        (Encoding::DELTA_BINARY_PACKED, INT32) => {
            decode_integers(&data, value_count, |value| (value as i32).to_le_bytes())
        }
        (Encoding::DELTA_BINARY_PACKED, INT64) => {
            decode_integers(&data, value_count, i64::to_le_bytes)
        }
        (
            Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BYTE_ARRAY,
            BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY,
        ) => Some(decode_byte_arrays(&data, encoding, value_count, width)?),
        (Encoding::BYTE_STREAM_SPLIT, FLOAT | DOUBLE | INT32 | INT64 | FIXED_LEN_BYTE_ARRAY) => {
            width.and_then(|width| join_byte_streams(&data, value_count, width))
        }
        (Encoding::RLE, BOOLEAN) => decode_booleans(&data, value_count),
        (Encoding::ALP, FLOAT) => decode_alp::<FloatType>(data, value_count),
        (Encoding::ALP, DOUBLE) => decode_alp::<DoubleType>(data, value_count),
        (_, physical_type) => {
            return Err(damaged(format!(
                "a page of column {} has the encoding {encoding}, which is not defined for {physical_type}",
                column.path()
            )));
        }
    };
    let Some(plain) = plain else {
        return Err(damaged(format!(
            "a {encoding} page of column {} does not decode to {value_count} values",
            column.path()
        )));
    };
    Plain::new(plain.into(), value_count, width)
}

/// A few bytes of deltas can decode to any amount of data.
fn check_decoded_size(byte_count: usize) -> Result<()> {
    if byte_count > MAX_PAGE_BYTES {
        return Err(Problem::TooLarge {
            what: format!("a page that decodes to {byte_count} bytes"),
            limit: "1 GiB".into(),
        });
    }
    Ok(())
}

fn decode_integers<const WIDTH: usize>(
    data: &[u8],
    value_count: usize,
    to_bytes: impl Fn(i64) -> [u8; WIDTH],
) -> Option<Vec<u8>> {
    let mut values = Vec::with_capacity(value_count);
    decode_deltas(&mut Reader(data), value_count, |batch| {
        values.extend(batch.iter().map(|&value| to_bytes(value)));
    })?;
    Some(values.into_flattened())
}

/// Decodes DELTA_LENGTH_BYTE_ARRAY, or DELTA_BYTE_ARRAY, which has prefix lengths in front.
fn decode_byte_arrays(
    data: &[u8],
    encoding: Encoding,
    value_count: usize,
    width: Option<usize>,
) -> Result<Vec<u8>> {
    let malformed = || damaged(format!("the lengths of a {encoding} page are malformed"));
    let mut reader = Reader(data);
    let mut read_lengths = || -> Result<Vec<u32>> {
        let mut lengths = Vec::with_capacity(value_count);
        decode_deltas(&mut reader, value_count, |batch| {
            lengths.extend(batch.iter().map(|&length| length as u32));
        })
        .ok_or_else(malformed)?;
        Ok(lengths)
    };
    let prefix_lengths = match encoding {
        Encoding::DELTA_BYTE_ARRAY => read_lengths()?,
        _ => Vec::new(),
    };
    let suffix_lengths = read_lengths()?;
    let mut suffixes = reader.0;

    let sum = |lengths: &[u32]| lengths.iter().map(|&length| length as usize).sum::<usize>();
    let suffix_bytes = sum(&suffix_lengths);
    if suffix_bytes > suffixes.len() {
        return Err(malformed());
    }
    let length_bytes = if width.is_none() { LENGTH_BYTES * value_count } else { 0 };
    let plain_bytes = length_bytes + sum(&prefix_lengths) + suffix_bytes;
    check_decoded_size(plain_bytes)?;

    let mut plain = Vec::with_capacity(plain_bytes);
    let mut previous = 0..0;
    for (index, &suffix_len) in suffix_lengths.iter().enumerate() {
        let prefix_len = prefix_lengths.get(index).map_or(0, |&length| length as usize);
        let value_len = prefix_len + suffix_len as usize;
        if prefix_len > previous.len() || width.is_some_and(|width| width != value_len) {
            return Err(malformed());
        }
        if width.is_none() {
            plain.extend((value_len as u32).to_le_bytes());
        }
        let start = plain.len();
        plain.extend_from_within(previous.start..previous.start + prefix_len);
        plain.extend_from_slice(suffixes.split_off(..suffix_len as usize).ok_or_else(malformed)?);
        previous = start..plain.len();
    }
    Ok(plain)
}

fn join_byte_streams(data: &[u8], value_count: usize, width: usize) -> Option<Vec<u8>> {
    let stream_len = data.len().checked_div(width)?;
    if stream_len < value_count || !data.len().is_multiple_of(width) {
        return None;
    }
    match width {
        4 => return Some(interleave::<4>(data, stream_len, value_count)),
        8 => return Some(interleave::<8>(data, stream_len, value_count)),
        _ => {}
    }
    let mut plain = vec![0; value_count * width];
    for (index, value) in plain.chunks_exact_mut(width).enumerate() {
        for (stream, byte) in value.iter_mut().enumerate() {
            *byte = data[stream * stream_len + index];
        }
    }
    Some(plain)
}

/// With `WIDTH` known, the compiler vectorises the loop.
fn interleave<const WIDTH: usize>(data: &[u8], stream_len: usize, value_count: usize) -> Vec<u8> {
    let streams: [&[u8]; WIDTH] =
        std::array::from_fn(|stream| &data[stream * stream_len..][..value_count]);
    let values = (0..value_count).map(|index| streams.map(|stream| stream[index]));
    Vec::from_iter(values).into_flattened()
}

/// Returns one byte for each value.
fn decode_booleans(data: &Bytes, value_count: usize) -> Option<Vec<u8>> {
    let runs_len = u32::from_le_bytes(*data.first_chunk()?) as usize;
    let runs = data.slice_ref(data[LENGTH_BYTES..].get(..runs_len)?);
    let is_false = Runs::parse(runs, 1, value_count).ok()?.equal_to(0, value_count);
    Some(is_false.iter().map(|is_false| u8::from(!is_false)).collect())
}

/// Uses the `parquet` crate's decoder, which only its column reader exposes.
fn decode_alp<T: DataType>(data: Bytes, value_count: usize) -> Option<Vec<u8>> {
    let leaf = Type::primitive_type_builder("value", T::get_physical_type())
        .with_repetition(Repetition::REQUIRED)
        .build()
        .ok()?;
    let column = ColumnDescriptor::new(Arc::new(leaf), 0, 0, "value".into());
    let page = Page::DataPage {
        buf: data,
        num_values: value_count as u32,
        encoding: Encoding::ALP,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let mut reader = ColumnReaderImpl::<T>::new(Arc::new(column), Box::new(OnePage(Some(page))));
    let mut values = Vec::new();
    // The decoder can panic on corrupt input.
    let read = AssertUnwindSafe(|| reader.read_records(value_count, None, None, &mut values));
    catch_unwind(read).ok()?.ok()?;
    Some(values.iter().flat_map(AsBytes::as_bytes).copied().collect())
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let metadata = PageMetadata { num_rows: None, num_levels: None, is_dict: false };
        Ok(self.0.is_some().then_some(metadata))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.0 = None;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_stream_that_declares_more_values_than_it_has_is_an_error() {
        let leaf = Type::primitive_type_builder("s", Physical::BYTE_ARRAY).build().unwrap();
        let column = ColumnDescriptor::new(Arc::new(leaf), 0, 0, "s".into());
        // Blocks of 128 values in 4 miniblocks, a count, and a first length of 0.
        let lengths = |count: &[u8]| [&[0x80, 1, 4], count, &[0]].concat();
        let valid = lengths(&[1]);
        let invalid = lengths(&[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1]);
        let count_values = |encoding: Encoding, streams: &[&[u8]]| {
            let plain = decode_values(streams.concat().into(), encoding, 1, &column).ok()?;
            Some(plain.count())
        };
        assert_eq!(count_values(Encoding::DELTA_BYTE_ARRAY, &[&valid, &valid]), Some(1));
        assert_eq!(count_values(Encoding::DELTA_BYTE_ARRAY, &[&valid, &invalid]), None);
        assert_eq!(count_values(Encoding::DELTA_LENGTH_BYTE_ARRAY, &[&invalid]), None);
    }
}
