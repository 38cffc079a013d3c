//! Normalises row groups and their column chunks. A function that returns `None` has found a field
//! missing that reading needs.

use parquet::basic::{CompressionCodec, Encoding, PageType, Type as Physical};

use super::{Repairs, copy_i32, copy_text};
use crate::thrift::ids::{
    column_chunk, column_meta_data, page_encoding_stats, row_group, sorting_column, statistics,
};
use crate::thrift::{Fields, RawStruct, kind, push_int};

pub(super) fn write_row_group(
    out: &mut Fields,
    source: &RawStruct,
    leaf_types: &[Physical],
    repairs: &mut Repairs,
) -> Option<()> {
    let chunks = source.get_structs(row_group::COLUMNS)?;
    let mut is_complete = chunks.len() == leaf_types.len();
    out.structs(row_group::COLUMNS, chunks.iter().zip(leaf_types), |out, (chunk, &leaf_type)| {
        is_complete &= write_column_chunk(out, chunk, leaf_type, repairs).is_some();
    });
    out.count(
        row_group::TOTAL_BYTE_SIZE,
        source.get_count(row_group::TOTAL_BYTE_SIZE).unwrap_or(0),
    );
    out.count(row_group::NUM_ROWS, source.get_count(row_group::NUM_ROWS)?);
    write_sorting_columns(out, source);
    is_complete.then_some(())
}

/// Keeps the keys before the first malformed one.
fn write_sorting_columns(out: &mut Fields, source: &RawStruct) {
    use sorting_column::*;
    let Some(keys) = source.get_structs(row_group::SORTING_COLUMNS) else { return };
    let parse_key = |key: &RawStruct| {
        Some((key.get_i32(COLUMN_IDX)?, key.get_bool(DESCENDING)?, key.get_bool(NULLS_FIRST)?))
    };
    let keys: Vec<_> = keys.iter().map_while(parse_key).collect();
    out.structs(row_group::SORTING_COLUMNS, keys, |out, (index, descending, nulls_first)| {
        out.i32(COLUMN_IDX, index);
        out.bool(DESCENDING, descending);
        out.bool(NULLS_FIRST, nulls_first);
    });
}

fn write_column_chunk(
    out: &mut Fields,
    source: &RawStruct,
    leaf_type: Physical,
    repairs: &mut Repairs,
) -> Option<()> {
    use column_chunk::*;
    let metadata = source.get_struct(META_DATA)?;
    copy_text(out, source, FILE_PATH);
    out.count(FILE_OFFSET, source.get_count(FILE_OFFSET).unwrap_or(0));
    let mut written = None;
    out.nested(META_DATA, |out| {
        written = write_column_metadata(out, &metadata, leaf_type, repairs)
    });
    copy_count(out, source, OFFSET_INDEX_OFFSET);
    copy_i32(out, source, OFFSET_INDEX_LENGTH);
    copy_count(out, source, COLUMN_INDEX_OFFSET);
    copy_i32(out, source, COLUMN_INDEX_LENGTH);
    written
}

fn write_column_metadata(
    out: &mut Fields,
    source: &RawStruct,
    leaf_type: Physical,
    repairs: &mut Repairs,
) -> Option<()> {
    use column_meta_data::*;
    out.i32(TYPE, leaf_type as i32);
    let encodings = source.get_integers(ENCODINGS).unwrap_or_default();
    out.list(ENCODINGS, kind::I32, encodings, |out, number| {
        push_int(out, parse_encoding(Some(number)) as i64);
    });
    let codec_number = source.get_i32(CODEC)?;
    let codec = CompressionCodec::VARIANTS.iter().find(|&&codec| codec as i32 == codec_number);
    repairs.has_unknown_codec |= codec.is_none();
    out.i32(CODEC, *codec.unwrap_or(&CompressionCodec::LZO) as i32);
    out.count(NUM_VALUES, source.get_count(NUM_VALUES)?);
    let compressed_size = source.get_count(TOTAL_COMPRESSED_SIZE)?;
    let uncompressed_size = source.get_count(TOTAL_UNCOMPRESSED_SIZE).unwrap_or(compressed_size);
    out.count(TOTAL_UNCOMPRESSED_SIZE, uncompressed_size);
    out.count(TOTAL_COMPRESSED_SIZE, compressed_size);
    out.count(DATA_PAGE_OFFSET, source.get_count(DATA_PAGE_OFFSET)?);
    copy_count(out, source, DICTIONARY_PAGE_OFFSET);
    if let Some(statistics) = source.get_struct(STATISTICS) {
        out.nested(STATISTICS, |out| write_statistics(out, &statistics, leaf_type));
    }
    if let Some(entries) = source.get_structs(ENCODING_STATS) {
        out.structs(ENCODING_STATS, &entries, write_encoding_stats);
    }
    copy_count(out, source, BLOOM_FILTER_OFFSET);
    // Dremio wrote a list of its own with this id before the format assigned it.
    copy_i32(out, source, BLOOM_FILTER_LENGTH);
    Some(())
}

/// An unknown encoding becomes PLAIN, so that its chunk is not taken to be all dictionary-encoded.
fn parse_encoding(number: Option<i64>) -> Encoding {
    let known = Encoding::VARIANTS.iter().find(|&&encoding| Some(encoding as i64) == number);
    *known.unwrap_or(&Encoding::PLAIN)
}

fn write_encoding_stats(out: &mut Fields, source: &RawStruct) {
    use page_encoding_stats::*;
    let number = source.get_i32(PAGE_TYPE);
    let page_type = PageType::VARIANTS.iter().find(|&&known| Some(known as i32) == number);
    out.i32(PAGE_TYPE, *page_type.unwrap_or(&PageType::DATA_PAGE) as i32);
    out.i32(ENCODING, parse_encoding(source.get_i64(ENCODING)) as i32);
    out.i32(COUNT, source.get_i32(COUNT).unwrap_or(0));
}

/// Omits negative counts, and both bounds if either has the wrong length for `leaf_type`.
fn write_statistics(out: &mut Fields, source: &RawStruct, leaf_type: Physical) {
    use statistics::*;
    let expected_len = match leaf_type {
        Physical::BOOLEAN => Some(1),
        Physical::INT32 | Physical::FLOAT => Some(4),
        Physical::INT64 | Physical::DOUBLE => Some(8),
        Physical::INT96 => Some(12),
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => None,
    };
    for ids in [[MAX, MIN], [MAX_VALUE, MIN_VALUE]] {
        let bounds = ids.iter().filter_map(|&id| Some((id, source.get_binary(id)?)));
        if expected_len.is_none_or(|len| bounds.clone().all(|(_, bound)| bound.len() == len)) {
            for (id, bound) in bounds {
                out.binary(id, bound);
            }
        }
    }
    for id in [IS_MAX_VALUE_EXACT, IS_MIN_VALUE_EXACT] {
        if let Some(is_exact) = source.get_bool(id) {
            out.bool(id, is_exact);
        }
    }
    copy_count(out, source, NULL_COUNT);
    copy_count(out, source, NAN_COUNT);
}

fn copy_count(out: &mut Fields, source: &RawStruct, id: i64) {
    if let Some(count) = source.get_count(id) {
        out.count(id, count);
    }
}
