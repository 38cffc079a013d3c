//! Seeded columns of many types, and seeded ways to write them.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, TimeUnit};
use fastrand::Rng;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};

pub fn column(rng: &mut Rng, rows: usize) -> ArrayRef {
    use DataType::*;
    let (spread, drift, null_share) =
        ([2, 40, 100_000][rng.usize(..3)], rng.i64(0..3), [0.0, 0.0, 0.1, 0.97][rng.usize(..4)]);
    let numbers: Int64Array = (0..rows as i64)
        .map(|row| (rng.f32() >= null_share).then(|| drift * row / 8 + rng.i64(-spread..spread)))
        .collect();
    let via =
        |first: DataType, then: DataType| cast(&cast(&numbers, &first).unwrap(), &then).unwrap();
    let texts = || {
        numbers.iter().map(|n| {
            n.map(|n| {
                format!(
                    "{}{n:x}",
                    ["", "é", "a shared prefix of some length "][n.rem_euclid(3) as usize]
                )
            })
        })
    };
    let float = |n: i64| {
        [n as f64 / 4.0, -0.0, f64::NAN, f64::INFINITY]
            [(n.rem_euclid(50) as usize).saturating_sub(46)]
    };
    match rng.u8(..14) {
        0..3 => via(
            Int64,
            [Int8, Int16, Int32, Int64, UInt8, UInt32, UInt64, Boolean][rng.usize(..8)].clone(),
        ),
        3 => via(
            Int64,
            [
                Decimal128(9, 2),
                Decimal128(18, 4),
                Decimal128(30, 12),
                Decimal256(60, 40),
                Decimal64(12, 1),
            ][rng.usize(..5)]
            .clone(),
        ),
        4 => via(Int64, Timestamp(TimeUnit::Millisecond, rng.bool().then(|| "+05:30".into()))),
        5 => via(Int32, Date32),
        6 | 7 => cast(
            &numbers.iter().map(|n| n.map(float)).collect::<Float64Array>(),
            &[Float16, Float32, Float64][rng.usize(..3)],
        )
        .unwrap(),
        8..11 => {
            let layouts =
                [Utf8, Utf8View, LargeUtf8, Binary, Dictionary(Int32.into(), Utf8.into())];
            cast(&texts().collect::<StringArray>(), &layouts[rng.usize(..5)]).unwrap()
        }
        11 => cast(
            &numbers.iter().map(|n| n.map(|n| format!("{:016x}", n))).collect::<StringArray>(),
            &Binary,
        )
        .and_then(|b| cast(&b, &FixedSizeBinary(16)))
        .unwrap(),
        12 => Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(
            numbers.iter().map(|n| n.map(|n| vec![Some(n as i32); n.rem_euclid(3) as usize])),
        )),
        _ => {
            let child = column(rng, rows);
            Arc::new(StructArray::new(
                vec![Field::new("f", child.data_type().clone(), true)].into(),
                vec![child],
                arrow_array::Array::nulls(&numbers).cloned(),
            ))
        }
    }
}

pub fn properties(rng: &mut Rng, rows: usize, table: &RecordBatch) -> WriterProperties {
    let codecs =
        ["uncompressed", "snappy", "snappy", "zstd(1)", "gzip(1)", "lz4", "lz4_raw", "brotli(1)"];
    let mut builder = WriterProperties::builder()
        .set_compression(
            codecs[rng.usize(..if rows > 5000 { 4 } else { 8 })].parse::<Compression>().unwrap(),
        )
        .set_writer_version(if rng.bool() {
            WriterVersion::PARQUET_1_0
        } else {
            WriterVersion::PARQUET_2_0
        })
        .set_max_row_group_row_count(Some(rows / [1, 3, 10][rng.usize(..3)] + 1))
        .set_write_batch_size(rows / rng.usize(2..60) + 1)
        .set_data_page_row_count_limit(rows / 40 + 1)
        .set_data_page_size_limit(rng.usize(1..20) * rows / 10 + 1)
        .set_dictionary_enabled(rng.u8(..4) > 0)
        .set_dictionary_page_size_limit([200, 1 << 20][rng.usize(..2)])
        .set_bloom_filter_enabled(rng.bool())
        .set_statistics_truncate_length(Some([3, 64][rng.usize(..2)]))
        .set_statistics_enabled(
            [EnabledStatistics::Page, EnabledStatistics::Page, EnabledStatistics::Chunk]
                [rng.usize(..3)],
        );
    for field in table
        .schema_ref()
        .fields()
        .iter()
        .filter(|field| field.data_type().is_floating() && rng.bool())
    {
        builder =
            builder.set_column_encoding(field.name().as_str().into(), Encoding::BYTE_STREAM_SPLIT);
    }
    builder.build()
}
