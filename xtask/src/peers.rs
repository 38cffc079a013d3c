//! Installs the peers that run in Python, at pinned versions, under `target/`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use crate::binaries::shell;
use crate::python::install_environment;
use crate::root;

/// Returns the command that runs the driver, and the version of each peer.
pub fn install() -> Result<(Vec<PathBuf>, BTreeMap<String, String>)> {
    let directory = root().join("benches/peers");
    let requirements = shell()?.read_file(directory.join("requirements.txt"))?;
    let interpreter = install_environment(&requirements)?;
    let versions = requirements
        .lines()
        .filter_map(|line| line.split_once("=="))
        .map(|(name, version)| (format!("{name} (Python)"), version.to_owned()))
        .collect();
    Ok((vec![interpreter, directory.join("driver.py")], versions))
}
