//! The text of a value of any type, before a format quotes it.

use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_run_array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};

use crate::{json, scalars};

const FORMAT_OPTIONS: FormatOptions = FormatOptions::new();

/// Appends the text of a row that is not null.
pub(crate) type CellWriter<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) + 'a>;

/// Returns the text of each value as the text formats write it, without quotes, and `None` for
/// each null. A nested value is JSON.
///
/// # Errors
///
/// If the type has no text form.
pub fn format_column(array: &dyn Array) -> Result<Vec<Option<String>>, ArrowError> {
    let field = Arc::new(Field::new("", array.data_type().clone(), true));
    let options = json::make_options();
    let mut write_cell = make_cell_writer(&field, array, &options)?;
    let nulls = array.logical_nulls();
    let mut cells = Vec::with_capacity(array.len());
    for row in 0..array.len() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            cells.push(None);
            continue;
        }
        let mut text = Vec::new();
        write_cell(row, &mut text);
        cells.push(Some(String::from_utf8(text).expect("every writer appends UTF-8")));
    }
    Ok(cells)
}

pub(crate) fn make_cell_writer<'a>(
    field: &'a FieldRef,
    array: &'a dyn Array,
    options: &'a EncoderOptions,
) -> Result<CellWriter<'a>, ArrowError> {
    if let Some(writer) = scalars::make_writer(array) {
        return Ok(writer);
    }
    match array.data_type() {
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = dictionary.values();
            let indices = if values.is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            let mut write_value = make_cell_writer(field, values, options)?;
            Ok(Box::new(move |row, out| write_value(indices[row], out)))
        }
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => {
                let mut write_value = make_cell_writer(field, array.values(), options)?;
                Ok(Box::new(move |row, out| write_value(array.get_physical_index(row), out)))
            },
            other => Err(ArrowError::InvalidArgumentError(format!("invalid run ends in {other}")))
        ),
        nested if nested.is_nested() => {
            let mut encoder = make_encoder(field, array, options)?;
            Ok(Box::new(move |row, out| encoder.encode(row, out)))
        }
        _ => {
            let formatter = ArrayFormatter::try_new(array, &FORMAT_OPTIONS)?;
            Ok(Box::new(move |row, out| {
                write!(out, "{}", formatter.value(row)).expect("a vector takes any text");
            }))
        }
    }
}
