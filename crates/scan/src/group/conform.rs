//! Converts a file's decoded arrays to the types of the output. Struct fields match by name.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, new_null_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use arrow_select::nullif::nullif;
use parqtune_dataset::{get_children, get_list_item, identify_fields};
use parqtune_temporal::{Zone, get_tick_nanoseconds};

use super::{Result, refused};
use crate::temporal::{NANOSECONDS_TYPE, convert_unit, format_timestamps, parse_timestamps};
use crate::types::TIMESTAMP_TEXT_KEY;

/// Returns `array` as the type of `target`, with the same values.
///
/// # Errors
///
/// If a value does not fit. With `truncates_int96`, an INT96 loses what is finer than its target.
pub(super) fn conform(array: &ArrayRef, target: &Field, truncates_int96: bool) -> Result<ArrayRef> {
    let target_type = target.data_type();
    match (array.data_type(), target_type) {
        (source_type, _) if source_type == target_type => Ok(Arc::clone(array)),
        (DataType::Null, _) => Ok(new_null_array(target_type, array.len())),
        (DataType::Struct(_), DataType::Struct(fields)) => {
            conform_struct(array.as_struct(), fields, truncates_int96)
        }
        (DataType::Map(..), DataType::Map(entries, is_sorted)) => {
            conform_map(array.as_map(), entries, *is_sorted, truncates_int96)
        }
        (DataType::List(_), _) if let Some(item) = get_list_item(target_type) => {
            let list = array.as_list::<i32>();
            let (offsets, items) = trim_children(list.offsets(), list.values());
            let items = conform(&items, item, truncates_int96)?;
            let list = ListArray::try_new(Arc::clone(item), offsets, items, list.nulls().cloned())?;
            cast_exactly(&list, target_type)
        }
        (DataType::Timestamp(..) | &NANOSECONDS_TYPE, _)
            if let Some(zone_name) = target.metadata().get(TIMESTAMP_TEXT_KEY) =>
        {
            let zone = (!zone_name.is_empty()).then(|| Zone::from_name_or_utc(zone_name));
            cast_exactly(&format_timestamps(array, zone.as_ref())?, target_type)
        }
        _ => conform_leaf(array, target_type, truncates_int96),
    }
}

fn conform_leaf(array: &ArrayRef, target: &DataType, truncates_int96: bool) -> Result<ArrayRef> {
    match (array.data_type(), target) {
        // Strings go straight into a dictionary, without a copy for each row.
        (_, DataType::Dictionary(_, value_type)) if value_type.is_primitive() => {
            cast_exactly(&conform_leaf(array, value_type, truncates_int96)?, target)
        }
        (DataType::Utf8View, DataType::Timestamp(_, zone)) => {
            convert_unit(&parse_timestamps(array, zone.as_deref())?, target, false)
        }
        (&NANOSECONDS_TYPE, DataType::Timestamp(..)) => {
            convert_unit(array, target, truncates_int96)
        }
        (source, _)
            if get_tick_nanoseconds(source).is_some() && get_tick_nanoseconds(target).is_some() =>
        {
            convert_unit(array, target, truncates_int96)
        }
        _ => cast_exactly(array, target),
    }
}

fn cast_exactly(array: &dyn Array, target: &DataType) -> Result<ArrayRef> {
    crate::categories::cast_exactly(array, target).map_err(refused)
}

/// Returns the part of `children` that a sliced list or map uses, and its offsets into that part.
fn trim_children(
    offsets: &OffsetBuffer<i32>,
    children: &dyn Array,
) -> (OffsetBuffer<i32>, ArrayRef) {
    let start = offsets[0] as usize;
    let end = offsets[offsets.len() - 1] as usize;
    let offsets = match start {
        0 => offsets.clone(),
        _ => OffsetBuffer::from_lengths(offsets.lengths()),
    };
    (offsets, children.slice(start, end - start))
}

fn conform_struct(array: &StructArray, fields: &Fields, truncates_int96: bool) -> Result<ArrayRef> {
    let stored: HashMap<_, _> = identify_fields(array.fields()).zip(array.columns()).collect();
    let mut children = Vec::with_capacity(fields.len());
    for (identity, field) in identify_fields(fields).zip(fields) {
        children.push(match (stored.get(&identity), array.nulls()) {
            (None, _) => new_null_array(field.data_type(), array.len()),
            // Under a null struct a required list is empty, which fits no fixed size.
            (Some(child), Some(nulls)) if has_fixed_size_list(field) => {
                conform(&nullif(child, &(!nulls.inner()).into())?, field, truncates_int96)?
            }
            (Some(child), _) => conform(child, field, truncates_int96)?,
        });
    }
    let nulls = array.nulls().cloned();
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, array.len())?))
}

fn has_fixed_size_list(field: &FieldRef) -> bool {
    match field.data_type() {
        DataType::Struct(fields) => fields.iter().any(has_fixed_size_list),
        other => matches!(other, DataType::FixedSizeList(..)),
    }
}

/// A map's key and value match by position, whatever their names.
fn conform_map(
    map: &MapArray,
    target_entries: &FieldRef,
    is_sorted: bool,
    truncates_int96: bool,
) -> Result<ArrayRef> {
    let (offsets, entries) = trim_children(map.offsets(), map.entries());
    let fields = get_children(target_entries.data_type());
    let mut children = Vec::with_capacity(fields.len());
    for (child, field) in entries.as_struct().columns().iter().zip(fields) {
        children.push(conform(child, field, truncates_int96)?);
    }
    let entries = StructArray::try_new(fields.iter().cloned().collect(), children, None)?;
    let nulls = map.nulls().cloned();
    Ok(Arc::new(MapArray::try_new(Arc::clone(target_entries), offsets, entries, nulls, is_sorted)?))
}
