//! Merges sorted streams. Their keys run ahead and say which stream each output row comes from; all
//! columns then follow a window at a time.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt8Type;
use arrow_array::{ArrayRef, RecordBatch, UInt8Array, UInt32Array};
use arrow_schema::ArrowError;
use parqtune_sort::{Keep, KeyOrder, Keys, Merge, MergeError, Sorter};

use crate::budget::Budget;
use crate::costs::Costs;
use crate::engine::{Engine, Sink};
use crate::keys::{SAMPLE_ROWS, SortKeys, Typing, batch_of, joined, sampled};
use crate::output::GroupOrder;
use crate::table::form::Form;
use crate::table::{Cursor, Part};
use crate::{Result, RewriteError};

/// The most streams in one merge, and so the most open files.
const MAX_FAN_IN: usize = 64;

/// The keys that are read from a stream at a time, if so many fit.
const KEY_BATCH_ROWS: usize = 1 << 13;

/// A window has at least this many rows if they fit, so that a dictionary is translated seldom. More
/// would touch more fresh memory. Re-derive it with `rewrite/merge`.
const WINDOW_ROWS: usize = 1 << 19;

/// Marks the stream number of a row that is read and not written.
const DROPPED: u8 = 0x80;

/// How a merge ended.
#[derive(PartialEq, Eq)]
pub(crate) enum Merged {
    Whole,
    /// This stream is not in order. Part of the output may have been written.
    Unsorted(usize),
}

/// For the batches of keys of all streams. The pages and the dictionaries that they came from take
/// as much again each.
fn key_room(budget: Budget) -> f64 {
    budget.wave_bytes() / 3.0
}

/// How many rows of `keys`, of the usual size, fit in their room.
fn key_rows(costs: &Costs, budget: Budget, keys: &SortKeys) -> usize {
    let key_bytes = keys.by.iter().map(|(leaf, _)| 16.0 + costs.leaves[leaf.leaf.index].bytes);
    (key_room(budget) / key_bytes.sum::<f64>()) as usize
}

/// How many streams to merge at once: as many as can have whole batches.
pub(crate) fn fan_in(costs: &Costs, budget: Budget, keys: &SortKeys) -> usize {
    (key_rows(costs, budget, keys) / KEY_BATCH_ROWS).clamp(4, MAX_FAN_IN)
}

/// The rows of a batch of keys, when so many streams each hold one.
fn batch_rows(engine: Engine, keys: &SortKeys, stream_count: usize) -> usize {
    let mut rows = key_rows(engine.costs, engine.budget, keys);
    // Only keys of varying size can be what makes some rows far larger than usual.
    if keys.by.iter().any(|(leaf, _)| matches!(leaf.form, Form::Spanned { .. })) {
        rows = rows.min(engine.costs.rows_within(key_room(engine.budget)));
    }
    (rows / stream_count).clamp(1, KEY_BATCH_ROWS)
}

/// The keys of `parts`, in batches.
fn key_batches<'a>(
    engine: Engine<'a>,
    parts: &'a [Part],
    keys: &'a SortKeys,
    batch_rows: usize,
) -> impl Iterator<Item = Result<Vec<(ArrayRef, KeyOrder)>>> + Send {
    let row_count: usize = parts.iter().map(Part::row_count).sum();
    let mut cursors: Vec<_> = keys
        .by
        .iter()
        .map(|(leaf, _)| (leaf.leaf.index, Cursor::new(parts, leaf.leaf.index)))
        .collect();
    (0..row_count).step_by(batch_rows).map(move |start| {
        let (rows, mut columns) = (batch_rows.min(row_count - start), Vec::new());
        for (leaf, cursor) in &mut cursors {
            let mut column = engine.builder(*leaf, rows);
            cursor.read(rows, &mut column)?;
            columns.push(column.finish());
        }
        engine.progress.add(0)?;
        keys.arrays(&columns.iter().collect::<Vec<_>>(), Typing::Uniform, Sorter::new())
    })
}

/// The samples that a Z-order of `keys` ranks by. `parts` has rows. Whenever long keys fill their
/// room, every second sample is dropped.
pub(crate) fn sample(engine: Engine, parts: &[Part], keys: &SortKeys) -> Result<Vec<ArrayRef>> {
    let row_count: usize = parts.iter().map(Part::row_count).sum();
    let (stride, mut samples) = (row_count.div_ceil(SAMPLE_ROWS), vec![Vec::new(); keys.by.len()]);
    // The jitter keeps a periodic column from showing only one of its phases.
    let jittered = |index: usize| {
        index * stride + xxhash_rust::xxh3::xxh3_64(&index.to_le_bytes()) as usize % stride
    };
    let mut rows = (0..row_count / stride).map(jittered).peekable();
    let heap_bytes = |array: &ArrayRef| {
        array.as_binary_view_opt().map_or(0, |views| views.total_buffer_bytes_used())
    };
    let (batch_rows, mut step, mut held_bytes) = (batch_rows(engine, keys, 1), 1, 0);
    for (arrays, start) in
        key_batches(engine, parts, keys, batch_rows).zip((0..).step_by(batch_rows))
    {
        let within = std::iter::from_fn(|| rows.next_if(|&row| row < start + batch_rows));
        let within = within.filter(|row| row / stride % step == 0);
        let (arrays, within) =
            (arrays?, UInt32Array::from_iter_values(within.map(|row| (row - start) as u32)));
        if within.is_empty() {
            continue;
        }
        for (pieces, (array, _)) in samples.iter_mut().zip(arrays) {
            held_bytes += heap_bytes(pieces.push_mut(sampled(&array, &within)));
        }
        if held_bytes as f64 > key_room(engine.budget) && step < SAMPLE_ROWS {
            (step, held_bytes) = (2 * step, 0);
            for pieces in &mut samples {
                let all = joined(&std::mem::take(pieces));
                let even = UInt32Array::from_iter_values((0..all.len() as u32).step_by(2));
                held_bytes += heap_bytes(pieces.push_mut(sampled(&all, &even)));
            }
        }
    }
    Ok(samples.iter().map(|pieces| joined(pieces)).collect())
}

/// The stream of each merged row that is not written yet.
struct Choices<I> {
    merge: Merge<I>,
    by: Vec<(usize, KeyOrder)>,
    dedup: Option<Keep>,
    streams: Vec<u8>,
    last_keys: Option<Keys>,
}

impl<I: Iterator<Item = Result<RecordBatch, ArrowError>>> Choices<I> {
    /// Those of the next `row_count` rows, or of all that are left.
    fn take(&mut self, row_count: usize) -> Result<Vec<u8>, MergeError> {
        // Whether a row is the last of its key shows only in the next one.
        while self.streams.len() <= row_count
            && let Some(batch) = self.merge.next().transpose()?
        {
            let start = self.streams.len();
            self.streams.extend(batch.column(self.by.len()).as_primitive::<UInt8Type>().values());
            let Some(keep) = self.dedup else { continue };
            let keys = Keys::from_batches(&[batch], &self.by)?;
            for row in 0..keys.row_count() {
                let repeats = match (row, &self.last_keys) {
                    (0, None) => false,
                    (0, Some(last)) => last.compare_with(last.row_count() - 1, &keys, 0).is_eq(),
                    _ => keys.compare(row - 1, row).is_eq(),
                };
                if repeats {
                    self.streams[start + row - usize::from(keep == Keep::Last)] |= DROPPED;
                }
            }
            self.last_keys = Some(keys);
        }
        let rest = self.streams.split_off(row_count.min(self.streams.len()));
        Ok(std::mem::replace(&mut self.streams, rest))
    }
}

/// The rows that each stream gives to a window, and the order of those that are written.
fn arrange(choices: &[u8], stream_count: usize) -> (Vec<usize>, Vec<u32>) {
    let (mut counts, mut next) = ([0; 256], [0; 256]);
    choices.iter().for_each(|&choice| counts[usize::from(choice & !DROPPED)] += 1);
    (1..stream_count)
        .for_each(|stream| next[stream] = next[stream - 1] + counts[stream - 1] as u32);
    let mut order = Vec::with_capacity(choices.len());
    for &choice in choices {
        let row = &mut next[usize::from(choice & !DROPPED)];
        if choice & DROPPED == 0 {
            order.push(*row);
        }
        *row += 1;
    }
    (counts[..stream_count].to_vec(), order)
}

fn ending(error: MergeError) -> Result<Merged> {
    match error {
        MergeError::NotSorted { input, .. } => Ok(Merged::Unsorted(input)),
        MergeError::Input { source: ArrowError::ExternalError(ours), .. } => {
            Err(*ours.downcast().expect("key batches give no other error"))
        }
        other => Err(RewriteError::Refused(other.to_string())),
    }
}

/// Merges `streams`, none of which is empty. With `dedup`, row groups may come out short.
pub(crate) fn merge(
    engine: Engine,
    streams: &[&[Part]],
    keys: &SortKeys,
    dedup: Option<Keep>,
    sink: &mut Sink,
) -> Result<Merged> {
    let batch_rows = batch_rows(engine, keys, streams.len());
    let first = key_batches(engine, streams[0], keys, 1).next().expect("no stream is empty")?;
    let by: Vec<_> = first.iter().map(|(_, order)| *order).enumerate().collect();
    let numbered = |arrays: Vec<(ArrayRef, KeyOrder)>, stream: usize| {
        let numbers: ArrayRef = Arc::new(UInt8Array::from_value(stream as u8, arrays[0].0.len()));
        batch_of(arrays.into_iter().map(|(array, _)| array).chain([numbers]))
    };
    let inputs = streams.iter().enumerate().map(|(stream, parts)| {
        key_batches(engine, parts, keys, batch_rows).map(move |arrays| {
            Ok(numbered(arrays.map_err(|error| ArrowError::ExternalError(error.into()))?, stream))
        })
    });
    let mut choices = match Merge::new(numbered(first, 0).schema(), &by, inputs) {
        Ok(merge) => Choices {
            merge: merge.with_batch_rows(batch_rows),
            by,
            dedup,
            streams: Vec::new(),
            last_keys: None,
        },
        Err(error) => return ending(error),
    };
    let fitting = engine.costs.rows_within(engine.budget.window_bytes() / 2.0);
    let wanted = WINDOW_ROWS.max(engine.budget.threads * sink.group_rows);
    let window_rows = (wanted.min(fitting) / sink.group_rows).max(1) * sink.group_rows;
    let mut next_window =
        || choices.take(window_rows).map(|choices| arrange(&choices, streams.len()));
    let (mut cursors, mut window) = (engine.cursors(streams), next_window());
    loop {
        let (counts, order) = match window {
            Ok((counts, _)) if counts.iter().all(|&count| count == 0) => {
                return sink.flush().map(|()| Merged::Whole);
            }
            Ok(window) => window,
            Err(error) => return ending(error),
        };
        let step = || {
            let columns = engine.beside(sink, || engine.load(&mut cursors, &counts))?;
            engine.emit(&columns, &order, |_| GroupOrder::SortedAfterPrevious, sink)
        };
        let stepped;
        (window, stepped) = engine.threads.join(&mut next_window, step);
        stepped?;
    }
}
