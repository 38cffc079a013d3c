//! The `pandas` key: each column's dtype, which columns are the index, and the frame's attributes.
//!
//! Inputs must agree on the index, the attributes and what each column means. They may differ in
//! their writer's version, and in dtypes that hold the same values, such as `object` and `str`.

use std::collections::HashMap;

use indexmap::IndexMap;
use parqtune_dataset::Footer;
use serde_json::{Value, json};

use crate::json::parse_json;
use crate::range_index::{is_range_descriptor, remove_range_descriptor};
use crate::schema_node::has_same_type;
use crate::{Conflict, FileSemantics};

pub(crate) const PANDAS_KEY: &str = "pandas";

/// One file's `pandas` value. `None` if the file has rows and lacks the key.
pub(crate) type Declaration<'a> = (&'a FileSemantics, Option<Value>);

fn items<'a>(pandas: &'a Value, member: &str) -> &'a [Value] {
    pandas[member].as_array().map_or(&[], Vec::as_slice)
}

/// The name of the stored column that a `columns` entry describes.
fn field_name(column: &Value) -> Option<&str> {
    column["field_name"].as_str().or(column["name"].as_str())
}

fn is_categorical(column: &Value) -> bool {
    column["pandas_type"] == "categorical"
}

/// Returns the `pandas` value of a file, or null.
pub(crate) fn parse_pandas_key(footer: &Footer) -> Value {
    let text = footer.schema().metadata().get(PANDAS_KEY);
    text.and_then(|text| parse_json(text.as_bytes())).unwrap_or_default()
}

/// Returns the name of each categorical column, and whether it is ordered.
pub(crate) fn find_categorical_columns(pandas: &Value) -> HashMap<&str, bool> {
    let columns = items(pandas, "columns").iter().filter(|column| is_categorical(column));
    columns
        .filter_map(|column| Some((field_name(column)?, column["metadata"]["ordered"] == true)))
        .collect()
}

/// Returns the columns of the index, if it has several.
pub(crate) fn find_multi_index_levels(pandas: &Value) -> Vec<&str> {
    match items(pandas, "index_columns") {
        [] | [_] => Vec::new(),
        levels => levels.iter().filter_map(Value::as_str).collect(),
    }
}

/// Returns what a `columns` entry adds to the stored type, or `None` if it adds nothing.
fn column_meaning(column: &Value) -> Option<String> {
    const PARAMETERIZED_DTYPES: [&str; 4] = ["timedelta64", "period[", "interval[", "Sparse["];
    let numpy_type = column["numpy_type"].as_str().unwrap_or_default();
    if is_categorical(column) {
        let is_ordered = column["metadata"]["ordered"] == true;
        return Some(if is_ordered { "an ordered categorical" } else { "a categorical" }.into());
    }
    if PARAMETERIZED_DTYPES.iter().any(|prefix| numpy_type.starts_with(prefix)) {
        return Some(numpy_type.into());
    }
    let zone = column["metadata"]["timezone"].as_str()?;
    (!matches!(zone, "UTC" | "+00:00")).then(|| format!("a timestamp in {zone}"))
}

/// Whether the dtype is one of pandas's nullable ones, such as `Int64`.
fn is_nullable_dtype(column: &Value) -> bool {
    ["numpy_type", "pandas_type"].iter().filter_map(|member| column[member].as_str()).any(|name| {
        name == "boolean" || ["Int", "UInt", "Float"].iter().any(|kind| name.starts_with(kind))
    })
}

/// Returns the members that must be equal in all inputs, in a form that ignores writer versions.
fn frame_properties(pandas: &Value) -> [(&'static str, Value); 4] {
    let stored_index = items(pandas, "index_columns").iter().filter(|i| !is_range_descriptor(i));
    let index_names = stored_index.map(|index| {
        let mut columns = items(pandas, "columns").iter();
        let column = columns.find(|column| field_name(column) == index.as_str());
        json!([index, column.map(|column| &column["name"])])
    });
    let mut level_names: Vec<_> =
        items(pandas, "column_indexes").iter().map(|level| level["name"].clone()).collect();
    if level_names == [Value::Null] {
        level_names.clear();
    }
    let attributes = pandas["attributes"].as_object().cloned().unwrap_or_default();
    [
        ("index", index_names.collect()),
        ("column levels", level_names.into()),
        ("attributes", attributes.into()),
        ("partition columns", items(pandas, "partition_columns").into()),
    ]
}

/// Merges the `pandas` values of files that become one table with the schema of `output`.
pub(crate) fn merge_pandas(
    declarations: &[Declaration],
    output: &Footer,
) -> Result<Value, Box<Conflict>> {
    let mut present = declarations.iter().filter_map(|(file, value)| Some((file, value.as_ref()?)));
    let (first_file, first) = present.next().expect("some file has the key");
    let expected = frame_properties(first);
    for (file, pandas) in declarations {
        let properties = frame_properties(pandas.as_ref().unwrap_or(&Value::Null));
        let mut pairs = expected.iter().zip(&properties);
        if let Some(((name, expected), (_, found))) = pairs.find(|(a, b)| a != b) {
            return Err(Conflict::between_values(
                format!("the pandas {name}"),
                [first_file.path(), file.path()],
                [expected.to_string(), found.to_string()],
            ));
        }
    }
    let mut merged = first.clone();
    let output_fields = output.metadata().file_metadata().schema().get_fields();
    let is_unchanged = |(file, pandas): &Declaration| {
        pandas.as_ref().is_some_and(|pandas| pandas["columns"] == first["columns"])
            && file.fields() == output_fields
    };
    if first["columns"].is_array() && !declarations.iter().all(is_unchanged) {
        merged["columns"] = merge_columns(declarations, output)?.into();
    }
    Ok(merged)
}

/// One file's `columns` entry, which is null if the file stores the column without describing it.
struct ColumnDeclaration<'a> {
    file: &'a FileSemantics,
    entry: &'a Value,
    /// Whether the file stores the column with the output's type, or does not store it at all.
    has_output_type: bool,
}

fn merge_columns(
    declarations: &[Declaration],
    output: &Footer,
) -> Result<Vec<Value>, Box<Conflict>> {
    let output_fields = output.metadata().file_metadata().schema().get_fields();
    let output_types: HashMap<_, _> = output_fields.iter().map(|f| (f.name(), f)).collect();
    let mut by_name = IndexMap::<&str, Vec<ColumnDeclaration>>::new();
    let mut previous: Option<(&[u8], &[Value])> = None;
    for (file, pandas) in declarations {
        let entries = pandas.as_ref().map_or(&[][..], |pandas| items(pandas, "columns"));
        let current = Some((file.encoded_schema(), entries));
        if current == previous {
            continue;
        }
        previous = current;
        let mut entries_by_name: IndexMap<_, _> =
            entries.iter().map(|entry| (field_name(entry).unwrap_or_default(), entry)).collect();
        let arrow_fields = file.schema_footer().schema().fields();
        for (field, arrow_field) in file.fields().iter().zip(arrow_fields) {
            let entry = entries_by_name.swap_remove(field.name()).unwrap_or(&Value::Null);
            let declared = by_name.entry(field.name()).or_default();
            let output_type = output_types.get(field.name());
            let has_output_type = output_type.is_some_and(|other| has_same_type(field, other));
            // A column of nothing but nulls takes the type that other files give it.
            if has_output_type || !arrow_field.data_type().is_null() {
                declared.push(ColumnDeclaration { file, entry, has_output_type });
            }
        }
        // These describe Hive partition columns.
        for (name, entry) in entries_by_name {
            let declaration = ColumnDeclaration { file, entry, has_output_type: true };
            by_name.entry(name).or_default().push(declaration);
        }
    }
    let mut merged = Vec::new();
    for (name, declared) in by_name {
        merged.extend(merge_column(name, &declared)?.cloned());
    }
    Ok(merged)
}

/// Returns the entry that describes the output's column, if any does.
fn merge_column<'a>(
    name: &str,
    declared: &[ColumnDeclaration<'a>],
) -> Result<Option<&'a Value>, Box<Conflict>> {
    let Some(first) = declared.first() else {
        return Ok(None);
    };
    let expected = column_meaning(first.entry);
    if let Some(other) = declared.iter().find(|other| column_meaning(other.entry) != expected) {
        return Err(Conflict::between_values(
            format!("the pandas dtype of {name:?}"),
            [first.file.path(), other.file.path()],
            [first, other].map(|declaration| {
                column_meaning(declaration.entry).unwrap_or_else(|| "a plain column".into())
            }),
        ));
    }
    // The dtype of a narrower input would make pandas cast values that do not fit it.
    let is_usable = |other: &&ColumnDeclaration| {
        !other.entry.is_null() && (other.has_output_type || expected.is_some())
    };
    let usable = declared.iter().filter(is_usable);
    Ok(usable.min_by_key(|other| !is_nullable_dtype(other.entry)).map(|other| other.entry))
}

/// Returns what all `values` agree on, or `None` if they disagree on the index or the attributes.
/// pandas derives the dtype of a column without an entry from its Arrow type.
pub(crate) fn intersect_pandas(values: &[Value]) -> Option<Value> {
    let first = &values[0];
    if values.iter().any(|other| frame_properties(other) != frame_properties(first)) {
        return None;
    }
    let mut dtypes = HashMap::<_, Vec<_>>::new();
    for column in values.iter().flat_map(|pandas| items(pandas, "columns")) {
        dtypes.entry(field_name(column)).or_default().push(&column["numpy_type"]);
    }
    let is_kept = |column: &&Value| {
        let name = field_name(column);
        items(first, "index_columns").iter().any(|index| index.as_str() == name)
            || is_categorical(column)
            || dtypes[&name].iter().all(|dtype| **dtype == column["numpy_type"])
    };
    let mut merged = first.as_object()?.clone();
    merged.insert(
        "columns".into(),
        items(first, "columns").iter().filter(is_kept).cloned().collect(),
    );
    Some(merged.into())
}

/// Sets the count and the code dtype of the categorical column `name`.
pub(crate) fn set_category_count(pandas: &mut Value, name: &str, category_count: usize) {
    const CODE_DTYPES: [(&str, usize); 3] =
        [("int8", i8::MAX as usize), ("int16", i16::MAX as usize), ("int32", i32::MAX as usize)];
    let columns = pandas.get_mut("columns").and_then(Value::as_array_mut).into_iter().flatten();
    for column in columns.filter(|column| is_categorical(column)) {
        let declared_count = column["metadata"]["num_categories"].as_u64();
        if field_name(column) != Some(name)
            || declared_count.is_none_or(|declared| declared >= category_count as u64)
        {
            continue;
        }
        column["metadata"]["num_categories"] = category_count.into();
        let fitting = CODE_DTYPES.iter().find(|(_, max)| category_count < *max);
        column["numpy_type"] = fitting.map_or("int64", |(dtype, _)| dtype).into();
    }
}

/// Removes what depends on how rows are divided among files: the range index, which is compared
/// as a column if it has labels, and the counts of categories, which are compared themselves.
pub(crate) fn remove_per_file_members(pandas: &mut Value) {
    remove_range_descriptor(pandas);
    let Some(columns) = pandas.get_mut("columns").and_then(Value::as_array_mut) else { return };
    columns.sort_by(|a, b| field_name(a).cmp(&field_name(b)));
    for column in columns.iter_mut().filter(|column| is_categorical(column)) {
        column["numpy_type"] = Value::Null;
        column["metadata"] = json!({ "ordered": column["metadata"]["ordered"] });
    }
}
