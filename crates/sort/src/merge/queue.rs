//! Jobs that the pool runs while the caller makes more, and whose results come in order.
//!
//! The caller counts as one of the threads: it runs jobs while the result that it needs is not there.
//! So it only ever waits for a job that is running, even if the pool is busy or it is part of it.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Unstarted {
    jobs: VecDeque<Job>,
    helper_count: usize,
}

fn locked(unstarted: &Mutex<Unstarted>) -> MutexGuard<'_, Unstarted> {
    unstarted.lock().expect("no job runs under the lock")
}

pub(super) struct Queue<R> {
    unstarted: Arc<Mutex<Unstarted>>,
    /// The locks only keep the queue `Sync`.
    results: VecDeque<Mutex<Receiver<R>>>,
}

impl<R> Default for Queue<R> {
    fn default() -> Self {
        Self { unstarted: Arc::default(), results: VecDeque::new() }
    }
}

impl<R: Send + 'static> Queue<R> {
    pub fn len(&self) -> usize {
        self.results.len()
    }

    /// Adds `job`, and a helper unless `thread_count` threads are at work.
    pub fn push(&mut self, thread_count: usize, job: impl FnOnce() -> R + Send + 'static) {
        let (sender, result) = sync_channel(1);
        self.results.push_back(result.into());
        let mut unstarted = locked(&self.unstarted);
        unstarted.jobs.push_back(Box::new(move || drop(sender.send(job()))));
        if unstarted.helper_count + 1 < thread_count {
            unstarted.helper_count += 1;
            let shared = Arc::downgrade(&self.unstarted);
            rayon::spawn(move || help(&shared));
        }
    }

    /// The result of the oldest job.
    pub fn pop(&mut self) -> Option<R> {
        let oldest = self.results.pop_front()?.into_inner().expect("it is never locked");
        loop {
            if let Ok(result) = oldest.try_recv() {
                return Some(result);
            }
            let Some(job) = locked(&self.unstarted).jobs.pop_front() else {
                return Some(oldest.recv().expect("the job panicked on another thread"));
            };
            job();
        }
    }
}

/// Runs jobs until there are none, or the queue is dropped.
fn help(shared: &Weak<Mutex<Unstarted>>) {
    let next = || {
        let shared = shared.upgrade()?;
        let mut unstarted = locked(&shared);
        let job = unstarted.jobs.pop_front();
        unstarted.helper_count -= usize::from(job.is_none());
        job
    };
    while let Some(job) = next() {
        // A panic in a spawned task would abort the process. The closed channel passes it on.
        drop(catch_unwind(AssertUnwindSafe(job)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_even_if_every_thread_of_the_pool_has_a_queue() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let drained = pool.broadcast(|_| {
            let mut queue = Queue::default();
            (0..500).for_each(|number| queue.push(3, move || number));
            Vec::from_iter(std::iter::from_fn(|| queue.pop()))
        });
        assert_eq!(drained, vec![Vec::from_iter(0..500); 3]);
    }

    #[test]
    #[should_panic = "on another thread"]
    fn a_helpers_panic_reaches_the_caller() {
        let (mut queue, (started, has_started)) = (Queue::<()>::default(), sync_channel(1));
        queue.push(2, move || panic!("{:?}", started.send(())));
        has_started.recv().unwrap();
        queue.pop();
    }
}
