//! Shrinks one digit to the bits that tell some rows apart, keeping its order.

use fearless_simd::{Level, dispatch};

use crate::digits::Digit;
use crate::few::Few;

/// With fewer rows, preparing a cleverer code than subtraction costs more than it saves.
const MIN_ROWS_FOR_CODES: usize = 64;

/// What some digits have in common.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The smallest digit.
    pub min: u64,
    /// The largest digit.
    pub max: u64,
    pub(crate) set_in_any: u64,
    pub(crate) set_in_all: u64,
}

impl Span {
    const EMPTY: Self = Self { min: u64::MAX, max: 0, set_in_any: 0, set_in_all: u64::MAX };

    /// The span of `digits`.
    pub fn of(level: Level, digits: &[u64]) -> Self {
        // AVX2 compares only signed lanes.
        const SIGN: u64 = 1 << 63;
        dispatch!(level, _simd => {
            let (mut min, mut max, mut set_in_any, mut set_in_all) = (i64::MAX, i64::MIN, 0, u64::MAX);
            for &digit in digits {
                let signed = (digit ^ SIGN).cast_signed();
                (min, max) = (min.min(signed), max.max(signed));
                (set_in_any, set_in_all) = (set_in_any | digit, set_in_all & digit);
            }
            Self { min: min.cast_unsigned() ^ SIGN, max: max.cast_unsigned() ^ SIGN, set_in_any, set_in_all }
        })
    }

    fn union(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            set_in_any: self.set_in_any | other.set_in_any,
            set_in_all: self.set_in_all & other.set_in_all,
        }
    }

    fn varying(self) -> u64 {
        self.set_in_any ^ self.set_in_all
    }
}

/// What has been seen of one digit over some rows.
#[derive(Debug)]
pub struct Tally {
    span: Span,
    /// The distinct digits, as long as they are few and wide. `span` leaves these out.
    few: Option<Few>,
    row_count: usize,
}

impl Default for Tally {
    fn default() -> Self {
        Self { span: Span::EMPTY, few: None, row_count: 0 }
    }
}

impl Tally {
    /// Takes in more digits.
    pub fn add(&mut self, level: Level, digits: &[u64]) {
        if self.row_count == 0 && digits.len() >= MIN_ROWS_FOR_CODES {
            self.few = Few::if_promising(level, digits);
        }
        self.row_count += digits.len();
        if !self.few.as_mut().is_some_and(|few| few.insert(digits)) {
            (self.span, self.few) = (self.span(level).union(Span::of(level, digits)), None);
        }
    }

    /// Takes in the tally of other rows.
    pub fn merge(&mut self, level: Level, other: Self) {
        if self.row_count == 0 {
            *self = other;
            return;
        }
        self.row_count += other.row_count;
        if !self
            .few
            .as_mut()
            .zip(other.few.as_ref())
            .is_some_and(|(ours, theirs)| ours.insert(theirs.digits()))
        {
            (self.span, self.few) = (self.span(level).union(other.span(level)), None);
        }
    }

    pub(crate) fn span(&self, level: Level) -> Span {
        self.few.as_ref().map_or(self.span, |few| Span::of(level, few.digits()))
    }
}

/// An order-preserving map from digits to smaller numbers.
#[derive(Debug)]
enum Code {
    /// The digit less this.
    Offset(u64),
    /// The bits that vary, moved together. Decimal text, for one, varies in half of its bits.
    Squeezed { mask: u64, moves: [u64; 6] },
    /// The digit's rank among few.
    Rank(Few),
}

/// For each of the shifts 1, 2, 4 and so on, the bits that move by it. A bit moves by the number of
/// gaps below it, and taking that number's binary digits from the lowest never makes two collide.
fn moves_of(mask: u64) -> [u64; 6] {
    let (mut moves, mut rest, mut kept) = ([0; 6], mask, 0);
    while rest != 0 {
        let start = rest.trailing_zeros();
        let len = (rest >> start).trailing_ones();
        let (mut run, gaps) = (u64::MAX >> (64 - len) << start, start - kept);
        (rest, kept) = (rest ^ run, kept + len);
        for (step, moving) in moves.iter_mut().enumerate() {
            *moving |= run & u64::from(gaps >> step & 1).wrapping_neg();
            run >>= gaps & (1 << step);
        }
    }
    moves
}

/// Where one digit goes in the word.
#[derive(Debug)]
pub struct Field {
    /// The digit to load.
    pub digit: Digit,
    code: Code,
    dropped_bits: u32,
    /// The lowest bit of the word that the field takes.
    pub(crate) position: u32,
}

/// What became of a digit.
pub(crate) struct Placed {
    /// `None` if the digit is constant or there was no room.
    pub field: Option<Field>,
    /// `None` if all of it fitted, and otherwise how many of its top bits are known to be equal in
    /// rows that tie.
    pub equal_bits: Option<u32>,
}

impl Field {
    /// Puts `digit` just below the bit `top` of the word, in at most `room` bits.
    pub(crate) fn place(digit: Digit, tally: Tally, span: Span, top: u32, room: u32) -> Placed {
        if span.min == span.max {
            return Placed { field: None, equal_bits: None };
        }
        let (varying, bits_of) = (span.varying(), |value: u64| 64 - value.leading_zeros());
        let offset_bits = bits_of(span.max - span.min) - varying.trailing_zeros();
        // The code, its width, and how many of its low bits are constant.
        let (code, bits, constant_bits) = match tally.few {
            Some(few) => {
                let bits = bits_of(few.digits().len() as u64 - 1);
                (Code::Rank(few.ranked()), bits, 0)
            }
            None if tally.row_count >= MIN_ROWS_FOR_CODES
                && varying.count_ones() + 4 <= offset_bits =>
            {
                (
                    Code::Squeezed { mask: varying, moves: moves_of(varying) },
                    varying.count_ones(),
                    0,
                )
            }
            // Dropping the shared top bits is as good as subtracting, and keeps ties byte-aligned.
            None if bits_of(varying) == bits_of(span.max - span.min) => {
                let shared = span.set_in_all & !(u64::MAX >> varying.leading_zeros());
                (Code::Offset(shared), bits_of(varying), varying.trailing_zeros())
            }
            None => {
                (Code::Offset(span.min), bits_of(span.max - span.min), varying.trailing_zeros())
            }
        };
        let taken = room.min(bits - constant_bits);
        let dropped_bits = bits - taken;
        let equal_bits = (dropped_bits > constant_bits).then(|| match code {
            Code::Squeezed { mask, .. } => {
                (0..taken).fold(mask, |left, _| left ^ (1 << left.ilog2())).leading_zeros()
            }
            Code::Offset(base) if base.trailing_zeros() >= dropped_bits => 64 - dropped_bits,
            _ => varying.leading_zeros(),
        });
        Placed {
            field: (taken > 0).then(|| Self { digit, code, dropped_bits, position: top - taken }),
            equal_bits,
        }
    }

    /// Adds this field, made from `digits`, to `words`.
    pub fn add(&self, level: Level, digits: &[u64], words: &mut [u64]) {
        let (dropped_bits, position) = (self.dropped_bits, self.position);
        #[inline(always)]
        fn each(digits: &[u64], words: &mut [u64], field: impl Fn(u64) -> u64) {
            words.iter_mut().zip(digits).for_each(|(word, &digit)| *word |= field(digit));
        }
        dispatch!(level, _simd => match self.code {
            Code::Offset(base) => each(digits, words, |digit| digit.wrapping_sub(base) >> dropped_bits << position),
            Code::Rank(ref few) => {
                let rank = few.ranker();
                each(digits, words, |digit| rank(digit) >> dropped_bits << position);
            }
            Code::Squeezed { mask, moves } => each(digits, words, #[inline(always)] |digit| {
                let step = |bits: u64, step: usize| bits & !moves[step] | (bits & moves[step]) >> (1 << step);
                (0..6).fold(digit & mask, step) >> dropped_bits << position
            }),
        });
    }
}
