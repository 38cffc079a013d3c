//! A rewrite keeps what readers derive from a file, or stops before it writes.

mod categories;
mod directories;
mod engines;
mod fixtures;
mod metadata;
mod range_index;
mod unions;
