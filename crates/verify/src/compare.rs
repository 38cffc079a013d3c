//! Whether two tables have the same rows, the same schema and the same metadata.

use std::collections::BTreeSet;
use std::path::PathBuf;

use parqtune_dataset::{FileError, Found, ReadOptions};
use parqtune_digest::{Hash, RowOrder, TableHasher};
use parqtune_semantics::{Description, RangeIndexPolicy};
use parqtune_sort::Threads;
use serde::Serialize;

use crate::table::{DirectoryColumns, Table};

/// How many differing rows of each side are pointed out.
const SHOWN_ROWS: usize = 3;

/// How two tables differ. An empty list means that they do not, in that respect.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdicts {
    /// The rows of the first table.
    pub row_count: u64,
    /// Differences in stored values, bit for bit. Duplicates count.
    pub rows: Vec<String>,
    /// For each side, a few rows that the other lacks: a file, and a row number in it from 0.
    pub examples: [Vec<(PathBuf, u64)>; 2],
    /// Differences in types, annotations, field ids, nullability or the order of columns.
    pub schema: Vec<String>,
    /// Differences in what readers derive from metadata: keys, Arrow types and categories.
    pub metadata: Vec<String>,
}

/// Compares the table of the files `first` with that of `second`. Their partition directories are
/// columns, and so are the labels of a pandas range index.
///
/// Memory holds the footers. Finding rows that differ takes 32 bytes a row more.
///
/// # Errors
///
/// If a file cannot be read.
pub fn compare(
    first: &[Found],
    second: &[Found],
    order: RowOrder,
    threads: Threads,
) -> Result<Verdicts, FileError> {
    compare_with_options(first, second, order, ReadOptions::default(), threads)
}

/// Like [`compare`], and reads the files with `options`.
///
/// # Errors
///
/// If a file cannot be read.
pub fn compare_with_options(
    first: &[Found],
    second: &[Found],
    order: RowOrder,
    options: ReadOptions,
    threads: Threads,
) -> Result<Verdicts, FileError> {
    let directory_columns = DirectoryColumns::new(first, second);
    let open = |files| Table::open(files, &directory_columns, options, threads);
    let mut first = open(first)?;
    let mut second = open(second)?;
    let first_has_labels = first.store_range_indexes(RangeIndexPolicy::StoreLabels)?;
    let second_has_labels = second.store_range_indexes(RangeIndexPolicy::StoreLabels)?;
    // Consecutive slices of a frame have the labels that the whole frame has as positions.
    if first_has_labels != second_has_labels {
        let other = if first_has_labels { &mut second } else { &mut first };
        other.store_range_indexes(RangeIndexPolicy::StoreAll)?;
    }
    let verdicts = compare_tables(&first, &second, order, threads);
    // A file that changed may have looked corrupt or different.
    first.check_unchanged()?;
    second.check_unchanged()?;
    verdicts
}

fn compare_tables(
    first: &Table,
    second: &Table,
    order: RowOrder,
    threads: Threads,
) -> Result<Verdicts, FileError> {
    let (first_hash, second_hash) =
        threads.join(|| first.hash_rows(order, threads), || second.hash_rows(order, threads));
    let first_hash = first_hash?;
    let second_hash = second_hash?;
    let includes_extents = first.files.len() == 1 && second.files.len() == 1;
    let mut verdicts = Verdicts {
        row_count: first_hash.row_count,
        schema: list_differences(&first.describe_columns()?, &second.describe_columns()?),
        metadata: list_differences(
            &first.describe_metadata(includes_extents)?,
            &second.describe_metadata(includes_extents)?,
        ),
        ..Verdicts::default()
    };
    if verdicts.schema.is_empty() && first.outlines() != second.outlines() {
        let difference = "the order of the columns, or the name of the schema's root, differs";
        verdicts.schema.push(difference.into());
    }
    if first_hash.row_count != second_hash.row_count {
        verdicts.rows.push(format!(
            "the first has {} rows, and the second {}",
            first_hash.row_count, second_hash.row_count
        ));
    }
    if first_hash.rows != second_hash.rows {
        verdicts.rows.push(match &first_hash.differing_columns(&second_hash)[..] {
            [] => "each column has the same values, but in other rows".into(),
            columns => format!("these columns differ: {}", columns.join(", ")),
        });
        verdicts.examples = examples([first, second], order, threads)?;
    }
    Ok(verdicts)
}

/// Shortens two texts to the part in which they begin to differ.
fn excerpt_difference(texts: [String; 2]) -> [String; 2] {
    const MAX_CHARS: usize = 120;
    const CONTEXT_CHARS: usize = 40;
    let common_chars = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let fits = texts.iter().all(|text| text.chars().nth(MAX_CHARS).is_none());
    let start = if fits { 0 } else { common_chars.saturating_sub(CONTEXT_CHARS) };
    texts.map(|text| {
        let mut characters = text.chars().skip(start);
        let excerpt: String = characters.by_ref().take(MAX_CHARS).collect();
        let prefix = if start > 0 { "…" } else { "" };
        let suffix = if characters.next().is_some() { "…" } else { "" };
        format!("{prefix}{excerpt}{suffix}")
    })
}

fn list_differences(first: &Description, second: &Description) -> Vec<String> {
    let names: BTreeSet<_> = first.keys().chain(second.keys()).collect();
    let mut differences = Vec::new();
    for name in names {
        match (first.get(name), second.get(name)) {
            (Some(a), Some(b)) if a == b => {}
            (Some(a), Some(b)) => {
                let texts =
                    [a, b].map(|values| Vec::from_iter(values.iter().cloned()).join(" or "));
                let [a, b] = excerpt_difference(texts);
                differences.push(format!("{name} is {a} in the first, and {b} in the second"));
            }
            (Some(_), None) => differences.push(format!("only the first has the {name}")),
            (None, _) => differences.push(format!("only the second has the {name}")),
        }
    }
    differences
}

/// A row's hash, its file and its number in that.
type Row = (Hash, u32, u64);

fn list_rows(table: &Table) -> Result<Vec<Row>, FileError> {
    let mut rows = Vec::new();
    for (file, file_index) in table.files.iter().zip(0..) {
        let mut row_indices = 0..;
        file.hash_all_rows(&mut TableHasher::default(), |hashes| {
            let numbered = hashes.iter().zip(&mut row_indices);
            rows.extend(numbered.map(|(&hash, row_index)| (hash, file_index, row_index)));
        })?;
    }
    Ok(rows)
}

fn examples(
    sides: [&Table; 2],
    order: RowOrder,
    threads: Threads,
) -> Result<[Vec<(PathBuf, u64)>; 2], FileError> {
    let rows = threads.try_map(sides, |table| {
        let mut rows = list_rows(table)?;
        if order == RowOrder::Ignored {
            rows.sort_unstable();
        }
        Ok(rows)
    })?;
    let unmatched = |side: usize| {
        let mut others = rows[1 - side].iter().map(|row| row.0).peekable();
        let is_unmatched = move |row: &&Row| {
            if order == RowOrder::Counts {
                return others.next() != Some(row.0);
            }
            while others.next_if(|&other| other < row.0).is_some() {}
            others.next_if_eq(&row.0).is_none()
        };
        let mut earliest = BTreeSet::new();
        for &(_, file, row) in rows[side].iter().filter(is_unmatched) {
            earliest.insert((file, row));
            if earliest.len() > SHOWN_ROWS {
                earliest.pop_last();
            }
        }
        earliest
            .into_iter()
            .map(|(file, row)| (sides[side].files[file as usize].path().to_owned(), row))
            .collect()
    };
    Ok([0, 1].map(unmatched))
}
