//! DELTA_BINARY_PACKED streams: a header, then blocks of bit-packed differences.

use fearless_simd::Level;
use parqtune_dataset::thrift::{Reader, push_int, push_varint};

use crate::unpack::unpack;

/// The block layout of parquet-java, which every reader accepts.
const BLOCK_VALUES: usize = 128;
const MINIBLOCK_COUNT: usize = 4;
const MINIBLOCK_VALUES: usize = BLOCK_VALUES / MINIBLOCK_COUNT;

/// The number of values that the decoder unpacks at a time. A multiple of 8.
const BATCH_VALUES: usize = 256;

/// Appends `values`, which are signed integers of `BITS` bits. Differences wrap in `BITS` bits,
/// because most readers refuse a miniblock that is wider than the column's type.
pub(crate) fn encode_deltas<const BITS: u32>(
    mut values: impl ExactSizeIterator<Item = i64>,
    out: &mut Vec<u8>,
) {
    push_varint(out, BLOCK_VALUES as u64);
    push_varint(out, MINIBLOCK_COUNT as u64);
    push_varint(out, values.len() as u64);
    let mut previous = values.next().unwrap_or(0);
    push_int(out, previous);

    let unused_bits = i64::BITS - BITS;
    while values.len() > 0 {
        let delta_count = values.len().min(BLOCK_VALUES);
        let mut deltas = [0; BLOCK_VALUES];
        let mut min_delta = i64::MAX;
        for (delta, value) in deltas.iter_mut().zip(&mut values) {
            *delta = value.wrapping_sub(previous) << unused_bits >> unused_bits;
            min_delta = min_delta.min(*delta);
            previous = value;
        }
        // The padding of the last miniblock becomes zeros.
        deltas[delta_count..].fill(min_delta);
        let offsets = deltas.map(|delta| delta.wrapping_sub(min_delta).cast_unsigned());

        push_int(out, min_delta);
        let widths_start = out.len();
        out.extend([0; MINIBLOCK_COUNT]);
        for (index, miniblock) in offsets.as_chunks().0.iter().enumerate() {
            out[widths_start + index] = pack_miniblock(miniblock, out);
        }
    }
}

/// Appends `values` at the smallest bit width that holds them, and returns that width.
fn pack_miniblock(values: &[u64; MINIBLOCK_VALUES], out: &mut Vec<u8>) -> u8 {
    let width = u64::BITS - values.iter().fold(0, |bits, value| bits | value).leading_zeros();
    let mut buffer = 0u128;
    let mut bit_count = 0;
    for &value in values {
        buffer |= u128::from(value) << bit_count;
        bit_count += width;
        if bit_count >= u64::BITS {
            out.extend((buffer as u64).to_le_bytes());
            buffer >>= u64::BITS;
            bit_count -= u64::BITS;
        }
    }
    out.extend_from_slice(&buffer.to_le_bytes()[..bit_count as usize / 8]);
    width as u8
}

/// Decodes the first `value_count` values of the stream at the start of `reader`, passes them to
/// `consume` in batches, and leaves `reader` after the stream. Returns `None` if the stream is
/// malformed or has fewer values.
///
/// Sums wrap in 64 bits. Their low halves are right for an INT32 column whether its writer wrapped
/// differences in 32 bits or, as DuckDB does, used 33.
pub(crate) fn decode_deltas(
    reader: &mut Reader,
    value_count: usize,
    mut consume: impl FnMut(&[i64]),
) -> Option<()> {
    let block_values = usize::try_from(reader.varint()?).ok()?;
    let miniblock_count = usize::try_from(reader.varint()?).ok()?;
    let declared_count = usize::try_from(reader.varint()?).ok()?;
    let mut previous = reader.int()?;
    let miniblock_values = block_values.checked_div(miniblock_count)?;
    if declared_count < value_count || miniblock_values == 0 || miniblock_values % 8 != 0 {
        return None;
    }
    if value_count > 0 {
        consume(&[previous]);
    }

    let level = Level::new();
    let mut narrow_offsets = [0; BATCH_VALUES];
    let mut values = [0; BATCH_VALUES];
    let mut position = 1;
    while position < declared_count {
        let min_delta = reader.int()?;
        for &width in reader.0.split_off(..miniblock_count)? {
            // Unused miniblocks have no data, and their widths are arbitrary.
            if position >= declared_count {
                break;
            }
            let width = usize::from(width);
            let padded_bytes = (miniblock_values / 8).checked_mul(width)?;
            let stored_count = miniblock_values.min(declared_count - position);
            // Some writers omit the padding of the last miniblock.
            if width > 64 || reader.0.len() < stored_count.checked_mul(width)?.div_ceil(8) {
                return None;
            }
            let requested_count = stored_count.min(value_count.saturating_sub(position));
            for first in (0..requested_count).step_by(BATCH_VALUES) {
                let batch = &mut values[..BATCH_VALUES.min(requested_count - first)];
                let mut accumulate = |offset: i64| {
                    previous = previous.wrapping_add(min_delta).wrapping_add(offset);
                    previous
                };
                if width <= 32 {
                    let offsets = &mut narrow_offsets[..batch.len()];
                    unpack(level, reader.0, width, first, offsets);
                    for (value, &offset) in batch.iter_mut().zip(&*offsets) {
                        *value = accumulate(offset.into());
                    }
                } else {
                    for (value, index) in batch.iter_mut().zip(first..) {
                        *value = accumulate(read_wide_value(reader.0, width, index));
                    }
                }
                consume(batch);
            }
            reader.0 = reader.0.get(padded_bytes..).unwrap_or_default();
            position += stored_count;
        }
    }
    Some(())
}

/// Returns the bit-packed value at `index`, for a `width` of up to 64 bits.
#[inline(always)]
fn read_wide_value(bytes: &[u8], width: usize, index: usize) -> i64 {
    let tail = &bytes[index * width / 8..];
    let word = match tail.first_chunk() {
        Some(word) => u128::from_le_bytes(*word),
        None => tail.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
    };
    ((word >> (index * width % 8)) as u64 & (u64::MAX >> (64 - width))).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode_all(stream: &[u8], value_count: usize) -> Option<Vec<i64>> {
        let mut values = Vec::new();
        decode_deltas(&mut Reader(stream), value_count, |batch| values.extend(batch))?;
        Some(values)
    }

    #[test]
    fn int32_miniblocks_are_at_most_32_bits_wide() {
        let values = [i32::MIN, i32::MAX, i32::MIN, 0, i32::MAX].map(i64::from);
        let mut stream = Vec::new();
        encode_deltas::<32>(values.into_iter(), &mut stream);
        let mut reader = Reader(&stream);
        for _header_field_or_min_delta in 0..5 {
            reader.varint().unwrap();
        }
        assert_eq!(reader.0[..MINIBLOCK_COUNT], [32, 0, 0, 0]);
    }

    #[test]
    fn the_last_miniblock_needs_no_padding_but_all_of_its_values() {
        // Three deltas, of 8 bits and of 40 bits.
        for (largest, width_bytes) in [(255, 1), ((1 << 40) - 1, 5)] {
            let values = [0, 0, largest, largest + 1];
            let mut stream = Vec::new();
            encode_deltas::<64>(values.into_iter(), &mut stream);
            stream.truncate(stream.len() - (MINIBLOCK_VALUES - 3) * width_bytes);
            assert_eq!(decode_all(&stream, 4).unwrap(), values);
            assert_eq!(decode_all(&stream, 2).unwrap(), values[..2]);
            assert_eq!(decode_all(&stream, 5), None);
            assert_eq!(decode_all(&stream[..stream.len() - 1], 4), None);
        }
    }
}
