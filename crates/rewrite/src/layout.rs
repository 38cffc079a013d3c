//! How rows are laid out in a file, and `layout.toml`, which stores that.

use std::fmt;
use std::num::NonZero;
use std::str::FromStr;

use parqtune_pages::Compression;
use parqtune_prune::ColumnName;
use parqtune_sort::{Direction, KeyOrder, NullPlacement};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{Result, RewriteError};

/// The version of `layout.toml` that is written, and the latest that is read.
const VERSION: i64 = 1;

/// The order of rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Order {
    /// As in the inputs.
    #[default]
    Unchanged,
    /// By these keys. Equal rows keep their order.
    Sorted(Vec<(ColumnName, KeyOrder)>),
    /// Along the curve that interleaves the ranks of these columns.
    ZOrder(Vec<ColumnName>),
}

/// Parses sort keys, such as `day, price desc nulls first`.
impl FromStr for Order {
    type Err = RewriteError;

    fn from_str(keys: &str) -> Result<Self> {
        Ok(Self::Sorted(ColumnName::parse_sort_keys(keys)?))
    }
}

impl Order {
    /// Each key as SQL.
    pub fn keys(&self) -> Vec<String> {
        let key = |(name, order): &(ColumnName, KeyOrder)| {
            let direction = if order.direction == Direction::Descending { " desc" } else { "" };
            let nulls = if order.nulls == NullPlacement::First { " nulls first" } else { "" };
            format!("{name}{direction}{nulls}")
        };
        match self {
            Self::Unchanged => Vec::new(),
            Self::Sorted(keys) => keys.iter().map(key).collect(),
            Self::ZOrder(names) => names.iter().map(ToString::to_string).collect(),
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unchanged => f.write_str("order unchanged"),
            Self::Sorted(_) => write!(f, "sort by {}", self.keys().join(", ")),
            Self::ZOrder(_) => write!(f, "Z-order by {}", self.keys().join(", ")),
        }
    }
}

/// How rows are laid out in a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The order of rows.
    pub order: Order,
    /// By default 262,144, or fewer if rows are wide, memory is short or files are small.
    pub row_group_rows: Option<NonZero<usize>>,
    /// By default 16,384. A page also ends once it holds 1 MiB.
    pub page_rows: Option<NonZero<usize>>,
    /// For every column. By default each keeps its codec.
    pub compression: Option<Compression>,
    /// The columns that get bloom filters, besides those that have them.
    pub bloom: Vec<ColumnName>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Stored {
    version: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sort: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    zorder: Vec<String>,
    row_group_rows: Option<NonZero<usize>>,
    page_rows: Option<NonZero<usize>>,
    compression: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bloom: Vec<String>,
}

impl Layout {
    /// Reads the text of a `layout.toml`.
    ///
    /// # Errors
    ///
    /// If it is not TOML, is of a later version, or has an unknown or impossible setting.
    pub fn from_toml(text: &str) -> Result<Self> {
        let malformed = |error: toml::de::Error| {
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map(|before| before.split('\n').count());
            let place = line.map(|line| format!("line {line}: ")).unwrap_or_default();
            RewriteError::Refused(format!("{place}{}", error.message().trim()))
        };
        match text.parse::<toml::Table>().map_err(malformed)?.get("version") {
            Some(toml::Value::Integer(VERSION)) => {}
            Some(toml::Value::Integer(later)) if *later > VERSION => {
                refuse!("it has version {later}, which needs a later parqtune")
            }
            _ => refuse!("it needs the line `version = {VERSION}`"),
        }
        let stored: Stored = toml::from_str(text).map_err(malformed)?;
        let names = |list: &[String]| match list {
            [] => Ok(Vec::new()),
            _ => ColumnName::parse_list(&list.join(", ")),
        };
        Ok(Self {
            order: match (&stored.sort[..], &stored.zorder[..]) {
                ([], []) => Order::Unchanged,
                (keys, []) => keys.join(", ").parse()?,
                ([], columns) => Order::ZOrder(names(columns)?),
                _ => refuse!("it has both `sort` and `zorder`; keep one"),
            },
            row_group_rows: stored.row_group_rows,
            page_rows: stored.page_rows,
            compression: stored
                .compression
                .map(|text| text.parse())
                .transpose()
                .map_err(RewriteError::Refused)?,
            bloom: names(&stored.bloom)?,
        })
    }

    /// The text of a `layout.toml`.
    pub fn to_toml(&self) -> String {
        let mut stored = Stored {
            version: VERSION,
            row_group_rows: self.row_group_rows,
            page_rows: self.page_rows,
            compression: self.compression.map(|compression| compression.to_string()),
            bloom: self.bloom.iter().map(ToString::to_string).collect(),
            ..Stored::default()
        };
        match self.order {
            Order::ZOrder(_) => stored.zorder = self.order.keys(),
            _ => stored.sort = self.order.keys(),
        }
        let settings = toml::to_string(&stored).expect("a layout has only numbers and text");
        format!("# Apply it with: parqtune rewrite PATH -o OUT --layout THIS_FILE\n{settings}")
    }
}
