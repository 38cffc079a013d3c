//! Annotations that the decoded schema does not represent in full.
//!
//! The `parquet` crate reduces an unknown logical type to its id, and an annotation that does not
//! fit its physical type is dropped on decoding. Other readers may understand both, so two columns
//! have the same type only if these annotations are equal too, parameters included.

use parqtune_dataset::thrift::ids::schema_element;
use parqtune_dataset::thrift::{Reader, kind};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::Type;

use crate::schema_node::SchemaNode;

/// Formats a Thrift value so that equal values give equal text, whatever their field order.
fn format_thrift_value(reader: &mut Reader, thrift_type: u8) -> Option<String> {
    match thrift_type {
        kind::TRUE => Some("true".into()),
        kind::FALSE => Some("false".into()),
        kind::I32 | kind::I64 => Some(reader.int()?.to_string()),
        kind::BINARY => Some(format!("\"{}\"", reader.binary()?.escape_ascii())),
        kind::STRUCT => {
            let mut fields = Vec::new();
            reader.fields(|reader, id, thrift_type| {
                fields.push((id, format_thrift_value(reader, thrift_type)?));
                Some(())
            })?;
            fields.sort();
            let fields: Vec<_> = fields.iter().map(|(id, text)| format!("{id}: {text}")).collect();
            Some(format!("{{{}}}", fields.join(", ")))
        }
        _ => Some(format!("{:?}", reader.raw(thrift_type)?)),
    }
}

/// Returns the annotation of `node` as text, unless `decoded` represents all of it. Descendants
/// are not included.
pub fn opaque_annotation(node: &SchemaNode, decoded: &Type) -> Option<String> {
    let info = decoded.get_basic_info();
    if let Some(encoded) = node.encoded_field(schema_element::LOGICAL_TYPE) {
        if !matches!(info.logical_type_ref(), None | Some(LogicalType::_Unknown { .. })) {
            return None;
        }
        let text = format_thrift_value(&mut Reader(encoded), kind::STRUCT);
        return Some(format!("logical type {}", text.unwrap_or_else(|| format!("{encoded:?}"))));
    }
    let converted_type = node.integer(schema_element::CONVERTED_TYPE)?;
    if info.converted_type() != ConvertedType::NONE {
        return None;
    }
    let mut text = format!("converted type {converted_type}");
    for (name, id) in [("precision", schema_element::PRECISION), ("scale", schema_element::SCALE)] {
        if let Some(value) = node.integer(id) {
            text.push_str(&format!(", {name} {value}"));
        }
    }
    Some(text)
}

/// Returns the [opaque annotations](opaque_annotation) of a field and its descendants, as a
/// suffix for the field's description. It is empty if there are none.
pub fn describe_annotations(node: &SchemaNode, decoded: &Type) -> String {
    let mut text = String::new();
    if let Some(annotation) = opaque_annotation(node, decoded) {
        text = format!(" [{}: {annotation}]", decoded.name());
    }
    if decoded.is_group() {
        for (child, decoded_child) in node.children.iter().zip(decoded.get_fields()) {
            text.push_str(&describe_annotations(child, decoded_child));
        }
    }
    text
}
