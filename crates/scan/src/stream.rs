//! Runs the row groups of a plan on some threads, and yields their batches in file order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parqtune_dataset::{ParquetFile, Problem, Reads, chunk_range};
use parqtune_sort::Threads;
use serde::Serialize;

use crate::backlog::{Backlog, Waiting};
use crate::group::GroupScan;
use crate::plan::{Expr, FilePlan, Query};
use crate::pool::Pool;
use crate::{Explanation, Options, ScanError, explain};

/// How many batches a thread may be ahead within a row group: a usual group's worth.
const BATCHES_AHEAD: usize = 16;

/// No row group is started while batches of more than this, for each thread, wait for the consumer.
const BACKLOG_BYTES: usize = 32 << 20;

/// What a scan has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stats {
    /// Range requests at the read seam, footers included. They are not physical disk reads.
    pub requests: u64,
    /// Their total length.
    pub bytes_read: u64,
    /// The files whose footers were read and which the partition folders did not rule out.
    pub files_read: u64,
    /// The row groups that nothing ruled out.
    pub row_groups_read: u64,
    /// The pages of flat columns, dictionaries included.
    pub pages_decompressed: u64,
    /// Those among them that had been decompressed before.
    pub pages_decompressed_again: u64,
    /// The pages that the cache held when their row group was done.
    pub pages_left_in_cache: u64,
}

/// A planned read.
pub struct Scan {
    query: Arc<Query>,
    options: Options,
    reads: Reads,
    stats: Arc<Mutex<Stats>>,
}

impl Scan {
    /// Finds the files that `paths` name, and reads the footers of those that may match.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, two files disagree on a column's type, or a column is unknown.
    pub fn plan(paths: &[impl AsRef<Path>], options: Options) -> Result<Self, ScanError> {
        let reads = options.reads.clone();
        let query = Arc::new(Query::open(paths, &options)?);
        // Most mistakes in a predicate show against any file, and are best reported before any output.
        query
            .table
            .files
            .iter()
            .take(1)
            .try_for_each(|file| query.plan(file, &query.predicate, None).map(drop))?;
        let stats = Stats { files_read: query.table.files.len() as u64, ..Stats::default() };
        Ok(Self { query, options, reads, stats: Arc::new(Mutex::new(stats)) })
    }

    /// The schema of the batches.
    pub fn schema(&self) -> &SchemaRef {
        &self.query.schema
    }

    /// What the scan would skip, and why not more. It reads indexes and dictionaries, but no data
    /// page, and none of that counts in [`stats`](Self::stats).
    ///
    /// # Errors
    ///
    /// If a file is damaged, or the predicate does not suit it.
    pub fn explain(&self) -> Result<Explanation, ScanError> {
        explain::explain(&self.query)
    }

    /// The row groups and rows of [`explain`](Self::explain), without its pages and its conditions.
    ///
    /// # Errors
    ///
    /// If an index or a dictionary cannot be read.
    pub fn funnel(&self) -> Result<crate::Funnel, ScanError> {
        Ok(explain::judge(&self.query, &self.query.predicate, false)?.0)
    }

    /// Reads what an engine that skips only row groups would, and decodes nothing: each needed
    /// chunk of each row group that statistics keep. [`stats`](Self::stats) then has the count.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or the predicate does not suit it.
    pub fn fetch_kept_chunks(&self) -> Result<(), ScanError> {
        let (mut earlier, mut buffer) = (None, Vec::new());
        for file in &self.query.table.files {
            let plan = self.query.plan(file, &self.query.predicate, earlier.as_ref())?;
            let opened = ParquetFile::reopen(&file.found.path, &file.footer, &self.reads)?;
            let leaves = plan.leaves_for(&plan.expr);
            let groups = file.footer.metadata().row_groups().iter().enumerate();
            groups
                .filter(|(index, _)| plan.after_statistics(*index) != Expr::Constant(false))
                .flat_map(|(_, group)| {
                    leaves.iter().filter_map(|&leaf| chunk_range(group.column(leaf)))
                })
                .try_for_each(|range| opened.source().read_into(range, &mut buffer).map(drop))
                .map_err(|problem| opened.error(problem))?;
            earlier = Some(plan);
        }
        Ok(())
    }

    /// Starts reading. After an error there are no more batches.
    pub fn batches(&self) -> Batches {
        let tasks = Tasks {
            query: Arc::clone(&self.query),
            reads: self.reads.clone(),
            file: None,
            next_file: 0,
            next_group: 0,
        };
        let stats = Arc::clone(&self.stats);
        // Waking threads takes longer than reading this much.
        const MIN_SHARED_BYTES: u64 = 256 << 10;
        let is_small = self.query.table.files.iter().map(|file| file.size_bytes).sum::<u64>()
            < MIN_SHARED_BYTES;
        let batches: Box<dyn Iterator<Item = _> + Send> = match (!is_small)
            .then(|| Pool::take(Threads::count_for(self.options.threads)))
            .flatten()
        {
            Some(pool) => Box::new(in_parallel(tasks, stats, pool)),
            None => Box::new(tasks.flat_map(move |task| Running::new(task, &stats))),
        };
        Batches {
            query: Arc::clone(&self.query),
            batches: Some(batches),
            rows_left: self.options.limit.unwrap_or(u64::MAX),
        }
    }

    /// What has been done so far, planning included.
    pub fn stats(&self) -> Stats {
        let counts = self.reads.counts();
        Stats {
            requests: counts.requests,
            bytes_read: counts.bytes,
            ..*self.stats.lock().expect("counting does not panic")
        }
    }
}

type Item = Result<RecordBatch, ScanError>;

/// The matching rows, in file order. Dropping it stops the threads.
///
/// If a file changed since its footer was read, the last item is an error.
pub struct Batches {
    query: Arc<Query>,
    /// `None` once the scan has ended.
    batches: Option<Box<dyn Iterator<Item = Item> + Send>>,
    rows_left: u64,
}

impl Iterator for Batches {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        let batches = self.batches.as_mut()?;
        let next = if self.rows_left > 0 { batches.next() } else { None };
        if let Some(Ok(mut batch)) = next {
            if batch.num_rows() as u64 > self.rows_left {
                batch = batch.slice(0, self.rows_left as usize);
            }
            self.rows_left -= batch.num_rows() as u64;
            if self.rows_left == 0 {
                // This stops the threads before the consumer works on the last batch.
                *batches = Box::new(std::iter::empty());
            }
            return Some(Ok(batch));
        }
        self.batches = None;
        // A change explains any other error, so it is reported in its place.
        for file in &self.query.table.files {
            if let Err(error) = file.footer.check_file_unchanged(&file.found.path) {
                return Some(Err(error.into()));
            }
        }
        next
    }
}

/// A row group that its statistics did not rule out.
struct Task {
    query: Arc<Query>,
    plan: Arc<FilePlan>,
    file: ParquetFile,
    group: usize,
    expr: Expr,
}

struct Tasks {
    query: Arc<Query>,
    reads: Reads,
    /// The current file's plan, and the file once a row group needs it.
    file: Option<(Arc<FilePlan>, Option<ParquetFile>)>,
    next_file: usize,
    next_group: usize,
}

impl Tasks {
    fn try_next(&mut self) -> Result<Option<Task>, ScanError> {
        loop {
            if let Some((plan, opened)) = &mut self.file {
                while self.next_group < plan.file.footer.metadata().num_row_groups() {
                    let (group, expr) = (self.next_group, plan.after_statistics(self.next_group));
                    self.next_group += 1;
                    if expr != Expr::Constant(false) {
                        let file = opened.take().map_or_else(
                            || {
                                ParquetFile::reopen(
                                    &plan.file.found.path,
                                    &plan.file.footer,
                                    &self.reads,
                                )
                            },
                            Ok,
                        )?;
                        let file = opened.insert(file).clone();
                        return Ok(Some(Task {
                            query: Arc::clone(&self.query),
                            plan: Arc::clone(plan),
                            file,
                            group,
                            expr,
                        }));
                    }
                }
            }
            let Some(file) = self.query.table.files.get(self.next_file) else { return Ok(None) };
            self.next_file += 1;
            let plan = self.query.plan(
                file,
                &self.query.predicate,
                self.file.as_ref().map(|(plan, _)| &**plan),
            )?;
            (self.file, self.next_group) = (Some((Arc::new(plan), None)), 0);
        }
    }
}

impl Iterator for Tasks {
    type Item = Result<Task, ScanError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().transpose()
    }
}

/// Runs `read`, and names the file in whatever goes wrong.
pub(crate) fn guarded<T>(
    file: &ParquetFile,
    read: impl FnOnce() -> Result<T, Problem>,
) -> Result<T, ScanError> {
    // The `parquet` crate's reader panics on some damaged input.
    let result = catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(Problem::Damaged("a column does not decode".into())));
    result
        .map_err(|problem| file.error(parqtune_pages::or_encrypted(problem, file.source())).into())
}

/// The batches of one task.
struct Running {
    state: Option<Result<(ParquetFile, GroupScan), ScanError>>,
    stats: Arc<Mutex<Stats>>,
}

impl Running {
    fn new(task: Result<Task, ScanError>, stats: &Arc<Mutex<Stats>>) -> Self {
        let start = |Task { query, plan, file, group, expr }| {
            let scan = guarded(&file, || GroupScan::new(&query, &plan, &file, group, expr))?;
            Ok((file, scan))
        };
        Self { state: Some(task.and_then(start)), stats: Arc::clone(stats) }
    }

    fn finish(&mut self) -> Option<ScanError> {
        let (_, scan) = match self.state.take()? {
            Ok(running) => running,
            Err(error) => return Some(error),
        };
        let mut stats = self.stats.lock().expect("counting does not panic");
        stats.row_groups_read += u64::from(scan.pruned.ruled_out_by.is_none());
        scan.finish(&mut stats);
        None
    }
}

impl Iterator for Running {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        if let Some(Ok((file, scan))) = &mut self.state {
            match guarded(file, || scan.next_batch()) {
                Ok(Some(batch)) => return Some(Ok(batch)),
                Ok(None) => {}
                Err(error) => self.state = Some(Err(error)),
            }
        }
        self.finish().map(Err)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.finish();
    }
}

/// Each task gets a channel of its own, and those are queued in the tasks' order.
fn in_parallel(tasks: Tasks, stats: Arc<Mutex<Stats>>, pool: Pool) -> impl Iterator<Item = Item> {
    let (queue, in_order) = sync_channel::<Receiver<(Item, Waiting)>>(2 * pool.thread_count());
    let backlog = Backlog::new(BACKLOG_BYTES * pool.thread_count());
    let shared = Mutex::new((tasks, queue));
    let claim = move || {
        let (tasks, queue) = &mut *shared.lock().ok()?;
        let (task, (sender, receiver)) = (tasks.next()?, sync_channel(BATCHES_AHEAD));
        queue.send(receiver).ok().map(|()| (task, sender))
    };
    pool.on_each_thread(move || {
        while let Some((task, sender)) = claim() {
            let mut running = Running::new(task, &stats);
            if let Some(Ok((_, scan))) = &mut running.state {
                scan.share_work();
            }
            let send = |batch: Item| {
                let waiting =
                    backlog.add(batch.as_ref().map_or(0, RecordBatch::get_array_memory_size));
                sender.send((batch, waiting)).map_err(drop)
            };
            if running.by_ref().try_for_each(send).is_err() {
                return;
            }
            // The consumer gets to later row groups only once this channel is closed.
            drop((running, sender));
            backlog.wait_for_room();
        }
    });
    // The pool is given back when the batches are dropped.
    in_order.into_iter().flatten().map(|(batch, _)| batch).inspect(move |_| _ = &pool)
}
