//! Column names as people type them, and the fields that they mean.

use std::fmt;

use arrow_schema::{DataType, FieldRef, Fields, Schema};

use crate::PruneError;

/// The only words that are not read as a column name where one can stand.
pub(crate) const RESERVED_WORDS: [&str; 4] = ["null", "true", "false", "not"];

/// A column, or a field inside struct columns. `a.b` as one component is one name with a dot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ColumnName(pub Vec<String>);

impl From<&str> for ColumnName {
    fn from(name: &str) -> Self {
        Self(vec![name.to_owned()])
    }
}

impl<const N: usize> From<[&str; N]> for ColumnName {
    fn from(path: [&str; N]) -> Self {
        Self(path.map(str::to_owned).into())
    }
}

/// The name as SQL, quoted where it needs to be.
impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, name) in self.0.iter().enumerate() {
            let dot = if depth > 0 { "." } else { "" };
            let is_plain = name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c.is_alphanumeric() || c == '_')
                && !RESERVED_WORDS.iter().any(|word| word.eq_ignore_ascii_case(name));
            if is_plain {
                write!(f, "{dot}{name}")?;
            } else {
                write!(f, "{dot}\"{}\"", name.replace('"', "\"\""))?;
            }
        }
        Ok(())
    }
}

impl ColumnName {
    /// The index and the field at each level. Case is ignored where no name matches exactly.
    ///
    /// # Errors
    ///
    /// If no field has the name, with a suggestion, or if several do.
    pub fn resolve<'a>(
        &self,
        schema: &'a Schema,
    ) -> Result<Vec<(usize, &'a FieldRef)>, PruneError> {
        let mut path: Vec<(usize, &FieldRef)> = Vec::with_capacity(self.0.len());
        for name in &self.0 {
            let fields = match path.last().map(|(_, field)| field.data_type()) {
                None => schema.fields(),
                Some(DataType::Struct(fields)) => fields,
                Some(other) => {
                    return Err(self.unknown(format!("only structs have fields, not {other}")));
                }
            };
            let index = match self.only(fields, |field| field == name)? {
                Some(index) => index,
                None => self
                    .only(fields, |field| field.to_lowercase() == name.to_lowercase())?
                    .ok_or_else(|| self.unknown(self.advice(name, fields)))?,
            };
            path.push((index, &fields[index]));
        }
        if path.is_empty() {
            return Err(self.unknown("a name cannot be empty".into()));
        }
        Ok(path)
    }

    fn only(
        &self,
        fields: &Fields,
        fits: impl Fn(&str) -> bool,
    ) -> Result<Option<usize>, PruneError> {
        let mut fitting = (0..fields.len()).filter(|&index| fits(fields[index].name()));
        match (fitting.next(), fitting.next()) {
            (_, Some(_)) => Err(PruneError::AmbiguousColumn { name: self.to_string() }),
            (only, None) => Ok(only),
        }
    }

    fn unknown(&self, advice: String) -> PruneError {
        PruneError::UnknownColumn { name: self.to_string(), advice }
    }

    fn advice(&self, name: &str, fields: &Fields) -> String {
        const LISTED: usize = 12;
        let names = fields.iter().map(|field| field.name().as_str());
        let likeness = |field: &str| {
            let like =
                |typed: &str| strsim::jaro_winkler(&field.to_lowercase(), &typed.to_lowercase());
            like(name).max(like(&self.0.join(".")))
        };
        let nearest = names.clone().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        if let Some(nearest) = nearest.filter(|nearest| likeness(nearest) > 0.85) {
            return format!("did you mean {}?", Self::from(nearest));
        }
        let listed: Vec<_> = names.take(LISTED).map(|name| Self::from(name).to_string()).collect();
        let more = if fields.len() > LISTED { ", ..." } else { "" };
        format!("the columns are {}{more}", listed.join(", "))
    }
}
