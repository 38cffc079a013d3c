//! What `report.html` says about each fix. The slow patterns themselves are in `benches/src/before`.

use anyhow::{Context, Result};
use parqtune_measure::report::{Fix, Flamegraph};

use crate::flamegraph::format_file_name;
use crate::root;

struct FixText {
    title: &'static str,
    description: &'static str,
    /// The workload whose published flamegraphs are shown. Its suite is the fix's.
    profiled_workload: &'static str,
}

const FIXES: [FixText; 5] = [
    FixText {
        title: "Row comparison",
        description: "Before, each comparison copied two 24-byte tagged values and called the column \
            type's comparator through a trait object. Now type, direction and null order are resolved once \
            for each column, and the loop is compiled for the result. Both sides run the same algorithm, so \
            only the comparator differs.",
        profiled_workload: "compare/uuid/nearly-sorted/10000",
    },
    FixText {
        title: "Sort",
        description: "Before, a comparison sort called that tagged comparator O(n log n) times. Now the \
            keys are packed into integers that have the same order, and sorted by radix.",
        profiled_workload: "sort/i64/random/1000000",
    },
    FixText {
        title: "Merge",
        description: "Before, a binary heap called the tagged comparator at each level for every row. Now \
            the merge works on packed keys, a window of rows at a time.",
        profiled_workload: "merge/100-buffers/random/1000000",
    },
    FixText {
        title: "Cache cleanup",
        description: "Before, every consume took the cache's write lock and removed batches again from \
            batch 0, which is quadratic in the batch count. Now each consumer keeps a frontier, and a \
            consume visits only the batches behind it that are still cached.",
        profiled_workload: "cache/cleanup/1000",
    },
    FixText {
        title: "Pruning by statistics",
        description: "Before, an expression tree was walked once for each row group, on boxed values. Now \
            the bounds are stored by column, and each term is evaluated for all row groups with vector \
            instructions.",
        profiled_workload: "prune/range/1024",
    },
];

pub fn load_fixes() -> Result<Vec<Fix>> {
    let mut fixes = Vec::new();
    for FixText { title, description, profiled_workload } in FIXES {
        let mut flamegraphs = Vec::new();
        for side in ["before", "after"] {
            let path = format!("flamegraphs/{}", format_file_name(profiled_workload, side));
            let svg =
                std::fs::read(root().join(&path)).with_context(|| format!("cannot read {path}"))?;
            let caption = format!(
                "Published as {path}. To draw it on this machine: cargo xtask flamegraph {profiled_workload}"
            );
            flamegraphs.push(Flamegraph { caption, svg });
        }
        let suite = profiled_workload.split('/').next().unwrap_or_default().to_owned();
        fixes.push(Fix {
            title: title.into(),
            description: description.into(),
            suite,
            flamegraphs,
        });
    }
    Ok(fixes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_fix_has_its_published_flamegraphs() {
        let fixes = super::load_fixes().unwrap();
        let suites = Vec::from_iter(fixes.iter().map(|fix| fix.suite.as_str()));
        assert_eq!(suites, ["compare", "sort", "merge", "cache", "prune"]);
    }
}
