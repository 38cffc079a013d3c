//! What "in order" means for one key, and the 64-bit keys that carry that order.

use std::cmp::Ordering;

use arrow_schema::SortOptions;
use half::f16;

/// Whether small values come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// Small values first.
    #[default]
    Ascending,
    /// Large values first.
    Descending,
}

/// Where nulls go. The direction does not move them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NullPlacement {
    /// Before every value.
    First,
    /// After every value.
    #[default]
    Last,
}

/// How NaNs and zeros compare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FloatOrder {
    /// As in DuckDB and Polars: all NaNs are equal and above infinity, and -0.0 equals 0.0.
    #[default]
    Sql,
    /// IEEE 754 total order, as in Arrow's kernels: every bit pattern is distinct.
    Total,
}

/// The ordering of one key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyOrder {
    /// Whether small values come first.
    pub direction: Direction,
    /// Where nulls go.
    pub nulls: NullPlacement,
    /// How NaNs and zeros compare.
    pub floats: FloatOrder,
}

impl KeyOrder {
    /// Small values first, nulls last, SQL floats.
    pub const ASCENDING: Self = Self {
        direction: Direction::Ascending,
        nulls: NullPlacement::Last,
        floats: FloatOrder::Sql,
    };

    /// Large values first, nulls last, SQL floats.
    pub const DESCENDING: Self = Self { direction: Direction::Descending, ..Self::ASCENDING };

    /// The same order with nulls before every value.
    #[must_use]
    pub const fn nulls_first(self) -> Self {
        Self { nulls: NullPlacement::First, ..self }
    }

    #[inline(always)]
    pub(crate) fn directed(self, ascending: Ordering) -> Ordering {
        match self.direction {
            Direction::Ascending => ascending,
            Direction::Descending => ascending.reverse(),
        }
    }

    /// Orders two rows of which at least one is null.
    #[inline(always)]
    pub(crate) fn by_nulls(self, left_is_null: bool, right_is_null: bool) -> Ordering {
        match self.nulls {
            NullPlacement::First => right_is_null.cmp(&left_is_null),
            NullPlacement::Last => left_is_null.cmp(&right_is_null),
        }
    }

    /// All ones when descending: inverting a key reverses its order and cannot overflow.
    pub(crate) fn direction_mask(self) -> u64 {
        match self.direction {
            Direction::Ascending => 0,
            Direction::Descending => u64::MAX,
        }
    }
}

/// The order that Arrow's kernels give for these options, total float order included.
impl From<SortOptions> for KeyOrder {
    fn from(options: SortOptions) -> Self {
        let base = if options.descending { Self::DESCENDING } else { Self::ASCENDING };
        let placed = if options.nulls_first { base.nulls_first() } else { base };
        Self { floats: FloatOrder::Total, ..placed }
    }
}

/// A value that maps to a `u64` whose unsigned order is the value's ascending order.
///
/// Signed integers of all widths share one scale, as do unsigned ones. Each float width has its own.
pub trait OrderKey: Copy {
    /// The key. Only floats look at `floats`.
    fn order_key(self, floats: FloatOrder) -> u64;
}

macro_rules! integer_keys {
    ($wide:ty, $sign:expr, $($native:ty),*) => {$(
        impl OrderKey for $native {
            #[inline(always)]
            fn order_key(self, _: FloatOrder) -> u64 {
                <$wide>::from(self) as u64 ^ $sign
            }
        }
    )*};
}
integer_keys!(i64, 1 << 63, i8, i16, i32, i64);
integer_keys!(u64, 0, u8, u16, u32, u64);

macro_rules! float_keys {
    ($($float:ty: $signed:ty, $unsigned:ty;)*) => {$(
        impl OrderKey for $float {
            #[inline(always)]
            fn order_key(self, floats: FloatOrder) -> u64 {
                let mut bits = self.to_bits().cast_signed();
                if floats == FloatOrder::Sql {
                    let magnitude = bits & <$signed>::MAX;
                    let is_nan = magnitude > <$float>::INFINITY.to_bits().cast_signed();
                    bits = if magnitude == 0 { 0 } else { bits };
                    bits = if is_nan { <$signed>::MAX } else { bits };
                }
                // A negative float grows as its bits shrink, so all its bits are inverted.
                let inversion = (bits >> (<$signed>::BITS - 1)) | <$signed>::MIN;
                u64::from((bits ^ inversion) as $unsigned)
            }
        }
    )*};
}
float_keys!(f16: i16, u16; f32: i32, u32; f64: i64, u64;);
