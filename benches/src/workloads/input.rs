//! The same loops on a user's own file: its key columns, its batches and its statistics.

use std::path::Path;

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::SortOptions;
use arrow_select::nullif::nullif;
use arrow_select::take::take_record_batch;
use parqtune_compare::{Direction, NullPlacement};
use parqtune_dataset::ParquetFile;
use parqtune_measure::protocol::Settings;
use parqtune_measure::{Inputs, Role, sha256};
use parqtune_prune::{ColumnName, Filter, Predicate, Summary};
use parqtune_sort::Sorter;

use super::cache::{self, Decoded};
use super::compare::{Comparator, with_comparators};
use super::merge::{self, Runs};
use super::sort::{self, Tables};
use super::{MILLION, prune};
use crate::harness::{Fixture, Workload};
use crate::reference_reader::read_columns;

/// A file, and the path and the order of each sort key in it.
pub(super) struct SortKeys {
    file: ParquetFile,
    paths: Vec<Vec<usize>>,
    options: Vec<SortOptions>,
}

impl SortKeys {
    pub fn new(file: ParquetFile, sql: &str) -> Result<Self> {
        let (mut paths, mut options) = (Vec::new(), Vec::new());
        for (name, order) in ColumnName::parse_sort_keys(sql)? {
            let fields = name.resolve(file.schema())?;
            ensure!(
                !fields[fields.len() - 1].1.data_type().is_nested(),
                "cannot sort by {name}: it is nested"
            );
            paths.push(fields.iter().map(|&(index, _)| index).collect());
            options.push(SortOptions::new(
                order.direction == Direction::Descending,
                order.nulls == NullPlacement::First,
            ));
        }
        Ok(Self { file, paths, options })
    }

    pub fn tables(&self, rows: usize) -> Result<Tables> {
        let roots = read_columns(
            &self.file,
            &self.paths.iter().map(|path| path[0]).collect::<Vec<_>>(),
            rows,
        )?;
        let mut columns = Vec::new();
        for (root, path) in roots.columns().iter().zip(&self.paths) {
            let field = |parent: arrow_array::ArrayRef, &index: &usize| match parent.nulls() {
                Some(nulls) => nullif(parent.as_struct().column(index), &(!nulls.inner()).into()),
                None => Ok(parent.as_struct().column(index).clone()),
            };
            columns.push((
                format!("key{}", columns.len()),
                path[1..].iter().try_fold(root.clone(), field)?,
                true,
            ));
        }
        Ok(Tables::new(vec![RecordBatch::try_from_iter_with_nullable(columns)?], &self.options))
    }

    /// The rows in 16 consecutive parts, each sorted.
    pub fn runs(&self, rows: usize) -> Result<Runs> {
        let Tables { batches, by, .. } = self.tables(rows)?;
        let part_rows = rows.div_ceil(16);
        let sorted = |start: usize| {
            let part = batches[0].slice(start, part_rows.min(rows - start));
            let order = Sorter::new()
                .sort(&parqtune_compare::Keys::from_batches(std::slice::from_ref(&part), &by)?);
            Ok(take_record_batch(&part, &UInt32Array::from(order))?)
        };
        Ok(Runs { inputs: (0..rows).step_by(part_rows).map(sorted).collect::<Result<_>>()?, by })
    }
}

/// A file's row groups and a predicate.
struct Query {
    file: ParquetFile,
    predicate: Predicate,
    filter: Filter,
}

impl Fixture for Query {
    fn rows(&self) -> usize {
        self.file.footer().metadata().num_row_groups()
    }

    fn inputs(&self) -> Result<Inputs> {
        let statistics = ("statistics".to_owned(), sha256([format!("{:?}", self.summaries())]));
        Ok([statistics, ("predicate".to_owned(), sha256([self.predicate.to_string()]))].into())
    }
}

impl Query {
    fn summaries(&self) -> Vec<Vec<Summary<'_>>> {
        let footer = self.file.footer();
        let leaves: Vec<_> =
            self.filter.columns().iter().map(|column| footer.leaf(&column.path)).collect();
        let row_group = |group| {
            leaves
                .iter()
                .map(|leaf| leaf.as_ref().map_or(Summary::UNKNOWN, |leaf| leaf.summary(group)))
                .collect()
        };
        footer.metadata().row_groups().iter().map(row_group).collect()
    }
}

fn sorts(keys: &'static SortKeys, sql: &str) -> Vec<Workload> {
    let all_rows = keys.file.footer().row_count() as usize;
    fn sized<F: Fixture>(workload: Workload<F>, all_rows: usize) -> Workload {
        let (default, more) = ([all_rows.min(MILLION)], [all_rows]);
        workload
            .sizes(&default, &more)
            .quick(all_rows.min(MILLION / 10))
            .counted(&[all_rows.min(16_384)])
            .done()
    }
    let tables = |name: &str, about: String| {
        Workload::new(format!("input/{name}"), about, |rows, _| keys.tables(rows))
    };
    let compare = tables(
        "compare",
        format!("The standard library's stable sort by {sql}, on each comparator."),
    );
    let sort = sort::with_before(tables("sort", format!("Sort the file's first rows by {sql}.")));
    let merge = Workload::new(
        "input/merge",
        format!("Merge 16 parts of the file, each sorted by {sql}."),
        |rows, _| keys.runs(rows),
    );
    let cache = Workload::new(
        "input/cache",
        "Cache the first key column in batches of 8,192 rows.",
        |rows, _| Decoded::new(keys.tables(rows)?.batches[0].column(0).clone(), merge::BATCH_ROWS),
    );
    vec![
        sized(with_comparators(compare, Comparator::Abbreviated), all_rows),
        sized(sort::with_row_format(sort::with_kernels(sort)), all_rows),
        sized(merge::with_after(merge::with_before(merge)), all_rows),
        sized(cache::with_scans(cache), all_rows),
    ]
}

fn pruning(file: ParquetFile, sql: &str) -> Result<Workload> {
    let predicate: Predicate = sql.parse()?;
    let filter = Filter::bind(&predicate, file.schema())?;
    let count = file.footer().metadata().num_row_groups();
    let kept = file.footer().prune_row_groups(&filter).kept().count_set_bits();
    let about = format!("Prune the file's row groups by {sql}, which keeps {kept} of {count}.");
    let build = move |_, _| {
        Ok(Query { file: file.clone(), predicate: predicate.clone(), filter: filter.clone() })
    };
    let workload = Workload::new("input/prune", about, build)
        .prepared("before", Role::Before, |query| Ok(prune::walk(&query.filter, query.summaries())))
        .prepared("after", Role::After, move |Query { file, filter, .. }| {
            let bounds: Vec<_> = filter
                .columns()
                .iter()
                .map(|column| file.footer().row_group_bounds(column))
                .collect();
            Ok(move || anyhow::Ok(filter.prune_node(filter.root(), &bounds, count)?))
        });
    Ok(workload.sizes(&[count], &[]).quick(count).counted(&[count]).done())
}

pub(super) fn workloads(path: &Path, settings: &Settings) -> Result<Vec<Workload>> {
    let file = ParquetFile::open(path)?;
    ensure!(file.footer().row_count() > 0, "{} has no rows to measure", path.display());
    let mut all = Vec::new();
    if let Some(sql) = &settings.sort {
        all = sorts(Box::leak(Box::new(SortKeys::new(file.clone(), sql)?)), sql);
    }
    all.extend(settings.predicate.as_ref().map(|sql| pruning(file, sql)).transpose()?);
    Ok(all)
}
