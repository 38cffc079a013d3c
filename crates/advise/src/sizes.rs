//! What each leaf's chunks would take in a layout, from the real encoder.
//!
//! A row group of the table has many more rows than the sample has from it. A leaf whose values
//! there have nearly all been seen is encoded from those rows, repeated. Any other leaf hardly
//! depends on the group, so it is encoded from as many neighbours in the sample as a group has. The
//! exception is a leaf whose values repeat only in neighbouring rows, as an order's number does in
//! its lines. Only the group's own rows show how many of those stay together.

use std::collections::HashSet;

use parqtune_rewrite::{ChunkShape, Sample};

use crate::Result;

/// The share of a group's sampled rows whose value must recur in other blocks.
const SEEN_ENOUGH: f64 = 0.8;

/// Small groups are tried at several places, up to about this many rows in all.
const TRIED_ROWS: usize = 1 << 15;

/// A larger group is encoded in part, and scaled.
const MAX_ENCODED_ROWS: usize = 1 << 17;

/// The share of the rows in one half of the blocks whose value is in the other half too, and the
/// share of all rows whose value is new.
fn recurrence(identities: &[u64], rows: &[u32]) -> (f64, f64) {
    let half = |parity: usize| {
        identities
            .iter()
            .zip(rows)
            .filter(move |(_, row)| **row as usize / Sample::BLOCK_ROWS % 2 == parity)
            .map(|(value, _)| *value)
    };
    let known: HashSet<_, foldhash::fast::FixedState> = half(0).collect();
    let recurring = half(1).filter(|value| known.contains(value)).count();
    (
        recurring as f64 / half(1).count().max(1) as f64,
        known.len() as f64 / half(0).count().max(1) as f64,
    )
}

/// For each leaf, whether its values repeat within blocks and not between them.
pub(crate) fn repeats_locally(sample: &Sample) -> Vec<bool> {
    let rows: Vec<_> = (0..sample.row_count().min(64 * Sample::BLOCK_ROWS) as u32).collect();
    let is_local = |leaf| {
        sample
            .identities(leaf, &rows)
            .map(|values| recurrence(&values, &rows))
            .is_some_and(|(recurring, new)| recurring < 0.05 && new < 0.7)
    };
    (0..sample.stored.len())
        .map(|leaf| sample.row_count() < sample.table_rows && is_local(leaf))
        .collect()
}

/// `len` rows that run through `rows`, each from within `reach` places of its turn.
fn stretched(rows: &[u32], len: usize, reach: usize) -> Vec<u32> {
    let step = (rows.len() << 32) / len;
    let row = |at: usize| {
        let scatter = (at as u64)
            .wrapping_mul(0x9E37_79B9_7F4A_7C15)
            .rotate_left(29)
            .wrapping_mul(0x2545_F491_4F6C_DD1D)
            >> 32;
        let place = ((at * step) >> 32) + ((scatter as usize * (2 * reach + 1)) >> 32);
        rows[place.saturating_sub(reach).min(rows.len() - 1)]
    };
    (0..len).map(row).collect()
}

/// The shape of each leaf if the table has the sample's `order`, by the leaves `keys`.
pub(crate) fn shapes(
    sample: &Sample,
    is_local: &[bool],
    order: &[u32],
    keys: &[usize],
    group_rows: usize,
    page_rows: usize,
) -> Result<Vec<ChunkShape>> {
    let group_rows = sample.table_rows.div_ceil(sample.table_rows.div_ceil(group_rows));
    let encoded_rows = group_rows.min(order.len()).min(MAX_ENCODED_ROWS);
    let own_rows =
        (group_rows * order.len() / sample.table_rows).max(Sample::BLOCK_ROWS).min(encoded_rows);
    let place_count = (TRIED_ROWS / encoded_rows).clamp(1, 8);
    let mut shapes =
        vec![ChunkShape { rows: group_rows as f64, ..ChunkShape::default() }; sample.stored.len()];
    for place in 0..place_count {
        let around = |len: usize| {
            &order[((2 * place + 1) * order.len() / (2 * place_count))
                .saturating_sub(len / 2)
                .min(order.len() - len)..][..len]
        };
        let (own, neighbours) = (around(own_rows), around(encoded_rows));
        let [repeated, scattered] = [0, 16].map(|reach| stretched(own, encoded_rows, reach));
        for (leaf, shape) in shapes.iter_mut().enumerate() {
            let is_seen = own_rows < encoded_rows
                && sample
                    .identities(leaf, own)
                    .is_some_and(|values| recurrence(&values, own).0 >= SEEN_ENOUGH);
            let rows = match (is_seen, keys.contains(&leaf)) {
                (false, _) if is_local[leaf] => own,
                (false, _) => neighbours,
                (true, true) => &repeated,
                (true, false) => &scattered,
            };
            let tried = sample.measure(leaf, rows, page_rows)?;
            let (share, growth) = (1.0 / place_count as f64, group_rows as f64 / rows.len() as f64);
            // A dictionary that is still gaining entries grows more slowly than its rows.
            let dictionary_growth = if is_seen {
                1.0
            } else if is_local[leaf] {
                growth
            } else {
                growth.sqrt()
            };
            let page_growth =
                if rows.len() < page_rows { group_rows.div_ceil(page_rows) as f64 } else { growth };
            shape.dictionary_bytes += share * dictionary_growth * tried.dictionary_bytes;
            shape.data_bytes += share * growth * tried.data_bytes;
            shape.page_count += share * page_growth * tried.page_count;
            shape.column_index_bytes += share * page_growth * tried.column_index_bytes;
            shape.offset_index_bytes += share * page_growth * tried.offset_index_bytes;
            shape.coded_share += share * tried.coded_share;
            shape.footer_bytes += share * tried.footer_bytes;
            shape.has_bloom_filter = tried.has_bloom_filter;
        }
    }
    Ok(shapes)
}

/// `shape` with pages of `page_rows`, roughly: each page has a header, and compresses by itself.
pub(crate) fn with_pages(shape: ChunkShape, page_rows: usize) -> ChunkShape {
    const PAGE_OVERHEAD_BYTES: f64 = 40.0;
    const LOSS_PER_HALVING: f64 = 0.02;
    let more = (shape.rows / page_rows as f64).ceil() / shape.page_count.max(1.0);
    let loss = 1.0 + LOSS_PER_HALVING * more.log2() * (1.0 - shape.coded_share);
    ChunkShape {
        data_bytes: (shape.data_bytes * loss
            + PAGE_OVERHEAD_BYTES * shape.page_count * (more - 1.0))
            .max(shape.data_bytes / 4.0),
        page_count: shape.page_count * more,
        column_index_bytes: shape.column_index_bytes * more,
        offset_index_bytes: shape.offset_index_bytes * more,
        ..shape
    }
}
