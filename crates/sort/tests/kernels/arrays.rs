//! Seeded arrays of every Arrow type, in the shapes that break sorts.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit, UnionFields, UnionMode};
use fastrand::Rng;
use half::f16;
use parqtune_sort::{Direction, FloatOrder, KeyOrder, NullPlacement};

fn field(name: &str, data_type: DataType) -> Arc<Field> {
    Arc::new(Field::new(name, data_type, true))
}

pub fn all_types() -> Vec<DataType> {
    use DataType::*;
    let mut types = vec![
        Null,
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Date32,
        Date64,
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
    ];
    types.extend([Decimal32(9, 2), Decimal64(18, 0), Decimal128(38, 3), Decimal256(76, 1)]);
    types.extend([Time32(TimeUnit::Second), Time32(TimeUnit::Millisecond)]);
    types.extend([Time64(TimeUnit::Microsecond), Time64(TimeUnit::Nanosecond)]);
    for unit in
        [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond]
    {
        types.extend([Timestamp(unit, Some("+02:00".into())), Duration(unit)]);
    }
    types.extend(
        [IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(Interval),
    );
    types.extend([1, 5, 16, 21].map(FixedSizeBinary));
    for (code, entry) in [(Int8, Utf8), (Int32, Utf8View), (UInt16, Float64), (UInt64, Binary)] {
        types.push(Dictionary(code.into(), entry.into()));
    }
    let run_ends = Arc::new(Field::new("run_ends", Int32, false));
    types.extend(
        [Utf8, Int64].map(|values| RunEndEncoded(run_ends.clone(), field("values", values))),
    );
    let pair = Struct([field("a", Boolean), field("b", Utf8)].into());
    let entries =
        Struct(vec![Field::new("key", Int8, false), Field::new("value", Utf8, true)].into());
    let choices = UnionFields::try_new([4, 1], [field("i", Int16), field("s", Utf8)]).unwrap();
    types.extend([
        List(field("item", Float32)),
        LargeList(field("item", pair.clone())),
        ListView(field("item", Int8)),
        LargeListView(field("item", Utf8)),
        FixedSizeList(field("item", Boolean), 3),
        Map(Arc::new(Field::new("entries", entries, false)), false),
        Union(choices, UnionMode::Sparse),
        pair,
    ]);
    types
}

pub fn order(rng: &mut Rng) -> KeyOrder {
    KeyOrder {
        direction: *rng.choice(&[Direction::Ascending, Direction::Descending]).unwrap(),
        nulls: *rng.choice(&[NullPlacement::First, NullPlacement::Last]).unwrap(),
        floats: *rng.choice(&[FloatOrder::Sql, FloatOrder::Total]).unwrap(),
    }
}

/// A slice of a longer array, with or without nulls, whose null slots hold arbitrary values.
pub fn array(rng: &mut Rng, data_type: &DataType, len: usize) -> ArrayRef {
    let (before, null_share) = (rng.usize(..10), [0.0, 0.0, 0.0, 0.05, 0.5, 1.0][rng.usize(..6)]);
    let nulls: NullBuffer = (0..before + len + 2).map(|_| rng.f32() >= null_share).collect();
    whole_array(rng, data_type, nulls).slice(before, len)
}

/// Numbers with one of several distributions.
pub fn numbers(rng: &mut Rng, len: usize) -> Vec<i64> {
    let few: Vec<i64> = (0..rng.usize(1..40)).map(|_| rng.i64(..)).collect();
    let (kind, shift) = (rng.u8(..8), rng.u32(..64));
    let mut number = |row: usize| match kind {
        0 => rng.i64(..),
        1 => rng.i64(..) >> shift,
        2 => few[rng.usize(..few.len())],
        3 => rng.i64(..) >> rng.u32(..64),
        4 if rng.u8(..50) == 0 => rng.i64(..),
        4 => few[0].wrapping_add(rng.i64(..1000).rem_euclid(1000)),
        5 => [i64::MIN, i64::MAX, -1, 0, 1][rng.usize(..5)],
        6 => rng.i64(-20..20) << shift,
        _ => row as i64 / 3,
    };
    (0..len).map(&mut number).collect()
}

fn strings(rng: &mut Rng, len: usize) -> Vec<String> {
    let shared = "prefix/".repeat([0, 0, 1, 3, 30][rng.usize(..5)]);
    let alphabet = ["\0a", "ab", "0123456789abcdef", "\0\u{1}zé\u{10FFFF}"][rng.usize(..4)];
    let alphabet: Vec<char> = alphabet.chars().collect();
    let longest = [1, 3, 9, 20, 70][rng.usize(..5)];
    let string = |number: i64| {
        let mut rng = Rng::with_seed(number.cast_unsigned());
        let kept = if rng.u8(..100) == 0 { rng.usize(..=shared.len()) } else { shared.len() };
        let tail = (0..rng.usize(..=longest)).map(|_| alphabet[rng.usize(..alphabet.len())]);
        shared[..kept].chars().chain(tail).collect()
    };
    numbers(rng, len).into_iter().map(string).collect()
}

fn floats(rng: &mut Rng, len: usize) -> Vec<f64> {
    let special = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 5e-324];
    let float = |number: i64| match number.rem_euclid(5) {
        0 => special[(number / 5).rem_euclid(7) as usize],
        1 => f64::from_bits(number.cast_unsigned()),
        _ => number as f64 / 8.0,
    };
    numbers(rng, len).into_iter().map(float).collect()
}

/// Values of `width` bytes: sign-extended numbers, or numbers that differ in every word.
fn fixed_width_bytes(rng: &mut Rng, len: usize, width: usize) -> Buffer {
    let words: Vec<_> = (0..width.div_ceil(8)).map(|_| numbers(rng, len)).collect();
    let extend_sign = rng.bool();
    let mut bytes = Vec::new();
    for row in 0..len {
        let word =
            |at: usize| if at > 0 && extend_sign { words[0][row] >> 63 } else { words[at][row] };
        bytes.extend((0..words.len()).flat_map(|at| word(at).to_le_bytes()).take(width));
    }
    Buffer::from_slice_ref(bytes)
}

fn whole_array(rng: &mut Rng, data_type: &DataType, nulls: NullBuffer) -> ArrayRef {
    use DataType::*;
    let len = nulls.len();
    let with_nulls = |array: &dyn Array| {
        make_array(array.to_data().into_builder().nulls(Some(nulls.clone())).build().unwrap())
    };
    let offsets = OffsetBuffer::<i32>::from_lengths((0..len).map(|_| rng.usize(..4)));
    let item_count = offsets[len] as usize;
    match data_type {
        Null => Arc::new(NullArray::new(len)),
        Boolean => with_nulls(&BooleanArray::from_iter((0..len).map(|_| Some(rng.bool())))),
        Float16 => with_nulls(&Float16Array::from_iter_values(
            floats(rng, len).into_iter().map(f16::from_f64),
        )),
        Float32 => {
            with_nulls(&Float32Array::from_iter_values(floats(rng, len).iter().map(|&v| v as f32)))
        }
        Float64 => with_nulls(&Float64Array::from(floats(rng, len))),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            with_nulls(&cast(&StringArray::from(strings(rng, len)), data_type).unwrap())
        }
        FixedSizeBinary(width) => {
            let values = fixed_width_bytes(rng, len, *width as usize);
            Arc::new(FixedSizeBinaryArray::new(*width, values, Some(nulls)))
        }
        Dictionary(code_type, entry_type) => {
            let entry_count = rng.usize(1..100);
            let code = |valid| if valid { rng.i32(0..entry_count as i32) } else { 127 };
            let codes = with_nulls(
                &cast(&Int32Array::from_iter_values(nulls.iter().map(code)), code_type).unwrap(),
            );
            let entries = array(rng, entry_type, entry_count).to_data();
            let data = codes.to_data().into_builder().data_type(data_type.clone());
            make_array(data.child_data(vec![entries]).build().unwrap())
        }
        RunEndEncoded(_, values) => {
            let ends: Int32Array =
                (1..=len as i32).filter(|&end| end == len as i32 || rng.u8(..4) == 0).collect();
            let values = array(rng, values.data_type(), ends.len());
            Arc::new(RunArray::<Int32Type>::try_new(&ends, &values).unwrap())
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            let items = array(rng, item.data_type(), item_count);
            cast(&ListArray::new(item.clone(), offsets, items, Some(nulls)), data_type).unwrap()
        }
        FixedSizeList(item, width) => {
            let items = array(rng, item.data_type(), len * *width as usize);
            Arc::new(FixedSizeListArray::new(item.clone(), *width, items, Some(nulls)))
        }
        Map(entries, _) => {
            let Struct(fields) = entries.data_type() else { unreachable!() };
            let keys = Arc::new(Int8Array::from_iter_values((0..item_count).map(|_| rng.i8(0..2))));
            let pairs =
                StructArray::new(fields.clone(), vec![keys, array(rng, &Utf8, item_count)], None);
            Arc::new(MapArray::new(entries.clone(), offsets, pairs, Some(nulls), false))
        }
        Struct(fields) => {
            let columns = fields.iter().map(|field| array(rng, field.data_type(), len)).collect();
            Arc::new(StructArray::new(fields.clone(), columns, Some(nulls)))
        }
        Union(fields, _) => {
            let ids = (0..len).map(|_| if rng.bool() { 1 } else { 4 }).collect();
            let children =
                fields.iter().map(|(_, field)| array(rng, field.data_type(), len)).collect();
            Arc::new(UnionArray::try_new(fields.clone(), ids, None, children).unwrap())
        }
        _ => {
            let values = fixed_width_bytes(rng, len, data_type.primitive_width().unwrap());
            let data = new_null_array(data_type, len).to_data().into_builder();
            make_array(data.buffers(vec![values]).nulls(Some(nulls)).build().unwrap())
        }
    }
}
