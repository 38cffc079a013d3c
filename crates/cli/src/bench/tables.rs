//! Reads what a command wrote as one table, whatever its files are called.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, NullArray, RecordBatch, RecordBatchReader, StringArray};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;
use parqtune_dataset::{
    ParquetFile, files_under, partition_of, refuse_table_formats, starts_as_parquet,
};
use parqtune_digest::{Digester, Options};
use parqtune_measure::Output;
use parqtune_scan::Scan;

use super::csv;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Parquet,
    IpcFile,
    IpcStream,
    Csv,
}

type Table = (SchemaRef, Box<dyn Iterator<Item = Result<RecordBatch>>>);

impl Format {
    fn of(path: &Path) -> Result<Self> {
        let mut magic = Vec::new();
        File::open(path)?.take(8).read_to_end(&mut magic)?;
        Ok(match &magic[..] {
            b"ARROW1\0\0" => Self::IpcFile,
            [0xff, 0xff, 0xff, 0xff, ..] => Self::IpcStream,
            _ if starts_as_parquet(path)? => Self::Parquet,
            _ => Self::Csv,
        })
    }

    fn open(self, path: &Path) -> Result<Table> {
        fn boxed(reader: impl RecordBatchReader + 'static) -> Table {
            (reader.schema(), Box::new(reader.map(|batch| Ok(batch?))))
        }
        Ok(match self {
            Self::Parquet => {
                let options =
                    parqtune_scan::Options { ignore_partitions: true, ..Default::default() };
                let scan = Scan::plan(&[path], options)?;
                (scan.schema().clone(), Box::new(scan.batches().map(|batch| Ok(batch?))))
            }
            Self::IpcFile => boxed(FileReader::try_new_buffered(File::open(path)?, None)?),
            Self::IpcStream => boxed(StreamReader::try_new_buffered(File::open(path)?, None)?),
            Self::Csv => boxed(csv::open(path)?),
        })
    }
}

/// The rows of an input, or 0 if it is no table. Only a file whose name says so is taken for CSV.
pub fn row_count(path: &Path) -> Result<u64> {
    let is_named_csv =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    match Format::of(path)? {
        Format::Parquet => Ok(ParquetFile::open(path)?.footer().row_count()),
        Format::Csv if !is_named_csv => Ok(0),
        format => format.open(path)?.1.map(|batch| Ok(batch?.num_rows() as u64)).sum(),
    }
}

/// One file that a command wrote.
struct Part {
    path: PathBuf,
    /// Below the output's directory.
    relative: PathBuf,
    format: Format,
}

impl Part {
    fn unreadable(&self) -> String {
        let name = self.relative.display();
        match self.format {
            Format::Csv => format!(
                "wrote {name}, which is not Parquet or Arrow IPC, and cannot be read as CSV"
            ),
            _ => format!("wrote {name}, which cannot be compared"),
        }
    }
}

/// All files under a directory. `key=value` directories are columns too.
pub struct Written {
    parts: Vec<Part>,
    columns: BTreeSet<String>,
    /// The columns that have no type: those of CSV files, and of directories.
    pub untyped: BTreeSet<String>,
}

impl Written {
    pub fn from_directory(directory: &Path) -> Result<Self> {
        let mut all =
            Self { parts: Vec::new(), columns: BTreeSet::new(), untyped: BTreeSet::new() };
        for path in files_under(directory)? {
            let relative = path.strip_prefix(directory)?.to_owned();
            let part = Part { format: Format::of(&path)?, path, relative };
            if all.parts.last().is_none_or(|last| last.path.parent() != part.path.parent()) {
                refuse_table_formats(&part.path).context("wrote what cannot be compared")?;
            }
            let schema = part.format.open(&part.path).with_context(|| part.unreadable())?.0;
            let names = schema.fields().iter().map(|field| field.name().clone());
            if part.format == Format::Csv { &mut all.untyped } else { &mut all.columns }
                .extend(names);
            all.untyped.extend(partition_of(&part.relative).into_iter().map(|(key, _)| key));
            all.parts.push(part);
        }
        all.columns.extend(all.untyped.iter().cloned());
        ensure!(!all.columns.is_empty(), "wrote nothing to {{out}}");
        Ok(all)
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(String::as_str)
    }

    pub fn digest(&self, options: &Options) -> Result<Output> {
        let mut digester = Digester::new(options.clone());
        self.visit_batches(|batch| Ok(digester.update(batch)?))?;
        let mut output = Output { digest: digester.finish(), ..Output::default() };
        for part in &self.parts {
            output.output_files += 1;
            output.output_bytes += part.path.metadata()?.len();
        }
        Ok(output)
    }

    /// Calls `visit` with every batch, always in the same order. Each file starts with an empty batch, so
    /// that the columns of a file without rows are seen.
    pub fn visit_batches(&self, mut visit: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        for part in &self.parts {
            let partition = partition_of(&part.relative);
            let (schema, batches) = part.format.open(&part.path)?;
            let mut batches = [Ok(RecordBatch::new_empty(schema))].into_iter().chain(batches);
            batches
                .try_for_each(|batch| visit(&self.completed(&batch?, &partition)?))
                .with_context(|| part.unreadable())?;
        }
        Ok(())
    }

    /// `batch` with the columns that its file lacks: its directories' values, or else nulls.
    fn completed(
        &self,
        batch: &RecordBatch,
        partition: &[(String, Option<String>)],
    ) -> Result<RecordBatch> {
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        let own: BTreeSet<_> = names.clone().collect();
        let added = self.columns.iter().filter(|name| !own.contains(name)).map(|name| {
            let array: ArrayRef = match partition.iter().find(|(key, _)| key == name) {
                Some((_, value)) => {
                    Arc::new(StringArray::from(vec![value.as_deref(); batch.num_rows()]))
                }
                None => Arc::new(NullArray::new(batch.num_rows())),
            };
            (name, array)
        });
        let columns = names.zip(batch.columns().iter().cloned()).chain(added);
        Ok(RecordBatch::try_from_iter_with_nullable(
            columns.map(|(name, array)| (name, array, true)),
        )?)
    }
}
