//! Merges the dictionaries of a column's batches into one.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, make_array, new_empty_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_row::{RowConverter, SortField};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use arrow_select::concat::concat;
use arrow_select::take::take;

/// Returns the fields of the child arrays of a type, in their order.
pub(crate) fn get_child_fields(data_type: &DataType) -> Vec<FieldRef> {
    use DataType::*;
    match data_type {
        Struct(fields) => fields.to_vec(),
        Union(fields, _) => fields.iter().map(|(_, field)| Arc::clone(field)).collect(),
        RunEndEncoded(run_ends, values) => vec![Arc::clone(run_ends), Arc::clone(values)],
        List(child)
        | LargeList(child)
        | ListView(child)
        | LargeListView(child)
        | FixedSizeList(child, _)
        | Map(child, _) => vec![Arc::clone(child)],
        _ => Vec::new(),
    }
}

pub(crate) fn has_dictionary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(..))
        || get_child_fields(data_type).iter().any(|child| has_dictionary(child.data_type()))
}

/// Returns `array` with each of its dictionary arrays replaced, depth first.
pub(crate) fn map_dictionaries(
    array: &ArrayRef,
    replace: &mut impl FnMut(&ArrayRef) -> Result<ArrayRef, ArrowError>,
) -> Result<ArrayRef, ArrowError> {
    use DataType::*;
    if let Dictionary(..) = array.data_type() {
        return replace(array);
    }
    if !has_dictionary(array.data_type()) {
        return Ok(Arc::clone(array));
    }
    let data = array.to_data();
    let mut children = Vec::new();
    let mut fields = Vec::new();
    for (child, field) in data.child_data().iter().zip(get_child_fields(array.data_type())) {
        let child = map_dictionaries(&make_array(child.clone()), replace)?;
        fields.push(Arc::new(Field::clone(&field).with_data_type(child.data_type().clone())));
        children.push(child.to_data());
    }
    let data_type = match array.data_type() {
        List(_) => List(fields.remove(0)),
        LargeList(_) => LargeList(fields.remove(0)),
        ListView(_) => ListView(fields.remove(0)),
        LargeListView(_) => LargeListView(fields.remove(0)),
        FixedSizeList(_, size) => FixedSizeList(fields.remove(0), *size),
        Map(_, is_sorted) => Map(fields.remove(0), *is_sorted),
        RunEndEncoded(..) => RunEndEncoded(fields.remove(0), fields.remove(0)),
        Union(members, mode) => {
            Union(members.iter().map(|(id, _)| id).zip(fields).collect(), *mode)
        }
        _ => Struct(fields.into()),
    };
    Ok(make_array(data.into_builder().data_type(data_type).child_data(children).build()?))
}

/// The distinct values of the dictionaries that one field has had, in order of first appearance.
#[derive(Default)]
pub(crate) struct MergedDictionary {
    /// The index of each value, by its bytes in the row format.
    indices: HashMap<Box<[u8]>, u64>,
    /// The values that each dictionary added.
    segments: Vec<ArrayRef>,
    /// The last dictionary's values and their merged indices. Batches often share a dictionary.
    last: Option<(ArrayRef, ArrayRef)>,
}

impl MergedDictionary {
    /// Adds all values of the dictionary array `array`, and returns its merged indices.
    pub fn remap_indices(&mut self, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let dictionary = array.as_any_dictionary();
        let values = dictionary.values();
        let mapping = match self.last.take() {
            Some((last, mapping)) if last.to_data().ptr_eq(&values.to_data()) => mapping,
            _ => self.insert_values(values, dictionary.keys().data_type())?,
        };
        let indices = take(&mapping, dictionary.keys(), None);
        self.last = Some((Arc::clone(values), mapping));
        indices
    }

    fn insert_values(
        &mut self,
        values: &ArrayRef,
        index_type: &DataType,
    ) -> Result<ArrayRef, ArrowError> {
        let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
        let rows = converter.convert_columns(std::slice::from_ref(values))?;
        let mut mapping = Vec::with_capacity(values.len());
        let mut added_positions = Vec::new();
        for (row, position) in rows.iter().zip(0u64..) {
            if let Some(&index) = self.indices.get(row.data()) {
                mapping.push(index);
                continue;
            }
            let index = self.indices.len() as u64;
            self.indices.insert(row.data().into(), index);
            mapping.push(index);
            added_positions.push(position);
        }
        if !added_positions.is_empty() {
            self.segments.push(take(values, &UInt64Array::from(added_positions), None)?);
        }
        let checked = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(&UInt64Array::from(mapping), index_type, &checked).map_err(|_| {
            ArrowError::InvalidArgumentError(format!(
                "{} dictionary values do not fit the index type {index_type}, and an IPC file \
                 has one dictionary for all batches",
                self.indices.len()
            ))
        })
    }

    /// Returns all values, as an array of `value_type`.
    pub fn concatenate_values(&self, value_type: &DataType) -> Result<ArrayRef, ArrowError> {
        if self.segments.is_empty() {
            return Ok(new_empty_array(value_type));
        }
        concat(&Vec::from_iter(self.segments.iter().map(AsRef::as_ref)))
    }
}
