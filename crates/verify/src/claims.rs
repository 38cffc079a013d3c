//! Whether a file's checksums, statistics, indexes, bloom filters, order and counts are true.
//!
//! Statistics are checked whichever writer produced them, because other engines use them all. Only
//! bounds with no defined order are not checked.

use std::cmp::Ordering;
use std::fmt;

use parqtune_dataset::{
    FileError, Footer, Leaf, PageOffsets, PageStatistics, ParquetFile, Problem, ReadOptions,
    Stored, has_bloom_filter, has_column_index, has_offset_index,
};
use parqtune_pages::{BloomFilter, Entries, Unpacked, bloom_hash};
use parqtune_prune::{ColumnName, Summary, Value};
use parqtune_sort::Threads;
use parquet::file::metadata::{RowGroupMetaData, SortingColumn};
use serde::Serialize;

/// A claim that is not true.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// The row group, unless the claim is the whole file's.
    pub row_group: Option<usize>,
    /// The column, unless the claim is a whole row group's.
    pub column: Option<String>,
    /// What is wrong.
    pub what: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.row_group.iter().try_for_each(|group| write!(f, "row group {group}: "))?;
        self.column.iter().try_for_each(|column| write!(f, "column {column}: "))?;
        f.write_str(&self.what)
    }
}

/// Reads all of `file`, and returns each kind of false claim once for each chunk that makes it.
///
/// # Errors
///
/// If the file cannot be read, or is encrypted. Damage is a fault, not an error.
pub fn check_claims(file: &ParquetFile, threads: Threads) -> Result<Vec<Fault>, FileError> {
    let file = &file.with_page_indexes();
    let footer = file.footer();
    let options = ReadOptions { trust_statistics: true, ..footer.options() };
    let leaves = Footer::clone(footer).with_options(options).leaves();
    let (stated, summed) = (footer.metadata().file_metadata().num_rows(), footer.row_count());
    let miscount = (stated != summed.cast_signed()).then(|| Fault {
        row_group: None,
        column: None,
        what: format!("the footer says {stated} rows, and its row groups have {summed}"),
    });
    let of_group = |(index, group): (usize, &RowGroupMetaData)| {
        let mut faults = Vec::new();
        let mut add = |leaf: Option<&Leaf>, found: Result<Vec<String>, Problem>| {
            let found = match found
                .map_err(|problem| parqtune_pages::or_encrypted(problem, file.source()))
            {
                Err(Problem::Damaged(what)) => Ok(vec![what]),
                other => other,
            };
            let column =
                leaf.map(|leaf| ColumnName(leaf.descriptor.path().parts().to_vec()).to_string());
            faults.extend(found?.into_iter().map(|what| Fault {
                row_group: Some(index),
                column: column.clone(),
                what,
            }));
            Ok::<_, Problem>(())
        };
        leaves.iter().try_for_each(|(leaf, _)| add(Some(leaf), check_chunk(file, group, leaf)))?;
        let keys = group.sorting_columns().map_or(&[][..], Vec::as_slice);
        add(None, check_order(file, group, keys, |index| leaves.get(index).map(|(leaf, _)| leaf)))?;
        Ok(faults)
    };
    let faults: Result<Vec<_>, Problem> =
        threads.try_map(footer.metadata().row_groups().iter().enumerate(), of_group);
    Ok(miscount
        .into_iter()
        .chain(faults.map_err(|problem| file.error(problem))?.concat())
        .collect())
}

/// What the values of a page turned out to be.
#[derive(Default)]
struct Extent<'a> {
    nulls: u64,
    nans: u64,
    least_and_greatest: Option<[Value<'a>; 2]>,
}

impl<'a> Extent<'a> {
    fn of(page: &'a Entries, stored: Stored) -> Self {
        // A loop for each of the usual types, so that none decides it again for each value.
        match stored {
            Stored::Signed => Self::as_stored(page, Stored::Signed),
            Stored::Bytes => Self::as_stored(page, Stored::Bytes),
            other => Self::as_stored(page, other),
        }
    }

    #[inline(always)]
    fn as_stored(page: &'a Entries, stored: Stored) -> Self {
        let mut extent = Self::default();
        for index in page.indexes() {
            match index.map(|index| stored.value(page.table.get(index))) {
                None => extent.nulls += 1,
                Some(None) => {}
                Some(Some(Value::Float(value))) if value.is_nan() => extent.nans += 1,
                Some(Some(value)) => {
                    let [least, greatest] = extent.least_and_greatest.get_or_insert([value; 2]);
                    if value < *least {
                        *least = value;
                    } else if value > *greatest {
                        *greatest = value;
                    }
                }
            }
        }
        extent
    }
}

/// What some values turned out to be, against one summary of them.
#[derive(Default)]
struct Seen {
    nulls: u64,
    nans: u64,
    below_min: bool,
    above_max: bool,
}

impl Seen {
    fn add(&mut self, extent: &Extent, claimed: &Summary) {
        (self.nulls, self.nans) = (self.nulls + extent.nulls, self.nans + extent.nans);
        // A NaN as a bound means that there is none.
        let [min, max] = [claimed.min, claimed.max]
            .map(|side| side.filter(|side| !matches!(side, Value::Float(f) if f.is_nan())));
        if let Some([least, greatest]) = extent.least_and_greatest {
            self.below_min |= min.is_some_and(|min| least < min);
            self.above_max |= max.is_some_and(|max| greatest > max);
        }
    }

    fn faults(&self, leaf: &Leaf, claimed: &Summary, whose: &str) -> Vec<String> {
        let miscount = |what: &str, stated: Option<u64>, found: u64| {
            stated
                .filter(|&stated| stated != found)
                .map(|stated| format!("{whose} say {stated} {what}, and there are {found}"))
        };
        // Writers disagree on whether an empty list is a null.
        let nulls = claimed.null_count.filter(|_| leaf.descriptor.max_rep_level() == 0);
        let faults = [
            self.below_min.then(|| format!("a value is below the minimum in {whose}")),
            self.above_max.then(|| format!("a value is above the maximum in {whose}")),
            miscount("nulls", nulls, self.nulls),
            miscount("NaNs", claimed.nan_count, self.nans),
        ];
        faults.into_iter().flatten().collect()
    }
}

fn check_chunk(
    file: &ParquetFile,
    group: &RowGroupMetaData,
    leaf: &Leaf,
) -> Result<Vec<String>, Problem> {
    let (source, chunk) = (file.source(), group.column(leaf.index));
    let offsets = PageOffsets::read(source, group, leaf.index);
    let statistics = offsets
        .as_ref()
        .and_then(|offsets| PageStatistics::read_declared(source, group, leaf, offsets));
    let bloom = BloomFilter::of(source, chunk);
    let (claimed, mut seen, mut faults) = (leaf.summary(group), Seen::default(), Vec::new());
    let is_unusable = [
        ("offset index", has_offset_index(chunk) && offsets.is_none()),
        ("column index", has_column_index(chunk) && statistics.is_none()),
        ("bloom filter", has_bloom_filter(chunk) && bloom.is_none()),
    ];
    let unusable =
        is_unusable.iter().filter(|(_, is_unusable)| *is_unusable && group.num_rows() > 0);
    faults.extend(unusable.map(|(what, _)| format!("its {what} is damaged or contradicts itself")));

    let (mut pages, mut number, mut row) = (Unpacked::new(source, chunk)?, 0, 0);
    while let Some(page) = pages.next_page()? {
        let extent = Extent::of(&page, leaf.stored);
        seen.add(&extent, &claimed);
        let place = (row..row + page.row_count(), page.located.offset..page.located.body.end);
        let listed = offsets.as_ref().map(|offsets| {
            offsets.rows.get(number).cloned().zip(offsets.bytes.get(number).cloned())
        });
        if listed.is_some_and(|listed| listed != Some(place)) {
            faults.push("its offset index does not match its pages".into());
        } else if let Some(statistics) = &statistics {
            let (claimed, mut seen) =
                (statistics.summary(leaf, number, page.located.entry_count()), Seen::default());
            seen.add(&extent, &claimed);
            faults.extend(seen.faults(leaf, &claimed, "its page statistics").into_iter().take(1));
        }
        if let Some(bloom) = bloom.filter(|_| leaf.stored != Stored::Boolean) {
            let hashes: Vec<_> =
                page.indexes().flatten().map(|index| bloom_hash(page.table.get(index))).collect();
            if bloom.may_hold(source, &hashes).is_some_and(|held| held.contains(&false)) {
                faults.push("its bloom filter lacks a value that it holds".into());
            }
        }
        (number, row) = (number + 1, row + page.row_count());
    }
    faults.extend(seen.faults(leaf, &claimed, "its statistics"));
    faults.extend(
        (row as i64 != group.num_rows())
            .then(|| format!("it has {row} rows, and its row group says {}", group.num_rows())),
    );
    faults.sort();
    faults.dedup();
    faults.truncate(8);
    Ok(faults)
}

/// Takes one key at a time, and remembers which neighbours the earlier keys left tied.
fn check_order<'a>(
    file: &ParquetFile,
    group: &RowGroupMetaData,
    keys: &[SortingColumn],
    leaf_at: impl Fn(usize) -> Option<&'a Leaf>,
) -> Result<Vec<String>, Problem> {
    let mut is_settled: Vec<bool> = Vec::new();
    for key in keys {
        let leaf = usize::try_from(key.column_idx)
            .ok()
            .and_then(&leaf_at)
            .filter(|leaf| leaf.descriptor.max_rep_level() == 0);
        let Some(leaf) = leaf else {
            return Ok(vec![format!(
                "it claims to be sorted by column {}, which cannot be a key",
                key.column_idx
            )]);
        };
        let (mut pages, mut previous, mut row) =
            (Unpacked::new(file.source(), group.column(leaf.index))?, None::<Vec<u8>>, 0);
        while let Some(page) = pages.next_page()? {
            is_settled.resize(is_settled.len().max(row + page.row_count()), false);
            let mut before = previous.as_deref();
            for current in page.indexes().map(|index| index.map(|index| page.table.get(index))) {
                let ordering = match (before, current) {
                    _ if row == 0 || is_settled[row] => Ordering::Equal,
                    (Some(a), Some(b)) => {
                        let (a, b) = if key.descending { (b, a) } else { (a, b) };
                        // Values with no known order settle nothing, and excuse the keys after them.
                        leaf.stored
                            .value(a)
                            .filter(|_| leaf.is_ordered())
                            .zip(leaf.stored.value(b))
                            .and_then(|(a, b)| a.partial_cmp(&b))
                            .unwrap_or(Ordering::Less)
                    }
                    (a, b) if key.nulls_first => a.is_some().cmp(&b.is_some()),
                    (a, b) => b.is_some().cmp(&a.is_some()),
                };
                if ordering.is_gt() {
                    let name = ColumnName(leaf.descriptor.path().parts().to_vec());
                    return Ok(vec![format!(
                        "it claims to be sorted by {name}, and its row {row} is out of order"
                    )]);
                }
                is_settled[row] |= ordering.is_lt();
                (before, row) = (current, row + 1);
            }
            previous = before.map(<[u8]>::to_vec);
        }
    }
    Ok(Vec::new())
}
