//! What Arrow output holds beyond its rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, DictionaryArray, ListArray, RecordBatch, StringArray, StringViewArray, StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use parqtune_export::{Format, scrubbed};

/// A thousand rows that each hold one string of 100 bytes, in every kind of container.
fn containers() -> Vec<ArrayRef> {
    let texts = (0..1000).map(|row| format!("{:>100}", format!("row {row}.")));
    let strings: ArrayRef = Arc::new(StringViewArray::from_iter_values(texts));
    let item = Arc::new(Field::new_list_field(DataType::Utf8View, true));
    let offsets = OffsetBuffer::from_lengths([1; 1000]);
    let lists: ArrayRef = Arc::new(ListArray::new(item.clone(), offsets, strings.clone(), None));
    let ends = Arc::new(Field::new("run_ends", DataType::Int32, false));
    let runs = DataType::RunEndEncoded(ends, Field::new("values", DataType::Utf8View, true).into());
    vec![
        strings.clone(),
        lists.clone(),
        Arc::new(StructArray::try_from(vec![("lists", lists.clone())]).unwrap()),
        cast(&lists, &DataType::LargeList(item.clone())).unwrap(),
        cast(&lists, &DataType::ListView(item.clone())).unwrap(),
        cast(&lists, &DataType::LargeListView(item)).unwrap(),
        cast(&strings, &runs).unwrap(),
        cast(&strings, &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))
            .unwrap(),
    ]
}

/// Also checks that it reads back.
fn written(batches: &[RecordBatch]) -> Vec<u8> {
    let (mut out, all) = (Vec::new(), batches.iter().cloned().map(Ok::<_, ArrowError>));
    Format::Arrow.write(&batches[0].schema(), all, 1, &mut out).unwrap();
    let read = arrow_ipc::reader::StreamReader::try_new(&out[..], None).unwrap();
    assert_eq!(read.collect::<Result<Vec<_>, _>>().unwrap(), batches);
    out
}

#[test]
fn a_scrubbed_row_carries_no_other() {
    for column in containers() {
        let row = RecordBatch::try_from_iter([("x", column.slice(7, 1))]).unwrap();
        let clean = scrubbed(&row).unwrap();
        assert_eq!(clean, row);
        let text = String::from_utf8_lossy(&written(&[clean])).into_owned();
        let found = (text.contains("row 7."), text.matches(" row ").count());
        assert_eq!(found, (true, 1), "{}", column.data_type());
    }
}

#[test]
fn slices_of_one_array_do_not_each_write_all_of_its_strings() {
    for column in &containers()[..4] {
        let batch = RecordBatch::try_from_iter([("x", column.clone())]).unwrap();
        let len = written(&Vec::from_iter((0..10).map(|at| batch.slice(100 * at, 100)))).len();
        assert!(len < 150_000, "{len} bytes of {}", column.data_type());
    }
}

/// A batch of a dictionary column, and of a list column with the same items.
fn make_dictionary_batch(values: &[&str], indices: &[Option<i8>], is_ordered: bool) -> RecordBatch {
    let values = Arc::new(StringArray::from(values.to_vec()));
    let flat: ArrayRef =
        Arc::new(DictionaryArray::<Int8Type>::new(indices.to_vec().into(), values));
    let field = Field::new("item", flat.data_type().clone(), true);
    let field = Arc::new(field.with_dict_is_ordered(is_ordered));
    let offsets = OffsetBuffer::from_lengths(vec![1; indices.len()]);
    let lists = Arc::new(ListArray::new(field.clone(), offsets, flat.clone(), None));
    let schema = Schema::new(vec![field.clone(), Field::new_list("list", field, true).into()]);
    RecordBatch::try_new(schema.into(), vec![flat, lists]).unwrap()
}

fn list_dictionary_values(batch: &RecordBatch) -> [Vec<&str>; 2] {
    [batch.column(0), batch.column(1).as_list::<i32>().values()].map(|array| {
        array.as_any_dictionary().values().as_string::<i32>().iter().flatten().collect()
    })
}

#[test]
fn an_ipc_file_merges_the_dictionaries_of_its_batches() {
    let batches = [
        make_dictionary_batch(&["low", "unused", "high"], &[Some(2), None, Some(0)], true),
        make_dictionary_batch(&[], &[None], true),
        make_dictionary_batch(&["top", "high"], &[Some(1), Some(0), Some(1)], true).slice(1, 2),
    ];
    for batch_count in [0, 3] {
        let mut file = Vec::new();
        let input = batches[..batch_count].iter().cloned().map(Ok::<_, ArrowError>);
        Format::ArrowFile.write(&batches[0].schema(), input, 1, &mut file).unwrap();
        let reader = arrow_ipc::reader::FileReader::try_new(std::io::Cursor::new(file), None);
        let output: Vec<_> = reader.unwrap().map(Result::unwrap).collect();
        assert_eq!(output, batches[..batch_count]);
        for batch in &output {
            assert_eq!(list_dictionary_values(batch), [["low", "unused", "high", "top"]; 2]);
        }
    }
}

#[test]
fn scrubbing_keeps_only_an_ordered_dictionary_whole() {
    for (is_ordered, expected) in [(true, &["low", "medium", "high"][..]), (false, &["high"])] {
        let batch = make_dictionary_batch(&["low", "medium", "high"], &[Some(2)], is_ordered);
        assert_eq!(list_dictionary_values(&scrubbed(&batch).unwrap()), [expected; 2]);
    }
}
