//! Parsers for the values of `--precision` and `--max-time`.

/// Parses a number.
///
/// # Errors
///
/// Unless `text` is a finite number above 0.
pub fn parse_positive_number(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0);
    number.ok_or("expected a finite number above 0")
}

/// Parses `3` or `3%` as 0.03.
///
/// # Errors
///
/// Unless the percentage is a finite number above 0.
pub fn parse_percentage(text: &str) -> Result<f64, &'static str> {
    Ok(parse_positive_number(text.strip_suffix('%').unwrap_or(text))? / 100.0)
}
