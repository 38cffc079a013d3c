//! Evaluates a filter's leaves on values, with the same binding that prunes their bounds.

use std::cmp::Ordering;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use crate::arrays::{Cells, Visit, visit};
use crate::bounds::LANES;
use crate::domain::{Domain, key_of, value_type};
use crate::edges::{MAX_COMPARED_EDGES, at_least};
use crate::filter::Values;
use crate::{Comparison, PruneError, Term, Value};

/// A decimal beyond 64 bits breaks its column's precision, and counts as the nearest that fits.
#[inline(always)]
fn key(value: Value) -> u64 {
    match value {
        Value::Int(value) => key_of(value),
        Value::UInt(value) => value,
        Value::Float(value) => key_of(value),
        Value::Decimal(wide) => {
            Domain::Signed.key(value).unwrap_or(if wide.is_negative() { 0 } else { u64::MAX })
        }
        Value::Bytes(_) => 0,
    }
}

impl Term {
    /// Whether a value of the term's column passes.
    #[inline]
    pub fn passes(&self, value: Value) -> bool {
        match (&self.values, value) {
            (Values::Keys(set, _), _) => set.is_inside(set.rank(&key(value))),
            (Values::Bytes(set), _) => {
                set.is_inside(self.domain.bytes(value).map_or(0, |bytes| set.rank(&*bytes)))
            }
            (Values::Like { pattern, negated, .. }, Value::Bytes(bytes)) => {
                pattern.matches(bytes) != *negated
            }
            (Values::Like { .. }, _) => false,
        }
    }

    /// Whether values pass, if that is the same for all of them, as it is for `IS NULL`.
    pub fn on_any_value(&self) -> Option<bool> {
        match &self.values {
            Values::Keys(set, _) => set.edges.is_empty().then_some(set.starts_inside),
            Values::Bytes(set) => set.edges.is_empty().then_some(set.starts_inside),
            Values::Like { .. } => None,
        }
    }

    /// Which of `stored` pass, where `value` reads one. Numbers are tested with vector compares.
    #[inline]
    pub fn test<T: Copy>(
        &self,
        level: Level,
        stored: &[T],
        value: impl Fn(T) -> Value<'static>,
    ) -> BooleanBuffer {
        let Values::Keys(set, table) = &self.values else {
            return BooleanBuffer::collect_bool(stored.len(), |at| self.passes(value(stored[at])));
        };
        let (mut words, mut keys) = (vec![0u64; stored.len().div_ceil(LANES)], [0; LANES]);
        dispatch!(level, simd => for (word, block) in words.iter_mut().zip(stored.chunks(LANES)) {
            keys.iter_mut().zip(block).for_each(|(slot, &stored)| *slot = key(value(stored)));
            let mut inside = u64::from(set.starts_inside).wrapping_neg();
            if set.edges.len() <= MAX_COMPARED_EDGES {
                for &edge in &set.edges {
                    inside ^= at_least(simd, &keys, edge);
                }
            } else {
                for (eight, first) in keys.as_chunks().0.iter().zip((0..).step_by(8)) {
                    for (rank, lane) in table.ranks(eight).into_iter().zip(first..) {
                        inside ^= (rank.min(set.edges.len()) as u64 & 1) << lane;
                    }
                }
            }
            *word = inside.to_le();
        });
        BooleanBuffer::new(Buffer::from_vec(words), 0, stored.len())
    }

    /// Which of `len` byte strings pass. `value` reads one, and `onward` reads it with the rest of
    /// its buffer, so that a `LIKE` can search many at once.
    #[inline]
    pub fn test_bytes<'a>(
        &self,
        len: usize,
        value: impl Fn(usize) -> &'a [u8],
        onward: impl Fn(usize) -> &'a [u8],
    ) -> BooleanBuffer {
        if let Values::Like { pattern, negated, .. } = &self.values {
            let matching = pattern.match_all(len, value, onward);
            return if *negated { !&matching } else { matching };
        }
        // Nothing lies between a string and the same with a zero byte after it.
        if let Values::Bytes(set) = &self.values
            && let [only, next] = &set.edges[..]
            && next.strip_suffix(&[0]) == Some(only)
        {
            // Strings of one length mostly differ at their ends, which are compared without a call.
            let end = only.last_chunk::<8>();
            return BooleanBuffer::collect_bool(len, |at| {
                let value = value(at);
                let may_equal = value.len() == only.len() && value.last_chunk() == end;
                (may_equal && value == only) != set.starts_inside
            });
        }
        BooleanBuffer::collect_bool(len, |at| self.passes(Value::Bytes(value(at))))
    }

    /// Which rows of an array of the term's column pass.
    ///
    /// # Errors
    ///
    /// If the array's values cannot be read.
    pub fn test_array(&self, array: &dyn Array) -> Result<BooleanBuffer, PruneError> {
        let len = array.len();
        let of_values = match self.on_any_value() {
            None => visit([array], Test { term: self, len }).map_err(PruneError::unreadable)?,
            Some(passes) => passes.then(|| BooleanBuffer::new_set(len)),
        };
        let of_values = of_values.unwrap_or_else(|| BooleanBuffer::new_unset(len));
        Ok(match array.logical_nulls() {
            Some(valid) if self.null_passes => &of_values | &!valid.inner(),
            Some(valid) => &of_values & valid.inner(),
            None => of_values,
        })
    }
}

struct Test<'a> {
    term: &'a Term,
    len: usize,
}

impl Visit<1> for Test<'_> {
    type Output = BooleanBuffer;

    fn visit(self, [values]: [impl Cells; 1]) -> BooleanBuffer {
        values.test(self.len, self.term)
    }
}

struct Compare {
    operator: Comparison,
    len: usize,
}

impl Visit<2> for Compare {
    type Output = BooleanBuffer;

    const IS_EXACT: bool = true;

    fn visit(self, [left, right]: [impl Cells; 2]) -> BooleanBuffer {
        use Comparison::*;
        // Each loop asks one question of the order, which compiles to one vector compare.
        let (left, right) =
            if matches!(self.operator, Gt | LtEq) { (right, left) } else { (left, right) };
        let flip = u64::from(matches!(self.operator, NotEq | LtEq | GtEq)).wrapping_neg();
        match self.operator {
            Eq | NotEq => self.marked(&left, &right, Ordering::is_eq, flip),
            _ => self.marked(&left, &right, Ordering::is_lt, flip),
        }
    }
}

impl Compare {
    fn marked<C: Cells>(
        &self,
        left: &C,
        right: &C,
        holds: impl Fn(Ordering) -> bool,
        flip: u64,
    ) -> BooleanBuffer {
        let mut words = vec![0u64; self.len.div_ceil(LANES)];
        dispatch!(Level::new(), simd => for (word, start) in words.iter_mut().zip((0..).step_by(LANES)) {
            let (rows, mut passing) = (start..self.len.min(start + LANES), [0u8; LANES]);
            for (passes, order) in passing.iter_mut().zip(left.orders(right, rows)) {
                *passes = u8::from(holds(order));
            }
            *word = (u8x64::from_slice(simd, &passing).simd_eq(1).to_bitmask() ^ flip).to_le();
        });
        BooleanBuffer::new(Buffer::from_vec(words), 0, self.len)
    }
}

/// The type in which values of two types are compared, if they can be.
pub(crate) fn common_type(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    let (left, right) = (value_type(left), value_type(right));
    let scale = |data_type: &DataType| match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            *scale
        }
        _ => 0,
    };
    let instant_unit = |data_type: &DataType| match data_type {
        Date32 | Date64 => Some(TimeUnit::Millisecond),
        Timestamp(unit, _) => Some(*unit),
        _ => None,
    };
    Some(match (left, right) {
        _ if left == right && Domain::of(left) != Domain::Opaque => left.clone(),
        _ if left.is_signed_integer() && right.is_signed_integer() => Int64,
        _ if left.is_numeric() && right.is_numeric() => {
            match left.is_floating() || right.is_floating() {
                true => Float64,
                false => Decimal256(76, scale(left).max(scale(right))),
            }
        }
        _ if Domain::of(left) == Domain::Bytes && Domain::of(right) == Domain::Bytes => LargeBinary,
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => Time64(TimeUnit::Nanosecond),
        (Duration(a), Duration(b)) => Duration(*a.max(b)),
        // A cast that drops a zone keeps the UTC values, and needs no zone rules.
        _ => Timestamp(instant_unit(left)?.max(instant_unit(right)?), None),
    })
}

impl Comparison {
    /// The rows in which two arrays of one length compare in this way. A null never does.
    /// An integer meets a float as a float, and a zoneless time meets a zoned one as UTC.
    ///
    /// # Errors
    ///
    /// If the lengths differ, the types have no common order, or a value does not fit the finer of their units.
    pub fn test_arrays(
        self,
        left: &ArrayRef,
        right: &ArrayRef,
    ) -> Result<BooleanBuffer, ArrowError> {
        let common = common_type(left.data_type(), right.data_type());
        let common = common
            .ok_or_else(|| ArrowError::CastError("the columns have no common order".into()))?;
        if left.len() != right.len() {
            return Err(ArrowError::InvalidArgumentError("the columns differ in length".into()));
        }
        let exactly = CastOptions { safe: false, ..CastOptions::default() };
        let [a, b] = [left, right].map(|array| match *array.data_type() == common {
            true => Ok(array.clone()),
            false => cast_with_options(array, &common, &exactly),
        });
        let passing = visit([&a?, &b?], Compare { operator: self, len: left.len() })?;
        let passing = passing.expect("a common type has an order");
        let nulls =
            NullBuffer::union(left.logical_nulls().as_ref(), right.logical_nulls().as_ref());
        Ok(nulls.map_or(passing.clone(), |nulls| &passing & nulls.inner()))
    }
}
