use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, Int64Array, Time64MicrosecondArray, Time64NanosecondArray, record_batch,
};
use fastrand::Rng;
use parqtune_compare::{Loop, Rows};
use parqtune_sort::{KeyError, KeyOrder, Keys, Sorter};

use crate::arrays::all_types;
use crate::oracle::Case;

/// Compares every row with every row, across batches.
struct AllPairs;

impl Loop for AllPairs {
    type Output = Vec<Ordering>;

    fn run<R: Rows>(self, batches: &[R]) -> Vec<Ordering> {
        let mut orderings = Vec::new();
        for left in batches {
            for row in 0..left.row_count() {
                for right in batches {
                    orderings.extend(
                        (0..right.row_count()).map(|other| left.compare(row, right, other)),
                    );
                }
            }
        }
        orderings
    }
}

#[test]
fn every_comparator_agrees_with_the_oracle() {
    for (data_type, first_seed) in all_types().iter().zip((0..).step_by(12)) {
        for seed in first_seed..first_seed + 12 {
            let rng = &mut Rng::with_seed(seed);
            let case = Case::generate(rng, data_type, 24);
            let (keys, compare) = (case.keys(rng), case.comparator());
            let pairs = (0..24).flat_map(|a| (0..24).map(move |b| (a, b)));
            let expected: Vec<_> = pairs.clone().map(|(a, b)| compare(a, b)).collect();
            let general: Vec<_> = pairs.map(|(a, b)| keys.compare(a, b)).collect();
            assert!(general == expected, "general, {data_type}, seed {seed}");
            assert!(keys.specialise(AllPairs) == expected, "specialised, {data_type}, seed {seed}");
            assert!(keys.abbreviate(AllPairs) == expected, "abbreviated, {data_type}, seed {seed}");
        }
    }
}

#[test]
fn times_compare_at_their_full_width() {
    // Cut to 32 bits, the first pair would tie and the others would swap.
    let pairs = [(1 << 32, 2 << 32), (5, 1 << 31), ((1 << 32) - 1, 1 << 32), (9, (1 << 32) + 1)];
    for (small, large) in pairs {
        let nanoseconds: ArrayRef = Arc::new(Time64NanosecondArray::from(vec![large, small]));
        for times in [nanoseconds, Arc::new(Time64MicrosecondArray::from(vec![large, small]))] {
            let keys = Keys::new([(&*times, KeyOrder::ASCENDING)]).unwrap();
            let expected = [Ordering::Equal, Ordering::Greater, Ordering::Less, Ordering::Equal];
            assert_eq!(keys.specialise(AllPairs), expected, "{small} and {large}");
            assert_eq!(keys.abbreviate(AllPairs), expected, "{small} and {large}");
            assert_eq!(Sorter::new().sort(&keys), [1, 0], "{small} and {large}");
        }
    }
}

#[test]
fn unusable_keys_are_errors() {
    let up = KeyOrder::ASCENDING;
    let (one, two) = (Int64Array::from(vec![1]), Int64Array::from(vec![1, 2]));
    assert_eq!(Keys::new([]).unwrap_err(), KeyError::NoKeys);
    assert_eq!(
        Keys::new([(&one as _, up), (&two as _, up)]).unwrap_err(),
        KeyError::UnequalLengths { key: 1, expected: 1, found: 2 }
    );
    let batches =
        [record_batch!(("a", Int64, [1])).unwrap(), record_batch!(("a", Utf8, ["x"])).unwrap()];
    let message = |by| Keys::from_batches(&batches, &[(by, up)]).unwrap_err().to_string();
    assert_eq!(message(0), "column 0 is Utf8 in batch 1, but Int64 in the first batch");
    assert_eq!(message(3), "there is no column 3: the batch has 1 columns");
    let huge = arrow_array::NullArray::new(1 << 32);
    assert_eq!(
        Keys::new([(&huge as _, up)]).unwrap_err(),
        KeyError::TooManyRows { row_count: 1 << 32 }
    );
}
