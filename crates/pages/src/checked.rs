//! A chunk's pages for the `parquet` crate's decoders, which allocate for whatever a page claims.

use bytes::Bytes;
use parqtune_dataset::Source;
use parquet::basic::{ConvertedType, Encoding, Type as Physical};
use parquet::column::page::{Page as ParquetPage, PageMetadata, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescriptor;

use crate::header::{Header, Kind, encoding};
use crate::page::take_levels;
use crate::{Chunk, Located, Page, Plain, Result, Values};

/// A [`PageReader`] whose pages have passed the limits and checks of a [`Chunk`]. Pages that
/// the `parquet` crate would refuse, or decode without limits, are converted to PLAIN.
#[derive(Debug)]
pub struct CheckedPages {
    chunk: Chunk,
    peeked: Option<Located>,
    has_dictionary: bool,
}

impl CheckedPages {
    /// A reader that has read nothing yet.
    ///
    /// # Errors
    ///
    /// If the chunk is not within the file.
    pub fn new(source: &Source, chunk: &ColumnChunkMetaData) -> Result<Self> {
        Ok(Self { chunk: Chunk::new(source, chunk)?, peeked: None, has_dictionary: false })
    }

    fn locate(&mut self) -> Result<Option<Located>> {
        if let Some(page) = self.peeked.take() {
            return Ok(Some(page));
        }
        let page = self
            .chunk
            .next_where(|header| header.has_entries() || header.kind == Kind::Dictionary)?;
        self.has_dictionary |=
            page.as_ref().is_some_and(|page| page.header.kind == Kind::Dictionary);
        Ok(page)
    }

    fn load(&self, page: &Located) -> Result<ParquetPage> {
        let header = &page.header;
        let column = &*self.chunk.column;
        let body = self.chunk.decompress(page)?;
        let num_values = header.entry_count as u32;
        let level_encoding = |number: usize| match number {
            encoding::BIT_PACKED => encoding::named(number),
            _ => Ok(Encoding::RLE),
        };
        match header.kind {
            Kind::DataV1 { repetition_encoding, definition_encoding } => {
                let DataBody { buf, encoding, .. } = self.convert_values(header, body)?;
                Ok(ParquetPage::DataPage {
                    buf,
                    num_values,
                    encoding,
                    def_level_encoding: level_encoding(definition_encoding)?,
                    rep_level_encoding: level_encoding(repetition_encoding)?,
                    statistics: None,
                })
            }
            Kind::DataV2 { repetition_bytes, definition_bytes, .. } => {
                let DataBody { buf, encoding, null_count } = self.convert_values(header, body)?;
                Ok(ParquetPage::DataPageV2 {
                    buf,
                    num_values,
                    encoding,
                    num_nulls: null_count.unwrap_or(0) as u32,
                    num_rows: num_values,
                    def_levels_byte_len: definition_bytes as u32,
                    rep_levels_byte_len: repetition_bytes as u32,
                    is_compressed: false,
                    statistics: None,
                })
            }
            Kind::Dictionary | Kind::Other => {
                let values = Plain::parse(body, header.entry_count, column)?;
                let mut buf = values.data().clone();
                if has_variable_length_decimals(column)
                    || column.physical_type() == Physical::BOOLEAN
                {
                    let mut converted = Vec::new();
                    append_plain(&values, column, &mut converted);
                    buf = converted.into();
                }
                let encoding = Encoding::PLAIN;
                Ok(ParquetPage::DictionaryPage { buf, num_values, encoding, is_sorted: false })
            }
        }
    }

    /// Converts the values in the `body` of a data page to PLAIN, if the `parquet` crate needs that.
    fn convert_values(&self, header: &Header, body: Bytes) -> Result<DataBody> {
        let column = &*self.chunk.column;
        let mut values = body.clone();
        take_levels(header, &mut values, column)?;
        let needs_conversion = if header.is_coded() {
            // A page of nulls may lack its bit width, and its chunk may lack a dictionary.
            values.is_empty() || !self.has_dictionary
        } else {
            // It refuses padding after fixed-length values, which INT96 values are read as.
            header.encoding != encoding::PLAIN
                || has_variable_length_decimals(column)
                || matches!(
                    column.physical_type(),
                    Physical::FIXED_LEN_BYTE_ARRAY | Physical::INT96
                )
        };
        if needs_conversion
            && let Values::Plain(plain) = Page::parse(header, body.clone(), column)?.values
        {
            let mut converted = body[..body.len() - values.len()].to_vec();
            append_plain(&plain, column, &mut converted);
            let null_count = Some(header.entry_count - plain.count());
            return Ok(DataBody { buf: converted.into(), encoding: Encoding::PLAIN, null_count });
        }
        Ok(DataBody { buf: body, encoding: encoding::named(header.encoding)?, null_count: None })
    }
}

/// The levels and values of a data page.
struct DataBody {
    buf: Bytes,
    encoding: Encoding,
    /// Known if the values were converted. For other pages the reader needs only a lower limit.
    null_count: Option<usize>,
}

fn has_variable_length_decimals(column: &ColumnDescriptor) -> bool {
    column.physical_type() == Physical::BYTE_ARRAY
        && column.converted_type() == ConvertedType::DECIMAL
}

/// Appends `values` in the PLAIN encoding.
fn append_plain(values: &Plain, column: &ColumnDescriptor, out: &mut Vec<u8>) {
    if column.physical_type() == Physical::BOOLEAN {
        let pack = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, bit| bits << 1 | bit);
        out.extend(values.data().chunks(8).map(pack));
    } else if has_variable_length_decimals(column) {
        for index in 0..values.count() {
            let value = shorten_decimal(values.get(index));
            out.extend((value.len() as u32).to_le_bytes());
            out.extend_from_slice(value);
        }
    } else {
        out.extend_from_slice(values.data());
    }
}

/// Returns the shortest non-empty form of a decimal. The `parquet` crate cannot decode an empty
/// one, which is zero, or one with more sign bytes than its Arrow type holds.
fn shorten_decimal(mut value: &[u8]) -> &[u8] {
    while let [0x00, 0x00..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = value {
        value = &value[1..];
    }
    if value.is_empty() { &[0] } else { value }
}

impl Iterator for CheckedPages {
    type Item = ParquetResult<ParquetPage>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> ParquetResult<Option<ParquetPage>> {
        Ok(self.locate()?.map(|page| self.load(&page)).transpose()?)
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.peeked = self.locate()?;
        Ok(self.peeked.as_ref().map(|Located { header, .. }| PageMetadata {
            // Declared row counts can be wrong, so the reader must count rows from the levels.
            num_rows: None,
            num_levels: header.has_entries().then_some(header.entry_count),
            is_dict: header.kind == Kind::Dictionary,
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        Ok(self.locate().map(drop)?)
    }

    /// Some writers split rows between pages of either version.
    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        Ok(self.peek_next_page()?.is_none())
    }
}
