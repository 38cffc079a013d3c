//! Turns the input files into one job for each output directory, and makes the decisions that must
//! be the same for all of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use parqtune_dataset::{Found, partition_of};
use parqtune_semantics::{
    RangeIndexPolicy, group_by_output_directory, resolve_range_indexes, unkeyed_directories,
};
use parqtune_sort::Threads;

use crate::budget::Budget;
use crate::error::refuse;
use crate::input::InputFile;
use crate::job::Job;
use crate::string_encoding::choose_string_encodings;
use crate::{Options, Result};

/// The input files of each directory of the output.
pub(crate) struct DirectoryMapping<'a> {
    directories: Vec<(PathBuf, Vec<&'a Found>)>,
}

impl<'a> DirectoryMapping<'a> {
    /// Fails if `output` would be one file, and so lose a value that a directory name holds.
    pub fn new(files: &'a [Found], output: &Path, options: &Options) -> Result<Self> {
        let absolute_output = std::path::absolute(output).unwrap_or_else(|_| output.to_owned());
        let mapping = Self { directories: group_by_output_directory(files, &absolute_output) };
        let is_directory = options.file_bytes.is_some()
            || output.is_dir()
            || output.as_os_str().as_encoded_bytes().ends_with(b"/");
        let is_partitioned = files.iter().any(|file| !partition_of(&file.relative).is_empty());
        if is_directory || is_partitioned {
            return Ok(mapping);
        }
        let output = output.display();
        if let Some(file) = files.iter().find(|f| !unkeyed_directories(f).as_os_str().is_empty()) {
            refuse!(
                "{} is in the subdirectory {:?}, whose name may be a column's value, and the one file {output} would not hold it. End the output with / to keep the subdirectories, or list them as the inputs to merge them",
                file.path.display(),
                unkeyed_directories(file)
            );
        }
        if let [(directory, files)] = &mapping.directories[..]
            && mapping.has_subdirectories()
        {
            refuse!(
                "{} has the partition {directory:?}, and the one file {output} would not hold it. End the output with /, or put it in a directory of that name",
                files[0].path.display()
            );
        }
        Ok(mapping)
    }

    /// The directories, relative to the output. The output itself is the empty path.
    pub fn directories(&self) -> Vec<&Path> {
        self.directories.iter().map(|(directory, _)| directory.as_path()).collect()
    }

    fn has_subdirectories(&self) -> bool {
        self.directories.iter().any(|(directory, _)| !directory.as_os_str().is_empty())
    }

    pub fn plan_jobs(
        self,
        options: &Options,
        budget: Budget,
        threads: Threads,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Job>> {
        let mut opened = Vec::new();
        for (_, files) in &self.directories {
            let open = |file: &&Found| InputFile::open(&file.path, options.read_options());
            opened.push(threads.try_map(files, open)?);
        }
        let keeps_positions = options.layout.order == crate::Order::Unchanged
            && options.file_bytes.is_none()
            && self.directories.len() == 1;
        let policy = if keeps_positions {
            RangeIndexPolicy::StoreGaps
        } else {
            RangeIndexPolicy::StoreLabels
        };
        let mut semantics: Vec<_> = opened.iter_mut().flatten().map(|f| &mut f.semantics).collect();
        if resolve_range_indexes(&mut semantics, policy)? {
            notes.push("the labels of the pandas range index are stored as a column".into());
        }
        if options.dedup.is_some() && self.directories.len() > 1 {
            notes.push(format!(
                "--dedup works within a partition: a key can remain once in each of the {} directories",
                self.directories.len()
            ));
        }
        let mut jobs = Vec::new();
        for ((directory, _), files) in self.directories.into_iter().zip(opened) {
            jobs.push(Job::new(directory, files, options, budget, notes)?);
        }
        reserve_categories(&mut jobs)?;
        choose_string_encodings(&mut jobs)?;
        Ok(jobs)
    }
}

/// Widens dictionary index types alike in all directories, since readers apply one file's schema to
/// the whole table.
fn reserve_categories(jobs: &mut [Job]) -> Result<()> {
    let mut max_counts = HashMap::new();
    for job in &*jobs {
        for &(leaf, count) in &job.metadata.category_counts {
            let max_count = max_counts.entry(job.schema.leaves[leaf].name()).or_insert(0);
            *max_count = count.max(*max_count);
        }
    }
    for Job { metadata, schema, .. } in jobs {
        for &(leaf, _) in &metadata.category_counts {
            let count = max_counts[&schema.leaves[leaf].name()];
            metadata.table.reserve_categories(&schema.stored_footer, leaf, count);
        }
        metadata.table.check_writable()?;
    }
    Ok(())
}
