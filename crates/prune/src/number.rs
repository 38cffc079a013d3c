//! Decimal text to integers of a given scale, with no rounding.

use arrow_buffer::i256;

/// A number's place among the integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The smallest integer that is not below the number.
    pub ceiling: i256,
    /// Whether the number is that integer.
    pub is_exact: bool,
}

/// Every number of this many digits fits an `i256`, and no decimal type has more.
const MAX_DIGITS: usize = 76;

impl Place {
    pub fn exact(value: i128) -> Self {
        Self { ceiling: i256::from_i128(value), is_exact: true }
    }

    pub fn of_ratio(dividend: i128, divisor: i128) -> Self {
        let is_exact = dividend.rem_euclid(divisor) == 0;
        Self { is_exact, ..Self::exact(dividend.div_euclid(divisor) + i128::from(!is_exact)) }
    }

    /// The place of `text` times ten to the `scale`. A number too large for any column saturates.
    pub fn parse(text: &str, scale: i8) -> Option<Self> {
        let is_negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = [whole, fraction].concat();
        if all_digits.is_empty() || !all_digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let digits = all_digits.trim_start_matches('0');
        let shift =
            i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale) - fraction.len() as i64;
        let whole_len =
            if digits.is_empty() { 0 } else { (digits.len() as i64 + shift).max(0) as usize };

        let (magnitude, is_exact) = if whole_len > MAX_DIGITS {
            (i256::MAX - i256::ONE, false)
        } else {
            let (kept, dropped) = digits.split_at(whole_len.min(digits.len()));
            (
                i256::from_string(&format!("0{kept:0<whole_len$}"))?,
                dropped.bytes().all(|byte| byte == b'0'),
            )
        };
        let ceiling =
            if is_negative { -magnitude } else { magnitude + i256::from(i8::from(!is_exact)) };
        Some(Self { ceiling, is_exact })
    }
}
