//! Stored values as Arrow arrays.

use std::sync::Arc;

use arrow_array::temporal_conversions::MILLISECONDS_IN_DAY;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, FixedSizeBinaryArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::DataType;
use half::f16;
use parqtune_dataset::{Leaf, Problem, Stored, as_decoded, get_decimal_parameters, plain_width};
use parqtune_pages::Plain;
use parqtune_prune::Value;

use super::gather::{Picks, Selection, gather};
use super::interpret::RAW_VALUE_BYTES;
use super::pages::Pages;
use super::{Result, views};
use crate::temporal::reinterpret;

/// The selected rows of a flat column, as `data_type` without dictionaries and with strings as views.
/// An INT96 or an INTERVAL stays plain bytes.
pub(super) fn column(
    pages: &mut Pages,
    column: usize,
    rows: &Selection,
    leaf: &Leaf,
    data_type: &DataType,
) -> Result<ArrayRef> {
    use DataType::*;
    let data_type = as_decoded(data_type);
    let width = plain_width(&leaf.descriptor);
    let mut source = Source { pages, column, rows };
    macro_rules! fixed {
        ($arrow:ty, $convert:expr) => {
            source.fixed::<$arrow, _>(&data_type, $convert)
        };
    }
    let (int, long) = (i32::from_le_bytes, i64::from_le_bytes);
    match (leaf.stored, width, data_type.primitive_width()) {
        (Stored::Boolean, ..) => {
            let (_, bytes, nulls) = source.numbers::<UInt8Type, 1>(|[byte]| byte)?.into_parts();
            Ok(Arc::new(BooleanArray::new(
                BooleanBuffer::collect_bool(bytes.len(), |row| bytes[row] != 0),
                nulls,
            )))
        }
        (Stored::Days, ..) => {
            fixed!(Int64Type, |bytes| i64::from(int(bytes)) * MILLISECONDS_IN_DAY)
        }
        (Stored::Signed | Stored::Unsigned | Stored::Float, Some(stored), Some(native)) => {
            match (stored, native) {
                (2, 2) => fixed!(Float16Type, f16::from_le_bytes),
                (4, 1) => fixed!(Int8Type, |bytes| int(bytes) as i8),
                (4, 2) => fixed!(Int16Type, |bytes| int(bytes) as i16),
                (4, 4) => fixed!(Int32Type, int),
                (4, 8) => fixed!(Int64Type, |bytes| int(bytes).into()),
                (4, 16) => fixed!(Decimal128Type, |bytes| int(bytes).into()),
                (4, _) => fixed!(Decimal256Type, |bytes| int(bytes).into()),
                // The output's checked cast narrows these to the declared width.
                (8, 4) => source
                    .fixed::<Decimal64Type, _>(&with_decimal_width(&data_type, Decimal64), long),
                (8, 8) => fixed!(Int64Type, long),
                (8, 16) => fixed!(Decimal128Type, |bytes| long(bytes).into()),
                (8, 32) => fixed!(Decimal256Type, |bytes| long(bytes).into()),
                _ => Err(Problem::Damaged(format!(
                    "a column of {stored}-byte values cannot be {data_type}"
                ))),
            }
        }
        (Stored::Decimal, Some(width @ 1..=16), Some(16)) => {
            macro_rules! of_width {
                ($($width:literal)*) => {
                    match width {
                        $($width => fixed!(Decimal128Type, big_endian::<$width>),)*
                        _ => fixed!(Decimal128Type, big_endian::<16>),
                    }
                };
            }
            of_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
        }
        (Stored::Decimal, _, native) => {
            let wide = source.decimals()?;
            if native == Some(32) {
                return relabel(wide, &data_type);
            }
            let narrow = wide.try_unary::<_, Decimal128Type, _>(|digits| {
                digits.to_i128().ok_or_else(|| {
                    Problem::Damaged(format!("the unscaled decimal {digits} exceeds {data_type}"))
                })
            })?;
            relabel(narrow, &with_decimal_width(&data_type, Decimal128))
        }
        (Stored::Int96 | Stored::Opaque, Some(RAW_VALUE_BYTES), _) => {
            Ok(Arc::new(source.bytes(RAW_VALUE_BYTES)?))
        }
        (_, Some(width), _) if matches!(data_type, FixedSizeBinary(_)) => {
            Ok(Arc::new(source.bytes(width)?))
        }
        _ => views::column(source.pages, column, rows, data_type == Utf8View),
    }
}

/// Returns the decimal type `data_type` in the width of `variant`.
fn with_decimal_width(data_type: &DataType, variant: fn(u8, i8) -> DataType) -> DataType {
    let (precision, scale) = get_decimal_parameters(data_type).expect("the type is a decimal");
    variant(precision, scale)
}

/// A two's complement number of at most 16 bytes.
#[inline(always)]
fn big_endian<const WIDTH: usize>(bytes: [u8; WIDTH]) -> i128 {
    if WIDTH <= 8 {
        let unused = 64 - 8 * WIDTH.min(8);
        return (bytes.iter().fold(0, |number, &byte| number << 8 | i64::from(byte)) << unused
            >> unused)
            .into();
    }
    let (high, low) = bytes.split_last_chunk().expect("there are more than eight");
    let sign = i64::from(high[0].cast_signed() >> 7);
    i128::from(high.iter().fold(sign, |number, &byte| number << 8 | i64::from(byte))) << 64
        | i128::from(u64::from_be_bytes(*low))
}

/// The same numbers as another type of their width.
fn relabel<T: ArrowPrimitiveType>(
    array: PrimitiveArray<T>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    if array.data_type() == data_type {
        return Ok(Arc::new(array));
    }
    reinterpret(&array, data_type)
}

struct Source<'a> {
    pages: &'a mut Pages,
    column: usize,
    rows: &'a Selection,
}

impl Source<'_> {
    fn fixed<T: ArrowPrimitiveType, const WIDTH: usize>(
        &mut self,
        data_type: &DataType,
        convert: impl Fn([u8; WIDTH]) -> T::Native,
    ) -> Result<ArrayRef> {
        relabel(self.numbers::<T, WIDTH>(convert)?, data_type)
    }

    fn numbers<T: ArrowPrimitiveType, const WIDTH: usize>(
        &mut self,
        convert: impl Fn([u8; WIDTH]) -> T::Native,
    ) -> Result<PrimitiveArray<T>> {
        let mut out = Vec::with_capacity(self.rows.count());
        let nulls = gather(self.pages, self.column, self.rows, |picks| {
            let mut listed = |plain: &Plain, indexes: &[u32]| {
                let stored = plain.data().as_chunks().0;
                out.extend(indexes.iter().map(|&at| convert(stored[at as usize])));
            };
            match picks {
                Picks::Listed(plain, indexes) => listed(plain, indexes),
                Picks::Entries(plain, indexes) => listed(plain, indexes),
                Picks::Consecutive(plain, range) => out
                    .extend(plain.data().as_chunks().0[range].iter().map(|&bytes| convert(bytes))),
                Picks::Nothing(count) => out.resize(out.len() + count, T::Native::default()),
            }
            Ok(())
        })?;
        Ok(PrimitiveArray::new(out.into(), nulls))
    }

    fn decimals(&mut self) -> Result<PrimitiveArray<Decimal256Type>> {
        let (mut out, mut all_fit) = (Vec::with_capacity(self.rows.count()), true);
        let nulls = gather(self.pages, self.column, self.rows, |picks| {
            picks.for_each(|pick| {
                match pick.map(|(plain, at)| Stored::Decimal.value(plain.get(at))) {
                    Some(Some(Value::Decimal(digits))) => out.push(digits),
                    None => out.push(i256::ZERO),
                    Some(_) => all_fit = false,
                }
            });
            all_fit
                .then_some(())
                .ok_or_else(|| Problem::Damaged("a decimal is wider than 256 bits".into()))
        })?;
        Ok(PrimitiveArray::new(out.into(), nulls))
    }

    fn bytes(&mut self, width: usize) -> Result<FixedSizeBinaryArray> {
        let mut out = Vec::new();
        let nulls = gather(self.pages, self.column, self.rows, |picks| {
            picks.for_each(|pick| match pick {
                Some((plain, at)) => out.extend_from_slice(plain.get(at)),
                None => out.resize(out.len() + width, 0),
            });
            Ok(())
        })?;
        Ok(FixedSizeBinaryArray::try_new_with_len(
            width as i32,
            out.into(),
            nulls,
            self.rows.count(),
        )?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<const WIDTH: usize>() {
        for first in [0x00, 0x7f, 0x80, 0xff] {
            let bytes: [u8; WIDTH] = std::array::from_fn(|at| first ^ (17 * at as u8));
            assert_eq!(
                Stored::Decimal.value(&bytes),
                Some(Value::Decimal(i256::from_i128(big_endian(bytes))))
            );
        }
    }

    #[test]
    fn fixed_width_decimals_equal_the_general_decoding() {
        [check::<1>, check::<7>, check::<8>, check::<9>, check::<16>]
            .iter()
            .for_each(|check| check());
    }
}
