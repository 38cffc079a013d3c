//! The paired test, and the other arithmetic on samples.

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

/// A difference counts only if its whole interval lies beyond this. Code layout alone moves times
/// by about as much.
pub const MIN_EFFECT: f64 = 0.03;

/// Wall times whose coefficient of variation is above this are labelled noisy.
pub const NOISY_CV: f64 = 0.05;

/// The probability that the interval of one comparison misses its true speedup.
pub(crate) const ERROR_RATE: f64 = 0.05;

/// What a comparison says about our side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// By more than [`MIN_EFFECT`].
    Faster,
    /// By more than [`MIN_EFFECT`], in two sets of rounds.
    Slower,
    /// Within [`MIN_EFFECT`] either way.
    Equivalent,
    /// The rounds do not tell.
    Inconclusive,
    /// The outputs differ or a sample failed, so times mean nothing.
    Withheld,
}

/// The baseline's time over ours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The median of the rounds' ratios.
    pub speedup: f64,
    /// Its confidence interval, or `None` if there are too few rounds.
    pub interval: Option<[f64; 2]>,
}

impl Estimate {
    /// Returns half the width of the interval, relative to its centre: 0.03 for ±3%.
    pub fn relative_half_width(self) -> Option<f64> {
        self.interval.map(|[low, high]| (high / low).sqrt() - 1.0)
    }

    /// Estimates by what factor the round count must grow for a verdict, assuming that the width of
    /// the interval falls with its square root. The result is between 2 and 10.
    pub(crate) fn estimate_round_multiplier(self) -> f64 {
        const MIN_MULTIPLIER: f64 = 2.0;
        const MAX_MULTIPLIER: f64 = 10.0;
        let Some(half_width) = self.relative_half_width() else {
            return MAX_MULTIPLIER;
        };
        let threshold_distance = (self.speedup.ln().abs() - MIN_EFFECT.ln_1p()).abs();
        let multiplier = (half_width.ln_1p() / threshold_distance.max(f64::EPSILON)).powi(2);
        multiplier.ceil().clamp(MIN_MULTIPLIER, MAX_MULTIPLIER)
    }

    /// What the interval proves.
    pub fn verdict(self) -> Verdict {
        let (above, below) = (1.0 + MIN_EFFECT, 1.0 / (1.0 + MIN_EFFECT));
        match self.interval {
            Some([low, _]) if low > above => Verdict::Faster,
            Some([_, high]) if high < below => Verdict::Slower,
            Some([low, high]) if low >= below && high <= above => Verdict::Equivalent,
            _ => Verdict::Inconclusive,
        }
    }
}

/// The logarithms of the rounds' speedups, in ascending order.
#[derive(Clone, Debug, Default)]
pub(crate) struct LogRatios(Vec<f64>);

impl LogRatios {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn insert(&mut self, speedup: f64) {
        let log_ratio = speedup.ln();
        let index = self.0.partition_point(|&other| other < log_ratio);
        self.0.insert(index, log_ratio);
    }

    /// Returns the median, with the interval from the `rank`-th lowest ratio to the `rank`-th highest.
    /// `rank` 0 gives no interval. Returns `None` if there is no ratio, or one is not finite.
    pub fn estimate_at_rank(&self, rank: usize) -> Option<Estimate> {
        let Self(sorted) = self;
        let count = sorted.len();
        if count == 0 || !sorted.iter().all(|log_ratio| log_ratio.is_finite()) {
            return None;
        }
        let speedup = sorted[(count - 1) / 2].midpoint(sorted[count / 2]).exp();
        let interval = (rank > 0).then(|| [sorted[rank - 1].exp(), sorted[count - rank].exp()]);
        Some(Estimate { speedup, interval })
    }

    /// Returns the estimate for a round count that was fixed in advance.
    pub fn estimate_fixed(&self, error_rate: f64) -> Option<Estimate> {
        let signs = Binomial::new(0.5, self.len() as u64).expect("0.5 is a probability");
        let rank = (0..).take_while(|&count| 2.0 * signs.cdf(count) <= error_rate).count();
        let mut estimate = self.estimate_at_rank(rank)?;
        if estimate.interval.is_none() {
            // At its nominal rate, Student's interval misses too often under skew.
            estimate.interval = self.compute_student_interval(error_rate / 2.0);
        }
        Some(estimate)
    }

    /// Returns Student's interval, widened to contain every ratio.
    fn compute_student_interval(&self, error_rate: f64) -> Option<[f64; 2]> {
        /// Keeps the interval of two very different ratios finite.
        const MAX_LOG_MARGIN: f64 = 50.0;
        let Self(sorted) = self;
        let count = sorted.len() as f64;
        let distribution = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
        let critical_value = distribution.inverse_cdf(1.0 - error_rate / 2.0);
        let margin = (critical_value * sorted.std_dev() / count.sqrt()).min(MAX_LOG_MARGIN);
        let low = (sorted.mean() - margin).min(*sorted.first()?);
        let high = (sorted.mean() + margin).max(*sorted.last()?);
        Some([low.exp(), high.exp()])
    }
}

/// Estimates the median ratio of paired times, whose count was fixed in advance. Returns `None` if
/// there is no pair, or a time is not positive.
///
/// The interval inverts the sign test, so its coverage is at least 95% for any distribution of
/// independent rounds. No such interval exists below six rounds, where Student's t at 97.5% is used.
/// A `comparison_count` above 1 applies Bonferroni's correction, so that as many intervals hold together.
pub fn paired(
    baseline_seconds: &[f64],
    our_seconds: &[f64],
    comparison_count: usize,
) -> Option<Estimate> {
    let mut log_ratios = LogRatios::default();
    for (baseline, ours) in baseline_seconds.iter().zip(our_seconds) {
        log_ratios.insert(baseline / ours);
    }
    log_ratios.estimate_fixed(ERROR_RATE / comparison_count.max(1) as f64)
}

/// The middle of `values`, if there are any.
pub fn median(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| Data::new(values.to_vec()).median())
}

pub(crate) fn coefficient_of_variation(values: &[f64]) -> Option<f64> {
    Some(values.std_dev() / values.mean()).filter(|cv| cv.is_finite())
}

/// The `k` for which cost grows as size to the `k`: the least-squares slope on log scales.
pub(crate) fn growth_exponent(costs_by_size: impl Iterator<Item = (usize, f64)>) -> Option<f64> {
    let (sizes, costs): (Vec<f64>, Vec<f64>) =
        costs_by_size.map(|(size, cost)| ((size as f64).ln(), cost.ln())).unzip();
    Some((&sizes).covariance(&costs) / (&sizes).variance()).filter(|slope| slope.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_of_three_rounds_is_students() {
        // Log ratios 0.1, 0.2 and 0.3: a standard error of 0.0577, and t(2, 0.9875) = 6.205.
        let estimate = paired(&[0.1f64.exp(), 0.2f64.exp(), 0.3f64.exp()], &[1.0; 3], 1).unwrap();
        let [low, high] = estimate.interval.unwrap().map(f64::ln);
        assert!((low + 0.1583).abs() < 1e-3 && (high - 0.5583).abs() < 1e-3, "{low} to {high}");
        assert_eq!(paired(&[2.0], &[1.0], 1).unwrap().verdict(), Verdict::Inconclusive);
        assert_eq!(paired(&[2.0, 2.0], &[0.0, 1.0], 1), None);
    }

    #[test]
    fn interval_ranks_match_the_published_sign_test_table() {
        for (round_count, rank) in [(6, 1), (8, 1), (9, 2), (15, 4), (20, 6), (100, 40)] {
            let baseline_seconds = Vec::from_iter((1..=round_count).rev().map(f64::from));
            let estimate = paired(&baseline_seconds, &[1.0; 100], 1).unwrap();
            let expected = [rank, round_count + 1 - rank].map(f64::from);
            assert_eq!(estimate.interval.unwrap().map(f64::round), expected);
        }
    }

    #[test]
    fn a_quadratic_has_exponent_two() {
        let exponent = growth_exponent(
            [10, 100, 5000].into_iter().map(|size| (size, 3.0 * (size * size) as f64)),
        );
        assert!((exponent.unwrap() - 2.0).abs() < 1e-9);
        assert_eq!(growth_exponent([(10, 1.0)].into_iter()), None);
    }
}
