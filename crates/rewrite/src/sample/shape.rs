//! The sizes of a leaf's chunks, as they are stored and as a rewrite would store them.

use parqtune_dataset::{Problem, chunk_range};
use parqtune_pages::Chunk;

use super::Sample;
use crate::Result;
use crate::encode::{Allowance, Style, encode};
use crate::table::Part;

/// What one leaf's chunks look like on average.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "the names carry their units")]
pub struct ChunkShape {
    pub rows: f64,
    pub dictionary_bytes: f64,
    pub data_bytes: f64,
    pub page_count: f64,
    /// The share of the pages that need the dictionary.
    pub coded_share: f64,
    pub column_index_bytes: f64,
    pub offset_index_bytes: f64,
    /// Its part of the footer.
    pub footer_bytes: f64,
    pub has_bloom_filter: bool,
}

pub(super) fn stored_shape(parts: &[Part], leaf: usize) -> Result<ChunkShape> {
    let chunks = parts.iter().filter_map(|part| Some((part, part.chunk(leaf)?)));
    let mut shape = ChunkShape {
        rows: parts.iter().map(Part::row_count).sum::<usize>() as f64 / parts.len() as f64,
        page_count: 1.0,
        ..Default::default()
    };
    for (_, chunk) in chunks.clone() {
        let range = chunk_range(chunk).unwrap_or_default();
        let dictionary_bytes =
            chunk.data_page_offset().cast_unsigned().clamp(range.start, range.end) - range.start;
        let mean = |bytes: f64| bytes / parts.len() as f64;
        shape.dictionary_bytes += mean(dictionary_bytes as f64);
        shape.data_bytes += mean((range.end - range.start - dictionary_bytes) as f64);
        shape.column_index_bytes += mean(chunk.column_index_length().unwrap_or(0).into());
        shape.offset_index_bytes += mean(chunk.offset_index_length().unwrap_or(0).into());
        shape.has_bloom_filter |= chunk.bloom_filter_offset().is_some();
    }
    if let Some((part, chunk)) = chunks.max_by_key(|(part, _)| part.row_count()) {
        let count_pages = || -> Result<_, Problem> {
            let (mut pages, mut counts) = (Chunk::new(&*part.input.source()?, chunk)?, [0.0f64; 2]);
            while let Some(page) = pages.next_page()? {
                counts[usize::from(page.is_coded())] += 1.0;
            }
            Ok(counts)
        };
        let [plain, coded] = count_pages().map_err(|problem| part.error(problem))?;
        shape.page_count = ((plain + coded) * shape.rows / part.row_count() as f64).max(1.0);
        shape.coded_share = coded / (plain + coded).max(1.0);
    }
    Ok(shape)
}

impl Sample {
    /// Encodes `rows` of a leaf as one chunk, as a rewrite would. They may repeat, and may not be none.
    ///
    /// # Errors
    ///
    /// If the codec is not supported.
    pub fn measure(&self, leaf: usize, rows: &[u32], page_rows: usize) -> Result<ChunkShape> {
        /// The other fields of a chunk's metadata, and an offset index's entry for one page.
        const METADATA_BYTES: usize = 66;
        const PLACE_BYTES: usize = 12;
        let (style, output) = (self.styles[leaf], &self.schema.leaves[leaf]);
        let chunk = encode(
            output,
            &self.columns[leaf],
            rows,
            Style { page_rows, has_bloom_filter: false, ..style },
            &Allowance::unlimited(),
        );
        let chunk = chunk.map_err(|error| Problem::Io(error).at(&self.files[0]))?;
        let chunk = chunk.expect("its size has no limit");
        Ok(ChunkShape {
            rows: rows.len() as f64,
            dictionary_bytes: chunk.dictionary_bytes as f64,
            data_bytes: (chunk.bytes.len() - chunk.dictionary_bytes) as f64,
            page_count: chunk.pages.len() as f64,
            coded_share: f64::from(chunk.dictionary_bytes > 0),
            column_index_bytes: chunk.column_index.len() as f64,
            offset_index_bytes: (PLACE_BYTES * chunk.pages.len()) as f64,
            footer_bytes: (METADATA_BYTES
                + chunk.statistics.len()
                + output.leaf.descriptor.path().string().len()) as f64,
            has_bloom_filter: style.has_bloom_filter,
        })
    }
}
