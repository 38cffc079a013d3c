//! Some rows of a column, in a given order, as one column chunk.
//!
//! The bytes depend only on the values and the settings: not on the input's pages, on how the column
//! is held or on the threads.

mod bloom;
mod categories;
mod dictionary;
mod levels;
mod pages;
mod plain;
mod statistics;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parqtune_dataset::Stored;
use parqtune_pages::{Compression, ValueEncoding};
use parqtune_semantics::GeometryExtent;
use parquet::basic::{Encoding, EncodingMask};

use self::bloom::build_bloom_filter;
pub(crate) use self::categories::CategoryDictionary;
use self::dictionary::Dictionary;
use self::pages::PageEncoder;
use crate::schema::OutputLeaf;
use crate::table::Column;
use crate::table::form::{Form, spanned};

/// Which row groups of a categorical column list all its categories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CategoryPages {
    None,
    /// pyarrow appends the row groups' dictionaries, so it sees the same categories.
    FirstRowGroup,
    EveryRowGroup,
}

/// Which chunks of a leaf are dictionary-encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DictionaryUse {
    /// Each chunk decides by its own values.
    WhereSmaller,
    Always,
    Never,
}

/// How one leaf is written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Style {
    pub compression: Compression,
    pub page_rows: usize,
    pub has_checksums: bool,
    pub has_bloom_filter: bool,
    /// False only for sorted runs, which nothing prunes.
    pub has_statistics: bool,
    /// The encodings that the inputs use for it.
    pub input_encodings: EncodingMask,
    pub dictionary_use: DictionaryUse,
    pub category_pages: CategoryPages,
    /// Whether its values are WKB geometries whose extent some metadata declares.
    pub has_extent: bool,
}

impl Style {
    /// Returns the style of the output's row group number `row_group_index`.
    pub fn for_row_group(self, row_group_index: usize) -> Self {
        match self.category_pages {
            CategoryPages::FirstRowGroup if row_group_index > 0 => {
                Self { category_pages: CategoryPages::None, ..self }
            }
            _ => self,
        }
    }

    /// Returns the delta and byte-stream-split encodings of the inputs. Not every reader supports
    /// them, so they are only used where an input does.
    fn alternative_encodings(self, leaf: &OutputLeaf) -> impl Iterator<Item = ValueEncoding> {
        let physical_type = leaf.leaf.descriptor.physical_type();
        let encodings: Vec<_> = self.input_encodings.encodings().collect();
        encodings
            .into_iter()
            .filter(|encoding| !matches!(encoding, Encoding::PLAIN | Encoding::RLE))
            .filter_map(move |encoding| ValueEncoding::from_encoding(encoding, physical_type))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PagePlace {
    /// With its header.
    pub size_bytes: usize,
    /// Uncompressed. In a sorted run, with as much of the dictionary as loading it alone may copy.
    pub loaded_bytes: usize,
    pub row_count: usize,
}

/// The bytes of values that some chunks may hold between them.
pub(crate) struct Allowance(AtomicUsize);

impl Allowance {
    pub fn new(bytes: usize) -> Self {
        Self(bytes.into())
    }

    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    fn grants(&self, bytes: usize) -> bool {
        self.0.try_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}

/// A column chunk that has no place in a file yet.
pub(crate) struct Chunk {
    /// The dictionary page, if there is one, and then the data pages.
    pub bytes: Vec<u8>,
    pub dictionary_bytes: usize,
    pub pages: Vec<PagePlace>,
    /// The encoding of the data pages' values.
    pub encoding: Encoding,
    /// `None` unless the style asks for it and every value is WKB.
    pub extent: Option<GeometryExtent>,
    pub uncompressed_bytes: u64,
    pub entry_count: usize,
    /// These three are encoded, and empty if absent.
    pub statistics: Vec<u8>,
    pub column_index: Vec<u8>,
    pub bloom_filter: Vec<u8>,
}

/// Encodes `rows` of `column`, which are not none, unless their values pass the `allowance`.
pub(crate) fn encode(
    leaf: &OutputLeaf,
    column: &Column,
    rows: &[u32],
    style: Style,
    allowance: &Allowance,
) -> io::Result<Option<Chunk>> {
    /// An index and a word, which each entry of a list takes while it is encoded.
    const ENTRY_BYTES: usize = 12;
    /// The limit on a page. Only a requested row group size can reach it.
    const MAX_REQUIRED_DICTIONARY_BYTES: usize = 1 << 30;
    let Some(entries) = column.entries_of(rows, |count| allowance.grants(ENTRY_BYTES * count))
    else {
        return Ok(None);
    };
    let (levels, values) = levels::select(leaf, column, entries);
    let form = leaf.form;
    let categories =
        leaf.categories.as_deref().filter(|_| style.category_pages != CategoryPages::None);
    let dictionary = match style.dictionary_use {
        _ if categories.is_some() => Dictionary::new(column, form, &values, true),
        _ if leaf.leaf.stored == Stored::Boolean || values.is_empty() => None,
        DictionaryUse::WhereSmaller => Dictionary::new(column, form, &values, false),
        DictionaryUse::Always => {
            Dictionary::new(column, form, &values, true).filter(|dictionary| {
                plain::size_bytes(form, &dictionary.entries) <= MAX_REQUIRED_DICTIONARY_BYTES
            })
        }
        DictionaryUse::Never => None,
    };
    let gather_words = || {
        let mut words = vec![0; values.len()];
        column.words.gather(&values, &mut words);
        column.resolve(&mut words);
        words
    };
    let words = if dictionary.is_none() { gather_words() } else { Vec::new() };
    let stored = dictionary.as_ref().map_or(&words, |dictionary| &dictionary.entries);
    let stored_bytes = plain::size_bytes(form, stored);
    let is_counted = leaf.max_repetition > 0 && matches!(form, Form::Inline(_));
    if !is_counted && !allowance.grants(stored_bytes) {
        return Ok(None);
    }
    let mut bloom_filter = Vec::new();
    if style.has_bloom_filter {
        bloom_filter = build_bloom_filter(form, &column.heap, stored)?;
    }
    let mut extent = None;
    if style.has_extent {
        extent = GeometryExtent::from_wkb(stored.iter().map(|&word| &column.heap[spanned(word)]));
    }
    let encoder = PageEncoder { leaf, heap: &column.heap, levels: &levels, style };
    let chunk = match (dictionary, categories) {
        (None, _) => encoder.encode_values(words, stored_bytes)?,
        (Some(mut dictionary), Some(categories)) => {
            categories.substitute(&mut dictionary, form, &column.heap)?;
            encoder.encode_indices(&dictionary, &categories.page)?
        }
        (Some(mut dictionary), None) => {
            let mut dictionary_page = Vec::new();
            plain::write(form, &column.heap, &mut dictionary.entries, &mut dictionary_page);
            let mut chunk = encoder.encode_indices(&dictionary, &dictionary_page)?;
            if style.dictionary_use == DictionaryUse::WhereSmaller
                && style.alternative_encodings(leaf).next().is_some()
            {
                let alternative = encoder.encode_values(gather_words(), 0)?;
                if alternative.encoding != Encoding::PLAIN
                    && alternative.bytes.len() < chunk.bytes.len()
                {
                    chunk = alternative;
                }
            }
            chunk
        }
    };
    Ok(Some(Chunk { bloom_filter, extent, ..chunk }))
}
