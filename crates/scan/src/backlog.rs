//! The bytes of batches that wait for a slow consumer. While they are many, no row group is started.

use std::sync::{Arc, Condvar, Mutex};

const UNPOISONED: &str = "counting does not panic";

pub(crate) struct Backlog {
    bytes: Mutex<usize>,
    most_bytes: usize,
    has_room: Condvar,
}

/// Counts some bytes until it is dropped.
pub(crate) struct Waiting(Arc<Backlog>, usize);

impl Backlog {
    pub fn new(most_bytes: usize) -> Arc<Self> {
        Arc::new(Self { bytes: Mutex::new(0), most_bytes, has_room: Condvar::new() })
    }

    pub fn add(self: &Arc<Self>, bytes: usize) -> Waiting {
        *self.bytes.lock().expect(UNPOISONED) += bytes;
        Waiting(Arc::clone(self), bytes)
    }

    pub fn wait_for_room(&self) {
        let bytes = self.bytes.lock().expect(UNPOISONED);
        drop(self.has_room.wait_while(bytes, |bytes| *bytes > self.most_bytes).expect(UNPOISONED));
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let Self(backlog, own) = self;
        let mut bytes = backlog.bytes.lock().expect(UNPOISONED);
        let was_full = *bytes > backlog.most_bytes;
        *bytes -= *own;
        if was_full {
            backlog.has_room.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_goes_on_only_once_there_is_room() {
        let backlog = Backlog::new(10);
        let (_kept, taken) = (backlog.add(10), [backlog.add(1), backlog.add(5)]);
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                backlog.wait_for_room();
                *backlog.bytes.lock().unwrap()
            });
            drop(taken);
            assert_eq!(waiter.join().unwrap(), 10);
        });
    }
}
