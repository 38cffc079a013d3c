//! The output path of a rewrite: which paths are allowed, and how the written files are committed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use parqtune_dataset::{Listing, ParquetFile, refuse_output_in_table};
use parqtune_io::{
    OutputCommitter, OutputKind, OutputOptions, SUMMARY_FILE_NAME, StagedOutput, is_same_file,
};

use crate::Result;
use crate::error::{refuse, writing};

pub(super) const UNFINISHED: &str = parqtune_io::UNFINISHED_EXTENSION;

const PARQUET_EXTENSION: &str = "parquet";

/// The name of the first file in each directory of the output.
const FIRST_FILE_NAME: &str = "part-00000.parquet";

pub(crate) struct Destination {
    committer: OutputCommitter,
    pub is_in_place: bool,
}

impl Destination {
    /// Validates the output `path` for the inputs in `listing`.
    ///
    /// `partitions` are the relative directories that the jobs write to. The output is a directory if
    /// one of them is not empty, if `splits_files`, or if `path` is one or ends in a slash.
    pub fn plan(
        path: &Path,
        listing: &Listing,
        partitions: &[&Path],
        splits_files: bool,
        overwrite: bool,
    ) -> Result<Self> {
        let is_directory = splits_files
            || partitions.iter().any(|partition| !partition.as_os_str().is_empty())
            || path.is_dir()
            || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let inputs = listing.files();
        let is_in_place =
            path.is_file() && inputs.iter().any(|input| is_same_file(path, &input.path));
        if is_in_place && (inputs.len() > 1 || is_directory) {
            refuse!(
                "{} is an input, and only one file can be rewritten in place as one file; name a new output",
                path.display()
            );
        }
        let kind = if is_directory { OutputKind::Directory } else { OutputKind::File };
        let committer =
            OutputCommitter::plan(path, &OutputOptions::new(kind).with_overwrite(overwrite))?;
        for alias in committer.aliases().chain([path]) {
            refuse_output_in_table(alias)?;
        }
        if !is_in_place {
            check_outside_inputs(&committer, listing, partitions)?;
        }
        for sidecar in committer.find_stale_sidecars()? {
            if sidecar.ends_with(SUMMARY_FILE_NAME) {
                check_summary_is_redundant(&sidecar, path, &inputs[0].path)?;
            }
        }
        Ok(Self { committer, is_in_place })
    }

    /// Returns the path as it was given.
    pub fn path(&self) -> &Path {
        self.committer.path()
    }

    pub fn is_directory(&self) -> bool {
        self.committer.is_directory()
    }

    /// Returns a directory on the output's file system.
    pub fn staging_parent(&self) -> &Path {
        self.committer.staging_parent()
    }

    pub fn stage(&self) -> Result<StagedOutput<'_>> {
        Ok(self.committer.stage()?)
    }

    /// Syncs `files` and gives them their final names within `staged`. Returns the paths that they
    /// have after the commit.
    pub fn prepare_commit(
        &self,
        staged: &mut StagedOutput<'_>,
        files: &[&Path],
    ) -> Result<Vec<PathBuf>> {
        for file in files {
            staged.sync_file(file)?;
        }
        if !self.is_directory() {
            fs::rename(files[0], staged.path()).map_err(writing(self.path()))?;
            return Ok(vec![self.path().to_owned()]);
        }
        let mut final_paths = Vec::new();
        for file in files {
            let renamed = file.with_extension(PARQUET_EXTENSION);
            fs::rename(file, &renamed).map_err(writing(self.path()))?;
            let relative_path = renamed.strip_prefix(staged.path()).expect("the file is staged");
            final_paths.push(self.path().join(relative_path));
        }
        Ok(final_paths)
    }
}

/// Fails if the next listing of the inputs would include the output, and so double the rows.
fn check_outside_inputs(
    committer: &OutputCommitter,
    listing: &Listing,
    partitions: &[&Path],
) -> Result<()> {
    for alias in committer.aliases() {
        let result = if committer.is_directory() {
            let files = Vec::from_iter(partitions.iter().map(|path| path.join(FIRST_FILE_NAME)));
            listing.check_directory_excluded(alias, &files)
        } else {
            listing.check_file_excluded(alias)
        };
        result.map_err(|problem| problem.at(committer.path()))?;
    }
    Ok(())
}

/// Returns the key-value metadata keys of `path`, or none if it is not readable as Parquet.
fn read_metadata_keys(path: &Path) -> BTreeSet<String> {
    let Ok(file) = ParquetFile::open(path) else { return BTreeSet::new() };
    let pairs = file.footer().metadata().file_metadata().key_value_metadata();
    pairs.into_iter().flatten().map(|pair| pair.key.clone()).collect()
}

/// Fails if removing the summary file would lose a metadata key that is stored nowhere else.
fn check_summary_is_redundant(summary: &Path, output: &Path, input: &Path) -> Result<()> {
    let mut keys = read_metadata_keys(summary);
    // Writers derive this key from the schema.
    keys.remove("ARROW:schema");
    for other in [input, &summary.with_file_name("_common_metadata")] {
        keys = &keys - &read_metadata_keys(other);
    }
    if !keys.is_empty() {
        refuse!(
            "{} describes {} and would become stale, but removing it would lose its metadata keys {keys:?}; name an output outside the dataset, or move the summary file away first",
            summary.display(),
            output.display()
        );
    }
    Ok(())
}
