//! Whole rewrites from files to a file, beside DuckDB, Polars and DataFusion.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use arrow_row::{RowConverter, SortField};
use parqtune_dataset::find;
use parqtune_digest::{Digester, RowOrder};
use parqtune_measure::process::Usage;
use parqtune_measure::protocol::Settings;
use parqtune_measure::{Inputs, Output, Role, sha256};
use parqtune_prune::ColumnName;
use parqtune_rewrite::{Keep, Layout, Options, Order, Rewrite};
use parqtune_scan::Scan;
use parqtune_sort::{Keys, first_unsorted_row};
use parqtune_verify::{Threads, compare};
use serde_json::json;

use crate::driver::{Elsewhere, drive, engines};
use crate::fixtures::files::Table;
use crate::fixtures::shapes::{self, Shape};
use crate::harness::{
    Checked, Context, Fixture, Outcome, Workload, hash_files, time_once, warm_if_short,
};

/// The rows of the files that are counted.
pub(super) const COUNTED_ROWS: usize = 50_000;

pub(super) const LINEITEM_KEYS: &str = "l_shipdate, l_partkey";

#[derive(Clone, Copy)]
enum Source {
    Table(Table),
    Shape(Shape),
    /// Lineitem in this many files, each sorted by the task's keys if it has any.
    Pieces(usize),
}

#[derive(Clone, Copy)]
struct Task {
    source: Source,
    /// Empty if the order stays.
    keys: &'static str,
    codec: &'static str,
    memory_mib: Option<u64>,
    /// Whether the keys make a Z-order, and duplicates are dropped.
    is_curve: bool,
}

struct Case {
    task: Task,
    path: PathBuf,
    rows: usize,
    context: &'static Context,
}

impl Fixture for Case {
    fn rows(&self) -> usize {
        self.rows
    }

    fn inputs(&self) -> Result<Inputs> {
        let Task { keys, codec, memory_mib, .. } = self.task;
        let mut inputs = hash_files(&[&self.path])?;
        inputs.insert("task".into(), sha256([keys, codec, &format!("{memory_mib:?}")]));
        Ok(inputs)
    }
}

impl Case {
    fn new(task: Task, rows: usize, context: &'static Context) -> Result<Self> {
        let path = match task.source {
            Source::Table(table) => table.file(rows, &context.settings)?,
            Source::Shape(shape) => shape.file(rows, &context.settings)?,
            Source::Pieces(count) => shapes::pieces(rows, count, task.keys, &context.settings)?,
        };
        Ok(Self { task, path, rows, context })
    }

    fn out(&self) -> PathBuf {
        self.context.folder.join("out.parquet")
    }

    /// Returns the seconds that the final sync took.
    fn rewrite(&self) -> Result<f64> {
        let Task { keys, codec, memory_mib, .. } = self.task;
        let layout = Layout {
            order: match keys {
                "" => Order::Unchanged,
                _ if self.task.is_curve => Order::ZOrder(ColumnName::parse_list(keys)?),
                _ => keys.parse()?,
            },
            compression: Some(codec.parse().map_err(anyhow::Error::msg)?),
            ..Layout::default()
        };
        let (threads, memory_bytes) =
            (self.context.settings.threads, Some(memory_mib.unwrap_or(8192) << 20));
        let options = Options {
            layout,
            dedup: self.task.is_curve.then_some(Keep::Last),
            memory_bytes,
            // How often it runs depends on the clock, which no count may.
            trim_heap: (self.rows != COUNTED_ROWS).then_some(|| mimalloc::collect(true)),
            threads,
            overwrite: true,
            ..Options::default()
        };
        Ok(Rewrite::plan(&[&self.path], self.out(), options)?.run()?.sync_seconds)
    }

    fn in_engine(&self, engine: &str) -> Result<Checked> {
        let Task { keys, codec, memory_mib, source, .. } = self.task;
        let job = json!({
            "action": "rewrite", "engine": engine, "path": self.path, "out": self.out(), "order": Vec::from_iter(keys.split_terminator(", ")),
            "codec": codec, "memory_mib": memory_mib, "is_presorted": matches!(source, Source::Pieces(_)),
        });
        let usage = drive(job, &self.context.settings)?;
        Ok(Checked { usage: Some(usage), output: self.check_output(engine, || self.output())? })
    }

    /// Returns the result of `check`, or of an earlier sample of `writer` whose file had the same
    /// SHA-256. Decoding and digesting a file takes longer than writing it.
    fn check_output(&self, writer: &str, check: impl FnOnce() -> Result<Output>) -> Result<Output> {
        let Some(directory) = &self.context.settings.digest_cache else {
            return check();
        };
        let case = format!("{writer} {:?} {} {}", self.path, self.task.keys, self.task.is_curve);
        let path = directory.join(sha256(hash_files(&[&self.out()])?.into_values().chain([case])));
        if path.exists() {
            return Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        }
        let output = check()?;
        parqtune_measure::write_atomically(&path, serde_json::to_vec(&output)?)?;
        Ok(output)
    }

    fn output(&self) -> Result<Output> {
        let Task { keys, is_curve, .. } = self.task;
        sorted_output(&self.out(), if is_curve { "" } else { keys })
    }

    /// Whether our output has the input's rows or, without duplicates, one for each of its keys.
    fn keeps_rows(&self, output: &Output) -> Result<bool> {
        if self.task.is_curve {
            let options = parqtune_scan::Options {
                select: Some(ColumnName::parse_list(self.task.keys)?),
                ..Default::default()
            };
            let scan = Scan::plan(&[&self.path], options)?;
            let fields = scan
                .schema()
                .fields()
                .iter()
                .map(|field| SortField::new(field.data_type().clone()));
            let (converter, mut distinct) = (RowConverter::new(fields.collect())?, HashSet::new());
            for batch in scan.batches() {
                distinct.extend(
                    converter
                        .convert_columns(batch?.columns())?
                        .iter()
                        .map(|row| row.data().to_vec()),
                );
            }
            return Ok(distinct.len() as u64 == output.digest.table.row_count);
        }
        let (input, written) = (find(&[&self.path])?, find(&[self.out()])?);
        Ok(compare(&input, &written, RowOrder::Ignored, Threads::Pool)?.rows.is_empty())
    }
}

/// What the file at `path` holds. The peers' sorts are not stable, so rows count in any order, and
/// `keys` that are out of order fail the run.
pub(super) fn sorted_output(path: &Path, keys: &str) -> Result<Output> {
    let scan = Scan::plan(&[path], parqtune_scan::Options::default())?;
    let mut by = Vec::new();
    for (name, order) in
        if keys.is_empty() { Vec::new() } else { ColumnName::parse_sort_keys(keys)? }
    {
        by.push((name.resolve(scan.schema())?[0].0, order));
    }
    let mut digester =
        Digester::new(parqtune_digest::Options { order: RowOrder::Ignored, ..Default::default() });
    let (mut failed_chunks, mut last) = (0, None);
    for batch in scan.batches() {
        let batch = batch?;
        digester.update(&batch)?;
        if !by.is_empty() {
            let joined: Vec<_> = last
                .replace(batch.slice(batch.num_rows() - 1, 1))
                .into_iter()
                .chain([batch])
                .collect();
            failed_chunks +=
                u64::from(first_unsorted_row(&Keys::from_batches(&joined, &by)?).is_some());
        }
    }
    let output_bytes = path.metadata()?.len();
    Ok(Output {
        digest: digester.finish(),
        output_bytes,
        output_files: 1,
        failed_chunks,
        ..Output::default()
    })
}

/// Our rewrite. As a command does, it runs once in a fresh process, so it pays for its memory.
struct Ours(&'static Case);

impl Outcome<Case> for Ours {
    fn drain(self) -> Result<()> {
        self.0.rewrite().map(drop)
    }

    /// The peers do not sync, so that time is reported apart.
    fn check(self, case: &Case) -> Result<Checked> {
        let timed = || {
            let (sync_seconds, usage) = time_once(|| case.rewrite())?;
            Ok(Usage {
                wall_seconds: usage.wall_seconds - sync_seconds,
                sync_seconds: Some(sync_seconds),
                ..usage
            })
        };
        let usage = warm_if_short(&case.out(), timed)?;
        let output = case.check_output("parqtune", || {
            let mut output = case.output()?;
            output.failed_chunks += u64::from(!case.keeps_rows(&output)?);
            Ok(output)
        })?;
        Ok(Checked { usage: Some(usage), output })
    }
}

pub(super) fn workloads(settings: &Settings) -> Vec<Workload> {
    let declare = |name: &str, what: &str, task: Task, rows: usize, peers: &[&'static str]| {
        let order = if task.keys.is_empty() { String::new() } else { format!(" by {}", task.keys) };
        let limit = task.memory_mib.map(|mib| format!(", within {mib} MiB")).unwrap_or_default();
        let about = format!("{what}{order}, into one file with {}{limit}.", task.codec);
        let mut workload = Workload::new(format!("rewrite/{name}"), about, move |rows, context| {
            Case::new(task, rows, context)
        })
        .sizes(&[rows], &[])
        .whole_file()
        .variant("after", Role::After, Ours);
        for &engine in peers {
            workload = workload
                .variant(engine, Role::Peer, move |case| Elsewhere(move || case.in_engine(engine)));
        }
        workload
    };
    let task =
        |source, keys| Task { source, keys, codec: "snappy", memory_mib: None, is_curve: false };
    let (peers, lineitem_rows, mut all) =
        (engines(settings), Table::Lineitem.usual_rows(), Vec::new());
    for (table, keys) in [
        (Table::Lineitem, LINEITEM_KEYS),
        (Table::Events, "user_id, ts"),
        (Table::Narrow, "device, ts"),
    ] {
        for (name, codec, counted) in
            [("snappy", "snappy", &[COUNTED_ROWS][..]), ("zstd", "zstd:1", &[])]
        {
            let (name, what) =
                (format!("sort/{}/{name}", table.name()), format!("Sort {}", table.name()));
            let task = Task { codec, ..task(Source::Table(table), keys) };
            all.push(declare(&name, &what, task, table.usual_rows(), peers).counted(counted));
        }
    }
    let shapes = [
        ("string-key", "Sort events", task(Source::Table(Table::Events), "url, ts"), 2_000_000),
        ("wide", "Sort 200 columns", task(Source::Shape(Shape::Wide), "c0"), 250_000),
        ("nested", "Sort lists and structs", task(Source::Shape(Shape::Nested), "id"), 2_000_000),
        (
            "sparse",
            "Sort columns that are 95% null",
            task(Source::Shape(Shape::Sparse), "c1, c0"),
            3_000_000,
        ),
        (
            "100kB",
            "Sort a little of lineitem",
            task(Source::Table(Table::Lineitem), LINEITEM_KEYS),
            1800,
        ),
    ];
    for (name, what, task, rows) in shapes {
        let counted = if name == "nested" { &[COUNTED_ROWS][..] } else { &[] };
        all.push(declare(&format!("shape/{name}"), what, task, rows, peers).counted(counted));
    }
    let limited =
        |mib| Task { memory_mib: Some(mib), ..task(Source::Table(Table::Lineitem), LINEITEM_KEYS) };
    let curve = Task { is_curve: true, ..task(Source::Table(Table::Events), "user_id, country") };
    all.extend([
        declare(
            "zorder",
            "Z-order events and drop duplicates",
            curve,
            Table::Events.usual_rows(),
            &[],
        )
        .counted(&[COUNTED_ROWS]),
        declare("copy", "Copy lineitem", task(Source::Table(Table::Lineitem), ""), 0, &[])
            .sizes(&[], &[])
            .counted(&[COUNTED_ROWS]),
        declare(
            "merge",
            "Merge 16 sorted files of lineitem",
            task(Source::Pieces(16), LINEITEM_KEYS),
            lineitem_rows,
            peers,
        )
        .counted(&[COUNTED_ROWS]),
        declare(
            "compact",
            "Join 1,000 files of lineitem",
            task(Source::Pieces(1000), ""),
            lineitem_rows,
            peers,
        ),
        declare(
            "limit/256MiB",
            "Sort lineitem",
            limited(256),
            lineitem_rows,
            &peers[..peers.len().min(1)],
        ),
        declare(
            "limit/skewed",
            "Sort rows of which a twentieth have 10 kB and the lowest keys",
            Task { memory_mib: Some(128), ..task(Source::Shape(Shape::Skewed), "id") },
            400_000,
            &[],
        ),
        declare("limit/1GiB", "Sort lineitem", limited(1024), lineitem_rows, &[])
            .sizes(&[lineitem_rows], &[59_986_052]),
        declare("limit/16MiB", "Sort lineitem", limited(16), 0, &[])
            .sizes(&[], &[])
            .counted(&[COUNTED_ROWS]),
    ]);
    all.into_iter().map(Workload::done).collect()
}
