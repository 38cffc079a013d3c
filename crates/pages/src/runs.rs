//! Levels and dictionary codes in Parquet's hybrid of repeated and bit-packed runs.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use bytes::Bytes;
use fearless_simd::{Level, dispatch};

use crate::unpack::{unpack, value_at};
use crate::{Result, damaged};
use parqtune_dataset::thrift::Reader;

#[derive(Clone, Copy, Debug)]
enum Content {
    Repeated(u32),
    /// Where the packed values start in the data.
    Packed(u32),
}

#[derive(Clone, Copy, Debug)]
struct Run {
    start: u32,
    end: u32,
    content: Content,
}

/// Small integers that are still encoded, with an index of their runs for reading any part.
#[derive(Clone, Debug)]
pub struct Runs {
    data: Bytes,
    width: usize,
    runs: Vec<Run>,
}

impl Runs {
    /// Indexes the first `count` values of `data`.
    pub(crate) fn parse(data: Bytes, width: usize, count: usize) -> Result<Self> {
        let index = || {
            let (mut reader, mut runs, mut start) = (Reader(&data), Vec::new(), 0);
            while start < count {
                let header = reader.varint()?;
                let stated = usize::try_from(header >> 1).ok()?.min(count);
                let len = (if header & 1 == 1 { 8 * stated } else { stated }).min(count - start);
                let content = if header & 1 == 1 {
                    let offset = data.len() - reader.0.len();
                    // Some writers leave out the padding of the last group.
                    reader.0.split_off(..(len * width).div_ceil(8))?;
                    Content::Packed(offset as u32)
                } else {
                    Content::Repeated(value_at(reader.0.split_off(..width.div_ceil(8))?, 32, 0))
                };
                runs.extend((len > 0).then_some(Run {
                    start: start as u32,
                    end: (start + len) as u32,
                    content,
                }));
                start += len;
            }
            Some(runs)
        };
        let runs = (width <= 32)
            .then(index)
            .flatten()
            .ok_or_else(|| damaged("a page's levels or codes end too soon"))?;
        Ok(Self { data, width, runs })
    }

    /// The deprecated BIT_PACKED levels, whose values start at the most significant bit.
    pub(crate) fn of_bit_packed(data: &[u8], width: usize, count: usize) -> Self {
        let bit = |at: usize| data[at / 8] >> (7 - at % 8) & 1 == 1;
        let flipped = BooleanBuffer::collect_bool(count * width, |at| {
            bit(at / width * width + width - 1 - at % width)
        });
        let runs = vec![Run { start: 0, end: count as u32, content: Content::Packed(0) }];
        Self { data: Bytes::copy_from_slice(flipped.values()), width, runs }
    }

    /// The value of all, if they are written as repeats of one.
    pub fn constant(&self) -> Option<u32> {
        let Content::Repeated(first) = self.runs.first()?.content else { return None };
        self.runs
            .iter()
            .all(|run| matches!(run.content, Content::Repeated(value) if value == first))
            .then_some(first)
    }

    /// Fills `out` with the values from `first` on.
    pub fn unpack(&self, first: usize, mut out: &mut [u32]) {
        let (level, mut next) = (Level::new(), first);
        for run in &self.runs[self.runs.partition_point(|run| run.end as usize <= first)..] {
            let Some(part) = out
                .split_off_mut(..(run.end as usize - next).min(out.len()))
                .filter(|part| !part.is_empty())
            else {
                break;
            };
            match run.content {
                Content::Repeated(value) => part.fill(value),
                Content::Packed(offset) => unpack(
                    level,
                    &self.data[offset as usize..],
                    self.width,
                    next - run.start as usize,
                    part,
                ),
            }
            next = run.end as usize;
        }
    }

    /// Replaces each of `positions`, which do not descend, by the value there.
    pub fn pick(&self, positions: &mut [u32], scratch: &mut Vec<u32>) {
        // Unpacking costs about this fraction of reading one value alone.
        const UNPACKED_PER_PICKED: usize = 16;
        let (Some(&first), Some(&last)) = (positions.first(), positions.last()) else { return };
        let span = (last - first) as usize + 1;
        if span < UNPACKED_PER_PICKED * positions.len() {
            scratch.resize(scratch.len().max(span), 0);
            let values = &mut scratch[..span];
            self.unpack(first as usize, values);
            return positions
                .iter_mut()
                .for_each(|position| *position = values[(*position - first) as usize]);
        }
        let mut at = self.runs.partition_point(|run| run.end <= first);
        for position in positions {
            while self.runs[at].end <= *position {
                at += 1;
            }
            *position = match self.runs[at] {
                Run { content: Content::Repeated(value), .. } => value,
                Run { content: Content::Packed(offset), start, .. } => value_at(
                    &self.data[offset as usize..],
                    self.width,
                    (*position - start) as usize,
                ),
            };
        }
    }

    /// A bit for each value, set where it is `wanted`.
    pub(crate) fn equal_to(&self, wanted: u32, count: usize) -> BooleanBuffer {
        let mut bits = BooleanBufferBuilder::new(count);
        for run in &self.runs {
            let Range { start, end } = run.start as usize..run.end as usize;
            match run.content {
                Content::Repeated(value) => bits.append_n(end - start, value == wanted),
                Content::Packed(offset) if self.width == 1 && wanted == 1 => {
                    bits.append_packed_range(0..end - start, &self.data[offset as usize..]);
                }
                Content::Packed(offset) => {
                    (0..end - start).for_each(|at| {
                        bits.append(
                            value_at(&self.data[offset as usize..], self.width, at) == wanted,
                        )
                    });
                }
            }
        }
        bits.finish()
    }
}

/// Checks some codes against the size of their dictionary.
///
/// # Errors
///
/// If one is not below `entry_count`.
pub fn check_codes(codes: &[u32], entry_count: usize) -> Result<()> {
    let largest =
        dispatch!(Level::new(), _simd => codes.iter().fold(0, |largest, &code| largest.max(code)));
    if largest as usize >= entry_count {
        return Err(damaged("a page refers to an entry that its dictionary lacks"));
    }
    Ok(())
}
