//! What rows cost in memory, known before they are loaded.

use parqtune_dataset::{PageOffsets, Problem};
use parqtune_pages::{Chunk, Unpacked, is_all_coded};
use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;

use crate::Result;
use crate::schema::{OutputLeaf, Schema};
use crate::table::Part;
use crate::table::form::Form;

/// Every budget has room for a page and a dictionary of up to this size.
pub(crate) const USUAL_PAGE_BYTES: f64 = (8 << 20) as f64;

/// What one leaf has for each row, on average.
#[derive(Clone, Copy, Default)]
pub(crate) struct LeafCost {
    pub entries: f64,
    pub heap_bytes: f64,
    /// All that it takes in memory, at most.
    pub bytes: f64,
    /// No average: the most that reading one page takes, if that is more than usual.
    large_page_bytes: f64,
}

/// Consecutive rows that are taken to be of one size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stretch {
    pub rows: usize,
    pub row_bytes: f64,
}

#[derive(Clone)]
pub(crate) struct Costs {
    pub leaves: Vec<LeafCost>,
    /// All rows, in order.
    stretches: Vec<Stretch>,
    /// Rows that are far larger than usual, the largest first.
    dense: Vec<Stretch>,
    pub row_count: usize,
    /// What a row takes in memory, on average.
    pub row_bytes: f64,
}

/// One leaf of one row group.
struct Stored<'a> {
    part: &'a Part,
    leaf: &'a OutputLeaf,
    /// The chunk and its number, unless the file lacks the column.
    chunk: Option<(&'a ColumnChunkMetaData, usize)>,
}

/// What a page holds, apart from the dictionary.
struct PageSize {
    rows: usize,
    entries: usize,
    heap_bytes: usize,
}

impl<'a> Stored<'a> {
    fn new(part: &'a Part, leaf: &'a OutputLeaf) -> Self {
        let index = part.input.origin(leaf.leaf.index).map(|origin| origin.leaf);
        Self { part, leaf, chunk: index.map(|index| (part.metadata().column(index), index)) }
    }

    fn has_heap(&self) -> bool {
        matches!(self.leaf.form, Form::Spanned { .. })
    }

    /// Shared prefixes are stored once, so only decoding tells what such values take.
    fn shares_prefixes(&self) -> bool {
        self.has_heap()
            && self.chunk.is_some_and(|(chunk, _)| {
                chunk.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY)
            })
    }

    /// An entry's word and its levels.
    fn entry_bytes(&self) -> f64 {
        let word_bytes = match (self.leaf.form, self.chunk) {
            (Form::Inline(form), _) => form.width.next_power_of_two(),
            (_, Some((chunk, _))) if !is_all_coded(chunk) => 12,
            _ => 8,
        };
        word_bytes as f64
            + f64::from(self.leaf.max_definition.min(1) + self.leaf.max_repetition.min(1))
    }

    /// The chunk's totals. `decoded_bytes` is what its shared prefixes add.
    fn cost(&self, decoded_bytes: f64) -> LeafCost {
        let row_count = self.part.row_count() as f64;
        let entries = self.chunk.map_or(row_count, |(chunk, _)| chunk.num_values() as f64);
        let stored = self.chunk.filter(|_| self.has_heap());
        let heap_bytes = decoded_bytes
            + stored.map_or(0.0, |(chunk, _)| chunk.uncompressed_size().max(0) as f64);
        let start_bytes = if self.leaf.max_repetition > 0 { 4.0 * row_count } else { 0.0 };
        LeafCost {
            entries,
            heap_bytes,
            bytes: entries * self.entry_bytes() + heap_bytes + start_bytes,
            large_page_bytes: 0.0,
        }
    }

    /// What reading a page takes. Beside it lie first its stored bytes, and then its unpacked levels.
    fn reading_bytes(&self, page_bytes: f64, entries: usize, dictionary_bytes: f64) -> f64 {
        let stored_share = self.chunk.map_or(0.0, |(chunk, _)| {
            (chunk.compressed_size() as f64 / chunk.uncompressed_size().max(1) as f64)
                .clamp(0.0, 1.0)
        });
        let stored_bytes = stored_share * page_bytes.max(dictionary_bytes);
        page_bytes + dictionary_bytes + stored_bytes.max(6.0 * entries as f64)
    }

    /// The pages, from their headers where those and the offset index tell enough. None are given
    /// if all rows are of one size.
    fn pages(&self) -> Result<Vec<PageSize>, Problem> {
        let is_repeated = self.leaf.max_repetition > 0;
        let Some((chunk, index)) = self.chunk.filter(|_| is_repeated || self.has_heap()) else {
            return Ok(Vec::new());
        };
        let (source, mut sizes) = (self.part.input.source()?, Vec::new());
        let offsets =
            is_repeated.then(|| PageOffsets::read(&source, self.part.metadata(), index)).flatten();
        let mut add = |rows, entries, bytes| {
            sizes.push(PageSize { rows, entries, heap_bytes: usize::from(self.has_heap()) * bytes })
        };
        if self.shares_prefixes() || is_repeated && offsets.is_none() {
            let mut pages = Unpacked::new(&source, chunk)?;
            while let Some(page) = pages.next_page()? {
                let bytes = if page.codes.is_none() { page.table.data().len() } else { 0 };
                add(page.row_count(), page.located.entry_count(), bytes);
            }
        } else {
            let mut pages = Chunk::new(&source, chunk)?;
            let mut indexed = offsets.iter().flat_map(|offsets| &offsets.rows);
            while let Some(page) = pages.next_page()? {
                let rows = indexed.next().map_or(page.entry_count(), ExactSizeIterator::len);
                add(rows, page.entry_count(), page.uncompressed_bytes());
            }
        }
        Ok(sizes)
    }
}

/// The totals of each leaf of `part`, and its rows' sizes.
fn part_costs(
    part: &Part,
    schema: &Schema,
    even_part_bytes: f64,
) -> Result<(Vec<LeafCost>, Vec<Stretch>), Problem> {
    let (row_count, chunks) =
        (part.row_count(), schema.leaves.iter().map(|leaf| Stored::new(part, leaf)));
    let is_large = chunks.clone().map(|chunk| chunk.cost(0.0).bytes).sum::<f64>() > even_part_bytes;
    // Each change of the size of a row, and where it is.
    let (mut totals, mut steps, mut even_bytes) = (Vec::new(), Vec::new(), 0.0);
    for chunk in chunks {
        let is_decoded = chunk.shares_prefixes();
        let pages = if is_large || is_decoded { chunk.pages()? } else { Vec::new() };
        let decoded = pages.iter().filter(|_| is_decoded).map(|page| page.heap_bytes as f64);
        let mut total = chunk.cost(decoded.sum());
        let (mut row, mut unplaced_bytes, mut largest_bytes, mut most_entries) =
            (0, total.bytes, 0f64, 0);
        for page in pages {
            // A page in which no row starts belongs to the row before it.
            let start = if page.rows == 0 { row.max(1) - 1 } else { row.min(row_count - 1) };
            row = row_count.min(start + page.rows.max(1));
            let bytes = page.entries as f64 * chunk.entry_bytes() + page.heap_bytes as f64;
            let row_bytes = bytes / (row - start) as f64;
            steps.extend([(start, row_bytes), (row, -row_bytes)]);
            unplaced_bytes -= bytes;
            (largest_bytes, most_entries) =
                (largest_bytes.max(bytes), most_entries.max(page.entries));
        }
        let reading_bytes =
            chunk.reading_bytes(largest_bytes, most_entries, unplaced_bytes.max(0.0));
        if largest_bytes > 0.0 && reading_bytes > USUAL_PAGE_BYTES {
            total.large_page_bytes = reading_bytes;
        }
        even_bytes += unplaced_bytes.max(0.0);
        totals.push(total);
    }
    steps.push((row_count, 0.0));
    steps.sort_by_key(|(row, _)| *row);
    let (mut stretches, mut start, mut row_bytes) = (Vec::new(), 0, even_bytes / row_count as f64);
    for (row, change) in steps {
        let rows = row - std::mem::replace(&mut start, row);
        stretches.extend((rows > 0).then_some(Stretch { rows, row_bytes: row_bytes.max(1.0) }));
        row_bytes += change;
    }
    Ok((totals, stretches))
}

impl Costs {
    /// The rows of a part of up to `even_part_bytes` are taken to be all of one size.
    pub fn of(parts: &[Part], schema: &Schema, even_part_bytes: f64) -> Result<Self> {
        let row_count =
            parts.iter().fold(0, |rows: usize, part| rows.saturating_add(part.row_count()));
        let (mut leaves, mut stretches) =
            (vec![LeafCost::default(); schema.leaves.len()], Vec::new());
        for part in parts {
            let (totals, of_part) =
                part_costs(part, schema, even_part_bytes).map_err(|problem| part.error(problem))?;
            for (mean, total) in leaves.iter_mut().zip(totals) {
                mean.entries += total.entries / row_count as f64;
                mean.heap_bytes += total.heap_bytes / row_count as f64;
                mean.bytes += total.bytes / row_count as f64;
                mean.large_page_bytes = mean.large_page_bytes.max(total.large_page_bytes);
            }
            stretches.extend(of_part);
        }
        let row_bytes = leaves.iter().map(|leaf| leaf.bytes).sum::<f64>().max(1.0);
        let costs = Self { leaves, stretches, dense: Vec::new(), row_count, row_bytes };
        Ok(costs.with_dense(costs.stretches.iter().copied()))
    }

    /// What the unusually large pages take that one stream may have open at once.
    pub fn large_page_bytes(&self) -> f64 {
        self.leaves.iter().map(|leaf| leaf.large_page_bytes).sum()
    }

    pub fn is_dense(&self, stretch: &Stretch) -> bool {
        stretch.row_bytes > 2.0 * self.row_bytes
    }

    /// The same, but the large rows that may come together are those among `stretches`.
    pub fn with_dense(&self, stretches: impl IntoIterator<Item = Stretch>) -> Self {
        let mut dense = Vec::from_iter(stretches.into_iter().filter(|rows| self.is_dense(rows)));
        dense.sort_by(|a, b| b.row_bytes.total_cmp(&a.row_bytes));
        Self { dense, ..self.clone() }
    }

    /// The leaves, largest first, so that threads finish together.
    pub fn by_size(&self) -> Vec<usize> {
        let mut leaves: Vec<_> = (0..self.leaves.len()).collect();
        leaves.sort_by(|&a, &b| self.leaves[b].bytes.total_cmp(&self.leaves[a].bytes));
        leaves
    }

    /// How many rows fit in `room` bytes, even if the largest come together.
    pub fn rows_within(&self, mut room: f64) -> usize {
        let mut fitting = 0usize;
        for &Stretch { rows, row_bytes: bytes } in &self.dense {
            if rows as f64 * bytes > room {
                return fitting.saturating_add((room / bytes) as usize);
            }
            (fitting, room) = (fitting.saturating_add(rows), room - rows as f64 * bytes);
        }
        fitting.saturating_add((room / self.row_bytes) as usize)
    }

    /// The most that so many rows take.
    pub fn most_bytes(&self, mut row_count: usize) -> f64 {
        let mut bytes = 0.0;
        for stretch in &self.dense {
            let rows = stretch.rows.min(row_count);
            (bytes, row_count) = (bytes + rows as f64 * stretch.row_bytes, row_count - rows);
        }
        bytes + row_count as f64 * self.row_bytes
    }

    /// Cuts the rows, in order, into windows of at most `window_bytes` with `extra_bytes` for each
    /// row. Each but the last has a multiple of `unit` rows, and at least that many.
    pub fn windows(
        &self,
        window_bytes: f64,
        extra_bytes: f64,
        unit: usize,
    ) -> impl Iterator<Item = usize> {
        let (mut next, mut done) = (0, 0);
        std::iter::from_fn(move || {
            let (mut fitting, mut room, mut skipped) = (0, window_bytes, done);
            let mut is_last = true;
            for &Stretch { rows, row_bytes: bytes } in
                self.stretches.get(next..).filter(|rest| !rest.is_empty())?
            {
                let left = rows - std::mem::take(&mut skipped);
                let taken = left.min((room / (bytes + extra_bytes)) as usize);
                (fitting, room) = (fitting + taken, room - taken as f64 * (bytes + extra_bytes));
                if taken < left {
                    is_last = false;
                    break;
                }
            }
            let wanted = if is_last { fitting } else { (fitting / unit).max(1) * unit };
            done += wanted;
            while let Some(passed) = self.stretches.get(next).filter(|stretch| stretch.rows <= done)
            {
                (next, done) = (next + 1, done - passed.rows);
            }
            Some(if next == self.stretches.len() { wanted - done } else { wanted })
        })
    }
}
