//! Sorts packed words that fit in cache.
//!
//! One or two counting passes order the words by enough top bits that few still collide, and the
//! collisions are repaired where a vector scan finds a descent. Each level of repair consumes at
//! least six bits of the word, which bounds both the work and the recursion.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i64x8};
use parqtune_compare::first_pair;
use parqtune_compare::pack::Span;

const MAX_INSERTED_WORDS: usize = 4;

/// Up to this many words, counting each one's rank beats clearing and summing histograms.
/// Re-derive it, like the next two, with the small sizes of `sort/i64/random`.
pub(crate) const MAX_RANKED_WORDS: usize = 112;

/// A wider pass scatters to more cache lines than L1 and the store buffers can hold.
const MAX_PASS_BITS: u32 = 11;

/// Bits beyond log2(n) that the passes order. Each one halves the collisions left to repair.
const SPARE_BITS: u32 = 5;

const SIGN: u64 = 1 << 63;

/// Sorts `words`, whose low `free_bits` hold distinct numbers in ascending order.
/// `spare` is as long as `words`.
pub(crate) fn sort(
    level: Level,
    words: &mut [u64],
    spare: &mut [u64],
    free_bits: u32,
    counts: &mut Vec<u32>,
) {
    if words.len() <= MAX_INSERTED_WORDS {
        return words.sort_unstable();
    }
    if words.len() <= MAX_RANKED_WORDS {
        return sort_by_rank(level, words, spare);
    }
    let span = Span::of(level, words);
    let base = span.min >> free_bits << free_bits;
    let key_bits = 64 - ((span.max - base) >> free_bits).leading_zeros();
    if key_bits == 0 {
        return;
    }
    let size_bits = words.len().ilog2();
    let sorted_bits = key_bits.min(size_bits + SPARE_BITS).min(2 * MAX_PASS_BITS);
    let shift = free_bits + key_bits - sorted_bits;
    if sorted_bits <= MAX_PASS_BITS.min(size_bits - 2) {
        let pass = Pass { base, shift, bits: sorted_bits };
        dispatch!(level, _simd => pass.distribute(words, spare, counts));
        words.copy_from_slice(spare);
    } else {
        let low = Pass { base, shift, bits: sorted_bits / 2 };
        let high = Pass { base, shift: shift + low.bits, bits: sorted_bits - low.bits };
        dispatch!(level, _simd => two_passes(low, high, words, spare, counts));
    }
    if sorted_bits == key_bits {
        return;
    }

    let prefix = |word: u64| (word - base) >> shift;
    let mut done = 0;
    while let Some(at) = dispatch!(level, _simd => first_pair(&words[done..], |a, b| a > b)) {
        let at = done + at;
        let collides = |word: &&u64| prefix(**word) == prefix(words[at]);
        let start = at - words[done..at].iter().rev().take_while(collides).count();
        done = at + 2 + words[at + 2..].iter().take_while(collides).count();
        if done - start == 2 {
            words.swap(at, at + 1);
        } else {
            sort(level, &mut words[start..done], &mut spare[start..done], free_bits, counts);
        }
    }
}

/// One stable counting pass over `bits` bits of the word.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub base: u64,
    pub shift: u32,
    pub bits: u32,
}

impl Pass {
    #[inline(always)]
    fn mask(self) -> usize {
        (1 << self.bits) - 1
    }

    #[inline(always)]
    fn bucket(self, word: u64) -> usize {
        ((word - self.base) >> self.shift) as usize & self.mask()
    }

    /// Moves `from` into `to` bucket by bucket, and leaves where each bucket ends in `counts`.
    ///
    /// With few buckets, neighbours often share one and wait for each other's counter. So the
    /// quarters of `from` are walked side by side, each with its own counters.
    #[inline(always)]
    pub fn distribute(self, from: &[u64], to: &mut [u64], counts: &mut Vec<u32>) {
        const WAYS: usize = 4;
        counts.clear();
        counts.resize(WAYS << self.bits, 0);
        let by_bucket = &mut counts.as_chunks_mut::<WAYS>().0[..=self.mask()];
        let len = from.len() / WAYS;
        let quarters: [&[u64]; WAYS] = std::array::from_fn(|way| &from[way * len..][..len]);
        macro_rules! for_each_word {
            (|$word:ident, $count:ident| $body:expr) => {
                for at in 0..len {
                    for (way, $word) in quarters.map(|quarter| quarter[at]).into_iter().enumerate()
                    {
                        let $count = &mut by_bucket[self.bucket($word)][way];
                        $body;
                    }
                }
                for &$word in &from[WAYS * len..] {
                    let $count = &mut by_bucket[self.bucket($word)][WAYS - 1];
                    $body;
                }
            };
        }
        for_each_word!(|word, count| *count += 1);
        to_starts(by_bucket.as_flattened_mut());
        for_each_word!(|word, place| to[std::mem::replace(place, *place + 1) as usize] = word);
        (0..=self.mask()).for_each(|bucket| counts[bucket] = counts[WAYS * bucket + WAYS - 1]);
        counts.truncate(1 << self.bits);
    }

    /// Loading a group of words before storing any measured 40% slower than this plain loop.
    #[inline(always)]
    fn scatter(self, from: &[u64], to: &mut [u64], counts: &mut [u32]) {
        let counts = &mut counts[..=self.mask()];
        to_starts(counts);
        for &word in from {
            let place = &mut counts[self.bucket(word)];
            to[*place as usize] = word;
            *place += 1;
        }
    }
}

#[inline(always)]
fn to_starts(counts: &mut [u32]) {
    let mut total = 0;
    counts.iter_mut().for_each(|count| total += std::mem::replace(count, total));
}

#[inline(always)]
fn two_passes(low: Pass, high: Pass, words: &mut [u64], spare: &mut [u64], counts: &mut Vec<u32>) {
    counts.clear();
    counts.resize((1 << low.bits) + (1 << high.bits), 0);
    let (low_counts, high_counts) = counts.split_at_mut(1 << low.bits);
    let (low_counts, high_counts) =
        (&mut low_counts[..=low.mask()], &mut high_counts[..=high.mask()]);
    for &word in words.iter() {
        low_counts[low.bucket(word)] += 1;
        high_counts[high.bucket(word)] += 1;
    }
    low.scatter(words, spare, low_counts);
    high.scatter(spare, words, high_counts);
}

fn sort_by_rank(level: Level, words: &mut [u64], spare: &mut [u64]) {
    spare.copy_from_slice(words);
    for_each_rank(level, spare, |at, rank| words[rank] = spare[at]);
}

/// Tells `place` how many of at most [`MAX_RANKED_WORDS`] are smaller than each, in their order.
/// No branch depends on the data.
#[inline(always)]
pub(crate) fn for_each_rank(level: Level, words: &[u64], mut place: impl FnMut(usize, usize)) {
    dispatch!(level, simd => {
        // AVX2 compares only signed lanes.
        let mut signed = [0; MAX_RANKED_WORDS];
        signed.iter_mut().zip(words).for_each(|(lane, word)| *lane = (word ^ SIGN).cast_signed());
        for (group, start) in signed.as_chunks::<16>().0.iter().zip((0..words.len()).step_by(16)) {
            let lanes = [i64x8::from_slice(simd, &group[..8]), i64x8::from_slice(simd, &group[8..])];
            let (zero, minus_one) = (i64x8::splat(simd, 0), i64x8::splat(simd, -1));
            let mut ranks = [zero; 2];
            for &other in &signed[..words.len()] {
                let other = i64x8::splat(simd, other);
                ranks[0] -= other.simd_lt(lanes[0]).select(minus_one, zero);
                ranks[1] -= other.simd_lt(lanes[1]).select(minus_one, zero);
            }
            let mut places = [0; 16];
            ranks[0].store_slice(&mut places[..8]);
            ranks[1].store_slice(&mut places[8..]);
            (start..words.len()).zip(places).for_each(|(at, rank)| place(at, rank as usize));
        }
    });
}
