//! Input that is sorted, reversed, or sorted but for a few rows. Any other is given up on within a
//! few comparisons, or after at most one pass.

use std::ops::Range;

use parqtune_compare::{Keys, Trend};

/// With more than one stray row in this many, the radix sort is faster than placing each one.
const ROWS_PER_STRAY: usize = 128;

/// The sorted order, if the rows nearly have it already.
pub(crate) fn order(keys: &Keys) -> Option<Vec<u32>> {
    let row_count = keys.row_count();
    // So few rows are sorted as quickly as they are looked at.
    if (2..=24).contains(&row_count) {
        return None;
    }
    let first_run = keys.run_end(0, Trend::Sorted);
    if first_run == row_count {
        return Some((0..row_count as u32).collect());
    }
    if first_run == 1 && keys.run_end(0, Trend::Reversed) == row_count {
        return Some((0..row_count as u32).rev().collect());
    }
    if row_count < 2 * ROWS_PER_STRAY {
        return None;
    }
    Some(Split::of(keys, first_run)?.merge(keys))
}

/// All rows, as ranges that are in order when joined and the strays between them.
struct Split {
    kept: Vec<Range<usize>>,
    strays: Vec<usize>,
}

impl Split {
    /// Where two neighbours are out of order it drops both, since either may be the stray. That
    /// drops at most twice as many rows as the best choice would.
    fn of(keys: &Keys, first_run: usize) -> Option<Self> {
        let row_count = keys.row_count();
        let mut split = Self { kept: Vec::new(), strays: Vec::new() };
        split.kept.push(0..first_run);
        let mut next = first_run;
        while next < row_count {
            match split.kept.last_mut() {
                Some(last) if keys.compare(last.end - 1, next).is_gt() => {
                    last.end -= 1;
                    split.strays.extend([last.end, next]);
                    split.kept.pop_if(|last| last.start == last.end);
                    next += 1;
                }
                _ => {
                    let end = keys.run_end(next, Trend::Sorted);
                    split.kept.push(next..end);
                    next = end;
                }
            }
            // The allowance grows faster at first, because strays need not be evenly spread.
            if split.strays.len() > 4 + row_count.min(4 * next) / ROWS_PER_STRAY {
                return None;
            }
        }
        Some(split)
    }

    fn merge(mut self, keys: &Keys) -> Vec<u32> {
        let stable = |a: usize, b: usize| keys.compare(a, b).then(a.cmp(&b));
        self.strays.sort_unstable_by(|&a, &b| stable(a, b));
        let mut order = Vec::with_capacity(keys.row_count());
        let mut strays = self.strays.into_iter().peekable();
        for mut rows in self.kept {
            let last = rows.end - 1;
            while let Some(stray) = strays.next_if(|&stray| stable(stray, last).is_lt()) {
                let place = partition_point(rows.clone(), |row| stable(row, stray).is_lt());
                order.extend(rows.start as u32..place as u32);
                order.push(stray as u32);
                rows.start = place;
            }
            order.extend(rows.start as u32..rows.end as u32);
        }
        order.extend(strays.map(|stray| stray as u32));
        order
    }
}

/// The first of `rows` that is not `before`, given that all those that are come first.
pub(crate) fn partition_point(mut rows: Range<usize>, before: impl Fn(usize) -> bool) -> usize {
    while !rows.is_empty() {
        let middle = rows.start + rows.len() / 2;
        rows = if before(middle) { middle + 1..rows.end } else { rows.start..middle };
    }
    rows.start
}
