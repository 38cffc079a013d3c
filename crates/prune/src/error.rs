//! Why a predicate cannot be used.

use arrow_schema::DataType;

/// Why a predicate cannot be parsed, bound or evaluated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum PruneError {
    #[error("cannot parse the SQL: {reason}")]
    Syntax { reason: String },
    #[error("{what} is not supported in a predicate")]
    Unsupported { what: String },
    #[error("there is no column {name}; {advice}")]
    UnknownColumn { name: String, advice: String },
    #[error("the name {name} fits more than one column; spell it in its exact case")]
    AmbiguousColumn { name: String },
    #[error("cannot compare column {column} ({data_type}) with {other}: {advice}")]
    Mismatch { column: String, data_type: DataType, other: String, advice: String },
    #[error("the predicate is too large: the limit is {limit}")]
    TooLarge { limit: String },
    #[error("the bounds do not fit the filter: {reason}")]
    WrongBounds { reason: String },
}

impl PruneError {
    pub(crate) fn unreadable(error: arrow_schema::ArrowError) -> Self {
        Self::WrongBounds { reason: error.to_string() }
    }
}
