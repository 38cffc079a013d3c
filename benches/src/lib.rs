//! The workloads behind `cargo xtask bench`: their fixtures, their slow `before` variants and their
//! peers. Each is declared once, in [`workloads`], and every instrument runs that declaration.

#[cfg(feature = "full")]
pub mod advice;
mod before;
#[cfg(feature = "full")]
pub mod conformance;
#[cfg(feature = "full")]
pub mod driver;
pub mod fixtures;
pub mod harness;
#[cfg(feature = "full")]
pub mod probes;
#[cfg(feature = "full")]
pub mod reference_reader;
pub mod workloads;

// A dependency only for the features that it enables: see Cargo.toml.
#[cfg(feature = "full")]
use encoding_rs as _;
