//! A column chunk unpacked a page at a time, for callers that need every level and value.

use std::sync::Arc;

use parqtune_dataset::Source;
use parquet::file::metadata::ColumnChunkMetaData;

use crate::{Chunk, Located, Plain, Result, Runs, Values, check_codes, damaged};

/// Every entry of one page. An entry is a value, a null or an empty list.
#[derive(Debug)]
pub struct Entries {
    /// Where the page lies.
    pub located: Located,
    /// Each entry's repetition level. Empty if the column is not repeated.
    pub repetitions: Vec<u32>,
    /// Each entry's definition level. Empty if all entries have a value.
    pub definitions: Vec<u32>,
    /// The page's own values, or the chunk's dictionary.
    pub table: Arc<Plain>,
    /// Each value's index into `table`, if that is the dictionary. They are all within it.
    pub codes: Option<Vec<u32>>,
    max_definition: u32,
}

impl Entries {
    /// The rows that start in this page.
    pub fn row_count(&self) -> usize {
        match &self.repetitions[..] {
            [] => self.located.entry_count(),
            levels => levels.iter().filter(|&&level| level == 0).count(),
        }
    }

    /// How many of `entries` have a value.
    pub fn value_count(&self, entries: std::ops::Range<usize>) -> usize {
        let levels = self.definitions.get(entries.clone()).unwrap_or_default();
        entries.len() - levels.iter().filter(|&&level| level != self.max_definition).count()
    }

    /// For each entry, the index of its value in `table`, if it has one.
    pub fn indexes(&self) -> impl Iterator<Item = Option<usize>> {
        let mut next = 0;
        (0..self.located.entry_count()).map(move |entry| {
            self.definitions.get(entry).is_none_or(|&level| level == self.max_definition).then(
                || {
                    next += 1;
                    self.codes.as_ref().map_or(next - 1, |codes| codes[next - 1] as usize)
                },
            )
        })
    }
}

/// The pages of a chunk, unpacked.
#[derive(Debug)]
pub struct Unpacked {
    chunk: Chunk,
    max_definition: u32,
    is_repeated: bool,
}

impl Unpacked {
    /// A reader at the first page. A small chunk is fetched now, in one request.
    ///
    /// # Errors
    ///
    /// If the chunk is not within the file, or reading fails.
    pub fn new(source: &Source, chunk: &ColumnChunkMetaData) -> Result<Self> {
        Ok(Self {
            chunk: Chunk::new(source, chunk)?.held_if_small()?,
            max_definition: chunk.column_descr().max_def_level() as u32,
            is_repeated: chunk.column_descr().max_rep_level() > 0,
        })
    }

    /// Passes over the whole pages within the next `row_count` rows, and returns their rows. Only
    /// decoding tells a repeated column's rows, so none of its pages is passed over.
    ///
    /// # Errors
    ///
    /// If a header is damaged.
    pub fn skip_pages(&mut self, row_count: usize) -> Result<usize> {
        let mut skipped = 0;
        while !self.is_repeated
            && let Some(page) = self.chunk.next_page()?
        {
            if skipped + page.entry_count() > row_count {
                self.chunk.rewind(&page);
                break;
            }
            skipped += page.entry_count();
        }
        Ok(skipped)
    }

    /// Frees the dictionary, and goes back so that `last`, if given, is the next page again.
    pub fn release(&mut self, last: Option<Entries>) {
        self.chunk.forget_dictionary();
        if let Some(Entries { located, .. }) = last {
            self.chunk.rewind(&located);
        }
    }

    /// The next page, or `None` at the end of the chunk.
    ///
    /// # Errors
    ///
    /// If the page is damaged, or the pages do not have as many entries as the footer says.
    pub fn next_page(&mut self) -> Result<Option<Entries>> {
        let Some(located) = self.chunk.next_page()? else {
            if self.chunk.lacks_entries() {
                return Err(damaged(format!(
                    "a chunk of column {} has fewer values than the footer declares",
                    self.chunk.column.path()
                )));
            }
            return Ok(None);
        };
        let page = self.chunk.load(&located)?;
        let unpacked = |runs: &Runs, count: usize| {
            let mut values = vec![0; count];
            runs.unpack(0, &mut values);
            values
        };
        let [repetitions, definitions] = [&page.repetitions, &page.definitions]
            .map(|runs| runs.as_ref().map_or(Vec::new(), |runs| unpacked(runs, page.entry_count)));
        let (table, codes) = match page.values {
            Values::Plain(plain) => (Arc::new(plain), None),
            Values::Codes(runs) => {
                let (dictionary, codes) =
                    (self.chunk.dictionary()?, unpacked(&runs, page.value_count));
                check_codes(&codes, dictionary.count())?;
                (dictionary, Some(codes))
            }
        };
        Ok(Some(Entries {
            located,
            repetitions,
            definitions,
            table,
            codes,
            max_definition: self.max_definition,
        }))
    }
}
