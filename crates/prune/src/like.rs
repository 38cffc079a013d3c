//! LIKE patterns: what their prefix proves, and whether a value matches.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use memchr::memmem::Finder;

use crate::PruneError;
use crate::fragment::Search;

/// Text between `%` signs: literal pieces with one `_` between each and the next.
#[derive(Clone, Debug)]
struct Segment {
    pieces: Vec<Vec<u8>>,
    /// Finds the first piece.
    finder: Finder<'static>,
}

/// A LIKE pattern with its escapes resolved.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// Never empty, and with one `%` between each and the next.
    segments: Vec<Segment>,
    /// Whether `_` stands for a UTF-8 character, and not for a byte.
    is_text: bool,
}

/// What a pattern needs beyond its prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Beyond {
    /// The value ends there.
    Nothing,
    /// Any bytes may follow.
    Anything,
    /// Only matching can tell.
    More,
}

impl Pattern {
    pub(crate) fn parse(
        pattern: &str,
        escape: Option<char>,
        is_text: bool,
    ) -> Result<Self, PruneError> {
        let mut segments = vec![vec![String::new()]];
        let mut chars = pattern.chars();
        while let Some(char) = chars.next() {
            let count = segments.len();
            let pieces = &mut segments[count - 1];
            let last = pieces.len() - 1;
            match char {
                _ if Some(char) == escape => {
                    pieces[last].push(chars.next().ok_or_else(|| PruneError::Syntax {
                        reason: "a LIKE pattern cannot end with its escape character".into(),
                    })?)
                }
                '%' if count > 1 && *pieces == [""] => {}
                '%' => segments.push(vec![String::new()]),
                '_' => pieces.push(String::new()),
                _ => pieces[last].push(char),
            }
        }
        let segment = |pieces: Vec<String>| Segment {
            finder: Finder::new(&pieces[0]).into_owned(),
            pieces: pieces.into_iter().map(String::into_bytes).collect(),
        };
        Ok(Self { segments: segments.into_iter().map(segment).collect(), is_text })
    }

    /// The bytes that every match starts with.
    pub(crate) fn prefix(&self) -> (&[u8], Beyond) {
        let beyond = match &self.segments[..] {
            [only] if only.pieces.len() == 1 => Beyond::Nothing,
            [first, last] if first.pieces.len() == 1 && last.pieces == [b""] => Beyond::Anything,
            _ => Beyond::More,
        };
        (&self.segments[0].pieces[0], beyond)
    }

    /// Which of `len` values match. The arguments are those of `Term::test_bytes`.
    #[inline]
    pub(crate) fn match_all<'a>(
        &self,
        len: usize,
        value: impl Fn(usize) -> &'a [u8],
        onward: impl Fn(usize) -> &'a [u8],
    ) -> BooleanBuffer {
        // The first and the last segment have their places, so they need no search.
        let floating = self.segments.get(1..self.segments.len() - 1).unwrap_or_default();
        let finders = floating.iter().map(|segment| &segment.finder);
        match finders.max_by_key(|finder| finder.needle().len()) {
            Some(finder) if !finder.needle().is_empty() => {
                let (mut search, mut rows) = (Search::new(finder), 0..len);
                let mut matching = BooleanBufferBuilder::new(len);
                matching.append_n(len, false);
                while let Some(at) = rows.find(|&at| !search.has_ruled_out(value(at))) {
                    if search.may_hold(value(at), onward(at)) && self.matches(value(at)) {
                        matching.set_bit(at, true);
                    }
                }
                matching.build()
            }
            _ => BooleanBuffer::collect_bool(len, |at| self.matches(value(at))),
        }
    }

    /// Whether the whole of `value` matches.
    pub fn matches(&self, value: &[u8]) -> bool {
        let Some(rest) = self.strip_start(&self.segments[0], value) else { return false };
        let Some((last, middle)) = self.segments[1..].split_last() else { return rest.is_empty() };
        // The leftmost match of each segment leaves the most room for those after it.
        self.strip_end(last, rest)
            .and_then(|rest| {
                middle.iter().try_fold(rest, |rest, segment| self.skip_past(segment, rest))
            })
            .is_some()
    }

    fn is_continuation(&self, byte: u8) -> bool {
        self.is_text && byte & 0xc0 == 0x80
    }

    fn strip_start<'a>(&self, segment: &Segment, value: &'a [u8]) -> Option<&'a [u8]> {
        let rest = without_start(value, &segment.pieces[0])?;
        segment.pieces[1..].iter().try_fold(rest, |rest, piece| {
            let rest = rest.get(1..)?;
            let continued = rest.iter().take_while(|&&byte| self.is_continuation(byte)).count();
            without_start(&rest[continued..], piece)
        })
    }

    fn strip_end<'a>(&self, segment: &Segment, value: &'a [u8]) -> Option<&'a [u8]> {
        let rest = segment.pieces[1..].iter().rev().try_fold(value, |rest, piece| {
            let rest = without_end(rest, piece)?;
            Some(&rest[..rest.iter().rposition(|&byte| !self.is_continuation(byte))?])
        })?;
        without_end(rest, &segment.pieces[0])
    }

    fn skip_past<'a>(&self, segment: &Segment, mut value: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            value = &value[segment.finder.find(value)?..];
            let starts_a_character = value.first().is_none_or(|&byte| !self.is_continuation(byte));
            if starts_a_character && let Some(rest) = self.strip_start(segment, value) {
                return Some(rest);
            }
            value = value.get(1..)?;
        }
    }
}

/// An empty piece is never compared: its pointer dangles, and on AVX-512 the masked load in glibc's
/// `memcmp` then takes about 100 ns.
#[inline]
fn without_start<'a>(value: &'a [u8], piece: &[u8]) -> Option<&'a [u8]> {
    if piece.is_empty() { Some(value) } else { value.strip_prefix(piece) }
}

#[inline]
fn without_end<'a>(value: &'a [u8], piece: &[u8]) -> Option<&'a [u8]> {
    if piece.is_empty() { Some(value) } else { value.strip_suffix(piece) }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    fn by_backtracking(pattern: &[char], value: &[char]) -> bool {
        match (pattern, value) {
            (['%', rest @ ..], _) => {
                (0..=value.len()).any(|skipped| by_backtracking(rest, &value[skipped..]))
            }
            ([wanted, rest @ ..], [found, more @ ..]) => {
                (*wanted == '_' || wanted == found) && by_backtracking(rest, more)
            }
            _ => pattern.is_empty() && value.is_empty(),
        }
    }

    #[test]
    fn matching_agrees_with_backtracking() {
        for seed in 0..20_000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut chars = |alphabet: &[char]| {
                (0..rng.usize(..7))
                    .map(|_| alphabet[rng.usize(..alphabet.len())])
                    .collect::<Vec<_>>()
            };
            let (pattern, value) = (chars(&['a', 'é', '%', '%', '_']), chars(&['a', 'é', '語']));
            let parsed = Pattern::parse(&String::from_iter(&pattern), None, true).unwrap();
            assert_eq!(
                parsed.matches(String::from_iter(&value).as_bytes()),
                by_backtracking(&pattern, &value),
                "seed {seed}"
            );
        }
    }
}
