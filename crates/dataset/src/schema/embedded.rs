//! Decodes the `ARROW:schema` value field by field, and encodes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_ipc as ipc;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, Metadata, Schema, TimeUnit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parquet::arrow::encode_arrow_schema;

use super::flatbuffer::Table;

/// Fields are decoded recursively. A footer cannot nest deeper than this either.
const MAX_DEPTH: usize = 200;

/// Tables may share children and strings, so a small message can describe an exponentially large
/// schema. Decoding stops at this multiple of the message's size.
const MAX_EXPANSION: usize = 64;

/// What a table counts against that limit, apart from its strings.
const TABLE_BYTES: usize = 64;

/// The Arrow schema that a writer stored under the `ARROW:schema` key.
#[derive(Clone, Debug, PartialEq)]
pub struct EmbeddedSchema {
    /// The schema as written, with its metadata. A field of an unknown type is [`DataType::Null`].
    pub schema: Schema,
    /// The schema's metadata values that are not UTF-8, such as pickles, by key.
    pub binary_metadata: BTreeMap<String, Vec<u8>>,
    /// False if a type is unknown, or other metadata was left out because it is not UTF-8.
    pub is_complete: bool,
}

impl EmbeddedSchema {
    /// Decodes the key's value. Returns `None` if it is not an IPC schema message in Base64.
    pub fn decode(base64_value: &[u8]) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(base64_value).ok()?;
        match bytes.as_slice() {
            [0xff, 0xff, 0xff, 0xff, _, _, _, _, message @ ..] => Self::decode_message(message),
            // Before Arrow 0.15 the length had no continuation marker before it.
            _ => Self::decode_message(&bytes).or_else(|| Self::decode_message(bytes.get(4..)?)),
        }
    }

    fn decode_message(bytes: &[u8]) -> Option<Self> {
        let message = Table::from_root(bytes)?;
        if message.read_u8(ipc::Message::VT_HEADER_TYPE)? != ipc::MessageHeader::Schema.0 {
            return None;
        }
        let table = message.read_table(ipc::Message::VT_HEADER)?;
        let mut decoder =
            Decoder { available_bytes: MAX_EXPANSION * bytes.len(), is_complete: true };
        let fields = decoder.decode_fields(table, ipc::Schema::VT_FIELDS, 0)?;
        let mut binary_metadata = BTreeMap::new();
        let metadata = decoder.decode_metadata(
            table,
            ipc::Schema::VT_CUSTOM_METADATA,
            Some(&mut binary_metadata),
        )?;
        let schema = Schema::new_with_metadata(fields, metadata);
        Some(Self { schema, binary_metadata, is_complete: decoder.is_complete })
    }

    /// Returns the key's value. Arrow's encoder takes only UTF-8, so each binary value is encoded
    /// as a placeholder of its length, which is then overwritten.
    pub fn encode(&self) -> String {
        /// The continuation marker and the length that precede the message.
        const PREFIX_BYTES: usize = 8;
        let mut schema = self.schema.clone();
        for (key, value) in &self.binary_metadata {
            schema.metadata.insert(key, " ".repeat(value.len()));
        }
        let mut bytes = BASE64_STANDARD.decode(encode_arrow_schema(&schema)).expect("it is Base64");
        let entries = Table::from_root(&bytes[PREFIX_BYTES..]).and_then(|message| {
            message
                .read_table(ipc::Message::VT_HEADER)?
                .read_tables(ipc::Schema::VT_CUSTOM_METADATA)
        });
        let mut replacements = Vec::new();
        for entry in entries.into_iter().flatten() {
            let key = entry.read_bytes(ipc::KeyValue::VT_KEY).and_then(|k| str::from_utf8(k).ok());
            if let Some(value) = key.and_then(|key| self.binary_metadata.get(key))
                && let Some(placeholder) = entry.read_bytes(ipc::KeyValue::VT_VALUE)
            {
                replacements.push((placeholder.as_ptr().addr() - bytes.as_ptr().addr(), value));
            }
        }
        assert_eq!(replacements.len(), self.binary_metadata.len(), "each has a placeholder");
        for (offset, value) in replacements {
            bytes[offset..offset + value.len()].copy_from_slice(value);
        }
        BASE64_STANDARD.encode(bytes)
    }
}

struct Decoder {
    available_bytes: usize,
    is_complete: bool,
}

impl Decoder {
    fn reserve_bytes(&mut self, byte_count: usize) -> Option<()> {
        self.available_bytes = self.available_bytes.checked_sub(byte_count)?;
        Some(())
    }

    fn decode_fields(&mut self, parent: Table, slot: u16, depth: usize) -> Option<Vec<FieldRef>> {
        if depth > MAX_DEPTH {
            return None;
        }
        let tables = parent.read_tables(slot)?;
        let mut fields = Vec::with_capacity(tables.len());
        for table in tables {
            fields.push(Arc::new(self.decode_field(table, depth)?));
        }
        Some(fields)
    }

    fn decode_field(&mut self, table: Table, depth: usize) -> Option<Field> {
        let name = table.read_bytes(ipc::Field::VT_NAME).unwrap_or_default();
        self.reserve_bytes(TABLE_BYTES + name.len())?;
        let children = self.decode_fields(table, ipc::Field::VT_CHILDREN, depth + 1)?;
        let dictionary = table.read_table(ipc::Field::VT_DICTIONARY);
        let mut data_type = decode_type(table, children);
        if let Some(DataType::Timestamp(_, Some(zone))) = &data_type {
            self.reserve_bytes(zone.len())?;
        }
        if let Some(dictionary) = dictionary {
            data_type = data_type.and_then(|values| decode_dictionary_type(dictionary, values));
        }
        self.is_complete &= data_type.is_some();
        let is_ordered =
            dictionary.is_some_and(|table| table.read_bool(ipc::DictionaryEncoding::VT_ISORDERED));
        let field = Field::new(
            String::from_utf8_lossy(name),
            data_type.unwrap_or(DataType::Null),
            table.read_bool(ipc::Field::VT_NULLABLE),
        );
        let metadata = self.decode_metadata(table, ipc::Field::VT_CUSTOM_METADATA, None)?;
        Some(field.with_dict_is_ordered(is_ordered).with_metadata(metadata))
    }

    /// Values that are not UTF-8 go to `binary_metadata`, if there is one.
    fn decode_metadata(
        &mut self,
        parent: Table,
        slot: u16,
        mut binary_metadata: Option<&mut BTreeMap<String, Vec<u8>>>,
    ) -> Option<Metadata> {
        let mut metadata = Metadata::default();
        let mut lacks_extension_parameters = false;
        for entry in parent.read_tables(slot)? {
            let key = entry.read_bytes(ipc::KeyValue::VT_KEY).unwrap_or_default();
            let value = entry.read_bytes(ipc::KeyValue::VT_VALUE).unwrap_or_default();
            self.reserve_bytes(TABLE_BYTES + key.len() + value.len())?;
            if let (Ok(key), Ok(value)) = (str::from_utf8(key), str::from_utf8(value)) {
                metadata.insert(key, value);
            } else if let (Ok(key), Some(binary)) = (str::from_utf8(key), &mut binary_metadata) {
                binary.insert(key.to_owned(), value.to_vec());
            } else {
                self.is_complete = false;
                lacks_extension_parameters |= key == EXTENSION_TYPE_METADATA_KEY.as_bytes();
            }
        }
        if lacks_extension_parameters {
            metadata.remove(EXTENSION_TYPE_NAME_KEY);
        }
        Some(metadata)
    }
}

fn decode_dictionary_type(dictionary: Table, value_type: DataType) -> Option<DataType> {
    let index_type = match dictionary.read_table(ipc::DictionaryEncoding::VT_INDEXTYPE) {
        Some(integer) => decode_integer_type(integer)?,
        None => DataType::Int32,
    };
    Some(DataType::Dictionary(Box::new(index_type), Box::new(value_type)))
}

/// Returns `None` for a type or a parameter that is unknown. Parquet cannot store a union.
fn decode_type(field: Table, children: Vec<FieldRef>) -> Option<DataType> {
    let type_id = ipc::Type(field.read_u8(ipc::Field::VT_TYPE_TYPE)?);
    let parameters = || field.read_table(ipc::Field::VT_TYPE_);
    Some(match (type_id, children.as_slice()) {
        (ipc::Type::Null, _) => DataType::Null,
        (ipc::Type::Bool, _) => DataType::Boolean,
        (ipc::Type::Binary, _) => DataType::Binary,
        (ipc::Type::LargeBinary, _) => DataType::LargeBinary,
        (ipc::Type::BinaryView, _) => DataType::BinaryView,
        (ipc::Type::Utf8, _) => DataType::Utf8,
        (ipc::Type::LargeUtf8, _) => DataType::LargeUtf8,
        (ipc::Type::Utf8View, _) => DataType::Utf8View,
        (ipc::Type::Int, _) => decode_integer_type(parameters()?)?,
        (ipc::Type::FloatingPoint, _) => decode_float_type(parameters()?)?,
        (ipc::Type::Decimal, _) => decode_decimal_type(parameters()?)?,
        (ipc::Type::FixedSizeBinary, _) => {
            let width = decode_size(parameters()?, ipc::FixedSizeBinary::VT_BYTEWIDTH)?;
            DataType::FixedSizeBinary(width)
        }
        (ipc::Type::Struct_, _) => DataType::Struct(children.into()),
        (ipc::Type::List, [item]) => DataType::List(item.clone()),
        (ipc::Type::LargeList, [item]) => DataType::LargeList(item.clone()),
        (ipc::Type::ListView, [item]) => DataType::ListView(item.clone()),
        (ipc::Type::LargeListView, [item]) => DataType::LargeListView(item.clone()),
        (ipc::Type::FixedSizeList, [item]) => {
            let size = decode_size(parameters()?, ipc::FixedSizeList::VT_LISTSIZE)?;
            DataType::FixedSizeList(item.clone(), size)
        }
        (ipc::Type::Map, [entries]) => {
            DataType::Map(entries.clone(), parameters()?.read_bool(ipc::Map::VT_KEYSSORTED))
        }
        (ipc::Type::RunEndEncoded, [run_ends, values]) => {
            DataType::RunEndEncoded(run_ends.clone(), values.clone())
        }
        _ => decode_temporal_type(type_id, parameters()?)?,
    })
}

fn decode_size(parameters: Table, slot: u16) -> Option<i32> {
    let size = parameters.read_i32(slot).unwrap_or(0);
    (size >= 0).then_some(size)
}

fn decode_integer_type(parameters: Table) -> Option<DataType> {
    let bit_width = parameters.read_i32(ipc::Int::VT_BITWIDTH)?;
    Some(match (bit_width, parameters.read_bool(ipc::Int::VT_IS_SIGNED)) {
        (8, true) => DataType::Int8,
        (16, true) => DataType::Int16,
        (32, true) => DataType::Int32,
        (64, true) => DataType::Int64,
        (8, false) => DataType::UInt8,
        (16, false) => DataType::UInt16,
        (32, false) => DataType::UInt32,
        (64, false) => DataType::UInt64,
        _ => return None,
    })
}

fn decode_float_type(parameters: Table) -> Option<DataType> {
    let precision = parameters.read_i16(ipc::FloatingPoint::VT_PRECISION);
    match precision.map_or(ipc::Precision::HALF, ipc::Precision) {
        ipc::Precision::HALF => Some(DataType::Float16),
        ipc::Precision::SINGLE => Some(DataType::Float32),
        ipc::Precision::DOUBLE => Some(DataType::Float64),
        _ => None,
    }
}

fn decode_decimal_type(parameters: Table) -> Option<DataType> {
    let precision = parameters.read_i32(ipc::Decimal::VT_PRECISION)?.try_into().ok()?;
    let scale = parameters.read_i32(ipc::Decimal::VT_SCALE).unwrap_or(0).try_into().ok()?;
    match parameters.read_i32(ipc::Decimal::VT_BITWIDTH).unwrap_or(128) {
        32 => Some(DataType::Decimal32(precision, scale)),
        64 => Some(DataType::Decimal64(precision, scale)),
        128 => Some(DataType::Decimal128(precision, scale)),
        256 => Some(DataType::Decimal256(precision, scale)),
        _ => None,
    }
}

fn decode_temporal_type(type_id: ipc::Type, parameters: Table) -> Option<DataType> {
    let read_unit = |slot, default| match parameters.read_i16(slot).map_or(default, ipc::TimeUnit) {
        ipc::TimeUnit::SECOND => Some(TimeUnit::Second),
        ipc::TimeUnit::MILLISECOND => Some(TimeUnit::Millisecond),
        ipc::TimeUnit::MICROSECOND => Some(TimeUnit::Microsecond),
        ipc::TimeUnit::NANOSECOND => Some(TimeUnit::Nanosecond),
        _ => None,
    };
    match type_id {
        ipc::Type::Date => {
            let unit = parameters.read_i16(ipc::Date::VT_UNIT);
            match unit.map_or(ipc::DateUnit::MILLISECOND, ipc::DateUnit) {
                ipc::DateUnit::DAY => Some(DataType::Date32),
                ipc::DateUnit::MILLISECOND => Some(DataType::Date64),
                _ => None,
            }
        }
        ipc::Type::Time => {
            let unit = read_unit(ipc::Time::VT_UNIT, ipc::TimeUnit::MILLISECOND)?;
            match parameters.read_i32(ipc::Time::VT_BITWIDTH).unwrap_or(32) {
                32 if unit <= TimeUnit::Millisecond => Some(DataType::Time32(unit)),
                64 if unit >= TimeUnit::Microsecond => Some(DataType::Time64(unit)),
                _ => None,
            }
        }
        ipc::Type::Timestamp => {
            let unit = read_unit(ipc::Timestamp::VT_UNIT, ipc::TimeUnit::SECOND)?;
            let zone = match parameters.read_bytes(ipc::Timestamp::VT_TIMEZONE) {
                None | Some([]) => None,
                Some(name) => Some(str::from_utf8(name).ok()?.into()),
            };
            Some(DataType::Timestamp(unit, zone))
        }
        ipc::Type::Duration => {
            read_unit(ipc::Duration::VT_UNIT, ipc::TimeUnit::MILLISECOND).map(DataType::Duration)
        }
        ipc::Type::Interval => {
            let unit = parameters.read_i16(ipc::Interval::VT_UNIT);
            let unit = match unit.map_or(ipc::IntervalUnit::YEAR_MONTH, ipc::IntervalUnit) {
                ipc::IntervalUnit::YEAR_MONTH => IntervalUnit::YearMonth,
                ipc::IntervalUnit::DAY_TIME => IntervalUnit::DayTime,
                ipc::IntervalUnit::MONTH_DAY_NANO => IntervalUnit::MonthDayNano,
                _ => return None,
            };
            Some(DataType::Interval(unit))
        }
        _ => None,
    }
}
