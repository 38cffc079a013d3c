//! Writes a stream of Arrow batches as a table, CSV, JSON lines or Arrow IPC.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, RecordBatch, StringArray};
//! use arrow_schema::ArrowError;
//! use parqtune_export::Format;
//!
//! let names: ArrayRef = Arc::new(StringArray::from(vec!["Lima", "Wellington, NZ"]));
//! let (batch, mut csv) = (RecordBatch::try_from_iter([("city", names)])?, Vec::new());
//! Format::Csv.write::<ArrowError>(&batch.schema(), [Ok(batch)].into_iter(), 0, &mut csv)?;
//! assert_eq!(csv, b"city\nLima\n\"Wellington, NZ\"\n");
//! # Ok::<(), ArrowError>(())
//! ```
//!
//! Text is exact for every value, and temporal values are ISO 8601. It is made on all threads, and
//! the usual types do not go through `std::fmt`.

mod cells;
mod csv;
mod dictionaries;
mod ipc_file;
mod json;
mod pieces;
mod scalars;
mod scrub;
mod special;

use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Field, SchemaRef};
use parqtune_sort::Threads;
use parqtune_text::text_table;

pub use crate::cells::format_column;
use crate::ipc_file::IpcFileWriter;
use crate::pieces::Pieces;
pub use crate::scrub::scrubbed;

/// The pieces that each thread turns into text between two writes.
const WAVE_PIECES: usize = 16;

/// How batches are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns for a terminal, with control characters spelled out. A nested value is JSON.
    Table,
    /// With a header. A null is empty, an empty string is `""`, and a nested value is one cell of JSON.
    Csv,
    /// An object for each row. NaN and the infinities are strings. A repeated name gets a suffix.
    Jsonl,
    /// The Arrow IPC stream format.
    Arrow,
    /// The Arrow IPC file format, also called Feather. The dictionaries of a column's batches are
    /// merged into one, in the order in which their values first appear.
    ArrowFile,
}

impl Format {
    /// Writes `batches` to `out` on `threads` threads, or with 0 on every core.
    ///
    /// # Errors
    ///
    /// The first that `batches` or `out` gives, or if a value has no form in this format.
    pub fn write<E: From<ArrowError> + From<io::Error> + Send>(
        self,
        schema: &SchemaRef,
        mut batches: impl Iterator<Item = Result<RecordBatch, E>> + Send,
        threads: usize,
        out: &mut (dyn Write + Send),
    ) -> Result<(), E> {
        if self == Self::Arrow {
            let mut writer = arrow_ipc::writer::StreamWriter::try_new(&mut *out, schema)?;
            batches.try_for_each(|batch| Ok::<_, E>(writer.write(&scrub::compacted(&batch?)?)?))?;
            writer.finish()?;
            return Ok(out.flush()?);
        }
        if self == Self::ArrowFile {
            let mut writer = IpcFileWriter::try_new(&mut *out, schema)?;
            for batch in batches {
                writer.write(&scrub::compacted(&batch?)?)?;
            }
            writer.finish()?;
            return Ok(out.flush()?);
        }
        let threads = Threads::count_for(threads);
        let mut pieces = Pieces::new(schema, batches).enumerate();
        // Text is made on all threads, while that of the wave before is written. The libraries'
        // own errors would hide a closed pipe, so they do not write it themselves.
        Threads::with_count(threads, |pool| {
            let mut texts = Vec::<Vec<u8>>::new();
            loop {
                let wave = pieces.by_ref().take(WAVE_PIECES * threads);
                let (made, written) = pool.join(
                    || pool.try_map(wave, |(at, piece)| Ok::<_, E>(self.text(&piece?, at == 0)?)),
                    || texts.iter().try_for_each(|text| out.write_all(text)),
                );
                written?;
                texts = made?;
                if texts.is_empty() {
                    return Ok(out.flush()?);
                }
            }
        })
    }

    fn text(self, piece: &[RecordBatch], is_first: bool) -> Result<Vec<u8>, ArrowError> {
        let mut text = Vec::new();
        match self {
            Self::Table => {
                writeln!(text, "{}{}", if is_first { "" } else { "\n" }, format_table(piece)?)?
            }
            Self::Csv => {
                if is_first {
                    csv::write_header(piece[0].schema_ref(), &mut text);
                }
                piece.iter().try_for_each(|batch| csv::write_rows(batch, &mut text))?;
            }
            _ => piece.iter().try_for_each(|batch| json::write_lines(batch, &mut text))?,
        }
        Ok(text)
    }
}

fn format_table(piece: &[RecordBatch]) -> Result<String, ArrowError> {
    let fields = piece[0].schema_ref().fields();
    let mut rows = Vec::new();
    for batch in piece {
        let first_row = rows.len();
        rows.resize_with(first_row + batch.num_rows(), || Vec::with_capacity(fields.len()));
        for (field, array) in fields.iter().zip(batch.columns()) {
            let cells = format_column(array).map_err(|error| name_column(field, error))?;
            for (row, cell) in rows[first_row..].iter_mut().zip(cells) {
                row.push(cell.unwrap_or_else(|| "NULL".to_owned()));
            }
        }
    }
    let header: Vec<_> = fields.iter().map(|field| field.name()).collect();
    Ok(text_table(&header, rows, usize::MAX))
}

fn name_column(field: &Field, error: ArrowError) -> ArrowError {
    ArrowError::InvalidArgumentError(format!("column {}: {error}", field.name()))
}
