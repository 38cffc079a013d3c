//! The categories of a categorical column, which readers take from its dictionary pages.

use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{Array, DictionaryArray, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_schema::{DataType, Field, Schema};
use parquet::column::page::Page;
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::json;

use super::fixtures::*;
use crate::support::Folder;

/// Writes a column whose categories are `labels` in order of first appearance.
fn write_categorical(directory: &Folder, name: &str, labels: &[&str], is_ordered: bool) {
    let array: DictionaryArray<Int8Type> = labels.iter().copied().collect();
    let pandas = json!({ "index_columns": [], "columns": [{
        "name": "level", "field_name": "level", "pandas_type": "categorical", "numpy_type": "int8",
        "metadata": { "num_categories": array.values().len(), "ordered": is_ordered },
    }]});
    let fields = vec![
        Field::new("level", array.data_type().clone(), true).with_dict_is_ordered(is_ordered),
        Field::new("id", DataType::Int64, true),
    ];
    let schema = Schema::new_with_metadata(fields, [("pandas", pandas.to_string())]);
    let ids = make_integers((0..labels.len() as i64).map(|row| row / 2));
    let batch = RecordBatch::try_new(Arc::new(schema), vec![Arc::new(array), ids]).unwrap();
    directory.parquet(name, &batch, None);
}

/// Returns the dictionary page of the first column in each row group.
fn read_dictionaries(directory: &Folder, name: &str) -> Vec<Vec<String>> {
    let reader = SerializedFileReader::new(File::open(directory.path(name)).unwrap()).unwrap();
    let mut dictionaries = Vec::new();
    for index in 0..reader.num_row_groups() {
        let mut pages = reader.get_row_group(index).unwrap().get_column_page_reader(0).unwrap();
        let mut labels = Vec::new();
        if let Page::DictionaryPage { buf, .. } = pages.next().unwrap().unwrap() {
            let mut bytes = &buf[..];
            while let Some((length, rest)) = bytes.split_first_chunk() {
                let (label, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
                labels.push(String::from_utf8(label.to_vec()).unwrap());
                bytes = rest;
            }
        }
        dictionaries.push(labels);
    }
    dictionaries
}

#[test]
fn every_row_group_lists_all_categories_in_order() {
    let directory = Folder::new();
    let labels = ["low", "medium", "high", "critical"];
    write_categorical(&directory, "in.parquet", &labels, true);
    directory
        .run("rewrite in.parquet -o sorted --sort level --row-group-rows 1 --verify")
        .expect(0, "");
    assert_eq!(read_dictionaries(&directory, "sorted"), [labels; 4]);
    assert_eq!(scan_csv(&directory, "sorted"), "level,id critical,1 high,1 low,0 medium,0");

    directory.run("rewrite in.parquet -o deduplicated --sort id --dedup last").expect(0, "");
    assert_eq!(read_dictionaries(&directory, "deduplicated"), [labels]);
    assert_eq!(scan_csv(&directory, "deduplicated"), "level,id medium,0 critical,1");
}

#[test]
fn ordered_categories_merge_only_if_they_agree() {
    let directory = Folder::new();
    write_categorical(&directory, "a", &["low", "high"], true);
    write_categorical(&directory, "b", &["low", "medium", "high"], true);
    write_categorical(&directory, "c", &["high", "low"], true);
    write_categorical(&directory, "d", &["low", "high"], false);
    directory.run("rewrite a b -o merged --verify").expect(0, "");
    assert_eq!(read_dictionaries(&directory, "merged"), [["low", "medium", "high"]]);
    directory.run("rewrite a c -o reversed").expect(2, "low < high in the first, and high < low");
    directory.run("rewrite a d -o unordered").expect(2, "an ordered categorical in the first");
}

#[test]
fn index_types_widen_alike_in_every_partition() {
    let directory = Folder::new();
    for name in ["day=1/a", "day=2/a", "day=2/b"] {
        let labels: Vec<_> = (0..100).map(|index| format!("{name}{index}")).collect();
        let labels: Vec<_> = labels.iter().map(String::as_str).collect();
        write_categorical(&directory, &format!("in/{name}"), &labels, false);
    }
    directory.run("rewrite in -o out --verify").expect(0, "");
    for (name, category_count) in [("out/day=1", 100), ("out/day=2", 200)] {
        let path = &list_files(&directory, name)[0];
        let column = Arc::clone(read_batch(&directory, path).column(0));
        let expected = DataType::Dictionary(DataType::Int16.into(), DataType::Utf8.into());
        assert_eq!(column.data_type(), &expected);
        assert_eq!(read_dictionaries(&directory, path)[0].len(), category_count);
        let pandas = read_json_key(&directory, path, "pandas");
        assert_eq!(pandas["columns"][0]["numpy_type"], "int16");
        assert_eq!(pandas["columns"][0]["metadata"]["num_categories"], 200);
    }
}

#[test]
fn a_large_union_of_categories_is_written_once() {
    let directory = Folder::new();
    for file_index in 0..2 {
        let labels: Vec<_> = (0..100).map(|index| format!("{file_index}{index:06000}")).collect();
        let labels: Vec<_> = labels.iter().map(String::as_str).collect();
        write_categorical(&directory, &format!("in/{file_index}"), &labels, false);
    }
    directory.run("rewrite in -o out --row-group-rows 50 --verify").expect(0, "");
    let lengths: Vec<_> = read_dictionaries(&directory, "out").iter().map(Vec::len).collect();
    assert_eq!(lengths, [200, 50, 50, 50]);
}

#[test]
fn verify_reports_a_different_category_order() {
    let directory = Folder::new();
    write_categorical(&directory, "a", &["low", "high"], true);
    write_categorical(&directory, "b", &["high", "low"], true);
    let report = directory.run("verify a b").expect(1, "").out;
    assert!(report.starts_with("rows: same\nschema: same\nmetadata: different"), "{report}");
    assert!(report.contains(r#"categories of level is ["low", "high"] in the first"#), "{report}");
}

/// Returns the dictionary of the first column in each batch of an Arrow stream.
fn read_stream_dictionaries(directory: &Folder, name: &str) -> Vec<Vec<String>> {
    let reader = StreamReader::try_new(File::open(directory.path(name)).unwrap(), None).unwrap();
    let read_labels = |batch: RecordBatch| {
        let labels = batch.column(0).as_dictionary::<Int8Type>().values().as_string::<i32>();
        labels.iter().map(|label| label.unwrap().to_owned()).collect()
    };
    reader.map(|batch| read_labels(batch.unwrap())).collect()
}

#[test]
fn arrow_output_has_the_categories_and_the_metadata() {
    let directory = Folder::new();
    let labels = ["low", "medium", "high"];
    write_categorical(&directory, "source", &labels, true);
    directory.run("rewrite source -o sorted --sort level --row-group-rows 2").expect(0, "");
    directory.run("scan sorted -o all.arrows").expect(0, "");
    assert_eq!(read_stream_dictionaries(&directory, "all.arrows"), [labels; 2]);
    directory.run("scan sorted --where id=1 -o some.arrows").expect(0, "");
    assert_eq!(read_stream_dictionaries(&directory, "some.arrows"), [labels]);
    let reader = StreamReader::try_new(File::open(directory.path("all.arrows")).unwrap(), None);
    assert_eq!(
        reader.unwrap().schema().metadata().get("pandas"),
        read_key(&directory, "source", "pandas").as_ref()
    );

    write_categorical(&directory, "reversed", &["high", "low"], true);
    directory.run("scan source reversed -o mixed.arrows").expect(2, "the order of the categories");
}
