//! Writes the pages of one column chunk, with their statistics.

use std::io;

use parqtune_dataset::Stored;
use parqtune_pages::{Content, PageWriter, ValueEncoding, bit_width, encode_runs};
use parquet::basic::Encoding;

use super::dictionary::Dictionary;
use super::levels::{Cut, Levels};
use super::statistics::{self, PageSummary};
use super::{Chunk, PagePlace, Style, plain};
use crate::schema::OutputLeaf;
use crate::table::form::{Form, spanned};

pub(super) struct PageEncoder<'a> {
    pub leaf: &'a OutputLeaf,
    /// The bytes that the spans of the chunk's values refer to.
    pub heap: &'a [u8],
    pub levels: &'a Levels,
    pub style: Style,
}

/// The pages of a chunk so far.
struct ChunkBuilder {
    writer: PageWriter,
    pages: Vec<PagePlace>,
    summaries: Vec<PageSummary>,
    dictionary_bytes: usize,
}

impl PageEncoder<'_> {
    fn start_chunk(&self) -> ChunkBuilder {
        ChunkBuilder {
            writer: PageWriter::new(self.style.compression, self.style.has_checksums),
            pages: Vec::new(),
            summaries: Vec::new(),
            dictionary_bytes: 0,
        }
    }

    fn finish_chunk(&self, builder: ChunkBuilder, encoding: Encoding) -> Chunk {
        let mut chunk = Chunk {
            bytes: builder.writer.bytes,
            dictionary_bytes: builder.dictionary_bytes,
            pages: builder.pages,
            encoding,
            extent: None,
            uncompressed_bytes: builder.writer.uncompressed_bytes,
            entry_count: self.levels.entry_count,
            statistics: Vec::new(),
            column_index: Vec::new(),
            bloom_filter: Vec::new(),
        };
        if self.style.has_statistics {
            chunk.statistics = statistics::of_chunk(self.leaf, &builder.summaries);
            chunk.column_index = statistics::column_index(self.leaf, &builder.summaries);
        }
        chunk
    }

    /// Writes `dictionary_page`, to which the spans of `dictionary` refer, and then the indices.
    pub fn encode_indices(
        &self,
        dictionary: &Dictionary,
        dictionary_page: &[u8],
    ) -> io::Result<Chunk> {
        let mut builder = self.start_chunk();
        builder.dictionary_bytes =
            builder.writer.push(Content::Dictionary, dictionary.entries.len(), dictionary_page)?;
        let mut cut = Cut::default();
        let mut page = Vec::new();
        let mut scratch = Vec::new();
        let mut used = Vec::new();
        while cut.entries.end < self.levels.entry_count {
            cut = self.levels.next_page(&cut, self.style.page_rows, |values| 4 * values.len());
            page.clear();
            self.levels.write(self.leaf, cut.entries.clone(), &mut scratch, &mut page);
            let indices = &dictionary.codes[cut.values.clone()];
            let width = bit_width(indices.iter().fold(1, |bits, index| bits | index));
            page.push(width as u8);
            encode_runs(indices, width, &mut page);
            let words = indices.iter().map(|&index| dictionary.entries[index as usize]);
            let mut loaded_bytes = page.len();
            if self.style.has_statistics {
                dictionary.used_by(indices, &mut used);
                let null_count = cut.entries.len() - indices.len();
                let mut summary =
                    PageSummary::new(self.leaf, dictionary_page, &used, indices.len(), null_count);
                summary.count_nans(self.leaf.form, &used, words);
                builder.summaries.push(summary);
            } else if let Form::Spanned { .. } = self.leaf.form {
                loaded_bytes +=
                    dictionary_page.len().min(words.map(|word| spanned(word).len()).sum());
            }
            let size_bytes = builder.writer.push(Content::Codes, cut.entries.len(), &page)?;
            builder.pages.push(PagePlace { size_bytes, loaded_bytes, row_count: cut.row_count });
        }
        Ok(self.finish_chunk(builder, Encoding::RLE_DICTIONARY))
    }

    /// Writes `words` without a dictionary. `expected_bytes` is about what they take in PLAIN.
    pub fn encode_values(&self, mut words: Vec<u64>, expected_bytes: usize) -> io::Result<Chunk> {
        let form = self.leaf.form;
        let encoding = self.choose_encoding(&words)?;
        let mut builder = self.start_chunk();
        // Capacity for pages that do not compress. What is not used is not touched.
        builder.writer.bytes.reserve(expected_bytes / 32 * 33);
        let mut cut = Cut::default();
        let mut page = Vec::new();
        let mut scratch = Vec::new();
        while cut.entries.end < self.levels.entry_count {
            let size_bytes = |values| plain::size_bytes(form, &words[values]);
            cut = self.levels.next_page(&cut, self.style.page_rows, size_bytes);
            page.clear();
            self.levels.write(self.leaf, cut.entries.clone(), &mut scratch, &mut page);
            let level_bytes = page.len();
            let page_words = &mut words[cut.values.clone()];
            if self.leaf.leaf.stored == Stored::Boolean {
                plain::write_booleans(page_words, &mut page);
            } else {
                plain::write(form, self.heap, page_words, &mut page);
            }
            if self.style.has_statistics {
                let value_count = page_words.len();
                let null_count = cut.entries.len() - value_count;
                let mut summary =
                    PageSummary::new(self.leaf, &page, page_words, value_count, null_count);
                summary.count_nans(form, page_words, page_words.iter().copied());
                builder.summaries.push(summary);
            }
            let loaded_bytes = page.len();
            if encoding != ValueEncoding::Plain {
                let plain = page.split_off(level_bytes);
                encoding.encode_values(
                    &plain,
                    page_words.len(),
                    &self.leaf.leaf.descriptor,
                    &mut page,
                );
            }
            let size_bytes =
                builder.writer.push(Content::Encoded(encoding), cut.entries.len(), &page)?;
            builder.pages.push(PagePlace { size_bytes, loaded_bytes, row_count: cut.row_count });
        }
        Ok(self.finish_chunk(builder, encoding.encoding()))
    }

    /// Returns PLAIN, or an encoding of the inputs if that makes a sample of `words` smaller after
    /// compression.
    fn choose_encoding(&self, words: &[u64]) -> io::Result<ValueEncoding> {
        /// The sample is this many runs of consecutive values, spread over the chunk.
        const SAMPLE_RUNS: usize = 4;
        const RUN_VALUES: usize = 4096;
        const RUN_BYTES: usize = 256 << 10;
        let alternatives: Vec<_> = self.style.alternative_encodings(self.leaf).collect();
        if alternatives.is_empty() || words.is_empty() {
            return Ok(ValueEncoding::Plain);
        }
        let form = self.leaf.form;
        let mut sample = Vec::new();
        for section in words.chunks(words.len().div_ceil(SAMPLE_RUNS)) {
            let mut run_bytes = 0;
            for &word in section.iter().take(RUN_VALUES) {
                sample.push(word);
                run_bytes += plain::size_bytes(form, &[word]);
                if run_bytes >= RUN_BYTES {
                    break;
                }
            }
        }
        let mut plain = Vec::new();
        plain::write(form, self.heap, &mut sample, &mut plain);
        let mut scratch = Vec::new();
        let mut best = ValueEncoding::Plain;
        let mut best_bytes = self.style.compression.compressed_size(&plain, &mut scratch)?;
        for encoding in alternatives {
            let mut encoded = Vec::new();
            encoding.encode_values(&plain, sample.len(), &self.leaf.leaf.descriptor, &mut encoded);
            let size_bytes = self.style.compression.compressed_size(&encoded, &mut scratch)?;
            if size_bytes < best_bytes {
                best = encoding;
                best_bytes = size_bytes;
            }
        }
        Ok(best)
    }
}
