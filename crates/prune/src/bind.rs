//! Binds a predicate to a schema: resolves names, pushes negation down, and merges the conditions
//! on each column into one set of values.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use arrow_buffer::i256;
use arrow_schema::{DataType, Schema};
use fearless_simd::Level;
use parqtune_temporal::get_tick_nanoseconds;

use crate::cut::{self, Advice, Equal};
use crate::domain::{Domain, value_type};
use crate::filter::Values;
use crate::like::{Beyond, Pattern};
use crate::set::{Cut, Join, ValueSet};
use crate::temporal::{Partition, partition_values};
use crate::values::common_type;
use crate::{
    BoundColumn, ColumnName, Comparison, Filter, Literal, Node, Operand, Predicate, PruneError,
    Term, WIDE_TIMESTAMP_KEY,
};

/// Binding and evaluation recurse, so nesting is limited. Long AND, OR and IN lists are not.
const MAX_DEPTH: usize = 128;

impl Filter {
    /// Binds `predicate` to the columns of `schema`.
    ///
    /// # Errors
    ///
    /// If a column is unknown, a literal does not suit its column, or conditions are nested more
    /// than 128 deep.
    pub fn bind(predicate: &Predicate, schema: &Schema) -> Result<Self, PruneError> {
        Self::bind_within(predicate, schema, schema)
    }

    /// Like [`bind`](Self::bind), for one of the files whose common schema is `table`. Literals take
    /// the table's time zones, units of durations and widths of floats, so that they mean the same in
    /// every file.
    ///
    /// # Errors
    ///
    /// As [`bind`](Self::bind).
    pub fn bind_within(
        predicate: &Predicate,
        schema: &Schema,
        table: &Schema,
    ) -> Result<Self, PruneError> {
        let mut binder = Binder { schema, table, columns: Vec::new() };
        let root = binder.node(predicate, false, 0)?;
        Ok(Self { columns: binder.columns, root, level: Level::new() })
    }
}

struct Binder<'a> {
    schema: &'a Schema,
    table: &'a Schema,
    columns: Vec<BoundColumn>,
}

impl Binder<'_> {
    fn node(
        &mut self,
        predicate: &Predicate,
        negated: bool,
        depth: usize,
    ) -> Result<Node, PruneError> {
        if depth > MAX_DEPTH {
            return Err(PruneError::TooLarge { limit: format!("{MAX_DEPTH} levels of nesting") });
        }
        match predicate {
            Predicate::Constant(value) => Ok(Node::Constant(*value == Some(!negated))),
            Predicate::Not(inner) => self.node(inner, !negated, depth + 1),
            Predicate::And(parts) | Predicate::Or(parts) => {
                let join = if matches!(predicate, Predicate::And(_)) != negated {
                    Join::All
                } else {
                    Join::Any
                };
                let parts = parts.iter().map(|part| self.node(part, negated, depth + 1));
                Ok(joined(parts.collect::<Result<_, _>>()?, join))
            }
            Predicate::Compare(operand, operator, value) => {
                self.compare(operand, *operator, std::slice::from_ref(value), negated)
            }
            Predicate::In(operand, values) => {
                self.compare(operand, Comparison::Eq, values, negated)
            }
            Predicate::IsNull(name) => {
                let (column, domain) = self.column(name)?;
                if self.is_all_null(column) {
                    return Ok(Node::Constant(!negated));
                }
                let values = if domain.is_bytes() {
                    Values::Bytes(ValueSet { starts_inside: negated, edges: Vec::new() })
                } else {
                    Values::keys(ValueSet { starts_inside: negated, edges: Vec::new() })
                };
                Ok(Node::Term(Term { column, domain, values, null_passes: !negated }))
            }
            Predicate::Like(name, pattern, escape) => self.like(name, pattern, *escape, negated),
            Predicate::CompareColumns(left, operator, right) => self.compare_columns(
                left,
                if negated { operator.negated() } else { *operator },
                right,
            ),
        }
    }

    fn column(&mut self, name: &ColumnName) -> Result<(usize, Domain), PruneError> {
        let fields = name.resolve(self.schema)?;
        let path = fields.iter().map(|&(index, _)| index);
        let known =
            self.columns.iter().position(|column| path.clone().eq(column.path.iter().copied()));
        let index = known.unwrap_or_else(|| {
            let field = fields[fields.len() - 1].1;
            let own = value_type(field.data_type());
            let is_open =
                own.is_floating() || matches!(own, DataType::Timestamp(..) | DataType::Duration(_));
            let common = is_open.then(|| Some(name.resolve(self.table).ok()?.last()?.1)).flatten();
            let written_as = match (own, common.map(|field| value_type(field.data_type()))) {
                (DataType::Timestamp(unit, _), Some(DataType::Timestamp(_, zone))) => {
                    DataType::Timestamp(*unit, zone.clone())
                }
                (DataType::Duration(_), Some(common @ DataType::Duration(_))) => common.clone(),
                (_, Some(common)) if own.is_floating() && common.is_floating() => common.clone(),
                _ => own.clone(),
            };
            let is_wide = matches!(written_as, DataType::Timestamp(..))
                && field.metadata().contains_key(WIDE_TIMESTAMP_KEY);
            self.columns.push(BoundColumn {
                name: ColumnName(fields.iter().map(|(_, field)| field.name().clone()).collect()),
                path: path.collect(),
                data_type: if is_wide { DataType::Decimal128(38, 0) } else { own.clone() },
                written_as,
            });
            self.columns.len() - 1
        });
        Ok((index, Domain::of(&self.columns[index].data_type)))
    }

    fn is_all_null(&self, column: usize) -> bool {
        self.columns[column].data_type == DataType::Null
    }

    fn mismatch(
        &self,
        column: usize,
        other: impl ToString,
        advice: impl Into<Advice>,
    ) -> PruneError {
        let BoundColumn { name, written_as: data_type, .. } = &self.columns[column];
        let (column, data_type) = (name.to_string(), data_type.clone());
        PruneError::Mismatch { column, data_type, other: other.to_string(), advice: advice.into() }
    }

    /// `operand operator literal` for any of `literals`.
    fn compare(
        &mut self,
        operand: &Operand,
        operator: Comparison,
        literals: &[Literal],
        negated: bool,
    ) -> Result<Node, PruneError> {
        let (column, domain) = self.column(&operand.column)?;
        if self.is_all_null(column) {
            return Ok(Node::Constant(false));
        }
        let data_type = &self.columns[column].written_as;
        if operand.as_date
            && !matches!(data_type, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64)
        {
            return Err(PruneError::Unsupported {
                what: format!("a cast from {data_type} to DATE"),
            });
        }
        let known = literals.iter().filter(|literal| **literal != Literal::Null);
        let refuse = |literal: &Literal, advice| self.mismatch(column, literal, advice);
        let values = match domain {
            Domain::Opaque => {
                return Err(self.mismatch(column, "a value", "it can only be tested with IS NULL"));
            }
            _ if get_tick_nanoseconds(data_type).is_some() => {
                let bound_column = &self.columns[column];
                let partitions = known.map(|value| {
                    partition_values(value, bound_column, operand.as_date)
                        .map_err(|advice| refuse(value, advice))
                });
                if domain.is_bytes() {
                    let set = select_ranges(operator, partitions, cut::cut_before_decimal)?;
                    Values::Bytes(set.complement_if(negated))
                } else {
                    let cut_before = cut::make_key_cutter(&bound_column.data_type);
                    let set = select_ranges(operator, partitions, cut_before)?;
                    Values::keys(set.complement_if(negated))
                }
            }
            _ if domain.is_bytes() => {
                let equal = known
                    .map(|value| cut::among_bytes(value, data_type).map_err(|e| refuse(value, e)));
                Values::Bytes(passing(operator, equal)?.complement_if(negated))
            }
            _ => {
                let bind = |value| cut::among_keys(value, data_type).map_err(|e| refuse(value, e));
                Values::keys(passing(operator, known.map(bind))?.complement_if(negated))
            }
        };
        // A comparison with null is never false, so its negation is never true.
        if negated && literals.contains(&Literal::Null) {
            return Ok(Node::Constant(false));
        }
        Ok(Node::Term(Term { column, domain, values, null_passes: false }))
    }

    fn like(
        &mut self,
        name: &ColumnName,
        text: &str,
        escape: Option<char>,
        negated: bool,
    ) -> Result<Node, PruneError> {
        let (column, domain) = self.column(name)?;
        if self.is_all_null(column) {
            return Ok(Node::Constant(false));
        }
        if domain != Domain::Bytes {
            return Err(self.mismatch(column, Literal::from(text), "LIKE needs a string column"));
        }
        let pattern = Pattern::parse(text, escape, self.columns[column].data_type.is_string())?;
        let (prefix, beyond) = pattern.prefix();
        let mut range = cut::starting_with(prefix);
        if beyond == Beyond::Nothing {
            range.1 = Cut::Before([prefix, &[0]].concat());
        }
        let prefixed = ValueSet::of_ranges(vec![range]);
        let values = match beyond {
            Beyond::More => Values::Like { prefixed, pattern, negated },
            _ => Values::Bytes(prefixed.complement_if(negated)),
        };
        Ok(Node::Term(Term { column, domain, values, null_passes: false }))
    }

    fn compare_columns(
        &mut self,
        left: &ColumnName,
        operator: Comparison,
        right: &ColumnName,
    ) -> Result<Node, PruneError> {
        let (left, _) = self.column(left)?;
        let (right, _) = self.column(right).map_err(|error| match error {
            PruneError::UnknownColumn { name, advice } => PruneError::UnknownColumn {
                name,
                advice: format!("text needs single quotes, and {advice}"),
            },
            other => other,
        })?;
        if self.is_all_null(left) || self.is_all_null(right) {
            return Ok(Node::Constant(false));
        }
        let [a, b] = [left, right].map(|column| &self.columns[column]);
        if common_type(&a.written_as, &b.written_as).is_none() {
            let other = format!("column {} ({})", b.name, b.written_as);
            return Err(self.mismatch(left, other, "the types have no common order"));
        }
        Ok(Node::Columns(left, operator, right))
    }
}

fn passing<T: Ord>(
    operator: Comparison,
    literals: impl Iterator<Item = Result<Equal<T>, PruneError>>,
) -> Result<ValueSet<T>, PruneError> {
    let mut ranges = Vec::with_capacity(literals.size_hint().1.unwrap_or(0));
    for equal in literals {
        let (at, after) = equal?;
        match operator {
            Comparison::Eq => ranges.push((at, after)),
            Comparison::NotEq => ranges.extend([(Cut::Start, at), (after, Cut::End)]),
            Comparison::Lt => ranges.push((Cut::Start, at)),
            Comparison::LtEq => ranges.push((Cut::Start, after)),
            Comparison::Gt => ranges.push((after, Cut::End)),
            Comparison::GtEq => ranges.push((at, Cut::End)),
        }
    }
    Ok(ValueSet::of_ranges(ranges))
}

/// Returns the values in those ranges of any partition whose ordering satisfies `operator`.
fn select_ranges<T: Ord>(
    operator: Comparison,
    partitions: impl Iterator<Item = Result<Partition, PruneError>>,
    cut_before: impl Fn(i256) -> Cut<T>,
) -> Result<ValueSet<T>, PruneError> {
    let mut ranges = Vec::new();
    for partition in partitions {
        let mut start = Cut::Start;
        let mut ordering = Ordering::Less;
        for (next_start, next_ordering) in partition? {
            if operator.holds(ordering) {
                ranges.push((start, cut_before(next_start)));
            }
            start = cut_before(next_start);
            ordering = next_ordering;
        }
        if operator.holds(ordering) {
            ranges.push((start, Cut::End));
        }
    }
    Ok(ValueSet::of_ranges(ranges))
}

/// Joins `parts`, with constants folded and one term left for each column.
fn joined(parts: Vec<Node>, join: Join) -> Node {
    let neutral = join == Join::All;
    let mut by_column: BTreeMap<usize, Vec<Term>> = BTreeMap::new();
    let mut others = Vec::new();
    let mut pending = parts;
    while let Some(part) = pending.pop() {
        match (part, join) {
            (Node::Constant(value), _) if value == neutral => {}
            (decided @ Node::Constant(_), _) => return decided,
            (Node::And(parts), Join::All) | (Node::Or(parts), Join::Any) => pending.extend(parts),
            (Node::Term(term), _) if !matches!(term.values, Values::Like { .. }) => {
                by_column.entry(term.column).or_default().push(term);
            }
            (other, _) => others.push(other),
        }
    }
    let terms = by_column.into_values().map(|terms| Node::Term(merged(terms, join)));
    let mut parts: Vec<_> = terms.chain(others.into_iter().rev()).collect();
    match (parts.len(), join) {
        (0, _) => Node::Constant(neutral),
        (1, _) => parts.remove(0),
        (_, Join::All) => Node::And(parts),
        (_, Join::Any) => Node::Or(parts),
    }
}

fn merged(mut terms: Vec<Term>, join: Join) -> Term {
    if terms.len() == 1 {
        return terms.remove(0);
    }
    let (column, domain) = (terms[0].column, terms[0].domain);
    let null_passes = match join {
        Join::All => terms.iter().all(Term::null_passes),
        Join::Any => terms.iter().any(Term::null_passes),
    };
    let (mut keys, mut bytes) = (Vec::new(), Vec::new());
    for term in terms {
        match term.values {
            Values::Keys(set, _) => keys.push(set),
            Values::Bytes(set) => bytes.push(set),
            Values::Like { .. } => unreachable!("patterns are not merged"),
        }
    }
    let values = if domain.is_bytes() {
        Values::Bytes(ValueSet::join(bytes.into_iter(), join))
    } else {
        Values::keys(ValueSet::join(keys.into_iter(), join))
    };
    Term { column, domain, values, null_passes }
}
