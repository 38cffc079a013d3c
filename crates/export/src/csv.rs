//! CSV. A null is an empty cell, and an empty string or binary value is `""`.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_json::writer::EncoderOptions;
use arrow_schema::{ArrowError, DataType, FieldRef, Schema};

use crate::cells::{CellWriter, make_cell_writer};
use crate::special::holds_any;
use crate::{json, name_column, scalars};

pub(crate) fn write_header(schema: &Schema, out: &mut Vec<u8>) {
    let start = out.len();
    for field in schema.fields() {
        write_text(field.name().as_bytes(), out);
        out.push(b',');
    }
    end_line(start, out);
}

pub(crate) fn write_rows(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<(), ArrowError> {
    let options = json::make_options();
    let mut columns = Vec::with_capacity(batch.num_columns());
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let writer = make_quoting_writer(field, array, &options);
        columns.push((array.logical_nulls(), writer.map_err(|error| name_column(field, error))?));
    }
    for row in 0..batch.num_rows() {
        let start = out.len();
        for (nulls, write_cell) in &mut columns {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                write_cell(row, out);
            }
            out.push(b',');
        }
        end_line(start, out);
        if row == 0 {
            out.reserve((out.len() - start).min(1 << 12) * batch.num_rows() * 5 / 4);
        }
    }
    Ok(())
}

/// Replaces the last comma of the line that begins at `start`.
fn end_line(start: usize, out: &mut Vec<u8>) {
    out.truncate(start.max(out.len().saturating_sub(1)));
    out.push(b'\n');
}

fn make_quoting_writer<'a>(
    field: &'a FieldRef,
    array: &'a ArrayRef,
    options: &'a EncoderOptions,
) -> Result<CellWriter<'a>, ArrowError> {
    if array.data_type() == &DataType::Utf8View {
        let strings = array.as_string_view();
        return Ok(Box::new(|row, out| write_text(strings.value(row).as_bytes(), out)));
    }
    if let Some(writer) = scalars::make_writer(array) {
        return Ok(writer);
    }
    let mut write_cell = make_cell_writer(field, array, options)?;
    let mut text = Vec::new();
    Ok(Box::new(move |row, out| {
        text.clear();
        write_cell(row, &mut text);
        write_text(&text, out);
    }))
}

/// Appends `value`, in quotes if it is empty or has a delimiter.
#[inline]
fn write_text(value: &[u8], out: &mut Vec<u8>) {
    let is_delimiter = |byte| (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    if !holds_any(value, is_delimiter) && !value.is_empty() {
        return out.extend_from_slice(value);
    }
    out.push(b'"');
    let mut written = 0;
    // Each quote ends one piece and starts the next, which doubles it.
    for quote in memchr::memchr_iter(b'"', value) {
        out.extend_from_slice(&value[written..=quote]);
        written = quote;
    }
    out.extend_from_slice(&value[written..]);
    out.push(b'"');
}
