//! Judges only what repeats exactly. Wall time and RSS never enter.

use crate::{Counts, Growth, Role, Run};

/// How much a count may grow, as a fraction.
pub const DEFAULT_TOLERANCE: f64 = 0.02;

/// A step from n to n log n moves the exponent by about this much at the counted sizes.
const EXPONENT_TOLERANCE: f64 = 0.1;

/// What got worse from the [`Role::Revision`] side of a concluded run to our side.
/// Output digests are judged by its comparisons.
pub fn judge_counts(run: &Run, tolerance: f64) -> Vec<String> {
    let mut regressions = Vec::new();
    for workload in &run.workloads {
        let counts = |role| workload.variant(role).and_then(|variant| variant.counts.as_ref());
        let (Some(base), Some(ours)) = (counts(Role::Revision), counts(Role::After)) else {
            continue;
        };
        let figures = |counts: &Counts| {
            [
                ("instructions", counts.instructions),
                ("allocations", Some(counts.allocations)),
                ("peak heap bytes", Some(counts.peak_heap_bytes)),
                ("bytes read", counts.output.counters.get("bytes_read").copied()),
            ]
        };
        for ((figure, old), (_, new)) in figures(base).into_iter().zip(figures(ours)) {
            let (name, Some(old), new) = (&workload.name, old, new.unwrap_or(0)) else { continue };
            // A fix may leave no allocation, but no work is done without instructions or its input.
            if new == 0 && old > 0 && ["instructions", "bytes read"].contains(&figure) {
                regressions.push(format!("{name}: {figure} were {old}, and are no longer counted"));
            } else if new as f64 > old as f64 * (1.0 + tolerance) {
                let percent = 100.0 * (new as f64 / old as f64 - 1.0);
                regressions
                    .push(format!("{name}: {figure} rose from {old} to {new} (+{percent:.1}%)"));
            }
        }
    }
    for ours in run.growth.iter().filter(|growth| growth.role == Role::After) {
        let is_base =
            |growth: &&Growth| growth.role == Role::Revision && growth.family == ours.family;
        let base = run.growth.iter().find(is_base).and_then(|base| base.instructions_exponent);
        // Less fixed cost raises the exponent too, but never above linear.
        if let (Some(old), Some(new)) = (base, ours.instructions_exponent)
            && new > old.max(1.0) + EXPONENT_TOLERANCE
        {
            regressions.push(format!(
                "{}: the growth exponent rose from {old:.2} to {new:.2}",
                ours.family
            ));
        }
    }
    regressions
}
