//! What the real pruner would keep of a table in some order, for containers of each size.

use std::collections::BTreeMap;

use parqtune_prune::{Bounds, Matches, Summary, Value};
use parqtune_rewrite::{Ranked, Sample};

use crate::query::{BoundQuery, Tested, TestedLeaves};

/// The sizes of pages and row groups that are tried, as powers of two.
pub(crate) const LEVELS: std::ops::RangeInclusive<u32> = 10..=18;

/// The bounds of fewer sample rows are so narrow that they seem to prune what they would not.
const MIN_SAMPLE_ROWS: f64 = 64.0;

/// The table's rows in the containers that a query keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Kept {
    pub rows: f64,
    /// Those among them that must be tested.
    pub undecided_rows: f64,
    /// The stretches of neighbours that they form.
    pub runs: f64,
}

/// For each query, what it keeps at each level from `first_level` on.
#[derive(PartialEq)]
pub(crate) struct Pruning {
    first_level: u32,
    kept: Vec<Vec<Kept>>,
}

/// The ranks in one container.
#[derive(Clone, Copy)]
struct Extent {
    min: u32,
    /// One more than the largest, or 0 if there are only nulls.
    end: u32,
    has_null: bool,
}

impl Extent {
    const EMPTY: Self = Self { min: Ranked::NULL, end: 0, has_null: false };

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            end: self.end.max(other.end),
            has_null: self.has_null | other.has_null,
        }
    }

    fn of(ranks: impl Iterator<Item = u32>) -> Self {
        ranks
            .map(|rank| Self {
                min: rank,
                end: rank.wrapping_add(1),
                has_null: rank == Ranked::NULL,
            })
            .fold(Self::EMPTY, Self::join)
    }

    /// Only whether there are none, some or only nulls matters, so each container has two rows.
    fn summary(self, tested: &Tested, has_bounds: bool) -> Summary<'_> {
        let [min, max] = [self.min, self.end.wrapping_sub(1)]
            .map(|rank| tested.ranked.value(rank).filter(|_| has_bounds));
        let has_nan = matches!(max, Some(Value::Float(max)) if max.is_nan());
        let null_count = u64::from(self.has_null) + u64::from(self.end == 0);
        Summary {
            min,
            max,
            row_count: Some(2),
            null_count: Some(null_count),
            nan_count: (!has_nan).then_some(0),
        }
    }
}

impl Pruning {
    /// `order` is the sample's rows in the order that is tried.
    pub fn of(
        sample: &Sample,
        order: &[u32],
        queries: &[BoundQuery],
        tested: &TestedLeaves,
    ) -> Self {
        let (table_rows, scale) =
            (sample.table_rows, sample.table_rows as f64 / order.len() as f64);
        let first_level =
            ((MIN_SAMPLE_ROWS * scale) as usize).next_power_of_two().ilog2().max(*LEVELS.start());
        let place = |container: usize| {
            (((container << first_level) as f64 / scale) as usize).min(order.len())
        };
        // The rows between two sampled ones lie in one container or the other.
        let overlap = usize::from(table_rows > order.len());
        let pieces: Vec<_> = (0..table_rows.div_ceil(1 << first_level))
            .map(|at| {
                &order[place(at).min(order.len() - 1)..(place(at + 1) + overlap).min(order.len())]
            })
            .collect();
        let extents_of = |tested: &Tested| {
            pieces
                .iter()
                .map(|rows| Extent::of(rows.iter().map(|&row| tested.ranked.ranks[row as usize])))
                .collect()
        };
        let mut extents: BTreeMap<usize, Vec<Extent>> =
            tested.iter().map(|(&leaf, tested)| (leaf, extents_of(tested))).collect();

        let mut kept = vec![Vec::new(); queries.len()];
        for level in first_level..=first_level.max(*LEVELS.end()) {
            let count = table_rows.div_ceil(1 << level);
            let bounds_of = |(&leaf, extents): (&usize, &Vec<Extent>)| {
                let summaries = extents
                    .iter()
                    .map(|extent| extent.summary(&tested[&leaf], sample.has_bounds(leaf)));
                (leaf, Bounds::new(&tested[&leaf].data_type, summaries))
            };
            let bounds: BTreeMap<_, _> = extents.iter().map(bounds_of).collect();
            for (query, kept) in queries.iter().zip(&mut kept) {
                let columns =
                    query.filter_leaves.iter().zip(query.filter.columns()).map(|(leaf, column)| {
                        match leaf {
                            Some(leaf) => std::borrow::Cow::Borrowed(&bounds[leaf]),
                            None => std::borrow::Cow::Owned(Bounds::new(
                                &column.data_type,
                                (0..count).map(|_| Summary::UNKNOWN),
                            )),
                        }
                    });
                let verdicts = query.filter.prune_node(
                    query.filter.root(),
                    &columns.collect::<Vec<_>>(),
                    count,
                );
                let (mut sums, mut was_kept) = (Kept::default(), false);
                for (at, matches) in
                    verdicts.expect("the bounds were made for this filter").iter().enumerate()
                {
                    let (rows, is_kept) = (
                        (table_rows - (at << level)).min(1 << level) as f64,
                        matches != Matches::NoRow,
                    );
                    sums.rows += f64::from(is_kept) * rows;
                    sums.undecided_rows += f64::from(matches == Matches::SomeRows) * rows;
                    sums.runs += f64::from(is_kept && !std::mem::replace(&mut was_kept, is_kept));
                    was_kept = is_kept;
                }
                kept.push(sums);
            }
            for extents in extents.values_mut() {
                *extents =
                    extents.chunks(2).map(|pair| pair[0].join(pair[pair.len() - 1])).collect();
            }
        }
        Self { first_level, kept }
    }

    /// What a query of `matches` rows keeps in containers of `1 << level` rows.
    pub fn kept(&self, query: usize, matches: f64, level: u32) -> Kept {
        let coarse = self.kept[query][level.saturating_sub(self.first_level) as usize];
        if level >= self.first_level {
            return coarse;
        }
        // Each run has one container too many in expectation, half at each end, and that shrinks with them.
        let (size, coarse_size) = (f64::from(1 << level), 2f64.powi(self.first_level as i32));
        let least = (coarse.runs * size).min(coarse.rows);
        let rows = (coarse.rows - coarse.runs * (coarse_size - size))
            .max(matches + coarse.runs * size)
            .min(coarse.rows);
        Kept {
            rows,
            undecided_rows: (coarse.undecided_rows - (coarse.rows - rows)).clamp(least, rows),
            runs: coarse.runs,
        }
    }
}
