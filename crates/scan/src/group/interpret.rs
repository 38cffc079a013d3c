//! Gives decoded values the meaning that the file's schema and calendar declare for them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Decimal128Type, IntervalMonthDayNanoType};
use arrow_array::{Array, ArrayRef, Decimal256Array, PrimitiveArray, make_array, new_null_array};
use arrow_buffer::IntervalMonthDayNano;
use arrow_schema::{DataType, Field};
use parqtune_dataset::{
    Problem, Stored, as_decoded, get_children, get_decimal_parameters, replace_children,
};
use parqtune_prune::Value;

use super::Result;
use crate::calendar::LegacyCalendar;
use crate::temporal::{NANOSECONDS_TYPE, is_int96, reinterpret};

/// The width of an INT96 and of an INTERVAL, which are decoded as plain bytes.
pub(super) const RAW_VALUE_BYTES: usize = 12;

/// Converts the leaves of `array`, which has the shape of the file's `field`. The layouts of lists
/// and strings stay as they were decoded, and an INT96 becomes [`NANOSECONDS_TYPE`].
pub(super) fn interpret(
    array: ArrayRef,
    field: &Field,
    calendar: &LegacyCalendar,
) -> Result<ArrayRef> {
    if !field.data_type().is_nested() {
        let array = interpret_leaf(array, field)?;
        return match calendar.find_rebase(field) {
            Some(rebase) => rebase.apply(array),
            None => Ok(array),
        };
    }
    let data = array.to_data();
    let decoded_fields = get_children(array.data_type());
    let mut fields = Vec::with_capacity(decoded_fields.len());
    let mut children = Vec::with_capacity(decoded_fields.len());
    let mut is_changed = false;
    for (index, declared) in get_children(field.data_type()).iter().enumerate() {
        let decoded = make_array(data.child_data()[index].clone());
        let child = interpret(Arc::clone(&decoded), declared, calendar)?;
        is_changed |= !Arc::ptr_eq(&decoded, &child);
        let field = Field::clone(&decoded_fields[index]);
        fields.push(Arc::new(field.with_data_type(child.data_type().clone())));
        children.push(child.to_data());
    }
    if !is_changed {
        return Ok(array);
    }
    let data_type = replace_children(array.data_type(), fields);
    Ok(make_array(data.into_builder().data_type(data_type).child_data(children).build()?))
}

fn interpret_leaf(array: ArrayRef, field: &Field) -> Result<ArrayRef> {
    use DataType::*;
    let declared = as_decoded(field.data_type());
    match (array.data_type(), &declared) {
        (_, Null) => Ok(new_null_array(&Null, array.len())),
        (FixedSizeBinary(_), _) if is_int96(field) => {
            let nanoseconds = decode_raw::<Decimal128Type>(&array, Stored::int96_nanoseconds);
            Ok(Arc::new(nanoseconds.with_data_type(NANOSECONDS_TYPE)))
        }
        (FixedSizeBinary(_), Interval(_)) => {
            Ok(Arc::new(decode_raw::<IntervalMonthDayNanoType>(&array, decode_interval)))
        }
        (BinaryView, _) if let Some((precision, scale)) = get_decimal_parameters(&declared) => {
            let values = array.as_binary_view().iter();
            let values = values.map(|bytes| bytes.map(decode_decimal).transpose());
            let decimals: Decimal256Array = values.collect::<Result<_>>()?;
            Ok(Arc::new(decimals.with_data_type(Decimal256(precision, scale))))
        }
        (decoded @ (Int32 | Int64 | Timestamp(..)), _) if *decoded != declared => {
            reinterpret(&array, &declared)
        }
        _ => Ok(array),
    }
}

fn decode_raw<T: ArrowPrimitiveType>(
    array: &dyn Array,
    decode: impl Fn(&[u8; RAW_VALUE_BYTES]) -> T::Native,
) -> PrimitiveArray<T> {
    let values = array.as_fixed_size_binary().value_data().as_chunks().0;
    PrimitiveArray::new(values[..array.len()].iter().map(decode).collect(), array.nulls().cloned())
}

fn decode_interval(bytes: &[u8; RAW_VALUE_BYTES]) -> IntervalMonthDayNano {
    let parts = bytes.as_chunks().0;
    let months = i32::from_le_bytes(parts[0]);
    let days = i32::from_le_bytes(parts[1]);
    let milliseconds = u32::from_le_bytes(parts[2]);
    IntervalMonthDayNano::new(months, days, i64::from(milliseconds) * 1_000_000)
}

fn decode_decimal(bytes: &[u8]) -> Result<arrow_buffer::i256> {
    match Stored::Decimal.value(bytes) {
        Some(Value::Decimal(digits)) => Ok(digits),
        _ => Err(Problem::Damaged(format!("a decimal of {} bytes exceeds 256 bits", bytes.len()))),
    }
}
