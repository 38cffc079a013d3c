//! Lists, maps and structs, decoded from our pages by the `parquet` crate's Arrow reader.
//!
//! That reader wraps a far INT96, drops an INTERVAL's months, copies a dictionary's strings for each
//! row and trusts the embedded Arrow schema. So it is given plain types and no hint but string
//! views, and the values are interpreted and converted afterwards.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::DataType;
use arrow_select::concat::concat;
use arrow_select::nullif::nullif;
use parqtune_dataset::{ParquetFile, Problem, as_decoded, map_leaves};
use parqtune_pages::CheckedPages;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::interpret::RAW_VALUE_BYTES;
use super::{MAX_WINDOW_ROWS, Result};
use crate::plan::FilePlan;

/// Reads one top-level field.
struct Root {
    reader: ParquetRecordBatchReader,
    /// The rows that were read last.
    rows: Range<usize>,
    array: Option<ArrayRef>,
}

pub(super) struct Nested {
    plan: Arc<FilePlan>,
    file: ParquetFile,
    group: usize,
    window_rows: usize,
    roots: HashMap<usize, Root>,
}

impl Nested {
    pub fn new(plan: &Arc<FilePlan>, file: &ParquetFile, group: usize, window_rows: usize) -> Self {
        Self {
            plan: Arc::clone(plan),
            file: file.clone(),
            group,
            window_rows,
            roots: HashMap::new(),
        }
    }

    /// All rows of `window`. Windows ascend.
    pub fn window(&mut self, column: usize, window: &Range<usize>) -> Result<ArrayRef> {
        let plan = Arc::clone(&self.plan);
        if *plan.columns[column].field.data_type() == DataType::Null {
            return Ok(new_null_array(&DataType::Null, window.len()));
        }
        let path = &plan.columns[column].path;
        // Starting again skips pages without decoding them, which pays across a long gap.
        if self
            .roots
            .get(&path[0])
            .is_none_or(|root| window.start > root.rows.end + 2 * MAX_WINDOW_ROWS)
        {
            let reader = self.reader(path[0], window.start)?;
            self.roots
                .insert(path[0], Root { reader, rows: window.start..window.start, array: None });
        }
        let root = self.roots.get_mut(&path[0]).expect("it was just made");
        while root.rows.end < window.end {
            let batch = root.reader.next().ok_or_else(|| {
                Problem::Damaged("a column has fewer rows than its row group".into())
            })??;
            let kept = root.rows.end.saturating_sub(window.start);
            root.array = Some(match &root.array {
                Some(earlier) if kept > 0 => {
                    concat(&[&earlier.slice(earlier.len() - kept, kept), batch.column(0)])?
                }
                _ => batch.column(0).clone(),
            });
            root.rows = root.rows.end - kept..root.rows.end + batch.num_rows();
        }
        let whole = root
            .array
            .as_ref()
            .expect("a window has rows")
            .slice(window.start - root.rows.start, window.len());
        Ok(path[1..].iter().try_fold(whole, |parent, &index| match parent.nulls() {
            Some(nulls) => nullif(parent.as_struct().column(index), &(!nulls.inner()).into()),
            None => Ok(parent.as_struct().column(index).clone()),
        })?)
    }

    /// A reader of a made-up schema that has only this field.
    fn reader(&self, root: usize, first_row: usize) -> Result<ParquetRecordBatchReader> {
        let leaves = self.file.footer().leaves_of_root(root);
        let stored = self.file.footer().metadata().file_metadata().schema_descr();
        let node = simplify_leaves(&stored.get_column_root_ptr(leaves.start))?;
        let schema = SchemaDescriptor::new(Arc::new(
            Type::group_type_builder("root").with_fields(vec![node]).build()?,
        ));
        let plain = parquet_to_arrow_schema(&schema, None)?;
        let field = map_leaves(&plain.fields()[0], &mut |leaf| {
            leaf.clone().with_data_type(as_decoded(leaf.data_type()))
        });
        let levels = parquet_to_arrow_field_levels(
            &schema,
            ProjectionMask::all(),
            Some(&vec![field].into()),
        )?;
        let chunks = RootChunks { file: &self.file, group: self.group, first_leaf: leaves.start };
        let rest =
            [RowSelector::skip(first_row), RowSelector::select(chunks.num_rows() - first_row)];
        Ok(ParquetRecordBatchReader::try_new_with_row_groups(
            &levels,
            &chunks,
            self.window_rows.min(chunks.num_rows()),
            (first_row > 0).then(|| rest.into_iter().collect()),
        )?)
    }
}

/// The chunks of one top-level field in one row group.
struct RootChunks<'a> {
    file: &'a ParquetFile,
    group: usize,
    first_leaf: usize,
}

impl RowGroups for RootChunks<'_> {
    fn num_rows(&self) -> usize {
        self.metadata().row_group(self.group).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let chunk = self.metadata().row_group(self.group).column(self.first_leaf + leaf);
        Ok(Box::new(OneChunk(Some(CheckedPages::new(self.file.source(), chunk)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata().row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.file.footer().metadata()
    }
}

struct OneChunk(Option<CheckedPages>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}

/// Replaces the leaves that the Arrow reader would decode wrongly or without checks.
fn simplify_leaves(node: &TypePtr) -> Result<TypePtr> {
    let type_length = match &**node {
        Type::PrimitiveType { type_length, .. } => type_length,
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(simplify_leaves).collect::<Result<_>>()?;
            return Ok(Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields }));
        }
    };
    let info = node.get_basic_info();
    let start_leaf = |physical_type| {
        Type::primitive_type_builder(info.name(), physical_type).with_repetition(info.repetition())
    };
    let leaf = match (node.get_physical_type(), info.converted_type()) {
        (Physical::INT96, _) | (_, ConvertedType::INTERVAL) => {
            start_leaf(Physical::FIXED_LEN_BYTE_ARRAY).with_length(RAW_VALUE_BYTES as i32)
        }
        // The reader decodes a column of nulls as INT32, whatever its physical type.
        (physical_type, _) if info.logical_type_ref() == Some(&LogicalType::Unknown) => {
            start_leaf(physical_type).with_length(*type_length)
        }
        // The reader validates UTF-8 only under this annotation.
        (Physical::BYTE_ARRAY, ConvertedType::ENUM | ConvertedType::JSON) => {
            start_leaf(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8)
        }
        (Physical::BYTE_ARRAY, ConvertedType::DECIMAL) => start_leaf(Physical::BYTE_ARRAY),
        _ => return Ok(Arc::clone(node)),
    };
    Ok(Arc::new(leaf.build()?))
}
