//! Each setting of a job: what was asked for, or else what the inputs have.

use std::num::NonZero;
use std::path::Path;

use parqtune_dataset::{Stored, partition_of};
use parqtune_pages::Compression;
use parqtune_sort::{Direction, KeyOrder, NullPlacement};
use parquet::basic::{CompressionCodec, ConvertedType, EncodingMask, LogicalType};
use parquet::file::metadata::{ColumnChunkMetaData, SortingColumn};
use parquet::schema::types::ColumnDescriptor;

use crate::budget::Budget;
use crate::costs::Costs;
use crate::encode::{CategoryPages, DictionaryUse, Style};
use crate::error::refuse;
use crate::keys::{MAX_CURVE_KEYS, SortKeys};
use crate::schema::{OutputLeaf, Schema};
use crate::table::Part;
use crate::table::form::{Form, Number};
use crate::{Layout, Options, Order, Result};

pub(crate) const GROUP_ROWS: usize = 1 << 18;
const PAGE_ROWS: usize = 1 << 14;

/// Wide rows get smaller row groups, so that readers need not hold more than this.
const GROUP_BYTES: f64 = (256 << 20) as f64;

/// A dictionary page of this size adds four bytes to each row of a default row group.
const LARGE_CATEGORIES_BYTES: usize = 1 << 20;

/// `file` is one of the inputs. Its partition folders are the same for all, so they need no sorting.
pub(crate) fn keys(order: &Order, schema: &Schema, file: &Path) -> Result<SortKeys> {
    let named = match order {
        Order::Unchanged => Vec::new(),
        Order::Sorted(keys) => keys.clone(),
        Order::ZOrder(names) if names.len() > MAX_CURVE_KEYS => {
            refuse!("a Z-order takes at most {MAX_CURVE_KEYS} columns")
        }
        Order::ZOrder(names) => {
            names.iter().map(|name| (name.clone(), KeyOrder::ASCENDING)).collect()
        }
    };
    let (folders, mut by) = (partition_of(file), Vec::new());
    for (name, order) in named {
        let is_folder =
            |key: &str| matches!(&name.0[..], [only] if only.to_lowercase() == key.to_lowercase());
        match schema.flat_leaf(&name) {
            Ok(leaf) => by.push((schema.leaves[leaf].clone(), order)),
            Err(_) if folders.iter().any(|(key, _)| is_folder(key)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(SortKeys { by, samples: None })
}

/// The most that the arrays of `keys` add to each row.
pub(super) fn key_bytes(keys: &SortKeys) -> f64 {
    let of_key = |leaf: &OutputLeaf| match (leaf.form, leaf.leaf.stored) {
        (Form::Inline(form), _)
            if matches!(
                (form.number, form.width),
                (_, 8) | (Number::Signed | Number::Unsigned, 4)
            ) =>
        {
            0.0
        }
        (Form::Inline(_), _) => 8.0,
        (_, Stored::Decimal) => 32.0,
        _ => 16.0,
    };
    keys.by.iter().map(|(leaf, _)| of_key(leaf)).sum()
}

fn sorting_column(leaf: usize, order: KeyOrder) -> SortingColumn {
    SortingColumn {
        column_idx: leaf as i32,
        descending: order.direction == Direction::Descending,
        nulls_first: order.nulls == NullPlacement::First,
    }
}

/// Returns the keys that can be declared as `sorting_columns`. They end before a float, since readers
/// order NaN and -0.0 in different ways, and before a field of a struct, which DataFusion skips or
/// takes for a top-level column.
pub(super) fn claim(keys: &SortKeys) -> Vec<SortingColumn> {
    let declared = keys.by.iter().take_while(|(leaf, _)| {
        let is_top_level = leaf.leaf.descriptor.path().parts().len() == 1;
        is_top_level && leaf.has_bounds() && leaf.leaf.stored != Stored::Float
    });
    declared.map(|(leaf, order)| sorting_column(leaf.leaf.index, *order)).collect()
}

/// Whether every row group says that it is sorted by `keys`.
pub(super) fn claims_order(parts: &[Part], keys: &SortKeys) -> bool {
    parts.iter().all(|part| {
        let stated = part.metadata().sorting_columns().map_or(&[][..], Vec::as_slice);
        keys.by.iter().enumerate().all(|(at, (leaf, order))| {
            part.input
                .origin(leaf.leaf.index)
                .is_some_and(|origin| stated.get(at) == Some(&sorting_column(origin.leaf, *order)))
        })
    })
}

/// As many of the keys that the first row group claims as all others claim too.
pub(super) fn claimed_keys(parts: &[Part], schema: &Schema) -> SortKeys {
    let mut keys = SortKeys::default();
    let Some(first) = parts.first() else { return keys };
    for stated in first.metadata().sorting_columns().into_iter().flatten() {
        let is_it = |leaf: &&OutputLeaf| {
            first
                .input
                .origin(leaf.leaf.index)
                .is_some_and(|origin| origin.leaf as i32 == stated.column_idx)
        };
        let Some(leaf) = schema.leaves.iter().find(is_it).filter(|leaf| leaf.max_repetition == 0)
        else {
            break;
        };
        let order = if stated.descending { KeyOrder::DESCENDING } else { KeyOrder::ASCENDING };
        keys.by.push((leaf.clone(), if stated.nulls_first { order.nulls_first() } else { order }));
        if !claims_order(parts, &keys) {
            keys.by.pop();
            break;
        }
    }
    keys
}

/// Returns the codec that keeps `chunk` readable. By LZ4 fastparquet means the blocks of LZ4_RAW,
/// and it cannot read Hadoop's framing.
fn output_compression(part: &Part, chunk: &ColumnChunkMetaData) -> Compression {
    let created_by = part.input.footer.metadata().file_metadata().created_by().unwrap_or_default();
    match chunk.compression_codec() {
        CompressionCodec::LZ4 if created_by.starts_with("fastparquet") => CompressionCodec::LZ4_RAW,
        codec => codec,
    }
    .into()
}

/// Returns the codec of every chunk of `leaf`, or Snappy if it has no chunk.
fn common_compression(parts: &[Part], leaf: &OutputLeaf) -> Result<Compression> {
    let mut codecs = parts.iter().filter_map(|part| {
        let chunk = part.chunk(leaf.leaf.index)?;
        Some((part.input.path.display(), output_compression(part, chunk)))
    });
    let Some((file, first)) = codecs.next() else {
        // A column that no input stores, such as an index, is compressed as the others are.
        let first = parts.first().and_then(|part| Some((part, part.metadata().columns().first()?)));
        let compression = first.map(|(part, chunk)| output_compression(part, chunk));
        return Ok(compression.unwrap_or(CompressionCodec::SNAPPY.into()));
    };
    if let Some((other_file, other)) = codecs.find(|(_, other)| *other != first) {
        refuse!(
            "{} is compressed with {first} in {file} and with {other} in {other_file}; choose one with --compression",
            leaf.name()
        );
    }
    Ok(first)
}

/// Whether DuckDB probes a filter on `column` with another hash than that of the stored value: that
/// of a wider float, a normalized interval, or a large decimal as a double.
fn is_bloom_filter_misread(column: &ColumnDescriptor) -> bool {
    const MAX_DUCKDB_PRECISION: i32 = 38;
    column.logical_type_ref() == Some(&LogicalType::Float16)
        || column.converted_type() == ConvertedType::INTERVAL
        || column.type_precision() > MAX_DUCKDB_PRECISION
}

fn choose_category_pages(leaf: &OutputLeaf) -> CategoryPages {
    match &leaf.categories {
        None => CategoryPages::None,
        // Repeating the union of many different dictionaries would grow the output quadratically.
        Some(dictionary)
            if dictionary.page_bytes() > LARGE_CATEGORIES_BYTES
                && !dictionary.categories().is_in_every_row_group() =>
        {
            CategoryPages::FirstRowGroup
        }
        Some(_) => CategoryPages::EveryRowGroup,
    }
}

/// Returns how each leaf is written. `wkb_columns` are the columns that the `geo` key describes.
pub(crate) fn styles(
    parts: &[Part],
    schema: &Schema,
    layout: &Layout,
    wkb_columns: &[String],
    notes: &mut Vec<String>,
) -> Result<Vec<Style>> {
    let bloom_leaves =
        layout.bloom.iter().map(|name| schema.flat_leaf(name)).collect::<Result<Vec<_>>>()?;
    let has_checksums = parts.iter().any(|part| part.input.has_checksums);
    let mut styles = Vec::new();
    for leaf in &schema.leaves {
        let column = &leaf.leaf.descriptor;
        let chunks = parts.iter().filter_map(|part| part.chunk(leaf.leaf.index));
        let mut has_bloom_filter = bloom_leaves.contains(&leaf.leaf.index)
            || chunks.clone().any(|chunk| chunk.bloom_filter_offset().is_some());
        if has_bloom_filter && is_bloom_filter_misread(column) {
            has_bloom_filter = false;
            notes.push(format!(
                "{} gets no bloom filter, because DuckDB misreads one on its type and skips matching rows",
                leaf.name()
            ));
        }
        let is_geometry = matches!(
            column.logical_type_ref(),
            Some(LogicalType::Geometry(_) | LogicalType::Geography(_))
        ) || matches!(column.path().parts(), [name] if wkb_columns.contains(name));
        let encodings = chunks.fold(0, |mask, chunk| mask | chunk.encodings_mask().as_i32());
        styles.push(Style {
            compression: match layout.compression {
                Some(requested) => requested,
                None => common_compression(parts, leaf)?,
            },
            page_rows: page_rows(layout),
            has_checksums,
            has_bloom_filter,
            has_statistics: true,
            input_encodings: EncodingMask::try_new(encodings).expect("a union of masks is valid"),
            dictionary_use: DictionaryUse::WhereSmaller,
            category_pages: choose_category_pages(leaf),
            has_extent: is_geometry && leaf.form == Form::Spanned { has_length: true },
        });
    }
    Ok(styles)
}

pub(super) fn page_rows(layout: &Layout) -> usize {
    layout.page_rows.map_or(PAGE_ROWS, NonZero::get)
}

/// Returns the default limit on a row group's rows. Where each repeats a large dictionary, row
/// groups are no smaller than the inputs' are, so that the output does not grow.
fn max_group_rows(parts: &[Part], schema: &Schema) -> usize {
    let repeats_large_dictionary = schema.leaves.iter().any(|leaf| {
        choose_category_pages(leaf) == CategoryPages::EveryRowGroup
            && leaf.categories.as_ref().is_some_and(|c| c.page_bytes() > LARGE_CATEGORIES_BYTES)
    });
    if !repeats_large_dictionary {
        return GROUP_ROWS;
    }
    parts.iter().map(Part::row_count).fold(GROUP_ROWS, usize::max).next_power_of_two()
}

pub(super) fn group_rows(
    parts: &[Part],
    schema: &Schema,
    costs: &Costs,
    options: &Options,
    budget: Budget,
) -> Result<usize> {
    let Some(first) = parts.first() else { return Ok(GROUP_ROWS) };
    let fitting = costs.rows_within(budget.window_bytes() / 2.0);
    let asked = options.layout.row_group_rows.map(NonZero::get);
    if asked.unwrap_or(1).min(costs.row_count) > fitting {
        refuse!(
            "{}: a row group of more than {fitting} of its rows does not fit in memory; raise --memory{}",
            first.input.path.display(),
            if fitting > 0 { ", or lower --row-group-rows" } else { "" }
        );
    }
    // Files end between row groups, so several must fit in one. Another codec may compress less.
    let stored = |part: &Part| match options.layout.compression {
        None => {
            part.input.size_bytes() as f64 * part.row_count() as f64
                / part.input.footer.row_count() as f64
        }
        Some(_) => part.metadata().total_byte_size() as f64,
    };
    let by_file = options.file_bytes.map_or(f64::MAX, |bytes| {
        bytes as f64 / 4.0 * costs.row_count as f64 / parts.iter().map(stored).sum::<f64>()
    });
    let by_memory = costs.rows_within(GROUP_BYTES.min(budget.wave_bytes())) as f64;
    let usual =
        1 << (by_file.min(by_memory) as usize).clamp(1, max_group_rows(parts, schema)).ilog2();
    Ok(asked.map_or(usual, |asked| asked.min(costs.row_count)))
}
