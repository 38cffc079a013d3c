//! The run contract, on scripted samples.

use std::path::Path;

use parqtune_measure::process::Usage;
use parqtune_measure::*;

/// Gives each sample as `script(variant, how many samples came before)` says.
struct Scripted<F>(Vec<String>, F);

impl<F: Fn(&str, usize) -> Reading> Sampler for Scripted<F> {
    fn sample(
        &mut self,
        _: &Workload,
        variant: &Variant,
        folder: &Path,
    ) -> Result<Reading, String> {
        assert_eq!(folder.read_dir().unwrap().count(), 0);
        std::fs::write(folder.join("output"), "").unwrap();
        self.0.push(variant.name.clone());
        Ok(self.1(&variant.name, self.0.len() - 1))
    }
}

fn taking(wall_seconds: f64) -> Reading {
    let usage =
        Usage { wall_seconds, cpu_seconds: wall_seconds, peak_rss_bytes: 1, ..Usage::default() };
    Reading { inputs: [("in".into(), "aa".into())].into(), rows: 10, usage, ..Reading::default() }
}

fn run_of(script: impl Fn(&str, usize) -> Reading) -> (Run, Vec<String>) {
    run_with_rule(None, script)
}

fn run_with_rule(
    stopping_rule: Option<StoppingRule>,
    script: impl Fn(&str, usize) -> Reading,
) -> (Run, Vec<String>) {
    let repeats = if stopping_rule.is_some() { MAX_ROUNDS } else { 4 };
    let mut run = Run::new("test".into(), Identity::new(Flags { warmups: 1, repeats, threads: 1 }));
    run.stopping_rule = stopping_rule;
    let variants = vec![Variant::new("before", Role::Before), Variant::new("after", Role::After)];
    run.workloads.push(Workload::new("<b>|w", Some(10), "", "", variants));
    let mut sampler = Scripted(Vec::new(), script);
    run.measure(&mut sampler, |_| true);
    run.conclude();
    (run, sampler.0)
}

fn twice_as_fast(variant: &str) -> Reading {
    taking(if variant == "after" { 1.0 } else { 2.0 })
}

#[test]
fn rounds_alternate_and_give_a_verdict() {
    let (run, order) = run_of(|variant, _| twice_as_fast(variant));
    assert_eq!(order[2..].iter().map(|name| &name[..1]).collect::<String>(), "baabbaab");
    assert_eq!(
        (run.comparisons[0].speedup, run.comparisons[0].verdict),
        (Some(2.0), Verdict::Faster)
    );
    assert!(run.failures().is_empty());
}

#[test]
fn slower_must_reproduce() {
    let verdict = |until: usize| {
        run_of(|name, at| taking(if name == "after" && at < until { 2.0 } else { 1.0 })).0
    };
    assert_eq!(verdict(usize::MAX).comparisons[0].verdict, Verdict::Slower);
    assert_eq!(verdict(10).comparisons[0].verdict, Verdict::Inconclusive);
}

const RULE: StoppingRule =
    StoppingRule { precision: 0.03, max_seconds: 3600.0, min_rounds: 0, drops_slower_peers: false };

/// Returns the round counts of the primary and the confirmation set.
fn count_rounds(run: &Run) -> (usize, usize) {
    let ours = run.workloads[0].variant(Role::After).unwrap();
    (ours.samples.len(), ours.confirmation.len())
}

#[test]
fn sequential_run_stops_at_a_verdict_and_confirms_a_slowdown() {
    for (our_seconds, verdict, confirmation_count) in [
        (0.5, Verdict::Faster, 0),
        (1.0, Verdict::Equivalent, 0),
        (1.05, Verdict::Slower, MIN_ROUNDS),
    ] {
        let (run, order) = run_with_rule(Some(RULE), |name, _| {
            taking(if name == "after" { our_seconds } else { 1.0 })
        });
        assert_eq!(run.comparisons[0].verdict, verdict);
        assert_eq!(run.comparisons[0].suggested_flags, None);
        assert_eq!(count_rounds(&run), (MIN_ROUNDS, confirmation_count));
        assert_eq!(order[2..6], ["before", "after", "after", "before"]);
        let mut reloaded: Run =
            serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
        reloaded.conclude();
        assert_eq!(reloaded, run);
    }
}

#[test]
fn sequential_run_continues_until_the_precision_is_reached() {
    let script = |name: &str, index| if index == 3 { taking(1.5) } else { twice_as_fast(name) };
    let precise = run_with_rule(Some(RULE), script).0;
    let coarse = run_with_rule(Some(StoppingRule { precision: 0.5, ..RULE }), script).0;
    assert!(count_rounds(&precise).0 > MIN_ROUNDS);
    assert_eq!(precise.comparisons[0].interval, Some([2.0, 2.0]));
    assert_eq!(count_rounds(&coarse).0, MIN_ROUNDS);
}

/// Reads every round as interleaved. The variant `noisy` is disturbed in the first round.
#[derive(Default)]
struct Interleaved {
    round_count: usize,
}

impl Sampler for Interleaved {
    fn sample(&mut self, _: &Workload, _: &Variant, _: &Path) -> Result<Reading, String> {
        Err("was sampled alone".into())
    }

    fn sample_interleaved(
        &mut self,
        _: &Workload,
        variants: &[&Variant],
    ) -> Result<Option<Vec<Reading>>, String> {
        self.round_count += 1;
        // The machine slows from round to round, so only ratios within a round are constant.
        let our_seconds = self.round_count as f64;
        let create_reading = |variant: &&Variant| match variant.name.as_str() {
            "after" => taking(our_seconds),
            "noisy" if self.round_count == 1 => taking(8.0 * our_seconds),
            "noisy" => taking(4.0 * our_seconds),
            _ => taking(2.0 * our_seconds),
        };
        Ok(Some(variants.iter().map(create_reading).collect()))
    }
}

#[test]
fn complete_comparison_leaves_the_interleaved_rounds() {
    let flags = Flags { warmups: 0, repeats: MAX_ROUNDS, threads: 1 };
    let mut run = Run::new("test".into(), Identity::new(flags));
    run.stopping_rule = Some(RULE);
    let variants = [
        ("steady", Role::Peer),
        ("after", Role::After),
        ("noisy", Role::Peer),
        ("floor", Role::Floor),
    ];
    let variants = variants.map(|(name, role)| Variant::new(name, role)).into();
    run.workloads.push(Workload::new("w", None, "", "", variants));
    let mut sampler = Interleaved::default();
    run.measure(&mut sampler, |_| true);
    run.conclude();

    assert!(sampler.round_count > MIN_ROUNDS);
    let sample_counts = run.workloads[0].variants.iter().map(|variant| variant.samples.len());
    assert!(sample_counts.eq([MIN_ROUNDS, sampler.round_count, sampler.round_count, 3]));
    let intervals = Vec::from_iter(run.comparisons.iter().map(|row| row.interval));
    assert_eq!(intervals, [Some([2.0, 2.0]), Some([4.0, 4.0])]);
}

#[test]
fn slower_peers_leave_after_the_pilot_but_their_outputs_are_compared() {
    let times = [("after", 1.0), ("fastest", 2.0), ("tied", 2.02), ("close", 2.4), ("slow", 3.2)];
    for slow_digest in [0, 1] {
        let flags = Flags { warmups: 1, repeats: MAX_ROUNDS, threads: 1 };
        let mut run = Run::new("test".into(), Identity::new(flags));
        run.stopping_rule = Some(StoppingRule { drops_slower_peers: true, ..RULE });
        let variants = times.map(|(name, _)| {
            Variant::new(name, if name == "after" { Role::After } else { Role::Peer })
        });
        run.workloads.push(Workload::new("w", None, "", "", variants.into()));
        let mut sampler = Scripted(Vec::new(), |name: &str, _| {
            let mut reading = taking(times.iter().find(|time| time.0 == name).unwrap().1);
            reading.output.digest.table.rows = if name == "slow" { slow_digest } else { 0 };
            reading
        });
        run.measure(&mut sampler, |_| true);
        run.conclude();

        let run_counts = times.map(|(name, _)| sampler.0.iter().filter(|run| *run == name).count());
        assert_eq!(run_counts, [1 + MIN_ROUNDS, 1 + MIN_ROUNDS, 1 + MIN_ROUNDS, 2, 1]);
        let verdicts =
            Vec::from_iter(run.comparisons.iter().map(|row| (&*row.baseline, row.verdict)));
        assert_eq!(verdicts[..2], [("fastest", Verdict::Faster), ("tied", Verdict::Faster)]);
        if slow_digest == 0 {
            assert_eq!(verdicts.len(), 2);
            assert!(report::markdown(&run).contains("| w | slow | 3.20 s | 1.00 s | 1 |"));
        } else {
            assert_eq!(verdicts[2..], [("slow", Verdict::Withheld)]);
            assert_eq!(run.failures().len(), 1);
        }
    }
}

#[test]
fn workload_without_a_baseline_gets_a_median_of_three() {
    let flags = Flags { warmups: 0, repeats: MAX_ROUNDS, threads: 1 };
    let mut run = Run::new("test".into(), Identity::new(flags));
    run.stopping_rule = Some(RULE);
    run.workloads.push(Workload::new("w", None, "", "", vec![Variant::new("after", Role::After)]));
    let script = |_: &str, index: usize| taking([9.0, 1.0, 2.0][index]);
    run.measure(&mut Scripted(Vec::new(), script), |_| true);
    assert_eq!(run.workloads[0].variants[0].wall_seconds, Some(2.0));
}

#[test]
fn time_limit_ends_a_run_after_min_rounds() {
    let rule = StoppingRule { max_seconds: 0.0, ..RULE };
    let run = run_with_rule(Some(rule), |name, _| twice_as_fast(name)).0;
    assert_eq!(count_rounds(&run), (1, 0));
    assert!(report::terminal(&run).contains("inconclusive; try --max-time 1"));

    let rule = StoppingRule { min_rounds: MIN_ROUNDS, ..rule };
    let run =
        run_with_rule(Some(rule), |name, _| taking(if name == "after" { 2.0 } else { 1.0 })).0;
    assert_eq!(run.comparisons[0].verdict, Verdict::Slower);
}

#[test]
fn sequential_run_stops_when_outputs_differ() {
    let (run, _) = run_with_rule(Some(RULE), |name, _| {
        let mut reading = taking(1.0);
        reading.output.digest.table.rows = u128::from(name == "after");
        reading
    });
    assert_eq!(count_rounds(&run), (1, 0));
    assert_eq!(run.comparisons[0].verdict, Verdict::Withheld);
}

#[test]
fn inconclusive_fixed_count_suggests_more_rounds() {
    let (run, _) = run_of(|_, index| taking(1.0 + index as f64));
    assert_eq!(run.comparisons[0].suggested_flags.as_deref(), Some("--repeats 40"));
}

#[test]
fn any_fault_withholds_the_verdict() {
    type Fault = fn(&mut Reading);
    let faults: [(Fault, &str); 4] = [
        (|reading| reading.output.digest.table.rows = 1, "does not give the same output"),
        (|reading| reading.output.failed_chunks = 1, "1 failed chunks"),
        (|reading| reading.inputs.clear(), "input_sha256 differs for in"),
        (
            |reading| {
                reading.output.probes.push(Probe { name: "p".into(), value: 0.0, tolerance: 0.0 })
            },
            "only one side",
        ),
    ];
    for (fault, expected) in faults {
        let (run, _) = run_of(|variant, at| {
            let mut reading = twice_as_fast(variant);
            if at == 7 {
                fault(&mut reading);
            }
            reading
        });
        assert_eq!(
            (run.comparisons[0].speedup, run.comparisons[0].verdict),
            (None, Verdict::Withheld)
        );
        assert!(run.failures()[0].contains(expected), "{:?}", run.failures());
    }
}

#[test]
fn representation_and_noise_are_reported_and_fail_nothing() {
    let (run, _) = run_of(|_, at| {
        let mut reading = taking(1.0 + at as f64);
        reading.output.digest.representation = at as u128;
        reading.output.probes.push(Probe {
            name: "p".into(),
            value: 100.0 + at as f64,
            tolerance: 1.0,
        });
        reading
    });
    let ours = run.workloads[0].variant(Role::After).unwrap();
    assert!(ours.noisy && !ours.representations_stable && ours.exact_outputs_deterministic);
    assert!(run.failures().is_empty());
    assert!(report::terminal(&run).contains("repeat them"));
}

#[test]
fn records_are_saved_and_compared_only_with_their_like() {
    let (run, _) = run_of(|variant, _| twice_as_fast(variant));
    let folder = tempfile::tempdir().unwrap();
    run.save(&folder.path().join("run.json")).unwrap();
    assert_eq!(Run::load(&folder.path().join("run.json")).unwrap(), run);
    assert_eq!(run.clone().beside(&run).unwrap().comparisons[0].speedup, None);

    type Change = fn(&mut Run);
    let changes: [(Change, &str); 4] = [
        (|run| run.identity.flags.threads = 2, "flags.threads (1 against 2)"),
        (|run| run.identity.digest_version += 1, "digest_version"),
        (|run| run.workloads[0].fixture_id.clear(), "fixture_id"),
        (|run| run.workloads[0].settings_hash.clear(), "settings_hash"),
    ];
    for (change, field) in changes {
        let mut other = run.clone();
        change(&mut other);
        assert!(other.beside(&run).unwrap_err().to_string().contains(field), "{field}");
    }
    let with_arrow = |version: &str, revision: &str| {
        let mut run = run.clone();
        run.identity.dependencies.insert("arrow".into(), version.into());
        Run { revision: Some(revision.into()), ..run }
    };
    assert!(with_arrow("61", "a").beside(&with_arrow("60", "a")).is_err());
    assert!(
        with_arrow("61", "b").beside(&with_arrow("60", "a")).unwrap().notes[0]
            .contains("arrow 60 against 61")
    );
}

#[test]
fn the_gate_judges_counts_and_growth() {
    let regressions = |ours: fn(u64) -> (u64, u64)| {
        let mut run =
            Run::new("test".into(), Identity::new(Flags { warmups: 0, repeats: 0, threads: 1 }));
        for size in [100, 1000] {
            let counted = |role, (instructions, allocations)| Variant {
                counts: Some(Counts {
                    instructions: Some(instructions),
                    allocations,
                    ..Counts::default()
                }),
                ..Variant::new(format!("{role:?}"), role)
            };
            let variants =
                vec![counted(Role::Revision, (5000 * size, 0)), counted(Role::After, ours(size))];
            run.workloads.push(Workload::new("w", Some(size as usize), "", "", variants));
        }
        run.conclude();
        judge_counts(&run, DEFAULT_TOLERANCE).join("\n")
    };
    assert_eq!(regressions(|size| (5090 * size, 0)), "");
    assert!(
        regressions(|size| (5150 * size, 0))
            .starts_with("w/100: instructions rose from 500000 to 515000 (+3.0%)")
    );
    assert!(regressions(|size| (size, 1)).contains("allocations rose"));
    assert!(regressions(|_| (0, 0)).contains("are no longer counted"));
    assert_eq!(
        regressions(|size| (size * size, 0)),
        "w: the growth exponent rose from 1.00 to 2.00"
    );
}

#[test]
fn page_has_a_summary_and_a_section_for_each_timed_fix() {
    let flags = Flags { warmups: 0, repeats: 6, threads: 1 };
    let mut run = Run::new("test".into(), Identity::new(flags));
    for size in [10, 100, 1000] {
        let variants =
            vec![Variant::new("before", Role::Before), Variant::new("after", Role::After)];
        run.workloads.push(Workload::new("sort/keys", Some(size), "", "", variants));
    }
    run.measure(&mut Scripted(Vec::new(), |name: &str, _| twice_as_fast(name)), |_| true);
    run.conclude();
    let fixes = ["sort", "cache"].map(|suite| report::Fix {
        title: format!("The {suite} fix"),
        description: "a < b".into(),
        suite: suite.into(),
        flamegraphs: vec![report::Flamegraph { caption: String::new(), svg: b"<svg/>".into() }],
    });
    let page = report::html_with_fixes(&run, &fixes);

    let expected_in_order = [
        "3 comparisons: 3 faster, 0 equivalent, 0 slower, 0 inconclusive.",
        "<td class=\"text\">sort<td>2.00x<td>-",
        "<h2 id=\"fix-1\">The sort fix</h2>\n<p>a &lt; b</p>",
        "<i class=\"interval\" style=\"left:100.0%;width:0.0%\">",
        "<g class=\"curve before\">",
        "src=\"data:image/svg+xml;base64,PHN2Zy8+\"",
    ];
    let mut remaining = page.as_str();
    for expected in expected_in_order {
        remaining = remaining.split_once(expected).unwrap_or_else(|| panic!("no {expected}")).1;
    }
    assert!(!page.contains("The cache fix"));
}

#[test]
fn names_stay_text_in_reports() {
    let (run, _) = run_of(|variant, _| twice_as_fast(variant));
    assert!(report::html(&run).contains("&lt;b&gt;|w") && !report::html(&run).contains("<b>|w"));
    assert!(report::markdown(&run).contains(r"| \<b\>\|w/10 | before | 2.00 s | 1.00 s | 2.00x |"));
}
