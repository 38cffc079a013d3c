//! Collects parts of pages into a [`Column`].
//!
//! Strings are kept once each and numbered for as long as they repeat enough. After that, pages are
//! copied whole, but a dictionary's entry is still copied only once, so memory never exceeds the
//! decompressed input by more than a few words an entry.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;
use parqtune_dataset::{Problem, Stored};
use parqtune_pages::{Entries, Plain};
use parqtune_semantics::IndexLabels;

use super::Column;
use super::decimal::convert_decimal;
use super::distinct::{Distinct, dictionary_pays, hash_bytes};
use super::form::{Form, Inline, MAX_HEAP_BYTES, TOUCHED_VALUES, span, spanned, touch};
use super::words::Growing;
use crate::schema::{Conversion, Origin, OutputLeaf};

/// A block's words stay in the L1 cache between its passes.
const BLOCK_ENTRIES: usize = 2048;

/// Numbering goes on if it would pay in a row group of about this many values.
const JUDGED_VALUES: usize = 1 << 18;

/// This many distinct strings stay in the L2 cache by themselves.
const CACHED_VALUES: usize = 4096;

const SMALL_HEAP_BYTES: usize = 1 << 20;

const UNSET: u64 = u64::MAX;

pub(crate) struct Builder<'a> {
    leaf: &'a OutputLeaf,
    words: Growing,
    heap: Vec<u8>,
    expected_heap_bytes: usize,
    /// The distinct spans so far, while `words` are their numbers.
    numbered: Option<(Distinct, Vec<u64>)>,
    value_count: usize,
    /// Whether only a few entries are taken from each page.
    is_sparse: bool,
    /// The dictionary of the latest coded page, and the word of each entry that is known yet.
    dictionary: Option<Arc<Plain>>,
    translated: Vec<u64>,
    definitions: Vec<u8>,
    repetitions: Vec<u8>,
    block: Vec<u64>,
}

impl<'a> Builder<'a> {
    pub fn new(leaf: &'a OutputLeaf, expected_entries: usize, expected_heap_bytes: usize) -> Self {
        Self {
            leaf,
            words: Growing::with_capacity(expected_entries),
            heap: Vec::new(),
            expected_heap_bytes,
            numbered: matches!(leaf.form, Form::Spanned { .. }).then(Default::default),
            value_count: 0,
            is_sparse: false,
            dictionary: None,
            translated: Vec::new(),
            definitions: Vec::new(),
            repetitions: Vec::with_capacity(if leaf.max_repetition > 0 {
                expected_entries
            } else {
                0
            }),
            block: vec![0; BLOCK_ENTRIES],
        }
    }

    /// Expects only a few entries of each page.
    pub fn sparse(self) -> Self {
        Self { is_sparse: true, ..self }
    }

    /// Adds rows of a file that lacks the column.
    pub fn push_nulls(&mut self, row_count: usize) {
        self.definitions.resize(self.words.len(), self.leaf.max_definition);
        self.definitions.resize(self.words.len() + row_count, 0);
        if self.leaf.max_repetition > 0 {
            self.repetitions.resize(self.words.len() + row_count, 0);
        }
        self.block.fill(0);
        for start in (0..row_count).step_by(BLOCK_ENTRIES) {
            self.words.extend(&self.block[..BLOCK_ENTRIES.min(row_count - start)]);
        }
    }

    /// Adds the labels that a range index gives to the rows `row_range` of a file.
    pub fn push_labels(&mut self, labels: IndexLabels, mut row_range: Range<u64>) {
        while !row_range.is_empty() {
            let count = BLOCK_ENTRIES.min((row_range.end - row_range.start) as usize);
            for (word, row) in self.block[..count].iter_mut().zip(&mut row_range) {
                *word = labels.label(row).cast_unsigned();
            }
            self.words.extend(&self.block[..count]);
        }
    }

    /// Adds `entries` of `page`. `next_value` counts the page's values before them, and is moved on.
    pub fn push(
        &mut self,
        page: &Entries,
        entries: Range<usize>,
        next_value: &mut usize,
        origin: &Origin,
    ) -> Result<(), Problem> {
        let level_map = origin.definition_levels.as_deref();
        let defined = level_map.map_or(self.leaf.max_definition.into(), |map| map.len() as u32 - 1);
        let mut block = std::mem::take(&mut self.block);
        for start in entries.clone().step_by(BLOCK_ENTRIES) {
            let entries = start..entries.end.min(start + BLOCK_ENTRIES);
            let [repetitions, definitions] = [&page.repetitions, &page.definitions]
                .map(|levels| levels.get(entries.clone()).unwrap_or_default());
            let largest =
                |levels: &[u32]| levels.iter().fold(0, |largest, &level| level.max(largest));
            if largest(repetitions) > self.leaf.max_repetition.into()
                || largest(definitions) > defined
            {
                return Err(Problem::Damaged(
                    "a page has a level that its column cannot have".into(),
                ));
            }
            let count = page.value_count(entries.clone());
            let values = *next_value..*next_value + count;
            *next_value = values.end;
            let words = &mut block[..count];
            match (origin.conversion, origin.form) {
                (Conversion::Words, Form::Inline(form)) => {
                    self.read_inline(form, page, values, words)
                }
                (Conversion::Words, Form::Spanned { .. }) => self.read_spanned(page, values, words),
                (Conversion::Decimal { stored, added_scale }, _) => {
                    self.read_decimals(stored, added_scale, page, values, words)?;
                }
                (Conversion::Nulls, _) if count == 0 => {}
                (Conversion::Nulls, _) => {
                    return Err(Problem::Damaged("a column of the null type has a value".into()));
                }
            }
            self.repetitions.extend(repetitions.iter().map(|&level| level as u8));
            if self.leaf.max_repetition > 0 {
                // A field of the null type has no repetition levels where it stands for a list.
                self.repetitions.resize(self.words.len() + entries.len(), 0);
            }
            if count < entries.len() {
                self.definitions.resize(self.words.len(), self.leaf.max_definition);
                let levels = definitions.iter();
                match level_map {
                    Some(map) => self.definitions.extend(levels.map(|&level| map[level as usize])),
                    None => self.definitions.extend(levels.map(|&level| level as u8)),
                }
                spread(&mut block, count, definitions, defined);
            }
            self.words.extend(&block[..entries.len()]);
            self.value_count += count;
            self.stop_numbering_unless_it_pays();
            // Growing by doubling would hold a large heap twice.
            if self.numbered.is_none() || self.heap.len() > SMALL_HEAP_BYTES {
                self.heap.reserve_exact(self.expected_heap_bytes.saturating_sub(self.heap.len()));
            }
        }
        self.block = block;
        if self.heap.len() >= MAX_HEAP_BYTES || self.words.len() > u32::MAX as usize {
            let what = "a row group that is far larger than its footer says".into();
            return Err(Problem::TooLarge { what, limit: "16 GiB".into() });
        }
        Ok(())
    }

    /// Whether `page` has another dictionary than the coded page before it.
    fn changes_dictionary(&mut self, page: &Entries) -> bool {
        let changes = self.dictionary.as_ref().is_none_or(|known| !Arc::ptr_eq(known, &page.table));
        if changes {
            self.dictionary = Some(Arc::clone(&page.table));
            self.translated.clear();
            self.translated.resize(page.table.count(), UNSET);
        }
        changes
    }

    fn read_inline(&mut self, form: Inline, page: &Entries, values: Range<usize>, out: &mut [u64]) {
        match &page.codes {
            None => form.read(&page.table.data()[values.start * form.width..], out),
            Some(codes) => {
                if self.changes_dictionary(page) {
                    form.read(page.table.data(), &mut self.translated);
                }
                let words = &self.translated[..];
                out.iter_mut()
                    .zip(&codes[values])
                    .for_each(|(slot, &code)| *slot = words[code as usize]);
            }
        }
        if let Form::Inline(wider) = self.leaf.form
            && wider != form
        {
            out.iter_mut().for_each(|word| *word = form.widened(*word, wider));
        }
    }

    /// Reads decimals that the output stores with another width or scale.
    fn read_decimals(
        &mut self,
        stored: Stored,
        added_scale: u32,
        page: &Entries,
        values: Range<usize>,
        out: &mut [u64],
    ) -> Result<(), Problem> {
        let mut converted = Vec::new();
        for (word, value_index) in out.iter_mut().zip(values) {
            let index =
                page.codes.as_ref().map_or(value_index, |codes| codes[value_index] as usize);
            convert_decimal(
                stored,
                page.table.get(index),
                added_scale,
                &self.leaf.leaf,
                &mut converted,
            )?;
            match self.leaf.form {
                Form::Inline(form) => form.read(&converted, std::slice::from_mut(word)),
                Form::Spanned { .. } => *word = self.word_of(&converted, hash_bytes(&converted)),
            }
        }
        Ok(())
    }

    fn read_spanned(&mut self, page: &Entries, values: Range<usize>, out: &mut [u64]) {
        let table = &*page.table;
        match &page.codes {
            _ if values.is_empty() => {}
            Some(codes) => {
                // Copying all of a dictionary is quicker than finding out which entries are used.
                if self.changes_dictionary(page)
                    && self.numbered.is_none()
                    && !self.is_sparse
                    && table.count() <= codes.len()
                {
                    copy_values(table, 0..table.count(), &mut self.heap, &mut self.translated);
                }
                for (slot, &code) in out.iter_mut().zip(&codes[values]) {
                    if self.translated[code as usize] == UNSET {
                        let value = table.get(code as usize);
                        self.translated[code as usize] = self.word_of(value, hash_bytes(value));
                    }
                    *slot = self.translated[code as usize];
                }
            }
            None if self.numbered.is_some() => {
                for (out, start) in
                    out.chunks_mut(TOUCHED_VALUES).zip(values.step_by(TOUCHED_VALUES))
                {
                    out.iter_mut()
                        .zip(start..)
                        .for_each(|(slot, at)| *slot = hash_bytes(table.get(at)).into());
                    self.touch(out);
                    out.iter_mut()
                        .zip(start..)
                        .for_each(|(slot, at)| *slot = self.word_of(table.get(at), *slot as u32));
                }
            }
            None => copy_values(table, values, &mut self.heap, out),
        }
    }

    /// Brings the known values with these hashes into the cache, with their misses overlapped.
    fn touch(&self, hashes: &[u64]) {
        let Some((distinct, spans)) =
            self.numbered.as_ref().filter(|(_, spans)| spans.len() > CACHED_VALUES)
        else {
            return;
        };
        let mut known = [0; TOUCHED_VALUES];
        known
            .iter_mut()
            .zip(hashes)
            .for_each(|(slot, &hash)| *slot = distinct.guess(hash as u32) as u64);
        known.iter_mut().for_each(|slot| *slot = spans[*slot as usize]);
        touch(&self.heap, &known);
    }

    #[inline]
    fn word_of(&mut self, value: &[u8], hash: u32) -> u64 {
        let new = span(self.heap.len()..self.heap.len() + value.len());
        let Some((distinct, spans)) = &mut self.numbered else {
            self.heap.extend_from_slice(value);
            return new;
        };
        let number = distinct.number(hash, |known| self.heap[spanned(spans[known])] == *value);
        if number == spans.len() {
            spans.push(new);
            self.heap.extend_from_slice(value);
        }
        number as u64
    }

    fn stop_numbering_unless_it_pays(&mut self) {
        let seen = self.value_count;
        let is_wasted = |(_, spans): &mut (_, Vec<u64>)| {
            !dictionary_pays(spans.len(), seen, seen.max(JUDGED_VALUES))
        };
        if let Some((_, spans)) = self.numbered.take_if(is_wasted) {
            self.words.replace(u64::MAX, |number| spans[number as usize]);
            self.translated
                .iter_mut()
                .filter(|word| **word != UNSET)
                .for_each(|word| *word = spans[*word as usize]);
        }
    }

    pub fn finish(mut self) -> Column {
        let entry_count = self.words.len();
        if !self.definitions.is_empty() {
            self.definitions.resize(entry_count, self.leaf.max_definition);
        }
        let starts = self
            .repetitions
            .iter()
            .zip(0..)
            .filter(|(level, _)| **level == 0)
            .map(|(_, entry)| entry);
        Column {
            row_starts: starts.chain([entry_count as u32]).collect(),
            words: self.words.finish(),
            spans: self.numbered.map(|(_, spans)| spans),
            heap: Buffer::from_vec(self.heap),
            definitions: self.definitions,
            repetitions: self.repetitions,
        }
    }
}

/// Appends `values`, which are not none, to `heap` in one piece, and fills `spans`.
fn copy_values(table: &Plain, values: Range<usize>, heap: &mut Vec<u8>, spans: &mut [u64]) {
    let bytes = table.range(values.start).start..table.range(values.end - 1).end;
    let (from, to) = (bytes.start, heap.len());
    heap.extend_from_slice(&table.data()[bytes]);
    for (slot, value) in spans.iter_mut().zip(values.map(|at| table.range(at))) {
        *slot = span(value.start - from + to..value.end - from + to);
    }
}

/// Moves the first `count` words to the entries whose level is `defined`, and zeroes the others.
fn spread(words: &mut [u64], mut count: usize, levels: &[u32], defined: u32) {
    for (entry, &level) in levels.iter().enumerate().rev() {
        let has_value = level == defined;
        count -= usize::from(has_value);
        words[entry] = words[count] & u64::from(has_value).wrapping_neg();
    }
}
