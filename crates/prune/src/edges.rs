//! The kernel: where 64 containers' bounds lie among a sorted list of edges.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use crate::bounds::{Block, LANES};

/// Up to this many edges are each compared with every bound; more are searched.
/// Re-derive it with `prune/in-16`.
pub(crate) const MAX_COMPARED_EDGES: usize = 10;

/// One bit for each container of a block.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sides {
    /// An odd number of edges is at or below the minimum.
    pub odd: u64,
    /// An edge is above the minimum and at or below the maximum.
    pub crossed: u64,
    /// A bound's key equals that of an edge, and neither is a whole string.
    pub tied: u64,
}

/// Finds a key's rank among many edges from its top bits and a few branch-free steps.
#[derive(Clone, Debug, Default)]
pub(crate) struct EdgeTable {
    first: u64,
    shift: u32,
    /// For each slot of keys, how many edges lie in earlier slots. Empty if there are few edges.
    ranks: Vec<u32>,
    /// The edges, padded with the largest key to a power of two that no step passes.
    padded: Vec<u64>,
    /// The first step of a search, which is more than half the edges of the fullest slot.
    step: usize,
}

impl EdgeTable {
    pub fn new(edges: &[u64]) -> Self {
        if edges.len() <= MAX_COMPARED_EDGES {
            return Self::default();
        }
        let (first, span) = (edges[0], edges[edges.len() - 1] - edges[0]);
        let shift = (64 - span.leading_zeros()).saturating_sub(edges.len().ilog2() + 3);
        let mut ranks = vec![0u32; (span >> shift) as usize + 1];
        edges.iter().for_each(|edge| ranks[((edge - first) >> shift) as usize] += 1);
        let step = 1 << ranks.iter().max().map_or(0, |fullest| fullest.ilog2());
        let mut total = 0;
        ranks.iter_mut().for_each(|rank| total += std::mem::replace(rank, total));
        let mut padded = edges.to_vec();
        padded.resize((edges.len() + 2 * step).next_power_of_two(), u64::MAX);
        Self { first, shift, ranks, padded, step }
    }

    /// How many edges are at or below each of `keys`. For the largest key it may say more.
    #[inline(always)]
    pub fn ranks(&self, keys: &[u64; 8]) -> [usize; 8] {
        let (last_slot, mask) = (self.ranks.len() - 1, self.padded.len() - 1);
        let (slots, padded) = (&self.ranks[..=last_slot], &self.padded[..=mask]);
        let mut ranks = [0; 8];
        for (rank, key) in ranks.iter_mut().zip(keys) {
            *rank = slots[((key.saturating_sub(self.first) >> self.shift) as usize).min(last_slot)]
                as usize;
        }
        let mut step = self.step;
        while step > 0 {
            for (rank, &key) in ranks.iter_mut().zip(keys) {
                *rank = select_unpredictable(
                    padded[(*rank + step - 1) & mask] <= key,
                    *rank + step,
                    *rank,
                );
            }
            step /= 2;
        }
        ranks
    }
}

/// Whether a string key may stand for more than one string.
#[inline(always)]
fn is_partial(key: u64) -> bool {
    key & 0xff == 8
}

#[inline(always)]
pub(crate) fn sides<S: Simd, const STRINGS: bool>(
    simd: S,
    edges: &[u64],
    table: &EdgeTable,
    block: &Block,
    [mins, maxes]: &[[u64; LANES]; 2],
) -> Sides {
    let passed = edges.partition_point(|&edge| edge < block.least);
    let within = edges[passed..]
        .iter()
        .take(MAX_COMPARED_EDGES + 1)
        .take_while(|&&edge| edge <= block.greatest);
    if within.clone().count() > MAX_COMPARED_EDGES {
        return searched::<STRINGS>(edges, table, mins, maxes);
    }
    let mut sides = Sides { odd: (passed as u64 & 1).wrapping_neg(), ..Sides::default() };
    for &edge in within {
        let (min_past, max_past) = (at_least(simd, mins, edge), at_least(simd, maxes, edge));
        sides.odd ^= min_past;
        sides.crossed |= min_past ^ max_past;
        if STRINGS && is_partial(edge) {
            sides.tied |= min_past ^ at_least(simd, mins, edge + 1)
                | max_past ^ at_least(simd, maxes, edge + 1);
        }
    }
    sides
}

/// Not inlined, because with AVX-512 the compiler turns these loads into gathers, which are slower.
#[inline(never)]
fn searched<const STRINGS: bool>(
    edges: &[u64],
    table: &EdgeTable,
    mins: &[u64; LANES],
    maxes: &[u64; LANES],
) -> Sides {
    let mut sides = Sides::default();
    let (mask, eights) =
        (table.padded.len() - 1, mins.as_chunks().0.iter().zip(maxes.as_chunks::<8>().0));
    let padded = &table.padded[..=mask];
    for (mins, maxes) in eights.rev() {
        let ranks = table.ranks(mins);
        for lane in (0..8).rev() {
            let rank = ranks[lane].min(edges.len());
            let next = padded[rank & mask];
            sides.odd = 2 * sides.odd + (rank as u64 & 1);
            sides.crossed =
                2 * sides.crossed + u64::from((rank < edges.len()) & (next <= maxes[lane]));
            if STRINGS {
                let previous = padded[rank.wrapping_sub(1) & mask];
                let is_tied = (previous == mins[lane]) & is_partial(previous)
                    | (next == maxes[lane]) & is_partial(next);
                sides.tied = 2 * sides.tied + u64::from(is_tied);
            }
        }
    }
    sides
}

/// A bit for each of `keys` that is at or above `edge`.
#[inline(always)]
pub(crate) fn at_least<S: Simd>(simd: S, keys: &[u64; LANES], edge: u64) -> u64 {
    let edge = u64x8::splat(simd, edge);
    let mut below = 0;
    for (index, eight) in keys.as_chunks::<8>().0.iter().enumerate() {
        below |= u64x8::from_slice(simd, eight).simd_lt(edge).to_bitmask() << (8 * index);
    }
    !below
}
