//! An input file, which is open only while one of its chunks is being read.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use parqtune_dataset::{
    FileError, FileVersion, Footer, ParquetFile, Problem, ReadOptions, Reads, Source,
};
use parqtune_pages::{Chunk, or_encrypted};
use parqtune_semantics::{FileSemantics, IndexLabels};

use crate::schema::{LeafSources, Origin, Schema};
use crate::table::Part;

pub(crate) struct Input {
    pub path: PathBuf,
    pub footer: Arc<Footer>,
    pub version: FileVersion,
    pub has_checksums: bool,
    /// Empty until the output's schema is known.
    pub leaf_sources: LeafSources,
    shared: Mutex<Weak<Source>>,
    /// Keeps a file without a name open.
    _pinned: Option<Arc<Source>>,
}

/// An input with the metadata that planning needs.
pub(crate) struct InputFile {
    pub input: Input,
    pub semantics: FileSemantics,
}

/// Whether the pages of `file` have checksums. Writers give them to all pages or to none.
fn has_checksums(file: &ParquetFile) -> Result<bool, Problem> {
    let row_groups = file.footer().metadata().row_groups().iter();
    let mut chunks = row_groups.filter(|group| group.num_rows() > 0).flat_map(|g| g.columns());
    let Some(chunk) = chunks.next() else { return Ok(false) };
    let page = Chunk::new(file.source(), chunk)?.next_page()?;
    Ok(page.is_some_and(|page| page.has_checksum()))
}

/// Checks the value counts, from which memory is planned.
fn check_value_counts(footer: &Footer) -> Result<(), Problem> {
    // Without columns nothing else bounds the work that a footer's row count causes.
    let has_columns = footer.metadata().file_metadata().schema_descr().num_columns() > 0;
    if !has_columns && footer.row_count() > u32::MAX.into() {
        let what = format!("a table of {} rows without columns", footer.row_count());
        return Err(Problem::TooLarge { what, limit: u32::MAX.to_string() });
    }
    for row_group in footer.metadata().row_groups().iter().filter(|group| group.num_rows() > 0) {
        for chunk in row_group.columns() {
            let is_consistent = match chunk.column_descr().max_rep_level() {
                0 => chunk.num_values() == row_group.num_rows(),
                _ => chunk.num_values() >= row_group.num_rows(),
            };
            if !is_consistent {
                return Err(Problem::Damaged(format!(
                    "column {} declares {} values in a row group of {} rows",
                    chunk.column_path(),
                    chunk.num_values(),
                    row_group.num_rows()
                )));
            }
        }
    }
    Ok(())
}

impl InputFile {
    pub fn open(path: &Path, options: ReadOptions) -> Result<Self, FileError> {
        let file = ParquetFile::open_with(path, &Reads::default(), options)?;
        let has_checksums = check_value_counts(file.footer())
            .and_then(|()| has_checksums(&file))
            .map_err(|problem| file.error(or_encrypted(problem, file.source())))?;
        let input = Input {
            path: path.to_owned(),
            footer: Arc::clone(file.footer()),
            version: file.source().version(),
            has_checksums,
            leaf_sources: LeafSources::default(),
            shared: Mutex::default(),
            _pinned: None,
        };
        Ok(Self { input, semantics: FileSemantics::read(&file)? })
    }
}

impl Input {
    /// A file of sorted runs, which has no name. Errors name its `directory`.
    pub fn from_spill_file(
        file: std::fs::File,
        directory: &Path,
        leaf_sources: LeafSources,
    ) -> Result<Self, Problem> {
        let source = Arc::new(Source::of_file(file)?);
        Ok(Self {
            path: directory.to_owned(),
            footer: Arc::new(Footer::read(&source)?),
            version: source.version(),
            has_checksums: true,
            leaf_sources,
            shared: Mutex::new(Arc::downgrade(&source)),
            _pinned: Some(source),
        })
    }

    pub fn size_bytes(&self) -> u64 {
        self.version.len
    }

    /// Where this file stores a leaf of the output, if it does.
    pub fn origin(&self, output_leaf: usize) -> Option<&Origin> {
        self.leaf_sources.origins[output_leaf].as_ref()
    }

    /// The values of a leaf of the output, if it is this file's range index.
    pub fn index_labels(&self, output_leaf: usize) -> Option<IndexLabels> {
        let (leaf, labels) = self.leaf_sources.index_column?;
        (leaf == output_leaf).then_some(labels)
    }

    /// The file's bytes. All who hold it at one time share one descriptor.
    pub fn source(&self) -> Result<Arc<Source>, Problem> {
        let mut shared = self.shared.lock().expect("opening does not panic");
        if let Some(source) = shared.upgrade() {
            return Ok(source);
        }
        let source = Source::reopen(&self.path, self.version, &Reads::default())?;
        let source =
            Arc::new(source.with_ignored_checksums(self.footer.options().ignore_checksums));
        *shared = Arc::downgrade(&source);
        Ok(source)
    }

    pub fn error(&self, problem: Problem) -> FileError {
        problem.at(&self.path)
    }
}

/// Returns the row groups of `input` that have rows.
pub(crate) fn list_parts(input: &Arc<Input>) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut first_row = 0;
    for (group, metadata) in input.footer.metadata().row_groups().iter().enumerate() {
        if metadata.num_rows() > 0 {
            parts.push(Part { input: Arc::clone(input), group, first_row });
            first_row += metadata.num_rows().cast_unsigned();
        }
    }
    parts
}

/// The files of one output directory, with the schema that holds all their rows.
pub(crate) struct InputTable {
    pub schema: Schema,
    pub inputs: Vec<Arc<Input>>,
    /// One for each of `inputs`.
    pub semantics: Vec<FileSemantics>,
    /// The row groups that have rows.
    pub parts: Vec<Part>,
}

impl InputTable {
    /// `may_differ` allows a union of schemas.
    pub fn new(
        files: Vec<InputFile>,
        may_differ: bool,
        notes: &mut Vec<String>,
    ) -> crate::Result<Self> {
        let (inputs, semantics): (Vec<_>, Vec<_>) =
            files.into_iter().map(|file| (file.input, file.semantics)).unzip();
        let (schema, sources) = Schema::unify(&semantics, may_differ, notes)?;
        let inputs: Vec<_> = inputs
            .into_iter()
            .zip(sources)
            .map(|(input, leaf_sources)| Arc::new(Input { leaf_sources, ..input }))
            .collect();
        let parts = inputs.iter().flat_map(list_parts).collect();
        Ok(Self { schema, inputs, semantics, parts })
    }
}
