//! The canonical encoding of a logical value: a tag, and then fixed-width or length-prefixed parts.
//!
//! Widths, units, offsets, views, dictionaries and run ends leave no trace in it.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{MILLISECONDS_IN_DAY, NANOSECONDS_IN_DAY};
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, IntervalUnit, TimeUnit};

use crate::number::Number;

/// Appends the encoding of one row.
pub(crate) type Encoder = Box<dyn Fn(usize, &mut Vec<u8>)>;

#[derive(Clone, Copy)]
pub(crate) enum Tag {
    Null,
    Boolean,
    Integer,
    Float,
    Digits,
    Bytes,
    Date,
    Time,
    Timestamp,
    Duration,
    Interval,
    List,
    Struct,
}

pub(crate) fn put(out: &mut Vec<u8>, tag: Tag, payload: &[u8]) {
    out.push(tag as u8);
    out.extend_from_slice(payload);
}

pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, Tag::Bytes, &(bytes.len() as u64).to_le_bytes());
    out.extend_from_slice(bytes);
}

pub(crate) fn put_number(out: &mut Vec<u8>, number: &Number) {
    match number {
        Number::Integer(value) => put(out, Tag::Integer, &value.to_le_bytes()),
        Number::Float(value) => put(out, Tag::Float, &value.to_le_bytes()),
        Number::Digits(text) => {
            put(out, Tag::Digits, &[]);
            put_bytes(out, text.as_bytes());
        }
    }
}

/// Wraps an encoder of the valid rows of `array`.
pub(crate) fn nullable(array: &dyn Array, valid: Encoder) -> Encoder {
    match array.logical_nulls() {
        Some(nulls) => {
            Box::new(
                move |row, out| {
                    if nulls.is_null(row) { put(out, Tag::Null, &[]) } else { valid(row, out) }
                },
            )
        }
        None => valid,
    }
}

pub(crate) fn encoder(array: &ArrayRef) -> Result<Encoder, ArrowError> {
    use DataType::*;
    let nanoseconds = |unit: &TimeUnit| 1000i128.pow(3 - *unit as u32);
    let valid: Encoder = match array.data_type() {
        Null => Box::new(|_, _| {}),
        Dictionary(_, values) => return encoder(&cast(array, values)?),
        RunEndEncoded(_, values) => return encoder(&cast(array, values.data_type())?),
        Boolean => ticks(array, Tag::Boolean, 1)?,
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => ticks(array, Tag::Integer, 1)?,
        UInt64 => primitive::<UInt64Type>(array, |value, out| {
            put_number(out, &Number::Integer(value.into()))
        }),
        Float16 | Float32 | Float64 => {
            primitive::<Float64Type>(&cast(array, &Float64)?, |value, out| {
                put_number(out, &Number::of_float(value))
            })
        }
        &(Decimal32(_, scale)
        | Decimal64(_, scale)
        | Decimal128(_, scale)
        | Decimal256(_, scale)) => {
            let wide = cast(array, &Decimal256(76, scale))?;
            primitive::<Decimal256Type>(&wide, move |digits, out| {
                put_number(out, &Number::of_decimal(digits, scale))
            })
        }
        Date32 => ticks(array, Tag::Date, NANOSECONDS_IN_DAY.into())?,
        Date64 => ticks(array, Tag::Date, (NANOSECONDS_IN_DAY / MILLISECONDS_IN_DAY).into())?,
        Time32(unit) | Time64(unit) => ticks(array, Tag::Time, nanoseconds(unit))?,
        Timestamp(unit, _) => ticks(array, Tag::Timestamp, nanoseconds(unit))?,
        Duration(unit) => ticks(array, Tag::Duration, nanoseconds(unit))?,
        Interval(_) => {
            let wide = cast(array, &Interval(IntervalUnit::MonthDayNano))?;
            primitive::<IntervalMonthDayNanoType>(&wide, |value, out| {
                let parts = [value.months.into(), value.days.into(), value.nanoseconds];
                put(out, Tag::Interval, parts.map(i64::to_le_bytes).as_flattened());
            })
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            let values = cast(array, &LargeBinary)?.as_binary::<i64>().clone();
            Box::new(move |row, out| put_bytes(out, values.value(row)))
        }
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => {
            let lists = cast(array, &LargeList(item.clone()))?.as_list::<i64>().clone();
            let offsets = lists.offsets().clone();
            list(encoder(lists.values())?, move |row| {
                offsets[row] as usize..offsets[row + 1] as usize
            })
        }
        Map(..) => {
            let (maps, offsets) = (array.as_map(), array.as_map().offsets().clone());
            let (keys, values) = (encoder(maps.keys())?, encoder(maps.values())?);
            let entry = move |row, out: &mut Vec<u8>| {
                keys(row, out);
                values(row, out);
            };
            list(Box::new(entry), move |row| offsets[row] as usize..offsets[row + 1] as usize)
        }
        Struct(fields) => {
            let names: Vec<_> = fields.iter().map(|field| field.name().clone()).collect();
            let fields =
                array.as_struct().columns().iter().map(encoder).collect::<Result<Vec<_>, _>>()?;
            Box::new(move |row, out| {
                put(out, Tag::Struct, &(fields.len() as u64).to_le_bytes());
                for (name, field) in names.iter().zip(&fields) {
                    put_bytes(out, name.as_bytes());
                    field(row, out);
                }
            })
        }
        Union(fields, _) => {
            let unions = array.as_union().clone();
            let child = |(id, _)| Ok((id, encoder(unions.child(id))?));
            let children = fields
                .iter()
                .map(child)
                .collect::<Result<std::collections::BTreeMap<_, _>, ArrowError>>()?;
            Box::new(move |row, out| children[&unions.type_id(row)](unions.value_offset(row), out))
        }
    };
    Ok(nullable(array, valid))
}

fn primitive<T: ArrowPrimitiveType>(
    array: &dyn Array,
    put: impl Fn(T::Native, &mut Vec<u8>) + 'static,
) -> Encoder {
    let values = array.as_primitive::<T>().values().clone();
    Box::new(move |row, out| put(values[row], out))
}

/// The stored integers of `array`, each times `factor`.
fn ticks(array: &ArrayRef, tag: Tag, factor: i128) -> Result<Encoder, ArrowError> {
    let stored = match array.data_type() {
        DataType::Date32 | DataType::Time32(_) => {
            make_array(array.to_data().into_builder().data_type(DataType::Int32).build()?)
        }
        _ => array.clone(),
    };
    let wide = cast(&stored, &DataType::Int64)?;
    Ok(primitive::<Int64Type>(&wide, move |value, out| {
        put(out, tag, &(i128::from(value) * factor).to_le_bytes())
    }))
}

fn list(item: Encoder, items: impl Fn(usize) -> Range<usize> + 'static) -> Encoder {
    Box::new(move |row, out| {
        put(out, Tag::List, &(items(row).len() as u64).to_le_bytes());
        items(row).for_each(|at| item(at, out));
    })
}
