//! What must be equal for two measurements to be compared.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use digest_io::IoWrapper;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// The SHA-256 of each input, by name.
pub type Inputs = BTreeMap<String, String>;

/// How a run was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags {
    /// Rounds that are run first and thrown away.
    pub warmups: usize,
    /// Rounds that are kept.
    pub repeats: usize,
    /// The threads that each side may use.
    pub threads: usize,
}

/// The conditions of a whole run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// How the run was asked for.
    pub flags: Flags,
    /// The compiler, for code that the run built.
    pub toolchain: Option<String>,
    /// The versions of the main dependencies and of the peers.
    pub dependencies: BTreeMap<String, String>,
    /// The processor, its cores and its widest vector instructions.
    pub cpu: String,
    /// The version of the output digest.
    pub digest_version: u32,
}

impl Identity {
    /// The identity of a run on this machine.
    pub fn new(flags: Flags) -> Self {
        let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let field = |name| {
            info.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim()))
        };
        let has = |feature: &&str| {
            field("flags").or(field("Features")).is_some_and(|all| all.contains(feature))
        };
        let cpu = format!(
            "{} (family {}), {} cores, {}",
            field("model name").unwrap_or(std::env::consts::ARCH),
            field("cpu family").unwrap_or("unknown"),
            std::thread::available_parallelism().map_or(1, usize::from),
            ["avx512f", "avx2", "asimd"].into_iter().find(has).unwrap_or("baseline vectors"),
        );
        Self {
            flags,
            toolchain: None,
            dependencies: BTreeMap::new(),
            cpu,
            digest_version: parqtune_digest::VERSION,
        }
    }

    /// The first field but the dependencies that differs, with both values.
    pub(crate) fn mismatch(&self, other: &Self) -> Option<String> {
        let fields = |Self { flags, toolchain, cpu, digest_version, .. }: &Self| {
            [
                ("flags.warmups", flags.warmups.to_string()),
                ("flags.repeats", flags.repeats.to_string()),
                ("flags.threads", flags.threads.to_string()),
                ("toolchain", toolchain.clone().unwrap_or_default()),
                ("cpu", cpu.clone()),
                ("digest_version", digest_version.to_string()),
            ]
        };
        let mut pairs = fields(self).into_iter().zip(fields(other));
        pairs.find(|(a, b)| a != b).map(|((name, a), (_, b))| format!("{name} ({a} against {b})"))
    }

    /// Each dependency whose version is another in `base`.
    pub fn dependency_changes(&self, base: &BTreeMap<String, String>) -> Vec<String> {
        let changed = self
            .dependencies
            .iter()
            .filter(|&(name, version)| base.get(name).is_some_and(|old| old != version));
        changed.map(|(name, version)| format!("{name} {} against {version}", base[name])).collect()
    }
}

/// The SHA-256 of `parts`, each with its length in front.
pub fn sha256(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// Returns whether `error` is a dangling symlink or a symlink cycle within an input directory.
fn is_link_without_contents(error: &walkdir::Error) -> bool {
    let is_dangling = error.path().is_some_and(Path::is_symlink)
        && error.io_error().is_some_and(parqtune_io::is_dangling_symlink_error);
    error.depth() > 0 && (is_dangling || error.loop_ancestor().is_some())
}

/// The SHA-256 of every file at or under `paths`, as `sha256sum` prints it.
///
/// # Errors
///
/// If one cannot be read. The message names it.
pub fn hash_paths(paths: &[impl AsRef<Path>]) -> io::Result<Inputs> {
    let mut inputs = Inputs::new();
    for entry in paths.iter().flat_map(|path| WalkDir::new(path).follow_links(true)) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if is_link_without_contents(&error) => continue,
            Err(error) => {
                return Err(io::Error::other(match (error.path(), error.io_error()) {
                    (Some(path), Some(cause)) => format!("{}: {cause}", path.display()),
                    _ => error.to_string(),
                }));
            }
        };
        if entry.file_type().is_file() {
            let (name, mut hasher) = (entry.path().display().to_string(), IoWrapper(Sha256::new()));
            File::open(entry.path())
                .and_then(|mut file| io::copy(&mut file, &mut hasher))
                .map_err(|error| io::Error::other(format!("{name}: {error}")))?;
            inputs.insert(name, hex::encode(hasher.0.finalize()));
        }
    }
    Ok(inputs)
}

/// The name of an input that differs between the two, or that only one has.
pub fn changed_input<'a>(before: &'a Inputs, after: &'a Inputs) -> Option<&'a String> {
    before.keys().chain(after.keys()).find(|name| before.get(*name) != after.get(*name))
}
