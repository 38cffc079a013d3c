//! The hybrid Julian and Gregorian calendar of Spark before 3.0 and of its `LEGACY` rebase mode.
//!
//! Such files store early dates as other day numbers than every other writer does. Decoded values
//! are rebased as Spark rebases them. Rebasing keeps early values early and leaves the others
//! alone, so a predicate with only modern literals can run on stored values and statistics.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_schema::{DataType, Field};
use parqtune_dataset::{Problem, as_decoded};
use parqtune_prune::{Term, Value};
use parqtune_semantics::SparkCalendar;
use parqtune_temporal::{
    GREGORIAN_START_DAY, NANOSECONDS_PER_DAY, NANOSECONDS_PER_SECOND, ZONE_RULES_START_DAY, Zone,
    format_nanoseconds, get_tick_nanoseconds, rebase_julian_day,
};
use parquet::file::metadata::FileMetaData;

use crate::temporal::{from_ticks, is_int96, to_ticks};

/// No zone's rebasing moves a timestamp this far across [`ZONE_RULES_START_DAY`].
const MARGIN_DAYS: i64 = 2;

const DAY: i128 = NANOSECONDS_PER_DAY as i128;

/// Which of a file's values are in the hybrid calendar.
#[derive(Debug, Default)]
pub(crate) struct LegacyCalendar {
    /// The calendar's keys, without the zone's name.
    keys: SparkCalendar<'static>,
    /// The writer's zone offset in seconds, if the zone is recorded and has only ever had one.
    offset: Option<i32>,
}

impl LegacyCalendar {
    pub fn from_metadata(file: &FileMetaData) -> Self {
        let SparkCalendar { datetime_key, int96_key, zone_name } =
            SparkCalendar::from_metadata(file);
        let offset =
            zone_name.and_then(Zone::from_name).and_then(|zone| zone.get_constant_offset());
        Self { keys: SparkCalendar { datetime_key, int96_key, zone_name: None }, offset }
    }

    /// Returns how the leaf `field` is rebased, or `None` if it is not.
    pub fn find_rebase(&self, field: &Field) -> Option<Rebase> {
        let key = self.keys.find_hybrid_key(field.data_type(), is_int96(field))?;
        let data_type = as_decoded(field.data_type());
        let is_date = matches!(data_type, DataType::Date32 | DataType::Date64);
        let offset = if is_date { Some(0) } else { self.offset };
        Some(Rebase { key, offset, tick: get_tick_nanoseconds(&data_type)?.into() })
    }
}

/// The rebasing of one leaf.
pub(crate) struct Rebase {
    key: &'static str,
    /// `None` if early values depend on zone rules that only Java has.
    offset: Option<i32>,
    /// The nanoseconds in a unit of the leaf's values.
    tick: i128,
}

impl Rebase {
    /// Returns the first value, in ticks, that rebasing leaves alone.
    fn get_modern_start(&self) -> i128 {
        let nanoseconds = match self.offset {
            Some(offset) => i128::from(GREGORIAN_START_DAY) * DAY - to_nanoseconds(offset),
            None => i128::from(ZONE_RULES_START_DAY) * DAY,
        };
        nanoseconds / self.tick
    }

    /// Returns whether `value` and all later values are the same in both calendars.
    pub fn is_modern(&self, value: Value) -> bool {
        to_integer(value).is_some_and(|ticks| ticks >= self.get_modern_start())
    }

    /// Returns whether `term` can give another result on a stored value than on the rebased one.
    pub fn affects(&self, term: &Term) -> bool {
        let margin_days = if self.offset.is_some() { 0 } else { MARGIN_DAYS };
        let limit = self.get_modern_start() + i128::from(margin_days) * DAY / self.tick;
        let edges = term.ranges().into_iter().flat_map(|range| [range.start, range.end]);
        edges.flatten().filter_map(to_integer).any(|edge| edge < limit)
    }

    fn rebase_value(&self, ticks: i128) -> Result<i128, Problem> {
        if ticks >= self.get_modern_start() {
            return Ok(ticks);
        }
        let Some(offset) = self.offset else {
            return Err(Problem::Refused(format!(
                "the metadata key {} marks Spark's hybrid Julian calendar, in which the stored \
                 timestamp {} (before 1900) depends on Java's legacy rules for the writer's time \
                 zone; rewrite the file with Spark's CORRECTED rebase mode",
                self.key,
                format_nanoseconds(ticks * self.tick, Some(&Zone::UTC))
            )));
        };
        let local_day = (ticks * self.tick + to_nanoseconds(offset)).div_euclid(DAY) as i64;
        Ok(ticks + i128::from(rebase_julian_day(local_day) - local_day) * DAY / self.tick)
    }

    /// Rebases dates, timestamps, or INT96 values as decimal nanoseconds.
    pub fn apply(&self, array: ArrayRef) -> Result<ArrayRef, Problem> {
        let modern_start = self.get_modern_start();
        if let Some(nanoseconds) = array.as_primitive_opt::<Decimal128Type>() {
            if nanoseconds.values().iter().all(|&value| value >= modern_start) {
                return Ok(array);
            }
            let rebased =
                nanoseconds.try_unary::<_, Decimal128Type, _>(|value| self.rebase_value(value))?;
            return Ok(Arc::new(rebased.with_data_type(array.data_type().clone())));
        }
        let ticks = to_ticks(&array)?;
        if ticks.values().iter().all(|&value| i128::from(value) >= modern_start) {
            return Ok(array);
        }
        // Far values move away from 1970, so the earliest can overflow.
        let rebased = ticks.try_unary::<_, Int64Type, Problem>(|value| {
            i64::try_from(self.rebase_value(value.into())?).map_err(|_| {
                Problem::Refused(format!(
                    "the value {value} overflows when rebased as {} requires",
                    self.key
                ))
            })
        })?;
        from_ticks(rebased, array.data_type())
    }
}

fn to_nanoseconds(seconds: i32) -> i128 {
    i128::from(seconds) * i128::from(NANOSECONDS_PER_SECOND)
}

fn to_integer(value: Value) -> Option<i128> {
    match value {
        Value::Int(ticks) => Some(ticks.into()),
        Value::Decimal(ticks) => ticks.to_i128(),
        _ => None,
    }
}
