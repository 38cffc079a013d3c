//! The pruner against evaluating the predicate on every row, and literals as people type them.

mod arrays;
mod literals;
mod properties;
