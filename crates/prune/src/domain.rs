//! Maps the values of each type to 64-bit keys or to byte strings, in order, so that one kernel
//! serves them all.

use std::borrow::Cow;

use arrow_buffer::i256;
use arrow_schema::DataType;
use parqtune_compare::{FloatOrder, OrderKey};

/// A non-null value of a column, in the unit and scale of the column's type.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A signed integer, a date, a time, a duration, a decimal's digits, or a boolean as 0 or 1.
    Int(i64),
    /// An unsigned integer.
    UInt(u64),
    /// A float of any width.
    Float(f64),
    /// A decimal's digits.
    Decimal(i256),
    /// A string or binary value.
    Bytes(&'a [u8]),
}

/// Values of one column are always comparable. Floats follow SQL's order.
impl PartialOrd for Value<'_> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        match (*self, *other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(&b)),
            (Self::UInt(a), Self::UInt(b)) => Some(a.cmp(&b)),
            (Self::Float(a), Self::Float(b)) => Some(key_of(a).cmp(&key_of(b))),
            (Self::Decimal(a), Self::Decimal(b)) => Some(a.cmp(&b)),
            (Self::Int(a), Self::Decimal(b)) => Some(i256::from(a).cmp(&b)),
            (Self::Decimal(a), Self::Int(b)) => Some(a.cmp(&b.into())),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }
}

impl PartialEq for Value<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            _ => self.partial_cmp(other) == Some(std::cmp::Ordering::Equal),
        }
    }
}

/// How the values of a type are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Signed,
    Unsigned,
    Float,
    /// Decimals of more than 18 digits, as byte strings.
    WideDecimal,
    Bytes,
    /// Values with no order that statistics could state. Only their nullness is known.
    Opaque,
}

/// The key of NaN, which is above that of every other float.
pub(crate) const NAN_KEY: u64 = u64::MAX;

/// The type of a column's values, seen through dictionaries and run ends.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        other => other,
    }
}

#[inline(always)]
pub(crate) fn key_of(value: impl OrderKey) -> u64 {
    value.order_key(FloatOrder::Sql)
}

impl Domain {
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match value_type(data_type) {
            Boolean | Int8 | Int16 | Int32 | Int64 | Date32 | Date64 => Self::Signed,
            Time32(_) | Time64(_) | Timestamp(..) | Duration(_) => Self::Signed,
            Decimal32(..) | Decimal64(..) | Decimal128(..=18, _) | Decimal256(..=18, _) => {
                Self::Signed
            }
            Decimal128(..) | Decimal256(..) => Self::WideDecimal,
            UInt8 | UInt16 | UInt32 | UInt64 => Self::Unsigned,
            Float16 | Float32 | Float64 => Self::Float,
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView
            | FixedSizeBinary(_) => Self::Bytes,
            _ => Self::Opaque,
        }
    }

    pub fn is_bytes(self) -> bool {
        matches!(self, Self::Bytes | Self::WideDecimal)
    }

    /// `None` if this domain has no keys, or the value is not of it.
    #[inline(always)]
    pub fn key(self, value: Value) -> Option<u64> {
        match (self, value) {
            (Self::Signed, Value::Int(value)) => Some(key_of(value)),
            (Self::Signed, Value::Decimal(value)) => {
                i64::try_from(value.to_i128()?).ok().map(key_of)
            }
            (Self::Unsigned, Value::UInt(value)) => Some(value),
            (Self::Float, Value::Float(value)) => Some(key_of(value)),
            _ => None,
        }
    }

    /// The least value whose key is not below `key`.
    pub fn value_of_key(self, key: u64) -> Value<'static> {
        match self {
            Self::Unsigned => Value::UInt(key),
            Self::Float if key > key_of(f64::INFINITY) => Value::Float(f64::NAN),
            Self::Float => {
                Value::Float(f64::from_bits(if key >> 63 == 1 { key ^ (1 << 63) } else { !key }))
            }
            _ => Value::Int((key ^ (1 << 63)).cast_signed()),
        }
    }

    pub fn value_of_bytes(self, bytes: &[u8]) -> Value<'_> {
        match (self, bytes) {
            (Self::WideDecimal, [sign, significant @ ..]) => {
                let mut whole = [if *sign < 0x80 { 0xff } else { 0 }; 32];
                whole[32 - significant.len()..].copy_from_slice(significant);
                Value::Decimal(i256::from_be_bytes(whole))
            }
            _ => Value::Bytes(bytes),
        }
    }

    /// `None` if this domain has no byte strings, or the value is not of it.
    #[inline]
    pub fn bytes(self, value: Value<'_>) -> Option<Cow<'_, [u8]>> {
        match (self, value) {
            (Self::Bytes, Value::Bytes(bytes)) => Some(bytes.into()),
            (Self::WideDecimal, Value::Decimal(value)) => Some(decimal_bytes(value).into()),
            (Self::WideDecimal, Value::Int(value)) => Some(decimal_bytes(value.into()).into()),
            _ => None,
        }
    }
}

/// A byte for the sign and the length, then the significant bytes. Small numbers stay short, so
/// their first bytes tell them apart.
pub(crate) fn decimal_bytes(value: i256) -> Vec<u8> {
    let bytes = value.to_be_bytes();
    let padding = if value.is_negative() { 0xff } else { 0 };
    let significant = &bytes[bytes.iter().take_while(|&&byte| byte == padding).count()..];
    [&[(0x80 + significant.len() as u8) ^ padding], significant].concat()
}
