//! One column chunk: where its pages are, and their bodies on demand.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use parqtune_dataset::{Footer, Problem, Source};
use parquet::basic::{CompressionCodec, Encoding};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use crate::header::{Header, Kind};
use crate::{Page, Plain, Result, codec, damaged};
use parqtune_dataset::thrift::Reader;

/// Enough for a header with the statistics of a number or a short string.
const HEADER_PROBE_BYTES: u64 = 128;

/// A header can hold two whole values as its statistics.
const MAX_HEADER_BYTES: u64 = 16 << 20;

/// Writers aim for a thousandth of this.
pub(crate) const MAX_PAGE_BYTES: usize = 1 << 30;

/// A few bytes of runs can claim any number of entries. Writers aim for a ten-thousandth of this.
pub(crate) const MAX_PAGE_ENTRIES: usize = 1 << 28;

/// A thread keeps no larger buffer between pages. DuckDB writes pages of 100 MB.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// A merge has a reader for each column of each input, so each may hold only a little.
const MAX_HELD_BYTES: u64 = 4 << 10;

thread_local! {
    /// Holds a page between reading and decompressing it, so that each is read into warm memory.
    static STORED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// A page whose header has been read.
#[derive(Clone, Debug)]
pub struct Located {
    pub(crate) header: Header,
    /// Where its header starts.
    pub offset: u64,
    /// Where its body lies.
    pub body: Range<u64>,
}

impl Located {
    /// Its values, nulls and empty lists. In a flat column, these are its rows.
    pub fn entry_count(&self) -> usize {
        self.header.entry_count
    }

    /// Whether it holds dictionary codes.
    pub fn is_coded(&self) -> bool {
        self.header.is_coded()
    }

    /// Whether it has a checksum, which loading it checks.
    pub fn has_checksum(&self) -> bool {
        self.header.checksum.is_some()
    }

    /// The size of its body once it is decompressed.
    pub fn uncompressed_bytes(&self) -> usize {
        self.header.uncompressed_bytes
    }
}

/// A reader of one column chunk.
#[derive(Debug)]
pub struct Chunk {
    source: Source,
    pub(crate) column: ColumnDescPtr,
    codec: CompressionCodec,
    range: Range<u64>,
    /// Where the page after the last located one starts.
    next_offset: u64,
    /// The footer's count of entries.
    declared_entries: usize,
    /// The entries of the data pages before `next_offset`. Unknown after a [`seek`](Self::seek).
    located_entries: Option<usize>,
    dictionary: Option<Arc<Plain>>,
    pages_decompressed: AtomicU64,
}

/// Whether the footer proves that every data page of the chunk holds dictionary codes.
pub fn is_all_coded(chunk: &ColumnChunkMetaData) -> bool {
    let is_code =
        |encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
    match chunk.page_encoding_stats_mask() {
        Some(of_data_pages) => {
            of_data_pages.encodings().all(is_code) && of_data_pages.encodings().any(is_code)
        }
        // This list includes the levels' encodings. PLAIN may be the dictionary's own, or a fallback.
        #[expect(deprecated, reason = "old files have it")]
        None => {
            chunk.encodings().any(is_code)
                && chunk
                    .encodings()
                    .all(|e| is_code(e) || matches!(e, Encoding::RLE | Encoding::BIT_PACKED))
        }
    }
}

/// `problem`, unless it is only that an encrypted column does not decode.
pub fn or_encrypted(problem: Problem, source: &Source) -> Problem {
    match problem {
        Problem::Damaged(_) | Problem::TooLarge { .. } if is_encrypted(source) => {
            Problem::Encrypted("a column that is needed is".into())
        }
        problem => problem,
    }
}

/// Whether a file with a readable footer says that some of its columns are encrypted.
fn is_encrypted(source: &Source) -> bool {
    const ENCRYPTION_ALGORITHM: i64 = 8;
    let mut is_encrypted = false;
    if let Ok(footer) = Footer::bytes(source) {
        Reader(&footer).fields(|reader, id, kind| {
            is_encrypted |= id == ENCRYPTION_ALGORITHM;
            reader.skip(kind)
        });
    }
    is_encrypted
}

impl Chunk {
    /// A reader that has read nothing yet.
    ///
    /// # Errors
    ///
    /// If the chunk is not within the file.
    pub fn new(source: &Source, chunk: &ColumnChunkMetaData) -> Result<Self> {
        let range = parqtune_dataset::chunk_range(chunk).filter(|range| range.end <= source.size());
        // Some writers name the file itself. In a summary file, the range is not before the footer.
        if let Some(path) = chunk.file_path().filter(|path| !path.is_empty()) {
            let footer_start = Footer::locate(source)?.start;
            if range.as_ref().is_none_or(|range| range.end > footer_start) {
                return Err(Problem::Refused(format!(
                    "its columns are in other files, such as {path:?}, which is not supported"
                )));
            }
        }
        let range = range.ok_or_else(|| damaged("a column chunk lies outside the file"))?;
        Ok(Self {
            source: source.clone(),
            column: chunk.column_descr_ptr(),
            codec: chunk.compression_codec(),
            next_offset: range.start,
            range,
            declared_entries: chunk.num_values().max(0) as usize,
            located_entries: Some(0),
            dictionary: None,
            pages_decompressed: AtomicU64::new(0),
        })
    }

    /// For a reader of every page, which would otherwise make two requests for each.
    pub(crate) fn held_if_small(mut self) -> Result<Self> {
        if self.range.end - self.range.start <= MAX_HELD_BYTES {
            self.source = self.source.holding(self.range.clone())?;
        }
        Ok(self)
    }

    /// How many pages have been decompressed, the dictionary included.
    pub fn pages_decompressed(&self) -> u64 {
        self.pages_decompressed.load(Relaxed)
    }

    /// Returns the page header at `offset`, and its length.
    fn read_header(&self, offset: u64) -> Result<(Header, usize)> {
        let mut end = self.range.end.min(offset + HEADER_PROBE_BYTES);
        loop {
            if let Some(parsed) = Header::parse(&self.source.read(offset..end)?) {
                return Ok(parsed);
            }
            if end == self.source.size() || end - offset > MAX_HEADER_BYTES {
                return Err(damaged(format!("the page header at byte {offset} is malformed")));
            }
            // This may pass the end of the chunk: before 1.2.9, parquet-mr left the dictionary
            // page's header out of the chunk's size (PARQUET-816).
            end = self.source.size().min(offset + 8 * HEADER_PROBE_BYTES.max(end - offset));
        }
    }

    fn locate(&self, offset: u64) -> Result<Located> {
        let (header, len) = self.read_header(offset)?;
        if header.uncompressed_bytes > MAX_PAGE_BYTES {
            return Err(Problem::TooLarge {
                what: format!("a page of {} bytes", header.uncompressed_bytes),
                limit: "1 GiB".into(),
            });
        }
        if header.entry_count > MAX_PAGE_ENTRIES {
            return Err(Problem::TooLarge {
                what: format!("a page of {} values", header.entry_count),
                limit: MAX_PAGE_ENTRIES.to_string(),
            });
        }
        let start = offset + len as u64;
        Ok(Located { header, offset, body: start..start + header.compressed_bytes as u64 })
    }

    /// Goes on from the page at `offset`, which an offset index gave.
    pub fn seek(&mut self, offset: u64) {
        self.next_offset = offset;
        self.located_entries = None;
    }

    /// Makes `page`, the last data page that was located, the next one again.
    pub(crate) fn rewind(&mut self, page: &Located) {
        self.next_offset = page.offset;
        self.located_entries = self.located_entries.map(|count| count - page.entry_count());
    }

    /// Whether the pages so far have fewer entries than the footer declares.
    pub(crate) fn lacks_entries(&self) -> bool {
        self.located_entries.is_some_and(|count| count < self.declared_entries)
    }

    /// Whether [`dictionary`](Self::dictionary) has nothing left to read.
    pub fn has_read_dictionary(&self) -> bool {
        self.dictionary.is_some()
    }

    pub(crate) fn forget_dictionary(&mut self) {
        self.dictionary = None;
    }

    /// The next data page, or `None` at the end of the chunk.
    ///
    /// # Errors
    ///
    /// If a header is damaged.
    pub fn next_page(&mut self) -> Result<Option<Located>> {
        self.next_where(Header::has_entries)
    }

    pub(crate) fn next_where(&mut self, is_wanted: fn(&Header) -> bool) -> Result<Option<Located>> {
        // The declared size of a chunk can include bytes after its last page.
        while self.located_entries != Some(self.declared_entries)
            && self.range.contains(&self.next_offset)
        {
            let page = self.locate(self.next_offset)?;
            self.next_offset = page.body.end;
            if page.header.has_entries() {
                self.count_entries(&page)?;
            }
            if is_wanted(&page.header) {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }

    /// In a flat column entries are rows, so the footer limits them. Some writers declare too few
    /// for a repeated column, which is then read to the end of its byte range.
    fn count_entries(&mut self, page: &Located) -> Result<()> {
        let Some(count) = &mut self.located_entries else { return Ok(()) };
        *count += page.entry_count();
        if *count > self.declared_entries && self.column.max_rep_level() == 0 {
            return Err(damaged(format!(
                "a chunk of column {} has more values than the {} that the footer declares",
                self.column.path(),
                self.declared_entries
            )));
        }
        Ok(())
    }

    /// Reads a page, checks its checksum, and decompresses it.
    ///
    /// # Errors
    ///
    /// If it is damaged.
    pub fn decompress(&self, page: &Located) -> Result<Bytes> {
        STORED.with_borrow_mut(|buffer| {
            let own = &mut Vec::new();
            let buffer = if page.header.compressed_bytes > MAX_KEPT_BYTES { own } else { buffer };
            self.expand(page, self.source.read_into(page.body.clone(), buffer)?)
        })
    }

    fn expand(&self, page: &Located, stored: &[u8]) -> Result<Bytes> {
        let header = &page.header;
        if let Some(declared) = header.checksum
            && !self.source.ignores_checksums()
            && let computed = crc32fast::hash(stored)
            && computed != declared
        {
            return Err(damaged(format!(
                "the page at byte {} of column {} fails its checksum (declared {declared:#010x}, \
                 computed {computed:#010x}); `scan` and `rewrite` read its possibly corrupt \
                 values with --ignore-checksums",
                page.offset,
                self.column.path()
            )));
        }
        self.pages_decompressed.fetch_add(1, Relaxed);
        let (level_bytes, codec) = match header.kind {
            Kind::DataV2 { is_compressed: false, .. } => (0, CompressionCodec::UNCOMPRESSED),
            Kind::DataV2 { repetition_bytes, definition_bytes, .. } => {
                (repetition_bytes + definition_bytes, self.codec)
            }
            _ => (0, self.codec),
        };
        if codec == CompressionCodec::UNCOMPRESSED {
            return Ok(Bytes::copy_from_slice(stored));
        }
        let mut out = vec![0; header.uncompressed_bytes];
        let (levels, values) =
            (stored.split_at_checked(level_bytes), out.split_at_mut_checked(level_bytes));
        let ((levels, compressed), (levels_out, values_out)) = levels
            .zip(values)
            .ok_or_else(|| damaged("a page's levels are longer than the page"))?;
        levels_out.copy_from_slice(levels);
        codec::decompress(codec, compressed, values_out)?;
        Ok(out.into())
    }

    /// Reads a data page.
    ///
    /// # Errors
    ///
    /// If it is damaged.
    pub fn load(&self, page: &Located) -> Result<Page> {
        Page::parse(&page.header, self.decompress(page)?, &self.column)
    }

    /// The dictionary, which is read once. It is empty if the chunk has none.
    ///
    /// # Errors
    ///
    /// If it is damaged.
    pub fn dictionary(&mut self) -> Result<Arc<Plain>> {
        if let Some(dictionary) = &self.dictionary {
            return Ok(Arc::clone(dictionary));
        }
        let (data, count) = match self.locate(self.range.start)? {
            page if page.header.kind == Kind::Dictionary => {
                (self.decompress(&page)?, page.header.entry_count)
            }
            _ => (Bytes::new(), 0),
        };
        Ok(Arc::clone(self.dictionary.insert(Arc::new(Plain::parse(data, count, &self.column)?))))
    }

    /// The number of values that the dictionary's header declares, or 0 if the chunk has none.
    /// Nothing is decompressed.
    ///
    /// # Errors
    ///
    /// If the first page's header is damaged.
    pub fn get_dictionary_len(&mut self) -> Result<usize> {
        let header = self.locate(self.range.start)?.header;
        Ok(if header.kind == Kind::Dictionary { header.entry_count } else { 0 })
    }
}
