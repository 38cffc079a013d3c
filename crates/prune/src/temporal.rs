//! Binds literals to date, time, timestamp and duration columns.

use std::cmp::Ordering;

use arrow_buffer::i256;
use arrow_schema::DataType;
use parqtune_temporal::{
    LocalTimeError, NANOSECONDS_PER_DAY, NANOSECONDS_PER_SECOND, SECONDS_PER_DAY, Zone,
    get_tick_nanoseconds, parse_duration, parse_infinity, parse_time, parse_timestamp,
};

use crate::cut::Advice;
use crate::number::Place;
use crate::{BoundColumn, Literal};

/// How the values of a column compare with a literal, as ascending ranges. Each entry is the first
/// value of a range and the ordering within it. Values before the first entry are less.
pub(crate) type Partition = Vec<(i256, Ordering)>;

/// Partitions the values of `column` by `literal`. With `as_date` their dates are compared. Where
/// clocks are set back across midnight, a date is more than one range of instants.
pub(crate) fn partition_values(
    literal: &Literal,
    column: &BoundColumn,
    as_date: bool,
) -> Result<Partition, Advice> {
    let data_type = &column.written_as;
    // A wide timestamp's values are decimals in the unit of `written_as`.
    let tick = get_tick_nanoseconds(&column.data_type).or(get_tick_nanoseconds(data_type));
    let tick = i128::from(tick.expect("the column is temporal"));
    let text = match literal {
        Literal::Text(text) | Literal::Instant(text) => Some(text.trim()),
        _ => None,
    };
    let position = match (data_type, text) {
        (DataType::Duration(_), _) => locate_duration(literal, text, data_type, tick)?,
        (DataType::Time32(_) | DataType::Time64(_), _) => {
            let nanoseconds =
                text.and_then(parse_time).ok_or("write a time in single quotes: '13:45:00'")?;
            Place::of_ratio(nanoseconds, tick)
        }
        (_, None) => return Err("write a date in single quotes: '2024-01-31'".into()),
        (_, Some(text)) if let Some(sign) = parse_infinity(text) => {
            Place::exact(sign as i128 * get_max_value(&column.data_type))
        }
        (DataType::Timestamp(_, zone), Some(text)) if as_date => {
            let date = Place::of_ratio(resolve_instant(text, None)?, NANOSECONDS_PER_DAY.into());
            return Ok(partition_by_date(date, &find_zone(zone.as_deref())?, tick));
        }
        (DataType::Timestamp(_, zone), Some(text)) => {
            Place::of_ratio(resolve_instant(text, zone.as_deref())?, tick)
        }
        (_, Some(text)) => Place::of_ratio(resolve_instant(text, None)?, tick),
    };
    let greater_start = position.ceiling + i256::from(i8::from(position.is_exact));
    Ok(vec![(position.ceiling, Ordering::Equal), (greater_start, Ordering::Greater)])
}

/// Returns the value that the literal `infinity` stands for.
fn get_max_value(data_type: &DataType) -> i128 {
    match data_type {
        DataType::Date32 => i32::MAX.into(),
        // A wide timestamp has no infinity, so the literal is beyond all of its values.
        DataType::Decimal128(..) => i128::MAX,
        _ => i64::MAX.into(),
    }
}

/// A number counts units of `table_type`, so that it means the same in files of coarser units.
fn locate_duration(
    literal: &Literal,
    text: Option<&str>,
    table_type: &DataType,
    tick: i128,
) -> Result<Place, Advice> {
    if let Some(nanoseconds) = text.and_then(parse_duration) {
        return Ok(Place::of_ratio(nanoseconds, tick));
    }
    let table_tick = get_tick_nanoseconds(table_type).expect("the column is a duration");
    let scale = table_tick.ilog10() as i8 - tick.ilog10() as i8;
    let number = text.map_or_else(|| literal.to_string(), str::to_owned);
    Place::parse(&number, scale).ok_or_else(|| "write a number or a duration: 'PT90S'".into())
}

fn find_zone(name: Option<&str>) -> Result<Zone, Advice> {
    let Some(name) = name else { return Ok(Zone::UTC) };
    Zone::from_name(name).ok_or_else(|| {
        format!(
            "the time zone {name:?} is unknown; compare the column with a time that has an \
             offset: '2024-01-31 00:00:00Z'"
        )
    })
}

/// Returns nanoseconds since 1970.
fn resolve_instant(text: &str, zone_name: Option<&str>) -> Result<i128, Advice> {
    let parsed = parse_timestamp(text)
        .ok_or("write it as '2024-01-31' or '2024-01-31 13:45:00', with an offset if needed")?;
    let zone = if parsed.zone.is_some() { Zone::UTC } else { find_zone(zone_name)? };
    parsed.resolve(&zone).map_err(|error| match error {
        LocalTimeError::Skipped => "the time zone skips that local time; add an offset".into(),
        LocalTimeError::Repeated => "the time zone repeats that local time; add an offset".into(),
    })
}

fn partition_by_date(date: Place, zone: &Zone, tick: i128) -> Partition {
    /// Dates further from 1970 overflow 64 bits of seconds during the search. Only a column in
    /// seconds reaches them.
    const MAX_DAYS: i128 = (i64::MAX / SECONDS_PER_DAY - 8) as i128;
    let equal_start = date.ceiling.as_i128().clamp(-MAX_DAYS, MAX_DAYS) as i64 * SECONDS_PER_DAY;
    let greater_start = equal_start + if date.is_exact { SECONDS_PER_DAY } else { 0 };
    let mut boundaries = zone.find_boundaries(equal_start);
    boundaries.extend(zone.find_boundaries(greater_start));
    boundaries.sort_unstable();
    let mut partition = Partition::new();
    for seconds in boundaries {
        let ordering = match zone.to_local(seconds) {
            local if local < equal_start => Ordering::Less,
            local if local < greater_start => Ordering::Equal,
            _ => Ordering::Greater,
        };
        let ticks = i128::from(seconds) * i128::from(NANOSECONDS_PER_SECOND) / tick;
        partition.push((i256::from_i128(ticks), ordering));
    }
    partition
}
