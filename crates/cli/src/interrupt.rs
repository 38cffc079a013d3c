//! Terminating signals. Each removes the staged outputs, and ends the process with exit code
//! 128 + signal. A commit that has started completes first.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use parqtune_measure::process;
use signal_hook::iterator::{Handle, Signals};

/// Set once a terminating signal has arrived. It stops the command that `bench` is running.
pub static IS_TERMINATING: AtomicBool = AtomicBool::new(false);

const SIGNAL_EXIT_CODE_BASE: c_int = 128;

/// Returns the catchable signals whose default action ends the process, except those that report a
/// fault of the running instruction.
fn list_terminating_signals() -> Vec<c_int> {
    let mut signals = vec![
        libc::SIGHUP,
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGTRAP,
        libc::SIGABRT,
        libc::SIGUSR1,
        libc::SIGUSR2,
        libc::SIGALRM,
        libc::SIGTERM,
        libc::SIGXCPU,
        libc::SIGVTALRM,
        libc::SIGPROF,
        libc::SIGSYS,
    ];
    #[cfg(target_os = "linux")]
    {
        signals.extend([libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT]);
        signals.extend(libc::SIGRTMIN()..=libc::SIGRTMAX());
    }
    signals
}

/// Returns false for a signal that is ignored, as under `nohup`, or that a profiler handles.
fn has_default_action(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`. With a null new action, the call only writes the current
    // action to the live struct.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
    }
}

fn terminate(signal: c_int, has_child_commands: bool) -> ! {
    parqtune_io::cleanup::remove_private_directories(|| {
        IS_TERMINATING.store(true, Ordering::Relaxed);
        if has_child_commands {
            process::wait_until_stopped();
        }
    });
    signal_hook::low_level::exit(SIGNAL_EXIT_CODE_BASE + signal)
}

fn handle_signals(mut signals: Signals, has_child_commands: bool) {
    while !signals.handle().is_closed() {
        if let Some(signal) = signals.wait().next() {
            terminate(signal, has_child_commands);
        }
    }
    if let Some(signal) = signals.pending().next() {
        terminate(signal, has_child_commands);
    }
}

/// The thread that handles terminating signals.
pub struct SignalThread {
    signals: Handle,
    thread: JoinHandle<()>,
}

impl SignalThread {
    /// Installs the handlers. If a resource limit prevents that, the signals keep their default
    /// actions. `has_child_commands` says that child processes write into private directories.
    pub fn start(has_child_commands: bool) -> Option<Self> {
        // A write beyond the file size limit then fails, as one to a full disk does.
        let _ = signal_hook::flag::register(libc::SIGXFSZ, Arc::default());
        let signals = Signals::new::<_, c_int>([]).ok()?;
        let handle = signals.handle();
        let thread = thread::Builder::new()
            .spawn(move || handle_signals(signals, has_child_commands))
            .ok()?;
        for signal in list_terminating_signals() {
            if has_default_action(signal) {
                // Emulators such as Valgrind reserve some real-time signals.
                let _ = handle.add_signal(signal);
            }
        }
        Some(Self { signals: handle, thread })
    }

    /// Returns only if no signal has arrived. Call it before reporting a failure, which a signal to the
    /// process group may have caused by ending a child or the other end of a pipe.
    pub fn finish(self) {
        self.signals.close();
        let _ = self.thread.join();
    }
}
