//! Seeded property tests of the comparators, the sort and the merge against plain oracles.

mod arrays;
mod comparators;
mod merge;
mod oracle;
mod sort;
