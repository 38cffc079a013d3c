//! Decodes a file with the `parquet` crate's Arrow reader, as a reference that shares no page
//! decoder with parqtune. It drops an INTERVAL's months and wraps a far INT96, which a scan does not.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use parqtune_dataset::{Footer, ParquetFile};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};

const BATCH_ROWS: usize = 8192;

/// Returns the metadata without two faults that stop that reader: a wrong row count, and a
/// dictionary at offset 0.
fn correct_metadata(footer: &Footer) -> Result<ParquetMetaData> {
    let declared = footer.metadata().file_metadata();
    let file_metadata = FileMetaData::new(
        declared.version(),
        footer.row_count().cast_signed(),
        declared.created_by().map(str::to_owned),
        declared.key_value_metadata().cloned(),
        declared.schema_descr_ptr(),
        declared.column_orders().cloned(),
    );
    let mut row_groups = footer.metadata().row_groups().to_vec();
    for chunk in row_groups.iter_mut().flat_map(|row_group| row_group.columns_mut()) {
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(ParquetMetaData::new(file_metadata, row_groups))
}

/// Returns every row of the top-level `columns`, in schema order.
///
/// # Errors
///
/// If the `parquet` crate cannot read the file.
pub fn decode_columns(
    file: &ParquetFile,
    columns: impl IntoIterator<Item = usize>,
) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
    let metadata = Arc::new(correct_metadata(file.footer())?);
    let metadata = ArrowReaderMetadata::try_new(metadata, ArrowReaderOptions::new())?;
    let projection = ProjectionMask::roots(metadata.parquet_schema(), columns);
    let builder =
        ParquetRecordBatchReaderBuilder::new_with_metadata(file.source().clone(), metadata);
    let reader = builder.with_projection(projection).with_batch_size(BATCH_ROWS).build()?;
    Ok(reader.map(|batch| Ok(batch?)))
}

/// The first `max_rows` rows of the top-level `columns`, in the order given.
pub fn read_columns(file: &ParquetFile, columns: &[usize], max_rows: usize) -> Result<RecordBatch> {
    let mut stored = columns.to_vec();
    stored.sort_unstable();
    stored.dedup();
    let batches = decode_columns(file, stored.clone())?
        .take(max_rows.div_ceil(8192))
        .collect::<Result<Vec<_>, _>>()?;
    let table = concat_batches(&Arc::new(file.schema().project(&stored)?), &batches)?;
    let positions: Vec<_> =
        columns.iter().map(|column| stored.partition_point(|other| other < column)).collect();
    Ok(table.project(&positions)?.slice(0, max_rows.min(table.num_rows())))
}
