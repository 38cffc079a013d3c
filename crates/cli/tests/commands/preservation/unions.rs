//! `--union-schemas` on decimals and nested types.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};

use super::fixtures::*;
use crate::support::Folder;

/// Returns a batch with one column `x` of `data_type`, from JSON values.
fn parse_batch(data_type: &str, values: &[&str]) -> RecordBatch {
    let schema = Schema::new(vec![Field::new("x", data_type.parse().unwrap(), true)]);
    let lines: String = values.iter().map(|value| format!("{{\"x\": {value}}}\n")).collect();
    let mut reader = arrow_json::ReaderBuilder::new(schema.into()).build(lines.as_bytes()).unwrap();
    reader.next().unwrap().unwrap()
}

#[test]
fn decimals_widen_across_physical_types_and_scales() {
    let directory = Folder::new();
    let make_decimals = |values: Vec<Option<&str>>, precision: u8, scale: i8| -> ArrayRef {
        cast(&StringArray::from(values), &DataType::Decimal128(precision, scale)).unwrap()
    };
    let values = || vec![Some("-999.5"), None, Some("1.3"), Some("-0.1")];
    for (precision, scale) in [(4, 1), (12, 2), (20, 2), (38, 10)] {
        let batch = make_batch([("x", make_decimals(values(), precision, scale))]);
        directory.parquet(&format!("in/{precision}"), &batch, None);
        let output = format!("out{precision}");
        directory.run(&format!("rewrite in -o {output} --union-schemas")).expect(0, "");
        let file_count = list_files(&directory, "in").len();
        let expected = make_decimals(values().repeat(file_count), precision, scale);
        assert_eq!(read_batch(&directory, &output).column(0), &expected);
    }
    directory.parquet("in/integer", &make_batch([("x", make_decimals(values(), 38, 0))]), None);
    directory.run("rewrite in -o out --union-schemas").expect(2, "neither holds every value");
}

#[test]
fn nested_types_widen_and_match_by_name() {
    let cases: [[(&str, &[&str]); 3]; 4] = [
        [
            ("List(Null)", &["[]", "null", "[null]"]),
            ("List(Utf8)", &[r#"["a"]"#]),
            ("List(Utf8)", &["[]", "null", "[null]", r#"["a"]"#]),
        ],
        [
            (r#"Struct("a": Null, "b": Int32)"#, &[r#"{"b": 1}"#, "null"]),
            (r#"Struct("a": List(Int64), "b": Int32)"#, &[r#"{"a": [1, 2]}"#]),
            (
                r#"Struct("a": List(Int64), "b": Int32)"#,
                &[r#"{"b": 1}"#, "null", r#"{"a": [1, 2]}"#],
            ),
        ],
        [
            (r#"List(Struct("a": Int32, "b": Int32))"#, &[r#"[{"a": 1, "b": 2}, null]"#]),
            (r#"List(Struct("b": Int64, "a": Int32))"#, &[r#"[{"a": 3, "b": 4}]"#]),
            (
                r#"List(Struct("a": Int32, "b": Int64))"#,
                &[r#"[{"a": 1, "b": 2}, null]"#, r#"[{"a": 3, "b": 4}]"#],
            ),
        ],
        [
            ("List(non-null List(non-null Int32))", &["[[1], []]", "[]", "null"]),
            ("List(List(Int32))", &["[null, [null]]"]),
            ("List(List(Int32))", &["[[1], []]", "[]", "null", "[null, [null]]"]),
        ],
    ];
    for case in cases {
        let directory = Folder::new();
        let [first, second, expected] =
            case.map(|(data_type, values)| parse_batch(data_type, values));
        directory.parquet("a", &first, None);
        directory.parquet("b", &second, None);
        directory.run("rewrite a b -o out --union-schemas --verify").expect(0, "");
        assert_eq!(read_batch(&directory, "out"), expected);
    }
}

#[test]
fn structs_with_other_fields_are_refused() {
    let directory = Folder::new();
    directory.parquet("a", &parse_batch(r#"Struct("price": Int32)"#, &[r#"{"price": 1}"#]), None);
    directory.parquet("b", &parse_batch(r#"Struct("tax": Int32)"#, &[r#"{"tax": 1}"#]), None);
    directory.run("rewrite a b -o out --union-schemas").expect(2, "neither holds every value");
}

#[test]
fn a_file_without_columns_is_copied() {
    let directory = Folder::new();
    directory.parquet("a", &RecordBatch::new_empty(Arc::new(Schema::empty())), None);
    directory.run("rewrite a -o out --verify").expect(0, "");
    assert_eq!(read_footer(&directory, "out").file_metadata().schema_descr().num_columns(), 0);
}
