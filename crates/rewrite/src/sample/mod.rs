//! Some rows of a table in their stored form, to try layouts on without writing them.

mod ranked;
mod shape;

use std::path::{Path, PathBuf};

use arrow_array::UInt32Array;
use parqtune_dataset::{Footer, ReadOptions, find};
use parqtune_pages::Compression;
use parqtune_semantics::{KeyValue, find_conflicting_keys, group_by_output_directory};
use parqtune_sort::{Sorter, Threads};

pub use self::ranked::Ranked;
pub use self::shape::ChunkShape;
use self::shape::stored_shape;
use crate::costs::Costs;
use crate::encode::Style;
use crate::error::refuse;
use crate::input::{InputFile, InputTable};
use crate::job::settings;
use crate::keys::{SAMPLE_ROWS, Typing, keys_of, sampled};
use crate::schema::Schema;
use crate::table::form::Form;
use crate::table::{Builder, Column, Cursor};
use crate::{Layout, Order, Result, RewriteError};

/// The most blocks in a sample, and the most bytes that those may take.
const MAX_BLOCKS: usize = 2048;
const MAX_BYTES: f64 = (128 << 20) as f64;

/// About this many rows are decoded, whatever the size of the table.
const DECODED_ROWS: usize = 6 << 20;

/// Short blocks of rows from all over a table, or all of a small one, in the table's order.
pub struct Sample {
    /// The files. Where there are partition folders, these are those of the largest.
    pub files: Vec<PathBuf>,
    /// The number of partition folders, or 1.
    pub partition_count: usize,
    /// Whether a rewrite of the table must be a directory, to keep the values in directory names.
    pub has_subdirectories: bool,
    /// The rows of the files.
    pub table_rows: usize,
    /// The size of the files.
    pub file_bytes: u64,
    /// The size of their footers.
    pub footer_bytes: u64,
    /// The part of one footer that is there even without rows.
    pub fixed_footer_bytes: u64,
    /// Whether a rewrite of them needs [`union_schemas`](crate::Options::union_schemas).
    pub needs_union: bool,
    /// The unrecognized metadata keys on which they disagree, which stop a rewrite.
    pub differing_keys: Vec<String>,
    /// The codec that a rewrite must name, if they disagree.
    pub needed_compression: Option<Compression>,
    /// Each leaf as it is stored now.
    pub stored: Vec<ChunkShape>,
    schema: Schema,
    styles: Vec<Style>,
    columns: Vec<Column>,
    row_count: usize,
}

/// Where each block starts. A page must be decoded whole, so in a large table blocks come in clusters.
fn block_starts(table_rows: usize, block_count: usize, page_rows: usize) -> Vec<usize> {
    let cluster_blocks = match table_rows > DECODED_ROWS {
        true => (block_count * page_rows).div_ceil(DECODED_ROWS / 2).min(block_count.div_ceil(16)),
        false => 1,
    };
    let stride = table_rows / block_count;
    let spacing = stride.min((page_rows / cluster_blocks).max(Sample::BLOCK_ROWS));
    let start = |block: usize| {
        let (first, within) = (block - block % cluster_blocks, block % cluster_blocks);
        let room = cluster_blocks.min(block_count - first) * (stride - spacing) + spacing
            - Sample::BLOCK_ROWS;
        // The jitter keeps a periodic column from showing only one of its phases.
        first * stride
            + within * spacing
            + xxhash_rust::xxh3::xxh3_64(&first.to_le_bytes()) as usize % (room + 1)
    };
    (0..block_count).map(start).collect()
}

impl Sample {
    /// The rows of a block, which are neighbours in the table.
    pub const BLOCK_ROWS: usize = 64;

    /// Samples the files, folders or globs `paths`.
    ///
    /// # Errors
    ///
    /// If they cannot be read or joined, or have no rows.
    pub fn draw(paths: &[impl AsRef<Path>], threads: Threads) -> Result<Self> {
        let found = find(paths)?;
        let partitions = group_by_output_directory(&found, Path::new(""));
        let has_subdirectories = partitions.iter().any(|(path, _)| !path.as_os_str().is_empty());
        let (partition_count, size) =
            (partitions.len(), |path: &Path| path.metadata().map_or(0, |file| file.len()));
        let largest = partitions
            .into_iter()
            .map(|(_, files)| files)
            .max_by_key(|files| files.iter().map(|file| size(&file.path)).sum::<u64>());
        let open =
            |file: &parqtune_dataset::Found| InputFile::open(&file.path, ReadOptions::default());
        let files = threads.try_map(largest.unwrap_or_default(), open)?;
        if files.iter().all(|file| file.input.footer.row_count() == 0) {
            refuse!("{} has no rows to sample", files[0].input.path.display());
        }
        if files.iter().all(|file| file.semantics.fields().is_empty()) {
            refuse!("{} has no columns to sample", files[0].input.path.display());
        }
        let InputTable { schema, inputs, semantics, parts } =
            InputTable::new(files, true, &mut Vec::new())?;
        let styles = |compression| {
            settings::styles(
                &parts,
                &schema,
                &Layout { compression, ..Layout::default() },
                &[],
                &mut Vec::new(),
            )
        };
        let needed_compression =
            styles(None).is_err().then(|| parts[0].metadata().column(0).compression_codec().into());
        let styles = styles(needed_compression)?;

        let stored =
            threads.try_map(&schema.leaves, |leaf| stored_shape(&parts, leaf.leaf.index))?;
        let costs = Costs::of(&parts, &schema, f64::INFINITY)?;
        let block_count =
            ((MAX_BYTES / costs.row_bytes) as usize / Self::BLOCK_ROWS).clamp(1, MAX_BLOCKS);
        let page_rows =
            stored.iter().map(|shape| (shape.rows / shape.page_count) as usize).max().unwrap_or(0);
        let (starts, block_rows) = match costs.row_count > block_count * Self::BLOCK_ROWS {
            true => (block_starts(costs.row_count, block_count, page_rows), Self::BLOCK_ROWS),
            false => (vec![0], costs.row_count),
        };
        let row_count = starts.len() * block_rows;
        let by_size = costs.by_size().into_iter().map(|leaf| &schema.leaves[leaf]);
        let mut columns = threads.try_map(by_size, |leaf| {
            let (mut cursor, mut column, mut row) = (
                Cursor::new(&parts, leaf.leaf.index),
                Builder::new(leaf, row_count, 0).sparse(),
                0,
            );
            for &start in &starts {
                cursor.skip(start - row)?;
                cursor.read(block_rows, &mut column)?;
                row = start + block_rows;
            }
            Ok::<_, RewriteError>((leaf.leaf.index, column.finish()))
        })?;
        columns.sort_by_key(|(leaf, _)| *leaf);
        let pair_bytes = semantics[0].key_values().iter().map(KeyValue::size_bytes);
        /// The footer's length and the magic number.
        const TAIL_BYTES: u64 = 8;
        Ok(Self {
            files: inputs.iter().map(|input| input.path.clone()).collect(),
            table_rows: costs.row_count,
            file_bytes: inputs.iter().map(|input| input.size_bytes()).sum(),
            footer_bytes: semantics
                .iter()
                .map(|file| file.footer_bytes() as u64 + TAIL_BYTES)
                .sum(),
            fixed_footer_bytes: (schema.encoded.len()
                + pair_bytes.sum::<usize>()
                + 3 * schema.leaves.len()
                + 48) as u64,
            needs_union: schema.is_union,
            differing_keys: find_conflicting_keys(&semantics.iter().collect::<Vec<_>>()),
            has_subdirectories,
            columns: columns.into_iter().map(|(_, column)| column).collect(),
            partition_count,
            needed_compression,
            stored,
            schema,
            styles,
            row_count,
        })
    }

    /// The rows of the sample.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// A footer with the table's schema.
    pub fn footer(&self) -> &Footer {
        &self.schema.footer
    }

    /// Whether a rewrite gives this leaf a minimum and a maximum.
    pub fn has_bounds(&self, leaf: usize) -> bool {
        self.schema.leaves[leaf].has_bounds()
    }

    /// The sample's rows in `order`.
    ///
    /// # Errors
    ///
    /// If a key is unknown or nested.
    pub fn arranged(&self, order: &Order) -> Result<Vec<u32>> {
        let mut keys = settings::keys(order, &self.schema, Path::new(""))?;
        if keys.by.is_empty() {
            return Ok((0..self.row_count as u32).collect());
        }
        let columns = keys.columns(&self.columns);
        if matches!(order, Order::ZOrder(_)) {
            let rows = UInt32Array::from_iter_values(
                (0..self.row_count as u32).step_by(self.row_count.div_ceil(SAMPLE_ROWS) | 1),
            );
            let arrays = keys.arrays(&columns, Typing::Uniform, Sorter::new())?;
            keys.samples = Some(arrays.iter().map(|(array, _)| sampled(array, &rows)).collect());
        }
        Ok(Sorter::new().sort(&keys_of(&keys.arrays(&columns, Typing::Cheapest, Sorter::new())?)))
    }

    /// For each of `rows` a number that equal values share, or `None` if the leaf is repeated or
    /// has strings that hardly repeat.
    pub fn identities(&self, leaf: usize, rows: &[u32]) -> Option<Vec<u64>> {
        let (column, leaf) = (&self.columns[leaf], &self.schema.leaves[leaf]);
        let is_comparable = leaf.max_repetition == 0
            && (column.spans.is_some() || matches!(leaf.form, Form::Inline(_)));
        is_comparable.then(|| {
            let mut words = vec![0; rows.len()];
            column.words.gather(rows, &mut words);
            words
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_do_not_overlap_and_reach_both_ends_of_the_table() {
        for (rows, blocks, page_rows) in [
            (131_073, 2048, 20_000),
            (60_000_000, 2048, 20_000),
            (7_000_000, 33, 1 << 20),
            (9_000_000, 2048, 10),
        ] {
            let starts = block_starts(rows, blocks, page_rows);
            assert!(starts.is_sorted_by(|a, b| a + Sample::BLOCK_ROWS <= *b), "{rows}");
            assert!(
                starts[0] < rows / 8
                    && (rows - rows / 8..=rows - Sample::BLOCK_ROWS).contains(&starts[blocks - 1]),
                "{rows}"
            );
        }
    }
}
