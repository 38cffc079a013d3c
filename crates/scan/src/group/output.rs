//! From the selected rows of a window to output batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray, UInt32Array, new_null_array,
};
use arrow_schema::{Field, FieldRef};
use arrow_select::filter::filter;
use arrow_select::take::take;
use parqtune_dataset::Problem;
use parqtune_prune::ColumnName;
use rayon::prelude::*;

use super::batches::{MAX_BATCH_BYTES, bound_string_bytes, split_rows};
use super::conform::conform;
use super::gather::Selection;
use super::interpret::interpret;
use super::{GroupScan, Result, convert};
use crate::plan::Origin;

/// Fewer values are copied in less time than it takes to wake a thread.
const MIN_SHARED_VALUES: usize = 1 << 15;

/// The selected rows of a window, in the types of their file.
#[derive(Default)]
pub(super) struct DecodedRows {
    columns: Vec<ArrayRef>,
    /// The rows of each batch that is not returned yet, last batch first.
    pending_batches: Vec<Range<usize>>,
}

fn name_column(field: &Field, problem: Problem) -> Problem {
    let name = ColumnName::from(field.name().as_str());
    match problem {
        Problem::Refused(reason) => Problem::Refused(format!("column {name}: {reason}")),
        Problem::Damaged(reason) => Problem::Damaged(format!("column {name}: {reason}")),
        other => other,
    }
}

impl GroupScan {
    /// Decodes the selected rows of one of the plan's columns. See [`interpret`] for the types.
    pub(super) fn decode_column(&mut self, index: usize, rows: &Selection) -> Result<ArrayRef> {
        let column = &self.plan.columns[index];
        let decoded = match &column.leaf {
            Some(leaf) => {
                convert::column(&mut self.pages, index, rows, leaf, column.field.data_type())
            }
            None => self
                .nested
                .window(index, &rows.window)
                .and_then(|window| Ok(filter(&window, &rows.bits.clone().into())?)),
        };
        decoded
            .and_then(|array| interpret(array, &column.field, &self.plan.calendar))
            .map_err(|problem| name_column(&column.field, problem))
    }

    /// Decodes the output columns of `rows`, for [`take_batch`](Self::take_batch) to return.
    pub(super) fn decode_output(&mut self, rows: &Selection) -> Result<()> {
        let plan = Arc::clone(&self.plan);
        let is_flat = |&column: &usize| plan.columns[column].leaf.is_some();
        self.pages.prefetch(plan.stored_outputs().filter(is_flat), &rows.window, &rows.bits)?;
        let mut columns = Vec::with_capacity(plan.outputs.len());
        let mut max_string_bytes = 0;
        for (index, origin) in plan.outputs.iter().enumerate() {
            columns.push(match origin {
                Origin::Stored(column) => {
                    let array = self.decode_column(*column, rows)?;
                    let dictionary = self.pages.views[*column].as_ref();
                    max_string_bytes +=
                        bound_string_bytes(&array, dictionary.map(|views| views.max_value_bytes));
                    array
                }
                Origin::Constant(Some(text)) => {
                    let indices = UInt32Array::from(vec![0; rows.count()]);
                    take(&StringViewArray::from(vec![text.as_str()]), &indices, None)?
                }
                Origin::Constant(None) => {
                    new_null_array(self.query.schema.field(index).data_type(), rows.count())
                }
            });
        }
        let mut pending_batches = Vec::new();
        if max_string_bytes <= MAX_BATCH_BYTES {
            pending_batches.push(0..rows.count());
        } else {
            split_rows(&columns, 0..rows.count(), &mut pending_batches);
            pending_batches.reverse();
        }
        self.decoded = DecodedRows { columns, pending_batches };
        Ok(())
    }

    /// Returns the next batch of the decoded rows in the output's types, if any is left.
    pub(super) fn take_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(rows) = self.decoded.pending_batches.pop() else { return Ok(None) };
        let mut columns = if self.decoded.pending_batches.is_empty() {
            std::mem::take(&mut self.decoded.columns)
        } else {
            self.decoded.columns.clone()
        };
        for column in &mut columns {
            if column.len() != rows.len() {
                *column = column.slice(rows.start, rows.len());
            }
        }

        let schema = &self.query.schema;
        let truncates_int96 = self.query.truncates_int96;
        let needs_conversion =
            |(array, field): (&ArrayRef, &FieldRef)| array.data_type() != field.data_type();
        let convert = |(array, field): (&mut ArrayRef, &FieldRef)| {
            *array = conform(array, field, truncates_int96)
                .map_err(|problem| name_column(field, problem))?;
            Result::Ok(())
        };
        if columns.iter().zip(schema.fields()).any(needs_conversion) {
            if self.pages.shares_work && rows.len() * columns.len() >= MIN_SHARED_VALUES {
                columns.par_iter_mut().zip(&schema.fields()[..]).try_for_each(convert)?;
            } else {
                columns.iter_mut().zip(schema.fields()).try_for_each(convert)?;
            }
        }
        for (column, dictionaries) in columns.iter_mut().zip(&self.query.dictionaries) {
            dictionaries.apply(column)?;
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(Some(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?))
    }
}
