//! The tables of a report. Every form shows the same ones.

use std::collections::BTreeSet;

use parqtune_text::units::{bytes, count, rounded, seconds};

use super::table::{Mark, Row, Section, or_dash, row};
use crate::{Comparison, Counts, MIN_EFFECT, NOISY_CV, Role, Run, Variant, Verdict, Workload};

fn variants(run: &Run) -> impl Iterator<Item = (&Workload, &Variant)> {
    run.workloads
        .iter()
        .flat_map(|workload| workload.variants.iter().map(move |variant| (workload, variant)))
}

/// Returns the tables that have rows. `is_explained` accepts the comparisons that the page has shown
/// already, under a fix.
pub(super) fn all(run: &Run, is_explained: impl Fn(&Comparison) -> bool) -> Vec<Section> {
    let has_peers = run.comparisons.iter().any(|comparison| comparison.role == Role::Peer);
    let times = times(run);
    let counts = if times.rows.is_empty() { counts(run) } else { counts(run).detail() };
    let is_summarised = has_peers || run.comparisons.iter().any(&is_explained);
    let all = [
        peers(run, |comparison| !is_explained(comparison)),
        before_and_after(run, |comparison| has_peers && !is_explained(comparison)),
        if is_summarised { times.detail() } else { times },
        slower_peers(run),
        counts,
        functions(run),
        growth(run),
        resources(run),
        samples(run),
        glossary(run),
    ];
    all.into_iter().filter(|section| !section.rows.is_empty()).collect()
}

pub(super) fn conditions(run: &Run) -> Vec<String> {
    let (identity, flags) = (&run.identity, run.identity.flags);
    let versions: Vec<_> =
        identity.dependencies.iter().map(|(name, version)| format!("{name} {version}")).collect();
    let round_count = match run.stopping_rule {
        Some(rule) => format!(
            "until a verdict and an interval within ±{}%, or for {} s a workload",
            (100.0 * rule.precision) as f32,
            rule.max_seconds
        ),
        None => flags.repeats.to_string(),
    };
    let rounds = format!(
        "Threads: {}. Warm-up rounds: {}. Measured rounds: {round_count}, in alternating order, each sample in a fresh process.",
        flags.threads, flags.warmups
    );
    let lines = [
        run.revision.as_ref().map(|revision| format!("Revision: {revision}.")),
        Some(format!("Machine: {}.", identity.cpu)),
        identity.toolchain.as_ref().map(|toolchain| {
            if versions.is_empty() {
                format!("Built with {toolchain}.")
            } else {
                format!("Built with {toolchain}; {}.", versions.join(", "))
            }
        }),
        (flags.repeats > 0).then_some(rounds),
    ];
    lines.into_iter().flatten().collect()
}

pub(super) fn notes(run: &Run) -> Vec<String> {
    let noisy = run
        .workloads
        .iter()
        .filter(|workload| workload.variants.iter().any(|variant| variant.noisy))
        .count();
    let advice = format!(
        "Workloads marked noisy ({noisy}) have a wall_seconds_cv above {NOISY_CV}: repeat them on a quiet machine if their times matter as well as their ratios."
    );
    run.notes.iter().cloned().chain((noisy > 0).then_some(advice)).collect()
}

const TIMES_HEADER: &[&str] =
    &["workload", "baseline", "its time", "our time", "speedup", "interval", "verdict"];

fn time_row(run: &Run, comparison: &Comparison) -> Option<Row> {
    let workload = run.workloads.iter().find(|workload| workload.name == comparison.workload)?;
    let theirs = workload.variants.iter().find(|variant| variant.name == comparison.baseline)?;
    let ours = workload.variant(Role::After)?;
    if theirs.samples.is_empty()
        && (comparison.verdict != Verdict::Withheld || run.identity.flags.repeats == 0)
    {
        return None;
    }
    let mut verdict = format!("{:?}", comparison.verdict).to_lowercase();
    if theirs.noisy || ours.noisy {
        verdict.push_str(", noisy");
    }
    if let Some(flags) = &comparison.suggested_flags {
        verdict = format!("{verdict}; try {flags}");
    }
    let create_mark =
        |estimate| Mark { estimate, interval: comparison.interval, verdict: comparison.verdict };
    let cells = row([
        workload.name.clone(),
        theirs.name.clone(),
        or_dash(theirs.wall_seconds, seconds),
        or_dash(ours.wall_seconds, seconds),
        or_dash(comparison.speedup, |speedup| format!("{}x", rounded(speedup))),
        or_dash(comparison.interval.filter(|[low, high]| high / low < 100.0), |ends| {
            ends.map(rounded).join(" to ")
        }),
        verdict,
    ]);
    Some(Row { mark: comparison.speedup.map(create_mark), ..cells })
}

pub(super) fn times(run: &Run) -> Section {
    let about = format!(
        "Speedup is the baseline's time over ours. Each row has its own 95% interval. Faster and slower mean by more \
         than {:.0}%, and no verdict is given unless the outputs are equivalent.",
        100.0 * MIN_EFFECT
    );
    let alone = run.workloads.iter().filter(|workload| workload.variants.len() == 1).filter_map(
        |workload| {
            let mut cells = [(); 7].map(|()| "-".to_owned());
            (cells[0], cells[3]) =
                (workload.name.clone(), seconds(workload.variants[0].wall_seconds?));
            Some(row(cells))
        },
    );
    let rows = run.comparisons.iter().filter_map(|comparison| time_row(run, comparison));
    Section::new("All comparisons", &about, TIMES_HEADER, 2, rows.chain(alone))
}

/// Returns each workload's comparison with its fastest peer, worst first.
pub(super) fn find_fastest_peers(run: &Run) -> Vec<&Comparison> {
    let by_speedup = |a: &&Comparison, b: &&Comparison| {
        a.speedup.unwrap_or(0.0).total_cmp(&b.speedup.unwrap_or(0.0))
    };
    let mut fastest = Vec::new();
    for comparisons in run.comparisons.chunk_by(|a, b| a.workload == b.workload) {
        let peers = comparisons.iter().filter(|comparison| comparison.role == Role::Peer);
        fastest.extend(peers.min_by(by_speedup));
    }
    fastest.sort_by(by_speedup);
    fastest
}

pub(super) fn peers(run: &Run, is_shown: impl Fn(&Comparison) -> bool) -> Section {
    let comparisons = find_fastest_peers(run).into_iter().filter(|comparison| is_shown(comparison));
    Section::new(
        "Against the fastest peer",
        "Worst first. Speedup is the peer's time over ours.",
        TIMES_HEADER,
        2,
        comparisons.filter_map(|comparison| time_row(run, comparison)),
    )
}

pub(super) fn before_and_after(run: &Run, is_shown: impl Fn(&Comparison) -> bool) -> Section {
    let rows = (run.comparisons.iter())
        .filter(|comparison| comparison.role == Role::Before && is_shown(comparison))
        .filter_map(|comparison| time_row(run, comparison));
    let about =
        "The slow pattern against the shipped code. It explains a fix; headlines come from peers.";
    Section::new("Before and after", about, TIMES_HEADER, 2, rows)
}

fn slower_peers(run: &Run) -> Section {
    let pilot_only = variants(run).filter(|(_, variant)| variant.is_pilot_only);
    let rows = pilot_only.map(|(workload, peer)| {
        let our_seconds = workload.variant(Role::After).and_then(|ours| ours.wall_seconds);
        row([
            workload.name.clone(),
            peer.name.clone(),
            or_dash(peer.wall_seconds, seconds),
            or_dash(our_seconds, seconds),
            peer.samples.len().to_string(),
        ])
    });
    let about = "These ran only in the pilot, where another peer was clearly faster. Their outputs were \
                 compared, and their times are estimates.";
    let header = ["workload", "peer", "its time", "our time", "samples"];
    Section::new("Slower peers", about, &header, 2, rows).detail()
}

pub(super) fn counts(run: &Run) -> Section {
    let rows = variants(run).filter(|(_, variant)| variant.role != Role::Revision).filter_map(
        |(workload, variant)| {
            let (ours, base) = (
                variant.counts.as_ref()?,
                workload.variant(Role::Revision).and_then(|v| v.counts.as_ref()),
            );
            let cell = |figure: fn(&Counts) -> Option<u64>, show: fn(u64) -> String| match (
                figure(ours),
                base.and_then(figure),
            ) {
                (Some(new), Some(old)) if new != old => {
                    format!("{} ({:+.1}%)", show(new), 100.0 * (new as f64 / old as f64 - 1.0))
                }
                (new, _) => or_dash(new, show),
            };
            Some(row([
                workload.name.clone(),
                variant.name.clone(),
                cell(|counts| counts.instructions, count),
                cell(|counts| Some(counts.allocations), count),
                cell(|counts| Some(counts.peak_heap_bytes), bytes),
                or_dash(
                    Some(ours.peak_heap_bytes as f64 / workload.rows as f64)
                        .filter(|b| b.is_finite()),
                    rounded,
                ),
            ]))
        },
    );
    let about = "One run on one thread, under callgrind and dhat. These repeat exactly. Valgrind has no AVX-512, and a \
                 branch-free loop can run more instructions in less time.";
    let header =
        ["workload", "variant", "instructions", "allocations", "peak heap", "heap bytes a row"];
    Section::new("Counts", about, &header, 2, rows)
}

fn functions(run: &Run) -> Section {
    const SHOWN: usize = 15;
    let mut changes = Vec::new();
    for workload in &run.workloads {
        let counts = |role| workload.variant(role).and_then(|variant| variant.counts.as_ref());
        let (Some(base), Some(ours)) = (counts(Role::Revision), counts(Role::After)) else {
            continue;
        };
        for name in base.functions.keys().chain(ours.functions.keys()).collect::<BTreeSet<_>>() {
            let [old, new] =
                [base, ours].map(|counts| counts.functions.get(name).copied().unwrap_or(0));
            let share = 100.0 * (new as f64 - old as f64) / base.instructions.unwrap_or(1) as f64;
            if share.abs() >= 0.1 {
                changes.push((
                    share,
                    row([
                        workload.name.clone(),
                        name.clone(),
                        count(old),
                        count(new),
                        format!("{share:+.1}%"),
                    ]),
                ));
            }
        }
    }
    changes.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let header = ["workload", "function", "base", "now", "of the workload"];
    let rows = changes.into_iter().take(SHOWN).map(|(_, row)| row);
    Section::new(
        "Functions that changed most",
        "Instructions, with inlined callees.",
        &header,
        2,
        rows,
    )
}

fn growth(run: &Run) -> Section {
    let rows = run.growth.iter().map(|growth| {
        let [time, instructions] =
            [growth.time_exponent, growth.instructions_exponent].map(|k| or_dash(k, rounded));
        row([growth.family.clone(), growth.variant.clone(), time, instructions])
    });
    let about = "The power of the size with which cost grows: 1 is linear, and 2 quadratic.";
    Section::new("Growth", about, &["workload", "variant", "time", "instructions"], 2, rows)
        .detail()
}

/// Memory and output size, for the workloads that write files, or have a floor or a sequential tail.
fn resources(run: &Run) -> Section {
    let is_shown = |workload: &Workload| {
        let writes =
            |variant: &Variant| variant.output().is_some_and(|output| output.output_files > 0);
        let has_tail = |variant: &Variant| {
            variant.samples.iter().any(|sample| sample.sequential_seconds.is_some())
        };
        workload.variants.iter().any(has_tail)
            || workload.variant(Role::Floor).is_some()
            || workload.variants.iter().any(writes)
    };
    let rows = variants(run).filter(|(workload, _)| is_shown(workload)).filter_map(
        |(workload, variant)| {
            let sample = variant.samples.iter().max_by_key(|sample| sample.peak_rss_bytes)?;
            Some(row([
                workload.name.clone(),
                variant.name.clone(),
                seconds(variant.wall_seconds?),
                or_dash(sample.sequential_seconds, seconds),
                or_dash(sample.sync_seconds, seconds),
                rounded(sample.average_cores),
                bytes(sample.peak_rss_bytes),
                bytes(sample.output.output_bytes),
            ]))
        },
    );
    let header =
        ["workload", "variant", "time", "sequential", "sync", "cores", "peak RSS", "output"];
    Section::new(
        "Resources",
        "The median time, and the sample with the most memory. The time leaves out our final sync, since the peers do not sync. A peer's memory includes its interpreter.",
        &header,
        2,
        rows,
    )
    .detail()
}

/// Every sample that counted what it read.
fn samples(run: &Run) -> Section {
    let counted = || {
        variants(run).filter(|(_, variant)| {
            variant.output().is_some_and(|o| o.counters.contains_key("bytes_read"))
        })
    };
    let names: BTreeSet<_> = counted()
        .flat_map(|(_, variant)| variant.output())
        .flat_map(|o| o.counters.keys())
        .collect();
    let rows = counted().flat_map(|(workload, variant)| {
        let names = &names;
        variant.samples.iter().zip(1..).map(move |(sample, round)| {
            let (output, time) = (&sample.output, seconds(sample.wall_seconds));
            let mut row = row([
                workload.name.clone(),
                variant.name.clone(),
                count(round),
                time,
                count(output.digest.table.row_count),
            ]);
            row.cells.extend(
                names.iter().map(|name| or_dash(output.counters.get(*name).copied(), count)),
            );
            row
        })
    });
    let about = "Times are with a warm page cache, and fewer bytes need not make a tiny query faster. Requests and bytes \
                 read are counted at the read seam and are not physical disk reads. Estimated bytes come from the footer.";
    let mut section = Section::new(
        "Every run",
        about,
        &["workload", "variant", "round", "time", "rows"],
        2,
        rows,
    );
    section.header.extend(names.iter().map(|name| name.replace('_', " ")));
    // Where every variant counts its reads, they are what the run is about.
    if counted().count() == variants(run).count() { section } else { section.detail() }
}

fn glossary(run: &Run) -> Section {
    let families = run.workloads.chunk_by(|a, b| a.family == b.family);
    let rows = families.map(|sizes| row([sizes[0].family.clone(), sizes[0].about.clone()]));
    Section::new(
        "Workloads",
        "A number at the end of a name is the size.",
        &["workload", "what it does"],
        2,
        rows,
    )
    .detail()
}
