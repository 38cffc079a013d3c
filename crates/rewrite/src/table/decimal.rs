//! Converts a stored decimal to another physical type or a larger scale.

use arrow_buffer::i256;
use parqtune_dataset::{Leaf, Problem, Stored, plain_width};
use parqtune_prune::Value;

/// Sets `out` to the PLAIN bytes, without a length, that `output` stores for the decimal `plain`.
pub(super) fn convert_decimal(
    stored: Stored,
    plain: &[u8],
    added_scale: u32,
    output: &Leaf,
    out: &mut Vec<u8>,
) -> Result<(), Problem> {
    let overflow = || {
        let column = output.descriptor.path();
        Problem::Damaged(format!("a decimal in column {column} has more digits than its precision"))
    };
    let unscaled = match stored.value(plain) {
        Some(Value::Int(digits)) => i256::from(digits),
        Some(Value::Decimal(digits)) => digits,
        _ => return Err(overflow()),
    };
    let factor = i256::from(10).checked_pow(added_scale);
    let unscaled = factor.and_then(|factor| unscaled.checked_mul(factor)).ok_or_else(overflow)?;
    let big_endian = unscaled.to_be_bytes();
    let sign_byte = if unscaled.is_negative() { 0xff } else { 0 };
    // A leading byte is redundant if it only repeats the sign of the next one.
    let is_redundant = |[byte, next]: &&[u8; 2]| *byte == sign_byte && (next ^ sign_byte) < 0x80;
    let significant = &big_endian[big_endian.array_windows().take_while(is_redundant).count()..];
    let width = plain_width(&output.descriptor).unwrap_or(significant.len());
    out.clear();
    out.resize(width.checked_sub(significant.len()).ok_or_else(overflow)?, sign_byte);
    out.extend_from_slice(significant);
    if output.stored == Stored::Signed {
        out.reverse();
    }
    Ok(())
}
