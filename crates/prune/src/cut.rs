//! Binds a literal, exactly, to its place among the values of a column's type.

use std::ops::RangeInclusive;

use arrow_buffer::i256;
use arrow_schema::DataType;
use half::f16;

use crate::Literal;
use crate::domain::{Domain, decimal_bytes, key_of};
use crate::number::Place;
use crate::set::Cut;

/// The values that equal a literal, as a half-open range. It is empty if the type has none, and
/// then still says which values are smaller.
pub(crate) type Equal<T> = (Cut<T>, Cut<T>);

/// What to write instead.
pub(crate) type Advice = String;

pub(crate) fn among_keys(literal: &Literal, data_type: &DataType) -> Result<Equal<u64>, Advice> {
    if data_type.is_floating() {
        return among_floats(literal, data_type);
    }
    Ok(ends(place(literal, data_type)?).map(make_key_cutter(data_type)).into())
}

/// Returns the function from an integer to the cut before it among the keys of `data_type`.
pub(crate) fn make_key_cutter(data_type: &DataType) -> impl Fn(i256) -> Cut<u64> + use<> {
    let range = integer_range(data_type);
    let sign = if Domain::of(data_type) == Domain::Unsigned { 0 } else { 1 << 63 };
    move |value| match value.to_i128() {
        Some(value) if value > *range.start() && value <= *range.end() => {
            Cut::Before(value as u64 ^ sign)
        }
        _ if value.is_positive() => Cut::End,
        _ => Cut::Start,
    }
}

/// Returns the cut before `value` among the values of a wide decimal column.
pub(crate) fn cut_before_decimal(value: i256) -> Cut<Vec<u8>> {
    Cut::Before(decimal_bytes(value))
}

pub(crate) fn among_bytes(
    literal: &Literal,
    data_type: &DataType,
) -> Result<Equal<Vec<u8>>, Advice> {
    let bytes = match (literal, data_type) {
        (_, DataType::Decimal128(..) | DataType::Decimal256(..)) => {
            return Ok(ends(place(literal, data_type)?).map(cut_before_decimal).into());
        }
        (Literal::Instant(_), _) => {
            return Err("the column holds text; leave out DATE or TIMESTAMP".into());
        }
        (Literal::Text(text), DataType::FixedSizeBinary(16)) if text.len() != 16 => {
            let uuid = hex::decode(text.replace('-', "")).ok().filter(|bytes| bytes.len() == 16);
            uuid.ok_or("write a UUID, or 16 bytes as X'...'")?
        }
        (Literal::Text(text), _) => text.clone().into_bytes(),
        (Literal::Bytes(bytes), _) => bytes.clone(),
        _ => return Err(format!("put text in single quotes: '{literal}'")),
    };
    let next = [&bytes[..], &[0]].concat();
    Ok((before_bytes(bytes), Cut::Before(next)))
}

fn before_bytes(bytes: Vec<u8>) -> Cut<Vec<u8>> {
    if bytes.is_empty() { Cut::Start } else { Cut::Before(bytes) }
}

/// The strings that start with `prefix`. Those of an all-0xFF prefix have no upper end.
pub(crate) fn starting_with(prefix: &[u8]) -> Equal<Vec<u8>> {
    let end = match prefix.iter().rposition(|&byte| byte != 0xff) {
        Some(last) => Cut::Before([&prefix[..last], &[prefix[last] + 1]].concat()),
        None => Cut::End,
    };
    (before_bytes(prefix.to_vec()), end)
}

fn ends(place: Place) -> [i256; 2] {
    [place.ceiling, place.ceiling + i256::from(i8::from(place.is_exact))]
}

fn integer_range(data_type: &DataType) -> RangeInclusive<i128> {
    let bits = 8 * data_type.primitive_width().unwrap_or(8).min(8);
    match data_type {
        DataType::Boolean => 0..=1,
        _ if data_type.is_unsigned_integer() => 0..=(1 << bits) - 1,
        _ => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
    }
}

fn place(literal: &Literal, data_type: &DataType) -> Result<Place, Advice> {
    use DataType::*;
    let scale = match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            *scale
        }
        _ => 0,
    };
    let parse =
        |text: &str| Place::parse(text.trim(), scale).ok_or_else(|| "write a number".into());
    match (data_type, literal) {
        (Boolean, Literal::Bool(value)) => Ok(Place::exact((*value).into())),
        (Boolean, Literal::Int(value @ (0 | 1))) => Ok(Place::exact(*value)),
        (Boolean, Literal::Text(text)) if let Ok(value) = text.to_lowercase().parse::<bool>() => {
            Ok(Place::exact(value.into()))
        }
        (Boolean, _) => Err("write true or false".into()),
        (_, Literal::Int(value)) if scale == 0 => {
            Ok(Place { ceiling: i256::from_i128(*value), is_exact: true })
        }
        (_, Literal::Int(value)) => parse(&value.to_string()),
        (_, Literal::Number(text) | Literal::Text(text)) => parse(text),
        _ => Err("write a number".into()),
    }
}

fn among_floats(literal: &Literal, data_type: &DataType) -> Result<Equal<u64>, Advice> {
    let text = match literal {
        Literal::Text(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    let nearest = match data_type {
        DataType::Float16 => text.parse().map(|value| f16::from_f64(value).into()),
        DataType::Float32 => text.parse::<f32>().map(f64::from),
        _ => text.parse::<f64>(),
    };
    let nearest = nearest.map_err(|_| "write a number")?;
    let key = key_of(nearest);
    let at = if nearest == f64::NEG_INFINITY { Cut::Start } else { Cut::Before(key) };
    let after = key.checked_add(1).map_or(Cut::End, Cut::Before);
    // A number too large for the type lies between the finite values and the infinity.
    let overflowed = nearest.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
    Ok(match overflowed {
        true if nearest > 0.0 => (at.clone(), at),
        true => (after.clone(), after),
        false => (at, after),
    })
}
