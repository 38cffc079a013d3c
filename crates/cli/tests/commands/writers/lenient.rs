//! Every command reads files that depart from the format in ways that other readers accept.

use std::sync::Arc;

use arrow_array::builder::{BinaryBuilder, Int32Builder, ListBuilder, MapBuilder};
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, Int32Array, Int64Array, ListArray,
};
use arrow_schema::Field;
use parqtune_dataset::ParquetFile;
use parqtune_dataset::thrift::kind;
use parquet::basic::{ConvertedType, Encoding, Repetition};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};

use super::patch::{PatchedFile, Thrift, id};
use crate::support::Folder;

const INTEGERS: &str = "1 null 300";

type Edit = fn(&mut PatchedFile);

fn build_integers() -> ArrayRef {
    Arc::new(Int32Array::from(vec![Some(1), None, Some(300)]))
}

/// Returns one list with all of `items`.
fn build_list(items: ArrayRef) -> ArrayRef {
    let field = Field::new("element", items.data_type().clone(), items.null_count() > 0);
    let offsets = arrow_buffer::OffsetBuffer::from_lengths([items.len()]);
    Arc::new(ListArray::new(Arc::new(field), offsets, items, None))
}

fn write_file(x: ArrayRef) -> PatchedFile {
    PatchedFile::new(x, WriterProperties::builder())
}

fn build_properties(encoding: Encoding) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_dictionary_enabled(false).set_encoding(encoding)
}

/// Returns the JSON values of `x`, separated by spaces.
fn scan_values(directory: &Folder, path: &str) -> String {
    let output = directory.run(&format!("scan {path} --select x --format jsonl")).expect(0, "").out;
    let values = output.lines().map(|line| &line[r#"{"x":"#.len()..line.len() - 1]);
    Vec::from_iter(values).join(" ")
}

/// Asserts that every command accepts `file`, and that `x` is `expected` before and after a rewrite.
/// The directory has the file as `in`, and the rewritten one as `out`.
#[track_caller]
fn assert_readable(file: &PatchedFile, expected: &str) -> Folder {
    let directory = Folder::new();
    directory.text("in", file.to_bytes());
    assert_eq!(scan_values(&directory, "in"), expected);
    for command in [
        "scan in --format arrow",
        "inspect in --pages --profile",
        "explain in --where 'k >= 0'",
        "verify in",
        "rewrite in -o out --sort k --verify",
    ] {
        directory.run(command).expect(0, "");
    }
    assert_eq!(scan_values(&directory, "out"), expected);
    directory
}

fn set_converted_type(element: &mut Thrift, converted_type: ConvertedType) {
    element[id::CONVERTED_TYPE] = Thrift::I32(converted_type as i64);
}

fn set_decimal(leaf: &mut Thrift, precision: i64, scale: i64) {
    set_converted_type(leaf, ConvertedType::DECIMAL);
    leaf[id::PRECISION] = Thrift::I32(precision);
    leaf[id::SCALE] = Thrift::I32(scale);
}

#[test]
fn an_unknown_or_ill_fitting_annotation_gives_the_physical_type_and_no_bounds() {
    const LOGICAL_UUID: usize = 14;
    let edits: [Edit; 6] = [
        |file| file.leaf_mut()[id::LOGICAL_TYPE] = Thrift::from_member(40),
        |file| file.leaf_mut()[id::LOGICAL_TYPE] = Thrift::from_member(LOGICAL_UUID),
        |file| file.leaf_mut()[id::LOGICAL_TYPE] = Thrift::from_fields([]),
        |file| file.leaf_mut()[id::CONVERTED_TYPE] = Thrift::I32(77),
        |file| set_converted_type(file.leaf_mut(), ConvertedType::UTF8),
        |file| set_decimal(file.leaf_mut(), 20, 2),
    ];
    for edit in edits {
        let mut file = write_file(build_integers());
        edit(&mut file);
        let directory = assert_readable(&file, INTEGERS);
        for path in ["in", "out"] {
            let file = ParquetFile::open(directory.path(path)).unwrap();
            let leaves = file.footer().leaves();
            assert!(leaves[0].0.is_ordered() && !leaves[1].0.is_ordered());
            let row_group = file.footer().metadata().row_group(0);
            assert!(leaves[0].0.summary(row_group).min.is_some());
            assert!(leaves[1].0.summary(row_group).min.is_none());
        }

        let mut file = write_file(build_list(build_integers()));
        edit(&mut file);
        assert_readable(&file, "[1,null,300]");
    }
}

#[test]
fn inconsistent_annotations_are_read_as_their_writers_meant_them() {
    const LOGICAL_DECIMAL: usize = 5;
    const LOGICAL_NULL: usize = 11;
    let mut file = write_file(build_integers());
    let scale_and_precision = Thrift::from_fields([(1, Thrift::I32(2)), (2, Thrift::I32(5))]);
    file.leaf_mut()[id::LOGICAL_TYPE] =
        Thrift::from_fields([(LOGICAL_DECIMAL, scale_and_precision)]);
    assert_readable(&file, "0.01 null 3.00");

    let mut file = write_file(Arc::new(Int32Array::new_null(2)));
    file.leaf_mut()[id::CONVERTED_TYPE] = Thrift::I32(24);
    assert_readable(&file, "null null");

    let mut file = write_file(Arc::new(BooleanArray::from(vec![Some(true), None, Some(true)])));
    file.leaf_mut()[id::LOGICAL_TYPE] = Thrift::from_member(LOGICAL_NULL);
    assert_readable(&file, "null null null");

    let months_days_and_milliseconds = [1u32, 2, 3].map(u32::to_le_bytes).concat();
    let intervals = FixedSizeBinaryArray::try_from_iter([months_days_and_milliseconds].iter());
    let mut file = write_file(Arc::new(intervals.unwrap()));
    set_converted_type(file.leaf_mut(), ConvertedType::INTERVAL);
    let directory = Folder::new();
    directory.text("interval", file.to_bytes());
    file.leaf_mut()[id::LOGICAL_TYPE] = Thrift::from_member(LOGICAL_NULL);
    assert_readable(&file, &scan_values(&directory, "interval"));

    let mut file = write_file(Arc::new(Int32Array::from(vec![4, 5])));
    file.leaf_mut().remove(id::REPETITION);
    assert_readable(&file, "4 5");
}

#[test]
fn a_repeated_map_or_list_is_the_element_of_a_legacy_list() {
    let mut maps = MapBuilder::new(None, Int32Builder::new(), Int32Builder::new());
    maps.keys().append_value(1);
    maps.values().append_value(2);
    maps.append(true).unwrap();
    maps.append(true).unwrap();
    let elements: [ArrayRef; 2] = [Arc::new(maps.finish()), build_list(build_integers())];
    for element in elements {
        let mut file = write_file(build_list(element));
        let directory = Folder::new();
        directory.text("standard", file.to_bytes());
        // The elements are the root, `k`, `x`, the repeated group and the list's element.
        file.footer[id::SCHEMA].items_mut().remove(3);
        file.footer[id::SCHEMA][3][id::REPETITION] = Thrift::I32(Repetition::REPEATED as i64);
        let legacy = assert_readable(&file, &scan_values(&directory, "standard"));
        let columns = &legacy.run("inspect out --json").json()["columns"];
        assert!(columns[1]["name"].as_str().unwrap().starts_with("x.element."), "{columns}");
    }
}

#[test]
fn malformed_footer_fields_that_reading_does_not_need_are_ignored() {
    fn set_pair(file: &mut PatchedFile, key: &[u8], value: Thrift) {
        let pair = Thrift::from_fields([(1, Thrift::from_bytes(key)), (2, value)]);
        file.footer[id::KEY_VALUE_METADATA] = Thrift::List(kind::STRUCT, vec![pair]);
    }
    let edits: [Edit; 15] = [
        |file| set_pair(file, b"key", Thrift::from_bytes(b"\xff\xfe")),
        |file| set_pair(file, b"\xff", Thrift::from_bytes(b"value")),
        |file| set_pair(file, b"key", Thrift::I64(1000)),
        |file| file.footer[id::CREATED_BY] = Thrift::from_bytes(b"writer \xff"),
        |file| file.footer[id::SCHEMA][0][id::NAME] = Thrift::from_bytes(b"\xff"),
        |file| file.footer[id::COLUMN_ORDERS].items_mut().truncate(1),
        |file| file.footer[id::COLUMN_ORDERS][1] = Thrift::from_fields([]),
        // A map from one string to one integer.
        |file| file.leaf_mut()[20] = Thrift::Raw(kind::MAP, vec![1, 0x85, 1, b'a', 2]),
        |file| file.leaf_mut()[20] = Thrift::Raw(kind::UUID, vec![7; 16]),
        |file| file.metadata_mut()[id::ENCODINGS].items_mut().push(Thrift::I32(42)),
        |file| file.metadata_mut()[id::STATISTICS][id::NULL_COUNT] = Thrift::I64(-1),
        |file| file.metadata_mut()[id::STATISTICS][id::MAX_VALUE] = Thrift::from_bytes(b""),
        |file| file.metadata_mut()[id::BLOOM_FILTER_OFFSET] = Thrift::I64(0),
        |file| {
            let private = Thrift::List(kind::STRUCT, vec![Thrift::from_member(1)]);
            file.metadata_mut()[id::BLOOM_FILTER_LENGTH] = private;
        },
        |file| file.chunk_mut()[id::FILE_PATH] = Thrift::from_bytes(b"part.0.parquet"),
    ];
    for edit in edits {
        let mut file = write_file(build_integers());
        edit(&mut file);
        assert_readable(&file, INTEGERS);
    }
}

#[test]
fn a_summary_file_is_refused() {
    let mut file = write_file(build_integers());
    file.chunk_mut()[id::FILE_PATH] = Thrift::from_bytes(b"part.0.parquet");
    file.data.truncate(4);
    let directory = Folder::new();
    directory.text("in", file.to_bytes());
    directory.run("scan in --select x").expect(2, "in other files, such as \"part.0.parquet\"");
}

#[test]
fn an_unknown_codec_blocks_only_its_column() {
    let mut file = write_file(build_integers());
    file.metadata_mut()[id::CODEC] = Thrift::I32(42);
    let directory = Folder::new();
    directory.text("in", file.to_bytes());
    assert_eq!(directory.run("scan in --select k --format csv").out, "k\n0\n1\n2\n");
    assert_eq!(directory.run("inspect in --json").json()["columns"][1]["codecs"][0], "unknown");
    directory.run("scan in").expect(2, "LZO or unknown");
}

#[test]
fn wrong_sizes_and_counts_that_the_pages_correct_are_accepted() {
    fn add_to_size(file: &mut PatchedFile, difference: i64) {
        file.edit_pages(|_| {});
        file.data.extend([0xff; 40]);
        let size = file.metadata_mut()[id::COMPRESSED_SIZE].as_usize() as i64;
        file.metadata_mut()[id::COMPRESSED_SIZE] = Thrift::I64(size + difference);
    }
    const REPETITION_LEVEL_ENCODING: usize = 4;
    let edits: [Edit; 5] = [
        // The size ends within the header of the last page.
        |file| {
            let mut body_len = 0;
            file.edit_pages(|pages| body_len = pages[1].body.len() as i64);
            add_to_size(file, -body_len - 3);
        },
        |file| add_to_size(file, 30),
        |file| file.metadata_mut()[id::NUM_VALUES] = Thrift::I64(0),
        |file| file.edit_pages(|pages| pages[1].header[id::CRC] = Thrift::I32(0)),
        |file| {
            file.edit_pages(|pages| {
                pages[1].header[id::DATA_PAGE_HEADER][REPETITION_LEVEL_ENCODING] = Thrift::I32(0);
            });
        },
    ];
    for edit in edits {
        for (x, expected) in
            [(build_integers(), INTEGERS), (build_list(build_integers()), "[1,null,300]")]
        {
            let mut file = write_file(x);
            edit(&mut file);
            assert_readable(&file, expected);
        }
    }
}

#[test]
fn counts_in_v2_page_headers_are_not_used() {
    const NUM_NULLS: usize = 2;
    const NUM_ROWS: usize = 3;
    let values = [Some(b"ab"), None].into_iter();
    let fixed = Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, 2).unwrap());
    for (x, expected) in [(build_integers(), INTEGERS), (build_list(fixed), r#"["6162",null]"#)] {
        for (field, count) in [(NUM_NULLS, -1), (NUM_NULLS, 2), (NUM_ROWS, -1)] {
            let properties =
                build_properties(Encoding::PLAIN).set_writer_version(WriterVersion::PARQUET_2_0);
            let mut file = PatchedFile::new(x.clone(), properties);
            file.edit_pages(|pages| {
                pages[0].header[id::DATA_PAGE_HEADER_V2][field] = Thrift::I32(count)
            });
            assert_readable(&file, expected);
        }
    }
}

#[test]
fn int32_deltas_may_be_33_bits_wide() {
    const PHYSICAL_TYPE: usize = 1;
    // Encoded as INT64, the deltas do not wrap.
    let values: ArrayRef =
        Arc::new(Int64Array::from_iter_values([i32::MIN, i32::MAX, i32::MIN].map(i64::from)));
    let expected = "-2147483648 2147483647 -2147483648";
    let nested = format!("[{}]", expected.replace(' ', ","));
    for (x, expected) in [(values.clone(), expected), (build_list(values), &nested)] {
        let mut file = PatchedFile::new(x, build_properties(Encoding::DELTA_BINARY_PACKED));
        file.leaf_mut()[PHYSICAL_TYPE] = Thrift::I32(parquet::basic::Type::INT32 as i64);
        file.metadata_mut().remove(id::STATISTICS);
        file.edit_pages(|_| {});
        assert_readable(&file, expected);
    }
}

#[test]
fn an_empty_decimal_is_zero_and_sign_bytes_may_be_redundant() {
    let values: [&[u8]; 3] = [b"", &[0xff; 20], &[0, 0, 0x80]];
    let mut lists = ListBuilder::new(BinaryBuilder::new());
    lists.append_value(values.map(Some));
    let columns: [(ArrayRef, &str); 2] = [
        (Arc::new(BinaryArray::from_iter_values(values)), "0.00 -0.01 1.28"),
        (Arc::new(lists.finish()), "[0.00,-0.01,1.28]"),
    ];
    for (x, expected) in columns {
        for properties in [WriterProperties::builder(), build_properties(Encoding::PLAIN)] {
            let mut file = PatchedFile::new(x.clone(), properties);
            set_decimal(file.leaf_mut(), 9, 2);
            file.metadata_mut().remove(id::STATISTICS);
            file.edit_pages(|_| {});
            assert_readable(&file, expected);
        }
    }
}

#[test]
fn fixed_length_values_with_length_prefixes_are_not_misread() {
    const PHYSICAL_TYPE: usize = 1;
    const TYPE_LENGTH: usize = 2;
    let values = Arc::new(BinaryArray::from_iter_values([b"ab", b"cd"]));
    let mut file = PatchedFile::new(values, build_properties(Encoding::PLAIN));
    file.leaf_mut()[PHYSICAL_TYPE] = Thrift::I32(parquet::basic::Type::FIXED_LEN_BYTE_ARRAY as i64);
    file.leaf_mut()[TYPE_LENGTH] = Thrift::I32(2);
    assert_readable(&file, r#""6162" "6364""#);
}

#[test]
fn a_wrong_checksum_is_an_error_unless_checksums_are_ignored() {
    let mut file = write_file(build_integers());
    file.edit_pages(|pages| pages[1].header[id::CRC] = Thrift::I32(1));
    let directory = Folder::new();
    directory.text("in", file.to_bytes());
    directory.run("scan in").expect(2, "--ignore-checksums");
    assert_eq!(scan_values(&directory, "in --ignore-checksums"), INTEGERS);
}
