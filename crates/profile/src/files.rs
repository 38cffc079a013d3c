//! Reads chunks in parallel, and merges their summaries in file order.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_schema::DataType;
use parqtune_dataset::{FileError, Footer, Leaf, ParquetFile, Problem, Reads, Stored, find};
use parqtune_pages::{Plain, Unpacked, or_encrypted};
use parqtune_prune::ColumnName;
use parqtune_semantics::SparkCalendar;
use parqtune_sort::Threads;

use crate::{Processor, Summary, Tally};

/// One task reads chunks of one leaf until they have this many entries, so that small ones share sketches.
const TASK_ENTRIES: i64 = 1 << 18;

/// An idle thread adds a page of this size to the summary while the next one is read.
const MIN_SHARED_BYTES: usize = 1 << 17;

/// This many summaries are held before they are merged.
const BATCH_TASKS: usize = 512;

/// One leaf column, in all the files that have it with this type.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct ColumnProfile {
    pub name: ColumnName,
    pub data_type: DataType,
    /// Whether its dates or timestamps are stored in Spark's hybrid calendar, and summarised so.
    pub is_hybrid_calendar: bool,
    pub summary: Summary,
}

/// Every column, and the time that this took.
#[derive(Clone, Debug)]
pub struct Profile {
    /// In the order in which they first appear.
    pub columns: Vec<ColumnProfile>,
    /// From the first read of a chunk to the result.
    pub elapsed: Duration,
    /// The part of that in which one thread merged summaries.
    pub sequential: Duration,
}

/// Some row groups of one file's leaf.
struct Piece<'a> {
    path: &'a Path,
    footer: &'a Arc<Footer>,
    leaf: Leaf,
    groups: Vec<usize>,
}

/// Neighbouring pieces of one column.
struct Task<'a> {
    column: usize,
    pieces: Vec<Piece<'a>>,
    entries: i64,
}

/// Profiles the files, folders or globs `paths` on `threads` threads, or with 0 on every core.
///
/// # Errors
///
/// If a file cannot be read, or changes while it is read.
pub fn profile(
    paths: &[impl AsRef<Path>],
    processors: &[Processor],
    threads: usize,
) -> Result<Profile, FileError> {
    let found = find(paths)?;
    Threads::with_count(threads, |threads| {
        let files = threads.try_map(&found, |file| {
            Ok((&*file.path, Arc::clone(ParquetFile::open(&file.path)?.footer())))
        })?;
        let (mut columns, mut places, mut tasks) = (Vec::new(), HashMap::new(), Vec::<Task>::new());
        for (path, footer) in &files {
            let calendar = SparkCalendar::from_metadata(footer.metadata().file_metadata());
            for (leaf, data_type) in footer.leaves() {
                let name = ColumnName(leaf.descriptor.path().parts().to_vec());
                let is_hybrid_calendar =
                    calendar.find_hybrid_key(&data_type, leaf.stored == Stored::Int96).is_some();
                // The column, and its task that still has room.
                let (column, open) = places
                    .entry((name.clone(), data_type.clone(), is_hybrid_calendar))
                    .or_insert_with(|| {
                        columns.push(ColumnProfile {
                            name,
                            data_type,
                            is_hybrid_calendar,
                            summary: Summary::default(),
                        });
                        (columns.len() - 1, None)
                    });
                for (group, metadata) in footer.metadata().row_groups().iter().enumerate() {
                    let at = *open.get_or_insert_with(|| {
                        tasks.push(Task { column: *column, pieces: Vec::new(), entries: 0 });
                        tasks.len() - 1
                    });
                    let task = &mut tasks[at];
                    match task
                        .pieces
                        .last_mut()
                        .filter(|piece| group > 0 && piece.leaf.index == leaf.index)
                    {
                        Some(piece) => piece.groups.push(group),
                        None => task.pieces.push(Piece {
                            path,
                            footer,
                            leaf: leaf.clone(),
                            groups: vec![group],
                        }),
                    }
                    task.entries = task
                        .entries
                        .saturating_add(metadata.column(leaf.index).num_values().max(0));
                    open.take_if(|_| task.entries >= TASK_ENTRIES);
                }
            }
        }
        let (start, mut sequential) = (Instant::now(), Duration::ZERO);
        for batch in tasks.chunks(BATCH_TASKS) {
            let summaries = threads.try_map(batch, |task| {
                let mut summary = Summary::default();
                task.pieces
                    .iter()
                    .try_for_each(|piece| piece.add_to(&mut summary, processors, threads))
                    .map(|()| summary)
            })?;
            let merging = Instant::now();
            batch
                .iter()
                .zip(summaries)
                .for_each(|(task, summary)| columns[task.column].summary.merge(&summary));
            sequential += merging.elapsed();
        }
        Ok(Profile { columns, elapsed: start.elapsed(), sequential })
    })
}

impl Piece<'_> {
    fn add_to(
        &self,
        summary: &mut Summary,
        processors: &[Processor],
        threads: Threads,
    ) -> Result<(), FileError> {
        let file = ParquetFile::reopen(self.path, self.footer, &Reads::default())?;
        let result = self.groups.iter().try_for_each(|&group| {
            let chunk = self.footer.metadata().row_group(group).column(self.leaf.index);
            self.add_chunk(Unpacked::new(file.source(), chunk)?, summary, processors, threads)
        });
        self.footer.check_file_unchanged(self.path)?;
        result.map_err(|problem| file.error(or_encrypted(problem, file.source())))
    }

    fn tally<'a>(
        &self,
        table: &'a Plain,
        count_of: impl Fn(usize) -> u64,
        nulls: usize,
    ) -> Tally<'a> {
        Tally::new(
            (0..table.count()).map(|at| (self.leaf.stored.value(table.get(at)), count_of(at))),
            nulls as u64,
        )
    }

    fn add_chunk(
        &self,
        mut pages: Unpacked,
        summary: &mut Summary,
        processors: &[Processor],
        threads: Threads,
    ) -> Result<(), Problem> {
        /// Neighbours that are equal then wait for different counters.
        const LANES: usize = 4;
        let (mut dictionary, mut counts, mut coded_nulls) = (None, Vec::<[u32; LANES]>::new(), 0);
        let mut next = pages.next_page();
        while let Some(page) = next? {
            let Some(codes) = &page.codes else {
                let nulls = page.located.entry_count() - page.table.count();
                let is_large = page.table.data().len() >= MIN_SHARED_BYTES;
                (next, ()) = if is_large { threads } else { Threads::One }.join(
                    || pages.next_page(),
                    || summary.add(self.tally(&page.table, |_| 1, nulls), processors),
                );
                continue;
            };
            next = pages.next_page();
            counts.resize(page.table.count(), [0; LANES]);
            for group in codes.chunks(LANES) {
                for (lane, &code) in group.iter().enumerate() {
                    let count = &mut counts[code as usize][lane];
                    *count = count.wrapping_add(1);
                }
            }
            (coded_nulls, dictionary) =
                (coded_nulls + page.located.entry_count() - codes.len(), Some(page.table));
        }
        if let Some(dictionary) = dictionary {
            summary.add(
                self.tally(&dictionary, |at| counts[at].map(u64::from).iter().sum(), coded_nulls),
                processors,
            );
        }
        Ok(())
    }
}
