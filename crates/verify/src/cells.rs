//! One hash for each row of a leaf, from its stored values and levels.

use std::ops::Range;

use parqtune_dataset::{Problem, Source};
use parqtune_digest::{CellHasher, Hash, TableHasher};
use parqtune_pages::{Entries, Unpacked};
use parquet::file::metadata::ColumnChunkMetaData;

/// The cells of one chunk, in row order.
pub(crate) struct Cells {
    pages: Unpacked,
    values: CellHasher,
    /// Hashes whatever is not one plain value, so that it can equal none.
    structure: CellHasher,
    /// The hash of each dictionary entry.
    entries: Vec<Hash>,
    /// The latest page, if each of its rows is just a value. Those are hashed as they are added.
    flat: Option<Entries>,
    /// The cells of the latest page, if it is of another kind.
    ready: Vec<Hash>,
    /// The cells of the latest page that are not added yet.
    left: Range<usize>,
    /// The levels and values so far of a repeated column's last row, which may go on in the next page.
    open_row: Vec<u8>,
}

impl Cells {
    pub fn new(source: &Source, chunk: &ColumnChunkMetaData, name: &str) -> Result<Self, Problem> {
        Ok(Self {
            pages: Unpacked::new(source, chunk)?,
            values: CellHasher::new(name),
            structure: CellHasher::new(&format!("{name}\0levels")),
            entries: Vec::new(),
            flat: None,
            ready: Vec::new(),
            left: 0..0,
            open_row: Vec::new(),
        })
    }

    /// Adds the next `row_count` cells to the block that `hasher` has started.
    pub fn add_to(
        &mut self,
        hasher: &mut TableHasher,
        name: &str,
        row_count: usize,
    ) -> Result<(), Problem> {
        let mut row = 0;
        while row < row_count {
            if self.left.is_empty() {
                self.read_page()?;
            }
            let cells = self.left.start..self.left.end.min(self.left.start + row_count - row);
            let (values, entries) = (self.values, &self.entries[..]);
            match &self.flat {
                None => hasher.add_cells(name, row, self.ready[cells.clone()].iter().copied()),
                Some(Entries { codes: Some(codes), .. }) => {
                    hasher.add_cells(
                        name,
                        row,
                        codes[cells.clone()].iter().map(|&code| entries[code as usize]),
                    );
                }
                // With its length known, the hash of a number is a few instructions.
                Some(Entries { table, .. }) if table.width() == Some(8) => {
                    let numbers = &table.data().as_chunks::<8>().0[cells.clone()];
                    hasher.add_cells(name, row, numbers.iter().map(|number| values.hash(number)));
                }
                Some(Entries { table, .. }) => {
                    hasher.add_cells(name, row, cells.clone().map(|at| values.hash(table.get(at))))
                }
            }
            (row, self.left.start) = (row + cells.len(), cells.end);
        }
        Ok(())
    }

    fn read_page(&mut self) -> Result<(), Problem> {
        self.flat = None;
        self.ready.clear();
        match self.pages.next_page()? {
            Some(page) => self.add(page),
            None if self.open_row.is_empty() => {
                return Err(Problem::Damaged("a column has fewer rows than its row group".into()));
            }
            None => self.close_row(),
        }
        self.left = 0..self.flat.as_ref().map_or(self.ready.len(), Entries::row_count);
        Ok(())
    }

    /// Fails if the chunk has rows that were not taken.
    pub fn finish(mut self) -> Result<(), Problem> {
        if self.left.is_empty() && self.open_row.is_empty() && self.pages.next_page()?.is_none() {
            return Ok(());
        }
        Err(Problem::Damaged("a column has more rows than its row group".into()))
    }

    fn close_row(&mut self) {
        if !self.open_row.is_empty() {
            self.ready.push(self.structure.hash(&self.open_row));
            self.open_row.clear();
        }
    }

    fn add(&mut self, page: Entries) {
        let (values, table) = (self.values, &page.table);
        if page.codes.is_some() && self.entries.is_empty() {
            self.entries = (0..table.count()).map(|at| values.hash(table.get(at))).collect();
        }
        if page.repetitions.is_empty() && page.definitions.is_empty() {
            return self.flat = Some(page);
        }
        let entries = std::mem::take(&mut self.entries);
        let value = |index: usize| {
            if page.codes.is_some() { entries[index] } else { values.hash(table.get(index)) }
        };
        match (&page.repetitions[..], &page.definitions[..]) {
            ([], definitions) => {
                let cell = |(index, level): (Option<usize>, &u32)| {
                    index.map_or_else(|| self.structure.hash(&level.to_le_bytes()), value)
                };
                self.ready.extend(page.indexes().zip(definitions).map(cell));
            }
            (repetitions, definitions) => {
                for (entry, (index, &repetition)) in page.indexes().zip(repetitions).enumerate() {
                    if repetition == 0 {
                        self.close_row();
                    }
                    self.open_row.extend(repetition.to_le_bytes());
                    self.open_row.push(index.is_some().into());
                    self.open_row.extend(
                        index.map_or_else(|| definitions[entry].into(), value).to_le_bytes(),
                    );
                }
            }
        }
        self.entries = entries;
    }
}
