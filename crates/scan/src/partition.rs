//! Conditions on what is constant within a file: a partition column, or a column that it lacks.

use arrow_array::StringArray;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parqtune_dataset::Problem;
use parqtune_prune::{ColumnName, Filter, Literal, Node, Predicate, PruneError};

/// What a column is in one file.
pub(crate) enum Presence<'a> {
    /// It is stored, under this name.
    Stored(ColumnName),
    /// All rows have this text, or are null.
    Constant(Option<&'a str>),
}

/// Why a condition cannot be decided for a file.
pub(crate) enum Undecidable {
    Predicate(PruneError),
    Folder(Problem),
}

impl From<PruneError> for Undecidable {
    fn from(error: PruneError) -> Self {
        Self::Predicate(error)
    }
}

/// `predicate` with each condition on a constant replaced by its result.
pub(crate) fn specialise<'a>(
    predicate: &Predicate,
    presence: &impl Fn(&ColumnName) -> Result<Presence<'a>, PruneError>,
) -> Result<Predicate, Undecidable> {
    let all = |parts: &[Predicate]| {
        parts.iter().map(|part| specialise(part, presence)).collect::<Result<_, _>>()
    };
    let mut leaf = match predicate {
        Predicate::And(parts) => return all(parts).map(Predicate::And),
        Predicate::Or(parts) => return all(parts).map(Predicate::Or),
        Predicate::Not(inner) => return Ok(!specialise(inner, presence)?),
        leaf => leaf.clone(),
    };
    let name = match &mut leaf {
        Predicate::Compare(operand, ..) | Predicate::In(operand, _) => &mut operand.column,
        Predicate::IsNull(name) | Predicate::Like(name, ..) => name,
        Predicate::CompareColumns(left, operator, right) => {
            return match (presence(left)?, presence(right)?) {
                (Presence::Stored(left), Presence::Stored(right)) => Ok(Predicate::CompareColumns(left, *operator, right)),
                (Presence::Constant(None), _) | (_, Presence::Constant(None)) => Ok(Predicate::Constant(None)),
                _ => Err(PruneError::Unsupported { what: format!("comparing a partition column with a column ({predicate}; text needs single quotes)") }.into()),
            };
        }
        _ => return Ok(leaf),
    };
    match presence(name)? {
        Presence::Stored(stored) => *name = stored,
        Presence::Constant(None) => {
            leaf = Predicate::Constant(matches!(leaf, Predicate::IsNull(_)).then_some(true))
        }
        Presence::Constant(Some(text)) => {
            let key = name.0.join(".");
            *name = key.as_str().into();
            leaf = Predicate::Constant(on_text(&leaf, &key, text)?);
        }
    }
    Ok(leaf)
}

/// Against a number or a date, a folder's text is read as one.
fn on_text(leaf: &Predicate, key: &str, text: &str) -> Result<Option<bool>, Undecidable> {
    let (as_date, literals) = match leaf {
        Predicate::Compare(operand, _, literal) => (operand.as_date, std::slice::from_ref(literal)),
        Predicate::In(operand, literals) => (operand.as_date, &literals[..]),
        _ => (false, &[][..]),
    };
    let instant = (DataType::Timestamp(TimeUnit::Microsecond, None), "a date");
    let typed = literals.iter().find_map(|literal| match literal {
        Literal::Int(_) | Literal::Number(_) => Some((DataType::Decimal256(76, 30), "a number")),
        Literal::Instant(_) => Some(instant.clone()),
        Literal::Bool(_) => Some((DataType::Boolean, "true or false")),
        _ => None,
    });
    let (data_type, what) =
        if as_date { instant } else { typed.unwrap_or((DataType::Utf8, "text")) };
    let (folder, strict) =
        (StringArray::from(vec![text]), CastOptions { safe: false, ..CastOptions::default() });
    // Only the parser of dates accepts 2024-1-5.
    let as_day = || {
        cast_with_options(
            &cast_with_options(&folder, &DataType::Date32, &strict)?,
            &data_type,
            &strict,
        )
    };
    let value = cast_with_options(&folder, &data_type, &strict)
        .or_else(|error| if data_type.is_temporal() { as_day() } else { Err(error) })
        .map_err(|_| {
            Undecidable::Folder(Problem::Refused(format!(
                "its partition {key}={text} is not {what}, which `{leaf}` needs"
            )))
        })?;
    let schema = Schema::new(vec![Field::new(key, data_type, true)]);
    let is_true = |predicate: &Predicate| match Filter::bind(predicate, &schema)?.root() {
        Node::Term(term) => Ok::<_, PruneError>(term.test_array(&value)?.value(0)),
        other => Ok(matches!(other, Node::Constant(true))),
    };
    Ok(if is_true(leaf)? { Some(true) } else { is_true(&!leaf.clone())?.then_some(false) })
}

/// Whether some row could give `predicate` the result `wanted`, judging only by its constants.
pub(crate) fn may_be(predicate: &Predicate, wanted: bool) -> bool {
    match (predicate, wanted) {
        (Predicate::Constant(value), _) => *value == Some(wanted),
        (Predicate::Not(inner), _) => may_be(inner, !wanted),
        (Predicate::And(parts), true) | (Predicate::Or(parts), false) => {
            parts.iter().all(|part| may_be(part, wanted))
        }
        (Predicate::And(parts) | Predicate::Or(parts), _) => {
            parts.iter().any(|part| may_be(part, wanted))
        }
        _ => true,
    }
}
