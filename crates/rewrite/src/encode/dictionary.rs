//! A chunk's own dictionary, if one pays.
//!
//! Entries are in the order of their first use, and the choice looks only at the values. So the
//! result does not depend on how the column happens to be held.

use crate::table::Column;
use crate::table::distinct::{Distinct, dictionary_pays, hash_bytes, hash_word};
use crate::table::form::{Form, spanned};

/// The dictionary is judged after every so many values.
const BLOCK_VALUES: usize = 2048;

/// A reader needs the whole dictionary for any one page, so one above the usual size must be used
/// so many times over.
const USUAL_BYTES: usize = 8 << 20;
const USES_OF_LARGE: usize = 8;
const MAX_BYTES: usize = 128 << 20;

const LONG_VALUE_BYTES: usize = 256;

pub(super) struct Dictionary {
    /// The distinct values, as words of the leaf's form.
    pub entries: Vec<u64>,
    /// An index into `entries` for each value.
    pub codes: Vec<u32>,
}

impl Dictionary {
    /// For the entries `values` of `column`, all of which have a value. Returns `None` if a
    /// dictionary does not pay, unless one `is_required`.
    pub fn new(column: &Column, form: Form, values: &[u32], is_required: bool) -> Option<Self> {
        let word_limit =
            column.spans.as_ref().map_or(column.words.all_bits, |spans| spans.len() as u64);
        let mut distinct = Distinct::with_capacity(values.len().min(BLOCK_VALUES));
        if matches!(form, Form::Spanned { .. }) && column.spans.is_none() {
            let bytes = |span: u64| &column.heap[spanned(span)];
            Self::build(column, form, values, is_required, |word, entries| {
                distinct
                    .number(hash_bytes(bytes(word)), |known| bytes(entries[known]) == bytes(word))
            })
        } else if word_limit < 4 * values.len() as u64 + 256 {
            let mut codes = vec![u32::MAX; word_limit as usize + 1];
            Self::build(column, form, values, is_required, |word, entries| {
                let code = &mut codes[word as usize];
                if *code == u32::MAX {
                    *code = entries.len() as u32;
                }
                *code as usize
            })
        } else {
            Self::build(column, form, values, is_required, |word, entries| {
                distinct.number(hash_word(word), |known| entries[known] == word)
            })
        }
    }

    /// `code_of` gives a word's place in the entries so far, or their count if it is new.
    #[inline(never)]
    fn build(
        column: &Column,
        form: Form,
        values: &[u32],
        is_required: bool,
        mut code_of: impl FnMut(u64, &[u64]) -> usize,
    ) -> Option<Self> {
        let (mut entries, mut codes) = (Vec::new(), Vec::with_capacity(values.len()));
        let (mut words, mut size_bytes) = ([0; BLOCK_VALUES], 0);
        for block in values.chunks(BLOCK_VALUES) {
            let (words, known) = (&mut words[..block.len()], entries.len());
            column.words.gather(block, words);
            codes.extend(words.iter().map(|&word| {
                let code = code_of(word, &entries);
                if code == entries.len() {
                    entries.push(word);
                }
                code as u32
            }));
            if is_required {
                continue;
            }
            let added = &mut words[..entries.len() - known];
            added.copy_from_slice(&entries[known..]);
            column.resolve(added);
            size_bytes += super::plain::size_bytes(form, added);
            let is_used_often = USES_OF_LARGE * entries.len() <= values.len();
            // The estimate is wrong about values that repeat in a long cycle, and with long values
            // that would cost more than looking further does.
            let may_pay = is_used_often && size_bytes > LONG_VALUE_BYTES * entries.len()
                || dictionary_pays(entries.len(), codes.len(), values.len());
            if !may_pay || size_bytes > if is_used_often { MAX_BYTES } else { USUAL_BYTES } {
                return None;
            }
        }
        column.resolve(&mut entries);
        let pays = !values.is_empty() && 2 * entries.len() <= values.len();
        (pays || is_required).then_some(Self { entries, codes })
    }

    /// Fills `used` with the entries that `codes` refer to, each at least once.
    pub fn used_by(&self, codes: &[u32], used: &mut Vec<u64>) {
        used.clear();
        if self.entries.len() > codes.len() {
            return used.extend(codes.iter().map(|&code| self.entries[code as usize]));
        }
        let mut is_used = vec![false; self.entries.len()];
        codes.iter().for_each(|&code| is_used[code as usize] = true);
        used.resize(self.entries.len(), 0);
        let mut count = 0;
        for (&entry, is_used) in self.entries.iter().zip(is_used) {
            used[count] = entry;
            count += usize::from(is_used);
        }
        used.truncate(count);
    }
}
