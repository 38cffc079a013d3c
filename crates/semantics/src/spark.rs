//! Spark's keys: its own schema, which it prefers to the Parquet schema, and the keys that select
//! the calendar of old dates.

use std::collections::HashMap;

use arrow_schema::{DataType, TimeUnit};
use parqtune_dataset::{Footer, Stored};
use parqtune_prune::Value as StoredValue;
use parqtune_temporal::{GREGORIAN_START_DAY, ZONE_RULES_START_DAY};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::Type;
use serde_json::Value;

use crate::key_value::find_value;
use crate::schema_node::has_same_type;
use crate::{Conflict, FileSemantics};

pub(crate) const SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
const VERSION_KEY: &str = "org.apache.spark.version";
const LEGACY_DATETIME_KEY: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96_KEY: &str = "org.apache.spark.legacyINT96";
const TIME_ZONE_KEY: &str = "org.apache.spark.timeZone";

/// The keys that together select a calendar. They are all taken from one input.
pub(crate) const CALENDAR_KEYS: [&str; 4] =
    [VERSION_KEY, LEGACY_DATETIME_KEY, LEGACY_INT96_KEY, TIME_ZONE_KEY];

/// Which of a file's values Spark reads in its hybrid calendar, which is Julian before 1582-10-15.
#[derive(Clone, Copy, Debug, Default)]
pub struct SparkCalendar<'a> {
    /// The metadata key that says so of dates and of INT64 timestamps.
    pub datetime_key: Option<&'static str>,
    /// The same for INT96 timestamps.
    pub int96_key: Option<&'static str>,
    /// The writer's zone, whose offsets before 1900 such timestamps also depend on.
    pub zone_name: Option<&'a str>,
}

fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(|character: char| !character.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

impl<'a> SparkCalendar<'a> {
    /// Reads the keys as Spark's `DataSourceUtils.getRebaseSpec` does.
    pub fn from_metadata(file: &'a FileMetaData) -> Self {
        let find_text = |key: &str| {
            let pair = file.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
            Some(pair.value.as_deref().unwrap_or_default())
        };
        let version = find_text(VERSION_KEY).and_then(parse_version);
        let find_key = |legacy_key, first_proleptic_version| match version {
            _ if find_text(legacy_key).is_some() => Some(legacy_key),
            Some(version) if version < first_proleptic_version => Some(VERSION_KEY),
            _ => None,
        };
        Self {
            datetime_key: find_key(LEGACY_DATETIME_KEY, (3, 0)),
            int96_key: find_key(LEGACY_INT96_KEY, (3, 1)),
            zone_name: find_text(TIME_ZONE_KEY),
        }
    }

    /// Returns the key that puts a column's values in the hybrid calendar, if one does. Spark does
    /// not rebase local timestamps, and does not write nanoseconds.
    pub fn find_hybrid_key(self, data_type: &DataType, is_int96: bool) -> Option<&'static str> {
        use TimeUnit::{Microsecond, Millisecond};
        match data_type {
            _ if is_int96 => self.int96_key,
            DataType::Dictionary(_, value_type) => self.find_hybrid_key(value_type, false),
            DataType::Date32 | DataType::Date64 => self.datetime_key,
            DataType::Timestamp(Millisecond | Microsecond, Some(_)) => self.datetime_key,
            _ => None,
        }
    }

    pub(crate) fn is_hybrid(self) -> bool {
        self.datetime_key.or(self.int96_key).is_some()
    }
}

/// How Spark reads one kind of column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Calendar<'a> {
    ProlepticGregorian,
    Hybrid { zone_name: Option<&'a str> },
}

/// The two kinds of column whose calendars Spark selects separately.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TemporalKind {
    DateTime,
    Int96,
}

impl TemporalKind {
    const ALL: [Self; 2] = [Self::DateTime, Self::Int96];

    fn legacy_key(self) -> &'static str {
        match self {
            Self::DateTime => LEGACY_DATETIME_KEY,
            Self::Int96 => LEGACY_INT96_KEY,
        }
    }

    fn calendar(self, file: &FileSemantics) -> Calendar<'_> {
        let calendar = SparkCalendar::from_metadata(file.footer().metadata().file_metadata());
        let key = match self {
            Self::DateTime => calendar.datetime_key,
            Self::Int96 => calendar.int96_key,
        };
        match key {
            Some(_) => Calendar::Hybrid { zone_name: calendar.zone_name },
            None => Calendar::ProlepticGregorian,
        }
    }

    /// Whether `file` may hold a value of this kind on which the calendars disagree.
    fn may_have_old_values(self, file: &FileSemantics) -> bool {
        const MILLISECONDS_IN_DAY: i64 = 86_400_000;
        let footer = file.footer();
        footer.leaves().iter().any(|(leaf, data_type)| {
            if leaf.stored == Stored::Int96 || self == Self::Int96 {
                return leaf.stored == Stored::Int96 && self == Self::Int96 && file.has_rows();
            }
            let value_type = parqtune_dataset::as_decoded(data_type);
            let first_common_value = match value_type {
                DataType::Date32 => GREGORIAN_START_DAY,
                DataType::Date64 => GREGORIAN_START_DAY * MILLISECONDS_IN_DAY,
                DataType::Timestamp(TimeUnit::Millisecond, Some(_)) => {
                    ZONE_RULES_START_DAY * MILLISECONDS_IN_DAY
                }
                DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => {
                    ZONE_RULES_START_DAY * MILLISECONDS_IN_DAY * 1000
                }
                _ => return false,
            };
            footer.metadata().row_groups().iter().any(|row_group| {
                let statistics = leaf.summary(row_group);
                match statistics.min {
                    Some(StoredValue::Int(min)) => min < first_common_value,
                    _ => statistics.null_count != statistics.row_count,
                }
            })
        })
    }
}

/// Returns the file whose [`CALENDAR_KEYS`] give every input's values their own calendar.
pub(crate) fn choose_calendar_source<'a>(
    files: &[&'a FileSemantics],
) -> Result<&'a FileSemantics, Box<Conflict>> {
    let mut candidates: Vec<_> = files.to_vec();
    let mut constraint: Option<&FileSemantics> = None;
    for kind in TemporalKind::ALL {
        let first_calendar = kind.calendar(files[0]);
        if files.iter().all(|file| kind.calendar(file) == first_calendar) {
            continue;
        }
        for &file in files.iter().filter(|file| kind.may_have_old_values(file)) {
            candidates.retain(|candidate| kind.calendar(candidate) == kind.calendar(file));
            let earlier = *constraint.get_or_insert(file);
            if candidates.is_empty() {
                let legacy_key = kind.legacy_key();
                return Err(Conflict::new(
                    "the calendar of old dates and timestamps".into(),
                    [earlier.path(), file.path()],
                    format!(
                        "the keys {legacy_key:?}, {VERSION_KEY:?} and {TIME_ZONE_KEY:?} make Spark read them differently; rewrite the files of each calendar separately"
                    ),
                ));
            }
        }
    }
    // Where no value depends on it, prefer the usual calendar, and a file that Spark did not write.
    let preference = |file: &&FileSemantics| {
        let is_hybrid = TemporalKind::ALL.map(|k| k.calendar(file) != Calendar::ProlepticGregorian);
        (!file.has_rows(), is_hybrid, find_value(file.key_values(), VERSION_KEY).is_some())
    };
    Ok(candidates.into_iter().min_by_key(preference).expect("a conflict was reported otherwise"))
}

/// Whether Spark derives the same field from the Parquet schema alone.
fn is_inferable(description: &Value) -> bool {
    match description {
        Value::Object(members) => members.iter().all(|(name, value)| match &name[..] {
            "name" => true,
            "metadata" => value.as_object().is_none_or(serde_json::Map::is_empty),
            _ => is_inferable(value),
        }),
        Value::Array(fields) => fields.iter().all(is_inferable),
        Value::String(name) => {
            let extended_types = ["udt", "interval", "char", "varchar", "variant", "string "];
            !extended_types.iter().any(|prefix| name.starts_with(prefix))
        }
        _ => true,
    }
}

/// Marks everything in `description` as nullable, as Spark does when it reads a file.
fn make_nullable(description: &mut Value) {
    match description {
        Value::Object(members) => {
            for (name, value) in members {
                match &name[..] {
                    "nullable" | "containsNull" | "valueContainsNull" => *value = true.into(),
                    "metadata" => {}
                    _ => make_nullable(value),
                }
            }
        }
        Value::Array(fields) => fields.iter_mut().for_each(make_nullable),
        _ => {}
    }
}

/// Returns Spark's type for a column that it need not describe, if it is a plain one.
fn infer_type(data_type: &DataType) -> Option<String> {
    use DataType::*;
    let name = match parqtune_dataset::as_decoded(data_type) {
        Boolean => "boolean",
        Int8 => "byte",
        Int16 => "short",
        Int32 => "integer",
        Int64 => "long",
        Float32 => "float",
        Float64 => "double",
        Utf8View => "string",
        BinaryView => "binary",
        Date32 => "date",
        Decimal128(precision, scale) => return Some(format!("decimal({precision},{scale})")),
        _ => return None,
    };
    Some(name.into())
}

/// Merges the [`SCHEMA_KEY`] values of files that become one table with the schema of `output`.
///
/// Returns `None` if the inputs' values differ and Spark derives the same from the Parquet schema.
pub(crate) fn merge_spark_schema(
    declarations: &[(&FileSemantics, Option<Value>)],
    output: &Footer,
) -> Result<Option<Value>, Box<Conflict>> {
    let output_fields = output.metadata().file_metadata().schema().get_fields();
    let first = &declarations[0].1;
    if declarations.iter().all(|(file, value)| value == first && file.fields() == output_fields) {
        return Ok(first.clone());
    }
    let mut by_name = HashMap::<&str, Vec<(&FileSemantics, &Type, Option<Value>)>>::new();
    for (file, schema) in declarations {
        let descriptions = schema.as_ref().and_then(|schema| schema["fields"].as_array());
        let descriptions: HashMap<_, _> =
            descriptions.into_iter().flatten().map(|f| (f["name"].as_str(), f)).collect();
        for field in file.fields() {
            let mut description = descriptions.get(&Some(field.name())).copied().cloned();
            description.iter_mut().for_each(make_nullable);
            by_name.entry(field.name()).or_default().push((file, field, description));
        }
    }
    let mut merged = Vec::new();
    let mut extended_file = None;
    let mut undescribed = None;
    for (field, arrow_field) in output_fields.iter().zip(output.schema().fields()) {
        let Some(declared) = by_name.get(field.name()) else { continue };
        let extended = declared.iter().find(|(.., d)| d.as_ref().is_some_and(|d| !is_inferable(d)));
        if let Some((file, _, description)) = extended {
            if let Some((other, _, found)) = declared.iter().find(|other| other.2 != *description) {
                return Err(Conflict::between_values(
                    format!("Spark's type of {:?}", field.name()),
                    [file.path(), other.path()],
                    [description, found]
                        .map(|d| d.as_ref().map_or("not declared".into(), Value::to_string)),
                ));
            }
            extended_file = Some(file);
            merged.extend(description.clone());
            continue;
        }
        let mut exact = declared.iter().filter(|(_, stored, _)| has_same_type(stored, field));
        let description = exact.find_map(|(.., description)| description.clone()).or_else(|| {
            let data_type = infer_type(arrow_field.data_type())?;
            Some(serde_json::json!({
                "name": field.name(), "type": data_type, "nullable": true, "metadata": {},
            }))
        });
        match description {
            Some(description) => merged.push(description),
            None => undescribed = Some((field.name(), declared[0].0)),
        }
    }
    let is_in_every_file = declarations.iter().all(|(_, schema)| schema.is_some());
    match (extended_file, undescribed) {
        (Some(file), Some((name, other))) => Err(Conflict::new(
            format!("the metadata key {SCHEMA_KEY:?}"),
            [file.path(), other.path()],
            format!("the first needs it, and no input has Spark's type for the merged {name:?}"),
        )),
        (None, Some(_)) => Ok(None),
        (None, None) if !is_in_every_file => Ok(None),
        (_, None) => Ok(Some(serde_json::json!({ "type": "struct", "fields": merged }))),
    }
}
