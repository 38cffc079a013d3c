//! Output files of the commands, other than a rewrite's.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parqtune_dataset::{Listing, has_parquet_extension, refuse_output_in_table};
use parqtune_io::{OutputCommitter, OutputKind, OutputOptions, input_log};

use crate::common;

/// An output path that was validated before the command read its inputs.
pub struct OutputFile {
    committer: OutputCommitter,
}

impl OutputFile {
    /// Plans the output `path` of a command that reads the files, directories or globs `inputs`.
    pub fn plan(path: &Path, overwrite: bool, inputs: &[PathBuf]) -> Result<Self> {
        Self::plan_with_files(path, overwrite, inputs, [])
    }

    /// Like [`plan`](Self::plan), for a command that also reads `other_files`.
    pub fn plan_with_files<'a>(
        path: &Path,
        overwrite: bool,
        inputs: &[PathBuf],
        other_files: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self> {
        // No output of these commands is Parquet, so a new file can clash only through its extension.
        let may_clash = path.is_file() || has_parquet_extension(path);
        let listing = Listing::try_new(if may_clash { inputs } else { &[] })?;
        let options = OutputOptions::new(OutputKind::Stream)
            .with_overwrite(overwrite)
            .with_inputs(other_files.into_iter().map(|file| -> &Path { file }))
            .with_inputs(listing.files().iter().map(|file| file.path.as_path()));
        let committer = OutputCommitter::plan(path, &options)?;
        if !committer.is_stream() {
            for alias in committer.aliases().chain([path]) {
                refuse_output_in_table(alias)?;
            }
            for alias in committer.aliases().filter(|alias| has_parquet_extension(alias)) {
                listing.check_file_excluded(alias).map_err(|problem| problem.at(path))?;
            }
        }
        Ok(Self { committer })
    }

    pub fn path(&self) -> &Path {
        self.committer.path()
    }

    /// Commits what `write` produces, provided that no input has changed by the time it returns.
    pub fn write(&self, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        let warnings = self.committer.write_file(|writer| {
            match write(writer) {
                Err(error) if error.is::<parqtune_scan::ScanError>() => return Err(error),
                result => {
                    result.with_context(|| format!("cannot write {}", self.path().display()))?;
                }
            }
            Ok(input_log::verify()?)
        })?;
        common::notes(&Vec::from_iter(warnings.iter().map(ToString::to_string)));
        Ok(())
    }

    /// Commits `contents`, provided that no input has changed.
    pub fn write_bytes(&self, contents: &[u8]) -> Result<()> {
        self.write(|writer| Ok(writer.write_all(contents)?))
    }
}
