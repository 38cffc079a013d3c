//! From the surviving rows of a window to the stored values that they have.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder};
use fearless_simd::{Level, dispatch};
use parqtune_pages::{Page, Plain, Values, check_codes};

use super::Result;
use super::pages::Pages;

/// Some rows of a window.
pub(super) struct Selection {
    pub window: Range<usize>,
    pub bits: BooleanBuffer,
    count: usize,
    /// The set bits, listed once for all columns.
    listed: OnceCell<Vec<u32>>,
}

impl Selection {
    pub fn new(window: Range<usize>, bits: BooleanBuffer) -> Self {
        Self { window, count: bits.count_set_bits(), bits, listed: OnceCell::new() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn listed(&self) -> &[u32] {
        self.listed.get_or_init(|| {
            let mut listed = Vec::with_capacity(self.count);
            listed.extend(self.bits.set_indices_u32());
            listed
        })
    }
}

/// One value for each of some rows. A null row gets any.
pub(super) enum Picks<'a> {
    /// Consecutive values of a page.
    Consecutive(&'a Plain, Range<usize>),
    /// The listed values of a page.
    Listed(&'a Plain, &'a [u32]),
    /// The listed entries of the dictionary, which has them all.
    Entries(&'a Arc<Plain>, &'a [u32]),
    /// This many rows of a page that has no value.
    Nothing(usize),
}

impl Picks<'_> {
    /// Calls `take` with the page or dictionary and the index of each value, or with `None`.
    #[inline(always)]
    pub fn for_each(&self, mut take: impl FnMut(Option<(&Plain, usize)>)) {
        match *self {
            Self::Consecutive(plain, ref indexes) => {
                indexes.clone().for_each(|at| take(Some((plain, at))))
            }
            Self::Listed(plain, indexes) => {
                indexes.iter().for_each(|&at| take(Some((plain, at as usize))))
            }
            Self::Entries(plain, indexes) => {
                indexes.iter().for_each(|&at| take(Some((plain, at as usize))))
            }
            Self::Nothing(count) => (0..count).for_each(|_| take(None)),
        }
    }
}

/// Turns ascending rows of a page that has values into positions among those. If the page has nulls,
/// it returns which of the rows are valid.
pub(super) fn to_positions(page: &Page, rows: &mut [u32]) -> Option<BooleanBuffer> {
    let validity = page.validity.as_ref()?;
    let mut total = 0;
    let with_earlier_count = |word: u64| {
        total += word.count_ones();
        (word, total - word.count_ones())
    };
    let words: Vec<_> = validity.bit_chunks().iter_padded().map(with_earlier_count).collect();
    let last = page.value_count as u32 - 1;
    let mut valid = vec![0u64; rows.len().div_ceil(64)];
    // Iterator adaptors here would be compiled without the instruction that counts bits.
    dispatch!(Level::new(), _simd => for (valid, block) in valid.iter_mut().zip(rows.chunks_mut(64)) {
        let mut bits = 0;
        for (lane, row) in block.iter_mut().enumerate() {
            let ((word, earlier), bit) = (words[*row as usize / 64], *row % 64);
            *row = (earlier + (word & ((1 << bit) - 1)).count_ones()).min(last);
            bits |= (word >> bit & 1) << lane;
        }
        *valid = u64::to_le(bits);
    });
    Some(BooleanBuffer::new(valid.into(), 0, rows.len()))
}

/// Hands `take` the values of the selected rows, page by page, and returns which rows are null.
pub(super) fn gather(
    pages: &mut Pages,
    column: usize,
    rows: &Selection,
    mut take: impl FnMut(Picks) -> Result<()>,
) -> Result<Option<NullBuffer>> {
    let [mut positions, mut scratch] = std::mem::take(&mut pages.scratch);
    let listed = (rows.count < rows.window.len()).then(|| rows.listed());
    let mut nulls = NullBufferBuilder::new(rows.count);
    while nulls.len() < rows.count {
        let done = nulls.len();
        let row = rows.window.start + listed.map_or(done, |listed| listed[done] as usize);
        let place = pages.place(column, row)?;
        let page = pages.load(column, &place)?;
        let end = place.rows.end.min(rows.window.end) - rows.window.start;
        let count =
            listed.map_or(end, |listed| listed.partition_point(|&row| (row as usize) < end)) - done;
        let first = row - place.rows.start;
        if page.value_count == 0 {
            nulls.append_n_nulls(count);
            take(Picks::Nothing(count))?;
            continue;
        }
        let is_consecutive = page.validity.is_none()
            && listed
                .is_none_or(|rows| (rows[done + count - 1] - rows[done]) as usize + 1 == count);
        positions.clear();
        match listed {
            _ if is_consecutive => {}
            Some(listed) => {
                let shift = (first as u32).wrapping_sub(listed[done]);
                positions
                    .extend(listed[done..done + count].iter().map(|row| row.wrapping_add(shift)));
            }
            None => positions.extend(first as u32..(first + count) as u32),
        }
        match to_positions(&page, &mut positions) {
            Some(validity) => nulls.append_buffer(&validity.into()),
            None => nulls.append_n_non_nulls(count),
        }
        match &page.values {
            Values::Plain(plain) if is_consecutive => {
                take(Picks::Consecutive(plain, first..first + count))?
            }
            Values::Plain(plain) => take(Picks::Listed(plain, &positions))?,
            Values::Codes(runs) => {
                if is_consecutive {
                    positions.resize(count, 0);
                    runs.unpack(first, &mut positions);
                } else {
                    runs.pick(&mut positions, &mut scratch);
                }
                let dictionary = pages.dictionary(column)?;
                check_codes(&positions, dictionary.count())?;
                take(Picks::Entries(&dictionary, &positions))?;
            }
        }
    }
    pages.scratch = [positions, scratch];
    Ok(nulls.finish())
}
