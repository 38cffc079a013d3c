//! The text formats against Arrow's own writers.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, Date32Array, Decimal128Array, DictionaryArray, DurationSecondArray,
    Int32Array, Int64Array, RecordBatch, StringArray, StringViewArray, StructArray,
    Time64MicrosecondArray, TimestampMicrosecondArray,
};
use arrow_cast::cast;
use arrow_json::writer::LineDelimited;
use arrow_schema::{ArrowError, DataType, TimeUnit};
use fastrand::Rng;
use parqtune_export::Format;

fn columns(rng: &mut Rng, rows: usize) -> Vec<ArrayRef> {
    let mut numbers = |most_bits: u32| -> Vec<Option<i128>> {
        let number = |rng: &mut Rng| {
            let unit = 10i128.pow(3 * rng.u32(..4));
            (rng.i128(..) >> (128 - rng.u32(1..=most_bits))) / unit * unit
        };
        (0..rows).map(|_| (rng.u8(..9) > 0).then(|| number(rng))).collect()
    };
    let longs = |numbers: Vec<Option<i128>>| {
        Int64Array::from_iter(numbers.iter().map(|n| Some((*n)? as i64)))
    };
    use DataType::*;
    let mut all = Vec::from_iter(
        [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float64, Boolean, Utf8]
            .map(|to| cast(&longs(numbers(64)), &to).unwrap()),
    );
    // Each reaches past the years 0 and 9999, as far as its unit can.
    let days = Int32Array::from_iter(numbers(25).iter().map(|n| Some((*n)? as i32)));
    all.push(cast(&days, &Date32).unwrap());
    for (unit, bits) in [
        (TimeUnit::Second, 42),
        (TimeUnit::Millisecond, 52),
        (TimeUnit::Microsecond, 62),
        (TimeUnit::Nanosecond, 64),
    ] {
        for zone in [None, Some("+00:00"), Some("-09:30")] {
            all.push(cast(&longs(numbers(bits)), &Timestamp(unit, zone.map(Into::into))).unwrap());
        }
    }
    for scale in [0, 1, 2, 18, 19, 38] {
        let digits = Decimal128Array::from(numbers(80));
        all.push(Arc::new(digits.with_precision_and_scale(38, scale).unwrap()));
    }
    let text = |rng: &mut Rng| -> String {
        let letter = |rng: &mut Rng| match rng.usize(..100) {
            special @ ..8 => [',', '"', '\n', '\r', 'é', '\0', '\\', '\x1f'][special],
            _ => rng.alphanumeric(),
        };
        (0..rng.usize(1..50)).map(|_| letter(rng)).collect()
    };
    all.push(Arc::new(StringViewArray::from_iter(
        (0..rows).map(|_| rng.bool().then(|| text(rng))),
    )));
    all
}

#[test]
fn csv_and_json_have_the_bytes_of_arrows_writers() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let mut columns = columns(rng, [0, 300, 2100][seed as usize % 3]);
        rng.shuffle(&mut columns);
        // With one column, Arrow writes a null as it writes an empty string.
        columns.truncate([2, usize::MAX][seed as usize % 2]);
        let named = columns.into_iter().enumerate().map(|(at, array)| (format!("c,{at}"), array));
        let batch = RecordBatch::try_from_iter(named).unwrap();
        let (mut csv, mut json) = (Vec::new(), Vec::new());
        arrow_csv::Writer::new(&mut csv).write(&batch).unwrap();
        let builder = arrow_json::WriterBuilder::new().with_explicit_nulls(true);
        builder.build::<_, LineDelimited>(&mut json).write(&batch).unwrap();
        for (format, expected) in [(Format::Csv, csv), (Format::Jsonl, json)] {
            let (half, mut ours) = (batch.num_rows() / 2, Vec::new());
            let halves = [batch.slice(0, half), batch.slice(half, half)].map(Ok::<_, ArrowError>);
            format.write(&batch.schema(), halves.into_iter(), rng.usize(1..3), &mut ours).unwrap();
            assert!(ours == expected, "seed {seed}: {format:?}");
        }
    }
}

fn write_text(format: Format, columns: &[(&str, ArrayRef)]) -> String {
    let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
    let mut text = Vec::new();
    format.write::<ArrowError>(&batch.schema(), [Ok(batch)].into_iter(), 1, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn extreme_values_have_text_in_every_format_and_at_any_depth() {
    let timestamp = |value, zone: &str| -> ArrayRef {
        Arc::new(TimestampMicrosecondArray::from(vec![value]).with_timezone(zone))
    };
    let cases: [(ArrayRef, &str); 9] = [
        (timestamp(i64::MAX, "UTC"), "infinity"),
        (timestamp(i64::MAX - 1, "+02:00"), "+294247-01-10T06:00:54.775806+02:00"),
        (timestamp(0, "Africa/Monrovia"), "1969-12-31T23:15:30-00:44:30"),
        (timestamp(0, "Mars/Olympus_Mons"), "1970-01-01T00:00:00Z"),
        (Arc::new(Date32Array::from(vec![-i32::MAX])), "-infinity"),
        (Arc::new(Date32Array::from(vec![i32::MAX - 1])), "+5881580-07-10"),
        (Arc::new(Time64MicrosecondArray::from(vec![86_400_000_000])), "24:00:00"),
        (Arc::new(Time64MicrosecondArray::from(vec![-1])), "-00:00:00.000001"),
        (Arc::new(DurationSecondArray::from(vec![i64::MIN])), "-PT9223372036854775808S"),
    ];
    for (array, expected) in cases {
        let encoded = DictionaryArray::<Int32Type>::new(vec![0].into(), array.clone());
        for array in [array, Arc::new(encoded)] {
            let flat = [("x", array)];
            assert_eq!(write_text(Format::Csv, &flat), format!("x\n{expected}\n"));
            assert_eq!(write_text(Format::Table, &flat), format!("x\n{expected}\n"));
            let object = format!("{{\"x\":\"{expected}\"}}");
            let nested = [("s", Arc::new(StructArray::try_from(flat.to_vec()).unwrap()) as _)];
            assert_eq!(write_text(Format::Jsonl, &nested), format!("{{\"s\":{object}}}\n"));
            assert_eq!(write_text(Format::Table, &nested), format!("s\n{object}\n"));
        }
    }
}

#[test]
fn csv_distinguishes_empty_values_from_null() {
    let columns: [ArrayRef; 3] = [
        Arc::new(StringViewArray::from(vec![Some(""), None])),
        Arc::new(StringArray::from(vec![Some(""), None])),
        Arc::new(BinaryArray::from(vec![Some(&b""[..]), None])),
    ];
    for column in columns {
        assert_eq!(write_text(Format::Csv, &[("a", column.clone())]), "a\n\"\"\n\n");
        let pair = [("a", column.clone()), ("b", column)];
        assert_eq!(write_text(Format::Csv, &pair), "a,b\n\"\",\"\"\n,\n");
    }
}

#[test]
fn json_gives_repeated_names_distinct_keys() {
    let number = |value| Arc::new(Int32Array::from(vec![value])) as ArrayRef;
    let columns = [("a", number(1)), ("a", number(2)), ("a_1", number(3))];
    assert_eq!(write_text(Format::Jsonl, &columns), "{\"a\":1,\"a_2\":2,\"a_1\":3}\n");
}

#[test]
fn a_decimal_beyond_its_precision_keeps_its_digits() {
    let value = Decimal128Array::from(vec![10i128.pow(25)]).with_precision_and_scale(4, 2).unwrap();
    let text = write_text(Format::Csv, &[("d", Arc::new(value))]);
    assert_eq!(text, "d\n100000000000000000000000.00\n");
}
