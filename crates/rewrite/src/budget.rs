//! How a limit on memory is shared out.

use std::sync::LazyLock;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// Beyond this a larger window is no faster, and its offsets would need more bits.
const MAX_WINDOW_BYTES: f64 = (8u64 << 30) as f64;

/// The program, its threads' stacks and the allocator's own pages.
const PROGRAM_BYTES: f64 = (40 << 20) as f64;

/// Half of the memory of the machine, or of its container if that has less. A process asks
/// the system once, since that takes a tenth as long as rewriting a small file.
pub fn default_memory_bytes() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(|| total_memory_bytes() / 2);
    *BYTES
}

fn total_memory_bytes() -> u64 {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let limits = |system: System| {
        [Some(system.total_memory()), system.cgroup_limits().map(|limits| limits.total_memory)]
    };
    system
        .into_iter()
        .flat_map(limits)
        .flatten()
        .filter(|&bytes| bytes > 0)
        .min()
        .unwrap_or(2 << 30)
}

/// Runs `work`, and calls `trim` whenever the process has most of `memory_bytes` resident. Memory
/// that is given back is slow to touch again, so that is not done any sooner.
pub(crate) fn trimmed<T>(memory_bytes: u64, trim: fn(), work: impl FnOnce() -> T) -> T {
    /// Two threads fill a few megabytes of fresh memory in this time.
    const PERIOD: Duration = Duration::from_millis(1);
    let (running, ended) = channel::<()>();
    let watch = move || {
        let (Ok(mut system), own) = (System::new(), Pid::from_u32(std::process::id())) else {
            return;
        };
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory);
            if system.process(own).is_some_and(|own| own.memory() > memory_bytes / 4 * 3) {
                trim();
            }
        }
    };
    std::thread::scope(|scope| {
        let _running = running;
        // Without a thread to spare, the heap goes untrimmed.
        drop(std::thread::Builder::new().spawn_scoped(scope, watch));
        work()
    })
}

/// A limit on memory, shared out. Only `threads` depends on the threads that were asked for.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// What is taken whatever the plan: by the program, and by unusually large input pages.
    fixed_bytes: f64,
    usable_bytes: f64,
    pub threads: usize,
}

impl Budget {
    pub fn new(memory_bytes: u64, threads: usize) -> Self {
        /// What a thread needs to read and write pages.
        const THREAD_BYTES: f64 = (48 << 20) as f64;
        let usable_bytes = (memory_bytes as f64 - PROGRAM_BYTES).max(memory_bytes as f64 / 4.0);
        Self {
            fixed_bytes: PROGRAM_BYTES,
            usable_bytes,
            threads: threads.min(((usable_bytes / THREAD_BYTES) as usize).max(2)),
        }
    }

    /// What is left beside input pages of so many bytes, and at least a quarter.
    pub fn beside_pages(self, page_bytes: f64) -> Self {
        let usable_bytes = (self.usable_bytes - page_bytes.ceil()).max(self.usable_bytes / 4.0);
        Self { fixed_bytes: self.fixed_bytes + page_bytes.ceil(), usable_bytes, ..self }
    }

    /// The limit that is kept to, which is above one that leaves the program or the pages no room.
    pub fn limit_bytes(self) -> u64 {
        (self.fixed_bytes + self.usable_bytes) as u64
    }

    /// For the rows in memory, and their sort.
    pub fn window_bytes(self) -> f64 {
        (0.55 * self.usable_bytes).min(MAX_WINDOW_BYTES)
    }

    /// For the rows that are being encoded, and again for those that are being written. A merge's
    /// keys, and the pages that are half read, may each take as much.
    pub fn wave_bytes(self) -> f64 {
        self.usable_bytes / 8.0
    }

    /// A row group that takes more than this is sized page by page, since its rows may be uneven.
    pub fn even_part_bytes(self) -> f64 {
        self.window_bytes() / 8.0
    }

    /// The most that a window of `bytes` leads to.
    pub fn peak_bytes(self, bytes: f64) -> u64 {
        (self.fixed_bytes + (1.5 * bytes).min(self.usable_bytes)) as u64
    }
}
