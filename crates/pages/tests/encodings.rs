//! The value encoders and decoders, on seeded values, against those of the `parquet` crate.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use parqtune_dataset::{Source, plain_width};
use parqtune_pages::{Compression, Content, PageWriter, Unpacked, ValueEncoding};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::reader::ColumnReaderImpl;
use parquet::column::writer::ColumnWriterImpl;
use parquet::data_type::*;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

fn parse_column(physical_type: &str) -> ColumnDescPtr {
    let schema = parse_message_type(&format!("message m {{ required {physical_type} x; }}"));
    SchemaDescriptor::new(Arc::new(schema.unwrap())).column(0)
}

fn encode_plain(values: &[impl AsBytes], column: &ColumnDescPtr) -> Vec<u8> {
    let mut plain = Vec::new();
    for (index, value) in values.iter().map(AsBytes::as_bytes).enumerate() {
        if column.physical_type() == Physical::BOOLEAN {
            plain.resize(index / 8 + 1, 0);
            plain[index / 8] |= value[0] << (index % 8);
            continue;
        }
        if plain_width(column).is_none() {
            plain.extend((value.len() as u32).to_le_bytes());
        }
        plain.extend(value);
    }
    plain
}

fn build_metadata(column: &ColumnDescPtr, pages: &[u8], value_count: usize) -> ColumnChunkMetaData {
    ColumnChunkMetaData::builder(column.clone())
        .set_num_values(value_count as i64)
        .set_total_compressed_size(pages.len() as i64)
        .build()
        .unwrap()
}

fn write_with_parqtune(
    values: &[impl AsBytes],
    column: &ColumnDescPtr,
    encoding: ValueEncoding,
) -> Vec<u8> {
    // The encoder appends to the page's levels.
    let mut page = vec![0xaa];
    encoding.encode_values(&encode_plain(values, column), values.len(), column, &mut page);
    assert_eq!(page[0], 0xaa);
    let mut writer = PageWriter::new("none".parse().unwrap(), false);
    writer.push(Content::Encoded(encoding), values.len(), &page[1..]).unwrap();
    writer.bytes
}

fn write_with_parquet<T: DataType>(
    values: &[T::T],
    column: &ColumnDescPtr,
    encoding: Encoding,
) -> Vec<u8> {
    let properties =
        WriterProperties::builder().set_dictionary_enabled(false).set_encoding(encoding).build();
    let mut sink = TrackedWrite::new(Vec::new());
    let pages = Box::new(SerializedPageWriter::new(&mut sink));
    let mut writer = ColumnWriterImpl::<T>::new(column.clone(), Arc::new(properties), pages);
    writer.write_batch(values, None, None).unwrap();
    writer.close().unwrap();
    sink.into_inner().unwrap()
}

fn read_with_parquet<T: DataType>(pages: &[u8], column: &ColumnDescPtr, count: usize) -> Vec<T::T> {
    let metadata = build_metadata(column, pages, count);
    let pages = Arc::new(Bytes::copy_from_slice(pages));
    let pages = SerializedPageReader::new(pages, &metadata, count, None).unwrap();
    let mut values = Vec::new();
    let mut reader = ColumnReaderImpl::<T>::new(column.clone(), Box::new(pages));
    reader.read_records(count, None, None, &mut values).unwrap();
    values
}

fn read_with_parqtune(pages: &[u8], column: &ColumnDescPtr, count: usize) -> Vec<Vec<u8>> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(pages).unwrap();
    let source = Source::of_file(file).unwrap();
    let mut reader = Unpacked::new(&source, &build_metadata(column, pages, count)).unwrap();
    let mut values = Vec::new();
    while let Some(page) = reader.next_page().unwrap() {
        values.extend(page.indexes().flatten().map(|index| page.table.get(index).to_vec()));
    }
    values
}

fn copy_bytes(values: &[impl AsBytes]) -> Vec<Vec<u8>> {
    values.iter().map(|value| value.as_bytes().to_vec()).collect()
}

/// Checks both directions for each encoding of the type. `generate` gets a bit count from 0 to 64.
fn check_type<T: DataType>(physical_type: &str, generate: impl Fn(&mut Rng, u32) -> T::T) {
    let column = parse_column(physical_type);
    for seed in 0..130 {
        let mut rng = Rng::with_seed(seed);
        let count = match rng.bool() {
            true => rng.choice([0, 1, 2, 32, 33, 34, 128, 129, 130, 257]).unwrap(),
            false => rng.usize(..700),
        };
        let values: Vec<_> = (0..count).map(|_| generate(&mut rng, seed as u32 % 65)).collect();
        let expected = copy_bytes(&values);
        for &encoding in Encoding::VARIANTS {
            let Some(ours) = ValueEncoding::from_encoding(encoding, column.physical_type()) else {
                continue;
            };
            let context = format!("{physical_type}, {encoding}, seed {seed}");
            let pages = write_with_parqtune(&values, &column, ours);
            let decoded = read_with_parquet::<T>(&pages, &column, count);
            assert_eq!(copy_bytes(&decoded), expected, "{context}");
            assert_eq!(read_with_parqtune(&pages, &column, count), expected, "{context}");
            let pages = write_with_parquet::<T>(&values, &column, encoding);
            assert_eq!(read_with_parqtune(&pages, &column, count), expected, "{context}");
        }
    }
}

fn generate_integer(rng: &mut Rng, bit_count: u32) -> i64 {
    rng.i64(..).checked_shr(64 - bit_count).unwrap_or(7)
}

/// Few distinct bytes, so that neighbours share prefixes.
fn generate_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| if rng.u8(..5) == 0 { 0xff } else { b'a' }).collect()
}

#[test]
fn integers_round_trip() {
    check_type::<Int32Type>("int32", |rng, bit_count| generate_integer(rng, bit_count) as i32);
    check_type::<Int64Type>("int64", generate_integer);
}

#[test]
fn floats_round_trip() {
    check_type::<FloatType>("float", |rng, _| f32::from_bits(rng.u32(..)));
    check_type::<DoubleType>("double", |rng, _| f64::from_bits(rng.u64(..)));
}

#[test]
fn booleans_round_trip() {
    check_type::<BoolType>("boolean", |rng, bit_count| rng.u32(..64) < bit_count);
}

#[test]
fn byte_arrays_round_trip() {
    check_type::<ByteArrayType>("binary", |rng, max_len| {
        let len = rng.usize(..=max_len as usize);
        generate_bytes(rng, len).into()
    });
    check_type::<FixedLenByteArrayType>("fixed_len_byte_array(5)", |rng, _| {
        generate_bytes(rng, 5).into()
    });
}

#[test]
fn alp_pages_are_decoded() {
    let column = parse_column("double");
    let values: Vec<f64> = (0..3000).map(|index| f64::from(index) / 4.0).collect();
    let pages = write_with_parquet::<DoubleType>(&values, &column, Encoding::ALP);
    assert_eq!(read_with_parqtune(&pages, &column, values.len()), copy_bytes(&values));
}

#[test]
fn compressed_size_is_the_size_of_the_written_body() {
    let page = b"abcdefgh".repeat(500);
    for codec in ["none", "snappy", "zstd", "gzip", "brotli", "lz4"] {
        let compression: Compression = codec.parse().unwrap();
        let mut writer = PageWriter::new(compression, false);
        let written = writer.push(Content::Plain, 1000, &page).unwrap();
        let header_bytes = writer.uncompressed_bytes as usize - page.len();
        let size = compression.compressed_size(&page, &mut Vec::new()).unwrap();
        assert_eq!(size, written - header_bytes, "{codec}");
    }
}
