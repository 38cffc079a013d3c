//! `ARROW:schema` and annotations within one file.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Int64Array, StringArray, TimestampMillisecondArray};
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parqtune_dataset::EmbeddedSchema;
use parquet::data_type::{BoolType, ByteArrayType, Int64Type};

use crate::support::{Table, encode_hint};

fn make_tokyo_field(name: &str) -> Field {
    Field::new(name, DataType::Timestamp(TimeUnit::Second, Some("Asia/Tokyo".into())), true)
}

#[test]
fn a_zone_survives_another_unit_at_any_depth() {
    let hint = encode_hint(vec![
        Field::new_list("l", make_tokyo_field("item"), true),
        make_tokyo_field("x"),
    ]);
    let fields =
        "optional int64 x (TIMESTAMP(MILLIS,true)); repeated int64 l (TIMESTAMP(MILLIS,true));";
    let table = Table::new().add_raw_file::<Int64Type>(fields, &[1], &[("ARROW:schema", &hint)]);
    table.assert_text(&["1970-01-01T09:00:00.001+09:00"]);
    assert_eq!(table.query("l", "true").unwrap(), [r#"{"l":["1970-01-01T09:00:00.001+09:00"]}"#]);
}

/// Returns `hint` with the bytes in which `variant` differs from it set to `byte`.
fn patch_hint(hint: &str, variant: &str, byte: u8) -> String {
    let mut bytes = BASE64_STANDARD.decode(hint).unwrap();
    for (own, other) in bytes.iter_mut().zip(BASE64_STANDARD.decode(variant).unwrap()) {
        if *own != other {
            *own = byte;
        }
    }
    BASE64_STANDARD.encode(bytes)
}

#[test]
fn an_unknown_type_or_a_binary_value_costs_no_other_field() {
    let encode = |data_type, note: &str| {
        let other = Field::new("other", data_type, true).with_metadata([("note", note)]);
        let duration = Field::new("d", DataType::Duration(TimeUnit::Second), true);
        encode_hint(vec![other, make_tokyo_field("x"), duration])
    };
    let valid = encode(DataType::Utf8, "a");
    for variant in [encode(DataType::LargeUtf8, "a"), encode(DataType::Utf8, "b")] {
        let hint = patch_hint(&valid, &variant, 0xf0);
        assert!(!EmbeddedSchema::decode(hint.as_bytes()).unwrap().is_complete);
        let columns: [(_, ArrayRef); 3] = [
            ("other", Arc::new(StringArray::from(vec!["a"]))),
            ("x", Arc::new(TimestampMillisecondArray::from(vec![0]).with_timezone("UTC"))),
            ("d", Arc::new(Int64Array::from(vec![5]))),
        ];
        let table = Table::new().add_file(columns, &[("ARROW:schema", &hint)]);
        let expected = r#"{"other":"a","x":"1970-01-01T09:00:00+09:00","d":"PT5S"}"#;
        assert_eq!(table.query("other, x, d", "true").unwrap(), [expected]);
    }
}

#[test]
fn decoding_equals_the_encoded_schema_and_never_panics() {
    use DataType::*;
    let item = Arc::new(make_tokyo_field("item").with_metadata([("key", "value")]));
    let mut types = vec![Null, Boolean, Int8, UInt64, Float16, Float64, Date32, Date64, BinaryView];
    types.extend([Time32(TimeUnit::Second), Time64(TimeUnit::Nanosecond), FixedSizeBinary(3)]);
    types.extend([Duration(TimeUnit::Millisecond), Interval(IntervalUnit::YearMonth)]);
    types.extend([Decimal32(5, 0), Decimal128(20, -2), Decimal256(50, 7), LargeUtf8]);
    types.extend([FixedSizeList(item.clone(), 2), LargeListView(item.clone())]);
    types.extend([Struct([item].into()), Dictionary(UInt8.into(), Utf8.into())]);
    let fields: Vec<_> = types.into_iter().map(|of| Field::new("f", of, false)).collect();
    let hint = encode_hint(fields.clone());
    let decoded = EmbeddedSchema::decode(hint.as_bytes()).unwrap();
    assert_eq!((decoded.schema, decoded.is_complete), (arrow_schema::Schema::new(fields), true));

    let bytes = BASE64_STANDARD.decode(hint).unwrap();
    for index in 0..bytes.len() {
        let mut corrupt = bytes.clone();
        corrupt[index] ^= 1 << (index % 8);
        EmbeddedSchema::decode(BASE64_STANDARD.encode(corrupt).as_bytes());
    }
}

#[test]
fn a_hint_that_would_change_values_is_ignored() {
    let decimal = Decimal128Array::from(vec![150]).with_precision_and_scale(9, 2).unwrap();
    let local_time = TimestampMillisecondArray::from(vec![1000]);
    let cases: [(ArrayRef, _, _); 2] = [
        (Arc::new(decimal), Field::new("x", DataType::Decimal64(9, 0), true), "1.50"),
        (Arc::new(local_time), make_tokyo_field("x"), "1970-01-01T00:00:01"),
    ];
    for (column, field, expected) in cases {
        let hint = encode_hint(vec![field]);
        Table::new().add_file([("x", column)], &[("ARROW:schema", &hint)]).assert_text(&[expected]);
    }
}

#[test]
fn a_dictionary_index_that_is_too_narrow_is_widened() {
    let item = Field::new_dictionary("x", DataType::Int8, DataType::Utf8, true);
    let hint = encode_hint(vec![item.clone(), Field::new_list("l", item, true)]);
    let values: Vec<_> = (0..300).map(|index| index.to_string().as_str().into()).collect();
    let fields = "optional binary x (STRING); repeated binary l (STRING);";
    let table =
        Table::new().add_raw_file::<ByteArrayType>(fields, &values, &[("ARROW:schema", &hint)]);
    let batch = table.scan_arrow().unwrap().remove(0);
    let expected = DataType::Dictionary(DataType::Int16.into(), DataType::Utf8.into());
    assert_eq!((batch.num_rows(), batch.column(0).data_type()), (300, &expected));
    assert_eq!(table.query("l", "x = '299'").unwrap(), [r#"{"l":["299"]}"#]);
}

#[test]
fn enums_are_text_and_are_validated() {
    let fields = "required binary x (ENUM); repeated binary l (ENUM);";
    let table = Table::new().add_raw_file::<ByteArrayType>(fields, &["RED".into()], &[]);
    assert_eq!(table.query("x, l", "x = 'RED'").unwrap(), [r#"{"x":"RED","l":["RED"]}"#]);
    let invalid = Table::new().add_raw_file::<ByteArrayType>(fields, &[vec![0xff].into()], &[]);
    for name in ["x", "l"] {
        crate::support::assert_error(invalid.query(name, "true"), &[&format!("column {name}")]);
    }
}

#[test]
fn a_column_of_nulls_may_have_any_physical_type() {
    let fields = "optional boolean x (UNKNOWN); optional group s { optional boolean f (UNKNOWN); }";
    let table = Table::new().add_raw_file::<BoolType>(fields, &[true], &[]);
    assert_eq!(table.query("x, s", "x is null").unwrap(), [r#"{"x":null,"s":{"f":null}}"#]);
}

#[test]
fn an_empty_decimal_is_zero_at_any_depth() {
    let fields = "required binary x (DECIMAL(4,2)); repeated binary l (DECIMAL(4,2));";
    let table = Table::new().add_raw_file::<ByteArrayType>(fields, &[vec![].into()], &[]);
    assert_eq!(table.query("x, l", "x = 0").unwrap(), [r#"{"x":0.00,"l":[0.00]}"#]);
}

#[test]
fn keywords_can_name_columns() {
    for name in ["user", "current_date", "date", "interval", "case", "select", "where", "end"] {
        let column: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
        let table = Table::new().add_file([(name, column)], &[]);
        for template in
            ["@ = 2", "1 < @", "not @ in (1)", "(@ not between 0 and 1) and @ is not null"]
        {
            let rows = table.query(name, &template.replace('@', name)).unwrap();
            assert_eq!(rows, [format!("{{\"{name}\":2}}")]);
        }
    }
}
