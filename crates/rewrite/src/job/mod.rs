//! The rewrite of one table, or of one of its partition folders: how it will be done, and doing it.

mod runs;
pub(crate) mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parqtune_sort::{Keep, Threads};
use parquet::file::metadata::SortingColumn;
use serde::Serialize;

use crate::budget::Budget;
use crate::costs::Costs;
use crate::encode::Style;
use crate::engine::{Engine, Progress, Sink};
use crate::error::writing;
use crate::input::{Input, InputFile, InputTable};
use crate::keys::SortKeys;
use crate::merge::{Merged, fan_in, merge};
use crate::metadata::Metadata;
use crate::output::{Files, Template, Written};
use crate::schema::Schema;
use crate::table::Part;
use crate::{Options, Order, Result};

/// How the rows get into their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// They keep it.
    Copy,
    /// All are sorted in memory.
    Sort,
    /// The inputs claim to be sorted, and are merged. If a claim proves false, they are sorted.
    Merge,
    /// They are sorted in runs, which are spilled and merged.
    SortInRuns,
}

/// What is planned for one table, or for one of its partition folders. Sizes are estimates.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct JobPlan {
    /// Empty for a table without partitions.
    pub partition: PathBuf,
    pub input_files: usize,
    pub input_bytes: u64,
    pub rows: u64,
    pub method: Method,
    pub runs: usize,
    pub row_group_rows: usize,
    pub page_rows: usize,
    pub codecs: Vec<String>,
    pub bloom_filters: Vec<String>,
    pub page_checksums: bool,
    pub memory_bytes: u64,
    pub temporary_bytes: u64,
}

pub(crate) struct Job {
    pub partition: PathBuf,
    pub inputs: Vec<Arc<Input>>,
    pub schema: Schema,
    pub costs: Costs,
    pub method: Method,
    /// The row groups that have rows.
    pub parts: Vec<Part>,
    pub metadata: Metadata,
    page_rows: usize,
    /// What is sorted by, or for a copy, what the inputs claim to be sorted by.
    keys: SortKeys,
    is_curve: bool,
    claim: Vec<SortingColumn>,
    pub styles: Vec<Style>,
    group_rows: usize,
    has_fixed_groups: bool,
    dedup: Option<Keep>,
    file_bytes: Option<u64>,
    budget: Budget,
}

/// What a job needs in order to run.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    /// Where its files are staged.
    pub folder: &'a Path,
    /// The output's name, for errors.
    pub shown: &'a Path,
    pub temp_dir: &'a Path,
    pub threads: Threads,
    pub progress: &'a Progress<'a>,
}

impl Job {
    pub fn new(
        partition: PathBuf,
        files: Vec<InputFile>,
        options: &Options,
        budget: Budget,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        /// The categories themselves, and their page in the row groups that are being written.
        const CATEGORY_COPIES: usize = 4;
        let layout = &options.layout;
        let mut table = InputTable::new(files, options.union_schemas, notes)?;
        let mut keys = settings::keys(&layout.order, &table.schema, &table.inputs[0].path)?;
        let metadata = Metadata::merge(&mut table, &options.drop_metadata, notes)?;
        let InputTable { schema, inputs, parts, .. } = table;
        let costs = Costs::of(&parts, &schema, budget.even_part_bytes())?;
        let dictionaries = schema.leaves.iter().filter_map(|leaf| leaf.categories.as_ref());
        let category_bytes: usize = dictionaries.map(|d| d.categories().size_bytes()).sum();
        let mut fixed_bytes = costs.large_page_bytes();
        if CATEGORY_COPIES * category_bytes > crate::costs::USUAL_PAGE_BYTES as usize {
            fixed_bytes += (CATEGORY_COPIES * category_bytes) as f64;
        }
        let limit_bytes = budget.limit_bytes();
        let budget = budget.beside_pages(fixed_bytes);
        if budget.limit_bytes() > limit_bytes {
            notes.push(format!(
                "the input's pages are so large that they leave too little room, so up to {} MiB of memory may be used",
                budget.limit_bytes().div_ceil(1 << 20)
            ));
        }
        let (is_copy, is_curve) =
            (keys.by.is_empty() || parts.is_empty(), matches!(layout.order, Order::ZOrder(_)));
        if is_copy {
            if options.dedup.is_some() && !parts.is_empty() {
                crate::error::refuse!(
                    "--dedup needs a key that is stored in the files, and not only in their folders"
                );
            }
            keys = settings::claimed_keys(&parts, &schema);
        }
        let mut job = Self {
            styles: settings::styles(
                &parts,
                &schema,
                layout,
                &metadata.table.wkb_columns(),
                notes,
            )?,
            page_rows: settings::page_rows(layout),
            group_rows: settings::group_rows(&parts, &schema, &costs, options, budget)?,
            claim: if is_curve && !is_copy { Vec::new() } else { settings::claim(&keys) },
            has_fixed_groups: layout.row_group_rows.is_some(),
            method: Method::Copy,
            dedup: options.dedup,
            file_bytes: options.file_bytes,
            partition,
            inputs,
            schema,
            costs,
            parts,
            metadata,
            keys,
            is_curve,
            budget,
        };
        let stream_count = job.files().len();
        // The budget has set aside room for the large pages of one stream.
        let further_page_bytes = (stream_count as f64 - 1.0) * job.costs.large_page_bytes();
        let is_mergeable = !is_curve
            && job.dedup.is_none()
            && stream_count <= job.fan_in()
            && further_page_bytes <= budget.wave_bytes();
        job.method = match () {
            _ if is_copy => Method::Copy,
            _ if is_mergeable && settings::claims_order(&job.parts, &job.keys) => Method::Merge,
            _ => job.sort_method(),
        };
        Ok(job)
    }

    /// The parts of each input that has rows.
    fn files(&self) -> Vec<&[Part]> {
        self.parts.chunk_by(|a, b| Arc::ptr_eq(&a.input, &b.input)).collect()
    }

    /// What a row needs besides its columns while it is sorted.
    fn sort_bytes(&self) -> f64 {
        settings::key_bytes(&self.keys)
            + if self.is_curve { 32.0 + 8.0 * self.keys.by.len() as f64 } else { 24.0 }
    }

    fn run_rows(&self) -> impl Iterator<Item = usize> {
        self.costs.windows(self.budget.window_bytes(), self.sort_bytes(), 1)
    }

    fn sort_method(&self) -> Method {
        if self.run_rows().nth(1).is_some() { Method::SortInRuns } else { Method::Sort }
    }

    fn fan_in(&self) -> usize {
        fan_in(&self.costs, self.budget, &self.keys)
    }

    fn run_count(&self) -> usize {
        /// More would take longer to count than a lying footer deserves.
        const MOST: usize = 1 << 20;
        if self.method == Method::SortInRuns { self.run_rows().take(MOST).count() } else { 0 }
    }

    /// How often each row is read and written.
    pub fn passes(&self) -> usize {
        let merges = std::iter::successors(Some(self.run_count()), |runs| {
            Some(runs.div_ceil(self.fan_in()))
        });
        1 + merges.take_while(|&runs| runs > 1).count()
            + usize::from(self.method == Method::SortInRuns && self.dedup.is_some())
    }

    /// The most memory that the process is expected to have.
    pub fn peak_bytes(&self) -> u64 {
        let rows = self.costs.row_count;
        self.budget.peak_bytes(match self.method {
            Method::Copy | Method::Merge => {
                rows.min(8 * self.group_rows.max(1 << 18)) as f64 * self.costs.row_bytes
            }
            _ => rows as f64 * (self.costs.row_bytes + self.sort_bytes()),
        })
    }

    pub fn plan(&self) -> JobPlan {
        let uncompressed: u64 = self
            .parts
            .iter()
            .map(|part| part.metadata().total_byte_size().max(0) as u64)
            .fold(0, u64::saturating_add);
        let codecs: std::collections::BTreeSet<_> =
            self.styles.iter().map(|style| style.compression.to_string()).collect();
        let with_bloom =
            self.schema.leaves.iter().zip(&self.styles).filter(|(_, style)| style.has_bloom_filter);
        JobPlan {
            partition: self.partition.clone(),
            input_files: self.inputs.len(),
            input_bytes: self.inputs.iter().map(|input| input.size_bytes()).sum(),
            rows: self.costs.row_count as u64,
            method: self.method,
            runs: self.run_count(),
            row_group_rows: self.group_rows,
            page_rows: self.page_rows,
            codecs: codecs.into_iter().collect(),
            bloom_filters: with_bloom.map(|(leaf, _)| leaf.name().to_string()).collect(),
            page_checksums: self.styles.iter().any(|style| style.has_checksums),
            memory_bytes: self.peak_bytes(),
            // A pass's runs are kept until the next pass has written its own.
            temporary_bytes: uncompressed.saturating_mul((self.passes() as u64 - 1).min(2)),
        }
    }

    pub fn run(&self, site: Site, notes: &mut Vec<String>) -> Result<Vec<Written>> {
        let engine = Engine {
            schema: &self.schema,
            costs: &self.costs,
            budget: self.budget,
            threads: site.threads,
            progress: site.progress,
        };
        let template = Template {
            schema: &self.schema,
            styles: &self.styles,
            created_by: self.metadata.table.created_by(),
            claim: &self.claim,
            chunk_pairs: &self.metadata.chunk_key_values,
        };
        // Opening a small file for each column would take as long as reading it.
        let _kept_open = match &self.inputs[..] {
            [only] if only.size_bytes() < 1 << 20 => only.source().ok(),
            _ => None,
        };
        let mut method = self.method;
        loop {
            let mut files =
                Files::new(site.folder, template, &self.metadata.table, self.file_bytes);
            let write = &mut |group| files.push(group);
            let sink = &mut Sink {
                styles: &self.styles,
                group_rows: self.group_rows,
                has_fixed_groups: self.has_fixed_groups,
                path: site.shown,
                write,
                pending: Vec::new(),
                group_count: 0,
            };
            let ended = match method {
                Method::Copy => {
                    engine.copy(&self.parts, &self.keys, sink).map(|()| Merged::Whole)?
                }
                Method::Merge => merge(engine, &self.files(), &self.keys, None, sink)?,
                Method::Sort | Method::SortInRuns => {
                    self.sort(method, engine, site, sink).map(|()| Merged::Whole)?
                }
            };
            let Merged::Unsorted(stream) = ended else {
                return files.finish().map_err(writing(site.shown));
            };
            // A claim speaks of each row group alone, so this need not be a fault of the file.
            notes.push(format!(
                "{} is not in order throughout, so the rows were sorted and not merged",
                self.files()[stream][0].input.path.display()
            ));
            files.discard().map_err(writing(site.shown))?;
            method = self.sort_method();
        }
    }
}
