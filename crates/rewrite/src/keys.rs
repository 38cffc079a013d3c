//! Stored key columns as the arrays that `parqtune-sort` orders.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryViewArray, DictionaryArray, PrimitiveArray, RecordBatch,
    UInt32Array, UInt64Array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer, i256};
use arrow_select::concat::concat;
use arrow_select::take::take;
use parqtune_compare::{FloatOrder, OrderKey};
use parqtune_dataset::Stored;
use parqtune_prune::Value;
use parqtune_sort::{KeyOrder, Keys, Sorter};

use crate::Result;
use crate::error::refuse;
use crate::schema::OutputLeaf;
use crate::table::form::{Form, Inline, Number, spanned};
use crate::table::{Column, Words};

/// Z-order ranks each value among this many rows, which are spread evenly over the input.
pub(crate) const SAMPLE_ROWS: usize = 1 << 13;

/// With more, each would get too few bits of the curve to prune by.
pub(crate) const MAX_CURVE_KEYS: usize = 16;

/// Whether arrays from different calls must have one type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    /// The type that needs the least copying.
    Cheapest,
    Uniform,
}

#[derive(Clone, Default)]
pub(crate) struct SortKeys {
    pub by: Vec<(OutputLeaf, KeyOrder)>,
    /// For a Z-order, a sample of each key. Rows are ordered by the curve, and then by the keys.
    pub samples: Option<Vec<ArrayRef>>,
}

impl SortKeys {
    /// The key columns among those of all leaves.
    pub fn columns<'a>(&self, all: &'a [Column]) -> Vec<&'a Column> {
        self.by.iter().map(|(leaf, _)| &all[leaf.leaf.index]).collect()
    }

    /// The arrays to sort by, for one column for each key.
    pub fn arrays(
        &self,
        columns: &[&Column],
        mut typing: Typing,
        sorter: Sorter,
    ) -> Result<Vec<(ArrayRef, KeyOrder)>> {
        typing = if self.samples.is_some() { Typing::Uniform } else { typing };
        let arrays = self
            .by
            .iter()
            .zip(columns)
            .map(|((leaf, order), column)| Ok((array(leaf, column, typing)?, *order)));
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
        if let Some(samples) = &self.samples {
            arrays.insert(0, (curve(samples, &arrays, sorter), KeyOrder::ASCENDING));
        }
        Ok(arrays)
    }
}

pub(crate) fn keys_of(arrays: &[(ArrayRef, KeyOrder)]) -> Keys {
    Keys::new(arrays.iter().map(|(array, order)| (&**array, *order)))
        .expect("a window's keys have one length")
}

pub(crate) fn batch_of(arrays: impl IntoIterator<Item = ArrayRef>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(arrays.into_iter().map(|array| ("", array, true)))
        .expect("keys have one length")
}

/// Some `rows` of an array, which keep none of its memory alive.
pub(crate) fn sampled(array: &ArrayRef, rows: &UInt32Array) -> ArrayRef {
    let taken = take(array, rows, None).expect("the rows are in the array");
    taken.as_binary_view_opt().map_or(taken.clone(), |views| Arc::new(views.gc()))
}

pub(crate) fn joined(parts: &[ArrayRef]) -> ArrayRef {
    concat(&parts.iter().map(|part| &**part).collect::<Vec<_>>()).expect("the parts have one type")
}

/// Each row's place on the Z-order curve. It depends only on the row's values and the samples.
fn curve(samples: &[ArrayRef], arrays: &[(ArrayRef, KeyOrder)], sorter: Sorter) -> ArrayRef {
    let bits = (64 / arrays.len()).min(SAMPLE_ROWS.ilog2() as usize);
    let mut places = vec![0u64; arrays[0].0.len()];
    for (key, (sample, (array, order))) in samples.iter().zip(arrays).enumerate() {
        let batches = [sample, array].map(|array| batch_of([array.clone()]));
        let keys =
            Keys::from_batches(&batches, &[(0, *order)]).expect("a sample has its key's type");
        let (mut rank, mut spread) = (0, 0);
        // The sort is stable, so a row comes after the samples that equal it.
        for row in sorter.sort(&keys) {
            match (row as usize).checked_sub(sample.len()) {
                Some(row) => places[row] |= spread,
                None => {
                    let scaled = ((rank << bits) / sample.len()) as u64;
                    spread = (0..bits)
                        .map(|bit| (scaled >> bit & 1) << ((bit + 1) * arrays.len() - 1 - key))
                        .sum();
                    rank += 1;
                }
            }
        }
    }
    Arc::new(UInt64Array::from(places))
}

fn primitive<T: ArrowPrimitiveType>(
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> PrimitiveArray<T> {
    PrimitiveArray::new(ScalarBuffer::from(values), nulls)
}

fn array(leaf: &OutputLeaf, column: &Column, typing: Typing) -> Result<ArrayRef> {
    let levels = &column.definitions;
    let has_value = |row: usize| levels.get(row).is_none_or(|&level| level == leaf.max_definition);
    let nulls =
        (!levels.is_empty()).then(|| BooleanBuffer::collect_bool(levels.len(), has_value).into());
    let spans = column.words.iter().map(|mut word| {
        column.resolve(std::slice::from_mut(&mut word));
        word
    });
    let values = spans
        .clone()
        .enumerate()
        .map(|(row, span)| has_value(row).then(|| &column.heap[spanned(span)]));
    let decimal = |value: Option<&[u8]>| match value.map(|value| leaf.leaf.stored.value(value)) {
        None => Ok(i256::ZERO),
        Some(Some(Value::Decimal(number))) => Ok(number),
        Some(_) => refuse!(
            "{} has a value that is no decimal of up to 76 digits, so it cannot be a key",
            leaf.name()
        ),
    };
    let is_narrow = (1..=16).contains(&leaf.leaf.descriptor.type_length());
    Ok(match (leaf.form, leaf.leaf.stored, &column.spans) {
        (Form::Inline(form), ..) => inline(form, &column.words, nulls, typing),
        (_, stored @ (Stored::Decimal | Stored::Int96), _)
            if is_narrow || stored == Stored::Int96 =>
        {
            let numbers =
                values.map(|value| Ok(decimal(value)?.as_i128())).collect::<Result<Vec<_>>>()?;
            Arc::new(primitive::<Decimal128Type>(numbers.into(), nulls))
        }
        (_, Stored::Decimal, _) => Arc::new(primitive::<Decimal256Type>(
            values.map(decimal).collect::<Result<Vec<_>>>()?.into(),
            nulls,
        )),
        // An INTERVAL: months, days and milliseconds, each little-endian.
        (_, Stored::Opaque, _) => {
            let fields = |value: &[u8]| {
                value
                    .as_chunks()
                    .0
                    .iter()
                    .fold(0, |key, &field| key << 32 | i128::from(u32::from_le_bytes(field)))
            };
            Arc::new(primitive::<Decimal128Type>(
                values.map(|value| value.map_or(0, fields)).collect(),
                nulls,
            ))
        }
        (_, _, Some(distinct)) if typing == Typing::Cheapest => {
            let (entries, codes) =
                (views(&column.heap, distinct.iter().copied(), None), column.words.buffer.clone());
            match column.words.width {
                1 => Arc::new(DictionaryArray::new(primitive::<UInt8Type>(codes, nulls), entries)),
                2 => Arc::new(DictionaryArray::new(primitive::<UInt16Type>(codes, nulls), entries)),
                _ => Arc::new(DictionaryArray::new(primitive::<UInt32Type>(codes, nulls), entries)),
            }
        }
        _ => views(&column.heap, spans, nulls),
    })
}

fn inline(form: Inline, words: &Words, nulls: Option<NullBuffer>, typing: Typing) -> ArrayRef {
    // Words without a sign bit order as unsigned numbers, unless they may be NaNs.
    let top = if form.number == Number::Float { form.infinity() } else { form.sign_bit() - 1 };
    let number = if words.all_bits <= top { Number::Unsigned } else { form.number };
    let buffer = words.buffer.clone();
    match (typing, number, words.width, form.width) {
        (Typing::Cheapest, Number::Unsigned, 1, _) => {
            Arc::new(primitive::<UInt8Type>(buffer, nulls))
        }
        (Typing::Cheapest, Number::Unsigned, 2, _) => {
            Arc::new(primitive::<UInt16Type>(buffer, nulls))
        }
        (Typing::Cheapest, Number::Unsigned, 4, _) => {
            Arc::new(primitive::<UInt32Type>(buffer, nulls))
        }
        (Typing::Cheapest, Number::Unsigned, 8, _) => {
            Arc::new(primitive::<UInt64Type>(buffer, nulls))
        }
        (Typing::Cheapest, Number::Signed, 4, 4) => Arc::new(primitive::<Int32Type>(buffer, nulls)),
        (Typing::Cheapest, Number::Signed, 8, 8) => Arc::new(primitive::<Int64Type>(buffer, nulls)),
        (Typing::Cheapest, Number::Float, 8, 8) => {
            Arc::new(primitive::<Float64Type>(buffer, nulls))
        }
        _ => {
            let key = |word: u64| match (form.number, form.width) {
                (Number::Unsigned, _) => word,
                (Number::Signed, _) => word ^ form.sign_bit(),
                (Number::Float, 2) => {
                    <Float16Type as ArrowPrimitiveType>::Native::from_bits(word as u16)
                        .order_key(FloatOrder::Sql)
                }
                (Number::Float, 4) => f32::from_bits(word as u32).order_key(FloatOrder::Sql),
                (Number::Float, _) => f64::from_bits(word).order_key(FloatOrder::Sql),
            };
            Arc::new(UInt64Array::new(words.iter().map(key).collect(), nulls))
        }
    }
}

fn views(heap: &Buffer, spans: impl Iterator<Item = u64>, nulls: Option<NullBuffer>) -> ArrayRef {
    // A view's offset has 32 bits, so a large heap is seen through several overlapping buffers.
    const STRIDE: usize = 1 << 30;
    let buffers: Vec<_> = (0..=heap.len())
        .step_by(STRIDE)
        .map(|start| heap.slice_with_length(start, (heap.len() - start).min(2 * STRIDE - 1)))
        .collect();
    let view = |span: u64| {
        let value = spanned(span);
        make_view(
            &heap[value.clone()],
            (value.start / STRIDE) as u32,
            (value.start % STRIDE) as u32,
        )
    };
    Arc::new(BinaryViewArray::new(spans.map(view).collect(), buffers, nulls))
}
