//! Decompression into a buffer of the stated size.

use std::cell::RefCell;
use std::io::{self, Read};

use parqtune_dataset::Problem;
use parquet::basic::CompressionCodec as Codec;

use crate::{Result, damaged, hadoop_lz4};

thread_local! {
    /// A context takes longer to set up than a small page takes to decompress.
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// Fills `out` exactly.
pub(crate) fn decompress(codec: Codec, input: &[u8], out: &mut [u8]) -> Result<()> {
    let written = match codec {
        _ if out.is_empty() => Ok(0),
        Codec::UNCOMPRESSED => (&mut &*input).read(out),
        // Five decoders with fixed-size moves, branchless or not, were up to 60% slower on Zen 3.
        Codec::SNAPPY => snap::raw::Decoder::new().decompress(input, out).map_err(io::Error::other),
        Codec::ZSTD => ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(input, out)),
        Codec::GZIP => read_all(flate2::bufread::MultiGzDecoder::new(input), out),
        Codec::BROTLI => read_all(brotli::Decompressor::new(input, 1 << 16), out),
        Codec::LZ4_RAW => lz4_block(input, out),
        // Writers have meant three different things by this deprecated codec.
        Codec::LZ4 => hadoop_lz4::decompress(input, out)
            .or_else(|| read_all(lz4_flex::frame::FrameDecoder::new(input), out).ok())
            .map_or_else(|| lz4_block(input, out), Ok),
        // A footer's unknown codecs are decoded as LZO.
        Codec::LZO => {
            return Err(Problem::Refused(
                "a column's codec is LZO or unknown, which is not supported".into(),
            ));
        }
    };
    match written {
        Ok(len) if len == out.len() => Ok(()),
        Ok(len) => {
            Err(damaged(format!("a page holds {len} bytes, and its header says {}", out.len())))
        }
        Err(error) => Err(damaged(format!("a page does not decompress: {error}"))),
    }
}

fn read_all(mut stream: impl Read, out: &mut [u8]) -> io::Result<usize> {
    stream.read_exact(out)?;
    // Reading to the end also checks the stream's own checksum.
    Ok(out.len() + stream.read(&mut [0])?)
}

fn lz4_block(input: &[u8], out: &mut [u8]) -> io::Result<usize> {
    lz4_flex::block::decompress_into(input, out).map_err(io::Error::other)
}
