//! Cuts a stream of batches into the pieces that threads turn into text.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, SchemaRef};

/// A table starts again after this many rows, so that it can be aligned and still stream.
const MAX_PIECE_ROWS: usize = 1000;

/// Long values make shorter pieces, so that the text of a wave of pieces stays small.
const MAX_PIECE_BYTES: usize = 4 << 20;

/// The rows of a batch whose strings are measured.
const SAMPLED_ROWS: usize = 32;

/// Yields the rows in pieces. There is always a first piece, and every piece has a batch.
pub(crate) struct Pieces<I> {
    batches: I,
    /// The rows that did not fit the last piece, and the estimated size of one.
    remainder: Option<(RecordBatch, usize)>,
}

impl<I> Pieces<I> {
    pub fn new(schema: &SchemaRef, batches: I) -> Self {
        Self { batches, remainder: Some((RecordBatch::new_empty(schema.clone()), 1)) }
    }
}

impl<E, I: Iterator<Item = Result<RecordBatch, E>>> Iterator for Pieces<I> {
    type Item = Result<Vec<RecordBatch>, E>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut piece = Vec::new();
        let mut available_rows = MAX_PIECE_ROWS;
        let mut available_bytes = MAX_PIECE_BYTES;
        while available_rows > 0 && available_bytes > 0 {
            let (batch, row_bytes) = match self.remainder.take() {
                Some(remainder) => remainder,
                None => match self.batches.next() {
                    None => break,
                    Some(Err(error)) => return Some(Err(error)),
                    Some(Ok(batch)) if batch.num_rows() == 0 => continue,
                    Some(Ok(batch)) => {
                        let row_bytes = estimate_row_bytes(&batch);
                        (batch, row_bytes)
                    }
                },
            };
            let row_count =
                batch.num_rows().min(available_rows).min(available_bytes.div_ceil(row_bytes));
            if row_count < batch.num_rows() {
                let rest = batch.slice(row_count, batch.num_rows() - row_count);
                self.remainder = Some((rest, row_bytes));
            }
            piece.push(batch.slice(0, row_count));
            available_rows -= row_count;
            available_bytes = available_bytes.saturating_sub(row_count * row_bytes);
        }
        (!piece.is_empty()).then_some(Ok(piece))
    }
}

/// Estimates the bytes of variable-length values in a row of `batch`, which has rows. At least 1.
fn estimate_row_bytes(batch: &RecordBatch) -> usize {
    let mut row_bytes = 1;
    for column in batch.columns() {
        row_bytes += match column.data_type() {
            DataType::Utf8View => sample_mean_length(column.as_string_view().views()),
            DataType::BinaryView => sample_mean_length(column.as_binary_view().views()),
            fixed if fixed.is_primitive() => 0,
            _ => column.to_data().get_slice_memory_size().unwrap_or(0) / column.len(),
        };
    }
    row_bytes
}

/// Views can share their bytes, so the size of their buffers says nothing about their text.
fn sample_mean_length(views: &[u128]) -> usize {
    let sample = views.iter().step_by(views.len().div_ceil(SAMPLED_ROWS));
    let sample_count = sample.len();
    sample.map(|&view| view as u32 as usize).sum::<usize>() / sample_count
}
