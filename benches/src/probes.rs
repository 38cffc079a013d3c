//! Fixed questions for each family of sketch. Two sketches of the same data differ in their bytes,
//! since those depend on the order of merging, but answer alike within their stated tolerance.

use std::hash::Hash;

use datasketches::common::{NumStdDev, SearchCriteria};
use datasketches::cpc::CpcSketch;
use datasketches::frequencies::FrequentItemsSketch;
use datasketches::hll::HllSketch;
use datasketches::kll::KllSketch;
use datasketches::tdigest::TDigest;
use datasketches::theta::CompactThetaSketch;
use parqtune_measure::Probe;

/// A sketch of values of type `T`.
pub trait Probed<T> {
    /// Its answers, each with its tolerance. Those about single values are about `values`.
    fn answers(&self, values: &[T]) -> Vec<(f64, f64)>;

    /// The same as probes. `slack` is added to each tolerance.
    fn probes(&self, name: &str, values: &[T], slack: f64) -> Vec<Probe> {
        let probe = |(at, (value, tolerance)): (usize, (f64, f64))| Probe {
            name: format!("{name} {at}"),
            value,
            tolerance: tolerance + slack,
        };
        self.answers(values).into_iter().enumerate().map(probe).collect()
    }
}

macro_rules! counts_distinct {
    ($($sketch:ty),*) => {$(
        impl<T> Probed<T> for $sketch {
            fn answers(&self, _: &[T]) -> Vec<(f64, f64)> {
                vec![(self.estimate(), self.upper_bound(NumStdDev::Three) - self.estimate())]
            }
        }
    )*};
}
counts_distinct!(HllSketch, CpcSketch, CompactThetaSketch);

impl<T: Clone + Ord> Probed<T> for KllSketch<T> {
    fn answers(&self, values: &[T]) -> Vec<(f64, f64)> {
        values
            .iter()
            .filter_map(|value| {
                Some((self.rank(value, SearchCriteria::Inclusive)?, self.normalized_rank_error()))
            })
            .collect()
    }
}

/// A t-digest proves no bound. One of size k is usually within 1/k in rank, and this allows twice that.
impl Probed<f64> for TDigest {
    fn answers(&self, values: &[f64]) -> Vec<(f64, f64)> {
        values
            .iter()
            .filter_map(|&value| Some((self.rank(value).ok()??, 2.0 / f64::from(self.k()))))
            .collect()
    }
}

impl<T: Eq + Hash> Probed<T> for FrequentItemsSketch<T> {
    fn answers(&self, values: &[T]) -> Vec<(f64, f64)> {
        values
            .iter()
            .map(|value| (self.lower_bound(value) as f64, self.maximum_error() as f64))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use datasketches::cpc::CpcUnion;
    use datasketches::hll::{HllType, HllUnion};
    use datasketches::tdigest::TDigestMut;
    use datasketches::theta::{ThetaSketchBuilder, ThetaUnionBuilder};
    use parqtune_measure::Output;

    use super::*;
    use crate::fixtures::keys::zipf;

    const ASKED: [u64; 4] = [0, 3, 100, 20_000];

    fn check(probes: impl Fn(&[Vec<u64>]) -> Vec<Probe>) {
        let rng = &mut fastrand::Rng::with_seed(1);
        let right: Vec<Vec<u64>> =
            (0..8).map(|_| (0..10_000).map(|_| zipf(rng, 200_000) as u64).collect()).collect();
        let (reversed, wrong): (Vec<_>, Vec<_>) = right
            .iter()
            .rev()
            .map(|part| (part.clone(), part.iter().map(|value| value / 4).collect()))
            .unzip();
        let [right, reversed, wrong] = [right, reversed, wrong]
            .map(|parts| Output { probes: probes(&parts), ..Output::default() });
        assert_eq!(right.probe_issues(&reversed), [""; 0]);
        assert!(!right.probe_issues(&wrong).is_empty(), "{:?}", right.probes);
    }

    #[test]
    fn each_family_agrees_in_any_merge_order_and_not_with_other_data() {
        fn each<S>(
            parts: &[Vec<u64>],
            new: impl Fn() -> S,
            update: impl Fn(&mut S, u64),
            mut merge: impl FnMut(&S),
        ) {
            for part in parts {
                let mut sketch = new();
                part.iter().for_each(|&value| update(&mut sketch, value));
                merge(&sketch);
            }
        }
        check(|parts| {
            let mut all = HllUnion::new(12).unwrap();
            each(
                parts,
                || HllSketch::new(12, HllType::Hll8).unwrap(),
                HllSketch::update,
                |part| all.update(part),
            );
            all.to_sketch(HllType::Hll8).probes("hll", &ASKED, 0.0)
        });
        check(|parts| {
            let mut all = CpcUnion::default();
            each(parts, CpcSketch::default, CpcSketch::update, |part| all.update(part).unwrap());
            all.to_sketch().probes("cpc", &ASKED, 0.0)
        });
        check(|parts| {
            let mut all = ThetaUnionBuilder::default().build().unwrap();
            each(
                parts,
                || ThetaSketchBuilder::default().build().unwrap(),
                |part, value| part.update(value),
                |part| all.update(part).unwrap(),
            );
            all.to_sketch(true).probes("theta", &ASKED, 0.0)
        });
        check(|parts| {
            let mut all = TDigestMut::default();
            each(
                parts,
                TDigestMut::default,
                |part, value| part.update(value as f64),
                |part| all.merge(part),
            );
            all.freeze().probes("t-digest", &[100.5, 20_000.5], 0.0)
        });
        check(|parts| {
            let mut all = KllSketch::default().with_random_seed(0);
            each(
                parts,
                || KllSketch::default().with_random_seed(1),
                KllSketch::update,
                |part| all.merge(part),
            );
            all.probes("kll", &ASKED, 0.0)
        });
        check(|parts| {
            let mut all = FrequentItemsSketch::new(1024).unwrap();
            each(
                parts,
                || FrequentItemsSketch::new(1024).unwrap(),
                FrequentItemsSketch::update,
                |part| all.merge(part),
            );
            all.probes("frequent", &ASKED, 0.0)
        });
    }
}
