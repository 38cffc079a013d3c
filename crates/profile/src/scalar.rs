//! A value that owns its bytes, for sketches to keep.

use arrow_buffer::i256;
use parqtune_prune::Value;

/// A [`Value`] that owns its bytes and has a total order. -0.0 becomes 0.0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scalar(Owned);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Owned {
    Int(i64),
    UInt(u64),
    /// The bits of its magnitude, negated if it is negative.
    Float(i64),
    Decimal(Box<i256>),
    Bytes(Box<[u8]>),
}

impl From<Value<'_>> for Scalar {
    fn from(value: Value) -> Self {
        Self(match value {
            Value::Int(value) => Owned::Int(value),
            Value::UInt(value) => Owned::UInt(value),
            Value::Float(value) => {
                Owned::Float(value.abs().to_bits().cast_signed() * if value < 0.0 { -1 } else { 1 })
            }
            Value::Decimal(value) => Owned::Decimal(value.into()),
            Value::Bytes(value) => Owned::Bytes(value.into()),
        })
    }
}

impl Scalar {
    /// The value.
    pub fn value(&self) -> Value<'_> {
        match &self.0 {
            Owned::Int(value) => Value::Int(*value),
            Owned::UInt(value) => Value::UInt(*value),
            Owned::Float(key) => {
                Value::Float(f64::from_bits(key.unsigned_abs()).copysign(*key as f64))
            }
            Owned::Decimal(value) => Value::Decimal(**value),
            Owned::Bytes(value) => Value::Bytes(value),
        }
    }
}
