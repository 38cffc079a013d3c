//! Error rates and power on seeded noise. `--nocapture` prints the figures of docs/measuring.md, and
//! `TRIAL_COUNT` sets the number of simulated comparisons.

use std::f64::consts::{PI, TAU};

use fastrand::Rng;
use parqtune_measure::{MIN_EFFECT, PairedTest, Verdict};

/// Stands in for the time limit.
const MAX_ROUNDS: usize = 200;
const PRECISION: f64 = 0.03;

/// Distributions of a round's log ratio. Each has a median of 0 and a scale of about 1.
#[derive(Clone, Copy, Debug)]
enum Noise {
    Normal,
    Cauchy,
    LogNormal,
    /// One round in five is disturbed, always on the same side.
    OneSidedOutliers,
}

const ALL_NOISES: [Noise; 4] =
    [Noise::Normal, Noise::Cauchy, Noise::LogNormal, Noise::OneSidedOutliers];

impl Noise {
    fn draw_value(self, rng: &mut Rng) -> f64 {
        /// The 37.5th percentile of the normal distribution, which the outliers make the median.
        const MIXTURE_MEDIAN: f64 = -0.318_639;
        let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
        match self {
            Self::Normal => normal,
            Self::Cauchy => (PI * (rng.f64() - 0.5)).tan().clamp(-1000.0, 1000.0),
            Self::LogNormal => 1.0 - normal.exp(),
            Self::OneSidedOutliers if rng.f64() < 0.2 => -10.0 - 40.0 * rng.f64(),
            Self::OneSidedOutliers => normal - MIXTURE_MEDIAN,
        }
    }
}

#[derive(Debug, Default)]
struct Outcomes {
    trial_count: usize,
    miss_count: usize,
    verdicts: Vec<Verdict>,
    /// Of both sets together, in ascending order.
    round_counts: Vec<usize>,
}

impl Outcomes {
    fn miss_rate(&self) -> f64 {
        self.miss_count as f64 / self.trial_count as f64
    }

    fn verdict_rate(&self, expected: Verdict) -> f64 {
        let count = self.verdicts.iter().filter(|&&verdict| verdict == expected).count();
        count as f64 / self.trial_count as f64
    }

    /// Allows two standard errors of the simulation above 5%.
    fn assert_coverage(&self, label: &str) {
        let max_rate = 0.05 + 2.0 * (0.05 * 0.95 / self.trial_count as f64).sqrt();
        assert!(self.miss_rate() <= max_rate, "{label}: miss rate {}", self.miss_rate());
    }
}

fn simulate_trials(
    empty_test: &PairedTest,
    noise: Noise,
    scale: f64,
    speedup: f64,
    default_trial_count: usize,
) -> Outcomes {
    let trial_count =
        std::env::var("TRIAL_COUNT").map_or(default_trial_count, |text| text.parse().unwrap());
    let mut rng = Rng::with_seed(7);
    let mut outcomes = Outcomes { trial_count, ..Outcomes::default() };
    for _ in 0..trial_count {
        let mut test = empty_test.clone();
        let mut round_count = 0;
        while let Some(set) = test.next_set() {
            test.add_round(set, speedup * (scale * noise.draw_value(&mut rng)).exp());
            round_count += 1;
        }
        let [low, high] = test.estimate().unwrap().interval.unwrap();
        outcomes.miss_count += usize::from(!(low..=high).contains(&speedup));
        outcomes.verdicts.push(test.verdict());
        outcomes.round_counts.push(round_count);
    }
    outcomes.round_counts.sort_unstable();
    outcomes
}

fn simulate_sequential(
    noise: Noise,
    scale: f64,
    speedup: f64,
    default_trial_count: usize,
) -> Outcomes {
    let test = PairedTest::new_sequential(PRECISION, MAX_ROUNDS, 1);
    let outcomes = simulate_trials(&test, noise, scale, speedup, default_trial_count);
    println!(
        "sequential, {noise:?} at {scale}, speedup {speedup:.3}: misses {:.4}, slower {:.4}, equivalent {:.4}, median rounds {}",
        outcomes.miss_rate(),
        outcomes.verdict_rate(Verdict::Slower),
        outcomes.verdict_rate(Verdict::Equivalent),
        outcomes.round_counts[outcomes.trial_count / 2],
    );
    outcomes.assert_coverage(&format!("{noise:?} at {scale}"));
    outcomes
}

#[test]
fn fixed_count_intervals_have_the_stated_coverage() {
    for noise in ALL_NOISES {
        for round_count in [2, 3, 4, 5, 6, 10, 17, 30] {
            let outcomes =
                simulate_trials(&PairedTest::new_fixed(round_count, 1), noise, 0.02, 1.0, 1000);
            let label = format!("{round_count} rounds, {noise:?}");
            println!("{label}: misses {:.4}", outcomes.miss_rate());
            outcomes.assert_coverage(&label);
        }
    }
}

#[test]
fn unchanged_code_is_equivalent_under_optional_stopping() {
    for noise in ALL_NOISES {
        for scale in [0.01, 0.03] {
            let outcomes = simulate_sequential(noise, scale, 1.0, 300);
            assert!(outcomes.verdict_rate(Verdict::Equivalent) >= 0.9, "{noise:?} at {scale}");
            assert_eq!(outcomes.verdict_rate(Verdict::Slower), 0.0);
        }
    }
}

/// The worst case: sampling stops early only when the interval misses.
#[test]
fn effect_at_the_threshold_keeps_the_error_rate() {
    for noise in ALL_NOISES {
        let outcomes = simulate_sequential(noise, 0.01, 1.0 / (1.0 + MIN_EFFECT), 200);
        assert!(outcomes.verdict_rate(Verdict::Slower) <= 0.01, "{noise:?}");
    }
}

#[test]
fn five_percent_slowdown_is_confirmed() {
    for noise in ALL_NOISES {
        for (scale, min_power) in [(0.01, 0.97), (0.03, 0.75)] {
            let outcomes = simulate_sequential(noise, scale, 1.0 / 1.05, 200);
            assert!(outcomes.verdict_rate(Verdict::Slower) >= min_power, "{noise:?} at {scale}");
        }
    }
}
