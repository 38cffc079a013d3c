//! Turns the slices that the inputs gave to one window into merged batches.

use arrow_array::{RecordBatch, UInt32Array};
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use parqtune_compare::Keys;

use super::MergeError;
use super::input::Layout;
use crate::Sorter;

/// `slices` are in input order, so a stable sort of their concatenation breaks ties by input.
pub(super) fn merge(
    slices: &[RecordBatch],
    layout: &Layout,
    batch_rows: usize,
) -> Result<Vec<RecordBatch>, MergeError> {
    if let [only] = slices {
        let starts = (0..only.num_rows()).step_by(batch_rows);
        return Ok(starts.map(|at| only.slice(at, batch_rows.min(only.num_rows() - at))).collect());
    }
    let window = concat_batches(&layout.schema, slices)?;
    let keys = Keys::from_batches(std::slice::from_ref(&window), &layout.by)?;
    let mut extremes = Vec::with_capacity(2 * slices.len());
    for slice in slices {
        let start = extremes.last().map_or(0, |last| last + 1);
        extremes.extend([start, start + slice.num_rows() as u32 - 1]);
    }
    let order = UInt32Array::from(Sorter::new().sort(&keys.within(&extremes)));
    let part_rows = order.len().div_ceil(order.len().div_ceil(batch_rows));
    let parts = (0..order.len()).step_by(part_rows);
    parts
        .map(|at| {
            Ok(take_record_batch(&window, &order.slice(at, part_rows.min(order.len() - at)))?)
        })
        .collect()
}
