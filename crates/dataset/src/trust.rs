//! Decides which of a column's statistics can be used. Skipping data needs proof, so statistics with
//! an undefined order, or from a writer that is not known to get them right, are ignored.

use arrow_schema::DataType;
use parquet::basic::{ColumnOrder, Encoding, LogicalType, SortOrder, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use crate::writer::{ColumnTraits, StatisticKind};
use crate::{Footer, Stored};

/// Why statistics that a file declares are not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    /// The type has no order, or one that is not known here.
    #[error("its type has no known order")]
    NoOrder,
    /// The footer has no `column_orders`, and signed comparison is wrong for the type.
    #[error("the file does not say how its bounds are ordered")]
    OrderNotStated,
    /// Only the deprecated `min` and `max` are there, and signed comparison is wrong for the type.
    #[error("its bounds are in the deprecated fields, which compare as signed")]
    Deprecated,
    /// The writer's version is known to get them wrong.
    #[error("this writer is known to write wrong statistics for its type")]
    FaultyWriter,
    /// The writer, or its version, is not on the allowlist.
    #[error("this writer is not on the allowlist of writers whose statistics are used")]
    UnlistedWriter,
}

/// Metadata, other than a chunk's bounds, that can prove that rows do not match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Counts of nulls and NaNs.
    Counts,
    /// The column index, and with it the offset index.
    PageIndex,
    /// The bloom filter.
    BloomFilter,
    /// The declaration that every data page of a chunk is dictionary-encoded.
    EncodingStats,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Trust {
    /// Whether the format gives the column's values an order.
    pub is_ordered: bool,
    /// Whether the signed comparison that old writers used is this type's order.
    is_signed: bool,
    bounds: Option<Distrust>,
    counts: Option<Distrust>,
    /// Whether the writer is on the allowlist, or the options trust every writer.
    pub is_writer_trusted: bool,
}

impl Trust {
    /// Evaluates the leaf `index` of `footer`, whose values have `data_type`.
    pub fn new(footer: &Footer, index: usize, stored: Stored, data_type: &DataType) -> Self {
        let file = footer.metadata().file_metadata();
        let column = &file.schema_descr().columns()[index];
        let is_ordered = stored != Stored::Opaque
            && *data_type != DataType::Null
            && has_ordered_logical_type(column)
            && !footer.repairs.unordered_leaves.contains(&index);
        let is_bytes =
            matches!(column.physical_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let is_signed = !is_bytes
            && matches!(stored, Stored::Boolean | Stored::Signed | Stored::Days | Stored::Float);
        let bounds = match (file.column_order(index), stored) {
            _ if !is_ordered => Some(Distrust::NoOrder),
            (ColumnOrder::INT96_TIMESTAMP_ORDER, Stored::Int96) => None,
            (_, Stored::Int96) => Some(Distrust::NoOrder),
            (ColumnOrder::IEEE_754_TOTAL_ORDER, Stored::Float) => None,
            (ColumnOrder::TYPE_DEFINED_ORDER(order), _) if order != SortOrder::UNDEFINED => None,
            (ColumnOrder::UNDEFINED, _) => (!is_signed).then_some(Distrust::OrderNotStated),
            _ => Some(Distrust::NoOrder),
        };
        let mut trust =
            Self { is_ordered, is_signed, bounds, counts: None, is_writer_trusted: true };
        if footer.options().trust_statistics {
            return trust;
        }

        if footer.writer.is_allowlisted() {
            let traits = ColumnTraits {
                is_dictionary_array: matches!(data_type, DataType::Dictionary(..)),
                is_decimal: stored == Stored::Decimal,
                has_variable_length: column.physical_type() == Physical::BYTE_ARRAY,
            };
            if footer.writer.has_known_fault(StatisticKind::Bounds, traits) {
                trust.bounds.get_or_insert(Distrust::FaultyWriter);
            }
            if footer.writer.has_known_fault(StatisticKind::Counts, traits) {
                trust.counts = Some(Distrust::FaultyWriter);
            }
        } else {
            trust.is_writer_trusted = false;
            trust.counts = Some(Distrust::UnlistedWriter);
            if !is_signed || !is_simple_type(data_type) || is_undeclared_categorical(footer, index)
            {
                trust.bounds.get_or_insert(Distrust::UnlistedWriter);
            }
        }
        trust
    }

    /// Returns why bounds are not used. `is_deprecated` says that they are `min` and `max`.
    #[inline(always)]
    pub fn distrust(self, is_deprecated: bool) -> Option<Distrust> {
        self.bounds.or((is_deprecated && !self.is_signed).then_some(Distrust::Deprecated))
    }

    #[inline(always)]
    pub fn check_evidence(self, evidence: Evidence) -> Result<(), Distrust> {
        let distrust = match evidence {
            Evidence::Counts => self.counts,
            _ if self.is_writer_trusted => None,
            _ => Some(Distrust::UnlistedWriter),
        };
        distrust.map_or(Ok(()), Err)
    }
}

fn has_ordered_logical_type(column: &ColumnDescriptor) -> bool {
    !matches!(
        column.logical_type_ref(),
        Some(
            LogicalType::Geometry(_)
                | LogicalType::Geography(_)
                | LogicalType::Variant(_)
                | LogicalType::File
                | LogicalType::_Unknown { .. }
        )
    )
}

/// Whether any writer's chunk bounds are used for `data_type`: every language compares it natively.
fn is_simple_type(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_signed_integer()
        || matches!(data_type, Boolean | Float32 | Float64 | Date32 | Date64 | Timestamp(..))
}

/// fastparquet takes the bounds of a categorical in the order of its categories.
fn is_undeclared_categorical(footer: &Footer, index: usize) -> bool {
    footer.writer.uses_dictionaries_only_for_categoricals()
        && footer.metadata().row_groups().iter().any(|row_group| {
            let encodings = row_group.column(index).encodings_mask();
            encodings.is_set(Encoding::PLAIN_DICTIONARY)
                || encodings.is_set(Encoding::RLE_DICTIONARY)
        })
}
