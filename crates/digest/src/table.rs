//! The row hash, the combiners and the column diff.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

/// The hash of a cell, a row or a table.
pub type Hash = u128;

/// Whether tables with the same rows in another order are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RowOrder {
    /// They differ.
    #[default]
    Counts,
    /// They are the same.
    Ignored,
}

impl RowOrder {
    #[inline(always)]
    fn combine(self, so_far: Hash, next: Hash) -> Hash {
        const ODD: Hash = 0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835;
        match self {
            // The rotation keeps this from being a polynomial, which some regular orders cancel.
            Self::Counts => so_far.rotate_left(61).wrapping_mul(ODD).wrapping_add(next),
            Self::Ignored => so_far.wrapping_add(next),
        }
    }
}

/// Hashes the cells of one column.
#[derive(Clone, Copy, Debug)]
pub struct CellHasher {
    seed: u64,
}

impl CellHasher {
    /// A hasher whose cells differ from those of any other column.
    pub fn new(column: &str) -> Self {
        Self { seed: xxh3_64(column.as_bytes()) }
    }

    /// The hash of a cell with this encoding.
    #[inline(always)]
    pub fn hash(self, encoded: &[u8]) -> Hash {
        xxh3_128_with_seed(encoded, self.seed)
    }
}

/// One column's part of a [`TableHash`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnSummary(#[serde(with = "as_hex")] pub Hash);

/// The hash of a table, and of each of its columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableHash {
    /// The number of rows.
    pub row_count: u64,
    /// Equal for tables with the same rows.
    #[serde(with = "as_hex")]
    pub rows: Hash,
    /// Each column taken alone.
    pub columns: BTreeMap<String, ColumnSummary>,
}

impl TableHash {
    /// The columns that differ or that only one side has. If the rows differ and no column does,
    /// values have moved between rows.
    pub fn differing_columns<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let names: BTreeSet<_> = self.columns.keys().chain(other.columns.keys()).collect();
        let differs = |name: &&String| self.columns.get(*name) != other.columns.get(*name);
        names.into_iter().filter(differs).map(String::as_str).collect()
    }

    /// Adds the hash of more rows, both taken with [`RowOrder::Ignored`].
    pub fn absorb(&mut self, other: Self) {
        self.row_count += other.row_count;
        self.rows = RowOrder::Ignored.combine(self.rows, other.rows);
        for (name, ColumnSummary(hash)) in other.columns {
            let column = self.columns.entry(name).or_default();
            column.0 = RowOrder::Ignored.combine(column.0, hash);
        }
    }
}

/// Builds a [`TableHash`] from cell hashes, a block of rows at a time and column by column.
#[derive(Clone, Debug, Default)]
pub struct TableHasher {
    order: RowOrder,
    hash: TableHash,
    block: Vec<Hash>,
}

impl TableHasher {
    /// A hasher that has seen no rows.
    pub fn new(order: RowOrder) -> Self {
        Self { order, ..Self::default() }
    }

    /// Starts a block of rows.
    pub fn start_rows(&mut self, row_count: usize) {
        self.block.clear();
        self.block.resize(row_count, 0);
    }

    /// Adds one column's cells to the block's rows from `first_row` on. Each column must give
    /// every row one cell, in order.
    #[inline]
    pub fn add_cells(&mut self, name: &str, first_row: usize, cells: impl Iterator<Item = Hash>) {
        let mut summary = self.hash.columns.get(name).copied().unwrap_or_default();
        let added = self.block[first_row..].iter_mut().zip(cells).map(|(row, cell)| {
            *row = row.wrapping_add(cell);
            cell
        });
        summary.0 = match self.order {
            RowOrder::Counts => {
                added.fold(summary.0, |so_far, cell| RowOrder::Counts.combine(so_far, cell))
            }
            RowOrder::Ignored => {
                added.fold(summary.0, |so_far, cell| RowOrder::Ignored.combine(so_far, cell))
            }
        };
        match self.hash.columns.get_mut(name) {
            Some(known) => *known = summary,
            None => drop(self.hash.columns.insert(name.to_owned(), summary)),
        }
    }

    /// Ends the block, and returns the hash of each of its rows.
    pub fn end_rows(&mut self) -> &[Hash] {
        for row in &mut self.block {
            *row = xxh3_128(&row.to_le_bytes());
            self.hash.rows = self.order.combine(self.hash.rows, *row);
        }
        self.hash.row_count += self.block.len() as u64;
        &self.block
    }

    /// The hash of all blocks.
    pub fn finish(self) -> TableHash {
        self.hash
    }
}

/// JSON readers round numbers this large, so a hash is stored as text.
pub(crate) mod as_hex {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(hash: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{hash:032x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(de::Error::custom)
    }
}
