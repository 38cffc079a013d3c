//! Writes inputs and reads outputs with the `parquet` crate.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_select::concat::concat_batches;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use serde_json::Value;

use crate::support::Folder;

/// A batch of nullable columns.
pub fn make_batch<const COUNT: usize>(columns: [(&str, ArrayRef); COUNT]) -> RecordBatch {
    let columns = columns.map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

pub fn make_integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub fn with_key_values(pairs: &[(&str, &str)]) -> WriterPropertiesBuilder {
    let pairs = pairs.iter().map(|&(key, value)| KeyValue::new(key.into(), value.to_owned()));
    WriterProperties::builder().set_key_value_metadata(Some(pairs.collect()))
}

/// Writes a file as a writer outside Arrow does, with no `ARROW:schema`.
pub fn write_without_arrow_schema(
    directory: &Folder,
    name: &str,
    batch: &RecordBatch,
    properties: WriterPropertiesBuilder,
) {
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let file = File::create(directory.path(name)).unwrap();
    let mut writer = ArrowWriter::try_new_with_options(file, batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

fn open_reader(directory: &Folder, name: &str) -> ParquetRecordBatchReaderBuilder<File> {
    ParquetRecordBatchReaderBuilder::try_new(File::open(directory.path(name)).unwrap()).unwrap()
}

pub fn read_footer(directory: &Folder, name: &str) -> Arc<ParquetMetaData> {
    Arc::clone(open_reader(directory, name).metadata())
}

pub fn read_batch(directory: &Folder, name: &str) -> RecordBatch {
    let reader = open_reader(directory, name);
    let schema = Arc::clone(reader.schema());
    let batches: Vec<_> = reader.build().unwrap().map(Result::unwrap).collect();
    concat_batches(&schema, &batches).unwrap()
}

/// Returns the value of `key`, from the footer or from `ARROW:schema`.
pub fn read_key(directory: &Folder, name: &str, key: &str) -> Option<String> {
    open_reader(directory, name).schema().metadata().get(key).cloned()
}

pub fn read_json_key(directory: &Folder, name: &str, key: &str) -> Value {
    read_key(directory, name, key).map_or(Value::Null, |text| text.parse().unwrap())
}

/// Returns the rows as CSV, with a space between lines.
pub fn scan_csv(directory: &Folder, path: &str) -> String {
    let result = directory.run(&format!("scan {path} --format csv")).expect(0, "");
    result.out.trim().replace('\n', " ")
}

/// Returns the paths of the files in the subdirectory `name`, in order.
pub fn list_files(directory: &Folder, name: &str) -> Vec<String> {
    let entries = std::fs::read_dir(directory.path(name)).unwrap();
    let mut paths: Vec<_> =
        entries.map(|entry| format!("{name}/{}", entry.unwrap().file_name().display())).collect();
    paths.sort();
    paths
}

/// Replaces the one occurrence of `old` in a file's footer by `new`.
pub fn patch_footer(directory: &Folder, name: &str, old: &[u8], new: &[u8]) {
    let bytes = std::fs::read(directory.path(name)).unwrap();
    let (body, tail) = bytes.split_last_chunk::<8>().unwrap();
    let footer_len = u32::from_le_bytes(*tail.first_chunk().unwrap()) as usize;
    let (pages, footer) = body.split_at(body.len() - footer_len);
    let offsets: Vec<_> = (0..footer.len()).filter(|&i| footer[i..].starts_with(old)).collect();
    let [offset] = offsets[..] else { panic!("{old:?} occurs at {offsets:?}") };
    let footer = [&footer[..offset], new, &footer[offset + old.len()..]].concat();
    directory.text(name, [pages, &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat());
}
