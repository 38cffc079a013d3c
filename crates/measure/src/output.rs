//! What a sample produced.

use std::collections::BTreeMap;

use parqtune_digest::Digest;
use serde::{Deserialize, Serialize};

/// An answer that an approximate result gives to a fixed question. Sketches are compared by these,
/// because their bytes depend on the order in which they were merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// The question, such as `price: distinct count`.
    pub name: String,
    /// The answer.
    pub value: f64,
    /// How far the answer may be from the truth.
    pub tolerance: f64,
}

/// What a sample produced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// The exact results.
    pub digest: Digest,
    /// The approximate results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<Probe>,
    /// The size of what was written or returned.
    pub output_bytes: u64,
    /// The files that were written.
    pub output_files: u64,
    /// The parts of the work that failed. Any invalidates the run.
    pub failed_chunks: u64,
    /// What the workload counted, such as `bytes_read` or `locks`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, u64>,
}

impl Output {
    /// The probes that only one side has, or whose answers cannot both be within tolerance.
    pub fn probe_issues(&self, other: &Self) -> Vec<String> {
        let find = |output: &Self, name: &str| {
            output.probes.iter().find(|probe| probe.name == name).cloned()
        };
        let extra = other.probes.iter().filter(|probe| find(self, &probe.name).is_none());
        let issue = |Probe { name, .. }: &Probe| match (find(self, name), find(other, name)) {
            (Some(a), Some(b)) if (a.value - b.value).abs() <= a.tolerance + b.tolerance => None,
            (Some(a), Some(b)) => Some(format!(
                "{name}: {} ± {} against {} ± {}",
                a.value, a.tolerance, b.value, b.tolerance
            )),
            _ => Some(format!("{name}: only one side has it")),
        };
        self.probes.iter().chain(extra).filter_map(issue).collect()
    }
}
