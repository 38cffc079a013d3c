//! GeoParquet's `geo` key.
//!
//! Inputs must agree on each geometry column's encoding, CRS and other properties. Its `bbox` and
//! `geometry_types` describe one file's rows: they are joined for a merge, and computed from the
//! geometries for a file that holds only some of the rows.

use serde_json::{Map, Value};

use crate::wkb::DIMENSION_MULTIPLIER;
use crate::{Conflict, FileSemantics, GeometryExtent};

pub(crate) const GEO_KEY: &str = "geo";
const BBOX: &str = "bbox";
const GEOMETRY_TYPES: &str = "geometry_types";

/// The names of the WKB types 1 to 7.
const TYPE_NAMES: [&str; 7] = [
    "Point",
    "LineString",
    "Polygon",
    "MultiPoint",
    "MultiLineString",
    "MultiPolygon",
    "GeometryCollection",
];

fn columns_mut(geo: &mut Value) -> impl Iterator<Item = (&String, &mut Map<String, Value>)> {
    let columns = geo.get_mut("columns").and_then(Value::as_object_mut).into_iter().flatten();
    columns.filter_map(|(name, column)| Some((name, column.as_object_mut()?)))
}

/// Returns the names of the WKB columns.
pub(crate) fn wkb_columns(geo: &Value) -> impl Iterator<Item = &str> {
    let columns = geo["columns"].as_object().into_iter().flatten();
    columns.filter(|(_, column)| column["encoding"] == "WKB").map(|(name, _)| name.as_str())
}

/// Removes the members that describe one file's rows.
pub(crate) fn remove_extents(geo: &mut Value) {
    for (_, column) in columns_mut(geo) {
        column.remove(BBOX);
        column.remove(GEOMETRY_TYPES);
    }
}

/// Declares the geometry types unknown.
pub(crate) fn clear_geometry_types(geo: &mut Value) {
    for (_, column) in columns_mut(geo) {
        column.insert(GEOMETRY_TYPES.into(), Value::Array(Vec::new()));
    }
}

/// Returns the box that covers `boxes`, unless they differ and one crosses the antimeridian.
fn covering_box(boxes: &[&Value]) -> Option<Value> {
    if boxes.iter().all(|other| *other == boxes[0]) {
        return Some(boxes[0].clone()).filter(|bbox| !bbox.is_null());
    }
    let mut covering: Vec<f64> = serde_json::from_value(boxes[0].clone()).ok()?;
    let axis_count = covering.len() / 2;
    for bbox in boxes {
        let bbox: Vec<f64> = serde_json::from_value((*bbox).clone()).ok()?;
        if bbox.len() != 2 * axis_count {
            return None;
        }
        for min in 0..axis_count {
            let max = axis_count + min;
            if bbox[min] > bbox[max] {
                return None;
            }
            covering[min] = covering[min].min(bbox[min]);
            covering[max] = covering[max].max(bbox[max]);
        }
    }
    Some(covering.into())
}

/// Returns the union of lists of types. An empty list means that the types are unknown.
fn union_of_types(lists: &[&Value]) -> Vec<Value> {
    let mut union = Vec::new();
    for list in lists {
        let Some(names) = list.as_array().filter(|names| !names.is_empty()) else {
            return Vec::new();
        };
        for name in names {
            if !union.contains(name) {
                union.push(name.clone());
            }
        }
    }
    union
}

/// Merges the `geo` values of files that become one table. A file may lack the key, or a column's
/// entry, only if it does not store that column.
pub(crate) fn merge_geo(
    declarations: &[(&FileSemantics, Option<Value>)],
) -> Result<Value, Box<Conflict>> {
    let mut present = declarations.iter().filter_map(|(file, geo)| Some((*file, geo.as_ref()?)));
    let (first_file, first) = present.clone().next().expect("some file has the key");
    let mut merged = first.clone();
    for (file, geo) in &mut present {
        if geo["primary_column"] != first["primary_column"] {
            return Err(Conflict::between_values(
                "the primary geometry column".into(),
                [first_file.path(), file.path()],
                [first, geo].map(|geo| geo["primary_column"].to_string()),
            ));
        }
        for (name, column) in geo["columns"].as_object().into_iter().flatten() {
            if let Some(columns) = merged.get_mut("columns").and_then(Value::as_object_mut) {
                columns.entry(name).or_insert_with(|| column.clone());
            }
        }
    }
    for (name, column) in columns_mut(&mut merged) {
        merge_column(name, column, declarations)?;
    }
    Ok(merged)
}

fn merge_column(
    name: &str,
    merged: &mut Map<String, Value>,
    declarations: &[(&FileSemantics, Option<Value>)],
) -> Result<(), Box<Conflict>> {
    let mut entries = Vec::new();
    for (file, geo) in declarations {
        let entry = geo.as_ref().map_or(&Value::Null, |geo| &geo["columns"][name]);
        if !entry.is_null() || file.fields().iter().any(|field| field.name() == name) {
            entries.push((*file, entry));
        }
    }
    let properties = |entry: &Value| {
        let mut properties = entry.as_object()?.clone();
        properties.retain(|member, _| member != BBOX && member != GEOMETRY_TYPES);
        Some(properties)
    };
    let (first_file, first) = entries[0];
    if let Some((file, _)) = entries.iter().find(|(_, e)| properties(e) != properties(first)) {
        return Err(Conflict::new(
            format!("the metadata key {GEO_KEY:?}"),
            [first_file.path(), file.path()],
            format!("they do not declare the same encoding, CRS and edges for {name:?}"),
        ));
    }
    if entries.iter().any(|(file, _)| file.has_rows()) {
        entries.retain(|(file, _)| file.has_rows());
    }
    let members = |member| entries.iter().map(|(_, entry)| &entry[member]).collect::<Vec<_>>();
    match covering_box(&members(BBOX)) {
        Some(bbox) => merged.insert(BBOX.into(), bbox),
        None => merged.remove(BBOX),
    };
    if let Some(types) = merged.get_mut(GEOMETRY_TYPES) {
        *types = union_of_types(&members(GEOMETRY_TYPES)).into();
    }
    Ok(())
}

fn format_box(extent: &GeometryExtent, axis_count: usize) -> Option<Value> {
    let ranges: Vec<_> = extent.ranges.iter().copied().take(axis_count).collect::<Option<_>>()?;
    let bbox = [0, 1].map(|side| ranges.iter().map(|range| range[side]).collect::<Vec<_>>());
    Some(bbox.concat()).filter(|bbox| bbox.iter().all(|side| side.is_finite())).map(Value::from)
}

fn format_type(type_code: u32) -> String {
    const SUFFIXES: [&str; 4] = ["", " Z", " M", " ZM"];
    let name = TYPE_NAMES[(type_code % DIMENSION_MULTIPLIER) as usize - 1];
    format!("{name}{}", SUFFIXES[(type_code / DIMENSION_MULTIPLIER) as usize])
}

/// Sets each column's extent for a file that holds only some of the rows. Where `find_extent` has
/// none, or edges are spherical, the optional `bbox` is left out.
pub(crate) fn set_extents<'a>(
    geo: &mut Value,
    find_extent: impl Fn(&str) -> Option<&'a GeometryExtent>,
) {
    for (name, column) in columns_mut(geo) {
        let extent = find_extent(name);
        let is_planar = column.get("edges").is_none_or(|edges| edges == "planar");
        if let Some(Value::Array(bbox)) = column.remove(BBOX)
            && is_planar
            && let Some(bbox) = extent.and_then(|extent| format_box(extent, bbox.len() / 2))
        {
            column.insert(BBOX.into(), bbox);
        }
        if let Some(Value::Array(types)) = column.get_mut(GEOMETRY_TYPES)
            && types.len() > 1
        {
            let type_codes = extent.iter().flat_map(|extent| &extent.type_codes);
            *types = type_codes.map(|&type_code| format_type(type_code).into()).collect();
        }
    }
}
