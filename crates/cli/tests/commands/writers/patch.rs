//! Writes a file with the `parquet` crate, and edits the Thrift of its footer, pages and indexes.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use arrow_array::{ArrayRef, RecordBatch};
use parqtune_dataset::thrift::{Reader, kind, push_binary, push_int, push_struct, push_varint};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::properties::WriterPropertiesBuilder;

/// Field ids from parquet.thrift.
pub mod id {
    // FileMetaData
    pub const SCHEMA: usize = 2;
    pub const ROW_GROUPS: usize = 4;
    pub const KEY_VALUE_METADATA: usize = 5;
    pub const CREATED_BY: usize = 6;
    pub const COLUMN_ORDERS: usize = 7;
    // SchemaElement
    pub const REPETITION: usize = 3;
    pub const NAME: usize = 4;
    pub const CONVERTED_TYPE: usize = 6;
    pub const SCALE: usize = 7;
    pub const PRECISION: usize = 8;
    pub const LOGICAL_TYPE: usize = 10;
    // RowGroup and ColumnChunk
    pub const COLUMNS: usize = 1;
    pub const FILE_PATH: usize = 1;
    pub const META_DATA: usize = 3;
    pub const COLUMN_INDEX_OFFSET: usize = 6;
    pub const COLUMN_INDEX_LENGTH: usize = 7;
    // ColumnMetaData
    pub const ENCODINGS: usize = 2;
    pub const CODEC: usize = 4;
    pub const NUM_VALUES: usize = 5;
    pub const COMPRESSED_SIZE: usize = 7;
    pub const DATA_PAGE_OFFSET: usize = 9;
    pub const DICTIONARY_PAGE_OFFSET: usize = 11;
    pub const STATISTICS: usize = 12;
    pub const ENCODING_STATS: usize = 13;
    pub const BLOOM_FILTER_OFFSET: usize = 14;
    pub const BLOOM_FILTER_LENGTH: usize = 15;
    // Statistics
    pub const NULL_COUNT: usize = 3;
    pub const MAX_VALUE: usize = 5;
    pub const MIN_VALUE: usize = 6;
    // ColumnIndex
    pub const NULL_PAGES: usize = 1;
    pub const MIN_VALUES: usize = 2;
    pub const MAX_VALUES: usize = 3;
    pub const NULL_COUNTS: usize = 5;
    // PageHeader
    pub const UNCOMPRESSED_PAGE_SIZE: usize = 2;
    pub const COMPRESSED_PAGE_SIZE: usize = 3;
    pub const CRC: usize = 4;
    pub const DATA_PAGE_HEADER: usize = 5;
    pub const DATA_PAGE_HEADER_V2: usize = 8;
}

/// A Thrift value. Indexing takes a struct's field id or a list's position.
#[derive(Clone, Debug)]
pub enum Thrift {
    I32(i64),
    I64(i64),
    Binary(Vec<u8>),
    List(u8, Vec<Thrift>),
    Struct(BTreeMap<usize, Thrift>),
    /// Any other type, and its encoding.
    Raw(u8, Vec<u8>),
}

impl Thrift {
    pub fn from_fields(fields: impl IntoIterator<Item = (usize, Thrift)>) -> Self {
        Self::Struct(fields.into_iter().collect())
    }

    /// A union whose member `id` is an empty struct.
    pub fn from_member(id: usize) -> Self {
        Self::from_fields([(id, Self::from_fields([]))])
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::Binary(bytes.to_vec())
    }

    fn read(reader: &mut Reader, value_kind: u8) -> Option<Self> {
        Some(match value_kind {
            kind::I32 => Self::I32(reader.int()?),
            kind::I64 => Self::I64(reader.int()?),
            kind::BINARY => Self::from_bytes(reader.binary()?),
            kind::LIST => {
                let item_kind = reader.0.first()? & 0xf;
                let mut items = Vec::new();
                reader
                    .items(|reader, kind| Self::read(reader, kind).map(|item| items.push(item)))?;
                Self::List(item_kind, items)
            }
            kind::STRUCT => {
                let mut fields = BTreeMap::new();
                reader.fields(|reader, id, kind| {
                    fields.insert(id as usize, Self::read(reader, kind)?);
                    Some(())
                })?;
                Self::Struct(fields)
            }
            other => Self::Raw(other, reader.raw(other)?.to_vec()),
        })
    }

    /// Returns the value's type and encoding.
    fn encode(&self) -> (u8, Vec<u8>) {
        let mut out = Vec::new();
        let value_kind = match self {
            Self::I32(value) | Self::I64(value) => {
                push_int(&mut out, *value);
                if matches!(self, Self::I32(_)) { kind::I32 } else { kind::I64 }
            }
            Self::Binary(bytes) => {
                push_binary(&mut out, bytes);
                kind::BINARY
            }
            Self::List(item_kind, items) => {
                out.push(0xf0 | item_kind);
                push_varint(&mut out, items.len() as u64);
                out.extend(items.iter().flat_map(|item| item.encode().1));
                kind::LIST
            }
            Self::Struct(fields) => {
                push_struct(&mut out, |out| {
                    for (&id, value) in fields {
                        let (kind, encoded) = value.encode();
                        out.raw(id as i64, kind, &encoded);
                    }
                });
                kind::STRUCT
            }
            Self::Raw(kind, encoded) => return (*kind, encoded.clone()),
        };
        (value_kind, out)
    }

    pub fn as_usize(&self) -> usize {
        let (Self::I32(value) | Self::I64(value)) = self else { panic!("{self:?}") };
        *value as usize
    }

    pub fn items_mut(&mut self) -> &mut Vec<Thrift> {
        let Self::List(_, items) = self else { panic!("{self:?}") };
        items
    }

    pub fn remove(&mut self, id: usize) -> Option<Thrift> {
        let Self::Struct(fields) = self else { panic!("{self:?}") };
        fields.remove(&id)
    }
}

impl Index<usize> for Thrift {
    type Output = Self;

    fn index(&self, index: usize) -> &Self {
        match self {
            Self::Struct(fields) => &fields[&index],
            Self::List(_, items) => &items[index],
            other => panic!("{other:?}"),
        }
    }
}

/// A missing field is inserted.
impl IndexMut<usize> for Thrift {
    fn index_mut(&mut self, index: usize) -> &mut Self {
        match self {
            Self::Struct(fields) => fields.entry(index).or_insert(Self::I32(0)),
            Self::List(_, items) => &mut items[index],
            other => panic!("{other:?}"),
        }
    }
}

pub struct Page {
    pub header: Thrift,
    pub body: Vec<u8>,
}

/// An uncompressed file with one row group and no embedded Arrow schema. Its columns are `k`, which
/// numbers the rows, and `x`, which has one leaf unless it is a map.
pub struct PatchedFile {
    /// The bytes before the footer.
    pub data: Vec<u8>,
    pub footer: Thrift,
}

impl PatchedFile {
    pub fn new(x: ArrayRef, properties: WriterPropertiesBuilder) -> Self {
        let k = std::sync::Arc::new(arrow_array::Int32Array::from_iter_values(0..x.len() as i32));
        let batch = RecordBatch::try_from_iter([("k", k as ArrayRef), ("x", x)]).unwrap();
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let mut writer =
            ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
        writer.write(&batch).unwrap();
        let mut data = writer.into_inner().unwrap();
        let tail = data.split_off(data.len() - 8);
        let footer_len = u32::from_le_bytes(*tail.first_chunk().unwrap()) as usize;
        let footer = data.split_off(data.len() - footer_len);
        Self { data, footer: Thrift::read(&mut Reader(&footer), kind::STRUCT).unwrap() }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let footer = self.footer.encode().1;
        [&self.data, &footer, &(footer.len() as u32).to_le_bytes()[..], b"PAR1"].concat()
    }

    /// Returns the last schema element, which is the leaf of `x`.
    pub fn leaf_mut(&mut self) -> &mut Thrift {
        self.footer[id::SCHEMA].items_mut().last_mut().unwrap()
    }

    pub fn chunk_mut(&mut self) -> &mut Thrift {
        &mut self.footer[id::ROW_GROUPS][0][id::COLUMNS][1]
    }

    pub fn metadata_mut(&mut self) -> &mut Thrift {
        &mut self.chunk_mut()[id::META_DATA]
    }

    /// Appends an edited copy of the column index of `x`, and points the footer to it.
    pub fn edit_column_index(&mut self, edit: impl FnOnce(&mut Thrift)) {
        let offset = self.chunk_mut()[id::COLUMN_INDEX_OFFSET].as_usize();
        let mut index = Thrift::read(&mut Reader(&self.data[offset..]), kind::STRUCT).unwrap();
        edit(&mut index);
        let encoded = index.encode().1;
        self.chunk_mut()[id::COLUMN_INDEX_OFFSET] = Thrift::I64(self.data.len() as i64);
        self.chunk_mut()[id::COLUMN_INDEX_LENGTH] = Thrift::I32(encoded.len() as i64);
        self.data.extend(encoded);
    }

    /// Appends an edited copy of the pages of `x`, and points the footer to it, with no page index.
    pub fn edit_pages(&mut self, edit: impl FnOnce(&mut Vec<Page>)) {
        let metadata = self.metadata_mut();
        let start = match metadata.remove(id::DICTIONARY_PAGE_OFFSET) {
            Some(offset) => offset.as_usize(),
            None => metadata[id::DATA_PAGE_OFFSET].as_usize(),
        };
        let size = metadata[id::COMPRESSED_SIZE].as_usize();
        let mut reader = Reader(&self.data[start..start + size]);
        let mut pages = Vec::new();
        while !reader.0.is_empty() {
            let header = Thrift::read(&mut reader, kind::STRUCT).unwrap();
            let body = reader.0.split_off(..header[id::COMPRESSED_PAGE_SIZE].as_usize()).unwrap();
            pages.push(Page { header, body: body.to_vec() });
        }
        edit(&mut pages);

        let start = self.data.len() as i64;
        for Page { mut header, body } in pages {
            header[id::UNCOMPRESSED_PAGE_SIZE] = Thrift::I32(body.len() as i64);
            header[id::COMPRESSED_PAGE_SIZE] = Thrift::I32(body.len() as i64);
            self.data.extend(header.encode().1);
            self.data.extend(body);
        }
        self.metadata_mut()[id::DATA_PAGE_OFFSET] = Thrift::I64(start);
        self.metadata_mut()[id::COMPRESSED_SIZE] = Thrift::I64(self.data.len() as i64 - start);
        for page_index_field in id::META_DATA + 1..=id::COLUMN_INDEX_LENGTH {
            self.chunk_mut().remove(page_index_field);
        }
    }
}
