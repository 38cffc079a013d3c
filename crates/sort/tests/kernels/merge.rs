use std::cell::Cell;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt32Type};
use arrow_array::{ArrayRef, Int64Array, RecordBatch, UInt32Array, record_batch};
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take_record_batch;
use fastrand::Rng;
use parqtune_sort::{KeyOrder, Merge, MergeError, Threads};

use crate::arrays::{all_types, array};
use crate::oracle::Case;

const BY_FIRST: &[(usize, KeyOrder)] = &[(0, KeyOrder::ASCENDING)];

fn batch_of(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
    RecordBatch::try_from_iter([("k", values)]).unwrap()
}

/// Deals the sorted rows out in stretches, merges them, and expects ties in input order.
fn check_merge(rng: &mut Rng, mut case: Case, name: &str) {
    let mut columns = case.batch.columns().to_vec();
    columns.push(Arc::new(UInt32Array::from_iter_values(0..case.batch.num_rows() as u32)));
    case.batch = Case::new(rng, columns).batch;

    let mut inputs = vec![Vec::new(); [1, 2, 3, 16, 200][rng.usize(..5)]];
    for stretch in case.sorted().chunks([1, 1, 7, 700][rng.usize(..4)]) {
        let input = rng.usize(..inputs.len());
        inputs[input].extend(stretch);
    }
    let compare = case.comparator();
    let mut expected: Vec<u32> = inputs.concat();
    expected.sort_by(|&a, &b| compare(a as usize, b as usize));

    let most_rows = [3, 100, 20_000][rng.usize(..3)];
    let mut batches = |rows: Vec<u32>| {
        let (mut rest, mut batches) =
            (take_record_batch(&case.batch, &UInt32Array::from(rows)).unwrap(), Vec::new());
        while rest.num_rows() > 0 {
            let len = rng.usize(..=most_rows).min(rest.num_rows());
            batches.push(Ok(rest.slice(0, len)));
            rest = rest.slice(len, rest.num_rows() - len);
        }
        batches
    };
    let inputs: Vec<_> = inputs.into_iter().map(&mut batches).collect();
    let threads = if rng.bool() { Threads::One } else { Threads::Pool };
    let merge = Merge::new(case.batch.schema(), &case.by, inputs).unwrap();
    let mut merged: Vec<u32> = Vec::new();
    for batch in merge.with_threads(threads).with_batch_rows(1000) {
        let batch = batch.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!((1..=1000).contains(&batch.num_rows()), "{name}");
        merged.extend(batch.columns().last().unwrap().as_primitive::<UInt32Type>().values());
    }
    assert!(merged == expected, "{name}");
}

#[test]
fn every_type_merges_as_a_stable_sort_would() {
    for (data_type, seed) in all_types().iter().zip(0..) {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::generate(rng, data_type, 300);
        check_merge(rng, case, &format!("{data_type}, seed {seed}"));
    }
}

#[test]
fn ties_across_window_edges_keep_input_order() {
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let data_type =
            [DataType::Int64, DataType::Int8, DataType::Utf8][seed as usize % 3].clone();
        let column = array(rng, &data_type, if seed % 8 == 0 { 60_000 } else { 20_000 });
        let case = Case::new(rng, vec![column]);
        check_merge(rng, case, &format!("seed {seed}"));
    }
}

#[test]
fn disjoint_stretches_are_not_copied() {
    let (outer, inner) = (batch_of((0..1000).chain(2000..3000)), batch_of(1000..2000));
    let start = |batch: &RecordBatch| batch.column(0).as_primitive::<Int64Type>().values().as_ptr();
    let merge =
        Merge::new(outer.schema(), BY_FIRST, [[Ok(outer.clone())], [Ok(inner.clone())]]).unwrap();
    let starts: Vec<_> = merge.map(|batch| start(&batch.unwrap())).collect();
    assert_eq!(starts, [start(&outer), start(&inner), start(&outer.slice(1000, 1))]);
}

#[test]
fn endless_inputs_are_read_only_as_far_as_needed() {
    let pulled_rows = &Cell::new(0);
    let input = |phase: i64| {
        (0..).map(move |batch: i64| {
            pulled_rows.set(pulled_rows.get() + 1000);
            Ok(batch_of((batch * 1000..(batch + 1) * 1000).map(|at| 3 * at + phase)))
        })
    };
    let mut emitted_rows = 0;
    for batch in Merge::new(batch_of([]).schema(), BY_FIRST, [0, 1, 2].map(input)).unwrap().take(40)
    {
        emitted_rows += batch.unwrap().num_rows();
        assert!(pulled_rows.get() - emitted_rows < 16_000);
    }
    assert!(emitted_rows > 100_000);
}

fn first_error(inputs: Vec<Vec<Result<RecordBatch, ArrowError>>>) -> String {
    let run = || -> Result<(), MergeError> {
        let mut merge = Merge::new(batch_of([]).schema(), BY_FIRST, inputs)?;
        let error = merge.find_map(Result::err).expect("the merge fails");
        assert!(merge.next().is_none());
        Err(error)
    };
    run().unwrap_err().to_string()
}

#[test]
fn a_faulty_input_is_named_with_its_row() {
    let good = || vec![Ok(batch_of(0..10))];
    let within = first_error(vec![good(), vec![Ok(batch_of([1, 2])), Ok(batch_of([3, 5, 4]))]]);
    assert!(within.starts_with("input 1 is not sorted: its row 4 "), "{within}");
    let across =
        first_error(vec![vec![Ok(batch_of([1, 7])), Ok(batch_of([])), Ok(batch_of([6]))], good()]);
    assert!(across.starts_with("input 0 is not sorted: its row 2 "), "{across}");
    let failed = first_error(vec![
        good(),
        vec![Ok(batch_of([1])), Err(ArrowError::CsvError("torn".into()))],
    ]);
    assert!(failed.starts_with("input 1: ") && failed.ends_with("torn"), "{failed}");
    let mistyped = first_error(vec![good(), vec![record_batch!(("k", Utf8, ["x"]))]]);
    assert!(mistyped.starts_with("input 1: ") && mistyped.contains("Utf8"), "{mistyped}");
}

#[test]
fn threads_give_the_same_batches_before_a_late_error() {
    let run = |threads| {
        let input = |phase: i64| {
            let batch =
                move |at: i64| batch_of((at * 999..(at + 1) * 999).map(|row| 2 * row + phase));
            (0..80).chain([3]).chain(80..90).map(move |at| Ok(batch(at)))
        };
        let merge = Merge::new(batch_of([]).schema(), BY_FIRST, [0, 1].map(input)).unwrap();
        Vec::from_iter(merge.with_threads(threads).map(|batch| batch.map_err(|e| e.to_string())))
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let alone = run(Threads::One);
    assert!(alone.len() > 15 && alone.last().unwrap().is_err());
    assert!(pool.install(|| run(Threads::Pool)) == alone);
}
