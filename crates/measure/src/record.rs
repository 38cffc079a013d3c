//! The record of a run, which is stored as `run.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::{Identity, Inputs, Output, StoppingRule, Verdict, changed_input, sha256};

/// The version of the record's format.
pub const SCHEMA_VERSION: u32 = 1;

/// Why a record cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum RecordError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Commit(#[from] parqtune_io::CommitError),
    #[error("{} is not a run record: {source}", path.display())]
    Malformed { path: PathBuf, source: serde_json::Error },
    #[error("{} has schema_version {found}, and this build reads {SCHEMA_VERSION}", path.display())]
    OtherVersion { path: PathBuf, found: u32 },
    #[error("the records cannot be compared: they differ in {field}")]
    NotComparable { field: String },
}

/// What a variant is to its workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Our side, which the others are compared with.
    After,
    /// The slow pattern that a fix removes.
    Before,
    /// A real library or engine.
    Peer,
    /// Something that explains a figure and makes no headline, such as a model of a private type.
    Context,
    /// Our side as another revision has it.
    Revision,
    /// A yardstick whose output is not compared, such as the part of the work that no design avoids.
    Floor,
}

/// One timing of one variant, from a process of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names carry their units")]
pub struct Sample {
    pub wall_seconds: f64,
    pub rows_per_second: f64,
    pub cpu_seconds_per_million_rows: Option<f64>,
    pub peak_rss_bytes: u64,
    pub average_cores: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sync_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequential_seconds: Option<f64>,
    #[serde(flatten)]
    pub output: Output,
}

/// What repeats exactly from run to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names carry their units")]
pub struct Counts {
    /// `None` without valgrind.
    pub instructions: Option<u64>,
    /// The instructions of the costliest functions.
    pub functions: BTreeMap<String, u64>,
    pub allocations: u64,
    pub peak_heap_bytes: u64,
    pub output: Output,
}

/// One way of doing a workload, and its measurements.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "docs/measuring.md describes the record")]
pub struct Variant {
    pub name: String,
    pub role: Role,
    /// One for each round, in order.
    pub samples: Vec<Sample>,
    /// The second set of rounds, run when the first says slower.
    pub confirmation: Vec<Sample>,
    /// The median of `samples`.
    pub wall_seconds: Option<f64>,
    pub wall_seconds_cv: Option<f64>,
    pub noisy: bool,
    pub exact_outputs_deterministic: bool,
    pub representations_stable: bool,
    pub counts: Option<Counts>,
    /// Whether this peer ran only in the pilot, because another was clearly faster. It has a comparison
    /// only if its output differs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pilot_only: bool,
}

impl Variant {
    /// A variant with no measurements.
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self {
            name: name.into(),
            role,
            samples: Vec::new(),
            confirmation: Vec::new(),
            wall_seconds: None,
            wall_seconds_cv: None,
            noisy: false,
            exact_outputs_deterministic: true,
            representations_stable: true,
            counts: None,
            is_pilot_only: false,
        }
    }

    /// What the first sample produced or, without samples, the counted run.
    pub fn output(&self) -> Option<&Output> {
        self.samples
            .first()
            .map(|sample| &sample.output)
            .or(self.counts.as_ref().map(|counts| &counts.output))
    }
}

/// One workload at one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "docs/measuring.md describes the record")]
pub struct Workload {
    /// The family and the size, such as `sort/i64/random/8192`.
    pub name: String,
    pub family: String,
    pub size: Option<usize>,
    pub about: String,
    /// The input rows of one run.
    pub rows: u64,
    /// A hash of `input_sha256`.
    pub fixture_id: String,
    pub input_sha256: Inputs,
    pub settings_hash: String,
    pub variants: Vec<Variant>,
    /// Why the measurements are invalid.
    pub failure: Option<String>,
    /// Whether the variants report only times, so that verdicts rest on no comparison of outputs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outputs_not_compared: bool,
}

impl Workload {
    /// A workload with no measurements. `settings` is whatever else decides its work.
    pub fn new(
        family: &str,
        size: Option<usize>,
        about: &str,
        settings: &str,
        variants: Vec<Variant>,
    ) -> Self {
        let name = size.map_or(family.to_owned(), |size| format!("{family}/{size}"));
        Self {
            settings_hash: sha256([&name[..], settings]),
            name,
            family: family.to_owned(),
            size,
            about: about.to_owned(),
            rows: 0,
            fixture_id: String::new(),
            input_sha256: Inputs::new(),
            variants,
            failure: None,
            outputs_not_compared: false,
        }
    }

    /// The first variant with this role.
    pub fn variant(&self, role: Role) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.role == role)
    }

    /// Records the inputs that a variant saw.
    ///
    /// # Errors
    ///
    /// If an earlier one saw others.
    pub fn expect_inputs(&mut self, inputs: Inputs, rows: u64) -> Result<(), String> {
        if self.fixture_id.is_empty() {
            self.fixture_id = sha256(inputs.values())[..16].to_owned();
            (self.input_sha256, self.rows) = (inputs, rows);
            return Ok(());
        }
        match changed_input(&self.input_sha256, &inputs) {
            Some(name) => {
                Err(format!("input_sha256 differs for {name}, so the sides are not compared"))
            }
            None => Ok(()),
        }
    }
}

/// Our side against one baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "docs/measuring.md describes the record")]
pub struct Comparison {
    pub workload: String,
    pub baseline: String,
    pub role: Role,
    /// The baseline's time over ours. `None` when the verdict is withheld.
    pub speedup: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
    pub outputs_equivalent: bool,
    /// How the exact outputs differ.
    pub difference: Option<String>,
    pub approximate_comparison_issues: Vec<String>,
    /// For an inconclusive comparison, the flags of a run that is likely to give a verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggested_flags: Option<String>,
}

/// How a variant's cost grows with size: 1 is linear, and 2 quadratic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "docs/measuring.md describes the record")]
pub struct Growth {
    pub family: String,
    pub variant: String,
    pub role: Role,
    pub time_exponent: Option<f64>,
    pub instructions_exponent: Option<f64>,
}

/// Everything that a run measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "docs/measuring.md describes the record")]
pub struct Run {
    pub schema_version: u32,
    /// The command that repeats the run.
    pub command: String,
    pub revision: Option<String>,
    pub identity: Identity,
    /// With a rule, `identity.flags.repeats` is the maximum round count. Without, it is the exact one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopping_rule: Option<StoppingRule>,
    pub comparisons: Vec<Comparison>,
    pub growth: Vec<Growth>,
    /// What the gate found.
    pub regressions: Vec<String>,
    pub notes: Vec<String>,
    pub workloads: Vec<Workload>,
}

impl Run {
    /// A run with no workloads.
    pub fn new(command: String, identity: Identity) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            command,
            revision: None,
            identity,
            stopping_rule: None,
            comparisons: Vec::new(),
            growth: Vec::new(),
            regressions: Vec::new(),
            notes: Vec::new(),
            workloads: Vec::new(),
        }
    }

    /// Everything that makes the run exit with 1, each naming its workload.
    pub fn failures(&self) -> Vec<String> {
        let failed = self
            .workloads
            .iter()
            .filter_map(|w| Some(format!("{}: {}", w.name, w.failure.as_ref()?)));
        let differing = self.comparisons.iter().flat_map(|c| {
            let issues = c.difference.iter().chain(&c.approximate_comparison_issues);
            issues.map(|issue| {
                format!("{}: the output of {} differs: {issue}", c.workload, c.baseline)
            })
        });
        failed.chain(differing).chain(self.regressions.iter().cloned()).collect()
    }

    /// Writes the record atomically.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn save(&self, path: &Path) -> Result<(), RecordError> {
        let json = serde_json::to_vec_pretty(self)
            .map_err(|error| RecordError::Io { path: path.to_owned(), source: error.into() })?;
        parqtune_io::write_atomically(path, json)?;
        Ok(())
    }

    /// Reads a saved record.
    ///
    /// # Errors
    ///
    /// If the file is not a record, or is of a later version.
    pub fn load(path: &Path) -> Result<Self, RecordError> {
        #[derive(Deserialize)]
        struct Header {
            schema_version: u32,
        }
        let json =
            fs::read(path).map_err(|source| RecordError::Io { path: path.to_owned(), source })?;
        let malformed = |source| RecordError::Malformed { path: path.to_owned(), source };
        match serde_json::from_slice::<Header>(&json).map_err(malformed)?.schema_version {
            SCHEMA_VERSION => serde_json::from_slice(&json).map_err(malformed),
            found => Err(RecordError::OtherVersion { path: path.to_owned(), found }),
        }
    }
}
