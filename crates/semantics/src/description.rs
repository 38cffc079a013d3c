//! A table's metadata in a form that does not depend on how its rows are ordered or divided among
//! files, so that two tables can be compared.

use std::collections::{BTreeMap, BTreeSet};

use parqtune_dataset::{FileError, Reads};
use parqtune_prune::ColumnName;
use serde_json::Value;

use crate::categories::{CategoricalColumn, CategorySource, read_categories};
use crate::created_by::is_int96_converted;
use crate::embedded_schema::{ARROW_SCHEMA_KEY, describe_field};
use crate::geo::{GEO_KEY, remove_extents};
use crate::json::parse_json;
use crate::pandas::{PANDAS_KEY, remove_per_file_members};
use crate::schema_node::decode_schema;
use crate::{FileSemantics, KeyValue, Result, SemanticsError, TableSemantics, spark};

/// The values of each named property. There are several where a table's files disagree.
pub type Description = BTreeMap<String, BTreeSet<String>>;

/// Describes the table that `directories` make up. The files of each are merged as a rewrite merges
/// them, or described one by one if they conflict. Their range indexes must have been
/// [resolved](crate::resolve_range_indexes).
///
/// `includes_extents` adds the bounding boxes and geometry types, which only match between single
/// files.
///
/// # Errors
///
/// If a dictionary page cannot be read.
pub fn describe_table(
    directories: &[Vec<&FileSemantics>],
    includes_extents: bool,
) -> Result<Description, FileError> {
    let mut description = Description::new();
    let mut pending: Vec<&[&FileSemantics]> = directories.iter().map(Vec::as_slice).collect();
    while let Some(files) = pending.pop() {
        if files.iter().any(|file| file.fields() != files[0].fields()) {
            pending.extend(files.chunks(1));
            continue;
        }
        match describe_merged(files, includes_extents) {
            Ok(properties) => {
                for (name, value) in properties {
                    description.entry(name).or_default().insert(value);
                }
            }
            Err(SemanticsError::Conflict(_)) if files.len() > 1 => pending.extend(files.chunks(1)),
            Err(SemanticsError::Conflict(conflict)) => {
                unreachable!("one file does not conflict with itself: {conflict}")
            }
            Err(SemanticsError::File(error)) => return Err(error),
        }
    }
    Ok(description)
}

fn describe_merged(
    files: &[&FileSemantics],
    includes_extents: bool,
) -> Result<Vec<(String, String)>> {
    let first = files[0];
    let schema = decode_schema(first.encoded_schema()).map_err(|error| error.at(first.path()))?;
    let mut table = TableSemantics::merge(files, &schema, &[])?;
    table.update_json(PANDAS_KEY, remove_per_file_members);
    if !includes_extents {
        table.update_json(GEO_KEY, remove_extents);
    }
    let mut properties = describe_categories(files)?;
    for pair in &table.key_values {
        let is_described_by_field =
            pair.key == ARROW_SCHEMA_KEY.as_bytes() && table.embedded.is_some();
        let value = if is_described_by_field { "present".into() } else { describe_value(pair) };
        properties.push((format!("key {}", quote(&pair.key)), value));
    }
    if let Some(embedded) = &table.embedded {
        for field in &embedded.fields {
            let name = ColumnName::from(field.name().as_str());
            properties.push((format!("Arrow type of {name}"), describe_field(field)));
        }
        for pair in embedded.key_values.iter() {
            let value = describe_value(pair);
            let outer = table.key_values.iter().find(|outer| outer.key == pair.key);
            if outer.is_none_or(|outer| describe_value(outer) != value) {
                properties.push((format!("key {} in {ARROW_SCHEMA_KEY}", quote(&pair.key)), value));
            }
        }
    }
    if files.iter().any(|file| file.has_rows() && file.has_int96_column()) {
        let zone = match is_int96_converted(table.created_by()) {
            true => "UTC (created_by starts with parquet-mr)",
            false => "local time (created_by does not start with parquet-mr)",
        };
        properties.push(("zone in which Hive reads INT96".into(), zone.into()));
    }
    Ok(properties)
}

/// Quotes `bytes` so that different bytes give different text.
fn quote(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => format!("{text:?}"),
        Err(_) => format!("b\"{}\"", bytes.escape_ascii()),
    }
}

fn describe_value(pair: &KeyValue) -> String {
    let value = pair.value.as_deref().unwrap_or_default();
    let is_json_key =
        [PANDAS_KEY, GEO_KEY, spark::SCHEMA_KEY].map(str::as_bytes).contains(&&pair.key[..]);
    match is_json_key.then(|| parse_json(value)).flatten() {
        Some(json @ Value::Object(_)) => json.to_string(),
        _ => quote(value),
    }
}

fn describe_categories(files: &[&FileSemantics]) -> Result<Vec<(String, String)>> {
    let mut sources_by_leaf = BTreeMap::<usize, Vec<CategorySource>>::new();
    let columns: Vec<_> = files.iter().map(|f| CategoricalColumn::find_all(f.footer())).collect();
    let leaf_indices: BTreeSet<_> =
        columns.iter().flatten().filter(|c| !c.is_index_level).map(|c| c.leaf_index).collect();
    for (file, columns) in files.iter().zip(&columns) {
        for &leaf_index in &leaf_indices {
            let column = CategoricalColumn::at_leaf(columns, leaf_index);
            let source = CategorySource { path: file.path(), footer: file.footer(), column };
            sources_by_leaf.entry(leaf_index).or_default().push(source);
        }
    }
    let schema = files[0].footer().metadata().file_metadata().schema_descr();
    let mut properties = Vec::new();
    for (leaf_index, sources) in sources_by_leaf {
        let Some(categories) = read_categories(&sources, &Reads::default())? else { continue };
        let name = ColumnName(schema.column(leaf_index).path().parts().to_vec());
        let labels: Vec<_> = categories.iter().map(quote).collect();
        properties.push((format!("categories of {name}"), format!("[{}]", labels.join(", "))));
    }
    Ok(properties)
}
