//! Pruning by walking an expression tree once for each row group, on boxed values.

use std::cmp::Ordering;

use arrow_buffer::i256;
use parqtune_prune::{Node, Summary, Term, Value};

enum Scalar {
    Number(i256),
    Float(f64),
    Bytes(Vec<u8>),
}

fn boxed(value: Value) -> Box<Scalar> {
    Box::new(match value {
        Value::Int(value) => Scalar::Number(value.into()),
        Value::UInt(value) => Scalar::Number(i256::from_i128(value.into())),
        Value::Decimal(value) => Scalar::Number(value),
        Value::Float(value) => Scalar::Float(value),
        Value::Bytes(bytes) => Scalar::Bytes(bytes.to_vec()),
    })
}

fn compare(left: &Scalar, right: &Scalar) -> Ordering {
    match (left, right) {
        (Scalar::Number(a), Scalar::Number(b)) => a.cmp(b),
        (Scalar::Float(a), Scalar::Float(b)) => {
            a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
        }
        (Scalar::Bytes(a), Scalar::Bytes(b)) => a.cmp(b),
        _ => unreachable!("a literal is bound to its column's type"),
    }
}

/// A condition on one row group's statistics, by column.
pub struct Tree(Expr);

enum Expr {
    Constant(bool),
    MaxAtLeast(usize, Box<Scalar>),
    MinBelow(usize, Box<Scalar>),
    MayHoldValue(usize),
    MayHoldNull(usize),
    MayHoldNan(usize),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

impl Tree {
    /// Takes the bound literals from `node`, so that only the evaluation differs from ours.
    pub fn new(node: &Node) -> Self {
        Self(Expr::of(node))
    }

    pub fn may_match(&self, row_group: &[Summary]) -> bool {
        self.0.holds(row_group)
    }
}

impl Expr {
    fn of(node: &Node) -> Self {
        match node {
            Node::Constant(passes) => Self::Constant(*passes),
            Node::Term(term) => Self::of_term(term),
            Node::Columns(left, _, right) => {
                Self::And(vec![Self::MayHoldValue(*left), Self::MayHoldValue(*right)])
            }
            Node::And(parts) => Self::And(parts.iter().map(Self::of).collect()),
            Node::Or(parts) => Self::Or(parts.iter().map(Self::of).collect()),
        }
    }

    fn of_term(term: &Term) -> Self {
        let (column, mut any) = (term.column(), Vec::new());
        for range in term.ranges() {
            if range.end.is_none() && matches!(range.start, Some(Value::Float(_))) {
                any.push(Self::MayHoldNan(column));
            }
            let above = range.start.map(|start| Self::MaxAtLeast(column, boxed(start)));
            let below = range.end.map(|end| Self::MinBelow(column, boxed(end)));
            any.push(Self::And(
                above.into_iter().chain(below).chain([Self::MayHoldValue(column)]).collect(),
            ));
        }
        any.extend(term.null_passes().then_some(Self::MayHoldNull(column)));
        Self::Or(any)
    }

    fn holds(&self, row_group: &[Summary]) -> bool {
        let is_all_null = |summary: &Summary| {
            summary.null_count.is_some() && summary.null_count == summary.row_count
        };
        match self {
            Self::Constant(passes) => *passes,
            Self::MaxAtLeast(column, start) => {
                std::hint::black_box(row_group[*column].max.map(boxed))
                    .is_none_or(|max| compare(&max, start).is_ge())
            }
            Self::MinBelow(column, end) => std::hint::black_box(row_group[*column].min.map(boxed))
                .is_none_or(|min| compare(&min, end).is_lt()),
            Self::MayHoldValue(column) => !is_all_null(&row_group[*column]),
            Self::MayHoldNull(column) => row_group[*column].null_count != Some(0),
            Self::MayHoldNan(column) => {
                row_group[*column].nan_count != Some(0) && !is_all_null(&row_group[*column])
            }
            Self::And(parts) => parts.iter().all(|part| part.holds(row_group)),
            Self::Or(parts) => parts.iter().any(|part| part.holds(row_group)),
        }
    }
}
