//! One form for each number, whether it came as an integer, a decimal, a float or text.

use arrow_buffer::i256;

/// A decimal takes the form of a float if it is the shortest text of that float.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
    /// A sign, digits with no zero at either end, `e` and the exponent of the first digit.
    Digits(String),
}

/// Below this, floats hold every integer and tell all decimals apart.
const EXACT_IN_FLOATS: f64 = 1e15;

impl Number {
    pub fn of_float(value: f64) -> Self {
        let is_negative_zero = value == 0.0 && value.is_sign_negative();
        match value {
            _ if value.is_nan() => Self::Float(f64::NAN),
            _ if value.fract() != 0.0 || is_negative_zero => Self::Float(value),
            _ if value.abs() < EXACT_IN_FLOATS => Self::Integer(value as i128),
            _ => Self::parse(&format!("{value:e}")).expect("a float prints as a number"),
        }
    }

    pub fn of_decimal(digits: i256, scale: i8) -> Self {
        match (digits.to_i128(), scale) {
            // Both operands are exact, so the quotient is the nearest float.
            (Some(digits), 0..=22) if (digits as f64).abs() < EXACT_IN_FLOATS => {
                Self::of_float(digits as f64 / 10i128.pow(scale as u32) as f64)
            }
            _ => Self::parse(&format!("{digits}e{}", -i32::from(scale))).expect("this is a number"),
        }
    }

    /// `None` if `text` is no number, or starts with a zero or a plus, as postal codes and phone numbers do.
    pub fn parse(text: &str) -> Option<Self> {
        let nearest: f64 = text.parse().ok().filter(|_| !text.starts_with('+'))?;
        let unsigned = text.trim_start_matches('-');
        if !unsigned.contains(|c: char| c.is_ascii_digit()) {
            return Some(Self::Float(if nearest.is_nan() { f64::NAN } else { nearest }));
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.len() > 1 && whole.starts_with('0') {
            return None;
        }
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        let digits = significant.trim_end_matches('0');
        if digits.is_empty() {
            return Some(Self::of_float(nearest));
        }
        let whole_len = i64::from(exponent.parse::<i32>().ok()?) + significant.len() as i64
            - fraction.len() as i64;
        let sign = if text.starts_with('-') { "-" } else { "" };
        if (digits.len() as i64..=38).contains(&whole_len) {
            return format!("{sign}{digits:0<0$}", whole_len as usize)
                .parse()
                .ok()
                .map(Self::Integer);
        }
        let form = format!("{sign}{digits}e{}", whole_len - 1);
        Some(if format!("{nearest:e}").replace('.', "") == form {
            Self::Float(nearest)
        } else {
            Self::Digits(form)
        })
    }
}
