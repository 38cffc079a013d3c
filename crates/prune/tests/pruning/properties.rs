//! Values are small numbers that each column type spells in its own way, in the same order. So one
//! plain evaluation on the numbers is the oracle for all types.

use arrow_buffer::i256;
use arrow_schema::{DataType, Field, Schema};
use fastrand::Rng;
use parqtune_prune::{
    Bounds, Comparison, Filter, Literal, Matches, Predicate, Summary, Value, col,
};

/// Stands for NaN in a float column, and is the largest value in any other.
const TOP: i64 = 120;
const NAMES: [&str; 2] = ["a", "b"];

type Row = [Option<i64>; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Int,
    Unsigned,
    Float,
    WideDecimal,
    ShortText,
    LongText,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Int,
        Self::Unsigned,
        Self::Float,
        Self::WideDecimal,
        Self::ShortText,
        Self::LongText,
    ];

    fn data_type(self) -> DataType {
        match self {
            Self::Int => DataType::Int64,
            Self::Unsigned => DataType::UInt64,
            Self::Float => DataType::Float64,
            Self::WideDecimal => DataType::Decimal128(38, 0),
            Self::ShortText | Self::LongText => DataType::Utf8,
        }
    }

    fn text(self, number: i64) -> String {
        match self {
            Self::ShortText => format!("{:03}", number + 200),
            // Keys tie within each ten, so the whole strings must decide.
            _ => format!("https://{:02}/a/long/way/{}", (number + 200) / 10, (number + 200) % 10),
        }
    }

    fn value(self, number: i64, text: &str) -> Value<'_> {
        match self {
            Self::Int => Value::Int(number),
            Self::Unsigned => Value::UInt((1u64 << 63).wrapping_add_signed(number)),
            Self::Float => Value::Float(if number == 0 { -0.0 } else { number as f64 }),
            Self::WideDecimal => Value::Decimal(i256::from_i128(i128::from(number).pow(15))),
            Self::ShortText | Self::LongText => Value::Bytes(text.as_bytes()),
        }
    }

    fn literal(self, number: Option<i64>) -> Literal {
        let Some(number) = number else { return Literal::Null };
        match self {
            Self::Float if number == TOP => "NaN".into(),
            Self::Int | Self::Float => number.into(),
            Self::Unsigned => ((1 << 63) + i128::from(number)).into(),
            Self::WideDecimal => i128::from(number).pow(15).into(),
            Self::ShortText | Self::LongText => self.text(number).into(),
        }
    }
}

enum Condition {
    Compare(usize, Comparison, Option<i64>),
    In(usize, Vec<Option<i64>>),
    IsNull(usize),
    Not(Box<Condition>),
    And(Vec<Condition>),
    Or(Vec<Condition>),
}

fn number(rng: &mut Rng) -> i64 {
    if rng.u8(..30) == 0 { TOP } else { rng.i64(-TOP..TOP) }
}

impl Condition {
    fn generate(rng: &mut Rng, depth: u8, column_count: usize) -> Self {
        use Comparison::*;
        let column = rng.usize(..column_count);
        let parts = |rng: &mut Rng| {
            (0..rng.usize(1..4)).map(|_| Self::generate(rng, depth - 1, column_count)).collect()
        };
        let literal = |rng: &mut Rng| (rng.u8(..) > 3).then(|| number(rng));
        match rng.u8(..if depth == 0 { 6 } else { 12 }) {
            0..3 => {
                Self::Compare(column, [Eq, NotEq, Lt, LtEq, Gt, GtEq][rng.usize(..6)], literal(rng))
            }
            3..5 => {
                Self::In(column, (0..[1, 4, 9, 60][rng.usize(..4)]).map(|_| literal(rng)).collect())
            }
            5 => Self::IsNull(column),
            6..8 => Self::Not(Box::new(Self::generate(rng, depth - 1, column_count))),
            8..10 => Self::And(parts(rng)),
            _ => Self::Or(parts(rng)),
        }
    }

    fn predicate(&self, kind: Kind) -> Predicate {
        let all = |parts: &[Self]| parts.iter().map(|part| part.predicate(kind)).collect();
        match self {
            Self::Compare(column, operator, value) => {
                Predicate::Compare(col(NAMES[*column]), *operator, kind.literal(*value))
            }
            Self::In(column, values) => {
                col(NAMES[*column]).in_list(values.iter().map(|value| kind.literal(*value)))
            }
            Self::IsNull(column) => col(NAMES[*column]).is_null(),
            Self::Not(inner) => !inner.predicate(kind),
            Self::And(parts) => Predicate::And(all(parts)),
            Self::Or(parts) => Predicate::Or(all(parts)),
        }
    }

    /// SQL's three-valued logic.
    fn on(&self, row: Row) -> Option<bool> {
        fn any(mut results: impl Iterator<Item = Option<bool>> + Clone) -> Option<bool> {
            if results.clone().any(|result| result == Some(true)) {
                return Some(true);
            }
            results.all(|result| result.is_some()).then_some(false)
        }
        match self {
            Self::Compare(column, operator, value) => {
                Some(operator.holds(row[*column]?.cmp(&(*value)?)))
            }
            Self::In(column, values) => {
                any(values.iter().map(|value| Some(row[*column]? == (*value)?)))
            }
            Self::IsNull(column) => Some(row[*column].is_none()),
            Self::Not(inner) => inner.on(row).map(|result| !result),
            Self::And(parts) => any(parts.iter().map(|part| part.on(row).map(|r| !r))).map(|r| !r),
            Self::Or(parts) => any(parts.iter().map(|part| part.on(row))),
        }
    }
}

/// True statistics of `containers`, each fact withheld with the chance `forgetfulness`.
fn bounds(
    rng: &mut Rng,
    kind: Kind,
    containers: &[Vec<Row>],
    column: usize,
    forgetfulness: f32,
) -> Bounds {
    let texts: Vec<_> = (-TOP..=TOP).map(|number| kind.text(number)).collect();
    let summary = |rows: &Vec<Row>| {
        let cells = rows.iter().map(|row| row[column]);
        let is_nan = |number: &i64| kind == Kind::Float && *number == TOP;
        let values = cells.clone().flatten().filter(|number| !is_nan(number));
        let value = |number: i64| kind.value(number, &texts[(number + TOP) as usize]);
        let mut known = || rng.f32() >= forgetfulness;
        Summary {
            min: values.clone().min().map(value).filter(|_| known()),
            max: values.max().map(value).filter(|_| known()),
            row_count: known().then_some(rows.len() as u64),
            null_count: known().then_some(cells.clone().filter(Option::is_none).count() as u64),
            nan_count: known().then_some(cells.flatten().filter(is_nan).count() as u64),
        }
    };
    Bounds::new(&kind.data_type(), containers.iter().map(summary))
}

fn verdicts(
    rng: &mut Rng,
    kind: Kind,
    condition: &Condition,
    containers: &[Vec<Row>],
    forgetfulness: f32,
) -> Vec<Matches> {
    let schema = Schema::new(NAMES.map(|name| Field::new(name, kind.data_type(), true)).to_vec());
    // Through SQL text, which tests printing and parsing as well.
    let filter =
        Filter::bind(&condition.predicate(kind).to_string().parse().unwrap(), &schema).unwrap();
    let filter = if rng.bool() { filter.portable() } else { filter };
    let of_column = |column: &parqtune_prune::BoundColumn| {
        bounds(rng, kind, containers, column.path[0], forgetfulness)
    };
    let bounds: Vec<_> = filter.columns().iter().map(of_column).collect();
    filter.prune(&bounds).unwrap().iter().collect()
}

fn truth(condition: &Condition, rows: &[Row]) -> Matches {
    match rows.iter().filter(|&&row| condition.on(row) == Some(true)).count() {
        0 => Matches::NoRow,
        passing if passing == rows.len() => Matches::EveryRow,
        _ => Matches::SomeRows,
    }
}

#[test]
fn no_row_and_every_row_are_never_wrong() {
    for seed in 0..900 {
        let rng = &mut Rng::with_seed(seed);
        let (kind, condition) = (Kind::ALL[seed as usize % 6], Condition::generate(rng, 3, 2));
        let container_count = rng.usize(1..140);
        let mut container = |_| {
            let (centre, null_share) = (number(rng), [0.0, 0.0, 0.3, 1.0][rng.usize(..4)]);
            let mut cell = || (rng.f32() >= null_share).then(|| (centre + rng.i64(0..6)).min(TOP));
            (0..centre.rem_euclid(5)).map(|_| [cell(), cell()]).collect()
        };
        let containers: Vec<Vec<Row>> = (0..container_count).map(&mut container).collect();
        for (rows, verdict) in
            containers.iter().zip(verdicts(rng, kind, &condition, &containers, 0.15))
        {
            let is_right = verdict == Matches::SomeRows
                || rows.is_empty()
                || verdict == truth(&condition, rows);
            assert!(
                is_right,
                "seed {seed}: {verdict:?} for {rows:?} under {}",
                condition.predicate(kind)
            );
        }
    }
}

#[test]
fn one_column_with_full_statistics_is_pruned_as_far_as_possible() {
    for seed in 0..900 {
        let rng = &mut Rng::with_seed(seed);
        let (kind, condition) = (Kind::ALL[seed as usize % 6], Condition::generate(rng, 2, 1));
        // Only integers have no values between those that a container holds.
        let widest = if matches!(kind, Kind::Int | Kind::Unsigned) { 8 } else { 0 };
        let mut starts: Vec<_> = (0..rng.usize(1..300)).map(|_| number(rng)).collect();
        if rng.bool() {
            starts.sort_unstable();
        }
        let container = |start: i64| {
            let values = (start..=(start + rng.i64(0..=widest)).min(TOP)).map(Some);
            values.chain((rng.u8(..5) == 0).then_some(None)).map(|cell| [cell, None]).collect()
        };
        let containers: Vec<Vec<Row>> = starts.into_iter().map(container).collect();
        let expected: Vec<_> = containers.iter().map(|rows| truth(&condition, rows)).collect();
        let found = verdicts(rng, kind, &condition, &containers, 0.0);
        assert!(found == expected, "seed {seed}: {}", condition.predicate(kind));
    }
}
