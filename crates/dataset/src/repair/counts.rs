//! Corrects value counts and sizes in a decoded footer.

use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};

/// Makes each chunk's `num_values` consistent with its row group's `num_rows`, and its uncompressed
/// size non-negative. A count that the pages then contradict is still an error when they are read.
pub(crate) fn repair_value_counts(metadata: ParquetMetaData) -> Result<ParquetMetaData> {
    let is_consistent = |row_group: &RowGroupMetaData| {
        let row_count = row_group.num_rows();
        row_group.columns().iter().all(|chunk| {
            let is_count_possible = chunk.num_values() == row_count
                || (chunk.num_values() > row_count && is_repeated(chunk));
            is_count_possible && chunk.uncompressed_size() >= 0
        })
    };
    if metadata.row_groups().iter().all(is_consistent) {
        return Ok(metadata);
    }

    let mut builder = metadata.into_builder();
    let mut row_groups = builder.take_row_groups();
    for row_group in &mut row_groups {
        let row_count = row_group.num_rows();
        // Lowering a count could hide rows if `row_count` is the wrong one of the two.
        let is_row_count_confirmed =
            row_group.columns().iter().any(|chunk| chunk.num_values() == row_count);
        for chunk in row_group.columns_mut() {
            let mut value_count = chunk.num_values().max(row_count);
            if is_row_count_confirmed && !is_repeated(chunk) {
                value_count = row_count;
            }
            let mut uncompressed_size = chunk.uncompressed_size();
            if uncompressed_size < 0 {
                uncompressed_size = chunk.compressed_size();
            }
            *chunk = chunk
                .clone()
                .into_builder()
                .set_num_values(value_count)
                .set_total_uncompressed_size(uncompressed_size)
                .build()?;
        }
    }
    Ok(builder.set_row_groups(row_groups).build())
}

fn is_repeated(chunk: &ColumnChunkMetaData) -> bool {
    chunk.column_descr().max_rep_level() > 0
}
