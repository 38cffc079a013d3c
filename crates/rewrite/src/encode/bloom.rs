//! A column chunk's bloom filter.

use std::io;

use parqtune_pages::bloom_hash;
use parquet::bloom_filter::Sbbf;

use crate::table::form::{Form, Number, spanned};

/// The share of absent values that a bloom filter lets through.
const FALSE_POSITIVE_RATE: f64 = 0.01;

/// Returns the encoded filter of `words`, whose spans refer to `heap`.
pub(super) fn build_bloom_filter(form: Form, heap: &[u8], words: &[u64]) -> io::Result<Vec<u8>> {
    let mut filter = Sbbf::new_with_ndv_fpp(words.len() as u64, FALSE_POSITIVE_RATE)?;
    let mut bytes = Vec::new();
    match form {
        Form::Inline(inline) => {
            inline.write(words, &mut bytes);
            if inline.number == Number::Float {
                // Engines treat the zeros as equal, and all NaNs, but probe only the literal's bits.
                let sign = inline.sign_bit();
                let infinity = inline.infinity();
                if words.iter().any(|word| word & !sign == 0) {
                    inline.write(&[0, sign], &mut bytes);
                }
                if words.iter().any(|word| word & !sign > infinity) {
                    let quiet_nan = infinity | infinity >> 1;
                    inline.write(&[quiet_nan, quiet_nan | sign], &mut bytes);
                }
            }
            for value in bytes.chunks(inline.width) {
                filter.insert_hash(bloom_hash(value));
            }
        }
        Form::Spanned { .. } => {
            for &word in words {
                filter.insert_hash(bloom_hash(&heap[spanned(word)]));
            }
        }
    }
    filter.fold_to_target_fpp(FALSE_POSITIVE_RATE);
    bytes.clear();
    filter.write(&mut bytes)?;
    Ok(bytes)
}
