//! A batch cache as one map behind one lock.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::RwLock;

/// Where a consumer starts removing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cleanup {
    /// Every consume takes the write lock and removes again from batch 0.
    FromZero,
    /// It remembers its frontier. This models the private cache of `parquet` 60.3.
    FromFrontier,
}

/// The standard hasher with fixed keys, so that instruction counts repeat.
type Map<T> = HashMap<(usize, usize), (T, usize), BuildHasherDefault<DefaultHasher>>;

pub struct MapCache<T> {
    entries_and_bytes: RwLock<(Map<T>, usize)>,
    budget_bytes: usize,
    cleanup: Cleanup,
}

impl<T: Clone> MapCache<T> {
    pub fn new(cleanup: Cleanup, budget_bytes: usize) -> Self {
        Self { entries_and_bytes: RwLock::default(), budget_bytes, cleanup }
    }

    pub fn insert(&self, column: usize, batch: usize, value: T, bytes: usize) {
        let (entries, held_bytes) = &mut *self.entries_and_bytes.write().expect("no holder panics");
        if *held_bytes + bytes <= self.budget_bytes {
            *held_bytes += bytes;
            entries.insert((column, batch), (value, bytes));
        }
    }

    pub fn get(&self, column: usize, batch: usize) -> Option<T> {
        self.entries_and_bytes
            .read()
            .expect("no holder panics")
            .0
            .get(&(column, batch))
            .map(|(value, _)| value.clone())
    }

    pub fn consume(&self, column: usize, batch: usize, frontier: &mut usize) {
        let end = batch.saturating_sub(1);
        let start = match self.cleanup {
            Cleanup::FromZero => 0,
            Cleanup::FromFrontier if end <= *frontier => return,
            Cleanup::FromFrontier => std::mem::replace(frontier, end),
        };
        let (entries, held_bytes) = &mut *self.entries_and_bytes.write().expect("no holder panics");
        for old in start..end {
            *held_bytes -= entries.remove(&(column, old)).map_or(0, |(_, bytes)| bytes);
        }
    }
}
