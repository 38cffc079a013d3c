//! A codec with its level, and compression of one page.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::str::FromStr;

use parquet::basic::CompressionCodec as Codec;

use crate::hadoop_lz4;

thread_local! {
    /// Contexts take longer to set up than a small page takes to compress.
    static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
    static SNAPPY: RefCell<snap::raw::Encoder> = RefCell::new(snap::raw::Encoder::new());
}

/// Each codec that can be asked for: its name, its levels and its default level.
const CODECS: [(Codec, &str, RangeInclusive<i32>, i32); 6] = [
    (Codec::UNCOMPRESSED, "none", 0..=0, 0),
    (Codec::SNAPPY, "snappy", 0..=0, 0),
    (Codec::ZSTD, "zstd", -7..=22, 3),
    (Codec::GZIP, "gzip", 0..=9, 6),
    (Codec::BROTLI, "brotli", 0..=11, 5),
    (Codec::LZ4_RAW, "lz4", 0..=0, 0),
];

/// A codec and its level, written as `snappy` or `zstd:1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression {
    codec: Codec,
    level: i32,
}

/// Files do not record a level, so a codec alone gets its default one.
impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        Self {
            codec,
            level: CODECS.iter().find(|known| known.0 == codec).map_or(0, |known| known.3),
        }
    }
}

impl FromStr for Compression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let (name, level) = text.split_once(':').map_or((&*text, None), |(a, b)| (a, Some(b)));
        let name = match name {
            "uncompressed" => "none",
            "lz4_raw" => "lz4",
            name => name,
        };
        let Some((codec, _, levels, usual)) = CODECS.into_iter().find(|known| known.1 == name)
        else {
            let names = CODECS.map(|known| known.1).join(", ");
            return Err(format!("the codecs are {names}, with a level as in zstd:1"));
        };
        match level.map_or(Ok(usual), |level| level.trim().parse()) {
            Ok(level) if levels.contains(&level) => Ok(Self { codec, level }),
            _ if *levels.end() == 0 => Err(format!("{name} has no levels")),
            _ => Err(format!("the levels of {name} are {} to {}", levels.start(), levels.end())),
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match CODECS.iter().find(|known| known.0 == self.codec) {
            Some((_, name, _, 0)) => f.write_str(name),
            Some((_, name, ..)) => write!(f, "{name}:{}", self.level),
            None => write!(f, "{:?} (deprecated)", self.codec),
        }
    }
}

impl Compression {
    /// The codec alone.
    pub fn codec(self) -> Codec {
        self.codec
    }

    /// Returns the size of `page` after compression. `scratch` can be reused between calls.
    ///
    /// # Errors
    ///
    /// If the codec is not supported.
    pub fn compressed_size(self, page: &[u8], scratch: &mut Vec<u8>) -> io::Result<usize> {
        Ok(self.compress(page, scratch)?.len())
    }

    /// Compresses `page`. `buffer` is scratch space, which only ever grows.
    pub(crate) fn compress<'a>(
        self,
        page: &'a [u8],
        buffer: &'a mut Vec<u8>,
    ) -> io::Result<&'a [u8]> {
        // No codec here grows its input by more than this.
        buffer.resize(buffer.len().max(page.len() + page.len() / 5 + 1024), 0);
        let capacity = buffer.len();
        let mut free = &mut buffer[..];
        let len = match self.codec {
            Codec::UNCOMPRESSED => return Ok(page),
            Codec::SNAPPY => SNAPPY.with_borrow_mut(|snappy| snappy.compress(page, free))?,
            Codec::ZSTD => ZSTD.with_borrow_mut(|zstd| {
                zstd.set_compression_level(self.level)?;
                zstd.compress_to_buffer(page, free)
            })?,
            Codec::GZIP => {
                let level = flate2::Compression::new(self.level.cast_unsigned());
                let mut encoder = flate2::write::GzEncoder::new(free, level);
                encoder.write_all(page)?;
                capacity - encoder.finish()?.len()
            }
            Codec::BROTLI => {
                let options =
                    brotli::enc::BrotliEncoderParams { quality: self.level, ..Default::default() };
                brotli::BrotliCompress(&mut &*page, &mut free, &options)?
            }
            Codec::LZ4_RAW => {
                lz4_flex::block::compress_into(page, free).map_err(io::Error::other)?
            }
            Codec::LZ4 => hadoop_lz4::compress(page, free)?,
            other => return Err(io::Error::other(format!("the codec {other:?} is not supported"))),
        };
        Ok(&buffer[..len])
    }
}
