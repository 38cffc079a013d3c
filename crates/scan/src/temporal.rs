//! Checked conversions of temporal arrays. Arrow's casts wrap or round some values, and need its
//! own time zone database.
//!
//! An INT96 is decoded to nanoseconds since 1970 as a decimal, which holds every value.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Decimal128Array, Int64Array, StringArray, make_array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use parqtune_dataset::Problem;
use parqtune_prune::WIDE_TIMESTAMP_KEY;
use parqtune_temporal::{
    Zone, format_nanoseconds, get_infinity, get_tick_nanoseconds, parse_timestamp,
};

type Result<T> = std::result::Result<T, Problem>;

/// The type of decoded INT96 values.
pub(crate) const NANOSECONDS_TYPE: DataType = DataType::Decimal128(38, 0);

/// Returns whether `field` of a file's schema is stored as INT96.
pub(crate) fn is_int96(field: &Field) -> bool {
    field.metadata().contains_key(WIDE_TIMESTAMP_KEY)
}

/// Returns the same values as another type of their width.
pub(crate) fn reinterpret(array: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(data_type.clone()).build()?))
}

pub(crate) fn to_ticks(array: &dyn Array) -> Result<Int64Array> {
    Ok(cast(array, &DataType::Int64)?.as_primitive().clone())
}

pub(crate) fn from_ticks(ticks: Int64Array, data_type: &DataType) -> Result<ArrayRef> {
    if data_type.primitive_width() == Some(size_of::<i64>()) {
        return reinterpret(&ticks, data_type);
    }
    let narrow = ticks.try_unary::<_, Int32Type, _>(|value| {
        i32::try_from(value)
            .map_err(|_| Problem::Refused(format!("the value {value} does not fit {data_type}")))
    })?;
    reinterpret(&narrow, data_type)
}

/// Returns temporal values, or decoded INT96 values, as [`NANOSECONDS_TYPE`].
pub(crate) fn to_nanoseconds(array: &dyn Array) -> Result<Decimal128Array> {
    let Some(tick) = get_tick_nanoseconds(array.data_type()) else {
        return Ok(array.as_primitive().clone());
    };
    let multiply = |ticks| i128::from(ticks) * i128::from(tick);
    Ok(to_ticks(array)?.unary::<_, Decimal128Type>(multiply).with_data_type(NANOSECONDS_TYPE))
}

/// Returns the nanoseconds of the value that stands for infinity in `data_type`.
fn get_infinity_nanoseconds(data_type: &DataType) -> Option<i128> {
    Some(i128::from(get_infinity(data_type)?) * i128::from(get_tick_nanoseconds(data_type)?))
}

/// Formats timestamps, or decoded INT96 values, as the text formats do.
pub(crate) fn format_timestamps(array: &dyn Array, zone: Option<&Zone>) -> Result<StringArray> {
    let infinity = get_infinity_nanoseconds(array.data_type());
    let mut builder = StringBuilder::new();
    for value in &to_nanoseconds(array)? {
        match value {
            None => builder.append_null(),
            Some(value) if Some(value.abs()) == infinity => {
                builder.append_value(if value < 0 { "-infinity" } else { "infinity" });
            }
            Some(value) => {
                builder.append_value(format_nanoseconds(value, zone));
            }
        }
    }
    Ok(builder.finish())
}

/// Parses a Hive partition's values as timestamps in `zone_name`.
pub(crate) fn parse_timestamps(array: &dyn Array, zone_name: Option<&str>) -> Result<ArrayRef> {
    let zone = zone_name.map_or(Some(Zone::UTC), Zone::from_name);
    let parse = |text: &str| {
        let instant = || parse_timestamp(text)?.resolve(zone.as_ref()?).ok();
        instant().ok_or_else(|| Problem::Refused(format!("{text:?} is not a timestamp")))
    };
    let values = array.as_string_view().iter().map(|text| text.map(parse).transpose());
    Ok(Arc::new(values.collect::<Result<Decimal128Array>>()?.with_data_type(NANOSECONDS_TYPE)))
}

/// Converts temporal values, or decoded INT96 values, to the unit of `target`.
///
/// # Errors
///
/// If a value overflows, or is finer than the unit and `may_truncate` is false.
pub(crate) fn convert_unit(
    array: &dyn Array,
    target: &DataType,
    may_truncate: bool,
) -> Result<ArrayRef> {
    let tick = get_tick_nanoseconds(target).expect("the target is temporal");
    if get_tick_nanoseconds(array.data_type()) == Some(tick) {
        return from_ticks(to_ticks(array)?, target);
    }
    let source_infinity = get_infinity_nanoseconds(array.data_type());
    let target_infinity = get_infinity(target);
    let ticks = to_nanoseconds(array)?.try_unary::<_, Int64Type, _>(|nanoseconds| {
        if let Some(infinity) = target_infinity
            && Some(nanoseconds.abs()) == source_infinity
        {
            return Ok(nanoseconds.signum() as i64 * infinity);
        }
        let ticks = nanoseconds.div_euclid(tick.into());
        let is_exact = ticks * i128::from(tick) == nanoseconds;
        match i64::try_from(ticks) {
            Ok(ticks) if is_exact || may_truncate => Ok(ticks),
            _ => Err(describe_loss(nanoseconds, array.data_type(), target, is_exact)),
        }
    })?;
    from_ticks(ticks, target)
}

#[cold]
fn describe_loss(
    nanoseconds: i128,
    source: &DataType,
    target: &DataType,
    is_exact: bool,
) -> Problem {
    let value = match target {
        DataType::Timestamp(_, zone) => {
            format_nanoseconds(nanoseconds, zone.as_ref().map(|_| &Zone::UTC))
        }
        _ => format!("{nanoseconds} ns"),
    };
    Problem::Refused(match (*source == NANOSECONDS_TYPE, is_exact) {
        (_, false) => format!(
            "the timestamp {value} has nanoseconds, which {target} would lose; --int96-unit ns \
             and the text formats keep them"
        ),
        (true, true) => format!(
            "the INT96 timestamp {value} is outside the range of {target}, the unit that \
             --int96-unit selects; the text formats keep every value"
        ),
        (false, true) => format!(
            "the value {value} of {source} is outside the range of {target}, the common type of \
             the files; scan this file separately"
        ),
    })
}
