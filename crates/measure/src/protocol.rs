//! What xtask asks of a workload binary, as one JSON argument, and what it answers in a file.
//!
//! The binary may come from another revision, so new fields need defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Reading, Role};

/// What shapes the list of workloads and their work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The threads that each side may use.
    pub threads: usize,
    /// A user's own file.
    pub input: Option<PathBuf>,
    /// Sort keys, as SQL.
    pub sort: Option<String>,
    /// A predicate, as SQL.
    pub predicate: Option<String>,
    /// Where generated files are kept between runs.
    pub fixtures: PathBuf,
    /// Where a run keeps the digests of output files, so that it decodes identical files only once.
    pub digest_cache: Option<PathBuf>,
    /// The command that runs the peers' driver, if they are installed.
    pub driver: Vec<PathBuf>,
    /// The `parqtune` command, if the survey is asked for.
    pub command: Option<PathBuf>,
}

/// One variant of one workload at one size.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the type's comment covers them")]
pub struct Job {
    pub family: String,
    pub size: usize,
    pub variant: String,
}

/// What to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// Answer with a list of [`Declaration`].
    List,
    /// Generate the named file, and answer with its path.
    Fixture(String),
    /// Check scans and rewrites of the files in this folder, and answer with a [`Conformance`].
    Conformance(PathBuf),
    /// Test the advisor, and answer with [`Findings`]. A further file and its conditions may be given.
    Advice(Option<(PathBuf, Vec<String>)>),
    /// Time the job, and answer with a [`Reading`], or with `null` if a fixture had to be generated.
    Time(Job),
    /// Run the job once inside the function that callgrind watches.
    Count(Job),
    /// Answer with a [`Heap`].
    Heap(Job),
    /// Answer with a [`Profile`].
    Profile(Job),
}

/// One call of a workload binary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// What to do.
    pub action: Action,
    /// What shapes the work.
    pub settings: Settings,
    /// An empty folder for outputs, and for the answer in [`REPLY_FILE`].
    pub folder: PathBuf,
    /// Whether standard input is a socket on which an [`Action::Time`] is asked for slices.
    ///
    /// After its checked run, the binary sends [`READY_LINE`]. Each line that it then receives is the
    /// duration of a slice in seconds, and it answers with a line of the seconds per run. It replies
    /// and exits at the end of input. A job that times itself, or a binary from a revision without
    /// this field, replies and exits without sending anything.
    #[serde(default)]
    pub is_interleaved: bool,
}

/// What a binary sends when it can time slices. See [`Request::is_interleaved`].
pub const READY_LINE: &str = "ready";

/// The name of the answer in the request's folder.
pub const REPLY_FILE: &str = "reply.json";

/// A workload as it is declared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Declaration {
    /// Such as `sort/i64/random`.
    pub family: String,
    /// What it does, in a sentence.
    pub about: String,
    /// The sizes of a default run.
    pub sizes: Vec<usize>,
    /// The sizes that `--all` adds.
    pub more_sizes: Vec<usize>,
    /// The size for `--quick`, if it is part of that.
    pub quick_size: Option<usize>,
    /// The sizes at which instructions and allocations are counted, and which the gate judges.
    pub counted_sizes: Vec<usize>,
    /// Whether it is timed only when it is asked for by name.
    pub on_request: bool,
    /// Whether a run processes whole files, and so gets a lower default precision and more time.
    pub is_whole_file: bool,
    /// Whether a variant may start threads even if `threads` is 1, so that it must not be pinned to a core.
    pub may_start_threads: bool,
    /// Its variants.
    pub variants: Vec<VariantDeclaration>,
}

/// A variant as it is declared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VariantDeclaration {
    /// `before`, `after`, or a peer's name.
    pub name: String,
    /// What it is to the workload.
    pub role: Role,
    /// The largest size that it is run at.
    pub max_size: usize,
}

/// What checking scans and rewrites found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conformance {
    /// The files that were tried.
    pub files: u64,
    /// Those that were refused as encrypted.
    pub encrypted: u64,
    /// The scans that were compared.
    pub scans: u64,
    /// Those that skipped rows.
    pub pruned_scans: u64,
    /// The rewrites that were checked.
    pub rewrites: u64,
    /// How often a peer read both a rewrite and its input.
    pub peer_reads: u64,
    /// What was left out, and why.
    pub notes: Vec<String>,
    /// Each file that could not be read or gave a wrong answer.
    pub failures: Vec<String>,
}

/// What an experiment found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// Markdown.
    pub report: String,
    /// The targets that were missed.
    pub failures: Vec<String>,
}

/// What dhat saw in one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names carry their units")]
pub struct Heap {
    pub allocations: u64,
    pub peak_bytes: u64,
    pub reading: Reading,
}

/// The nanoseconds of one run that were spent in each stack, whose frames are joined by `;`.
pub type Profile = BTreeMap<String, f64>;
