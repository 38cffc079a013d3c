"""Runs the command that the environment variable PARQTUNE names."""

import os
import subprocess
from pathlib import Path

TIMEOUT_SECONDS = 120
EXIT_DIFFERENCE = 1
EXIT_ERROR = 2


def run_parqtune(
    *arguments: str | Path, exit_codes: tuple[int, ...] = (0,)
) -> subprocess.CompletedProcess[str]:
    """Runs parqtune with `arguments`, and asserts that it exits with one of `exit_codes`."""
    __tracebackhide__ = True
    command = [os.environ["PARQTUNE"], *map(str, arguments)]
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    if result.returncode not in exit_codes:
        raise AssertionError(
            f"expected an exit code in {exit_codes}, got {result.returncode}: "
            f"{result.stderr}{result.stdout}\ncommand: {' '.join(command)}"
        )
    return result


def list_data_files(path: Path) -> list[Path]:
    """Returns `path` if it is a file, or else the Parquet files under it in name order."""
    if path.is_file():
        return [path]
    return sorted(path.rglob("*.parquet"))
