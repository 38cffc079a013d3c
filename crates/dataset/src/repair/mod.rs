//! Normalises footers that other readers accept and the `parquet` crate refuses.
//!
//! [`repair_footer`] runs only if the strict decoder fails or [misreads](has_misread_list) the schema.
//! It encodes a new footer from the
//! fields that this crate uses, and omits or replaces each one that is malformed. It never changes
//! the leaves, their order or their levels, so the pages decode as they would have.

mod counts;
mod row_groups;
mod schema;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{ColumnPath, Type};

pub(crate) use self::counts::repair_value_counts;
use self::schema::RepairedSchema;
use crate::thrift::ids::{column_order, file_meta_data, key_value};
use crate::thrift::{Fields, RawStruct, Reader, push_struct};

/// What a repaired footer does not show about the original.
#[derive(Clone, Debug, Default)]
pub(crate) struct Repairs {
    /// The leaves with an annotation that is unknown or does not fit their physical type.
    pub unordered_leaves: BTreeSet<usize>,
    /// The declared paths of the leaves above which a group was inserted.
    pub declared_paths: BTreeMap<usize, ColumnPath>,
    /// Whether a codec was unknown. It is replaced by LZO, which is not supported either.
    pub has_unknown_codec: bool,
}

/// Whether `group` contains a repeated LIST of groups. The `parquet` crate ignores that annotation,
/// and so takes the list's middle level for a struct.
pub(crate) fn has_misread_list(group: &Type) -> bool {
    group.get_fields().iter().filter(|field| field.is_group()).any(|field| {
        let info = field.get_basic_info();
        let is_repeated_list = info.repetition() == Repetition::REPEATED
            && info.converted_type() == ConvertedType::LIST;
        (is_repeated_list && field.get_fields().iter().any(|child| child.is_group()))
            || has_misread_list(field)
    })
}

/// Returns a footer that the `parquet` crate accepts, or `None` if `footer` is not valid Thrift or
/// lacks something that reading needs.
pub(crate) fn repair_footer(footer: &[u8]) -> Option<(Vec<u8>, Repairs)> {
    let file = RawStruct::read(&mut Reader(footer))?;
    let mut repairs = Repairs::default();
    let schema = RepairedSchema::new(file.get_structs(file_meta_data::SCHEMA)?, &mut repairs)?;
    let row_groups = file.get_structs(file_meta_data::ROW_GROUPS)?;
    let row_count = file.get_count(file_meta_data::NUM_ROWS)?;

    let mut repaired = Vec::new();
    let mut is_complete = true;
    push_struct(&mut repaired, |out| {
        out.i32(file_meta_data::VERSION, file.get_i32(file_meta_data::VERSION).unwrap_or(1));
        schema.write(out);
        out.count(file_meta_data::NUM_ROWS, row_count);
        out.structs(file_meta_data::ROW_GROUPS, &row_groups, |out, row_group| {
            let written =
                row_groups::write_row_group(out, row_group, &schema.leaf_types, &mut repairs);
            is_complete &= written.is_some();
        });
        write_key_value_metadata(out, &file);
        copy_text(out, &file, file_meta_data::CREATED_BY);
        write_column_orders(out, &file, schema.leaf_types.len());
    });
    is_complete.then_some((repaired, repairs))
}

fn write_key_value_metadata(out: &mut Fields, file: &RawStruct) {
    let Some(mut pairs) = file.get_structs(file_meta_data::KEY_VALUE_METADATA) else { return };
    pairs.retain(|pair| pair.get_binary(key_value::KEY).is_some());
    out.structs(file_meta_data::KEY_VALUE_METADATA, &pairs, |out, pair| {
        copy_text(out, pair, key_value::KEY);
        copy_text(out, pair, key_value::VALUE);
    });
}

fn write_column_orders(out: &mut Fields, file: &RawStruct, leaf_count: usize) {
    let orders = file.get_structs(file_meta_data::COLUMN_ORDERS).unwrap_or_default();
    if orders.is_empty() {
        return;
    }
    out.structs(file_meta_data::COLUMN_ORDERS, 0..leaf_count, |out, index| {
        // In a list of another length, no entry can be assigned to a leaf.
        let order = if orders.len() == leaf_count { orders[index].get_member_id() } else { None };
        let order = order.filter(|id| (1..column_order::UNKNOWN).contains(id));
        out.nested(order.unwrap_or(column_order::UNKNOWN), |_| {});
    });
}

fn copy_text(out: &mut Fields, source: &RawStruct, id: i64) {
    if let Some(bytes) = source.get_binary(id) {
        out.binary(id, escape_invalid_utf8(bytes).as_bytes());
    }
}

fn copy_i32(out: &mut Fields, source: &RawStruct, id: i64) {
    if let Some(value) = source.get_i32(id) {
        out.i32(id, value);
    }
}

/// Writes each byte that is not part of a UTF-8 sequence as `\xNN`, so that distinct names and
/// values stay distinct.
fn escape_invalid_utf8(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            write!(text, "\\x{byte:02x}").expect("writing to a String does not fail");
        }
    }
    text
}
