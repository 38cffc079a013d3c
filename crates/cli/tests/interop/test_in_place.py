"""A file that is rewritten in place stays readable through the sidecars of its directory."""

from pathlib import Path

import pytest

from cases import CASES
from command import EXIT_ERROR, list_data_files, run_parqtune
from comparison import assert_same_table
from reading import read_snapshot
from snapshot import Snapshot


@pytest.mark.parametrize(
    ("case_name", "reader_name", "sidecar_pattern"),
    [
        pytest.param("spark_defaults", "spark", ".part-*.crc", marks=pytest.mark.spark),
        ("fastparquet_hive_partitions", "fastparquet", "_metadata"),
    ],
)
def test_writer_reads_its_directory_after_a_sort_in_place(
    case_name: str, reader_name: str, sidecar_pattern: str, tmp_path: Path
) -> None:
    case = CASES[case_name]
    directory = tmp_path / "table"
    case.write_directory(directory)
    assert list(directory.glob(sidecar_pattern))
    expected = read_snapshot(reader_name, case, directory)
    assert isinstance(expected, Snapshot)

    file = list_data_files(directory)[0]
    arguments = ("rewrite", file, "-o", file, "--overwrite", "--sort", "key")
    result = run_parqtune(*arguments, exit_codes=(0, EXIT_ERROR))
    if result.returncode == EXIT_ERROR:
        assert "_metadata" in result.stderr
    actual = read_snapshot(reader_name, case, directory)
    assert isinstance(actual, Snapshot)
    assert_same_table(case, actual, expected, is_merge=False)
