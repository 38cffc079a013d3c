//! Reads one leaf of a series of row groups, any number of rows at a time.

use std::sync::Arc;

use parqtune_dataset::{FileError, Problem, Source};
use parqtune_pages::{Entries, Unpacked, or_encrypted};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::Builder;
use crate::input::Input;
use crate::schema::Origin;

/// One row group of an input.
#[derive(Clone)]
pub(crate) struct Part {
    pub input: Arc<Input>,
    pub group: usize,
    /// The index of its first row in the file.
    pub first_row: u64,
}

impl Part {
    pub fn metadata(&self) -> &RowGroupMetaData {
        self.input.footer.metadata().row_group(self.group)
    }

    /// The column chunk that holds a leaf of the output, if there is one.
    pub fn chunk(&self, output_leaf: usize) -> Option<&ColumnChunkMetaData> {
        Some(self.metadata().column(self.input.origin(output_leaf)?.leaf))
    }

    pub fn row_count(&self) -> usize {
        self.metadata().num_rows() as usize
    }

    /// Names the file in a problem that reading this row group had.
    pub fn error(&self, problem: Problem) -> FileError {
        self.input.error(match self.input.source() {
            Ok(source) => or_encrypted(problem, &source),
            Err(_) => problem,
        })
    }
}

pub(crate) struct Cursor<'a> {
    /// The row groups that are not finished. None is empty.
    parts: &'a [Part],
    leaf: usize,
    /// The rows that were read from the first of them.
    row: usize,
    chunk: Option<OpenChunk>,
}

struct OpenChunk {
    /// Keeps the file open for the other leaves too.
    _source: Arc<Source>,
    pages: Unpacked,
    page: Option<Entries>,
    /// The entries and the values that were read from the page.
    entry: usize,
    value: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(parts: &'a [Part], leaf: usize) -> Self {
        Self { parts, leaf, row: 0, chunk: None }
    }

    /// Adds the next `row_count` rows, which must be there, to `column`.
    pub fn read(&mut self, row_count: usize, column: &mut Builder) -> Result<(), FileError> {
        self.advance(row_count, Some(column))
    }

    /// Passes over the next `row_count` rows, and decodes as few pages as it can.
    pub fn skip(&mut self, row_count: usize) -> Result<(), FileError> {
        self.advance(row_count, None)
    }

    fn advance(
        &mut self,
        mut row_count: usize,
        mut column: Option<&mut Builder>,
    ) -> Result<(), FileError> {
        while row_count > 0 {
            let part = &self.parts[0];
            let taken = row_count.min(part.row_count() - self.row);
            let is_last = self.row + taken == part.row_count();
            match (part.input.origin(self.leaf), column.as_deref_mut()) {
                (None, Some(column)) => match part.input.index_labels(self.leaf) {
                    Some(labels) => {
                        let first_row = part.first_row + self.row as u64;
                        column.push_labels(labels, first_row..first_row + taken as u64);
                    }
                    None => column.push_nulls(taken),
                },
                (None, None) => {}
                (_, None) if is_last => {}
                (Some(origin), column) => self
                    .read_chunk(origin, taken, is_last, column)
                    .map_err(|problem| part.error(problem))?,
            }
            (row_count, self.row) = (row_count - taken, self.row + taken);
            if is_last {
                (self.parts, self.row, self.chunk) = (&self.parts[1..], 0, None);
            }
        }
        Ok(())
    }

    /// Frees the page and the dictionary. They are read again if they are needed.
    pub fn release(&mut self) {
        if let Some(chunk) = &mut self.chunk {
            chunk.pages.release(chunk.page.take());
        }
    }

    fn read_chunk(
        &mut self,
        origin: &Origin,
        row_count: usize,
        is_last: bool,
        column: Option<&mut Builder>,
    ) -> Result<(), Problem> {
        let chunk = match &mut self.chunk {
            Some(chunk) => chunk,
            closed => {
                let source = self.parts[0].input.source()?;
                let pages = Unpacked::new(&source, self.parts[0].metadata().column(origin.leaf))?;
                closed.insert(OpenChunk { _source: source, pages, page: None, entry: 0, value: 0 })
            }
        };
        chunk.read(origin, row_count, column)?;
        if is_last && (chunk.page.is_some() || chunk.pages.next_page()?.is_some()) {
            return Err(Problem::Damaged("a column has more rows than its row group".into()));
        }
        Ok(())
    }
}

impl OpenChunk {
    fn read(
        &mut self,
        origin: &Origin,
        mut rows_left: usize,
        mut column: Option<&mut Builder>,
    ) -> Result<(), Problem> {
        let mut is_first_page = true;
        loop {
            if self.page.is_none() {
                if column.is_none() && self.entry == 0 {
                    rows_left -= self.pages.skip_pages(rows_left)?;
                }
                self.page = self.pages.next_page()?;
            }
            let page = match &self.page {
                Some(page) => page,
                None if rows_left == 0 => return Ok(()),
                None => {
                    return Err(Problem::Damaged(
                        "a column has fewer rows than its row group".into(),
                    ));
                }
            };
            let (entry_count, is_flat) = (page.located.entry_count(), page.repetitions.is_empty());
            if std::mem::take(&mut is_first_page) && !is_flat && page.repetitions[self.entry] != 0 {
                return Err(Problem::Damaged(
                    "a column chunk starts in the middle of a row".into(),
                ));
            }
            let mut end = self.entry;
            if is_flat {
                end = entry_count.min(end + rows_left);
                rows_left -= end - self.entry;
            }
            while let Some(&level) =
                page.repetitions.get(end).filter(|&&level| level > 0 || rows_left > 0)
            {
                (end, rows_left) = (end + 1, rows_left - usize::from(level == 0));
            }
            match &mut column {
                Some(column) => column.push(page, self.entry..end, &mut self.value, origin)?,
                None => self.value += page.value_count(self.entry..end),
            }
            self.entry = end;
            if end < entry_count {
                return Ok(());
            }
            (self.page, self.entry, self.value) = (None, 0, 0);
            // A repeated leaf's last row may go on in the next page.
            if is_flat && rows_left == 0 {
                return Ok(());
            }
        }
    }
}
