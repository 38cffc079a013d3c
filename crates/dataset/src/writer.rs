//! The allowlist of writers whose statistics are used, and their known faults.
//!
//! Wrong statistics usually look consistent, and no list of faulty writers is complete. So a writer
//! that is not listed here gets only the checks that nearly every implementation passes.

/// Implementations that share their code for statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Family {
    ParquetJava,
    ArrowCpp,
    ArrowRs,
    DuckDb,
    Impala,
    Polars,
    Parqtune,
    /// Not on the allowlist. It is told apart because it dictionary-encodes only categoricals.
    Fastparquet,
    Other,
}

/// The application in `created_by`, its family, and its first major version on the allowlist.
const ALLOWLIST: [(&str, Family, u32); 16] = [
    // Also Spark, Hive, Flink and Iceberg.
    ("parquet-mr", Family::ParquetJava, 0),
    ("parquet-mr-trino", Family::ParquetJava, 0),
    ("parquet-mr compatible Photon", Family::ParquetJava, 0),
    ("parquet-cpp", Family::ArrowCpp, 0),
    ("parquet-cpp-arrow", Family::ArrowCpp, 0),
    ("parquet-cpp-velox", Family::ArrowCpp, 0),
    ("parquet-rs", Family::ArrowRs, 0),
    ("datafusion", Family::ArrowRs, 0),
    ("delta-rs", Family::ArrowRs, 0),
    ("DuckDB", Family::DuckDb, 0),
    ("impala", Family::Impala, 0),
    // Polars 1 declares no version. It wrote wrong decimal bounds and null counts.
    ("Polars", Family::Polars, 2),
    ("Polars (python)", Family::Polars, 2),
    ("Polars (rust)", Family::Polars, 2),
    ("parqtune", Family::Parqtune, 0),
    ("parquet-mr compatible parqtune", Family::Parqtune, 0),
];

/// The properties of a column that faults depend on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ColumnTraits {
    /// Whether it was written from an Arrow dictionary array.
    pub is_dictionary_array: bool,
    pub is_decimal: bool,
    /// Whether its physical type is BYTE_ARRAY.
    pub has_variable_length: bool,
}

/// What a fault makes wrong, in the footer and in the page index alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StatisticKind {
    Bounds,
    /// Counts of nulls and NaNs.
    Counts,
}

struct KnownFault {
    family: Family,
    /// The first major version without the fault.
    fixed_in: Option<u32>,
    affects: &'static [StatisticKind],
    applies_to: fn(ColumnTraits) -> bool,
}

const KNOWN_FAULTS: [KnownFault; 5] = [
    // Statistics came from part of a dictionary array (apache/arrow#15042).
    KnownFault {
        family: Family::ArrowCpp,
        fixed_in: Some(11),
        affects: &[StatisticKind::Bounds, StatisticKind::Counts],
        applies_to: |column| column.is_dictionary_array,
    },
    // A dictionary array's nulls were not counted (apache/doris#67573), and a file without an
    // embedded Arrow schema does not show which byte arrays came from one.
    KnownFault {
        family: Family::ArrowCpp,
        fixed_in: Some(6),
        affects: &[StatisticKind::Counts],
        applies_to: |column| column.has_variable_length,
    },
    // The bytes of decimals were compared wrongly (apache/arrow#42906).
    KnownFault {
        family: Family::ArrowCpp,
        fixed_in: Some(4),
        affects: &[StatisticKind::Bounds],
        applies_to: |column| column.is_decimal,
    },
    // Decimals of different lengths can be compared wrongly (apache/arrow-rs#11073).
    KnownFault {
        family: Family::ArrowRs,
        fixed_in: None,
        affects: &[StatisticKind::Bounds],
        applies_to: |column| column.is_decimal && column.has_variable_length,
    },
    // Null counts of dictionary arrays were multiplied by the page count (pola-rs/polars#29321), and
    // the order of an Enum is not that of its bytes.
    KnownFault {
        family: Family::Polars,
        fixed_in: None,
        affects: &[StatisticKind::Bounds, StatisticKind::Counts],
        applies_to: |column| column.is_dictionary_array,
    },
];

/// The program that wrote a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Writer {
    family: Family,
    /// 0 if none is declared.
    major_version: u32,
}

impl Writer {
    /// Parses `APPLICATION [version VERSION] [(build HASH)]`.
    pub fn parse(created_by: Option<&str>) -> Self {
        let created_by = created_by.unwrap_or_default();
        let (application, version) = match created_by.split_once(" version") {
            Some(parts) => parts,
            None => (created_by.split_once(" (build").map_or(created_by, |parts| parts.0), ""),
        };
        let major_version = version.trim_start_matches([' ', 'v']).split('.').next();
        let major_version = major_version.and_then(|major| major.parse().ok()).unwrap_or(0);
        let entry = ALLOWLIST.iter().find(|(name, ..)| *name == application);
        let family = match entry {
            Some(&(_, family, first_version)) if major_version >= first_version => family,
            _ if application.starts_with("fastparquet") => Family::Fastparquet,
            _ => Family::Other,
        };
        Self { family, major_version }
    }

    pub fn is_allowlisted(self) -> bool {
        !matches!(self.family, Family::Fastparquet | Family::Other)
    }

    /// Whether a dictionary-encoded chunk implies a dictionary array, with no Arrow schema to say so.
    pub fn uses_dictionaries_only_for_categoricals(self) -> bool {
        self.family == Family::Fastparquet
    }

    pub fn has_known_fault(self, kind: StatisticKind, column: ColumnTraits) -> bool {
        KNOWN_FAULTS.iter().any(|fault| {
            fault.family == self.family
                && fault.fixed_in.is_none_or(|version| self.major_version < version)
                && fault.affects.contains(&kind)
                && (fault.applies_to)(column)
        })
    }
}
