//! INT96 timestamps, and Spark's hybrid Julian calendar.

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_schema::{DataType, Field, TimeUnit};
use parqtune_scan::{Int96, Options};
use parquet::data_type::{Int32Type, Int64Type, Int96Type};

use crate::support::{Table, assert_error, encode_hint};

const VERSION_KEY: &str = "org.apache.spark.version";
const SPARK_3_5: (&str, &str) = (VERSION_KEY, "3.5.1");
const LEGACY_DATETIME: (&str, &str) = ("org.apache.spark.legacyDateTime", "");
const WRITER_IN_UTC: (&str, &str) = ("org.apache.spark.timeZone", "Etc/UTC");

/// 0001-01-01 of the Julian calendar, in days since 1970.
const JULIAN_YEAR_1: i32 = -719_164;

fn make_int96(days: i32, nanoseconds: u32) -> parquet::data_type::Int96 {
    vec![nanoseconds, 0, (days + 2_440_588) as u32].into()
}

fn add_int96(table: Table, value: parquet::data_type::Int96, metadata: &[(&str, &str)]) -> Table {
    table.add_raw_file::<Int96Type>("required int96 x;", &[value], metadata)
}

#[test]
fn nanoseconds_are_cut_only_on_request() {
    let spark = add_int96(Table::new(), make_int96(0, 1000), &[SPARK_3_5]);
    let batches = add_int96(spark, make_int96(0, 1234), &[]).scan_arrow().unwrap();
    assert_eq!(batches[1].column(0).as_primitive::<TimestampNanosecondType>().value(0), 1234);

    let table = add_int96(Table::new(), make_int96(0, 1234), &[SPARK_3_5]);
    assert_error(table.scan_arrow(), &["0.parquet", "column x", ".000001234"]);
    let batches = table.scan(Options { int96: Int96::Microseconds, ..Options::default() }).unwrap();
    assert_eq!(batches[0].column(0).as_primitive::<TimestampMicrosecondType>().value(0), 1);
}

#[test]
fn a_zoned_int96_prints_its_offset_beside_int64_files() {
    let data_type = DataType::Timestamp(TimeUnit::Nanosecond, Some("Asia/Tokyo".into()));
    let hint = encode_hint(vec![Field::new("x", data_type, true)]);
    let table = add_int96(Table::new(), make_int96(0, 7), &[("ARROW:schema", &hint)])
        .add_raw_file::<Int64Type>("required int64 x (TIMESTAMP(MILLIS,true));", &[1], &[]);
    table.assert_text(&["1970-01-01T09:00:00.000000007+09:00", "1970-01-01T09:00:00.001+09:00"]);
    assert_eq!(table.select_x("x = '1970-01-01 09:00:00.001'").len(), 1);
}

#[test]
fn legacy_dates_are_rebased_in_output_and_predicates() {
    let fields = "required int32 x (DATE); repeated int32 l (DATE);";
    for metadata in [&[SPARK_3_5, LEGACY_DATETIME][..], &[(VERSION_KEY, "2.4.8")]] {
        let table = Table::new()
            .add_raw_file::<Int32Type>(fields, &[JULIAN_YEAR_1], metadata)
            .add_raw_file::<Int32Type>(fields, &[-141_428, -141_427, 0], metadata);
        table.assert_text(&["0001-01-01", "1582-10-04", "1582-10-15", "1970-01-01"]);
        assert_eq!(table.select_x("x < '0001-01-01' or x = '1582-10-14'"), [""; 0]);
        assert_eq!(table.query("l", "x < '1000-01-01'").unwrap(), [r#"{"l":["0001-01-01"]}"#]);
    }
    let corrected = Table::new().add_raw_file::<Int32Type>(fields, &[JULIAN_YEAR_1], &[SPARK_3_5]);
    corrected.assert_text(&["0000-12-30"]);
}

#[test]
fn legacy_timestamps_are_rebased_in_utc_and_refused_in_other_zones() {
    let early = make_int96(JULIAN_YEAR_1, 0);
    let legacy_int96 = ("org.apache.spark.legacyINT96", "");
    add_int96(Table::new(), early, &[SPARK_3_5, legacy_int96, WRITER_IN_UTC])
        .assert_text(&["0001-01-01T00:00:00"]);
    let microseconds = [i64::from(JULIAN_YEAR_1) * 86_400_000_000];
    let metadata = [SPARK_3_5, LEGACY_DATETIME, WRITER_IN_UTC];
    Table::new()
        .add_raw_file::<Int64Type>("required int64 x (TIMESTAMP_MICROS);", &microseconds, &metadata)
        .assert_text(&["0001-01-01T00:00:00Z"]);

    let in_paris = [SPARK_3_5, legacy_int96, ("org.apache.spark.timeZone", "Europe/Paris")];
    for (metadata, key) in
        [(&in_paris[..], legacy_int96.0), (&[(VERSION_KEY, "3.0.3")], VERSION_KEY)]
    {
        let table = add_int96(Table::new(), early, metadata);
        assert_error(table.scan_arrow(), &["0.parquet", "column x", key]);
        assert_error(table.query("x", "x = '0001-01-01'"), &[key]);
        let modern = add_int96(Table::new(), make_int96(-25_567, 0), metadata);
        assert_eq!(modern.select_x("x > '0001-01-01'"), ["1900-01-01T00:00:00"]);
    }
}
