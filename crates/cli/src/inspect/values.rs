//! Bounds as people read them.

use arrow_array::{Array, Decimal256Array, Int32Array, Int64Array, make_array};
use arrow_schema::DataType;
use parqtune_dataset::get_decimal_parameters;
use parqtune_export::format_column;
use parqtune_prune::{Literal, Value};
use parqtune_temporal::{
    NANOSECONDS_PER_DAY, ZONE_RULES_START_DAY, Zone, format_nanoseconds, get_tick_nanoseconds,
    rebase_julian_day,
};

pub fn shortened(text: &str) -> String {
    const MAX_CHARS: usize = 40;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Returns `value` as `scan` prints it, except that binary values are SQL literals.
pub fn text(value: Value, data_type: &DataType) -> String {
    format_value(value, data_type).unwrap_or_else(|| format!("{value:?}"))
}

/// Returns `None` if `value` is not of `data_type`.
fn format_value(value: Value, data_type: &DataType) -> Option<String> {
    use DataType::*;
    match (value, data_type) {
        (_, Dictionary(_, values)) => format_value(value, values),
        (Value::Bytes(bytes), _) if data_type.is_string() => {
            Some(String::from_utf8_lossy(bytes).into_owned())
        }
        (Value::Bytes(bytes), _) => Some(Literal::from(bytes).to_string()),
        (Value::Float(value), Float64) => Some(format!("{value:?}")),
        (Value::Float(value), _) => Some(format!("{:?}", value as f32)),
        (Value::UInt(value), _) => Some(value.to_string()),
        (Value::Int(value), Boolean) => Some((value != 0).to_string()),
        (Value::Int(value), Int8 | Int16 | Int32 | Int64) => Some(value.to_string()),
        (Value::Int(digits), _) if data_type.is_numeric() => {
            format_value(Value::Decimal(digits.into()), data_type)
        }
        (Value::Int(value), Date32 | Time32(_)) => {
            format_as(&Int32Array::from(vec![i32::try_from(value).ok()?]), data_type.clone())
        }
        (Value::Int(value), _) => format_as(&Int64Array::from(vec![value]), data_type.clone()),
        // An INT96, in nanoseconds.
        (Value::Decimal(nanoseconds), Timestamp(_, zone)) => {
            let zone = zone.as_deref().map(Zone::from_name_or_utc);
            Some(format_nanoseconds(nanoseconds.to_i128()?, zone.as_ref()))
        }
        (Value::Decimal(digits), _) => {
            let (_, scale) = get_decimal_parameters(data_type)?;
            format_as(&Decimal256Array::from(vec![digits]), Decimal256(76, scale))
        }
    }
}

/// Formats the only value of `array` as a value of `data_type`, which has the same width.
fn format_as(array: &dyn Array, data_type: DataType) -> Option<String> {
    let data = array.to_data().into_builder().data_type(data_type).build().ok()?;
    format_column(&make_array(data)).ok()?.pop()?
}

/// Formats a date or a timestamp that is stored in Spark's hybrid calendar. The exact value of a
/// timestamp before 1900 depends on the zone rules of its writer, so it is only described.
pub fn format_hybrid_calendar_value(value: Value, data_type: &DataType) -> String {
    let ticks = match value {
        Value::Int(ticks) => Some(i128::from(ticks)),
        Value::Decimal(ticks) => ticks.to_i128(),
        _ => None,
    };
    let Some((ticks, tick_nanoseconds)) = ticks.zip(get_tick_nanoseconds(data_type)) else {
        return text(value, data_type);
    };
    let ticks_per_day = NANOSECONDS_PER_DAY / tick_nanoseconds;
    let day = ticks.div_euclid(ticks_per_day.into()) as i64;
    match data_type {
        DataType::Date32 | DataType::Date64 => {
            text(Value::Int(rebase_julian_day(day).saturating_mul(ticks_per_day)), data_type)
        }
        _ if day < ZONE_RULES_START_DAY => "before 1900-01-01".into(),
        _ => text(value, data_type),
    }
}
