//! Faithful versions of the slow patterns that the shipped crates remove.

pub mod cache;
pub mod prune;
pub mod tagged;
