"""Readers give the same answers after the flags that add metadata for them to rely on."""

from pathlib import Path
from typing import Any

import pytest

from cases import CASES, Case
from command import EXIT_ERROR, run_parqtune
from comparison import assert_same_table
from limitations import is_readable
from parameters import mark_spark
from readers import READERS
from workspace import SMALL_ROW_GROUPS, CaseWorkspace

#: The readers that use `sorting_columns`, and those that use bloom filters.
ORDER_READERS = ("polars", "datafusion")
BLOOM_FILTER_READERS = ("duckdb", "datafusion", "spark")
#: A request for a bloom filter on these may be refused, because DuckDB hashes them differently.
COLUMNS_WITHOUT_BLOOM_FILTER = {"half", "span", "beyond_38_digits"}
#: Parquet defines no order for an INTERVAL.
COLUMNS_WITHOUT_ORDER = {"span"}


def list_columns(case: Case) -> list[str]:
    return [] if case.is_partitioned else [*case.query_columns, *case.float_columns]


def assert_reader_agrees(workspace: CaseWorkspace, reader_name: str, output: Path) -> None:
    expected = workspace.get_snapshot(reader_name, workspace.first_file)
    actual = workspace.get_snapshot(reader_name, output)
    assert_same_table(workspace.case, actual, expected, is_merge=False)


def list_sort_parameters() -> list[Any]:
    return [
        pytest.param(name, column, marks=mark_spark(name))
        for name, case in CASES.items()
        for column in list_columns(case)
        if column not in COLUMNS_WITHOUT_ORDER
    ]


@pytest.mark.parametrize("direction", ["asc", "desc"])
@pytest.mark.parametrize(("case_name", "column"), list_sort_parameters())
def test_sort_by_each_type_keeps_the_answers(
    workspace: CaseWorkspace, column: str, direction: str, tmp_path: Path
) -> None:
    """A reader may order a type differently from Parquet, as Polars does an Enum."""
    output = tmp_path / "output.parquet"
    sort_key = f'"{column}" {direction} nulls last'
    run_parqtune("rewrite", workspace.first_file, "-o", output, "--sort", sort_key)
    for reader_name in ORDER_READERS:
        if is_readable(workspace.case.name, reader_name):
            assert_reader_agrees(workspace, reader_name, output)


def list_bloom_filter_parameters() -> list[Any]:
    return [
        pytest.param(name, reader_name, marks=mark_spark(name, reader_name))
        for name, case in CASES.items()
        for reader_name in BLOOM_FILTER_READERS
        if list_columns(case) and is_readable(name, reader_name)
    ]


@pytest.mark.parametrize(("case_name", "reader_name"), list_bloom_filter_parameters())
def test_bloom_filters_keep_the_answers(
    workspace: CaseWorkspace, reader_name: str, tmp_path: Path
) -> None:
    output = tmp_path / "output.parquet"
    columns = list_columns(workspace.case)
    flags = ("--sort", "key", "--bloom", ",".join(columns), *SMALL_ROW_GROUPS)
    may_refuse = not COLUMNS_WITHOUT_BLOOM_FILTER.isdisjoint(columns)
    exit_codes = (0, EXIT_ERROR) if may_refuse else (0,)
    arguments = ("rewrite", workspace.first_file, "-o", output, *flags)
    result = run_parqtune(*arguments, exit_codes=exit_codes)
    if result.returncode == 0:
        assert_reader_agrees(workspace, reader_name, output)
    else:
        assert "bloom filter" in result.stderr


@pytest.mark.parametrize("case_name", ["pandas_string_categories"])
@pytest.mark.parametrize(
    ("codec", "reader_name"),
    [
        pytest.param(codec, name, marks=[pytest.mark.spark] if name == "spark" else [])
        for codec in ("none", "lz4", "zstd", "gzip", "brotli")
        for name in READERS
        if codec != "brotli" or is_readable("pyarrow_brotli", name)
    ],
)
def test_each_codec_is_readable(
    workspace: CaseWorkspace, codec: str, reader_name: str, tmp_path: Path
) -> None:
    output = tmp_path / "output.parquet"
    run_parqtune("rewrite", workspace.first_file, "-o", output, "--compression", codec)
    assert_reader_agrees(workspace, reader_name, output)
