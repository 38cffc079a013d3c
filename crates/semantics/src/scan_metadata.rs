//! The schema metadata of a scan's Arrow output.
//!
//! A scan changes no file, so a key on which the files disagree is left out and is no error.

use arrow_schema::Metadata;
use parqtune_dataset::{EmbeddedSchema, Footer};
use serde_json::Value;

use crate::embedded_schema::ARROW_SCHEMA_KEY;
use crate::geo::{GEO_KEY, clear_geometry_types, set_extents};
use crate::json::{parse_json, serialize_json};
use crate::pandas::{PANDAS_KEY, intersect_pandas};
use crate::range_index::remove_range_descriptor;
use crate::spark::{CALENDAR_KEYS, SparkCalendar};

/// Returns a file's metadata as pyarrow exposes it: that of `ARROW:schema`, if there is one.
fn exposed_metadata(footer: &Footer) -> Metadata {
    let mut pairs = footer.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let embedded = pairs.find(|pair| pair.key == ARROW_SCHEMA_KEY);
    let embedded =
        embedded.and_then(|pair| EmbeddedSchema::decode(pair.value.as_ref()?.as_bytes()));
    let mut metadata = match embedded {
        // arrow-rs puts keys in the footer that it does not repeat in the embedded schema.
        Some(embedded) if !embedded.schema.metadata().is_empty() => embedded.schema.metadata,
        _ => footer.schema().metadata().clone(),
    };
    // A scan returns dates in the proleptic calendar, which these keys would contradict.
    if SparkCalendar::from_metadata(footer.metadata().file_metadata()).is_hybrid() {
        metadata.retain(|key, _| !CALENDAR_KEYS.contains(&&key[..]));
    }
    metadata
}

/// Returns a JSON key's value without what describes the rows of one whole file.
fn merge_for_other_rows(key: &str, values: &[&String]) -> Option<Value> {
    let mut values: Vec<_> =
        values.iter().map(|text| parse_json(text.as_bytes())).collect::<Option<_>>()?;
    if key == PANDAS_KEY {
        values.iter_mut().for_each(remove_range_descriptor);
        return intersect_pandas(&values);
    }
    for geo in &mut values {
        set_extents(geo, |_| None);
    }
    if values.iter().any(|geo| *geo != values[0]) {
        values.iter_mut().for_each(clear_geometry_types);
    }
    values.iter().all(|geo| *geo == values[0]).then(|| values.swap_remove(0))
}

/// Returns the metadata that is true of rows from `footers`. `has_all_rows` says that none of their
/// rows is left out.
pub fn merge_scan_metadata(footers: &[&Footer], has_all_rows: bool) -> Metadata {
    let same_metadata = footers.chunk_by(|a, b| {
        a.metadata().file_metadata().key_value_metadata()
            == b.metadata().file_metadata().key_value_metadata()
    });
    let all: Vec<_> = same_metadata.map(|footers| exposed_metadata(footers[0])).collect();
    let mut merged = Metadata::default();
    for (key, first) in all.first().into_iter().flatten() {
        let values: Option<Vec<_>> = all.iter().map(|metadata| metadata.get(key)).collect();
        let Some(values) = values else { continue };
        let describes_rows = matches!(&key[..], PANDAS_KEY | GEO_KEY);
        if values.iter().all(|value| *value == first) && (has_all_rows || !describes_rows) {
            merged.insert(key, first);
        } else if describes_rows && let Some(value) = merge_for_other_rows(key, &values) {
            merged.insert(key, String::from_utf8(serialize_json(&value)).expect("JSON is UTF-8"));
        }
    }
    merged
}
