//! Reads Arrow arrays as [`Value`]s, in a loop that is compiled for each way of storing them.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteArrayType;
use arrow_array::{Array, BinaryViewArray, GenericByteArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, i256};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use fearless_simd::Level;

use crate::domain::{Domain, value_type};
use crate::strings::Side;
use crate::{Term, Value};

/// An array's values. What a null row holds is any value.
pub(crate) trait Cells {
    fn at(&self, row: usize) -> Value<'_>;

    /// Which of the `len` rows pass.
    fn test(&self, len: usize, term: &Term) -> BooleanBuffer;

    #[inline(always)]
    fn rows(&self, rows: Range<usize>) -> impl Iterator<Item = Value<'_>> {
        rows.map(|row| self.at(row))
    }

    /// Adds `rows`, which are byte strings, to `side`.
    #[inline(always)]
    fn append_to(&self, side: &mut Side, rows: Range<usize>) {
        self.rows(rows).for_each(|value| side.push(Domain::Bytes.bytes(value).as_deref()));
    }

    /// How `rows` compare with the same rows of `other`.
    #[inline(always)]
    fn orders(&self, other: &Self, rows: Range<usize>) -> impl Iterator<Item = Ordering> {
        let pairs = self.rows(rows.clone()).zip(other.rows(rows));
        pairs.map(|(left, right)| left.partial_cmp(&right).unwrap_or(Ordering::Equal))
    }
}

/// Numbers of `W` bytes, and how to read one.
struct Numbers<'a, const W: usize, F>(&'a [[u8; W]], F);

impl<const W: usize, F: Fn([u8; W]) -> Value<'static>> Cells for Numbers<'_, W, F> {
    #[inline(always)]
    fn at(&self, row: usize) -> Value<'_> {
        self.1(self.0[row])
    }

    fn test(&self, _: usize, term: &Term) -> BooleanBuffer {
        term.test(Level::new(), self.0, &self.1)
    }

    /// Without bounds checks, so that a loop over them is vectorised.
    #[inline(always)]
    fn rows(&self, rows: Range<usize>) -> impl Iterator<Item = Value<'_>> {
        self.0[rows].iter().map(|&stored| self.1(stored))
    }
}

/// A decimal of at most 18 digits. One that breaks that precision counts as the nearest that fits.
#[inline(always)]
fn narrow(bytes: [u8; 16]) -> Value<'static> {
    let half = |at: usize| i64::from_le_bytes(bytes.as_chunks().0[at]);
    let (low, high) = (half(0), half(1));
    Value::Int(if high == low >> 63 { low } else { high >> 63 ^ i64::MAX })
}

impl<T: ByteArrayType> Cells for GenericByteArray<T> {
    #[inline(always)]
    fn at(&self, row: usize) -> Value<'_> {
        Value::Bytes(self.value(row).as_ref())
    }

    fn test(&self, len: usize, term: &Term) -> BooleanBuffer {
        let onward = |row: usize| &self.value_data()[self.value_offsets()[row].as_usize()..];
        term.test_bytes(len, |row| self.value(row).as_ref(), onward)
    }

    #[inline(always)]
    fn append_to(&self, side: &mut Side, rows: Range<usize>) {
        side.extend(self.value_data(), &self.value_offsets()[rows.start..=rows.end]);
    }
}

impl Cells for BinaryViewArray {
    #[inline(always)]
    fn at(&self, row: usize) -> Value<'_> {
        Value::Bytes(self.value(row))
    }

    fn test(&self, len: usize, term: &Term) -> BooleanBuffer {
        let onward = |row: usize| match self.value(row) {
            inline if inline.len() <= 12 => inline,
            _ => {
                let [buffer, offset] =
                    [64, 96].map(|bit| (self.views()[row] >> bit) as u32 as usize);
                &self.data_buffers()[buffer][offset..]
            }
        };
        term.test_bytes(len, |row| self.value(row), onward)
    }

    /// A view holds a string's first four bytes, which decide most rows without following it.
    #[inline(always)]
    fn orders(&self, other: &Self, rows: Range<usize>) -> impl Iterator<Item = Ordering> {
        let start = |view: u128| ((view >> 32) as u32).swap_bytes();
        let views = self.views()[rows.clone()].iter().zip(&other.views()[rows.clone()]);
        views.zip(rows).map(move |((&left, &right), row)| match (start(left), start(right)) {
            (left, right) if left != right => left.cmp(&right),
            _ => self.value(row).cmp(other.value(row)),
        })
    }
}

/// A loop over `N` arrays of one type.
pub(crate) trait Visit<const N: usize> {
    type Output;

    /// Whether a decimal that breaks its precision must keep its value.
    const IS_EXACT: bool = false;

    fn visit(self, arrays: [impl Cells; N]) -> Self::Output;
}

/// Runs `body` on arrays of one type, or returns `None` if that type has no order.
/// The usual types are read in place, and the others are cast to one of those.
pub(crate) fn visit<const N: usize, V: Visit<N>>(
    arrays: [&dyn Array; N],
    body: V,
) -> Result<Option<V::Output>, ArrowError> {
    use DataType::*;
    let plain = value_type(arrays[0].data_type());
    let stored = match plain {
        _ if Domain::of(plain) == Domain::Opaque => return Ok(None),
        Boolean | Int8 | Int16 => &Int32,
        UInt8 | UInt16 | UInt32 => &UInt64,
        Float16 | Float32 => &Float64,
        Utf8 => &Binary,
        LargeUtf8 | FixedSizeBinary(_) => &LargeBinary,
        Utf8View => &BinaryView,
        other => other,
    };
    let mut copies = [const { None }; N];
    for (copy, array) in copies.iter_mut().zip(arrays) {
        if array.data_type() != stored {
            *copy = Some(cast(&cast(array, plain)?, stored)?);
        }
    }
    let arrays: [&dyn Array; N] =
        std::array::from_fn(|at| copies[at].as_deref().unwrap_or(arrays[at]));
    macro_rules! numbers {
        ($value:expr) => {{
            let all = arrays.map(|array| array.to_data());
            body.visit(all.each_ref().map(|data| {
                Numbers(&data.buffers()[0].as_chunks().0[data.offset()..][..data.len()], $value)
            }))
        }};
    }
    Ok(Some(match (stored, stored.primitive_width()) {
        (Binary, _) => body.visit(arrays.map(|array| array.as_binary::<i32>().clone())),
        (LargeBinary, _) => body.visit(arrays.map(|array| array.as_binary::<i64>().clone())),
        (BinaryView, _) => body.visit(arrays.map(|array| array.as_binary_view().clone())),
        (UInt64, _) => numbers!(|bytes| Value::UInt(u64::from_le_bytes(bytes))),
        (Float64, _) => numbers!(|bytes| Value::Float(f64::from_le_bytes(bytes))),
        (_, Some(4)) => numbers!(|bytes| Value::Int(i32::from_le_bytes(bytes).into())),
        (_, Some(8)) => numbers!(|bytes| Value::Int(i64::from_le_bytes(bytes))),
        (Decimal128(..=18, _), _) if !V::IS_EXACT => numbers!(narrow),
        (Decimal128(..), _) => {
            numbers!(|bytes| Value::Decimal(i256::from_i128(i128::from_le_bytes(bytes))))
        }
        _ => numbers!(|bytes| Value::Decimal(i256::from_le_bytes(bytes))),
    }))
}
