//! Filtered scans into Arrow, beside DuckDB, Polars, DataFusion and the `parquet` crate.

mod engines;
mod row_filter;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;
use parqtune_dataset::ParquetFile;
use parqtune_digest::{Options as DigestOptions, RowOrder, digest};
use parqtune_measure::protocol::Settings;
use parqtune_measure::{Inputs, Output, Role, sha256};
use parqtune_pages::{Chunk, Page};
use parqtune_prune::{ColumnName, Filter};
use parqtune_scan::{Options, PageCache, Scan, Stats};
use rayon::prelude::*;

use self::row_filter::Decoder;
use crate::before::cache::{Cleanup, MapCache};
use crate::driver::Elsewhere;
use crate::fixtures::files::{Table, copy_by};
use crate::harness::{Checked, Context, Fixture, Outcome, Workload, hash_files};

/// The rows of the files that are counted.
const COUNTED_ROWS: usize = 200_000;

#[derive(Clone, Copy)]
struct Query {
    name: &'static str,
    table: Table,
    select: &'static str,
    predicate: &'static str,
}

const fn query(
    name: &'static str,
    table: Table,
    select: &'static str,
    predicate: &'static str,
) -> Query {
    Query { name, table, select, predicate }
}

const Q6: &str = "l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01' \
                  and l_discount between 0.05 and 0.07 and l_quantity < 24";

const QUERIES: [Query; 8] = [
    query("orderkey", Table::Lineitem, "*", "l_orderkey = 3000001"),
    query("q6", Table::Lineitem, "l_extendedprice, l_discount", Q6),
    query("partkey", Table::Lineitem, "*", "l_partkey = 77777"),
    query(
        "shipmode",
        Table::Lineitem,
        "l_orderkey, l_shipmode",
        "l_shipmode in ('MAIL', 'SHIP') and l_returnflag = 'R'",
    ),
    query("user", Table::Events, "*", "user_id = 4242"),
    query("country", Table::Events, "ts, url", "country = 'C017' and status = 500"),
    query(
        "comment",
        Table::Lineitem,
        "l_orderkey, l_comment",
        "l_comment like '%special%requests%'",
    ),
    query("dense", Table::Lineitem, "*", "l_quantity > 5"),
];

/// A query and the file that it runs on.
struct Case {
    query: Query,
    path: PathBuf,
    rows: usize,
    context: &'static Context,
}

impl Fixture for Case {
    fn rows(&self) -> usize {
        self.rows
    }

    fn inputs(&self) -> Result<Inputs> {
        let mut inputs = hash_files(&[&self.path])?;
        inputs.insert("query".into(), sha256([self.query.select, self.query.predicate]));
        Ok(inputs)
    }
}

impl Case {
    fn options(&self) -> Result<Options> {
        Ok(Options {
            select: Some(self.query.select)
                .filter(|list| *list != "*")
                .map(ColumnName::parse_list)
                .transpose()?,
            predicate: Some(self.query.predicate.parse()?),
            threads: self.context.settings.threads,
            ..Options::default()
        })
    }

    fn scan(&self, adjust: fn(&mut Options)) -> Result<Rows> {
        let mut options = self.options()?;
        adjust(&mut options);
        let scan = Scan::plan(&[&self.path], options)?;
        Ok(Rows(scan.batches().collect::<Result<_, _>>()?, Some(scan.stats())))
    }

    /// Runs `work` on each row group, on the run's threads.
    fn by_row_group<T: Send>(
        &self,
        groups: Vec<usize>,
        work: impl Fn(usize) -> Result<T> + Sync + Send,
    ) -> Result<Vec<T>> {
        match self.context.settings.threads {
            1 => groups.into_iter().map(work).collect(),
            _ => groups.into_par_iter().with_max_len(1).map(work).collect(),
        }
    }

    /// Reads and decompresses every page of the named columns, and decodes nothing.
    fn floor(&self) -> Result<Rows> {
        let (file, options) = (ParquetFile::open(&self.path)?, self.options()?);
        let filter =
            Filter::bind(options.predicate.as_ref().expect("every query has one"), file.schema())?;
        let mut leaves: std::collections::BTreeSet<_> =
            filter.columns().iter().map(|column| column.path[0]).collect();
        for name in options.select.iter().flatten() {
            leaves.insert(name.resolve(file.schema())?[0].0);
        }
        self.by_row_group((0..file.footer().metadata().num_row_groups()).collect(), |group| {
            for &leaf in &leaves {
                let mut chunk = Chunk::new(
                    file.source(),
                    file.footer().metadata().row_group(group).column(leaf),
                )?;
                chunk.dictionary()?;
                while let Some(page) = chunk.next_page()? {
                    std::hint::black_box(chunk.decompress(&page)?);
                }
            }
            Ok(())
        })?;
        Ok(Rows(Vec::new(), None))
    }
}

/// A scan's whole result, held as the engines hold theirs.
struct Rows(Vec<RecordBatch>, Option<Stats>);

impl Outcome<Case> for Rows {
    /// DataFusion returns its partitions in any order, so order does not count here.
    fn check(self, _: &Case) -> Result<Checked> {
        let digest = digest(
            self.0,
            &DigestOptions { order: RowOrder::Ignored, ..DigestOptions::default() },
        )?;
        let mut output = Output { digest, ..Output::default() };
        if let Some(stats) = self.1 {
            let counters = [
                ("requests", stats.requests),
                ("bytes_read", stats.bytes_read),
                ("pages_decompressed", stats.pages_decompressed),
            ];
            output.counters = counters.map(|(name, count)| (name.to_owned(), count)).into();
            output.failed_chunks = stats.pages_decompressed_again + stats.pages_left_in_cache;
        }
        Ok(output.into())
    }
}

/// The cleanup that removes again from page 0 at every consume.
struct Rescanning(MapCache<Arc<Page>>);

impl PageCache for Rescanning {
    fn insert(&mut self, column: usize, number: usize, page: Arc<Page>) {
        let bytes = page.size_bytes;
        self.0.insert(column, number, page, bytes);
    }

    fn get(&self, column: usize, number: usize) -> Option<Arc<Page>> {
        self.0.get(column, number)
    }

    fn consume(&mut self, column: usize, number: usize) {
        self.0.consume(column, number, &mut 0);
    }

    /// The map is dropped whole.
    fn finish(self: Box<Self>) -> usize {
        0
    }
}

/// `writer` is an engine that writes the file again, or `None` for the `parquet` crate's own.
fn ours(family: String, query: Query, writer: Option<&'static str>) -> Workload<Case> {
    let by = writer.unwrap_or("the parquet crate");
    let about = format!(
        "select {} from {} where {}, on a file by {by}.",
        query.select,
        query.table.name(),
        query.predicate
    );
    let build = move |rows, context: &'static Context| {
        let original = query.table.file(rows, &context.settings)?;
        let path = writer
            .map_or(Ok(original.clone()), |writer| copy_by(writer, &original, &context.settings))?;
        Ok(Case { query, path, rows, context })
    };
    Workload::new(family, about, build)
        .sizes(&[query.table.usual_rows()], &[])
        .whole_file()
        .variant("after", Role::After, |case| case.scan(|_| {}))
}

pub(super) fn workloads(settings: &Settings) -> Vec<Workload> {
    let peers = crate::driver::engines(settings);
    let mut all = Vec::new();
    for writer in [None, Some("duckdb"), Some("polars"), Some("pyarrow")]
        .into_iter()
        .filter(|writer| writer.is_none() || !peers.is_empty())
    {
        for query in QUERIES {
            let mut workload = ours(
                format!("scan/by-{}/{}", writer.unwrap_or("arrow-rs"), query.name),
                query,
                writer,
            )
            .counted(if writer.is_none() { &[COUNTED_ROWS] } else { &[] })
            .quick((writer.is_none() && query.name == "q6").then_some(COUNTED_ROWS))
            .variant("parquet-sync", Role::Peer, |case| row_filter::scan(case, Decoder::Sync))
            .variant("parquet-indexed", Role::Peer, |case| row_filter::scan(case, Decoder::Indexed))
            .variant("parquet-push", Role::Peer, |case| row_filter::scan(case, Decoder::Push));
            for &engine in peers {
                workload = workload.variant(engine, Role::Peer, move |case| {
                    Elsewhere(move || engines::scan(engine, case))
                });
            }
            let has_floor = !matches!(query.name, "orderkey" | "dense");
            all.push(
                if has_floor {
                    workload.variant("floor", Role::Floor, Case::floor)
                } else {
                    workload
                }
                .done(),
            );
        }
    }
    let rescanning = |options: &mut Options| {
        options.cache = Some(|_| Box::new(Rescanning(MapCache::new(Cleanup::FromZero, 512 << 20))))
    };
    for query in [QUERIES[1], QUERIES[3]] {
        let workload = ours(format!("scan/cleanup/{}", query.name), query, None);
        all.push(
            workload.variant("before", Role::Before, move |case| case.scan(rescanning)).done(),
        );
    }
    for query in [QUERIES[1], QUERIES[5]] {
        let workload = ours(format!("scan/unprunable/{}", query.table.name()), query, None)
            .counted(&[COUNTED_ROWS]);
        all.push(
            workload
                .variant("no-prune", Role::Context, |case| {
                    case.scan(|options| options.no_prune = true)
                })
                .done(),
        );
    }
    all
}
