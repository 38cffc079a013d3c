"""Properties of the files that the four operations write, apart from the table that they hold."""

import json
import math
import struct
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from cases import CASES
from command import EXIT_ERROR, list_data_files, run_parqtune
from engines import get_duckdb_connection
from limitations import is_readable
from parameters import parametrize_cases
from readers.pandas_readers import FastparquetReader, PandasReader
from snapshot import assert_same_entries, snapshot_arrow_table
from workspace import CaseWorkspace, Operation

parametrize_operations = pytest.mark.parametrize("operation", Operation)

CATEGORY_CASES = [
    "pandas_string_categories",
    "pandas_category_overflow",
    "pandas_multi_index",
    "pyarrow_dictionaries",
    "pyarrow_nested_dictionaries",
]


@parametrize_operations
@parametrize_cases()
def test_verify_accepts_the_output(workspace: CaseWorkspace, operation: Operation) -> None:
    output = workspace.get_output(operation)
    run_parqtune("verify", output)
    run_parqtune("verify", workspace.get_input(operation), output)


@parametrize_cases()
def test_split_writes_more_files_than_a_copy(workspace: CaseWorkspace) -> None:
    copied_files = list_data_files(workspace.get_output(Operation.COPY))
    assert len(list_data_files(workspace.get_output(Operation.SPLIT))) > len(copied_files)


@parametrize_operations
@parametrize_cases(name for name, case in CASES.items() if not case.is_partitioned)
def test_rows_are_in_the_expected_order(workspace: CaseWorkspace, operation: Operation) -> None:
    reader_name = "duckdb" if is_readable(workspace.case.name, "duckdb") else "polars"
    expected = workspace.get_snapshot(reader_name, workspace.get_input(operation)).values["key"]
    if operation == Operation.SORT:
        expected = sorted(expected, key=int)
    actual = workspace.get_snapshot(reader_name, workspace.get_output(operation)).values["key"]
    assert actual == expected


@parametrize_operations
@parametrize_cases(CATEGORY_CASES)
def test_every_row_group_has_all_categories(workspace: CaseWorkspace, operation: Operation) -> None:
    expected = workspace.get_snapshot("pyarrow", workspace.get_input(operation)).categories
    assert expected
    for path in list_data_files(workspace.get_output(operation)):
        file = pq.ParquetFile(path)
        for index in range(file.num_row_groups):
            actual = snapshot_arrow_table(file.read_row_group(index)).categories
            assert_same_entries(f"categories of {path.name}, row group {index}", actual, expected)


@pytest.mark.parametrize("reader_class", [PandasReader, FastparquetReader])
@parametrize_cases(name for name, case in CASES.items() if case.range_index_column)
def test_each_split_file_has_its_own_index_labels(
    workspace: CaseWorkspace, reader_class: type[PandasReader | FastparquetReader]
) -> None:
    files = list_data_files(workspace.get_output(Operation.SPLIT))
    actual = pd.concat(reader_class.read_frame(file) for file in files)
    pd.testing.assert_frame_equal(actual, reader_class.read_frame(workspace.first_file))


@parametrize_cases(["pandas_defaults", "fastparquet_defaults"])
def test_each_split_file_has_a_default_index(workspace: CaseWorkspace) -> None:
    for file in list_data_files(workspace.get_output(Operation.SPLIT)):
        frame = pd.read_parquet(file)
        pd.testing.assert_index_equal(frame.index, pd.RangeIndex(len(frame)), exact=True)


@parametrize_operations
@parametrize_cases(["pyarrow_nan_and_zeros", "duckdb_nan_and_zeros", "spark_nan_and_bloom_filters"])
def test_chunk_with_nan_has_no_bounds(workspace: CaseWorkspace, operation: Operation) -> None:
    nan_chunk_count = 0
    for path in list_data_files(workspace.get_output(operation)):
        file = pq.ParquetFile(path)
        column_index = file.schema.names.index("with_nan")
        for index in range(file.num_row_groups):
            values = file.read_row_group(index)["with_nan"].drop_null().to_pylist()
            statistics = file.metadata.row_group(index).column(column_index).statistics
            if any(map(math.isnan, values)):
                nan_chunk_count += 1
                assert statistics is None or not statistics.has_min_max
    assert nan_chunk_count > 0


@parametrize_operations
@parametrize_cases(["pyarrow_sorting_columns"])
def test_sorting_columns_describe_the_whole_file(
    workspace: CaseWorkspace, operation: Operation
) -> None:
    expected = () if operation == Operation.MERGE else (pq.SortingColumn(1),)
    for path in list_data_files(workspace.get_output(operation)):
        metadata = pq.read_metadata(path)
        for index in range(metadata.num_row_groups):
            assert metadata.row_group(index).sorting_columns == expected


@parametrize_operations
@parametrize_cases(["pyarrow_bloom_filters", "spark_nan_and_bloom_filters"])
def test_bloom_filters_are_kept(workspace: CaseWorkspace, operation: Operation) -> None:
    query = "select bloom_filter_offset from parquet_metadata(?) where path_in_schema = 'key'"
    for path in list_data_files(workspace.get_output(operation)):
        offsets = get_duckdb_connection().execute(query, [str(path)]).fetchall()
        assert offsets
        assert (None,) not in offsets


@parametrize_cases(["pyarrow_delta_encodings"])
def test_copy_keeps_encodings_that_are_smaller_than_plain(workspace: CaseWorkspace) -> None:
    original = pq.read_metadata(workspace.first_file)
    copy = pq.read_metadata(workspace.get_output(Operation.COPY))
    for name, encoding in [("counter", "DELTA_BINARY_PACKED"), ("url", "DELTA_BYTE_ARRAY")]:
        column_index = original.schema.names.index(name)
        assert encoding in original.row_group(0).column(column_index).encodings
        assert encoding in copy.row_group(0).column(column_index).encodings


@parametrize_operations
@parametrize_cases(["spark_defaults"])
def test_int96_output_keeps_the_parquet_mr_prefix(
    workspace: CaseWorkspace, operation: Operation
) -> None:
    """Hive converts the zone of an INT96 value only if `created_by` has this prefix."""
    for path in list_data_files(workspace.get_output(operation)):
        assert pq.read_metadata(path).created_by.startswith("parquet-mr")


@parametrize_operations
@parametrize_cases(["pyarrow_geoparquet"])
def test_geo_metadata_describes_the_rows(workspace: CaseWorkspace, operation: Operation) -> None:
    expected = json.loads(pq.read_metadata(workspace.first_file).metadata[b"geo"])
    del expected["columns"]["geometry"]["bbox"]
    for path in list_data_files(workspace.get_output(operation)):
        table = pq.read_table(path)
        # Readers take the key from the footer or from the schema in ARROW:schema.
        for metadata in (pq.read_metadata(path).metadata, table.schema.metadata):
            geo = json.loads(metadata[b"geo"])
            bounding_box = geo["columns"]["geometry"].pop("bbox", None)
            if operation == Operation.SPLIT and not geo["columns"]["geometry"]["geometry_types"]:
                # An empty list means that the types are unknown.
                geo["columns"]["geometry"]["geometry_types"] = ["Point"]
            assert geo == expected
            if bounding_box is None:
                assert operation == Operation.SPLIT
                continue
            min_x, min_y, max_x, max_y = bounding_box
            for point in table["geometry"].to_pylist():
                _, _, x, y = struct.unpack("<BIdd", point)
                assert min_x <= x <= max_x
                assert min_y <= y <= max_y


@parametrize_cases(["pyarrow_float16"])
def test_float16_column_gets_no_bloom_filter(workspace: CaseWorkspace, tmp_path: Path) -> None:
    """DuckDB hashes a FLOAT16 literal as a FLOAT, so it finds no row through such a filter."""
    output = tmp_path / "output.parquet"
    arguments = ("rewrite", workspace.first_file, "-o", output, "--bloom", "half")
    result = run_parqtune(*arguments, exit_codes=(0, EXIT_ERROR))
    assert "half" in result.stdout + result.stderr
    if result.returncode == 0:
        query = "select count(*) from read_parquet(?) where half = 1.5"
        actual, expected = (
            get_duckdb_connection().execute(query, [str(path)]).fetchall()
            for path in (output, workspace.first_file)
        )
        assert actual == expected
