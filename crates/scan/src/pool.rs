//! Threads for one scan at a time.
//!
//! A scan's threads block while its consumer is slow, so they cannot be rayon's global ones. They are
//! kept for the next scan, because new threads get cold memory from the allocator.

use std::sync::{Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

static IDLE: Mutex<Option<ThreadPool>> = Mutex::new(None);

pub(crate) struct Pool(Option<ThreadPool>);

impl Pool {
    /// `None` if one thread is asked for, or no more can be started.
    pub fn take(threads: usize) -> Option<Self> {
        if threads == 1 {
            return None;
        }
        let idle = IDLE
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take_if(|pool| pool.current_num_threads() == threads);
        Some(Self(Some(
            idle.or_else(|| ThreadPoolBuilder::new().num_threads(threads).build().ok())?,
        )))
    }

    pub fn thread_count(&self) -> usize {
        self.0.as_ref().map_or(0, ThreadPool::current_num_threads)
    }

    /// Starts `work` once on every thread. A thread that is done helps the others.
    pub fn on_each_thread(&self, work: impl Fn() + Send + Sync + 'static) {
        if let Some(pool) = &self.0 {
            pool.spawn_broadcast(move |_| work());
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        *IDLE.lock().unwrap_or_else(PoisonError::into_inner) = self.0.take();
    }
}
