//! What the commands do to the file system, and when it changes while they run.

#![cfg(target_os = "linux")]

mod changed_inputs;
mod fixtures;
mod signals;
mod targets;
