//! Splits a window's rows into batches by the bytes that their strings take once they are copied.
//!
//! Strings are decoded as views, so a long dictionary value takes 16 bytes in each of its rows. An
//! array with offsets, or text output, repeats the whole value.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_schema::DataType;

/// The string bytes of a batch of more than one row. Twice the size that windows aim for, so that
/// windows of plain pages are rarely split.
pub(super) const MAX_BATCH_BYTES: usize = 32 << 20;

fn get_views(array: &dyn Array) -> Option<(&[u128], &[Buffer])> {
    if let Some(strings) = array.as_string_view_opt() {
        return Some((strings.views(), strings.data_buffers()));
    }
    let values = array.as_binary_view_opt()?;
    Some((values.views(), values.data_buffers()))
}

/// Returns an upper bound on the string bytes of `array`. It reads no view of a flat column without
/// a dictionary, or of one whose `max_dictionary_value_bytes` is known.
pub(super) fn bound_string_bytes(
    array: &dyn Array,
    max_dictionary_value_bytes: Option<usize>,
) -> usize {
    let Some((views, [dictionary, pages @ ..])) = get_views(array) else {
        return count_string_bytes(array, 0..array.len());
    };
    let page_bytes: usize = pages.iter().map(Buffer::len).sum();
    match max_dictionary_value_bytes {
        Some(max_bytes) => dictionary.len() + page_bytes + views.len() * max_bytes,
        None if dictionary.is_empty() => page_bytes,
        None => count_string_bytes(array, 0..array.len()),
    }
}

fn count_string_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    let child_rows = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    match array.data_type() {
        DataType::Struct(_) => count_column_bytes(array.as_struct().columns(), &rows),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            count_string_bytes(list.values(), child_rows(list.offsets()))
        }
        DataType::Map(..) => {
            count_string_bytes(array.as_map().entries(), child_rows(array.as_map().offsets()))
        }
        _ => match get_views(array) {
            Some((views, _)) => views[rows].iter().map(|&view| view as u32 as usize).sum(),
            None => 0,
        },
    }
}

fn count_column_bytes(columns: &[ArrayRef], rows: &Range<usize>) -> usize {
    columns.iter().map(|column| count_string_bytes(column, rows.clone())).sum()
}

/// Appends to `batches` consecutive ranges that cover `rows`, each within [`MAX_BATCH_BYTES`] or of
/// one row.
pub(super) fn split_rows(
    columns: &[ArrayRef],
    rows: Range<usize>,
    batches: &mut Vec<Range<usize>>,
) {
    if rows.len() == 1 || count_column_bytes(columns, &rows) <= MAX_BATCH_BYTES {
        return batches.push(rows);
    }
    let middle = rows.start.midpoint(rows.end);
    split_rows(columns, rows.start..middle, batches);
    split_rows(columns, middle..rows.end, batches);
}
