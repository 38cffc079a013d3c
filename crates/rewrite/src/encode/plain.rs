//! Words in the PLAIN encoding.

use crate::table::form::{Form, TOUCHED_VALUES, span, spanned, touch};

/// The bytes that `words` take. A boolean counts as one.
#[inline]
pub(super) fn size_bytes(form: Form, words: &[u64]) -> usize {
    match form {
        Form::Inline(inline) => inline.width * words.len(),
        Form::Spanned { has_length } => {
            words.iter().map(|&word| spanned(word).len() + 4 * usize::from(has_length)).sum()
        }
    }
}

/// Appends the values of `words`. Spans are moved from `heap` to their copies in `out`, which are
/// in the cache for whatever reads them next.
pub(super) fn write(form: Form, heap: &[u8], words: &mut [u64], out: &mut Vec<u8>) {
    /// A short value is copied with its neighbours, which takes no branch on its length.
    const SHORT_BYTES: usize = 48;
    let has_length = match form {
        Form::Inline(inline) => return inline.write(words, out),
        Form::Spanned { has_length } => has_length,
    };
    let mut at = out.len();
    let end = at + size_bytes(form, words);
    out.resize(end + SHORT_BYTES, 0);
    for block in words.chunks_mut(TOUCHED_VALUES) {
        touch(heap, block);
        for word in block {
            let value = spanned(*word);
            let len = value.len();
            if has_length {
                out[at..at + 4].copy_from_slice(&(len as u32).to_le_bytes());
                at += 4;
            }
            match heap[value.start..].first_chunk::<SHORT_BYTES>() {
                Some(short) if len <= SHORT_BYTES => {
                    out[at..at + SHORT_BYTES].copy_from_slice(short)
                }
                _ => out[at..at + len].copy_from_slice(&heap[value]),
            }
            (*word, at) = (span(at..at + len), at + len);
        }
    }
    out.truncate(end);
}

pub(super) fn write_booleans(words: &[u64], out: &mut Vec<u8>) {
    out.extend(
        words.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | bit as u8)),
    );
}
