//! The adapter from Arrow arrays to key columns. Flat values are shared, never copied.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrowPrimitiveType, DictionaryArray, GenericByteArray, GenericByteViewArray,
    GenericListViewArray, OffsetSizeTrait, RunArray, UnionArray, downcast_dictionary_array,
    downcast_run_array,
};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use crate::bytes::{Offsets, Sixteen, Strided, Views};
use crate::column::{Indirect, KeyColumn, UnionSlot, Values};
use crate::flat::{Element, Fixed};
use crate::keys::{KeyError, check_row_count};
use crate::order::KeyOrder;

impl KeyColumn {
    /// Resolves the type of `array` and its null handling.
    ///
    /// # Errors
    ///
    /// If the array, or an array inside it, has more than [`MAX_ROWS`](crate::MAX_ROWS) rows.
    pub fn new(array: &dyn Array, order: KeyOrder) -> Result<Self, KeyError> {
        let row_count = check_row_count(array.len())?;
        let values = match flat_values(array, order) {
            Some(values) => values,
            None => Values::Indirect(Arc::new(indirect_values(array, order)?)),
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { values, nulls, order, row_count })
    }
}

fn flat_values(array: &dyn Array, order: KeyOrder) -> Option<Values> {
    use DataType as D;
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    use Values as V;

    fn fixed<T>(array: &dyn Array, order: KeyOrder) -> Fixed<T::Native>
    where
        T: ArrowPrimitiveType<Native: Element>,
    {
        Fixed { values: array.as_primitive::<T>().values().clone(), floats: order.floats }
    }
    fn offsets<T: ByteArrayType>(array: &GenericByteArray<T>) -> Offsets<T::Offset> {
        Offsets { offsets: array.offsets().inner().clone(), data: array.values().clone() }
    }
    fn views<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Views {
        Views { views: array.views().inner().clone(), buffers: array.data_buffers().clone() }
    }

    Some(match array.data_type() {
        D::Boolean => V::Bool(array.as_boolean().values().clone()),
        D::Int8 => V::I8(fixed::<Int8Type>(array, order)),
        D::Int16 => V::I16(fixed::<Int16Type>(array, order)),
        D::Int32 => V::I32(fixed::<Int32Type>(array, order)),
        D::Int64 => V::I64(fixed::<Int64Type>(array, order)),
        D::UInt8 => V::U8(fixed::<UInt8Type>(array, order)),
        D::UInt16 => V::U16(fixed::<UInt16Type>(array, order)),
        D::UInt32 => V::U32(fixed::<UInt32Type>(array, order)),
        D::UInt64 => V::U64(fixed::<UInt64Type>(array, order)),
        D::Float16 => V::F16(fixed::<Float16Type>(array, order)),
        D::Float32 => V::F32(fixed::<Float32Type>(array, order)),
        D::Float64 => V::F64(fixed::<Float64Type>(array, order)),
        D::Decimal32(..) => V::I32(fixed::<Decimal32Type>(array, order)),
        D::Decimal64(..) => V::I64(fixed::<Decimal64Type>(array, order)),
        D::Decimal128(..) => V::I128(fixed::<Decimal128Type>(array, order)),
        D::Decimal256(..) => V::I256(fixed::<Decimal256Type>(array, order)),
        D::Date32 => V::I32(fixed::<Date32Type>(array, order)),
        D::Date64 => V::I64(fixed::<Date64Type>(array, order)),
        D::Time32(Second) => V::I32(fixed::<Time32SecondType>(array, order)),
        D::Time32(_) => V::I32(fixed::<Time32MillisecondType>(array, order)),
        D::Time64(Microsecond) => V::I64(fixed::<Time64MicrosecondType>(array, order)),
        D::Time64(_) => V::I64(fixed::<Time64NanosecondType>(array, order)),
        D::Timestamp(Second, _) => V::I64(fixed::<TimestampSecondType>(array, order)),
        D::Timestamp(Millisecond, _) => V::I64(fixed::<TimestampMillisecondType>(array, order)),
        D::Timestamp(Microsecond, _) => V::I64(fixed::<TimestampMicrosecondType>(array, order)),
        D::Timestamp(Nanosecond, _) => V::I64(fixed::<TimestampNanosecondType>(array, order)),
        D::Duration(Second) => V::I64(fixed::<DurationSecondType>(array, order)),
        D::Duration(Millisecond) => V::I64(fixed::<DurationMillisecondType>(array, order)),
        D::Duration(Microsecond) => V::I64(fixed::<DurationMicrosecondType>(array, order)),
        D::Duration(Nanosecond) => V::I64(fixed::<DurationNanosecondType>(array, order)),
        D::Interval(IntervalUnit::YearMonth) => {
            V::I32(fixed::<IntervalYearMonthType>(array, order))
        }
        D::Interval(IntervalUnit::DayTime) => {
            V::DayTime(fixed::<IntervalDayTimeType>(array, order))
        }
        D::Interval(IntervalUnit::MonthDayNano) => {
            V::MonthDayNano(fixed::<IntervalMonthDayNanoType>(array, order))
        }
        D::Utf8 => V::Bytes(offsets(array.as_string::<i32>())),
        D::Binary => V::Bytes(offsets(array.as_binary::<i32>())),
        D::LargeUtf8 => V::LargeBytes(offsets(array.as_string::<i64>())),
        D::LargeBinary => V::LargeBytes(offsets(array.as_binary::<i64>())),
        D::Utf8View => V::Views(views(array.as_string_view())),
        D::BinaryView => V::Views(views(array.as_binary_view())),
        D::FixedSizeBinary(16) => {
            V::Sixteen(Sixteen(array.as_fixed_size_binary().values().clone()))
        }
        D::FixedSizeBinary(_) => {
            let array = array.as_fixed_size_binary();
            V::Strided(Strided { data: array.values().clone(), width: array.value_size() })
        }
        _ => return None,
    })
}

fn indirect_values(array: &dyn Array, order: KeyOrder) -> Result<Indirect, KeyError> {
    let column = |child: &dyn Array| KeyColumn::new(child, order);
    let list = |ranges, items: &dyn Array| Ok(Indirect::List { ranges, items: column(items)? });
    let coded =
        |codes, entries: &dyn Array| Ok(Indirect::Coded { codes, entries: column(entries)? });
    match array.data_type() {
        DataType::Dictionary(..) => downcast_dictionary_array! {
            array => coded(dictionary_codes(array), array.values()),
            other => unreachable!("{other} is a dictionary")
        },
        DataType::RunEndEncoded(..) => downcast_run_array! {
            array => coded(run_codes(array), array.values()),
            other => unreachable!("{other} is run-end encoded")
        },
        DataType::List(_) => {
            let array = array.as_list::<i32>();
            list(between(array.value_offsets()), array.values())
        }
        DataType::LargeList(_) => {
            let array = array.as_list::<i64>();
            list(between(array.value_offsets()), array.values())
        }
        DataType::ListView(_) => {
            let array = array.as_list_view::<i32>();
            list(viewed(array), array.values())
        }
        DataType::LargeListView(_) => {
            let array = array.as_list_view::<i64>();
            list(viewed(array), array.values())
        }
        DataType::FixedSizeList(_, width) => {
            let width = width.as_usize();
            let ranges = (0..array.len()).map(|row| row * width..(row + 1) * width).collect();
            list(ranges, array.as_fixed_size_list().values())
        }
        DataType::Map(..) => {
            list(between(array.as_map().value_offsets()), array.as_map().entries())
        }
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter().map(|field| column(field));
            Ok(Indirect::Struct { fields: fields.collect::<Result<_, _>>()? })
        }
        DataType::Union(fields, _) => {
            let array = array.as_union();
            let ids: Vec<i8> = fields.iter().map(|(id, _)| id).collect();
            let children = ids.iter().map(|&id| column(array.child(id)));
            Ok(Indirect::Union {
                type_ids: array.type_ids().clone(),
                slots: union_slots(array, &ids),
                children: children.collect::<Result<_, _>>()?,
            })
        }
        DataType::Null => Ok(Indirect::Struct { fields: Vec::new() }),
        other => unreachable!("{other} is flat"),
    }
}

fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<Range<usize>> {
    offsets.windows(2).map(|ends| ends[0].as_usize()..ends[1].as_usize()).collect()
}

fn viewed<O: OffsetSizeTrait>(array: &GenericListViewArray<O>) -> Vec<Range<usize>> {
    let views = array.value_offsets().iter().zip(array.value_sizes());
    views.map(|(start, size)| start.as_usize()..start.as_usize() + size.as_usize()).collect()
}

fn dictionary_codes<K: ArrowDictionaryKeyType>(array: &DictionaryArray<K>) -> ScalarBuffer<u32> {
    let codes = array.keys().values();
    if size_of::<K::Native>() == size_of::<u32>() {
        return codes.inner().clone().into();
    }
    codes.iter().map(|code| code.as_usize() as u32).collect()
}

fn run_codes<R: RunEndIndexType>(array: &RunArray<R>) -> ScalarBuffer<u32> {
    let mut codes = Vec::with_capacity(array.len());
    if !array.is_empty() {
        let runs = array.run_ends();
        for (run, end) in (runs.get_start_physical_index()..).zip(runs.sliced_values()) {
            codes.resize(end.as_usize(), run as u32);
        }
    }
    codes.into()
}

fn union_slots(array: &UnionArray, ids: &[i8]) -> Vec<UnionSlot> {
    let slot = |row| UnionSlot {
        child: ids.iter().position(|&id| id == array.type_id(row)).expect("a valid union"),
        row: array.value_offset(row),
    };
    (0..array.len()).map(slot).collect()
}
