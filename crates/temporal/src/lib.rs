//! Dates, times and time zones over the whole range that Parquet can store, as text and back.
//!
//! ```
//! use parqtune_temporal::{Zone, parse_timestamp, write_timestamp};
//!
//! let zone = Zone::from_name("Asia/Tokyo").unwrap();
//! let mut text = Vec::new();
//! write_timestamp(1_704_110_400, 0, Some(&zone), &mut text);
//! assert_eq!(text, b"2024-01-01T21:00:00+09:00");
//!
//! let parsed = parse_timestamp("2024-01-01 21:00").unwrap();
//! assert_eq!(parsed.resolve(&zone), Ok(1_704_110_400_000_000_000));
//! ```
//!
//! Calendar libraries end at the year 9999 or 262143, and 64 bits reach much further. So the
//! calendar arithmetic is done here, in the proleptic Gregorian calendar with a year 0, and `jiff`
//! supplies the zone rules. Every parser reads what the writer of its type writes.

mod calendar;
mod format;
mod parse;
mod zone;

use arrow_schema::{DataType, TimeUnit};

pub use calendar::{GREGORIAN_START_DAY, ZONE_RULES_START_DAY, rebase_julian_day};
pub use format::{format_nanoseconds, write_date, write_duration, write_time, write_timestamp};
pub use parse::{
    LocalTimeError, ParsedTimestamp, parse_duration, parse_infinity, parse_time, parse_timestamp,
};
pub use zone::Zone;

/// The nanoseconds in a second.
pub const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// The seconds in a day. Timestamps do not count leap seconds.
pub const SECONDS_PER_DAY: i64 = 86_400;

/// The nanoseconds in a day.
pub const NANOSECONDS_PER_DAY: i64 = SECONDS_PER_DAY * NANOSECONDS_PER_SECOND;

/// Returns the nanoseconds in one `unit`.
pub const fn get_unit_nanoseconds(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => NANOSECONDS_PER_SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Returns the nanoseconds that the value 1 stands for in a date, time, timestamp or duration type.
pub fn get_tick_nanoseconds(data_type: &DataType) -> Option<i64> {
    use DataType::*;
    match data_type {
        Date32 => Some(NANOSECONDS_PER_DAY),
        Date64 => Some(get_unit_nanoseconds(TimeUnit::Millisecond)),
        Time32(unit) | Time64(unit) | Timestamp(unit, _) | Duration(unit) => {
            Some(get_unit_nanoseconds(*unit))
        }
        _ => None,
    }
}

/// Returns the value that DuckDB stores for `infinity` in a type. Its negation is `-infinity`.
///
/// Nanosecond timestamps have none: their largest value is pandas's `Timestamp.max`.
pub fn get_infinity(data_type: &DataType) -> Option<i64> {
    match data_type {
        DataType::Date32 => Some(i32::MAX.into()),
        DataType::Timestamp(unit, _) if *unit != TimeUnit::Nanosecond => Some(i64::MAX),
        _ => None,
    }
}
