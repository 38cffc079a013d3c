use arrow_array::{Date32Array, Decimal128Array, StringViewArray, UInt64Array};
use arrow_buffer::i256;
use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, Schema, TimeUnit};
use parqtune_prune::Matches::{self, EveryRow, NoRow, SomeRows};
use parqtune_prune::Value::{Bytes, Decimal, Float, Int, UInt};
use parqtune_prune::{Bounds, Filter, PruneError, Summary, Value, col};

fn bind(data_type: &DataType, sql: &str) -> Result<Filter, PruneError> {
    let fields = [("x", data_type.clone()), ("Price", Int32), ("a.b", Int32)];
    Filter::bind(
        &sql.parse()?,
        &Schema::new(fields.map(|(name, of)| Field::new(name, of, true)).to_vec()),
    )
}

fn verdict(data_type: &DataType, sql: &str, summary: Summary) -> Matches {
    bind(data_type, sql).unwrap().prune(&[Bounds::new(data_type, [summary])]).unwrap().get(0)
}

fn between<'a>(min: Value<'a>, max: Value<'a>) -> Summary<'a> {
    Summary {
        min: Some(min),
        max: Some(max),
        row_count: Some(9),
        null_count: Some(0),
        nan_count: Some(0),
    }
}

/// Checks which conditions pass a container that holds only `value`.
fn check(data_type: DataType, value: Value, passing: &[&str], failing: &[&str]) {
    for (conditions, expected) in [(passing, EveryRow), (failing, NoRow)] {
        for sql in conditions {
            assert_eq!(
                verdict(&data_type, sql, between(value, value)),
                expected,
                "{sql} on {value:?}"
            );
        }
    }
}

#[test]
fn numbers_bind_without_rounding() {
    check(
        Int8,
        Int(1),
        &["x < 1.5", "x > 0.5", "x = 1.0", "x = 10e-1", "x < 1e99", "x <> 1.5", "2 > x"],
        &["x = 1.5", "x > 300"],
    );
    check(
        Int8,
        Int(-1),
        &["x > -1.5", "x < -0.5", "x > -1e999", "x = '-1'"],
        &["x <= -1.5", "x >= -0.001"],
    );
    check(
        Int64,
        Int((1 << 53) + 1),
        &["x = 9007199254740993", "x > 9007199254740992.5"],
        &["x = 9007199254740992"],
    );
    check(Int64, Int(i64::MIN), &["x = -9223372036854775808"], &["x < -9223372036854775808"]);
    check(
        UInt64,
        UInt(u64::MAX),
        &["x > 9223372036854775807", "x > -1", "x = 18446744073709551615"],
        &["x < 1.5"],
    );
    check(
        Decimal128(9, 2),
        Int(105),
        &["x = 1.05", "x > 1.049", "x > 1"],
        &["x = 1.051", "x = 105"],
    );
    check(
        Decimal256(50, 5),
        Decimal(i256::from(-250_000)),
        &["x = -2.5", "x < -2.499999", "x > -1e90"],
        &["x > -2.5"],
    );
    check(
        Boolean,
        Int(1),
        &["x", "x = true", "x is not false", "x <> 0"],
        &["not x", "x is false"],
    );
}

#[test]
fn floats_bind_to_their_own_width() {
    check(Float32, Float(0.1f32.into()), &["x = 0.1"], &["x > 0.1"]);
    check(Float64, Float(-0.0), &["x = 0", "x >= 0.0", "x < 'nan'"], &["x < 0"]);
    check(Float32, Float(f64::INFINITY), &["x > 1e40", "x = 'inf'"], &["x = 1e40"]);
    check(Float32, Float(f64::NEG_INFINITY), &["x < -1e40", "x = '-inf'"], &["x = -1e40"]);
}

#[test]
fn times_are_read_as_people_type_them() {
    let noon = 1_706_702_400;
    let same = [
        "x = '2024-01-31 12:00:00'",
        "x = timestamp '2024-01-31T12:00'",
        "x = '2024-01-31T14:00:00+02:00'",
    ];
    check(
        Timestamp(TimeUnit::Second, None),
        Int(noon),
        &same,
        &["x = '2024-01-31 12:00:00.5'", "x = '2024-01-31'"],
    );
    let days =
        ["cast(x as date) = '2024-02-01'", "x::date > date '2024-01-31'", "x = '2024-02-01 01:00'"];
    check(
        Timestamp(TimeUnit::Millisecond, Some("+13:00".into())),
        Int(noon * 1000),
        &days,
        &["x::date <= '2024-01-31'"],
    );
    check(
        Timestamp(TimeUnit::Nanosecond, None),
        Int(0),
        &["x < '9999-01-01'", "x > '0001-01-01'"],
        &[],
    );
    check(
        Date32,
        Int(-1),
        &["x = date '1969-12-31'", "x < '1969-12-31 00:00:01'"],
        &["x = '1969-12-31 12:00:00'"],
    );
    check(
        Time64(TimeUnit::Nanosecond),
        Int(1 << 32),
        &["x = '00:00:04.294967296'"],
        &["x = '00:00:00'"],
    );
}

#[test]
fn like_prunes_by_its_prefix() {
    let passing = ["x like 'a_b'", "x like 'a!_%' escape '!'", "x like '%'", "x not like 'b%z'"];
    check(Utf8, Bytes(b"a_b"), &passing[1..], &["x like 'b%z'", "x like 'a'", "x not like 'a%'"]);
    assert_eq!(verdict(&Utf8, passing[0], between(Bytes(b"a_b"), Bytes(b"a_b"))), SomeRows);
    assert_eq!(verdict(&Utf8, "x like '%z'", between(Bytes(b"a"), Bytes(b"b"))), SomeRows);
    check(
        FixedSizeBinary(16),
        Bytes(&[0xab; 16]),
        &["x = 'abababab-abab-abab-abab-abababababab'"],
        &["x < X'ab'"],
    );
}

#[test]
fn what_is_missing_or_contradictory_keeps_the_container() {
    let sound = between(Int(1), Int(2));
    assert_eq!(verdict(&Int32, "x = 5", sound), NoRow);
    for doubtful in [
        Summary::UNKNOWN,
        between(Int(9), Int(7)),
        between(Bytes(b"1"), Bytes(b"2")),
        Summary { max: None, ..sound },
        Summary { null_count: Some(9), ..sound },
        Summary { null_count: Some(10), min: None, max: None, ..sound },
    ] {
        assert_eq!(verdict(&Int32, "x = 5", doubtful), SomeRows, "{doubtful:?}");
    }
    assert_eq!(verdict(&Int32, "x < 5", Summary { null_count: None, ..sound }), SomeRows);
    assert_eq!(verdict(&Int32, "x not in (7, null)", sound), NoRow);
    let threes = Summary { nan_count: None, ..between(Float(3.0), Float(3.0)) };
    assert_eq!(
        ["x > 10", "x <> 3", "x < 3"].map(|sql| verdict(&Float64, sql, threes)),
        [SomeRows, SomeRows, NoRow]
    );
    assert_eq!(
        verdict(&Float64, "x > 1 and x < 2", between(Float(f64::NAN), Float(0.0))),
        SomeRows
    );
}

#[test]
fn bounds_come_from_arrow_arrays() {
    let kept = |data_type: DataType, sql, bounds| {
        bind(&data_type, sql).unwrap().prune(&[bounds]).unwrap().kept()
    };
    let (nulls, rows) = (UInt64Array::from(vec![0, 0, 4]), UInt64Array::from(vec![4; 3]));
    let days = Date32Array::from(vec![Some(0), Some(1), None]);
    let bounds = Bounds::from_arrays(&days, &days, Some(&nulls), Some(&rows)).unwrap();
    assert!(kept(Date32, "x = '1970-01-02'", bounds).iter().eq([false, true, false]));
    let texts = StringViewArray::from(vec![Some("a"), Some("b"), None]);
    assert!(
        kept(Utf8, "x = 'a'", Bounds::from_arrays(&texts, &texts, None, None).unwrap())
            .iter()
            .eq([true, false, true])
    );
    let cents = Decimal128Array::from(vec![150, 250]).with_precision_and_scale(9, 2).unwrap();
    assert!(
        kept(Decimal128(9, 2), "x > 2", Bounds::from_arrays(&cents, &cents, None, None).unwrap())
            .iter()
            .eq([false, true])
    );
    assert!(Bounds::from_arrays(&days, &texts, None, None).is_err());
    assert!(
        bind(&Utf8, "x = 'a'").unwrap().prune(&[Bounds::new(&Int32, [Summary::UNKNOWN])]).is_err()
    );
}

#[test]
fn errors_name_the_cause() {
    for (sql, expected) in [
        ("prize > 1", "there is no column prize; did you mean Price?"),
        ("a.b = 1", "did you mean \"a.b\"?"),
        ("x = MAIL", "text needs single quotes"),
        ("x = 5", "put text in single quotes: '5'"),
        ("x = ‘a’", "typographic quote"),
        ("price > 2024-01-31", "a date needs quotes"),
        ("lower(x) = 'a'", "the function lower is not supported"),
        ("price = 'cheap'", "cannot compare column Price (Int32) with 'cheap': write a number"),
        ("price > 1 x", "Line: 1, Column: 11"),
        ("", "cannot parse"),
    ] {
        let message = bind(&Utf8, sql).unwrap_err().to_string();
        assert!(message.contains(expected), "{sql}: {message}");
    }
    assert!(bind(&Utf8, "WHERE PRICE > 1 AND \"a.b\" = 2;").is_ok());
}

#[test]
fn long_predicates_work_and_endless_ones_are_refused() {
    let ors =
        |count: i32| (0..count).map(|n| format!("x = {}", 3 * n)).collect::<Vec<_>>().join(" or ");
    check(Int32, Int(2997), &[&ors(3000)], &[&ors(999)]);
    check(Int32, Int(-77_777), &[&col("x").in_list(-100_000..0).to_string()], &[]);
    let sums = format!("x = 1{}", "+1".repeat(11_000));
    for endless in [
        ors(50_000),
        format!("{}x = 1{}", "(".repeat(999), ")".repeat(999)),
        format!("{sums} )"),
        sums,
    ] {
        assert!(bind(&Int32, &endless).is_err());
    }
    let deep = (0..200).fold(col("x").eq(1), |inner, _| !inner.and(col("x").eq(2)));
    assert!(matches!(Filter::bind(&deep, &Schema::empty()), Err(PruneError::TooLarge { .. })));
}
