//! The layout experiment: one table in five layouts, and one query in three modes.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{RecordBatch, UInt32Array};
use arrow_buffer::BooleanBuffer;
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use arrow_select::take::take_record_batch;
use fastrand::Rng;
use parqtune_dataset::{ParquetFile, Reads, chunk_range};
use parqtune_measure::protocol::Settings;
use parqtune_measure::{Inputs, Role, sha256};
use parqtune_prune::{ColumnName, Filter, Node, Predicate};
use parqtune_scan::{Options, Scan};
use parqtune_sort::{KeyOrder, Keys, Sorter};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

use crate::fixtures::files;
use crate::fixtures::keys::{i64s, strings};
use crate::harness::{Checked, Fixture, Outcome, Workload, hash_files, ordered_output};
use crate::reference_reader::read_columns;

const SEED: u64 = 9_162_026;
const ROWS: usize = 131_072;
const PAYLOAD: usize = 3;

#[derive(Clone, Copy)]
struct Layout {
    is_sorted: bool,
    group_rows: usize,
    codec: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    AllColumns,
    TwoColumns,
    NoPushdown,
}

struct Experiment {
    path: PathBuf,
    predicate: Predicate,
    threads: usize,
}

fn source() -> Result<RecordBatch> {
    let mut rng = Rng::with_seed(SEED);
    Ok(RecordBatch::try_from_iter([
        ("id", i64s(ROWS, |row| row as i64)),
        ("value", i64s(ROWS, |_| rng.i64(0..1_000_000))),
        ("bucket", strings(ROWS, |_| format!("bucket-{:02}", rng.u8(..32)))),
        ("payload", strings(ROWS, |row| sha256([format!("{SEED}:{row}")]))),
    ])?)
}

fn sorted(table: &RecordBatch, by: &[(usize, KeyOrder)]) -> Result<RecordBatch> {
    let order = Sorter::new().sort(&Keys::from_batches(std::slice::from_ref(table), by)?);
    Ok(take_record_batch(table, &UInt32Array::from(order))?)
}

const BY_ID: &[(usize, KeyOrder)] = &[(0, KeyOrder::ASCENDING)];

impl Experiment {
    fn new(name: &str, layout: Layout, settings: &Settings) -> Result<Self> {
        let (source, key) = (source()?, settings.sort.as_deref().unwrap_or("id"));
        let path = files::cached(
            &format!("layout-{name}-{}.parquet", &sha256([key])[..8]),
            settings,
            |path| {
                let table = if layout.is_sorted {
                    let key = |(name, order): (ColumnName, KeyOrder)| {
                        Ok((name.resolve(source.schema_ref())?[0].0, order))
                    };
                    sorted(
                        &source,
                        &ColumnName::parse_sort_keys(settings.sort.as_deref().unwrap_or("id"))?
                            .into_iter()
                            .map(key)
                            .collect::<Result<Vec<_>>>()?,
                    )?
                } else {
                    let mut order: Vec<u32> = (0..ROWS as u32).collect();
                    Rng::with_seed(SEED).shuffle(&mut order);
                    take_record_batch(&source, &UInt32Array::from(order))?
                };
                let properties = WriterProperties::builder()
                    .set_compression(if layout.codec == "snappy" {
                        Compression::SNAPPY
                    } else {
                        Compression::ZSTD(ZstdLevel::default())
                    })
                    .set_max_row_group_row_count(Some(layout.group_rows))
                    .set_dictionary_enabled(false)
                    .set_column_dictionary_enabled("bucket".into(), true);
                files::write(path, properties.build(), [Ok(table)].into_iter())
            },
        )?;
        let decoded =
            sorted(&read_columns(&ParquetFile::open(&path)?, &[0, 1, 2, 3], usize::MAX)?, BY_ID)?;
        ensure!(
            decoded.columns() == source.columns(),
            "the {name} file does not hold the source table"
        );
        let predicate =
            settings.predicate.as_deref().unwrap_or("id between 32000 and 33023").parse()?;
        Ok(Self { path, predicate, threads: settings.threads })
    }

    /// Reads, decodes, filters and sorts.
    fn query(&self, mode: Mode) -> Result<Answer> {
        let (mut select, reads) = (vec!["id".into(), "value".into()], Reads::logged());
        if mode == Mode::NoPushdown {
            // Filtering afterwards needs the predicate's columns too.
            let names = ["bucket", "payload"]
                .into_iter()
                .filter(|name| self.predicate.to_string().to_lowercase().contains(name));
            select.extend(names.map(ColumnName::from));
        }
        let options = Options {
            select: (mode != Mode::AllColumns).then_some(select),
            predicate: (mode != Mode::NoPushdown).then(|| self.predicate.clone()),
            threads: self.threads,
            reads: reads.clone(),
            ..Options::default()
        };
        let scan = Scan::plan(&[&self.path], options)?;
        let afterwards = (mode == Mode::NoPushdown)
            .then(|| Filter::bind(&self.predicate, scan.schema()))
            .transpose()?;
        let mut batches = Vec::new();
        for batch in scan.batches() {
            let batch = batch?;
            batches.push(match &afterwards {
                Some(filter) => {
                    filter_record_batch(&batch, &passing(filter, filter.root(), &batch)?.into())?
                        .project(&[0, 1])?
                }
                None => batch.project(&[0, 1])?,
            });
        }
        let rows =
            sorted(&concat_batches(&Arc::new(scan.schema().project(&[0, 1])?), &batches)?, BY_ID)?;
        Ok(Answer { rows, scan, reads })
    }
}

fn passing(filter: &Filter, node: &Node, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let column = |index: usize| batch.column(filter.columns()[index].path[0]);
    let all = |value| BooleanBuffer::collect_bool(batch.num_rows(), |_| value);
    Ok(match node {
        Node::Constant(value) => all(*value),
        Node::Term(term) => term.test_array(column(term.column()))?,
        Node::Columns(left, operator, right) => {
            operator.test_arrays(column(*left), column(*right))?
        }
        Node::And(parts) => parts
            .iter()
            .try_fold(all(true), |bits, part| anyhow::Ok(&bits & &passing(filter, part, batch)?))?,
        Node::Or(parts) => parts.iter().try_fold(all(false), |bits, part| {
            anyhow::Ok(&bits | &passing(filter, part, batch)?)
        })?,
    })
}

impl Fixture for Experiment {
    fn rows(&self) -> usize {
        ROWS
    }

    fn inputs(&self) -> Result<Inputs> {
        hash_files(&[&self.path])
    }
}

struct Answer {
    rows: RecordBatch,
    scan: Scan,
    reads: Reads,
}

impl Outcome<Experiment> for Answer {
    fn check(self, experiment: &Experiment) -> Result<Checked> {
        let (funnel, stats, file) =
            (self.scan.explain()?.funnel, self.scan.stats(), ParquetFile::open(&experiment.path)?);
        let mut payload_bytes = 0;
        for chunk in file
            .footer()
            .metadata()
            .row_groups()
            .iter()
            .filter_map(|group| chunk_range(group.column(PAYLOAD)))
        {
            payload_bytes += self
                .reads
                .ranges()
                .iter()
                .map(|read| read.end.min(chunk.end).saturating_sub(read.start.max(chunk.start)))
                .sum::<u64>();
        }
        let mut output = ordered_output([anyhow::Ok(self.rows)])?;
        let counters = [
            ("candidate_groups", funnel.row_groups.kept),
            ("groups", funnel.row_groups.total),
            ("estimated_candidate_bytes", funnel.estimated_candidate_bytes),
            ("requests", stats.requests),
            ("bytes_read", stats.bytes_read),
            ("payload_bytes_read", payload_bytes),
        ];
        output.counters = counters.map(|(name, count)| (name.to_owned(), count)).into();
        Ok(output.into())
    }
}

pub(super) fn workloads() -> Vec<Workload> {
    let layouts = [
        (true, 4096, "zstd"),
        (true, 32_768, "zstd"),
        (false, 4096, "zstd"),
        (false, 32_768, "zstd"),
        (true, 4096, "snappy"),
    ];
    let workload = |(is_sorted, group_rows, codec)| {
        let order = if is_sorted { "sorted" } else { "shuffled" };
        let name = format!("{order}-{group_rows}-{codec}");
        let about = format!(
            "A {order} {codec} file of {group_rows} rows a group. `after` reads two columns with the filter pushed down, \
             `all-columns` reads all four, and `no-pushdown` filters afterwards."
        );
        let family = format!("layout/{name}");
        Workload::new(family, about, move |_, context| {
            Experiment::new(&name, Layout { is_sorted, group_rows, codec }, &context.settings)
        })
        .sizes(&[ROWS], &[])
        .whole_file()
        .variant("all-columns", Role::Context, |experiment| experiment.query(Mode::AllColumns))
        .variant("after", Role::After, |experiment| experiment.query(Mode::TwoColumns))
        .variant("no-pushdown", Role::Context, |experiment| experiment.query(Mode::NoPushdown))
        .done()
    };
    layouts.map(workload).into()
}
