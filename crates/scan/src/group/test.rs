//! Evaluates one term on encoded pages. With a dictionary, each entry is tested once, and then only
//! the codes are looked at.

use std::ops::Range;

use arrow_buffer::bit_chunk_iterator::BitChunks;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, Buffer};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use parqtune_dataset::Stored;
use parqtune_pages::{Page, Plain, Runs, Values, check_codes};
use parqtune_prune::{Term, Value};

use super::Result;
use super::gather::to_positions;
use super::pages::Pages;

/// With fewer active rows than one in this many, they are tested one by one.
const SPARSE: usize = 32;

/// The dictionary entries that pass.
pub(super) struct Codes {
    /// 1 or 0 for each entry.
    passes: Vec<u8>,
    /// From the first that passes to the last.
    span: Range<u32>,
    passing_count: usize,
}

impl Codes {
    pub fn is_empty(&self) -> bool {
        self.passing_count == 0
    }

    fn test(&self, runs: &Runs, values: Range<usize>) -> Result<BooleanBuffer> {
        const BLOCK: usize = 2048;
        let (mut words, mut block) = (vec![0u64; values.len().div_ceil(64)], [0; BLOCK]);
        let (first, width) = (self.span.start, self.span.len() as u32);
        let mask = self
            .passes
            .iter()
            .take(32)
            .rev()
            .fold(0u32, |mask, &passes| mask << 1 | u32::from(passes));
        for (words, start) in words.chunks_mut(BLOCK / 64).zip(values.clone().step_by(BLOCK)) {
            let len = BLOCK.min(values.end - start);
            runs.unpack(start, &mut block[..len]);
            block[len..len.next_multiple_of(64)].fill(0);
            check_codes(&block[..len], self.passes.len())?;
            dispatch!(Level::new(), simd => match self.passes.len() {
                _ if self.passing_count == self.span.len() => mark(simd, &block, words, |code| u8::from(code.wrapping_sub(first) < width)),
                ..=32 => mark(simd, &block, words, |code| (mask >> (code & 31) & 1) as u8),
                _ => look_up(&self.passes, &block, words),
            });
        }
        Ok(BooleanBuffer::new(Buffer::from_vec(words), 0, values.len()))
    }
}

#[inline(always)]
fn look_up(passes: &[u8], codes: &[u32], words: &mut [u64]) {
    for (word, codes) in words.iter_mut().zip(codes.as_chunks::<64>().0) {
        let byte = |eight: &[u32; 8]| {
            eight.iter().rev().fold(0, |bits, &code| 2 * bits + passes[code as usize])
        };
        *word = u64::from_ne_bytes(std::array::from_fn(|at| byte(&codes.as_chunks().0[at])));
    }
}

#[inline(always)]
fn mark<S: Simd>(simd: S, codes: &[u32], words: &mut [u64], passes: impl Fn(u32) -> u8) {
    for (word, codes) in words.iter_mut().zip(codes.as_chunks::<64>().0) {
        let mut bytes = [0; 64];
        bytes.iter_mut().zip(codes).for_each(|(byte, &code)| *byte = passes(code));
        *word =
            (!u8x64::from_slice(simd, &bytes).simd_eq(u8x64::splat(simd, 0)).to_bitmask()).to_le();
    }
}

/// One term's state within a row group.
#[derive(Default)]
pub(super) struct Tester {
    codes: Option<Codes>,
    tested_rows: usize,
    passing_rows: usize,
}

impl Tester {
    /// The share of rows that pass: as seen so far, or else as the dictionary suggests.
    pub fn passing_share(&self) -> f64 {
        match &self.codes {
            _ if self.tested_rows > 0 => self.passing_rows as f64 / self.tested_rows as f64,
            Some(codes) => codes.passing_count as f64 / codes.passes.len().max(1) as f64,
            None => 0.5,
        }
    }

    pub fn codes(&mut self, term: &Term, pages: &mut Pages) -> Result<&Codes> {
        if self.codes.is_none() {
            let dictionary = pages.dictionary(term.column())?;
            let bits = test_plain(
                term,
                pages.leaf(term.column()).stored,
                &dictionary,
                0..dictionary.count(),
            );
            let span = bits.set_indices_u32().next().unwrap_or(0)
                ..bits.set_indices_u32().last().map_or(0, |last| last + 1);
            self.codes = Some(Codes {
                passes: bits.iter().map(u8::from).collect(),
                span,
                passing_count: bits.count_set_bits(),
            });
        }
        Ok(self.codes.as_ref().expect("they were just made"))
    }

    /// Which rows of `window` pass. The answer is arbitrary for rows that are not `active`, and
    /// a page with no active row is not read.
    pub fn test(
        &mut self,
        term: &Term,
        pages: &mut Pages,
        window: &Range<usize>,
        active: &BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        // Where no dictionary entry passes, coded pages are not needed, which the loop finds out.
        if self.codes.as_ref().is_none_or(|codes| !codes.is_empty()) {
            pages.prefetch([term.column()].into_iter(), window, active)?;
        }
        let mut passing = BooleanBufferBuilder::new(window.len());
        while let Some(skipped) =
            active.slice(passing.len(), window.len() - passing.len()).set_indices().next()
        {
            passing.append_n(skipped, false);
            let row = window.start + passing.len();
            let place = pages.place(term.column(), row)?;
            let len = place.rows.end.min(window.end) - row;
            if place.located.is_coded()
                && !term.null_passes()
                && self.codes(term, pages)?.is_empty()
            {
                passing.append_n(len, false);
                continue;
            }
            let (page, first) = (pages.load(term.column(), &place)?, row - place.rows.start);
            passing.append_buffer(&self.test_page(
                term,
                pages,
                &page,
                first,
                &active.slice(passing.len(), len),
            )?);
        }
        passing.append_n(window.len() - passing.len(), false);
        let passing = passing.finish();
        self.tested_rows += active.count_set_bits();
        self.passing_rows += (&passing & active).count_set_bits();
        Ok(passing)
    }

    /// `active` covers the page's rows from `first` on.
    fn test_page(
        &mut self,
        term: &Term,
        pages: &mut Pages,
        page: &Page,
        first: usize,
        active: &BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        let stored = pages.leaf(term.column()).stored;
        let validity = page.validity.as_ref().map(|validity| validity.slice(first, active.len()));
        let start = page
            .validity
            .as_ref()
            .map_or(first, |validity| validity.slice(0, first).count_set_bits());
        let values =
            start..start + validity.as_ref().map_or(active.len(), BooleanBuffer::count_set_bits);
        let is_sparse = SPARSE * active.count_set_bits() < active.len() && !values.is_empty();
        let of_values = match (term.on_any_value(), &page.values) {
            (Some(passes), _) => BooleanBuffer::collect_bool(values.len(), |_| passes),
            _ if is_sparse => return self.test_rows(term, pages, page, first, active),
            (_, Values::Codes(runs)) => self.codes(term, pages)?.test(runs, values)?,
            (_, Values::Plain(plain)) => test_plain(term, stored, plain, values),
        };
        Ok(validity.map_or(of_values.clone(), |validity| {
            spread(&of_values, &validity, term.null_passes())
        }))
    }

    fn test_rows(
        &mut self,
        term: &Term,
        pages: &mut Pages,
        page: &Page,
        first: usize,
        active: &BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        let mut positions: Vec<u32> =
            active.set_indices_u32().map(|row| row + first as u32).collect();
        let validity = to_positions(page, &mut positions);
        let stored = pages.leaf(term.column()).stored;
        let of_values = match &page.values {
            Values::Plain(plain) => BooleanBuffer::collect_bool(positions.len(), |at| {
                passes(term, stored, plain.get(positions[at] as usize))
            }),
            Values::Codes(runs) => {
                runs.pick(&mut positions, &mut pages.scratch[0]);
                let codes = &self.codes(term, pages)?.passes;
                check_codes(&positions, codes.len())?;
                BooleanBuffer::collect_bool(positions.len(), |at| {
                    codes[positions[at] as usize] == 1
                })
            }
        };
        let of_rows = match validity {
            Some(valid) if term.null_passes() => &of_values | &!&valid,
            Some(valid) => &of_values & &valid,
            None => of_values,
        };
        Ok(spread(&of_rows, active, false))
    }
}

/// A bit for each bit of `places`: the next of `bits` where that is set, and `elsewhere` otherwise.
pub(super) fn spread(
    bits: &BooleanBuffer,
    places: &BooleanBuffer,
    elsewhere: bool,
) -> BooleanBuffer {
    let mut words = vec![0u64; places.len().div_ceil(64)];
    let mut taken = 0;
    for (word, mut places) in words.iter_mut().zip(places.bit_chunks().iter_padded()) {
        let count = places.count_ones() as usize;
        let mut next = BitChunks::new(bits.values(), bits.offset() + taken, count)
            .iter_padded()
            .next()
            .unwrap_or(0);
        taken += count;
        *word = if elsewhere { !places } else { 0 };
        while next != 0 {
            *word |= places.isolate_lowest_one() & (next & 1).wrapping_neg();
            (places, next) = (places & (places - 1), next >> 1);
        }
        *word = word.to_le();
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, places.len())
}

#[inline]
fn passes(term: &Term, stored: Stored, plain: &[u8]) -> bool {
    term.on_any_value()
        .unwrap_or_else(|| stored.value(plain).is_some_and(|value| term.passes(value)))
}

/// Which of the `values` of `plain` pass.
fn test_plain(term: &Term, stored: Stored, plain: &Plain, values: Range<usize>) -> BooleanBuffer {
    macro_rules! numbers {
        ($native:ty, $variant:ident) => {
            term.test(Level::new(), &plain.data().as_chunks().0[values], |bytes| {
                Value::$variant(<$native>::from_le_bytes(bytes).into())
            })
        };
    }
    match (stored, plain.width()) {
        (Stored::Boolean, _) => numbers!(u8, Int),
        (Stored::Signed, Some(4)) => numbers!(i32, Int),
        (Stored::Signed, Some(8)) => numbers!(i64, Int),
        (Stored::Unsigned, Some(4)) => numbers!(u32, UInt),
        (Stored::Unsigned, Some(8)) => numbers!(u64, UInt),
        (Stored::Float, Some(4)) => numbers!(f32, Float),
        (Stored::Float, Some(8)) => numbers!(f64, Float),
        (Stored::Bytes, _) => match plain.byte_arrays(values.start) {
            Some(range) => test_ranges(term, plain.data(), values.len(), range),
            None => {
                test_ranges(term, plain.data(), values.len(), |at| plain.range(values.start + at))
            }
        },
        _ => BooleanBuffer::collect_bool(values.len(), |at| {
            passes(term, stored, plain.get(values.start + at))
        }),
    }
}

/// Which of `len` byte strings pass, where `range` finds one in `data`.
#[inline(never)]
fn test_ranges(
    term: &Term,
    data: &[u8],
    len: usize,
    range: impl Fn(usize) -> Range<usize> + Copy,
) -> BooleanBuffer {
    term.test_bytes(len, move |at| &data[range(at)], move |at| &data[range(at).start..])
}
