//! The cache against a plain map that is cleaned from scratch after every step.

use std::collections::BTreeMap;

use fastrand::Rng;
use parqtune_cache::{BatchCache, Insertion};

const BUDGET_BYTES: usize = 300;

#[test]
fn behaves_like_a_map_cleaned_below_the_slowest_consumer() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let cache = BatchCache::new(2, BUDGET_BYTES);
        // Column 0 has two consumers, and column 1 has one.
        let columns = [0, 0, 1];
        let mut consumers = columns.map(|column| cache.consumer(column));
        let mut reached = [0usize; 3];
        let mut model: BTreeMap<(usize, usize), (u64, usize)> = BTreeMap::new();
        for _ in 0..400 {
            let reader = rng.usize(..3);
            let (column, batch) =
                (columns[reader], (reached[reader] + rng.usize(..12)).saturating_sub(4));
            if rng.u8(..8) == 0 {
                consumers[reader].consume(batch);
                reached[reader] = reached[reader].max(batch);
            }
            let frontiers =
                [reached[0].min(reached[1]), reached[2]].map(|batch| batch.saturating_sub(1));
            model.retain(|&(column, batch), _| batch >= frontiers[column]);
            let held: usize = model.values().map(|&(_, bytes)| bytes).sum();
            assert_eq!(
                (cache.stats().batches, cache.stats().bytes),
                (model.len(), held),
                "seed {seed}"
            );
            let cached = model.get(&(column, batch)).map(|&(value, _)| value);
            assert_eq!(consumers[reader].get(batch), cached, "seed {seed}");

            let (value, bytes) = (rng.u64(..), rng.usize(..40));
            let expected = match cached {
                _ if batch < frontiers[column] => Insertion::BelowFrontier,
                Some(_) => Insertion::AlreadyCached,
                None if held + bytes > BUDGET_BYTES => Insertion::OverBudget,
                None => Insertion::Stored,
            };
            assert_eq!(cache.insert(column, batch, value, bytes), expected, "seed {seed}");
            if expected == Insertion::Stored {
                model.insert((column, batch), (value, bytes));
            }
        }
        drop(consumers);
        assert_eq!(cache.stats().batches, 0, "seed {seed}");
    }
}

#[test]
fn a_consume_that_does_not_move_the_frontier_takes_no_lock() {
    let cache = BatchCache::<u8>::new(1, 100);
    let mut consumer = cache.consumer(0);
    consumer.consume(5);
    let locks = cache.stats().locks;
    [5, 5, 4, 0].into_iter().for_each(|batch| consumer.consume(batch));
    assert_eq!(cache.stats().locks, locks);
    consumer.consume(usize::MAX);
    assert_eq!(cache.stats().locks, locks + 1);
}

#[test]
fn a_column_can_be_scanned_again_after_its_consumers_end() {
    let cache = BatchCache::new(1, 10);
    let mut consumer = cache.consumer(0);
    assert_eq!(cache.insert(0, 8, 'a', 10), Insertion::Stored);
    consumer.consume(8);
    drop(consumer);
    assert_eq!(cache.insert(0, 9, 'b', 10), Insertion::BelowFrontier);
    let consumer = cache.consumer(0);
    assert_eq!(cache.insert(0, 0, 'c', 10), Insertion::Stored);
    assert_eq!(consumer.get(0), Some('c'));
}

#[test]
fn racing_threads_never_see_a_wrong_batch_or_leak_the_budget() {
    let cache = BatchCache::new(1, 64);
    let consumers = [cache.consumer(0), cache.consumer(0)];
    std::thread::scope(|scope| {
        for mut consumer in consumers {
            let cache = &cache;
            scope.spawn(move || {
                for batch in 0..20_000 {
                    cache.insert(0, batch + 3, batch + 3, 8);
                    assert!(consumer.get(batch).is_none_or(|value| value == batch));
                    consumer.consume(batch);
                }
            });
        }
    });
    assert!(cache.stats().hits > 0);
    let _next_scan = cache.consumer(0);
    assert_eq!(cache.insert(0, 0, 0, 64), Insertion::Stored);
}
