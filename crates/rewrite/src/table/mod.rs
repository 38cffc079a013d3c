//! Rows in memory, in their stored form: for each leaf a word for each entry, and its levels.
//!
//! An entry is a value, a null or an empty list. Nothing here knows Arrow's types.

mod builder;
mod cursor;
mod decimal;
pub(crate) mod distinct;
pub(crate) mod form;
mod words;

use std::borrow::Cow;

use arrow_buffer::Buffer;

pub(crate) use self::builder::Builder;
pub(crate) use self::cursor::{Cursor, Part};
pub(crate) use self::words::Words;

/// Some rows of one leaf.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// One for each entry. That of an entry without a value means nothing.
    pub words: Words,
    /// If present, `words` are indexes into this list of distinct spans.
    pub spans: Option<Vec<u64>>,
    pub heap: Buffer,
    /// Empty if every entry has a value.
    pub definitions: Vec<u8>,
    /// Empty unless the leaf is repeated.
    pub repetitions: Vec<u8>,
    /// For a repeated leaf, each row's first entry, and then the number of entries.
    pub row_starts: Vec<u32>,
}

impl Column {
    /// The entries of `rows`, in that order. Those of a repeated leaf are listed only if so many `fit`.
    pub fn entries_of<'a>(
        &self,
        rows: &'a [u32],
        fit: impl FnOnce(usize) -> bool,
    ) -> Option<Cow<'a, [u32]>> {
        if self.repetitions.is_empty() {
            return Some(rows.into());
        }
        let of_row = |&row: &u32| self.row_starts[row as usize]..self.row_starts[row as usize + 1];
        let count = rows.iter().map(|row| of_row(row).len()).sum();
        fit(count).then(|| {
            let mut entries = Vec::with_capacity(count);
            rows.iter().for_each(|row| entries.extend(of_row(row)));
            entries.into()
        })
    }

    /// Turns some of `words` into what the leaf's [`Form`](form::Form) says that they are.
    pub fn resolve(&self, words: &mut [u64]) {
        if let Some(spans) = &self.spans {
            words
                .iter_mut()
                .for_each(|word| *word = spans.get(*word as usize).copied().unwrap_or(0));
        }
    }
}
