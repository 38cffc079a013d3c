//! Keeps the processes of a round on one core.
//!
//! The cores of a virtual machine slow down independently, by up to half. Slices cancel that only if
//! they run on the same one.

use std::io;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// While it lives, this thread and the processes that it starts stay on the core that it was on.
pub struct CorePin {
    previous_cores: CpuSet,
}

impl CorePin {
    pub fn new() -> io::Result<Self> {
        let previous_cores = sched_getaffinity(None)?;
        let mut cores = CpuSet::new();
        cores.set(sched_getcpu());
        sched_setaffinity(None, &cores)?;
        Ok(Self { previous_cores })
    }
}

impl Drop for CorePin {
    fn drop(&mut self) {
        // This fails only if all of those cores have been taken from the process.
        let _ = sched_setaffinity(None, &self.previous_cores);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pin_allows_one_core_until_it_is_dropped() {
        let count_cores = || sched_getaffinity(None).unwrap().count();
        let core_count = count_cores();
        let pin = CorePin::new().unwrap();
        assert_eq!(count_cores(), 1);
        drop(pin);
        assert_eq!(count_cores(), core_count);
    }
}
