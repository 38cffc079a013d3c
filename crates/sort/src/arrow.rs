//! The entry point with Arrow's signature and Arrow's order.

use arrow_array::UInt32Array;
use arrow_ord::sort::SortColumn;
use arrow_schema::ArrowError;
use parqtune_compare::Keys;

use crate::Sorter;

/// A replacement for `arrow::compute::lexsort_to_indices`, with its defaults (nulls first) and its
/// total order of floats. Unlike Arrow's, this sort is stable.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::Float64Array;
/// use arrow_ord::sort::SortColumn;
/// use parqtune_sort::lexsort_to_indices;
///
/// let values = Arc::new(Float64Array::from(vec![Some(0.0), None, Some(-0.0)]));
/// let indices = lexsort_to_indices(&[SortColumn { values, options: None }], None)?;
/// assert_eq!(indices.values(), &[1, 2, 0]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
///
/// # Errors
///
/// If there are no columns, their lengths differ, or they have more than `u32::MAX` rows.
pub fn lexsort_to_indices(
    columns: &[SortColumn],
    limit: Option<usize>,
) -> Result<UInt32Array, ArrowError> {
    let keys = columns.iter().map(|key| (&*key.values, key.options.unwrap_or_default().into()));
    let keys =
        Keys::new(keys).map_err(|error| ArrowError::InvalidArgumentError(error.to_string()))?;
    Ok(Sorter::new().top(&keys, limit.unwrap_or(usize::MAX)).into())
}
