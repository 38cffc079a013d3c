//! Pruning by statistics: prepared, being prepared, and used once on Arrow arrays.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, UInt64Array};
use arrow_schema::DataType;
use fastrand::Rng;
use parqtune_measure::{Inputs, Role, sha256};
use parqtune_prune::{Bounds, Filter, Predicate, Summary, Value, Verdicts, col};

use crate::before::prune::Tree;
use crate::fixtures::keys::{i64s, strings};
use crate::harness::{Checked, Fixture, Outcome, Workload, hash_batches};

/// Each container covers about this many values of each column.
const WIDTH: i64 = 1000;

pub(super) const ROWS_PER_CONTAINER: u64 = 100_000;

/// The statistics of many containers as Arrow arrays, and a predicate.
pub struct Catalogue {
    /// The columns' minimums.
    pub mins: RecordBatch,
    /// The columns' maximums.
    pub maxes: RecordBatch,
    /// The null count of every column.
    pub null_counts: UInt64Array,
    /// The rows of each container.
    pub row_counts: UInt64Array,
    /// The predicate.
    pub predicate: Predicate,
}

/// The same, in a workload that times preparing the predicate.
pub struct Unprepared(pub Catalogue);

/// Makes a predicate for columns whose values lie below the given number.
pub(super) type Query = fn(i64) -> Predicate;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrangement {
    /// The containers are in no order, so no block of them can be answered at once.
    Shuffled,
    Sorted,
}

fn customer(value: i64) -> String {
    format!("customer#{value:09}")
}

impl Catalogue {
    pub(super) fn generate(count: usize, arrangement: Arrangement, query: Query) -> Result<Self> {
        let mut rng = Rng::with_seed(count as u64);
        let columns = ["id", "amount", "day", "customer"].map(|name| {
            let mut ranges: Vec<_> = (0..count as i64)
                .map(|at| [at * WIDTH + rng.i64(0..WIDTH / 4), (at + 1) * WIDTH])
                .collect();
            if arrangement == Arrangement::Shuffled {
                rng.shuffle(&mut ranges);
            }
            (name, ranges)
        });
        let side = |side: usize| {
            RecordBatch::try_from_iter_with_nullable(columns.iter().map(
                |(name, ranges)| match *name {
                    "customer" => (name, strings(count, |at| customer(ranges[at][side])), true),
                    _ => (name, i64s(count, |at| ranges[at][side]), true),
                },
            ))
        };
        Ok(Self {
            mins: side(0)?,
            maxes: side(1)?,
            null_counts: (0..count).map(|_| rng.u64(..3)).collect(),
            row_counts: vec![ROWS_PER_CONTAINER; count].into(),
            predicate: query(count as i64 * WIDTH),
        })
    }

    fn filter(&self) -> Result<Filter> {
        Ok(Filter::bind(&self.predicate, self.mins.schema_ref())?)
    }

    fn bounds(&self, filter: &Filter) -> Result<Vec<Bounds>> {
        let (nulls, rows) = (Some(&self.null_counts), Some(&self.row_counts));
        let of_column = |at: usize| {
            Bounds::from_arrays(self.mins.column(at), self.maxes.column(at), nulls, rows)
        };
        Ok(filter
            .columns()
            .iter()
            .map(|column| of_column(column.path[0]))
            .collect::<Result<_, _>>()?)
    }

    pub(super) fn summary(&self, column: usize, container: usize) -> Summary<'_> {
        let [min, max] =
            [&self.mins, &self.maxes].map(|side| match side.column(column).data_type() {
                DataType::Utf8 => Some(Value::Bytes(
                    side.column(column).as_string::<i32>().value(container).as_bytes(),
                )),
                _ => Some(Value::Int(
                    side.column(column).as_primitive::<Int64Type>().value(container),
                )),
            });
        Summary {
            min,
            max,
            row_count: Some(ROWS_PER_CONTAINER),
            null_count: Some(self.null_counts.value(container)),
            nan_count: None,
        }
    }
}

impl Fixture for Catalogue {
    fn rows(&self) -> usize {
        self.mins.num_rows()
    }

    fn inputs(&self) -> Result<Inputs> {
        let statistics = ("statistics".to_owned(), hash_batches([&self.mins, &self.maxes]));
        Ok([statistics, ("predicate".to_owned(), sha256([self.predicate.to_string()]))].into())
    }
}

impl Fixture for Unprepared {
    fn rows(&self) -> usize {
        1
    }

    fn inputs(&self) -> Result<Inputs> {
        self.0.inputs()
    }
}

/// Which containers must be read.
impl<F> Outcome<F> for Vec<bool> {
    fn check(self, fixture: &F) -> Result<Checked> {
        (Arc::new(BooleanArray::from(self)) as ArrayRef).check(fixture)
    }
}

impl<F> Outcome<F> for Verdicts {
    fn check(self, fixture: &F) -> Result<Checked> {
        self.kept().iter().collect::<Vec<_>>().check(fixture)
    }
}

/// Something prepared, which is checked by using it. Using it is not timed.
pub struct Prepared<U>(pub U);

impl<F, O: Outcome<F>, U: FnOnce() -> O> Outcome<F> for Prepared<U> {
    fn check(self, fixture: &F) -> Result<Checked> {
        self.0().check(fixture)
    }
}

/// Walks the tree for each row group's summaries.
pub(super) fn walk(
    filter: &Filter,
    row_groups: Vec<Vec<Summary<'static>>>,
) -> impl FnMut() -> Vec<bool> + use<> {
    let tree = Tree::new(filter.root());
    move || row_groups.iter().map(|row_group| tree.may_match(row_group)).collect()
}

fn prepared(
    name: &str,
    about: &str,
    arrangement: Arrangement,
    query: Query,
) -> Workload<Catalogue> {
    let about = format!(
        "Evaluate a prepared predicate on the prepared bounds of this many containers: {about}."
    );
    Workload::new(format!("prune/{name}"), about, move |count, _| {
        Catalogue::generate(count, arrangement, query)
    })
    .sizes(&[1024], &[32, 100_000])
    .counted(&[1024])
    .prepared("before", Role::Before, |catalogue| {
        let filter = catalogue.filter()?;
        let row_group = |at| {
            filter.columns().iter().map(|column| catalogue.summary(column.path[0], at)).collect()
        };
        Ok(walk(&filter, (0..catalogue.rows()).map(row_group).collect()))
    })
    .up_to(1024)
    .prepared("after", Role::After, |catalogue| {
        let filter = catalogue.filter()?;
        let bounds = catalogue.bounds(&filter)?;
        Ok(move || anyhow::Ok(filter.prune(&bounds)?))
    })
}

fn preparation(name: &str, query: Query) -> Workload {
    let build =
        move |count, _| Ok(Unprepared(Catalogue::generate(count, Arrangement::Shuffled, query)?));
    Workload::new(
        format!("prune/prepare/{name}"),
        format!("Prepare the predicate of prune/{name}."),
        build,
    )
    .sizes(&[1024], &[])
    .counted(&[1024])
    .variant("after", Role::After, |Unprepared(catalogue)| {
        let filter = catalogue.filter()?;
        anyhow::Ok(Prepared(move || anyhow::Ok(filter.prune(&catalogue.bounds(&filter)?)?)))
    })
    .done()
}

fn generate_values(count: u64, end: i64) -> impl Iterator<Item = i64> {
    (0..count).map(move |seed| Rng::with_seed(seed).i64(0..end))
}

const RANGE_QUERY: Query = |end| col("id").between(end / 2, end / 2 + end / 20);

/// The name, the description and the predicate of each query.
pub(super) const QUERIES: [(&str, &str, Query); 5] = [
    ("range", "an integer range", RANGE_QUERY),
    ("string-equality", "string equality", |end| col("customer").eq(customer(end / 3))),
    ("four-terms", "four terms under AND and OR", |end| {
        col("id")
            .gt(end / 4)
            .and(col("amount").lt(end / 2))
            .or(col("day").gt_eq(end - end / 10).and(col("id").lt(end / 8)))
    }),
    ("in-16", "IN with 16 values", |end| col("id").in_list(generate_values(16, end))),
    ("in-1000", "IN with 1,000 values", |end| col("id").in_list(generate_values(1000, end))),
];

pub(super) fn workloads() -> Vec<Workload> {
    let mut all = Vec::new();
    for (name, about, query) in QUERIES {
        let workload = prepared(name, about, Arrangement::Shuffled, query);
        all.push(if name == "range" {
            workload.counted(&[1024, 16_384]).quick(1024).done()
        } else {
            workload.done()
        });
    }
    all.push(
        prepared(
            "range-sorted",
            "an integer range on sorted bounds",
            Arrangement::Sorted,
            RANGE_QUERY,
        )
        .done(),
    );
    all.extend(QUERIES.map(|(name, _, query)| preparation(name, query)));
    for (name, _, query) in QUERIES.into_iter().take(3) {
        let about = format!(
            "From Arrow arrays of statistics to the bitmap for prune/{name}, with bounds that are used once."
        );
        let build = move |count, _| Catalogue::generate(count, Arrangement::Shuffled, query);
        let workload = Workload::new(format!("prune/arrays/{name}"), about, build).prepared(
            "after",
            Role::After,
            |catalogue| {
                let filter = catalogue.filter()?;
                Ok(move || anyhow::Ok(filter.prune(&catalogue.bounds(&filter)?)?))
            },
        );
        all.push(workload.sizes(&[1024], &[32, 100_000]).counted(&[1024]).done());
    }
    all
}
