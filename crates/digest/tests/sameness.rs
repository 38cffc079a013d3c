//! What must and must not change a digest.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use parqtune_digest::{Computed, Digest, Options, RowOrder, digest};

fn of(array: impl Array + 'static, options: &Options) -> Digest {
    digest([RecordBatch::try_from_iter([("x", Arc::new(array) as ArrayRef)]).unwrap()], options)
        .unwrap()
}

fn rows(array: impl Array + 'static) -> u128 {
    of(array, &Options::default()).table.rows
}

#[test]
fn representation_makes_no_difference() {
    use DataType::*;
    let texts: ArrayRef = Arc::new(StringArray::from(vec![
        Some("a"),
        None,
        Some(""),
        Some("a string of some length"),
    ]));
    let numbers: ArrayRef = Arc::new(Int16Array::from(vec![Some(-3), None, Some(0), Some(700)]));
    let times = cast(&numbers, &Timestamp(TimeUnit::Second, None)).unwrap();
    for (array, types) in [
        (texts, vec![LargeUtf8, Utf8View, Binary, Dictionary(Int8.into(), Utf8.into())]),
        (numbers, vec![Int64, Float32, Decimal128(20, 3), Decimal256(70, 30)]),
        (times, vec![Timestamp(TimeUnit::Nanosecond, None)]),
    ] {
        let plain = of(array.clone(), &Options::default());
        for data_type in types {
            let other = of(cast(&array, &data_type).unwrap(), &Options::default());
            assert_eq!(other.table, plain.table, "{data_type}");
            assert_ne!(other.representation, plain.representation, "{data_type}");
        }
    }
}

#[test]
fn values_that_only_look_alike_differ() {
    let lists = |items: [&[i32]; 2]| {
        ListArray::from_iter_primitive::<Int32Type, _, _>(
            items.map(|list| Some(list.iter().copied().map(Some))),
        )
    };
    let mut digests = vec![
        rows(StringArray::from(vec!["ab", "c"])),
        rows(StringArray::from(vec!["a", "bc"])),
        rows(StringArray::from(vec![""])),
        rows(StringArray::from(vec![None::<&str>])),
        rows(StringArray::from(vec!["0"])),
        rows(Int64Array::from(vec![0])),
        rows(Date32Array::from(vec![0])),
        rows(Float64Array::from(vec![-0.0])),
        rows(Float64Array::from(vec![0.3])),
        rows(Float64Array::from(vec![0.1 + 0.2])),
        rows(Int64Array::from(vec![1 << 53])),
        rows(Int64Array::from(vec![(1 << 53) + 1])),
        rows(
            Decimal128Array::from(vec![3 * 10i128.pow(29) + 1])
                .with_precision_and_scale(38, 30)
                .unwrap(),
        ),
        rows(lists([&[1, 2], &[]])),
        rows(lists([&[1], &[2]])),
    ];
    let count = digests.len();
    digests.sort_unstable();
    digests.dedup();
    assert_eq!(digests.len(), count);
}

#[test]
fn order_counts_only_if_asked_and_duplicates_always_do() {
    let unordered = Options { order: RowOrder::Ignored, ..Options::default() };
    let ignoring = |values: &[i32]| of(Int32Array::from(values.to_vec()), &unordered).table.rows;
    assert_eq!(ignoring(&[1, 2, 2]), ignoring(&[2, 1, 2]));
    assert_ne!(ignoring(&[1, 2, 2]), ignoring(&[1, 1, 2]));
    assert_ne!(ignoring(&[1, 2, 2]), ignoring(&[1]));
    assert_ne!(rows(Int32Array::from(vec![1, 2])), rows(Int32Array::from(vec![2, 1])));
}

#[test]
fn a_difference_is_traced_to_its_columns() {
    let options = Options { order: RowOrder::Ignored, ..Options::default() };
    let table = |b: [i32; 2]| {
        digest([record_batch!(("a", Int32, [1, 2]), ("b", Int32, [b[0], b[1]])).unwrap()], &options)
            .unwrap()
            .table
    };
    let (original, changed, swapped) = (table([3, 4]), table([3, 5]), table([4, 3]));
    assert_eq!(original.differing_columns(&changed), ["b"]);
    assert_ne!(original.rows, swapped.rows);
    assert!(original.differing_columns(&swapped).is_empty());
}

#[test]
fn computed_floats_count_to_twelve_digits() {
    let options = Options { computed: vec![Computed::new("x")], ..Options::default() };
    let computed = |value: f64| of(Float64Array::from(vec![value]), &options);
    assert_eq!(computed(0.1 + 0.2).table, computed(0.3).table);
    let (below, above) = (computed(1.000_000_000_004_999), computed(1.000_000_000_005_001));
    assert_ne!(below.table, above.table);
    assert_eq!(below.difference(&above), None);
    assert_eq!(below.difference(&computed(1.000_000_000_1)).unwrap(), "columns that differ: \"x\"");
    assert!(computed(9.0).difference(&computed(9.000_000_000_08)).is_some());
    assert!(computed(f64::NAN).difference(&computed(0.0)).is_some());
    assert!(digest([record_batch!(("x", Utf8, ["a"])).unwrap()], &options).is_err());
}

#[test]
fn numbers_in_text_equal_their_values() {
    let options = Options { as_text: ["x".to_owned()].into(), ..Options::default() };
    let text = |values: Vec<&str>| of(StringArray::from(values), &options).table.rows;
    let floats = Float64Array::from(vec![1.5, 100.0, 0.1 + 0.2, 1e300, 1e16, f64::NAN, -0.0]);
    assert_eq!(
        text(vec![
            "1.50",
            "1e2",
            "0.30000000000000004",
            "1E+300",
            "10000000000000000",
            "nan",
            "-0.0"
        ]),
        rows(floats)
    );
    assert_eq!(text(vec!["00123"]), rows(StringArray::from(vec!["00123"])));
    assert_ne!(text(vec!["9007199254740993"]), text(vec!["9007199254740992"]));
}

#[test]
fn a_column_as_text_equals_the_typed_column_that_it_spells() {
    use DataType::*;
    let options = Options { as_text: ["x".to_owned()].into(), ..Options::default() };
    let text = |value: &str| of(StringArray::from(vec![value]), &options).table.rows;
    for (value, data_type) in [
        ("0.1", Float32),
        ("18446744073709551615", UInt64),
        ("True", Boolean),
        ("2024-02-29", Date32),
        ("2024-02-29", Timestamp(TimeUnit::Microsecond, None)),
        ("2024-02-29 10:00:00.5+02:00", Timestamp(TimeUnit::Millisecond, Some("+00:00".into()))),
        ("23:59:01.25", Time64(TimeUnit::Microsecond)),
        ("2024-02-29", Date64),
        ("123", Dictionary(Int8.into(), Utf8View.into())),
    ] {
        let typed = cast(&StringArray::from(vec![value]), &data_type).unwrap();
        assert_eq!(typed.null_count(), 0);
        assert_eq!(of(typed, &options).table.rows, text(value), "{data_type}");
    }
    assert_eq!(text(""), rows(NullArray::new(1)));
    for value in ["+4420", "0000-00-00", "2024-01-01 10:00:00 login ok", "10:00:00 sharp"] {
        assert_eq!(text(value), rows(StringArray::from(vec![value])), "{value}");
    }
}
