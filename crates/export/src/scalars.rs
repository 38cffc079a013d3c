//! Integers, decimals and temporal values as text, without `std::fmt`.

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::MILLISECONDS_IN_DAY;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};
use parqtune_temporal::{
    NANOSECONDS_PER_SECOND, Zone, get_infinity, get_unit_nanoseconds, write_date, write_duration,
    write_time, write_timestamp,
};

use crate::cells::CellWriter;

/// Returns the writer of an array of one of these types. Its text needs no quotes or escapes.
pub(crate) fn make_writer(array: &dyn Array) -> Option<CellWriter<'_>> {
    use DataType::*;
    use TimeUnit::*;
    Some(match *array.data_type() {
        Int8 => bind_values::<Int8Type>(array, write_integer),
        Int16 => bind_values::<Int16Type>(array, write_integer),
        Int32 => bind_values::<Int32Type>(array, write_integer),
        Int64 => bind_values::<Int64Type>(array, write_integer),
        UInt8 => bind_values::<UInt8Type>(array, write_integer),
        UInt16 => bind_values::<UInt16Type>(array, write_integer),
        UInt32 => bind_values::<UInt32Type>(array, write_integer),
        UInt64 => bind_values::<UInt64Type>(array, write_integer),
        Decimal32(_, scale) => make_decimal_writer::<Decimal32Type>(array, scale),
        Decimal64(_, scale) => make_decimal_writer::<Decimal64Type>(array, scale),
        Decimal128(_, scale) => make_decimal_writer::<Decimal128Type>(array, scale),
        Decimal256(_, scale) => bind_values::<Decimal256Type>(array, move |value, out| {
            let text = value.to_string();
            write_decimal(value.is_negative(), text.trim_start_matches('-'), scale, out);
        }),
        Date32 => {
            let infinity = get_infinity(&Date32);
            bind_values::<Date32Type>(array, move |days, out| {
                if !write_infinity(days.into(), infinity, out) {
                    write_date(days.into(), out);
                }
            })
        }
        Date64 => bind_values::<Date64Type>(array, |milliseconds, out| {
            if milliseconds % MILLISECONDS_IN_DAY == 0 {
                write_date(milliseconds / MILLISECONDS_IN_DAY, out);
            } else {
                write_ticks::<TimestampMillisecondType>(milliseconds, None, out);
            }
        }),
        Timestamp(unit, ref zone) => {
            let zone = zone.as_deref().map(Zone::from_name_or_utc);
            match unit {
                Second => make_timestamp_writer::<TimestampSecondType>(array, zone),
                Millisecond => make_timestamp_writer::<TimestampMillisecondType>(array, zone),
                Microsecond => make_timestamp_writer::<TimestampMicrosecondType>(array, zone),
                Nanosecond => make_timestamp_writer::<TimestampNanosecondType>(array, zone),
            }
        }
        Time32(unit @ Second) => bind_ticks::<Time32SecondType>(array, unit, write_time),
        Time32(unit @ Millisecond) => bind_ticks::<Time32MillisecondType>(array, unit, write_time),
        Time64(unit @ Microsecond) => bind_ticks::<Time64MicrosecondType>(array, unit, write_time),
        Time64(unit @ Nanosecond) => bind_ticks::<Time64NanosecondType>(array, unit, write_time),
        Duration(unit) => match unit {
            Second => bind_ticks::<DurationSecondType>(array, unit, write_duration),
            Millisecond => bind_ticks::<DurationMillisecondType>(array, unit, write_duration),
            Microsecond => bind_ticks::<DurationMicrosecondType>(array, unit, write_duration),
            Nanosecond => bind_ticks::<DurationNanosecondType>(array, unit, write_duration),
        },
        _ => return None,
    })
}

fn bind_values<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write_value: impl Fn(T::Native, &mut Vec<u8>) + 'a,
) -> CellWriter<'a> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row, out| write_value(values[row], out))
}

fn bind_ticks<T: ArrowPrimitiveType<Native: Into<i64>>>(
    array: &dyn Array,
    unit: TimeUnit,
    write_value: fn(i64, i64, &mut Vec<u8>),
) -> CellWriter<'_> {
    let tick_nanoseconds = get_unit_nanoseconds(unit);
    bind_values::<T>(array, move |ticks, out| write_value(ticks.into(), tick_nanoseconds, out))
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn make_decimal_writer<T: ArrowPrimitiveType<Native: Into<i128>>>(
    array: &dyn Array,
    scale: i8,
) -> CellWriter<'_> {
    bind_values::<T>(array, move |value, out| {
        let value: i128 = value.into();
        let mut buffer = itoa::Buffer::new();
        let digits = match i64::try_from(value) {
            Ok(narrow) => buffer.format(narrow.unsigned_abs()),
            Err(_) => buffer.format(value.unsigned_abs()),
        };
        write_decimal(value < 0, digits, scale, out);
    })
}

#[inline(always)]
fn write_decimal(is_negative: bool, digits: &str, scale: i8, out: &mut Vec<u8>) {
    let digits = digits.as_bytes();
    let scale_digits = usize::from(scale.unsigned_abs());
    if is_negative {
        out.push(b'-');
    }
    if scale <= 0 {
        out.extend_from_slice(digits);
        if digits != b"0" {
            out.resize(out.len() + scale_digits, b'0');
        }
        return;
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale_digits));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.push(b'.');
    out.resize(out.len() + scale_digits - fraction.len(), b'0');
    out.extend_from_slice(fraction);
}

/// Appends `infinity` or `-infinity` if `value` stands for one, and returns whether it does.
#[inline(always)]
fn write_infinity(value: i64, infinity: Option<i64>, out: &mut Vec<u8>) -> bool {
    let is_infinite = Some(value.wrapping_abs()) == infinity;
    if is_infinite {
        out.extend_from_slice(if value < 0 { b"-infinity" } else { b"infinity" });
    }
    is_infinite
}

fn make_timestamp_writer<T: ArrowTimestampType>(
    array: &dyn Array,
    zone: Option<Zone>,
) -> CellWriter<'_> {
    let infinity = get_infinity(array.data_type());
    bind_values::<T>(array, move |ticks, out| {
        if !write_infinity(ticks, infinity, out) {
            write_ticks::<T>(ticks, zone.as_ref(), out);
        }
    })
}

#[inline(always)]
fn write_ticks<T: ArrowTimestampType>(ticks: i64, zone: Option<&Zone>, out: &mut Vec<u8>) {
    let tick_nanoseconds = const { get_unit_nanoseconds(T::UNIT) };
    let ticks_per_second = NANOSECONDS_PER_SECOND / tick_nanoseconds;
    let nanosecond = ticks.rem_euclid(ticks_per_second) * tick_nanoseconds;
    write_timestamp(ticks.div_euclid(ticks_per_second), nanosecond as u32, zone, out);
}
