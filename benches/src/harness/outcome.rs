//! What variants return, and how it is digested.

use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, RecordBatch, StringArray};
use arrow_buffer::{BooleanBuffer, Buffer};
use parqtune_digest::{Digester, Options};
use parqtune_measure::process::Usage;
use parqtune_measure::{Inputs, Output, hash_paths, sha256};

/// The result of a checked run.
pub struct Checked {
    /// What it produced.
    pub output: Output,
    /// What it used, if it ran in another process and timed itself.
    pub usage: Option<Usage>,
}

impl From<Output> for Checked {
    fn from(output: Output) -> Self {
        Self { output, usage: None }
    }
}

/// What a variant returns for the fixture `F`. It may be lazy.
pub trait Outcome<F>: Sized {
    /// Finishes the work and drops the result. This is timed.
    fn drain(self) -> Result<()> {
        drop(black_box(self));
        Ok(())
    }

    /// Finishes the work and digests the result. This is not timed.
    fn check(self, fixture: &F) -> Result<Checked>;
}

impl<F, O: Outcome<F>> Outcome<F> for Result<O> {
    fn drain(self) -> Result<()> {
        self?.drain()
    }

    fn check(self, fixture: &F) -> Result<Checked> {
        self?.check(fixture)
    }
}

/// A stream of batches, whose order counts.
pub struct Batches<I>(pub I);

impl<F, E: Into<anyhow::Error>, I: Iterator<Item = Result<RecordBatch, E>>> Outcome<F>
    for Batches<I>
{
    fn drain(mut self) -> Result<()> {
        self.0.try_for_each(|batch| black_box(batch).map(drop).map_err(Into::into))
    }

    fn check(self, _: &F) -> Result<Checked> {
        Ok(ordered_output(self.0)?.into())
    }
}

/// One column.
impl<F> Outcome<F> for ArrayRef {
    fn check(self, _: &F) -> Result<Checked> {
        Ok(ordered_output([RecordBatch::try_from_iter([("result", self)])])?.into())
    }
}

/// Which rows or containers pass.
impl<F> Outcome<F> for BooleanBuffer {
    fn check(self, fixture: &F) -> Result<Checked> {
        (Arc::new(BooleanArray::from(self)) as ArrayRef).check(fixture)
    }
}

/// The bytes of a file.
impl<F> Outcome<F> for Vec<u8> {
    fn check(self, fixture: &F) -> Result<Checked> {
        (Arc::new(BinaryArray::from_vec(vec![&self])) as ArrayRef).check(fixture)
    }
}

/// A result that is compared as it prints.
pub struct Printed<T>(pub T);

impl<F, T: std::fmt::Debug> Outcome<F> for Printed<T> {
    fn check(self, fixture: &F) -> Result<Checked> {
        (Arc::new(StringArray::from(vec![format!("{:?}", self.0)])) as ArrayRef).check(fixture)
    }
}

/// The digest and size of `batches`, in their order.
pub fn ordered_output<E: Into<anyhow::Error>>(
    batches: impl IntoIterator<Item = Result<RecordBatch, E>>,
) -> Result<Output> {
    let (mut digester, mut output_bytes) = (Digester::new(Options::default()), 0);
    for batch in batches {
        let batch = batch.map_err(Into::into)?;
        digester.update(&batch)?;
        for column in batch.columns() {
            output_bytes += column.to_data().get_slice_memory_size()? as u64;
        }
    }
    Ok(Output { digest: digester.finish(), output_bytes, ..Output::default() })
}

/// The SHA-256 of the buffers of `batches`.
pub fn hash_batches<'a>(batches: impl IntoIterator<Item = &'a RecordBatch>) -> String {
    let mut pending: Vec<_> =
        batches.into_iter().flat_map(RecordBatch::columns).map(|column| column.to_data()).collect();
    let mut buffers: Vec<Buffer> = Vec::new();
    while let Some(data) = pending.pop() {
        buffers
            .extend(data.buffers().iter().chain(data.nulls().map(|nulls| nulls.buffer())).cloned());
        pending.extend_from_slice(data.child_data());
    }
    // Slices of one array share buffers.
    let mut seen = std::collections::HashSet::new();
    buffers.retain(|buffer| buffer.is_empty() || seen.insert((buffer.as_ptr(), buffer.len())));
    sha256(buffers.iter().map(Buffer::as_slice))
}

/// The inputs of a fixture that is the files at or under `paths`, wherever those lie.
pub fn hash_files(paths: &[&Path]) -> Result<Inputs> {
    Ok([("files".to_owned(), sha256(hash_paths(paths)?.into_values()))].into())
}
