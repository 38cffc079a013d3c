//! One side of a comparison: the hash of its rows, and descriptions of its schema and metadata.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use parqtune_dataset::{
    FileError, Found, ParquetFile, Problem, ReadOptions, Reads, describe_field, partition_of,
};
use parqtune_digest::{CellHasher, Hash, RowOrder, TableHash, TableHasher};
use parqtune_pages::or_encrypted;
use parqtune_prune::ColumnName;
use parqtune_semantics::{
    Description, FileSemantics, RangeIndexPolicy, SemanticsError, describe_annotations,
    describe_table, resolve_range_indexes, unkeyed_directories,
};
use parqtune_sort::Threads;

use crate::cells::Cells;

/// A block's row hashes stay in the L1 cache while each column is added.
const BLOCK_ROWS: usize = 2048;

/// Which directory names count as columns.
pub(crate) struct DirectoryColumns {
    /// The Hive keys below the listed path of either side.
    hive_keys: BTreeSet<String>,
    /// Whether both sides have other subdirectories. If only one does, its metadata differs.
    includes_unkeyed: bool,
}

fn has_unkeyed_directories(file: &Found) -> bool {
    !unkeyed_directories(file).as_os_str().is_empty()
}

impl DirectoryColumns {
    pub fn new(first: &[Found], second: &[Found]) -> Self {
        let partitions = first.iter().chain(second).flat_map(|file| partition_of(&file.relative));
        Self {
            hive_keys: partitions.map(|(key, _)| key).collect(),
            includes_unkeyed: [first, second].iter().all(|f| f.iter().any(has_unkeyed_directories)),
        }
    }

    /// Returns the name and the cell of each such column for the rows of `file`.
    fn cells(&self, file: &Found) -> Vec<(String, Hash)> {
        // The deepest directory wins, and the listed path supplies keys that only the other side has below it.
        let partition: HashMap<_, _> =
            file.partition().into_iter().chain(partition_of(&file.relative)).collect();
        let mut values = Vec::new();
        for key in &self.hive_keys {
            values.extend(
                partition.get(key).map(|v| (format!("{key} (partition)"), format!("{v:?}"))),
            );
        }
        if self.includes_unkeyed {
            values.push(("(directory)".into(), format!("{:?}", unkeyed_directories(file))));
        }
        let hash_cell = |(name, value): (String, String)| {
            let cell = CellHasher::new(&name).hash(value.as_bytes());
            (name, cell)
        };
        values.into_iter().map(hash_cell).collect()
    }
}

pub(crate) struct TableFile {
    semantics: FileSemantics,
    /// The index of its directory, in order of first appearance.
    directory_index: usize,
    directory_cells: Vec<(String, Hash)>,
}

pub(crate) struct Table {
    pub files: Vec<TableFile>,
    /// Subdirectories that are not compared as a column.
    unmatched_directories: BTreeSet<PathBuf>,
}

impl Table {
    pub fn open(
        found: &[Found],
        directory_columns: &DirectoryColumns,
        options: ReadOptions,
        threads: Threads,
    ) -> Result<Self, FileError> {
        let semantics = threads.try_map(found, |file| {
            FileSemantics::read(&ParquetFile::open_with(&file.path, &Reads::default(), options)?)
        })?;
        let mut directory_indices = HashMap::new();
        let mut table = Self { files: Vec::new(), unmatched_directories: BTreeSet::new() };
        for (file, semantics) in found.iter().zip(semantics) {
            let next_index = directory_indices.len();
            table.files.push(TableFile {
                semantics,
                directory_index: *directory_indices
                    .entry(file.relative.parent())
                    .or_insert(next_index),
                directory_cells: directory_columns.cells(file),
            });
            if !directory_columns.includes_unkeyed && has_unkeyed_directories(file) {
                table.unmatched_directories.insert(unkeyed_directories(file));
            }
        }
        Ok(table)
    }

    /// Makes range indexes columns as `policy` says. Returns whether any became one.
    pub fn store_range_indexes(&mut self, policy: RangeIndexPolicy) -> Result<bool, FileError> {
        let mut files: Vec<_> = self.files.iter_mut().collect();
        files.sort_by_key(|file| file.directory_index);
        let mut files: Vec<_> = files.into_iter().map(|file| &mut file.semantics).collect();
        let mut pending = vec![&mut files[..]];
        let mut is_stored = false;
        while let Some(files) = pending.pop() {
            match resolve_range_indexes(files, policy) {
                Ok(result) => is_stored |= result,
                Err(SemanticsError::File(error)) => return Err(error),
                // Only some files have labels, so each file is taken by itself.
                Err(_) => pending.extend(files.chunks_mut(1)),
            }
        }
        Ok(is_stored)
    }

    /// Fails if a file has changed since its footer was read.
    pub fn check_unchanged(&self) -> Result<(), FileError> {
        self.files
            .iter()
            .try_for_each(|file| file.semantics.footer().check_file_unchanged(file.path()))
    }

    fn directories(&self) -> Vec<Vec<&FileSemantics>> {
        let mut directories: Vec<Vec<_>> = Vec::new();
        for file in &self.files {
            directories.resize(directories.len().max(file.directory_index + 1), Vec::new());
            directories[file.directory_index].push(&file.semantics);
        }
        directories
    }

    pub fn describe_metadata(&self, includes_extents: bool) -> Result<Description, FileError> {
        let mut description = describe_table(&self.directories(), includes_extents)?;
        if let Some(example) = self.unmatched_directories.first() {
            let name = format!("names of subdirectories, such as {example:?}, which may be values");
            description.insert(name, BTreeSet::new());
        }
        Ok(description)
    }

    pub fn describe_columns(&self) -> Result<Description, FileError> {
        let mut description = Description::new();
        for files in
            self.files.chunk_by(|a, b| a.semantics.encoded_schema() == b.semantics.encoded_schema())
        {
            let file = &files[0].semantics;
            for (field, node) in file.fields().iter().zip(&file.schema_root()?.children) {
                let name = format!("column {}", ColumnName::from(field.name()));
                let text =
                    format!("`{}{}`", describe_field(field), describe_annotations(node, field));
                description.entry(name).or_default().insert(text);
            }
        }
        Ok(description)
    }

    /// Returns each file's column names in order, after the root name of its directory's first file.
    pub fn outlines(&self) -> BTreeSet<Vec<&str>> {
        let mut outlines = BTreeSet::new();
        for files in self.directories() {
            let root_name = files[0].footer().metadata().file_metadata().schema().name();
            for file in files {
                let names = file.fields().iter().map(|field| field.name());
                outlines.insert([root_name].into_iter().chain(names).collect());
            }
        }
        outlines
    }

    pub fn hash_rows(&self, order: RowOrder, threads: Threads) -> Result<TableHash, FileError> {
        if order == RowOrder::Counts {
            let mut hasher = TableHasher::new(order);
            for file in &self.files {
                file.hash_all_rows(&mut hasher, |_| {})?;
            }
            return Ok(hasher.finish());
        }
        let mut table_hash = TableHash::default();
        for file in &self.files {
            let opened = file.open()?;
            let hashes = threads.try_map(file.row_groups(), |row_group| {
                let mut hasher = TableHasher::new(order);
                file.hash_row_group(&opened, row_group, &mut hasher, |_| {})?;
                Ok::<_, FileError>(hasher.finish())
            })?;
            for hash in hashes {
                table_hash.absorb(hash);
            }
        }
        Ok(table_hash)
    }
}

#[derive(Clone, Copy)]
struct RowGroupPosition {
    index: usize,
    first_row: u64,
}

impl TableFile {
    pub fn path(&self) -> &Path {
        self.semantics.path()
    }

    fn open(&self) -> Result<ParquetFile, FileError> {
        ParquetFile::reopen(self.path(), self.semantics.footer(), &Reads::default())
    }

    fn row_groups(&self) -> Vec<RowGroupPosition> {
        let mut positions = Vec::new();
        let mut first_row = 0;
        for (index, row_group) in self.semantics.footer().metadata().row_groups().iter().enumerate()
        {
            positions.push(RowGroupPosition { index, first_row });
            first_row += row_group.num_rows().cast_unsigned();
        }
        positions
    }

    /// Adds every row to `hasher`, and passes each block's row hashes to `inspect`.
    pub fn hash_all_rows(
        &self,
        hasher: &mut TableHasher,
        mut inspect: impl FnMut(&[Hash]),
    ) -> Result<(), FileError> {
        let file = self.open()?;
        for row_group in self.row_groups() {
            self.hash_row_group(&file, row_group, hasher, &mut inspect)?;
        }
        Ok(())
    }

    fn hash_row_group(
        &self,
        file: &ParquetFile,
        position: RowGroupPosition,
        hasher: &mut TableHasher,
        inspect: impl FnMut(&[Hash]),
    ) -> Result<(), FileError> {
        self.hash_chunks(file, position, hasher, inspect)
            .map_err(|problem| file.error(or_encrypted(problem, file.source())))
    }

    fn hash_chunks(
        &self,
        file: &ParquetFile,
        position: RowGroupPosition,
        hasher: &mut TableHasher,
        mut inspect: impl FnMut(&[Hash]),
    ) -> Result<(), Problem> {
        let row_group = file.footer().metadata().row_group(position.index);
        let mut columns = Vec::new();
        let mut names = BTreeSet::new();
        for chunk in row_group.columns() {
            let mut name = ColumnName(chunk.column_path().parts().to_vec()).to_string();
            // Columns that share a name are told apart by their position.
            while !names.insert(name.clone()) {
                name.push('\'');
            }
            columns.push((Cells::new(file.source(), chunk, &name)?, name));
        }
        let index_column = self.semantics.index_labels().zip(self.semantics.fields().last());
        let index_column = index_column
            .map(|(labels, field)| (labels, ColumnName::from(field.name()).to_string()));
        let row_count = row_group.num_rows() as usize;
        for start in (0..row_count).step_by(BLOCK_ROWS) {
            let block_rows = BLOCK_ROWS.min(row_count - start);
            hasher.start_rows(block_rows);
            for (cells, name) in &mut columns {
                cells.add_to(hasher, name, block_rows)?;
            }
            for (name, cell) in &self.directory_cells {
                hasher.add_cells(name, 0, std::iter::repeat(*cell));
            }
            if let Some((labels, name)) = &index_column {
                let cell_hasher = CellHasher::new(name);
                let rows = position.first_row + start as u64..;
                let cells = rows.map(|row| cell_hasher.hash(&labels.label(row).to_le_bytes()));
                hasher.add_cells(name, 0, cells);
            }
            inspect(hasher.end_rows());
        }
        columns.into_iter().try_for_each(|(cells, _)| cells.finish())
    }
}
