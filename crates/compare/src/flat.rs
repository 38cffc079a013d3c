//! Values with no children, and the fixed-width ones among them.
//!
//! Each layout says how two values compare and how a value splits into *digits*: 64-bit pieces
//! that, compared in turn as unsigned numbers, give the same ascending order.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_buffer::{
    ArrowNativeType, BooleanBuffer, IntervalDayTime, IntervalMonthDayNano, ScalarBuffer, i256,
};
use half::f16;

use crate::order::{FloatOrder, OrderKey};

/// How a value splits into digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// This many digits.
    Digits(usize),
    /// This many digits, of which the first is the value clamped to an `i64`. The others matter
    /// only where that one is at an extreme, which real decimals almost never are.
    Clamped(usize),
    /// Eight zero-padded bytes at any offset, and at last the length.
    Bytes,
    /// No digits: only a comparison orders these values.
    Nested,
}

pub(crate) trait Flat: Clone + Sync {
    const SHAPE: Shape;

    /// Ascending order, nulls ignored.
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering;

    /// `at` counts digits, or bytes under [`Shape::Bytes`].
    fn digit(&self, row: usize, at: usize) -> u64;

    /// Fills `out` with the digits of consecutive rows, each xor `mask`.
    #[inline(always)]
    fn digits(&self, rows: Range<usize>, at: usize, mask: u64, out: &mut [u64]) {
        for (digit, row) in out.iter_mut().zip(rows) {
            *digit = self.digit(row, at) ^ mask;
        }
    }

    /// The value under [`Shape::Bytes`], and nothing otherwise.
    #[inline(always)]
    fn bytes(&self, _row: usize) -> &[u8] {
        &[]
    }
}

/// One value of a fixed-width column.
pub(crate) trait Element: ArrowNativeType {
    const SHAPE: Shape = Shape::Digits(1);

    fn digit(self, at: usize, floats: FloatOrder) -> u64;

    fn compare(self, other: Self, floats: FloatOrder) -> Ordering;
}

macro_rules! elements {
    ($($native:ty),* => $shape:expr, |$value:ident, $at:pat_param| $digit:expr) => {$(
        impl Element for $native {
            const SHAPE: Shape = $shape;

            #[inline(always)]
            fn digit(self, $at: usize, _: FloatOrder) -> u64 {
                let $value = self;
                $digit
            }

            #[inline(always)]
            fn compare(self, other: Self, _: FloatOrder) -> Ordering {
                self.cmp(&other)
            }
        }
    )*};
}

#[inline(always)]
fn key(integer: impl OrderKey) -> u64 {
    integer.order_key(FloatOrder::Sql)
}

#[inline(always)]
fn pair_key(high: i32, low: i32) -> u64 {
    key(i64::from(high) << 32) | u64::from(low.cast_unsigned() ^ (1 << 31))
}

#[inline(always)]
fn clamped_key(value: i128) -> u64 {
    key(value.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

elements!(i8, i16, i32, i64, u8, u16, u32, u64 => Shape::Digits(1), |value, _| key(value));
elements!(IntervalDayTime => Shape::Digits(1), |value, _| pair_key(value.days, value.milliseconds));
elements!(IntervalMonthDayNano => Shape::Digits(2), |value, at| match at {
    0 => pair_key(value.months, value.days),
    _ => key(value.nanoseconds),
});
elements!(i128 => Shape::Clamped(3), |value, at| match at {
    0 => clamped_key(value),
    1 => key((value >> 64) as i64),
    _ => value as u64,
});
elements!(i256 => Shape::Clamped(5), |value, at| {
    let (low, high) = value.to_parts();
    match at {
        0 => clamped_key(value.to_i128().unwrap_or(if high < 0 { i128::MIN } else { i128::MAX })),
        1 => key((high >> 64) as i64),
        2 => high as u64,
        3 => (low >> 64) as u64,
        _ => low as u64,
    }
});

macro_rules! float_elements {
    ($($float:ty),*) => {$(
        impl Element for $float {
            #[inline(always)]
            fn digit(self, _: usize, floats: FloatOrder) -> u64 {
                self.order_key(floats)
            }

            #[inline(always)]
            fn compare(self, other: Self, floats: FloatOrder) -> Ordering {
                self.order_key(floats).cmp(&other.order_key(floats))
            }
        }
    )*};
}
float_elements!(f16, f32, f64);

#[derive(Clone, Debug)]
pub(crate) struct Fixed<T: Element> {
    pub values: ScalarBuffer<T>,
    pub floats: FloatOrder,
}

impl<T: Element> Flat for Fixed<T> {
    const SHAPE: Shape = T::SHAPE;

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.values[row].compare(other.values[other_row], self.floats)
    }

    #[inline(always)]
    fn digit(&self, row: usize, at: usize) -> u64 {
        self.values[row].digit(at, self.floats)
    }

    #[inline(always)]
    fn digits(&self, rows: Range<usize>, at: usize, mask: u64, out: &mut [u64]) {
        let floats = self.floats;
        for (digit, value) in out.iter_mut().zip(&self.values[rows]) {
            *digit = value.digit(at, floats) ^ mask;
        }
    }
}

impl Flat for BooleanBuffer {
    const SHAPE: Shape = Shape::Digits(1);

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.value(row).cmp(&other.value(other_row))
    }

    #[inline(always)]
    fn digit(&self, row: usize, _: usize) -> u64 {
        self.value(row).into()
    }
}
