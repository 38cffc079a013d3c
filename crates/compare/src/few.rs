//! A small set of wide digits, such as the first bytes of a few labels. Their ranks need only a few
//! bits, which leaves room for later keys and lets the rows be counted and not sorted.

use fearless_simd::{Level, dispatch};

use crate::field::Span;

/// An open-addressing table that is at most a quarter full. Chosen digits can lengthen a probe, but
/// never beyond the set's size.
#[derive(Debug)]
pub(crate) struct Few {
    digits: Vec<u64>,
    /// Empty slots hold the first digit, which never probes: it is in its home slot.
    slots: Vec<u64>,
    /// The rank of each slot's digit, once they are ranked.
    ranks: Vec<u16>,
}

#[inline(always)]
fn home(digit: u64, mask: usize) -> usize {
    ((digit ^ (digit >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 53) as usize & mask
}

impl Few {
    /// A set of the first digit, if the first few repeat and are too wide to count as they are.
    pub fn if_promising(level: Level, digits: &[u64]) -> Option<Self> {
        const COUNTABLE: u64 = 1 << 12;
        let sample: &[u64; 32] = digits.first_chunk()?;
        let (head, tail) = sample.split_at(16);
        let repeats = dispatch!(level, _simd => {
            head.iter().map(|a| tail.iter().map(|b| u64::from(a == b)).sum::<u64>()).sum::<u64>()
        });
        if repeats < 2
            || Some(Span::of(level, sample)).is_some_and(|span| span.max - span.min < COUNTABLE)
        {
            return None;
        }
        let slots = vec![digits[0]; (2 * digits.len()).next_power_of_two().min(2048)];
        Some(Self { digits: vec![digits[0]], slots, ranks: Vec::new() })
    }

    pub fn digits(&self) -> &[u64] {
        &self.digits
    }

    /// The slot that has `digit`, or the empty one where it belongs.
    fn find(&self, digit: u64) -> usize {
        let (first, mask) = (self.digits[0], self.slots.len() - 1);
        let mut slot = home(digit, mask);
        while self.slots[slot] != digit && (self.slots[slot] != first || slot == home(first, mask))
        {
            slot = (slot + 1) & mask;
        }
        slot
    }

    /// Adds `digits`, or returns false once they are too many.
    pub fn insert(&mut self, mut digits: &[u64]) -> bool {
        let mask = self.slots.len() - 1;
        loop {
            let slots = &self.slots[..=mask];
            // Nearly all digits are known, so eight share one branch.
            while let Some((eight, rest)) = digits.split_first_chunk::<8>()
                && eight.iter().fold(0, |bits, &digit| bits | (slots[home(digit, mask)] ^ digit))
                    == 0
            {
                digits = rest;
            }
            let Some(at) = digits.iter().position(|&digit| slots[home(digit, mask)] != digit)
            else {
                return true;
            };
            let (digit, slot) = (digits[at], self.find(digits[at]));
            if self.slots[slot] != digit {
                if self.digits.len() > mask / 4 {
                    return false;
                }
                self.slots[slot] = digit;
                self.digits.push(digit);
            }
            digits = &digits[at + 1..];
        }
    }

    pub fn ranked(mut self) -> Self {
        let (mut sorted, mut ranks) = (self.digits.clone(), vec![0; self.slots.len()]);
        sorted.sort_unstable();
        sorted.into_iter().zip(0..).for_each(|(digit, rank)| ranks[self.find(digit)] = rank);
        self.ranks = ranks;
        self
    }

    /// Gives the rank of any digit that is in the set.
    #[inline(always)]
    pub fn ranker(&self) -> impl Fn(u64) -> u64 {
        let mask = self.slots.len() - 1;
        let (slots, ranks) = (&self.slots[..=mask], &self.ranks[..=mask]);
        #[inline(always)]
        move |digit| {
            let slot = home(digit, mask);
            ranks[if slots[slot] == digit { slot } else { self.find(digit) & mask }].into()
        }
    }
}
