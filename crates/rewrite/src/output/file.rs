//! Lays encoded chunks out as one Parquet file, with its indexes and footer.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

use parqtune_dataset::thrift::ids::column_meta_data;
use parqtune_dataset::thrift::ids::geospatial_statistics::{BBOX, GEOSPATIAL_TYPES};
use parqtune_dataset::thrift::{Fields, kind, push_binary, push_int, push_struct};
use parqtune_semantics::{GeometryExtent, KeyValue};
use parquet::basic::{Encoding, LogicalType, PageType};
use parquet::file::metadata::SortingColumn;

use crate::encode::{Chunk, Style};
use crate::schema::{OutputLeaf, Schema};

const MAGIC: &[u8] = b"PAR1";

/// How a row group's rows are ordered by the [declared keys](Template::claim).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GroupOrder {
    Unsorted,
    /// In order, but its first row precedes the last row of the previous row group.
    Sorted,
    SortedAfterPrevious,
}

/// One encoded row group.
pub(crate) struct Group {
    pub chunks: Vec<Chunk>,
    pub row_count: usize,
    pub order: GroupOrder,
}

impl Group {
    /// At least what it adds to a file, its part of the footer included.
    pub fn size_bytes(&self, schema: &Schema) -> u64 {
        let of_chunk = |(chunk, leaf): (&Chunk, &OutputLeaf)| {
            let parts = [&chunk.bytes, &chunk.bloom_filter, &chunk.column_index, &chunk.statistics];
            let path_bytes: usize =
                leaf.leaf.descriptor.path().parts().iter().map(|part| part.len() + 2).sum();
            let extent_bytes =
                chunk.extent.as_ref().map_or(0, |extent| 80 + 2 * extent.type_codes.len());
            let metadata_bytes = 24 * chunk.pages.len() + path_bytes + extent_bytes + 128;
            parts.map(Vec::len).iter().sum::<usize>() + metadata_bytes
        };
        self.chunks.iter().zip(&schema.leaves).map(of_chunk).sum::<usize>() as u64
    }
}

/// Where the parts of a written chunk are.
#[derive(Clone, Default)]
struct Places {
    pages: Range<u64>,
    bloom_filter: Range<u64>,
    column_index: Range<u64>,
    offset_index: Range<u64>,
}

/// What all files of one output share.
#[derive(Clone, Copy)]
pub(crate) struct Template<'a> {
    pub schema: &'a Schema,
    pub styles: &'a [Style],
    pub created_by: &'a str,
    /// The order that a sorted file declares.
    pub claim: &'a [SortingColumn],
    /// For each leaf, or for none.
    pub chunk_pairs: &'a [Vec<KeyValue>],
}

struct Counted {
    file: BufWriter<File>,
    offset: u64,
}

impl Counted {
    /// Writes `bytes`, and frees them.
    fn drain(&mut self, bytes: &mut Vec<u8>) -> io::Result<Range<u64>> {
        let start = self.offset;
        self.offset += bytes.len() as u64;
        self.file.write_all(&std::mem::take(bytes)).map(|()| start..self.offset)
    }
}

pub(crate) struct FileWriter<'a> {
    template: Template<'a>,
    out: Counted,
    groups: Vec<(Group, Vec<Places>)>,
}

impl<'a> FileWriter<'a> {
    pub fn new(file: File, template: Template<'a>) -> io::Result<Self> {
        let mut out = Counted { file: BufWriter::with_capacity(1 << 18, file), offset: 0 };
        out.drain(&mut MAGIC.to_vec())?;
        Ok(Self { template, out, groups: Vec::new() })
    }

    pub fn row_count(&self) -> u64 {
        self.groups.iter().map(|(group, _)| group.row_count as u64).sum()
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// Returns the extent of the geometries of a leaf, if every chunk has one.
    pub fn extent(&self, leaf: usize) -> Option<GeometryExtent> {
        let mut extent = GeometryExtent::default();
        for (group, _) in &self.groups {
            extent.merge(group.chunks[leaf].extent.as_ref()?);
        }
        Some(extent)
    }

    /// Whether all rows are in order. The format declares an order for each row group, but
    /// DataFusion takes it for the file's and then skips an ORDER BY.
    fn is_sorted(&self) -> bool {
        let mut orders = self.groups.iter().map(|(group, _)| group.order);
        orders.next() != Some(GroupOrder::Unsorted)
            && orders.all(|order| order == GroupOrder::SortedAfterPrevious)
    }

    pub fn push(&mut self, mut group: Group) -> io::Result<()> {
        let mut places = vec![Places::default(); group.chunks.len()];
        for (chunk, places) in group.chunks.iter_mut().zip(&mut places) {
            places.pages = self.out.drain(&mut chunk.bytes)?;
        }
        for (chunk, places) in group.chunks.iter_mut().zip(&mut places) {
            places.bloom_filter = self.out.drain(&mut chunk.bloom_filter)?;
        }
        self.groups.push((group, places));
        Ok(())
    }

    /// Writes the page index and the footer. The file is not synced.
    pub fn finish(mut self, pairs: &[KeyValue]) -> io::Result<File> {
        for (group, places) in &mut self.groups {
            for (chunk, places) in group.chunks.iter_mut().zip(places) {
                places.column_index = self.out.drain(&mut chunk.column_index)?;
            }
        }
        for (group, places) in &mut self.groups {
            for (chunk, places) in group.chunks.iter().zip(places) {
                places.offset_index =
                    self.out.drain(&mut offset_index(chunk, places.pages.start))?;
            }
        }
        let is_sorted = self.is_sorted();
        let mut footer = Vec::new();
        push_struct(&mut footer, |file| {
            file.i32(1, 1);
            file.raw(2, kind::LIST, &self.template.schema.encoded);
            file.count(3, self.row_count());
            file.structs(4, &self.groups, |fields, (group, places)| {
                self.template.row_group(fields, group, places, is_sorted)
            });
            key_values(file, 5, pairs);
            file.binary(6, self.template.created_by.as_bytes());
            // The order that each type defines is the only one that every reader knows.
            file.structs(7, &self.template.schema.leaves, |order, _| order.nested(1, |_| {}));
        });
        let len = i32::try_from(footer.len()).ok().filter(|&len| len <= 1 << 30);
        footer.extend(
            len.ok_or_else(|| {
                io::Error::other("the footer is beyond the limit of 1 GiB; use larger row groups")
            })?
            .to_le_bytes(),
        );
        footer.extend(MAGIC);
        self.out.drain(&mut footer)?;
        self.out.file.into_inner().map_err(io::IntoInnerError::into_error)
    }
}

fn offset_index(chunk: &Chunk, start: u64) -> Vec<u8> {
    let (mut offset, mut row, mut encoded) = (start + chunk.dictionary_bytes as u64, 0, Vec::new());
    push_struct(&mut encoded, |index| {
        index.structs(1, &chunk.pages, |place, page| {
            place.count(1, offset);
            place.i32(2, page.size_bytes as i32);
            place.count(3, row);
            (offset, row) = (offset + page.size_bytes as u64, row + page.row_count as u64);
        });
    });
    encoded
}

fn key_values(fields: &mut Fields, id: i64, pairs: &[KeyValue]) {
    if !pairs.is_empty() {
        fields.structs(id, pairs, |pair, KeyValue { key, value }| {
            pair.binary(1, key);
            value.iter().for_each(|value| pair.binary(2, value));
        });
    }
}

/// An offset in the field `id` and a length in the next, unless `bytes` is empty.
fn place(fields: &mut Fields, id: i64, bytes: &Range<u64>) {
    if !bytes.is_empty() {
        fields.count(id, bytes.start);
        fields.i32(id + 1, (bytes.end - bytes.start) as i32);
    }
}

impl Template<'_> {
    fn row_group(&self, fields: &mut Fields, group: &Group, places: &[Places], is_sorted: bool) {
        fields.structs(1, 0..places.len(), |chunk, leaf| {
            chunk.count(2, 0);
            chunk.nested(3, |fields| self.chunk(fields, leaf, &group.chunks[leaf], &places[leaf]));
            place(chunk, 4, &places[leaf].offset_index);
            place(chunk, 6, &places[leaf].column_index);
        });
        fields.count(2, group.chunks.iter().map(|chunk| chunk.uncompressed_bytes).sum());
        fields.count(3, group.row_count as u64);
        if is_sorted && !self.claim.is_empty() {
            fields.structs(4, self.claim, |fields, key| {
                fields.i32(1, key.column_idx);
                fields.bool(2, key.descending);
                fields.bool(3, key.nulls_first);
            });
        }
        if let Some((first, last)) = places.first().zip(places.last()) {
            fields.count(5, first.pages.start);
            fields.count(6, last.pages.end - first.pages.start);
        }
    }

    fn chunk(&self, fields: &mut Fields, leaf: usize, chunk: &Chunk, places: &Places) {
        let column = &self.schema.leaves[leaf].leaf.descriptor;
        let is_coded = chunk.dictionary_bytes > 0;
        let encodings: &[Encoding] = match chunk.encoding {
            Encoding::PLAIN => &[Encoding::PLAIN, Encoding::RLE],
            Encoding::RLE_DICTIONARY => &[Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY],
            other => &[Encoding::RLE, other],
        };
        fields.i32(1, column.physical_type() as i32);
        fields.list(2, kind::I32, encodings, |out, &encoding| push_int(out, encoding as i64));
        fields.list(3, kind::BINARY, column.path().parts(), |out, part| {
            push_binary(out, part.as_bytes())
        });
        fields.i32(4, self.styles[leaf].compression.codec() as i32);
        fields.count(5, chunk.entry_count as u64);
        fields.count(6, chunk.uncompressed_bytes);
        fields.count(7, places.pages.end - places.pages.start);
        key_values(fields, 8, self.chunk_pairs.get(leaf).map_or(&[], Vec::as_slice));
        fields.count(9, places.pages.start + chunk.dictionary_bytes as u64);
        if is_coded {
            fields.count(11, places.pages.start);
        }
        if !chunk.statistics.is_empty() {
            fields.raw(12, kind::STRUCT, &chunk.statistics);
        }
        let pages = [
            (PageType::DICTIONARY_PAGE, Encoding::PLAIN, 1),
            (PageType::DATA_PAGE, chunk.encoding, chunk.pages.len()),
        ];
        fields.structs(
            13,
            &pages[usize::from(!is_coded)..],
            |fields, &(page_type, encoding, count)| {
                fields.i32(1, page_type as i32);
                fields.i32(2, encoding as i32);
                fields.i32(3, count as i32);
            },
        );
        place(fields, 14, &places.bloom_filter);
        if let Some(extent) = &chunk.extent {
            match column.logical_type_ref() {
                Some(LogicalType::Geometry(_)) => geospatial_statistics(fields, extent, true),
                // An edge on a sphere can leave the box of its vertices.
                Some(LogicalType::Geography(_)) => geospatial_statistics(fields, extent, false),
                _ => {}
            }
        }
    }
}

fn geospatial_statistics(column: &mut Fields, extent: &GeometryExtent, has_planar_edges: bool) {
    column.nested(column_meta_data::GEOSPATIAL_STATISTICS, |statistics| {
        if has_planar_edges && let [Some(_), Some(_), ..] = extent.ranges {
            statistics.nested(BBOX, |bbox| {
                // The ids of `BoundingBox` run from xmin = 1 to mmax = 8.
                for (min_id, range) in (1..).step_by(2).zip(extent.ranges) {
                    if let Some([min, max]) = range {
                        bbox.raw(min_id, kind::DOUBLE, &min.to_le_bytes());
                        bbox.raw(min_id + 1, kind::DOUBLE, &max.to_le_bytes());
                    }
                }
            });
        }
        statistics.list(GEOSPATIAL_TYPES, kind::I32, &extent.type_codes, |out, &type_code| {
            push_int(out, type_code.into());
        });
    });
}
