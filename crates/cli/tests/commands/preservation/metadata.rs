//! Key-value metadata, `created_by` and annotations under a merge and a split.

use std::sync::Arc;

use arrow_array::{
    BinaryArray, Date32Array, DurationMillisecondArray, DurationSecondArray, Int32Array,
    TimestampMicrosecondArray,
};
use parquet::data_type::{Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::{Value, json};

use super::fixtures::*;
use crate::support::Folder;

const SPARK_VERSION: &str = "org.apache.spark.version";
const SPARK_LEGACY_DATES: &str = "org.apache.spark.legacyDateTime";
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";

#[test]
fn a_key_that_only_some_inputs_have_is_a_conflict() {
    let directory = Folder::new();
    let batch = make_batch([("k", make_integers([1]))]);
    directory.parquet("a", &batch, Some(with_key_values(&[("unit", "meters")]).build()));
    directory.parquet("b", &batch, None);
    directory.parquet("empty", &batch.slice(0, 0), None);
    for inputs in ["a b", "b a"] {
        let command = format!("rewrite {inputs} -o out");
        directory
            .run(&command)
            .expect(2, "\"unit\" differs between a and b: only the first has it");
    }
    directory.run("rewrite empty a -o kept").expect(0, "");
    assert_eq!(read_key(&directory, "kept", "unit").unwrap(), "meters");
    directory.run("rewrite a b -o dropped --drop-metadata unit").expect(0, "");
    assert_eq!(read_key(&directory, "dropped", "unit"), None);
}

#[test]
fn units_and_zones_never_mix_and_no_flag_is_suggested() {
    let directory = Folder::new();
    let instant =
        |zone: &str| Arc::new(TimestampMicrosecondArray::from(vec![0]).with_timezone(zone));
    directory.parquet(
        "s",
        &make_batch([("x", Arc::new(DurationSecondArray::from(vec![1])))]),
        None,
    );
    directory.parquet(
        "ms",
        &make_batch([("x", Arc::new(DurationMillisecondArray::from(vec![1])))]),
        None,
    );
    let integers = make_batch([("x", make_integers([1]))]);
    write_without_arrow_schema(&directory, "plain", &integers, WriterProperties::builder());
    directory.parquet("tokyo", &make_batch([("x", instant("Asia/Tokyo"))]), None);
    directory.parquet("utc", &make_batch([("x", instant("UTC"))]), None);
    for inputs in ["s ms", "s ms --drop-metadata ARROW:schema", "plain s", "tokyo utc"] {
        let result = directory.run(&format!("rewrite {inputs} -o out"));
        let error = result.expect(2, "the Arrow type of x differs").err;
        assert!(!error.contains("--"), "{error}");
    }
}

#[test]
fn spark_calendars_must_agree_where_a_value_depends_on_them() {
    let directory = Folder::new();
    let write_date = |name: &str, day: i32, pairs: &[(&str, &str)]| {
        let batch = make_batch([("d", Arc::new(Date32Array::from(vec![day])))]);
        write_without_arrow_schema(&directory, name, &batch, with_key_values(pairs));
    };
    write_date("hybrid", -719_162, &[(SPARK_VERSION, "3.5.1"), (SPARK_LEGACY_DATES, "")]);
    write_date("spark2", -719_162, &[(SPARK_VERSION, "2.4.8")]);
    write_date("old", -719_162, &[(SPARK_VERSION, "3.5.1")]);
    write_date("recent", 20_000, &[(SPARK_VERSION, "4.0.0")]);
    for inputs in
        ["hybrid old", "old spark2", "old spark2 --drop-metadata org.apache.spark.version"]
    {
        directory.run(&format!("rewrite {inputs} -o out")).expect(2, "the calendar of old dates");
    }
    directory.run("rewrite old recent -o versions --verify").expect(0, "");
    assert_eq!(read_key(&directory, "versions", SPARK_VERSION).unwrap(), "3.5.1");
    directory.run("rewrite recent hybrid -o mixed --verify").expect(0, "");
    assert_eq!(read_key(&directory, "mixed", SPARK_LEGACY_DATES).unwrap(), "");
}

#[test]
fn sparks_schema_describes_the_union_or_is_left_out() {
    let directory = Folder::new();
    let spark_field = |name: &str, data_type: &str, metadata: Value| json!({ "name": name, "type": data_type, "nullable": true, "metadata": metadata });
    let write_spark_file = |name: &str, metadata: Value| {
        let schema = json!({ "type": "struct", "fields": [spark_field("a", "integer", metadata)] });
        let batch = make_batch([("a", Arc::new(Int32Array::from(vec![1])))]);
        let properties = with_key_values(&[(SPARK_SCHEMA, &schema.to_string())]);
        write_without_arrow_schema(&directory, name, &batch, properties);
    };
    write_spark_file("plain", json!({}));
    write_spark_file("commented", json!({ "comment": "grams" }));
    directory.parquet("wide", &make_batch([("a", make_integers([1 << 40]))]), None);
    directory.parquet("other", &make_batch([("b", make_integers([2]))]), None);

    directory.run("rewrite plain wide -o widened --union-schemas").expect(0, "");
    assert_eq!(read_key(&directory, "widened", SPARK_SCHEMA), None);
    directory.run("rewrite commented other -o extended --union-schemas").expect(0, "");
    let expected = [
        spark_field("a", "integer", json!({ "comment": "grams" })),
        spark_field("b", "long", json!({})),
    ];
    assert_eq!(read_json_key(&directory, "extended", SPARK_SCHEMA)["fields"], json!(expected));
    directory
        .run("rewrite commented wide -o out --union-schemas")
        .expect(2, "Spark's type of \"a\"");
}

#[test]
fn pandas_keys_of_different_versions_merge() {
    let directory = Folder::new();
    let write_frame = |name: &str, version: &str, dtype: &str, attributes: Value| {
        let pandas = json!({
            "index_columns": [], "pandas_version": version, "attributes": attributes,
            "columns": [{ "name": "k", "field_name": "k", "pandas_type": "int64", "numpy_type": dtype }],
        });
        let properties = with_key_values(&[("pandas", &pandas.to_string())]).build();
        directory.parquet(name, &make_batch([("k", make_integers([1]))]), Some(properties));
    };
    write_frame("a", "2.2.0", "int64", Value::Null);
    write_frame("b", "3.0.0", "Int64", json!({}));
    write_frame("period", "3.0.0", "period[D]", json!({}));
    write_frame("attributes", "3.0.0", "int64", json!({ "unit": "kg" }));
    directory.run("rewrite a b -o merged --verify").expect(0, "");
    assert_eq!(read_json_key(&directory, "merged", "pandas")["columns"][0]["numpy_type"], "Int64");
    directory.run("rewrite a period -o out").expect(2, "the pandas dtype of \"k\" differs");
    directory.run("rewrite a attributes -o out").expect(2, "the pandas attributes differs");
}

#[test]
fn each_file_of_a_split_gets_the_extent_of_its_own_geometries() {
    let directory = Folder::new();
    let point = |x: i32| [&[1, 1, 0, 0, 0][..], &f64::from(x).to_le_bytes(), &[0; 8]].concat();
    let mut geometries: Vec<_> = (0..2000).map(point).collect();
    geometries.push([&[1, 4, 0, 0, 0, 1, 0, 0, 0][..], &point(2000)].concat());
    let geo = json!({ "primary_column": "g", "columns": { "g": {
        "encoding": "WKB", "bbox": [0.0, 0.0, 2000.0, 0.0], "geometry_types": ["Point", "MultiPoint"],
    }}});
    let batch = make_batch([("g", Arc::new(BinaryArray::from_iter_values(geometries)))]);
    directory.parquet("a", &batch, Some(with_key_values(&[("geo", &geo.to_string())]).build()));
    directory.run("rewrite a -o out --file-size 40kB --row-group-rows 1001 --verify").expect(0, "");
    let columns: Vec<_> = list_files(&directory, "out")
        .iter()
        .map(|path| read_json_key(&directory, path, "geo")["columns"]["g"].clone())
        .collect();
    let expected = json!([
        { "encoding": "WKB", "bbox": [0.0, 0.0, 1000.0, 0.0], "geometry_types": ["Point"] },
        { "encoding": "WKB", "bbox": [1001.0, 0.0, 2000.0, 0.0], "geometry_types": ["Point", "MultiPoint"] },
    ]);
    assert_eq!(json!(columns), expected);

    directory.parquet("bytes", &batch, None);
    directory.run("rewrite a bytes -o mixed").expect(2, "\"geo\" differs between a and bytes");
}

#[test]
fn geospatial_statistics_are_computed_for_each_chunk() {
    let directory = Folder::new();
    let point = |x: f64| [&[1, 1, 0, 0, 0][..], &x.to_le_bytes(), &(-x).to_le_bytes()].concat();
    let batch =
        make_batch([("g", Arc::new(BinaryArray::from_iter_values([1.0, 2.0, 7.0].map(point))))]);
    write_without_arrow_schema(&directory, "a", &batch, WriterProperties::builder());
    // Appends the logical type GEOMETRY to the schema element of the column.
    patch_footer(&directory, "a", b"\x25\x02\x18\x01g\x00", b"\x25\x02\x18\x01g\x6c\x0c\x22\0\0\0");
    directory.run("rewrite a -o out --row-group-rows 2 --verify").expect(0, "");
    let footer = read_footer(&directory, "out");
    let statistics = footer.row_group(0).column(0).geo_statistics().unwrap();
    let bbox = statistics.bounding_box().unwrap();
    assert_eq!(
        [bbox.get_xmin(), bbox.get_xmax(), bbox.get_ymin(), bbox.get_ymax()],
        [1.0, 2.0, -2.0, -1.0]
    );
    assert_eq!(statistics.geospatial_types().unwrap(), &[1]);
}

#[test]
fn int96_from_parquet_mr_keeps_the_prefix_that_hive_tests() {
    let directory = Folder::new();
    for (name, created_by) in
        [("hive", "parquet-mr version 1.13.1"), ("impala", "impala version 4.4.0")]
    {
        let schema = parse_message_type("message m { required int96 ts; }").unwrap();
        let properties = WriterProperties::builder().set_created_by(created_by.into()).build();
        let file = std::fs::File::create(directory.path(name)).unwrap();
        let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into()).unwrap();
        let mut row_group = writer.next_row_group().unwrap();
        let mut column = row_group.next_column().unwrap().unwrap();
        let value = Int96::from(vec![0, 0, 2_460_000]);
        column.typed::<Int96Type>().write_batch(&[value], None, None).unwrap();
        column.close().unwrap();
        row_group.close().unwrap();
        writer.close().unwrap();
        directory.run(&format!("rewrite {name} -o {name}.out --verify")).expect(0, "");
        let footer = read_footer(&directory, &format!("{name}.out"));
        let has_prefix = footer.file_metadata().created_by().unwrap().starts_with("parquet-mr");
        assert_eq!(has_prefix, name == "hive");
    }
    directory.run("rewrite hive impala -o out").expect(2, "the time zone of INT96 timestamps");
    assert!(directory.run("verify hive impala").expect(1, "").out.contains("Hive reads INT96"));
}

#[test]
fn parameters_of_an_unknown_annotation_must_be_equal() {
    let directory = Folder::new();
    for (name, parameter) in [("a", 2), ("b", 2), ("c", 3)] {
        let batch = make_batch([("v", make_integers([1]))]);
        write_without_arrow_schema(&directory, name, &batch, WriterProperties::builder());
        // Appends the logical type number 50, with one i32 parameter.
        let element =
            [b"\x25\x02\x18\x01v\x6c\x0c\x64\x15", &[2 * parameter][..], b"\0\0\0"].concat();
        patch_footer(&directory, name, b"\x25\x02\x18\x01v\x00", &element);
    }
    directory.run("rewrite a b -o same --verify").expect(0, "");
    directory.run("rewrite a c -o out").expect(2, "{50: {1: 3}}");
    directory.run("rewrite a c -o out --union-schemas").expect(2, "neither holds every value");
    assert!(directory.run("verify a c").expect(1, "").out.contains("schema: different"));
}

#[test]
fn verified_is_printed_only_if_rows_were_compared() {
    let directory = Folder::new();
    directory.parquet("a", &make_batch([("k", make_integers([1, 1]))]), None);
    directory.parquet("b", &make_batch([("n", make_integers([2]))]), None);
    for (index, flags) in ["a --sort k --dedup last", "a b --union-schemas"].iter().enumerate() {
        let result = directory.run(&format!("rewrite {flags} -o out{index} --verify"));
        assert!(!result.expect(0, "rows were not compared").out.contains("Verified"));
    }
    assert!(directory.run("rewrite a -o copy --verify").expect(0, "").out.contains("Verified"));
}

#[test]
fn a_profile_shows_hybrid_calendar_dates_as_a_scan_does() {
    let directory = Folder::new();
    let batch = make_batch([("d", Arc::new(Date32Array::from(vec![-719_164, 0])))]);
    write_without_arrow_schema(
        &directory,
        "a",
        &batch,
        with_key_values(&[(SPARK_VERSION, "2.4.8")]),
    );
    assert_eq!(scan_csv(&directory, "a"), "d 0001-01-01 1970-01-01");
    let column = &directory.run("inspect a --profile --json").json()["profile"]["columns"][0];
    assert_eq!([&column["min"], &column["max"]], ["0001-01-01", "1970-01-01"]);
}
