//! A list of 64-bit words, held in the fewest bytes that its largest needs.

use arrow_buffer::Buffer;
use fearless_simd::{Level, dispatch};

/// Runs `$body` with `$type` as the unsigned integer of `$bytes` bytes.
macro_rules! with_width {
    ($bytes:expr, $type:ident => $body:expr) => {
        match $bytes {
            1 => {
                type $type = u8;
                $body
            }
            2 => {
                type $type = u16;
                $body
            }
            4 => {
                type $type = u32;
                $body
            }
            _ => {
                type $type = u64;
                $body
            }
        }
    };
}

/// Finished words.
#[derive(Clone, Debug)]
pub(crate) struct Words {
    pub buffer: Buffer,
    /// The bytes of each: 1, 2, 4 or 8.
    pub width: usize,
    /// No word has a bit that this lacks.
    pub all_bits: u64,
}

impl Words {
    /// Fills `out` with the words at `indexes`.
    #[allow(clippy::useless_conversion, reason = "one body serves every width")]
    pub fn gather(&self, indexes: &[u32], out: &mut [u64]) {
        with_width!(self.width, T => {
            let words = self.buffer.typed_data::<T>();
            out.iter_mut().zip(indexes).for_each(|(slot, &at)| *slot = words[at as usize].into());
        });
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = u64> + Clone {
        #[allow(clippy::useless_conversion, reason = "one body serves every width")]
        (0..self.buffer.len() / self.width)
            .map(|at| with_width!(self.width, T => self.buffer.typed_data::<T>()[at].into()))
    }
}

/// Words that are still being added to.
pub(crate) struct Growing {
    words: Narrowest,
    all_bits: u64,
    capacity: usize,
}

enum Narrowest {
    One(Vec<u8>),
    Two(Vec<u16>),
    Four(Vec<u32>),
    Eight(Vec<u64>),
}

macro_rules! each_vector {
    ($words:expr, $vector:ident => $body:expr) => {
        match $words {
            Narrowest::One($vector) => $body,
            Narrowest::Two($vector) => $body,
            Narrowest::Four($vector) => $body,
            Narrowest::Eight($vector) => $body,
        }
    };
}

fn width_for(bits: u64) -> usize {
    (8 - bits.leading_zeros() as usize / 8).next_power_of_two()
}

#[allow(
    clippy::useless_conversion,
    clippy::unnecessary_cast,
    reason = "one body serves every width"
)]
impl Growing {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { words: Narrowest::One(Vec::new()), all_bits: 0, capacity }
    }

    pub fn len(&self) -> usize {
        each_vector!(&self.words, words => words.len())
    }

    pub fn extend(&mut self, block: &[u64]) {
        let level = Level::new();
        let bits =
            dispatch!(level, _simd => block.iter().fold(self.all_bits, |all, word| all | word));
        if width_for(bits) > width_for(self.all_bits) || self.len() == 0 {
            self.replace(bits, |word| word);
        }
        self.all_bits = bits;
        each_vector!(&mut self.words, words => {
            dispatch!(level, _simd => push_all(words, block.iter().copied()))
        });
    }

    /// Maps each word to one that has only `all_bits`.
    pub fn replace(&mut self, all_bits: u64, map: impl Fn(u64) -> u64) {
        let mut new = match width_for(all_bits) {
            1 => Narrowest::One(Vec::with_capacity(self.capacity)),
            2 => Narrowest::Two(Vec::with_capacity(self.capacity)),
            4 => Narrowest::Four(Vec::with_capacity(self.capacity)),
            _ => Narrowest::Eight(Vec::with_capacity(self.capacity)),
        };
        each_vector!(&self.words, old => {
            each_vector!(&mut new, new => push_all(new, old.iter().map(|&word| map(word.into()))))
        });
        (self.words, self.all_bits) = (new, all_bits);
    }

    pub fn finish(self) -> Words {
        let buffer = each_vector!(self.words, words => Buffer::from_vec(words));
        Words { buffer, width: width_for(self.all_bits), all_bits: self.all_bits }
    }
}

#[inline(always)]
fn push_all<T: arrow_buffer::ArrowNativeType>(out: &mut Vec<T>, words: impl Iterator<Item = u64>) {
    out.extend(words.map(|word| T::usize_as(word as usize)));
}
