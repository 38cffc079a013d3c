//! A pandas `RangeIndex`, whose labels exist only in the `pandas` key.
//!
//! A range without a name that counts from 0 in steps of 1 only numbers the rows, and is renumbered.
//! Any other holds data, such as the years of `set_index("year")`. It stays a range while the rows
//! keep their positions in one file, and otherwise becomes a stored column, as pandas itself
//! writes an index that is not a range.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use serde_json::{Value, json};

use crate::json::{parse_json, serialize_json};
use crate::pandas::PANDAS_KEY;
use crate::schema_node::{SchemaNode, decode_schema};
use crate::{Conflict, FileSemantics, Result};

/// Which range indexes become a stored column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeIndexPolicy {
    /// Those whose labels are not consecutive across files. For rows that go to one file in order.
    StoreGaps,
    /// Those that hold labels. For rows that are reordered, dropped or divided among files.
    StoreLabels,
    /// All. For a comparison with a table whose labels are stored.
    StoreAll,
}

/// The labels `start`, `start + step`, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexLabels {
    start: i64,
    step: i64,
}

impl IndexLabels {
    const POSITIONS: Self = Self { start: 0, step: 1 };

    /// Returns the label of a row.
    pub fn label(self, row_index: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(row_index.cast_signed()))
    }

    fn skip(self, row_count: u64) -> Self {
        Self { start: self.label(row_count), ..self }
    }
}

/// What becomes of one file's range index.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RangeIndexState {
    /// The descriptor is copied.
    Unchanged,
    /// The rows of each output file get these labels and this name, as a range.
    Range { labels: IndexLabels, name: Value },
    /// This file's labels are its last column.
    Stored(IndexLabels),
}

#[derive(Clone, PartialEq)]
struct RangeIndex {
    name: Value,
    declared_labels: IndexLabels,
    /// The labels from the file's first row on.
    labels: IndexLabels,
    length: u64,
}

/// The index that one file declares.
#[derive(Clone, PartialEq)]
enum DeclaredIndex {
    /// The file has no `pandas` key, no index, or a range that does not describe its rows.
    None,
    Range(RangeIndex),
    Stored,
}

pub(crate) fn is_range_descriptor(index: &Value) -> bool {
    index["kind"] == "range"
}

fn parse_range(descriptor: &Value) -> Option<RangeIndex> {
    let start = descriptor["start"].as_i64()?;
    let step = descriptor["step"].as_i64()?;
    let distance = i128::from(descriptor["stop"].as_i64()?) - i128::from(start);
    let rounded_up = distance + i128::from(step - step.signum());
    let length = u64::try_from(rounded_up.checked_div(step.into())?.max(0)).ok()?;
    let labels = IndexLabels { start, step };
    Some(RangeIndex { name: descriptor["name"].clone(), declared_labels: labels, labels, length })
}

/// Returns the index of each file, with ranges that describe that file's own rows.
fn read_indexes(files: &[&mut FileSemantics]) -> Vec<DeclaredIndex> {
    let mut indexes = Vec::new();
    let mut is_from_fastparquet = false;
    for file in files {
        let pandas = file.find_value(PANDAS_KEY).and_then(parse_json).unwrap_or_default();
        is_from_fastparquet |= pandas["creator"]["library"] == "fastparquet";
        indexes.push(match pandas["index_columns"].as_array().map(Vec::as_slice) {
            None | Some([]) => DeclaredIndex::None,
            Some([descriptor]) if is_range_descriptor(descriptor) => {
                parse_range(descriptor).map_or(DeclaredIndex::None, DeclaredIndex::Range)
            }
            Some(_) => DeclaredIndex::Stored,
        });
    }
    let row_counts: Vec<u64> = files.iter().map(|file| file.footer().row_count()).collect();
    // A writer that divides a frame among files gives each the range of the whole frame.
    // fastparquet also keeps that range when it appends, and ignores its end when it reads.
    let spans_all_files = match indexes.first() {
        Some(first @ DeclaredIndex::Range(range)) if indexes.iter().all(|other| other == first) => {
            let spans_each_file = row_counts.iter().all(|&count| count == range.length);
            !spans_each_file
                && (is_from_fastparquet || range.length == row_counts.iter().sum::<u64>())
        }
        _ => false,
    };
    let mut preceding_rows = 0;
    for (index, row_count) in indexes.iter_mut().zip(row_counts) {
        if let DeclaredIndex::Range(range) = index {
            if spans_all_files {
                range.labels = range.labels.skip(preceding_rows);
                range.length = row_count;
            } else if range.length != row_count {
                *index = DeclaredIndex::None;
            }
        }
        preceding_rows += row_count;
    }
    indexes
}

/// Whether the range only numbers the rows of its file, or of a frame that was divided among files.
fn is_positional(range: &RangeIndex) -> bool {
    range.name.is_null() && range.declared_labels == IndexLabels::POSITIONS
}

fn is_consecutive(ranges: &[&RangeIndex]) -> bool {
    ranges.array_windows().all(|[a, b]| a.name == b.name && a.labels.skip(a.length) == b.labels)
}

/// Decides what becomes of the range indexes of `files`, which are all the files of a table.
///
/// Where labels would be lost, each file gets an [index column](FileSemantics::index_labels), and
/// its metadata describes that column. Returns whether that happened.
///
/// # Errors
///
/// If some rows have labels and others have none.
pub fn resolve_range_indexes(
    files: &mut [&mut FileSemantics],
    policy: RangeIndexPolicy,
) -> Result<bool> {
    if files.len() == 1 && policy == RangeIndexPolicy::StoreGaps {
        return Ok(false);
    }
    let indexes = read_indexes(files);
    let mut ranges = Vec::new();
    let mut labeled_file = None;
    let mut unlabeled_file = None;
    let mut has_stored_index = false;
    for (file, index) in files.iter().zip(&indexes).filter(|(file, _)| file.has_rows()) {
        match index {
            DeclaredIndex::Range(range) => {
                ranges.push(range);
                labeled_file.get_or_insert(file.path());
            }
            DeclaredIndex::None => unlabeled_file = Some(file.path()),
            DeclaredIndex::Stored => has_stored_index = true,
        }
    }
    let is_positional = ranges.iter().all(|range| is_positional(range));
    if !is_positional && let Some((labeled, unlabeled)) = labeled_file.zip(unlabeled_file) {
        let detail = "only the rows of the first have labels".into();
        return Err(Conflict::new("the pandas index".into(), [labeled, unlabeled], detail).into());
    }
    let state = match ranges.first() {
        Some(_) if has_stored_index || policy == RangeIndexPolicy::StoreAll => None,
        Some(first) if !is_positional => {
            let stays_range = policy == RangeIndexPolicy::StoreGaps && is_consecutive(&ranges);
            stays_range
                .then(|| RangeIndexState::Range { labels: first.labels, name: first.name.clone() })
        }
        _ => Some(RangeIndexState::Range { labels: IndexLabels::POSITIONS, name: Value::Null }),
    };
    for (file, index) in files.iter_mut().zip(&indexes) {
        match (&state, index) {
            (Some(state), _) => file.range_index = state.clone(),
            (None, DeclaredIndex::Range(range)) => add_index_column(file, range)?,
            (None, _) => {}
        }
    }
    Ok(state.is_none())
}

/// Returns the index's name, or pyarrow's substitute if it has none or a column has taken it.
fn choose_field_name(file: &FileSemantics, index_name: &Value) -> String {
    let substitutes = (0..).map(|level| format!("__index_level_{level}__"));
    let mut candidates = index_name.as_str().map(str::to_owned).into_iter().chain(substitutes);
    let is_free = |name: &String| file.fields().iter().all(|field| field.name() != name);
    candidates.find(is_free).expect("there are more substitutes than columns")
}

/// Changes the schema and metadata of `file` to what pandas writes for a stored index.
fn add_index_column(file: &mut FileSemantics, range: &RangeIndex) -> Result<()> {
    let field_name = choose_field_name(file, &range.name);
    let root = file.schema_root()?;
    let mut children = root.children.clone();
    children.push(SchemaNode::optional_int64(&field_name));
    file.encoded_schema = root.with_children(children).encode();
    let schema_footer = decode_schema(&file.encoded_schema).map_err(|e| e.at(file.path()))?;
    file.schema_footer = Arc::new(schema_footer);

    let mut pandas = file.find_value(PANDAS_KEY).and_then(parse_json).expect("it declares a range");
    pandas["index_columns"] = json!([field_name]);
    let mut columns = pandas["columns"].as_array().cloned().unwrap_or_default();
    columns.push(json!({
        "name": range.name,
        "field_name": field_name,
        "pandas_type": "int64",
        "numpy_type": "int64",
        "metadata": null,
    }));
    pandas["columns"] = columns.into();
    let pandas = serialize_json(&pandas);
    for pair in file.key_values.iter_mut().filter(|pair| pair.key == PANDAS_KEY.as_bytes()) {
        pair.value = Some(pandas.clone());
    }
    if let Some(embedded) = &mut file.embedded_schema {
        let mut fields = embedded.schema.fields().to_vec();
        fields.push(Arc::new(Field::new(field_name, DataType::Int64, true)));
        let mut metadata = embedded.schema.metadata().clone();
        metadata.insert(PANDAS_KEY, String::from_utf8(pandas).expect("JSON is UTF-8"));
        embedded.schema = Schema::new_with_metadata(fields, metadata);
    }
    file.range_index = RangeIndexState::Stored(range.labels);
    Ok(())
}

/// Sets the range descriptor of `pandas` for a file of `row_count` rows.
pub(crate) fn set_range_descriptor(pandas: &mut Value, state: &RangeIndexState, row_count: u64) {
    let RangeIndexState::Range { labels, name } = state else { return };
    let indexes = pandas.get_mut("index_columns").and_then(Value::as_array_mut);
    for descriptor in indexes.into_iter().flatten().filter(|index| is_range_descriptor(index)) {
        *descriptor = json!({
            "kind": "range",
            "name": name,
            "start": labels.start,
            "stop": labels.label(row_count),
            "step": labels.step,
        });
    }
}

/// Removes the range descriptor, after which pandas numbers the rows from 0.
pub(crate) fn remove_range_descriptor(pandas: &mut Value) {
    if let Some(indexes) = pandas.get_mut("index_columns").and_then(Value::as_array_mut) {
        indexes.retain(|index| !is_range_descriptor(index));
    }
}
