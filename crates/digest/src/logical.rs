//! The digest of the logical values in Arrow batches.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType};
use xxhash_rust::xxh3::Xxh3;

use crate::canonical::{Encoder, encoder};
use crate::{CellHasher, Computed, ComputedColumn, Digest, Hash, RowOrder, TableHasher, text};

/// What counts as the same.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether the order of rows counts.
    pub order: RowOrder,
    /// Columns that are rounded. All others are exact.
    pub computed: Vec<Computed>,
    /// Columns that some table holds without types, as a CSV file does. Their strings count as the
    /// numbers, times and booleans that they spell, and an empty one as null.
    pub as_text: BTreeSet<String>,
}

/// Why a table has no digest.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum DigestError {
    #[error("the computed column {column:?} is missing, or does not hold numbers")]
    NotComputable { column: String },
    #[error("cannot read column {column:?}: {source}")]
    Unreadable { column: String, source: ArrowError },
}

/// The digest of all of `batches`.
///
/// # Errors
///
/// As [`Digester::update`].
pub fn digest(
    batches: impl IntoIterator<Item = RecordBatch>,
    options: &Options,
) -> Result<Digest, DigestError> {
    let mut digester = Digester::new(options.clone());
    batches.into_iter().try_for_each(|batch| digester.update(&batch))?;
    Ok(digester.finish())
}

/// Builds a [`Digest`] batch by batch. Only computed columns take memory for each row.
pub struct Digester {
    options: Options,
    rounded: TableHasher,
    exact: TableHasher,
    exact_rows: Vec<Hash>,
    computed: Vec<Vec<f64>>,
    representation: Xxh3,
}

impl Digester {
    /// A digester that has seen no rows.
    pub fn new(options: Options) -> Self {
        Self {
            rounded: TableHasher::new(options.order),
            exact: TableHasher::new(options.order),
            exact_rows: Vec::new(),
            computed: vec![Vec::new(); options.computed.len()],
            representation: Xxh3::new(),
            options,
        }
    }

    /// Adds the rows of `batch`. Columns are matched by name.
    ///
    /// # Errors
    ///
    /// If a computed column is missing or is not numeric.
    pub fn update(&mut self, batch: &RecordBatch) -> Result<(), DigestError> {
        let (fields, row_count) = (batch.schema_ref().fields(), batch.num_rows());
        if let Some(missing) =
            self.options.computed.iter().find(|c| fields.find(&c.column).is_none())
        {
            return Err(DigestError::NotComputable { column: missing.column.clone() });
        }
        let has_computed = !self.computed.is_empty();
        self.representation.update(&(row_count as u64).to_le_bytes());
        self.rounded.start_rows(row_count);
        self.exact.start_rows(if has_computed { row_count } else { 0 });
        let mut names = BTreeSet::new();
        for (field, array) in fields.iter().zip(batch.columns()) {
            self.representation
                .update(format!("{:?}{}", field.name(), field.data_type()).as_bytes());
            // Columns that share a name are told apart by their position.
            let mut name = field.name().clone();
            while !names.insert(name.clone()) {
                name.push('\'');
            }
            if let Some(index) =
                self.options.computed.iter().position(|computed| computed.column == name)
            {
                self.add_computed(index, array)?;
                continue;
            }
            let encoder = if self.options.as_text.contains(field.name()) {
                text::encoder(array)
            } else {
                encoder(array)
            }
            .map_err(|source| DigestError::Unreadable { column: name.clone(), source })?;
            let cells = hashed(&name, row_count, &encoder);
            self.rounded.add_cells(&name, 0, cells.iter().copied());
            self.exact.add_cells(&name, 0, cells.into_iter());
        }
        self.rounded.end_rows();
        self.exact_rows.extend(self.exact.end_rows());
        Ok(())
    }

    fn add_computed(&mut self, index: usize, array: &ArrayRef) -> Result<(), DigestError> {
        let Computed { column, digits } = &self.options.computed[index];
        let is_numeric = array.data_type().is_numeric()
            || array.logical_null_count() == array.len()
            || self.options.as_text.contains(column);
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let floats =
            cast_with_options(array, &DataType::Float64, &strictly).ok().filter(|_| is_numeric);
        let floats = floats.ok_or_else(|| DigestError::NotComputable { column: column.clone() })?;
        let cells = |of: &dyn Fn(f64) -> f64| {
            let mapped = floats.as_primitive::<Float64Type>().unary::<_, Float64Type>(of);
            let encoder =
                encoder(&(std::sync::Arc::new(mapped) as ArrayRef)).expect("floats are readable");
            hashed(column, array.len(), &encoder).into_iter()
        };
        let places = (*digits).max(1) as usize - 1;
        self.rounded.add_cells(
            column,
            0,
            cells(&|value| format!("{:.places$e}", value + 0.0).parse().unwrap_or(value)),
        );
        self.exact.add_cells(
            column,
            0,
            cells(&|value| if value.is_finite() { 0.0 } else { value }),
        );
        let finite = |value: Option<f64>| value.filter(|value| value.is_finite()).unwrap_or(0.0);
        self.computed[index].extend(floats.as_primitive::<Float64Type>().iter().map(finite));
        Ok(())
    }

    /// The digest of all rows.
    pub fn finish(self) -> Digest {
        let Self { options, rounded, exact, exact_rows, computed, representation } = self;
        let mut order: Vec<usize> = (0..exact_rows.len()).collect();
        if options.order == RowOrder::Ignored {
            let by_values = |a: usize, b: usize| {
                let mut orderings = computed.iter().map(|values| values[a].total_cmp(&values[b]));
                orderings.find(|ordering| ordering.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
            };
            order.sort_unstable_by(|&a, &b| {
                exact_rows[a].cmp(&exact_rows[b]).then_with(|| by_values(a, b))
            });
        }
        let column = |(computed, values): (Computed, &Vec<f64>)| ComputedColumn {
            computed,
            values: order.iter().map(|&row| values[row]).collect(),
        };
        let table = rounded.finish();
        Digest {
            exact_part: if computed.is_empty() { table.rows } else { exact.finish().rows },
            computed: options.computed.into_iter().zip(&computed).map(column).collect(),
            representation: representation.digest128(),
            table,
        }
    }
}

fn hashed(column: &str, row_count: usize, encoder: &Encoder) -> Vec<Hash> {
    let (hasher, mut encoded) = (CellHasher::new(column), Vec::new());
    let hash = |row| {
        encoded.clear();
        encoder(row, &mut encoded);
        hasher.hash(&encoded)
    };
    (0..row_count).map(hash).collect()
}
