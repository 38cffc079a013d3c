//! One key of one batch: its values, their validity and an ordering.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{
    BooleanBuffer, IntervalDayTime, IntervalMonthDayNano, NullBuffer, ScalarBuffer, i256,
};
use half::f16;

use crate::bytes::{Offsets, Sixteen, Strided, Views};
use crate::flat::{Fixed, Flat, Shape};
use crate::order::KeyOrder;

/// One key of one batch. It shares its array's buffers, so it is cheap to build and to keep.
#[derive(Clone, Debug)]
pub struct KeyColumn {
    pub(crate) values: Values,
    /// Absent when no row is null.
    pub(crate) nulls: Option<NullBuffer>,
    pub(crate) order: KeyOrder,
    pub(crate) row_count: usize,
}

/// Values that are found through other columns. Children carry their parent's order.
#[derive(Clone, Debug)]
pub(crate) enum Indirect {
    /// A dictionary or a run-end array. The code of a null row may be any number.
    Coded {
        codes: ScalarBuffer<u32>,
        entries: KeyColumn,
    },
    List {
        ranges: Vec<Range<usize>>,
        items: KeyColumn,
    },
    Struct {
        fields: Vec<KeyColumn>,
    },
    Union {
        type_ids: ScalarBuffer<i8>,
        slots: Vec<UnionSlot>,
        children: Vec<KeyColumn>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct UnionSlot {
    pub child: usize,
    pub row: usize,
}

/// Work that is compiled once for each flat layout.
pub(crate) trait Visit {
    type Output;

    fn flat<F: Layout>(self, values: &F) -> Self::Output;

    fn indirect(self, values: &Indirect) -> Self::Output;
}

/// A flat layout that can be found again in another batch of the same key.
pub(crate) trait Layout: Flat {
    fn of(values: &Values) -> &Self;
}

const SAME_TYPE: &str = "the batches of a key have one type";

macro_rules! layouts {
    ($($variant:ident($layout:ty),)*) => {
        #[derive(Clone, Debug)]
        pub(crate) enum Values {
            $($variant($layout),)*
            Indirect(Arc<Indirect>),
        }

        impl Values {
            #[inline(always)]
            pub(crate) fn visit<V: Visit>(&self, visitor: V) -> V::Output {
                match self {
                    $(Self::$variant(values) => visitor.flat(values),)*
                    Self::Indirect(values) => visitor.indirect(values),
                }
            }
        }

        $(impl Layout for $layout {
            #[inline(always)]
            fn of(values: &Values) -> &Self {
                match values {
                    Values::$variant(values) => values,
                    _ => panic!("{SAME_TYPE}"),
                }
            }
        })*
    };
}

layouts! {
    Bool(BooleanBuffer),
    I8(Fixed<i8>),
    I16(Fixed<i16>),
    I32(Fixed<i32>),
    I64(Fixed<i64>),
    I128(Fixed<i128>),
    I256(Fixed<i256>),
    U8(Fixed<u8>),
    U16(Fixed<u16>),
    U32(Fixed<u32>),
    U64(Fixed<u64>),
    F16(Fixed<f16>),
    F32(Fixed<f32>),
    F64(Fixed<f64>),
    DayTime(Fixed<IntervalDayTime>),
    MonthDayNano(Fixed<IntervalMonthDayNano>),
    Bytes(Offsets<i32>),
    LargeBytes(Offsets<i64>),
    Views(Views),
    Strided(Strided),
    Sixteen(Sixteen),
}

impl KeyColumn {
    #[inline(always)]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Settles a comparison in which either row is null.
    #[inline(always)]
    pub(crate) fn by_nulls(&self, row: usize, other: &Self, other_row: usize) -> Option<Ordering> {
        let (left, right) = (self.is_null(row), other.is_null(other_row));
        (left || right).then(|| self.order.by_nulls(left, right))
    }

    /// The general comparison, which looks at the type each time.
    pub(crate) fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.by_nulls(row, other, other_row)
            .unwrap_or_else(|| self.values.visit(Compare { row, other, other_row }))
    }

    /// The codes and entries of a dictionary or run-end array.
    pub(crate) fn coded(&self) -> Option<(&ScalarBuffer<u32>, &Self)> {
        match &self.values {
            Values::Indirect(values) => match &**values {
                Indirect::Coded { codes, entries } => Some((codes, entries)),
                _ => None,
            },
            _ => None,
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        struct ShapeOf;
        impl Visit for ShapeOf {
            type Output = Shape;

            fn flat<F: Layout>(self, _: &F) -> Shape {
                F::SHAPE
            }

            fn indirect(self, values: &Indirect) -> Shape {
                match values {
                    Indirect::Coded { entries, .. } => entries.shape(),
                    _ => Shape::Nested,
                }
            }
        }
        self.values.visit(ShapeOf)
    }
}

/// Compares two rows by several columns, the first column first.
#[inline]
pub(crate) fn compare_all(
    left: &[KeyColumn],
    row: usize,
    right: &[KeyColumn],
    other_row: usize,
) -> Ordering {
    first_difference(left.iter().zip(right).map(|(a, b)| a.compare(row, b, other_row)))
}

#[inline(always)]
fn first_difference(mut orderings: impl Iterator<Item = Ordering>) -> Ordering {
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

struct Compare<'a> {
    row: usize,
    other: &'a KeyColumn,
    other_row: usize,
}

impl Visit for Compare<'_> {
    type Output = Ordering;

    #[inline(always)]
    fn flat<F: Layout>(self, values: &F) -> Ordering {
        let ascending = values.compare(self.row, F::of(&self.other.values), self.other_row);
        self.other.order.directed(ascending)
    }

    #[inline(never)]
    fn indirect(self, values: &Indirect) -> Ordering {
        use Indirect::{Coded, List, Struct, Union};
        let Self { row, other, other_row } = self;
        let Values::Indirect(other_values) = &other.values else { panic!("{SAME_TYPE}") };
        match (values, &**other_values) {
            (Coded { codes, entries }, Coded { codes: other_codes, entries: other_entries }) => {
                entries.compare(codes[row] as usize, other_entries, other_codes[other_row] as usize)
            }
            (List { ranges, items }, List { ranges: other_ranges, items: other_items }) => {
                let (left, right) = (&ranges[row], &other_ranges[other_row]);
                let pairs = left.clone().zip(right.clone());
                first_difference(pairs.map(|(a, b)| items.compare(a, other_items, b)))
                    .then(other.order.directed(left.len().cmp(&right.len())))
            }
            (Struct { fields }, Struct { fields: other_fields }) => {
                compare_all(fields, row, other_fields, other_row)
            }
            (
                Union { type_ids, slots, children },
                Union { type_ids: other_ids, slots: other_slots, children: other_children },
            ) => other.order.directed(type_ids[row].cmp(&other_ids[other_row])).then_with(|| {
                let (a, b) = (slots[row], other_slots[other_row]);
                children[a.child].compare(a.row, &other_children[b.child], b.row)
            }),
            _ => panic!("{SAME_TYPE}"),
        }
    }
}
