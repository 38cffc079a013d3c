//! True statistics of pages and chunks, under the order that each type defines.

use std::cmp::Ordering;

use fearless_simd::{Level, dispatch};
use parqtune_compare::prefix_key;
use parqtune_dataset::Stored;
use parqtune_dataset::thrift::{kind, push_binary, push_int, push_struct};
use parquet::basic::{ConvertedType, Type as Physical};

use crate::schema::OutputLeaf;
use crate::table::form::{Form, Inline, Number, spanned};

/// A string's bounds are shortened to this.
const SHORT_BOUND_BYTES: usize = 64;

/// A bound that cannot be shortened is left out beyond this.
const MAX_BOUND_BYTES: usize = 4096;

#[derive(Clone)]
struct Bound {
    plain: Vec<u8>,
    is_exact: bool,
}

pub(super) struct PageSummary {
    /// The minimum and the maximum. Absent if there is no value but NaN, or they cannot be stated.
    bounds: Option<[Bound; 2]>,
    value_count: usize,
    null_count: usize,
    nan_count: usize,
}

impl PageSummary {
    /// `words` hold each of the page's `value_count` values at least once.
    pub fn new(
        leaf: &OutputLeaf,
        heap: &[u8],
        words: &[u64],
        value_count: usize,
        null_count: usize,
    ) -> Self {
        let bounds = match leaf.form {
            _ if !leaf.has_bounds() || words.is_empty() => None,
            Form::Inline(form) => inline_bounds(form, words).map(|bounds| {
                bounds.map(|word| {
                    let mut plain = Vec::new();
                    form.write(&[word], &mut plain);
                    // A zero gets the sign that the format prescribes, which no value may have.
                    let is_zero = form.number == Number::Float && word & !form.sign_bit() == 0;
                    Bound { plain, is_exact: !is_zero || words.contains(&word) }
                })
            }),
            Form::Spanned { .. } => {
                spanned_bounds(leaf, words.iter().map(|&word| &heap[spanned(word)]))
            }
        };
        Self { bounds, value_count, null_count, nan_count: 0 }
    }

    /// Counts the NaNs among `values`, unless `used`, which holds each at least once, has none.
    pub fn count_nans(&mut self, form: Form, used: &[u64], values: impl Iterator<Item = u64>) {
        let Form::Inline(form @ Inline { number: Number::Float, .. }) = form else { return };
        let (magnitude, infinity) = (form.sign_bit() - 1, form.infinity());
        if dispatch!(Level::new(), _simd => used.iter().fold(false, |any, word| any | (word & magnitude > infinity)))
        {
            self.nan_count = values.filter(|word| word & magnitude > infinity).count();
        }
    }
}

fn inline_bounds(form: Inline, words: &[u64]) -> Option<[u64; 2]> {
    let (level, sign) = (Level::new(), form.sign_bit());
    if form.number != Number::Float {
        // Signed lanes have the quicker minimum.
        let flip = (1 << 63) ^ if form.number == Number::Signed { sign } else { 0 };
        let keys = words.iter().map(|word| (word ^ flip).cast_signed());
        let (min, max) = dispatch!(level, _simd => keys.fold((i64::MAX, i64::MIN), |(min, max), key| (min.min(key), max.max(key))));
        return Some([min, max].map(|key| key.cast_unsigned() ^ flip));
    }
    let infinity = form.infinity();
    let step = |(min, max): (i64, i64), word: &u64| {
        let magnitude = word & (sign - 1);
        let key = if word & sign == 0 { magnitude.cast_signed() } else { -magnitude.cast_signed() };
        let is_nan = magnitude > infinity;
        (min.min(if is_nan { i64::MAX } else { key }), max.max(if is_nan { i64::MIN } else { key }))
    };
    let (min, max) = dispatch!(level, _simd => words.iter().fold((i64::MAX, i64::MIN), step));
    // The format wants a zero as -0.0 in a minimum, and as +0.0 in a maximum.
    let word =
        |key: i64, is_negative: bool| key.unsigned_abs() | if is_negative { sign } else { 0 };
    (min <= max).then(|| [word(min, min <= 0), word(max, max < 0)])
}

fn spanned_bounds<'a>(
    leaf: &OutputLeaf,
    mut values: impl Iterator<Item = &'a [u8]>,
) -> Option<[Bound; 2]> {
    let first = values.next()?;
    let (mut min, mut max) = (first, first);
    if leaf.leaf.stored == Stored::Bytes {
        let (mut low, mut high) = (prefix_key(min), prefix_key(max));
        for value in values {
            let key = prefix_key(value);
            if key <= low && value < min {
                (min, low) = (value, key);
            } else if key >= high && value > max {
                (max, high) = (value, key);
            }
        }
    } else {
        let (mut low, mut high) = (leaf.leaf.stored.value(min)?, leaf.leaf.stored.value(max)?);
        for value in values {
            let key = leaf.leaf.stored.value(value)?;
            if key < low {
                (min, low) = (value, key);
            } else if key > high {
                (max, high) = (value, key);
            }
        }
    }
    Some([bound(leaf, min, false)?, bound(leaf, max, true)?])
}

/// A shortened bound must still be a value of its type, which a part of a JSON text is not.
fn bound(leaf: &OutputLeaf, value: &[u8], is_max: bool) -> Option<Bound> {
    let column = &leaf.leaf.descriptor;
    let shortened = match (column.physical_type(), column.converted_type()) {
        _ if value.len() <= SHORT_BOUND_BYTES => None,
        (Physical::BYTE_ARRAY, ConvertedType::UTF8 | ConvertedType::NONE) => {
            shortened(value, is_max)
        }
        _ => None,
    };
    let whole = || {
        (value.len() <= MAX_BOUND_BYTES).then(|| Bound { plain: value.to_vec(), is_exact: true })
    };
    shortened.map(|plain| Bound { plain, is_exact: false }).or_else(whole)
}

/// A prefix of `value`, or for a maximum something above every value with that prefix. Text stays text.
fn shortened(value: &[u8], is_max: bool) -> Option<Vec<u8>> {
    let prefix = &value[..SHORT_BOUND_BYTES];
    let text = prefix.utf8_chunks().next()?.valid();
    if text.len() + 4 <= prefix.len() {
        let last = prefix.iter().rposition(|&byte| !is_max || byte < 0xff)?;
        return Some([&prefix[..last], &[prefix[last] + u8::from(is_max)]].concat());
    }
    let raised = |(at, last): (usize, char)| {
        Some((at, char::from_u32(u32::from(last) + u32::from(is_max))?))
    };
    let (at, last) = text.char_indices().rev().find_map(raised)?;
    Some(format!("{}{last}", &text[..at]).into_bytes())
}

fn compare(leaf: &OutputLeaf, a: &Bound, b: &Bound) -> Ordering {
    let value = |bound| leaf.leaf.stored.value(bound);
    value(&a.plain).partial_cmp(&value(&b.plain)).expect("the bounds of one column compare")
}

fn is_float(leaf: &OutputLeaf) -> bool {
    leaf.leaf.stored == Stored::Float
}

/// Whether bounds can be declared for `page`. They would leave NaN out, and engines that do not read
/// `nan_count` then skip rows that match.
fn is_bounded(page: &PageSummary) -> bool {
    page.nan_count == 0 && (page.bounds.is_some() || page.value_count == 0)
}

/// The chunk's `Statistics`, encoded.
pub(super) fn of_chunk(leaf: &OutputLeaf, pages: &[PageSummary]) -> Vec<u8> {
    let bounded_pages = if pages.iter().all(is_bounded) { pages } else { &[] };
    let bounds = bounded_pages.iter().filter_map(|page| page.bounds.as_ref());
    // Among equal bounds, an exact one wins.
    let min = bounds
        .clone()
        .map(|[min, _]| min)
        .min_by(|a, b| compare(leaf, a, b).then(b.is_exact.cmp(&a.is_exact)));
    let max = bounds
        .map(|[_, max]| max)
        .max_by(|a, b| compare(leaf, a, b).then(a.is_exact.cmp(&b.is_exact)));
    let mut encoded = Vec::new();
    push_struct(&mut encoded, |statistics| {
        statistics.count(3, pages.iter().map(|page| page.null_count as u64).sum());
        if let Some((min, max)) = min.zip(max) {
            statistics.binary(5, &max.plain);
            statistics.binary(6, &min.plain);
            statistics.bool(7, max.is_exact);
            statistics.bool(8, min.is_exact);
        }
        if is_float(leaf) {
            statistics.count(9, pages.iter().map(|page| page.nan_count as u64).sum());
        }
    });
    encoded
}

/// The chunk's `ColumnIndex`, encoded. It is empty if a page is not [bounded](is_bounded), which an
/// index cannot express.
pub(super) fn column_index(leaf: &OutputLeaf, pages: &[PageSummary]) -> Vec<u8> {
    let mut encoded = Vec::new();
    if !pages.iter().all(is_bounded) {
        return encoded;
    }
    let never = |step: Ordering| {
        let bounds = pages.iter().filter_map(|page| page.bounds.as_ref());
        bounds.is_sorted_by(|a, b| (0..2).all(|side| compare(leaf, &a[side], &b[side]) != step))
    };
    push_struct(&mut encoded, |index| {
        index.list(1, kind::TRUE, pages, |out, page| {
            out.push(if page.value_count == 0 { kind::TRUE } else { kind::FALSE })
        });
        for side in 0..2 {
            index.list(2 + side as i64, kind::BINARY, pages, |out, page| {
                push_binary(out, page.bounds.as_ref().map_or(&[], |bounds| &bounds[side].plain));
            });
        }
        // Unordered, ascending or descending.
        index.i32(
            4,
            if never(Ordering::Greater) { 1 } else { 2 * i32::from(never(Ordering::Less)) },
        );
        index.list(5, kind::I64, pages, |out, page| push_int(out, page.null_count as i64));
        if is_float(leaf) {
            index.list(8, kind::I64, pages, |out, page| push_int(out, page.nan_count as i64));
        }
    });
    encoded
}
