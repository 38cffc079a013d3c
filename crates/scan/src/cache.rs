//! Where a row group's decompressed pages wait between the filter and the output.

use std::sync::Arc;

use parqtune_cache::{BatchCache, Consumer};
use parqtune_pages::Page;

/// A window's pages take far less, unless single pages are huge. A miss only means decompressing again.
const BUDGET_BYTES: usize = 512 << 20;

/// Holds one row group's pages, by column and by their number within the column.
pub trait PageCache: Send {
    /// Offers a page.
    fn insert(&mut self, column: usize, number: usize, page: Arc<Page>);

    /// The page, if it is held.
    fn get(&self, column: usize, number: usize) -> Option<Arc<Page>>;

    /// Says that the scan of `column` has reached this page.
    fn consume(&mut self, column: usize, number: usize);

    /// Ends the scan, and returns how many pages are still held.
    fn finish(self: Box<Self>) -> usize;
}

/// Makes a cache for a number of columns.
pub type MakeCache = fn(usize) -> Box<dyn PageCache>;

struct Frontier {
    cache: BatchCache<Arc<Page>>,
    consumers: Vec<Consumer<Arc<Page>>>,
}

pub(crate) fn frontier(column_count: usize) -> Box<dyn PageCache> {
    let cache = BatchCache::new(column_count, BUDGET_BYTES);
    Box::new(Frontier {
        consumers: (0..column_count).map(|column| cache.consumer(column)).collect(),
        cache,
    })
}

impl PageCache for Frontier {
    fn insert(&mut self, column: usize, number: usize, page: Arc<Page>) {
        let bytes = page.size_bytes;
        self.cache.insert(column, number, page, bytes);
    }

    fn get(&self, column: usize, number: usize) -> Option<Arc<Page>> {
        self.consumers[column].get(number)
    }

    fn consume(&mut self, column: usize, number: usize) {
        self.consumers[column].consume(number);
    }

    fn finish(self: Box<Self>) -> usize {
        drop(self.consumers);
        self.cache.stats().batches
    }
}
