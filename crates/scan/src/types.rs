//! The Arrow type that a column is returned as.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use parqtune_dataset::{
    INTERNAL_KEY_PREFIX, MIXED_UNITS_KEY, as_decoded, get_children, replace_children,
};

use crate::temporal::is_int96;
use crate::{Int96, Strings};

/// The metadata key of a string field that holds timestamps as text, under [`Int96::Text`]. Its
/// value is their zone, or is empty for local times.
pub(crate) const TIMESTAMP_TEXT_KEY: &str = "parqtune:timestamp-text";

/// Returns the output field for a field of the table. `int96` is never [`Int96::ByWriter`].
pub(crate) fn make_output_field(field: &Field, int96: Int96, strings: Strings) -> FieldRef {
    let mut output = convert_field(field, int96);
    if strings == Strings::Views {
        output.set_data_type(as_decoded(output.data_type()));
    }
    Arc::new(output)
}

fn convert_field(field: &Field, int96: Int96) -> Field {
    let mut output = field.clone();
    output.metadata_mut().retain(|key, _| !key.starts_with(INTERNAL_KEY_PREFIX));
    let may_overflow = is_int96(field) || field.metadata().contains_key(MIXED_UNITS_KEY);
    match field.data_type() {
        DataType::Timestamp(_, zone) if int96 == Int96::Text && may_overflow => {
            output.set_data_type(DataType::Utf8);
            output.metadata_mut().insert(TIMESTAMP_TEXT_KEY, zone.as_deref().unwrap_or_default());
        }
        DataType::Timestamp(_, zone) if int96 == Int96::Microseconds && is_int96(field) => {
            output.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()));
        }
        // Writers keep the order of categories only for strings and binary.
        DataType::Dictionary(_, value_type)
            if field.dict_is_ordered() == Some(true)
                && !matches!(as_decoded(value_type), DataType::Utf8View | DataType::BinaryView) =>
        {
            output.set_data_type(DataType::clone(value_type));
        }
        DataType::Dictionary(index_type, value_type) => {
            let index_type = Box::new(widen_dictionary_index(index_type));
            output.set_data_type(DataType::Dictionary(index_type, value_type.clone()));
        }
        nested if nested.is_nested() => {
            let children = get_children(nested).iter();
            let children = children.map(|child| Arc::new(convert_field(child, int96)));
            output.set_data_type(replace_children(nested, children.collect()));
        }
        _ => {}
    }
    output
}

/// The declared index type fits the categories of one writer's batch. Other row groups and files
/// can add more, and no footer says how many there are.
fn widen_dictionary_index(index_type: &DataType) -> DataType {
    match index_type {
        DataType::Int8 | DataType::Int16 => DataType::Int32,
        DataType::UInt8 | DataType::UInt16 => DataType::UInt32,
        wide => wide.clone(),
    }
}
