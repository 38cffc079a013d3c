//! A file's footer, and pruning by the statistics in it.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;
use parqtune_prune::{BoundColumn, Bounds, Filter, Summary, Verdicts};
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};

use crate::repair::{Repairs, has_misread_list, repair_footer, repair_value_counts};
use crate::thrift::Reader;
use crate::thrift::ids::{file_meta_data, schema_element};
use crate::writer::Writer;
use crate::{Leaf, Problem, Source, schema};

/// A footer of 10,000 row groups with 1,000 columns each takes about this much.
const MAX_FOOTER_BYTES: u64 = 1 << 30;

/// Schemas are walked recursively. A list takes two levels.
pub(crate) const MAX_NESTING: usize = 200;

/// The footer's length and the magic number.
const TAIL_BYTES: u64 = 8;

/// The bytes of a column chunk, or `None` if the footer's numbers are impossible.
pub fn chunk_range(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    // Some writers say 0 for no dictionary, and an empty chunk may have no data page.
    let offsets = chunk.dictionary_page_offset().into_iter().chain([chunk.data_page_offset()]);
    let start = u64::try_from(offsets.filter(|&offset| offset != 0).min().unwrap_or(0)).ok()?;
    Some(start..start + u64::try_from(chunk.compressed_size()).ok()?)
}

/// Whether `chunk` declares an offset index. Some writers declare an absent one at offset 0 or -1.
pub fn has_offset_index(chunk: &ColumnChunkMetaData) -> bool {
    chunk.offset_index_offset().is_some_and(|offset| offset > 0)
}

/// Whether `chunk` declares a column index, at a positive offset.
pub fn has_column_index(chunk: &ColumnChunkMetaData) -> bool {
    chunk.column_index_offset().is_some_and(|offset| offset > 0)
}

/// Whether `chunk` declares a bloom filter, at a positive offset.
pub fn has_bloom_filter(chunk: &ColumnChunkMetaData) -> bool {
    chunk.bloom_filter_offset().is_some_and(|offset| offset > 0)
}

/// Whether the schema in an encoded footer nests more than [`MAX_NESTING`] levels below its root.
fn is_too_deep(footer: &[u8]) -> bool {
    // The children that each open group still lacks.
    let mut open: Vec<i64> = Vec::new();
    Reader(footer).fields(|reader, id, of_kind| {
        if id != file_meta_data::SCHEMA {
            return reader.skip(of_kind);
        }
        reader.items(|element, _| {
            while open.pop_if(|lacking| *lacking <= 0).is_some() {}
            open.last_mut().into_iter().for_each(|lacking| *lacking -= 1);
            element.fields(|reader, id, of_kind| match id {
                schema_element::NUM_CHILDREN => {
                    reader.int().map(|count| open.extend((count > 0).then_some(count)))
                }
                _ => reader.skip(of_kind),
            })?;
            (open.len() <= MAX_NESTING).then_some(())
        });
        None
    });
    open.len() > MAX_NESTING
}

/// Options that relax the checks on one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadOptions {
    /// Uses statistics, page indexes and bloom filters whichever writer produced them. Those with no
    /// defined order, and those that contradict themselves, are still ignored.
    pub trust_statistics: bool,
    /// Decodes pages without comparing their checksums.
    pub ignore_checksums: bool,
}

/// What a file says about itself.
#[derive(Clone, Debug)]
pub struct Footer {
    metadata: Arc<ParquetMetaData>,
    schema: SchemaRef,
    /// The first leaf of each top-level field, and then the number of leaves.
    root_starts: Vec<usize>,
    options: ReadOptions,
    pub(crate) writer: Writer,
    pub(crate) repairs: Repairs,
    /// That of the file which it was read from.
    pub(crate) version: Option<crate::FileVersion>,
}

impl Footer {
    /// The encoded footer.
    ///
    /// # Errors
    ///
    /// If the file is not Parquet, or its footer is encrypted or too large.
    pub fn bytes(source: &Source) -> Result<Bytes, Problem> {
        source.read(Self::locate(source)?)
    }

    /// Returns the byte range of the encoded footer.
    ///
    /// # Errors
    ///
    /// As [`bytes`](Self::bytes).
    pub fn locate(source: &Source) -> Result<Range<u64>, Problem> {
        let end = source.size().checked_sub(TAIL_BYTES).ok_or(Problem::NotParquet)?;
        let tail = source.read(end..source.size())?;
        let (len, magic) = tail.split_first_chunk().expect("the tail has eight bytes");
        let len = u64::from(u32::from_le_bytes(*len));
        match magic {
            b"PARE" => return Err(Problem::Encrypted("the footer is".into())),
            b"PAR1" if len > end => {
                return Err(Problem::Damaged("the footer is longer than the file".into()));
            }
            b"PAR1" if len > MAX_FOOTER_BYTES => {
                return Err(Problem::TooLarge {
                    what: format!("a footer of {len} bytes"),
                    limit: "1 GiB".into(),
                });
            }
            b"PAR1" => {}
            _ => return Err(Problem::NotParquet),
        }
        Ok(end - len..end)
    }

    /// Reads and decodes the footer.
    ///
    /// # Errors
    ///
    /// As [`bytes`](Self::bytes), or if it is damaged.
    pub fn read(source: &Source) -> Result<Self, Problem> {
        Ok(Self { version: Some(source.version()), ..Self::decode(&Self::bytes(source)?)? })
    }

    /// Decodes what [`bytes`](Self::bytes) gave.
    ///
    /// A footer that the `parquet` crate refuses is normalised first. A column whose annotation is
    /// unknown or does not fit gets its physical type and no [order](Leaf::is_ordered). Bytes that
    /// are not UTF-8 in names and key-value metadata appear as `\xNN`. Malformed optional fields are
    /// omitted.
    ///
    /// # Errors
    ///
    /// If it is corrupt.
    pub fn decode(bytes: &[u8]) -> Result<Self, Problem> {
        let strict = Self::decode_strictly(bytes);
        if let Ok(footer) = &strict
            && !has_misread_list(footer.metadata.file_metadata().schema())
        {
            return strict;
        }
        let Some((repaired, repairs)) = repair_footer(bytes) else { return strict };
        Ok(Self { repairs, ..Self::decode_strictly(&repaired)? })
    }

    fn decode_strictly(bytes: &[u8]) -> Result<Self, Problem> {
        if is_too_deep(bytes) {
            return Err(Problem::TooLarge {
                what: "its nesting".into(),
                limit: format!("{MAX_NESTING} levels"),
            });
        }
        let decode = || {
            let options = ParquetMetaDataOptions::new()
                .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
            let metadata =
                ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(&options))?;
            Self::new(Arc::new(repair_value_counts(metadata)?))
        };
        // The `parquet` crate panics on some malformed schemas.
        catch_unwind(AssertUnwindSafe(decode))
            .unwrap_or_else(|_| Err(Problem::Damaged("the footer does not decode".into())))
    }

    /// Wraps metadata that was read elsewhere.
    ///
    /// # Errors
    ///
    /// If its schema has no Arrow form, or a row group's row count is negative.
    pub fn new(metadata: Arc<ParquetMetaData>) -> Result<Self, Problem> {
        let file = metadata.file_metadata();
        let schema = Arc::new(schema::of(file)?);
        let total = metadata.row_groups().iter().try_fold(0i64, |total, group| {
            total.checked_add(group.num_rows()).filter(|_| group.num_rows() >= 0)
        });
        total.ok_or_else(|| Problem::Damaged("a row group has an impossible row count".into()))?;
        let mut root_starts = vec![0];
        schema.fields().iter().for_each(|root| {
            root_starts.push(root_starts[root_starts.len() - 1] + schema::leaf_count(root))
        });
        if root_starts.last() != Some(&file.schema_descr().num_columns()) {
            return Err(Problem::Refused(
                "its schema has columns that Arrow cannot express".into(),
            ));
        }
        Ok(Self {
            writer: Writer::parse(file.created_by()),
            metadata,
            schema,
            root_starts,
            options: ReadOptions::default(),
            repairs: Repairs::default(),
            version: None,
        })
    }

    /// Sets the options that its leaves and [`ParquetFile::reopen`](crate::ParquetFile::reopen) follow.
    pub fn with_options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    /// Returns the options from [`with_options`](Self::with_options).
    pub fn options(&self) -> ReadOptions {
        self.options
    }

    /// The footer as the `parquet` crate decodes it. Its statistics are not validated.
    pub fn metadata(&self) -> &Arc<ParquetMetaData> {
        &self.metadata
    }

    /// The columns as Arrow sees them, except that an INTERVAL keeps its months and an INT96 is
    /// marked as a [wide timestamp](parqtune_prune::WIDE_TIMESTAMP_KEY).
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The rows of all row groups. The count that the file states for itself can be wrong.
    pub fn row_count(&self) -> u64 {
        self.metadata.row_groups().iter().map(|group| group.num_rows().cast_unsigned()).sum()
    }

    /// The leaves that store a top-level field of the [schema](Self::schema).
    pub fn leaves_of_root(&self, root: usize) -> Range<usize> {
        self.root_starts[root]..self.root_starts[root + 1]
    }

    /// The leaf that stores the field at `path` of the [schema](Self::schema), or `None` if the
    /// field is a struct, a list or a map.
    pub fn leaf(&self, path: &[usize]) -> Option<Leaf> {
        let (mut field, mut index) =
            (self.schema.fields().get(*path.first()?)?, self.root_starts[path[0]]);
        for &position in &path[1..] {
            let DataType::Struct(fields) = field.data_type() else { return None };
            index += fields.iter().take(position).map(schema::leaf_count).sum::<usize>();
            field = fields.get(position)?;
        }
        (!field.data_type().is_nested()).then(|| Leaf::new(self, index, field.data_type()))
    }

    /// Every leaf, repeated ones too, with the Arrow type of its values.
    pub fn leaves(&self) -> Vec<(Leaf, DataType)> {
        let mut leaves = Vec::new();
        for root in self.schema.fields() {
            schema::map_leaves(root, &mut |field| {
                leaves.push((
                    Leaf::new(self, leaves.len(), field.data_type()),
                    field.data_type().clone(),
                ));
                field.clone()
            });
        }
        leaves
    }

    /// What the row groups' statistics prove about `column`.
    pub fn row_group_bounds(&self, column: &BoundColumn) -> Bounds {
        let groups = self.metadata.row_groups();
        match self.leaf(&column.path) {
            Some(leaf) => leaf.bounds(&column.data_type, groups),
            None => Bounds::new(&column.data_type, groups.iter().map(|_| Summary::UNKNOWN)),
        }
    }

    /// Judges each row group by its statistics. `filter` must be bound to this footer's schema.
    pub fn prune_row_groups(&self, filter: &Filter) -> Verdicts {
        let bounds: Vec<_> =
            filter.columns().iter().map(|column| self.row_group_bounds(column)).collect();
        filter
            .prune_node(filter.root(), &bounds, self.metadata.num_row_groups())
            .expect("the bounds were made for this filter")
    }
}
