//! The categories of a categorical column.
//!
//! No metadata lists them. pyarrow and fastparquet take them from the dictionary pages, in page
//! order and with unused values, and fastparquet applies one row group's dictionary to all.

use std::path::Path;
use std::sync::Arc;

use arrow_schema::DataType;
use indexmap::IndexSet;
use parqtune_dataset::{Footer, ParquetFile, Problem, Reads, map_leaves};
use parqtune_pages::{Chunk, Plain, Unpacked, is_all_coded, or_encrypted};
use parqtune_prune::ColumnName;
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::ColumnChunkMetaData;

use crate::embedded_schema::ARROW_SCHEMA_KEY;
use crate::{Conflict, Result, pandas};

/// Half of the limit on a page, since one dictionary page must hold all categories.
const MAX_DECLARED_BYTES: usize = 512 << 20;

/// An unordered Arrow dictionary that pandas did not write is only an encoding beyond this size.
const MAX_UNDECLARED_BYTES: usize = 16 << 20;

/// The memory that a category takes besides its bytes.
const CATEGORY_OVERHEAD_BYTES: usize = 48;

/// A leaf column whose dictionary readers expose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CategoricalColumn {
    /// The column's index among the file's leaves.
    pub leaf_index: usize,
    /// Whether values compare by their position among the categories.
    pub is_ordered: bool,
    /// Whether it is ordered or a pandas categorical, and so certainly more than an encoding.
    pub is_declared: bool,
    /// Whether it is only a level of a pandas `MultiIndex`. fastparquet reads one as a categorical,
    /// but the order of its dictionary has no meaning.
    pub is_index_level: bool,
}

impl CategoricalColumn {
    /// Returns the categorical leaves of a file, at any depth.
    pub fn find_all(footer: &Footer) -> Vec<Self> {
        let descriptors = footer.metadata().file_metadata().schema_descr().columns();
        let pandas = pandas::parse_pandas_key(footer);
        let pandas_columns = pandas::find_categorical_columns(&pandas);
        let index_levels = pandas::find_multi_index_levels(&pandas);
        let mut pairs =
            footer.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let has_embedded_schema = pairs.any(|pair| pair.key == ARROW_SCHEMA_KEY);
        let mut columns = Vec::new();
        let mut leaf_index = 0;
        for root in footer.schema().fields() {
            let is_ordered_in_pandas = pandas_columns.get(&root.name()[..]).copied();
            map_leaves(root, &mut |field| {
                let is_dictionary = matches!(field.data_type(), DataType::Dictionary(..));
                let physical_type = descriptors[leaf_index].physical_type();
                // Arrow's writers keep the order of a dictionary only for strings and binary.
                let is_ordered = if has_embedded_schema {
                    physical_type == PhysicalType::BYTE_ARRAY
                        && field.dict_is_ordered() == Some(true)
                } else {
                    is_ordered_in_pandas == Some(true)
                };
                let is_declared = is_ordered || is_ordered_in_pandas.is_some();
                let is_index_level =
                    !is_dictionary && !is_declared && index_levels.contains(&&root.name()[..]);
                // No reader decodes a dictionary of booleans correctly.
                if (is_dictionary || is_declared || is_index_level)
                    && physical_type != PhysicalType::BOOLEAN
                {
                    columns.push(Self { leaf_index, is_ordered, is_declared, is_index_level });
                }
                leaf_index += 1;
                field.clone()
            });
        }
        columns
    }

    /// Returns the entry of `columns` for a leaf that is categorical in some file of the table. If
    /// it is a plain column in this file, its distinct values count as unordered categories.
    pub fn at_leaf(columns: &[Self], leaf_index: usize) -> Self {
        let column = columns.iter().find(|column| column.leaf_index == leaf_index);
        column.copied().unwrap_or(Self {
            leaf_index,
            is_ordered: false,
            is_declared: false,
            is_index_level: false,
        })
    }
}

/// One file's column, for [`read_categories`].
#[derive(Clone, Copy, Debug)]
pub struct CategorySource<'a> {
    /// The file.
    pub path: &'a Path,
    /// Its footer.
    pub footer: &'a Arc<Footer>,
    /// The column.
    pub column: CategoricalColumn,
}

/// The distinct categories of a column, in order, as PLAIN values without a length prefix.
#[derive(Clone, Debug, Default)]
pub struct Categories {
    values: IndexSet<Box<[u8]>>,
    size_bytes: usize,
    /// The size of the smallest dictionary page that they came from.
    min_dictionary_len: Option<usize>,
}

impl Categories {
    /// The number of categories.
    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// The categories, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.values.iter().map(|value| &value[..])
    }

    /// Returns the position of `value`.
    pub fn index_of(&self, value: &[u8]) -> Option<usize> {
        self.values.get_index_of(value)
    }

    /// The memory that they take.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// Whether every row group that they came from lists all of them.
    pub fn is_in_every_row_group(&self) -> bool {
        self.min_dictionary_len.is_none_or(|len| len >= self.count())
    }

    /// Appends the new values of `page`, and the index of each of its values to `file_order`.
    fn extend(&mut self, page: &Plain, file_order: &mut IndexSet<usize>) {
        for value in (0..page.count()).map(|index| page.get(index)) {
            let index = self.index_of(value).unwrap_or_else(|| {
                self.size_bytes += value.len() + CATEGORY_OVERHEAD_BYTES;
                self.values.insert_full(value.into()).0
            });
            file_order.insert(index);
        }
    }

    /// Adds the dictionary of `chunk`, and the values of any pages that do not use it. Stops once
    /// the categories exceed `max_bytes`.
    fn add_chunk(
        &mut self,
        file: &ParquetFile,
        chunk: &ColumnChunkMetaData,
        max_bytes: usize,
        file_order: &mut IndexSet<usize>,
    ) -> Result<(), Problem> {
        let mut pages = Chunk::new(file.source(), chunk)?;
        let dictionary = pages.dictionary()?;
        self.extend(&dictionary, file_order);
        let min_len = self.min_dictionary_len.unwrap_or(usize::MAX);
        self.min_dictionary_len = Some(min_len.min(dictionary.count()));
        let mut has_plain_page = false;
        while !is_all_coded(chunk)
            && !has_plain_page
            && let Some(page) = pages.next_page()?
        {
            has_plain_page = !page.is_coded();
        }
        if has_plain_page {
            let mut pages = Unpacked::new(file.source(), chunk)?;
            while self.size_bytes <= max_bytes
                && let Some(page) = pages.next_page()?
            {
                if page.codes.is_none() {
                    self.extend(&page.table, file_order);
                }
            }
        }
        Ok(())
    }
}

fn column_name(source: &CategorySource) -> ColumnName {
    let schema = source.footer.metadata().file_metadata().schema_descr();
    ColumnName(schema.column(source.column.leaf_index).path().parts().to_vec())
}

/// Returns the categories of a column that `sources` hold, in order of first appearance.
///
/// Returns `None` for a large dictionary that is not [declared](CategoricalColumn::is_declared).
///
/// # Errors
///
/// If a file cannot be read, declared categories exceed 512 MiB, or ordered categories disagree.
/// They agree if one file has all of them and every other has some of them in the same order.
pub fn read_categories(sources: &[CategorySource], reads: &Reads) -> Result<Option<Categories>> {
    let is_declared = sources.iter().any(|source| source.column.is_declared);
    let max_bytes = if is_declared { MAX_DECLARED_BYTES } else { MAX_UNDECLARED_BYTES };
    let mut categories = Categories::default();
    let mut file_orders = Vec::new();
    for source in sources {
        let file = ParquetFile::reopen(source.path, source.footer, reads)?;
        let mut file_order = IndexSet::new();
        let row_groups = source.footer.metadata().row_groups();
        for row_group in row_groups.iter().filter(|row_group| row_group.num_rows() > 0) {
            let chunk = row_group.column(source.column.leaf_index);
            categories
                .add_chunk(&file, chunk, max_bytes, &mut file_order)
                .map_err(|problem| file.error(or_encrypted(problem, file.source())))?;
            if categories.size_bytes > max_bytes {
                if !is_declared {
                    return Ok(None);
                }
                let what = format!("the size of the categories of {}", column_name(source));
                return Err(file.error(Problem::TooLarge { what, limit: "512 MiB".into() }).into());
            }
        }
        let is_repeat = file_orders.last().is_some_and(|(_, last)| file_order.iter().eq(last));
        if source.column.is_ordered && !is_repeat {
            file_orders.push((source, file_order));
        }
    }
    apply_declared_order(&mut categories, &file_orders)?;
    Ok(Some(categories))
}

/// Reorders `categories` as the longest of `file_orders` has them, if all the others agree with it.
fn apply_declared_order(
    categories: &mut Categories,
    file_orders: &[(&CategorySource, IndexSet<usize>)],
) -> Result<(), Box<Conflict>> {
    /// How many categories an error shows.
    const SHOWN_CATEGORIES: usize = 8;
    let Some((longest_source, longest)) = file_orders.iter().rev().max_by_key(|(_, o)| o.len())
    else {
        return Ok(());
    };
    for (source, order) in file_orders {
        let positions: Option<Vec<_>> =
            order.iter().map(|index| longest.get_index_of(index)).collect();
        if positions.is_some_and(|positions| positions.is_sorted()) {
            continue;
        }
        let format_order = |order: &IndexSet<usize>| {
            let shown = order.iter().take(SHOWN_CATEGORIES);
            let labels: Vec<_> =
                shown.map(|&index| categories.values[index].escape_ascii().to_string()).collect();
            let ellipsis = if order.len() > SHOWN_CATEGORIES { " < ..." } else { "" };
            format!("{}{ellipsis}", labels.join(" < "))
        };
        return Err(Conflict::between_values(
            format!("the order of the categories of {}", column_name(source)),
            [longest_source.path, source.path],
            [format_order(longest), format_order(order)],
        ));
    }
    let unordered = (0..categories.count()).filter(|index| !longest.contains(index));
    let indices = longest.iter().copied().chain(unordered);
    categories.values = indices.map(|index| categories.values[index].clone()).collect();
    Ok(())
}
