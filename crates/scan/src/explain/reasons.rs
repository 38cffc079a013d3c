//! Finds why a predicate does not prune more, and what would help.

use std::collections::BTreeSet;

use arrow_schema::DataType;
use parqtune_dataset::{
    Distrust, Evidence, Leaf, PageOffsets, PageStatistics, Source, has_bloom_filter,
    has_column_index,
};
use parqtune_pages::is_all_coded;
use parqtune_prune::{BoundColumn, Term, Value};
use parquet::file::metadata::RowGroupMetaData;

use super::Reason;
use crate::group::probes::bloom_probes;
use crate::plan::{Expr, FilePlan};

const UNTRUSTED_STATISTICS: &str = "untrusted statistics";

const REWRITE_REMEDY: &str = "run `parqtune rewrite`, which computes them again from the values";

/// Whether `reason` is about metadata that the file has and the scan ignores.
pub(super) fn is_ignored_metadata(reason: &Reason) -> bool {
    reason.cause == UNTRUSTED_STATISTICS
}

fn add_reason(reasons: &mut BTreeSet<Reason>, cause: &'static str, detail: String, remedy: &str) {
    reasons.insert(Reason { cause, detail, remedy: remedy.to_owned() });
}

/// Adds the reasons for each term of `plan`, whose file is `source`.
pub(super) fn add_reasons(plan: &FilePlan, source: &Source, reasons: &mut BTreeSet<Reason>) {
    if plan.terms.is_empty() && !matches!(plan.expr, Expr::Constant(_)) {
        let detail = "statistics describe each column alone".to_owned();
        add_reason(reasons, "two columns", detail, "add a condition with a literal");
    }
    if let Some(&term) = plan.rebased_terms.first() {
        let name = &plan.filter.columns()[plan.terms[term].column()].name;
        let detail = format!(
            "Spark stored early values of {name} in its hybrid calendar, so statistics do not describe them"
        );
        add_reason(reasons, "legacy calendar", detail, "compare with dates from 1900 on");
        return;
    }
    for term in &plan.terms {
        let column = &plan.filter.columns()[term.column()];
        let name = &column.name;
        let Some(leaf) = &plan.columns[term.column()].leaf else {
            let detail = format!("{name} is nested, and only flat columns have usable ones");
            add_reason(reasons, "no statistics", detail, "test a field inside it");
            continue;
        };
        let ranges = term.ranges();
        if term.on_any_value().is_none()
            && matches!(ranges[..], [only] if only.start.is_none() && only.end.is_none())
        {
            let detail =
                format!("bounds say nothing about a pattern on {name} that has no fixed start");
            add_reason(reasons, "no prefix", detail, "add a condition on another column");
            continue;
        }
        let is_point = matches!(ranges[..], [only] if only.start.is_some() && only.end.is_some())
            && matches!(column.data_type, DataType::Utf8 | DataType::Int32 | DataType::Int64)
            && !term.null_passes();
        let can_probe = !term.null_passes() && bloom_probes(term, leaf).is_some();
        let diagnosis = TermDiagnosis { term, column, leaf, is_point, can_probe };
        let row_groups = plan.file.footer.metadata().row_groups();
        for (index, row_group) in row_groups.iter().enumerate() {
            if plan.after_statistics(index) != Expr::Constant(false) {
                diagnosis.add_ignored_metadata(source, row_group, reasons);
            }
            diagnosis.add_statistics_reason(row_group, reasons);
            if !has_column_index(row_group.column(leaf.index)) {
                let detail = format!("pages of {name} cannot be skipped within a row group");
                add_reason(reasons, "no page index", detail, "write the files with a page index");
            }
        }
    }
}

/// One term on a flat column.
struct TermDiagnosis<'a> {
    term: &'a Term,
    column: &'a BoundColumn,
    leaf: &'a Leaf,
    /// Whether the term looks like a lookup by value.
    is_point: bool,
    /// Whether a bloom filter can exclude the term.
    can_probe: bool,
}

impl TermDiagnosis<'_> {
    /// Returns why the declared statistic that the term depends on is ignored, and its name.
    fn find_ignored_statistic(&self, row_group: &RowGroupMetaData) -> Option<(&str, Distrust)> {
        let statistics = row_group.column(self.leaf.index).statistics()?;
        if self.term.on_any_value().is_none()
            && statistics.min_bytes_opt().or(statistics.max_bytes_opt()).is_some()
            && let Some(distrust) = self.leaf.distrust(Some(statistics))
        {
            return Some(("bounds", distrust));
        }
        let needs_null_count = self.term.on_any_value().is_some() || self.term.null_passes();
        if needs_null_count
            && self.leaf.descriptor.max_def_level() > 0
            && statistics.null_count_opt().is_some()
            && let Err(distrust) = self.leaf.check_evidence(Evidence::Counts)
        {
            return Some(("null counts", distrust));
        }
        None
    }

    /// Adds each kind of metadata that the chunk has, that could serve the term, and that is ignored.
    fn add_ignored_metadata(
        &self,
        source: &Source,
        row_group: &RowGroupMetaData,
        reasons: &mut BTreeSet<Reason>,
    ) {
        let name = &self.column.name;
        let chunk = row_group.column(self.leaf.index);
        let mut ignored = Vec::from_iter(self.find_ignored_statistic(row_group));
        let tests_values = self.term.on_any_value().is_none() && !self.term.null_passes();
        for (label, evidence, is_applicable) in [
            ("page indexes", Evidence::PageIndex, has_column_index(chunk)),
            ("bloom filters", Evidence::BloomFilter, self.can_probe && has_bloom_filter(chunk)),
            ("encoding statistics", Evidence::EncodingStats, tests_values && is_all_coded(chunk)),
        ] {
            if is_applicable && let Err(distrust) = self.leaf.check_evidence(evidence) {
                ignored.push((label, distrust));
            }
        }
        for (label, distrust) in ignored {
            let remedy = if self.leaf.is_ordered() || distrust != Distrust::NoOrder {
                REWRITE_REMEDY
            } else {
                "add a condition on another column"
            };
            let detail = format!("the {label} of {name} are not used, because {distrust}");
            add_reason(reasons, UNTRUSTED_STATISTICS, detail, remedy);
        }

        if has_column_index(chunk) && self.leaf.check_evidence(Evidence::PageIndex).is_ok() {
            let statistics = PageOffsets::read(source, row_group, self.leaf.index)
                .and_then(|offsets| PageStatistics::read(source, row_group, self.leaf, &offsets));
            if statistics.is_none() {
                let detail = format!(
                    "the page indexes of {name} are not used where they are corrupt or contradict the statistics of their chunk"
                );
                add_reason(reasons, UNTRUSTED_STATISTICS, detail, REWRITE_REMEDY);
            }
        }
    }

    /// Adds why the statistics that are used do not exclude the row group.
    fn add_statistics_reason(&self, row_group: &RowGroupMetaData, reasons: &mut BTreeSet<Reason>) {
        if self.find_ignored_statistic(row_group).is_some() {
            return;
        }
        let name = &self.column.name;
        let summary = self.leaf.summary(row_group);
        let tests_only_nulls = self.term.on_any_value().is_some();
        let is_bounded = summary.min.is_some()
            || summary.max.is_some()
            || summary.null_count == summary.row_count;
        let nan_passes =
            self.column.data_type.is_floating() && self.term.passes(Value::Float(f64::NAN));
        if tests_only_nulls && summary.null_count.is_some() {
            let detail = format!("every row group has rows that pass on {name}");
            add_reason(reasons, "overlapping ranges", detail, &format!("sort by {name}"));
        } else if tests_only_nulls || !is_bounded {
            add_reason(
                reasons,
                "no statistics",
                format!("{name} has none for this"),
                REWRITE_REMEDY,
            );
        } else if nan_passes && summary.nan_count != Some(0) {
            let detail = format!("NaN passes, and the statistics of {name} do not rule it out");
            let remedy = format!("add `{name} <= 'inf'`, or use a writer that counts NaNs");
            add_reason(reasons, "possible NaNs", detail, &remedy);
        } else {
            let mut remedy = format!("sort by {name}");
            if self.is_point && !has_bloom_filter(row_group.column(self.leaf.index)) {
                remedy.push_str(", or give it a bloom filter if it is looked up by value");
            }
            let detail = format!("the range of {name} in every row group reaches the condition");
            add_reason(reasons, "overlapping ranges", detail, &remedy);
        }
    }
}
