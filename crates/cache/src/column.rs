//! One column's batches and frontiers. Everything here runs under that column's lock.

use std::collections::VecDeque;

use crate::{Insertion, Stats};

#[derive(Debug)]
struct Entry<T> {
    batch: usize,
    bytes: usize,
    value: T,
}

#[derive(Debug)]
pub(crate) struct Column<T> {
    /// Ascending by batch. Producers append and cleanup pops the front, so neither hashes, and a
    /// skip over any number of batches costs only what it removes.
    entries: VecDeque<Entry<T>>,
    /// Each consumer's frontier, or `None` once it is dropped.
    frontiers: Vec<Option<usize>>,
    /// Nothing below this is held or accepted.
    frontier: usize,
    hits: u64,
    misses: u64,
    pub locks: u64,
}

// What runs for each batch is `#[inline]`. Otherwise its cost moves by a sixth with how the
// caller's crate happens to be split into codegen units.
impl<T> Column<T> {
    pub fn new() -> Self {
        Self {
            entries: VecDeque::new(),
            frontiers: Vec::new(),
            frontier: 0,
            hits: 0,
            misses: 0,
            locks: 0,
        }
    }

    /// Returns the new consumer's slot and frontier.
    pub fn register(&mut self) -> (usize, usize) {
        if self.frontiers.iter().all(Option::is_none) {
            // A new scan of the column starts from the beginning.
            self.frontiers.clear();
            self.frontier = 0;
        }
        self.frontiers.push(Some(self.frontier));
        (self.frontiers.len() - 1, self.frontier)
    }

    /// Where `batch` is, or where it would go.
    #[inline]
    fn find(&self, batch: usize) -> Result<usize, usize> {
        let (Some(first), Some(last)) = (self.entries.front(), self.entries.back()) else {
            return Err(0);
        };
        if batch > last.batch {
            return Err(self.entries.len());
        }
        // Without gaps, a batch lies at its distance from the first.
        let guess = batch.wrapping_sub(first.batch);
        if self.entries.get(guess).is_some_and(|entry| entry.batch == batch) {
            return Ok(guess);
        }
        self.entries.binary_search_by_key(&batch, |entry| entry.batch)
    }

    #[inline]
    pub fn insert(
        &mut self,
        batch: usize,
        value: T,
        bytes: usize,
        reserve: impl FnOnce() -> bool,
    ) -> Insertion {
        if batch < self.frontier {
            return Insertion::BelowFrontier;
        }
        let Err(place) = self.find(batch) else { return Insertion::AlreadyCached };
        if !reserve() {
            return Insertion::OverBudget;
        }
        let entry = Entry { batch, bytes, value };
        if place == self.entries.len() {
            self.entries.push_back(entry);
        } else {
            self.entries.insert(place, entry);
        }
        Insertion::Stored
    }

    #[inline]
    pub fn get(&mut self, batch: usize) -> Option<&T> {
        let place = self.find(batch).ok();
        *if place.is_some() { &mut self.hits } else { &mut self.misses } += 1;
        Some(&self.entries[place?].value)
    }

    /// Moves or removes one consumer's frontier, cleans below the slowest, and returns the bytes freed.
    #[inline]
    pub fn move_frontier(&mut self, slot: usize, frontier: Option<usize>) -> usize {
        self.frontiers[slot] = frontier;
        let slowest = self.frontiers.iter().flatten().min().copied();
        self.frontier = slowest.unwrap_or(usize::MAX);
        let is_behind = |entry: &mut Entry<T>| slowest.is_none_or(|slowest| entry.batch < slowest);
        let mut freed_bytes = 0;
        while let Some(entry) = self.entries.pop_front_if(is_behind) {
            freed_bytes += entry.bytes;
        }
        freed_bytes
    }

    pub fn add_to(&self, stats: &mut Stats) {
        stats.batches += self.entries.len();
        stats.bytes += self.entries.iter().map(|entry| entry.bytes).sum::<usize>();
        stats.hits += self.hits;
        stats.misses += self.misses;
        stats.locks += self.locks;
    }
}
