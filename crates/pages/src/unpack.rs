//! Bit-packed integers, least significant bit first, in groups of eight.

use fearless_simd::Level;

/// The value at `index`. Bits past the end of `bytes` read as zero.
#[inline(always)]
pub(crate) fn value_at(bytes: &[u8], width: usize, index: usize) -> u32 {
    let (start, shift) = (index * width / 8, index * width % 8);
    let word = match bytes.get(start..).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().skip(start).rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    (word >> shift & ((1 << width) - 1)) as u32
}

/// Fills `out` with the values from `first` on. `bytes` may go on past them, which is faster.
#[inline]
pub(crate) fn unpack(level: Level, bytes: &[u8], width: usize, first: usize, out: &mut [u32]) {
    let (head, groups) = out.split_at_mut((first.wrapping_neg() % 8).min(out.len()));
    let scalar = |out: &mut [u32], first: usize| {
        out.iter_mut().zip(first..).for_each(|(slot, at)| *slot = value_at(bytes, width, at))
    };
    scalar(head, first);
    let first = first + head.len();
    let done =
        vector::unpack(level, bytes.get(first / 8 * width..).unwrap_or_default(), width, groups);
    scalar(&mut groups[done..], first + done);
}

#[cfg(not(target_arch = "x86_64"))]
mod vector {
    pub fn unpack(_: fearless_simd::Level, _: &[u8], _: usize, _: &mut [u32]) -> usize {
        0
    }
}

#[cfg(target_arch = "x86_64")]
mod vector {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Level, u8x16, u32x8};

    /// A wider value, shifted by up to seven bits, does not fit a 32-bit lane.
    const MAX_WIDTH: usize = 25;

    /// Unpacks as many whole groups as it can, and returns how many values that is.
    #[inline]
    pub fn unpack(level: Level, bytes: &[u8], width: usize, out: &mut [u32]) -> usize {
        level
            .as_avx2()
            .filter(|_| width <= MAX_WIDTH)
            .map_or(0, |avx2| groups(avx2, bytes, width, out))
    }

    fearless_simd::kernel!(
        fn groups(avx2: Avx2, bytes: &[u8], width: usize, out: &mut [u32]) -> usize {
            // Each half of the vector gets the 16 bytes from which its four values start. A shuffle
            // then brings four bytes to each lane, and a shift and a mask leave the value.
            let (half, odd_bits) = (width / 2, 4 * (width as i32 % 2));
            let lane_bits = _mm256_mullo_epi32(
                _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3),
                _mm256_set1_epi32(width as i32),
            );
            let bits = _mm256_add_epi32(
                lane_bits,
                _mm256_set_m128i(_mm_set1_epi32(odd_bits), _mm_setzero_si128()),
            );
            let first_bytes =
                _mm256_mullo_epi32(_mm256_srli_epi32::<3>(bits), _mm256_set1_epi32(0x0101_0101));
            let shuffle = _mm256_add_epi32(first_bytes, _mm256_set1_epi32(0x0302_0100));
            let (shifts, mask) =
                (_mm256_and_si256(bits, _mm256_set1_epi32(7)), _mm256_set1_epi32((1 << width) - 1));
            // A window of fixed length leaves one bounds check in the loop. `min` changes no value,
            // and shows the compiler that both offsets lie within the window.
            let stride = width.min(MAX_WIDTH);
            let high_offset = half.min(MAX_WIDTH / 2);
            let mut remaining = bytes;
            let mut done = 0;
            for group in out.as_chunks_mut::<8>().0 {
                let Some(window) = remaining.first_chunk::<{ MAX_WIDTH / 2 + 16 }>() else {
                    break;
                };
                remaining = &remaining[stride..];
                let [low, high] = [0, high_offset]
                    .map(|offset| u8x16::from_slice(avx2, &window[offset..offset + 16]));
                let lanes = _mm256_shuffle_epi8(_mm256_set_m128i(high.into(), low.into()), shuffle);
                let values: u32x8<_> =
                    _mm256_and_si256(_mm256_srlv_epi32(lanes, shifts), mask).simd_into(avx2);
                values.store_slice(group);
                done += 8;
            }
            done
        }
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_and_offset_unpacks_as_bit_by_bit() {
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (width, first, len) = (rng.usize(..=32), rng.usize(..20), rng.usize(..100));
            let bytes: Vec<u8> =
                (0..((first + len) * width).div_ceil(8)).map(|_| rng.u8(..)).collect();
            let bit = |at: usize| u32::from(bytes[at / 8] >> (at % 8) & 1);
            let expected: Vec<u32> = (first..first + len)
                .map(|at| (0..width).map(|b| bit(at * width + b) << b).sum())
                .collect();
            for level in [Level::new(), Level::baseline()] {
                let mut out = vec![0; len];
                unpack(level, &bytes, width, first, &mut out);
                assert_eq!(out, expected, "seed {seed}");
            }
        }
    }
}
