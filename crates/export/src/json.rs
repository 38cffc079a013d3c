//! JSON, through Arrow's writer.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, Float64Array, RecordBatch, StringViewArray, StructArray};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, FieldRef, Fields};

use crate::cells::CellWriter;
use crate::special::holds_any;
use crate::{name_column, scalars};

pub(crate) fn write_lines(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<(), ArrowError> {
    let options = make_options();
    let rows = StructArray::from(batch.clone());
    let mut encoder = Objects::try_new(&rows, &options)?;
    for row in 0..batch.num_rows() {
        encoder.encode(row, out);
        out.push(b'\n');
    }
    Ok(())
}

pub(crate) fn make_options() -> EncoderOptions {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Lossless))
}

/// Encodes what Arrow's writer would lose or refuse. It writes NaN and the infinities as null and
/// a far date as an error's text, repeats duplicate keys, and takes only strings as a map's keys.
#[derive(Debug)]
struct Lossless;

/// Structs and rows as objects.
struct Objects<'a> {
    /// Each member's encoded key, with the delimiters around it, and the encoder of its values.
    members: Vec<(Vec<u8>, NullableEncoder<'a>)>,
}

impl<'a> Objects<'a> {
    fn try_new(array: &'a StructArray, options: &'a EncoderOptions) -> Result<Self, ArrowError> {
        let mut members = Vec::with_capacity(array.num_columns());
        let columns = array.fields().iter().zip(array.columns());
        for (name, (field, column)) in make_unique_names(array.fields()).iter().zip(columns) {
            let mut key = Vec::with_capacity(name.len() + r#","":"#.len());
            key.extend((!members.is_empty()).then_some(b','));
            serde_json::to_writer(&mut key, name).expect("a vector takes any string");
            key.push(b':');
            let encoder = make_encoder(field, column, options);
            members.push((key, encoder.map_err(|error| name_column(field, error))?));
        }
        Ok(Self { members })
    }
}

impl Encoder for Objects<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (key, encoder) in &mut self.members {
            out.extend_from_slice(key);
            if encoder.is_null(row) {
                out.extend_from_slice(b"null");
            } else {
                encoder.encode(row, out);
            }
        }
        out.push(b'}');
    }
}

/// Parsers keep one value of a repeated key, so a repeated name gets a free suffix: `_1`, `_2`.
fn make_unique_names(fields: &Fields) -> Vec<Cow<'_, str>> {
    let declared: HashSet<&str> = fields.iter().map(|field| field.name().as_str()).collect();
    let mut names: Vec<Cow<str>> = fields.iter().map(|field| field.name().into()).collect();
    if declared.len() == fields.len() {
        return names;
    }
    let mut assigned = HashSet::new();
    for (name, field) in names.iter_mut().zip(fields) {
        let mut suffix = 0;
        while assigned.contains(name) || (suffix > 0 && declared.contains(name.as_ref())) {
            suffix += 1;
            *name = format!("{}_{suffix}", field.name()).into();
        }
        assigned.insert(name.clone());
    }
    names
}

struct Floats(Float64Array, DataType);

impl Encoder for Floats {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let _ = match (self.0.value(row), &self.1) {
            (value, _) if !value.is_finite() => write!(out, "\"{value}\""),
            (value, DataType::Float64) => write!(out, "{value:?}"),
            (value, _) => write!(out, "{:?}", value as f32),
        };
    }
}

/// Strings, of which most need no escape and are copied whole.
struct Strings<'a>(&'a StringViewArray);

impl Encoder for Strings<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let value = self.0.value(row);
        if holds_any(value.as_bytes(), |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
            return serde_json::to_writer(out, value).expect("a vector takes any string");
        }
        out.push(b'"');
        out.extend_from_slice(value.as_bytes());
        out.push(b'"');
    }
}

/// A map as a list of its entries.
struct Entries<'a>(&'a [i32], NullableEncoder<'a>);

impl Encoder for Entries<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.push(b'[');
        for entry in self.0[row]..self.0[row + 1] {
            out.extend((entry > self.0[row]).then_some(b','));
            self.1.encode(entry as usize, out);
        }
        out.push(b']');
    }
}

/// Decimals, which are numbers, and temporal values, which are strings that need no escapes.
struct Scalars<'a> {
    write_value: CellWriter<'a>,
    is_quoted: bool,
}

impl Encoder for Scalars<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        if self.is_quoted {
            out.push(b'"');
            (self.write_value)(row, out);
            out.push(b'"');
        } else {
            (self.write_value)(row, out);
        }
    }
}

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> = match array.data_type() {
            DataType::Map(entries, _) if !array.as_map().key_type().is_string() => {
                let entries = make_encoder(entries, array.as_map().entries(), options)?;
                Box::new(Entries(array.as_map().value_offsets(), entries))
            }
            DataType::Struct(_) => Box::new(Objects::try_new(array.as_struct(), options)?),
            DataType::Utf8View => Box::new(Strings(array.as_string_view())),
            float if float.is_floating() => {
                let wide = arrow_cast::cast(array, &DataType::Float64)?
                    .as_primitive::<Float64Type>()
                    .clone();
                if wide.values().iter().all(|value| value.is_finite()) {
                    return Ok(None);
                }
                Box::new(Floats(wide, float.clone()))
            }
            other
                if !other.is_integer()
                    && let Some(write_value) = scalars::make_writer(array) =>
            {
                Box::new(Scalars { write_value, is_quoted: other.is_temporal() })
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}
