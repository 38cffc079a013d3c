//! Encodes levels and dictionary codes in the hybrid of repeated and bit-packed runs.

use fearless_simd::{Level, dispatch};
use parqtune_dataset::thrift::push_varint;

/// The bits that hold every value up to `largest`.
pub fn bit_width(largest: u32) -> usize {
    (u32::BITS - largest.leading_zeros()) as usize
}

/// Appends `values`, none of which may have more than `width` bits. `width` is from 1 to 32.
pub fn encode_runs(values: &[u32], width: usize, out: &mut Vec<u8>) {
    encode_with(Level::new(), values, width, out);
}

fn encode_with(level: Level, values: &[u32], width: usize, out: &mut Vec<u8>) {
    // A shorter repeat saves less than its header and that of the packed run after it.
    let least_repeats = (32 / width).max(8);
    let (mut written, mut at) = (0, 0);
    while let Some(found) = dispatch!(level, _simd => first_constant_group(&values[at..])) {
        at += found;
        let len = dispatch!(level, _simd => repeats(&values[at..]));
        if len < least_repeats && (at > written || at + len < values.len()) {
            at += 8;
            continue;
        }
        pack(level, &values[written..at], width, out);
        push_varint(out, (len as u64) << 1);
        out.extend_from_slice(&values[at].to_le_bytes()[..width.div_ceil(8)]);
        at += len;
        written = at;
    }
    pack(level, &values[written..], width, out);
}

#[inline(always)]
fn is_all(group: &[u32; 8], value: u32) -> bool {
    group.iter().fold(0, |differences, other| differences | (other ^ value)) == 0
}

/// A packed run holds whole groups of eight, so a repeat can start only where a group does.
#[inline(always)]
fn first_constant_group(values: &[u32]) -> Option<usize> {
    values.as_chunks::<8>().0.iter().position(|group| is_all(group, group[0])).map(|at| 8 * at)
}

#[inline(always)]
fn repeats(values: &[u32]) -> usize {
    let groups = values.as_chunks::<8>().0.iter();
    let len = 8 * groups.take_while(|group| is_all(group, values[0])).count();
    len + values[len..].iter().take_while(|&&value| value == values[0]).count()
}

fn pack(level: Level, values: &[u32], width: usize, out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    let group_count = values.len().div_ceil(8);
    push_varint(out, (group_count as u64) << 1 | 1);
    let start = out.len();
    out.resize(start + group_count * width + SLACK_BYTES, 0);
    let ((groups, rest), mut last) = (values.as_chunks::<8>(), [0; 8]);
    last[..rest.len()].copy_from_slice(rest);
    for (groups, start) in
        [(groups, start), (&[last][..rest.len().min(1)], start + groups.len() * width)]
    {
        let out = &mut out[start..];
        macro_rules! widths {
            ($($width:literal)*) => {
                match width {
                    $($width => dispatch!(level, _simd => pack_groups::<$width>(groups, out)),)*
                    _ => unreachable!("codes and levels have 1 to 32 bits"),
                }
            };
        }
        widths!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
    }
    out.truncate(out.len() - SLACK_BYTES);
}

/// Each group is stored as whole words, and the next group overwrites the excess.
const SLACK_BYTES: usize = 8;

#[inline(always)]
fn pack_groups<const WIDTH: usize>(groups: &[[u32; 8]], out: &mut [u8]) {
    for (index, group) in groups.iter().enumerate() {
        let mut words = [0u64; 5];
        for (at, &value) in group.iter().enumerate() {
            let (word, shift) = (at * WIDTH / 64, at * WIDTH % 64);
            words[word] |= u64::from(value) << shift;
            if shift + WIDTH > 64 {
                words[word + 1] |= u64::from(value) >> (64 - shift);
            }
        }
        let slots = out[index * WIDTH..][..WIDTH.next_multiple_of(8)].as_chunks_mut().0;
        slots.iter_mut().zip(words).for_each(|(slot, word)| *slot = word.to_le_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Runs;

    #[test]
    fn every_width_and_mix_of_runs_decodes_to_the_same_values() {
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (width, mut values) = (rng.usize(1..=32), Vec::new());
            for _ in 0..rng.usize(..40) {
                let len = [1, 1, 1, rng.usize(..70)][rng.usize(..4)];
                values.extend(std::iter::repeat_n(rng.u32(..) >> (32 - width), len));
            }
            let [fast, portable] = [Level::new(), Level::baseline()].map(|level| {
                let mut bytes = Vec::new();
                encode_with(level, &values, width, &mut bytes);
                bytes
            });
            assert_eq!(fast, portable, "seed {seed}");
            let mut decoded = vec![0; values.len()];
            Runs::parse(fast.into(), width, values.len()).unwrap().unpack(0, &mut decoded);
            assert_eq!(decoded, values, "seed {seed}");
        }
    }

    #[test]
    fn a_long_repeat_takes_a_few_bytes() {
        let mut bytes = Vec::new();
        encode_runs(&[5; 1000], 3, &mut bytes);
        assert_eq!(bytes, [0xd0, 0x0f, 5]);
    }
}
