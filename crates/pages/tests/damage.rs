//! A page that is written by hand, because the `parquet` crate writes no checksums.

use std::sync::Arc;

use parqtune_dataset::{Problem, Reads, Source};
use parqtune_pages::{Chunk, Values};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

const VALUES: [u8; 8] = [7, 0, 0, 0, 9, 0, 0, 0];

/// An uncompressed PLAIN page of two INT32 values, with its checksum.
fn page() -> Vec<u8> {
    let checksum = crc32fast::hash(&VALUES).cast_signed();
    let zigzag = ((checksum << 1) ^ (checksum >> 31)).cast_unsigned();
    let varint = [0, 7, 14, 21, 28]
        .map(|shift| (zigzag >> shift) as u8 & 0x7f | if shift < 28 { 0x80 } else { 0 });
    let sizes = [0x15, 0, 0x15, 16, 0x15, 16, 0x15];
    let details = [0x1c, 0x15, 4, 0x15, 0, 0x15, 6, 0x15, 6, 0, 0];
    [&sizes[..], &varint, &details, &VALUES].concat()
}

fn read(bytes: &[u8]) -> Result<Vec<u8>, Problem> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    let schema =
        SchemaDescriptor::new(Arc::new(parse_message_type("message m { required int32 x; }")?));
    let metadata = ColumnChunkMetaData::builder(schema.column(0))
        .set_num_values(2)
        .set_total_compressed_size(bytes.len() as i64)
        .build()?;
    let mut chunk = Chunk::new(&Source::open(file.path(), &Reads::default())?, &metadata)?;
    match chunk.next_page()?.map(|page| chunk.load(&page)).transpose()?.map(|page| page.values) {
        Some(Values::Plain(plain)) => Ok(plain.data().to_vec()),
        _ => Ok(Vec::new()),
    }
}

#[test]
fn a_flipped_bit_in_the_body_fails_the_checksum_and_none_panics() {
    let whole = page();
    assert_eq!(read(&whole).unwrap(), VALUES);
    for bit in 0..8 * whole.len() {
        let mut damaged = whole.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let result = read(&damaged);
        if bit / 8 >= whole.len() - VALUES.len() {
            assert!(result.unwrap_err().to_string().contains("fails its checksum"), "bit {bit}");
        }
    }
    assert!((1..whole.len()).all(|len| read(&whole[..len]).is_err()));
}
