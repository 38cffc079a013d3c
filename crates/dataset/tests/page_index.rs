//! Our reading of page indexes against the `parquet` crate's.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
};
use fastrand::Rng;
use parqtune_dataset::{PageStatistics, ParquetFile, Reads};
use parquet::arrow::ArrowWriter;
use parquet::data_type::AsBytes;
use parquet::file::page_index::column_index::ColumnIndexMetaData as Index;
use parquet::file::page_index::index_reader::decode_column_index;
use parquet::file::properties::WriterProperties;
use tempfile::NamedTempFile;

fn written(rng: &mut Rng) -> NamedTempFile {
    let null_share = [0.0, 0.5, 0.95][rng.usize(..3)];
    let cells = Vec::from_iter(
        (0..rng.usize(1..200)).map(|_| (rng.f32() >= null_share).then(|| rng.i32(..))),
    );
    let floats = |cell: i32| if cell % 4 == 0 { f64::NAN } else { cell.into() };
    let each = || cells.iter().copied();
    let columns: [ArrayRef; 5] = [
        Arc::new(BooleanArray::from_iter(each().map(|cell| Some(cell? > 0)))),
        Arc::new(Int32Array::from_iter(each())),
        Arc::new(Int64Array::from_iter(each().map(|cell| cell.map(i64::from)))),
        Arc::new(Float64Array::from_iter(each().map(|cell| cell.map(floats)))),
        Arc::new(StringArray::from_iter(each().map(|cell| Some("ab".repeat(cell? as usize % 50))))),
    ];
    let batch =
        RecordBatch::try_from_iter(["a", "b", "c", "d", "e"].into_iter().zip(columns)).unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(90))
        .set_write_batch_size(1)
        .set_data_page_row_count_limit(rng.usize(1..20));
    let file = NamedTempFile::new().unwrap();
    let mut writer = ArrowWriter::try_new(&file, batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    file
}

fn parquets_bounds(index: &Index, page: usize) -> Option<[&[u8]; 2]> {
    macro_rules! plain {
        ($($variant:ident)*) => {
            match index {
                $(Index::$variant(of) => [of.min_value(page)?.as_bytes(), of.max_value(page)?.as_bytes()],)*
                _ => unreachable!("no other type is written"),
            }
        };
    }
    Some(plain!(BOOLEAN INT32 INT64 DOUBLE BYTE_ARRAY))
}

#[test]
fn one_request_gives_what_the_parquet_crate_decodes() {
    let mut page_count = 0;
    for seed in 0..60 {
        let (path, reads) = (written(&mut Rng::with_seed(seed)), Reads::default());
        let (bytes, file) =
            (std::fs::read(&path).unwrap(), ParquetFile::open_counted(&path, &reads).unwrap());
        let (before, file) = (reads.counts().requests, file.with_page_indexes());
        for group in file.footer().metadata().row_groups() {
            for (leaf, chunk) in group.columns().iter().enumerate() {
                let ours = PageStatistics::read_unchecked(file.source(), group, leaf);
                let Some((start, len)) =
                    chunk.column_index_offset().zip(chunk.column_index_length())
                else {
                    assert!(ours.is_none(), "seed {seed}");
                    continue;
                };
                let encoded = &bytes[start as usize..][..len as usize];
                let (ours, theirs) =
                    (ours.unwrap(), decode_column_index(encoded, chunk.column_type()).unwrap());
                assert_eq!(ours.page_count(), theirs.num_pages() as usize, "seed {seed}");
                for page in 0..ours.page_count() {
                    let counts =
                        [theirs.null_counts(), theirs.nan_counts()].map(|all| Some(all?[page]));
                    assert_eq!(
                        [ours.null_count(page), ours.nan_count(page)],
                        counts,
                        "seed {seed}"
                    );
                    assert_eq!(ours.bounds(page), parquets_bounds(&theirs, page), "seed {seed}");
                }
                page_count += ours.page_count();
            }
        }
        assert_eq!(reads.counts().requests, before + 1, "seed {seed}");
    }
    assert!(page_count > 1000);
}
