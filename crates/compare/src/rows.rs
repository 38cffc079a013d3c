//! Comparators that a caller's loop is compiled against.

use std::cmp::Ordering;

use crate::column::{Indirect, KeyColumn, Layout, Visit, compare_all};
use crate::keys::Keys;
use crate::order::Direction;
use crate::pack::{Cursor, RowSet, pack_into};

/// The keys of one batch, behind a comparator that is specialised for their type.
pub trait Rows: Sync {
    /// The number of rows in this batch.
    fn row_count(&self) -> usize;

    /// Compares a row of this batch with a row of `other`, which may be this batch.
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering;
}

/// A caller's loop. It is compiled once for each comparator, so its comparisons are inlined.
pub trait Loop {
    /// What the loop returns.
    type Output;

    /// Runs the loop on one comparator for each batch.
    fn run<R: Rows>(self, batches: &[R]) -> Self::Output;
}

impl Keys {
    /// Runs `body` on comparators that are specialised for the first key's type, with no
    /// preparation. Later keys, which only ties reach, go through a jump table.
    pub fn specialise<L: Loop>(&self, body: L) -> L::Output {
        match self.batches().next() {
            Some(first) => first[0].values.visit(Specialise { keys: self, body }),
            None => body.run::<General>(&[]),
        }
    }

    /// Runs `body` on comparators that first compare one packed word for each row.
    ///
    /// Packing costs a few passes over the keys and 8 bytes a row. It pays when a loop compares
    /// each row many times, as a sort does, and the keys are several, strings, floats or nullable.
    pub fn abbreviate<L: Loop>(&self, body: L) -> L::Output {
        let (mut words, mut digits) = (vec![0; self.row_count()], vec![0; self.row_count()]);
        let all = RowSet::Range(0..self.row_count());
        let packed = pack_into(self, &all, Cursor::START, 0, &mut words, &mut digits);
        drop(digits);
        let of_batch = |batch| &words[self.batch_rows(batch)];
        let batches = self.batches().enumerate();
        match packed.rest {
            None => run(body, batches.map(|(batch, _)| Packed(of_batch(batch)))),
            Some(rest) => run(
                body,
                batches.map(|(batch, columns)| Abbreviated {
                    words: of_batch(batch),
                    rest: &columns[rest.key()..],
                }),
            ),
        }
    }
}

fn run<L: Loop, R: Rows>(body: L, mut batches: impl Iterator<Item = R>) -> L::Output {
    // One batch, the usual case, needs no allocation.
    let (first, second) = (batches.next(), batches.next());
    let (only, many): (Option<R>, Vec<R>) = match second {
        None => (first, Vec::new()),
        Some(_) => (None, first.into_iter().chain(second).chain(batches).collect()),
    };
    body.run(if many.is_empty() { only.as_slice() } else { &many })
}

struct Specialise<'a, L> {
    keys: &'a Keys,
    body: L,
}

impl<L: Loop> Visit for Specialise<'_, L> {
    type Output = L::Output;

    fn flat<F: Layout>(self, _: &F) -> L::Output {
        let Self { keys, body } = self;
        let values = |columns: &[KeyColumn]| F::of(&columns[0].values).clone();
        let is_plain = keys.key_count() == 1
            && !keys.may_have_nulls(0)
            && keys.batch(0)[0].order.direction == Direction::Ascending;
        if is_plain {
            let plain =
                |columns| Plain { values: values(columns), row_count: columns[0].row_count };
            return run(body, keys.batches().map(plain));
        }
        let full =
            |columns| Full { values: values(columns), first: &columns[0], rest: &columns[1..] };
        run(body, keys.batches().map(full))
    }

    fn indirect(self, _: &Indirect) -> L::Output {
        run(self.body, self.keys.batches().map(General))
    }
}

/// One ascending key with no nulls.
struct Plain<F> {
    values: F,
    row_count: usize,
}

impl<F: Layout> Rows for Plain<F> {
    fn row_count(&self) -> usize {
        self.row_count
    }

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.values.compare(row, &other.values, other_row)
    }
}

/// A flat first key with any options, and any keys after it.
struct Full<'a, F> {
    values: F,
    first: &'a KeyColumn,
    rest: &'a [KeyColumn],
}

impl<F: Layout> Rows for Full<'_, F> {
    fn row_count(&self) -> usize {
        self.first.row_count
    }

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let first = match self.first.by_nulls(row, other.first, other_row) {
            Some(ordering) => ordering,
            None => self.first.order.directed(self.values.compare(row, &other.values, other_row)),
        };
        first.then_with(|| compare_all(self.rest, row, other.rest, other_row))
    }
}

/// A first key that is coded or nested.
struct General<'a>(&'a [KeyColumn]);

impl Rows for General<'_> {
    fn row_count(&self) -> usize {
        self.0[0].row_count
    }

    #[inline]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        compare_all(self.0, row, other.0, other_row)
    }
}

/// Words that hold all the keys.
struct Packed<'a>(&'a [u64]);

impl Rows for Packed<'_> {
    fn row_count(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.0[row].cmp(&other.0[other_row])
    }
}

/// Words that hold the keys' first 64 significant bits, and the keys that they leave open.
struct Abbreviated<'a> {
    words: &'a [u64],
    rest: &'a [KeyColumn],
}

impl Rows for Abbreviated<'_> {
    fn row_count(&self) -> usize {
        self.words.len()
    }

    #[inline(always)]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        #[cold]
        #[inline(never)]
        fn tie(left: &[KeyColumn], row: usize, right: &[KeyColumn], other_row: usize) -> Ordering {
            compare_all(left, row, right, other_row)
        }
        let (a, b) = (self.words[row], other.words[other_row]);
        if a == b {
            return tie(self.rest, row, other.rest, other_row);
        }
        a.cmp(&b)
    }
}
