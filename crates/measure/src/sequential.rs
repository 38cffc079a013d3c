//! The verdict on one comparison, and the decision whether it needs another round.
//!
//! The statistical unit is one pair of processes, which gives one ratio of times. How the pair produces
//! that ratio is up to the caller: two whole runs, or the median of many interleaved slices.
//!
//! A fixed-count interval is invalid if sampling stops when it looks good. A sequential test uses a
//! confidence sequence instead: with probability 95%, its intervals contain the median ratio after
//! *every* round, so the last one does, whatever made sampling stop.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use crate::statistics::{ERROR_RATE, LogRatios};
use crate::{Estimate, Verdict};

/// The round count at which a sequential test has its first interval.
pub const MIN_ROUNDS: usize = 8;

/// The maximum round count of each set of a sequential test, by which its error rate is spent.
pub const MAX_ROUNDS: usize = 1000;

/// The error rate is spent uniformly in the logarithm of the round count, from this count on.
const SPENDING_START_ROUNDS: f64 = 3.0;

/// The probability that a run calls any comparison slower that is not.
const FAMILY_ERROR_RATE: f64 = 0.05;

/// When a workload has had enough rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoppingRule {
    /// Sampling stops once there is a verdict and the interval's relative half-width is at most this.
    pub precision: f64,
    /// No round starts after a workload has run for this long, warm-up and confirmation included.
    pub max_seconds: f64,
    /// The rounds that a set gets even after `max_seconds`. The primary set always gets one.
    pub min_rounds: usize,
    /// Whether a peer that is clearly slower than another in the first rounds runs no more.
    pub drops_slower_peers: bool,
}

impl StoppingRule {
    /// Creates a rule from a user's `max_seconds`, which is strict, or else from `default_max_seconds`,
    /// beyond which a slow workload still gets enough rounds for an interval.
    pub fn new(precision: f64, max_seconds: Option<f64>, default_max_seconds: f64) -> Self {
        Self {
            precision,
            max_seconds: max_seconds.unwrap_or(default_max_seconds),
            min_rounds: if max_seconds.is_some() { 0 } else { MIN_ROUNDS },
            drops_slower_peers: false,
        }
    }
}

/// The two independent sets of rounds of a comparison, in ascending order of priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RoundSet {
    /// Gives the estimate and its interval.
    Primary,
    /// Must also say slower, if the primary set does.
    Confirmation,
}

/// For each round count, the rank from either end of the ratios that bound the confidence sequence.
type Ranks = Arc<[usize]>;

/// Computes the highest ranks whose probability of ever missing the median stays within `error_rate`.
///
/// The count of ratios below the true median is a fair random walk, whatever their distribution, and an
/// interval misses if that count is within `rank` of either extreme. So the probability is exact.
fn compute_ranks(error_rate: f64) -> Ranks {
    let log_position = |round_count: usize| (round_count as f64 / SPENDING_START_ROUNDS).ln();
    let mut ranks = vec![0];
    // By count of ratios below the median, the probability of the walks that have not yet missed.
    let mut probabilities = vec![1.0];
    let mut spent = 0.0;
    let mut rank = 0;
    for round_count in 1..=MAX_ROUNDS {
        probabilities.push(0.0);
        for index in (1..=round_count).rev() {
            probabilities[index] = (probabilities[index] + probabilities[index - 1]) / 2.0;
        }
        probabilities[0] /= 2.0;
        let budget = error_rate * log_position(round_count) / log_position(MAX_ROUNDS);
        while spent + 2.0 * probabilities[rank] <= budget {
            spent += 2.0 * probabilities[rank];
            probabilities[rank] = 0.0;
            probabilities[round_count - rank] = 0.0;
            rank += 1;
        }
        ranks.push(rank);
    }
    ranks.into()
}

/// Returns the two-sided error rate of a confirmation set in a run of `comparison_count` comparisons.
///
/// A false "slower" needs a one-sided miss in both sets, which are independent. This is Bonferroni's
/// correction of that product. Up to 80 comparisons, the confirmation alone is correction enough.
fn compute_confirmation_error_rate(comparison_count: usize) -> f64 {
    let expected_suspicions = comparison_count.max(1) as f64 * ERROR_RATE / 2.0;
    (2.0 * FAMILY_ERROR_RATE / expected_suspicions).min(ERROR_RATE)
}

#[derive(Clone, Debug)]
enum Method {
    Fixed { confirmation_error_rate: f64 },
    Sequential { precision: f64, primary_ranks: Ranks, confirmation_ranks: Ranks },
}

/// One comparison's ratios, and what follows from them.
///
/// ```
/// use parqtune_measure::{MAX_ROUNDS, PairedTest, Verdict};
///
/// let mut test = PairedTest::new_sequential(0.03, MAX_ROUNDS, 1);
/// while let Some(set) = test.next_set() {
///     let (baseline_seconds, our_seconds) = (1.0, 1.1);
///     test.add_round(set, baseline_seconds / our_seconds);
/// }
/// assert_eq!(test.verdict(), Verdict::Slower);
/// ```
#[derive(Clone, Debug)]
pub struct PairedTest {
    method: Method,
    max_rounds: usize,
    primary: LogRatios,
    confirmation: LogRatios,
}

impl PairedTest {
    /// Creates a test with `round_count` rounds in each set, for a run of `comparison_count` comparisons.
    pub fn new_fixed(round_count: usize, comparison_count: usize) -> Self {
        let confirmation_error_rate = compute_confirmation_error_rate(comparison_count);
        Self::new(Method::Fixed { confirmation_error_rate }, round_count)
    }

    /// Creates a test that requests rounds until it has a verdict and a relative half-width of at most
    /// `precision`, or `max_rounds` in a set. The caller may stop earlier, for any reason.
    pub fn new_sequential(precision: f64, max_rounds: usize, comparison_count: usize) -> Self {
        static DEFAULT_RANKS: LazyLock<Ranks> = LazyLock::new(|| compute_ranks(ERROR_RATE));
        let confirmation_error_rate = compute_confirmation_error_rate(comparison_count);
        let confirmation_ranks = if confirmation_error_rate < ERROR_RATE {
            compute_ranks(confirmation_error_rate)
        } else {
            Arc::clone(&DEFAULT_RANKS)
        };
        let primary_ranks = Arc::clone(&DEFAULT_RANKS);
        let method = Method::Sequential { precision, primary_ranks, confirmation_ranks };
        Self::new(method, max_rounds.min(MAX_ROUNDS))
    }

    fn new(method: Method, max_rounds: usize) -> Self {
        Self {
            method,
            max_rounds,
            primary: LogRatios::default(),
            confirmation: LogRatios::default(),
        }
    }

    /// Adds the result of one pair of processes. `speedup` is the baseline's time over ours.
    pub fn add_round(&mut self, set: RoundSet, speedup: f64) {
        match set {
            RoundSet::Primary => self.primary.insert(speedup),
            RoundSet::Confirmation => self.confirmation.insert(speedup),
        }
    }

    /// Returns the set that needs another round, or `None` if the test is complete.
    ///
    /// A sequential test confirms a slowdown before it narrows the interval, so that a caller whose time
    /// runs out has the verdict.
    pub fn next_set(&self) -> Option<RoundSet> {
        let estimate = self.estimate();
        let verdict = get_verdict(estimate);
        let (needs_primary, needs_confirmation) = match self.method {
            Method::Fixed { .. } => (true, self.primary.len() >= self.max_rounds),
            Method::Sequential { precision, .. } => {
                let half_width = estimate.and_then(Estimate::relative_half_width);
                let is_precise = half_width.is_some_and(|half_width| half_width <= precision);
                (
                    verdict == Verdict::Inconclusive || !is_precise,
                    self.judge_confirmation() == Verdict::Inconclusive,
                )
            }
        };
        if verdict == Verdict::Slower
            && needs_confirmation
            && self.confirmation.len() < self.max_rounds
        {
            Some(RoundSet::Confirmation)
        } else if needs_primary && self.primary.len() < self.max_rounds {
            Some(RoundSet::Primary)
        } else {
            None
        }
    }

    /// Returns the median speedup of the primary set, with its 95% interval. Returns `None` if there is
    /// no round, or a ratio is not positive and finite.
    pub fn estimate(&self) -> Option<Estimate> {
        match &self.method {
            Method::Fixed { .. } => self.primary.estimate_fixed(ERROR_RATE),
            Method::Sequential { primary_ranks, .. } => {
                estimate_sequential(&self.primary, primary_ranks)
            }
        }
    }

    /// Returns what the rounds so far prove. A slowdown that is not confirmed is inconclusive.
    pub fn verdict(&self) -> Verdict {
        match get_verdict(self.estimate()) {
            Verdict::Slower if self.judge_confirmation() != Verdict::Slower => {
                Verdict::Inconclusive
            }
            verdict => verdict,
        }
    }

    fn judge_confirmation(&self) -> Verdict {
        get_verdict(match &self.method {
            Method::Fixed { confirmation_error_rate } => {
                self.confirmation.estimate_fixed(*confirmation_error_rate)
            }
            Method::Sequential { confirmation_ranks, .. } => {
                estimate_sequential(&self.confirmation, confirmation_ranks)
            }
        })
    }
}

/// Beyond [`MAX_ROUNDS`] the rank stays the same, which spends no more of the error rate.
fn estimate_sequential(log_ratios: &LogRatios, ranks: &[usize]) -> Option<Estimate> {
    log_ratios.estimate_at_rank(ranks[log_ratios.len().min(MAX_ROUNDS)])
}

fn get_verdict(estimate: Option<Estimate>) -> Verdict {
    estimate.map_or(Verdict::Inconclusive, Estimate::verdict)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_interval_is_at_min_rounds() {
        assert_eq!(compute_ranks(ERROR_RATE)[MIN_ROUNDS - 1..=MIN_ROUNDS], [0, 1]);
    }

    #[test]
    fn random_walks_cross_the_boundary_at_the_error_rate() {
        const WALK_COUNT: usize = 4000;
        let ranks = compute_ranks(ERROR_RATE);
        let mut rng = fastrand::Rng::with_seed(1);
        let mut miss_count = 0;
        for _ in 0..WALK_COUNT {
            let mut below_count = 0;
            for (round_count, &rank) in ranks.iter().enumerate().skip(1) {
                below_count += usize::from(rng.bool());
                if below_count.min(round_count - below_count) < rank {
                    miss_count += 1;
                    break;
                }
            }
        }
        // 200 are expected, with a standard deviation of 14.
        assert!((160..=240).contains(&miss_count), "{miss_count} of {WALK_COUNT}");
    }

    #[test]
    fn confirmation_bounds_the_family_error_rate() {
        assert_eq!(compute_confirmation_error_rate(10), ERROR_RATE);
        for comparison_count in [1, 80, 81, 5000] {
            let confirmation_rate = compute_confirmation_error_rate(comparison_count);
            let false_slowdown_rate = ERROR_RATE / 2.0 * confirmation_rate / 2.0;
            assert!(comparison_count as f64 * false_slowdown_rate <= FAMILY_ERROR_RATE + 1e-12);
        }
    }
}
