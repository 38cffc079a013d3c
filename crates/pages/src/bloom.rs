//! Split-block bloom filters, read one block at a time.

use parqtune_dataset::Source;
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ColumnChunkMetaData;

use parqtune_dataset::thrift::{Reader, kind};

const BLOCK_BYTES: u64 = 32;

/// The hash that a filter holds for a value with this PLAIN encoding, a byte array's length left out.
pub fn bloom_hash(plain: &[u8]) -> u64 {
    xxhash_rust::xxh64::xxh64(plain, 0)
}

/// Where a chunk's bloom filter lies.
#[derive(Clone, Copy, Debug)]
pub struct BloomFilter {
    start: u64,
    block_count: u64,
}

impl BloomFilter {
    /// `None` if the chunk has none, or one that is damaged or of an unknown kind.
    pub fn of(source: &Source, chunk: &ColumnChunkMetaData) -> Option<Self> {
        let offset = u64::try_from(chunk.bloom_filter_offset()?).ok()?;
        let header = source.read(offset..source.size().min(offset + BLOCK_BYTES)).ok()?;
        let (mut reader, mut len) = (Reader(&header), None);
        reader.fields(|reader, id, of_kind| match (id, of_kind) {
            (1, kind::I32) => reader.count().map(|count| len = Some(count as u64)),
            // The algorithm, the hash and the compression: each must be its union's first choice.
            (2..=4, kind::STRUCT) => reader
                .fields(|reader, choice, of_kind| reader.skip(of_kind).filter(|()| choice == 1)),
            _ => None,
        })?;
        let start = offset + (header.len() - reader.0.len()) as u64;
        let len =
            len.filter(|&len| len > 0 && len % BLOCK_BYTES == 0 && start + len <= source.size())?;
        Some(Self { start, block_count: len / BLOCK_BYTES })
    }

    /// For each of `hashes`, false only if no value has it. `None` if the filter cannot be read.
    pub fn may_hold(&self, source: &Source, hashes: &[u64]) -> Option<Vec<bool>> {
        /// A request costs about as much as reading this many more blocks.
        const BLOCKS_PER_REQUEST: u64 = 128;
        let check = |first_block: u64, count: u64, hashes: &[u64]| {
            let start = self.start + first_block * BLOCK_BYTES;
            Some(
                Sbbf::new(&source.read(start..start + count * BLOCK_BYTES).ok()?)
                    .check_hashes(hashes),
            )
        };
        if hashes.len() as u64 * BLOCKS_PER_REQUEST >= self.block_count {
            return Some(check(0, self.block_count, hashes)?.iter().collect());
        }
        hashes
            .iter()
            .map(|&hash| Some(check(((hash >> 32) * self.block_count) >> 32, 1, &[hash])?.value(0)))
            .collect()
    }
}
