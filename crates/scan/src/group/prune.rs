//! What a row group's bloom filters, page index and dictionaries prove, cheapest first.

use std::ops::Range;

use parqtune_dataset::{Evidence, PageOffsets, PageStatistics, has_bloom_filter, has_column_index};
use parqtune_pages::{BloomFilter, is_all_coded};
use parqtune_prune::{Bounds, Matches, Verdicts};

use super::pages::Pages;
use super::test::Tester;
use super::{Result, probes};
use crate::plan::{Expr, FilePlan};

/// What ruled a row group out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Statistics,
    BloomFilter,
    PageIndex,
    Dictionary,
}

pub(crate) struct Pruned {
    /// What is left to test.
    pub expr: Expr,
    /// The rows that may match, in ascending order.
    pub stretches: Vec<(Range<usize>, Matches)>,
    pub ruled_out_by: Option<Stage>,
}

impl Pruned {
    pub(super) fn nothing(expr: Expr, row_count: usize) -> Self {
        let matches =
            if expr == Expr::Constant(true) { Matches::EveryRow } else { Matches::SomeRows };
        Self { expr, stretches: vec![(0..row_count, matches)], ruled_out_by: None }
    }

    fn everything(stage: Stage) -> Self {
        Self { expr: Expr::Constant(false), stretches: Vec::new(), ruled_out_by: Some(stage) }
    }

    pub(super) fn of(
        plan: &FilePlan,
        expr: Expr,
        pages: &mut Pages,
        testers: &mut [Tester],
    ) -> Result<Self> {
        let absent_if =
            |is_absent: bool| if is_absent { Matches::NoRow } else { Matches::SomeRows };
        // Neither a bloom filter nor a dictionary says anything about nulls.
        let find_leaf = |term: usize, evidence: Evidence| {
            let term = &plan.terms[term];
            let leaf = plan.columns[term.column()].leaf.as_ref()?;
            (!term.null_passes() && leaf.check_evidence(evidence).is_ok()).then_some(leaf)
        };
        let expr = expr.decide(&mut |term| {
            let is_absent = || {
                let leaf = find_leaf(term, Evidence::BloomFilter)?;
                let source = pages.source();
                let chunk = pages.group().column(leaf.index);
                if !has_bloom_filter(chunk) {
                    return None;
                }
                let hashes = probes::bloom_probes(&plan.terms[term], leaf)?;
                Some(!BloomFilter::of(source, chunk)?.may_hold(source, &hashes)?.contains(&true))
            };
            Result::Ok(absent_if(is_absent() == Some(true)))
        })?;
        if expr == Expr::Constant(false) {
            return Ok(Self::everything(Stage::BloomFilter));
        }

        let stretches = by_page_index(plan, &expr, pages)?;
        if stretches.is_empty() {
            return Ok(Self::everything(Stage::PageIndex));
        }
        pages.skips_pages =
            stretches.iter().map(|(rows, _)| rows.len()).sum::<usize>() < pages.row_count();

        let expr = expr.decide(&mut |term| match find_leaf(term, Evidence::EncodingStats) {
            Some(leaf)
                if is_all_coded(pages.group().column(leaf.index))
                    && plan.terms[term].on_any_value().is_none() =>
            {
                testers[term]
                    .codes(&plan.terms[term], pages)
                    .map(|codes| absent_if(codes.is_empty()))
            }
            _ => Ok(Matches::SomeRows),
        })?;
        Ok(match expr {
            Expr::Constant(false) => Self::everything(Stage::Dictionary),
            expr => Self { expr, stretches, ruled_out_by: None },
        })
    }
}

fn page_bounds(plan: &FilePlan, column: usize, pages: &Pages) -> Option<(PageOffsets, Bounds)> {
    let source = pages.source();
    let group = pages.group();
    let leaf = plan.columns[column].leaf.as_ref()?;
    if !has_column_index(group.column(leaf.index))
        || leaf.check_evidence(Evidence::PageIndex).is_err()
    {
        return None;
    }
    let offsets = PageOffsets::read(source, group, leaf.index)?;
    let statistics = PageStatistics::read(source, group, leaf, &offsets)?;
    let summaries = offsets
        .rows
        .iter()
        .enumerate()
        .map(|(page, rows)| statistics.summary(leaf, page, rows.len()));
    let bounds = Bounds::new(&plan.filter.columns()[column].data_type, summaries);
    Some((offsets, bounds))
}

/// Page edges differ between columns, so the condition is judged on each stretch between two edges.
fn by_page_index(
    plan: &FilePlan,
    expr: &Expr,
    pages: &mut Pages,
) -> Result<Vec<(Range<usize>, Matches)>> {
    let mut columns = Vec::new();
    expr.columns(plan, &mut columns);
    let mut indexes: Vec<Option<(PageOffsets, Bounds)>> =
        plan.filter.columns().iter().map(|_| None).collect();
    let mut edges = vec![0, pages.row_count()];
    for (column, index) in
        indexes.iter_mut().enumerate().filter(|(column, _)| columns.contains(column))
    {
        *index = page_bounds(plan, column, pages);
        if let Some((offsets, _)) = index {
            edges.extend(offsets.rows.iter().map(|rows| rows.start));
            pages.set_offsets(column, offsets.clone())?;
        }
    }
    edges.sort_unstable();
    edges.dedup();

    let mut verdicts: Vec<Option<Verdicts>> = plan.terms.iter().map(|_| None).collect();
    let mut stretches: Vec<(Range<usize>, Matches)> = Vec::new();
    for rows in edges.windows(2).map(|ends| ends[0]..ends[1]) {
        let mut judge = |term: usize| {
            Result::Ok(indexes[plan.terms[term].column()].as_ref().map_or(
                Matches::SomeRows,
                |(offsets, bounds)| {
                    verdicts[term]
                        .get_or_insert_with(|| plan.terms[term].prune(bounds))
                        .get(offsets.page_of(rows.start))
                },
            ))
        };
        let matches = match expr.decide(&mut judge)? {
            Expr::Constant(false) => continue,
            Expr::Constant(true) => Matches::EveryRow,
            _ => Matches::SomeRows,
        };
        match stretches.last_mut() {
            Some((last, same)) if last.end == rows.start && *same == matches => last.end = rows.end,
            _ => stretches.push((rows, matches)),
        }
    }
    Ok(stretches)
}
