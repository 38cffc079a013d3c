//! Strings and binary as views into the pages that hold them.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray};
use arrow_buffer::Buffer;
use parqtune_dataset::Problem;
use parqtune_pages::Plain;

use super::Result;
use super::gather::{Picks, Selection, gather};
use super::pages::Pages;

const MAX_INLINE_BYTES: usize = 12;

/// The dictionary is always a batch's first buffer, so its views serve every batch.
pub(super) struct DictionaryViews {
    views: Vec<u128>,
    pub max_value_bytes: usize,
}

impl DictionaryViews {
    fn new(dictionary: &Plain) -> Self {
        let views: Vec<_> =
            (0..dictionary.count()).map(|index| view(dictionary, index, 0)).collect();
        let max_value_bytes = views.iter().map(|&view| view as u32).max().unwrap_or(0) as usize;
        Self { views, max_value_bytes }
    }
}

#[inline(always)]
fn view(plain: &Plain, index: usize, buffer: usize) -> u128 {
    let range = plain.range(index);
    let head = match plain.data()[range.start..].first_chunk() {
        Some(bytes) => u128::from_le_bytes(*bytes),
        None => plain.data()[range.clone()]
            .iter()
            .rev()
            .fold(0, |head, &byte| head << 8 | u128::from(byte)),
    };
    let inline = head & ((1 << (8 * range.len().min(MAX_INLINE_BYTES))) - 1);
    let pointing = head & 0xffff_ffff | (buffer as u128) << 32 | (range.start as u128) << 64;
    std::hint::select_unpredictable(range.len() <= MAX_INLINE_BYTES, inline, pointing) << 32
        | range.len() as u128
}

/// Checks the values at `indexes`, which lie within `span`.
fn check_utf8(
    plain: &Plain,
    span: [usize; 2],
    mut indexes: impl ExactSizeIterator<Item = usize>,
) -> Result<()> {
    // Lengths below 128 are ASCII too, so one pass usually settles a whole page.
    let is_dense = 16 * indexes.len() > span[1] - span[0];
    let is_ascii =
        is_dense && plain.data()[plain.range(span[0]).start..plain.range(span[1]).end].is_ascii();
    if is_ascii || indexes.all(|at| str::from_utf8(plain.get(at)).is_ok()) {
        return Ok(());
    }
    Err(Problem::Damaged("a string is not UTF-8".into()))
}

pub(super) fn column(
    pages: &mut Pages,
    column: usize,
    rows: &Selection,
    is_text: bool,
) -> Result<ArrayRef> {
    let mut of_dictionary = pages.views[column].take();
    let (mut views, mut buffers) = (Vec::with_capacity(rows.count()), vec![Buffer::default()]);
    let check = |plain: &Plain, span, indexes: &mut dyn ExactSizeIterator<Item = usize>| {
        if is_text { check_utf8(plain, span, indexes) } else { Ok(()) }
    };
    let nulls = gather(pages, column, rows, |picks| {
        match picks {
            Picks::Nothing(count) => views.resize(views.len() + count, 0),
            Picks::Consecutive(plain, indexes) => {
                check(plain, [indexes.start, indexes.end - 1], &mut indexes.clone())?;
                views.extend(indexes.map(|at| view(plain, at, buffers.len())));
                buffers.push(plain.data().clone().into());
            }
            Picks::Listed(plain, indexes) => {
                let mut indexes = indexes.iter().map(|&at| at as usize);
                let span = [indexes.clone().next(), indexes.clone().next_back()]
                    .map(Option::unwrap_or_default);
                views.extend(indexes.clone().map(|at| view(plain, at, buffers.len())));
                check(plain, span, &mut indexes)?;
                buffers.push(plain.data().clone().into());
            }
            Picks::Entries(plain, codes) => {
                let (count, mut codes) = (plain.count(), codes.iter().map(|&code| code as usize));
                // A few rows do not pay for making views of a large dictionary.
                if of_dictionary.is_none() && 16 * rows.count() > count {
                    check(plain, [0, count - 1], &mut (0..count))?;
                    of_dictionary = Some(DictionaryViews::new(plain));
                }
                if let Some(DictionaryViews { views: entries, .. }) = &of_dictionary {
                    views.extend(codes.map(|code| entries[code]));
                } else {
                    views.extend(codes.clone().map(|code| view(plain, code, 0)));
                    check(plain, [0, count - 1], &mut codes)?;
                }
                buffers[0] = plain.data().clone().into();
            }
        }
        Ok(())
    })?;
    pages.views[column] = of_dictionary;
    // SAFETY: `view` makes each view from a value's checked range in the buffer that it names, pads
    // inline values with zeros, and pages are at most 1 GiB. `gather` gives one view and one null bit
    // for each row. Arrow's own checks of each view measured 7 to 9 ns a string, which is several
    // times what making the view costs.
    let binary = unsafe { BinaryViewArray::new_unchecked(views.into(), buffers.into(), nulls) };
    // A few rows must not keep whole pages alive. Copying repeats a dictionary value for each row.
    let is_wasteful = 16 * rows.count() < rows.window.len()
        && binary.total_buffer_bytes_used() <= binary.data_buffers().iter().map(Buffer::len).sum();
    let binary = if is_wasteful { binary.gc() } else { binary };
    if !is_text {
        return Ok(Arc::new(binary));
    }
    // SAFETY: `check_utf8` has passed every value that a view refers to.
    Ok(Arc::new(unsafe { binary.to_string_view_unchecked() }))
}
