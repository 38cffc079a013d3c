//! Writes small tables and scans them.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, Field, Schema};
use parqtune_export::Format;
use parqtune_prune::ColumnName;
use parqtune_scan::{Int96, Options, Scan, ScanError, Strings};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::data_type::DataType as ParquetType;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

/// A directory of files named `0.parquet`, `1.parquet` and so on.
pub struct Table {
    directory: tempfile::TempDir,
    file_count: usize,
}

fn make_properties(metadata: &[(&str, &str)]) -> WriterProperties {
    let entries = metadata.iter().map(|&(key, value)| KeyValue::new(key.into(), value.to_owned()));
    WriterProperties::builder().set_key_value_metadata(Some(entries.collect())).build()
}

/// Returns the `ARROW:schema` value that declares `fields`.
pub fn encode_hint(fields: Vec<Field>) -> String {
    parquet::arrow::encode_arrow_schema(&Schema::new(fields))
}

impl Table {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), file_count: 0 }
    }

    /// A table with one file for each array, which is its column `x`.
    pub fn from_columns(columns: impl IntoIterator<Item = ArrayRef>) -> Self {
        let mut table = Self::new();
        for column in columns {
            let hint = encode_hint(vec![Field::new("x", column.data_type().clone(), true)]);
            table = table.add_file([("x", column)], &[("ARROW:schema", &hint)]);
        }
        table
    }

    fn create_file(&mut self) -> File {
        self.file_count += 1;
        File::create(self.get_path().join(format!("{}.parquet", self.file_count - 1))).unwrap()
    }

    pub fn get_path(&self) -> PathBuf {
        self.directory.path().to_owned()
    }

    /// Adds a file whose only key-value metadata is `metadata`.
    pub fn add_file<const N: usize>(
        mut self,
        columns: [(&str, ArrayRef); N],
        metadata: &[(&str, &str)],
    ) -> Self {
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let options = ArrowWriterOptions::new()
            .with_skip_arrow_metadata(true)
            .with_properties(make_properties(metadata));
        let mut writer =
            ArrowWriter::try_new_with_options(self.create_file(), batch.schema(), options).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        self
    }

    /// Adds a file of the Parquet `fields`, in which each leaf has one of `values` in each row.
    pub fn add_raw_file<T: ParquetType>(
        mut self,
        fields: &str,
        values: &[T::T],
        metadata: &[(&str, &str)],
    ) -> Self {
        let schema = Arc::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap());
        let properties = Arc::new(make_properties(metadata));
        let mut writer = SerializedFileWriter::new(self.create_file(), schema, properties).unwrap();
        let mut row_group = writer.next_row_group().unwrap();
        while let Some(mut column) = row_group.next_column().unwrap() {
            let typed = column.typed::<T>();
            let definitions = vec![typed.get_descriptor().max_def_level(); values.len()];
            typed.write_batch(values, Some(&definitions), Some(&vec![0; values.len()])).unwrap();
            column.close().unwrap();
        }
        row_group.close().unwrap();
        writer.close().unwrap();
        self
    }

    pub fn scan(&self, options: Options) -> Result<Vec<RecordBatch>, ScanError> {
        Scan::plan(&[self.get_path()], options)?.batches().collect()
    }

    /// Scans as the command does for Arrow output.
    pub fn scan_arrow(&self) -> Result<Vec<RecordBatch>, ScanError> {
        self.scan(Options { strings: Strings::Declared, ..Options::default() })
    }

    /// Returns the rows as JSON objects, and checks that pruning does not change them.
    pub fn query(&self, projection: &str, predicate: &str) -> Result<Vec<String>, ScanError> {
        let mut results = Vec::new();
        for no_prune in [false, true] {
            let batches = self.scan(Options {
                select: Some(ColumnName::parse_list(projection)?),
                predicate: Some(predicate.parse()?),
                int96: Int96::Text,
                no_prune,
                ..Options::default()
            })?;
            let mut text = Vec::new();
            for batch in batches {
                let schema = batch.schema();
                let batches = [Ok::<_, ArrowError>(batch)].into_iter();
                Format::Jsonl.write(&schema, batches, 1, &mut text).unwrap();
            }
            results.push(String::from_utf8(text).unwrap());
        }
        assert_eq!(results[0], results[1], "{predicate}");
        Ok(results[0].lines().map(str::to_owned).collect())
    }

    /// Returns the JSON of column `x` in the matching rows, without any outer quotes.
    #[track_caller]
    pub fn select_x(&self, predicate: &str) -> Vec<String> {
        let rows = self.query("x", predicate).unwrap();
        let values = rows.iter().map(|row| &row["{\"x\":".len()..row.len() - 1]);
        values.map(|value| value.trim_matches('"').to_owned()).collect()
    }

    /// Checks the text of column `x`, and that each text finds exactly its own row.
    #[track_caller]
    pub fn assert_text(&self, expected: &[&str]) {
        assert_eq!(self.select_x("true"), expected);
        for text in expected {
            assert_eq!(self.select_x(&format!("x = '{text}'")), [*text]);
        }
    }
}

#[track_caller]
pub fn assert_error<T>(result: Result<T, ScanError>, expected_parts: &[&str]) {
    let message = result.err().expect("the scan should fail").to_string();
    for part in expected_parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}
