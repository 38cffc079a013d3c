//! What Parquet's annotations say beyond the `parquet` crate's mapping to Arrow types.

use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit};
use parqtune_prune::WIDE_TIMESTAMP_KEY;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::{get_children, map_leaves, replace_children};

/// The field metadata key of an annotation that the Arrow type does not show, such as `GEOMETRY`
/// with its parameters. Columns with different values do not hold the same kind of data.
pub(crate) const ANNOTATION_KEY: &str = "parqtune:annotation";

/// The canonical extension types that pyarrow gives to `JSON` and `UUID` columns.
pub(crate) const JSON_EXTENSION: &str = "arrow.json";
pub(crate) const UUID_EXTENSION: &str = "arrow.uuid";

/// Completes `fields`, which the `parquet` crate derived from `descriptor` without a hint.
pub(super) fn apply_annotations(fields: &Fields, descriptor: &SchemaDescriptor) -> Fields {
    let roots = descriptor.root_schema().get_fields();
    if !roots.iter().any(|root| needs_annotation(root)) {
        return fields.clone();
    }
    let mut columns = descriptor.columns().iter();
    let mut annotate_next_leaf = |field: &Field| match columns.next() {
        Some(column) => annotate_leaf(field.clone(), column.self_type()),
        None => field.clone(),
    };
    let mut annotated = Vec::with_capacity(fields.len());
    for field in fields {
        let field = map_leaves(field, &mut annotate_next_leaf);
        annotated.push(annotate_groups(field, descriptor.root_schema()));
    }
    annotated.into()
}

fn needs_annotation(node: &Type) -> bool {
    let info = node.get_basic_info();
    if describe_annotation(node).is_some() {
        return true;
    }
    if node.is_group() {
        return node.get_fields().iter().any(|child| needs_annotation(child));
    }
    node.get_physical_type() == Physical::INT96
        || matches!(info.logical_type_ref(), Some(LogicalType::Uuid))
        || matches!(
            info.converted_type(),
            ConvertedType::ENUM | ConvertedType::JSON | ConvertedType::INTERVAL
        )
}

/// Returns the value of [`ANNOTATION_KEY`] for `node`, if it needs one.
fn describe_annotation(node: &Type) -> Option<String> {
    let info = node.get_basic_info();
    match info.logical_type_ref() {
        Some(LogicalType::Geometry(geometry)) => {
            Some(format!("GEOMETRY({})", geometry.crs.as_deref().unwrap_or(DEFAULT_CRS)))
        }
        Some(LogicalType::Geography(geography)) => Some(format!(
            "GEOGRAPHY({}, {:?})",
            geography.crs.as_deref().unwrap_or(DEFAULT_CRS),
            geography.algorithm.unwrap_or_default()
        )),
        Some(LogicalType::Variant(_)) => Some("VARIANT".to_owned()),
        Some(LogicalType::File) => Some("FILE".to_owned()),
        _ if info.converted_type() == ConvertedType::BSON => Some("BSON".to_owned()),
        _ => None,
    }
}

/// The coordinate reference system of a geospatial column that declares none.
const DEFAULT_CRS: &str = "OGC:CRS84";

fn annotate_leaf(mut field: Field, node: &Type) -> Field {
    let info = node.get_basic_info();
    let mut extension = None;
    match (field.data_type(), info.converted_type()) {
        (DataType::Interval(_), _) => {
            field.set_data_type(DataType::Interval(IntervalUnit::MonthDayNano));
        }
        (DataType::Timestamp(..), _) if node.get_physical_type() == Physical::INT96 => {
            field.metadata_mut().insert(WIDE_TIMESTAMP_KEY, "");
        }
        (DataType::Binary, ConvertedType::ENUM) => field.set_data_type(DataType::Utf8),
        (DataType::Utf8, ConvertedType::JSON) => extension = Some(JSON_EXTENSION),
        (DataType::FixedSizeBinary(16), _)
            if matches!(info.logical_type_ref(), Some(LogicalType::Uuid)) =>
        {
            extension = Some(UUID_EXTENSION);
        }
        _ => {}
    }
    if let Some(name) = extension {
        field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY, name);
        field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY, "");
    }
    if let Some(annotation) = describe_annotation(node) {
        field.metadata_mut().insert(ANNOTATION_KEY, annotation);
    }
    field
}

/// Records the annotations of the groups in `field`, whose node is at most two levels below
/// `parent`: the repeated group of a list has no Arrow field.
fn annotate_groups(field: FieldRef, parent: &Type) -> FieldRef {
    if !field.data_type().is_nested() {
        return field;
    }
    let node = match (find_group(parent, field.name()), parent.get_fields()) {
        (Some(node), _) => node,
        (None, [repeated]) if repeated.is_group() => {
            find_group(repeated, field.name()).unwrap_or(parent)
        }
        (None, _) => parent,
    };
    let children = get_children(field.data_type());
    let children = children.iter().map(|child| annotate_groups(Arc::clone(child), node));
    let data_type = replace_children(field.data_type(), children.collect());
    let mut field = Field::clone(&field).with_data_type(data_type);
    if let Some(annotation) = describe_annotation(node) {
        field.metadata_mut().insert(ANNOTATION_KEY, annotation);
    }
    Arc::new(field)
}

fn find_group<'a>(parent: &'a Type, name: &str) -> Option<&'a Type> {
    let mut children = parent.get_fields().iter();
    children.find(|child| child.is_group() && child.name() == name).map(AsRef::as_ref)
}
