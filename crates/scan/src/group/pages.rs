//! Finds the pages that hold some rows, and gets each from the cache or from the file.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use parqtune_dataset::{Leaf, PageOffsets, ParquetFile, Problem, Source};
use parqtune_pages::{Chunk, Located, Page, Plain};
use parquet::file::metadata::RowGroupMetaData;
use rayon::prelude::*;

use super::Result;
use super::views::DictionaryViews;
use crate::plan::FilePlan;
use crate::{MakeCache, PageCache, Stats};

/// A page whose header has been read.
#[derive(Clone)]
pub(super) struct Place {
    number: usize,
    /// Its rows within the row group.
    pub rows: Range<usize>,
    pub located: Located,
}

struct Cursor {
    chunk: Chunk,
    offsets: Option<PageOffsets>,
    /// Consecutive pages, from the one that holds the window's start to the last that was looked at.
    places: VecDeque<Place>,
    /// The number and the first row of the page that `chunk` will locate next.
    next: (usize, usize),
    /// The numbers of the pages that have been decompressed, as bits.
    seen: Vec<u64>,
}

pub(super) struct Pages {
    plan: Arc<FilePlan>,
    file: ParquetFile,
    group: usize,
    cursors: Vec<Option<Cursor>>,
    cache: Box<dyn PageCache>,
    /// Whether the page index ruled rows out, which makes offset indexes worth their requests.
    pub skips_pages: bool,
    /// Whether this runs on a pool of the scan's own.
    pub shares_work: bool,
    pub views: Vec<Option<DictionaryViews>>,
    pub scratch: [Vec<u32>; 2],
    decompressed_again: u64,
}

impl Pages {
    pub fn new(plan: &Arc<FilePlan>, file: &ParquetFile, group: usize, cache: MakeCache) -> Self {
        Self {
            plan: Arc::clone(plan),
            file: file.clone(),
            group,
            cursors: plan.columns.iter().map(|_| None).collect(),
            cache: cache(plan.columns.len()),
            skips_pages: false,
            shares_work: false,
            views: plan.columns.iter().map(|_| None).collect(),
            scratch: Default::default(),
            decompressed_again: 0,
        }
    }

    pub fn source(&self) -> &Source {
        self.file.source()
    }

    pub fn group(&self) -> &RowGroupMetaData {
        self.file.footer().metadata().row_group(self.group)
    }

    pub fn row_count(&self) -> usize {
        self.group().num_rows() as usize
    }

    pub fn leaf(&self, column: usize) -> &Leaf {
        self.plan.columns[column].leaf.as_ref().expect("only flat columns are read by pages")
    }

    pub fn uncompressed_bytes(&self, column: usize) -> f64 {
        let column = &self.plan.columns[column];
        let leaves = match &column.leaf {
            Some(leaf) => leaf.index..leaf.index + 1,
            None => self.file.footer().leaves_of_root(column.path[0]),
        };
        self.group().columns()[leaves].iter().map(|chunk| chunk.uncompressed_size() as f64).sum()
    }

    fn cursor(&mut self, column: usize) -> Result<&mut Cursor> {
        if self.cursors[column].is_none() {
            let chunk = Chunk::new(self.source(), self.group().column(self.leaf(column).index))?;
            self.cursors[column] = Some(Cursor {
                chunk,
                offsets: None,
                places: VecDeque::new(),
                next: (0, 0),
                seen: Vec::new(),
            });
        }
        Ok(self.cursors[column].as_mut().expect("it was just made"))
    }

    pub fn set_offsets(&mut self, column: usize, offsets: PageOffsets) -> Result<()> {
        self.cursor(column)?.offsets = Some(offsets);
        Ok(())
    }

    pub fn dictionary(&mut self, column: usize) -> Result<Arc<Plain>> {
        self.cursor(column)?.chunk.dictionary()
    }

    /// The page that holds `row`, which is in the current window. Its body is not read.
    pub fn place(&mut self, column: usize, row: usize) -> Result<Place> {
        let (row_count, is_new) = (
            self.row_count(),
            self.cursors[column].as_ref().is_none_or(|c| c.next.0 == 0 && c.offsets.is_none()),
        );
        if self.skips_pages && is_new {
            self.cursor(column)?.offsets =
                PageOffsets::read(self.source(), self.group(), self.leaf(column).index);
        }
        let cursor = self.cursor(column)?;
        let known = cursor.places.partition_point(|place| place.rows.end <= row);
        if let Some(place) = cursor.places.get(known).filter(|place| place.rows.contains(&row)) {
            return Ok(place.clone());
        }
        if let Some(offsets) = &cursor.offsets {
            let number = offsets.page_of(row);
            cursor.next = (number, offsets.rows[number].start);
            cursor.chunk.seek(offsets.bytes[number].start);
        }
        loop {
            let (number, start) = cursor.next;
            let located = cursor.chunk.next_page()?.ok_or_else(|| {
                Problem::Damaged("a column has fewer rows than its row group".into())
            })?;
            let place = Place { number, rows: start..start + located.entry_count(), located };
            if place.rows.end > row_count
                || cursor.offsets.as_ref().is_some_and(|offsets| offsets.rows[number] != place.rows)
            {
                return Err(Problem::Damaged(
                    "a page's row count disagrees with its row group or its offset index".into(),
                ));
            }
            cursor.next = (number + 1, place.rows.end);
            cursor.places.insert(
                cursor.places.partition_point(|other| other.number < number),
                place.clone(),
            );
            if row < place.rows.end {
                return Ok(place);
            }
        }
    }

    pub fn load(&mut self, column: usize, place: &Place) -> Result<Arc<Page>> {
        if let Some(page) = self.cache.get(column, place.number) {
            return Ok(page);
        }
        let page = self.cursor(column)?.chunk.load(&place.located)?;
        self.keep(column, place, page)
    }

    /// Loads the pages of `columns` that hold `wanted` rows of `window` into the cache, all at once,
    /// and their dictionaries.
    /// Threads that have no row group left take a share of that.
    pub fn prefetch(
        &mut self,
        columns: impl Iterator<Item = usize>,
        window: &Range<usize>,
        wanted: &BooleanBuffer,
    ) -> Result<()> {
        if !self.shares_work {
            return Ok(());
        }
        let mut missing: Vec<(usize, Place)> = Vec::new();
        for column in columns.collect::<BTreeSet<_>>() {
            let mut done = 0;
            while let Some(skipped) = wanted.slice(done, window.len() - done).set_indices().next() {
                let place = self.place(column, window.start + done + skipped)?;
                done = place.rows.end.min(window.end) - window.start;
                missing.extend(
                    self.cache.get(column, place.number).is_none().then_some((column, place)),
                );
            }
        }
        let coded: BTreeSet<_> = missing
            .iter()
            .filter(|(_, place)| place.located.is_coded())
            .map(|(column, _)| *column)
            .collect();
        let chunks =
            self.cursors.iter_mut().enumerate().filter(|(column, _)| coded.contains(column));
        let unread = chunks
            .filter_map(|(_, cursor)| Some(&mut cursor.as_mut()?.chunk))
            .filter(|chunk| !chunk.has_read_dictionary());
        Vec::from_iter(unread)
            .into_par_iter()
            .with_max_len(1)
            .try_for_each(|chunk| chunk.dictionary().map(drop))?;
        let cursors = &self.cursors;
        let load = |(column, place): &(usize, Place)| {
            cursors[*column].as_ref().expect("it has a place").chunk.load(&place.located)
        };
        let pages: Vec<_> = missing.par_iter().with_max_len(1).map(load).collect();
        missing
            .iter()
            .zip(pages)
            .try_for_each(|((column, place), page)| self.keep(*column, place, page?).map(drop))
    }

    fn keep(&mut self, column: usize, place: &Place, page: Page) -> Result<Arc<Page>> {
        let (cursor, page) = (self.cursor(column)?, Arc::new(page));
        let (word, bit) = (place.number / 64, 1 << (place.number % 64));
        cursor.seen.resize(cursor.seen.len().max(word + 1), 0);
        let is_again = cursor.seen[word] & bit != 0;
        cursor.seen[word] |= bit;
        self.decompressed_again += u64::from(is_again);
        self.cache.insert(column, place.number, Arc::clone(&page));
        Ok(page)
    }

    /// Lets go of the pages that end at or before `row`.
    pub fn consume(&mut self, row: usize) {
        for (column, cursor) in self
            .cursors
            .iter_mut()
            .enumerate()
            .filter_map(|(at, cursor)| Some((at, cursor.as_mut()?)))
        {
            while cursor.places.pop_front_if(|place| place.rows.end <= row).is_some() {}
            self.cache
                .consume(column, cursor.places.front().map_or(cursor.next.0, |place| place.number));
        }
    }

    pub fn finish(self, stats: &mut Stats) {
        stats.pages_decompressed += self
            .cursors
            .iter()
            .flatten()
            .map(|cursor| cursor.chunk.pages_decompressed())
            .sum::<u64>();
        stats.pages_decompressed_again += self.decompressed_again;
        stats.pages_left_in_cache += self.cache.finish() as u64;
    }
}
