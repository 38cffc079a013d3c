//! When one leaf's type holds every value of another's, and how those values are converted.

use arrow_schema::DataType;
use parqtune_dataset::{Leaf, as_decoded, get_decimal_parameters, widen};
use parquet::basic::ConvertedType;

use super::Conversion;

/// A leaf with the Arrow type of its values.
pub(super) type TypedLeaf = (Leaf, DataType);

fn is_stored_alike(a: &Leaf, b: &Leaf) -> bool {
    a.descriptor.physical_type() == b.descriptor.physical_type()
        && a.descriptor.type_length().max(0) == b.descriptor.type_length().max(0)
}

fn is_widenable_number(data_type: &DataType) -> bool {
    data_type.is_integer() || matches!(data_type, DataType::Float32 | DataType::Float64)
}

/// Returns how values of `narrow` become values of `wide`, or `None` if some would change.
pub(super) fn find_conversion(wide: &TypedLeaf, narrow: &TypedLeaf) -> Option<Conversion> {
    let wide_type = as_decoded(&wide.1);
    let narrow_type = as_decoded(&narrow.1);
    let is_stored_alike = is_stored_alike(&wide.0, &narrow.0);
    if let Some((precision, scale)) = get_decimal_parameters(&wide_type)
        && let Some((narrow_precision, narrow_scale)) = get_decimal_parameters(&narrow_type)
    {
        let added_scale = u32::try_from(i32::from(scale) - i32::from(narrow_scale)).ok()?;
        if u32::from(precision) < u32::from(narrow_precision) + added_scale {
            return None;
        }
        if is_stored_alike && added_scale == 0 {
            return Some(Conversion::Words);
        }
        return Some(Conversion::Decimal { stored: narrow.0.stored, added_scale });
    }
    if is_widenable_number(&wide_type) && is_widenable_number(&narrow_type) {
        let holds_values = widen(&wide_type, &narrow_type).as_ref() == Some(&wide_type);
        return holds_values.then_some(Conversion::Words);
    }
    let wide_column = &wide.0.descriptor;
    let narrow_column = &narrow.0.descriptor;
    // Old writers declare only the converted type, which the Arrow type then stands for.
    let has_same_meaning = wide_column.logical_type_ref() == narrow_column.logical_type_ref()
        || (narrow_column.logical_type_ref().is_none()
            && narrow_column.converted_type() != ConvertedType::NONE
            && wide_type == narrow_type);
    let has_same_converted_type = wide_column.converted_type() == narrow_column.converted_type();
    (is_stored_alike && has_same_meaning && has_same_converted_type).then_some(Conversion::Words)
}
