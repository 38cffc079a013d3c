//! Sort to indices, beside Arrow's kernel and Arrow's row format.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{
    ArrayRef, Decimal128Array, Float64Array, Int32Array, Int64Array, RecordBatch, UInt32Array,
};
use arrow_ord::sort::SortColumn;
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, SortOptions};
use arrow_select::take::take_record_batch;
use fastrand::Rng;
use parqtune_compare::{KeyOrder, Keys};
use parqtune_measure::{Inputs, Role};
use parqtune_sort::{Sorter, Threads};

use super::MILLION;
use crate::before::tagged::TaggedRows;
use crate::fixtures::keys::{self, Shape, i64s, scattered, strings, zipf};
use crate::harness::{Checked, Fixture, Outcome, Workload, hash_batches, ordered_output};

/// A branch predictor learns a small input that is sorted again and again, so small sizes sort
/// different inputs in turn, of this many rows together.
pub(super) const MIN_ROWS_PER_RUN: usize = 1 << 15;

/// Tables whose columns are all keys. One run sorts each.
pub struct Tables {
    /// The tables.
    pub batches: Vec<RecordBatch>,
    /// Each table's columns, as Arrow's kernel takes them.
    pub columns: Vec<Vec<SortColumn>>,
    /// The same keys, as our crates take them.
    pub by: Vec<(usize, KeyOrder)>,
    /// How many rows are wanted of each.
    pub limit: Option<usize>,
}

impl Tables {
    pub(super) fn new(batches: Vec<RecordBatch>, options: &[SortOptions]) -> Self {
        let column = |(values, options): (&ArrayRef, &SortOptions)| SortColumn {
            values: values.clone(),
            options: Some(*options),
        };
        let columns = batches
            .iter()
            .map(|batch| batch.columns().iter().zip(options).map(column).collect())
            .collect();
        Self {
            batches,
            columns,
            by: options.iter().map(|&options| options.into()).enumerate().collect(),
            limit: None,
        }
    }

    pub(super) fn ascending(batches: Vec<RecordBatch>) -> Self {
        let options = vec![SortOptions::default().nulls_last(); batches[0].num_columns()];
        Self::new(batches, &options)
    }

    pub(super) fn generate(shape: Shape, rows: usize) -> Result<Self> {
        let rng = &mut Rng::with_seed(rows as u64);
        let table = |_| {
            let named = shape(rng, rows)
                .into_iter()
                .enumerate()
                .map(|(at, array)| (format!("key{at}"), array, true));
            RecordBatch::try_from_iter_with_nullable(named)
        };
        Ok(Self::ascending(
            (0..(MIN_ROWS_PER_RUN / rows).max(1)).map(table).collect::<Result<_, _>>()?,
        ))
    }

    /// Sorts each table with `sort`, which is given the table's index.
    pub fn each(
        &self,
        sort: impl FnMut(usize) -> Result<UInt32Array>,
    ) -> Orders<impl Iterator<Item = Result<UInt32Array>>> {
        Orders((0..self.batches.len()).map(sort))
    }

    pub(super) fn keys(&self, table: usize) -> Result<Keys> {
        Ok(Keys::from_batches(&self.batches[table..=table], &self.by)?)
    }
}

impl Fixture for Tables {
    fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn inputs(&self) -> Result<Inputs> {
        Ok([("keys".to_owned(), hash_batches(&self.batches))].into())
    }
}

/// The row order of each table.
pub struct Orders<I>(I);

impl<I: Iterator<Item = Result<UInt32Array>>> Outcome<Tables> for Orders<I> {
    fn drain(mut self) -> Result<()> {
        self.0.try_for_each(|order| std::hint::black_box(order).map(drop))
    }

    /// Digests the sorted keys and not the indices, because Arrow's sort is unstable.
    fn check(self, tables: &Tables) -> Result<Checked> {
        let orders = self.0.collect::<Result<Vec<_>>>()?;
        let parts = orders.iter().zip(&tables.batches).flat_map(|(order, batch)| {
            (0..order.len()).step_by(8192).map(move |at| {
                take_record_batch(batch, &order.slice(at, 8192.min(order.len() - at)))
            })
        });
        let mut output = ordered_output(parts)?;
        for (order, batch) in orders.iter().zip(&tables.batches) {
            let mut is_seen = vec![false; batch.num_rows()];
            let repeats_a_row = order
                .values()
                .iter()
                .any(|&row| std::mem::replace(&mut is_seen[row as usize], true));
            output.failed_chunks += u64::from(repeats_a_row);
        }
        Ok(output.into())
    }
}

/// The standard library's stable sort of the row numbers below `row_count`.
#[inline(always)]
pub(super) fn sort_by(
    row_count: usize,
    compare: impl Fn(usize, usize) -> std::cmp::Ordering,
) -> UInt32Array {
    let mut order: Vec<u32> = (0..row_count as u32).collect();
    order.sort_by(|&a, &b| compare(a as usize, b as usize));
    order.into()
}

pub(super) fn with_before(workload: Workload<Tables>) -> Workload<Tables> {
    let prepare = |tables: &'static Tables| {
        let rows = &*Box::leak(Box::new(TaggedRows::new(&tables.batches, &tables.by)?));
        let sort = move |at: usize| {
            Ok(sort_by(tables.batches[at].num_rows(), |a, b| rows.compare((at, a), (at, b))))
        };
        Ok(move || tables.each(sort))
    };
    workload.prepared("before", Role::Before, prepare).up_to(MILLION)
}

/// Our entry point and Arrow's kernel, which have the same signature.
pub(super) fn with_kernels(workload: Workload<Tables>) -> Workload<Tables> {
    workload
        .variant("after", Role::After, |t| {
            t.each(|at| Ok(parqtune_sort::lexsort_to_indices(&t.columns[at], t.limit)?))
        })
        .variant("arrow", Role::Peer, |t| {
            t.each(|at| Ok(arrow_ord::sort::lexsort_to_indices(&t.columns[at], t.limit)?))
        })
}

/// Arrow's row format and a sort of the rows, which is its faster way for several or long keys.
pub(super) fn with_row_format(workload: Workload<Tables>) -> Workload<Tables> {
    let sort = |columns: &[SortColumn]| {
        let field = |key: &SortColumn| {
            SortField::new_with_options(
                key.values.data_type().clone(),
                key.options.unwrap_or_default(),
            )
        };
        let arrays: Vec<_> = columns.iter().map(|key| key.values.clone()).collect();
        let rows =
            RowConverter::new(columns.iter().map(field).collect())?.convert_columns(&arrays)?;
        let mut numbered: Vec<_> = rows.iter().map(|row| row.data()).zip(0u32..).collect();
        numbered.sort_unstable_by_key(|&(row, _)| row);
        Ok(UInt32Array::from_iter_values(numbered.into_iter().map(|(_, index)| index)))
    };
    workload.variant("arrow-row", Role::Peer, move |tables| {
        tables.each(move |at| sort(&tables.columns[at]))
    })
}

fn sort(name: &str, about: &str, shape: Shape) -> Workload<Tables> {
    let workload = Workload::new(
        format!("sort/{name}"),
        format!("Sort to indices: {about}."),
        move |rows, _| Tables::generate(shape, rows),
    );
    with_kernels(workload).sizes(&[8192, MILLION], &[]).counted(&[8192])
}

/// A shape that has no target but to keep up with the peer. Only `--all` runs its large size.
fn other(name: &str, about: &str, shape: Shape) -> Workload<Tables> {
    sort(name, about, shape).sizes(&[8192], &[100, MILLION])
}

pub(super) fn workloads() -> Vec<Workload> {
    let large = [8 * MILLION];
    let one_key = |workload: Workload<Tables>| workload.sizes(&[8192, MILLION], &large);
    let top = Workload::new("sort/top-100", "The first 100 rows by a random i64.", |rows, _| {
        Ok(Tables { limit: Some(100), ..Tables::generate(keys::random_i64, rows)? })
    });
    let all = [
        with_before(sort("i64/random", "any i64", keys::random_i64))
            .sizes(&[16, 1000, 8192, MILLION], &[100, 8 * MILLION])
            .counted(&[8192, 200_000])
            .quick(MILLION),
        one_key(sort("time-ns", "nanoseconds of a day", keys::times)).quick(8192),
        one_key(sort("i32/random", "any i32", |rng, len| {
            vec![Arc::new(Int32Array::from_iter_values((0..len).map(|_| rng.i32(..))))]
        })),
        with_before(with_row_format(sort(
            "uuid/nearly-sorted",
            "16-byte keys, sorted but for 10 swaps",
            keys::nearly_sorted_uuids,
        )))
        .sizes(&[10_000], &[MILLION])
        .counted(&[10_000])
        .quick(10_000),
        with_row_format(sort("uuid/random", "16-byte keys", keys::uuids)),
        with_row_format(sort("strings/hex", "32 hexadecimal digits", keys::hex_strings))
            .sizes(&[8192], &[16, 100, MILLION]),
        with_row_format(sort("strings/urls", "URLs of one site", keys::urls))
            .sizes(&[8192], &[100, MILLION])
            .quick(8192),
        with_row_format(sort(
            "keys/three-integers",
            "integers with 32, 2,500 and 1M distinct values",
            keys::three_integers,
        ))
        .sizes(&[8192, MILLION], &[16, 100])
        .quick(8192),
        with_row_format(sort(
            "keys/label-i64",
            "a string with 32 distinct values, then any i64",
            keys::label_then_i64,
        ))
        .sizes(&[8192], &[100, MILLION]),
        with_row_format(sort(
            "keys/three-wide",
            "three full-range i64, the first with 8 distinct values",
            |rng, len| {
                vec![
                    i64s(len, |_| scattered(rng.usize(..8))),
                    i64s(len, |_| rng.i64(..)),
                    i64s(len, |_| rng.i64(..)),
                ]
            },
        ))
        .sizes(&[8192], &[MILLION]),
        with_kernels(top).sizes(&[MILLION], &large).counted(&[200_000]),
        other("i64/sorted", "ascending i64", |_, len| vec![i64s(len, |row| 7 * row as i64)]),
        other("i64/reversed", "descending i64", |_, len| vec![i64s(len, |row| -7 * row as i64)]),
        other("i64/nearly-sorted", "ascending i64, 2% of them random", |rng, len| {
            vec![i64s(
                len,
                |row| if rng.u8(..50) == 0 { rng.i64(0..len as i64) } else { row as i64 },
            )]
        }),
        other("i64/all-equal", "one i64", |_, len| vec![i64s(len, |_| 42)]),
        other("i64/few-distinct", "32 full-range i64", |rng, len| {
            vec![i64s(len, |_| scattered(rng.usize(..32)))]
        }),
        other("i64/zipf", "Zipf ranks up to a billion", |rng, len| {
            vec![i64s(len, |_| zipf(rng, 1_000_000_000) as i64)]
        }),
        other("i64/outliers", "a narrow cluster, and 1% full-range outliers", |rng, len| {
            vec![i64s(len, |_| {
                if rng.u8(..100) == 0 { rng.i64(..) } else { rng.i64(5_000_000..6_000_000) }
            })]
        }),
        other("i64/half-null", "any i64, half of them null", |rng, len| {
            vec![Arc::new(
                (0..len).map(|_| rng.bool().then(|| rng.i64(..))).collect::<Int64Array>(),
            )]
        }),
        other("f64", "bell-shaped floats around zero", |rng, len| {
            vec![Arc::new(Float64Array::from_iter_values(
                (0..len).map(|_| rng.f64() + rng.f64() - rng.f64() - rng.f64()),
            ))]
        }),
        other("decimal", "128-bit decimals of either sign", |rng, len| {
            vec![Arc::new(Decimal128Array::from_iter_values(
                (0..len).map(|_| rng.i128(-1_000_000_000..1_000_000_000)),
            ))]
        }),
        other("strings/dictionary", "a dictionary of 1,000 strings", keys::dictionary),
        with_row_format(other(
            "strings/long-prefix",
            "strings that share 200 bytes",
            |rng, len| vec![strings(len, |_| format!("{:x>200}{:016x}", "", rng.u64(..)))],
        )),
        with_row_format(other("strings/views", "URLs as string views", |rng, len| {
            vec![
                arrow_cast::cast(&keys::urls(rng, len)[0], &DataType::Utf8View)
                    .expect("strings have views"),
            ]
        })),
    ];
    all.map(Workload::done).into()
}

pub(super) fn on_threads() -> Workload {
    let on = |threads| {
        move |tables: &'static Tables| {
            tables.each(move |at| {
                Ok(Sorter::new().with_threads(threads).sort(&tables.keys(at)?).into())
            })
        }
    };
    Workload::new("sort/threads", "Sort any i64 on all threads, beside our own one.", |rows, _| {
        Tables::generate(keys::random_i64, rows)
    })
    .sizes(&[8 * MILLION], &[])
    .quick(MILLION)
    .variant("after", Role::After, on(Threads::Pool))
    .variant("one-thread", Role::Context, on(Threads::One))
    .done()
}
