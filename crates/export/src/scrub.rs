//! Arrow's buffers may hold bytes of rows that were filtered or sliced away, and IPC writes them out.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, make_array};
use arrow_buffer::{ArrowNativeType, Buffer};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use arrow_select::dictionary::garbage_collect_any_dictionary;
use arrow_select::take::take;

use crate::dictionaries::get_child_fields;

/// A copy of `batch` that holds nothing but its own values: not in the buffers of views, in
/// dictionaries, in the children of lists or under nulls. Use it before rows that were chosen from
/// others are written as [`Format::Arrow`](crate::Format::Arrow).
///
/// An ordered dictionary keeps all of its values in their order, since they define the column's type.
///
/// # Errors
///
/// If Arrow cannot copy a column.
pub fn scrubbed(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    with_each_column(batch, |column, field| scrub(column, field))
}

fn with_each_column(
    batch: &RecordBatch,
    change: impl Fn(&ArrayRef, &Field) -> Result<ArrayRef, ArrowError>,
) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().zip(batch.schema_ref().fields());
    let columns = columns.map(|(column, field)| change(column, field)).collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new()
        .with_match_field_names(false)
        .with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(batch.schema(), columns, &options)
}

/// `batch`, with a copy of each column whose views use little of their buffers. Each slice of one
/// large array would otherwise write all of that array's strings.
pub(crate) fn compacted(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    with_each_column(batch, |column, field| {
        if is_wasteful(column) { scrub(column, field) } else { Ok(column.clone()) }
    })
}

fn is_wasteful(array: &ArrayRef) -> bool {
    /// Buffers may take as much as the views do, and twice their strings. That shows after few rows.
    fn of_views(views: &[u128], buffers: &[Buffer]) -> bool {
        let (held, mut allowed) =
            (buffers.iter().map(Buffer::len).sum::<usize>(), size_of_val(views));
        views.chunks(64).all(|views| {
            allowed += 2 * views.iter().map(|&view| view as u32 as usize).sum::<usize>();
            held > allowed
        }) && held > 0
    }
    fn of_list(offsets: &[impl ArrowNativeType], child: &dyn Array) -> bool {
        let [start, end] = [offsets[0], offsets[offsets.len() - 1]].map(|at| at.as_usize());
        is_wasteful(&child.slice(start, end - start))
    }
    match array.data_type() {
        DataType::Utf8View => {
            of_views(array.as_string_view().views(), array.as_string_view().data_buffers())
        }
        DataType::BinaryView => {
            of_views(array.as_binary_view().views(), array.as_binary_view().data_buffers())
        }
        DataType::List(_) => {
            of_list(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())
        }
        DataType::LargeList(_) => {
            of_list(array.as_list::<i64>().offsets(), array.as_list::<i64>().values())
        }
        DataType::Map(..) => of_list(array.as_map().offsets(), array.as_map().entries()),
        flat if flat.is_primitive() => false,
        _ => {
            array.to_data().child_data().iter().any(|child| is_wasteful(&make_array(child.clone())))
        }
    }
}

fn scrub(array: &dyn Array, field: &Field) -> Result<ArrayRef, ArrowError> {
    // `take` keeps the whole child of a list view.
    if let DataType::ListView(item) | DataType::LargeListView(item) = array.data_type() {
        let lists = cast(array, &DataType::LargeList(item.clone()))?;
        return cast(&scrub(&lists, field)?, array.data_type());
    }
    // `take` writes zeros for a null index only if that lies outside the array.
    let mut rows = Vec::from_iter(0..array.len() as u32);
    let null_rows = array.nulls().map(|nulls| !nulls.inner());
    null_rows.iter().flat_map(|rows| rows.set_indices()).for_each(|row| rows[row] = u32::MAX);
    let own = take(array, &UInt32Array::new(rows.into(), array.nulls().cloned()), None)?;
    let own = match own.data_type() {
        DataType::Utf8View => return Ok(Arc::new(own.as_string_view().gc())),
        DataType::BinaryView => return Ok(Arc::new(own.as_binary_view().gc())),
        DataType::Dictionary(..) if field.dict_is_ordered() == Some(true) => own,
        DataType::Dictionary(..) => garbage_collect_any_dictionary(own.as_any_dictionary())?,
        DataType::RunEndEncoded(..) => own,
        data_type if data_type.is_nested() => own,
        _ => return Ok(own),
    };
    let data = own.to_data();
    let child_fields = get_child_fields(own.data_type());
    let mut children = Vec::with_capacity(data.child_data().len());
    for (index, child) in data.child_data().iter().enumerate() {
        // The values of a dictionary have no field of their own.
        let child_field = child_fields.get(index).map_or(field, FieldRef::as_ref);
        children.push(scrub(&make_array(child.clone()), child_field)?.to_data());
    }
    Ok(make_array(data.into_builder().child_data(children).build()?))
}
