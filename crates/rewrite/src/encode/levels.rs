//! The repetition and definition levels of a chunk, and where its pages end.

use std::borrow::Cow;
use std::ops::Range;

use parqtune_pages::{bit_width, encode_runs};

use crate::schema::OutputLeaf;
use crate::table::Column;

/// A page ends with the row that takes its values past this.
const PAGE_BYTES: usize = 1 << 20;

/// The levels of the chosen entries. Each list is empty where all its levels are the usual one.
pub(super) struct Levels {
    repetitions: Vec<u8>,
    definitions: Vec<u8>,
    defined: u8,
    pub entry_count: usize,
}

/// The part of a chunk that goes into one page.
#[derive(Default)]
pub(super) struct Cut {
    pub entries: Range<usize>,
    pub values: Range<usize>,
    pub row_count: usize,
}

impl Levels {
    fn has_value(&self, entry: usize) -> bool {
        self.definitions.get(entry).is_none_or(|&level| level == self.defined)
    }

    /// The page after `last`. `size_of` gives the bytes of a range of values.
    pub fn next_page(
        &self,
        last: &Cut,
        page_rows: usize,
        size_of: impl Fn(Range<usize>) -> usize,
    ) -> Cut {
        let (first, first_value) = (last.entries.end, last.values.end);
        if self.repetitions.is_empty() {
            let entries = first..self.entry_count.min(first.saturating_add(page_rows));
            let levels = self.definitions.get(entries.clone()).unwrap_or_default();
            let null_count = levels.iter().filter(|&&level| level != self.defined).count();
            let values = first_value..first_value + entries.len() - null_count;
            if size_of(values.clone()) <= PAGE_BYTES {
                return Cut { row_count: entries.len(), entries, values };
            }
        }
        let (mut entry, mut value, mut row_count, mut size_bytes) = (first, first_value, 0, 0);
        while entry < self.entry_count && row_count < page_rows && size_bytes < PAGE_BYTES {
            let row_start = value;
            loop {
                (value, entry) = (value + usize::from(self.has_value(entry)), entry + 1);
                if self.repetitions.get(entry).is_none_or(|&level| level == 0) {
                    break;
                }
            }
            (row_count, size_bytes) = (row_count + 1, size_bytes + size_of(row_start..value));
        }
        Cut { entries: first..entry, values: first_value..value, row_count }
    }

    pub fn write(
        &self,
        leaf: &OutputLeaf,
        entries: Range<usize>,
        scratch: &mut Vec<u32>,
        out: &mut Vec<u8>,
    ) {
        for (levels, largest) in
            [(&self.repetitions, leaf.max_repetition), (&self.definitions, leaf.max_definition)]
        {
            if largest == 0 {
                continue;
            }
            let start = out.len() + 4;
            out.resize(start, 0);
            match levels.get(entries.clone()) {
                Some(levels) => {
                    scratch.clear();
                    scratch.extend(levels.iter().map(|&level| u32::from(level)));
                    encode_runs(scratch, bit_width(largest.into()), out);
                }
                None => {
                    parqtune_dataset::thrift::push_varint(out, (entries.len() as u64) << 1);
                    out.push(largest);
                }
            }
            let len = (out.len() - start) as u32;
            out[start - 4..start].copy_from_slice(&len.to_le_bytes());
        }
    }
}

/// The levels of `entries`, and those of them that have a value.
pub(super) fn select<'a>(
    leaf: &OutputLeaf,
    column: &Column,
    mut entries: Cow<'a, [u32]>,
) -> (Levels, Cow<'a, [u32]>) {
    let [repetitions, mut definitions] =
        [&column.repetitions, &column.definitions].map(|levels| match levels.is_empty() {
            true => Vec::new(),
            false => entries.iter().map(|&entry| levels[entry as usize]).collect(),
        });
    let (defined, entry_count) = (leaf.max_definition, entries.len());
    if definitions.iter().all(|&level| level == defined) {
        definitions.clear();
    } else {
        let (kept, mut count) = (entries.to_mut(), 0);
        for (at, &level) in definitions.iter().enumerate() {
            kept[count] = kept[at];
            count += usize::from(level == defined);
        }
        kept.truncate(count);
    }
    (Levels { repetitions, definitions, defined, entry_count }, entries)
}
