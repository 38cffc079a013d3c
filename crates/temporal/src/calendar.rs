//! Conversions between days since 1970-01-01 and calendar dates.
//!
//! Years start on 1 March here, so that the leap day comes last. The formulas are Howard
//! Hinnant's `civil_from_days` and `days_from_civil`.

/// The Gregorian calendar repeats every 400 years, which are this many days.
pub(crate) const DAYS_PER_ERA: i64 = 146_097;

/// The Julian calendar repeats every 4 years, which are this many days.
const DAYS_PER_JULIAN_CYCLE: i64 = 1461;

/// The days from 0000-03-01 to 1970-01-01.
const EPOCH_OFFSET_DAYS: i64 = 719_468;

/// The same from 0000-03-01 of the Julian calendar.
const JULIAN_EPOCH_OFFSET_DAYS: i64 = EPOCH_OFFSET_DAYS + 2;

/// 1582-10-15 in days since 1970. The hybrid calendar is Julian before this day.
pub const GREGORIAN_START_DAY: i64 = -141_427;

/// 1900-01-01 in days since 1970. Before it, Java's legacy zone rules differ from the IANA rules.
pub const ZONE_RULES_START_DAY: i64 = -25_567;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CivilDate {
    pub year: i64,
    pub month: u32,
    pub day: u32,
}

impl CivilDate {
    #[inline]
    pub fn from_days(days: i64) -> Self {
        let shifted = days + EPOCH_OFFSET_DAYS;
        let era = shifted.div_euclid(DAYS_PER_ERA);
        let day_of_era = (shifted - era * DAYS_PER_ERA) as u32;
        let quarter_days = 4 * day_of_era + 3;
        let century = quarter_days / DAYS_PER_ERA as u32;
        let quarter_days = (quarter_days % DAYS_PER_ERA as u32) | 3;
        let year_of_era = 100 * century + quarter_days / DAYS_PER_JULIAN_CYCLE as u32;
        let day_of_year = quarter_days % DAYS_PER_JULIAN_CYCLE as u32 / 4;
        Self::from_day_of_year(400 * era + i64::from(year_of_era), day_of_year)
    }

    /// `day_of_year` counts from 1 March of `year`.
    #[inline]
    fn from_day_of_year(year: i64, day_of_year: u32) -> Self {
        let month_index = (5 * day_of_year + 2) / 153;
        let day = day_of_year - (153 * month_index + 2) / 5 + 1;
        if month_index < 10 {
            Self { year, month: month_index + 3, day }
        } else {
            Self { year: year + 1, month: month_index - 9, day }
        }
    }

    /// A day beyond the end of its month counts into the next month.
    pub fn to_days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let year_of_era = year.rem_euclid(400);
        let day_of_year =
            (153 * i64::from((self.month + 9) % 12) + 2) / 5 + i64::from(self.day) - 1;
        let day_of_era = 365 * year_of_era + year_of_era / 4 - year_of_era / 100 + day_of_year;
        year.div_euclid(400) * DAYS_PER_ERA + day_of_era - EPOCH_OFFSET_DAYS
    }
}

/// Returns the proleptic Gregorian day with the date that `days` has in the hybrid Julian
/// calendar, as Spark's `rebaseJulianToGregorianDays` does. A 29 February that only the Julian
/// calendar has becomes 1 March. The mapping never reverses the order of two days.
pub fn rebase_julian_day(days: i64) -> i64 {
    if days >= GREGORIAN_START_DAY {
        return days;
    }
    let quarter_days = 4 * (days + JULIAN_EPOCH_OFFSET_DAYS) + 3;
    let year = quarter_days.div_euclid(DAYS_PER_JULIAN_CYCLE);
    let day_of_year = quarter_days.rem_euclid(DAYS_PER_JULIAN_CYCLE) / 4;
    CivilDate::from_day_of_year(year, day_of_year as u32).to_days()
}
