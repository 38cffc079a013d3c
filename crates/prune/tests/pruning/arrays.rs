//! Arrow arrays of every type against the plain numbers that they spell.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Decimal128Array, Int64Array, StringArray, UInt64Array};
use arrow_cast::cast;
use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, Schema, TimeUnit};
use arrow_select::take::take;
use fastrand::Rng;
use parqtune_prune::Comparison::{self, Eq, Gt, GtEq, Lt, LtEq, NotEq};
use parqtune_prune::{Bounds, Filter, Literal, Matches, Node, Predicate, Value, col};

const OPERATORS: [Comparison; 6] = [Eq, NotEq, Lt, LtEq, Gt, GtEq];

fn numeric_types() -> Vec<DataType> {
    let coded = Dictionary(Int8.into(), Int64.into());
    let decimals = [Decimal32(9, 0), Decimal64(18, 2), Decimal128(9, 2), Decimal128(38, 25)];
    let plain = [Int8, Int16, Int32, Int64, UInt8, UInt32, UInt64, Float32, Float64];
    [&plain[..], &decimals, &[Decimal256(50, 30), coded]].concat()
}

fn text_types() -> Vec<DataType> {
    let coded = Dictionary(Int32.into(), Utf8.into());
    vec![Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView, coded]
}

/// Rises with `number`. Some are short, and the long ones differ only in their middles or ends.
fn text(number: i64) -> String {
    match number {
        ..4 => "a".repeat(number as usize),
        4..12 => format!("b{number:02}, with a long end"),
        _ => format!("c, with a long start {number}"),
    }
}

/// A slice, so that it starts within its buffers.
fn array(numbers: &[Option<i64>], data_type: &DataType) -> ArrayRef {
    let padded = [Some(1), None, Some(2)].into_iter().chain(numbers.iter().copied());
    let plain: ArrayRef = match text_types().contains(data_type) {
        true => Arc::new(StringArray::from_iter(padded.map(|number| number.map(text)))),
        false => Arc::new(Int64Array::from_iter(padded)),
    };
    cast(&plain, data_type).unwrap().slice(3, numbers.len())
}

fn numbers(rng: &mut Rng, len: usize) -> Vec<Option<i64>> {
    let null_share = [0.0, 0.01, 0.3][rng.usize(..3)];
    (0..len).map(|_| (rng.f32() >= null_share).then(|| rng.i64(0..20))).collect()
}

#[test]
fn values_and_bounds_of_every_type_are_tested_as_their_numbers_are() {
    let types = [numeric_types(), text_types()].concat();
    for seed in 0..1500 {
        let (rng, data_type) = (&mut Rng::with_seed(seed), &types[seed as usize % types.len()]);
        let (operator, number, len) = (OPERATORS[rng.usize(..6)], rng.i64(1..20), rng.usize(..200));
        let literal: Literal =
            if text_types().contains(data_type) { text(number).into() } else { number.into() };
        let (compared, or_null) = (Predicate::Compare(col("x"), operator, literal), rng.bool());
        let predicate =
            if or_null { Predicate::Or(vec![compared, col("x").is_null()]) } else { compared };
        let schema = Schema::new(vec![Field::new("x", data_type.clone(), true)]);
        let filter = Filter::bind(&predicate, &schema).unwrap();
        let Node::Term(term) = filter.root() else { panic!("{predicate} is one term") };

        let cells = numbers(rng, len);
        let values = array(&cells, data_type);
        let passes = |cell: &Option<i64>| cell.map_or(or_null, |x| operator.holds(x.cmp(&number)));
        let found = term.test_array(&values).unwrap();
        assert!(found.iter().eq(cells.iter().map(passes)), "seed {seed}: {predicate}");

        // Each row as a container of its own. Without a count of NaNs, floats prove less.
        let nulls = UInt64Array::from_iter_values(cells.iter().map(|cell| cell.is_none().into()));
        let rows = UInt64Array::from(vec![1; len]);
        let bounds = Bounds::from_arrays(&values, &values, Some(&nulls), Some(&rows)).unwrap();
        for (verdict, cell) in filter.prune(&[bounds]).unwrap().iter().zip(&cells) {
            let expected = if passes(cell) { Matches::EveryRow } else { Matches::NoRow };
            let is_open = data_type.is_floating() && verdict == Matches::SomeRows;
            assert!(verdict == expected || is_open, "seed {seed}: {predicate} on {cell:?}");
        }
    }
}

#[test]
fn like_on_an_array_agrees_with_like_on_each_value() {
    for seed in 0..1500 {
        let (rng, data_type) = (&mut Rng::with_seed(seed), &text_types()[seed as usize % 7]);
        let mut word = |alphabet: &[u8], most: usize| -> String {
            (0..rng.usize(..=most)).map(|_| *rng.choice(alphabet).unwrap() as char).collect()
        };
        let pattern = [word(b"a%", 2), word(b"abc", 5), word(b"ab_%", 3)].join("%");
        let longest = [4, 20, 400][seed as usize % 3];
        let strings = StringArray::from_iter_values((0..150).map(|_| word(b"abc", longest)));
        // Views keep their places in the buffer: in order, repeated, with gaps or scattered.
        let (mut rows, disorder) = (Vec::from_iter(0..150u64), [0, 5, 150][rng.usize(..3)]);
        (0..disorder).for_each(|_| rows[rng.usize(..150)] = rng.u64(..150));
        let stored = cast(&strings, data_type).unwrap();
        let values = take(&stored, &UInt64Array::from(rows.clone()), None).unwrap().slice(3, 140);

        let sql = format!("x {} '{pattern}'", ["like", "not like"][rng.usize(..2)]);
        let schema = Schema::new(vec![Field::new("x", data_type.clone(), true)]);
        let filter = Filter::bind(&sql.parse().unwrap(), &schema).unwrap();
        let Node::Term(term) = filter.root() else { continue };
        let passes = |&row: &u64| term.passes(Value::Bytes(strings.value(row as usize).as_bytes()));
        let found = term.test_array(&values).unwrap();
        assert!(found.iter().eq(rows[3..143].iter().map(passes)), "seed {seed}: {sql}");
    }
}

#[test]
fn two_arrays_compare_as_their_numbers_do() {
    let times = [Date32, Date64, Timestamp(TimeUnit::Second, None), Duration(TimeUnit::Second)];
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let time = vec![times[rng.usize(..times.len())].clone()];
        let types = &[numeric_types(), text_types(), time][rng.usize(..3)];
        let (operator, len) = (OPERATORS[rng.usize(..6)], rng.usize(..200));
        let [(a, left), (b, right)] = [(); 2].map(|()| {
            let cells = numbers(rng, len);
            let values = array(&cells, &types[rng.usize(..types.len())]);
            (cells, values)
        });
        let passes = |pair| matches!(pair, (Some::<i64>(a), Some(b)) if operator.holds(a.cmp(&b)));
        let found = operator.test_arrays(&left, &right).unwrap();
        assert!(
            found.iter().eq(a.into_iter().zip(b).map(passes)),
            "seed {seed}: {} {operator} {}",
            left.data_type(),
            right.data_type()
        );
    }
    let too_wide = |bits: u32| -> ArrayRef {
        Arc::new(Decimal128Array::from(vec![1 << bits]).with_data_type(Decimal128(18, 0)))
    };
    assert!(Lt.test_arrays(&too_wide(70), &too_wide(71)).unwrap().value(0));
    assert!(Eq.test_arrays(&array(&[None], &Int64), &array(&[], &Int64)).is_err());
}
