//! Which statistics prove that a row group can be skipped, on footers that are built by hand.

use std::sync::Arc;

use parqtune_dataset::{Footer, ReadOptions};
use parqtune_prune::{Bounds, Filter, Matches};
use parquet::basic::ColumnOrder;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData,
};
use parquet::file::statistics::Statistics;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

const LISTED_WRITER: &str = "parquet-mr version 1.15.0 (build 0)";

#[derive(Clone, Copy)]
enum Orders {
    Stated,
    Missing,
    Unknown,
}

/// A row group of ten rows for each of `statistics`, which its last leaf has.
fn footer(
    fields: &str,
    statistics: Vec<Option<Statistics>>,
    orders: Orders,
    writer: &str,
) -> Footer {
    let schema = Arc::new(SchemaDescriptor::new(Arc::new(
        parse_message_type(&format!("message m {{ {fields} }}")).unwrap(),
    )));
    let group = |statistics: Option<Statistics>| {
        let mut chunks =
            Vec::from_iter(schema.columns().iter().cloned().map(ColumnChunkMetaData::builder));
        let last =
            statistics.into_iter().fold(chunks.pop().unwrap(), |last, of| last.set_statistics(of));
        let chunks = chunks.into_iter().chain([last]).map(|chunk| chunk.build().unwrap()).collect();
        RowGroupMetaData::builder(schema.clone())
            .set_num_rows(10)
            .set_column_metadata(chunks)
            .build()
            .unwrap()
    };
    let groups = statistics.into_iter().map(group).collect();
    let columns = schema.columns().iter();
    let orders = match orders {
        Orders::Stated => {
            Some(columns.map(|c| ColumnOrder::TYPE_DEFINED_ORDER(c.sort_order())).collect())
        }
        Orders::Unknown => Some(columns.map(|_| ColumnOrder::UNKNOWN).collect()),
        Orders::Missing => None,
    };
    let file = FileMetaData::new(1, 10, Some(writer.into()), None, schema, orders);
    Footer::new(Arc::new(ParquetMetaData::new(file, groups))).unwrap()
}

fn is_skipped(
    fields: &str,
    statistics: Statistics,
    orders: Orders,
    writer: &str,
    sql: &str,
) -> bool {
    let footer = footer(fields, vec![Some(statistics)], orders, writer);
    footer.prune_row_groups(&Filter::bind(&sql.parse().unwrap(), footer.schema()).unwrap()).get(0)
        == Matches::NoRow
}

fn ints(min: i32, max: i32, is_deprecated: bool) -> Statistics {
    Statistics::int32(Some(min), Some(max), None, Some(0), is_deprecated)
}

fn bytes(min: &[u8], max: &[u8], is_deprecated: bool) -> Statistics {
    Statistics::byte_array(Some(min.into()), Some(max.into()), None, Some(0), is_deprecated)
}

#[test]
fn the_loops_for_usual_types_believe_what_each_summary_does() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let physical = ["int32", "int64", "binary"][rng.usize(..3)];
        let field = format!("{} {physical} x;", ["optional", "required"][rng.usize(..2)]);
        let orders = [Orders::Stated, Orders::Missing, Orders::Unknown][rng.usize(..3)];
        let statistics = (0..rng.usize(..150)).map(|_| {
            let [min, max] = [-9..5, -5..9].map(|range| (rng.u8(..9) > 0).then(|| rng.i32(range)));
            let nulls = [None, Some(0), Some(0), Some(9), Some(10), Some(11)][rng.usize(..6)];
            let (is_old, text) = (rng.u8(..5) == 0, |side: i32| side.to_string().as_str().into());
            (rng.u8(..9) > 0).then(|| match physical {
                "int32" => Statistics::int32(min, max, None, nulls, is_old),
                "int64" => {
                    Statistics::int64(min.map(i64::from), max.map(i64::from), None, nulls, is_old)
                }
                _ => Statistics::byte_array(min.map(text), max.map(text), None, nulls, is_old),
            })
        });
        let footer = footer(&field, statistics.collect(), orders, LISTED_WRITER);
        let ((leaf, data_type), groups) = (&footer.leaves()[0], footer.metadata().row_groups());
        let plain = Bounds::new(data_type, groups.iter().map(|group| leaf.summary(group)));
        assert_eq!(
            format!("{:?}", leaf.bounds(data_type, groups)),
            format!("{plain:?}"),
            "seed {seed}"
        );
    }
}

#[test]
fn only_signed_types_are_trusted_without_a_stated_order() {
    let (signed, unsigned, text) =
        ("optional int32 x;", "optional int32 x (UINT_32);", "optional binary x (UTF8);");
    for (orders, is_deprecated, expected) in [
        (Orders::Stated, false, [true, true, true]),
        (Orders::Stated, true, [true, false, false]),
        (Orders::Missing, false, [true, false, false]),
        (Orders::Unknown, false, [false, false, false]),
    ] {
        let skipped = [
            is_skipped(signed, ints(1, 2, is_deprecated), orders, LISTED_WRITER, "x = 5"),
            is_skipped(unsigned, ints(1, 2, is_deprecated), orders, LISTED_WRITER, "x = 5"),
            is_skipped(text, bytes(b"a", b"b", is_deprecated), orders, LISTED_WRITER, "x = 'z'"),
        ];
        assert_eq!(skipped, expected);
    }
}

#[test]
fn stored_bits_are_read_as_the_annotation_says() {
    let skipped = |fields, statistics, sql| {
        is_skipped(fields, statistics, Orders::Stated, LISTED_WRITER, sql)
    };
    assert!(!skipped("optional int32 x (UINT_32);", ints(1, -1, false), "x = 4000000000"));
    assert!(skipped("optional int32 x (UINT_32);", ints(1, -2, false), "x = 4294967295"));
    let decimal = "optional binary x (DECIMAL(30, 2));";
    assert!(!skipped(decimal, bytes(&[0xff, 0x00], &[0x05], false), "x = -2.56"));
    assert!(skipped(decimal, bytes(&[0xff, 0x00], &[0x05], false), "x < -2.56"));
    // Compared as unsigned, which puts the positive bound first; and an empty bound.
    assert!(!skipped(decimal, bytes(&[0x05], &[0xff], false), "x = 7"));
    assert!(!skipped(decimal, bytes(&[], &[0x05], false), "x = 7"));
}

#[test]
fn known_faults_and_impossible_counts_are_not_believed() {
    let decimal = |writer| {
        is_skipped(
            "optional binary x (DECIMAL(30, 0));",
            bytes(&[1], &[2], false),
            Orders::Stated,
            writer,
            "x = 5",
        )
    };
    assert_eq!(
        ["parquet-cpp version 1.5.1", "parquet-cpp-arrow version 14.0.2"].map(decimal),
        [false, true]
    );
    let all_null = || Statistics::int32(None, None, None, Some(10), false);
    assert!(is_skipped("optional int32 x;", all_null(), Orders::Stated, LISTED_WRITER, "x = 5"));
    assert!(!is_skipped("required int32 x;", all_null(), Orders::Stated, LISTED_WRITER, "x = 5"));
    assert!(!is_skipped(
        "repeated int32 x;",
        ints(1, 2, false),
        Orders::Stated,
        LISTED_WRITER,
        "x is null"
    ));
}

#[test]
fn string_bounds_are_used_only_from_writers_on_the_allowlist() {
    let is_trusted = |writer| {
        let statistics = bytes(b"a", b"b", false);
        is_skipped("optional binary x (UTF8);", statistics, Orders::Stated, writer, "x = 'z'")
    };
    for writer in [
        "parquet-mr",
        "parquet-mr (build 6aa21f8776625b5fa6b18059cfebe7549f2e00cb)",
        "parquet-mr version 1.12.3-databricks-0002 (build 2484a95d)",
        "parquet-mr-trino version 483 (build n/a)",
        "parquet-mr compatible Photon version 0.2 (build 18.3)",
        "parquet-cpp version 1.5.1-SNAPSHOT",
        "parquet-cpp-arrow version 27.0.0",
        "parquet-rs version 60.3.0",
        "datafusion version 56.0.0",
        "DuckDB",
        "DuckDB version v2.0.1 (build 8d78114e90)",
        "impala version 4.4.0-RELEASE (build 1)",
        "Polars (python) version 2.2.0 (build 08b2814c)",
        "parqtune version 0.1.0",
        "parquet-mr compatible parqtune version 0.1.0",
    ] {
        assert!(is_trusted(writer), "{writer}");
    }
    for writer in [
        "",
        "Polars",
        "Polars (python) version 1.44.2",
        "ClickHouse version 26.6.1 (build 6ce5fd10)",
        "github.com/segmentio/parquet-go",
        "@dsnp/parquetjs",
        "fastparquet-python version 2026.11.0 (build 0)",
        "parquet-mr compatible Other version 1.0",
    ] {
        assert!(!is_trusted(writer), "{writer}");
    }
}

#[test]
fn an_unlisted_writer_proves_only_that_simple_values_are_absent() {
    let all_null = Statistics::int32(None, None, None, Some(10), false);
    let small = ints(1, 2, false);
    // The field, its statistics, a predicate, the default result, and that with every writer trusted.
    for (field, statistics, sql, by_default, if_trusted) in [
        ("optional int32 x;", &small, "x = 5", Matches::NoRow, Matches::NoRow),
        ("optional int32 x (DATE);", &small, "x = '2020-01-01'", Matches::NoRow, Matches::NoRow),
        ("optional int32 x (UINT_32);", &small, "x = 5", Matches::SomeRows, Matches::NoRow),
        ("optional int32 x (DECIMAL(5, 0));", &small, "x = 5", Matches::SomeRows, Matches::NoRow),
        ("optional int32 x;", &small, "x is null", Matches::SomeRows, Matches::NoRow),
        ("optional int32 x;", &all_null, "x = 5", Matches::SomeRows, Matches::NoRow),
        ("optional int32 x;", &small, "x < 5", Matches::SomeRows, Matches::EveryRow),
        ("required int32 x;", &small, "x < 5", Matches::SomeRows, Matches::EveryRow),
        ("optional int32 x;", &small, "x < 5 or x is null", Matches::SomeRows, Matches::EveryRow),
    ] {
        for (trust_statistics, expected) in [(false, by_default), (true, if_trusted)] {
            let footer = footer(field, vec![Some(statistics.clone())], Orders::Stated, "other")
                .with_options(ReadOptions { trust_statistics, ..ReadOptions::default() });
            let filter = Filter::bind(&sql.parse().unwrap(), footer.schema()).unwrap();
            let actual = footer.prune_row_groups(&filter).get(0);
            assert_eq!(actual, expected, "{field} {sql}, trust_statistics: {trust_statistics}");
        }
    }
}

#[test]
fn a_field_is_found_by_its_path_and_not_by_its_dotted_name() {
    let fields = "optional int32 a.b; optional group a { repeated int32 l; optional int32 b; }";
    assert!(is_skipped(fields, ints(1, 2, false), Orders::Stated, LISTED_WRITER, "a.b = 5"));
    assert!(!is_skipped(fields, ints(1, 2, false), Orders::Stated, LISTED_WRITER, "\"a.b\" = 5"));
}
