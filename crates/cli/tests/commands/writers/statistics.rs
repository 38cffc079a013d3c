//! Wrong statistics lose no rows, `explain` says what was ignored, and `verify` reports them.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Int32Array, StringArray};
use parqtune_dataset::thrift::kind;
use parquet::basic::Encoding;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use super::patch::{PatchedFile, Thrift, id};
use crate::support::Folder;

const UNLISTED_WRITER: &str = "other-writer version 1.0";

/// Two rows in each page.
fn build_properties(writer: &str) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_created_by(writer.to_owned())
        .set_write_batch_size(2)
        .set_data_page_row_count_limit(2)
}

fn build_strings() -> ArrayRef {
    Arc::new(StringArray::from(vec!["apple", "banana", "cherry", "damson-plum"]))
}

fn save_file(file: &PatchedFile) -> Folder {
    let directory = Folder::new();
    directory.text("in", file.to_bytes());
    directory
}

fn count_rows(directory: &Folder, arguments: &str, predicate: &str) -> usize {
    let command = format!("scan {arguments} --count --where \"{predicate}\"");
    directory.run(&command).expect(0, "").out.trim().parse().unwrap()
}

/// Asserts that one row matches `predicate`, that `explain` names the `ignored` metadata, and that a
/// rewrite leaves nothing to ignore.
#[track_caller]
fn assert_ignored(directory: &Folder, predicate: &str, ignored: &str) {
    assert_eq!(count_rows(directory, "in", predicate), 1);
    let explain = |path| directory.run(&format!("explain {path} --where \"{predicate}\"")).out;
    let explanation = explain("in");
    assert!(explanation.contains(&format!("the {ignored} of x are not used")), "{explanation}");
    assert!(explanation.contains("parqtune rewrite"), "{explanation}");
    directory.run("rewrite in -o out").expect(0, "");
    assert_eq!(count_rows(directory, "out", predicate), 1);
    assert!(!explain("out").contains("untrusted"));
}

/// The same for metadata that is consistent, so that only the allowlist keeps it from losing the row.
#[track_caller]
fn assert_ignored_by_default(file: &PatchedFile, predicate: &str, ignored: &str) -> Folder {
    let directory = save_file(file);
    assert_ignored(&directory, predicate, ignored);
    assert_eq!(count_rows(&directory, "in --trust-statistics", predicate), 0);
    directory
}

#[test]
fn decimal_bounds_of_polars_1_are_ignored() {
    let values = Decimal128Array::from(vec![-700, 5, 9]).with_precision_and_scale(9, 0).unwrap();
    let mut file = PatchedFile::new(Arc::new(values), build_properties("Polars"));
    file.metadata_mut()[id::STATISTICS][id::MIN_VALUE] = Thrift::from_bytes(&5i32.to_le_bytes());
    assert_ignored_by_default(&file, "x < -500", "bounds").run("verify in").expect(1, "");
}

#[test]
fn null_counts_of_an_unlisted_writer_are_ignored() {
    let values = Arc::new(Int32Array::from(vec![Some(1), None]));
    let mut file = PatchedFile::new(values, build_properties(UNLISTED_WRITER));
    file.metadata_mut()[id::STATISTICS][id::NULL_COUNT] = Thrift::I64(0);
    assert_ignored_by_default(&file, "x is null", "null counts").run("verify in").expect(1, "");
}

#[test]
fn the_bloom_filter_of_an_unlisted_writer_is_ignored() {
    let properties = build_properties(UNLISTED_WRITER).set_bloom_filter_enabled(true);
    let mut file = PatchedFile::new(Arc::new(Int32Array::from(vec![70, 80])), properties);
    // The filter of `k` has neither value.
    let other = file.footer[id::ROW_GROUPS][0][id::COLUMNS][0][id::META_DATA].clone();
    file.metadata_mut()[id::BLOOM_FILTER_OFFSET] = other[id::BLOOM_FILTER_OFFSET].clone();
    assert_ignored_by_default(&file, "x = 70", "bloom filters").run("verify in").expect(1, "");
}

#[test]
fn the_page_index_of_an_unlisted_writer_is_ignored() {
    let mut file = PatchedFile::new(build_strings(), build_properties(UNLISTED_WRITER));
    file.edit_column_index(|index| index[id::MAX_VALUES][0] = Thrift::from_bytes(b"b"));
    let directory = assert_ignored_by_default(&file, "x = 'banana'", "page indexes");
    directory.run("verify in").expect(1, "");
}

#[test]
fn an_unlisted_writer_may_omit_a_dictionary_fallback_from_its_encodings() {
    let properties = build_properties(UNLISTED_WRITER).set_dictionary_page_size_limit(1);
    let mut file = PatchedFile::new(build_strings(), properties);
    file.metadata_mut().remove(id::ENCODING_STATS);
    file.metadata_mut()[id::ENCODINGS] =
        Thrift::List(kind::I32, vec![Thrift::I32(Encoding::RLE_DICTIONARY as i64)]);
    assert_ignored_by_default(&file, "x = 'damson-plum'", "encoding statistics");
}

#[test]
fn bounds_of_fastparquet_categoricals_are_ignored() {
    let properties = build_properties("fastparquet-python version 2026.11.0 (build 0)");
    let mut file = PatchedFile::new(Arc::new(Int32Array::from(vec![1, 9, 5])), properties);
    file.metadata_mut()[id::STATISTICS][id::MAX_VALUE] = Thrift::from_bytes(&5i32.to_le_bytes());
    assert_ignored_by_default(&file, "x = 9", "bounds");
}

#[test]
fn a_page_index_that_contradicts_its_chunk_is_ignored_from_any_writer() {
    let edits: [fn(&mut Thrift); 3] = [
        // Truncated, and not incremented.
        |index| index[id::MAX_VALUES][1] = Thrift::from_bytes(b"damson"),
        |index| {
            index[id::MIN_VALUES][1] = Thrift::from_bytes(b"");
            index[id::MAX_VALUES][1] = Thrift::from_bytes(b"");
        },
        |index| {
            index[id::NULL_PAGES][1] = Thrift::Raw(kind::BYTE, vec![kind::TRUE]);
            index[id::NULL_COUNTS][1] = Thrift::I64(2);
        },
    ];
    for edit in edits {
        let values =
            StringArray::from(vec![None, Some("banana"), Some("cherry"), Some("damson-plum")]);
        let mut file =
            PatchedFile::new(Arc::new(values), build_properties("parquet-rs version 60.3.0"));
        file.edit_column_index(edit);
        let directory = save_file(&file);
        assert_ignored(&directory, "x = 'damson-plum'", "page indexes");
        directory.run("verify in").expect(1, "");
    }
}

#[test]
fn truncated_bounds_of_different_lengths_do_not_contradict_each_other() {
    for (chunk_length, page_length) in [(Some(2), None), (None, Some(2)), (Some(3), Some(1))] {
        let properties = build_properties("parquet-rs version 60.3.0")
            .set_statistics_truncate_length(chunk_length)
            .set_column_index_truncate_length(page_length);
        let directory = save_file(&PatchedFile::new(build_strings(), properties));
        let explanation = directory.run("explain in --where \"x = 'apple'\" --json").json();
        assert_eq!(explanation["rows"]["kept"], 2, "{explanation}");
    }
}

#[test]
fn inspect_counts_only_trusted_metadata() {
    for (writer, expected) in [("parquet-rs version 60.3.0", 1.0), (UNLISTED_WRITER, 0.0)] {
        let properties = build_properties(writer).set_bloom_filter_enabled(true);
        let directory = save_file(&PatchedFile::new(build_strings(), properties));
        let columns = &directory.run("inspect in --json").json()["columns"];
        assert_eq!(columns[0]["statistics"], 1.0);
        for coverage in ["statistics", "page_index", "bloom_filter"] {
            assert_eq!(columns[1][coverage], expected, "{writer}: {coverage}");
        }
        directory.run("verify in").expect(0, "");
    }
}
