//! Sets of values as the sorted edges at which membership flips.

use std::borrow::Borrow;

/// A place between values: before all of them, just before one, or after all of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cut<T> {
    Start,
    Before(T),
    End,
}

/// A value is inside if the number of edges that are not above it is odd, or, when the set starts
/// inside, even. Edges rise strictly, and none is the domain's least value, so there are values on
/// both sides of each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ValueSet<T> {
    pub starts_inside: bool,
    pub edges: Vec<T>,
}

/// How conditions are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Join {
    All,
    Any,
}

impl<T: Ord> ValueSet<T> {
    /// The values in any of these half-open ranges.
    pub fn of_ranges(mut ranges: Vec<(Cut<T>, Cut<T>)>) -> Self {
        ranges.retain(|(start, end)| start < end);
        ranges.sort_unstable();
        ranges.dedup_by(|later, kept| {
            let touches = later.0 <= kept.1;
            if touches && later.1 > kept.1 {
                std::mem::swap(&mut later.1, &mut kept.1);
            }
            touches
        });
        let starts_inside = matches!(ranges.first(), Some((Cut::Start, _)));
        let cuts = ranges.into_iter().flat_map(<[_; 2]>::from);
        let edges =
            cuts.filter_map(|cut| if let Cut::Before(edge) = cut { Some(edge) } else { None });
        Self { starts_inside, edges: edges.collect() }
    }

    pub fn complement_if(self, negated: bool) -> Self {
        Self { starts_inside: self.starts_inside != negated, ..self }
    }

    /// The union or the intersection of any number of sets, with one sort.
    pub fn join(sets: impl Iterator<Item = Self>, join: Join) -> Self {
        let negated = join == Join::All;
        let mut ranges = Vec::new();
        for Self { starts_inside, edges } in sets.map(|set| set.complement_if(negated)) {
            let start = starts_inside.then_some(Cut::Start);
            let mut cuts = start.into_iter().chain(edges.into_iter().map(Cut::Before));
            while let Some(start) = cuts.next() {
                ranges.push((start, cuts.next().unwrap_or(Cut::End)));
            }
        }
        Self::of_ranges(ranges).complement_if(negated)
    }

    /// How many edges are not above `value`.
    #[inline]
    pub fn rank<V: Ord + ?Sized>(&self, value: &V) -> usize
    where
        T: Borrow<V>,
    {
        self.edges.partition_point(|edge| edge.borrow() <= value)
    }

    #[inline]
    pub fn is_inside(&self, rank: usize) -> bool {
        self.starts_inside != (rank % 2 == 1)
    }
}
