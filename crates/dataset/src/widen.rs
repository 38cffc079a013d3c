//! The type that holds a column which differs between files.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit};
use parqtune_prune::WIDE_TIMESTAMP_KEY;

use crate::schema::{ANNOTATION_KEY, JSON_EXTENSION, UUID_EXTENSION};
use crate::{get_decimal_parameters, get_list_item, replace_children};

/// The metadata key of a nanosecond timestamp field that some file stores in a coarser unit, and
/// that may therefore have values outside the range of 64-bit nanoseconds.
pub const MIXED_UNITS_KEY: &str = "parqtune:mixed-units";

/// Two fields of one name that no field can hold without a change of values or of their meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldConflict {
    /// The names from the outermost field down to the one that differs.
    pub path: Vec<String>,
    /// Its type on the left, with any annotation or extension type.
    pub left: String,
    /// The same on the right.
    pub right: String,
}

/// The type that pages decode to: no dictionary, and strings as views.
pub fn as_decoded(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => as_decoded(values),
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        other => other.clone(),
    }
}

/// Returns a type that holds the values of both, if there is one. See [`widen_field`].
pub fn widen(left: &DataType, right: &DataType) -> Option<DataType> {
    let left = Field::new("", left.clone(), true);
    let right = Field::new("", right.clone(), true);
    Some(widen_field(&left, &right).ok()?.data_type().clone())
}

/// Returns a field with the name of `left` that holds the values of both fields.
///
/// Struct fields match by name at every depth, and one that a side lacks becomes nullable. Times
/// take the finer unit, so converting a value can overflow and must be checked. Timestamps take
/// the zone of `left`. Metadata entries stay where both sides agree.
///
/// # Errors
///
/// If no type holds both, or if annotations or extension types give the values different meanings.
pub fn widen_field(left: &Field, right: &Field) -> Result<Field, FieldConflict> {
    if *right.data_type() == DataType::Null {
        return Ok(left.clone().with_nullable(true));
    }
    if *left.data_type() == DataType::Null {
        return Ok(right.clone().with_name(left.name()).with_nullable(true));
    }
    let data_type = if get_semantics(left) == get_semantics(right) {
        widen_type(left.data_type(), right.data_type()).map_err(|mut conflict| {
            conflict.path.insert(0, left.name().clone());
            conflict
        })?
    } else {
        None
    };
    let Some(data_type) = data_type else {
        return Err(FieldConflict {
            path: vec![left.name().clone()],
            left: describe_type(left),
            right: describe_type(right),
        });
    };

    let mut metadata = left.metadata().clone();
    if metadata != *right.metadata() {
        metadata.retain(|key, value| right.metadata().get(key) == Some(value));
        if !metadata.contains_key(EXTENSION_TYPE_NAME_KEY) {
            metadata.remove(EXTENSION_TYPE_METADATA_KEY);
        }
    }
    for side in [left, right] {
        for key in [WIDE_TIMESTAMP_KEY, MIXED_UNITS_KEY] {
            if side.metadata().contains_key(key) {
                metadata.insert(key, "");
            }
        }
        if let DataType::Timestamp(TimeUnit::Nanosecond, _) = data_type
            && let DataType::Timestamp(unit, _) = side.data_type()
            && *unit != TimeUnit::Nanosecond
        {
            metadata.insert(MIXED_UNITS_KEY, "");
        }
    }
    let is_ordered = left.dict_is_ordered() == Some(true) && right.dict_is_ordered() == Some(true);
    let field = Field::new(left.name(), data_type, left.is_nullable() || right.is_nullable());
    Ok(field.with_metadata(metadata).with_dict_is_ordered(is_ordered))
}

/// What gives a field's values a meaning that its storage type does not have.
#[derive(PartialEq)]
struct Semantics<'a> {
    annotation: Option<&'a String>,
    /// The name and the parameters.
    extension: Option<(&'a str, &'a str)>,
}

fn get_semantics(field: &Field) -> Semantics<'_> {
    let extension = match field.extension_type_name() {
        // JSON is text and a UUID is its bytes, with or without the label.
        None | Some(JSON_EXTENSION | UUID_EXTENSION) => None,
        Some(name) => Some((name, field.extension_type_metadata().unwrap_or_default())),
    };
    Semantics { annotation: field.metadata().get(ANNOTATION_KEY), extension }
}

fn describe_type(field: &Field) -> String {
    let mut text = field.data_type().to_string();
    if let Some(annotation) = field.metadata().get(ANNOTATION_KEY) {
        text += &format!(" annotated {annotation}");
    }
    if let Some(name) = field.extension_type_name() {
        text += &format!(" with extension type {name}");
        text += field.extension_type_metadata().unwrap_or_default();
    }
    text
}

/// Returns `Ok(None)` if the types themselves conflict, and an error if their children do.
fn widen_type(left: &DataType, right: &DataType) -> Result<Option<DataType>, FieldConflict> {
    use DataType::*;
    if let (Some(left_item), Some(right_item)) = (get_list_item(left), get_list_item(right)) {
        let item = Arc::new(widen_field(left_item, right_item)?);
        return Ok(Some(match (left, right) {
            (FixedSizeList(_, size), FixedSizeList(_, other)) if size != other => List(item),
            _ if std::mem::discriminant(left) == std::mem::discriminant(right) => {
                replace_children(left, vec![item])
            }
            (LargeList(_) | LargeListView(_), _) | (_, LargeList(_) | LargeListView(_)) => {
                LargeList(item)
            }
            _ => List(item),
        }));
    }
    match (left, right) {
        (Struct(left), Struct(right)) => Ok(Some(Struct(widen_struct_fields(left, right)?))),
        (Map(entries, is_sorted), Map(other_entries, is_other_sorted)) => {
            // Writers name a map's key and value as they like, so these match by position.
            let (Struct(left), Struct(right)) = (entries.data_type(), other_entries.data_type())
            else {
                return Ok(None);
            };
            let fields = left.iter().zip(right).map(|(left, right)| widen_field(left, right));
            let fields = fields.collect::<Result<Fields, _>>()?;
            let entries = Field::clone(entries).with_data_type(Struct(fields));
            Ok(Some(Map(Arc::new(entries), *is_sorted && *is_other_sorted)))
        }
        _ => Ok(widen_leaf_type(left, right)),
    }
}

/// Returns each field's name with the number of earlier fields of that name. This identifies a
/// field across files, also where names repeat.
pub fn identify_fields(fields: &Fields) -> impl Iterator<Item = (&str, usize)> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    fields.iter().map(move |field| {
        let count = counts.entry(field.name()).or_default();
        *count += 1;
        (field.name().as_str(), *count - 1)
    })
}

fn widen_struct_fields(left: &Fields, right: &Fields) -> Result<Fields, FieldConflict> {
    let make_nullable = |field: &FieldRef| Field::clone(field).with_nullable(true);
    let indices: HashMap<_, usize> = identify_fields(left).zip(0..).collect();
    let mut fields: Vec<Field> = left.iter().map(make_nullable).collect();
    for (identity, field) in identify_fields(right).zip(right) {
        match indices.get(&identity) {
            Some(&index) => fields[index] = widen_field(&left[index], field)?,
            None => fields.push(make_nullable(field)),
        }
    }
    Ok(fields.into())
}

fn widen_leaf_type(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    if left == right {
        return Some(left.clone());
    }
    if let (Dictionary(left_index, left), Dictionary(right_index, right)) = (left, right) {
        let index_type = widen_number_type(left_index, right_index).filter(DataType::is_integer);
        let value_type = widen_leaf_type(left, right)?;
        return Some(Dictionary(Box::new(index_type.unwrap_or(Int64)), Box::new(value_type)));
    }
    match (as_decoded(left), as_decoded(right)) {
        (Utf8View, Utf8View) => Some(Utf8),
        (BinaryView, BinaryView) => Some(Binary),
        (left, right) if left == right => Some(left),
        (Date32 | Date64, Date32 | Date64) => Some(Date64),
        (Time32(left), Time32(right)) => Some(Time32(left.max(right))),
        (Time32(left) | Time64(left), Time32(right) | Time64(right)) => {
            Some(Time64(left.max(right)))
        }
        (Duration(left), Duration(right)) => Some(Duration(left.max(right))),
        (Timestamp(left, zone), Timestamp(right, other_zone)) => {
            (zone.is_some() == other_zone.is_some()).then(|| Timestamp(left.max(right), zone))
        }
        (left, right) => {
            widen_decimal_type(&left, &right).or_else(|| widen_number_type(&left, &right))
        }
    }
}

fn widen_decimal_type(left: &DataType, right: &DataType) -> Option<DataType> {
    let (left_precision, left_scale) = get_decimal_parameters(left)?;
    let (right_precision, right_scale) = get_decimal_parameters(right)?;
    let scale = left_scale.max(right_scale);
    let left_integer_digits = i16::from(left_precision) - i16::from(left_scale);
    let right_integer_digits = i16::from(right_precision) - i16::from(right_scale);
    let precision = left_integer_digits.max(right_integer_digits) + i16::from(scale);
    let precision = u8::try_from(precision).ok()?;
    let min_width = left.primitive_width().max(right.primitive_width());
    let candidates = [
        (arrow_schema::DECIMAL32_MAX_PRECISION, DataType::Decimal32(precision, scale)),
        (arrow_schema::DECIMAL64_MAX_PRECISION, DataType::Decimal64(precision, scale)),
        (arrow_schema::DECIMAL128_MAX_PRECISION, DataType::Decimal128(precision, scale)),
        (arrow_schema::DECIMAL256_MAX_PRECISION, DataType::Decimal256(precision, scale)),
    ];
    for (max_precision, candidate) in candidates {
        if precision <= max_precision && candidate.primitive_width() >= min_width {
            return Some(candidate);
        }
    }
    None
}

/// Returns the bits of magnitude that an integer or float type holds exactly.
fn count_exact_bits(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Float16 => Some(11),
        DataType::Float32 => Some(24),
        DataType::Float64 => Some(53),
        _ if data_type.is_integer() => {
            Some(8 * data_type.primitive_width()? - usize::from(data_type.is_signed_integer()))
        }
        _ => None,
    }
}

fn widen_number_type(left: &DataType, right: &DataType) -> Option<DataType> {
    count_exact_bits(left)?;
    count_exact_bits(right)?;
    let can_hold = |wide: &DataType, narrow: &DataType| {
        let holds_sign = wide.is_signed_integer() || narrow.is_unsigned_integer();
        count_exact_bits(wide) >= count_exact_bits(narrow)
            && (wide.is_floating() || (narrow.is_integer() && holds_sign))
    };
    [left.clone(), right.clone(), DataType::Int64, DataType::Float64]
        .into_iter()
        .find(|wide| can_hold(wide, left) && can_hold(wide, right))
}
