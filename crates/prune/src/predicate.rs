//! Predicates as they are written, before they meet a schema.

use std::fmt;

use crate::ColumnName;

/// A constant in a predicate. It is bound once, exactly, into its column's type.
///
/// - Against integers and decimals no digit is lost: `x < 1.5` is `x <= 1`, `x = 1.5` matches
///   nothing, and a number outside the type's range matches all or none of the non-null rows.
/// - Against floats a number becomes the nearest value of the column's width, so `x = 0.1` finds
///   the `f32` that was stored for 0.1. The texts `'NaN'` and `'inf'` are accepted.
/// - Dates, times and timestamps are text in ISO 8601, with `T` or a space. A timestamp with no
///   offset is read in the column's zone. One with an offset meets a zoneless column in UTC.
///   Midnight is the first instant of its day. Any other local time that the zone skips or repeats
///   needs an offset. `'infinity'` and `'-infinity'` are the values that DuckDB stores for them.
/// - A duration is ISO 8601 text, such as `'PT90S'`, or a number in the column's unit.
/// - A UUID may be given as its usual text.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// No comparison with it is true or false.
    Null,
    /// `TRUE` or `FALSE`.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// Any number, as its decimal text: `-1.50` or `2e10`.
    Number(String),
    /// A string, or the text of a value of the column's type.
    Text(String),
    /// `DATE '...'` or `TIMESTAMP '...'`: text that is known to mean a point in time.
    Instant(String),
    /// Raw bytes.
    Bytes(Vec<u8>),
}

macro_rules! literals {
    ($($from:ty),* => |$value:ident| $literal:expr) => {$(
        impl From<$from> for Literal {
            #[allow(clippy::useless_conversion, reason = "one body serves several types")]
            fn from($value: $from) -> Self {
                $literal
            }
        }
    )*};
}
literals!(bool => |value| Self::Bool(value));
literals!(i8, i16, i32, i64, i128, u8, u16, u32, u64 => |value| Self::Int(value.into()));
literals!(&str, String => |value| Self::Text(value.into()));
literals!(&[u8], Vec<u8> => |value| Self::Bytes(value.into()));
// The shortest text of a large whole float is not its exact value.
literals!(f64 => |value| Self::Number(if value.fract() == 0.0 { format!("{value:.0}") } else { value.to_string() }));

/// The literal as SQL.
impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Number(text) => f.write_str(text),
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Instant(text) => write!(f, "TIMESTAMP {}", Self::from(text.as_str())),
            Self::Bytes(bytes) => write!(f, "X'{}'", hex::encode(bytes)),
        }
    }
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the operators need no gloss")]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl Comparison {
    /// The operator that is true where this one is false.
    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }

    /// The operator for the same comparison with its sides swapped.
    #[must_use]
    pub fn swapped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            Self::Eq | Self::NotEq => self,
        }
    }

    /// Whether two values in this order pass.
    #[inline]
    pub fn holds(self, left_to_right: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => left_to_right.is_eq(),
            Self::NotEq => left_to_right.is_ne(),
            Self::Lt => left_to_right.is_lt(),
            Self::LtEq => left_to_right.is_le(),
            Self::Gt => left_to_right.is_gt(),
            Self::GtEq => left_to_right.is_ge(),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["=", "<>", "<", "<=", ">", ">="][*self as usize])
    }
}

/// The column side of a condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    /// The column.
    pub column: ColumnName,
    /// Whether a timestamp is cut to its date in the column's zone: `CAST(column AS DATE)`.
    pub as_date: bool,
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.as_date { write!(f, "CAST({} AS DATE)", self.column) } else { self.column.fmt(f) }
    }
}

/// A condition on rows. Build one from [`col`], or parse it from SQL with [`str::parse`].
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    /// `TRUE`, `FALSE` or, as `None`, `NULL`.
    Constant(Option<bool>),
    /// `column < literal`, and the like.
    Compare(Operand, Comparison, Literal),
    /// `column < column`, and the like.
    CompareColumns(ColumnName, Comparison, ColumnName),
    /// `column IN (literals)`.
    In(Operand, Vec<Literal>),
    /// `column IS NULL`.
    IsNull(ColumnName),
    /// `column LIKE pattern`, with the character that escapes `%` and `_`, if there is one.
    Like(ColumnName, String, Option<char>),
    /// All of these. True if there are none.
    And(Vec<Predicate>),
    /// Any of these. False if there are none.
    Or(Vec<Predicate>),
    /// The opposite, which is null where this is null.
    Not(Box<Predicate>),
}

/// Starts a condition on a column: `col("id").lt(5)`, or `col(["address", "zip"]).is_null()`.
pub fn col(name: impl Into<ColumnName>) -> Operand {
    Operand { column: name.into(), as_date: false }
}

macro_rules! comparisons {
    ($($method:ident $operator:ident $sql:literal,)*) => {$(
        #[doc = concat!("`column ", $sql, " value`")]
        pub fn $method(self, value: impl Into<Literal>) -> Predicate {
            Predicate::Compare(self, Comparison::$operator, value.into())
        }
    )*};
}

impl Operand {
    comparisons!(eq Eq "=", not_eq NotEq "<>", lt Lt "<", lt_eq LtEq "<=", gt Gt ">", gt_eq GtEq ">=",);

    /// `column BETWEEN low AND high`
    pub fn between(self, low: impl Into<Literal>, high: impl Into<Literal>) -> Predicate {
        self.clone().gt_eq(low).and(self.lt_eq(high))
    }

    /// `column IN (values)`
    pub fn in_list(self, values: impl IntoIterator<Item = impl Into<Literal>>) -> Predicate {
        Predicate::In(self, values.into_iter().map(Into::into).collect())
    }

    /// `column IS NULL`
    pub fn is_null(&self) -> Predicate {
        Predicate::IsNull(self.column.clone())
    }

    /// `column LIKE pattern`, with no escape character.
    pub fn like(self, pattern: impl Into<String>) -> Predicate {
        Predicate::Like(self.column, pattern.into(), None)
    }
}

impl Predicate {
    /// `self AND other`
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let mut all = if let Self::And(all) = self { all } else { vec![self] };
        all.push(other);
        Self::And(all)
    }

    /// `self OR other`
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let mut any = if let Self::Or(any) = self { any } else { vec![self] };
        any.push(other);
        Self::Or(any)
    }
}

impl std::ops::Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        if let Self::Not(inner) = self { *inner } else { Self::Not(Box::new(self)) }
    }
}

/// The predicate as SQL.
impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn joined<T: fmt::Display>(items: &[T], separator: &str) -> String {
            items.iter().map(T::to_string).collect::<Vec<_>>().join(separator)
        }
        match self {
            Self::Constant(value) => value.map_or(Literal::Null, Literal::Bool).fmt(f),
            Self::Compare(operand, operator, value) => write!(f, "{operand} {operator} {value}"),
            Self::CompareColumns(left, operator, right) => write!(f, "{left} {operator} {right}"),
            Self::In(operand, values) => write!(f, "{operand} IN ({})", joined(values, ", ")),
            Self::IsNull(column) => write!(f, "{column} IS NULL"),
            Self::Like(column, pattern, escape) => {
                write!(f, "{column} LIKE {}", Literal::from(pattern.as_str()))?;
                escape.map_or(Ok(()), |escape| {
                    write!(f, " ESCAPE {}", Literal::from(escape.to_string()))
                })
            }
            Self::And(all) if all.is_empty() => f.write_str("true"),
            Self::Or(any) if any.is_empty() => f.write_str("false"),
            Self::And(all) => write!(f, "({})", joined(all, " AND ")),
            Self::Or(any) => write!(f, "({})", joined(any, " OR ")),
            Self::Not(inner) => write!(f, "NOT ({inner})"),
        }
    }
}
