//! Numbers distinct values in the order in which they first appear.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// Whether a dictionary is on course to hold at most half of `total` values, after `seen` of them.
///
/// Draws from `total / 2` equally likely values give about this many distinct ones, so a column of
/// unique values is given up on within a few thousand.
pub(crate) fn dictionary_pays(distinct: usize, seen: usize, total: usize) -> bool {
    const NOISE: usize = 64;
    distinct <= seen * total / (seen + total).max(1) + NOISE
}

/// The caller keeps the values. This holds their hashes and numbers.
#[derive(Default)]
pub(crate) struct Distinct(HashTable<(u32, u32)>);

#[inline(always)]
pub(crate) fn hash_bytes(bytes: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(bytes) as u32
}

#[inline(always)]
pub(crate) fn hash_word(word: u64) -> u32 {
    let product = u128::from(word) * 0x9E37_79B9_7F4A_7C15;
    (product >> 64) as u32 ^ (product >> 32) as u32
}

/// The table takes a position from the low bits, and a tag from the top ones.
#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Distinct {
    pub fn with_capacity(count: usize) -> Self {
        Self(HashTable::with_capacity(count))
    }

    /// The number of a value with `hash`, or 0.
    #[inline(always)]
    pub fn guess(&self, hash: u32) -> usize {
        self.0
            .find(spread(hash), |&(known, _)| known == hash)
            .map_or(0, |&(_, number)| number as usize)
    }

    /// The number of the value with `hash` that `is_same` accepts, or else the next free number.
    #[inline(always)]
    pub fn number(&mut self, hash: u32, is_same: impl Fn(usize) -> bool) -> usize {
        let next = self.0.len();
        let is_it = |&(known, number): &(u32, u32)| known == hash && is_same(number as usize);
        match self.0.entry(spread(hash), is_it, |&(known, _)| spread(known)) {
            Entry::Occupied(known) => known.get().1 as usize,
            Entry::Vacant(free) => {
                free.insert((hash, next as u32));
                next
            }
        }
    }
}
