//! The comparison of two revisions as Markdown for a pull request.

use parqtune_measure::{Comparison, MIN_EFFECT, Role, Run, Verdict, Workload, report};
use parqtune_text::{escape_markdown, units};

use crate::common;

/// The verdicts in the order of the table, with their names.
const VERDICTS: [(Verdict, &str); 5] = [
    (Verdict::Slower, "slower"),
    (Verdict::Withheld, "failed"),
    (Verdict::Faster, "faster"),
    (Verdict::Inconclusive, "inconclusive"),
    (Verdict::Equivalent, "equivalent"),
];

/// Formats the change of the time, which is positive for a slowdown.
pub fn format_time_change(speedup: f64) -> String {
    // Adding zero turns a negative zero positive.
    format!("{:+.1}%", (1000.0 * (1.0 / speedup - 1.0)).round() / 10.0 + 0.0)
}

fn format_row(workload: &Workload, comparison: &Comparison, verdict_name: &str) -> String {
    let format_time = |role| workload.variant(role)?.wall_seconds.map(units::seconds);
    let format_interval = |[low, high]: [f64; 2]| {
        format!("{} to {}", format_time_change(high), format_time_change(low))
    };
    let verdict = match (&comparison.suggested_flags, comparison.verdict) {
        (Some(flags), _) => format!("{verdict_name}; try `{flags}`"),
        (None, Verdict::Slower) => format!("**{verdict_name}**"),
        (None, _) => verdict_name.to_owned(),
    };
    let cells = [
        Some(escape_markdown(&workload.name)),
        format_time(Role::Revision),
        format_time(Role::After),
        comparison.speedup.map(format_time_change),
        comparison.interval.map(format_interval),
        workload
            .variant(Role::After)
            .map(|ours| (ours.samples.len() + ours.confirmation.len()).to_string()),
        Some(verdict),
    ];
    format!("| {} |", cells.map(|cell| cell.unwrap_or("-".to_owned())).join(" | "))
}

/// Formats a concluded `run` with one comparison for each workload.
pub fn format_markdown(run: &Run, target_name: &str) -> String {
    let mut counts = Vec::new();
    let mut rows = Vec::new();
    for (verdict, verdict_name) in VERDICTS {
        let previous_count = rows.len();
        for (workload, comparison) in run.workloads.iter().zip(&run.comparisons) {
            if comparison.verdict == verdict {
                rows.push(format_row(workload, comparison, verdict_name));
            }
        }
        if rows.len() > previous_count {
            counts.push(format!("{} {verdict_name}", rows.len() - previous_count));
        }
    }
    let mut notes = run.notes.clone();
    for workload in &run.workloads {
        if let Some(failure) = &workload.failure {
            notes.push(format!("Failure of {}: {failure}", workload.name));
        }
    }
    notes.push(format!(
        "Faster and slower mean by more than {:.0}%. A slowdown is confirmed in a second set of rounds.",
        100.0 * MIN_EFFECT
    ));
    notes.extend(report::describe_conditions(run));
    notes.push(format!("Command: {}", run.command));

    let mut lines = vec![
        format!("## Benchmark {}", escape_markdown(target_name)),
        String::new(),
        format!("{}: {}.", common::plural(rows.len() as u64, "benchmark"), counts.join(", ")),
        String::new(),
        "| benchmark | base | working tree | time change | 95% interval | rounds | verdict |"
            .to_owned(),
        "|---|--:|--:|--:|--:|--:|---|".to_owned(),
    ];
    lines.extend(rows);
    lines.push(String::new());
    lines.extend(notes.iter().map(|note| format!("- {}", escape_markdown(note))));
    lines.join("\n")
}
