//! Statistics, declared orders and encodings that other engines rely on.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, StringArray, StructArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, IntervalUnit};
use parquet::basic::Encoding;
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::WriterProperties;

use super::fixtures::*;
use crate::support::Folder;

fn write_floats(directory: &Folder, name: &str, values: &[f64]) {
    directory.parquet(
        name,
        &make_batch([("x", Arc::new(Float64Array::from(values.to_vec())))]),
        None,
    );
}

#[test]
fn a_chunk_with_nan_has_no_bounds() {
    let directory = Folder::new();
    write_floats(&directory, "a", &[1.0, 2.0, 3.0, f64::NAN]);
    directory.run("rewrite a -o out --row-group-rows 2 --verify").expect(0, "");
    let footer = read_footer(&directory, "out");
    for (row_group, has_bounds) in footer.row_groups().iter().zip([true, false]) {
        let chunk = row_group.column(0);
        assert_eq!(chunk.statistics().unwrap().max_bytes_opt().is_some(), has_bounds);
        assert_eq!(chunk.column_index_offset().is_some(), has_bounds);
    }
}

#[test]
fn a_zero_bound_is_exact_only_if_that_zero_occurs() {
    let directory = Folder::new();
    // The `parquet` crate decodes the flags only for byte arrays, which FLOAT16 is stored as.
    let values = Float64Array::from(vec![0.0, 1.0, -1.0, -0.0, 0.0, -0.0]);
    directory.parquet("a", &make_batch([("x", cast(&values, &DataType::Float16).unwrap())]), None);
    directory.run("rewrite a -o out --row-group-rows 2 --page-rows 1").expect(0, "");
    let mut flags = Vec::new();
    for row_group in read_footer(&directory, "out").row_groups() {
        let statistics = row_group.column(0).statistics().unwrap();
        flags.push([statistics.min_is_exact(), statistics.max_is_exact()]);
    }
    assert_eq!(flags, [[false, true], [true, false], [true, true]]);
}

#[test]
fn a_bloom_filter_holds_every_float_that_equals_a_value() {
    let directory = Folder::new();
    write_floats(&directory, "a", &[-0.0, f64::from_bits(u64::MAX)]);
    directory.run("rewrite a -o out --bloom x").expect(0, "");
    let footer = read_footer(&directory, "out");
    let file = File::open(directory.path("out")).unwrap();
    let filter =
        Sbbf::read_from_column_chunk(footer.row_group(0).column(0), &file).unwrap().unwrap();
    assert!([0.0, -0.0, f64::NAN].iter().all(|value| filter.check(value)));
    assert!(!filter.check(&1.0f64));
}

#[test]
fn types_that_duckdb_probes_wrongly_get_no_bloom_filter() {
    let directory = Folder::new();
    let half = cast(&Float64Array::from(vec![1.5]), &DataType::Float16).unwrap();
    let interval =
        cast(&StringArray::from(vec!["40 days"]), &DataType::Interval(IntervalUnit::DayTime));
    let batch = make_batch([("h", half), ("i", interval.unwrap()), ("k", make_integers([1]))]);
    directory.parquet("a", &batch, None);
    directory.run("rewrite a -o out --bloom h,i,k").expect(0, "h gets no bloom filter");
    let footer = read_footer(&directory, "out");
    let chunks = footer.row_group(0).columns().iter();
    assert!(chunks.map(|chunk| chunk.bloom_filter_offset().is_some()).eq([false, false, true]));
}

#[test]
fn an_order_is_declared_only_if_the_whole_file_has_it() {
    let directory = Folder::new();
    let ascending = SortingColumn { column_idx: 0, descending: false, nulls_first: false };
    let properties = WriterProperties::builder().set_sorting_columns(Some(vec![ascending])).build();
    for (name, start) in [("low", 0), ("high", 40_000)] {
        let batch = make_batch([("k", make_integers(start..start + 40_000))]);
        directory.parquet(name, &batch, Some(properties.clone()));
    }
    // Under the small memory limit each row group is loaded by itself.
    let cases = [("low high", true), ("high low", false)];
    for (index, flags) in ["", "--memory 2MiB"].iter().enumerate() {
        for (inputs, is_sorted) in cases {
            let output = format!("out-{index}-{is_sorted}");
            let command = format!("rewrite {inputs} -o {output} --row-group-rows 10000 {flags}");
            directory.run(&command).expect(0, "");
            for row_group in read_footer(&directory, &output).row_groups() {
                assert_eq!(row_group.sorting_columns().is_some(), is_sorted, "{command}");
            }
        }
    }
}

#[test]
fn a_declared_order_ends_before_a_struct_field() {
    let directory = Folder::new();
    let field = Arc::new(Field::new("k", DataType::Int64, false));
    let nested: ArrayRef = Arc::new(StructArray::from(vec![(field, make_integers([1, 2]))]));
    let batch =
        make_batch([("day", make_integers([0, 0])), ("s", nested), ("k", make_integers([2, 1]))]);
    directory.parquet("a", &batch, None);
    directory.run("rewrite a -o out --sort day,s.k,k").expect(0, "");
    assert_eq!(read_footer(&directory, "out").row_group(0).sorting_columns().unwrap().len(), 1);
}

#[test]
fn an_inputs_encoding_is_kept_where_it_is_smaller() {
    let directory = Folder::new();
    let urls = (0..20_000).map(|index| format!("https://example.com/articles/{index:08}"));
    let prices = (0..20_000).map(|index| 1000.0 + f64::from(index) / 1024.0);
    let columns: [(ArrayRef, Encoding); 3] = [
        (make_integers((0..20_000).map(|index| index * 1_000_003)), Encoding::DELTA_BINARY_PACKED),
        (Arc::new(StringArray::from_iter_values(urls)), Encoding::DELTA_BYTE_ARRAY),
        (Arc::new(Float64Array::from_iter_values(prices)), Encoding::BYTE_STREAM_SPLIT),
    ];
    for (index, (array, encoding)) in columns.into_iter().enumerate() {
        let batch = make_batch([("x", array)]);
        let properties =
            WriterProperties::builder().set_dictionary_enabled(false).set_encoding(encoding);
        directory.parquet("a", &batch, Some(properties.build()));
        let output = format!("out{index}");
        directory.run(&format!("rewrite a -o {output} --compression zstd --verify")).expect(0, "");
        let footer = read_footer(&directory, &output);
        assert!(
            footer.row_group(0).column(0).encodings().any(|used| used == encoding),
            "{encoding}"
        );
        assert_eq!(read_batch(&directory, &output), batch);
    }
}

#[test]
fn a_string_column_does_not_mix_dictionary_and_plain_chunks() {
    let directory = Folder::new();
    let labels = StringArray::from_iter_values((0..36).map(|index| format!("label {}", index % 4)));
    let batch = make_batch([("s", Arc::new(labels))]);
    for has_dictionary in [true, false] {
        let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary);
        directory.parquet("a", &batch, Some(properties.build()));
        directory.run("rewrite a -o out --overwrite --row-group-rows 32").expect(0, "");
        for row_group in read_footer(&directory, "out").row_groups() {
            assert!(row_group.column(0).dictionary_page_offset().is_some());
        }
    }
}
