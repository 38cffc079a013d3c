//! Runs independent pieces of work in turn or on rayon, so that each algorithm is written once.

use rayon::prelude::*;

/// Where the work runs. The result is the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Threads {
    /// On the calling thread alone.
    #[default]
    One,
    /// On the current rayon pool: the global one, or the one whose `install` is running.
    Pool,
}

impl Threads {
    /// The threads that asking for `count` means: with 0, one for each core.
    pub fn count_for(count: usize) -> usize {
        match count {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            count => count,
        }
    }

    /// Runs `work` with a pool of [so many](Self::count_for) threads. With 1, or if no thread can be
    /// started, it runs on the calling thread.
    pub fn with_count<T: Send>(count: usize, work: impl FnOnce(Self) -> T + Send) -> T {
        let count = Self::count_for(count);
        match (count > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(count).build()) {
            Some(Ok(pool)) => pool.install(|| work(Self::Pool)),
            _ => work(Self::One),
        }
    }

    /// Runs both, side by side if there are threads.
    pub fn join<A: Send, B: Send>(
        self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        match self {
            Self::One => (first(), second()),
            Self::Pool => rayon::join(first, second),
        }
    }

    /// Maps `items`, and starts them in order, so that the largest can go first.
    ///
    /// # Errors
    ///
    /// One that `work` gave. No item is started after it.
    pub fn try_map<I, R: Send, E: Send>(
        self,
        items: I,
        work: impl Fn(I::Item) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E>
    where
        I: IntoIterator<IntoIter: Send, Item: Send>,
    {
        if self == Self::One {
            return items.into_iter().map(work).collect();
        }
        let numbered =
            items.into_iter().enumerate().par_bridge().map(|(at, item)| Ok((at, work(item)?)));
        let mut results = numbered.collect::<Result<Vec<_>, E>>()?;
        results.sort_by_key(|(at, _)| *at);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    pub(crate) fn count(self) -> usize {
        match self {
            Self::One => 1,
            Self::Pool => rayon::current_num_threads(),
        }
    }

    /// Maps `items` in order. Neighbouring items share scratch space.
    pub(crate) fn map<T: Send, S: Default, R: Send>(
        self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(&mut S, T) -> R + Sync + Send,
    ) -> Vec<R> {
        if self.count() == 1 {
            let mut scratch = S::default();
            return items.into_iter().map(|item| work(&mut scratch, item)).collect();
        }
        let items: Vec<T> = items.into_iter().collect();
        items.into_par_iter().map_init(S::default, work).collect()
    }
}
