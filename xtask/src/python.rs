//! Python virtual environments under `target/`, one for each set of pinned requirements.

use std::path::PathBuf;

use anyhow::{Context, Result};
use parqtune_measure::sha256;
use xshell::cmd;

use crate::binaries::{shell, target};

/// Returns the interpreter of an environment that has `requirements`, the text of a pip
/// requirements file. The environment is created on first use.
pub fn install_environment(requirements: &str) -> Result<PathBuf> {
    let shell = shell()?;
    let directory = target().join(format!("venv-{}", &sha256([requirements])[..8]));
    let interpreter = directory.join("bin/python");
    let completion_marker = directory.join("installed");
    if completion_marker.exists() && interpreter.exists() {
        return Ok(interpreter);
    }

    cmd!(shell, "python3 -m venv --clear {directory}")
        .run()
        .context("cannot create a virtual environment; install Python 3.11 or later, with venv")?;
    let requirements_path = directory.join("requirements.txt");
    shell.write_file(&requirements_path, requirements)?;
    let pip_options = ["--quiet", "--disable-pip-version-check"];
    cmd!(shell, "{interpreter} -m pip install {pip_options...} --requirement {requirements_path}")
        .run()?;
    shell.write_file(completion_marker, "")?;
    Ok(interpreter)
}
