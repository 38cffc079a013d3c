//! Applies the fields of an embedded Arrow schema, the hints, to the stored fields.
//!
//! A hint chooses among the Arrow types that hold the same stored values. One that does not fit is
//! ignored for its own field only.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use parqtune_prune::WIDE_TIMESTAMP_KEY;

use super::{INTERNAL_KEY_PREFIX, get_decimal_parameters, get_list_item};

/// Applies each hint to the stored field of the same name.
pub(super) fn apply_hints(stored: &Fields, hints: &Fields) -> Fields {
    let mut hints_by_name: Option<HashMap<&str, &FieldRef>> = None;
    let mut fields = Vec::with_capacity(stored.len());
    for (index, field) in stored.iter().enumerate() {
        let hint = match hints.get(index) {
            Some(hint) if hint.name() == field.name() => Some(hint),
            _ => hints_by_name
                .get_or_insert_with(|| hints.iter().map(|hint| (&hint.name()[..], hint)).collect())
                .get(field.name().as_str())
                .copied(),
        };
        fields.push(match hint {
            Some(hint) => apply_hint(field, hint),
            None => Arc::clone(field),
        });
    }
    fields.into()
}

fn apply_hint(stored: &FieldRef, hint: &Field) -> FieldRef {
    if !stored.data_type().is_nested()
        && hint.data_type() == stored.data_type()
        && hint.metadata().is_empty()
    {
        return Arc::clone(stored);
    }
    let mut field = Field::clone(stored);
    let is_int96 = stored.metadata().contains_key(WIDE_TIMESTAMP_KEY);
    if let Some(data_type) = refine_type(stored.data_type(), hint.data_type(), is_int96) {
        field.set_data_type(data_type);
    }
    // An extension type is defined on one storage type, and readers reject it on another.
    let keeps_extension = is_same_storage(field.data_type(), hint.data_type());
    for (key, value) in hint.metadata() {
        let is_extension = key == EXTENSION_TYPE_NAME_KEY || key == EXTENSION_TYPE_METADATA_KEY;
        if !key.starts_with(INTERNAL_KEY_PREFIX) && (keeps_extension || !is_extension) {
            field.metadata_mut().insert(key, value);
        }
    }
    Arc::new(field.with_dict_is_ordered(hint.dict_is_ordered() == Some(true)))
}

/// Compares two types without the names, nullability and metadata of their children.
fn is_same_storage(left: &DataType, right: &DataType) -> bool {
    if !left.is_nested() {
        return left == right;
    }
    let left_children = super::get_children(left);
    let right_children = super::get_children(right);
    std::mem::discriminant(left) == std::mem::discriminant(right)
        && left_children.len() == right_children.len()
        && std::iter::zip(left_children, right_children)
            .all(|(left, right)| is_same_storage(left.data_type(), right.data_type()))
}

/// Returns the type that `hint` makes of `stored`, or `None` if the hint does not fit.
fn refine_type(stored: &DataType, hint: &DataType, is_int96: bool) -> Option<DataType> {
    use DataType::*;
    match (stored, hint) {
        (_, RunEndEncoded(_, values)) => refine_type(stored, values.data_type(), is_int96),
        (_, Dictionary(index_type, values)) => {
            let values = refine_type(stored, values, is_int96)?;
            // Arrow cannot dictionary-encode these, and pyarrow reads them as plain arrays too.
            let is_plain = matches!(values, Null | Boolean | Duration(_) | Interval(_));
            if is_plain || is_int96 || values.is_nested() {
                return Some(values);
            }
            Some(Dictionary(index_type.clone(), Box::new(values)))
        }
        (Struct(fields), Struct(hints)) => Some(Struct(apply_hints(fields, hints))),
        (List(item), _) => {
            let item = apply_hint(item, get_list_item(hint)?);
            Some(super::replace_children(hint, vec![item]))
        }
        (Map(entries, _), Map(hint_entries, is_sorted)) => {
            // Writers name a map's key and value as they like, so these match by position.
            let (Struct(fields), Struct(hints)) = (entries.data_type(), hint_entries.data_type())
            else {
                return None;
            };
            if fields.len() != hints.len() {
                return None;
            }
            let fields = fields.iter().zip(hints).map(|(field, hint)| apply_hint(field, hint));
            let entries = Field::clone(entries).with_data_type(Struct(fields.collect()));
            Some(Map(Arc::new(entries), *is_sorted))
        }
        // The stored unit stays. A local time stays local, but INT96 does not say which it is.
        (Timestamp(unit, stored_zone), Timestamp(_, Some(zone)))
            if stored_zone.is_some() || is_int96 =>
        {
            Some(Timestamp(*unit, Some(Arc::clone(zone))))
        }
        (Timestamp(..), Timestamp(..)) | (Time32(_), Time32(_)) | (Time64(_), Time64(_)) => {
            Some(stored.clone())
        }
        (Int64, Timestamp(..) | Duration(_) | Time64(_) | Date64)
        | (Int32, Time32(_))
        | (Date32, Date64)
        | (Utf8, LargeUtf8 | Utf8View)
        | (Binary, LargeBinary | BinaryView) => Some(hint.clone()),
        (Decimal128(precision, scale) | Decimal256(precision, scale), _) => {
            let max_precision = match hint {
                Decimal32(..) => arrow_schema::DECIMAL32_MAX_PRECISION,
                Decimal64(..) => arrow_schema::DECIMAL64_MAX_PRECISION,
                Decimal128(..) => arrow_schema::DECIMAL128_MAX_PRECISION,
                _ => arrow_schema::DECIMAL256_MAX_PRECISION,
            };
            let fits = get_decimal_parameters(hint) == Some((*precision, *scale))
                && *precision <= max_precision;
            fits.then(|| hint.clone())
        }
        _ => (stored == hint).then(|| hint.clone()),
    }
}
