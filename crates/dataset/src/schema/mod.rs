//! A file's schema in Arrow's types: the stored types, refined by their annotations and then by the
//! embedded Arrow schema.

mod annotations;
mod embedded;
mod flatbuffer;
mod hint;

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Metadata, Schema};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::file::metadata::FileMetaData;

pub(crate) use self::annotations::{ANNOTATION_KEY, JSON_EXTENSION, UUID_EXTENSION};
pub use self::embedded::EmbeddedSchema;
use crate::Problem;

/// The prefix of the field metadata keys that parqtune adds to a file's schema for its own use.
/// They do not belong in any output.
pub const INTERNAL_KEY_PREFIX: &str = "parqtune:";

/// Returns the item of a list of any layout.
pub fn get_list_item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// Returns the fields of a struct, the item of a list or the entries of a map. A leaf has none.
pub fn get_children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::Struct(fields) => fields,
        DataType::Map(entries, _) => std::slice::from_ref(entries),
        other => get_list_item(other).map_or(&[], std::slice::from_ref),
    }
}

/// Returns `data_type` with `children` in place of those that [`get_children`] returns.
///
/// # Panics
///
/// If `data_type` is a list or a map, and `children` is empty.
pub fn replace_children(data_type: &DataType, mut children: Vec<FieldRef>) -> DataType {
    use DataType::*;
    match data_type {
        Struct(_) => Struct(children.into()),
        List(_) => List(children.remove(0)),
        LargeList(_) => LargeList(children.remove(0)),
        ListView(_) => ListView(children.remove(0)),
        LargeListView(_) => LargeListView(children.remove(0)),
        FixedSizeList(_, size) => FixedSizeList(children.remove(0), *size),
        Map(_, is_sorted) => Map(children.remove(0), *is_sorted),
        leaf => leaf.clone(),
    }
}

/// Returns the precision and scale of a decimal type of any width.
pub fn get_decimal_parameters(data_type: &DataType) -> Option<(u8, i8)> {
    use DataType::*;
    match *data_type {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => Some((precision, scale)),
        _ => None,
    }
}

/// Returns `field` with each of its leaves replaced, in the order in which Parquet stores them.
pub fn map_leaves(field: &FieldRef, leaf: &mut impl FnMut(&Field) -> Field) -> FieldRef {
    if !field.data_type().is_nested() {
        return Arc::new(leaf(field));
    }
    let children = get_children(field.data_type()).iter().map(|child| map_leaves(child, leaf));
    let data_type = replace_children(field.data_type(), children.collect());
    Arc::new(Field::clone(field).with_data_type(data_type))
}

pub(crate) fn leaf_count(field: &FieldRef) -> usize {
    if !field.data_type().is_nested() {
        return 1;
    }
    get_children(field.data_type()).iter().map(leaf_count).sum()
}

pub(crate) fn of(file: &FileMetaData) -> Result<Schema, Problem> {
    let stored = parquet_to_arrow_schema(file.schema_descr(), None)?;
    let mut fields = annotations::apply_annotations(stored.fields(), file.schema_descr());
    let mut metadata = Metadata::default();
    let mut embedded = None;
    for entry in file.key_value_metadata().into_iter().flatten() {
        let Some(value) = &entry.value else { continue };
        if entry.key == ARROW_SCHEMA_META_KEY {
            embedded = EmbeddedSchema::decode(value.as_bytes());
        } else {
            metadata.insert(&entry.key, value);
        }
    }
    if let Some(EmbeddedSchema { schema: hint, .. }) = embedded {
        fields = hint::apply_hints(&fields, hint.fields());
        for (key, value) in hint.metadata() {
            if !metadata.contains_key(key) {
                metadata.insert(key, value);
            }
        }
    }
    Ok(Schema::new_with_metadata(fields, metadata))
}
