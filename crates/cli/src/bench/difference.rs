//! Example values of two outputs whose digests differ.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use parqtune_digest::{Computed, Digest, Options, RowOrder, TableHash, digest};
use parqtune_io::PrivateDirectory;

use super::tables::Written;

const MAX_EXAMPLE_ROWS: usize = 3;
const MAX_EXAMPLE_COLUMNS: usize = 6;
const MAX_VALUE_CHARS: usize = 60;
const NULL_TEXT: &str = "null";

/// What one run of a command wrote.
pub struct SavedOutput {
    /// Names the run in messages.
    pub label: String,
    pub directory: PrivateDirectory,
    pub digest: Digest,
}

impl SavedOutput {
    pub fn path(&self) -> PathBuf {
        self.directory.path().join("written")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HashedRow {
    /// Equal for rows that are probably versions of each other.
    key: u64,
    /// Equal for equal rows.
    hash: u64,
    index: usize,
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Removes the rows that both sides have, counting duplicates, and leaves each side sorted.
fn remove_common_rows([first, second]: &mut [Vec<HashedRow>; 2]) {
    first.sort_unstable();
    second.sort_unstable();
    let mut candidates = std::mem::take(second).into_iter().peekable();
    first.retain(|row| {
        let identity = (row.key, row.hash);
        while let Some(other) = candidates.next_if(|other| (other.key, other.hash) < identity) {
            second.push(other);
        }
        candidates.next_if(|other| (other.key, other.hash) == identity).is_none()
    });
    second.extend(candidates);
}

/// Hashes the text of each row. Equal values can have different text, but this is much cheaper than a
/// digest of each row, and eliminates most rows.
fn hash_row_texts(table: &Written, order: RowOrder) -> Result<Vec<HashedRow>> {
    let format_options = FormatOptions::new().with_null("\0");
    let mut rows = Vec::new();
    let mut text = String::new();
    table.visit_batches(|batch| {
        let mut hashes = vec![0u64; batch.num_rows()];
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let formatter = ArrayFormatter::try_new(array, &format_options)?;
            for (row_index, hash) in hashes.iter_mut().enumerate() {
                text.clear();
                formatter.value(row_index).write(&mut text)?;
                *hash = hash.wrapping_add(compute_hash((field.name(), &text)));
            }
        }
        for hash in hashes {
            let index = rows.len();
            let key = if order == RowOrder::Counts { index as u64 } else { 0 };
            rows.push(HashedRow { key, hash, index });
        }
        Ok(())
    })?;
    Ok(rows)
}

/// Calls `visit` with the index and a one-row batch of each of `rows`, in table order.
fn visit_rows(
    table: &Written,
    rows: &[HashedRow],
    mut visit: impl FnMut(usize, RecordBatch) -> Result<()>,
) -> Result<()> {
    let mut indices = Vec::from_iter(rows.iter().map(|row| row.index));
    indices.sort_unstable();
    let mut indices = indices.into_iter().peekable();
    let mut offset = 0;
    table.visit_batches(|batch| {
        while let Some(index) = indices.next_if(|&index| index < offset + batch.num_rows()) {
            visit(index, batch.slice(index - offset, 1))?;
        }
        offset += batch.num_rows();
        Ok(())
    })
}

/// Formats the value of `column` in the one-row batch `row`.
fn format_value(row: &RecordBatch, column: &str) -> Result<String> {
    let Some(array) = row.column_by_name(column) else {
        return Ok("no such column".to_owned());
    };
    if array.logical_null_count() > 0 {
        return Ok(NULL_TEXT.to_owned());
    }
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null(NULL_TEXT))?;
    let mut text = formatter.value(0).try_to_string()?;
    if let Some((offset, _)) = text.char_indices().nth(MAX_VALUE_CHARS) {
        text.replace_range(offset.., "...");
    }
    Ok(if array.data_type().is_string() { format!("{text:?}") } else { text })
}

fn format_columns<'a>(
    row: &RecordBatch,
    columns: impl IntoIterator<Item = &'a str>,
) -> Result<String> {
    let mut cells = Vec::new();
    for column in columns {
        if cells.len() == MAX_EXAMPLE_COLUMNS {
            cells.push("...".to_owned());
            break;
        }
        cells.push(format!("{column} = {}", format_value(row, column)?));
    }
    Ok(cells.join(", "))
}

fn list_columns(row: &RecordBatch) -> impl Iterator<Item = &str> {
    row.schema_ref().fields().iter().map(|field| field.name().as_str())
}

struct OutputPair<'a> {
    labels: [&'a str; 2],
    tables: [Written; 2],
    differing_columns: Vec<&'a str>,
    options: &'a Options,
}

impl OutputPair<'_> {
    fn digest_row(&self, row: &RecordBatch) -> Result<TableHash> {
        Ok(digest([row.clone()], self.options)?.table)
    }

    /// Returns the rows of each side that the other lacks. Their key is their index if the order counts,
    /// and otherwise the columns that do not differ.
    fn find_unmatched_rows(&self) -> Result<[Vec<HashedRow>; 2]> {
        let [first, second] =
            self.tables.each_ref().map(|table| hash_row_texts(table, self.options.order));
        let mut unmatched = [first?, second?];
        remove_common_rows(&mut unmatched);
        for (table, rows) in self.tables.iter().zip(&mut unmatched) {
            let candidates = std::mem::take(rows);
            visit_rows(table, &candidates, |index, row| {
                let mut row_hash = self.digest_row(&row)?;
                row_hash.columns.retain(|name, _| !self.differing_columns.contains(&name.as_str()));
                let key = match self.options.order {
                    RowOrder::Counts => index as u64,
                    RowOrder::Ignored => compute_hash(Vec::from_iter(
                        row_hash.columns.values().map(|column| column.0),
                    )),
                };
                rows.push(HashedRow { key, hash: compute_hash(row_hash.rows), index });
                Ok(())
            })?;
        }
        remove_common_rows(&mut unmatched);
        Ok(unmatched)
    }

    /// Returns `rows` of `side` as one-row batches, in table order.
    fn read_rows(&self, side: usize, rows: &[HashedRow]) -> Result<Vec<(usize, RecordBatch)>> {
        let mut batches = Vec::new();
        visit_rows(&self.tables[side], rows, |index, batch| {
            batches.push((index, batch));
            Ok(())
        })?;
        Ok(batches)
    }

    fn format_examples(&self) -> Result<Vec<String>> {
        let mut unmatched = self.find_unmatched_rows()?;
        for rows in &mut unmatched {
            rows.sort_unstable_by_key(|row| (row.key, row.index));
        }
        let [mut first_rows, mut second_rows] = unmatched;
        // If every column differs, no column tells which rows belong together.
        let has_key = self.options.order == RowOrder::Counts
            || self.tables[0].columns().any(|name| !self.differing_columns.contains(&name));
        first_rows.sort_unstable_by_key(|row| row.index);
        first_rows.truncate(MAX_EXAMPLE_ROWS);
        let mut partners = Vec::new();
        for row in &first_rows {
            let position = second_rows.iter().position(|other| has_key && other.key == row.key);
            partners.push(position.map(|position| second_rows.remove(position)));
        }
        second_rows.sort_unstable_by_key(|row| row.index);
        second_rows.truncate(MAX_EXAMPLE_ROWS - partners.iter().flatten().count());
        second_rows.extend(partners.iter().flatten());

        let mut second_batches = self.read_rows(1, &second_rows)?;
        let mut lines = Vec::new();
        for ((index, batch), partner) in self.read_rows(0, &first_rows)?.into_iter().zip(partners) {
            let partner_index = partner.map(|partner| partner.index);
            match second_batches.iter().position(|(index, _)| Some(*index) == partner_index) {
                Some(position) => {
                    lines.push(self.format_changed_row(
                        index,
                        &batch,
                        &second_batches.remove(position).1,
                    )?);
                }
                None => lines.push(self.format_extra_row(0, &batch)?),
            }
        }
        for (_, batch) in &second_batches {
            lines.push(self.format_extra_row(1, batch)?);
        }
        Ok(lines)
    }

    fn format_extra_row(&self, side: usize, row: &RecordBatch) -> Result<String> {
        Ok(format!(
            "  extra row in {}: {}",
            self.labels[side],
            format_columns(row, list_columns(row))?
        ))
    }

    fn format_changed_row(
        &self,
        index: usize,
        first: &RecordBatch,
        second: &RecordBatch,
    ) -> Result<String> {
        let first_hash = self.digest_row(first)?;
        let second_hash = self.digest_row(second)?;
        let changed_columns = first_hash.differing_columns(&second_hash);
        let location = match self.options.order {
            RowOrder::Counts => format!("row {}", index + 1),
            RowOrder::Ignored => {
                let key_columns =
                    list_columns(first).filter(|name| !changed_columns.contains(name));
                format!("where {}", format_columns(first, key_columns)?)
            }
        };
        Ok(format!(
            "  {location}: {} has {}; {} has {}",
            self.labels[0],
            format_columns(first, changed_columns.iter().copied())?,
            self.labels[1],
            format_columns(second, changed_columns.iter().copied())?,
        ))
    }

    /// Returns whether every differing column holds floats. A column without a type counts if some value
    /// has a fraction or an exponent, so that rounding is never suggested for integers or decimals.
    fn are_differing_columns_floats(&self) -> Result<bool> {
        let mut float_columns = BTreeSet::new();
        let mut has_exact_type = false;
        for table in &self.tables {
            table.visit_batches(|batch| {
                for &name in &self.differing_columns {
                    let Some(array) = batch.column_by_name(name) else {
                        continue;
                    };
                    let is_float = match array.as_string_opt::<i32>() {
                        Some(texts) if table.untyped.contains(name) => {
                            texts.iter().flatten().any(|text| text.contains(['.', 'e', 'E']))
                        }
                        _ => {
                            let data_type = array.data_type();
                            has_exact_type |=
                                !data_type.is_floating() && *data_type != DataType::Null;
                            data_type.is_floating()
                        }
                    };
                    if is_float {
                        float_columns.insert(name);
                    }
                }
                Ok(())
            })?;
        }
        Ok(!has_exact_type && float_columns.len() == self.differing_columns.len())
    }

    /// Returns the value of `--computed` that makes the outputs equal, if only float rounding differs.
    fn suggest_computed_columns(&self) -> Result<Option<String>> {
        let is_listable = |name: &&str| !name.contains(',') && name.trim() == *name;
        if !self.differing_columns.iter().all(is_listable)
            || !self.are_differing_columns_floats()?
        {
            return Ok(None);
        }
        let mut options = self.options.clone();
        for &name in &self.differing_columns {
            if !options.computed.iter().any(|computed| computed.column == name) {
                options.computed.push(Computed::new(name));
            }
        }
        // A digest fails if a column is missing on one side, or its text is not a number.
        let [Ok(first), Ok(second)] = self.tables.each_ref().map(|table| table.digest(&options))
        else {
            return Ok(None);
        };
        if first.digest.difference(&second.digest).is_some() {
            return Ok(None);
        }
        let names = Vec::from_iter(options.computed.into_iter().map(|computed| computed.column));
        Ok(Some(shlex::try_quote(&names.join(","))?.into_owned()))
    }
}

/// Returns lines with a few differing rows, and the `--computed` flag if that would make the outputs equal.
/// It holds 24 bytes for each row of either output.
pub fn describe_difference(
    first: &SavedOutput,
    second: &SavedOutput,
    options: &Options,
) -> Result<Vec<String>> {
    let pair = OutputPair {
        labels: [&first.label, &second.label],
        tables: [Written::from_directory(&first.path())?, Written::from_directory(&second.path())?],
        differing_columns: first.digest.table.differing_columns(&second.digest.table),
        options,
    };
    let mut lines = pair.format_examples()?;
    if let Some(columns) = pair.suggest_computed_columns()? {
        lines.push(format!(
            "Only float rounding differs. If these values are computed, add --computed {columns} to compare 12 significant digits."
        ));
    }
    Ok(lines)
}
