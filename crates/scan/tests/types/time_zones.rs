//! Literals and dates in a column's zone.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Time64MicrosecondArray, TimestampMicrosecondArray};
use parqtune_temporal::parse_timestamp;

use crate::support::{Table, assert_error};

fn make_table(zone: &str, microseconds: Vec<i64>) -> Table {
    let column = TimestampMicrosecondArray::from(microseconds).with_timezone(zone);
    Table::from_columns([Arc::new(column) as ArrayRef])
}

#[test]
fn a_date_selects_the_rows_that_print_with_it() {
    // Midnight is skipped, is repeated, is crossed twice, and a whole day is skipped or repeated.
    for (zone, date) in [
        ("America/Sao_Paulo", "2018-11-04"),
        ("America/Havana", "2024-11-03"),
        ("America/St_Johns", "2006-10-29"),
        ("Pacific/Apia", "2011-12-30"),
        ("America/Juneau", "1867-10-19"),
        ("America/Santiago", "2424-09-08"),
    ] {
        const MINUTE: i64 = 60_000_000;
        let midnight = (parse_timestamp(date).unwrap().local_nanoseconds / 1000) as i64;
        let steps = (-100..150).map(|step| midnight + 30 * MINUTE * step);
        let table = make_table(zone, steps.flat_map(|value| [value - 1, value]).collect());
        let all_rows = table.select_x("true");
        for (operator, orderings) in [("=", &[0][..]), ("<", &[-1]), (">", &[1]), ("<>", &[-1, 1])]
        {
            let mut expected = all_rows.clone();
            expected.retain(|text| orderings.contains(&(text[..10].cmp(date) as i8)));
            let predicate = format!("cast(x as date) {operator} '{date}'");
            assert_eq!(table.select_x(&predicate), expected, "{zone}: {predicate}");
        }
        let first_index = all_rows.iter().position(|text| &text[..10] >= date).unwrap();
        assert_eq!(table.select_x(&format!("x >= '{date}'")), all_rows[first_index..], "{zone}");
    }
}

#[test]
fn extreme_values_print_and_find_their_rows() {
    make_table("America/New_York", vec![i64::MIN, -i64::MAX, i64::MAX - 1, i64::MAX]).assert_text(
        &[
            "-290308-12-21T15:03:03.224192-04:56:02",
            "-infinity",
            "+294247-01-09T23:00:54.775806-05:00",
            "infinity",
        ],
    );
    let dates = Date32Array::from(vec![i32::MIN, i32::MAX]);
    Table::from_columns([Arc::new(dates) as _]).assert_text(&["-5877641-06-23", "infinity"]);
    let times = Time64MicrosecondArray::from(vec![86_400_000_000, -3_600_000_000, i64::MAX]);
    let expected = ["24:00:00", "-01:00:00", "2562047788:00:54.775807"];
    Table::from_columns([Arc::new(times) as _]).assert_text(&expected);
}

#[test]
fn an_unknown_zone_blocks_only_what_needs_its_rules() {
    let table = make_table("Mars/Olympus_Mons", vec![0]);
    table.assert_text(&["1970-01-01T00:00:00Z"]);
    assert_error(table.query("x", "x = '1970-01-01'"), &["column x", "Mars/Olympus_Mons"]);
}
