//! From files and a workload to advice.

use std::path::{Path, PathBuf};

use parqtune_dataset::partition_of;
use parqtune_rewrite::{Layout, Sample};
use parqtune_scan::Scan;
use parqtune_sort::Threads;

use crate::cost::{Files, Funnel, Reader, Reading, reading};
use crate::pruning::Kept;
use crate::query::{BoundQuery, bind};
use crate::search::Search;
use crate::{Query, Result, Table, Workload};

/// A rewrite is advised only if it saves this share of the cost. Predictions are no surer than that.
const WORTHWHILE_SHARE: f64 = 0.2;

/// And only if it saves this many bytes a query.
const WORTHWHILE_BYTES: f64 = 16_384.0;

/// What the advice is for.
#[derive(Clone, Debug)]
pub struct Options {
    /// What the engine can skip.
    pub reader: Reader,
    /// The bytes that cost as much as one request. The default, 1 KiB, suits local files: a read
    /// from the page cache takes about as long as decompressing that much.
    pub request_bytes: f64,
    /// The threads to use, or 0 for every core.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { reader: Reader::default(), request_bytes: 1024.0, threads: 0 }
    }
}

/// A layout, and what is predicted for it.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// For the files as they are, this is the default.
    pub layout: Layout,
    /// The size of all files.
    pub file_bytes: f64,
    /// For each query.
    pub predicted: Vec<Reading>,
}

/// The files as they are, beside the best other layouts.
#[derive(Clone, Debug)]
pub struct Advice {
    /// The files as they are.
    pub current: Candidate,
    /// Up to three, each with another order, best first.
    pub best: Vec<Candidate>,
    /// The share of the workload's cost that the best would save.
    pub saving: f64,
    is_worthwhile: bool,
}

impl Advice {
    /// The layout to apply, or `None` if the files are best left alone.
    pub fn recommended(&self) -> Option<&Candidate> {
        self.best.first().filter(|_| self.is_worthwhile)
    }
}

impl Workload {
    /// The mean of one reading for each query, by weight.
    pub fn mean(&self, readings: &[Reading]) -> Reading {
        let total: f64 = self.queries.iter().map(|query| query.weight as f64).sum();
        let mean = |of: fn(&Reading) -> f64| {
            self.queries
                .iter()
                .zip(readings)
                .map(|(query, read)| query.weight as f64 * of(read))
                .sum::<f64>()
                / total
        };
        Reading { bytes: mean(|read| read.bytes), requests: mean(|read| read.requests) }
    }
}

impl Query {
    pub(crate) fn scan(&self, files: &[PathBuf], threads: usize) -> Result<Scan> {
        let (select, predicate) = (Some(self.select.clone()), Some(self.predicate.clone()));
        let options = parqtune_scan::Options {
            select,
            predicate,
            threads,
            ignore_partitions: true,
            int96: parqtune_scan::Int96::Text,
            ..Default::default()
        };
        Ok(Scan::plan(files, options)?)
    }
}

/// A sample of some files, on which workloads can be tried.
pub struct Advisor {
    sample: Sample,
    names: Vec<String>,
    options: Options,
}

impl Advisor {
    /// Samples the files, folders or globs `paths`. Of partition folders it takes the largest.
    ///
    /// # Errors
    ///
    /// If they cannot be read or joined, or have no rows.
    pub fn new(paths: &[impl AsRef<Path>], options: Options) -> Result<Self> {
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        let sample = Threads::with_count(options.threads, |threads| Sample::draw(&paths, threads))?;
        let names = paths
            .iter()
            .filter_map(|path| Some(path.file_prefix()?.to_str()?.to_owned()))
            .collect();
        Ok(Self { sample, names, options })
    }

    /// The sample, and what is known of its files.
    pub fn sample(&self) -> &Sample {
        &self.sample
    }

    /// The table, for parsing a [`Workload`].
    pub fn table(&self) -> Table {
        let partition_keys =
            partition_of(&self.sample.files[0]).into_iter().map(|(key, _)| key).collect();
        Table {
            schema: self.sample.footer().schema().clone(),
            names: self.names.clone(),
            partition_keys,
        }
    }

    /// The files' own footers and indexes say what is pruned. Only the matches come from the sample.
    fn as_stored(&self, query: &Query, bound: &BoundQuery) -> Result<Reading> {
        let found = query.scan(&self.sample.files, 1)?.funnel()?;
        let (skipped, groups, rows) =
            (found.row_groups_skipped_by, found.row_groups.kept as f64, found.rows.kept as f64);
        let after_page_index = groups + skipped.dictionary as f64;
        let after_bloom_filters = after_page_index + skipped.page_index as f64;
        let funnel = Funnel {
            after_statistics: after_bloom_filters + skipped.bloom_filter as f64,
            after_bloom_filters,
            after_page_index,
            groups,
            pages: Kept {
                rows,
                undecided_rows: if bound.matches < 0.99 * rows { rows } else { 0.0 },
                runs: groups,
            },
            edge_pages: 0.5 * groups,
        };
        let files = Files {
            shapes: self.sample.stored.clone(),
            count: self.sample.files.len() as f64,
            footer_bytes: self.sample.footer_bytes as f64,
        };
        Ok(reading(self.options.reader, bound, &files, funnel))
    }

    /// Predicts what `workload` reads now, and in the layouts that suit it best.
    ///
    /// # Errors
    ///
    /// If the workload does not fit the table, or an index cannot be read.
    pub fn advise(&self, workload: &Workload) -> Result<Advice> {
        let (sample, options) = (&self.sample, &self.options);
        let (predicted, mut best) = Threads::with_count(options.threads, |threads| -> Result<_> {
            let (queries, tested) = bind(sample, workload, threads)?;
            let predicted = threads
                .try_map(workload.queries.iter().zip(&queries), |(query, bound)| {
                    self.as_stored(query, bound)
                })?;
            Ok((
                predicted,
                Search {
                    sample,
                    queries: &queries,
                    tested: &tested,
                    is_local: &crate::sizes::repeats_locally(sample),
                    options,
                    threads,
                }
                .run()?,
            ))
        })?;
        best.truncate(3);
        let [now, then] = [&predicted, &best[0].predicted]
            .map(|readings| workload.mean(readings).cost(options.request_bytes));
        let saving = 1.0 - then / now;
        let current = Candidate {
            layout: Layout::default(),
            file_bytes: sample.file_bytes as f64,
            predicted,
        };
        Ok(Advice {
            current,
            best,
            saving,
            is_worthwhile: saving >= WORTHWHILE_SHARE && now - then >= WORTHWHILE_BYTES,
        })
    }
}
