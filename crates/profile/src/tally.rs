//! Some of a column's values with their counts, which is all that a processor sees.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Decimal256Array, Float64Array, Int64Array, LargeBinaryArray, UInt64Array,
};
use parqtune_prune::Value;
use parqtune_sort::{KeyOrder, Keys, Sorter};

/// Some entries of one column.
#[derive(Clone, Debug, Default)]
pub struct Tally<'a> {
    /// Values, none of them NaN, and how often each occurs.
    pub(crate) items: Vec<(Value<'a>, u64)>,
    pub(crate) nulls: u64,
    pub(crate) nans: u64,
    /// The values whose type has no order.
    pub(crate) unordered: u64,
}

impl<'a> Tally<'a> {
    /// Values with their counts, and a count of nulls. `None` is a value whose type has no order.
    #[inline]
    pub fn new(values: impl Iterator<Item = (Option<Value<'a>>, u64)>, nulls: u64) -> Self {
        let mut tally =
            Self { items: Vec::with_capacity(values.size_hint().0), nulls, ..Self::default() };
        for (value, count) in values {
            match value {
                _ if count == 0 => {}
                None => tally.unordered += count,
                Some(Value::Float(value)) if value.is_nan() => tally.nans += count,
                Some(value) => tally.items.push((value, count)),
            }
        }
        tally
    }

    pub(crate) fn value_count(&self) -> u64 {
        self.items.iter().map(|(_, count)| count).sum()
    }

    fn as_array(&self) -> Option<ArrayRef> {
        macro_rules! array {
            ($array:ty, $variant:ident) => {
                Arc::new(<$array>::from_iter_values(self.items.iter().map(
                    |(value, _)| match value {
                        Value::$variant(value) => *value,
                        _ => unreachable!("one column's values are of one kind"),
                    },
                )))
            };
        }
        Some(match self.items.first()?.0 {
            Value::Int(_) => array!(Int64Array, Int),
            Value::UInt(_) => array!(UInt64Array, UInt),
            Value::Float(_) => array!(Float64Array, Float),
            Value::Decimal(_) => array!(Decimal256Array, Decimal),
            Value::Bytes(_) => array!(LargeBinaryArray, Bytes),
        })
    }

    /// Puts the values in order, and lists each once.
    pub(crate) fn sort(&mut self) {
        let Some(array) = self.as_array() else { return };
        let keys = Keys::new([(&*array, KeyOrder::ASCENDING)])
            .expect("a page has fewer values than the limit");
        let mut sorted: Vec<(Value, u64)> = Vec::with_capacity(self.items.len());
        for (value, count) in
            Sorter::new().sort(&keys).into_iter().map(|at| self.items[at as usize])
        {
            match sorted.last_mut() {
                Some((last, total)) if *last == value => *total += count,
                _ => sorted.push((value, count)),
            }
        }
        self.items = sorted;
    }
}
