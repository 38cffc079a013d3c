//! The page index of one column chunk. Whatever is damaged or contradicts itself reads as absent.

use std::ops::Range;

use parqtune_prune::{Summary, Value};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::index_reader::decode_offset_index;
use parquet::file::statistics::Statistics;

use crate::thrift::{Reader, kind};
use crate::{Evidence, Leaf, Source, chunk_range, plain_width};

fn range_of(offset: Option<i64>, len: Option<i32>) -> Option<Range<u64>> {
    let start = u64::try_from(offset?).ok()?;
    Some(start..start + u64::try_from(len?).ok()?)
}

fn read(source: &Source, offset: Option<i64>, len: Option<i32>) -> Option<bytes::Bytes> {
    source.read(range_of(offset, len)?).ok()
}

/// The part of the file that holds every page index, unless it is large or mostly something else.
pub(crate) fn region(metadata: &ParquetMetaData) -> Option<Range<u64>> {
    const MAX_BYTES: u64 = 64 << 20;
    let (mut start, mut end, mut used) = (u64::MAX, 0, 0);
    for chunk in metadata.row_groups().iter().flat_map(RowGroupMetaData::columns) {
        let offsets = range_of(chunk.offset_index_offset(), chunk.offset_index_length());
        let statistics = range_of(chunk.column_index_offset(), chunk.column_index_length());
        for index in [offsets, statistics].into_iter().flatten() {
            (start, end) = (start.min(index.start), end.max(index.end));
            used += index.end - index.start;
        }
    }
    (end.checked_sub(start)? <= MAX_BYTES.min(2 * used)).then_some(start..end)
}

/// Where each data page of a chunk lies.
#[derive(Clone, Debug)]
pub struct PageOffsets {
    /// Each page's rows within its row group. Together they cover it.
    pub rows: Vec<Range<usize>>,
    /// Each page's bytes, header included.
    pub bytes: Vec<Range<u64>>,
}

impl PageOffsets {
    /// The offset index of the chunk of the leaf `index`.
    pub fn read(source: &Source, group: &RowGroupMetaData, index: usize) -> Option<Self> {
        let chunk = group.column(index);
        let decoded = decode_offset_index(&read(
            source,
            chunk.offset_index_offset(),
            chunk.offset_index_length(),
        )?)
        .ok()?;
        let (pages, mut free) = (decoded.page_locations(), chunk_range(chunk)?);
        let mut offsets =
            Self { rows: Vec::with_capacity(pages.len()), bytes: Vec::with_capacity(pages.len()) };
        for (at, page) in pages.iter().enumerate() {
            let end = pages.get(at + 1).map_or(group.num_rows(), |next| next.first_row_index);
            let rows = usize::try_from(page.first_row_index).ok()?..usize::try_from(end).ok()?;
            let start = u64::try_from(page.offset).ok()?;
            let bytes = start..start + u64::try_from(page.compressed_page_size).ok()?;
            if rows.is_empty() || bytes.start < free.start || bytes.end > free.end {
                return None;
            }
            free.start = bytes.end;
            offsets.rows.push(rows);
            offsets.bytes.push(bytes);
        }
        (offsets.rows.first()?.start == 0).then_some(offsets)
    }

    /// The page that holds `row`.
    pub fn page_of(&self, row: usize) -> usize {
        self.rows.partition_point(|rows| rows.end <= row)
    }
}

/// The statistics of each data page of a chunk.
#[derive(Debug)]
pub struct PageStatistics {
    encoded: bytes::Bytes,
    pages: Vec<Stated>,
}

/// What a column index says of one page.
#[derive(Debug, Default)]
struct Stated {
    is_all_null: bool,
    /// Where the minimum and the maximum lie in the encoded index.
    sides: [Range<usize>; 2],
    null_count: Option<i64>,
    nan_count: Option<i64>,
}

/// The pages of an encoded column index, if its lists are there and are equally long. The
/// `parquet` crate's decoder takes three times as long, in allocating for each list.
fn decode(encoded: &[u8]) -> Option<Vec<Stated>> {
    // The fields of `ColumnIndex` in parquet.thrift.
    const NULL_PAGES: i64 = 1;
    const MINS: i64 = 2;
    const MAXES: i64 = 3;
    const NULL_COUNTS: i64 = 5;
    const NAN_COUNTS: i64 = 8;
    let (mut pages, mut found) = (Vec::new(), 0u8);
    Reader(encoded).fields(|reader, id, of_kind| match (id, of_kind) {
        (NULL_PAGES, kind::LIST) if found == 0 => {
            found |= 1 << id;
            reader.items(|item, _| {
                let is_all_null = item.raw(kind::BYTE)? == [kind::TRUE];
                pages.push(Stated { is_all_null, ..Stated::default() });
                // Each page has a byte in three lists at least.
                (3 * pages.len() <= encoded.len()).then_some(())
            })
        }
        (MINS | MAXES | NULL_COUNTS | NAN_COUNTS, kind::LIST) => {
            found |= if id <= MAXES { 1 << id } else { 0 };
            let mut pages = pages.iter_mut();
            reader.items(|item, _| {
                let page = pages.next()?;
                match id {
                    NULL_COUNTS => page.null_count = Some(item.int()?),
                    NAN_COUNTS => page.nan_count = Some(item.int()?),
                    _ => {
                        let (len, end) = (item.binary()?.len(), encoded.len() - item.0.len());
                        page.sides[usize::from(id == MAXES)] = end - len..end;
                    }
                }
                Some(())
            })?;
            pages.next().is_none().then_some(())
        }
        _ => reader.skip(of_kind),
    })?;
    (found == 1 << NULL_PAGES | 1 << MINS | 1 << MAXES).then_some(pages)
}

impl PageStatistics {
    /// The column index of the chunk of the leaf `index`, with only its form checked.
    pub fn read_unchecked(source: &Source, group: &RowGroupMetaData, index: usize) -> Option<Self> {
        let chunk = group.column(index);
        let encoded = read(source, chunk.column_index_offset(), chunk.column_index_length())?;
        // A fixed-length string's bounds may be cut short, like any string's.
        let width = plain_width(chunk.column_descr())
            .filter(|_| chunk.column_type() != Physical::FIXED_LEN_BYTE_ARRAY);
        let pages = decode(&encoded)?;
        let mut sides = pages.iter().filter(|page| !page.is_all_null).flat_map(|page| &page.sides);
        width
            .is_none_or(|width| sides.all(|side| side.len() == width))
            .then_some(Self { encoded, pages })
    }

    /// Returns the column index of `leaf` if it can be used: its writer is trusted, and it agrees with
    /// `offsets`, with itself and with the statistics of its chunk.
    pub fn read(
        source: &Source,
        group: &RowGroupMetaData,
        leaf: &Leaf,
        offsets: &PageOffsets,
    ) -> Option<Self> {
        leaf.check_evidence(Evidence::PageIndex).ok()?;
        let statistics = Self::read_declared(source, group, leaf, offsets)?;
        let is_consistent = !statistics.contradicts_chunk_null_count(group, leaf)
            && !statistics.contradicts_chunk_bounds(group, leaf);
        is_consistent.then_some(statistics)
    }

    fn contradicts_chunk_null_count(&self, group: &RowGroupMetaData, leaf: &Leaf) -> bool {
        // Writers disagree on whether an empty list is a null.
        if leaf.descriptor.max_rep_level() > 0 || leaf.check_evidence(Evidence::Counts).is_err() {
            return false;
        }
        let statistics = group.column(leaf.index).statistics();
        let Some(chunk_nulls) = statistics.and_then(Statistics::null_count_opt) else {
            return false;
        };
        let page_nulls = self
            .pages
            .iter()
            .try_fold(0u64, |sum, page| sum.checked_add(page.null_count?.try_into().ok()?));
        page_nulls.is_some_and(|page_nulls| page_nulls != chunk_nulls)
    }

    /// Either kind of bounds may be wider than the values. So they contradict each other only if a
    /// page lies outside the chunk's range, or no page can hold a value that the chunk must have.
    fn contradicts_chunk_bounds(&self, group: &RowGroupMetaData, leaf: &Leaf) -> bool {
        let chunk = leaf.summary(group);
        let (Some(chunk_min), Some(chunk_max), Some(statistics)) =
            (chunk.min, chunk.max, group.column(leaf.index).statistics())
        else {
            return false;
        };
        let is_nan = |bound: Value| matches!(bound, Value::Float(value) if value.is_nan());
        if is_nan(chunk_min) || is_nan(chunk_max) || chunk_min > chunk_max {
            return false;
        }
        let mut reaches_min = false;
        let mut reaches_max = false;
        let mut has_truncated_max = false;
        for [min, max] in (0..self.page_count()).filter_map(|page| self.bounds(page)) {
            let (Some(min), Some(max)) = (leaf.decode_bound(min), leaf.decode_bound(max)) else {
                // A bound that does not decode is not used, and may stand for any value.
                return false;
            };
            if is_nan(min) || is_nan(max) {
                return false;
            }
            if max < chunk_min || min > chunk_max {
                return true;
            }
            reaches_min = reaches_min || min <= chunk_min;
            reaches_max = reaches_max || max >= chunk_max;
            if let (false, Value::Bytes(max), Value::Bytes(chunk_max)) =
                (reaches_max, max, chunk_max)
            {
                // Even if `chunk_max` was truncated and incremented, a value lies above its prefixes.
                has_truncated_max |= chunk_max.starts_with(max);
            }
        }
        (!reaches_min && statistics.min_is_exact())
            || (!reaches_max && (statistics.max_is_exact() || has_truncated_max))
    }

    /// Returns the column index of `leaf` from any writer, if it agrees with `offsets` and with itself.
    pub fn read_declared(
        source: &Source,
        group: &RowGroupMetaData,
        leaf: &Leaf,
        offsets: &PageOffsets,
    ) -> Option<Self> {
        let statistics = Self::read_unchecked(source, group, leaf.index)
            .filter(|read| read.page_count() == offsets.rows.len())?;
        let is_believable = |(page, rows): (usize, &Range<usize>)| {
            // A repeated leaf may have several nulls in a row.
            let most =
                if leaf.descriptor.max_rep_level() > 0 { i64::MAX } else { rows.len() as i64 };
            let can_be_all_null = leaf.descriptor.max_def_level() > 0
                && statistics
                    .null_count(page)
                    .is_none_or(|nulls| (rows.len() as i64..=most).contains(&nulls));
            !statistics.pages[page].is_all_null || can_be_all_null
        };
        offsets.rows.iter().enumerate().all(is_believable).then_some(statistics)
    }

    /// The number of pages.
    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// The stated null count of a page.
    pub fn null_count(&self, page: usize) -> Option<i64> {
        self.pages.get(page)?.null_count
    }

    /// The stated NaN count of a page.
    pub fn nan_count(&self, page: usize) -> Option<i64> {
        self.pages.get(page)?.nan_count
    }

    /// The stated minimum and maximum of a page in PLAIN, or `None` if it is said to be all null.
    pub fn bounds(&self, page: usize) -> Option<[&[u8]; 2]> {
        let page = self.pages.get(page).filter(|page| !page.is_all_null)?;
        Some(page.sides.clone().map(|side| &self.encoded[side]))
    }

    /// What can be believed about a page of `row_count` rows.
    pub fn summary(&self, leaf: &Leaf, page: usize, row_count: usize) -> Summary<'_> {
        let (row_count, count) =
            (row_count as u64, |count: Option<i64>| u64::try_from(count?).ok());
        match self.bounds(page) {
            None => leaf.believed(row_count, [None; 2], Some(row_count), None),
            Some(sides) => {
                let sides = sides.map(|side| leaf.distrust(None).is_none().then_some(side));
                leaf.believed(
                    row_count,
                    sides,
                    count(self.null_count(page)),
                    count(self.nan_count(page)),
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_index_with_a_list_missing_or_of_another_length_is_refused() {
        // Each is the next field, a list: of one false, of one string, or of two strings.
        let (flag, one, two): (&[u8], &[u8], &[u8]) =
            (&[0x19, 0x11, 2], &[0x19, 0x18, 1, b'a'], &[0x19, 0x28, 0, 0]);
        let decodes =
            |lists: &[&[u8]]| super::decode(&[&lists.concat()[..], &[0]].concat()).is_some();
        assert!(decodes(&[flag, one, one]));
        assert!(!decodes(&[flag, one]) && !decodes(&[flag, one, two]));
        assert!(!decodes(&[flag, one, &[0x19, 0x08]]));
    }
}
