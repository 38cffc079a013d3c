//! A predicate that is bound to a schema.

use arrow_schema::DataType;
use fearless_simd::Level;

use crate::domain::Domain;
use crate::edges::EdgeTable;
use crate::like::Pattern;
use crate::set::ValueSet;
use crate::{ColumnName, Comparison, Value};

/// A predicate that is bound to a schema, and ready to evaluate any number of times.
#[derive(Clone, Debug)]
pub struct Filter {
    pub(crate) columns: Vec<BoundColumn>,
    pub(crate) root: Node,
    pub(crate) level: Level,
}

/// A timestamp field with this key in its metadata has more range than 64 bits hold, as Parquet's
/// INT96 does. Its values and bounds are given as [`Value::Decimal`], in its unit.
pub const WIDE_TIMESTAMP_KEY: &str = "parqtune:wide-timestamp";

/// A column that a filter reads.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundColumn {
    /// The name as the schema spells it.
    pub name: ColumnName,
    /// The index of the field at each level of the schema.
    pub path: Vec<usize>,
    /// The type of its values and bounds.
    pub data_type: DataType,
    /// The type that its literals are read as, which differs only under [`WIDE_TIMESTAMP_KEY`] and
    /// [`Filter::bind_within`].
    pub written_as: DataType,
}

/// A bound condition. Negation has been pushed into the leaves, so each node is only ever asked
/// whether it is true, and SQL's null counts as not true. Columns are indexes into
/// [`Filter::columns`].
#[derive(Clone, Debug)]
pub enum Node {
    /// Every row passes, or none does.
    Constant(bool),
    /// The conditions on one column.
    Term(Term),
    /// Two columns compare in this way.
    Columns(usize, Comparison, usize),
    /// All of these are true.
    And(Vec<Node>),
    /// Any of these is true.
    Or(Vec<Node>),
}

/// The values of one column that pass.
#[derive(Clone, Debug)]
pub struct Term {
    pub(crate) column: usize,
    pub(crate) domain: Domain,
    pub(crate) values: Values,
    pub(crate) null_passes: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Values {
    Keys(ValueSet<u64>, EdgeTable),
    Bytes(ValueSet<Vec<u8>>),
    /// The values that match, or with `negated` the others. All matches lie in `prefixed`.
    Like {
        prefixed: ValueSet<Vec<u8>>,
        pattern: Pattern,
        negated: bool,
    },
}

/// The values from `start` up to, but not including, `end`. `None` leaves that side open.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the type's comment covers both")]
pub struct ValueRange<'a> {
    pub start: Option<Value<'a>>,
    pub end: Option<Value<'a>>,
}

impl Values {
    pub fn keys(set: ValueSet<u64>) -> Self {
        let table = EdgeTable::new(&set.edges);
        Self::Keys(set, table)
    }
}

impl Term {
    /// The column, as an index into [`Filter::columns`].
    pub fn column(&self) -> usize {
        self.column
    }

    /// Whether a null passes.
    pub fn null_passes(&self) -> bool {
        self.null_passes
    }

    /// Ascending ranges outside which no value passes. Every value inside them does, except under
    /// a LIKE that is more than a prefix.
    pub fn ranges(&self) -> Vec<ValueRange<'_>> {
        let (starts_inside, edges): (bool, Vec<_>) = match &self.values {
            Values::Keys(set, _) => (
                set.starts_inside,
                set.edges.iter().map(|&key| self.domain.value_of_key(key)).collect(),
            ),
            Values::Like { negated: true, .. } => (true, Vec::new()),
            Values::Bytes(set) | Values::Like { prefixed: set, .. } => (
                set.starts_inside,
                set.edges.iter().map(|bytes| self.domain.value_of_bytes(bytes)).collect(),
            ),
        };
        let ends: Vec<_> =
            starts_inside.then_some(None).into_iter().chain(edges.into_iter().map(Some)).collect();
        ends.chunks(2)
            .map(|ends| ValueRange { start: ends[0], end: ends.get(1).copied().flatten() })
            .collect()
    }

    /// The pattern that a value must match, for a LIKE that is more than a prefix.
    pub fn pattern(&self) -> Option<&Pattern> {
        match &self.values {
            Values::Like { pattern, negated: false, .. } => Some(pattern),
            _ => None,
        }
    }
}

impl Filter {
    /// The columns that the filter reads. [`prune`](Self::prune) takes their bounds in this order.
    pub fn columns(&self) -> &[BoundColumn] {
        &self.columns
    }

    /// The bound condition.
    pub fn root(&self) -> &Node {
        &self.root
    }

    /// Uses only the instructions that every machine of this architecture has.
    #[must_use]
    pub fn portable(self) -> Self {
        Self { level: Level::baseline(), ..self }
    }
}
