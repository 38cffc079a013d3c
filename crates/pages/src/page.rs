//! One data page, decompressed and still encoded.

use arrow_buffer::BooleanBuffer;
use bytes::Bytes;
use parquet::schema::types::ColumnDescriptor;

use crate::decode::decode_values;
use crate::header::{Header, Kind, encoding};
use crate::{Plain, Result, Runs, damaged};

/// A page's values, without nulls.
#[derive(Clone, Debug)]
pub enum Values {
    /// The values themselves.
    Plain(Plain),
    /// Indexes into the chunk's dictionary. They are not checked against its size.
    Codes(Runs),
}

/// One data page. An entry is a value, a null or an empty list; in a flat column, it is a row.
#[derive(Clone, Debug)]
pub struct Page {
    /// The number of entries.
    pub entry_count: usize,
    /// The number of entries that have a value.
    pub value_count: usize,
    /// Each entry's repetition level, if the column is repeated.
    pub repetitions: Option<Runs>,
    /// Each entry's definition level, unless all entries have a value.
    pub definitions: Option<Runs>,
    /// Which entries have a value, unless all do.
    pub validity: Option<BooleanBuffer>,
    /// The values.
    pub values: Values,
    /// The memory that the page holds.
    pub size_bytes: usize,
}

/// Removes the first `len` bytes from `body`, and returns them.
fn take(body: &mut Bytes, len: usize) -> Result<Bytes> {
    if len > body.len() {
        return Err(damaged("a page's levels are longer than the page"));
    }
    Ok(body.split_to(len))
}

/// How one kind of levels is laid out.
enum Framing {
    /// Runs, with this length in the page header.
    Sized(usize),
    /// This encoding, with no length in the page header.
    Encoded(usize),
}

/// The repetition or definition levels of a page, not yet indexed.
pub(crate) struct EncodedLevels {
    data: Bytes,
    bit_width: usize,
    is_bit_packed: bool,
}

impl EncodedLevels {
    /// Removes the levels of `entry_count` entries from the start of `body`.
    fn take(
        body: &mut Bytes,
        framing: Framing,
        max_level: i16,
        entry_count: usize,
    ) -> Result<Self> {
        let bit_width = (i16::BITS - max_level.leading_zeros()) as usize;
        let is_bit_packed = matches!(framing, Framing::Encoded(encoding::BIT_PACKED));
        let len = match framing {
            Framing::Sized(len) => len,
            Framing::Encoded(_) if bit_width == 0 => 0,
            Framing::Encoded(_) if is_bit_packed => (entry_count * bit_width).div_ceil(8),
            // Levels have no third encoding, so other readers take any other number for RLE.
            Framing::Encoded(_) => {
                u32::from_le_bytes(take(body, 4)?[..].try_into().expect("four bytes")) as usize
            }
        };
        Ok(Self { data: take(body, len)?, bit_width, is_bit_packed })
    }

    /// Returns `None` if the column has no such levels.
    fn parse(self, entry_count: usize) -> Result<Option<Runs>> {
        if self.bit_width == 0 {
            Ok(None)
        } else if self.is_bit_packed {
            Ok(Some(Runs::of_bit_packed(&self.data, self.bit_width, entry_count)))
        } else {
            Runs::parse(self.data, self.bit_width, entry_count).map(Some)
        }
    }
}

/// Removes the repetition and the definition levels from `body`, which leaves the values.
pub(crate) fn take_levels(
    header: &Header,
    body: &mut Bytes,
    column: &ColumnDescriptor,
) -> Result<(EncodedLevels, EncodedLevels)> {
    let (repetitions, definitions) = match header.kind {
        Kind::DataV1 { repetition_encoding, definition_encoding } => {
            (Framing::Encoded(repetition_encoding), Framing::Encoded(definition_encoding))
        }
        Kind::DataV2 { repetition_bytes, definition_bytes, .. } => {
            (Framing::Sized(repetition_bytes), Framing::Sized(definition_bytes))
        }
        Kind::Dictionary | Kind::Other => unreachable!("only data pages have levels"),
    };
    Ok((
        EncodedLevels::take(body, repetitions, column.max_rep_level(), header.entry_count)?,
        EncodedLevels::take(body, definitions, column.max_def_level(), header.entry_count)?,
    ))
}

impl Page {
    pub(crate) fn parse(
        header: &Header,
        mut body: Bytes,
        column: &ColumnDescriptor,
    ) -> Result<Self> {
        let size_bytes = body.len();
        let entry_count = header.entry_count;
        let (repetitions, definitions) = take_levels(header, &mut body, column)?;
        let repetitions = repetitions.parse(entry_count)?;
        let definitions = definitions.parse(entry_count)?;
        let defined = column.max_def_level() as u32;
        let validity = definitions
            .as_ref()
            .filter(|runs| runs.constant() != Some(defined))
            .map(|runs| runs.equal_to(defined, entry_count));
        let value_count = validity.as_ref().map_or(entry_count, BooleanBuffer::count_set_bits);
        let (definitions, validity) =
            if value_count == entry_count { (None, None) } else { (definitions, validity) };

        let values = match header.encoding {
            _ if value_count == 0 => Values::Plain(Plain::parse(Bytes::new(), 0, column)?),
            encoding::PLAIN => Values::Plain(Plain::parse(body, value_count, column)?),
            _ if header.is_coded() => {
                let width = take(&mut body, 1)?[0];
                Values::Codes(Runs::parse(body, width.into(), value_count)?)
            }
            other => {
                Values::Plain(decode_values(body, encoding::named(other)?, value_count, column)?)
            }
        };
        Ok(Self {
            entry_count,
            value_count,
            repetitions,
            definitions,
            validity,
            values,
            size_bytes,
        })
    }
}
