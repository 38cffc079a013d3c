//! Time zones, by the IANA database that is compiled in.
//!
//! The system's database is not read: it is often older, and results would differ between machines.

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::SECONDS_PER_DAY;
use crate::calendar::DAYS_PER_ERA;
use crate::parse::parse_offset;

const SECONDS_PER_ERA: i64 = DAYS_PER_ERA * SECONDS_PER_DAY;

/// The year 3170. From here on every zone follows a yearly rule, which repeats with the calendar.
const PERIODIC_START_SECONDS: i64 = 3 * SECONDS_PER_ERA;

/// The year 770, before the first transition of any zone.
const CONSTANT_END_SECONDS: i64 = -3 * SECONDS_PER_ERA;

/// No offset is this large, so the instants of a local time lie within this distance of it.
const MAX_OFFSET_SECONDS: i64 = 2 * SECONDS_PER_DAY;

/// The time zone of a timestamp column or a literal.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone(Rules);

#[derive(Clone, Debug, PartialEq)]
enum Rules {
    /// Seconds east of UTC.
    Fixed(i32),
    Named(TimeZone),
}

/// Returns an instant within `jiff`'s range that has the same zone rules around it as `seconds`.
fn fold_into_range(seconds: i64) -> Timestamp {
    let folded = if seconds >= PERIODIC_START_SECONDS {
        PERIODIC_START_SECONDS + seconds % SECONDS_PER_ERA
    } else {
        seconds.max(CONSTANT_END_SECONDS)
    };
    Timestamp::from_second(folded).expect("the year is between 770 and 3570")
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self(Rules::Fixed(0));

    /// Looks up an IANA name, or parses an offset such as `+05:30` or `UTC+05:30`.
    pub fn from_name(name: &str) -> Option<Self> {
        if matches!(name, "UTC" | "Z" | "z") {
            return Some(Self::UTC);
        }
        if let Some(offset) = parse_offset(name.strip_prefix("UTC").unwrap_or(name)) {
            return Some(Self(Rules::Fixed(offset)));
        }
        let zone = TimeZoneDatabase::bundled().get(name).ok()?;
        (!zone.is_unknown()).then_some(Self(Rules::Named(zone)))
    }

    /// Returns the zone in which a column's timestamps are written as text. That is UTC if `name`
    /// is unknown, which still gives the right instants.
    pub fn from_name_or_utc(name: &str) -> Self {
        Self::from_name(name).unwrap_or(Self::UTC)
    }

    /// Returns the seconds east of UTC at the instant `seconds` after 1970.
    #[inline]
    pub fn get_offset(&self, seconds: i64) -> i32 {
        match &self.0 {
            Rules::Fixed(offset) => *offset,
            Rules::Named(zone) => zone.to_offset(fold_into_range(seconds)).seconds(),
        }
    }

    /// Returns the offset of a zone that has never had another.
    pub fn get_constant_offset(&self) -> Option<i32> {
        match &self.0 {
            Rules::Named(zone) if zone.following(Timestamp::MIN).next().is_some() => None,
            _ => Some(self.get_offset(0)),
        }
    }

    /// Returns ascending instants, in seconds, among which are all those at which the local time
    /// reaches `local_seconds`, jumps over it or falls back before it. Between two neighbours the
    /// local time is on one side of `local_seconds` throughout.
    pub fn find_boundaries(&self, local_seconds: i64) -> Vec<i64> {
        let window_start = local_seconds - MAX_OFFSET_SECONDS;
        let mut boundaries = vec![local_seconds - i64::from(self.get_offset(window_start))];
        if let Rules::Named(zone) = &self.0 {
            let folded_start = fold_into_range(window_start);
            for transition in zone.following(folded_start) {
                let distance = transition.timestamp().as_second() - folded_start.as_second();
                if distance > 2 * MAX_OFFSET_SECONDS {
                    break;
                }
                boundaries.push(window_start + distance);
                boundaries.push(local_seconds - i64::from(transition.offset().seconds()));
            }
        }
        boundaries.sort_unstable();
        boundaries.dedup();
        boundaries
    }

    /// Returns the local time, in seconds, of the instant `seconds`.
    pub fn to_local(&self, seconds: i64) -> i64 {
        seconds.saturating_add(self.get_offset(seconds).into())
    }
}
