//! Parsers of ISO 8601 text. Results are in nanoseconds, which can need more than 64 bits.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use crate::calendar::CivilDate;
use crate::{NANOSECONDS_PER_DAY, NANOSECONDS_PER_SECOND, SECONDS_PER_DAY, Zone};

const SECOND: i128 = NANOSECONDS_PER_SECOND as i128;

/// 64 bits of seconds reach the year 292,277,026,596.
const MAX_YEAR_DIGITS: usize = 12;

/// Enough for any 64-bit count of hours or seconds.
const MAX_COUNT_DIGITS: usize = 19;

/// The text that is not parsed yet.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn consume(&mut self, any_of: &[char]) -> bool {
        let rest = self.0.strip_prefix(any_of);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn expect(&mut self, any_of: &[char]) -> Option<()> {
        self.consume(any_of).then_some(())
    }

    /// Consumes an optional sign, and returns -1 or 1.
    fn read_sign(&mut self) -> i128 {
        let is_negative = self.0.starts_with('-');
        self.consume(&['+', '-']);
        if is_negative { -1 } else { 1 }
    }

    fn read_digits(&mut self, max_count: usize) -> &'a str {
        let count = self.0.bytes().take(max_count).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        digits
    }

    fn read_number(&mut self, digit_count: RangeInclusive<usize>) -> Option<i128> {
        let digits = self.read_digits(*digit_count.end());
        digits.parse().ok().filter(|_| digit_count.contains(&digits.len()))
    }

    fn read_below(&mut self, limit: i128) -> Option<i128> {
        self.read_number(2..=2).filter(|&number| number < limit)
    }

    /// Reads optional decimals as nanoseconds. A finer value is refused, not rounded.
    fn read_fraction(&mut self) -> Option<i128> {
        if !self.consume(&['.']) {
            return Some(0);
        }
        let digits = self.read_digits(9);
        let nanoseconds = digits.parse::<i128>().ok()? * 10i128.pow(9 - digits.len() as u32);
        self.read_digits(usize::MAX).bytes().all(|digit| digit == b'0').then_some(nanoseconds)
    }

    /// Reads what follows the hours: `:MM[:SS[.f]]` or `MMSS`. Second 60 is the next minute's 0.
    fn read_minutes(&mut self) -> Option<i128> {
        let has_colons = self.consume(&[':']);
        let minutes = self.read_below(60)?;
        if has_colons && !self.consume(&[':']) {
            return Some(60 * minutes * SECOND);
        }
        let seconds = self.read_below(61)?;
        Some((60 * minutes + seconds) * SECOND + self.read_fraction()?)
    }

    fn read_date(&mut self) -> Option<i64> {
        let year = (self.read_sign() * self.read_number(4..=MAX_YEAR_DIGITS)?) as i64;
        self.expect(&['-'])?;
        let month = self.read_below(13)? as u32;
        self.expect(&['-'])?;
        let date = CivilDate { year, month, day: self.read_below(32)? as u32 };
        let days = date.to_days();
        (CivilDate::from_days(days) == date).then_some(days)
    }
}

/// Parses `+HH`, `+HHMM`, `+HH:MM` or `+HH:MM:SS` as seconds east of UTC.
pub(crate) fn parse_offset(text: &str) -> Option<i32> {
    if !text.starts_with(['+', '-']) {
        return None;
    }
    let mut cursor = Cursor(text);
    let sign = cursor.read_sign();
    let mut seconds = 3600 * cursor.read_below(24)?;
    for unit_seconds in [60, 1] {
        if !cursor.0.is_empty() {
            cursor.consume(&[':']);
            seconds += unit_seconds * cursor.read_below(60)?;
        }
    }
    cursor.0.is_empty().then_some((sign * seconds) as i32)
}

/// A date with an optional time of day and an optional zone.
#[derive(Clone, Debug, PartialEq)]
pub struct ParsedTimestamp {
    /// The local time in nanoseconds since 1970.
    pub local_nanoseconds: i128,
    /// The offset or zone that the text names.
    pub zone: Option<Zone>,
}

/// Why a local time is not one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalTimeError {
    /// The clocks jumped over it.
    Skipped,
    /// The clocks were set back and showed it twice.
    Repeated,
}

impl ParsedTimestamp {
    /// Returns the instant in nanoseconds since 1970. Text without a zone is read in
    /// `default_zone`. Midnight is the first instant of its day, also where it is skipped or repeated.
    ///
    /// # Errors
    ///
    /// If any other time of day is skipped or repeated in the zone.
    pub fn resolve(&self, default_zone: &Zone) -> Result<i128, LocalTimeError> {
        const MAX_SECONDS: i128 = (i64::MAX / 2) as i128;
        let zone = self.zone.as_ref().unwrap_or(default_zone);
        let seconds = self.local_nanoseconds.div_euclid(SECOND);
        // Whole eras do not change the offset, and removing them keeps the search within 64 bits.
        let era_seconds = i128::from(crate::calendar::DAYS_PER_ERA * SECONDS_PER_DAY);
        let excess = (seconds - seconds.clamp(-MAX_SECONDS, MAX_SECONDS)) / era_seconds;
        let local_seconds = (seconds - excess * era_seconds) as i64;

        let mut instants = zone.find_boundaries(local_seconds);
        if self.local_nanoseconds % i128::from(NANOSECONDS_PER_DAY) == 0 {
            instants.retain(|&instant| zone.to_local(instant) >= local_seconds);
            instants.truncate(1);
        } else {
            instants.retain(|&instant| zone.to_local(instant) == local_seconds);
        }
        match instants[..] {
            [] => Err(LocalTimeError::Skipped),
            [instant] => Ok(self.local_nanoseconds + i128::from(instant - local_seconds) * SECOND),
            _ => Err(LocalTimeError::Repeated),
        }
    }
}

/// Parses `2024-01-31`, optionally followed by `T` or a space, a time, and then `Z`, an offset or a
/// zone name. The year may have a sign and more digits.
pub fn parse_timestamp(text: &str) -> Option<ParsedTimestamp> {
    let mut cursor = Cursor(text);
    let mut local_nanoseconds = i128::from(cursor.read_date()?) * i128::from(NANOSECONDS_PER_DAY);
    if !cursor.0.is_empty() {
        cursor.expect(&['T', 't', ' '])?;
        local_nanoseconds += 3600 * cursor.read_below(24)? * SECOND + cursor.read_minutes()?;
    }
    let zone = match cursor.0.trim_start() {
        "" => None,
        name => Some(Zone::from_name(name)?),
    };
    Some(ParsedTimestamp { local_nanoseconds, zone })
}

/// Parses `13:45`, `13:45:00.5` or `1:45 PM` as nanoseconds. The hours may be negative or exceed 23.
pub fn parse_time(text: &str) -> Option<i128> {
    let mut cursor = Cursor(text);
    let sign = cursor.read_sign();
    let mut hours = cursor.read_number(1..=MAX_COUNT_DIGITS)?;
    if !cursor.0.starts_with(':') {
        return None;
    }
    let nanoseconds = cursor.read_minutes()?;
    let is_twelve_hour = sign > 0 && (1..=12).contains(&hours);
    match cursor.0.trim_start() {
        "" => {}
        suffix if is_twelve_hour && suffix.eq_ignore_ascii_case("am") => hours %= 12,
        suffix if is_twelve_hour && suffix.eq_ignore_ascii_case("pm") => hours = hours % 12 + 12,
        _ => return None,
    }
    Some(sign * (3600 * hours * SECOND + nanoseconds))
}

/// Parses a duration in days, hours, minutes and seconds, such as `-P1DT2H0.5S`, as nanoseconds.
pub fn parse_duration(text: &str) -> Option<i128> {
    let mut cursor = Cursor(text);
    let sign = cursor.read_sign();
    cursor.expect(&['P'])?;
    let mut is_in_time_part = false;
    let mut total = 0i128;
    loop {
        is_in_time_part = is_in_time_part || cursor.consume(&['T']);
        let count = cursor.read_number(1..=MAX_COUNT_DIGITS)? * SECOND + cursor.read_fraction()?;
        let unit_seconds = match (is_in_time_part, cursor.0.chars().next()?) {
            (false, 'D') => SECONDS_PER_DAY,
            (true, 'H') => 3600,
            (true, 'M') => 60,
            (true, 'S') => 1,
            _ => return None,
        };
        cursor.0 = &cursor.0[1..];
        total = total.checked_add(count * i128::from(unit_seconds))?;
        if cursor.0.is_empty() {
            return Some(sign * total);
        }
    }
}

/// Parses `infinity` or `-infinity`, and returns how it compares with finite values.
pub fn parse_infinity(text: &str) -> Option<Ordering> {
    let mut cursor = Cursor(text);
    let sign = cursor.read_sign();
    cursor.0.eq_ignore_ascii_case("infinity").then(|| sign.cmp(&0))
}
