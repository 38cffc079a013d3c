//! One column's statistics for many containers, laid out for vector compares.

use arrow_schema::DataType;
use fearless_simd::{Level, dispatch};

use crate::Value;
use crate::domain::{Domain, NAN_KEY};
use crate::strings::Strings;

/// What is known about one column of one container. `None` means unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary<'a> {
    /// No value is smaller, nulls and NaNs aside.
    pub min: Option<Value<'a>>,
    /// No value is larger, nulls and NaNs aside.
    pub max: Option<Value<'a>>,
    /// The rows, null ones included.
    pub row_count: Option<u64>,
    /// The null rows.
    pub null_count: Option<u64>,
    /// The NaN rows. It matters only for floats.
    pub nan_count: Option<u64>,
}

impl Summary<'_> {
    /// Nothing is known.
    pub const UNKNOWN: Self =
        Self { min: None, max: None, row_count: None, null_count: None, nan_count: None };
}

/// The usual summary: both bounds are known, and the counts leave room for a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounded<'a> {
    /// No value is smaller, nulls and NaNs aside.
    pub min: Value<'a>,
    /// No value is larger, nulls and NaNs aside.
    pub max: Value<'a>,
    /// False only if no row is null.
    pub may_null: bool,
}

/// Containers are held in blocks of this many, one bit of a word each.
pub(crate) const LANES: usize = 64;

/// What holds for a whole block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    /// The least minimum and the greatest maximum among containers that may hold a value.
    pub least: u64,
    pub greatest: u64,
    /// The containers that may hold a value that is neither null nor NaN.
    pub may_value: u64,
    pub may_null: u64,
    pub may_nan: u64,
    /// The containers whose byte strings lack a side, which keys cannot express.
    pub open_ended: u64,
}

impl Block {
    /// Before any container is admitted. Most may hold a value, so that bit is only ever cleared.
    const NEW: Self = Self {
        least: u64::MAX,
        greatest: 0,
        may_value: u64::MAX,
        may_null: 0,
        may_nan: 0,
        open_ended: 0,
    };

    /// Notes what the counts say of one container, and returns its bounds unless they contradict them.
    #[inline(always)]
    fn admit<'a>(
        &mut self,
        lane: usize,
        is_float: bool,
        summary: Summary<'a>,
    ) -> [Option<Value<'a>>; 2] {
        let Summary { min, max, row_count, null_count, nan_count } = summary;
        let nan_count = if is_float { nan_count } else { Some(0) };
        let counted = null_count.unwrap_or(0).saturating_add(nan_count.unwrap_or(0));
        let is_bounded = |side: Option<Value>| {
            side.is_some_and(|side| !matches!(side, Value::Float(f) if f.is_nan()))
        };
        let mut note = |may_value: bool, null_count: Option<u64>, nan_count: Option<u64>| {
            self.may_value &= !(u64::from(!may_value) << lane);
            self.may_null |= u64::from(null_count.map_or(may_value, |count| count > 0)) << lane;
            self.may_nan |=
                u64::from(is_float && nan_count.map_or(may_value, |count| count > 0)) << lane;
        };
        if row_count.is_none_or(|rows| counted < rows) {
            note(true, null_count, nan_count);
            return [min, max];
        }
        std::hint::cold_path();
        if row_count == Some(counted) && !is_bounded(min) && !is_bounded(max) {
            note(false, null_count, nan_count);
        } else {
            note(true, None, None);
        }
        [None; 2]
    }
}

/// The keys of two bounds. An unknown or impossible bound becomes the domain's extreme.
#[inline(always)]
fn keys_of(domain: Domain, [min, max]: [Option<Value>; 2]) -> (u64, u64) {
    let is_float = domain == Domain::Float;
    let (min, max) = (min.and_then(|min| domain.key(min)), max.and_then(|max| domain.key(max)));
    let has_nan = is_float && (min == Some(NAN_KEY) || max == Some(NAN_KEY));
    // Floats stop short of NaN, which the counts speak for.
    let top = u64::MAX - u64::from(is_float);
    let (min, max) = (min.unwrap_or(0), max.unwrap_or(top));
    if has_nan || min > max { (0, top) } else { (min, max) }
}

/// One column's statistics for many containers.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub(crate) domain: Domain,
    pub(crate) len: usize,
    pub(crate) blocks: Vec<Block>,
    /// Each block's minimums and maximums.
    pub(crate) keys: Vec<[[u64; LANES]; 2]>,
    pub(crate) strings: Strings,
    /// Set by [`for_skipping_only`](Self::for_skipping_only).
    pub(crate) is_for_skipping_only: bool,
}

impl Bounds {
    /// The bounds of a column of `data_type`, with one summary for each container.
    ///
    /// What contradicts itself is dropped: a minimum above its maximum, a NaN as a bound, a value
    /// of another type, counts above the row count, or bounds where the counts leave no value.
    pub fn new<'a>(data_type: &DataType, summaries: impl IntoIterator<Item = Summary<'a>>) -> Self {
        let summaries = summaries.into_iter();
        let mut bounds = Self::with_capacity(data_type, summaries.size_hint().0);
        // A loop for each of the usual domains, so that none decides it again for each container.
        match bounds.domain {
            Domain::Signed => bounds.extend(Domain::Signed, summaries),
            Domain::Bytes => bounds.extend(Domain::Bytes, summaries),
            other => bounds.extend(other, summaries),
        }
        dispatch!(Level::new(), _simd => bounds.finish());
        bounds
    }

    /// Like [`new`](Self::new), with less work for each of the `len` containers that `bounded`
    /// describes. `summary` is asked about the others.
    #[inline]
    pub fn from_fn<'a>(
        data_type: &DataType,
        len: usize,
        bounded: impl Fn(usize) -> Option<Bounded<'a>>,
        summary: impl Fn(usize) -> Summary<'a>,
    ) -> Self {
        let mut bounds = Self::with_capacity(data_type, len);
        match bounds.domain {
            Domain::Signed => bounds.fill(Domain::Signed, len, bounded, &summary),
            Domain::Bytes => bounds.fill(Domain::Bytes, len, bounded, &summary),
            other => bounds.extend(other, (0..len).map(summary)),
        }
        dispatch!(Level::new(), _simd => bounds.finish());
        bounds
    }

    #[inline(always)]
    fn fill<'a>(
        &mut self,
        domain: Domain,
        len: usize,
        bounded: impl Fn(usize) -> Option<Bounded<'a>>,
        summary: &dyn Fn(usize) -> Summary<'a>,
    ) {
        for start in (0..len).step_by(LANES) {
            let (mut block, [mut mins, mut maxes]) = (Block::NEW, [[0; LANES]; 2]);
            let (lane_count, mut may_nulls) = (LANES.min(len - start), 0);
            for lane in 0..lane_count {
                (mins[lane], maxes[lane]) = match bounded(start + lane) {
                    Some(Bounded { min, max, may_null }) => {
                        may_nulls |= u64::from(may_null) << lane;
                        self.keep(domain, [Some(min), Some(max)])
                    }
                    None => self.keep_unusual(&mut block, lane, summary(start + lane)),
                };
            }
            block.may_null |= may_nulls;
            self.push(block, [mins, maxes], lane_count);
        }
    }

    #[cold]
    fn keep_unusual(&mut self, block: &mut Block, lane: usize, summary: Summary) -> (u64, u64) {
        self.keep(self.domain, block.admit(lane, false, summary))
    }

    pub(crate) fn with_capacity(data_type: &DataType, container_count: usize) -> Self {
        let (domain, block_count) = (Domain::of(data_type), container_count.div_ceil(LANES));
        let strings = domain.is_bytes().then(|| Strings::with_capacity(block_count * LANES));
        Self {
            domain,
            len: 0,
            blocks: Vec::with_capacity(block_count),
            keys: Vec::with_capacity(block_count),
            strings: strings.unwrap_or_default(),
            is_for_skipping_only: false,
        }
    }

    /// Returns bounds that may prove [`NoRow`](crate::Matches::NoRow), but never
    /// [`EveryRow`](crate::Matches::EveryRow). The rows of a container that is read are then tested.
    #[must_use]
    pub fn for_skipping_only(self) -> Self {
        Self { is_for_skipping_only: true, ..self }
    }

    /// The number of containers.
    pub fn container_count(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn extend<'a>(
        &mut self,
        domain: Domain,
        mut summaries: impl Iterator<Item = Summary<'a>>,
    ) {
        while self.len.is_multiple_of(LANES) {
            let (mut block, [mut mins, mut maxes], mut len) = (Block::NEW, [[0; LANES]; 2], 0);
            while len < LANES
                && let Some(summary) = summaries.next()
            {
                let sides = block.admit(len, domain == Domain::Float, summary);
                (mins[len], maxes[len]) = self.keep(domain, sides);
                len += 1;
            }
            if len == 0 {
                return;
            }
            self.push(block, [mins, maxes], len);
        }
    }

    /// Adds a block of containers that each have both bounds, may hold a value, and state no count of NaNs.
    /// `sides` is empty if their strings were added already.
    #[inline(always)]
    pub(crate) fn push_bounded<'a>(
        &mut self,
        domain: Domain,
        may_null: u64,
        len: usize,
        sides: impl Iterator<Item = (Value<'a>, Value<'a>)>,
    ) {
        let [mut mins, mut maxes] = [[0; LANES]; 2];
        for (keys, (min, max)) in mins.iter_mut().zip(&mut maxes).zip(sides) {
            (*keys.0, *keys.1) = self.keep(domain, [Some(min), Some(max)]);
        }
        let all = u64::MAX >> (LANES - len);
        let may_nan = if domain == Domain::Float { all } else { 0 };
        self.push(Block { may_null: may_null & all, may_nan, ..Block::NEW }, [mins, maxes], len);
    }

    /// The keys of one container's bounds. Byte strings are kept, and get their keys in `finish`.
    #[inline(always)]
    fn keep(&mut self, domain: Domain, sides: [Option<Value>; 2]) -> (u64, u64) {
        match (domain, sides) {
            (Domain::Bytes, [Some(Value::Bytes(min)), Some(Value::Bytes(max))]) => {
                self.strings.push([Some(min), Some(max)]);
            }
            (Domain::Bytes | Domain::WideDecimal, [min, max]) => {
                let [min, max] = [min, max].map(|side| domain.bytes(side?));
                self.strings.push([min.as_deref(), max.as_deref()]);
            }
            _ => return keys_of(domain, sides),
        }
        (0, 0)
    }

    #[inline(always)]
    fn push(&mut self, mut block: Block, keys: [[u64; LANES]; 2], len: usize) {
        self.len += len;
        block.may_value &= u64::MAX >> (LANES - len);
        self.blocks.push(block);
        self.keys.push(keys);
    }

    #[inline(always)]
    pub(crate) fn finish(&mut self) {
        if self.domain.is_bytes() {
            self.strings.find_shared();
        }
        for (index, (block, [mins, maxes])) in
            self.blocks.iter_mut().zip(&mut self.keys).enumerate()
        {
            if self.domain.is_bytes() {
                block.open_ended =
                    self.strings.fill_keys(index * LANES, mins, maxes) & block.may_value;
            }
            let bounded = block.may_value & !block.open_ended;
            let (mut least, mut greatest) = (u64::MAX, 0);
            for lane in 0..LANES {
                let mask = (bounded >> lane & 1).wrapping_neg();
                (least, greatest) =
                    (least.min(mins[lane] | !mask), greatest.max(maxes[lane] & mask));
            }
            (block.least, block.greatest) = (least, greatest);
        }
    }
}

/// The positions of the set bits.
#[inline]
pub(crate) fn lanes(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}
