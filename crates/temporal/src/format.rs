//! ISO 8601 text, written without `std::fmt`.

use crate::calendar::CivilDate;
use crate::{NANOSECONDS_PER_SECOND, SECONDS_PER_DAY, Zone};

/// Fills `out` with the last digits of `number`.
#[inline(always)]
fn fill_digits(out: &mut [u8], mut number: u32) {
    for digit in out.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}

#[cold]
fn write_padded(number: u64, min_digits: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.resize(out.len() + min_digits.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

/// Appends the date `days` after 1970-01-01. A year outside 0 to 9999 has a sign.
#[inline]
pub fn write_date(days: i64, out: &mut Vec<u8>) {
    let date = CivilDate::from_days(days);
    let mut text = *b"YYYY-MM-DD";
    fill_digits(&mut text[5..7], date.month);
    fill_digits(&mut text[8..], date.day);
    if (0..10_000).contains(&date.year) {
        fill_digits(&mut text[..4], date.year as u32);
        out.extend_from_slice(&text);
    } else {
        out.push(if date.year < 0 { b'-' } else { b'+' });
        write_padded(date.year.unsigned_abs(), 4, out);
        out.extend_from_slice(&text[4..]);
    }
}

/// Appends `:MM:SS` and the fewest of 0, 3, 6 or 9 decimals that are exact.
#[inline(always)]
fn write_minutes(second_of_hour: u32, nanosecond: u32, out: &mut Vec<u8>) {
    let mut text = *b":mm:ss.nnnnnnnnn";
    fill_digits(&mut text[1..3], second_of_hour / 60);
    fill_digits(&mut text[4..6], second_of_hour % 60);
    fill_digits(&mut text[7..], nanosecond);
    let unused_bytes = match nanosecond {
        0 => 10,
        _ if nanosecond.is_multiple_of(1_000_000) => 6,
        _ if nanosecond.is_multiple_of(1000) => 3,
        _ => 0,
    };
    out.extend_from_slice(&text);
    out.truncate(out.len() - unused_bytes);
}

/// Appends the timestamp `seconds` and `nanosecond` after 1970. With a `zone` it is an instant,
/// and is written as the local time there with its offset.
#[inline]
pub fn write_timestamp(seconds: i64, nanosecond: u32, zone: Option<&Zone>, out: &mut Vec<u8>) {
    let offset = zone.map(|zone| zone.get_offset(seconds));
    let mut days = seconds.div_euclid(SECONDS_PER_DAY);
    let mut second_of_day = seconds.rem_euclid(SECONDS_PER_DAY);
    if let Some(offset) = offset
        && offset != 0
    {
        second_of_day += i64::from(offset);
        days += second_of_day.div_euclid(SECONDS_PER_DAY);
        second_of_day = second_of_day.rem_euclid(SECONDS_PER_DAY);
    }
    write_date(days, out);
    let mut hour = *b"Thh";
    fill_digits(&mut hour[1..], second_of_day as u32 / 3600);
    out.extend_from_slice(&hour);
    write_minutes(second_of_day as u32 % 3600, nanosecond, out);
    match offset {
        None => {}
        Some(0) => out.push(b'Z'),
        Some(offset) => write_offset(offset, out),
    }
}

/// Returns what [`write_timestamp`] writes for `nanoseconds` after 1970, which are at most 64 bits
/// of seconds.
pub fn format_nanoseconds(nanoseconds: i128, zone: Option<&Zone>) -> String {
    let seconds = nanoseconds.div_euclid(NANOSECONDS_PER_SECOND.into());
    let nanosecond = nanoseconds - seconds * i128::from(NANOSECONDS_PER_SECOND);
    let mut text = Vec::with_capacity("YYYY-MM-DDThh:mm:ss.nnnnnnnnn+hh:mm".len());
    write_timestamp(seconds as i64, nanosecond as u32, zone, &mut text);
    String::from_utf8(text).expect("a timestamp is ASCII")
}

/// Local mean times, which zones used until about 1900, have offsets with seconds.
fn write_offset(offset: i32, out: &mut Vec<u8>) {
    let seconds = offset.unsigned_abs();
    let mut text = if offset < 0 { *b"-hh:mm:ss" } else { *b"+hh:mm:ss" };
    fill_digits(&mut text[1..3], seconds / 3600);
    fill_digits(&mut text[4..6], seconds / 60 % 60);
    fill_digits(&mut text[7..], seconds % 60);
    out.extend_from_slice(if seconds.is_multiple_of(60) { &text[..6] } else { &text });
}

/// Appends the sign of `ticks`, and returns its magnitude as seconds and nanoseconds.
#[inline(always)]
fn write_sign(ticks: i64, tick_nanoseconds: i64, out: &mut Vec<u8>) -> (u64, u32) {
    if ticks < 0 {
        out.push(b'-');
    }
    let ticks_per_second = (NANOSECONDS_PER_SECOND / tick_nanoseconds).unsigned_abs();
    let nanosecond = ticks.unsigned_abs() % ticks_per_second * tick_nanoseconds.unsigned_abs();
    (ticks.unsigned_abs() / ticks_per_second, nanosecond as u32)
}

/// Appends a time of day, where a tick is at most a second. A value outside the day has a sign or
/// more hours, as in `30:00:00`.
#[inline]
pub fn write_time(ticks: i64, tick_nanoseconds: i64, out: &mut Vec<u8>) {
    let (seconds, nanosecond) = write_sign(ticks, tick_nanoseconds, out);
    let hours = seconds / 3600;
    if hours < 100 {
        let mut text = *b"hh";
        fill_digits(&mut text, hours as u32);
        out.extend_from_slice(&text);
    } else {
        write_padded(hours, 2, out);
    }
    write_minutes((seconds % 3600) as u32, nanosecond, out);
}

/// Appends a duration in seconds, as in `-PT90.5S`, where a tick is at most a second. Zero is `P0D`.
pub fn write_duration(ticks: i64, tick_nanoseconds: i64, out: &mut Vec<u8>) {
    if ticks == 0 {
        return out.extend_from_slice(b"P0D");
    }
    let (seconds, nanosecond) = write_sign(ticks, tick_nanoseconds, out);
    out.extend_from_slice(b"PT");
    out.extend_from_slice(itoa::Buffer::new().format(seconds).as_bytes());
    if nanosecond > 0 {
        let mut fraction = *b".nnnnnnnnn";
        fill_digits(&mut fraction[1..], nanosecond);
        let zero_count = fraction.iter().rev().take_while(|&&digit| digit == b'0').count();
        out.extend_from_slice(&fraction[..fraction.len() - zero_count]);
    }
    out.push(b'S');
}
