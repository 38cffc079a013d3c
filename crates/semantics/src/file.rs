//! The metadata of one file, as it is stored.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parqtune_dataset::thrift::ids::file_meta_data::{KEY_VALUE_METADATA, ROW_GROUPS, SCHEMA};
use parqtune_dataset::thrift::ids::{column_chunk, column_meta_data, key_value, row_group};
use parqtune_dataset::thrift::{Reader, kind};
use parqtune_dataset::{EmbeddedSchema, FileError, Footer, ParquetFile, Problem};
use parquet::basic::Type as PhysicalType;
use parquet::schema::types::TypePtr;

use crate::embedded_schema::ARROW_SCHEMA_KEY;
use crate::key_value::{KeyValue, find_value};
use crate::range_index::{IndexLabels, RangeIndexState};
use crate::schema_node::SchemaNode;

/// The schema and metadata of one file, including what the `parquet` crate's decoder drops.
#[derive(Clone, Debug)]
pub struct FileSemantics {
    path: PathBuf,
    footer: Arc<Footer>,
    footer_bytes: usize,
    pub(crate) encoded_schema: Vec<u8>,
    pub(crate) schema_footer: Arc<Footer>,
    pub(crate) key_values: Vec<KeyValue>,
    /// The distinct key-value pairs of the column chunks, by leaf index.
    pub(crate) chunk_key_values: BTreeSet<(usize, KeyValue)>,
    /// `None` if `ARROW:schema` is absent or does not describe this file's columns.
    pub(crate) embedded_schema: Option<EmbeddedSchema>,
    pub(crate) range_index: RangeIndexState,
}

/// Reads a list of `KeyValue`. A key or value that is not a string counts as absent.
fn read_key_values(reader: &mut Reader, mut visit: impl FnMut(KeyValue)) -> Option<()> {
    reader.items(|reader, _| {
        let mut pair = KeyValue::default();
        reader.fields(|reader, id, thrift_type| {
            match (id, thrift_type) {
                (key_value::KEY, kind::BINARY) => pair.key = reader.binary()?.to_vec(),
                (key_value::VALUE, kind::BINARY) => pair.value = Some(reader.binary()?.to_vec()),
                _ => reader.skip(thrift_type)?,
            }
            Some(())
        })?;
        visit(pair);
        Some(())
    })
}

impl FileSemantics {
    /// Reads the metadata of `file`.
    ///
    /// # Errors
    ///
    /// If the footer cannot be read, or its schema or metadata cannot be copied exactly.
    pub fn read(file: &ParquetFile) -> Result<Self, FileError> {
        let encoded_footer = Footer::bytes(file.source()).map_err(|error| file.error(error))?;
        let mut semantics = Self {
            path: file.path().to_owned(),
            footer: Arc::clone(file.footer()),
            footer_bytes: encoded_footer.len(),
            encoded_schema: Vec::new(),
            schema_footer: Arc::clone(file.footer()),
            key_values: Vec::new(),
            chunk_key_values: BTreeSet::new(),
            embedded_schema: None,
            range_index: RangeIndexState::Unchanged,
        };
        if semantics.parse_footer(&encoded_footer).is_none() {
            return Err(file.error(Problem::Damaged("the footer does not decode".into())));
        }
        let field_count = semantics.fields().len();
        semantics.embedded_schema = find_value(&semantics.key_values, ARROW_SCHEMA_KEY)
            .and_then(EmbeddedSchema::decode)
            .filter(|embedded| embedded.schema.fields().len() == field_count);
        Ok(semantics)
    }

    fn parse_footer(&mut self, encoded_footer: &[u8]) -> Option<()> {
        Reader(encoded_footer).fields(|reader, id, thrift_type| match (id, thrift_type) {
            (SCHEMA, kind::LIST) => {
                self.encoded_schema = reader.raw(thrift_type)?.to_vec();
                Some(())
            }
            (ROW_GROUPS, kind::LIST) => reader.items(|reader, _| self.parse_row_group(reader)),
            (KEY_VALUE_METADATA, kind::LIST) => {
                read_key_values(reader, |pair| self.key_values.push(pair))
            }
            // The `parquet` crate reads these whatever type they declare, so skipping would lose them.
            (SCHEMA | ROW_GROUPS | KEY_VALUE_METADATA, _) => None,
            _ => reader.skip(thrift_type),
        })
    }

    fn parse_row_group(&mut self, reader: &mut Reader) -> Option<()> {
        let mut leaf_indices = 0..;
        reader.follow(&[row_group::COLUMNS, column_chunk::META_DATA], kind::STRUCT, &mut |chunk| {
            let leaf_index = leaf_indices.next()?;
            chunk.follow(&[column_meta_data::KEY_VALUE_METADATA], kind::LIST, &mut |list| {
                read_key_values(list, |pair| {
                    self.chunk_key_values.insert((leaf_index, pair));
                })
            })
        })
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's footer.
    pub fn footer(&self) -> &Arc<Footer> {
        &self.footer
    }

    /// The encoded size of the footer.
    pub fn footer_bytes(&self) -> usize {
        self.footer_bytes
    }

    /// The file's key-value metadata.
    pub fn key_values(&self) -> &[KeyValue] {
        &self.key_values
    }

    /// A footer with the file's columns, followed by any [index column](Self::index_labels).
    pub fn schema_footer(&self) -> &Arc<Footer> {
        &self.schema_footer
    }

    /// The encoded element list of the schema of [`schema_footer`](Self::schema_footer).
    pub fn encoded_schema(&self) -> &[u8] {
        &self.encoded_schema
    }

    /// The root of [`encoded_schema`](Self::encoded_schema).
    ///
    /// # Errors
    ///
    /// If the element list is malformed.
    pub fn schema_root(&self) -> Result<SchemaNode, FileError> {
        SchemaNode::parse(&self.encoded_schema)
            .ok_or_else(|| Problem::Damaged("its schema is malformed".into()).at(&self.path))
    }

    /// The top-level fields of [`schema_footer`](Self::schema_footer).
    pub fn fields(&self) -> &[TypePtr] {
        self.schema_footer.metadata().file_metadata().schema().get_fields()
    }

    /// The values of the last column, if [`resolve_range_indexes`](crate::resolve_range_indexes)
    /// added it. No column chunk holds them.
    pub fn index_labels(&self) -> Option<IndexLabels> {
        match self.range_index {
            RangeIndexState::Stored(labels) => Some(labels),
            _ => None,
        }
    }

    pub(crate) fn has_rows(&self) -> bool {
        self.footer.row_count() > 0
    }

    pub(crate) fn has_int96_column(&self) -> bool {
        let columns = self.footer.metadata().file_metadata().schema_descr().columns();
        columns.iter().any(|column| column.physical_type() == PhysicalType::INT96)
    }

    /// Returns the value of `key`. As in pyarrow, the copy in `ARROW:schema` takes precedence.
    pub(crate) fn find_value(&self, key: &str) -> Option<&[u8]> {
        let embedded_value = self.embedded_schema.as_ref().and_then(|embedded| {
            let text = embedded.schema.metadata().get(key).map(String::as_bytes);
            text.or(embedded.binary_metadata.get(key).map(Vec::as_slice))
        });
        embedded_value.or_else(|| find_value(&self.key_values, key))
    }

    /// Returns the index in [`fields`](Self::fields) of each of `output_fields`. Fields with the
    /// same name are matched in order.
    pub(crate) fn match_fields(&self, output_fields: &[TypePtr]) -> Vec<Option<usize>> {
        let mut indices_by_name = HashMap::<&str, Vec<usize>>::new();
        for (index, field) in self.fields().iter().enumerate().rev() {
            indices_by_name.entry(field.name()).or_default().push(index);
        }
        output_fields.iter().map(|field| indices_by_name.get_mut(field.name())?.pop()).collect()
    }
}
