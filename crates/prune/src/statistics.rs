//! Bounds from statistics that are held in Arrow arrays.

use std::ops::Range;

use arrow_array::{Array, UInt64Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use fearless_simd::{Level, dispatch};

use crate::arrays::{Cells, Visit, visit};
use crate::bounds::LANES;
use crate::domain::Domain;
use crate::{Bounds, PruneError, Summary, Value};

impl Bounds {
    /// The bounds from Arrow arrays with one entry for each container, as catalogues and
    /// DataFusion's `PruningStatistics` hold them. A null entry means unknown.
    ///
    /// # Errors
    ///
    /// If the arrays differ in length, or `mins` and `maxes` differ in type.
    pub fn from_arrays(
        mins: &dyn Array,
        maxes: &dyn Array,
        null_counts: Option<&UInt64Array>,
        row_counts: Option<&UInt64Array>,
    ) -> Result<Self, PruneError> {
        let mut lengths =
            [null_counts, row_counts].into_iter().flatten().map(Array::len).chain([maxes.len()]);
        if mins.data_type() != maxes.data_type() || lengths.any(|len| len != mins.len()) {
            return Err(PruneError::WrongBounds {
                reason: "their arrays differ in type or length".into(),
            });
        }
        let unknown = [mins, maxes].map(Array::logical_nulls);
        let (data_type, len) = (mins.data_type(), mins.len());
        let statistics = Statistics { data_type, len, unknown, null_counts, row_counts };
        let bounds = visit([mins, maxes], &statistics).map_err(PruneError::unreadable)?;
        let counts_alone = (0..len).map(|at| statistics.summary(at, [None; 2]));
        Ok(bounds.unwrap_or_else(|| Self::new(data_type, counts_alone)))
    }
}

/// All but the values of the bounds.
struct Statistics<'a> {
    data_type: &'a DataType,
    len: usize,
    /// The minimums and the maximums that are null.
    unknown: [Option<NullBuffer>; 2],
    null_counts: Option<&'a UInt64Array>,
    row_counts: Option<&'a UInt64Array>,
}

impl Statistics<'_> {
    fn summary<'a>(&self, at: usize, sides: [Option<Value<'a>>; 2]) -> Summary<'a> {
        let [min, max] = [0, 1].map(|side| {
            sides[side].filter(|_| self.unknown[side].as_ref().is_none_or(|of| of.is_valid(at)))
        });
        let [null_count, row_count] = [self.null_counts, self.row_counts]
            .map(|counts| Some(counts.filter(|counts| counts.is_valid(at))?.value(at)));
        Summary { min, max, row_count, null_count, nan_count: None }
    }

    /// Which of `containers` may hold a null, if no entry of theirs is null and each may hold a value.
    #[inline(always)]
    fn may_null_if_usual(&self, containers: Range<usize>) -> Option<u64> {
        let counts = [self.null_counts, self.row_counts];
        let of_counts = counts.into_iter().flatten().filter_map(Array::nulls);
        let is_full = |nulls: &NullBuffer| {
            nulls.inner().slice(containers.start, containers.len()).count_set_bits()
                == containers.len()
        };
        let [nulls, rows] = counts.map(|counts| Some(&counts?.values()[containers.clone()]));
        let pairs = nulls.unwrap_or(&[0; LANES]).iter().zip(rows.unwrap_or_default());
        let may_value = pairs.fold(true, |all, (nulls, rows)| all & (nulls < rows));
        let bits = |nulls: &[u64]| {
            nulls
                .iter()
                .enumerate()
                .fold(0, |bits, (lane, &count)| bits | u64::from(count > 0) << lane)
        };
        (may_value && self.unknown.iter().flatten().chain(of_counts).all(is_full))
            .then(|| nulls.map_or(u64::MAX, bits))
    }

    #[inline(always)]
    fn fill(&self, bounds: &mut Bounds, domain: Domain, [mins, maxes]: &[impl Cells; 2]) {
        for start in (0..self.len).step_by(LANES) {
            let block = start..self.len.min(start + LANES);
            if let Some(may_null) = self.may_null_if_usual(block.clone()) {
                if domain == Domain::Bytes {
                    let [low, high] = &mut bounds.strings.sides;
                    mins.append_to(low, block.clone());
                    maxes.append_to(high, block.clone());
                    bounds.push_bounded(domain, may_null, block.len(), std::iter::empty());
                } else {
                    let sides = mins.rows(block.clone()).zip(maxes.rows(block.clone()));
                    bounds.push_bounded(domain, may_null, block.len(), sides);
                }
            } else {
                let summary = |at| self.summary(at, [Some(mins.at(at)), Some(maxes.at(at))]);
                bounds.extend(domain, block.map(summary));
            }
        }
    }
}

impl Visit<2> for &Statistics<'_> {
    type Output = Bounds;

    fn visit(self, sides: [impl Cells; 2]) -> Bounds {
        let mut bounds = Bounds::with_capacity(self.data_type, self.len);
        dispatch!(Level::new(), _simd => {
            match bounds.domain {
                Domain::Signed => self.fill(&mut bounds, Domain::Signed, &sides),
                other => self.fill(&mut bounds, other, &sides),
            }
            bounds.finish();
        });
        bounds
    }
}
