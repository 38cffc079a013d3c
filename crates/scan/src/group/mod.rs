//! The scan of one row group, a window of rows at a time.

mod batches;
mod conform;
mod convert;
mod gather;
mod interpret;
mod nested;
mod output;
mod pages;
pub(crate) mod probes;
mod prune;
mod test;
mod views;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::{DataType, TimeUnit};
use parqtune_dataset::{ParquetFile, Problem};
use parqtune_prune::Matches;

use self::gather::Selection;
use self::nested::Nested;
use self::output::DecodedRows;
use self::pages::Pages;
pub(crate) use self::prune::{Pruned, Stage};
use self::test::Tester;
use crate::Stats;
use crate::plan::{Expr, FilePlan, Query};
use crate::temporal::{is_int96, to_nanoseconds};

/// The most rows in a batch. A window's bitmaps stay in L1, and its row numbers in L2.
const MAX_WINDOW_ROWS: usize = 1 << 16;

/// Wide rows get smaller batches, so that the consumer works on one while the next is read.
const WINDOW_BYTES: f64 = (16 << 20) as f64;

/// However well a value is packed in its page, it takes about a word in an array.
const MIN_VALUE_BYTES: f64 = 8.0;

type Result<T> = std::result::Result<T, Problem>;

pub(crate) struct GroupScan {
    query: Arc<Query>,
    plan: Arc<FilePlan>,
    pages: Pages,
    nested: Nested,
    testers: Vec<Tester>,
    pub pruned: Pruned,
    /// The first stretch of `pruned` that has rows left.
    next_stretch: usize,
    next_row: usize,
    window_rows: usize,
    decoded: DecodedRows,
}

impl GroupScan {
    /// Prunes the row group, which reads no data page. `expr` is what its statistics left.
    pub fn new(
        query: &Arc<Query>,
        plan: &Arc<FilePlan>,
        file: &ParquetFile,
        group: usize,
        expr: Expr,
    ) -> Result<Self> {
        let mut pages = Pages::new(plan, file, group, query.cache);
        let mut testers: Vec<_> = plan.terms.iter().map(|_| Tester::default()).collect();
        let pruned = match plan.prunes {
            true => Pruned::of(plan, expr, &mut pages, &mut testers)?,
            false => Pruned::nothing(expr, pages.row_count()),
        };
        let of_row = |column| estimate_row_bytes(plan, column, &pages);
        let fitting =
            WINDOW_BYTES / plan.stored_outputs().map(of_row).fold(1.0, |sum, bytes| sum + bytes);
        let window_rows = 1 << (fitting as usize).clamp(64, MAX_WINDOW_ROWS).ilog2();
        let (query, nested) = (Arc::clone(query), Nested::new(plan, file, group, window_rows));
        Ok(Self {
            query,
            plan: Arc::clone(plan),
            pages,
            nested,
            testers,
            pruned,
            next_stretch: 0,
            next_row: 0,
            window_rows,
            decoded: DecodedRows::default(),
        })
    }

    /// Lets idle threads of the current pool decompress this row group's pages.
    pub fn share_work(&mut self) {
        self.pages.shares_work = true;
    }

    /// The next batch that has rows.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(batch) = self.take_batch()? {
            return Ok(Some(batch));
        }
        while let Some((window, [passing, open])) = self.next_window() {
            let mut expr = std::mem::replace(&mut self.pruned.expr, Expr::Constant(false));
            let selected = if open.has_true() {
                &self.evaluate(&mut expr, &window, &open)? | &passing
            } else {
                passing
            };
            self.pruned.expr = expr;
            if selected.has_true() {
                self.decode_output(&Selection::new(window.clone(), selected))?;
            }
            self.pages.consume(window.end);
            if let Some(batch) = self.take_batch()? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    pub fn finish(self, stats: &mut Stats) {
        self.pages.finish(stats);
    }

    /// The next rows that may match, with those that are proven to and those that must be tested.
    fn next_window(&mut self) -> Option<(Range<usize>, [BooleanBuffer; 2])> {
        let stretches = &self.pruned.stretches;
        self.next_stretch += stretches[self.next_stretch..]
            .iter()
            .take_while(|(rows, _)| rows.end <= self.next_row)
            .count();
        let start = stretches.get(self.next_stretch)?.0.start.max(self.next_row);
        let mut bits = [(); 2]
            .map(|()| BooleanBufferBuilder::new(self.window_rows.min(self.pages.row_count())));
        self.next_row = start;
        for (rows, matches) in stretches[self.next_stretch..]
            .iter()
            .take_while(|(rows, _)| rows.start < start + self.window_rows)
        {
            let (from, to) = (rows.start.max(start), rows.end.min(start + self.window_rows));
            for (bits, wanted) in bits.iter_mut().zip([Matches::EveryRow, Matches::SomeRows]) {
                bits.append_n(from - self.next_row, false);
                bits.append_n(to - from, *matches == wanted);
            }
            self.next_row = to;
        }
        Some((start..self.next_row, bits.map(|mut bits| bits.finish())))
    }

    /// Which of the `active` rows pass. Later terms see only the rows that are still undecided.
    fn evaluate(
        &mut self,
        expr: &mut Expr,
        window: &Range<usize>,
        active: &BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        let plan = Arc::clone(&self.plan);
        let is_and = matches!(expr, Expr::And(_));
        let passing = match expr {
            Expr::Constant(true) => active.clone(),
            Expr::Constant(false) => BooleanBuffer::new_unset(active.len()),
            Expr::Term(index) => match (&plan.terms[*index], plan.terms[*index].column()) {
                (term, column) if plan.rebased_terms.contains(index) => {
                    let rows = Selection::new(window.clone(), active.clone());
                    let passing = term.test_array(&self.decode_column(column, &rows)?);
                    test::spread(&passing.map_err(refused)?, active, false)
                }
                (term, column) if plan.columns[column].leaf.is_some() => {
                    self.testers[*index].test(term, &mut self.pages, window, active)?
                }
                (term, column) => {
                    term.test_array(&self.nested.window(column, window)?).map_err(refused)?
                }
            },
            Expr::Columns(left, operator, right) => {
                let rows = Selection::new(window.clone(), active.clone());
                let [left, right] = self.decode_operands([*left, *right], &rows)?;
                test::spread(&operator.test_arrays(&left, &right).map_err(refused)?, active, false)
            }
            Expr::And(parts) | Expr::Or(parts) => {
                parts.sort_by_cached_key(|part| self.cost_per_decided_row(part, is_and) as u64);
                let mut undecided = active.clone();
                for part in parts {
                    let passing = self.evaluate(part, window, &undecided)?;
                    undecided = if is_and { passing } else { &undecided ^ &passing };
                    if !undecided.has_true() {
                        break;
                    }
                }
                if is_and { undecided } else { active ^ &undecided }
            }
        };
        Ok(&passing & active)
    }

    /// The bytes that a condition reads, over the share of rows that it has settled so far.
    fn cost_per_decided_row(&self, expr: &Expr, under_and: bool) -> f64 {
        let mut columns = Vec::new();
        expr.columns(&self.plan, &mut columns);
        let passing =
            if let Expr::Term(term) = expr { self.testers[*term].passing_share() } else { 0.5 };
        let decided = if under_and { 1.0 - passing } else { passing };
        columns.into_iter().map(|column| self.pages.uncompressed_bytes(column)).sum::<f64>()
            / decided.max(0.001)
    }

    /// Decodes two columns for a comparison. Where 64 bits of nanoseconds would be their common
    /// type, which far dates do not fit, both become decimal nanoseconds.
    fn decode_operands(&mut self, columns: [usize; 2], rows: &Selection) -> Result<[ArrayRef; 2]> {
        let left = self.decode_column(columns[0], rows)?;
        let right = self.decode_column(columns[1], rows)?;
        let has_int96 = columns.iter().any(|&column| is_int96(&self.plan.columns[column].field));
        let has_nanoseconds = |array: &ArrayRef| {
            use DataType::{Duration, Timestamp};
            matches!(
                array.data_type(),
                Timestamp(TimeUnit::Nanosecond, _) | Duration(TimeUnit::Nanosecond)
            )
        };
        if has_int96 || has_nanoseconds(&left) != has_nanoseconds(&right) {
            return Ok([Arc::new(to_nanoseconds(&left)?), Arc::new(to_nanoseconds(&right)?)]);
        }
        Ok([left, right])
    }
}

/// Estimates the bytes that a row of one of the plan's columns takes when decoded, with strings as
/// views.
fn estimate_row_bytes(plan: &FilePlan, column: usize, pages: &Pages) -> f64 {
    let row_count = pages.row_count().max(1) as f64;
    let mut decoded_bytes = 0.0;
    match &plan.columns[column].leaf {
        Some(leaf) => {
            decoded_bytes = row_count * MIN_VALUE_BYTES.max(leaf.descriptor.type_length().into());
        }
        None => {
            let leaves = plan.file.footer.leaves_of_root(plan.columns[column].path[0]);
            for chunk in &pages.group().columns()[leaves] {
                let value_bytes = MIN_VALUE_BYTES.max(chunk.column_descr().type_length().into());
                decoded_bytes += chunk.num_values() as f64 * value_bytes;
            }
        }
    }
    pages.uncompressed_bytes(column).max(decoded_bytes) / row_count
}

fn refused(error: impl ToString) -> Problem {
    Problem::Refused(error.to_string())
}
