//! The sort as rounds: pack some rows, order the words, and queue the rows that tie.
//!
//! Row numbers ascend within every tie, because each round is stable. That keeps the next round
//! stable too, and lets it read its columns front to back.

use std::ops::Range;

use fearless_simd::dispatch;
use parqtune_compare::pack::{Cursor, Packed, RowSet, number_rows, pack_into};
use parqtune_compare::{Keys, first_pair};

use crate::Threads;
use crate::words::{self, MAX_RANKED_WORDS};

/// Up to this many rows are sorted in one piece. Re-derive it with `sort/i64/random`.
pub(crate) const MAX_DIRECT_ROWS: usize = 1 << 16;

/// A tie this small is settled by comparing, which costs less than planning a round.
const MAX_COMPARED_ROWS: usize = 4;

/// Which rows a round sorts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// Every row of the keys. The output holds nothing yet.
    AllRows,
    /// The rows that the output lists, in ascending order.
    Listed,
}

impl Source {
    pub fn rows(self, order: &[u32]) -> RowSet<'_> {
        match self {
            Self::AllRows => RowSet::Range(0..order.len()),
            Self::Listed => RowSet::List(order),
        }
    }
}

/// A part of the output whose rows are equal before `cursor`.
pub(crate) struct Tie {
    pub positions: Range<usize>,
    pub cursor: Cursor,
}

/// One thread's working memory.
#[derive(Default)]
pub(crate) struct Scratch {
    buffer: Vec<u64>,
    counts: Vec<u32>,
    ties: Vec<Tie>,
}

impl Scratch {
    /// Room for `len` words, and as many spare ones.
    pub fn words(&mut self, len: usize) -> (&mut [u64], &mut [u64]) {
        if self.buffer.len() < 2 * len {
            // Freed first, so that the old and the new buffer never add up.
            self.buffer = Vec::new();
            self.buffer = vec![0; 2 * len];
        }
        self.buffer[..2 * len].split_at_mut(len)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sort<'a> {
    pub keys: &'a Keys,
    /// The low bits of each word, which hold the row's number.
    pub row_bits: u32,
    /// Whether the rows of each run are all null or all valid in the first key.
    pub nulls_are_apart: bool,
}

impl<'a> Sort<'a> {
    pub fn new(keys: &'a Keys) -> Self {
        Self {
            keys,
            row_bits: usize::BITS - keys.row_count().saturating_sub(1).leading_zeros(),
            nulls_are_apart: false,
        }
    }

    pub fn run(self, order: &mut [u32], mut source: Source, threads: Threads) {
        if order.len() <= MAX_DIRECT_ROWS {
            let scratch = &mut Scratch::default();
            if !self.sort_few(order, source, scratch) {
                self.round(
                    order,
                    source,
                    Tie { positions: 0..order.len(), cursor: Cursor::START },
                    scratch,
                );
            }
            return self.settle_ties(order, scratch);
        }
        let max_bucket_rows = MAX_DIRECT_ROWS.max(order.len() / (4 * threads.count()));
        let mut large = vec![Tie { positions: 0..order.len(), cursor: Cursor::START }];
        while let Some(Tie { positions, cursor }) = large.pop() {
            let part = &mut order[positions.clone()];
            for tie in self.partition(part, source, cursor, max_bucket_rows, threads) {
                let Range { start, end } = tie.positions;
                large
                    .push(Tie { positions: positions.start + start..positions.start + end, ..tie });
            }
            source = Source::Listed;
        }
    }

    /// Orders a few rows by their first digit as it is, which costs less than planning a packing.
    /// Returns false if that does not suit them.
    fn sort_few(self, order: &mut [u32], source: Source, scratch: &mut Scratch) -> bool {
        // With several keys, ties in the first are to be expected, and packing soon pays.
        let max_rows = if self.keys.key_count() == 1 { MAX_RANKED_WORDS } else { 24 };
        if !self.nulls_are_apart || !(2..=max_rows).contains(&order.len()) {
            return false;
        }
        let digits = &mut [0; MAX_RANKED_WORDS][..order.len()];
        let Some(is_whole) = self.keys.load_leading(&source.rows(order), digits) else {
            return false;
        };
        if !is_whole && digits[0] == digits[1] && digits[0] == digits[digits.len() - 1] {
            return false;
        }
        let (mut rows, mut tied) = ([0; MAX_RANKED_WORDS], [0u8; MAX_RANKED_WORDS]);
        match source {
            Source::AllRows => {
                rows[..order.len()].iter_mut().zip(0..).for_each(|(slot, row)| *slot = row)
            }
            Source::Listed => rows[..order.len()].copy_from_slice(order),
        }
        words::for_each_rank(self.keys.level(), digits, |at, rank| {
            order[rank + usize::from(tied[rank])] = rows[at];
            tied[rank] += 1;
        });
        for (start, &len) in
            tied[..order.len()].iter().enumerate().filter(|&(_, &len)| !is_whole && len > 1)
        {
            self.settle(
                &mut order[start..start + usize::from(len)],
                start,
                Cursor::START,
                &mut scratch.ties,
            );
        }
        true
    }

    /// Sorts the rows of a tie that starts at `offset` of the output, now or in a later round.
    fn settle(self, rows: &mut [u32], offset: usize, cursor: Cursor, queue: &mut Vec<Tie>) {
        if rows.len() <= MAX_COMPARED_ROWS {
            rows.sort_by(|&a, &b| cursor.compare(self.keys, a, b));
        } else {
            queue.push(Tie { positions: offset..offset + rows.len(), cursor });
        }
    }

    /// Sorts the words that `scratch` holds into `order`, and then whatever they leave tied.
    pub fn finish(self, order: &mut [u32], packed: Packed, scratch: &mut Scratch) {
        self.order_words(order, 0, packed, scratch);
        self.settle_ties(order, scratch);
    }

    fn settle_ties(self, order: &mut [u32], scratch: &mut Scratch) {
        while let Some(tie) = scratch.ties.pop() {
            self.round(order, Source::Listed, tie, scratch);
        }
    }

    fn round(self, order: &mut [u32], source: Source, tie: Tie, scratch: &mut Scratch) {
        let order = &mut order[tie.positions.clone()];
        let (words, digits) = scratch.words(order.len());
        let rows = source.rows(order);
        number_rows(self.keys.level(), &rows, words);
        let packed = pack_into(self.keys, &rows, tie.cursor, self.row_bits, words, digits);
        if packed.free_bits < 64 {
            self.order_words(order, tie.positions.start, packed, scratch);
        } else {
            self.sort_unpacked(order, source, packed);
        }
    }

    /// Sorts rows that no digit told apart: they are equal, or only a comparison orders them.
    pub fn sort_unpacked(self, order: &mut [u32], source: Source, packed: Packed) {
        if source == Source::AllRows {
            order.iter_mut().zip(0..).for_each(|(slot, row)| *slot = row);
        }
        if let Some(cursor) = packed.rest {
            order.sort_by(|&a, &b| cursor.compare(self.keys, a, b));
        }
    }

    /// Writes the rows of `words` to `order`.
    pub fn unpack(self, words: &[u64], order: &mut [u32]) {
        let mask = ((1u64 << self.row_bits) - 1) as u32;
        dispatch!(self.keys.level(), _simd => {
            order.iter_mut().zip(words).for_each(|(row, &word)| *row = word as u32 & mask);
        });
    }

    /// `order` starts at `offset` of the output that the queued ties refer to.
    fn order_words(self, order: &mut [u32], offset: usize, packed: Packed, scratch: &mut Scratch) {
        let (level, free_bits) = (self.keys.level(), packed.free_bits);
        let (words, spare) = scratch.buffer[..2 * order.len()].split_at_mut(order.len());
        words::sort(level, words, spare, free_bits, &mut scratch.counts);
        self.unpack(words, order);

        let Some(cursor) = packed.rest else { return };
        let ties = |a: u64, b: u64| (a ^ b) >> free_bits == 0;
        let mut end = 0;
        while let Some(at) = dispatch!(level, _simd => first_pair(&words[end..], ties)) {
            let start = end + at;
            let last =
                dispatch!(level, _simd => first_pair(&words[start + 1..], |a, b| !ties(a, b)));
            end = last.map_or(words.len(), |last| start + last + 2);
            self.settle(&mut order[start..end], offset + start, cursor, &mut scratch.ties);
        }
    }
}
