//! Finds the strings that need quotes or escapes, with vector compares.

/// Whether any byte of `value` is special. `is_special` should not branch.
#[inline(always)]
pub(crate) fn holds_any(value: &[u8], is_special: impl Fn(u8) -> bool + Copy) -> bool {
    in_blocks::<16>(value, is_special)
        .or_else(|| in_blocks::<8>(value, is_special))
        .unwrap_or_else(|| value.iter().any(|&byte| is_special(byte)))
}

/// Looks at blocks of `N` bytes, of which the last may overlap the one before it.
#[inline(always)]
fn in_blocks<const N: usize>(value: &[u8], is_special: impl Fn(u8) -> bool) -> Option<bool> {
    let mut found = value.last_chunk::<N>()?.map(|byte| u8::from(is_special(byte)));
    for block in value.as_chunks::<N>().0 {
        found.iter_mut().zip(block).for_each(|(found, &byte)| *found |= u8::from(is_special(byte)));
    }
    Some(found != [0; N])
}
