//! A table's digest, and how two of them differ.

use serde::{Deserialize, Serialize};

use crate::{Hash, TableHash};

/// A column of floats whose last digits depend on the order of additions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Computed {
    /// The column's name.
    pub column: String,
    /// The significant digits that count.
    pub digits: u32,
}

impl Computed {
    /// A sum, a mean or the like: 12 digits.
    pub fn new(column: impl Into<String>) -> Self {
        Self { column: column.into(), digits: 12 }
    }

    /// A pooled variance, which loses more: 10 digits.
    pub fn pooled_variance(column: impl Into<String>) -> Self {
        Self { digits: 10, ..Self::new(column) }
    }
}

/// The values of a computed column, for settling those that straddle a rounding boundary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ComputedColumn {
    /// The column, and its digits.
    pub computed: Computed,
    /// Its finite values, in an order that is the same for tables that are.
    pub values: Vec<f64>,
}

/// What a table holds, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    /// The logical values, computed ones rounded.
    pub table: TableHash,
    /// The rows without their finite computed values. If only `table` differs between two digests,
    /// `computed` decides.
    #[serde(with = "crate::table::as_hex")]
    pub exact_part: Hash,
    /// The values that `exact_part` leaves out.
    pub computed: Vec<ComputedColumn>,
    /// The types, the order of columns and the batch boundaries.
    #[serde(rename = "representation_digest", with = "crate::table::as_hex")]
    pub representation: Hash,
}

impl ComputedColumn {
    /// Whether each value is within one unit of the last digit that counts.
    fn is_close_to(&self, other: &Self) -> bool {
        let is_close = |(a, b): (&f64, &f64)| {
            let first_digit = a.abs().max(b.abs()).log10().floor();
            (a - b).abs() <= 10f64.powf(first_digit + 1.0 - f64::from(self.computed.digits))
        };
        self.computed == other.computed
            && !self.values.is_empty()
            && self.values.len() == other.values.len()
            && self.values.iter().zip(&other.values).all(is_close)
    }
}

impl Digest {
    /// How the tables differ, in words, or `None` if they hold the same rows.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (&self.table, &other.table);
        let pairs = self.computed.iter().zip(&other.computed);
        let close: Vec<_> =
            pairs.filter(|(a, b)| a.is_close_to(b)).map(|(a, _)| &a.computed.column[..]).collect();
        let is_settled = !close.is_empty()
            && close.len() == self.computed.len()
            && self.exact_part == other.exact_part;
        if ours == theirs || is_settled {
            return None;
        }
        let mut columns = ours.differing_columns(theirs);
        columns.retain(|column| !close.contains(column));
        let names = columns.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ");
        Some(match (ours.row_count, theirs.row_count) {
            (a, b) if a != b => format!("{a} rows against {b}; columns that differ: {names}"),
            _ if columns.is_empty() => {
                "each column has the same values, but in other rows".to_owned()
            }
            _ => format!("columns that differ: {names}"),
        })
    }

    /// Drops the values of large computed columns, after which only equal digests are the same.
    pub fn shrink(&mut self) {
        const MAX_KEPT_VALUES: usize = 256;
        for column in
            self.computed.iter_mut().filter(|column| column.values.len() > MAX_KEPT_VALUES)
        {
            column.values = Vec::new();
        }
    }
}
