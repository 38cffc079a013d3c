//! Hadoop's framing of LZ4, which the deprecated `LZ4` codec specifies.
//!
//! A page is a sequence of blocks. A block is its uncompressed length and one or more chunks, and a
//! chunk is its compressed length and raw LZ4 data. Lengths are big-endian `u32`s.

use std::io;

use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};

/// Hadoop's default buffer of 256 KiB, less its allowance for incompressible data. Its decompressor
/// fails on a longer chunk.
const MAX_BLOCK_BYTES: usize = 261_100;

/// The lengths of a block and of its only chunk.
const PREFIX_BYTES: usize = 8;

/// Compresses `page` into the start of `out`, and returns the compressed length. Each block has one
/// chunk, because Arrow C++ reads no other form.
///
/// arrow-rs and Polars stop after a block unless more bytes follow it than its chunk has. So blocks
/// are built from the last to the first, and each is shortened until that holds.
pub(crate) fn compress(page: &[u8], out: &mut [u8]) -> io::Result<usize> {
    let mut chunk = vec![0; get_maximum_output_size(page.len().min(MAX_BLOCK_BYTES))];
    let mut remaining = page;
    let mut start = out.len();
    let mut block_len = page.len().min(MAX_BLOCK_BYTES);
    loop {
        let (earlier, block) = remaining.split_at(remaining.len() - block_len);
        let chunk_len = compress_into(block, &mut chunk).map_err(io::Error::other)?;
        let following_len = out.len() - start;
        if following_len > 0 && chunk_len >= following_len {
            block_len /= 2;
            continue;
        }
        start -= PREFIX_BYTES + chunk_len;
        out[start..][..4].copy_from_slice(&(block_len as u32).to_be_bytes());
        out[start + 4..][..4].copy_from_slice(&(chunk_len as u32).to_be_bytes());
        out[start + PREFIX_BYTES..][..chunk_len].copy_from_slice(&chunk[..chunk_len]);
        if earlier.is_empty() {
            out.copy_within(start.., 0);
            return Ok(out.len() - start);
        }
        remaining = earlier;
        block_len = remaining.len().min(MAX_BLOCK_BYTES);
    }
}

/// Fills `out` and returns its length, or returns `None` if `input` does not have this framing.
pub(crate) fn decompress(mut input: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut written = 0;
    while written < out.len() {
        let block_end = written + read_length(&mut input)?;
        while written < block_end {
            let chunk_len = read_length(&mut input)?;
            let chunk = input.split_off(..chunk_len)?;
            written += decompress_into(chunk, out.get_mut(written..block_end)?).ok()?;
        }
    }
    // Hadoop ends a stream whose last block has several chunks with an empty block.
    input.iter().all(|&byte| byte == 0).then_some(written)
}

fn read_length(input: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(input.split_off(..4)?.try_into().ok()?) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Compression;

    /// Stretches of zeros and of random bytes, so that the blocks' compressed sizes differ widely.
    fn generate_page(seed: u64) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut page = Vec::new();
        for _ in 0..seed % 5 {
            let start = page.len();
            page.resize(start + rng.usize(..400_000), 0);
            if rng.bool() {
                rng.fill(&mut page[start..]);
            }
        }
        page
    }

    #[test]
    fn written_blocks_meet_the_limits_of_hadoop_and_arrow_rs() {
        let compression = Compression::from(parquet::basic::CompressionCodec::LZ4);
        for seed in 0..15 {
            let page = generate_page(seed);
            let mut scratch = Vec::new();
            let mut input = compression.compress(&page, &mut scratch).unwrap();
            let mut decompressed = Vec::new();
            while !input.is_empty() {
                let block_len = read_length(&mut input).unwrap();
                let chunk_len = read_length(&mut input).unwrap();
                let chunk = input.split_off(..chunk_len).unwrap();
                assert!(block_len <= 261_100 && chunk_len <= 256 << 10, "seed {seed}");
                assert!(input.is_empty() || input.len() > chunk_len, "seed {seed}");
                decompressed.extend(lz4_flex::block::decompress(chunk, block_len).unwrap());
            }
            assert!(decompressed == page, "seed {seed}");
        }
    }

    #[test]
    fn a_block_of_several_chunks_is_read() {
        let page = generate_page(4);
        let mut input = (page.len() as u32).to_be_bytes().to_vec();
        for part in page.chunks(100_000) {
            let chunk = lz4_flex::block::compress(part);
            input.extend((chunk.len() as u32).to_be_bytes());
            input.extend(chunk);
        }
        for terminator in [&[][..], &[0; 4]] {
            let mut out = vec![1; page.len()];
            assert_eq!(decompress(&[&input, terminator].concat(), &mut out), Some(page.len()));
            assert!(out == page);
        }
        assert_eq!(decompress(&input[..input.len() - 1], &mut vec![0; page.len()]), None);
    }
}
