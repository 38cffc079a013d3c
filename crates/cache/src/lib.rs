//! A cache of batches between the producers that decode them and the consumers that emit them.
//!
//! A filtered read decodes a column once to evaluate the filter and needs it again for the output.
//! The cache holds it in between, within a byte budget, and forgets each batch once every consumer
//! has moved past it.
//!
//! ```
//! use parqtune_cache::BatchCache;
//!
//! let cache = BatchCache::new(1, 1 << 20);
//! let mut consumer = cache.consumer(0);
//! for batch in 0..4 {
//!     cache.insert(0, batch, format!("rows of batch {batch}"), 100);
//! }
//!
//! consumer.consume(2);
//! assert_eq!(consumer.get(2).as_deref(), Some("rows of batch 2"));
//! assert!(consumer.get(1).is_some(), "the previous batch stays");
//! assert!(consumer.get(0).is_none());
//! ```
//!
//! # Guarantees
//!
//! - A lookup gives what was inserted for that column and batch, or nothing. A miss means decoding
//!   again, so skipping batches and a full cache are both safe.
//! - Cleanup removes only what lies between the old frontier and the new one, so a scan does work
//!   that is linear in its batches. A consume that does not move the frontier takes no lock and
//!   allocates nothing.
//! - A column is cleaned below its slowest consumer, and nothing is accepted below that frontier.
//!   It is emptied when its last consumer is dropped.

mod column;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use column::Column;

/// What became of a batch that was offered to the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Insertion {
    /// The cache holds it.
    Stored,
    /// The cache already holds that batch, and keeps the one it has.
    AlreadyCached,
    /// Every consumer has moved past it.
    BelowFrontier,
    /// It does not fit in the budget.
    OverBudget,
}

/// What the cache holds now, and counts of what it has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Batches held.
    pub batches: usize,
    /// Their size, as stated when they were inserted.
    pub bytes: usize,
    /// Lookups that found their batch.
    pub hits: u64,
    /// Lookups that did not.
    pub misses: u64,
    /// How often a lock was taken, other than to read these figures.
    pub locks: u64,
}

/// Batches by column and batch number. Clones share one cache.
#[derive(Debug)]
pub struct BatchCache<T>(Arc<Shared<T>>);

#[derive(Debug)]
struct Shared<T> {
    columns: Box<[OwnLine<Mutex<Column<T>>>]>,
    budget_bytes: usize,
    held_bytes: OwnLine<AtomicUsize>,
}

/// Keeps threads that work on different columns from contending for one cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
struct OwnLine<T>(T);

impl<T> Clone for BatchCache<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> BatchCache<T> {
    /// An empty cache for columns `0..column_count`. Its methods panic on any other column.
    pub fn new(column_count: usize, budget_bytes: usize) -> Self {
        let columns = (0..column_count).map(|_| OwnLine(Mutex::new(Column::new()))).collect();
        Self(Arc::new(Shared { columns, budget_bytes, held_bytes: OwnLine::default() }))
    }

    /// Offers a batch that occupies `bytes`.
    #[inline]
    pub fn insert(&self, column: usize, batch: usize, value: T, bytes: usize) -> Insertion {
        let Shared { budget_bytes, held_bytes: OwnLine(held_bytes), .. } = &*self.0;
        let grown = |held: usize| held.checked_add(bytes).filter(|total| total <= budget_bytes);
        let reserve = || held_bytes.try_update(Relaxed, Relaxed, grown).is_ok();
        self.lock(column).insert(batch, value, bytes, reserve)
    }

    /// Registers a consumer of `column`, which holds back its cleanup until it moves on.
    /// Register all of a column's consumers before any of them consumes.
    pub fn consumer(&self, column: usize) -> Consumer<T> {
        let (slot, frontier) = self.lock(column).register();
        Consumer { cache: self.clone(), column, slot, frontier }
    }

    /// What the cache holds, and what it has done.
    pub fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        self.0.columns.iter().for_each(|column| acquire(&column.0).add_to(&mut stats));
        stats
    }

    #[inline]
    fn lock(&self, column: usize) -> MutexGuard<'_, Column<T>> {
        let mut column = acquire(&self.0.columns[column].0);
        column.locks += 1;
        column
    }

    #[inline]
    fn move_frontier(&self, column: usize, slot: usize, frontier: Option<usize>) {
        let freed_bytes = self.lock(column).move_frontier(slot, frontier);
        if freed_bytes > 0 {
            self.0.held_bytes.0.fetch_sub(freed_bytes, Relaxed);
        }
    }
}

/// A panic under the lock can come only from a value's `clone` or `drop`. That may strand some of
/// the budget, but it cannot put a value under another batch's number.
#[inline]
fn acquire<T>(column: &Mutex<T>) -> MutexGuard<'_, T> {
    column.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One reader's progress through a column.
#[derive(Debug)]
pub struct Consumer<T> {
    cache: BatchCache<T>,
    column: usize,
    slot: usize,
    /// This consumer needs nothing below this batch, and has said so.
    frontier: usize,
}

impl<T> Consumer<T> {
    /// Says that this consumer has reached `batch`, and so needs nothing before the previous one.
    #[inline]
    pub fn consume(&mut self, batch: usize) {
        // The previous batch stays because an output batch may straddle the two.
        let frontier = batch.saturating_sub(1);
        if frontier > self.frontier {
            self.frontier = frontier;
            self.cache.move_frontier(self.column, self.slot, Some(frontier));
        }
    }

    /// The batch, if the cache holds it. `T` should be cheap to clone, as Arrow's arrays are.
    #[inline]
    pub fn get(&self, batch: usize) -> Option<T>
    where
        T: Clone,
    {
        self.cache.lock(self.column).get(batch).cloned()
    }
}

impl<T> Drop for Consumer<T> {
    fn drop(&mut self) {
        self.cache.move_frontier(self.column, self.slot, None);
    }
}
