//! `ARROW:schema`, which adds time zones, durations, dictionaries, list lengths and extension types
//! to the stored types.
//!
//! Inputs may differ in layout, such as `Utf8` and `LargeUtf8`, but not in meaning. A file without
//! the key declares the types that its Parquet schema implies.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Metadata};
use parqtune_dataset::{
    Footer, INTERNAL_KEY_PREFIX, as_decoded, get_children, map_leaves, replace_children,
};
use parqtune_prune::ColumnName;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::schema_node::decode_schema;
use crate::{Conflict, FileSemantics, Result};

pub(crate) const ARROW_SCHEMA_KEY: &str = parquet::arrow::ARROW_SCHEMA_META_KEY;

/// One file's declaration of a field.
#[derive(Clone, Copy)]
struct Declaration<'a> {
    file: &'a FileSemantics,
    field: &'a Field,
}

/// Two declarations that give the same stored values different meanings.
type Mismatch<'a> = [Declaration<'a>; 2];

/// Returns the Arrow fields that a Parquet schema implies by itself.
fn implied_fields(footer: &Footer) -> Fields {
    fn remove_internal_keys(field: &FieldRef) -> FieldRef {
        let children = get_children(field.data_type()).iter().map(remove_internal_keys);
        let data_type = replace_children(field.data_type(), children.collect());
        let pairs =
            field.metadata().iter().filter(|(key, _)| !key.starts_with(INTERNAL_KEY_PREFIX));
        let metadata: Metadata = pairs.collect();
        Arc::new(Field::clone(field).with_data_type(data_type).with_metadata(metadata))
    }
    footer.schema().fields().iter().map(remove_internal_keys).collect()
}

/// Returns the embedded fields for an output with the schema of `output`, a footer without metadata.
pub(crate) fn merge_fields(files: &[&FileSemantics], output: &Footer) -> Result<Vec<FieldRef>> {
    let output_fields = output.metadata().file_metadata().schema().get_fields();
    let mut distinct_files: Vec<(&FileSemantics, Fields)> = Vec::new();
    for &file in files {
        let fields = match &file.embedded_schema {
            Some(embedded) => embedded.schema.fields().clone(),
            None => implied_fields(
                &decode_schema(file.encoded_schema()).map_err(|error| error.at(file.path()))?,
            ),
        };
        if distinct_files.last().is_none_or(|(_, last)| *last != fields) {
            distinct_files.push((file, fields));
        }
    }
    // A layout that some file declares takes precedence over an implied one.
    distinct_files.sort_by_key(|(file, _)| file.embedded_schema.is_none());
    if let [(file, fields)] = &distinct_files[..]
        && file.fields() == output_fields
    {
        return Ok(fields.to_vec());
    }
    let mut declarations = vec![Vec::new(); output_fields.len()];
    for (file, fields) in &distinct_files {
        for (declared, index) in declarations.iter_mut().zip(file.match_fields(output_fields)) {
            declared.extend(index.map(|index| Declaration { file, field: &fields[index] }));
        }
    }
    let mut merged = Vec::new();
    for (stored, declared) in implied_fields(output).iter().zip(declarations) {
        merged.push(merge_field(stored, declared).map_err(|mismatch| {
            Conflict::between_values(
                format!("the Arrow type of {}", ColumnName::from(stored.name().as_str())),
                mismatch.map(|declaration| declaration.file.path()),
                mismatch.map(|declaration| describe_field(declaration.field)),
            )
        })?);
    }
    Ok(merged)
}

/// Formats a field's type, ordered flags and metadata. Dictionary index types are left out, since
/// they depend on how many files were merged.
pub(crate) fn describe_field(field: &Field) -> String {
    let mut has_ordered_dictionary = false;
    let normalized = map_leaves(&Arc::new(field.clone()), &mut |leaf| match leaf.data_type() {
        DataType::Dictionary(_, values) => {
            has_ordered_dictionary |= leaf.dict_is_ordered() == Some(true);
            let data_type = DataType::Dictionary(Box::new(DataType::Int32), values.clone());
            leaf.clone().with_data_type(data_type)
        }
        _ => leaf.clone(),
    });
    let mut text = normalized.data_type().to_string().replace("Dictionary(Int32, ", "Dictionary(");
    if has_ordered_dictionary {
        text.push_str(", ordered");
    }
    if !field.metadata().is_empty() {
        text.push_str(&format!(" with {:?}", field.metadata()));
    }
    text
}

/// Fails unless `property` is equal for all of `declared`.
fn require_equal<'a, T: PartialEq>(
    declared: &[Declaration<'a>],
    property: impl Fn(&'a Field) -> T,
) -> Result<(), Mismatch<'a>> {
    let expected = property(declared[0].field);
    match declared.iter().find(|other| property(other.field) != expected) {
        Some(other) => Err([declared[0], *other]),
        None => Ok(()),
    }
}

/// Returns the metadata that gives a field meaning. The Parquet schema has the field id.
fn significant_metadata(field: &Field) -> Vec<(&String, &String)> {
    let pairs = field.metadata().iter();
    pairs.filter(|(key, value)| *key != PARQUET_FIELD_ID_META_KEY && !value.is_empty()).collect()
}

fn merge_field<'a>(
    stored: &Field,
    mut declared: Vec<Declaration<'a>>,
) -> Result<FieldRef, Mismatch<'a>> {
    declared.retain(|declaration| *declaration.field.data_type() != DataType::Null);
    let Some(first) = declared.first() else {
        return Ok(Arc::new(stored.clone()));
    };
    require_equal(&declared, significant_metadata)?;
    require_equal(&declared, |field| field.dict_is_ordered() == Some(true))?;
    require_equal(&declared, |field| get_children(field.data_type()).len())?;
    let child_count = get_children(first.field.data_type()).len();
    let data_type = if child_count != get_children(stored.data_type()).len() {
        // The declared shape is not the one that we derive, as for a legacy list.
        require_equal(&declared, Field::data_type)?;
        first.field.data_type().clone()
    } else if child_count == 0 {
        merge_leaf_type(stored.data_type(), &declared)?
    } else {
        merge_nested_type(stored.data_type(), &declared)?
    };
    let is_nullable = first.field.is_nullable() || stored.is_nullable();
    Ok(Arc::new(first.field.clone().with_data_type(data_type).with_nullable(is_nullable)))
}

fn merge_nested_type<'a>(
    stored: &DataType,
    declared: &[Declaration<'a>],
) -> Result<DataType, Mismatch<'a>> {
    use DataType::*;
    require_equal(declared, |field| match field.data_type() {
        FixedSizeList(_, length) => Some(*length),
        _ => None,
    })?;
    let mut children = Vec::new();
    for (index, stored_child) in get_children(stored).iter().enumerate() {
        let declared_children = declared.iter().map(|&Declaration { file, field }| {
            let candidates = get_children(field.data_type());
            // Writers name list items and map entries differently, so those match by position.
            let field = match &candidates[index] {
                same if same.name() == stored_child.name() => same,
                other => {
                    let by_name = candidates.iter().find(|f| f.name() == stored_child.name());
                    by_name.unwrap_or(other)
                }
            };
            Declaration { file, field }
        });
        children.push(merge_field(stored_child, declared_children.collect())?);
    }
    let mut merged = replace_children(declared[0].field.data_type(), children);
    if let Map(_, is_sorted) = &mut merged {
        *is_sorted = declared.iter().all(|other| matches!(other.field.data_type(), Map(_, true)));
    }
    Ok(merged)
}

fn value_type(field: &Field) -> &DataType {
    match field.data_type() {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

fn merge_leaf_type<'a>(
    stored: &DataType,
    declared: &[Declaration<'a>],
) -> Result<DataType, Mismatch<'a>> {
    use DataType::*;
    require_equal(declared, |field| match value_type(field) {
        data_type @ (Duration(_) | Interval(_)) => Some(data_type),
        _ => None,
    })?;
    require_equal(declared, |field| match value_type(field) {
        Timestamp(_, Some(zone)) if matches!(&**zone, "+00:00" | "Etc/UTC") => Some("UTC"),
        Timestamp(_, zone) => zone.as_deref(),
        _ => None,
    })?;
    let first = value_type(declared[0].field);
    let differs_in_layout_only =
        require_equal(declared, |field| as_decoded(field.data_type())).is_ok();
    let merged = match (first, stored) {
        _ if differs_in_layout_only => first.clone(),
        (Timestamp(_, zone), Timestamp(unit, _)) => Timestamp(*unit, zone.clone()),
        _ => stored.clone(),
    };
    let index_types = declared.iter().filter_map(|other| match other.field.data_type() {
        Dictionary(index_type, _) => Some(index_type),
        _ => None,
    });
    Ok(match index_types.max_by_key(|index_type| max_index(index_type)) {
        Some(index_type) => Dictionary(index_type.clone(), Box::new(merged)),
        None => merged,
    })
}

/// The largest value of an integer type.
fn max_index(index_type: &DataType) -> u64 {
    let bits = 8 * index_type.primitive_width().unwrap_or(8) as u32;
    u64::MAX >> (64 - bits + u32::from(index_type.is_signed_integer()))
}

/// Returns `index_type`, or the narrowest wider type that can index `category_count` values.
pub fn widen_index_type(index_type: &DataType, category_count: usize) -> DataType {
    use DataType::*;
    let wider = match index_type.is_signed_integer() {
        true => [Int16, Int32, Int64],
        false => [UInt16, UInt32, UInt64],
    };
    // arrow-rs needs the count itself to fit, and not only the last index.
    let fits = |candidate: &DataType| max_index(candidate) >= category_count as u64;
    std::iter::once(index_type.clone()).chain(wider).find(fits).unwrap_or(Int64)
}
