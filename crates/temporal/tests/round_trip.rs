//! The writers and parsers against each other, and against `jiff` within its range.

use parqtune_temporal::*;

fn format(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut text = Vec::new();
    write(&mut text);
    String::from_utf8(text).unwrap()
}

/// Values of every magnitude and both signs.
fn generate_values() -> impl Iterator<Item = i64> {
    let patterns = [i64::MAX, i64::MIN, 0x5a3c_9d17_e2b4_68f1, -0x6b1d_03f7_52c9_ae48];
    patterns.into_iter().flat_map(|pattern| (0..64).map(move |shift| pattern >> shift))
}

#[test]
fn dates_equal_those_of_jiff() {
    let mut date = jiff::civil::date(1599, 1, 1);
    for days in -135_505..50_000 {
        assert_eq!(format(|out| write_date(days, out)), date.to_string());
        date = date.tomorrow().unwrap();
    }
}

#[test]
fn every_timestamp_parses_to_its_value() {
    for name in ["UTC", "-09:30", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"] {
        let zone = Zone::from_name(name).unwrap();
        for seconds in generate_values() {
            let text = format(|out| write_timestamp(seconds, 120, Some(&zone), out));
            let parsed = parse_timestamp(&text).unwrap().resolve(&Zone::UTC);
            assert_eq!(parsed, Ok(i128::from(seconds) * 1_000_000_000 + 120), "{text}");
        }
    }
}

#[test]
fn every_time_and_duration_parses_to_its_value() {
    for tick in [1, 1000, 1_000_000, 1_000_000_000] {
        for ticks in generate_values() {
            let expected = Some(i128::from(ticks) * i128::from(tick));
            assert_eq!(parse_time(&format(|out| write_time(ticks, tick, out))), expected);
            assert_eq!(parse_duration(&format(|out| write_duration(ticks, tick, out))), expected);
        }
    }
}

#[test]
fn zones_follow_current_rules_in_any_year() {
    for (name, instant, expected) in [
        ("America/Vancouver", "2027-01-05T07:30:00", "2027-01-05T00:30:00-07:00"),
        ("America/New_York", "2100-07-01T04:30:00", "2100-07-01T00:30:00-04:00"),
        ("America/New_York", "+50000-07-01T04:30:00", "+50000-07-01T00:30:00-04:00"),
        ("America/New_York", "-0044-03-15T12:00:00", "-0044-03-15T07:03:58-04:56:02"),
    ] {
        let seconds = (parse_timestamp(instant).unwrap().local_nanoseconds / 1_000_000_000) as i64;
        let zone = Zone::from_name(name).unwrap();
        assert_eq!(format(|out| write_timestamp(seconds, 0, Some(&zone), out)), expected);
    }
}

#[test]
fn midnight_is_the_first_instant_of_its_day() {
    let resolve = |text: &str| parse_timestamp(text).unwrap().resolve(&Zone::UTC);
    assert_eq!(resolve("2018-11-04 00:00 America/Sao_Paulo"), resolve("2018-11-04 03:00"));
    assert_eq!(resolve("2024-11-03 00:00 America/Havana"), resolve("2024-11-03 04:00"));
    assert_eq!(resolve("2024-03-10 02:30 America/New_York"), Err(LocalTimeError::Skipped));
    assert_eq!(resolve("2024-11-03 01:30 America/New_York"), Err(LocalTimeError::Repeated));
}

#[test]
fn invalid_text_is_refused() {
    for text in ["2023-02-29", "2024-00-10", "2024-01-00", "24-01-01", "2024-01-01 24:00", "é"] {
        assert_eq!(parse_timestamp(text), None, "{text}");
    }
    assert_eq!(parse_time("12:60"), None);
    assert_eq!(parse_duration("P1M"), None);
}

#[test]
fn julian_days_keep_their_date() {
    for (days, expected) in [
        (-719_164, "0001-01-01"),
        (-682_946, "0100-03-01"),
        (-682_945, "0100-03-01"),
        (GREGORIAN_START_DAY - 1, "1582-10-04"),
        (GREGORIAN_START_DAY, "1582-10-15"),
    ] {
        assert_eq!(format(|out| write_date(rebase_julian_day(days), out)), expected);
    }
}
