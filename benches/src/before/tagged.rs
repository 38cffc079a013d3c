//! Row comparison as parquet-go had it: each comparison copies two 24-byte tagged values and calls
//! the column type's compare through a trait object.

use std::cmp::Ordering;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, SortOptions};
use parqtune_compare::{Direction, KeyOrder, NullPlacement};

#[derive(Clone, Copy)]
enum Value {
    Null,
    Int(i64),
    Float(f64),
    Bytes(&'static [u8]),
}

const _: () = assert!(size_of::<Value>() == 24);

trait ColumnType {
    fn compare(&self, left: Value, right: Value) -> Ordering;
}

macro_rules! column_type {
    ($name:ident, $variant:ident, $compare:ident) => {
        struct $name;

        impl ColumnType for $name {
            fn compare(&self, left: Value, right: Value) -> Ordering {
                match (left, right) {
                    (Value::$variant(left), Value::$variant(right)) => left.$compare(&right),
                    _ => unreachable!("a column holds values of its own type"),
                }
            }
        }
    };
}
column_type!(Ints, Int, cmp);
column_type!(Floats, Float, total_cmp);
column_type!(ByteStrings, Bytes, cmp);

/// The keys of some batches as rows of tagged values. Building them is not part of the work.
pub struct TaggedRows {
    columns: Vec<(Box<dyn ColumnType>, KeyOrder)>,
    /// For each batch, row after row.
    batches: Vec<Vec<Value>>,
}

impl TaggedRows {
    pub fn new(batches: &[RecordBatch], by: &[(usize, KeyOrder)]) -> Result<Self> {
        let mut rows = Self { columns: Vec::new(), batches: Vec::new() };
        for batch in batches {
            let columns = by
                .iter()
                .map(|&(column, _)| tagged(batch.column(column)))
                .collect::<Result<Vec<_>>>()?;
            rows.batches.push(
                (0..batch.num_rows())
                    .flat_map(|row| columns.iter().map(move |c| c.1[row]))
                    .collect(),
            );
            rows.columns = columns
                .into_iter()
                .zip(by)
                .map(|((of_type, _), &(_, order))| (of_type, order))
                .collect();
        }
        Ok(rows)
    }

    /// Compares two rows, each given as a batch and a row in it.
    #[inline]
    pub fn compare(&self, left: (usize, usize), right: (usize, usize)) -> Ordering {
        let width = self.columns.len();
        let row = |(batch, row): (usize, usize)| &self.batches[batch][row * width..][..width];
        for (((of_type, order), &a), &b) in self.columns.iter().zip(row(left)).zip(row(right)) {
            let null_to_value = if order.nulls == NullPlacement::First {
                Ordering::Less
            } else {
                Ordering::Greater
            };
            let ordering = match (a, b) {
                (Value::Null, Value::Null) => Ordering::Equal,
                (Value::Null, _) => null_to_value,
                (_, Value::Null) => null_to_value.reverse(),
                _ if order.direction == Direction::Descending => of_type.compare(b, a),
                _ => of_type.compare(a, b),
            };
            if ordering.is_ne() {
                return ordering;
            }
        }
        Ordering::Equal
    }
}

fn tagged(array: &ArrayRef) -> Result<(Box<dyn ColumnType>, Vec<Value>)> {
    let leaked = |to: DataType| cast(array, &to).map(|array| &**Box::leak(Box::new(array)));
    let data_type = array.data_type();
    let is_int = data_type.is_signed_integer()
        || (data_type.is_temporal() && !matches!(data_type, DataType::Interval(_)));
    let (of_type, values): (Box<dyn ColumnType>, Vec<_>) = if is_int {
        (
            Box::new(Ints),
            leaked(DataType::Int64)?
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .map(|&v| Value::Int(v))
                .collect(),
        )
    } else if data_type.is_floating() {
        let floats = leaked(DataType::Float64)?.as_primitive::<Float64Type>();
        (Box::new(Floats), floats.values().iter().map(|&value| Value::Float(value)).collect())
    } else if data_type.is_string() || data_type.is_binary() {
        let strings = leaked(DataType::LargeBinary)?.as_binary::<i64>();
        (
            Box::new(ByteStrings),
            (0..array.len()).map(|row| Value::Bytes(strings.value(row))).collect(),
        )
    } else {
        // Any other type is held as bytes that sort as it does.
        let field =
            SortField::new_with_options(data_type.clone(), SortOptions::default().nulls_last());
        let rows = Box::leak(Box::new(
            RowConverter::new(vec![field])?.convert_columns(std::slice::from_ref(array))?,
        ));
        (Box::new(ByteStrings), rows.iter().map(|row| Value::Bytes(row.data())).collect())
    };
    let nulls = array.logical_nulls();
    let or_null = |(row, value)| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) { Value::Null } else { value }
    };
    Ok((of_type, values.into_iter().enumerate().map(or_null).collect()))
}
