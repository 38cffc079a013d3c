//! The one step that every method repeats: load a window of rows, and encode them in some order.

use std::collections::VecDeque;
use std::io;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{ArrayRef, UInt32Array};
use parqtune_sort::{Keep, Keys, Sorter, Threads, first_unsorted_row};

use crate::budget::Budget;
use crate::costs::Costs;
use crate::encode::{Allowance, Chunk, Style, encode};
use crate::error::writing;
use crate::keys::{SortKeys, Typing, keys_of, sampled};
use crate::output::{Group, GroupOrder};
use crate::schema::Schema;
use crate::table::{Builder, Column, Cursor, Part};
use crate::{Result, RewriteError};

/// Encoding several row groups of a column in turn finds that column still in the cache.
const WAVE_GROUPS: usize = 4;

/// Progress is reported, and an interrupt noticed, after this many rows of a column.
const STEP_ROWS: usize = 1 << 18;

/// Counts the cells that were read or written, and tells the caller.
pub(crate) struct Progress<'a> {
    pub done: AtomicU64,
    pub total: f64,
    pub watch: &'a (dyn Fn(f64) -> ControlFlow<()> + Sync),
}

impl Progress<'_> {
    pub fn add(&self, cells: usize) -> Result<()> {
        let done = self.done.fetch_add(cells as u64, Relaxed) + cells as u64;
        (self.watch)((done as f64 / self.total.max(1.0)).min(1.0))
            .continue_value()
            .ok_or(RewriteError::Interrupted)
    }
}

/// Takes row groups. Each wave of them is written while the next work goes on.
pub(crate) struct Sink<'a> {
    pub styles: &'a [Style],
    pub group_rows: usize,
    /// Whether `group_rows` was asked for, so that no row group may be divided.
    pub has_fixed_groups: bool,
    /// For errors.
    pub path: &'a Path,
    pub write: &'a mut (dyn FnMut(Group) -> io::Result<()> + Send),
    pub pending: Vec<Group>,
    /// How many row groups have been encoded.
    pub group_count: usize,
}

impl Sink<'_> {
    pub fn flush(&mut self) -> Result<()> {
        self.pending.drain(..).try_for_each(&mut *self.write).map_err(writing(self.path))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Engine<'a> {
    pub schema: &'a Schema,
    pub costs: &'a Costs,
    pub budget: Budget,
    pub threads: Threads,
    pub progress: &'a Progress<'a>,
}

/// For each leaf, a cursor on each stream.
pub(crate) type Cursors<'a> = Vec<Vec<Cursor<'a>>>;

impl Engine<'_> {
    pub fn sorter(&self) -> Sorter {
        Sorter::new().with_threads(self.threads)
    }

    pub fn cursors<'p>(&self, streams: &[&'p [Part]]) -> Cursors<'p> {
        (0..self.schema.leaves.len())
            .map(|leaf| streams.iter().map(|parts| Cursor::new(parts, leaf)).collect())
            .collect()
    }

    pub fn builder(&self, leaf: usize, row_count: usize) -> Builder<'_> {
        let cost = self.costs.leaves[leaf];
        // Room that is not used is not touched, while growing would hold a column twice.
        let most_bytes = self.costs.most_bytes(row_count).min(self.budget.window_bytes());
        let scaled = |mean: f64| (1.25 * mean / self.costs.row_bytes * most_bytes) as usize;
        let entries = if self.schema.leaves[leaf].max_repetition == 0 {
            row_count
        } else {
            scaled(cost.entries)
        };
        Builder::new(&self.schema.leaves[leaf], entries, scaled(cost.heap_bytes))
    }

    /// Runs `work` while `sink` writes what it has.
    pub fn beside<T: Send>(
        &self,
        sink: &mut Sink,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let (written, result) = self.threads.join(|| sink.flush(), work);
        written.and(result)
    }

    /// The next `counts` rows of each stream, one stream after the other.
    pub fn load(&self, cursors: &mut Cursors, counts: &[usize]) -> Result<Vec<Column>> {
        /// A usual page and dictionary, unpacked.
        const OPEN_CHUNK_BYTES: usize = 2 << 20;
        let is_tight =
            (OPEN_CHUNK_BYTES * counts.len() * cursors.len()) as f64 > self.budget.wave_bytes();
        let mut by_leaf: Vec<_> = cursors.iter_mut().map(Some).collect();
        let tasks = self
            .costs
            .by_size()
            .into_iter()
            .map(|leaf| (leaf, by_leaf[leaf].take().expect("each leaf is listed once")));
        let mut columns = self.threads.try_map(tasks, |(leaf, cursors)| {
            let mut column = self.builder(leaf, counts.iter().sum());
            for (cursor, &count) in cursors.iter_mut().zip(counts) {
                for rows in (0..count).step_by(STEP_ROWS).map(|start| STEP_ROWS.min(count - start))
                {
                    cursor.read(rows, &mut column)?;
                    self.progress.add(rows)?;
                }
                if is_tight {
                    cursor.release();
                }
            }
            Result::<_>::Ok((leaf, column.finish()))
        })?;
        columns.sort_by_key(|(leaf, _)| *leaf);
        Ok(columns.into_iter().map(|(_, column)| column).collect())
    }

    /// Encodes the rows `order` of `columns`. `check_order` gets each row group's range of `order`.
    pub fn emit(
        &self,
        columns: &[Column],
        order: &[u32],
        check_order: impl Fn(Range<usize>) -> GroupOrder,
        sink: &mut Sink,
    ) -> Result<()> {
        let group_rows = sink.group_rows;
        let fitting = self.costs.rows_within(self.budget.wave_bytes()) / group_rows;
        let wanted = WAVE_GROUPS.max(self.budget.threads).max(STEP_ROWS / group_rows);
        let cuts = |rows: Range<usize>, step: usize| {
            rows.clone().step_by(step).map(move |start| start..rows.end.min(start + step))
        };
        let wave_rows = group_rows.saturating_mul(wanted.min(fitting).max(1));
        let mut waves = VecDeque::from_iter(cuts(0..order.len(), wave_rows));
        while let Some(wave) = waves.pop_front() {
            // Large rows may have come together. Such a wave is halved, between row groups if it has
            // several, so a group is divided only for its own size, whatever the threads.
            let half = match wave.len().div_ceil(group_rows) {
                1 if sink.has_fixed_groups => 0,
                1 => wave.len() / 2,
                groups => groups / 2 * group_rows,
            };
            let allowance = match half {
                0 => Allowance::unlimited(),
                _ => Allowance::new(self.budget.wave_bytes() as usize),
            };
            let groups = Vec::from_iter(cuts(wave.clone(), group_rows));
            let rows = Vec::from_iter(groups.iter().map(|group| &order[group.clone()]));
            let Some(chunks) = self.encode_wave(columns, &rows, &allowance, sink)? else {
                waves.push_front(wave.start + half..wave.end);
                waves.push_front(wave.start..wave.start + half);
                continue;
            };
            self.progress.add(2 * wave.len() * columns.len())?;
            let mut chunks = chunks.into_iter();
            sink.group_count += groups.len();
            sink.pending.extend(groups.into_iter().map(|group| Group {
                chunks: chunks.by_ref().take(columns.len()).collect(),
                row_count: group.len(),
                order: check_order(group),
            }));
        }
        Ok(())
    }

    /// The chunks of each of `groups` in turn, unless together they pass the `allowance`.
    fn encode_wave(
        &self,
        columns: &[Column],
        groups: &[&[u32]],
        allowance: &Allowance,
        sink: &mut Sink,
    ) -> Result<Option<Vec<Chunk>>> {
        let (styles, path, leaves) = (sink.styles, sink.path, self.costs.by_size());
        let first_group = sink.group_count;
        let tasks = leaves.iter().flat_map(|&leaf| (0..groups.len()).map(move |at| (at, leaf)));
        // An error of `None` stands for the allowance.
        let encode = |(group, leaf): (usize, usize)| {
            self.progress.add(0)?;
            let (output, rows) = (&self.schema.leaves[leaf], groups[group]);
            let style = styles[leaf].for_row_group(first_group + group);
            let chunk = encode(output, &columns[leaf], rows, style, allowance);
            Ok(((group, leaf), chunk.map_err(writing(path))?.ok_or(None)?))
        };
        match self.beside(sink, || Ok(self.threads.try_map(tasks, encode)))? {
            Ok(mut chunks) => {
                chunks.sort_by_key(|(place, _)| *place);
                Ok(Some(chunks.into_iter().map(|(_, chunk)| chunk).collect()))
            }
            Err(None) => Ok(None),
            Err(Some(error)) => Err(error),
        }
    }

    /// Writes the costed `parts` in their own order. A row group is sorted if it proves to be by `claimed`.
    pub fn copy(&self, parts: &[Part], claimed: &SortKeys, sink: &mut Sink) -> Result<()> {
        let (mut cursors, costs) = (self.cursors(&[parts]), self.costs);
        // A small window is no slower to read in order, and touches less fresh memory.
        let wave_rows = sink.group_rows.max(STEP_ROWS) * self.budget.threads.max(2);
        let window_bytes = self.budget.window_bytes().min(1.2 * wave_rows as f64 * costs.row_bytes);
        let mut previous_row: Option<Keys> = None;
        for row_count in costs.windows(window_bytes, 0.0, sink.group_rows) {
            let columns = self.beside(sink, || self.load(&mut cursors, &[row_count]))?;
            // Keys are compared across windows, so they need the same types in each.
            let arrays =
                claimed.arrays(&claimed.columns(&columns), Typing::Uniform, self.sorter())?;
            let keys_in = |rows: Range<usize>| {
                let slice =
                    |(array, order): &(ArrayRef, _)| (array.slice(rows.start, rows.len()), *order);
                keys_of(&arrays.iter().map(slice).collect::<Vec<_>>())
            };
            let check_order = |rows: Range<usize>| {
                if arrays.is_empty() {
                    return GroupOrder::SortedAfterPrevious;
                }
                let keys = keys_in(rows.clone());
                let preceding = rows.start.checked_sub(1).map(|row| keys_in(row..row + 1));
                let preceding = preceding.as_ref().or(previous_row.as_ref());
                if first_unsorted_row(&keys).is_some() {
                    GroupOrder::Unsorted
                } else if preceding.is_some_and(|row| row.compare_with(0, &keys, 0).is_gt()) {
                    GroupOrder::Sorted
                } else {
                    GroupOrder::SortedAfterPrevious
                }
            };
            self.emit(&columns, &(0..row_count as u32).collect::<Vec<_>>(), check_order, sink)?;
            if !arrays.is_empty() {
                let last_row = UInt32Array::from(vec![row_count as u32 - 1]);
                let copy = |(array, order): &(ArrayRef, _)| (sampled(array, &last_row), *order);
                previous_row = Some(keys_of(&arrays.iter().map(copy).collect::<Vec<_>>()));
            }
        }
        sink.flush()
    }

    /// Sorts the next `row_count` rows of the one stream of `cursors`.
    pub fn sort(
        &self,
        cursors: &mut Cursors,
        row_count: usize,
        keys: &SortKeys,
        dedup: Option<Keep>,
        sink: &mut Sink,
    ) -> Result<()> {
        let columns = self.load(cursors, &[row_count])?;
        let order = {
            let keys =
                keys_of(&keys.arrays(&keys.columns(&columns), Typing::Cheapest, self.sorter())?);
            dedup.map_or_else(
                || self.sorter().sort(&keys),
                |keep| self.sorter().distinct(&keys, keep),
            )
        };
        self.emit(&columns, &order, |_| GroupOrder::SortedAfterPrevious, sink)?;
        // Giving this much memory back takes as long as writing the last wave.
        self.beside(sink, || {
            drop((columns, order));
            Ok(())
        })
    }
}
