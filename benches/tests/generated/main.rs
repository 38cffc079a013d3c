//! Scans, rewrites and profiles of generated files, against the `parquet` crate's reader and Arrow's kernels.

mod profiles;
mod rewrites;
mod scans;
mod tables;
