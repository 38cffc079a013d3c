//! The `parqtune` command, run as users run it.

mod advise;
mod bench;
mod damage;
mod leaks;
mod manual;
mod memory;
mod outputs;
mod preservation;
mod reading;
mod rewrite;
mod support;
mod tables;
mod verify;
mod writers;
