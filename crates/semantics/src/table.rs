//! The metadata of an output: every input's, merged by the rule of each key.
//!
//! `ARROW:schema` holds a second set of keys, which pyarrow prefers, so both sets are merged alike.
//! A value that needs no change keeps its bytes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_schema::{DataType, FieldRef, Metadata, Schema};
use parqtune_dataset::{EmbeddedSchema, Footer, Problem, map_leaves};
use serde_json::Value;

use crate::embedded_schema::{ARROW_SCHEMA_KEY, merge_fields, widen_index_type};
use crate::geo::GEO_KEY;
use crate::json::{parse_json, serialize_json};
use crate::key_value::{KeyValue, Occurrence, find_value, group_by_key, merge_equal_values};
use crate::pandas::PANDAS_KEY;
use crate::range_index::{RangeIndexState, set_range_descriptor};
use crate::{FileSemantics, GeometryExtent, Result, created_by, geo, pandas, spark};

/// Keys that only record which job wrote a file. They are left out where inputs disagree.
const PROVENANCE_KEYS: [&str; 3] = [
    "com.databricks.spark.clusterId",
    "com.databricks.spark.jobGroupId",
    "com.databricks.spark.sparkImageLabel",
];

/// The metadata of a table that is made of several files.
#[derive(Clone, Debug)]
pub struct TableSemantics {
    pub(crate) key_values: Vec<KeyValue>,
    pub(crate) embedded: Option<MergedEmbeddedSchema>,
    opaque_schema: Option<OpaqueSchema>,
    created_by: &'static str,
    range_index: RangeIndexState,
    row_count: u64,
    notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct MergedEmbeddedSchema {
    pub fields: Vec<FieldRef>,
    pub key_values: Vec<KeyValue>,
    /// What the `ARROW:schema` value in [`TableSemantics::key_values`] decodes to.
    original: EmbeddedSchema,
}

/// The rows that one output file holds.
#[derive(Clone, Debug, Default)]
pub struct OutputFileRows {
    /// How many there are.
    pub row_count: u64,
    /// The extent of each of the [WKB columns](TableSemantics::wkb_columns), where it is known.
    pub extents: BTreeMap<String, GeometryExtent>,
}

/// Returns, for each file, the pairs that compete for the output's `ARROW:schema`. A file's outer
/// pairs stand in for those that its own embedded schema lacks.
pub(crate) fn collect_embedded_pairs(files: &[&FileSemantics]) -> Vec<Vec<KeyValue>> {
    let mut keys = std::collections::BTreeSet::new();
    for file in files {
        match &file.embedded_schema {
            Some(embedded) => {
                keys.extend(embedded.schema.metadata().iter().map(|(key, _)| &key[..]));
                keys.extend(embedded.binary_metadata.keys().map(String::as_str));
            }
            None => {
                keys.extend(file.key_values().iter().filter_map(|p| str::from_utf8(&p.key).ok()))
            }
        }
    }
    keys.remove(ARROW_SCHEMA_KEY);
    let collect_pairs = |file: &&FileSemantics| {
        keys.iter().filter_map(|key| Some(KeyValue::new(*key, file.find_value(key)?))).collect()
    };
    files.iter().map(collect_pairs).collect()
}

struct KeyMerger<'a> {
    output: &'a Footer,
    dropped_keys: &'a [String],
    calendar_source: &'a FileSemantics,
    /// The `ARROW:schema` pair of the output, if the embedded schemas were merged.
    embedded_pair: Option<KeyValue>,
    notes: Vec<String>,
}

impl KeyMerger<'_> {
    fn merge_all(&mut self, files: &[(&FileSemantics, &[KeyValue])]) -> Result<Vec<KeyValue>> {
        let mut merged = Vec::new();
        for (key, occurrences) in group_by_key(files) {
            if !self.dropped_keys.iter().any(|dropped| dropped.as_bytes() == key) {
                merged.extend(self.merge_key(key, &occurrences)?);
            }
        }
        Ok(merged)
    }

    fn merge_key(&mut self, key: &[u8], occurrences: &[Occurrence]) -> Result<Vec<KeyValue>> {
        let name = str::from_utf8(key).unwrap_or_default();
        if name == ARROW_SCHEMA_KEY
            && let Some(pair) = &self.embedded_pair
        {
            return Ok(vec![pair.clone()]);
        }
        if spark::CALENDAR_KEYS.contains(&name) {
            let source = occurrences.iter().find(|o| std::ptr::eq(o.file, self.calendar_source));
            return Ok(source.iter().flat_map(|source| source.pairs.clone()).cloned().collect());
        }
        let is_json_key = matches!(name, PANDAS_KEY | GEO_KEY | spark::SCHEMA_KEY);
        if is_json_key
            && occurrences.len() > 1
            && let Some(declarations) = parse_declarations(occurrences)
        {
            let merged = match name {
                PANDAS_KEY => Some(pandas::merge_pandas(&declarations, self.output)?),
                GEO_KEY => Some(geo::merge_geo(&declarations)?),
                _ => spark::merge_spark_schema(&declarations, self.output)?,
            };
            let Some(merged) = merged else { return Ok(Vec::new()) };
            let first = occurrences.iter().find_map(Occurrence::value).expect("one has the key");
            let mut pairs = vec![KeyValue::new(key, first)];
            update_json(&mut pairs, name, |value| *value = merged.clone());
            return Ok(pairs);
        }
        match merge_equal_values(key, occurrences) {
            Err(_) if PROVENANCE_KEYS.contains(&name) => {
                self.notes.push(format!(
                    "the metadata key {name:?} is left out: it identifies the job that wrote each input"
                ));
                Ok(Vec::new())
            }
            merged => Ok(merged?),
        }
    }
}

/// Parses each file's value. Returns `None` if one is not a JSON object. Files without rows that
/// lack the key are left out.
fn parse_declarations<'a>(
    occurrences: &[Occurrence<'a>],
) -> Option<Vec<(&'a FileSemantics, Option<Value>)>> {
    let mut declarations = Vec::new();
    for occurrence in occurrences {
        if !occurrence.pairs.is_empty() {
            let value = parse_json(occurrence.value()?).filter(Value::is_object)?;
            declarations.push((occurrence.file, Some(value)));
        } else if occurrence.file.has_rows() {
            declarations.push((occurrence.file, None));
        }
    }
    Some(declarations)
}

/// Applies `update` to the JSON value of `key`. The bytes stay if the value does.
pub(crate) fn update_json(pairs: &mut [KeyValue], key: &str, update: impl Fn(&mut Value)) {
    for pair in pairs.iter_mut().filter(|pair| pair.key == key.as_bytes()) {
        let Some(original) = pair.value.as_deref().and_then(parse_json) else { continue };
        let mut updated = original.clone();
        update(&mut updated);
        if updated != original {
            pair.value = Some(serialize_json(&updated));
        }
    }
}

/// An `ARROW:schema` that does not decode in full. It cannot be compared or encoded, so it is
/// treated as an unknown key.
#[derive(Clone, Debug)]
struct OpaqueSchema {
    fields: Vec<FieldRef>,
    /// A file that has it.
    path: PathBuf,
    /// Whether the output's columns differ from those that it describes.
    is_outdated: bool,
}

impl OpaqueSchema {
    fn find(files: &[&FileSemantics], output: &Footer) -> Option<Self> {
        let output_fields = output.metadata().file_metadata().schema().get_fields();
        files.iter().find_map(|file| {
            let embedded = file.embedded_schema.as_ref().filter(|e| !e.is_complete)?;
            Some(Self {
                fields: embedded.schema.fields().to_vec(),
                path: file.path().to_owned(),
                is_outdated: file.fields() != output_fields || file.index_labels().is_some(),
            })
        })
    }
}

impl TableSemantics {
    /// Merges the metadata of `files`, of which there is at least one, for an output with the
    /// schema of `output`, a footer from [`decode_schema`](crate::decode_schema). Leaves out `dropped_keys`.
    ///
    /// # Errors
    ///
    /// If some reader would interpret a file's values differently in the output. Dropping a key
    /// does not resolve a conflict between units, time zones or calendars.
    pub fn merge(
        files: &[&FileSemantics],
        output: &Footer,
        dropped_keys: &[String],
    ) -> Result<Self> {
        let mut merger = KeyMerger {
            output,
            dropped_keys,
            calendar_source: spark::choose_calendar_source(files)?,
            embedded_pair: None,
            notes: Vec::new(),
        };
        let opaque_schema = OpaqueSchema::find(files, output);
        let embedded = match opaque_schema {
            Some(_) => None,
            None => Self::merge_embedded_schemas(files, &mut merger)?,
        };
        let outer_pairs: Vec<_> = files.iter().map(|file| (*file, file.key_values())).collect();
        Ok(Self {
            key_values: merger.merge_all(&outer_pairs)?,
            embedded,
            opaque_schema,
            created_by: created_by::merge_created_by(files)?,
            range_index: files[0].range_index.clone(),
            row_count: files.iter().map(|file| file.footer().row_count()).sum(),
            notes: merger.notes,
        })
    }

    fn merge_embedded_schemas(
        files: &[&FileSemantics],
        merger: &mut KeyMerger,
    ) -> Result<Option<MergedEmbeddedSchema>> {
        let Some(source) = files.iter().find(|file| file.embedded_schema.is_some()) else {
            return Ok(None);
        };
        let encoded = find_value(source.key_values(), ARROW_SCHEMA_KEY).expect("it was decoded");
        let fields = merge_fields(files, merger.output)?;
        if merger.dropped_keys.iter().any(|key| key == ARROW_SCHEMA_KEY) {
            return Ok(None);
        }
        let pairs = collect_embedded_pairs(files);
        let pairs: Vec<_> = files.iter().copied().zip(pairs.iter().map(Vec::as_slice)).collect();
        let key_values = merger.merge_all(&pairs)?;
        merger.embedded_pair = Some(KeyValue::new(ARROW_SCHEMA_KEY, encoded));
        let original = EmbeddedSchema::decode(encoded).expect("it was decoded");
        Ok(Some(MergedEmbeddedSchema { fields, key_values, original }))
    }

    /// Returns the key-value metadata of the column chunks of an output column. `leaves` has each
    /// file that stores the column, with the column's leaf index in it.
    ///
    /// # Errors
    ///
    /// If the files, or the row groups of one file, disagree on a key.
    pub fn merge_chunk_key_values(
        leaves: &[(&FileSemantics, usize)],
        dropped_keys: &[String],
    ) -> Result<Vec<KeyValue>> {
        if leaves.iter().all(|(file, _)| file.chunk_key_values.is_empty()) {
            return Ok(Vec::new());
        }
        // Each value that one file has for a key is compared as if another file had it.
        let mut variants: Vec<(&FileSemantics, Vec<KeyValue>)> = Vec::new();
        for &(file, leaf_index) in leaves {
            let range = (leaf_index, KeyValue::default())..(leaf_index + 1, KeyValue::default());
            let mut pairs: Vec<_> =
                file.chunk_key_values.range(range).map(|p| p.1.clone()).collect();
            pairs.retain(|pair| !dropped_keys.iter().any(|key| key.as_bytes() == pair.key));
            let mut first_values = pairs.clone();
            first_values.dedup_by(|a, b| a.key == b.key);
            variants.extend([(file, first_values), (file, pairs)]);
        }
        let variants: Vec<_> = variants.iter().map(|(file, pairs)| (*file, &pairs[..])).collect();
        let mut merged = Vec::new();
        for (key, occurrences) in group_by_key(&variants) {
            merged.extend(merge_equal_values(key, &occurrences)?);
        }
        Ok(merged)
    }

    /// The output's `created_by`.
    pub fn created_by(&self) -> &'static str {
        self.created_by
    }

    /// What the merge left out without being asked to.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Returns the top-level columns whose extents the `geo` key describes.
    pub fn wkb_columns(&self) -> Vec<String> {
        let embedded = self.embedded.as_ref().map_or(&[][..], |embedded| &embedded.key_values);
        let value = find_value(&self.key_values, GEO_KEY).or(find_value(embedded, GEO_KEY));
        let geo = value.and_then(parse_json).unwrap_or_default();
        geo::wkb_columns(&geo).map(str::to_owned).collect()
    }

    /// Applies `update` to the JSON value of `key`, in both sets of keys.
    pub(crate) fn update_json(&mut self, key: &str, update: impl Fn(&mut Value)) {
        update_json(&mut self.key_values, key, &update);
        if let Some(embedded) = &mut self.embedded {
            update_json(&mut embedded.key_values, key, &update);
        }
    }

    /// Widens the index type of a leaf of `output`, so that it can address `category_count` values.
    pub fn reserve_categories(
        &mut self,
        output: &Footer,
        leaf_index: usize,
        category_count: usize,
    ) {
        let schema = output.metadata().file_metadata().schema_descr();
        let root_index = schema.get_column_root_idx(leaf_index);
        let root_name = schema.get_column_root(leaf_index).name();
        self.update_json(PANDAS_KEY, |value| {
            pandas::set_category_count(value, root_name, category_count);
        });
        let widen = |root: &FieldRef| {
            let mut leaf_indices = output.leaves_of_root(root_index);
            map_leaves(root, &mut |leaf| match (leaf_indices.next(), leaf.data_type()) {
                (Some(index), DataType::Dictionary(index_type, values)) if index == leaf_index => {
                    let index_type = Box::new(widen_index_type(index_type, category_count));
                    leaf.clone().with_data_type(DataType::Dictionary(index_type, values.clone()))
                }
                _ => leaf.clone(),
            })
        };
        if let Some(embedded) = &mut self.embedded {
            embedded.fields[root_index] = widen(&embedded.fields[root_index]);
        }
        if let Some(opaque) = self.opaque_schema.as_mut().filter(|opaque| !opaque.is_outdated) {
            opaque.is_outdated |= widen(&opaque.fields[root_index]) != opaque.fields[root_index];
        }
    }

    /// Checks that the metadata can be written, once all categories are reserved.
    ///
    /// # Errors
    ///
    /// If an `ARROW:schema` that can only be copied would have to change.
    pub fn check_writable(&self) -> Result<()> {
        match &self.opaque_schema {
            Some(opaque) if opaque.is_outdated => {
                let reason = "its ARROW:schema would have to change, and has a type or a field's metadata that this version cannot write";
                Err(Problem::Refused(reason.into()).at(&opaque.path).into())
            }
            _ => Ok(()),
        }
    }

    /// Returns the key-value metadata of an output file.
    pub fn key_values_for(&self, rows: &OutputFileRows) -> Vec<KeyValue> {
        let mut file = self.clone();
        if matches!(self.range_index, RangeIndexState::Range { .. }) {
            file.update_json(PANDAS_KEY, |value| {
                set_range_descriptor(value, &self.range_index, rows.row_count);
            });
        }
        if rows.row_count != self.row_count {
            file.update_json(GEO_KEY, |geo| geo::set_extents(geo, |name| rows.extents.get(name)));
        }
        let Some(embedded) = file.embedded else { return file.key_values };
        let mut metadata = Metadata::default();
        let mut binary_metadata = BTreeMap::new();
        for KeyValue { key, value } in embedded.key_values {
            let key = String::from_utf8(key).expect("embedded keys are UTF-8");
            match String::from_utf8(value.unwrap_or_default()) {
                Ok(text) => drop(metadata.insert(key, text)),
                Err(error) => drop(binary_metadata.insert(key, error.into_bytes())),
            }
        }
        let schema = Schema::new_with_metadata(embedded.fields, metadata);
        let updated = EmbeddedSchema { schema, binary_metadata, is_complete: true };
        if updated != embedded.original {
            let is_embedded_schema = |pair: &&mut KeyValue| pair.key == ARROW_SCHEMA_KEY.as_bytes();
            for pair in file.key_values.iter_mut().filter(is_embedded_schema) {
                pair.value = Some(updated.encode().into());
            }
        }
        file.key_values
    }
}
