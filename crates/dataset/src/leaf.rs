//! One stored column, and what its stored values and statistics mean.

use std::ptr;
use std::sync::Arc;

use arrow_array::temporal_conversions::{MILLISECONDS_IN_DAY, NANOSECONDS_IN_DAY};
use arrow_buffer::i256;
use arrow_schema::DataType;
use half::f16;
use parqtune_prune::{Bounded, Bounds, Summary, Value};
use parquet::basic::Type as Physical;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::Footer;
use crate::trust::{Distrust, Evidence, Trust};

/// The bytes that each value of `column` takes in PLAIN, or `None` if that varies. A boolean
/// counts as one.
pub fn plain_width(column: &ColumnDescriptor) -> Option<usize> {
    match column.physical_type() {
        Physical::BOOLEAN => Some(1),
        Physical::INT32 | Physical::FLOAT => Some(4),
        Physical::INT64 | Physical::DOUBLE => Some(8),
        Physical::INT96 => Some(12),
        Physical::FIXED_LEN_BYTE_ARRAY => Some(column.type_length().max(0) as usize),
        Physical::BYTE_ARRAY => None,
    }
}

/// How stored values become the values of a column's Arrow type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// One byte or bit, 0 or 1.
    Boolean,
    /// A signed INT32 or INT64.
    Signed,
    /// An INT32 or INT64 whose bits are unsigned.
    Unsigned,
    /// Days in an INT32, where Arrow has milliseconds.
    Days,
    /// A little-endian float of 2, 4 or 8 bytes.
    Float,
    /// Big-endian two's complement of any length. An empty value is zero.
    Decimal,
    /// Bytes.
    Bytes,
    /// Nanoseconds of a day, then a Julian day. Its values are nanoseconds since 1970, as decimals.
    Int96,
    /// Values that Arrow's type does not order, or does not hold.
    Opaque,
}

impl Stored {
    fn of(physical: Physical, data_type: &DataType) -> Self {
        match (physical, data_type) {
            (_, DataType::Dictionary(_, values)) => Self::of(physical, values),
            (Physical::BOOLEAN, _) => Self::Boolean,
            (_, DataType::Null | DataType::Interval(_)) => Self::Opaque,
            (Physical::INT96, _) => Self::Int96,
            (Physical::INT32, DataType::Date64) => Self::Days,
            (_, unsigned) if unsigned.is_unsigned_integer() => Self::Unsigned,
            (Physical::INT32 | Physical::INT64, _) => Self::Signed,
            (_, float) if float.is_floating() => Self::Float,
            (_, decimal) if decimal.is_numeric() => Self::Decimal,
            _ => Self::Bytes,
        }
    }

    /// The value with this PLAIN encoding, or `None` if its length is wrong or it does not fit.
    #[inline(always)]
    pub fn value(self, plain: &[u8]) -> Option<Value<'_>> {
        let (narrow, wide) = (<[u8; 4]>::try_from(plain).ok(), <[u8; 8]>::try_from(plain).ok());
        let signed = || {
            wide.map(i64::from_le_bytes).or(narrow.map(|bytes| i32::from_le_bytes(bytes).into()))
        };
        match self {
            Self::Signed => signed().map(Value::Int),
            Self::Bytes => Some(Value::Bytes(plain)),
            Self::Days => signed()?.checked_mul(MILLISECONDS_IN_DAY).map(Value::Int),
            Self::Unsigned => wide
                .map(u64::from_le_bytes)
                .or(narrow.map(|bytes| u32::from_le_bytes(bytes).into()))
                .map(Value::UInt),
            Self::Boolean => plain.first().map(|&byte| Value::Int((byte != 0).into())),
            Self::Float => {
                let half = || plain.try_into().ok().map(|bytes| f16::from_le_bytes(bytes).into());
                let single = narrow.map(|bytes| f32::from_le_bytes(bytes).into());
                wide.map(f64::from_le_bytes).or(single).or_else(half).map(Value::Float)
            }
            Self::Decimal => decimal(plain).map(Value::Decimal),
            Self::Int96 => Some(Value::Decimal(i256::from_i128(Self::int96_nanoseconds(
                plain.try_into().ok()?,
            )))),
            Self::Opaque => None,
        }
    }

    /// The nanoseconds since 1970 of an INT96, exactly.
    pub fn int96_nanoseconds(plain: &[u8; 12]) -> i128 {
        const JULIAN_DAY_OF_1970: i128 = 2_440_588;
        let (time, day) =
            (plain.first_chunk().expect("8 of 12"), plain.last_chunk().expect("4 of 12"));
        let days = i128::from(i32::from_le_bytes(*day)) - JULIAN_DAY_OF_1970;
        let stated = days * i128::from(NANOSECONDS_IN_DAY) + i128::from(i64::from_le_bytes(*time));
        // Spark's last 6,700 years overflow when it moves their microseconds to the Julian epoch.
        // They land just below anything that it can mean.
        let earliest = i128::from(i64::MIN) * 1000;
        let overflowed = earliest - JULIAN_DAY_OF_1970 * i128::from(NANOSECONDS_IN_DAY)..earliest;
        if overflowed.contains(&stated) { stated - 2 * earliest } else { stated }
    }
}

fn decimal(big_endian: &[u8]) -> Option<i256> {
    let padding = if matches!(big_endian, [0x80..=0xff, ..]) { 0xff } else { 0 };
    let (excess, kept) = big_endian.split_at(big_endian.len().saturating_sub(32));
    let mut whole = [padding; 32];
    whole[32 - kept.len()..].copy_from_slice(kept);
    let fits = excess.iter().all(|&byte| byte == padding) && (whole[0] ^ padding) < 0x80;
    fits.then(|| i256::from_be_bytes(whole))
}

/// Given the place of a row group, starts loading the statistics of a later one's chunk `index`. Those
/// lie far apart. This takes 15% to 35% off `prune/footer` with 10,000 row groups, where reading a
/// block of them ahead with ordinary loads measured no faster.
#[inline(always)]
fn prefetcher<T>(groups: &[RowGroupMetaData], index: usize) -> impl Fn(usize) + Copy {
    const GROUPS_AHEAD: usize = 16;
    const LINE_BYTES: usize = 64;
    let offset = groups.first().map(|group| group.column(index)).and_then(|chunk| {
        Some(ptr::from_ref(chunk.statistics()?).addr().wrapping_sub(ptr::from_ref(chunk).addr()))
    });
    let offset = offset.unwrap_or(0);
    move |at| {
        let Some(later) = groups.get(at + GROUPS_AHEAD) else { return };
        let start = ptr::from_ref(later.column(index)).cast::<i8>().wrapping_add(offset);
        for line in 0..size_of::<ValueStatistics<T>>().div_ceil(LINE_BYTES) {
            prefetch(start.wrapping_add(line * LINE_BYTES));
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: Every x86-64 has SSE, and a prefetch does not fault whatever its address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address);
    }
}

/// A stored column. Unless it is repeated, it has one value for each row.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// Its place among the file's leaves, and so among each row group's chunks.
    pub index: usize,
    /// Its Parquet type, its levels, and its path as the file declares it.
    pub descriptor: ColumnDescPtr,
    /// How its values are stored.
    pub stored: Stored,
    trust: Trust,
}

impl Leaf {
    pub(crate) fn new(footer: &Footer, index: usize, data_type: &DataType) -> Self {
        let mut descriptor = footer.metadata().file_metadata().schema_descr().column(index);
        if let Some(path) = footer.repairs.declared_paths.get(&index) {
            descriptor = Arc::new(ColumnDescriptor::new(
                descriptor.self_type_ptr(),
                descriptor.max_def_level(),
                descriptor.max_rep_level(),
                path.clone(),
            ));
        }
        let stored = Stored::of(descriptor.physical_type(), data_type);
        Self { trust: Trust::new(footer, index, stored, data_type), index, descriptor, stored }
    }

    /// Whether the format gives its values an order. It does not if the annotation is unknown.
    pub fn is_ordered(&self) -> bool {
        self.trust.is_ordered
    }

    /// Checks whether `evidence` about this column can be used.
    ///
    /// # Errors
    ///
    /// The reason why it cannot.
    #[inline]
    pub fn check_evidence(&self, evidence: Evidence) -> Result<(), Distrust> {
        self.trust.check_evidence(evidence)
    }

    /// Why the bounds of `statistics`, or without any those of the page index, prove nothing.
    #[inline]
    pub fn distrust(&self, statistics: Option<&Statistics>) -> Option<Distrust> {
        self.trust.distrust(statistics.is_some_and(Statistics::is_min_max_deprecated))
    }

    /// Returns the usable statistics of this column in each of `groups`. Those of a writer that is
    /// not on the allowlist can exclude a row group, but never prove that all of its rows match.
    pub fn bounds(&self, data_type: &DataType, groups: &[RowGroupMetaData]) -> Bounds {
        let bounds = self.collect_bounds(data_type, groups);
        if self.trust.is_writer_trusted { bounds } else { bounds.for_skipping_only() }
    }

    fn collect_bounds(&self, data_type: &DataType, groups: &[RowGroupMetaData]) -> Bounds {
        // The usual types get loops of their own, in which nothing is decided twice.
        let (index, nulls) = (self.index, self.null_counts());
        let summary = |at: usize| self.summary(&groups[at]);
        let [trusts_current, trusts_deprecated] =
            [false, true].map(|is_deprecated| self.trust.distrust(is_deprecated).is_none());
        macro_rules! typed {
            ($variant:ident, $stored:ty, $value:expr) => {{
                let ahead = prefetcher::<$stored>(groups, index);
                Bounds::from_fn(
                    data_type,
                    groups.len(),
                    #[inline(always)]
                    move |at| {
                        ahead(at);
                        let all = groups[at].column(index).statistics()?;
                        let Statistics::$variant(typed) = all else { return None };
                        let (min, max) =
                            (typed.min_opt().map($value)?, typed.max_opt().map($value)?);
                        let null_count = nulls(typed.null_count_opt());
                        let is_usual = null_count.unwrap_or(0)
                            < groups[at].num_rows().cast_unsigned()
                            && (trusts_deprecated || !all.is_min_max_deprecated());
                        is_usual.then_some(Bounded { min, max, may_null: null_count != Some(0) })
                    },
                    summary,
                )
            }};
        }
        match (self.stored, self.descriptor.physical_type()) {
            _ if !trusts_current => Bounds::new(data_type, (0..groups.len()).map(summary)),
            (Stored::Signed, Physical::INT32) => {
                typed!(Int32, i32, |&value| Value::Int(value.into()))
            }
            (Stored::Signed, Physical::INT64) => typed!(Int64, i64, |&value| Value::Int(value)),
            (Stored::Bytes, Physical::BYTE_ARRAY) => {
                typed!(ByteArray, parquet::data_type::ByteArray, |value| Value::Bytes(value.data()))
            }
            _ => Bounds::new(data_type, (0..groups.len()).map(summary)),
        }
    }

    /// From a count of nulls that is stated to what can be believed.
    #[inline(always)]
    fn null_counts(&self) -> impl Fn(Option<u64>) -> Option<u64> + Copy + use<> {
        let is_required = self.descriptor.max_def_level() == 0;
        let is_trusted = self.check_evidence(Evidence::Counts).is_ok();
        move |stated| if is_required { Some(0) } else { stated.filter(|_| is_trusted) }
    }

    /// What can be believed about this column in one row group.
    pub fn summary<'a>(&self, group: &'a RowGroupMetaData) -> Summary<'a> {
        let row_count = group.num_rows().cast_unsigned();
        let Some(statistics) = group.column(self.index).statistics() else {
            return self.believed(row_count, [None; 2], None, None);
        };
        let sides = [statistics.min_bytes_opt(), statistics.max_bytes_opt()];
        let sides = if self.distrust(Some(statistics)).is_none() { sides } else { [None; 2] };
        self.believed(row_count, sides, statistics.null_count_opt(), statistics.nan_count_opt())
    }

    /// Returns `None` if `plain` is not a whole value of this column's type.
    #[inline(always)]
    pub(crate) fn decode_bound<'a>(&self, plain: &'a [u8]) -> Option<Value<'a>> {
        // A number cannot be truncated as a string can.
        let is_truncated = match self.descriptor.physical_type() {
            _ if self.stored == Stored::Bytes => false,
            Physical::FIXED_LEN_BYTE_ARRAY => plain.len() != self.descriptor.type_length() as usize,
            _ => plain.is_empty(),
        };
        if is_truncated { None } else { self.stored.value(plain) }
    }

    /// Decodes bounds whose order is trusted, and drops the counts that cannot be right.
    #[inline(always)]
    pub(crate) fn believed<'a>(
        &self,
        row_count: u64,
        [min, max]: [Option<&'a [u8]>; 2],
        null_count: Option<u64>,
        nan_count: Option<u64>,
    ) -> Summary<'a> {
        let value = |plain: &'a [u8]| self.decode_bound(plain);
        let (min, max) = match (min.map(value), max.map(value)) {
            (Some(None), _) | (_, Some(None)) => (None, None),
            (min, max) => (min.flatten(), max.flatten()),
        };
        Summary {
            min,
            max,
            row_count: Some(row_count),
            null_count: self.null_counts()(null_count),
            nan_count: nan_count.filter(|_| self.check_evidence(Evidence::Counts).is_ok()),
        }
    }
}
