//! Columns that are compared as text shows them, since one side, such as a CSV file, has no types.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use parqtune_temporal::{
    Zone, get_infinity, get_tick_nanoseconds, parse_duration, parse_time, parse_timestamp,
};

use crate::canonical::{self, Encoder, Tag, nullable, put, put_bytes, put_number};
use crate::number::Number;

/// Like [`canonical::encoder`], but a string counts as the value that it spells, a narrow float as
/// its shortest text, and a date as its midnight.
pub(crate) fn encoder(array: &ArrayRef) -> Result<Encoder, ArrowError> {
    use DataType::*;
    let texts = match array.data_type() {
        Dictionary(_, values) => return encoder(&cast(array, values)?),
        Date32 | Date64 | Timestamp(..) => return make_instant_encoder(array),
        Utf8 | LargeUtf8 | Utf8View | Float16 | Float32 => cast(array, &LargeUtf8)?,
        _ => return canonical::encoder(array),
    };
    let texts = texts.as_string::<i64>().clone();
    Ok(nullable(array, Box::new(move |row, out| put_spelled(out, texts.value(row)))))
}

/// Encodes dates and timestamps as instants, and their infinities as the text that spells them.
fn make_instant_encoder(array: &ArrayRef) -> Result<Encoder, ArrowError> {
    let tick = get_tick_nanoseconds(array.data_type()).expect("the array is temporal");
    let infinity = get_infinity(array.data_type());
    let values = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
    let encode = move |row, out: &mut Vec<u8>| match values.value(row) {
        value if Some(value) == infinity => put_spelled(out, "infinity"),
        value if value.checked_neg() == infinity && infinity.is_some() => {
            put_spelled(out, "-infinity");
        }
        value => put(out, Tag::Timestamp, &(i128::from(value) * i128::from(tick)).to_le_bytes()),
    };
    Ok(nullable(array, Box::new(encode)))
}

fn put_spelled(out: &mut Vec<u8>, text: &str) {
    if text.is_empty() {
        put(out, Tag::Null, &[]);
    } else if let Some(number) = Number::parse(text) {
        put_number(out, &number);
    } else if let Some((tag, ticks)) = parse_ticks(text) {
        put(out, tag, &ticks.to_le_bytes());
    } else {
        put_bytes(out, text.as_bytes());
    }
}

/// Parses a boolean, or an instant, a time of day or a duration in nanoseconds.
fn parse_ticks(text: &str) -> Option<(Tag, i128)> {
    if let Some(timestamp) = parse_timestamp(text) {
        return Some((Tag::Timestamp, timestamp.resolve(&Zone::UTC).ok()?));
    }
    // Text without seconds, such as `3:15`, is as likely to be a score or a ratio.
    if let Some(nanoseconds) = parse_time(text)
        && text.matches(':').count() == 2
    {
        return Some((Tag::Time, nanoseconds));
    }
    if let Some(nanoseconds) = parse_duration(text) {
        return Some((Tag::Duration, nanoseconds));
    }
    let value = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word))?;
    Some((Tag::Boolean, value as i128))
}
