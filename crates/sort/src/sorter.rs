//! Sort, top-k and duplicate removal: keys in, row numbers out.

use parqtune_compare::{Keys, Trend};

use crate::rounds::{Sort, Source};
use crate::{Threads, presorted};

/// Which of several rows with equal keys stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// The one with the lowest row number.
    First,
    /// The one with the highest row number.
    Last,
}

/// Orders rows by their keys. Rows with equal keys keep their order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sorter {
    threads: Threads,
}

/// The first row that is smaller than the one before it, or `None` if the keys are sorted.
pub fn first_unsorted_row(keys: &Keys) -> Option<usize> {
    Some(keys.run_end(0, Trend::Sorted)).filter(|&end| end < keys.row_count())
}

impl Sorter {
    /// A sorter that works on the calling thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses where the work runs.
    #[must_use]
    pub fn with_threads(self, threads: Threads) -> Self {
        Self { threads }
    }

    /// The numbers of all rows, in sorted order.
    pub fn sort(&self, keys: &Keys) -> Vec<u32> {
        if let Some(order) = presorted::order(keys) {
            return order;
        }
        let ranked = keys.with_ranks(|entries| self.ranks(entries));
        let sort = Sort { nulls_are_apart: true, ..Sort::new(ranked.as_ref().unwrap_or(keys)) };
        // Many nulls would share one bucket, whose counter every pass then waits for.
        if let Some((mut order, boundary)) = keys.split_nulls() {
            let (earlier, later) = order.split_at_mut(boundary);
            for part in [earlier, later] {
                let are_all_equal = keys.key_count() == 1
                    && part.first().is_none_or(|&row| keys.is_null(0, row as usize));
                if !are_all_equal {
                    sort.run(part, Source::Listed, self.threads);
                }
            }
            return order;
        }
        let mut order = vec![0; keys.row_count()];
        sort.run(&mut order, Source::AllRows, self.threads);
        order
    }

    /// The first `limit` rows of [`sort`](Self::sort), found without sorting the rest.
    pub fn top(&self, keys: &Keys, limit: usize) -> Vec<u32> {
        // With a higher limit the sample and the survivors together cost more than a whole sort.
        const MIN_ROWS_PER_RESULT: usize = 8;
        let mut order = match limit {
            0 => Vec::new(),
            _ if limit > keys.row_count() / MIN_ROWS_PER_RESULT => self.sort(keys),
            _ => {
                let ranked = keys.with_ranks(|entries| self.ranks(entries));
                self.sorted_candidates(ranked.as_ref().unwrap_or(keys), limit)
            }
        };
        if limit < order.len() {
            order.truncate(limit);
            order.shrink_to_fit();
        }
        order
    }

    /// The rows of [`sort`](Self::sort), with one row left for each distinct key. Nulls are equal.
    pub fn distinct(&self, keys: &Keys, keep: Keep) -> Vec<u32> {
        let mut order = self.sort(keys);
        let (ties, mut count) = (keys.ties(&order), 0);
        for at in 0..order.len() {
            // Each row is written, and the next overwrites it unless it stays.
            order[count] = order[at];
            count += usize::from(ties.get(at + usize::from(keep == Keep::Last)) != Some(&true));
        }
        order.truncate(count);
        order
    }

    /// For each row, how many distinct keys come before its own.
    pub fn ranks(&self, keys: &Keys) -> Vec<u32> {
        let (order, mut ranks, mut count) = (self.sort(keys), vec![0; keys.row_count()], 0);
        for (&row, tie) in order.iter().zip(keys.ties(&order)) {
            count += u32::from(!tie);
            ranks[row as usize] = count - 1;
        }
        ranks
    }

    /// Sorts the rows up to a bound that at least `limit` rows are known to reach: the `limit`-th
    /// of a sample. An unlucky sample lets more rows through, and never fewer.
    fn sorted_candidates(&self, keys: &Keys, limit: usize) -> Vec<u32> {
        const SCAN_ROWS: usize = 1 << 18;
        // The best rows of this fraction usually give a much tighter bound for the rest.
        const FIRST_PART: usize = 16;
        let (sort, row_count) = (Sort::new(keys), keys.row_count());
        // At this size the sample and the expected survivors of the first part are equally many.
        let stride = (FIRST_PART * (row_count / limit)).isqrt().min(row_count / limit);
        // The jitter keeps a periodic column from showing the sample only one of its phases.
        let jitter =
            |index: usize| ((index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize;
        let sampled = |index| (index * stride + jitter(index) % stride) as u32;
        let mut sample: Vec<u32> = (0..row_count / stride).map(sampled).collect();
        sort.run(&mut sample, Source::Listed, self.threads);
        let mut bound = sample[limit - 1] as usize;

        let mut candidates = Vec::new();
        for part in [0..row_count / FIRST_PART, row_count / FIRST_PART..row_count] {
            let scan = |_: &mut (), start| {
                keys.rows_through(bound, start..part.end.min(start + SCAN_ROWS))
            };
            candidates.sort_unstable();
            self.threads
                .map(part.clone().step_by(SCAN_ROWS), scan)
                .into_iter()
                .for_each(|rows| candidates.extend(rows));
            sort.run(&mut candidates, Source::Listed, self.threads);
            candidates.truncate(limit);
            bound = candidates.get(limit - 1).map_or(bound, |&row| row as usize);
        }
        candidates
    }
}
