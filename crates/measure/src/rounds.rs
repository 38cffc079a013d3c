//! Paired rounds: a fresh process for each variant in each round, in alternating order.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use parqtune_io::PrivateDirectory;
use serde::{Deserialize, Serialize};

use crate::pilot::Pilot;
use crate::process::Usage;
use crate::statistics::{coefficient_of_variation, growth_exponent, median};
use crate::{
    Comparison, Estimate, Flags, Growth, Inputs, MAX_ROUNDS, NOISY_CV, Output, PairedTest, Role,
    RoundSet, Run, Sample, StoppingRule, Variant, Verdict, Workload,
};

/// The rounds that a variant without a comparison gets in a sequential run, for a median.
const UNCOMPARED_ROUND_COUNT: usize = 3;

/// What one run of one variant reports.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    /// The inputs that it saw.
    pub inputs: Inputs,
    /// Their rows.
    pub rows: u64,
    /// What it used.
    pub usage: Usage,
    /// What it produced.
    pub output: Output,
}

/// Runs variants.
pub trait Sampler {
    /// Runs `variant` in a fresh process. It may write only in `directory`, which is new and empty.
    ///
    /// # Errors
    ///
    /// What went wrong, which invalidates the workload.
    fn sample(
        &mut self,
        workload: &Workload,
        variant: &Variant,
        directory: &Path,
    ) -> Result<Reading, String>;

    /// Runs `variants` in fresh processes that are alive together and take turns, and returns their
    /// readings in the same order. After `None`, [`sample`](Self::sample) is called for each instead.
    ///
    /// # Errors
    ///
    /// The name of a variant and what went wrong, which invalidates the workload.
    fn sample_interleaved(
        &mut self,
        _workload: &Workload,
        _variants: &[&Variant],
    ) -> Result<Option<Vec<Reading>>, String> {
        Ok(None)
    }
}

impl Run {
    /// Times each workload that `is_timed` accepts: until the run's `stopping_rule` is met or, without
    /// one, for `flags.repeats` rounds. Call [`conclude`](Self::conclude) afterwards.
    pub fn measure(&mut self, sampler: &mut dyn Sampler, is_timed: impl Fn(&Workload) -> bool) {
        let timed = self.workloads.iter().filter(|workload| is_timed(workload));
        let design = self.create_design(timed.flat_map(baselines).count());
        for workload in self.workloads.iter_mut().filter(|workload| is_timed(workload)) {
            if let Err(failure) = design.measure_workload(workload, sampler) {
                workload.failure = Some(failure);
            }
            workload.variants.iter_mut().for_each(summarise);
        }
    }

    /// Derives the comparisons and the growth exponents from the samples and counts.
    pub fn conclude(&mut self) {
        let all_baselines = self.workloads.iter().flat_map(baselines);
        let timed_count = all_baselines.filter(|baseline| !baseline.samples.is_empty()).count();
        let design = self.create_design(timed_count);
        self.comparisons.clear();
        for workload in &self.workloads {
            for baseline in baselines(workload) {
                if baseline.output().is_none() && workload.failure.is_none() {
                    continue;
                }
                let comparison = design.compare_variants(workload, baseline);
                if !baseline.is_pilot_only || comparison.verdict == Verdict::Withheld {
                    self.comparisons.push(comparison);
                }
            }
        }
        self.fit_growth();
    }

    fn create_design(&self, comparison_count: usize) -> Design {
        let flags = self.identity.flags;
        let empty_test = match self.stopping_rule {
            Some(rule) => {
                PairedTest::new_sequential(rule.precision, flags.repeats, comparison_count)
            }
            None => PairedTest::new_fixed(flags.repeats, comparison_count),
        };
        Design { flags, stopping_rule: self.stopping_rule, empty_test }
    }

    fn fit_growth(&mut self) {
        self.growth.clear();
        for sizes in self.workloads.chunk_by(|a, b| a.family == b.family) {
            for Variant { name, role, .. } in &sizes[0].variants {
                let fit = |cost: fn(&Variant) -> Option<f64>| {
                    growth_exponent(sizes.iter().filter_map(|workload| {
                        Some((
                            workload.size?,
                            cost(workload.variants.iter().find(|v| v.name == *name)?)?,
                        ))
                    }))
                };
                let time_exponent = fit(|variant| variant.wall_seconds);
                let instructions_exponent =
                    fit(|variant| Some(variant.counts.as_ref()?.instructions? as f64));
                if time_exponent.or(instructions_exponent).is_some() {
                    let (family, variant) = (sizes[0].family.clone(), name.clone());
                    self.growth.push(Growth {
                        family,
                        variant,
                        role: *role,
                        time_exponent,
                        instructions_exponent,
                    });
                }
            }
        }
    }
}

fn baselines(workload: &Workload) -> impl Iterator<Item = &Variant> {
    workload.variants.iter().filter(|variant| !matches!(variant.role, Role::After | Role::Floor))
}

/// How the comparisons of one run are sampled and judged.
struct Design {
    flags: Flags,
    stopping_rule: Option<StoppingRule>,
    empty_test: PairedTest,
}

impl Design {
    fn measure_workload(
        &self,
        workload: &mut Workload,
        sampler: &mut dyn Sampler,
    ) -> Result<(), String> {
        match self.stopping_rule {
            Some(rule) => self.measure_sequentially(workload, rule, sampler),
            None => self.measure_fixed_count(workload, sampler),
        }
    }

    fn measure_fixed_count(
        &self,
        workload: &mut Workload,
        sampler: &mut dyn Sampler,
    ) -> Result<(), String> {
        let mut indices = Vec::from_iter(0..workload.variants.len());
        for round_index in 0..self.flags.warmups {
            run_round(workload, &indices, round_index, None, sampler)?;
        }
        for round_index in 0..self.flags.repeats {
            run_round(workload, &indices, round_index, Some(RoundSet::Primary), sampler)?;
        }
        let Some(ours) = workload.variant(Role::After) else {
            return Ok(());
        };
        indices.retain(|&index| {
            let variant = &workload.variants[index];
            match variant.role {
                Role::After => true,
                Role::Floor => false,
                _ => self.create_test(variant, ours).next_set() == Some(RoundSet::Confirmation),
            }
        });
        if indices.len() > 1 {
            for round_index in 0..self.flags.repeats {
                run_round(workload, &indices, round_index, Some(RoundSet::Confirmation), sampler)?;
            }
        }
        Ok(())
    }

    /// A baseline takes part in every round until its test is complete, and in none after that. So its
    /// samples are paired with our first ones, and the remaining time goes to the open comparisons.
    fn measure_sequentially(
        &self,
        workload: &mut Workload,
        rule: StoppingRule,
        sampler: &mut dyn Sampler,
    ) -> Result<(), String> {
        let start = Instant::now();
        let mut indices = Vec::from_iter(0..workload.variants.len());
        let mut pilot = Pilot::default();
        let mut advance = |workload: &mut Workload, indices: &mut Vec<usize>, round_index, set| {
            let round = run_round(workload, indices, round_index, set, sampler)?;
            if rule.drops_slower_peers {
                pilot.drop_slower_peers(round, &mut workload.variants, indices);
            }
            Ok::<(), String>(())
        };
        for round_index in 0..self.flags.warmups {
            advance(workload, &mut indices, round_index, None)?;
        }
        advance(workload, &mut indices, 0, Some(RoundSet::Primary))?;
        while let Some(ours) = workload.variant(Role::After) {
            let needs_median =
                baselines(workload).next().is_none() && ours.samples.len() < UNCOMPARED_ROUND_COUNT;
            let mut requested_set = needs_median.then_some(RoundSet::Primary);
            indices.retain(|&index| {
                let variant = &workload.variants[index];
                match variant.role {
                    Role::After => true,
                    Role::Floor => variant.samples.len() < UNCOMPARED_ROUND_COUNT,
                    _ if compare_outputs(workload, variant).verdict == Verdict::Withheld => false,
                    _ => {
                        let set = self.create_test(variant, ours).next_set();
                        requested_set = requested_set.max(set);
                        set.is_some()
                    }
                }
            });
            let Some(set) = requested_set else {
                break;
            };
            let round_count = match set {
                RoundSet::Primary => ours.samples.len(),
                RoundSet::Confirmation => ours.confirmation.len(),
            };
            if round_count >= rule.min_rounds && start.elapsed().as_secs_f64() >= rule.max_seconds {
                break;
            }
            advance(workload, &mut indices, round_count, Some(set))?;
        }
        Ok(())
    }

    fn create_test(&self, baseline: &Variant, ours: &Variant) -> PairedTest {
        let mut test = self.empty_test.clone();
        for (set, baseline_samples, our_samples) in [
            (RoundSet::Primary, &baseline.samples, &ours.samples),
            (RoundSet::Confirmation, &baseline.confirmation, &ours.confirmation),
        ] {
            for (baseline_sample, our_sample) in baseline_samples.iter().zip(our_samples) {
                test.add_round(set, baseline_sample.wall_seconds / our_sample.wall_seconds);
            }
        }
        test
    }

    fn compare_variants(&self, workload: &Workload, baseline: &Variant) -> Comparison {
        let mut comparison = compare_outputs(workload, baseline);
        if comparison.verdict == Verdict::Withheld {
            return comparison;
        }
        let ours = workload.variant(Role::After).expect("a verdict is withheld without our side");
        let test = self.create_test(baseline, ours);
        if let Some(estimate) = test.estimate() {
            comparison.speedup = Some(estimate.speedup);
            comparison.interval = estimate.interval;
            comparison.verdict = test.verdict();
            if comparison.verdict == Verdict::Inconclusive {
                comparison.suggested_flags = Some(self.suggest_flags(estimate, ours));
            }
        }
        comparison
    }

    /// Returns the flags of a longer run, for an `estimate` that gave no verdict.
    fn suggest_flags(&self, estimate: Estimate, ours: &Variant) -> String {
        let multiplier = estimate.estimate_round_multiplier();
        let round_count = ours.samples.len();
        let next_round_count = round_count * multiplier as usize;
        match self.stopping_rule {
            // `min_rounds` can outlast `max_seconds`, and then a multiple of that adds no round.
            Some(rule) if round_count > rule.min_rounds && round_count < MAX_ROUNDS => {
                format!("--max-time {}", (rule.max_seconds * multiplier).ceil().max(1.0))
            }
            _ => format!("--repeats {next_round_count}"),
        }
    }
}

/// Samples the variants at `indices` once each, in reverse order if `round_index` is odd, and adds the
/// samples to `set`. A warm-up round has no `set`. Returns the samples by variant index.
fn run_round(
    workload: &mut Workload,
    indices: &[usize],
    round_index: usize,
    set: Option<RoundSet>,
    sampler: &mut dyn Sampler,
) -> Result<BTreeMap<usize, Sample>, String> {
    let mut round = BTreeMap::new();
    let mut order = indices.to_vec();
    if round_index % 2 == 1 {
        order.reverse();
    }
    let variants = Vec::from_iter(order.iter().map(|&index| &workload.variants[index]));
    let mut interleaved_readings =
        sampler.sample_interleaved(workload, &variants)?.unwrap_or_default().into_iter();
    for index in order {
        let reading = match interleaved_readings.next() {
            Some(reading) => reading,
            None => run_variant(workload, &workload.variants[index], sampler)?,
        };
        let sample = create_sample(workload, index, reading)?;
        let failed_chunks = sample.output.failed_chunks;
        let variant = &mut workload.variants[index];
        match set {
            Some(RoundSet::Primary) => variant.samples.push(sample.clone()),
            Some(RoundSet::Confirmation) => variant.confirmation.push(sample.clone()),
            None => {}
        }
        if failed_chunks > 0 {
            return Err(format!("{} had {failed_chunks} failed chunks", variant.name));
        }
        round.insert(index, sample);
    }
    Ok(round)
}

fn run_variant(
    workload: &Workload,
    variant: &Variant,
    sampler: &mut dyn Sampler,
) -> Result<Reading, String> {
    let directory = PrivateDirectory::create_in(&std::env::temp_dir())
        .map_err(|error| format!("cannot create a temporary directory: {error}"))?;
    sampler
        .sample(workload, variant, directory.path())
        .map_err(|failure| format!("{} {failure}", variant.name))
}

/// Checks the inputs and the output of the variant at `index` against its earlier samples.
fn create_sample(
    workload: &mut Workload,
    index: usize,
    reading: Reading,
) -> Result<Sample, String> {
    let name = workload.variants[index].name.clone();
    let Reading { inputs, rows, usage, mut output } = reading;
    workload.expect_inputs(inputs, rows).map_err(|failure| format!("{name}: {failure}"))?;
    let variant = &mut workload.variants[index];
    if let Some(first) = variant.samples.first().map(|first| &first.output.digest) {
        variant.exact_outputs_deterministic &= first.difference(&output.digest).is_none();
        variant.representations_stable &= first.representation == output.digest.representation;
        // Only first samples are compared with other variants, and need their computed values.
        output.digest.shrink();
    }
    Ok(Sample {
        wall_seconds: usage.wall_seconds,
        rows_per_second: rows as f64 / usage.wall_seconds,
        cpu_seconds_per_million_rows: (rows > 0).then(|| usage.cpu_seconds * 1e6 / rows as f64),
        peak_rss_bytes: usage.peak_rss_bytes,
        average_cores: usage.cpu_seconds / usage.wall_seconds,
        sequential_seconds: usage.sequential_seconds,
        sync_seconds: usage.sync_seconds,
        output,
    })
}

fn summarise(variant: &mut Variant) {
    let times = Vec::from_iter(variant.samples.iter().map(|sample| sample.wall_seconds));
    variant.wall_seconds = median(&times);
    variant.wall_seconds_cv = coefficient_of_variation(&times);
    variant.noisy = variant.wall_seconds_cv.is_some_and(|cv| cv > NOISY_CV);
}

/// Returns a comparison without times: `Inconclusive` if they may be compared, and `Withheld` if not.
fn compare_outputs(workload: &Workload, baseline: &Variant) -> Comparison {
    let mut comparison = Comparison {
        workload: workload.name.clone(),
        baseline: baseline.name.clone(),
        role: baseline.role,
        speedup: None,
        interval: None,
        verdict: Verdict::Withheld,
        outputs_equivalent: false,
        difference: None,
        approximate_comparison_issues: Vec::new(),
        suggested_flags: None,
    };
    let Some(ours) = workload.variant(Role::After).filter(|_| workload.failure.is_none()) else {
        return comparison;
    };
    let (Some(theirs), Some(our_output)) = (baseline.output(), ours.output()) else {
        return comparison;
    };
    if workload.outputs_not_compared {
        comparison.verdict = Verdict::Inconclusive;
        return comparison;
    }
    let varying = [baseline, ours].into_iter().find(|variant| !variant.exact_outputs_deterministic);
    comparison.difference =
        theirs.digest.difference(&our_output.digest).or(varying
            .map(|variant| format!("{} does not give the same output each time", variant.name)));
    let later =
        baseline.samples.iter().zip(&ours.samples).map(|(a, b)| a.output.probe_issues(&b.output));
    let mut issues = [theirs.probe_issues(our_output)].into_iter().chain(later);
    comparison.approximate_comparison_issues =
        issues.find(|issues| !issues.is_empty()).unwrap_or_default();
    comparison.outputs_equivalent =
        comparison.difference.is_none() && comparison.approximate_comparison_issues.is_empty();
    if comparison.outputs_equivalent {
        comparison.verdict = Verdict::Inconclusive;
    }
    comparison
}
