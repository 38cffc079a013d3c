//! Bounds that are byte strings, and the keys that stand for them.

use std::ops::Range;

use arrow_buffer::ArrowNativeType;
use parqtune_compare::prefix_key;

use crate::bounds::{LANES, lanes};

/// The minimums or the maximums, laid out as in an Arrow array, which can so be copied in bulk.
#[derive(Clone, Debug, Default)]
pub(crate) struct Side {
    data: Vec<u8>,
    /// Where each starts in `data`, and where the last one ends.
    starts: Vec<usize>,
    is_known: Vec<bool>,
}

impl Side {
    fn with_capacity(count: usize) -> Self {
        let mut starts = Vec::with_capacity(count + 1);
        starts.push(0);
        Self { data: Vec::with_capacity(24 * count), starts, is_known: Vec::with_capacity(count) }
    }

    #[inline]
    fn get(&self, at: usize) -> Option<&[u8]> {
        self.is_known[at].then(|| &self.data[self.starts[at]..self.starts[at + 1]])
    }

    #[inline(always)]
    pub fn push(&mut self, bound: Option<&[u8]>) {
        // Two overlapping moves for short strings measured 7% slower.
        self.data.extend_from_slice(bound.unwrap_or_default());
        self.starts.push(self.data.len());
        self.is_known.push(bound.is_some());
    }

    /// Adds the strings between each of `offsets` in `data` and the next.
    #[inline(always)]
    pub fn extend(&mut self, data: &[u8], offsets: &[impl ArrowNativeType]) {
        let [first, last] = [0, offsets.len() - 1].map(|at| offsets[at].as_usize());
        let base = self.data.len();
        self.data.extend_from_slice(&data[first..last]);
        self.starts.extend(offsets[1..].iter().map(|end| end.as_usize() - first + base));
        self.is_known.resize(self.starts.len() - 1, true);
    }

    /// How many of the leading bytes of `model` every known string starts with.
    #[inline(always)]
    fn shared_with(&self, model: &[u8]) -> usize {
        let all = self.starts.array_windows().map(|&[start, end]| start..end);
        if self.is_known.iter().fold(true, |all, known| all & known) {
            return self.shared_by(all, model);
        }
        let known = all.zip(&self.is_known).filter(|(_, known)| **known);
        self.shared_by(known.map(|(string, _)| string), model)
    }

    /// Compares sixteen bytes at a time, over all `strings` at once.
    #[inline(always)]
    fn shared_by(
        &self,
        strings: impl Iterator<Item = Range<usize>> + Clone,
        model: &[u8],
    ) -> usize {
        let shortest =
            strings.clone().fold(model.len(), |least, string| least.min(string.end - string.start));
        let mut len = 0;
        for part in model[..shortest].chunks(16) {
            let (data, mut padded) = (self.data.get(len..).unwrap_or_default(), [0; 16]);
            padded[..part.len()].copy_from_slice(part);
            let word = |start: usize| {
                u128::from_le_bytes(data[start..start + 16].try_into().expect("sixteen bytes"))
            };
            let model = u128::from_le_bytes(padded);
            let differing =
                strings.clone().fold(0, |bits, string| bits | (word(string.start) ^ model));
            len += differing.trailing_zeros() as usize / 8;
            if differing != 0 {
                break;
            }
        }
        len.min(shortest)
    }

    /// Makes the `string_key` of what follows `skipped` bytes in each string from `first` on, with no
    /// branch on its length. Returns the lanes whose strings are unknown.
    #[inline(always)]
    fn fill_keys(&self, first: usize, skipped: usize, keys: &mut [u64; LANES]) -> u64 {
        let (data, mut unknown) = (self.data.get(skipped..).unwrap_or_default(), 0);
        let strings = self.starts[first..].array_windows().zip(&self.is_known[first..]);
        for (lane, (key, (&[start, end], &is_known))) in keys.iter_mut().zip(strings).enumerate() {
            if is_known {
                let len = (end - start - skipped).min(8);
                let leading = prefix_key(&data[start..start + 8]);
                *key = leading & !(u64::MAX >> (8 * len.min(7))) | len as u64;
            } else {
                unknown |= 1 << lane;
            }
        }
        unknown
    }
}

/// The whole bounds of a byte domain, for when their keys tie with an edge's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Strings {
    /// The minimums and the maximums.
    pub sides: [Side; 2],
    /// The leading bytes that all bounds share. Keys start after them.
    shared: Vec<u8>,
}

impl Strings {
    pub fn with_capacity(container_count: usize) -> Self {
        Self { sides: [(); 2].map(|()| Side::with_capacity(container_count)), shared: Vec::new() }
    }

    #[inline]
    pub fn of(&self, container: usize) -> [Option<&[u8]>; 2] {
        self.sides.each_ref().map(|side| side.get(container))
    }

    pub fn shared(&self) -> &[u8] {
        &self.shared
    }

    #[inline(always)]
    pub fn push(&mut self, [min, max]: [Option<&[u8]>; 2]) {
        self.sides[0].push(min);
        self.sides[1].push(max);
    }

    #[inline(always)]
    pub fn find_shared(&mut self) {
        // Each read takes as many, whatever is left of the string.
        self.sides.iter_mut().for_each(|side| side.data.extend([0; 16]));
        let containers = 0..self.sides[0].is_known.len();
        let mut shared = containers.flat_map(|at| self.of(at)).flatten().next().unwrap_or_default();
        for side in &self.sides {
            shared = &shared[..side.shared_with(shared)];
        }
        self.shared = shared.to_vec();
    }

    /// Makes the keys of the block that starts at `first`, and returns the lanes that lack one.
    #[inline(always)]
    pub fn fill_keys(
        &mut self,
        first: usize,
        mins: &mut [u64; LANES],
        maxes: &mut [u64; LANES],
    ) -> u64 {
        let ([low, high], skipped) = (&self.sides, self.shared.len());
        let mut open_ended =
            low.fill_keys(first, skipped, mins) | high.fill_keys(first, skipped, maxes);
        let present = u64::MAX >> LANES.saturating_sub(low.is_known.len() - first);
        let doubtful =
            (0..LANES).fold(0, |bits, lane| bits | u64::from(mins[lane] >= maxes[lane]) << lane);
        for lane in lanes(doubtful & present & !open_ended) {
            if matches!(self.of(first + lane), [min, max] if min > max) {
                self.sides.iter_mut().for_each(|side| side.is_known[first + lane] = false);
                open_ended |= 1 << lane;
            }
        }
        open_ended
    }
}

/// Seven bytes and then the length up to eight. A key whose length is below eight is the whole string.
#[inline]
pub(crate) fn string_key(bytes: &[u8]) -> u64 {
    prefix_key(bytes) & !0xff | bytes.len().min(8) as u64
}
