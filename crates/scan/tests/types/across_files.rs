//! Columns whose types differ between files.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use parquet::data_type::ByteArrayType;

use crate::support::{Table, assert_error, encode_hint};

fn make_struct(members: &[(&str, i64)]) -> ArrayRef {
    let to_column = |value| Arc::new(Int64Array::from(vec![value])) as ArrayRef;
    let columns: Vec<_> = members.iter().map(|&(name, value)| (name, to_column(value))).collect();
    Arc::new(StructArray::try_from(columns).unwrap())
}

fn make_list(items: ArrayRef) -> ArrayRef {
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Arc::new(ListArray::new(field, OffsetBuffer::from_lengths([items.len()]), items, None))
}

fn make_map(value: ArrayRef) -> ArrayRef {
    Arc::new(MapArray::new_from_strings(["k"].into_iter(), &value, &[0, 1]).unwrap())
}

#[test]
fn struct_fields_match_by_name_at_every_depth() {
    let structs = [&[("a", 1), ("b", 2)], &[("b", 3), ("a", 4)], &[("c", 5), ("a", 6)]]
        .map(|members| make_struct(members));
    let expected =
        [r#"{"a":1,"b":2,"c":null}"#, r#"{"a":4,"b":3,"c":null}"#, r#"{"a":6,"b":null,"c":5}"#];
    let lists = Table::from_columns(structs.clone().map(make_list));
    assert_eq!(lists.select_x("true"), expected.map(|text| format!("[{text}]")));
    let maps = Table::from_columns(structs.clone().map(make_map));
    assert_eq!(maps.select_x("true"), expected.map(|text| format!("{{\"k\":{text}}}")));

    let table = Table::from_columns(structs);
    assert_eq!(table.select_x("true"), expected);
    assert_eq!(table.select_x("x.b is null"), expected[2..]);
    assert_eq!(table.select_x("not x.b = 2"), expected[1..2]);
    assert_eq!(table.query("x.c", "x.a > 1").unwrap(), [r#"{"x.c":null}"#, r#"{"x.c":5}"#]);
}

#[test]
fn units_and_widths_widen_exactly() {
    let decimal = |value, data_type| cast(&StringArray::from(vec![value]), &data_type).unwrap();
    let cases: [([ArrayRef; 2], _); 5] = [
        (
            [
                Arc::new(Time32MillisecondArray::from(vec![1])),
                Arc::new(Time64NanosecondArray::from(vec![1])),
            ],
            ["00:00:00.001", "00:00:00.000000001"],
        ),
        (
            [Arc::new(Date32Array::from(vec![1])), Arc::new(Date64Array::from(vec![0]))],
            ["1970-01-02", "1970-01-01"],
        ),
        (
            [
                Arc::new(DurationSecondArray::from(vec![2])),
                Arc::new(DurationMillisecondArray::from(vec![2])),
            ],
            ["PT2S", "PT0.002S"],
        ),
        (
            [
                decimal("1.5", DataType::Decimal32(3, 1)),
                decimal("0.25", DataType::Decimal256(40, 2)),
            ],
            ["1.50", "0.25"],
        ),
        (
            [
                Arc::new(TimestampSecondArray::from(vec![253_402_214_400])),
                Arc::new(TimestampNanosecondArray::from(vec![1])),
            ],
            ["9999-12-31T00:00:00", "1970-01-01T00:00:00.000000001"],
        ),
    ];
    for (columns, expected) in cases {
        Table::from_columns(columns.clone()).assert_text(&expected);
        let lists = Table::from_columns(columns.map(make_list)).select_x("true");
        assert!(lists.iter().map(|list| list.trim_matches(['[', '"', ']'])).eq(expected));
    }
}

#[test]
fn a_number_counts_the_common_unit_of_durations() {
    let seconds: ArrayRef = Arc::new(DurationSecondArray::from(vec![2]));
    let table = Table::from_columns([seconds, Arc::new(DurationMillisecondArray::from(vec![2]))]);
    assert_eq!(table.select_x("x = 2000"), ["PT2S"]);
    assert_eq!(table.select_x("x < 1999"), ["PT0.002S"]);
}

#[test]
fn a_value_that_overflows_the_common_unit_is_an_error() {
    let far: ArrayRef = Arc::new(TimestampSecondArray::from(vec![253_402_214_400]));
    let table = Table::from_columns([far, Arc::new(TimestampNanosecondArray::from(vec![1]))]);
    assert_error(table.scan_arrow(), &["0.parquet", "column x", "9999-12-31"]);
}

#[test]
fn different_meanings_conflict_but_block_no_other_column() {
    let mut periods = Table::new();
    for frequency in ["day", "month"] {
        let metadata =
            [("ARROW:extension:name", "period"), ("ARROW:extension:metadata", frequency)];
        let hint =
            encode_hint(vec![Field::new("x", DataType::Int64, true).with_metadata(metadata)]);
        let column: ArrayRef = Arc::new(Int64Array::from(vec![1]));
        periods =
            periods.add_file([("x", column.clone()), ("id", column)], &[("ARROW:schema", &hint)]);
    }
    assert_eq!(periods.query("id", "id = 1").unwrap().len(), 2);
    assert_error(periods.query("id", "x = 1"), &["day", "month"]);

    let local = TimestampSecondArray::from(vec![0]);
    let zoned: ArrayRef = Arc::new(local.clone().with_timezone("UTC"));
    let times = Table::from_columns([zoned, Arc::new(local)].map(make_map));
    let annotated = Table::new()
        .add_raw_file::<ByteArrayType>("required binary x (BSON);", &["a".into()], &[])
        .add_raw_file::<ByteArrayType>("required binary x (GEOMETRY);", &["a".into()], &[]);
    for table in [periods, times, annotated] {
        assert_error(table.scan_arrow(), &["column x", "0.parquet", "1.parquet"]);
    }
}
