//! Rules out strings that lack a fragment, with one search for many that lie side by side.
//!
//! It goes by addresses, so it needs to know nothing of how the strings are laid out.

use std::marker::PhantomData;
use std::ops::Range;

use memchr::memmem::Finder;

/// A string that starts within this many bytes of the last search's end goes on with its run.
const MAX_GAP_BYTES: usize = 256;

/// A search reads as far ahead as its run has come, up to this, so scattered strings waste little.
const MAX_AHEAD_BYTES: usize = 16 << 10;

pub(crate) struct Search<'a> {
    finder: &'a Finder<'a>,
    /// The addresses of bytes in which the fragment is nowhere whole.
    lacking: Range<usize>,
    /// Whether the byte after them completes it.
    is_found: bool,
    run_start: usize,
    /// What was searched must stay as it is.
    searched: PhantomData<&'a [u8]>,
}

impl<'a> Search<'a> {
    /// The fragment that `finder` seeks is not empty.
    pub fn new(finder: &'a Finder<'a>) -> Self {
        Self { finder, lacking: 0..0, is_found: false, run_start: 0, searched: PhantomData }
    }

    /// Whether the last search showed that `value` lacks the fragment.
    #[inline(always)]
    pub fn has_ruled_out(&self, value: &[u8]) -> bool {
        let start = value.as_ptr().addr();
        self.lacking.start <= start && start + value.len() <= self.lacking.end
    }

    /// False only if `value` lacks the fragment. `onward` is `value` with the rest of its buffer.
    pub fn may_hold(&mut self, value: &'a [u8], onward: &'a [u8]) -> bool {
        let (start, len) = (value.as_ptr().addr(), self.finder.needle().len());
        if value.len() < len {
            return false;
        }
        let covers_find =
            self.is_found && self.lacking.start <= start && start + len <= self.lacking.end + 1;
        // A string that stands alone, as a short one does in its view, does not end the run.
        if covers_find || onward.len() == value.len() {
            return true;
        }
        if !(self.lacking.start..=self.lacking.end + MAX_GAP_BYTES).contains(&start) {
            self.run_start = start;
        }
        let ahead = MAX_AHEAD_BYTES.min(start - self.run_start);
        let searched = &onward[..onward.len().min(value.len() + ahead)];
        let found = self.finder.find(searched);
        let lacking_len = found.map_or(searched.len(), |at| at + len - 1);
        (self.lacking, self.is_found) = (start..start + lacking_len, found.is_some());
        lacking_len < value.len()
    }
}
