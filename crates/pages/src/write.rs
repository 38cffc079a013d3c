//! Compresses encoded pages, and puts their headers in front.

use std::io;

use parqtune_dataset::thrift::push_struct;
use parquet::basic::Encoding;

use crate::chunk::{MAX_PAGE_BYTES, MAX_PAGE_ENTRIES};
use crate::header::{data_page_header, page_header, page_type};
use crate::{Compression, ValueEncoding};

/// What a page holds. Data pages are of version 1, which every reader knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// A dictionary's PLAIN values.
    Dictionary,
    /// Levels, then PLAIN values.
    Plain,
    /// Levels, then a bit width and dictionary codes.
    Codes,
    /// Levels, then values from [`ValueEncoding::encode_values`].
    Encoded(ValueEncoding),
}

impl Content {
    fn encoding(self) -> Encoding {
        match self {
            Self::Dictionary | Self::Plain => Encoding::PLAIN,
            Self::Codes => Encoding::RLE_DICTIONARY,
            Self::Encoded(encoding) => encoding.encoding(),
        }
    }
}

/// The pages of one column chunk.
#[derive(Debug)]
pub struct PageWriter {
    compression: Compression,
    has_checksums: bool,
    compressed: Vec<u8>,
    /// The pages so far.
    pub bytes: Vec<u8>,
    /// What they would take without compression.
    pub uncompressed_bytes: u64,
}

impl PageWriter {
    /// A writer with no pages.
    pub fn new(compression: Compression, has_checksums: bool) -> Self {
        Self {
            compression,
            has_checksums,
            compressed: Vec::new(),
            bytes: Vec::new(),
            uncompressed_bytes: 0,
        }
    }

    /// Appends a page of `entry_count` entries, and returns its size with its header.
    ///
    /// # Errors
    ///
    /// If it is larger than 1 GiB, or the codec is not supported.
    pub fn push(&mut self, content: Content, entry_count: usize, page: &[u8]) -> io::Result<usize> {
        if page.len() > MAX_PAGE_BYTES || entry_count > MAX_PAGE_ENTRIES {
            return Err(io::Error::other(
                "one row needs a page beyond the limit of 1 GiB or 2^28 values",
            ));
        }
        let stored = self.compression.compress(page, &mut self.compressed)?;
        let start = self.bytes.len();
        let (page_type, details_id) = match content {
            Content::Dictionary => (page_type::DICTIONARY, page_header::DICTIONARY_PAGE_HEADER),
            _ => (page_type::DATA, page_header::DATA_PAGE_HEADER),
        };
        push_struct(&mut self.bytes, |header| {
            header.i32(page_header::TYPE, page_type as i32);
            header.i32(page_header::UNCOMPRESSED_PAGE_SIZE, page.len() as i32);
            header.i32(page_header::COMPRESSED_PAGE_SIZE, stored.len() as i32);
            if self.has_checksums {
                header.i32(page_header::CRC, crc32fast::hash(stored).cast_signed());
            }
            header.nested(details_id, |details| {
                details.i32(data_page_header::NUM_VALUES, entry_count as i32);
                details.i32(data_page_header::ENCODING, content.encoding() as i32);
                if content != Content::Dictionary {
                    details.i32(data_page_header::DEFINITION_LEVEL_ENCODING, Encoding::RLE as i32);
                    details.i32(data_page_header::REPETITION_LEVEL_ENCODING, Encoding::RLE as i32);
                }
            });
        });
        self.uncompressed_bytes += (self.bytes.len() - start + page.len()) as u64;
        self.bytes.extend_from_slice(stored);
        Ok(self.bytes.len() - start)
    }
}
