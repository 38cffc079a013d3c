//! The seven processors. Each takes tallies, and merges with another of its kind.

use arrow_buffer::i256;
use datasketches::common::{NumStdDev, SearchCriteria};
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use datasketches::hll::{HllSketch, HllType, HllUnion};
use datasketches::kll::KllSketch;
use parqtune_prune::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Scalar, Tally};

/// 2^14 registers give a standard error of 0.8%.
const HLL_BITS: u8 = 14;
const KLL_SIZE: u16 = 400;
const FREQUENT_SLOTS: usize = 4096;

/// A sorted tally gives the quantile sketch between this many evenly spaced values and twice as
/// many, which is what the sketch's own compactions would leave.
const QUANTILE_POINTS: u64 = 256;

/// One thing that a profile can work out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Summary` describes each")]
pub enum Processor {
    Counts,
    Range,
    Sum,
    Variance,
    Distinct,
    Quantiles,
    Frequent,
}

impl Processor {
    /// All of them. The first five need no sort.
    pub const ALL: [Self; 7] = [
        Self::Counts,
        Self::Range,
        Self::Sum,
        Self::Variance,
        Self::Distinct,
        Self::Quantiles,
        Self::Frequent,
    ];
}

/// A count, a mean and the squared deviations from it, which pool without cancellation.
#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    fn merge(&mut self, other: Self) {
        let (count, shift) = (self.count + other.count, other.mean - self.mean);
        if other.count > 0.0 {
            self.squares += other.squares + shift * shift * (self.count * other.count / count);
            (self.mean, self.count) = (self.mean + shift * (other.count / count), count);
        }
    }
}

/// What is known about one column. Numbers are in its stored unit, so a decimal's are its digits.
/// Only the counts include NaNs, and values whose type has no order.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Values and nulls. Unless the column is repeated, these are its rows.
    pub entries: u64,
    /// The entries without a value.
    pub nulls: u64,
    /// The values that are NaN.
    pub nans: u64,
    /// The minimum and the maximum.
    pub range: Option<[Scalar; 2]>,
    /// The distinct values.
    pub distinct: HllSketch,
    /// The distribution. See [`rank_error`](Self::rank_error).
    pub quantiles: KllSketch<Scalar>,
    /// The most frequent values. See [`frequency_error`](Self::frequency_error).
    pub frequent: FrequentItemsSketch<Scalar>,
    /// The most that a value can have occurred in tallies where it was too rare to be passed on.
    unreported: u64,
    summed: u64,
    /// `None` once it has overflowed, or for floats.
    exact_sum: Option<i256>,
    float_sum: f64,
    moments: Moments,
}

#[inline(always)]
fn as_float(value: Value) -> Option<f64> {
    match value {
        Value::Int(value) => Some(value as f64),
        Value::UInt(value) => Some(value as f64),
        Value::Float(value) => Some(value),
        Value::Decimal(value) => Some(match value.to_parts() {
            _ if let Some(narrow) = value.to_i128() => narrow as f64,
            (low, high) => high as f64 * 2f64.powi(128) + low as f64,
        }),
        Value::Bytes(_) => None,
    }
}

impl Default for Summary {
    fn default() -> Self {
        const VALID: &str = "the size is within the sketch's limits";
        Self {
            entries: 0,
            nulls: 0,
            nans: 0,
            range: None,
            distinct: HllSketch::new(HLL_BITS, HllType::Hll8).expect(VALID),
            quantiles: KllSketch::new(KLL_SIZE).expect(VALID).with_random_seed(0),
            frequent: FrequentItemsSketch::new(FREQUENT_SLOTS).expect(VALID),
            unreported: 0,
            summed: 0,
            exact_sum: Some(i256::ZERO),
            float_sum: 0.0,
            moments: Moments::default(),
        }
    }
}

impl Summary {
    /// Gives `tally` to each of `processors`.
    pub fn add(&mut self, mut tally: Tally, processors: &[Processor]) {
        let is_sorted = processors
            .iter()
            .any(|processor| matches!(processor, Processor::Quantiles | Processor::Frequent));
        if is_sorted {
            tally.sort();
        }
        let (items, count) = (&tally.items[..], tally.value_count());
        let is_numeric = items.first().is_some_and(|(value, _)| as_float(*value).is_some());
        for processor in processors {
            match processor {
                Processor::Counts => {
                    self.entries += count + tally.nulls + tally.nans + tally.unordered;
                    (self.nulls, self.nans) = (self.nulls + tally.nulls, self.nans + tally.nans);
                }
                _ if items.is_empty() => {}
                Processor::Range if is_sorted => {
                    self.add_range(&[items[0], items[items.len() - 1]])
                }
                Processor::Range => self.add_range(items),
                Processor::Sum | Processor::Variance if !is_numeric => {}
                Processor::Sum => self.add_sum(items, count),
                Processor::Variance => self.add_moments(items, count),
                Processor::Distinct => self.add_distinct(items),
                Processor::Quantiles => self.add_quantiles(items, count),
                Processor::Frequent => self.add_frequent(items, count),
            }
        }
    }

    fn add_range(&mut self, items: &[(Value, u64)]) {
        let (mut min, mut max) = (items[0].0, items[0].0);
        for &(value, _) in items {
            if value < min {
                min = value;
            } else if value > max {
                max = value;
            }
        }
        self.merge_range([min, max].map(Scalar::from));
    }

    fn merge_range(&mut self, [min, max]: [Scalar; 2]) {
        self.range = Some(match self.range.take() {
            Some([least, most]) => [least.min(min), most.max(max)],
            None => [min, max],
        });
    }

    fn add_sum(&mut self, items: &[(Value, u64)], count: u64) {
        // A tally counts far fewer than 2^63 values, so its sum of 64-bit integers fits.
        let (mut narrow, mut wide, mut float) = (0i128, Some(i256::ZERO), 0.0);
        for &(value, count) in items {
            match value {
                Value::Int(value) => narrow += i128::from(value) * i128::from(count.cast_signed()),
                Value::UInt(value) => narrow += i128::from(value) * i128::from(count),
                Value::Decimal(digits) => {
                    wide = wide.and_then(|sum| {
                        sum.checked_add(digits.checked_mul(count.cast_signed().into())?)
                    });
                    float += as_float(value).unwrap_or(0.0) * count as f64;
                }
                Value::Float(value) => (wide, float) = (None, float + value * count as f64),
                Value::Bytes(_) => {}
            }
        }
        self.merge_sum(
            count,
            wide.and_then(|wide| wide.checked_add(i256::from_i128(narrow))),
            float + narrow as f64,
        );
    }

    fn merge_sum(&mut self, count: u64, exact: Option<i256>, float: f64) {
        self.exact_sum = self.exact_sum.zip(exact).and_then(|(a, b)| a.checked_add(b));
        (self.summed, self.float_sum) = (self.summed + count, self.float_sum + float);
    }

    fn add_moments(&mut self, items: &[(Value, u64)], count: u64) {
        // Deviations from a nearby value keep their digits, however far from zero the column lies.
        let float = |(value, count): (Value, u64)| (as_float(value).unwrap_or(0.0), count as f64);
        let origin = float(items[items.len() / 2]).0;
        let deviations =
            items.iter().map(|&item| float(item)).map(|(value, count)| (value - origin, count));
        let mean =
            deviations.clone().map(|(value, count)| value * count).sum::<f64>() / count as f64;
        let squares =
            deviations.map(|(value, count)| (value - mean) * (value - mean) * count).sum();
        self.moments.merge(Moments { count: count as f64, mean: origin + mean, squares });
    }

    fn add_distinct(&mut self, items: &[(Value, u64)]) {
        for &(value, _) in items {
            // The sketch's own hash is quickest on one word.
            self.distinct.update(match value {
                Value::Int(value) => value.cast_unsigned(),
                Value::UInt(value) => value,
                Value::Float(value) => (value + 0.0).to_bits(),
                Value::Decimal(value) => xxh3_64(&value.to_le_bytes()),
                Value::Bytes(value) => xxh3_64(value),
            });
        }
    }

    fn add_quantiles(&mut self, items: &[(Value, u64)], count: u64) {
        let stride: u64 = 1 << (count / QUANTILE_POINTS).max(1).ilog2();
        let (mut seen, mut given) = (0, 0);
        for &(value, times) in items {
            seen += times;
            let due = if seen == count {
                count
            } else {
                ((seen + stride / 2) & !(stride - 1)).min(count)
            };
            if due > given {
                self.quantiles
                    .update_with_weight(value.into(), due - std::mem::replace(&mut given, due));
            }
        }
    }

    fn add_frequent(&mut self, items: &[(Value, u64)], count: u64) {
        let (threshold, mut most_left_out) = (count / FREQUENT_SLOTS as u64, 0);
        for &(value, times) in items {
            // Hashing and keeping a long text that occurs once would cost more than all else.
            let is_lone_text =
                times == 1 && matches!(value, Value::Bytes(bytes) if bytes.len() > 256);
            if times > threshold && !is_lone_text {
                self.frequent.update_with_weight(value.into(), times);
            } else {
                most_left_out = most_left_out.max(times);
            }
        }
        self.unreported += most_left_out;
    }

    /// Adds what another summary of the same column has seen.
    pub fn merge(&mut self, other: &Self) {
        self.entries += other.entries;
        self.nulls += other.nulls;
        self.nans += other.nans;
        self.unreported += other.unreported;
        other.range.iter().for_each(|range| self.merge_range(range.clone()));
        self.merge_sum(other.summed, other.exact_sum, other.float_sum);
        self.moments.merge(other.moments);
        if !other.distinct.is_empty() {
            let mut union =
                HllUnion::new(HLL_BITS).expect("the size is within the sketch's limits");
            [&self.distinct, &other.distinct].into_iter().for_each(|sketch| union.update(sketch));
            self.distinct = union.to_sketch(HllType::Hll8);
        }
        self.quantiles.merge(&other.quantiles);
        self.frequent.merge(&other.frequent);
    }

    /// The sum. That of integers or decimals is exact, as a [`Value::Decimal`], if 76 digits hold it.
    pub fn sum(&self) -> Option<Value<'static>> {
        (self.summed > 0)
            .then(|| self.exact_sum.map_or(Value::Float(self.float_sum), Value::Decimal))
    }

    /// The mean.
    pub fn mean(&self) -> Option<f64> {
        Some(as_float(self.sum()?)? / self.summed as f64)
    }

    /// The sample variance, pooled over all chunks.
    pub fn variance(&self) -> Option<f64> {
        (self.moments.count > 1.0).then(|| self.moments.squares / (self.moments.count - 1.0))
    }

    /// How far the distinct count may be from the truth: three standard errors.
    pub fn distinct_error(&self) -> f64 {
        self.distinct.upper_bound(NumStdDev::Three) - self.distinct.estimate()
    }

    /// The value that this share of all values reaches, give or take [`rank_error`](Self::rank_error).
    pub fn quantile(&self, share: f64) -> Option<Scalar> {
        self.quantiles.quantile(share, SearchCriteria::Inclusive).ok()?
    }

    /// How far the share of values below a quantile may be from that asked for, in 99 cases of 100.
    pub fn rank_error(&self) -> f64 {
        self.quantiles.normalized_rank_error() + 0.5 / QUANTILE_POINTS as f64
    }

    /// How much more often a value may occur than [`most_frequent`](Self::most_frequent) says.
    pub fn frequency_error(&self) -> u64 {
        self.frequent.maximum_error() + self.unreported
    }

    /// The values that stand out from the error, each with the least that it occurs, commonest first.
    pub fn most_frequent(&self) -> Vec<(Scalar, u64)> {
        let rows = self
            .frequent
            .frequent_items_with_threshold(ErrorType::NoFalsePositives, self.frequency_error());
        let mut counted: Vec<_> =
            rows.iter().map(|row| (row.item().clone(), row.lower_bound())).collect();
        counted.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        counted
    }
}
