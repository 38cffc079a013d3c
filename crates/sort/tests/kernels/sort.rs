use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int64Array, UInt32Array};
use arrow_ord::sort::SortColumn;
use arrow_schema::DataType;
use arrow_select::take::take_record_batch;
use fastrand::Rng;
use parqtune_sort::{FloatOrder, Keep, KeyOrder, Keys, Sorter, Threads, first_unsorted_row};

use crate::arrays::{all_types, array, numbers};
use crate::oracle::{Case, arrow_options};

/// Runs `check` on `cases_per_type` small cases for each type as the first key.
fn for_every_type(cases_per_type: u64, check: impl Fn(&mut Rng, Case, &str)) {
    for (data_type, index) in all_types().iter().zip(0..) {
        for seed in index * 1000..index * 1000 + cases_per_type {
            let rng = &mut Rng::with_seed(seed);
            let most_rows = [3, 45, 45, 300, 300, 2500][rng.usize(..6)];
            let row_count = rng.usize(..most_rows);
            let case = Case::generate(rng, data_type, row_count);
            check(rng, case, &format!("{data_type}, seed {seed}"));
        }
    }
}

#[test]
fn sort_and_top_equal_a_plain_stable_sort() {
    for_every_type(30, |rng, case, name| {
        let (keys, expected) = (case.keys(rng), case.sorted());
        assert!(Sorter::new().sort(&keys) == expected, "{name}");
        for limit in [0, 1, rng.usize(..=expected.len() / 8), expected.len() + 1] {
            let top = Sorter::new().top(&keys, limit);
            assert!(top == expected[..limit.min(expected.len())], "{name}, top {limit}");
        }
    });
}

#[test]
fn partitioned_sorts_equal_a_plain_stable_sort() {
    use DataType::*;
    let coded = Dictionary(Int32.into(), Utf8.into());
    let types =
        [Int64, Int64, Int64, Int8, Boolean, Float64, Utf8, BinaryView, Decimal128(38, 0), coded];
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let row_count = rng.usize(65_530..100_000);
        let mut columns = vec![array(rng, &types[seed as usize % types.len()], row_count)];
        for _ in 0..rng.usize(..3) {
            let data_type = &types[rng.usize(..types.len())];
            columns.push(array(rng, data_type, row_count));
        }
        let case = Case::new(rng, columns);
        let (keys, expected) = (case.keys(rng), case.sorted());
        for threads in [Threads::One, Threads::Pool] {
            let sorter = Sorter::new().with_threads(threads);
            assert!(sorter.sort(&keys) == expected, "seed {seed}, {threads:?}");
            assert!(sorter.top(&keys, 100) == expected[..100], "seed {seed}, {threads:?}");
        }
    }
}

#[test]
fn nearly_sorted_and_reversed_input_stays_stable() {
    for_every_type(8, |rng, mut case, name| {
        let mut order = case.sorted();
        if rng.u8(..4) == 0 {
            order.reverse();
        }
        for _ in 0..rng.usize(..6).min(order.len()) {
            let (a, b) = (rng.usize(..order.len()), rng.usize(..order.len()));
            order.swap(a, b);
        }
        case.batch = take_record_batch(&case.batch, &UInt32Array::from(order)).unwrap();
        let (keys, compare) = (case.keys(rng), case.comparator());
        assert!(Sorter::new().sort(&keys) == case.sorted(), "{name}");
        let descent = (1..keys.row_count()).find(|&row| compare(row - 1, row).is_gt());
        assert_eq!(first_unsorted_row(&keys), descent, "{name}");
    });
}

#[test]
fn distinct_and_ranks_follow_the_groups_of_equal_keys() {
    for_every_type(4, |rng, case, name| {
        let (keys, sorted, compare) = (case.keys(rng), case.sorted(), case.comparator());
        let groups: Vec<_> =
            sorted.chunk_by(|&a, &b| compare(a as usize, b as usize).is_eq()).collect();
        let firsts: Vec<_> = groups.iter().map(|rows| rows[0]).collect();
        let lasts: Vec<_> = groups.iter().map(|rows| rows[rows.len() - 1]).collect();
        assert!(Sorter::new().distinct(&keys, Keep::First) == firsts, "{name}");
        assert!(Sorter::new().distinct(&keys, Keep::Last) == lasts, "{name}");
        let ranks = Sorter::new().ranks(&keys);
        for (rows, rank) in groups.iter().zip(0..) {
            assert!(rows.iter().all(|&row| ranks[row as usize] == rank), "{name}");
        }
    });
}

#[test]
fn lexsort_gives_the_keys_that_arrows_kernel_gives() {
    for_every_type(6, |rng, mut case, name| {
        case.by.iter_mut().for_each(|(_, order)| order.floats = FloatOrder::Total);
        let column = |&(column, order): &(usize, KeyOrder)| SortColumn {
            values: case.batch.column(column).clone(),
            options: Some(arrow_options(order)),
        };
        let mut columns: Vec<_> = case.by.iter().map(column).collect();
        // A second key sends Arrow down its general path: for one key it accepts fewer types.
        columns.push(columns[0].clone());
        let limit = rng.bool().then(|| rng.usize(1..50));
        let arrows = arrow_ord::sort::lexsort_to_indices(&columns, limit).unwrap();
        let ours = parqtune_sort::lexsort_to_indices(&columns, limit).unwrap();
        assert_eq!(ours.len(), arrows.len(), "{name}");
        // Arrow's sort is unstable, so only the keys at each position must agree.
        let compare = case.comparator();
        let mut pairs = ours.values().iter().zip(arrows.values());
        assert!(pairs.all(|(&a, &b)| compare(a as usize, b as usize).is_eq()), "{name}");
    });
    assert!(parqtune_sort::lexsort_to_indices(&[], None).is_err());
}

#[test]
fn strings_that_part_one_at_a_time_fall_back_to_comparing() {
    // Each digit splits off a single row, and the empty strings tie with all the others' zeros.
    let rng = &mut Rng::with_seed(1);
    let mut values: Vec<Vec<u8>> =
        (0..600).map(|zeros| [vec![0; 8 * zeros], vec![1]].concat()).collect();
    values.extend(vec![Vec::new(); 3000]);
    rng.shuffle(&mut values);
    let case = Case::new(rng, vec![Arc::new(BinaryArray::from_iter_values(values))]);
    assert!(Sorter::new().sort(&case.keys(rng)) == case.sorted());
}

#[test]
fn hundreds_of_keys_need_no_deep_stack() {
    let rng = &mut Rng::with_seed(2);
    let splitter = |key: i64| {
        (0..400).map(move |row| (row != key).then_some(i64::MAX * i64::from(row == key + 1)))
    };
    let mut columns: Vec<ArrayRef> =
        (0..300).map(|key| Arc::new(Int64Array::from_iter(splitter(key))) as _).collect();
    columns.push(Arc::new(Int64Array::from(numbers(rng, 400))));
    let case = Case::new(rng, columns);
    let keys = case.keys(rng);
    let small_stack = std::thread::Builder::new().stack_size(256 << 10);
    assert!(
        small_stack.spawn(move || Sorter::new().sort(&keys)).unwrap().join().unwrap()
            == case.sorted()
    );
}

#[test]
fn no_batches_sort_to_nothing() {
    let keys = Keys::from_batches(&[], &[(0, KeyOrder::ASCENDING)]).unwrap();
    assert!(Sorter::new().sort(&keys).is_empty());
    assert!(Sorter::new().top(&keys, 5).is_empty());
    assert_eq!(first_unsorted_row(&keys), None);
}
