//! What a run found, in a few sentences and one row for each suite.

use parqtune_text::units::rounded;
use statrs::statistics::Statistics;

use super::sections::find_fastest_peers;
use super::table::{Section, or_dash, row};
use crate::{Comparison, Estimate, Role, Run, Verdict};

fn get_suite(comparison: &Comparison) -> &str {
    comparison.workload.split('/').next().unwrap_or_default()
}

/// Returns the count of each verdict, and how wide the intervals are.
pub(super) fn describe_verdicts(run: &Run) -> Option<String> {
    let timed = Vec::from_iter(run.comparisons.iter().filter(|row| row.speedup.is_some()));
    if timed.len() < 2 {
        return None;
    }
    let verdicts = [Verdict::Faster, Verdict::Equivalent, Verdict::Slower, Verdict::Inconclusive];
    let counts = verdicts.map(|verdict| {
        let count = timed.iter().filter(|row| row.verdict == verdict).count();
        format!("{count} {verdict:?}").to_lowercase()
    });
    let mut text = format!("{} comparisons: {}.", timed.len(), counts.join(", "));
    let compute_half_width = |row: &&Comparison| {
        Estimate { speedup: row.speedup?, interval: row.interval }.relative_half_width()
    };
    if let Some(mut half_widths) = timed.iter().map(compute_half_width).collect::<Option<Vec<_>>>()
    {
        half_widths.sort_by(f64::total_cmp);
        let get_percentile =
            |percent: usize| 100.0 * half_widths[(half_widths.len() * percent).div_ceil(100) - 1];
        text += &format!(
            " Half of the 95% intervals are within ±{:.1}%, and nine in ten within ±{:.1}%.",
            get_percentile(50),
            get_percentile(90)
        );
    }
    Some(text)
}

pub(super) fn summarise_suites(run: &Run) -> Section {
    let fastest_peers = find_fastest_peers(run);
    let format_speedup = |speedup: f64| format!("{}x", rounded(speedup));
    let format_mean = |speedups: &[f64]| {
        or_dash((!speedups.is_empty()).then(|| speedups.geometric_mean()), format_speedup)
    };
    let mut rows = Vec::new();
    for comparisons in run.comparisons.chunk_by(|a, b| get_suite(a) == get_suite(b)) {
        let suite = get_suite(&comparisons[0]);
        let peers = fastest_peers.iter().filter(|comparison| get_suite(comparison) == suite);
        let peer_speedups = Vec::from_iter(peers.filter_map(|comparison| comparison.speedup));
        let befores = comparisons.iter().filter(|comparison| comparison.role == Role::Before);
        let before_speedups = Vec::from_iter(befores.filter_map(|comparison| comparison.speedup));
        if peer_speedups.len() + before_speedups.len() > 1 {
            rows.push(row([
                suite.to_owned(),
                format_mean(&before_speedups),
                format_mean(&peer_speedups),
                or_dash(peer_speedups.first().copied(), format_speedup),
                or_dash(peer_speedups.last().copied(), format_speedup),
            ]));
        }
    }
    let about = "Speedups, as geometric means over each suite's workloads. Worst and best are against the fastest peer.";
    let header = ["suite", "over before", "over the fastest peer", "worst", "best"];
    Section::new("Summary", about, &header, 1, rows.into_iter())
}
