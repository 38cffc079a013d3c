//! The header in front of each page.

use parqtune_dataset::thrift::{Reader, kind};

/// The numbers of the encodings that are told apart here.
pub(crate) mod encoding {
    use parqtune_dataset::Problem;
    use parquet::basic::Encoding;

    pub const PLAIN: usize = 0;
    pub const PLAIN_DICTIONARY: usize = 2;
    pub const RLE: usize = 3;
    pub const BIT_PACKED: usize = 4;
    pub const RLE_DICTIONARY: usize = 8;

    pub fn named(number: usize) -> Result<Encoding, Problem> {
        let known = Encoding::VARIANTS.iter().copied().find(|known| *known as usize == number);
        known.ok_or_else(|| {
            Problem::Refused(format!("the encoding number {number} is not supported"))
        })
    }
}

/// The values of `PageType`.
pub(crate) mod page_type {
    pub const DATA: usize = 0;
    pub const DICTIONARY: usize = 2;
    pub const DATA_V2: usize = 3;
}

/// The field ids of `PageHeader`.
pub(crate) mod page_header {
    pub const TYPE: i64 = 1;
    pub const UNCOMPRESSED_PAGE_SIZE: i64 = 2;
    pub const COMPRESSED_PAGE_SIZE: i64 = 3;
    pub const CRC: i64 = 4;
    pub const DATA_PAGE_HEADER: i64 = 5;
    pub const DICTIONARY_PAGE_HEADER: i64 = 7;
    pub const DATA_PAGE_HEADER_V2: i64 = 8;
}

/// The field ids of `DataPageHeader`. `DictionaryPageHeader` shares the first two.
pub(crate) mod data_page_header {
    pub const NUM_VALUES: i64 = 1;
    pub const ENCODING: i64 = 2;
    pub const DEFINITION_LEVEL_ENCODING: i64 = 3;
    pub const REPETITION_LEVEL_ENCODING: i64 = 4;
}

/// The field ids of `DataPageHeaderV2`. Its counts of nulls and rows are not read: the levels
/// determine both, and writers declare wrong ones, such as -1.
mod data_page_header_v2 {
    pub const NUM_VALUES: i64 = 1;
    pub const ENCODING: i64 = 4;
    pub const DEFINITION_LEVELS_BYTE_LENGTH: i64 = 5;
    pub const REPETITION_LEVELS_BYTE_LENGTH: i64 = 6;
    pub const IS_COMPRESSED: i64 = 7;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Dictionary,
    /// Levels and values are compressed together.
    DataV1 {
        repetition_encoding: usize,
        definition_encoding: usize,
    },
    /// Levels come first, uncompressed.
    DataV2 {
        repetition_bytes: usize,
        definition_bytes: usize,
        is_compressed: bool,
    },
    /// An index page, or a kind that is not known. It is passed over.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub kind: Kind,
    pub uncompressed_bytes: usize,
    pub compressed_bytes: usize,
    pub checksum: Option<u32>,
    /// Values, nulls and empty lists included.
    pub entry_count: usize,
    pub encoding: usize,
}

/// The fields of a struct with ids below 8 that are booleans or non-negative `i32`s.
#[derive(Clone, Copy, Default)]
struct ScalarFields([Option<u32>; 8]);

impl ScalarFields {
    fn read(reader: &mut Reader) -> Option<Self> {
        let mut fields = Self::default();
        reader.fields(|reader, id, field_kind| fields.read_field(reader, id, field_kind))?;
        Some(fields)
    }

    #[inline]
    fn read_field(&mut self, reader: &mut Reader, id: i64, field_kind: u8) -> Option<()> {
        let field = usize::try_from(id).ok().and_then(|id| self.0.get_mut(id));
        match (field, field_kind) {
            (Some(field), kind::I32) => {
                *field = i32::try_from(reader.int()?).ok().and_then(|value| value.try_into().ok());
            }
            (Some(field), kind::TRUE | kind::FALSE) => {
                *field = Some((field_kind == kind::TRUE).into());
            }
            _ => reader.skip(field_kind)?,
        }
        Some(())
    }

    fn get(&self, id: i64) -> Option<usize> {
        self.0[id as usize].map(|value| value as usize)
    }
}

impl Header {
    /// Returns the header at the start of `bytes` and its length, or `None` if it is truncated or
    /// malformed.
    pub fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        let mut reader = Reader(bytes);
        let mut fields = ScalarFields::default();
        let mut checksum = 0;
        let mut data = ScalarFields::default();
        let mut dictionary = ScalarFields::default();
        let mut data_v2 = ScalarFields::default();
        reader.fields(|reader, id, field_kind| {
            match (id, field_kind) {
                (page_header::CRC, kind::I32) => checksum = reader.int()? as u32,
                (page_header::DATA_PAGE_HEADER, kind::STRUCT) => data = ScalarFields::read(reader)?,
                (page_header::DICTIONARY_PAGE_HEADER, kind::STRUCT) => {
                    dictionary = ScalarFields::read(reader)?;
                }
                (page_header::DATA_PAGE_HEADER_V2, kind::STRUCT) => {
                    data_v2 = ScalarFields::read(reader)?;
                }
                _ => fields.read_field(reader, id, field_kind)?,
            }
            Some(())
        })?;
        let (kind, entry_count, encoding) = match fields.get(page_header::TYPE)? {
            page_type::DATA => {
                use data_page_header::*;
                let kind = Kind::DataV1 {
                    repetition_encoding: data
                        .get(REPETITION_LEVEL_ENCODING)
                        .unwrap_or(encoding::RLE),
                    definition_encoding: data
                        .get(DEFINITION_LEVEL_ENCODING)
                        .unwrap_or(encoding::RLE),
                };
                (kind, data.get(NUM_VALUES)?, data.get(ENCODING)?)
            }
            page_type::DICTIONARY => {
                use data_page_header::*;
                (Kind::Dictionary, dictionary.get(NUM_VALUES)?, dictionary.get(ENCODING)?)
            }
            page_type::DATA_V2 => {
                use data_page_header_v2::*;
                let kind = Kind::DataV2 {
                    repetition_bytes: data_v2.get(REPETITION_LEVELS_BYTE_LENGTH)?,
                    definition_bytes: data_v2.get(DEFINITION_LEVELS_BYTE_LENGTH)?,
                    is_compressed: data_v2.get(IS_COMPRESSED) != Some(0),
                };
                (kind, data_v2.get(NUM_VALUES)?, data_v2.get(ENCODING)?)
            }
            _ => (Kind::Other, 0, 0),
        };
        let header = Self {
            kind,
            uncompressed_bytes: fields.get(page_header::UNCOMPRESSED_PAGE_SIZE)?,
            compressed_bytes: fields.get(page_header::COMPRESSED_PAGE_SIZE)?,
            // Parquet.jl writes 0 for every page, without computing a checksum.
            checksum: (checksum != 0).then_some(checksum),
            entry_count,
            encoding,
        };
        Some((header, bytes.len() - reader.0.len()))
    }

    /// Whether it is a data page that is not empty.
    pub fn has_entries(&self) -> bool {
        !matches!(self.kind, Kind::Dictionary | Kind::Other) && self.entry_count > 0
    }

    pub fn is_coded(&self) -> bool {
        matches!(self.encoding, encoding::PLAIN_DICTIONARY | encoding::RLE_DICTIONARY)
    }
}
