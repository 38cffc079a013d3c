//! The funnel from files to row groups to pages, and why a condition prunes nothing.

mod reasons;

use std::collections::BTreeSet;
use std::sync::Arc;

use parqtune_dataset::{PageOffsets, ParquetFile, Reads, chunk_range};
use parqtune_prune::Predicate;
use serde::Serialize;

use self::reasons::{add_reasons, is_ignored_metadata};
use crate::ScanError;
use crate::group::{GroupScan, Stage};
use crate::plan::{Expr, FilePlan, Query};
use crate::stream::guarded;
use crate::table::may_match;

/// How many of something there are, and how many must be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the type's comment covers both")]
pub struct Kept {
    pub total: u64,
    pub kept: u64,
}

/// How many row groups each step ruled out, in the order in which they are tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the type's comment covers them")]
pub struct SkippedBy {
    pub statistics: u64,
    pub bloom_filter: u64,
    pub page_index: u64,
    pub dictionary: u64,
}

/// What is left after each step. Bytes are estimates from footers and indexes, for the columns that
/// the scan needs. A scan may read fewer, since it skips pages in which no row survives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Funnel {
    /// Files, of which partition folders rule some out.
    pub files: Kept,
    /// The row groups of the kept files.
    pub row_groups: Kept,
    /// What ruled out the others.
    pub row_groups_skipped_by: SkippedBy,
    /// The data pages of the kept row groups, where an offset index lists them.
    pub pages: Kept,
    /// The column chunks of the kept row groups that have no offset index.
    pub chunks_without_page_index: u64,
    /// The rows of the kept files, and those in kept pages.
    pub rows: Kept,
    /// The size of the named files.
    pub file_bytes: Kept,
    /// The needed columns in all row groups of the kept files, and in the kept ones.
    pub estimated_row_group_bytes: Kept,
    /// The needed columns in the kept pages, with their dictionaries.
    pub estimated_candidate_bytes: u64,
}

/// Why a condition does not prune more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Reason {
    /// The cause, such as `overlapping ranges`.
    pub cause: &'static str,
    /// The particulars.
    pub detail: String,
    /// What would help.
    pub remedy: String,
}

/// One of the conditions that are joined by AND, judged alone.
#[derive(Clone, Debug, Serialize)]
pub struct Condition {
    /// The condition as SQL.
    pub sql: String,
    /// What it alone leaves of the files that all conditions together keep.
    pub funnel: Funnel,
    /// Why it prunes nothing. If it prunes something, only the metadata that was not trusted.
    pub reasons: Vec<Reason>,
}

/// What a scan would skip, and why not more.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The whole predicate's funnel.
    #[serde(flatten)]
    pub funnel: Funnel,
    /// Its conditions.
    pub conditions: Vec<Condition>,
}

pub(crate) fn explain(query: &Arc<Query>) -> Result<Explanation, ScanError> {
    let (funnel, plans) = judge(query, &query.predicate, true)?;
    let mut conditions = Vec::new();
    match &query.predicate {
        Predicate::And(parts) => {
            for part in parts {
                let (funnel, plans) = judge(query, part, false)?;
                conditions.push(Condition::new(part, funnel, &plans)?);
            }
        }
        only => conditions.push(Condition::new(only, funnel.clone(), &plans)?),
    }
    Ok(Explanation { funnel, conditions })
}

impl Condition {
    fn new(
        predicate: &Predicate,
        funnel: Funnel,
        plans: &[Arc<FilePlan>],
    ) -> Result<Self, ScanError> {
        let mut reasons = BTreeSet::new();
        for plan in plans {
            let file =
                ParquetFile::reopen(&plan.file.found.path, &plan.file.footer, &Reads::default())?;
            add_reasons(plan, file.source(), &mut reasons);
        }
        if funnel.files.kept < funnel.files.total || funnel.rows.kept < funnel.rows.total {
            reasons.retain(is_ignored_metadata);
        }
        Ok(Self { sql: predicate.to_string(), funnel, reasons: reasons.into_iter().collect() })
    }
}

/// Returns what `predicate` leaves of the table, and its plan for each file.
pub(crate) fn judge(
    query: &Arc<Query>,
    predicate: &Predicate,
    counts_pages: bool,
) -> Result<(Funnel, Vec<Arc<FilePlan>>), ScanError> {
    let table = &query.table;
    let mut funnel = Funnel::default();
    for found in &table.found {
        let is_kept = !query.prunes
            || table.partition_keys.is_empty()
            || may_match(found, predicate, &table.partition_keys)?;
        funnel.files.add(1, is_kept);
        funnel.file_bytes.add(found.path.metadata().map_or(0, |metadata| metadata.len()), is_kept);
    }
    let mut plans: Vec<Arc<FilePlan>> = Vec::new();
    for file in &table.files {
        let plan = Arc::new(query.plan(file, predicate, plans.last().map(Arc::as_ref))?);
        let opened = ParquetFile::reopen(&file.found.path, &file.footer, &Reads::default())?;
        let leaves = plan.leaves_for(&plan.expr);
        for index in 0..file.footer.metadata().num_row_groups() {
            add_group(&mut funnel, query, (&plan, &opened, index), &leaves, counts_pages)?;
        }
        plans.push(plan);
    }
    Ok((funnel, plans))
}

impl Kept {
    fn add(&mut self, amount: u64, is_kept: bool) {
        self.total += amount;
        self.kept += if is_kept { amount } else { 0 };
    }
}

fn add_group(
    funnel: &mut Funnel,
    query: &Arc<Query>,
    (plan, file, index): (&Arc<FilePlan>, &ParquetFile, usize),
    leaves: &[usize],
    counts_pages: bool,
) -> Result<(), ScanError> {
    let group = file.footer().metadata().row_group(index);
    let chunk_bytes =
        |leaf: usize| chunk_range(group.column(leaf)).map_or(0, |range| range.end - range.start);
    let scan = match plan.after_statistics(index) {
        Expr::Constant(false) => None,
        expr => Some(guarded(file, || GroupScan::new(query, plan, file, index, expr))?),
    };
    let stage = scan.as_ref().map_or(Some(Stage::Statistics), |scan| scan.pruned.ruled_out_by);
    funnel.row_groups.add(1, stage.is_none());
    funnel
        .estimated_row_group_bytes
        .add(leaves.iter().map(|&leaf| chunk_bytes(leaf)).sum(), stage.is_none());
    funnel.rows.total += group.num_rows().cast_unsigned();
    let SkippedBy { statistics, bloom_filter, page_index, dictionary } =
        &mut funnel.row_groups_skipped_by;
    if let Some(stage) = stage {
        *[statistics, bloom_filter, page_index, dictionary][stage as usize] += 1;
    }
    let Some(stretches) =
        scan.as_ref().map(|scan| &scan.pruned.stretches).filter(|_| stage.is_none())
    else {
        return Ok(());
    };
    funnel.rows.kept += stretches.iter().map(|(rows, _)| rows.len() as u64).sum::<u64>();
    for &leaf in leaves.iter().filter(|_| counts_pages) {
        funnel.estimated_candidate_bytes += chunk_bytes(leaf);
        let Some(offsets) = PageOffsets::read(file.source(), group, leaf) else {
            funnel.chunks_without_page_index += 1;
            continue;
        };
        for (rows, bytes) in offsets.rows.iter().zip(&offsets.bytes) {
            let next = stretches.get(stretches.partition_point(|(kept, _)| kept.end <= rows.start));
            let is_kept = next.is_some_and(|(kept, _)| kept.start < rows.end);
            funnel.pages.add(1, is_kept);
            funnel.estimated_candidate_bytes -= if is_kept { 0 } else { bytes.end - bytes.start };
        }
    }
    Ok(())
}
